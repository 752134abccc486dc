"""Posteriors of output codes, beside batched NumPy and libsvm."""

from collections.abc import Iterator
from functools import cache, partial
from itertools import product
from typing import Any

import numpy as np
from sklearn.svm import SVC

import ecocloss as ec

from .harness import Case, Race, close, same_labels
from .problems import table


def bradley_terry(r: Any, coding: Any, weight: Any = None, gaps: bool = False) -> Any:
    """One-vs-one coupling by Newton's method on log p, where it is convex, for all unfinished rows at once."""
    code, K = coding.astype(float), len(coding)
    plus, minus, diagonal = coding.argmax(axis=0), coding.argmin(axis=0), np.arange(K)
    if gaps:
        absent = np.isnan(r)
        weight = np.where(absent, 0.0, 1.0 if weight is None else weight)
        r = np.where(absent, 0.5, r)
    odds = np.clip(np.log(r / (1 - r)), -10, 10)  # real learners can be surer than the classes' ratios are
    z, rows = odds @ code.T / (2 * K), np.arange(len(r))  # half the least-squares fit: no overshoot
    while len(rows):
        q = 1 / (1 + np.exp(-z[rows] @ code))
        curvature, residual = q * (1 - q), r[rows] - q
        if weight is not None:
            w = weight[rows] if gaps else weight
            curvature *= w
            residual *= w
        hessian = np.empty((len(rows), K, K))
        hessian[:, plus, minus] = hessian[:, minus, plus] = 1 - curvature  # the 1 pins the sum of z
        hessian[:, diagonal, diagonal] = 1 + curvature @ np.abs(code.T)
        step = np.linalg.solve(hessian, (residual @ code.T)[..., None])[..., 0]
        z[rows] += np.clip(step, -2, 2)
        rows = rows[np.abs(step).max(axis=1) > 1e-5]  # the error left is about the square of this
    return np.exp(z) / np.exp(z).sum(axis=1, keepdims=True)


def _generated(K: int, n: int, kind: str) -> Race:
    rng = np.random.default_rng(0)
    coding = ec.coding_matrix(K)
    r = 1 / (1 + np.exp(2 * rng.normal(size=(n, K)) @ coding + rng.normal(size=(n, coding.shape[1]))))
    weight = rng.uniform(0.5, 2, coding.shape[1]) if kind == "learner weights" else None
    if gaps := kind == "abstentions":
        r[rng.random(r.shape) < 0.1] = np.nan
    peer = partial(bradley_terry, r, coding, weight, gaps)
    return Race(partial(ec.ecoc_posterior, r, coding, learner_weight=weight), {"NumPy": peer}, close(1e-8))


@cache
def _fitted(name: str) -> tuple[ec.ECOCModel, Any, Any, Any]:
    data = table(name)
    X, y = data.X[:4000], data.y[:4000]
    return ec.fit_ecoc(X, y, fit_posterior=True, rng=0), X, y, data.X_test[:2000]


def _real(name: str) -> Race:
    model, _, _, X_test = _fitted(name)
    r = model.binary_scores(X_test, binary_loss="quadratic").clip(1e-7, 1 - 1e-7)  # as libsvm clips them
    peer = partial(bradley_terry, r, model.coding)
    return Race(partial(ec.ecoc_posterior, r, model.coding), {"NumPy": peer}, close(1e-6))


def _predict_proba(name: str) -> Race:
    """libsvm couples by another rule, so the two are compared by their likeliest classes."""
    model, X, y, X_test = _fitted(name)
    svc = SVC(kernel="linear", probability=True, random_state=0).fit(X, y)

    def check(ours: Any, theirs: Any) -> None:
        same_labels(0.9)(ours.argmax(axis=1), theirs.argmax(axis=1))

    return Race(partial(model.predict_proba, X_test), {"SVC": partial(svc.predict_proba, X_test)}, check)


def cases() -> Iterator[Case]:
    case = partial(Case, "`ecoc_posterior`, one-vs-one", "ecoc_posterior")
    for (K, n), kind in product(
        [(10, 1), (10, 5000), (26, 1), (26, 1000)], ["plain", "learner weights", "abstentions"]
    ):
        yield case(f"K = {K}, n = {n:,}, {kind}", partial(_generated, K, n, kind), n > 1)
    for name in ("pendigits", "letter"):
        yield case(f"probabilities of {name}, n = 2,000", partial(_real, name), True)
        family = "`predict_proba`, linear one-vs-one"
        yield Case(family, "ECOCModel.predict_proba", f"linear, {name}, n = 2,000", partial(_predict_proba, name), True)
