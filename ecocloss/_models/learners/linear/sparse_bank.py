"""Linear learners of sparse data, which hold only the coefficients that are not 0."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ...._inputs.arrays import Array, is_sparse
from ...._inputs.checks import flag, integer
from ...._inputs.parameters import divisors, indices, parameter, shaped
from ...._inputs.tables import Table
from ...._kernels import scalar
from ...._running.blocks import block_rows
from ...._stored import replaced
from ....typing import Floats, Integers
from ..bank import Bank, path_of, refuse_overflow
from .linear_bank import LinearLearner


class SparseLinearLearner(LinearLearner):
    """A `LinearLearner` that makes its `coef`, `mean` and `scale` each time they are asked for.

    `values`, `means` and `scales` are their entries in the `columns`. The others are 0, 0 and 1.
    """

    n_predictors: int
    columns: Array
    values: Floats
    means: Floats
    scales: Floats

    def __init__(self, n_predictors: int, columns: Any, values: Any, intercept: Any, means: Any, scales: Any) -> None:
        columns = indices(columns, "columns", integer(n_predictors, "n_predictors"))
        path = np.shape(intercept)[:1]
        self._set(
            n_predictors=int(n_predictors),
            columns=columns,
            values=shaped(values, "values", (*path, len(columns))),
            intercept=shaped(intercept, "intercept", path)[()],
            means=shaped(means, "means", columns.shape, ()),
            scales=divisors(scales, "scales", columns.shape, ()),
        )

    @property
    def coef(self) -> Floats:  # type: ignore[override]
        return self._dense(self.values, 0)

    @property
    def mean(self) -> Floats:  # type: ignore[override]
        return self._dense(self.means, 0)

    @property
    def scale(self) -> Floats:  # type: ignore[override]
        return self._dense(self.scales, 1)

    def _dense(self, entries: Floats, others: float) -> Floats:
        array = np.full((*entries.shape[:-1], self.n_predictors), others, np.float64)
        array[..., self.columns] = entries
        array.flags.writeable = False
        return array


class SparseLinearBank(Bank):
    """B linear learners, whose coefficients lie end to end.

    Attributes
    ----------
    columns : (u,) array
        The ascending columns of X that had a cell in training.
    fill, omit
        As for `Encoding`, with `fill` for those columns.
    starts : (B + 1,) array
        Learner j has the entries from ``starts[j]`` to ``starts[j + 1]`` of the next four.
    places : (m,) array
        Each entry's place in `columns`.
    coef : (m,) or (L, m) array
    mean, scale : (m,) arrays, or None without standardisation
    intercept : (B,) or (L, B) array
    """

    kind = "linear"
    n_predictors: int
    columns: Array
    fill: Floats
    omit: bool
    starts: Integers
    places: Array
    coef: Floats
    intercept: Floats
    mean: Floats | None
    scale: Floats | None

    def __init__(
        self,
        n_predictors: int,
        columns: Any,
        fill: Any,
        omit: bool,
        starts: Any,
        places: Any,
        coef: Any,
        intercept: Any,
        mean: Any = None,
        scale: Any = None,
    ) -> None:
        columns = indices(columns, "columns", integer(n_predictors, "n_predictors")).astype(np.intp)
        fill = parameter(fill, "fill", finite=False)
        if (columns[1:] <= columns[:-1]).any() or fill.shape != columns.shape or np.isinf(fill).any():
            raise ValueError("columns must ascend, and fill must have a finite or missing entry for each")
        places = indices(places, "places", len(columns))
        starts = indices(starts, "starts", len(places) + 1).astype(np.intp)
        if len(starts) < 2 or starts[0] != 0 or starts[-1] != len(places) or (np.diff(starts) < 0).any():
            raise ValueError(f"starts must rise from 0 to {len(places)}, with an entry for each learner and one more")
        if (mean is None) != (scale is None):
            raise ValueError("mean and scale must be given together")
        path = path_of(intercept)
        starts.flags.writeable = columns.flags.writeable = False
        self._set(
            n_predictors=int(n_predictors),
            columns=columns,
            fill=fill,
            omit=flag(omit, "omit"),
            starts=starts,
            places=places,
            coef=shaped(coef, "coef", (*path, len(places))),
            intercept=shaped(intercept, "intercept", (*path, len(starts) - 1)),
            mean=None if mean is None else shaped(mean, "mean", places.shape),
            scale=None if scale is None else divisors(scale, "scale", places.shape),
            path=path,
            n_learners=len(starts) - 1,
        )

    def learners(self) -> tuple[LinearLearner, ...]:
        return tuple(
            SparseLinearLearner(
                self.n_predictors,
                self.columns[self.places[own]],
                self.coef[..., own],
                self.intercept[..., j],
                means=0 if self.mean is None else self.mean[own],
                scales=1 if self.scale is None else self.scale[own],
            )
            for j, own in enumerate(map(slice, self.starts[:-1], self.starts[1:]))
        )

    def select(self, point: int) -> Bank:
        return replaced(self, coef=self.coef[point], intercept=self.intercept[point])

    def coded_predictors(self, names: Sequence[Any]) -> tuple[str, ...]:
        return tuple(map(str, names))

    def block_size(self, table: Table, width: float, score_type: str | None) -> int:
        return block_rows(width)

    @cached_property
    @np.errstate(all="ignore")
    def _weights(self) -> list[tuple[scalar.SparseRows, Floats]]:
        """For each point of the path: the (u, B) slopes on the columns as they come, and the scores of a row of 0s."""
        places = self.places.astype(np.int32)
        weights = []
        for coef, intercept in zip(np.atleast_2d(self.coef), np.atleast_2d(self.intercept)):
            slopes = coef if self.scale is None else coef / self.scale
            if self.mean is not None:
                shifts = scalar.SparseRows(self.starts, places, slopes * self.mean, len(self.columns))
                intercept = intercept - shifts @ np.ones(len(self.columns))
            weights.append((scalar.SparseRows(self.starts, places, slopes, len(self.columns)).transposed(), intercept))
        return weights

    def scores(self, table: Table, point: int, score_type: str | None) -> Floats:
        X, incomplete = self._read(table)
        slopes, intercept = self._weights[point]
        scores = np.tile(intercept, (X.shape[0], 1))
        X.add_product(slopes, scores)
        refuse_overflow(scores, self.kind)
        if self.omit:
            scores[incomplete] = np.nan
        return scores

    def _read(self, table: Table) -> tuple[scalar.SparseRows, Integers]:
        """The cells of dense or sparse rows in the `columns`, with their gaps filled; and the rows that had gaps."""
        block = table.numbers()
        table.check_numbers(block, range(table.n_columns))
        n = block.shape[0]
        if is_sparse(block):
            row = np.repeat(np.arange(n), np.diff(block.indptr))
            column = block.indices
            cells = block.data
        else:
            row, column = block.nonzero()
            cells = block[row, column].astype(np.float64)

        # Any other column was all 0 in training, so it has no coefficient, and its mean is 0.
        place = self.columns.searchsorted(column)
        known = place < len(self.columns)
        known[known] = self.columns[place[known]] == column[known]
        gaps = np.flatnonzero(np.isnan(cells))
        if len(gaps):
            fill = np.append(self.fill, 0)[np.where(known[gaps], place[gaps], -1)]
            cells = cells.copy()
            cells[gaps] = np.nan_to_num(fill)
            gaps = gaps[~np.isnan(fill)]  # a column that was empty in training is ignored
        indptr = np.append(0, np.bincount(row[known], minlength=n).cumsum())
        return scalar.SparseRows(indptr, place[known].astype(np.int32), cells[known], len(self.columns)), row[gaps]
