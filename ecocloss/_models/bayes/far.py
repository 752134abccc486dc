"""Comparing the classes for rows so far out that their squared distances overflow, or swamp the differences."""

from typing import NamedTuple

import numpy as np

from ...typing import Floats, Integers

FAR = -(2.0**20)  # below this, rounding in a log density starts to show in the posterior (2e-10)
_LARGEST_EXPONENT = 480  # of a scaled z, so that sums of products of two stay finite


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
