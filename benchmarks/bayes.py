"""Naive Bayes on wide data, beside scikit-learn's."""

import pickle
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.naive_bayes import GaussianNB, MultinomialNB

import ecocloss as ec

from .harness import Figure, blobs, ratio


def wide_fits() -> Iterator[Figure]:
    X, y = blobs(200, 20_000, 8)
    model = ec.fit_naive_bayes(X, y)
    peer = GaussianNB(var_smoothing=0).fit(X, y)
    n = peer.class_count_[:, None]
    unbiased = peer.var_ * n / (n - 1)
    np.testing.assert_allclose(np.transpose([each.mean for each in model.densities]), peer.theta_, atol=1e-12)
    np.testing.assert_allclose(np.transpose([each.std for each in model.densities]) ** 2, unbiased, rtol=1e-12)
    yield from _figures("normal, dense (200, 20000, 8)", GaussianNB(), ec.fit_naive_bayes, X, y)

    X, y = _documents(2000, 2**20, 8)
    fit = partial(ec.fit_naive_bayes, distribution="mn")
    np.testing.assert_allclose(fit(X, y).predict_proba(X), MultinomialNB().fit(X, y).predict_proba(X), atol=1e-9)
    yield from _figures("mn, sparse (2000, 2^20, 8)", MultinomialNB(), fit, X, y)


def _figures(name: str, peer: Any, fit: Any, X: Any, y: Any) -> Iterator[Figure]:
    """A model lays out its parameters at its first prediction, so that is timed too."""
    speedup = ratio(lambda: peer.fit(X, y), lambda: fit(X, y), rounds=5)
    yield Figure(f"naive Bayes fit speed-up, {name}", speedup)
    speedup = ratio(lambda: peer.fit(X, y).predict(X), lambda: fit(X, y).predict(X), rounds=3)
    yield Figure(f"naive Bayes fit and predict speed-up, {name}", speedup)
    speedup = ratio(partial(_round_trip, peer), partial(_round_trip, fit(X, y)), rounds=3)
    yield Figure(f"naive Bayes pickle and unpickle speed-up, {name}", speedup)


def _round_trip(model: Any) -> Any:
    return pickle.loads(pickle.dumps(model))


def _documents(n: int, p: int, K: int) -> tuple[Any, Any]:
    """Hashed counts of 100 tokens a row."""
    rng = np.random.default_rng(0)
    rows = np.repeat(np.arange(n), 100)
    X = sparse.csr_array((np.ones(len(rows)), (rows, rng.integers(p, size=len(rows)))), shape=(n, p))
    return X, rng.integers(K, size=n)
