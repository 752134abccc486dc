"""What has no peer: memory, threads, scale, and the time of one of our calls over another's."""

import ctypes
import subprocess
import sys
import tempfile
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numba
import numpy as np
from scipy import sparse

import ecocloss as ec

from .decoding import CODES, code, noisy
from .harness import Call, seconds
from .peers import LOSSES
from .problems import banking77, blobs, digits, frame_of, held_as, levels, table
from .saving import saved

Figures = Iterator[tuple[str, float, str]]  # what was measured, its value and its unit
TIMES = "times as long"


def over(call: Call, other: Call, rounds: int = 3) -> float:
    taken, unit = seconds(call, other, rounds=rounds)
    return taken / unit


def _mean_and_worst(what: str, ratios: list[float]) -> Figures:
    yield f"{what}, geometric mean of {len(ratios)}", np.exp(np.log(ratios).mean()), TIMES
    yield f"{what}, worst of {len(ratios)}", max(ratios), TIMES


def extra_megabytes(call: Callable[[], Any]) -> float:
    """The peak of what a call allocates through Python and NumPy, beyond its result."""
    tracemalloc.start()
    result = call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return (peak - np.asarray(result).nbytes) / 1e6


def _in_new_process(statements: str, imports: str = "") -> tuple[float, float, float]:
    """Their seconds, and the megabytes that the process holds before them and at its peak."""
    source = f"""
import time, numpy as np, ecocloss as ec
{imports}
def megabytes(name):
    return int(open("/proc/self/status").read().split(name)[1].split()[0]) * 1024 / 1e6
before, start = megabytes("VmRSS:"), time.perf_counter()
{statements}
print(time.perf_counter() - start, before, megabytes("VmHWM:"))
"""
    return tuple(
        map(float, subprocess.check_output([sys.executable, "-c", source], cwd=Path(__file__).parents[1]).split())
    )


def gradient_cost() -> Figures:
    ratios = []
    for (design, K, _), loss in product(CODES, LOSSES):
        coding, scores = noisy(design, K, 1_500_000)
        decoder = ec.Decoder(coding, binary_loss=loss)
        gradient = partial(decoder.gradient, scores, decoder.neg_loss(scores))
        ratios.append(over(gradient, partial(decoder.neg_loss, scores)))
    yield from _mean_and_worst("gradient over neg_loss", ratios)


def boolean_frames() -> Figures:
    X, y = levels(20_000, 200, 2)
    for form in ("pandas", "polars"):
        frames = [held_as(form, each)[0] for each in (X, X.astype(float))]
        fits = [partial(ec.fit_ecoc, frame[:2000], y[:2000]) for frame in frames]
        models = [fit() for fit in fits]
        what = f"200 boolean columns over floats, {form}"
        yield f"fit_ecoc, {what}", over(*fits), TIMES
        for n in (1, len(X)):
            calls = (partial(model.predict, frame[:n]) for model, frame in zip(models, frames))
            yield f"predict, {what}, n = {n:,}", over(*calls), TIMES
        calls = (partial(models[1].predict, frame) for frame in frames)
        yield f"predict, {what}, by a model of floats", over(*calls), TIMES


def layouts() -> Figures:
    X, y = blobs(200, 20_000, 8)
    frame = frame_of(X)
    for fit in ec.fit_ecoc, ec.fit_naive_bayes:
        what = "a frame of 20,000 columns over the array"
        yield f"{fit.__name__}, {what}", over(partial(fit, frame, y), partial(fit, X, y)), TIMES
        yield f"its predict, {what}", over(partial(fit(frame, y).predict, frame), partial(fit(X, y).predict, X)), TIMES
    rng = np.random.default_rng(0)
    thin = rng.normal(size=(50_000, 200)) * (rng.random((50_000, 200)) < 0.05)
    words = banking77()
    common = words.X[:, np.argsort(-words.X.getnnz(axis=0), kind="stable")[:2000]].toarray()
    sets = [(thin, thin @ rng.normal(size=200) + rng.normal(size=len(thin)) > 0), (common, words.y), digits()[:2]]
    ratios = []
    for (X, y), learner in product(sets, [ec.LinearSVM(), ec.LinearLogistic()]):
        fit = partial(ec.fit_ecoc, y=y, learner=learner, coding="onevsall")
        ratios.append(over(partial(fit, X), partial(fit, sparse.csr_array(X)), rounds=2))
    yield from _mean_and_worst("a linear fit, dense over sparse", ratios)


