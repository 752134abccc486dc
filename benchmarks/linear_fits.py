"""Fitting the linear learners, beside libsvm, liblinear, scikit-learn's other solvers and skglm."""

import io
import multiprocessing
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.svm import SVC, LinearSVC

import ecocloss as ec

from .harness import Figure, blobs, geometric_mean, peak_megabytes, print_table, seconds
from .problems import Split, banking77, digits, images, overlapping, raw_tables

GRID = list(product([100, 1000, 10_000], [4, 30, 100, 1000], [2, 10, 50]))  # rows, columns and classes
SOLVERS = ["lbfgs", "newton-cholesky", "newton-cg", "liblinear"]


class Timed(NamedTuple):
    seconds: float
    result: Any


def _timed(call: Callable[[], Any]) -> Timed:
    """The best of as many rounds as fit in a third of a second, up to 40."""
    times: list[float] = []
    with warnings.catch_warnings(action="ignore"):  # a peer that stops at its limit of steps keeps that time
        while len(times) < 40 and sum(times) < 1 / 3:
            start = time.perf_counter()
            result = call()
            times.append(time.perf_counter() - start)
    return Timed(min(times), result)


def _unless_slower(peer: Any, data: Split, limit: float) -> Timed | None:
    """A peer's time and test error, from a process that is stopped if its fit takes longer than the limit."""
    receiver, sender = multiprocessing.Pipe(duplex=False)

    def work() -> None:
        sender.send(_timed(partial(peer.fit, data.X, data.y)).seconds)
        sender.send(data.error(peer))

    process = multiprocessing.get_context("fork").Process(target=work)
    process.start()
    finished = receiver.poll(limit + 0.4)
    timed = Timed(receiver.recv(), receiver.recv()) if finished else None
    process.kill()
    process.join()
    return timed


def _check_error(model: ec.ECOCModel, data: Split, peer: Any, error: float) -> None:
    """Only SVC has our problem and decoding. The others square the hinge or penalise the bias, and count votes."""
    ours = data.error(model, binary_loss="hamming")
    if isinstance(peer, SVC):
        np.testing.assert_allclose(ours, error, atol=0.01, err_msg=data.name)
    else:
        np.testing.assert_array_less(min(ours, data.error(model)), error + 0.025, err_msg=data.name)


def _race(learner: Any, what: str, peers_for: Callable[[Split], dict[str, Any]], whole: bool) -> Iterator[Figure]:
    """A peer is stopped once it has lost to another, or has taken both 1.5 s and 2.5 times our time.

    Short of the `whole` grid, 10,000 rows have only two classes.
    If all are stopped, the figure is a lower bound, and the errors are compared on the first two classes.
    """
    rows = []
    speedups = []
    for data in (*raw_tables(), *(overlapping(*shape) for shape in GRID if whole or shape[::2] < (10_000, 10))):
        ours = _timed(partial(ec.fit_ecoc, data.X, data.y, learner=learner))
        best = max(1.5, 2.5 * ours.seconds)
        winner = None
        peers = peers_for(data)
        for name, peer in peers.items():
            if timed := _unless_slower(peer, data, best):
                _check_error(ours.result, data, peer, timed.result)
                if winner is None or timed.seconds < best:
                    best = timed.seconds
                    winner = name
        if winner is None:
            few = data.first_classes(2)
            peer = next(iter(peers.values()))
            if len(few.y) < len(data.y):
                error = few.error(_timed(partial(peer.fit, few.X, few.y)).result)
                _check_error(ec.fit_ecoc(few.X, few.y, learner=learner), few, peer, error)
        speedups.append(best / ours.seconds)
        figure = f"{'' if winner else 'over '}{speedups[-1]:.1f}"
        rows.append([data.name, f"{1e3 * ours.seconds:,.1f}", winner or "all stopped", figure])
    print_table([what, "ms", "fastest peer", "speed-up"], rows)
    yield Figure(f"{what} speed-up, geometric mean of {len(speedups)}", geometric_mean(speedups))
    yield Figure(f"{what} speed-up, least", min(speedups))


def _svm_peers(data: Split) -> dict[str, Any]:
    """The likelier winner comes first."""
    peers = {"SVC": SVC(kernel="linear"), "LinearSVC": OneVsOneClassifier(LinearSVC())}
    return peers if len(data.y) <= 500 * len(set(data.y)) else dict(reversed(peers.items()))


