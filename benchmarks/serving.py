"""One row at a time, beside ONNX Runtime; and the scikit-learn estimators, beside scikit-learn's own."""

from collections.abc import Iterator
from functools import cache, partial
from itertools import product
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC

import ecocloss as ec
from ecocloss.sklearn import ECOCClassifier, NaiveBayesClassifier, loss_scorer

from .harness import Case, Race, close, same_labels
from .peers import onnx
from .problems import blobs, frame_of

AGREEMENT = 0.96  # of the labels of two like models, each with its own fit
_SVC = partial(SVC, probability=True, decision_function_shape="ovo", random_state=0)
# Ours and scikit-learn's. Its linear model is one-vs-one too, as a linear SVC, which ONNX Runtime has whole.
LIKE_MODELS = {
    "linear onevsone": (partial(ECOCClassifier, fit_posterior=True), partial(_SVC, kernel="linear")),
    "linear onevsall": (partial(ECOCClassifier, learner=ec.LinearLogistic(), coding="onevsall"), LogisticRegression),
    "Gaussian SVM": (
        partial(ECOCClassifier, learner=ec.KernelSVM(scale=4), fit_posterior=True),
        partial(_SVC, gamma=1 / 16),
    ),
    "naive Bayes": (NaiveBayesClassifier, GaussianNB),
}


@cache
def _fitted(name: str, frame: bool = False) -> tuple[Any, Any]:
    X, y = blobs(2000, 16, 10)
    ours, theirs = (make().fit(frame_of(X) if frame else X, y) for make in LIKE_MODELS[name])
    same_labels(0.97)(*(each.predict(frame_of(X) if frame else X) for each in (ours, theirs)))
    return ours, theirs


def _same_choice(ours: Any, theirs: Any) -> None:
    """Each has its own fit, so scores are compared by the classes that they choose."""
    same_labels(AGREEMENT)(*(each.argmax(axis=1) if each.ndim == 2 else each for each in (ours, theirs)))


def _one_row(name: str, method: str) -> Race:
    ours, theirs = _fitted(name)
    row = blobs(2000, 16, 10)[0][:1]
    peer = onnx(theirs, row, "label" if method == "predict" else "probabilities")
    return Race(partial(getattr(ours.model_, method), row), {"ONNX Runtime": peer}, _same_choice)


def _estimator(name: str, method: str, n: int, frame: bool) -> Race:
    ours, theirs = _fitted(name, frame)
    X, y = blobs(2000, 16, 10)
    X, y = np.resize(X, (n, 16)), np.resize(y, n)
    X = frame_of(X) if frame else X
    if method == "fit":
        ours, theirs = (partial(make().fit, X, y) for make in LIKE_MODELS[name])
        return Race(ours, {"scikit-learn": theirs}, lambda *both: _same_choice(*(each.predict(X) for each in both)))
    if method == "scorer":
        peer = partial(get_scorer("neg_log_loss"), ours, X, y)
        return Race(partial(loss_scorer("logloss"), ours, X, y), {"scikit-learn": peer}, close(1e-6))
    arguments, check = ((X, y), close(1 - AGREEMENT)) if method == "score" else ((X,), _same_choice)
    ours, theirs = (partial(getattr(each, method), *arguments) for each in (ours, theirs))
    return Race(ours, {"scikit-learn": theirs}, check)


def cases() -> Iterator[Case]:
    for name, method in product(LIKE_MODELS, ["predict", "predict_proba"]):
        call = f"{'NaiveBayesModel' if name == 'naive Bayes' else 'ECOCModel'}.{method}"
        yield Case(
            "`predict` and `predict_proba`, one row", call, f"{name}, one row", partial(_one_row, name, method), False
        )
    shared = ["fit", "predict", "predict_proba", "score", "scorer"]
    for kind, name, methods in [
        ("ECOCClassifier", "linear onevsall", [*shared, "decision_function"]),
        ("NaiveBayesClassifier", "naive Bayes", shared),
    ]:
        for method, n, frame in product(methods, [200, 20_000], [False, True]):
            call = "loss_scorer" if method == "scorer" else f"{kind}.{method}"
            given = f"{name}, {'pandas, ' if frame else ''}({n}, 16, 10)"
            race = partial(_estimator, name, method, n, frame)
            yield Case("the scikit-learn estimators and scorer", call, given, race, n > 200, not frame or n == 200)
