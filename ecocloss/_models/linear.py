"""Scoring all the linear learners of a model with one matrix product."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._inputs.arrays import Array, Floats, is_sparse, parameter, require, rows_with_gaps
from .._inputs.checks import RowError, logger
from .._inputs.labels import Levels
from .._inputs.tables import Table
from .._inputs.weights import shares
from .._stored import Stored
from .learners import LinearLearner
from .training import TrainingSet


class Encoding(Stored):
    """How p predictors become the numbers that linear learners read.

    Attributes
    ----------
    levels : tuple of p
        A categorical predictor's levels, each of which becomes a 0/1 column; None for a numeric one.
    fill : (p,) array
        What stands for a missing number. NaN marks a column that was empty in training, and is ignored.
    omit : bool
        Whether a row with a missing cell scores NaN instead.
    """

    levels: tuple[Array | None, ...]
    fill: Floats
    omit: bool
    width: int
    _lookups: dict[int, Levels]
    _numeric: list[int]
    _starts: Array

    def __init__(self, levels: Sequence[Any], fill: Any, omit: bool) -> None:
        fill = parameter(fill, "fill", finite=False)
        lookups = {j: Levels(values) for j, values in enumerate(levels) if values is not None}
        starts = np.cumsum([0, *(1 if values is None else len(values) for values in levels)])
        self._set(
            levels=tuple(lookups[j].values if j in lookups else None for j in range(len(levels))),
            fill=fill,
            omit=omit,
            width=int(starts[-1]),
            _lookups=lookups,
            _starts=starts,
            _numeric=[j for j in np.flatnonzero(~np.isnan(fill)).tolist() if j not in lookups],
        )

    @classmethod
    def plain(cls, n_columns: int) -> "Encoding":
        return cls([None] * n_columns, np.zeros(n_columns), omit=True)

    def encode(self, table: Table, rows: slice) -> tuple[Any, Array | None, float]:
        """The coded rows, which of them are to score NaN (if any), and a bound on their size."""
        numbers = table.numbers(rows, self._numeric)
        if table.sparse and self._lookups:
            raise TypeError("X must be dense, since some predictors are categorical; got a sparse matrix")
        if table.sparse and len(self._numeric) < self.width:
            numbers = numbers.toarray()
        cells = numbers.data if is_sparse(numbers) else numbers
        peak = max(cells.max(initial=1), -cells.min(initial=-1))
        incomplete = None
        if not peak < np.inf:
            table.check_numbers(numbers, self._numeric)
            fill = self.fill[self._numeric]
            incomplete = rows_with_gaps(numbers)
            if is_sparse(numbers):
                cells = numbers.data = np.where(np.isnan(cells), fill[numbers.indices], cells)
            else:
                cells = numbers = np.where(np.isnan(cells), fill, cells)
            peak = np.abs(cells).max(initial=1)
        if len(self._numeric) == self.width:
            return numbers, incomplete if self.omit else None, float(peak)

        coded = np.zeros((len(numbers), self.width))
        coded[:, self._starts[self._numeric]] = numbers
        incomplete = np.zeros(len(coded), bool) if incomplete is None else incomplete
        for j, levels in self._lookups.items():
            codes = levels.encode(table.column(j), rows)
            known = np.flatnonzero(codes >= 0)
            coded[known, self._starts[j] + codes[known]] = 1
            incomplete |= codes == Levels.MISSING
        return coded, incomplete if self.omit else None, float(peak)


def fit_encoding(data: TrainingSet, omit: bool, max_range: float) -> Encoding:
    """Learn the levels and the means of the rows that count."""
    categorical = data.table.categorical()
    numeric = [j for j, is_categorical in enumerate(categorical) if not is_categorical]
    levels = [data.levels(j)[0] if is_categorical else None for j, is_categorical in enumerate(categorical)]
    levels = [values if values is not None and len(values) else None for values in levels]
    numbers = data.numbers(numeric)
    numbers = numbers.toarray() if is_sparse(numbers) else numbers
    present, v = ~np.isnan(numbers), shares(data.weights)
    fill = np.full(len(levels), np.nan)
    with np.errstate(all="ignore"):
        if (wide := np.fmax.reduce(numbers) - np.fmin.reduce(numbers) > max_range).any():
            name = data.table.name(numeric[wide.argmax()])
            raise ValueError(f"{name} of X spans more than {max_range:g}, which is too much to fit; rescale it")
        first = numbers[present.argmax(axis=0), np.arange(len(numeric))]  # so that a constant's mean is exact
        fill[numeric] = first + v @ np.where(present, numbers - first, 0) / (v @ present)
    logger.debug(
        "dummy-coding %d predictors and ignoring %d empty ones", sum(categorical), np.isnan(fill[numeric]).sum()
    )
    return Encoding(levels, fill, omit)


class LinearBank(Stored):
    """B linear learners. `coef` is (B, p) or (L, B, p), and `mean` and `scale` are (B, p)."""

    score_types = ("decision",)
    coef: Floats
    intercept: Floats
    mean: Floats
    scale: Floats
    encoding: Encoding
    _centre: Floats
    _weights: Floats  # (L, p + 1, B): the last row is the intercept
    _gain: float

    def __init__(self, coef: Any, intercept: Any, mean: Any, scale: Any, encoding: Encoding) -> None:
        coef = parameter(coef, "coef")
        intercept = _shaped(intercept, "intercept", coef.shape[:-1])
        mean, scale = _shaped(mean, "mean", coef.shape[-2:]), _shaped(scale, "scale", coef.shape[-2:])
        require(scale >= 0, scale, "scale", "non-negative")
        scale = parameter(np.where(scale == 0, 1, scale), "scale")  # MATLAB's Sigma is 0 for a constant column
        with np.errstate(all="ignore"):
            # Data with a large offset keeps its digits only if it is centred before the product. With the
            # mean nearest to 0, |centre - mean| <= 2 |mean|, so no learner loses more than its own rounding.
            centre = mean[np.abs(mean).argmin(axis=0), np.arange(mean.shape[1])]
            slopes = (coef / scale).reshape(-1, *mean.shape)
            offsets = intercept + ((centre - mean) * slopes).sum(axis=-1)
            weights = np.concatenate([slopes, offsets[..., None]], axis=-1).transpose(0, 2, 1).copy()
            gain = float(np.abs(weights).sum(axis=1).max())
        self._set(
            coef=coef,
            intercept=intercept,
            mean=mean,
            scale=scale,
            encoding=encoding,
            _centre=centre,
            _weights=weights,
            _gain=gain,
        )

    @classmethod
    def of(cls, learners: Sequence[LinearLearner], encoding: Encoding) -> "LinearBank":
        return cls(
            np.stack([learner.coef for learner in learners], axis=-2),
            np.stack([learner.intercept for learner in learners], axis=-1),
            [learner.mean for learner in learners],
            [learner.scale for learner in learners],
            encoding,
        )

    @property
    def path(self) -> tuple[int, ...]:
        return self.coef.shape[:-2]

    @property
    def learners(self) -> tuple[LinearLearner, ...]:
        return tuple(map(LinearLearner, np.moveaxis(self.coef, -2, 0), self.intercept.T, self.mean, self.scale))

    @np.errstate(all="ignore")
    def scores(self, table: Table, rows: slice, point: int, score_type: str) -> Floats:
        coded, incomplete, peak = self.encoding.encode(table, rows)
        weights = self._weights[point]
        if is_sparse(coded):
            scores = coded @ weights[:-1] + (weights[-1] - self._centre @ weights[:-1])
        else:
            centred = np.empty((len(coded), len(weights)))
            np.subtract(coded, self._centre, out=centred[:, :-1])
            centred[:, -1] = 1
            scores = centred @ weights
        if not peak * self._gain < 1e300 and not (finite := np.isfinite(scores).all(axis=1)).all():
            raise RowError(int(finite.argmin()), "X is too large for this model: a linear score overflows")
        if incomplete is not None:
            scores[incomplete] = np.nan
        return scores


def _shaped(value: Any, name: str, shape: tuple[int, ...]) -> Floats:
    array = parameter(value, name)
    if array.shape != shape[len(shape) - array.ndim :]:
        shorter = f" or {shape[1:]}" if len(shape) > 1 else ""
        hint = "; its transpose would fit" if array.shape[::-1] == shape else ""
        raise ValueError(f"{name} must have shape {shape}{shorter}, got {array.shape}{hint}")
    return parameter(np.broadcast_to(array, shape), name)
