"""One row at a time, beside ONNX Runtime and scikit-learn; and frames of many columns, beside arrays."""

import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC

import ecocloss as ec

from .harness import Figure, blobs, print_table, ratio, seconds
from .kernel_svm import onnx_session


def _like_models(X: Any, y: Any) -> Iterator[tuple[str, Any, Any]]:
    """Ours and scikit-learn's. Its linear model is one-vs-one too, as a linear SVC, which ONNX Runtime has whole."""
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        linear = SVC(kernel="linear", probability=True, decision_function_shape="ovo", random_state=0).fit(X, y)
        gaussian = SVC(gamma=1 / 16, probability=True, decision_function_shape="ovo", random_state=0).fit(X, y)
    yield "linear one-vs-one", ec.fit_ecoc(X, y, fit_posterior=True), linear
    logistic = ec.fit_ecoc(X, y, learner=ec.LinearLogistic(), coding="onevsall")
    yield "linear one-vs-all", logistic, LogisticRegression().fit(X, y)
    yield "Gaussian SVM", ec.fit_ecoc(X, y, learner=ec.KernelSVM(scale=4), fit_posterior=True), gaussian
    yield "naive Bayes", ec.fit_naive_bayes(X, y), GaussianNB().fit(X, y)


def one_row() -> Iterator[Figure]:
    X, y = blobs(2000, 16, 10)
    row = X[:1]
    rows = []
    for name, ours, theirs in _like_models(X, y):
        session = onnx_session(theirs, X.astype(np.float32))
        labels = session.run(["label"], {"X": X.astype(np.float32)})[0]
        assert (ours.predict(X) == labels).mean() > 0.97
        feed = {"X": row.astype(np.float32)}
        cells = [name]
        for method, output in [(ours.predict, "label"), (ours.predict_proba, "probabilities")]:
            times = seconds(partial(method, row), partial(session.run, [output], feed), repeat=300)
            cells += [f"{1e6 * each:.1f}" for each in times]
        rows.append(cells)
    print_table(["one row, in \N{MICRO SIGN}s", "predict", "ONNX Runtime", "predict_proba", "ONNX Runtime"], rows)

    for p in (16, 784):
        X, y = blobs(500, p, 3)
        frame = pd.DataFrame(X).add_prefix("x")
        ours = ec.fit_ecoc(frame, y, learner=ec.LinearLogistic())
        peer = LogisticRegression().fit(frame, y)
        assert (ours.predict(frame) == peer.predict(frame)).mean() > 0.97
        for kind, data in {"a record": frame.iloc[0].to_dict(), "a row of a frame": frame[:1]}.items():
            speedup = ratio(partial(peer.predict, frame[:1]), partial(ours.predict, data), repeat=20)
            yield Figure(f"predict of {kind}, speed-up over scikit-learn on the frame, {p} columns", speedup)


def wide_frames() -> Iterator[Figure]:
    X, y = blobs(200, 20_000, 8)
    frame = pd.DataFrame(X).add_prefix("x")
    for name, fit in {"linear SVM": ec.fit_ecoc, "naive Bayes": ec.fit_naive_bayes}.items():
        on_frame = fit(frame, y)
        on_array = fit(X, y)
        np.testing.assert_allclose(on_frame.margin(frame, y), on_array.margin(X, y), atol=1e-4)
        slowdown = ratio(partial(fit, frame, y), partial(fit, X, y), rounds=5)
        yield Figure(f"{name} fit time, a frame of 20,000 columns over the array", slowdown)
        slowdown = ratio(partial(on_frame.predict, frame), partial(on_array.predict, X))
        yield Figure(f"{name} predict time, a frame of 20,000 columns over the array", slowdown)
