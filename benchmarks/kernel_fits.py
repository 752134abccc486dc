"""Fitting kernel SVMs and posteriors, beside libsvm at its default tolerance and Intel's solver."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from itertools import product
from typing import Any

from sklearn.svm import SVC

import ecocloss as ec

from .harness import Case, Race, close
from .problems import REAL, TABLES, Split, adult, digits, one_hot, pixels, table

KERNELS = {"gaussian": "rbf", "polynomial": "poly"}


def default_scale(X: Any) -> float:
    """That of scikit-learn's default gamma."""
    return float((X.shape[1] * X.var()) ** 0.5)


def _solvers() -> dict[str, Any]:
    if not find_spec("sklearnex"):
        return {"SVC": SVC}
    from sklearnex.svm import SVC as IntelSVC

    return {"SVC": SVC, "intelex": partial(IntelSVC, n_jobs=1)}


def _fit(source: Callable[[], Split], kernel: str) -> Race:
    data = source()
    scale = default_scale(data.X)
    settings = {"kernel": KERNELS[kernel], "gamma": scale**-2, "coef0": 1}
    peers = {name: partial(kind(**settings).fit, data.X, data.y) for name, kind in _solvers().items()}
    ours = partial(ec.fit_ecoc, data.X, data.y, learner=ec.KernelSVM(kernel=kernel, scale=scale))
    return Race(
        ours, peers, lambda model, peer: close(0.005)(data.error(model, binary_loss="hamming"), data.error(peer))
    )


def _posteriors(kernel: str) -> Race:
    data = digits()
    scale = default_scale(data.X)
    learner = ec.LinearSVM() if kernel == "linear" else ec.KernelSVM(scale=scale)
    peer = SVC(kernel=KERNELS.get(kernel, kernel), gamma=scale**-2, probability=True)
    ours = partial(ec.fit_ecoc, data.X, data.y, learner=learner, fit_posterior=True)
    return Race(ours, {"SVC": partial(peer.fit, data.X, data.y)}, lambda *both: close(0.015)(*map(data.error, both)))


def cases() -> Iterator[Case]:
    sets = {name: partial(table, name) for name in TABLES} | {
        "adult": adult,
        "784 columns": partial(pixels, 4000, 2000),
    }
    if REAL:
        sets["nursery"] = partial(one_hot, "nursery")
    for name, kernel in product(sets, KERNELS):
        race, quick = partial(_fit, sets[name], kernel), name in ("vowel", "pendigits")
        yield Case("`KernelSVM` fits", "fit_ecoc", f"KernelSVM, {kernel}, {name}", race, name != "vowel", quick)
    for kernel in ("linear", "gaussian"):
        yield Case(
            "`fit_posterior`", "fit_ecoc", f"fit_posterior, {kernel}, digits", partial(_posteriors, kernel), True
        )
