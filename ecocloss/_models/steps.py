"""Steps in front of a model: choosing columns, and principal components."""

from typing import Any

import numpy as np

from .._inputs.arrays import Array, rows_with_gaps
from .._inputs.checks import RowError, integer, listing
from .._inputs.parameters import indices, parameter, shaped
from .._inputs.tables import Table
from ..typing import Floats
from .predictors import Step


class ColumnSelection(Step):
    """Some columns out of more. X may have all of them, or just those that are kept.

    Parameters
    ----------
    kept : list of int
        Their places from 0, in the order in which they are passed on.
    n_columns : int
        How many there are to choose from.
    """

    kept: Array
    n_columns: int

    def __init__(self, kept: Any, n_columns: int) -> None:
        n_columns = integer(n_columns, "n_columns")
        kept = indices(kept, "kept", n_columns)
        if not 0 < len(set(kept.tolist())) == len(kept) < n_columns:
            raise ValueError(f"kept must be some of the {n_columns} columns, once each; got {listing(kept.tolist())}")
        self._set(kept=kept, n_columns=n_columns)

    def apply(self, table: Table) -> Floats:
        if table.n_columns == len(self.kept):
            return _finite_or_missing(table, np.arange(table.n_columns))
        if table.n_columns != self.n_columns:
            raise ValueError(
                f"X must have the {len(self.kept)} predictors, or all the {self.n_columns} columns that they were "
                f"chosen from; got shape {(table.n_rows, table.n_columns)}"
            )
        ascending, places = np.unique(self.kept, return_inverse=True)
        return _finite_or_missing(table, ascending)[:, places]


class PrincipalComponents(Step):
    """``(x - centre) @ coef``. A row with a missing cell has every component missing.

    Parameters
    ----------
    centre : (p,) array
    coef : (p, k) array
    """

    centre: Floats
    coef: Floats

    def __init__(self, centre: Any, coef: Any) -> None:
        coef = parameter(coef, "coef")
        if coef.ndim != 2 or not coef.size:
            raise ValueError(f"coef must be a non-empty matrix with a component in each column, got shape {coef.shape}")
        self._set(centre=shaped(centre, "centre", coef.shape[:1]), coef=coef)

    @np.errstate(all="ignore")
    def apply(self, table: Table) -> Floats:
        if table.n_columns != len(self.centre):
            raise ValueError(f"the components are of {len(self.centre)} columns, and X has {table.n_columns}")
        numbers = _finite_or_missing(table, np.arange(table.n_columns))
        components: Floats
        if table.sparse:
            components = numbers @ self.coef - self.centre @ self.coef
        else:  # centred first, so that data with a large offset keeps its digits
            components = (numbers - self.centre) @ self.coef
        if not np.isfinite(components).all():
            incomplete = rows_with_gaps(numbers)
            overflowing = ~incomplete & ~np.isfinite(components).all(axis=1)
            if overflowing.any():
                raise RowError(int(overflowing.argmax()), "X is too large for this model: a component overflows")
            components[incomplete] = np.nan
        return components


def _finite_or_missing(table: Table, columns: Array) -> Floats:
    """Some ascending columns. They are checked here, where a bad one can still be named."""
    numbers: Floats = table.numbers(columns)
    table.check_numbers(numbers, columns)
    return numbers
