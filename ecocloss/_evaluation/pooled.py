"""Rows of which each part has class scores of its own, as in cross-validation."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from .._inputs.arrays import Array
from .._inputs.checks import RowError
from .._inputs.columns import Column
from .._running.blocks import Run
from ..typing import Floats, Integers
from .measure import Measure
from .rows import Labelling, Rows, Write, merge_each
from .scores import ClassScores
from .tally import NoWeightError, Tally

T = TypeVar("T")


class PooledRows(Rows):
    """Part i is `data[i]`, read by `scores[i]`, and holds the rows `places[i]` of the whole."""

    def __init__(
        self,
        scores: Sequence[ClassScores],
        run: Run,
        data: Sequence[Any],
        places: Sequence[Integers],
        labels: Array,
        weights: Floats | None,
    ) -> None:
        self.run = run
        self.places = places
        self.parts = [
            Rows(own, Run(), X, Labelling(labels[rows], None if weights is None else weights[rows]))
            for own, X, rows in zip(scores, data, places)
        ]
        self.source = self.parts[0].source._replace(
            n_rows=len(labels),
            labels=Column(labels, "y"),
            weights=None if weights is None else Column(weights, "sample_weight"),
        )

    def _each(self, work: Callable[[int], T]) -> Iterator[T]:
        """The results of `work` on each part's number. A `RowError` counts the rows of the whole."""

        def part(turn: slice) -> T:
            try:
                return work(turn.start)
            except RowError as error:
                row, problem = error.args
                raise RowError(self.places[turn.start][row], problem) from None

        return self.run.blocks(part, len(self.parts), 1, "fold")

    def map(self, write: Write, *tail: int, dtype: Any = np.float64) -> Array:
        out = np.empty((*self.source.path, self.source.n_rows, *tail), dtype)
        row_axis = len(self.source.path)
        results = self._each(lambda i: self.parts[i].map(write, *tail, dtype=dtype))
        for rows, values in zip(self.places, results, strict=True):
            out.swapaxes(0, row_axis)[rows] = values.swapaxes(0, row_axis)
        return out

    def tally(self, measure: Measure) -> list[Tally]:
        totals = [measure.empty() for _ in range(self.source.n_points)]
        for parts in self._each(lambda i: self.parts[i].tally(measure)):
            merge_each(totals, parts)
        return totals

    def in_order(self, values: Array) -> Array:
        ordered = np.empty_like(values)
        ordered[..., np.concatenate(self.places)] = values
        return ordered

    def means(self, measures: Sequence[Measure]) -> Floats:
        """Each part's own mean, on the last axis; NaN for a part without any weight."""

        def mean(i: int) -> Any:
            try:
                return self.parts[i].measured(measures[i])
            except NoWeightError:
                return np.full(self.source.path, np.nan)

        return np.stack(list(self._each(mean)), axis=-1)
