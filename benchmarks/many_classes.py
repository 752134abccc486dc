"""Dense codes for thousands of classes, beside float32 products and FAISS's exact indexes."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import faiss
import numpy as np

import ecocloss as ec
from ecocloss._decoding.coupling import Coupling

from .harness import Figure, extra_megabytes, print_table, seconds
from .peers import Shortcut

faiss.omp_set_num_threads(1)
faiss.cvar.distance_compute_blas_threshold = 2000  # cells of queries; by default a few hundred rows do without BLAS


def case(K: int) -> tuple[Any, Any, Shortcut, Any]:
    """A code, noisy scores, the shortcut for the hinge loss, and a search of FAISS's inner-product index."""
    rng = np.random.default_rng(0)
    coding = ec.coding_matrix(K, "denserandom", rng=0)
    truth = rng.integers(K, size=max(30_000_000 // K, 512))
    scores = coding[truth] + 2.5 * rng.normal(size=(len(truth), coding.shape[1]))
    shortcut = Shortcut(coding, "hinge", scores[: len(scores) // 4])
    index = faiss.IndexFlatIP(coding.shape[1])
    index.add(coding.astype(np.float32))
    return coding, scores, shortcut, lambda s, k=1: index.search(shortcut.gaps(s), k)[1]


def decoding() -> Iterator[Figure]:
    rows = []
    for K in (1000, 10_000, 50_000, 200_000):
        coding, scores, shortcut, search = case(K)
        decoder = ec.Decoder(coding)
        votes = ec.Decoder(coding, binary_loss="hamming")
        words = np.packbits(coding > 0, axis=1)
        words = np.pad(words, ((0, 0), (0, -words.shape[1] % 16)))  # FAISS has loops of its own for these widths
        index = faiss.IndexBinaryFlat(8 * words.shape[1])
        index.add(words)

        def nearest_word(s: Any, index: Any = index) -> Any:
            bits = np.packbits(s > 0, axis=1)
            return index.search(np.pad(bits, ((0, 0), (0, index.code_size - bits.shape[1]))), 1)[1]

        for ours, theirs in [(decoder, shortcut.decode), (decoder, search), (votes, nearest_word)]:
            assert (ours.decode(scores) == theirs(scores).ravel()).mean() > 0.995
        calls = decoder.decode, shortcut.decode, search, votes.decode, nearest_word
        times = seconds(*(partial(call, scores) for call in calls), rounds=3)
        alone = seconds(*(partial(call, scores[:1]) for call in calls[:3]), repeat=20)
        gains = times[1] / times[0], times[2] / times[0], min(alone[1:]) / alone[0], times[4] / times[3]
        rows.append(
            [
                f"{K:,} x {coding.shape[1]}",
                *(f"{gain:.1f}" for gain in gains),
                f"{1e12 * times[0] / len(scores) / coding.size:.2f}",
            ]
        )
    print_table(["K x B", "shortcut", "FAISS", "one row", "Hamming, FAISS binary", "ps a class and learner"], rows)
    yield from ()


def top_five() -> Iterator[Figure]:
    for K in (1000, 100_000):
        coding, scores, shortcut, search = case(K)
        decoder = ec.Decoder(coding)
        shortcut.tune(partial(shortcut.top_k, scores[: len(scores) // 4], 5))
        for peer in (shortcut.top_k, search):
            assert (peer(scores, 5) == decoder.top_k(scores, 5)[0]).mean() > 0.995
        calls = (partial(call, scores, 5) for call in (decoder.top_k, shortcut.top_k, search))
        ours, product, index, best = seconds(*calls, partial(decoder.decode, scores), rounds=3)
        yield Figure(f"top 5 speed-up over a float32 product and argpartition, K = {K:,}", product / ours)
        yield Figure(f"top 5 speed-up over FAISS, K = {K:,}", index / ours)
        yield Figure(f"top 5 time / decode's, K = {K:,}", ours / best)
    many = np.tile(scores, (20, 1))
    yield Figure(
        f"extra memory of top 5, K = {K:,}, {len(many):,} rows", extra_megabytes(partial(decoder.top_k, many, 5)), "MB"
    )


def one_vs_all_coupling() -> Iterator[Figure]:
    """With unequal learner weights. The time of a row leaves out that of a call, which reads the K x K code."""
    rng = np.random.default_rng(0)
    for K in (1000, 10_000):
        coding = ec.coding_matrix(K, "onevsall")
        weight = rng.uniform(0.5, 2, K)
        logits = 6.0 * coding[rng.integers(K, size=2_000_000 // K)] + 2 * rng.normal(size=(2_000_000 // K, K))
        probabilities = 1 / (1 + np.exp(-logits))
        couple = partial(Coupling(coding, weight).couple, probabilities, np.empty(probabilities.shape))
        one_call = partial(ec.ecoc_posterior, probabilities[:1], coding, learner_weight=weight)
        rows, call = seconds(couple, one_call, rounds=2)
        yield Figure(f"coupling one-vs-all, K = {K:,}: a row", 1e6 * rows / len(probabilities), "\N{MICRO SIGN}s")
        yield Figure(f"coupling one-vs-all, K = {K:,}: ecoc_posterior of one row, with its checks", 1e3 * call, "ms")


def preparing() -> Iterator[Figure]:
    """In a process of its own, for its peak memory."""
    for design, B in [("denserandom", None), ("sparserandom", None), ("hadamard", 200)]:
        for K in (100_000, 1_000_000):
            source = (
                "import time, ecocloss as ec; start = time.perf_counter();"
                f"ec.Decoder(ec.coding_matrix({K}, {design!r}, n_learners={B}, rng=0));"
                "print(time.perf_counter() - start, open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
            )
            taken, peak = map(float, subprocess.check_output([sys.executable, "-c", source]).split())
            yield Figure(f"{design}, K = {K:,}: design and prepare", taken, "s")
        yield Figure(f"{design}, K = {K:,}: peak memory of the process", peak / 1e3, "MB")
