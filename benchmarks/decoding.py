"""The decoder beside its peers, on eight codes and three losses, and on real scores."""

import ctypes
from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import numba
import numpy as np

import ecocloss as ec

from .harness import Figure, geometric_mean, letter, print_table, ratio, seconds
from .peers import LOSSES, Blas, Numba, Shortcut

SPEEDUPS: dict[str, list[float]] = {}  # of decode, by code and loss, for the chart
DESIGNS = [
    *(("onevsone", K) for K in (10, 26, 100)),
    ("onevsall", 100),
    *(("denserandom", K) for K in (26, 1000, 10_000)),
    ("sparserandom", 100),
]


def codes() -> Iterator[tuple[str, Any, Any]]:
    """Each code with 12 million scores, or fewer where there are many classes."""
    rng = np.random.default_rng(0)
    for design, K in DESIGNS:
        coding = ec.coding_matrix(K, design, rng=0)
        B = coding.shape[1]
        truth = rng.integers(K, size=min(12_000_000 // B, 20_000_000 // K))
        yield f"{design} {K} x {B}", coding, coding[truth] + 1.5 * rng.normal(size=(len(truth), B))


def race(coding: Any, scores: Any, loss: str) -> tuple[float, float]:
    """Seconds for decode: ours, and the fastest peer's. Only the peers that are near the lead run again."""
    decoder = ec.Decoder(coding, binary_loss=loss)
    sample = scores[: len(scores) // 8]
    peers = [Blas(coding, loss, sample), Numba(coding, loss), Shortcut(coding, loss, sample)]
    values = decoder.neg_loss(sample)
    for each in (decoder, *peers):
        np.testing.assert_allclose(values[np.arange(len(values)), each.decode(sample)], values.max(axis=1), rtol=1e-4)
    trial = seconds(*(partial(peer.decode, sample) for peer in peers), rounds=2)
    leaders = [peer for peer, taken in zip(peers, trial) if taken < 1.5 * min(trial)]
    ours, *theirs = seconds(*(partial(each.decode, scores) for each in (decoder, *leaders)), rounds=5)
    return ours, min(theirs)


@cache
def speedups(layout: str = "C") -> Any:
    """Over the fastest peer, by code and loss; with our nanoseconds a score on a last axis."""
    arrange = {"C": np.asarray, "Fortran order": np.asfortranarray, "float32": np.float32}[layout]
    table = {}
    for name, coding, scores in codes():
        times = np.array([race(coding, arrange(scores), loss) for loss in LOSSES])
        table[name] = times[:, 1] / times[:, 0], 1e9 * times[:, 0] / scores.size
    return table


def _three(values: Any, digits: int = 1) -> str:
    return " / ".join(f"{value:.{digits}f}" for value in values)


def against_peers() -> Iterator[Figure]:
    SPEEDUPS.update({name: list(gains) for name, (gains, _) in speedups().items()})
    rows = [[name, _three(gains), _three(times, 2)] for name, (gains, times) in speedups().items()]
    print_table(["code, K x B", "speed-up", "ns a score"], rows)
    yield Figure("decode speed-up, geometric mean of 24", geometric_mean(np.ravel(list(SPEEDUPS.values()))))
    yield Figure("decode speed-up, least of 24", np.min(list(SPEEDUPS.values())))
    dense = [gains for name, gains in SPEEDUPS.items() if name.startswith(("denserandom 26 ", "denserandom 1000 "))]
    yield Figure("decode speed-up, dense codes of 26 and 1,000 classes, least of 6", np.min(dense))
    for name, coding, scores in codes():
        if name.startswith("onevsone"):
            *ours, read = seconds(
                *(partial(ec.Decoder(coding, binary_loss=loss).decode, scores) for loss in LOSSES), scores.max
            )
            yield Figure(f"decode time / a bare read, {name}, worst of the three losses", max(ours) / read)


def top_five_with_zeros() -> Iterator[Figure]:
    """top_k beside decode, which needs no exact loss."""
    rng = np.random.default_rng(0)
    rows = []
    for design, K in [*(("onevsone", K) for K in (10, 26, 100)), *(("sparserandom", K) for K in (100, 1000))]:
        coding = ec.coding_matrix(K, design, rng=0)
        B = coding.shape[1]
        truth = rng.integers(K, size=min(12_000_000 // B, 20_000_000 // K))
        scores = coding[truth] + 1.5 * rng.normal(size=(len(truth), B))
        decoders = [ec.Decoder(coding, binary_loss=loss) for loss in LOSSES]
        ratios = [ratio(partial(each.top_k, scores, 5), partial(each.decode, scores), rounds=3) for each in decoders]
        rows.append((f"{design} {K} x {B}", ratios))
    print_table(["code, K x B", "top 5 time / decode's"], [[name, _three(ratios)] for name, ratios in rows])
    every = np.ravel([ratios for _, ratios in rows])
    yield Figure("top 5 time / decode's, codes with zeros, geometric mean of 15", geometric_mean(every))
    yield Figure("top 5 time / decode's, codes with zeros, worst of 15", every.max())


def other_input() -> Iterator[Figure]:
    """Other layouts and real scores, with the peers on the same input."""
    layouts = ("Fortran order", "float32")
    print_table(
        ["code, K x B", *layouts],
        [[name, *(_three(speedups(each)[name][0]) for each in layouts)] for name in speedups()],
    )
    for layout in layouts:
        gains = np.ravel([gains for gains, _ in speedups(layout).values()])
        yield Figure(f"decode speed-up, {layout}, geometric mean of 24", geometric_mean(gains))
    X, y, source = letter()
    for design in ("onevsone", "denserandom"):
        model = ec.fit_ecoc(X[:4000], y[:4000], coding=design, learner=ec.LinearSVM(standardize=True), rng=0)
        scores = model.binary_scores(X[4000:])
        scores = np.tile(scores, (12_000_000 // scores.size, 1))
        times = np.array([race(model.coding, scores, loss) for loss in LOSSES])
        yield Figure(
            f"decode speed-up, {design} scores of {source}, geometric mean of 3",
            geometric_mean(times[:, 1] / times[:, 0]),
        )


def every_loss() -> Iterator[Figure]:
    """neg_loss, beside the two peers that compute every loss."""
    gains = []
    for _, coding, scores in codes():
        scores = scores[: len(scores) // 2]
        for loss in LOSSES:
            sample = scores[: len(scores) // 8]
            decoder = ec.Decoder(coding, binary_loss=loss)
            peers = [Blas(coding, loss, sample), Numba(coding, loss)]
            for peer in peers:
                np.testing.assert_allclose(peer.neg_loss(sample), decoder.neg_loss(sample), rtol=1e-9, atol=1e-12)
            peer = peers[np.argmin(seconds(*(partial(each.neg_loss, sample) for each in peers), rounds=2))]
            gains.append(ratio(partial(peer.neg_loss, scores), partial(decoder.neg_loss, scores), rounds=3))
    yield Figure("neg_loss speed-up, geometric mean of 24", geometric_mean(gains))
    yield Figure("neg_loss speed-up, least of 24", min(gains))


def hard_rows() -> Iterator[Figure]:
    """Where the fast paths settle nothing, beside the exact kernel alone."""
    slowdowns: dict[str, list[float]] = {"every row is tied": [], "most rows hold NaN": []}
    for name, coding, scores in codes():
        if not name.startswith("onevsall"):
            decoder = ec.Decoder(coding, score_type="decision")
            scores = scores[: len(scores) // 2]
            gaps = np.where(np.random.default_rng(1).random(scores.shape) < 3 / scores.shape[1], np.nan, scores)
            for kind, hard in zip(slowdowns, (scores * 1e-300, gaps)):
                kernel = decoder._plan.kernel
                rule = decoder._rule.numbers
                chosen = np.empty(len(hard), np.intp)
                exact = partial(kernel.decode, rule, hard, None, chosen, False)
                slowdowns[kind].append(ratio(partial(decoder.decode, hard), exact, rounds=5))
    for kind, values in slowdowns.items():
        yield Figure(f"decode time / the exact kernel's, where {kind}, worst of 7", max(values))


def small_calls() -> Iterator[Figure]:
    coding = ec.coding_matrix(10)
    scores = np.random.default_rng(0).normal(size=(100, 45))
    row = scores[:1]
    decoder = ec.Decoder(coding)

    def weights() -> tuple[Any, Any]:
        weight = -0.5 / np.abs(coding).sum(axis=1)
        return (coding > 0).T * weight, (coding < 0).T * weight

    def expression(s: Any, plus: Any, minus: Any) -> Any:
        return np.maximum(1 - s, 0) @ plus + np.maximum(1 + s, 0) @ minus

    prepared = weights()
    np.testing.assert_allclose(expression(scores, *prepared), ec.neg_loss(scores, coding))
    one_row = ratio(lambda: decoder.decode(row), lambda: expression(row, *prepared).argmax(axis=1), repeat=3000)
    yield Figure("one row, prepared decode time / NumPy expression", one_row)
    one_row = ratio(lambda: decoder.neg_loss(row), lambda: expression(row, *prepared), repeat=3000)
    yield Figure("one row, prepared neg_loss time / NumPy expression", one_row)
    one_shot = ratio(lambda: ec.neg_loss(scores, coding), lambda: expression(scores, *weights()), repeat=1000)
    yield Figure("100 rows, one-shot neg_loss time / NumPy expression", one_shot)

    compiled, types = (
        decoder.compiled,
        [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_ssize_t, ctypes.c_void_p, ctypes.c_void_p],
    )
    function = ctypes.CFUNCTYPE(ctypes.c_int, *types)(compiled.address)
    chosen = np.empty(100, np.intp)

    @numba.njit
    def row_by_row(state: int, scores: Any, chosen: Any) -> None:
        for i in range(len(scores)):
            function(state, scores[i].ctypes.data, 1, chosen[i:].ctypes.data, 0)

    row_by_row(compiled.state, scores, chosen)
    np.testing.assert_array_equal(chosen, decoder.decode(scores))
    taken = seconds(partial(row_by_row, compiled.state, scores, chosen), repeat=100)[0]
    yield Figure("one row through the C function, one-vs-one, K = 10", 1e9 * taken / len(scores), "ns")
