"""Fitting the linear learners, beside libsvm, liblinear, scikit-learn's other solvers and skglm."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.svm import SVC, LinearSVC

import ecocloss as ec

from .harness import Case, Race, close, seconds
from .problems import Split, banking77, blobs, digits, images, overlapping, raw_tables

GRID = list(product([100, 1000, 10_000], [4, 30, 100, 1000], [2, 10, 50]))  # rows, columns and classes
SOLVERS = ["lbfgs", "newton-cholesky", "newton-cg", "liblinear"]
Source = Callable[[], Split]


def _check_error(data: Split, model: ec.ECOCModel, peer: Any) -> None:
    """Only SVC has our problem and decoding. The others square the hinge or penalise the bias, and count votes."""
    ours = data.error(model, binary_loss="hamming")
    if isinstance(peer, SVC):
        np.testing.assert_allclose(ours, data.error(peer), atol=0.01)
    else:
        np.testing.assert_array_less(min(ours, data.error(model)), data.error(peer) + 0.025)


def _against(source: Source, peers: dict[str, Any], **options: Any) -> Race:
    data = source()
    fits = {name: partial(peer.fit, data.X, data.y) for name, peer in peers.items()}
    return Race(partial(ec.fit_ecoc, data.X, data.y, **options), fits, partial(_check_error, data))


def _on_grid(source: Source, learner: Any, peers_for: Callable[[Split], dict[str, Any]]) -> Race:
    """If every peer is stopped, the errors are compared on the first two classes."""
    data = source()
    peers = peers_for(data)

    def check_a_pair() -> None:
        pair = data.first_classes(2)
        if len(pair.y) < len(data.y):
            peer = next(iter(peers.values())).fit(pair.X, pair.y)
            _check_error(pair, ec.fit_ecoc(pair.X, pair.y, learner=learner), peer)

    return _against(lambda: data, peers, learner=learner)._replace(if_stopped=check_a_pair)


def _svm_peers(data: Split) -> dict[str, Any]:
    """The likelier winner comes first."""
    peers = {"SVC": SVC(kernel="linear"), "LinearSVC": OneVsOneClassifier(LinearSVC())}
    return peers if len(data.y) <= 500 * len(set(data.y)) else dict(reversed(peers.items()))


def _logistic_peer(data: Split) -> dict[str, Any]:
    """The solver that is fastest on the first pair of classes. Cholesky's is not tried on 1,000 columns."""
    pair = data.first_classes(2)
    solvers = [each for each in SOLVERS if each != "newton-cholesky" or data.X.shape[1] < 1000]
    fits = [partial(LogisticRegression(solver=each, max_iter=1000).fit, pair.X, pair.y) for each in solvers]
    solver = solvers[np.argmin(seconds(*fits, rounds=3 if pair.X.size < 1e6 else 1))]
    peer = LogisticRegression(solver=solver, max_iter=1000)
    return {solver: peer if len(pair.y) == len(data.y) else OneVsOneClassifier(peer)}


def _million() -> Split:
    X, y = blobs(1_000_000, 20, 3)
    return Split(X, y, X[:50_000], y[:50_000])


def _wide() -> Split:
    X, y = blobs(400, 20_000, 8)
    return Split.of(X + 10 * np.random.default_rng(1).normal(size=X.shape), y, 200)


def _ten_that_matter() -> Split:
    X = np.random.default_rng(0).normal(size=(1200, 20_000))
    return Split.of(X, X[:, :10].sum(axis=1) > 0, 200)


def _text(counts: bool, halved: bool) -> Split:
    data = banking77(counts=counts)
    return data.split_in_two() if halved else data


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