def _logistic_peer(data: Split) -> dict[str, Any]:
    """The solver that is fastest on the first pair of classes. Cholesky's is not tried on 1,000 columns."""
    pair = data.first_classes(2)
    solvers = [each for each in SOLVERS if each != "newton-cholesky" or data.X.shape[1] < 1000]
    fits = [partial(LogisticRegression(solver=each, max_iter=1000).fit, pair.X, pair.y) for each in solvers]
    with warnings.catch_warnings(action="ignore"):
        solver = solvers[np.argmin(seconds(*fits, rounds=3 if pair.X.size < 1e6 else 1))]
    peer = LogisticRegression(solver=solver, max_iter=1000)
    return {solver: peer if len(pair.y) == len(data.y) else OneVsOneClassifier(peer)}


def svm_grid(whole: bool = True) -> Iterator[Figure]:
    return _race(ec.LinearSVM(), "linear SVM", _svm_peers, whole)


def logistic_grid(whole: bool = True) -> Iterator[Figure]:
    return _race(ec.LinearLogistic(), "logistic", _logistic_peer, whole)


def _against(peer: Any, data: Split, what: str, **options: Any) -> Figure:
    ours = _timed(partial(ec.fit_ecoc, data.X, data.y, **options))
    theirs = _timed(partial(peer.fit, data.X, data.y))
    _check_error(ours.result, data, peer, data.error(peer))
    return Figure(f"{what}, {data.name}", theirs.seconds / ours.seconds)


def large() -> Iterator[Figure]:
    X, y = blobs(1_000_000, 20, 3)
    million = Split("(1000000, 20, 3)", X, y, X[:50_000], y[:50_000])
    yield _against(OneVsOneClassifier(LinearSVC()), million, "linear SVM speed-up over LinearSVC")
    X, y = blobs(400, 20_000, 8)
    wide = Split.of(X + 10 * np.random.default_rng(1).normal(size=X.shape), y, "(200, 20000, 8)", 200)
    for data in Split.of(*images(7000), "(6000, 784, 10)", 6000), wide:
        yield _against(SVC(kernel="linear"), data, "linear SVM speed-up over SVC")


def default_text_fit() -> ec.ECOCModel:
    data = banking77()
    return ec.fit_ecoc(data.X, data.y)


def text() -> Iterator[Figure]:
    rows = []
    speedups = []
    for counts in (False, True):
        whole = banking77(counts=counts)
        for data, C in product([whole, whole.split_in_two()], [1, 10, 100]):
            figure = _against(LinearSVC(C=C), data, f"C = {C}", learner=ec.LinearSVM(C=C), coding="onevsall")
            speedups.append(figure.value)
            rows.append(figure.cells())
    print_table(["one-vs-all SVM on text", "speed-up over LinearSVC"], rows)
    yield Figure(f"speed-up over LinearSVC, geometric mean of {len(speedups)}", geometric_mean(speedups))

    data = banking77()
    logistic = OneVsRestClassifier(LogisticRegression(solver="liblinear"))
    options = {"coding": "onevsall", "learner": ec.LinearLogistic()}
    yield _against(logistic, data, "one-vs-all logistic speed-up over liblinear", **options)
    pairs = _against(LinearSVC(), data, "one-vs-one SVM time over LinearSVC's one-vs-all")
    yield pairs._replace(value=1 / pairs.value)
    peak = peak_megabytes("linear_fits", "default_text_fit")
    yield Figure(f"one-vs-one SVM, peak memory of the process, {data.name}", peak, "MB")
    file = io.BytesIO()
    ec.save(default_text_fit(), file)
    yield Figure(f"one-vs-one SVM, saved file, {data.name}", file.tell() / 1e6, "MB")


def sparse_and_dense() -> Iterator[Figure]:
    rng = np.random.default_rng(0)
    thin = rng.normal(size=(50_000, 200)) * (rng.random((50_000, 200)) < 0.05)
    words = banking77()
    common = words.X[:, np.argsort(-words.X.getnnz(axis=0), kind="stable")[:2000]].toarray()
    pixels = digits()
    for name, X, y in [
        ("50,000 x 200, 5% filled", thin, thin @ rng.normal(size=200) + rng.normal(size=len(thin)) > 0),
        (f"{words.name}, its 2,000 commonest columns", common, words.y),
        ("digits", pixels.X, pixels.y),
    ]:
        for learner in ec.LinearSVM(), ec.LinearLogistic():
            dense, thinned = (
                _timed(partial(ec.fit_ecoc, each, y, learner=learner, coding="onevsall"))
                for each in (X, sparse.csr_array(X))
            )
            np.testing.assert_allclose(thinned.result.loss(X, y), dense.result.loss(X, y), atol=0.002)
            yield Figure(f"{type(learner).__name__}, dense time over sparse, {name}", dense.seconds / thinned.seconds)


