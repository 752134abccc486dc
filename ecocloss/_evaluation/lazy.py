"""Rows in Dask collections, and the one choice between those and rows in memory."""

import copy
from collections.abc import Iterable
from functools import partial, reduce
from typing import Any

import numpy as np

from .._inputs.arrays import Array
from .._running.blocks import Run
from .._running.chunks import Chunks, is_lazy, rows_are_known, stand_in
from .measure import Measure
from .rows import Labelling, LabelsPresent, Rows, Write, find_labels, merge_each
from .scores import ClassScores
from .source import Source
from .tally import Tally


def rows_of(scores: ClassScores, run: Run, data: Any, labelling: Labelling | None = None) -> Rows:
    """The rows of a call, wherever they are."""
    if is_lazy(data) or (labelling is not None and any(map(is_lazy, labelling))):
        return LazyRows(scores, run, data, labelling)
    rows = Rows(scores, run, data, labelling)
    if scores.guard:
        scores.guard.judge(scores.guard.evidence(rows.source))
    return rows


class LazyRows(Rows):
    """Data of which some is in Dask collections. Its `source` has no rows, but shows the shapes."""

    def __init__(self, scores: ClassScores, run: Run, data: Any, labelling: Labelling | None) -> None:
        if run.progress:
            raise ValueError("progress cannot follow Dask collections; use Dask's own ProgressBar or dashboard")
        # The arguments by name, as Chunks takes them.
        self.labelling = (
            {} if labelling is None else {scores.label_name: labelling.y, "sample_weight": labelling.weights}
        )
        self.arguments = {scores.name: data} | self.labelling
        try:
            super().__init__(scores, run, *_split([stand_in(each, rows=False) for each in self.arguments.values()]))
        except ValueError:
            if all(map(rows_are_known, self.arguments.values())):  # the same complaint, with the true shapes
                Rows(scores, run, *_split([stand_in(each, rows=True) for each in self.arguments.values()]))
            raise

    def map(self, write: Write, *tail: int, dtype: Any = np.float64) -> Any:
        """The result is lazy, so the guard judges each chunk along with only a few others."""
        if self.out is not None:
            raise TypeError("out cannot take a lazy result; leave it out, and use dask.array.store")
        chunks = Chunks(**self.arguments)
        sampled = chunks.sample(partial(_evidence_in_chunk, self.scores)) if self.scores.guard else []
        work = partial(_fill_chunk, self.scores, self.run, write, tail, dtype)
        without_rows = super().map(write, *tail, dtype=dtype)
        return chunks.map(work, without_rows, len(self.source.path), sampled)

    def measured(self, measure: Measure) -> Any:
        if measure.loss.function is not None:
            raise TypeError("a callable loss_fun needs all the scores at once, so it cannot take Dask collections")
        return super().measured(measure)

    def tally(self, measure: Measure) -> list[Tally]:
        work = partial(_tally_chunk, self.scores, self.run, measure)
        chunks = Chunks(**self.arguments)
        if measure.keeps_rows and any(chunks.shuffles.values()):
            raise ValueError(
                "these rows have no fixed order: a shuffle (also by merge, sort_values or set_index) may order them "
                "differently each time it runs. Call persist() on the frame after the shuffle, and use its result"
            )
        evidence, totals = chunks.reduce(work, _merged)
        _judge(self.scores, evidence)
        return totals

    def labels_present(self) -> LabelsPresent:
        return labels_in(self.scores.label_name, *self.labelling.values(), enough=self.source.n_classes)


def labels_in(name: str, y: Any, weights: Any = None, *, enough: int | None = None) -> LabelsPresent:
    """The labels of the argument `name`, wherever its rows are."""
    work = partial(find_labels, enough, name=name)
    if is_lazy(y) or is_lazy(weights):
        return Chunks(**{name: y, "sample_weight": weights}).reduce(work, _union)
    return work(y, weights)


def _split(arguments: Iterable[Any]) -> tuple[Any, Labelling | None]:
    """A chunk's arguments come in a row: the data, and then perhaps the labels and the weights."""
    data, *labelling = arguments
    return data, Labelling(*labelling) if labelling else None


def _evidence(scores: ClassScores, source: Source) -> Any:
    return scores.guard.evidence(source) if scores.guard else None


def _joined(evidence: Any) -> Any:
    return evidence[0] and reduce(type(evidence[0]).joined, evidence)


def _judge(scores: ClassScores, evidence: Any) -> None:
    if scores.guard:
        scores.guard.judge(evidence)


def _evidence_in_chunk(scores: ClassScores, data: Any, *labelling: Any) -> Any:
    return _evidence(scores, scores.open(data))


def _fill_chunk(
    scores: ClassScores, run: Run, write: Write, tail: tuple[int, ...], dtype: Any, sampled: list[Any], *chunk: Any
) -> Array:
    rows = Rows(scores, run, *_split(chunk))
    own = _evidence(scores, rows.source)
    _judge(scores, _joined(sampled if own in sampled else [own, *sampled]))
    return rows.map(write, *tail, dtype=dtype)


def _tally_chunk(scores: ClassScores, run: Run, measure: Measure, *chunk: Any) -> tuple[Any, list[Tally]]:
    rows = Rows(scores, run, *_split(chunk))
    return _evidence(scores, rows.source), rows.tally(measure)


def _merged(parts: Iterable[tuple[Any, list[Tally]]]) -> tuple[Any, list[Tally]]:
    evidence, tallies = zip(*parts)
    totals = copy.deepcopy(tallies[0])  # Dask may run a task again, so its inputs stay as they are
    for other in tallies[1:]:
        merge_each(totals, other)
    return _joined(evidence), totals


def _union(parts: list[LabelsPresent]) -> LabelsPresent:
    weighted = list(dict.fromkeys(label for part in parts for label in part.weighted))
    anywhere = list(dict.fromkeys(label for part in parts for label in part.anywhere))
    orders = (part.order for part in parts if part.order and set(anywhere) <= set(part.order))
    return LabelsPresent(weighted, anywhere, next(orders, None))
