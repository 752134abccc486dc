"""The log of prior times density, for every class and a block of rows."""

import math
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from ... import _kernels
from ..._evaluation.scores import best_class
from ..._inputs.arrays import Array, is_sparse, rows_with_gaps
from ..._inputs.checks import RowError
from ..._inputs.levels import LevelCodes, Levels
from ..._inputs.tables import Table
from ..._kernels import MET_INFINITY, MET_NAN, MET_NO_ANSWER
from ...typing import Floats, Integers
from ..products import LevelWeights, sparse_product
from .densities import KERNELS, LOG_UNDERFLOW, NOT_DENSE, KernelDensity, unbounded
from .normal import FAR, NormalColumns, Square, relative_to_best
from .packed import MixedDensities, PackedDensities, TokenDensities

_POINTS_A_CELL = 256  # of a kernel density's sample, which count as one cell in the size of a block
_NEGLIGIBLE = 37  # e^-37 is 1e-16


class Lead(NamedTuple):
    """A row's best log is clear if it is above `floor`, and every other is below ``best * stretch - gap``."""

    floor: float
    stretch: float
    gap: float


_NOT_FAR = Lead(FAR, stretch=1, gap=-np.inf)  # any best log will do, even in a tie, unless its row is far


class Joint:
    """The (K, n) logs of prior times density, and what was met in the rows."""

    def __init__(self, logs: Floats) -> None:
        self.logs = logs
        self.incomplete = np.zeros(logs.shape[1], bool)  # has a missing cell
        self.unseen = np.zeros(logs.shape[1], bool)  # has a level that training did not


class Likelihood(ABC):
    """A model's densities and prior, laid out for scoring."""

    reads_text = False  # whether some levels are not numbers
    skips_unseen = True  # or else an unseen level gives its row the prior

    def __init__(self, densities: PackedDensities, prior: Floats) -> None:
        self.n_classes = densities.n_classes
        self.n_columns = densities.n_columns
        self.work_a_row: float = self.n_classes  # in cells
        with np.errstate(divide="ignore"):
            self.log_prior = np.log(prior)

    @abstractmethod
    def joint(self, table: Table) -> Joint:
        """Missing cells and unseen levels are left out of the product."""

    def log_weights(self, table: Table) -> Floats:
        """(n, K) log posteriors, each row off by a constant. A row that no class can explain gets the prior."""
        logs = self.joint(table).logs
        self._give_prior_if_impossible(logs)
        return logs.T

    def best(self, table: Table) -> Integers:
        """Each row's likeliest class."""
        return best_class(self.log_weights(table))

    def clear_best(self, table: Table, lead: Lead) -> tuple[Integers | None, bool]:
        """Each row's likeliest class, negative without that `lead`, and whether all have it.

        The classes are None if it takes the `joint` to tell, as when a row without the lead has a gap.
        """
        joint = self.joint(table)
        chosen = np.empty(len(table), np.intp)
        all_clear = not _kernels.vector.clear_largest(joint.logs.T, chosen, *lead)
        if not self.skips_unseen and joint.unseen.any():
            return None, False
        if not all_clear and (joint.incomplete | joint.unseen)[chosen < 0].any():
            return None, False
        return chosen, all_clear

    def _give_prior_if_impossible(self, logs: Floats) -> None:
        logs[:, logs.max(axis=0) == -np.inf] = self.log_prior[:, None]


class TokenLikelihood(Likelihood):
    """That of an ``mn`` model."""

    def __init__(self, densities: TokenDensities, prior: Floats) -> None:
        super().__init__(densities, prior)
        with np.errstate(divide="ignore"):
            self.logs = np.log(densities.probability.T, order="C")  # the order that a sparse product reads in place
        # Only a model without smoothing has probabilities of 0. They stand apart, because 0 * -inf is NaN.
        self.never: Floats | None = None
        if not densities.probability.min():
            never = self.logs == -np.inf
            self.logs[never] = 0
            self.never = never.astype(np.float64)

    def joint(self, table: Table) -> Joint:
        if table.sparse and self.never is None:
            total, finite = sparse_product(table.matrix, self.logs, self.log_prior)
            if finite and table.matrix.data.min(initial=0) >= 0:
                return Joint(total.T)
        return self._careful_joint(table)

    def log_weights(self, table: Table) -> Floats:
        return self.joint(table).logs.T if self.never is None else super().log_weights(table)

    @np.errstate(all="ignore")
    def _careful_joint(self, table: Table) -> Joint:
        counts = table.numbers()
        table.check_numbers(counts, range(table.n_columns), counts=True)
        joint = Joint(np.empty((self.n_classes, len(table))))
        counts, joint.incomplete = without_gaps(counts)
        total = counts @ self.logs
        if np.isinf(total).any():
            raise RowError(np.isinf(total).any(axis=1).argmax(), "the counts in X are too large to add up")
        if self.never is not None:
            total[counts @ self.never > 0] = -np.inf
        np.add(total.T, self.log_prior[:, None], out=joint.logs)
        return joint


