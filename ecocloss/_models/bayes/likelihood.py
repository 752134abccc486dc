"""The log of prior times density, for every class and a block of rows."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ... import _kernels
from ..._inputs.arrays import Array, is_sparse, rows_with_gaps
from ..._inputs.checks import RowError
from ..._inputs.labels import Levels
from ..._inputs.tables import Table
from ..._kernels import MET_INFINITY, MET_NAN, MET_NO_ANSWER, PANEL
from ...typing import Floats, Integers
from .densities import LOG_ROOT_TWO_PI, CategoricalDensity, Density, KernelDensity, NormalDensity, TokenDensity
from .smoother import Smoother

_FAR = -(2.0**20)  # below this, rounding in a log density starts to show in the posterior (2e-10)
_NEAR = 64  # standard deviations from every class's mean, within which a cell cannot bring a row to that

Square = tuple[Floats, Floats, Floats]  # x (n,), and its centre and width in each class (K, n)


class Joint:
    """(K, n) log weights, and what was met in the rows."""

    def __init__(self, n_classes: int, n_rows: int) -> None:
        self.logs = np.empty((n_classes, n_rows))
        self.incomplete, self.unseen = np.zeros((2, n_rows), bool)


class Likelihood:
    """A model's densities, grouped by kind."""

    def __init__(self, densities: Sequence[Density], prior: Floats) -> None:
        with np.errstate(divide="ignore"):
            self.log_prior = np.log(prior)
            self.token_logs = np.log([each.probability for each in densities if isinstance(each, TokenDensity)])
        self.kernels = {j: Smoother(each) for j, each in enumerate(densities) if isinstance(each, KernelDensity)}
        self.categorical = {
            j: each for j, each in enumerate(densities) if isinstance(each, CategoricalDensity) and len(each.levels)
        }
        self.lookups = {j: Levels(each.levels) for j, each in self.categorical.items()}
        with np.errstate(divide="ignore"):  # two columns of zeros at the end are where the negative codes fall
            self.level_logs = {
                j: np.pad(np.log(each.probability), ((0, 0), (0, 2))) for j, each in self.categorical.items()
            }
        normal = {
            j: each for j, each in enumerate(densities) if isinstance(each, NormalDensity) and not np.isnan(each.std[0])
        }
        self.normal_columns = list(normal)
        self.mean, self.std = (
            np.array([[each.mean, each.std] for each in normal.values()]).reshape(-1, 2, len(prior)).transpose(1, 0, 2)
        )
        # A constant column stays in the block, with no effect, so that the caller's array is read in place.
        self.varies = self.std[:, 0] > 0
        self.normal = np.zeros((3, len(prior), len(normal)))
        std = self.std[self.varies].T
        self.normal[:, :, self.varies] = self.mean[self.varies].T, math.sqrt(0.5) / std, np.log(std) + LOG_ROOT_TWO_PI
        panels = [self.normal[2, :, j : j + PANEL].cumsum(axis=1)[:, -1] for j in range(0, len(normal), PANEL)]
        self.constants = np.reshape(panels, (-1, len(prior)))
        with np.errstate(over="ignore"):
            reach = np.where(self.varies[:, None], _NEAR * self.std, np.inf)
            self.near = (self.mean - reach).max(axis=1), (self.mean + reach).min(axis=1)

        # A kernel density's cost for a row grows with its sample, and a block has to stay short enough to interrupt.
        points = sum(len(sample) for each in self.kernels.values() for sample in each.points)
        self.width = max(len(prior), points / 256)

    def joint(self, table: Table, rows: slice) -> Joint:
        if table.sparse and not len(self.token_logs):
            raise TypeError("X must be dense unless distribution='mn', got a sparse matrix; pass X.toarray()")
        joint = Joint(len(self.log_prior), len(range(table.n_rows)[rows]))
        x = table.numbers(rows, self.normal_columns) if self.normal_columns else np.empty((len(joint.unseen), 0))
        met = _kernels.vector.normal_joint(x, self.normal, self.constants, self.log_prior, joint.logs.T)
        if met & MET_INFINITY:
            table.check_numbers(x, self.normal_columns)
        if met & MET_NAN:
            joint.incomplete |= np.isnan(x[:, self.varies]).any(axis=1)
        for j, density in self.kernels.items():
            x = table.numbers(rows, [j])
            table.check_numbers(x, [j])
            joint.incomplete |= np.isnan(x[:, 0])
            with np.errstate(over="ignore"):
                joint.logs += density.log_density(x[:, 0])
        self._add_categorical(joint, table, rows)
        if len(self.token_logs):
            self._add_tokens(joint, table, rows)
        return joint

    def _add_categorical(self, joint: Joint, table: Table, rows: slice) -> None:
        for j, lookup in self.lookups.items():
            codes = lookup.encode(table.column(j), rows, judged=table.judged)
            joint.logs += self.level_logs[j].take(codes, axis=1)
            joint.incomplete |= codes == Levels.MISSING
            joint.unseen |= codes == Levels.UNSEEN

    @np.errstate(all="ignore")
    def _add_tokens(self, joint: Joint, table: Table, rows: slice) -> None:
        counts = table.numbers(rows)
        table.check_numbers(counts, range(table.n_columns), counts=True)
        counts, joint.incomplete = without_gaps(counts)
        never = self.token_logs == -np.inf  # only a model without smoothing has these
        total = counts @ (np.where(never, 0, self.token_logs) if never.any() else self.token_logs)
        if np.isinf(total).any():
            raise RowError(int(np.isinf(total).any(axis=1).argmax()), "the counts in X are too large to add up")
        if never.any():
            total[counts @ never.astype(np.float64) > 0] = -np.inf
        joint.logs += total.T

    def likeliest(self, table: Table, rows: slice) -> Integers | None:
        """Each row's best class without its log weights, if the densities are all normal and no row is far."""
        if self.kernels or self.lookups or not self.normal_columns or table.sparse:
            return None
        x = table.numbers(rows, self.normal_columns)
        chosen = np.empty(len(x), np.intp)
        met = _kernels.vector.normal_joint(x, self.normal, self.constants, self.log_prior, None, chosen, _FAR)
        return None if met & (MET_INFINITY | MET_NO_ANSWER) else chosen

    def log_weights(self, table: Table, rows: slice, unseen_is_impossible: bool) -> Floats:
        """(n, K) log posteriors, each row off by a constant. A row that no class can explain gets the prior."""
        joint = self.joint(table, rows)
        logs = joint.logs
        if logs.min() < _FAR and len(far := np.flatnonzero(logs.max(axis=0) < _FAR)):
            if self.normal_columns or self.kernels:
                logs[:, far] = self._far_rows(table, rows, far)
            logs[:, far[logs[:, far].max(axis=0) == -np.inf]] = self.log_prior[:, None]
        if unseen_is_impossible:
            logs[:, joint.unseen] = self.log_prior[:, None]
        return logs.T

    @np.errstate(all="ignore")
    def _far_rows(self, table: Table, rows: slice, far: Array) -> Floats:
        """Log weights for rows so far out that their squared distances overflow or swamp the differences."""
        others = Joint(len(self.log_prior), len(range(table.n_rows)[rows]))
        others.logs[:] = self.log_prior[:, None]
        self._add_categorical(others, table, rows)
        rest, squares = self._split_normal(table.numbers(rows, self.normal_columns)[far])
        rest += others.logs[:, far]
        for j, density in self.kernels.items():
            x = table.numbers(rows, [j])[far, 0].astype(np.float64)
            order = np.argsort(x)[: np.count_nonzero(~np.isnan(x))]
            centre = np.zeros(rest.shape)
            x[order], centre[:, order], part = density.parts(x[order])
            rest[:, order] += part
            squares.append((x, centre, np.broadcast_to(density.bandwidth[:, None], rest.shape)))
        return _relative_to_best(rest, squares)

    def _split_normal(self, cells: Array) -> tuple[Floats, list[Square]]:
        """The log densities less the far cells' squares, and those squares: the i-th has each row's i-th far cell.

        `cells` is overwritten.
        """
        row, column = np.divmod(np.flatnonzero((cells < self.near[0]) | (cells > self.near[1])), cells.shape[1])
        turn = np.arange(len(row)) - np.searchsorted(row, row)
        x = np.full((turn.max(initial=-1) + 1, len(cells)), np.nan)
        columns = np.full(x.shape, column[0] if len(column) else 0)
        x[turn, row], columns[turn, row], cells[row, column] = cells[row, column], column, np.nan
        rest = np.empty((len(self.log_prior), len(cells)))
        _kernels.vector.normal_joint(cells, self.normal, self.constants, np.zeros(len(rest)), rest.T)
        squares = [(each, self.mean[j].T, self.std[j].T) for each, j in zip(x, columns)]
        for each, _, std in squares:
            rest -= np.where(np.isnan(each), 0, np.log(std))
        return rest, squares


