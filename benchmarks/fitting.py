"""Fitting beside scikit-learn's linear SVMs, and coupling beside batched NumPy."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.multiclass import OneVsOneClassifier
from sklearn.svm import SVC, LinearSVC

import ecocloss as ec

from .harness import Figure, blobs, letter, ratio, real_set, seconds


def linear_svm() -> Iterator[Figure]:
    liblinear = OneVsOneClassifier(LinearSVC())
    for n, p, K in [(300_000, 24, 3), (1_000_000, 20, 3)]:
        X, y = blobs(n, p, K)
        tenth = partial(ec.fit_ecoc, X[: n // 10], y[: n // 10])
        peer, ours, small = seconds(partial(liblinear.fit, X, y), partial(ec.fit_ecoc, X, y), tenth, rounds=2)
        np.testing.assert_allclose(ec.fit_ecoc(X, y).loss(X, y), 1 - liblinear.score(X, y), atol=1e-3)  # squared hinge
        yield Figure(f"fit_ecoc speed-up over LinearSVC, {(n, p, K)}", peer / ours)
        yield Figure(f"fit_ecoc time over that for a tenth of the rows, {(n, p, K)}", ours / small)

    for X, y, source in letter(), real_set("pendigits", 10_992, 16, 10):
        n, libsvm = len(y) * 4 // 5, SVC(kernel="linear")
        fits = [partial(fit, X[:n], y[:n]) for fit in (liblinear.fit, libsvm.fit, ec.fit_ecoc)]
        by_liblinear, by_libsvm, ours = seconds(*fits, rounds=3)
        assert (fits[2]().predict(X[n:], binary_loss="hamming") == libsvm.predict(X[n:])).mean() > 0.99
        yield Figure(f"fit_ecoc speed-up over LinearSVC, {source}", by_liblinear / ours)
        yield Figure(f"fit_ecoc speed-up over SVC, {source}", by_libsvm / ours)


def bradley_terry(r: Any, coding: Any) -> Any:
    """One-vs-one coupling by Newton's method on log p, where it is convex, for all unfinished rows at once."""
    code, K = coding.astype(float), len(coding)
    plus, minus, diagonal = coding.argmax(axis=0), coding.argmin(axis=0), np.arange(K)
    z, rows = np.log(r / (1 - r)) @ code.T / (2 * K), np.arange(len(r))  # half the least-squares fit: no overshoot
    while len(rows):
        q = 1 / (1 + np.exp(-z[rows] @ code))
        curvature, hessian = q * (1 - q), np.empty((len(rows), K, K))
        hessian[:, plus, minus] = hessian[:, minus, plus] = 1 - curvature  # the 1 pins the sum of z
        hessian[:, diagonal, diagonal] = 1 + curvature @ np.abs(code.T)
        step = np.linalg.solve(hessian, ((r[rows] - q) @ code.T)[..., None])[..., 0]
        z[rows] += step
        rows = rows[np.abs(step).max(axis=1) > 1e-5]  # the error left is about the square of this
    return np.exp(z) / np.exp(z).sum(axis=1, keepdims=True)


def posteriors() -> Iterator[Figure]:
    rng = np.random.default_rng(0)
    for K, n in [(10, 5000), (26, 1000)]:
        coding = ec.coding_matrix(K)
        r = 1 / (1 + np.exp(2 * rng.normal(size=(n, K)) @ coding + rng.normal(size=(n, coding.shape[1]))))
        peer, ours = partial(bradley_terry, r, coding), partial(ec.ecoc_posterior, r, coding)
        np.testing.assert_allclose(ours(), peer(), atol=1e-8)
        yield Figure(f"ecoc_posterior speed-up over batched NumPy, one-vs-one, K = {K}", ratio(peer, ours, rounds=3))
