"""Scoring kernel SVMs beside scikit-learn's libsvm and ONNX Runtime."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from onnxruntime import InferenceSession, SessionOptions
from skl2onnx import to_onnx
from sklearn.svm import SVC

import ecocloss as ec

from .harness import Figure, extra_megabytes, letter, ratio, seconds
from .problems import images

KERNELS = {"gaussian": "rbf", "polynomial": "poly", "linear": "linear"}


def onnx_session(estimator: Any, rows: Any) -> InferenceSession:
    """On one thread. Its SVMs take float32 only, so it is given that, and may differ in a few labels."""
    options = SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # it reads deprecated attributes
        graph = to_onnx(estimator, rows[:1], options={"zipmap": False}).SerializeToString()
    return InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def onnx_labels(svc: SVC, X: Any) -> Callable[[], Any]:
    rows = X.astype(np.float32)
    session = onnx_session(svc, rows)
    return lambda: session.run(["label"], {"X": rows})[0]


def scoring() -> Iterator[Figure]:
    *letters, source = letter()
    for name, (X, y), n_train in [(source, letters, 16_000), ("784 columns", images(6000), 4000)]:
        X = (X - X.mean(axis=0)) / X.std(axis=0)
        train, test = (X[:n_train], y[:n_train]), X[n_train:]
        for kernel, theirs in KERNELS.items():
            # With "ovo", the ONNX graph is the bare SVM, with no steps to turn its votes into class scores.
            svc = SVC(kernel=theirs, gamma=1 / X.shape[1], coef0=1, decision_function_shape="ovo").fit(*train)
            adopted, onnx, labels = ec.from_sklearn(svc), onnx_labels(svc, test), svc.predict(test)
            np.testing.assert_array_equal(adopted.predict(test), labels)
            assert (onnx() == labels).mean() > 0.995
            peer, runtime = seconds(partial(svc.predict, test), onnx, rounds=1)
            (ours,) = seconds(partial(adopted.predict, test))
            yield Figure(f"adopted {kernel} SVC, predict speed-up, {name}", peer / ours)
            yield Figure(f"adopted {kernel} SVC, speed-up over ONNX Runtime, {name}", runtime / ours)
            if kernel == "gaussian":
                yield from _fitted(svc, adopted, train, test, name)


def _fitted(svc: SVC, adopted: ec.ECOCModel, train: tuple[Any, Any], test: Any, name: str) -> Iterator[Figure]:
    """The SVC's own problem, then the default learner, whose scales are its own and so give other support vectors."""
    models = {
        "the SVC's scale": ec.fit_ecoc(*train, learner=ec.KernelSVM(scale=svc.gamma**-0.5)),
        "default settings": ec.fit_ecoc(*train, learner=ec.KernelSVM()),
    }
    assert (models["the SVC's scale"].predict(test, binary_loss="hamming") == adopted.predict(test)).mean() > 0.995
    for scale, model in models.items():
        slowdown = ratio(partial(model.predict, test), partial(adopted.predict, test))
        yield Figure(f"KernelSVM with {scale}, predict time over the adopted SVC's, {name}", slowdown)
    many = np.tile(test, (10, 1))
    memory = extra_megabytes(partial(adopted.predict, many))
    yield Figure(f"extra memory of an adopted SVC's predict, {len(many):,} rows of {name}", memory, "MB")