def _lasso(source: Source) -> Race:
    """Ten values, from near the least that leaves no coefficient down to a hundredth of it."""
    from skglm import SparseLogisticRegression

    data = source()
    pair = data.first_classes(2)
    side = pair.y == pair.y[0]
    lambdas = np.abs((side - side.mean()) @ pair.X).max() / len(side) * np.geomspace(0.8, 0.01, 10)
    # skglm's tolerance is absolute, and its default is larger than the smallest lambdas here.
    skglm = (
        partial(SparseLogisticRegression, 1.0, warm_start=True),
        lambda value, n: {"alpha": value, "tol": value / 100},
    )
    liblinear = (
        partial(LogisticRegression, l1_ratio=1, solver="liblinear", random_state=0),
        lambda value, n: {"C": 1 / (value * n)},
    )
    _paths_by_pairs(*skglm, pair, lambdas[:2])  # skglm compiles itself
    peers = {
        "skglm": lambda: (_paths_by_pairs(*skglm, data, lambdas), 0),
        "liblinear": lambda: (
            _paths_by_pairs(*liblinear, data, lambdas),
            5,
        ),  # its penalty on the bias shows until here
    }

    def check(ours: ec.ECOCModel, answer: tuple[ec.ECOCModel, int]) -> None:
        theirs, first = answer
        close(0.02)(*(each.loss(data.X_test, data.y_test, prior="empirical")[first:] for each in (ours, theirs)))

    return Race(
        partial(ec.fit_ecoc, data.X, data.y, learner=ec.LinearLogistic(lambdas=lambdas, penalty="lasso")), peers, check
    )


def cases() -> Iterator[Case]:
    sets = raw_tables() | {str(shape): partial(overlapping, *shape) for shape in GRID}
    small = {"iris", "vowel", "soybean", *(str(shape) for shape in GRID if shape[0] == 100)}
    quick = {
        "iris",
        "vowel",
        "pendigits",
        "digits",
        "(100, 30, 10)",
        "(1000, 4, 2)",
        "(1000, 100, 10)",
        "(10000, 100, 2)",
    }
    for learner, peers_for in [(ec.LinearSVM(), _svm_peers), (ec.LinearLogistic(), _logistic_peer)]:
        kind = type(learner).__name__
        for name, source in sets.items():
            race = partial(_on_grid, source, learner, peers_for)
            yield Case(
                f"`{kind}` fits, tables and a grid",
                "fit_ecoc",
                f"{kind}, {name}",
                race,
                name not in small,
                name in quick,
            )

    case = partial(Case, "linear fits to text, and to very long or wide data", "fit_ecoc", large=True, quick=False)
    yield case(
        "LinearSVM, (1000000, 20, 3)", partial(_against, _million, {"LinearSVC": OneVsOneClassifier(LinearSVC())})
    )
    for name, source in {"(6000, 784, 10)": lambda: Split.of(*images(7000), 6000), "(200, 20000, 8)": _wide}.items():
        yield case(f"LinearSVM, {name}", partial(_against, source, {"SVC": SVC(kernel="linear")}))

    for counts, halved, C in product([False, True], [False, True], [1, 10, 100]):
        problem = "split in two" if halved else "onevsall"
        given = f"LinearSVM(C={C}), banking77's {'counts' if counts else 'TF-IDF'}, {problem}"
        options = {"learner": ec.LinearSVM(C=C), "coding": "onevsall"}
        race = partial(_against, partial(_text, counts, halved), {"LinearSVC": LinearSVC(C=C)}, **options)
        yield case(given, race, quick=halved and C == 1)
    peer = {"liblinear": OneVsRestClassifier(LogisticRegression(solver="liblinear"))}
    yield case(
        "LinearLogistic, banking77, onevsall",
        partial(_against, banking77, peer, learner=ec.LinearLogistic(), coding="onevsall"),
    )
    yield case(
        "LinearSVM, banking77, onevsone beside onevsall", partial(_against, banking77, {"LinearSVC": LinearSVC()})
    )

    sets = {
        "banking77, split in two": partial(_text, False, True),
        "(200, 20000, 2)": _ten_that_matter,
        "digits": digits,
    }
    for name, source in sets.items():
        yield Case("lasso paths", "fit_ecoc", f"lasso path, {name}", partial(_lasso, source), True, False)