class Parts(NamedTuple):
    """The log density is ``rest - ((mapped - centre) / bandwidth)^2 / 2``, of which only the square is unbounded."""

    mapped: Floats  # (n,): x on the scale to which the support is mapped
    centre: Floats  # (K, n)
    rest: Floats  # (K, n)


class Smoother:
    """A `KernelDensity`, laid out for the compiled loop. If it `underflows`, a density too small for float64 is 0."""

    def __init__(self, density: KernelDensity, underflows: bool) -> None:
        self.kernel = density.kernel
        self.support = density.support
        self.weights = density.weights
        self.bandwidth = density.bandwidth
        self.underflows = underflows
        self.points = [unbounded(sample, self.support)[0] for sample in density.samples]
        shape = KERNELS[self.kernel]
        with np.errstate(under="ignore"):
            self.log_height = np.log(shape.height / self.bandwidth)[:, None]

        # How far from x the points are summed, in each class.
        self.reach = []
        for weights, width in zip(self.weights, self.bandwidth.tolist()):
            # Beyond this, all of a normal kernel's terms together are negligible beside the nearest one.
            normal_reach = math.sqrt(2 * (_NEGLIGIBLE - math.log(weights.min())))
            own_reach = shape.half_width * 1.001  # a little over, so that rounding loses no point at the very edge
            self.reach.append(width * min(own_reach, normal_reach))

    @np.errstate(all="ignore")
    def parts(self, x: Floats) -> Parts:
        """For ascending x."""
        mapped, log_jacobian = unbounded(x, self.support)
        is_inside = log_jacobian > -np.inf
        places = np.flatnonzero(is_inside)
        inside = slice(places[0], places[-1] + 1) if len(places) else slice(0)
        mapped = np.where(is_inside, mapped, 0)
        centre, mass = np.zeros((2, len(self.bandwidth), len(x)))
        kind = _kernels.vector.KERNELS.index(self.kernel)
        for k, (width, reach) in enumerate(zip(self.bandwidth, self.reach)):
            _kernels.vector.kernel_mass(
                self.points[k], self.weights[k], kind, width, reach, mapped[inside], centre[k, inside], mass[k, inside]
            )
        if self.kernel != "normal":  # the other kernels have no square
            centre[:] = mapped
        return Parts(mapped, centre, np.log(mass) + self.log_height + log_jacobian)

    @np.errstate(all="ignore")
    def log_density(self, x: Floats) -> Floats:
        """(K, n), with 0 where x is missing. Each distinct x is worked out once."""
        distinct, places = np.unique(x, return_inverse=True)
        mapped, centre, rest = self.parts(distinct[~np.isnan(distinct)].astype(np.float64))
        exponent = ((mapped - centre) / self.bandwidth[:, None]) ** 2 / -2
        present = rest + exponent
        if self.underflows:
            present[np.minimum(exponent, present) < LOG_UNDERFLOW] = -np.inf
        logs = np.zeros((len(rest), len(distinct)))
        logs[:, : len(mapped)] = present  # NaN sorts last
        return logs.take(places, axis=1)


