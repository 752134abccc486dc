"""scikit-learn's linear classifiers and SVMs as one of our own banks, which scores them faster."""

import copy
from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise
from typing import Any, NamedTuple

import numpy as np

from .._inputs.arrays import is_sparse
from .._inputs.tables import Table
from .._models.learners.bank import Bank
from .._models.learners.encoding import Encoding
from .._models.learners.kernel.kernel_bank import KernelBank, pooled
from .._models.learners.linear.linear_bank import LinearBank
from .._models.products import sparse_product
from ..typing import Floats, Integers, SVMKernel
from .conventions import is_libsvm, is_stock

EPSILON = 2.0**-52  # two roundings: one of ours, and one of theirs
_SINGLE_EPSILON = 2.0**-23  # the same, for an estimator that computes in float32
_UNDERFLOW = 1e-300  # more than all the terms that are too small to be held
_GROWTH = 64  # how many times its own size a sparse model may take up as a dense one; past that libsvm is as fast
_SMALL = 1 << 20  # cells of a dense model that is worth making in any case; 8 MB
_SCORING_METHODS = (
    "decision_function",
    "_decision_function",
    "_dense_decision_function",
    "_sparse_decision_function",
    "_compute_kernel",
    "_validate_for_predict",
)
# All that is read of an SVM. Most are private, so another release or a subclass may lack them.
_SVM_ATTRIBUTES = "support_vectors_", "_dual_coef_", "_intercept_", "_n_support", "_gamma", "_sparse"


class FastScores(NamedTuple):
    """A bank whose scores are the estimators' decision scores, but for rounding.

    For a row x, the two differ by less than ``floor + factor * (|x| @ reach + base)^power``.
    """

    bank: Bank
    floor: float
    factor: float = 0
    reach: Floats | None = None
    base: float = 0
    power: int = 1
    dense_only: bool = False  # whether the estimators refuse sparse X

    def scores(self, table: Table) -> Floats | None:
        """None if it is for the estimators to say what the rows mean: they hold text or a missing cell, say."""
        if table.n_columns != self.bank.n_predictors or (table.sparse and self.dense_only):
            return None
        try:
            scores = self.bank.scores(table, 0, "decision")
        except TypeError:
            return None
        return None if np.isnan(scores[:, 0]).any() else scores

    @np.errstate(all="ignore")
    def error_bound(self, table: Table) -> Floats:
        """(n, 1): how far the estimators' own scores of each row may be from `scores`."""
        if self.reach is None:
            return np.full((len(table), 1), self.floor)
        X = table.numbers()
        if table.sparse:  # SciPy's abs would copy the indices too
            sizes = copy.copy(X)
            sizes.data = np.abs(X.data)
            size = sparse_product(sizes, self.reach[:, None], np.full(1, self.base, np.float64))[0][:, 0] ** self.power
        else:
            size = (abs(X) @ self.reach + self.base) ** self.power
        bound = self.floor + self.factor * size + _UNDERFLOW
        return np.fmin(bound, np.inf)[:, None]  # which turns NaN into infinity


def clear_leaders(scores: Floats, gap: Floats | float, stretch: float = 1, floor: float = -np.inf) -> Integers:
    """Each row's best class by (K, n) scores, or -1 where rounding could put another first.

    A lead is clear if the best score is above `floor`, and every other is below ``best * stretch - gap``.
    """
    if len(scores) <= 128:  # NumPy reduces so few adjacent numbers more slowly than it transposes them
        scores = np.ascontiguousarray(scores)
    best = scores.max(axis=0)
    contends = (scores >= best * stretch - gap).view(np.uint8)

    # Sums of small integers are several times as quick as an argmax along this axis.
    small = np.min_scalar_type(len(scores))
    leaders = (contends * np.arange(len(scores), dtype=small)[:, None]).sum(axis=0, dtype=small).astype(np.intp)
    leaders[(contends.sum(axis=0, dtype=small) != 1) | (best <= floor)] = -1
    return leaders


class _BinarySVM(NamedTuple):
    """One column of an SVM's ``decision_function``."""

    owner: int  # the number of that SVM
    support: Integers  # rows of its support_vectors_
    coef: Floats
    intercept: float


def fast_scores_for(estimators: Sequence[Any]) -> FastScores | None:
    """None unless the estimators are all of one kind that is known here, and score in the stock way."""
    if not all(is_stock(each, *_SCORING_METHODS) for each in estimators):
        return None
    if all(map(_is_dense_linear, estimators)):
        return _of_linear_classifiers(estimators)
    if all(map(_is_known_svm, estimators)) and len({(each.kernel, each.degree) for each in estimators}) == 1:
        return _of_svms(estimators)
    return None


def _is_dense_linear(estimator: Any) -> bool:
    method = getattr(type(estimator), "decision_function", None)
    is_linear = getattr(method, "__qualname__", "") == "LinearClassifierMixin.decision_function"
    return is_linear and isinstance(getattr(estimator, "coef_", None), np.ndarray)


def _is_known_svm(svm: Any) -> bool:
    """Whether it is a fitted SVM that scores each pair of its classes, by a kernel of ours that is not constant."""
    if not (is_libsvm(svm) and all(hasattr(svm, name) for name in _SVM_ATTRIBUTES) and svm.support_vectors_.shape[0]):
        return False
    K = len(svm.classes_)
    if len(svm._intercept_) != K * (K - 1) // 2 or (K > 2 and svm.decision_function_shape != "ovo"):
        return False
    if svm.kernel == "linear":
        return True
    is_known = svm.kernel == "rbf" or (svm.kernel == "poly" and svm.degree > 0)
    return is_known and 0 < svm._gamma < np.inf