def _paths_by_pairs(make: Callable[[], Any], settings: Any, data: Split, lambdas: Any) -> ec.ECOCModel:
    """A peer's path for each pair of classes, as one of our models so that it is decoded alike."""
    classes = np.unique(data.y)
    code = ec.coding_matrix(len(classes))
    planes = []
    for signs in code[classes.searchsorted(data.y)].T:
        rows = signs != 0
        X = data.X if rows.all() else data.X[rows]
        peer = make()
        X = X if isinstance(peer, LogisticRegression) else X.tocsc() if sparse.issparse(X) else np.asfortranarray(X)
        for value in lambdas:
            vars(peer).update(settings(value, X.shape[0]))
            peer.fit(X, signs[rows])
            planes.append(np.append(peer.coef_, peer.intercept_))
    planes = np.reshape(planes, (-1, len(lambdas), len(planes[0]))).swapaxes(0, 1)
    return ec.ECOCModel.from_linear(code, planes[..., :-1], planes[..., -1], classes=classes, learner="logistic")


def lasso() -> Iterator[Figure]:
    """Ten values, from near the least that leaves no coefficient down to a hundredth of it."""
    from skglm import SparseLogisticRegression

    # skglm's tolerance is absolute, and its default is larger than the smallest lambdas here.
    peers = {
        "skglm": (
            partial(SparseLogisticRegression, 1.0, warm_start=True),
            lambda value, n: {"alpha": value, "tol": value / 100},
        ),
        "liblinear": (
            partial(LogisticRegression, l1_ratio=1, solver="liblinear"),
            lambda value, n: {"C": 1 / (value * n)},
        ),
    }
    X = np.random.default_rng(0).normal(size=(1200, 20_000))
    wide = Split.of(X, X[:, :10].sum(axis=1) > 0, "(200, 20000, 2)", 200)
    speedups: dict[str, list[float]] = {name: [] for name in peers}
    for data in banking77().split_in_two(), wide, digits():
        pair = data.first_classes(2)
        side = pair.y == pair.y[0]
        lambdas = np.abs((side - side.mean()) @ pair.X).max() / len(side) * np.geomspace(0.8, 0.01, 10)
        ours = _timed(partial(ec.fit_ecoc, data.X, data.y, learner=ec.LinearLogistic(lambdas=lambdas, penalty="lasso")))
        errors = ours.result.loss(data.X_test, data.y_test, prior="empirical")
        for name, peer in peers.items():
            _timed(partial(_paths_by_pairs, *peer, pair, lambdas[:2]))  # skglm compiles itself
            theirs = _timed(partial(_paths_by_pairs, *peer, data, lambdas))
            points = slice(None) if name == "skglm" else slice(5, None)  # liblinear's penalty on the bias shows early
            np.testing.assert_allclose(
                theirs.result.loss(data.X_test, data.y_test, prior="empirical")[points], errors[points], atol=0.02
            )
            speedups[name].append(theirs.seconds / ours.seconds)
            yield Figure(f"lasso path speed-up over {name}, {data.name}", speedups[name][-1])
    for name, values in speedups.items():
        yield Figure(f"lasso path speed-up over {name}, geometric mean of 3", geometric_mean(values))


_PEAK = """
import numpy as np, ecocloss as ec
def kilobytes(name):
    return int(open("/proc/self/status").read().split(name)[1].split()[0])
before = kilobytes("VmRSS:")
X = np.random.default_rng(0).normal(size={shape})
ec.fit_ecoc(X, X[:, 0] + X[:, 1] + np.random.default_rng(1).normal(size=len(X)) > 0, learner=ec.{learner})
print((kilobytes("VmHWM:") - before) * 1024 / X.nbytes)
"""


def memory() -> Iterator[Figure]:
    """The growth of a new process, the data itself included."""
    learners = "LinearSVM()", "LinearLogistic()", "LinearLogistic(penalty='lasso', lambdas=0.02)"
    for shape, learner in product([(200_000, 50), (10_000, 1000), (500, 20_000)], learners):
        command = [sys.executable, "-c", _PEAK.format(shape=shape, learner=learner)]
        peak = float(subprocess.check_output(command, cwd=Path(__file__).parents[1]))
        yield Figure(f"peak memory over the data's size, {learner}, {shape}", peak)