def decode_options() -> Figures:
    rng = np.random.default_rng(0)
    decoder = ec.Decoder(ec.coding_matrix(10))
    scores = rng.normal(size=(32, 45))
    plain = partial(decoder.decode, scores)
    for name, value in {"out": np.empty(32, np.intp), "prior": rng.random(10)}.items():
        yield f"decode of 32 rows, with {name}= over without", over(partial(plain, **{name: value}), plain, 9), TIMES

    compiled = decoder.compiled
    pointer = ctypes.c_void_p
    function = ctypes.CFUNCTYPE(ctypes.c_int, pointer, pointer, ctypes.c_ssize_t, pointer, pointer)(compiled.address)
    chosen = np.empty(len(scores), np.intp)

    @numba.njit
    def row_by_row(state: int, scores: Any, chosen: Any) -> None:
        for i in range(len(scores)):
            function(state, scores[i].ctypes.data, 1, chosen[i:].ctypes.data, 0)

    (taken,) = seconds(partial(row_by_row, compiled.state, scores, chosen), rounds=9)
    np.testing.assert_array_equal(chosen, plain())
    yield "one row through the C function, one-vs-one, K = 10", 1e9 * taken / len(scores), "ns"


def beside_decode() -> Figures:
    top, read = [], []
    for design, K in [*(("onevsone", K) for K in (10, 26, 100)), *(("sparserandom", K) for K in (100, 1000))]:
        coding, scores = noisy(design, K)
        for loss in LOSSES:
            decoder = ec.Decoder(coding, binary_loss=loss)
            top.append(over(partial(decoder.top_k, scores, 5), partial(decoder.decode, scores)))
            if design == "onevsone":
                read.append(over(partial(decoder.decode, scores), scores.max))
    yield from _mean_and_worst("top 5 over decode, codes with zeros", top)
    yield from _mean_and_worst("one-vs-one decode over a bare read", read)

    tied, gaps = [], []
    for design, K, B in CODES:
        coding, scores = noisy(design, K, 6_000_000)
        decode = ec.Decoder(coding, score_type="decision").decode
        holed = np.where(np.random.default_rng(1).random(scores.shape) < 3 / B, np.nan, scores)
        tied.append(over(partial(decode, scores * 1e-300), partial(decode, scores)))
        gaps.append(over(partial(decode, holed), partial(decode, scores)))
    yield from _mean_and_worst("decode where every row is tied, over ordinary rows", tied)
    yield from _mean_and_worst("decode where most rows hold NaN, over ordinary rows", gaps)

    coding, scores = noisy("onevsone", 10)
    rng = np.random.default_rng(0)
    y, weights = rng.integers(10, size=len(scores)), rng.random(len(scores))
    for kind, labels in {"integer": y, "string": np.array([f"class {k}" for k in range(10)])[y]}.items():
        loss = partial(ec.ecoc_loss, labels, scores, coding, sample_weight=weights, prior="uniform")
        yield f"ecoc_loss over decode, {kind} labels", over(loss, partial(ec.decode, scores, coding), 9), TIMES


def huge_codes() -> Figures:
    for design, B in [("denserandom", None), ("sparserandom", None), ("hadamard", 200)]:
        taken, _, peak = _in_new_process(f"ec.Decoder(ec.coding_matrix(10**6, {design!r}, n_learners={B}, rng=0))")
        yield f"design and prepare {design}, K = 1,000,000", taken, f"s, {peak:,.0f} MB"
    taken, _, peak = _in_new_process("ec.Decoder(ec.coding_matrix(500))")
    yield "design and prepare onevsone, K = 500", taken, f"s, {peak:,.0f} MB"
    coding, scores = noisy("onevsone", 500)
    yield (
        "decode, onevsone, K = 500",
        1e9 * seconds(partial(ec.Decoder(coding).decode, scores))[0] / scores.size,
        "ns a score",
    )

    rng = np.random.default_rng(0)
    decoder = ec.Decoder(code("denserandom", 100_000))
    y = rng.integers(100_000, size=256)
    scores = decoder.coding[y] + rng.normal(size=(256, decoder.coding.shape[1]))
    loss = partial(ec.ecoc_loss, y, scores, decoder, classes=range(100_000))
    yield "ecoc_loss over top_k of 1, K = 100,000, n = 256", over(loss, partial(decoder.top_k, scores, 1)), TIMES
    many = np.tile(scores, (40, 1))
    yield "extra memory of top 5, K = 100,000, n = 10,240", extra_megabytes(partial(decoder.top_k, many, 5)), "MB"

    for K in (1000, 10_000):
        coding = ec.coding_matrix(K, "onevsall")
        logits = 6.0 * coding[rng.integers(K, size=2_000_000 // K)] + 2 * rng.normal(size=(2_000_000 // K, K))
        couple = partial(ec.ecoc_posterior, 1 / (1 + np.exp(-logits)), coding, learner_weight=rng.uniform(0.5, 2, K))
        yield f"ecoc_posterior, onevsall, K = {K:,}, n = {len(logits):,}", 1e3 * seconds(couple, rounds=2)[0], "ms"


def many_rows() -> Figures:
    rng = np.random.default_rng(0)
    coding = ec.coding_matrix(10)
    y, scores = rng.integers(10, size=10_000_000), rng.standard_normal((10_000_000, 45))
    n = len(y) // 10  # far beyond the caches too
    calls = {
        "decode": lambda rows: ec.decode(scores[:rows], coding),
        "ecoc_loss": lambda rows: ec.ecoc_loss(y[:rows], scores[:rows], coding),
    }
    for name, call in calls.items():
        yield f"{name}, 10 million rows over 1 million", over(partial(call, 10 * n), partial(call, n)), TIMES
        yield f"extra memory of {name}, 10 million rows", extra_megabytes(partial(call, 10 * n)), "MB"
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "scores.npy"), scores[:n])
        mapped = partial(ec.ecoc_loss, y[:n], np.load(Path(folder, "scores.npy"), mmap_mode="r"), coding)
        yield "extra memory of ecoc_loss, a memory-mapped million rows", extra_megabytes(mapped), "MB"


