"""One learner's predictors, rewritten so that the solvers' linear algebra is small and well scaled."""

from typing import Any

import numpy as np

from ...._inputs.arrays import Array
from ....typing import Floats
from ..standardising import column_peaks, mostly_filled

WORK = 1 << 32  # multiplications in one call to LAPACK or BLAS, which Ctrl-C cannot interrupt
_NEGLIGIBLE = 1e-100  # the penalty leaves nothing of a smaller column
_SAMPLE = 2048  # rows, at least, from which a median is taken
_BAND = 10  # binary digits by which columns may differ and share a Gram matrix, which then loses twice as many


class Conditioned:
    """Predictors as the solvers want them: centred, no wider than tall, of size 1, with a column of ones.

    Centres and sizes are medians, so that one wild cell does not flatten the rest of its column.
    """

    def __init__(self, X: Floats) -> None:
        n, p = X.shape
        sample = slice(None, None, max(n // _SAMPLE, 1))
        self.given, self.centre = X, np.sort(X[sample], axis=0)[len(X[sample]) // 2]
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

        # With more columns than rows, beta lies in the span of the rows: X = R'Q', found in pieces.
        self.bases: list[Floats] = []
        if len(distinct) > n:
            triangle, step = np.empty((0, n)), max(n, WORK // n**2)
            for start in range(0, len(distinct), step):
                basis, triangle = np.linalg.qr(np.vstack([triangle, columns[:-1][start : start + step]]))
                self.bases.append(basis)
            columns = np.vstack([triangle, np.ones(n)])
        self.size = np.maximum([_typical(column, sample) for column in columns[:-1]], _NEGLIGIBLE)
        columns[:-1] /= self.size[:, None]
        self.matrix, self.penalty = columns.T, np.append(self.size**-2.0, 0)

    def reproduces(self, theta: Floats) -> bool:
        """Whether the given columns score as the solver's did. Rounding can mislead the reduction of a wide X."""
        if not self.bases:
            return True
        given = (self.given - self.centre) @ self.coefficients(theta)[0] + theta[-1]
        return np.allclose(given, self.matrix @ theta, rtol=1e-3, atol=1e-3)

    def coefficients(self, theta: Floats) -> tuple[Floats, float]:
        """beta and the bias, for the columns as they were given."""
        reduced, tails = theta[:-1] / self.size, []
        for basis in self.bases[:0:-1]:
            reduced, tail = np.split(basis @ reduced, [len(reduced)])
            tails.append(tail)
        beta = np.zeros(len(self.centre))
        merged = np.concatenate([self.bases[0] @ reduced if self.bases else reduced, *tails[::-1]])
        beta[self.varying] = (merged / self.gain)[self.group]
        return beta, theta[-1] - self.centre @ beta


def _distinct(columns: Floats, among: Array) -> tuple[list[int], Array]:
    """The first of each set of equal columns, and the set of each."""
    distinct: list[int] = []
    alike: dict[tuple[int, float], list[int]] = {}
    group = np.empty(len(among), np.intp)
    totals = columns.sum(axis=1).tolist()
    for i, j in enumerate(among.tolist()):
        candidates = alike.setdefault((hash(columns[j, : 2 * _SAMPLE].tobytes()), totals[j]), [])
        twins = (each for each in candidates if np.array_equal(columns[distinct[each]], columns[j]))
        group[i] = found = next(twins, len(distinct))
        if found == len(distinct):
            candidates.append(found)
            distinct.append(j)
    return distinct, group


def _typical(column: Floats, sample: slice) -> float:
    """The median size of the cells that are not 0, from the sample if it has enough of them."""
    cells = column[sample] if np.count_nonzero(column[sample]) > 64 else column
    return float(np.sort(np.abs(cells))[-1 - np.count_nonzero(cells) // 2])


class ConditionedSparse(Conditioned):
    """The same for a CSR matrix, with no dense copy of it if it is wide.

    Columns S of about one size are replaced by F, no wider than tall, with F F' = S S'. Then S = F V' for an
    orthonormal V, so coefficients w of F have the scores and the penalty of coefficients V w of S.
    """

    def __init__(self, X: Any) -> None:
        self.sparse, peak = X, column_peaks(X)
        thin = peak > _NEGLIGIBLE
        thin[filled := mostly_filled(X)] = False
        band = np.frexp(peak[thin].max(initial=0))[1] - np.frexp(peak)[1]
        band //= _BAND
        kept, factors = [filled], []
        self.bands: list[tuple[Array, Any, Floats]] = []  # the columns, and two matrices whose product is V
        for each in np.unique(band[thin]):
            members = np.flatnonzero(thin & (band == each))
            S = X[:, members]
            rows = np.flatnonzero(np.diff(S.indptr))
            if len(members) <= len(rows):
                kept.append(members)
                continue
            S = S[rows]
            gram = (S @ S.T).toarray()
            norm = np.sqrt(np.maximum(gram.diagonal(), 1e-300))[:, None]
            values, vectors = np.linalg.eigh(gram / norm / norm.T)
            real = values > 1e-13 * values[-1]  # the rest are rounding
            vectors, root = vectors[:, real], np.sqrt(values[real])
            factors.append(np.zeros((X.shape[0], len(root))))
            factors[-1][rows] = vectors * norm * root
            self.bands.append((members, S.T, vectors / norm / root))
        self.kept = np.concatenate(kept)
        dense = X[:, self.kept].toarray()
        super().__init__(np.hstack([dense, *factors]) if factors else dense)
        del self.given

    def reproduces(self, theta: Floats) -> bool:
        beta, bias = self.coefficients(theta)
        reduced = self.bases or self.bands
        return not reduced or np.allclose(self.sparse @ beta + bias, self.matrix @ theta, rtol=1e-3, atol=1e-3)

    def coefficients(self, theta: Floats) -> tuple[Floats, float]:
        reduced, bias = super().coefficients(theta)
        beta = np.zeros(self.sparse.shape[1])
        beta[self.kept], reduced = np.split(reduced, [len(self.kept)])
        for members, transposed, mixing in self.bands:
            w, reduced = np.split(reduced, [mixing.shape[1]])
            beta[members] = transposed @ (mixing @ w)
        return beta, bias
