"""Evaluating normal densities, even for rows so far out that their squares overflow, or swamp the differences."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ... import _kernels
from ..._inputs.arrays import Array
from ..._kernels import PANEL
from ...typing import Floats, Integers
from .densities import LOG_ROOT_TWO_PI, LOG_UNDERFLOW
from .packed import MixedDensities, columns_of

FAR = -(2.0**20)  # below this, rounding in a log density starts to show in the posterior (2e-10)
_LARGEST_EXPONENT = 480  # of a scaled z, so that sums of products of two stay finite
_NEAR = 64  # standard deviations from every class's mean, within which a cell cannot make its row far


class Square(NamedTuple):
    """A term -z^2 / 2 of some rows' log weights, with z = (x - centre) / width."""

    x: Floats  # (n,), NaN in a row that has no such term
    centre: Floats  # (K, n)
    width: Floats  # (K, n)

    def exponent(self) -> Integers:
        """For each row, the power of two by which to divide its z."""
        _, of_distance = np.frexp(np.nan_to_num(self.x / 2 - self.centre / 2))
        _, of_width = np.frexp(self.width)
        return np.maximum(of_distance - of_width - _LARGEST_EXPONENT, 0).max(axis=0)

    def excess(self, best: Integers, exponent: Integers) -> Floats:
        """(K, n): each class's z^2 / 2 less that of the row's `best` class, divided by 4^exponent.

        That is (z_k - z_best)(z_k + z_best) / 2, whose first factor is formed without subtracting large numbers.
        """
        x, centre, width = self
        every_row = np.arange(len(x))
        best_centre = centre[best, every_row]
        best_width = width[best, every_row]
        z = (np.ldexp(x, -exponent) - np.ldexp(best_centre, -exponent)) / best_width
        difference = z * ((best_width - width) / width) + np.ldexp(best_centre - centre, -exponent) / width
        return np.where(np.isnan(x), 0, difference * (z + difference / 2))


def relative_to_best(rest: Floats, squares: list[Square]) -> Floats:
    """The (K, n) log weights ``rest - sum(z^2) / 2``, less the best class's squares."""
    exponents = [square.exponent() for square in squares]
    largest = np.max(exponents, axis=0) if squares else 0
    best = rest.argmax(axis=0)
    for _ in rest:  # each pass moves to a likelier class, until there is none
        excess = np.zeros(rest.shape)
        scaled_excess = np.zeros(rest.shape)  # settles inf - inf between columns
        for square, exponent in zip(squares, exponents):
            term = square.excess(best, exponent)
            excess += np.ldexp(term, 2 * exponent)
            scaled_excess += np.ldexp(term, 2 * (exponent - largest))
        logs = rest - np.where(np.isnan(excess), np.ldexp(scaled_excess, 2 * largest), excess)
        logs[rest == -np.inf] = -np.inf
        if np.array_equal(logs.argmax(axis=0), best):
            break
        best = logs.argmax(axis=0)
    return np.minimum(logs, np.finfo(np.float64).max)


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