class MixedLikelihood(Likelihood):
    """That of a model with normal, kernel and categorical densities.

    Unless it `skips_unseen` levels, they give their rows the prior. If it `underflows`, a cell's density that is
    too small for float64 is 0.
    """

    def __init__(self, densities: MixedDensities, prior: Floats, *, skips_unseen: bool, underflows: bool) -> None:
        super().__init__(densities, prior)
        self.skips_unseen = skips_unseen
        self.underflows = underflows
        self.normal = NormalColumns(densities)
        self.kernels: dict[int, Smoother] = {}
        levels = {}
        probabilities = [np.empty((self.n_classes, 0))]
        for j, density in zip(densities.other_columns, densities.others):
            if isinstance(density, KernelDensity):
                self.kernels[j] = Smoother(density, underflows)
            elif len(density.levels):
                levels[j] = Levels(density.levels)
                probabilities.append(density.probability)
        with np.errstate(divide="ignore"):
            level_logs = np.log(np.hstack(probabilities)).T
        self.categorical = LevelWeights(LevelCodes(levels), level_logs) if levels else None
        self.reads_text = not all(each.are_numbers for each in levels.values())
        self.has_squares = bool(self.normal.columns or self.kernels)
        self.is_plain_normal = bool(self.normal.columns) and not (self.kernels or self.categorical or underflows)

        # A kernel density's cost for a row grows with its sample, and a block has to stay short enough to interrupt.
        points = sum(len(sample) for each in self.kernels.values() for sample in each.points)
        self.work_a_row = max(self.n_classes, points / _POINTS_A_CELL)

    def joint(self, table: Table) -> Joint:
        x = self._normal_cells(table)
        joint = Joint(np.empty((self.n_classes, len(x))))
        met = self.normal.write(x, self.log_prior, joint.logs)
        if met & MET_INFINITY:
            table.check_numbers(x, self.normal.columns)
        if met & MET_NAN:
            joint.incomplete |= np.isnan(x[:, self.normal.varies]).any(axis=1)
        if self.underflows:
            joint.logs[self.normal.underflowing(x)] = -np.inf
        for j, smoother in self.kernels.items():
            x = table.numbers([j])
            table.check_numbers(x, [j])
            joint.incomplete |= np.isnan(x[:, 0])
            with np.errstate(over="ignore"):
                joint.logs += smoother.log_density(x[:, 0])
        self._add_categorical(joint, table)
        return joint

    def log_weights(self, table: Table) -> Floats:
        joint = self.joint(table)
        logs = joint.logs
        if logs.item(logs.argmin()) < FAR:  # as `min`, which takes several times as long for one row
            far = np.flatnonzero(logs.max(axis=0) < FAR)
            if len(far):
                if self.has_squares and not self.underflows:
                    logs[:, far] = self._far_log_weights(table, far)
                self._give_prior_if_impossible(logs)
        if not self.skips_unseen:
            logs[:, joint.unseen] = self.log_prior[:, None]
        return logs.T

    def best(self, table: Table) -> Integers:
        if self.is_plain_normal:
            chosen, all_clear = self.clear_best(table, _NOT_FAR)
            if chosen is not None and all_clear:
                return chosen
        return super().best(table)

    def clear_best(self, table: Table, lead: Lead) -> tuple[Integers | None, bool]:
        """With only normal densities, no logs are stored."""
        if not self.is_plain_normal:
            return super().clear_best(table, lead)
        x = self._normal_cells(table)
        normal = self.normal
        chosen = np.empty(len(x), np.intp)
        met = _kernels.vector.normal_joint(x, normal.parameters, normal.constants, self.log_prior, None, chosen, *lead)
        if met & MET_INFINITY or (met & MET_NAN and met & MET_NO_ANSWER):  # a row without the lead may have a gap
            return None, False
        return chosen, not met & MET_NO_ANSWER

    def _normal_cells(self, table: Table) -> Array:
        if table.sparse:
            raise TypeError(NOT_DENSE)
        if not self.normal.columns:
            return np.empty((len(table), 0))
        return table.numbers(self.normal.columns)

    def _add_categorical(self, joint: Joint, table: Table) -> None:
        codes = self.categorical.add(table, joint.logs.T) if self.categorical else None
        if codes is not None:
            joint.incomplete |= (codes == LevelCodes.MISSING).any(axis=1)
            joint.unseen |= (codes == LevelCodes.UNSEEN).any(axis=1)

    @np.errstate(all="ignore")
    def _far_log_weights(self, table: Table, far: Integers) -> Floats:
        """(K, len(far)), for the `far` ones among the rows."""
        cells = self._normal_cells(table)
        discrete = Joint(np.empty((self.n_classes, len(cells))))
        discrete.logs[:] = self.log_prior[:, None]
        self._add_categorical(discrete, table)
        rest, squares = self.normal.split(cells[far])
        rest += discrete.logs[:, far]
        for j, smoother in self.kernels.items():
            x = table.numbers([j])[far, 0].astype(np.float64)
            ascending = np.argsort(x)[: np.count_nonzero(~np.isnan(x))]  # NaN sorts last
            parts = smoother.parts(x[ascending])
            x[ascending] = parts.mapped
            centre = np.zeros(rest.shape)
            centre[:, ascending] = parts.centre
            rest[:, ascending] += parts.rest
            squares.append(Square(x, centre, np.broadcast_to(smoother.bandwidth[:, None], rest.shape)))
        return relative_to_best(rest, squares)


def without_gaps(counts: Any) -> tuple[Any, Array]:
    """Dense or sparse counts with 0 for each missing cell, and which rows had one."""
    if not np.isnan(counts.data if is_sparse(counts) else counts).any():
        return counts, np.zeros(counts.shape[0], bool)
    incomplete = rows_with_gaps(counts)
    counts = counts.copy()
    np.nan_to_num(counts.data if is_sparse(counts) else counts, copy=False)
    return counts, incomplete
