"""Evaluating a model's normal densities, all at once."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ... import _kernels
from ..._inputs.arrays import Array
from ..._kernels import MET_INFINITY, MET_NAN, MET_NO_ANSWER, PANEL
from ...typing import Floats, Integers
from .densities import LOG_ROOT_TWO_PI, LOG_UNDERFLOW
from .far import FAR, Square
from .packed import MixedDensities, columns_of

_NEAR = 64  # standard deviations from every class's mean, within which a cell cannot make its row far


class Lead(NamedTuple):
    """A row's best log is clear if it is above `floor`, and every other is below ``best * stretch - gap``."""

    floor: float
    stretch: float
    gap: float


class NormalColumns:
    """The normal densities, laid out for the compiled loop.

    A column that was empty in training is not read. A constant one is, though it has no effect, so that the
    caller's array can be read in place.
    """

    @np.errstate(all="ignore")
    def __init__(self, densities: MixedDensities) -> None:
        has_values = ~np.isnan(densities.std[0])
        is_read = np.ones(densities.n_columns, bool)
        is_read[list(densities.other_columns)] = False
        is_read[is_read.nonzero()] = has_values
        self.columns = columns_of(is_read)
        self.mean = densities.mean if has_values.all() else densities.mean[:, has_values]
        self.std = densities.std if has_values.all() else densities.std[:, has_values]
        self.varies = self.std[0] > 0

        # A cell's log density is -((x - mean) * slope)^2 - constant.
        self.parameters = np.array([self.mean, math.sqrt(0.5) / self.std, np.log(self.std) + LOG_ROOT_TWO_PI])
        self.parameters[:, :, ~self.varies] = 0
        self.constants = _panel_sums(self.parameters[2])

    def write(self, x: Array, start: Floats, logs: Floats) -> int:
        """Fill the (K, n) `logs` with `start` plus the log densities of the cells present. Returns MET_ bits."""
        return _kernels.vector.normal_joint(x, self.parameters, self.constants, start, logs.T)

    def best(self, x: Array, log_prior: Floats) -> Integers | None:
        """Each row's likeliest class, without storing its log weights; or None if a row is far or infinite."""
        chosen = np.empty(len(x), np.intp)
        met = _kernels.vector.normal_joint(x, self.parameters, self.constants, log_prior, None, chosen, FAR)
        return None if met & (MET_INFINITY | MET_NO_ANSWER) else chosen

    def clear_best(self, x: Array, log_prior: Floats, lead: Lead) -> tuple[Integers, bool] | None:
        """Each row's likeliest class, negative without that `lead`, and whether all have it.

        None if a cell is infinite, or if a row without the lead may have a missing one.
        """
        chosen = np.empty(len(x), np.intp)
        met = _kernels.vector.normal_joint(x, self.parameters, self.constants, log_prior, None, chosen, *lead)
        if met & MET_INFINITY or (met & MET_NAN and met & MET_NO_ANSWER):
            return None
        return chosen, not met & MET_NO_ANSWER

    @np.errstate(all="ignore")
    def underflowing(self, x: Array) -> Array:
        """(K, n): whether some cell's density, or the exponential in it, is too small for float64."""
        mean, slope, constant = self.parameters
        largest_square = -LOG_UNDERFLOW - np.maximum(constant, 0)
        return np.array([(((x - mean[k]) * slope[k]) ** 2 > largest_square[k]).any(axis=1) for k in range(len(mean))])

    @cached_property
    def _near(self) -> tuple[Floats, Floats]:
        """Each column's lowest and highest value that is near every class."""
        reach = np.where(self.varies, _NEAR * self.std, np.inf)
        return (self.mean - reach).max(axis=0), (self.mean + reach).min(axis=0)

    def split(self, x: Array) -> tuple[Floats, list[Square]]:
        """The (K, n) log densities without the far cells' squares, and those squares. `x` is overwritten.

        The i-th square holds each row's i-th far cell, so there are as few as can be.
        """
        low, high = self._near
        row, column = np.nonzero((x < low) | (x > high))
        turn = np.arange(len(row)) - np.searchsorted(row, row)
        far_cells = np.full((turn.max(initial=-1) + 1, len(x)), np.nan)
        far_cells[turn, row] = x[row, column]
        far_columns = np.full(far_cells.shape, column[0] if len(column) else 0)  # the filler has to vary
        far_columns[turn, row] = column
        squares = [Square(cells, self.mean[:, j], self.std[:, j]) for cells, j in zip(far_cells, far_columns)]

        x[row, column] = np.nan
        rest = np.empty((len(self.mean), len(x)))
        self.write(x, np.zeros(len(rest)), rest)
        for square in squares:
            rest -= np.where(np.isnan(square.x), 0, np.log(square.width))
        return rest, squares


def _panel_sums(constants: Floats) -> Floats:
    """(panels, K). They are added from left to right, as the compiled loop adds those of rows with gaps."""
    K, p = constants.shape
    n_panels = math.ceil(p / PANEL)
    padded = np.zeros((K, n_panels * PANEL))
    padded[:, :p] = constants
    return np.ascontiguousarray(padded.reshape(K, n_panels, PANEL).cumsum(axis=2)[:, :, -1].T)
