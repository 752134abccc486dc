"""Linear learners of sparse data, which hold only the coefficients that are not 0."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ...._inputs.arrays import Array
from ...._inputs.checks import flag, integer
from ...._inputs.parameters import divisors, indices, parameter, shaped
from ...._inputs.tables import Table
from ...._kernels import scalar
from ...._running.blocks import block_rows
from ...._stored import replaced
from ....typing import Floats, Integers
from ...products import sparse_product
from ..bank import Bank, path_of, refuse_overflow
from .linear_bank import LinearLearner

# A column gets a dense row of slopes unless the learners number more than _DENSE_ANYWAY, and _DENSE_A_SLOPE for each
# slope that it has. That is about where the two take the same time, and it bounds the memory.
_DENSE_ANYWAY = 80
_DENSE_A_SLOPE = 6
_SMALL_LOOKUP = 1 << 22  # columns of X, whose table of 16 MB is worth making for any model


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


class _Entries(NamedTuple):
    """The arrays of CSR rows, without SciPy."""

    indptr: Array
    indices: Array
    data: Array


class _Slopes(NamedTuple):
    """The learners at one point of the path, for the columns in order of rank."""

    dense: Floats  # (d + 1, B): those of the first d, and a row of 0s for the rest
    thin: scalar.SparseRows  # (u + 1, B): those of the rest
    at_zero: Floats  # the scores of a row of 0s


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
    def _ranks(self) -> tuple[Array, int]:
        """The `columns` renumbered with the dense ones first, and then u for any other; and how many are dense."""
        n_slopes = np.bincount(self.places, minlength=len(self.columns))
        is_dense = (n_slopes > 0) & (self.n_learners <= _DENSE_ANYWAY + _DENSE_A_SLOPE * n_slopes)
        ranks = np.arange(len(n_slopes) + 1, dtype=np.uint32)
        ranks[np.argsort(~is_dense, kind="stable")] = np.arange(len(n_slopes))
        return ranks, int(is_dense.sum())

    @cached_property
    def _rank_by_column(self) -> Array:
        ranks, _ = self._ranks
        lookup = np.full(self.n_predictors, ranks[-1])
        lookup[self.columns] = ranks[:-1]
        return lookup

    @cached_property
    @np.errstate(all="ignore")
    def _slopes(self) -> list[_Slopes]:
        """For each point of the path, on the columns as they come."""
        ranks, n_dense = self._ranks
        u = len(self.columns)
        rank = ranks.view(np.int32).take(self.places)
        points = []
        for coef, at_zero in zip(np.atleast_2d(self.coef), np.atleast_2d(self.intercept)):
            slopes = coef if self.scale is None else coef / self.scale
            if self.mean is not None:
                at_zero = at_zero - scalar.SparseRows(self.starts, rank, slopes * self.mean, u) @ np.ones(u)
            by_rank = scalar.SparseRows(self.starts, rank, slopes, u + 1).transposed()
            points.append(_Slopes(*_parted(by_rank, n_dense), at_zero))
        return points

    def scores(self, table: Table, point: int, score_type: str | None) -> Floats:
        X = table.matrix if table.sparse else _entries_of(table.numbers())
        scores, finite = self._product(X, point)
        if finite:  # a missing or infinite cell would have shown
            return scores
        table.check_numbers(table.numbers(), range(table.n_columns))
        gaps = np.flatnonzero(np.isnan(X.data))
        fill = np.append(self.fill, 0)[self._places_of(X.indices[gaps])]  # any other column was all 0 in training
        cells = X.data.astype(np.float64)
        cells[gaps] = np.nan_to_num(fill)
        scores, _ = self._product(_Entries(X.indptr, X.indices, cells), point)
        refuse_overflow(scores, self.kind)
        if self.omit:
            gaps = gaps[~np.isnan(fill)]  # a column that was empty in training is ignored
            scores[X.indptr.searchsorted(gaps, side="right") - 1] = np.nan
        return scores

    def _product(self, X: Any, point: int) -> tuple[Floats, bool]:
        """The scores of CSR rows, and whether they are all finite."""
        dense, thin, at_zero = self._slopes[point]
        if 0 < self.n_predictors <= max(_SMALL_LOOKUP, 4 * len(self.places)):
            ranks = self._rank_by_column
        else:  # the table would outweigh the model
            ranks, _ = self._ranks
            X = _Entries(X.indptr, self._places_of(X.indices), X.data)
        scores, finite = sparse_product(X, dense, at_zero, ranks)
        if not len(thin.data):
            return scores, finite
        cells = np.ascontiguousarray(X.data, np.float64)
        ranked = scalar.SparseRows(X.indptr.astype(np.intp), ranks.take(X.indices).view(np.int32), cells, thin.shape[0])
        ranked.add_product(thin, scores)
        return scores, bool(np.isfinite(scores).all())

    def _places_of(self, columns: Array) -> Integers:
        """Where some columns of X stand among the `columns`, or u for those that are not there."""
        places = self.columns.searchsorted(columns)
        known = places < len(self.columns)
        known[known] = self.columns[places[known]] == columns[known]
        return np.where(known, places, len(self.columns))


def _parted(rows: scalar.SparseRows, n_dense: int) -> tuple[Floats, scalar.SparseRows]:
    """The first rows as an array, with a row of 0s after them; and all the rows with those emptied."""
    n, width = rows.shape
    dense = np.zeros((n_dense + 1, width))
    first_rows = scalar.SparseRows(np.arange(n_dense + 1), np.arange(n_dense, dtype=np.int32), np.ones(n_dense), n)
    first_rows.add_product(rows, dense[:-1])
    cut = rows.indptr[n_dense]
    return dense, scalar.SparseRows(
        np.maximum(rows.indptr - cut, 0), rows.indices[cut:].copy(), rows.data[cut:].copy(), width
    )


def _entries_of(block: Floats) -> _Entries:
    rows, columns = block.nonzero()
    return _Entries(rows.searchsorted(np.arange(len(block) + 1)), columns, block[rows, columns])
