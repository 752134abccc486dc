"""scikit-learn's linear classifiers and SVMs as one of our own banks, which scores them faster."""

from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise
from typing import Any, NamedTuple

import numpy as np

from ...._inputs.arrays import is_sparse
from ...._inputs.checks import is_a
from ...._inputs.tables import Table
from ....typing import Floats, Integers, SVMKernel
from ..bank import Bank
from ..encoding import Encoding
from ..kernel.bank import KernelBank, pooled
from ..linear.bank import LinearBank
from .conventions import is_stock

EPSILON = 2.0**-52  # two roundings: one of ours, and one of theirs
_DECIDING = (
    *("decision_function", "_decision_function", "_dense_decision_function", "_sparse_decision_function"),
    *("_compute_kernel", "_validate_for_predict"),
)
_GROWTH = 64  # how many times its own size a sparse model may take up as a dense one; past that libsvm is as fast


class Shortcut(NamedTuple):
    """A bank whose scores are the estimators' decision scores, but for rounding.

    For a row x, the two differ by less than ``floor + factor * (|x| @ reach + base)^power``.
    """

    bank: Bank
    n_columns: int
    floor: float
    factor: float = 0
    reach: Floats | None = None
    base: float = 0
    power: int = 1
    dense_only: bool = False

    def scores(self, table: Table, rows: slice) -> Floats | None:
        """None if it is for the estimators to say what the rows mean: they hold text or a missing cell, say."""
        if table.n_columns != self.n_columns or (table.sparse and self.dense_only):
            return None
        try:
            scores = self.bank.scores(table, rows, 0, "decision")
        except TypeError:
            return None
        return None if np.isnan(scores[:, 0]).any() else scores

    @np.errstate(all="ignore")
    def doubt(self, table: Table, rows: slice) -> Floats:
        """(n, 1): how far from its `scores` each row's own may be."""
        if self.reach is None:
            return np.full((len(range(table.n_rows)[rows]), 1), self.floor)
        size = (abs(table.numbers(rows)) @ self.reach + self.base) ** self.power
        return np.fmin(self.floor + self.factor * size + 1e-300, np.inf)[:, None]


def shortcut_for(estimators: Sequence[Any]) -> Shortcut | None:
    """None unless the estimators are all of one kind that is known here, and decide in the stock way."""
    if not all(is_stock(each, *_DECIDING) for each in estimators):
        return None
    if all(map(is_libsvm, estimators)):
        return _of_svms(estimators)
    for each in estimators:
        method = getattr(type(each), "decision_function", None)
        if getattr(method, "__qualname__", "") != "LinearClassifierMixin.decision_function":
            return None
        if not isinstance(each.coef_, np.ndarray):
            return None
    coefs = [np.atleast_2d(each.coef_) for each in estimators]
    intercept = np.concatenate([np.broadcast_to(each.intercept_, len(coef)) for each, coef in zip(estimators, coefs)])
    coef = np.vstack(coefs)
    p, epsilon = coef.shape[1], 2.0**-23 if any(each.dtype == np.float32 for each in coefs) else EPSILON
    bank, error = LinearBank(coef, intercept, 0, 1, Encoding.plain(p)), (p + 4) * epsilon
    return Shortcut(bank, p, error * float(np.abs(intercept).max()), error, np.abs(coef, dtype=np.float64).max(axis=0))


def is_libsvm(estimator: Any) -> bool:
    return is_a(estimator, "sklearn.svm", "SVC", "NuSVC")


@np.errstate(all="ignore")
def _of_svms(svms: Sequence[Any]) -> Shortcut | None:
    kernel, degree = svms[0].kernel, svms[0].degree
    if not all(_is_plain(each) and (each.kernel, each.degree) == (kernel, degree) for each in svms):
        return None
    own = [each.support_vectors_ for each in svms]
    learners = [(i, *terms) for i, each in enumerate(svms) for terms in _binary_learners(each)]
    owners, support, coefs, intercept = zip(*learners)
    B, p = len(learners), own[0].shape[1]
    dense_cells = p * (B if kernel == "linear" else sum(each.shape[0] for each in own))
    too_sparse = any(map(is_sparse, own)) and dense_cells > max(1 << 20, _GROWTH * sum(each.size for each in own))
    if too_sparse or not all(map(len, support)):
        return None

    # A term is rounded about p + 8 times for each factor of its kernel, and once for each term of the sum.
    power = degree if kernel == "poly" else 1
    error = (power * (p + 8) + max(map(len, support)) + 256) * EPSILON  # 256 is for our exponential
    floor, factor = error * np.abs(intercept).max(), error * max(np.abs(coef).sum() for coef in coefs)
    dense_only, encoding = not all(each._sparse for each in svms), Encoding.plain(p)
    if kernel == "linear":
        slopes, sizes = zip(*((a @ own[i][rows], np.abs(a) @ abs(own[i][rows])) for i, rows, a, _ in learners))
        bank: Bank = LinearBank(slopes, intercept, 0, 1, encoding)
        return Shortcut(bank, p, floor, error, np.max(sizes, axis=0), dense_only=dense_only)

    vectors, places = pooled([_dense(each) for each in own])
    gamma, offset = np.array([(svms[i]._gamma, svms[i].coef0) for i in owners], np.float64).T
    rows = [places[i][each] for i, each in zip(owners, support)]
    kernels: list[SVMKernel] = ["gaussian" if kernel == "rbf" else "polynomial"] * B
    bank = KernelBank(vectors, rows, coefs, intercept, 0, 1, gamma**-0.5, kernels, [power] * B, encoding, offset)
    if kernel == "rbf":
        return Shortcut(bank, p, floor + factor, dense_only=dense_only)
    reach = gamma.max() * np.abs(vectors).max(axis=0)
    return Shortcut(bank, p, floor, factor, reach, np.abs(offset).max(), power, dense_only)


def _is_plain(svm: Any) -> bool:
    """Whether its kernel is one of ours and not a constant, and it scores each pair of its classes."""
    K = len(svm.classes_)
    known = svm.kernel in ("rbf", "poly") and 0 < svm._gamma < np.inf and (svm.kernel == "rbf" or svm.degree > 0)
    by_pairs = len(svm._intercept_) == K * (K - 1) // 2 and (K == 2 or svm.decision_function_shape == "ovo")
    return (known or svm.kernel == "linear") and by_pairs and svm.support_vectors_.shape[0] > 0


def _binary_learners(svm: Any) -> Iterator[tuple[Integers, Floats, float]]:
    """For each column of ``decision_function``: its rows of ``support_vectors_``, their coefficients, its intercept.

    libsvm keeps the vectors in order of class, with a row of coefficients for each of the other classes.
    """
    members = [np.arange(*ends) for ends in pairwise(np.r_[0, np.cumsum(svm._n_support)])]
    table, sign = _dense(svm._dual_coef_), -1 if len(members) == 2 else 1
    for (i, j), intercept in zip(combinations(range(len(members)), 2), svm._intercept_):
        coef = np.concatenate([table[j - 1, members[i]], table[i, members[j]]])
        yield np.concatenate([members[i], members[j]])[coef != 0], sign * coef[coef != 0], sign * intercept


def _dense(matrix: Any) -> Floats:
    return matrix.toarray() if is_sparse(matrix) else matrix
