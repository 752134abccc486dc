"""One learner's predictors, rewritten so that the exact solvers' linear algebra is small and well scaled."""

import numpy as np

from ....typing import Floats, Integers
from .methods import Plane

WORK = 1 << 32  # multiplications in one call to LAPACK or BLAS, which Ctrl-C cannot interrupt
_NEGLIGIBLE = 1e-100  # the penalty leaves nothing of a smaller column
_SAMPLE = 2048  # rows, at least, from which a median is taken


class Conditioned:
    """Predictors as the solvers want them: centred, no wider than tall, of size 1, with a column of ones.

    Centres and sizes are medians, so that one wild cell does not flatten the rest of its column.

    Attributes
    ----------
    matrix : (n, q + 1) array
    penalty : (q + 1,) array
        Each coefficient's weight in the squared norm. The last, the intercept's, is 0.
    """

    def __init__(self, X: Floats) -> None:
        n, p = X.shape
        sample = slice(None, None, max(n // _SAMPLE, 1))
        self.given = X
        self.centre = np.sort(X[sample], axis=0)[len(X[sample]) // 2]
        columns = np.ones((p + 1, n))
        for start in range(0, n, _SAMPLE):  # a transposition is quick in pieces that stay in the cache
            columns[:p, start : start + _SAMPLE] = (X[start : start + _SAMPLE] - self.centre).T
        peak = np.maximum(columns[:p].max(axis=1), -columns[:p].min(axis=1))
        self.varying = np.flatnonzero(peak > _NEGLIGIBLE)
        if len(self.varying) > n:
            self.varying = self.varying[np.argsort(-peak[self.varying], kind="stable")]  # as a graded QR needs

        # m equal columns share their coefficient evenly, and act as one column sqrt(m) times as large.
        distinct, self.group = _distinct(columns, self.varying)
        self.gain = np.sqrt(np.bincount(self.group))
        if not np.array_equal(distinct, np.arange(p)):
            columns = columns[[*distinct, p]]
            columns[:-1] *= self.gain[:, None]

        # With more columns than rows, the coefficients lie in the span of the rows: X = R'Q', found in pieces.
        self.bases: list[Floats] = []
        if len(distinct) > n:
            triangle = np.empty((0, n))
            step = max(n, WORK // n**2)
            for start in range(0, len(distinct), step):
                basis, triangle = np.linalg.qr(np.vstack([triangle, columns[:-1][start : start + step]]))
                self.bases.append(basis)
            columns = np.vstack([triangle, np.ones(n)])

        self.size = np.maximum([_typical(column, sample) for column in columns[:-1]], _NEGLIGIBLE)
        columns[:-1] /= self.size[:, None]
        self.matrix = columns.T
        self.penalty = np.append(self.size**-2.0, 0)

    def plane(self, theta: Floats) -> Plane:
        """The coefficients and the intercept for the columns as they were given."""
        reduced = theta[:-1] / self.size
        tails = []
        for basis in self.bases[:0:-1]:
            reduced, tail = np.split(basis @ reduced, [len(reduced)])
            tails.append(tail)
        merged = np.concatenate([self.bases[0] @ reduced if self.bases else reduced, *tails[::-1]])
        coef = np.zeros(len(self.centre))
        coef[self.varying] = (merged / self.gain)[self.group]
        return Plane(coef, theta[-1] - self.centre @ coef)

    def reproduces(self, theta: Floats) -> bool:
        """Whether the given columns score as the solver's did. Rounding can mislead the reduction of a wide X."""
        if not self.bases:
            return True
        given = (self.given - self.centre) @ self.plane(theta).coef + theta[-1]
        return np.allclose(given, self.matrix @ theta, rtol=1e-3, atol=1e-3)


def _distinct(columns: Floats, among: Integers) -> tuple[list[int], Integers]:
    """The first of each set of equal columns, and the set of each."""
    distinct: list[int] = []
    alike: dict[tuple[int, float], list[int]] = {}
    group = np.empty(len(among), np.intp)
    totals = columns.sum(axis=1).tolist()
    for i, j in enumerate(among.tolist()):
        candidates = alike.setdefault((hash(columns[j, : 2 * _SAMPLE].tobytes()), totals[j]), [])
        twins = (each for each in candidates if np.array_equal(columns[distinct[each]], columns[j]))
        group[i] = next(twins, len(distinct))
        if group[i] == len(distinct):
            candidates.append(len(distinct))
            distinct.append(j)
    return distinct, group


def _typical(column: Floats, sample: slice) -> float:
    """The median size of the cells that are not 0, from the sample if it has enough of them."""
    cells = column[sample] if np.count_nonzero(column[sample]) > 64 else column
    return float(np.sort(np.abs(cells))[-1 - np.count_nonzero(cells) // 2])
