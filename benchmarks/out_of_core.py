"""Dask, on two local worker processes with less memory than the data."""

import resource
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

import ecocloss as ec

CHUNK = 500_000
LIMIT = 1_000_000_000  # bytes a worker
NAMES = [f"x{j}" for j in range(16)]


def chunk(seed: int, rows: int = CHUNK) -> pd.DataFrame:
    centres, rng = np.random.default_rng(0).random((10, 16)), np.random.default_rng([1, seed])
    y = rng.integers(10, size=rows)
    return pd.DataFrame(centres[y] + 2 * rng.random((rows, 16)), columns=NAMES).assign(label=y)


def peak_megabytes() -> float:
    if sys.platform == "linux":  # there, ru_maxrss starts at the parent's peak
        with open("/proc/self/status") as status:
            return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1e3
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def measure(name: str, rows: int, loss: Callable[[], float], expected: float) -> Iterator[tuple[str, float, str]]:
    options: dict[str, Any] = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": LIMIT}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        start = time.perf_counter()
        np.testing.assert_allclose(loss(), expected, atol=0.003)  # the sampling error of one chunk
        yield f"Dask, {name}: speed", rows / (time.perf_counter() - start) / 1e6, "million rows a second"
        yield f"Dask, {name}: peak worker memory", max(client.run(peak_megabytes).values()), "MB"


def on_a_cluster() -> Iterator[tuple[str, float, str]]:
    model = ec.fit_ecoc(chunk(0, 5000), "label")
    expected = model.loss(chunk(1))
    frame = dd.from_map(chunk, range(200), meta=chunk(0, 0))
    yield from measure("100,000,000 generated rows (13.6 GB)", 200 * CHUNK, lambda: model.loss(frame), expected)
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(40):
            chunk(seed).to_parquet(f"{folder}/{seed}.parquet", compression=None, use_dictionary=False)
        stored = dd.read_parquet(folder)
        yield from measure("20,000,000 Parquet rows (2.7 GB)", 40 * CHUNK, lambda: model.loss(stored), expected)
