"""Coupling beside batched NumPy."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import ecocloss as ec

from .harness import Figure, ratio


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
