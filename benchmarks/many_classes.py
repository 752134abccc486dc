"""Dense codes for thousands of classes, beside float32 products and FAISS's exact indexes."""

from collections.abc import Iterator
from functools import lru_cache, partial
from typing import Any

import numpy as np

import ecocloss as ec

from .decoding import code
from .harness import Case, Race, same_labels
from .peers import Shortcut

FAMILY = "`decode` and `top_k`, 1,000 to 200,000 classes"


def _faiss() -> Any:
    import faiss

    faiss.omp_set_num_threads(1)
    faiss.cvar.distance_compute_blas_threshold = 2000  # cells of queries; by default a few hundred rows do without BLAS
    return faiss


@lru_cache(1)
def _problem(K: int) -> tuple[Any, Any, Shortcut, Any]:
    """A code, noisy scores, the shortcut for the hinge loss, and a search of FAISS's inner-product index."""
    rng = np.random.default_rng(0)
    coding = code("denserandom", K)
    truth = rng.integers(K, size=max(30_000_000 // K, 512))
    scores = coding[truth] + 2.5 * rng.normal(size=(len(truth), coding.shape[1]))
    shortcut = Shortcut(coding, "hinge", scores[: len(scores) // 4])
    index = _faiss().IndexFlatIP(coding.shape[1])
    index.add(coding.astype(np.float32))
    return coding, scores, shortcut, lambda s, k=1: index.search(shortcut.gaps(s), k)[1]


def _decode(K: int, n: int | None) -> Race:
    coding, scores, shortcut, search = _problem(K)
    peers = {"NumPy shortcut": partial(shortcut.decode, scores[:n]), "FAISS": partial(search, scores[:n])}
    return Race(partial(ec.Decoder(coding).decode, scores[:n]), peers, same_labels(0.995))


def _hamming(K: int) -> Race:
    coding, scores, _, _ = _problem(K)

    def words(values: Any) -> Any:
        bits = np.packbits(values > 0, axis=1)
        return np.pad(bits, ((0, 0), (0, -bits.shape[1] % 16)))  # FAISS has loops of its own for these widths

    index = _faiss().IndexBinaryFlat(8 * words(coding[:1]).shape[1])
    index.add(words(coding))
    ours = partial(ec.Decoder(coding, binary_loss="hamming").decode, scores)
    return Race(ours, {"FAISS": lambda: index.search(words(scores), 1)[1]}, same_labels(0.995))


def _top_five(K: int) -> Race:
    coding, scores, shortcut, search = _problem(K)
    shortcut.tune(partial(shortcut.top_k, scores[: len(scores) // 4], 5))
    decoder = ec.Decoder(coding)
    peers = {"NumPy shortcut": partial(shortcut.top_k, scores, 5), "FAISS": partial(search, scores, 5)}
    return Race(lambda: decoder.top_k(scores, 5)[0], peers, same_labels(0.995))


def cases() -> Iterator[Case]:
    case = partial(Case, FAMILY, "Decoder.decode")
    for K in (1000, 10_000, 50_000, 200_000):
        yield case(f"denserandom, K = {K:,}", partial(_decode, K, None), True, K == 1000)
        yield case(f"denserandom, K = {K:,}, one row", partial(_decode, K, 1), False, K == 1000)
        yield case(f"denserandom, K = {K:,}, hamming", partial(_hamming, K), True, K == 1000)
    for K in (1000, 100_000):
        yield Case(FAMILY, "Decoder.top_k", f"five of denserandom, K = {K:,}", partial(_top_five, K), True, K == 1000)
