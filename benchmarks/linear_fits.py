"""Fitting the linear learners, beside liblinear and libsvm."""

import io
import tracemalloc
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.svm import SVC, LinearSVC

import ecocloss as ec

from .harness import Figure, blobs, letter, peak_megabytes, ratio, real_set, seconds
from .problems import Split, banking77, generated_text, images


def _against(peer: Any, data: Split, what: str, slack: float, **options: Any) -> Figure:
    """LinearSVC minimises the squared hinge, and liblinear penalises the bias, so our error may be `slack` more."""
    fit = partial(ec.fit_ecoc, data.X, data.y, **options)
    speedup = ratio(partial(peer.fit, data.X, data.y), fit, rounds=2)
    votes = {"binary_loss": "hamming"} if isinstance(peer, SVC) else {}
    np.testing.assert_array_less(data.error(fit(), **votes), data.error(peer) + slack)
    return Figure(f"{what}, {data.name}", speedup)


def dense() -> Iterator[Figure]:
    liblinear = OneVsOneClassifier(LinearSVC())
    libsvm = SVC(kernel="linear")
    X, y = blobs(1_000_000, 20, 3)
    million = Split("(1000000, 20, 3)", X, y, X[:50_000], y[:50_000])
    yield _against(liblinear, million, "linear SVM speed-up over LinearSVC", 1e-3)
    growth = ratio(partial(ec.fit_ecoc, X, y), partial(ec.fit_ecoc, X[:100_000], y[:100_000]), rounds=2)
    yield Figure(f"linear SVM time over that for a tenth of the rows, {million.name}", growth)

    for data in Split.of(*letter(), 16_000), Split.of(*real_set("pendigits", 10_992, 16, 10), 8793):
        yield _against(liblinear, data, "linear SVM speed-up over LinearSVC", 0.02)

    X, y = blobs(400, 20_000, 8)
    wide = Split.of(X + 10 * np.random.default_rng(1).normal(size=X.shape), y, "(200, 20000, 8)", 200)
    for data in Split.of(*images(8000), "(6000, 784, 10)", 6000), wide:
        yield _against(libsvm, data, "linear SVM speed-up over SVC", 0.005)


def default_text_fit() -> ec.ECOCModel:
    data = banking77()
    return ec.fit_ecoc(data.X, data.y)


def text() -> Iterator[Figure]:
    data = banking77()
    logistic = OneVsRestClassifier(LogisticRegression(solver="liblinear"))
    yield _against(LinearSVC(), data, "one-vs-all SVM speed-up over LinearSVC", 0.02, coding="onevsall")
    options = {"coding": "onevsall", "learner": ec.LinearLogistic()}
    yield _against(logistic, data, "one-vs-all logistic speed-up over liblinear", 0.02, **options)
    pairs = _against(LinearSVC(), data, "one-vs-one SVM time over LinearSVC's one-vs-all", 0.02)
    yield pairs._replace(value=1 / pairs.value)
    peak = peak_megabytes("linear_fits", "default_text_fit")
    yield Figure(f"one-vs-one SVM, peak memory of the process, {data.name}", peak, "MB")
    file = io.BytesIO()
    ec.save(default_text_fit(), file)
    yield Figure(f"one-vs-one SVM, saved file, {data.name}", file.tell() / 1e6, "MB")

    fits = [partial(ec.fit_ecoc, X, y % 8, coding="onevsall") for X, y in map(generated_text, (100_000, 10_000))]
    long, short = seconds(*fits, rounds=2)
    yield Figure("generated text, time for 100,000 rows over that for 10,000", long / short)
    large, small = map(_traced_peak, fits)
    yield Figure("generated text, memory for 100,000 rows over that for 10,000", large / small)


def _traced_peak(call: Any) -> int:
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak
