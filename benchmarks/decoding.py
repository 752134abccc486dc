"""The decoder beside its peers, on seven codes and three losses, and on real scores."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.datasets import load_digits
from sklearn.svm import SVC

import ecocloss as ec

from .harness import Figure, geometric_mean, print_table, ratio, seconds
from .peers import LOSSES, Blas, Numba

SPEEDUPS: dict[str, list[float]] = {}  # of decode, by code and loss, for the chart


def codes() -> Iterator[tuple[str, Any, Any]]:
    """Each code with 12 million scores; 3 million where there are 1000 classes."""
    rng = np.random.default_rng(0)
    designs = [("onevsone", 10), ("onevsone", 26), ("onevsone", 100), ("onevsall", 100)]
    for design, K in [*designs, ("denserandom", 26), ("denserandom", 1000), ("sparserandom", 100)]:
        coding = ec.coding_matrix(K, design, rng=0)
        B = coding.shape[1]
        truth = rng.integers(K, size=(3_000_000 if K == 1000 else 12_000_000) // B)
        yield f"{design} {K} x {B}", coding, coding[truth] + 1.5 * rng.normal(size=(len(truth), B))


def race(coding: Any, scores: Any, loss: str) -> list[float]:
    """Seconds for decode and for neg_loss: ours, then the faster peer's."""
    decoders = ec.Decoder(coding, binary_loss=loss), Blas(coding, loss, scores[: len(scores) // 4]), Numba(coding, loss)
    values, chosen = decoders[0].neg_loss(scores), decoders[0].decode(scores)
    for peer in decoders[1:]:
        np.testing.assert_allclose(peer.neg_loss(scores), values, rtol=1e-9, atol=1e-12)
        np.testing.assert_allclose(values[np.arange(len(values)), peer.decode(scores)], values.max(axis=1), rtol=1e-9)
    np.testing.assert_array_equal(chosen, values.argmax(axis=1))
    times = seconds(
        *(partial(getattr(each, name), scores) for name in ("decode", "neg_loss") for each in decoders), rounds=5
    )
    return [times[0], min(times[1:3]), times[3], min(times[4:])]


def against_peers() -> Iterator[Figure]:
    rows, writing = [], []
    for name, coding, scores in codes():
        times = np.array([race(coding, scores, loss) for loss in LOSSES])
        SPEEDUPS[name] = list(times[:, 1] / times[:, 0])
        writing.extend(times[:, 3] / times[:, 2])
        rows.append([name, *_cells(times, scores.size)])
        if name.startswith(("onevsone 10 ", "onevsone 26 ")):
            over_read = ratio(partial(ec.Decoder(coding).decode, scores), scores.max, rounds=15)
            yield Figure(f"decode time / a bare read, hinge, {name}", over_read, most=2)

    X, y = load_digits(return_X_y=True)
    real = np.tile(SVC(decision_function_shape="ovo").fit(X[:1000], y[:1000]).decision_function(X[1000:]), (330, 1))
    rows.append(
        [
            "digits SVC 10 x 45",
            *_cells(np.array([race(ec.coding_matrix(10), real, loss) for loss in LOSSES]), real.size),
        ]
    )
    print_table(["code", *(f"{call} {loss}" for call in ("decode", "neg_loss") for loss in LOSSES), "ns a score"], rows)
    speedups = np.ravel(list(SPEEDUPS.values()))
    yield Figure("decode speed-up, geometric mean of 21", geometric_mean(speedups), least=5)
    yield Figure("decode speed-up, least of 21", speedups.min(), least=1.5)
    yield Figure("neg_loss speed-up, geometric mean of 21", geometric_mean(writing), least=3.5)


def _cells(times: Any, n_scores: int) -> list[str]:
    speedups = [*times[:, 1] / times[:, 0], *times[:, 3] / times[:, 2]]
    return [*(f"{value:.1f}" for value in speedups), " / ".join(f"{1e9 * t / n_scores:.2f}" for t in times[:, 0])]


def other_input() -> Iterator[Figure]:
    """Other layouts and gaps, beside our own time on clean C-ordered float64."""
    rows, slowdowns = [], []
    for name, coding, scores in codes():
        gaps = np.where(np.random.default_rng(1).random(scores.shape) < 0.01, np.nan, scores)
        variants = scores, np.asfortranarray(scores), scores.astype(np.float32), gaps
        by_loss = []
        for loss in LOSSES:
            decode = ec.Decoder(coding, binary_loss=loss).decode
            assert all((decode(variant) == decode(scores)).mean() > 0.95 for variant in variants)
            clean, *others = seconds(*(partial(decode, variant) for variant in variants))
            by_loss.append(np.divide(others, clean))
        slowdowns.extend(by_loss)
        rows.append([name, *(" / ".join(f"{value:.2f}" for value in kind) for kind in np.transpose(by_loss))])
    print_table(["code", "Fortran order", "float32", "1% NaN"], rows)
    for kind, values, most in zip(("Fortran order", "float32", "1% NaN"), np.transpose(slowdowns), (1.25, 1.25, 3)):
        yield Figure(f"decode time, {kind} / clean, worst of 21", values.max(), most=most)


def small_calls() -> Iterator[Figure]:
    coding = ec.coding_matrix(10)
    scores = np.random.default_rng(0).normal(size=(100, 45))
    row, decoder = scores[:1], ec.Decoder(coding)

    def weights() -> tuple[Any, Any]:
        weight = -0.5 / np.abs(coding).sum(axis=1)
        return (coding > 0).T * weight, (coding < 0).T * weight

    def expression(s: Any, plus: Any, minus: Any) -> Any:
        return np.maximum(1 - s, 0) @ plus + np.maximum(1 + s, 0) @ minus

    prepared = weights()
    np.testing.assert_allclose(expression(scores, *prepared), ec.neg_loss(scores, coding))
    one_row = ratio(lambda: decoder.decode(row), lambda: expression(row, *prepared).argmax(axis=1), repeat=3000)
    yield Figure("one row, prepared decode time / NumPy expression", one_row, most=1)
    one_row = ratio(lambda: decoder.neg_loss(row), lambda: expression(row, *prepared), repeat=3000)
    yield Figure("one row, prepared neg_loss time / NumPy expression", one_row, most=1)
    one_shot = ratio(lambda: ec.neg_loss(scores, coding), lambda: expression(scores, *weights()), repeat=1000)
    yield Figure("100 rows, one-shot neg_loss time / NumPy expression", one_shot, most=3)
