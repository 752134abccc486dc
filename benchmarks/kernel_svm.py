"""Kernel SVMs beside scikit-learn's libsvm and ONNX Runtime."""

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

KERNELS = {"gaussian": "rbf", "polynomial": "poly", "linear": "linear"}


def images(n: int) -> tuple[Any, Any]:
    """Ten overlapping classes in 784 columns that, like pixels, vary mostly in a few directions."""
    rng = np.random.default_rng(0)
    y = rng.integers(10, size=n)
    hidden = 0.6 * rng.normal(size=(10, 30))[y] + rng.normal(size=(n, 30))
    return hidden @ rng.normal(size=(30, 784)) / 30**0.5 + 0.5 * rng.normal(size=(n, 784)), y


def onnx_labels(svc: SVC, X: Any) -> Callable[[], Any]:
    """ONNX Runtime's SVM takes float32 only, so it is given that, and may differ in a few labels."""
    options, rows = SessionOptions(), X.astype(np.float32)
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # it reads deprecated attributes
        pairs = to_onnx(svc, rows[:1], options={"zipmap": False}).SerializeToString()
    session = InferenceSession(pairs, options, providers=["CPUExecutionProvider"])
    return lambda: session.run(["label"], {"X": rows})[0]


def scoring_and_fitting() -> Iterator[Figure]:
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
            peer, runtime = seconds(partial(svc.predict, test), onnx, rounds=2)
            (ours,) = seconds(partial(adopted.predict, test))
            yield Figure(f"adopted {kernel} SVC, predict speed-up, {name}", peer / ours)
            yield Figure(f"adopted {kernel} SVC, speed-up over ONNX Runtime, {name}", runtime / ours)
            if kernel == "gaussian":
                yield from _fitted(svc, adopted, train, test, name)


def _fitted(svc: SVC, adopted: ec.ECOCModel, train: tuple[Any, Any], test: Any, name: str) -> Iterator[Figure]:
    """The SVC's own problem, then the default learner, whose scales are its own and so give other support vectors."""
    same = partial(ec.fit_ecoc, *train, learner=ec.KernelSVM(scale=svc.gamma**-0.5))
    default = partial(ec.fit_ecoc, *train, learner=ec.KernelSVM())
    peer, *times = seconds(partial(svc.fit, *train), same, default, rounds=2)
    models = {"the SVC's scale": same(), "automatic scales": default()}
    assert (models["the SVC's scale"].predict(test, binary_loss="hamming") == adopted.predict(test)).mean() > 0.995
    for (scale, model), time in zip(models.items(), times):
        yield Figure(f"KernelSVM with {scale}, fit time over SVC's, {name}", time / peer)
        slowdown = ratio(partial(model.predict, test), partial(adopted.predict, test))
        yield Figure(f"KernelSVM with {scale}, predict time over the adopted SVC's, {name}", slowdown)
    many = np.tile(test, (10, 1))
    memory = extra_megabytes(partial(adopted.predict, many))
    yield Figure(f"extra memory of an adopted SVC's predict, {len(many):,} rows of {name}", memory, "MB")