def _relative_to_best(rest: Floats, squares: list[Square]) -> Floats:
    """``rest - sum(z^2) / 2``, less the best class's, with z = (x - centre) / width.

    Against class r, a column adds (z_k - z_r)(z_k + z_r) / 2, whose first factor is formed without
    subtracting large numbers. Each cell's z are scaled by a power of two that keeps the product finite.
    """
    every_row = np.arange(rest.shape[1])
    exponents = [
        np.maximum(np.frexp(np.nan_to_num(x / 2 - centre / 2))[1] - np.frexp(width)[1] - 480, 0).max(axis=0)
        for x, centre, width in squares
    ]
    largest = np.max(exponents, axis=0) if squares else 0
    best = rest.argmax(axis=0)
    for _ in rest:  # each pass moves to a likelier class, until there is none
        excess, shrunk = np.zeros((2, *rest.shape))
        for (x, centre, width), exponent in zip(squares, exponents):
            own_centre, own_width = centre[best, every_row], width[best, every_row]
            z = (np.ldexp(x, -exponent) - np.ldexp(own_centre, -exponent)) / own_width
            difference = z * ((own_width - width) / width) + np.ldexp(own_centre - centre, -exponent) / width
            term = np.where(np.isnan(x), 0, difference * (z + difference / 2))
            excess += np.ldexp(term, 2 * exponent)
            shrunk += np.ldexp(term, 2 * (exponent - largest))  # settles inf - inf between columns
        logs = rest - np.where(np.isnan(excess), np.ldexp(shrunk, 2 * largest), excess)
        logs[rest == -np.inf] = -np.inf
        previous, best = best, logs.argmax(axis=0)
        if np.array_equal(previous, best):
            break
    return np.minimum(logs, np.finfo(np.float64).max)


def without_gaps(counts: Any) -> tuple[Any, Array]:
    """Dense or sparse counts with 0 for each missing cell, and which rows had one."""
    if not np.isnan(counts.data if is_sparse(counts) else counts).any():
        return counts, np.zeros(counts.shape[0], bool)
    incomplete = rows_with_gaps(counts)
    counts = counts.copy()
    np.nan_to_num(counts.data if is_sparse(counts) else counts, copy=False)
    return counts, incomplete
