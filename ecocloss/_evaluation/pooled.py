"""Rows of which each part has a scorer of its own, as in cross-validation."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from .._inputs.arrays import Array
from .._inputs.checks import RowError
from .._inputs.columns import Column
from .._running.blocks import Run
from ..typing import Floats, Integers
from .measure import Measure
from .rows import Rows, Write, merge_each
from .scores import Scorer
from .tally import NoWeightError, Tally

T = TypeVar("T")


class PooledRows(Rows):
    """Part i is `data[i]`, scored by `scorers[i]`, and holds the rows `places[i]` of the whole."""

    def __init__(
        self,
        scorers: Sequence[Scorer],
        run: Run,
        data: Sequence[Any],
        places: Sequence[Integers],
        labels: Array,
        weights: Floats | None,
    ) -> None:
        self.run, self.places = run, places
        self.parts = [
            Rows(scorer, Run(), X, labels[rows], None if weights is None else weights[rows])
            for scorer, X, rows in zip(scorers, data, places)
        ]
        self.source = self.parts[0].source._replace(
            n_rows=len(labels),
            labels=Column(labels, "y"),
            weights=None if weights is None else Column(weights, "sample_weight"),
        )

    def _each(self, work: Callable[[int], T]) -> Iterator[T]:
        def part(turn: slice) -> T:
            try:
                return work(turn.start)
            except RowError as error:
                raise RowError(self.places[turn.start][error.args[0]], error.args[1]) from None

        return self.run.blocks(part, len(self.parts), 1, "fold")

    def map(self, write: Write, *tail: int, dtype: Any = np.float64) -> Array:
        out = np.empty((*self.source.path, self.source.n_rows, *tail), dtype)
        for i, values in enumerate(self._each(lambda i: self.parts[i].map(write, *tail, dtype=dtype))):
            out[(slice(None),) * len(self.source.path) + (self.places[i],)] = values
        return out

    def tally(self, measure: Measure) -> list[Tally]:
        totals = [measure.empty() for _ in range(*self.source.path or (1,))]
        for parts in self._each(lambda i: self.parts[i].tally(measure)):
            merge_each(totals, parts)
        return totals

    def means(self, measures: Sequence[Measure]) -> Floats:
        """Each part's own mean, on the last axis; NaN for a part without any weight."""

        def mean(i: int) -> Any:
            try:
                return self.parts[i].mean(measures[i])
            except NoWeightError:
                return np.full(self.source.path, np.nan)

        return np.stack(list(self._each(mean)), axis=-1)
