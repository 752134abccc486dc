"""Folds and cross-validation, beside scikit-learn's searches and a loop over the folds."""

from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import product
from typing import Any

import numpy as np
from sklearn.model_selection import GridSearchCV, PredefinedSplit, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC

import ecocloss as ec

from .harness import Case, Race, close, same_labels
from .kernel_fits import default_scale
from .losses import check_of
from .models import WITH_LABELS
from .peers import by_hand, normal_logs_of, softmax
from .problems import TABLES, blobs, table

VALUES_OF_C = [0.1, 1, 10, 100, 1000]


def _partition(name: str, n: int) -> Race:
    """Partitions are random, so they are compared by how many rows of each class are in the first part."""
    y = np.arange(n) % 5
    rng = np.random.default_rng(0)

    def folds() -> Any:
        shuffled = rng.permutation(n)
        out = np.empty(n, np.intp)
        out[shuffled[y[shuffled].astype(np.uint8).argsort(kind="stable")]] = np.arange(n) % 5
        return out

    def split() -> tuple[Any, Any]:
        held = folds() == 0
        return np.flatnonzero(~held), np.flatnonzero(held)

    def check(*answers: Any) -> None:
        close()(*(np.bincount(y[each == 0 if name == "kfold" else each[0]]) for each in answers))

    if name == "kfold":
        return Race(partial(ec.kfold, y, 5, rng=rng), {"NumPy": folds}, check)
    return Race(partial(ec.holdout, y, 0.2, rng=rng), {"NumPy": split}, check)


def _cross_validate(kind: str, n: int) -> Race:
    X, y = blobs(n, 16, 10)
    folds = ec.kfold(y, 5, rng=0)
    fit, peer = (ec.fit_ecoc, SVC(kernel="linear")) if kind == "linear" else (ec.fit_naive_bayes, GaussianNB())
    peers = {"scikit-learn": partial(cross_val_predict, peer, X, y, cv=PredefinedSplit(folds))}
    return Race(lambda: ec.cross_validate(fit, X, y, folds=folds).predict(), peers, same_labels(0.95))


def _path(name: str) -> Race:
    """Scored too. Of letter, the first 5,000 rows."""
    X, y, _, _ = table(name)
    X, y = (X[:5000], y[:5000]) if len(y) > 10_000 else (X, y)
    folds = ec.kfold(y, 5, rng=0)
    search = GridSearchCV(SVC(gamma=default_scale(X) ** -2), {"C": VALUES_OF_C}, cv=PredefinedSplit(folds), refit=False)
    learner = ec.KernelSVM(scale=default_scale(X), C=VALUES_OF_C)
    return Race(
        lambda: ec.cross_validate(ec.fit_ecoc, X, y, learner=learner, folds=folds).loss(binary_loss="hamming"),
        {"GridSearchCV": lambda: 1 - search.fit(X, y).cv_results_["mean_test_score"]},
        close(0.005),
    )


@lru_cache(1)
def _validated(n: int) -> tuple[ec.CrossValidated, Any, list[Any]]:
    """With each fold's rows, their predictors and its model's arithmetic."""
    X, y = blobs(n, 16, 10)
    result = ec.cross_validate(ec.fit_naive_bayes, X, y, folds=5, rng=0)
    rows = [np.flatnonzero(result.folds == fold) for fold in range(5)]
    return result, y, [(each, X[each], normal_logs_of(model)) for each, model in zip(rows, result.models)]


def _method(method: str, n: int) -> Race:
    result, y, folds = _validated(n)

    def gather(finish: Any, shape: Any, dtype: Any) -> Any:
        out = np.empty(shape, dtype)
        for rows, X, logs in folds:
            out[rows] = finish(logs(X))
        return out

    def fold_losses() -> list[float]:
        errors = [(y[rows], logs(X).argmax(axis=1) != y[rows]) for rows, X, logs in folds]
        return [
            np.bincount(truth, wrong) / np.bincount(truth) @ model.prior
            for (truth, wrong), model in zip(errors, result.models)
        ]

    labels = partial(gather, lambda joint: joint.argmax(axis=1), n, np.intp)
    peer = (
        fold_losses if method == "fold_losses" else by_hand(method, partial(gather, softmax, (n, 10), float), labels, y)
    )
    return Race(
        partial(getattr(result, method), *([3] if method == "top_k" else [])), {"NumPy": peer}, check_of(method)
    )


def cases() -> Iterator[Case]:
    for name, n in product(["kfold", "holdout"], [250, 1_000_000]):
        yield Case("`kfold`, `holdout`", name, f"K = 5, n = {n:,}", partial(_partition, name, n), n > 250)
    case = partial(Case, "`cross_validate`", "cross_validate")
    for kind, n in [("linear", 250), ("linear", 5000), ("naive Bayes", 250), ("naive Bayes", 50_000)]:
        yield case(f"{kind}, five folds, ({n}, 16, 10)", partial(_cross_validate, kind, n), n > 250)
    for name in TABLES:
        given = f"KernelSVM, five folds by five values of C, {name}"
        yield Case("`cross_validate`", "cross_validate", given, partial(_path, name), name != "vowel", name == "vowel")
    for n, method in product(
        [250, 50_000], ["predict", "predict_proba", "scores", "top_k", "fold_losses", *WITH_LABELS]
    ):
        given = f"naive Bayes, five folds, ({n}, 16, 10)"
        yield Case(
            "`CrossValidated`, every method", f"CrossValidated.{method}", given, partial(_method, method, n), n > 250
        )