def _of_linear_classifiers(estimators: Sequence[Any]) -> FastScores:
    coefs = [np.atleast_2d(each.coef_) for each in estimators]
    intercept = np.concatenate([np.broadcast_to(each.intercept_, len(coef)) for each, coef in zip(estimators, coefs)])
    coef = np.vstack(coefs)
    epsilon = _SINGLE_EPSILON if any(each.dtype == np.float32 for each in coefs) else EPSILON
    error = (coef.shape[1] + 4) * epsilon  # a rounding for each column, and a few for the products and the intercept
    return _of_slopes(coef, intercept, np.abs(coef, dtype=np.float64), error)


def _of_slopes(slopes: Any, intercept: Any, sizes: Any, error: float) -> FastScores:
    """The (B, p) `sizes` are those of the terms that make up each slope, and the `error` is relative to them."""
    bank = LinearBank(slopes, intercept, mean=0, scale=1, encoding=Encoding.plain(len(slopes[0])))
    return FastScores(bank, floor=error * float(np.abs(intercept).max()), factor=error, reach=np.max(sizes, axis=0))


@np.errstate(all="ignore")
def _of_svms(svms: Sequence[Any]) -> FastScores | None:
    """They have one kernel and one degree."""
    learners = [learner for owner, svm in enumerate(svms) for learner in _binary_svms(svm, owner)]
    if _is_too_sparse(svms, len(learners)) or not all(len(each.support) for each in learners):
        return None

    # A term is rounded about p + 8 times for each factor of its kernel, and once for each term of the sum.
    p = svms[0].support_vectors_.shape[1]
    n_terms = max(len(each.support) for each in learners)
    error = (_power(svms[0]) * (p + 8) + n_terms + 256) * EPSILON  # 256 is for our exponential
    build = _of_linear_svms if svms[0].kernel == "linear" else _of_kernel_svms
    return build(svms, learners, error)._replace(dense_only=not all(each._sparse for each in svms))


def _of_linear_svms(svms: Sequence[Any], learners: list[_BinarySVM], error: float) -> FastScores:
    """Each learner's support vectors add up to one row of slopes."""
    slopes = []
    sizes = []
    for learner in learners:
        vectors = svms[learner.owner].support_vectors_[learner.support]
        slopes.append(learner.coef @ vectors)
        sizes.append(np.abs(learner.coef) @ abs(vectors))
    return _of_slopes(slopes, [each.intercept for each in learners], sizes, error)


def _of_kernel_svms(svms: Sequence[Any], learners: list[_BinarySVM], error: float) -> FastScores:
    vectors, places = pooled([_dense(each.support_vectors_) for each in svms])
    gamma = np.array([svms[each.owner]._gamma for each in learners], np.float64)
    offset = np.array([svms[each.owner].coef0 for each in learners], np.float64)
    intercept = [each.intercept for each in learners]
    kernel: SVMKernel = "gaussian" if svms[0].kernel == "rbf" else "polynomial"
    power = _power(svms[0])
    bank = KernelBank(
        vectors,
        support=[places[each.owner][each.support] for each in learners],
        dual_coef=[each.coef for each in learners],
        intercept=intercept,
        mean=0,
        scale=1,
        kernel_scale=gamma**-0.5,
        kernel=[kernel] * len(learners),
        order=[power] * len(learners),
        encoding=Encoding.plain(vectors.shape[1]),
        offset=offset,
    )
    floor = error * np.abs(intercept).max()
    factor = error * max(np.abs(each.coef).sum() for each in learners)
    if kernel == "gaussian":  # its values are at most 1, whatever the row
        return FastScores(bank, floor + factor)
    reach = gamma.max() * np.abs(vectors).max(axis=0)
    return FastScores(bank, floor, factor, reach, base=np.abs(offset).max(), power=power)


def _power(svm: Any) -> int:
    return svm.degree if svm.kernel == "poly" else 1


def _is_too_sparse(svms: Sequence[Any], n_learners: int) -> bool:
    """Whether a dense bank would be large, and many times larger than the SVMs are."""
    matrices = [each.support_vectors_ for each in svms]
    n_dense_rows = n_learners if svms[0].kernel == "linear" else sum(each.shape[0] for each in matrices)
    n_stored = sum(each.size for each in matrices)
    return any(map(is_sparse, matrices)) and n_dense_rows * matrices[0].shape[1] > max(_SMALL, _GROWTH * n_stored)


def _binary_svms(svm: Any, owner: int) -> Iterator[_BinarySVM]:
    """libsvm keeps the vectors in order of class, with a row of coefficients for each of the other classes."""
    members = [np.arange(*ends) for ends in pairwise(np.r_[0, np.cumsum(svm._n_support)])]
    table = _dense(svm._dual_coef_)
    sign = -1 if len(members) == 2 else 1  # with two classes, scikit-learn makes the second one positive
    for (i, j), intercept in zip(combinations(range(len(members)), 2), svm._intercept_):
        support = np.concatenate([members[i], members[j]])
        coef = np.concatenate([table[j - 1, members[i]], table[i, members[j]]])
        used = coef != 0
        yield _BinarySVM(owner, support[used], sign * coef[used], sign * intercept)


def _dense(matrix: Any) -> Floats:
    return matrix.toarray() if is_sparse(matrix) else matrix
