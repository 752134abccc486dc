"""Saving, opening and adopting models, beside pickle on scikit-learn's like models."""

import copy
import io
import pickle
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import product
from typing import Any

from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.svm import SVC

import ecocloss as ec

from .harness import Case, Race, same_labels
from .problems import blobs, hashed_counts

SMALL = "linear SVC, (150, 4, 3)"
MODELS = {
    SMALL: (partial(blobs, 150, 4, 3), partial(SVC, kernel="linear"), ec.fit_ecoc),
    "Gaussian SVC, (3000, 16, 26)": (
        partial(blobs, 3000, 16, 26),
        partial(SVC, gamma=1 / 16),
        partial(ec.fit_ecoc, learner=ec.KernelSVM(scale=4)),
    ),
    "GaussianNB, (200, 20000, 8)": (partial(blobs, 200, 20_000, 8), GaussianNB, ec.fit_naive_bayes),
    "MultinomialNB, (2000, 2^20, 8)": (
        partial(hashed_counts, 2000, 2**20, 8),
        MultinomialNB,
        partial(ec.fit_naive_bayes, distribution="mn"),
    ),
}


@lru_cache(1)
def _fitted(name: str) -> tuple[Any, Any, Any]:
    source, peer, fit = MODELS[name]
    X, y = source()
    return fit(X, y), peer().fit(X, y), X[:100]


def saved(model: Any) -> bytes:
    file = io.BytesIO()
    ec.save(model, file)
    return file.getvalue()


def _opened(stored: bytes) -> Any:
    return ec.load(io.BytesIO(stored))


def _round_trip(model: Any) -> Any:
    return pickle.loads(pickle.dumps(model))


def _race(call: str, name: str) -> Race:
    """To adopt an estimator is to take a copy of it, so the peer just copies."""
    model, peer, X = _fitted(name)

    def check(ours: Any, theirs: Any) -> None:
        if call == "save":
            ours, theirs = _opened(ours), pickle.loads(theirs)
        same_labels(0.95)(ours.predict(X), theirs.predict(X))

    if call == "save":
        return Race(partial(saved, model), {"pickle": partial(pickle.dumps, peer)}, check)
    if call == "load":
        return Race(partial(_opened, saved(model)), {"pickle": partial(pickle.loads, pickle.dumps(peer))}, check)
    if call == "pickle":
        return Race(partial(_round_trip, model), {"pickle": partial(_round_trip, peer)}, check)
    return Race(partial(ec.from_sklearn, peer), {"deepcopy": partial(copy.deepcopy, peer)}, check)


def cases() -> Iterator[Case]:
    for name, call in product(MODELS, ["save", "load", "pickle", "from_sklearn"]):
        family = "`save`, `load`, pickles and `from_sklearn`"
        yield Case(
            family, call, f"like {name}" if call != "from_sklearn" else name, partial(_race, call, name), name != SMALL
        )
