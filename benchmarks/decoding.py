"""Codes and the decoder, on eight codes and three losses, on real scores and on a few rows."""

from collections.abc import Callable, Iterator
from functools import cache, lru_cache, partial
from itertools import product
from typing import Any

import numpy as np

import ecocloss as ec

from .harness import Case, Race, close, same_labels, seconds
from .peers import LOSSES, Blas, Numba, Shortcut, best_three, in_blocks
from .problems import table

HEADLINE = "`decode`, eight codes by three losses"
CODES = [  # design, K and B
    *(("onevsone", K, K * (K - 1) // 2) for K in (10, 26, 100)),
    ("onevsall", 100, 100),
    *(("denserandom", K, B) for K, B in [(26, 48), (1000, 100), (10_000, 133)]),
    ("sparserandom", 100, 100),
]
LAYOUTS = {"Fortran order": np.asfortranarray, "float32": np.float32}


@cache
def code(design: str, K: int) -> Any:
    return ec.coding_matrix(K, design, rng=0)


@lru_cache(1)
def noisy(design: str, K: int, cells: int = 12_000_000) -> tuple[Any, Any]:
    """A code with that many scores, or fewer where there are many classes."""
    rng = np.random.default_rng(0)
    coding = code(design, K)
    truth = rng.integers(K, size=min(cells // coding.shape[1], cells * 5 // 3 // K))
    return coding, coding[truth] + 1.5 * rng.normal(size=(len(truth), coding.shape[1]))


@lru_cache(1)
def _letter_scores(design: str) -> tuple[Any, Any]:
    data = table("letter", raw=True)
    model = ec.fit_ecoc(data.X[:4000], data.y[:4000], coding=design, learner=ec.LinearSVM(standardize=True), rng=0)
    scores = model.binary_scores(np.vstack([data.X[4000:], data.X_test]))
    return model.coding, np.tile(scores, (12_000_000 // scores.size, 1))


def _batch(method: str, source: Callable[[], Any], loss: str, arrange: Any = np.asarray) -> Race:
    """The peers are tuned and tried on an eighth of the rows, and only those near the lead run on them all."""
    coding, scores = source()
    scores = arrange(scores)
    sample = scores[: len(scores) // 8]
    decoder = ec.Decoder(coding, binary_loss=loss)
    peers = {"NumPy": Blas(coding, loss, sample), "Numba": Numba(coding, loss)}
    if method == "decode":
        peers["NumPy shortcut"] = Shortcut(coding, loss, sample)
    calls = {name: getattr(peer, method) for name, peer in peers.items()}
    trial = seconds(*(partial(call, sample) for call in calls.values()), rounds=2)
    leaders = {name: partial(calls[name], scores) for name, taken in zip(calls, trial) if taken < 1.5 * min(trial)}

    def as_good(ours: Any, theirs: Any) -> None:
        """In float32 a peer may settle a near tie the other way."""
        differ = np.flatnonzero(ours != theirs)
        values, rows = decoder.neg_loss(scores[differ]), np.arange(len(differ))
        np.testing.assert_allclose(values[rows, theirs[differ]], values[rows, ours[differ]], rtol=1e-4)

    return Race(partial(getattr(decoder, method), scores), leaders, as_good if method == "decode" else close(1e-12))


def _hinge_weights(coding: Any) -> tuple[Any, Any]:
    weight = -0.5 / np.abs(coding).sum(axis=1)
    return (coding > 0).T * weight, (coding < 0).T * weight


def _one_vs_one(name: str, n: int, prepared: bool) -> Race:
    """A function prepares the code in each call, and so then does the peer."""
    coding = code("onevsone", 10)
    scores = np.random.default_rng(0).normal(size=(n, 45))
    kept = _hinge_weights(coding)
    finish = {"neg_loss": np.asarray, "decode": lambda S: S.argmax(axis=1), "top_k": best_three}[name]

    def expression() -> Any:
        plus, minus = kept if prepared else _hinge_weights(coding)
        return finish(in_blocks(lambda s: np.maximum(1 - s, 0) @ plus + np.maximum(1 + s, 0) @ minus, scores, 512))

    k = [3] if name == "top_k" else []
    loop = Numba(coding, "hinge")
    peers = {"NumPy": expression}
    if prepared:
        loop.neg_loss(scores[:1])  # compiles it
        peers["Numba"] = partial(loop.decode, scores) if name == "decode" else lambda: finish(loop.neg_loss(scores))
        return Race(partial(getattr(ec.Decoder(coding), name), scores, *k), peers)
    return Race(partial(getattr(ec, name), scores, coding, *k), peers)


def _gradient(design: str, K: int, loss: str, cells: int) -> Race:
    coding, scores = noisy(design, K, cells)
    upstream = np.random.default_rng(1).normal(size=(len(scores), K))
    plus, minus = (side.T.copy() for side in _hinge_weights(coding))
    rows = max(64, 2**15 // max(coding.shape))

    def block(s: Any, u: Any) -> Any:
        if loss == "hinge":
            return (u @ minus) * (s > -1) - (u @ plus) * (s < 1)
        rising = 1 / (1 + np.exp(-s))
        return ((u @ minus) * rising - (u @ plus) * (1 - rising)) / np.log(2)

    def expression() -> Any:
        out = np.empty(scores.shape)
        for start in range(0, len(scores), rows):
            out[start : start + rows] = block(scores[start : start + rows], upstream[start : start + rows])
        return out

    return Race(partial(ec.Decoder(coding, binary_loss=loss).gradient, scores, upstream), {"NumPy": expression})


def _design(design: str, K: int) -> Race:
    def pairs() -> Any:
        first, second = np.triu_indices(K, 1)
        out, columns = np.zeros((K, len(first)), np.int8), np.arange(len(first))
        out[first, columns] = 1
        out[second, columns] = -1
        return out

    peer = pairs if design == "onevsone" else lambda: 2 * np.eye(K, dtype=np.int8) - 1
    return Race(partial(ec.coding_matrix, K, design), {"NumPy": peer}, same_labels())


def cases() -> Iterator[Case]:
    other = "`decode`, other layouts and real scores"
    for (design, K, B), loss in product(CODES, LOSSES):
        source = partial(noisy, design, K)
        yield Case(
            HEADLINE, "Decoder.decode", f"{design} {K} x {B}, {loss}", partial(_batch, "decode", source, loss), True
        )
    for (design, K, B), layout, loss in product(CODES, LAYOUTS, LOSSES):
        race = partial(_batch, "decode", partial(noisy, design, K), loss, LAYOUTS[layout])
        quick = (K, loss) == (10, "hinge")
        yield Case(other, "Decoder.decode", f"{design} {K} x {B}, {loss}, {layout}", race, True, quick)
    for design, loss in product(["onevsone", "denserandom"], LOSSES):
        race = partial(_batch, "decode", partial(_letter_scores, design), loss)
        yield Case(other, "Decoder.decode", f"{design} scores of letter, {loss}", race, True, False)
    for (design, K, B), loss in product(CODES, LOSSES):
        race = partial(_batch, "neg_loss", partial(noisy, design, K, 6_000_000), loss)
        family = "`neg_loss`, eight codes by three losses"
        yield Case(family, "Decoder.neg_loss", f"{design} {K} x {B}, {loss}", race, True, K <= 100 and loss == "hinge")
    for name, n in product(["decode", "neg_loss", "top_k"], [1, 100, 50_000]):
        given = f"onevsone 10 x 45, n = {n:,}"
        if n < 1000 or name == "top_k":
            family = "`Decoder` on a few rows, and its `top_k`"
            yield Case(family, f"Decoder.{name}", given, partial(_one_vs_one, name, n, True), n > 1000)
        family = "`decode`, `neg_loss` and `top_k` as functions"
        yield Case(family, name, given, partial(_one_vs_one, name, n, False), n > 1000)
    for (design, K, B), cells, loss in product(CODES, [12_000, 1_500_000], ["hinge", "logit"]):
        given = f"{design} {K} x {B}, {loss}, n = {min(cells // B, cells * 5 // 3 // K):,}"
        race = partial(_gradient, design, K, loss, cells)
        yield Case("`Decoder.gradient`", "Decoder.gradient", given, race, cells > 1e6, K < 1000 and loss == "hinge")
    for design, K in product(["onevsone", "onevsall"], [10, 300]):
        yield Case("`coding_matrix`", "coding_matrix", f"{design}, K = {K}", partial(_design, design, K), K > 10)
