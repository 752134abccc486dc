"""Binary probabilities to class probabilities, by coupling."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _kernels
from .._evaluation.outputs import all_scores
from .._evaluation.probabilities import not_probabilities
from .._evaluation.rows import map_rows, read_rows
from .._evaluation.scores import Derived, Scores
from .._inputs.arrays import Array
from .._inputs.parameters import parameter, require
from .._inputs.weights import shares
from .._kernels import baseline
from .._running.blocks import ALONE, block_rows
from ..typing import Floats, Integers, Matrix, Vector
from .coding import Coding, as_coding, pairs_of, two_sided
from .neg_losses import GivenBinaryScores

_MANY_CLASSES = 256  # every lane holds a K x K triangle, so beyond this the narrowest vectors are used


def _vectors_for(K: int) -> Any:
    return baseline if K > _MANY_CLASSES else _kernels.vector


def _block_size(K: int, additions: float) -> int:
    """Rows whose solver takes about two million vector multiplications for each step, so that Ctrl-C is prompt."""
    lanes = 2 if K > _MANY_CLASSES else 8
    return lanes * max(1, int((1 << 21) / (K**3 / 6 + additions + 256)))


class _Sides:
    """The general method, for any code: the classes on each side of the `used` columns."""

    def __init__(self, coding: Coding, used: Array) -> None:
        self.K = len(coding)
        self.used = used
        columns = [np.flatnonzero((row != 0) & used) for row in coding]
        place = 2 * (used.cumsum() - 1)
        side = np.concatenate([place[each] + (row[each] < 0) for row, each in zip(coding, columns)])
        counts = np.bincount(side)
        self.edges = np.append(0, counts.cumsum())
        self.members = np.repeat(np.arange(self.K), list(map(len, columns)))[side.argsort(kind="stable")]

        # The derivatives of the learners' log-odds. Square roots stand for a p with no coincidences.
        totals = np.add.reduceat(np.sqrt(self.members + 2), self.edges[:-1])
        totals[1::2] *= -1
        self.slopes = np.repeat(1 / totals, counts)
        self.block_size = _block_size(self.K, (np.diff(self.edges[::2]) ** 2).sum())

    def determine(self, present: Array) -> bool:
        """Whether the learners that are `present` determine p, as they do where their slopes have rank K - 1."""
        columns = np.flatnonzero(present)
        if len(columns) < self.K - 1:
            return False
        products = np.zeros((self.K, self.K))
        baseline.add_products(self.edges, self.members, self.slopes, columns, products)
        return bool(np.linalg.matrix_rank(products, hermitian=True) >= self.K - 1)

    def couple(self, weight: Floats, probabilities: Array, out: Floats) -> None:
        r = probabilities.compress(self.used, axis=1).astype(np.float64, copy=False)
        present = ~np.isnan(r)
        undetermined = [i for i in np.flatnonzero(~present.all(axis=1)) if not self.determine(present[i])]
        r[undetermined] = 0.5
        _vectors_for(self.K).couple(self.edges, self.members, weight[self.used], r, out)
        out[undetermined] = np.nan


class _OneVsOne:
    """The method for a code in which each of the `used` columns sets one class against another."""

    def __init__(self, coding: Coding, used: Array) -> None:
        self.K = len(coding)
        sides = pairs_of(coding)
        sides[~used] = 0, 1  # they have no weight, so any two classes will do
        self.sides = sides.ravel()
        self.block_size = _block_size(self.K, 4 * len(used))

    def determine(self, used: Array) -> bool:
        """Whether the `used` learners determine p, as they do if they link every class."""
        p = np.empty((1, self.K))
        self.couple(used.astype(np.float64), np.full((1, len(used)), 0.5), p)
        return not np.isnan(p[0, 0])

    def couple(self, weight: Floats, probabilities: Array, out: Floats) -> None:
        _vectors_for(self.K).couple_one_vs_one(self.sides, weight, probabilities, out)


class _OneVsAll:
    """The method for a code in which each of the `classes` has one of the `columns` against all the rest."""

    def __init__(self, coding: Coding, classes: Integers, columns: Integers) -> None:
        self.columns = np.zeros(len(coding), np.intp)
        self.columns[classes] = columns
        # A class's own probability is offset + sign * r. It is NaN, as in an abstention, if the class has no column.
        self.signs = np.full(len(coding), np.nan)
        self.signs[classes] = coding[classes, columns]
        self.offsets = (1 - self.signs) / 2
        self.block_size = block_rows(coding.shape[1])

    def couple(self, weight: Floats, probabilities: Array, out: Floats) -> None:
        own = probabilities.take(self.columns, axis=1) * self.signs
        own += self.offsets
        _kernels.vector.couple_one_vs_all(weight[self.columns], np.ascontiguousarray(own), out)


def _method(coding: Coding, used: Array) -> _Sides | _OneVsOne | _OneVsAll | None:
    """How to couple the `used` columns, which are two-sided; or None if they do not determine p."""
    K = len(coding)
    count = np.count_nonzero(used)
    if count < K - 1:
        return None
    if K > 2 and count <= K:
        sums = coding.sum(axis=0, dtype=np.int32)
        if (np.abs(sums[used]) == K - 2).all():  # each has one entry of one sign, and K - 1 of the other
            lone_entry = np.where(used, -np.sign(sums), 2).astype(np.int8)
            classes, columns = np.divmod(np.flatnonzero(coding == lone_entry), coding.shape[1])
            if (np.diff(classes) > 0).all():
                return _OneVsAll(coding, classes, columns)
    if (np.count_nonzero(coding, axis=0)[used] == 2).all():
        pairs = _OneVsOne(coding, used)
        return pairs if pairs.determine(used) else None
    sides = _Sides(coding, used)
    return sides if sides.determine(np.ones(count, bool)) else None


def can_couple(coding: Coding) -> bool:
    """Whether the learners determine all the class probabilities."""
    return coding.shape[1] >= len(coding) - 1 and _method(coding, two_sided(coding)) is not None


class Coupling:
    """A coding matrix and learner weights, checked and laid out for the kernel."""

    def __init__(self, coding: Coding, learner_weight: Any = None) -> None:
        K, B = coding.shape
        weight = np.ones(B) if learner_weight is None else parameter(learner_weight, "learner_weight")
        if weight.shape != (B,):
            raise ValueError(f"learner_weight must have shape ({B},), got {weight.shape}")
        require(weight >= 0, weight, "learner_weight", "non-negative")
        used = (weight > 0) & two_sided(coding)  # a one-sided column says nothing about p
        method = _method(coding, used)
        if method is None:
            raise ValueError(
                f"coding cannot determine {K} class probabilities: that takes {K - 1} independent learners "
                f"with both signs and some weight, and its {B} columns hold fewer"
            )
        self.n_classes = K
        self._method = method
        self._weight = np.zeros(B)
        self._weight[used] = shares(weight[used])
        self.block_size = method.block_size

    def couple(self, probabilities: Array, out: Floats) -> None:
        """Fill `out`, with NaN for a row whose abstentions leave it undetermined."""
        _, low, high = _kernels.vector.unit_range(probabilities)
        if low < 0 or high > 1:
            raise not_probabilities(probabilities, "probabilities", "ecoc_posterior")
        self._method.couple(self._weight, probabilities, out)


class Coupled(Derived):
    """The class probabilities that agree best with the `inner` binary ones; NaN where too many of those abstain."""

    normalised = True

    def __init__(self, inner: Scores, coupling: Coupling) -> None:
        super().__init__(inner)
        self.coupling = coupling
        self.width = coupling.n_classes

    def block_size(self, data: Any, labels_only: bool) -> int:
        return min(self.inner.block_size(data, False), self.coupling.block_size)

    def values(self, block: Any, out: Floats | None = None) -> Floats:
        values = np.empty((len(block), self.width)) if out is None else out
        self.coupling.couple(self.inner.values(block), values)
        return values


def ecoc_posterior(probabilities: Any, coding: Matrix, *, learner_weight: Vector | None = None) -> Floats:
    """Couple the binary learners' probabilities r into class probabilities p.

    Minimises ``sum_j w_j KL(r_j || P_j / (P_j + N_j))``, where P_j and N_j sum p over column j's +1
    and -1 classes (Hastie and Tibshirani 1998; Zadrozny 2001).

    Parameters
    ----------
    probabilities : (n, B) or (L, n, B) array
        Each learner's probability for its +1 side. NaN abstains.
    coding : (K, B) array
        It needs K - 1 independent columns.
    learner_weight : (B,) array, optional
        w, by default equal.

    Returns
    -------
    (n, K) or (L, n, K) array
        Rows sum to 1. A row with too few learners left to determine it is NaN.

    Examples
    --------
    >>> ecoc_posterior([[2 / 3, 2 / 3, 1 / 2]], [[1, 1, 0], [-1, 0, 1], [0, -1, -1]]).round(6).tolist()
    [[0.5, 0.25, 0.25]]
    """
    matrix = as_coding(coding)
    posteriors = Coupled(GivenBinaryScores(matrix, "probabilities"), Coupling(matrix, learner_weight))
    return map_rows(all_scores(len(matrix)), posteriors, read_rows(posteriors, probabilities), ALONE)