def threads() -> Figures:
    letter, text = table("letter"), banking77()
    coding, scores = noisy("onevsone", 10, 45_000_000)
    gaussian = {"X": letter.X, "y": letter.y, "learner": ec.KernelSVM()}
    for name, call in {
        "decode, logit": partial(ec.Decoder(coding, binary_loss="logit").decode, scores),
        "a Gaussian fit, letter": partial(ec.fit_ecoc, **gaussian),
        "its cross-validation in four folds": partial(ec.cross_validate, ec.fit_ecoc, **gaussian, folds=4, rng=0),
        "a one-vs-all linear SVM, banking77": partial(ec.fit_ecoc, text.X, text.y, coding="onevsall"),
        "a one-vs-one linear SVM, letter": partial(ec.fit_ecoc, letter.X, letter.y),
    }.items():
        yield f"one worker over two, {name}", over(call, partial(call, workers=2), rounds=2), TIMES


def model_memory() -> Figures:
    X, y, _, _ = table("letter", raw=True)
    many = np.resize(X, (1_000_000, 16)), np.resize(y, 1_000_000)
    kernel = partial(ec.fit_naive_bayes, distribution="kernel")
    for name, fit in {"ECOC": ec.fit_ecoc, "normal": ec.fit_naive_bayes, "kernel": kernel}.items():
        yield (
            f"extra memory of {name} model.loss, a million rows",
            extra_megabytes(partial(fit(X, y).loss, *many)),
            "MB",
        )
    predict = partial(ec.fit_ecoc(X, y, learner=ec.KernelSVM()).predict, many[0][:40_000])
    yield "extra memory of a Gaussian SVM's predict, 40,000 rows", extra_megabytes(predict), "MB"

    growths = []
    learners = "LinearSVM()", "LinearLogistic()", "LinearLogistic(penalty='lasso', lambdas=0.02)"
    for (n, p), learner in product([(200_000, 50), (10_000, 1000), (500, 20_000)], learners):
        data = f"draw = np.random.default_rng(0).normal; X = draw(size={n, p}); y = X[:, :2].sum(1) > draw(size={n})"
        _, before, peak = _in_new_process(f"{data}; ec.fit_ecoc(X, y, learner=ec.{learner})")
        growths.append((peak - before) * 1e6 / (8 * n * p))
    yield f"peak memory of a linear fit, worst of {len(growths)}", max(growths), "times the data"
    imports = "from benchmarks.problems import banking77, blobs"
    noise = "X, y = blobs(50_000, 16, 2); X += 2 * np.random.default_rng(1).normal(size=X.shape)"
    for name, statements in {
        "a Gaussian SVM to 50,000 rows": f"{noise}; ec.fit_ecoc(X, y, learner=ec.KernelSVM())",
        "a one-vs-one SVM to banking77": "ec.fit_ecoc(*banking77()[:2])",
    }.items():
        _, before, peak = _in_new_process(statements, imports)
        yield f"growth of a process that fits {name}", peak - before, "MB"
    yield "saved file of that one-vs-one SVM", len(saved(ec.fit_ecoc(*banking77()[:2]))) / 1e6, "MB"


def dask() -> Figures:
    from .out_of_core import on_a_cluster

    return on_a_cluster()


_ALL = (
    gradient_cost,
    boolean_frames,
    decode_options,
    beside_decode,
    layouts,
    huge_codes,
    many_rows,
    threads,
    model_memory,
    dask,
)
FIGURES = {function.__name__: function for function in _ALL}
QUICK_FIGURES = "gradient_cost", "boolean_frames", "decode_options"
