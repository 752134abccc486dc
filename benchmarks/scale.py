"""More rows, more threads and very large codes."""

import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import ecocloss as ec

from .harness import Figure, extra_megabytes, ratio, seconds


def rows_and_threads() -> Iterator[Figure]:
    rng = np.random.default_rng(0)
    coding = ec.coding_matrix(10)
    y, scores = rng.integers(10, size=10_000_000), rng.standard_normal((10_000_000, 45))
    n = len(y) // 10  # far beyond the caches too
    calls = {
        "decode": lambda rows: ec.decode(scores[:rows], coding),
        "ecoc_loss": lambda rows: ec.ecoc_loss(y[:rows], scores[:rows], coding),
    }
    for name, call in calls.items():
        yield Figure(f"{name} time, 10 million rows / 1 million", ratio(partial(call, 10 * n), partial(call, n)))
        for rows in (n, 10 * n):
            yield Figure(f"extra memory of {name}, {rows:,} rows", extra_megabytes(partial(call, rows)), "MB")

    decode = partial(ec.Decoder(coding, binary_loss="logit").decode, scores[:n])
    np.testing.assert_array_equal(decode(workers=2), decode())
    yield Figure("speed-up of workers=2, logit", ratio(decode, partial(decode, workers=2), rounds=15))

    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "scores.npy"), scores[:n])
        mapped = partial(ec.ecoc_loss, y[:n], np.load(Path(folder, "scores.npy"), mmap_mode="r"), coding)
        assert mapped() == calls["ecoc_loss"](n)
        yield Figure("extra memory of ecoc_loss, memory-mapped .npy", extra_megabytes(mapped), "MB")


def large_codes() -> Iterator[Figure]:
    rng = np.random.default_rng(0)
    for design, K, n in [("onevsone", 500, 64)]:
        start = time.perf_counter()
        coding = ec.coding_matrix(K, design, rng=0)
        decoder = ec.Decoder(coding)
        yield Figure(f"{design}, K = {K:,}: design and prepare", time.perf_counter() - start, "s")
        size = extra_megabytes(lambda coding=coding: ec.Decoder(coding) and 0) * 1e6 / coding.size
        yield Figure(f"{design}, K = {K:,}: peak memory to prepare", size, "bytes an entry")
        truth = rng.integers(K, size=10 * n)
        scores = coding[truth] + 0.5 * rng.normal(size=(10 * n, coding.shape[1]))
        assert (decoder.decode(scores) == truth).mean() > 0.9
        for rows, taken in zip(
            (n, 10 * n), seconds(partial(decoder.decode, scores[:n]), partial(decoder.decode, scores), rounds=3)
        ):
            yield Figure(f"{design}, K = {K:,}: decode {rows:,} rows", 1e9 * taken / scores[:rows].size, "ns a score")
