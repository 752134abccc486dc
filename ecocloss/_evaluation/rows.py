"""The rows of one call, mapped to an array or reduced to a mean. Only here does it matter whether they are lazy."""

import copy
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from .._inputs.arrays import Array, is_masked
from .._inputs.columns import as_column, column_of_length
from .._inputs.labels import Classes
from .._inputs.naming import class_order, classes_named
from .._inputs.tables import labels_and_weights
from .._running.blocks import Run
from .._running.chunks import Chunks, is_lazy, rows_are_known, stand_in
from ..typing import Floats
from .measure import Measure
from .ranking import how_many
from .scores import Block, Scorer, Source, true_scores
from .tally import Tally

Write = Callable[[Any, Block, Array], object]
_Found = tuple[list[Any], list[Any], list[Any] | None]  # labels in rows with weight, in any row, and their type's order


def rows_of(scorer: Scorer, run: Run, data: Any, *labelling: Any) -> "Rows":
    """`labelling` is the labels and then perhaps the weights, each a column or a `Name`."""
    if any(map(is_lazy, (data, *labelling))):
        return LazyRows(scorer, run, data, *labelling)
    rows = Rows(scorer, run, data, *labelling)
    scorer.judge(scorer.doubt(rows.source))
    return rows


class Rows:
    """Data in memory, with the scorer that reads it."""

    out: Array | None = None

    def __init__(self, scorer: Scorer, run: Run, data: Any, *labelling: Any) -> None:
        self.scorer, self.run, self.source = scorer, run, scorer.open(data)
        if labelling:
            y, weights = (*labelling, None)[:2]
            y, weights = labels_and_weights(data, y, weights, self.source.n_rows, (scorer.name, scorer.label_name))
            self.source = self.source._replace(labels=y, weights=weights)

    def into(self, out: Array | None) -> "Rows":
        """These rows, whose `map` is to fill the caller's array. Their data must be an array too."""
        self.out = out
        return self

    def map(self, write: Write, *tail: int, dtype: Any = np.float64) -> Array:
        """An array of shape (*path, n, *tail), each block of it filled by ``write(scorer, block, out)``."""
        source = self.source
        shape = (*source.path, source.n_rows, *tail)
        out = np.empty(shape, dtype) if self.out is None else _checked(self.out, shape, dtype, source)

        def work(rows: slice) -> None:
            for point, layer in enumerate(out if source.path else [out]):
                write(self.scorer, Block(source, rows, point), layer[rows])

        for _ in self.run.blocks(work, source.n_rows, source.block_size):
            pass
        return out

    def for_labels(self) -> "Rows":
        """These rows, from now on in the blocks that suit work on the best classes alone."""
        if self.source.label_block_size:
            self.source = self.source._replace(block_size=self.source.label_block_size)
        return self

    def values(self) -> Floats:
        return self.map(_write_values, self.source.n_classes)

    def labels(self, labels: Array | None = None) -> Array:
        """The predicted classes, as numbers or `labels`."""
        return self.for_labels().map(partial(_write_labels, labels), dtype=np.intp if labels is None else labels.dtype)

    def top(self, k: int, labels: Array | None = None) -> tuple[Array, Floats]:
        """The (n, k) best classes, as numbers or `labels`, and their values."""
        pair = [("class", np.intp if labels is None else labels.dtype), ("value", np.float64)]
        both = self.for_labels().map(partial(_write_top, labels), how_many(k, self.source.n_classes, "k"), dtype=pair)
        return both["class"].copy(), both["value"].copy()

    def margins(self, classes: Classes) -> Floats:
        return self.map(partial(_write_margins, classes))

    def mean(self, measure: Measure) -> Any:
        """The weighted mean: a float, or (L,) for a path."""
        source = self.source
        if measure.loss.function is None:
            results = list(
                map(measure.result, (self.for_labels() if measure.loss.reads == "labels" else self).tally(measure))
            )
        else:
            values = self.map(measure.write_scores, source.n_classes)
            everything = Block(source, slice(0, source.n_rows))
            results = [measure.call_function(everything, layer) for layer in (values if source.path else [values])]
        return np.array(results) if source.path else results[0]

    def tally(self, measure: Measure) -> list[Tally]:
        """A tally for each point of the path, or just one."""
        source = self.source
        totals = [measure.empty() for _ in range(*source.path or (1,))]
        for parts in self.run.blocks(partial(measure.tally, self.scorer, source), source.n_rows, source.block_size):
            merge_each(totals, parts)
        return totals

    def classes(self, given: Classes | None, names: list[Any] | None, what: str) -> Classes:
        """The `given` classes; or the `names` of the argument `what`, if they name the labels; or the K labels."""
        K = self.source.n_classes
        if given is not None:
            return given.of_length(K)
        weighted, found, order = self.labels_present()
        found = weighted if len(weighted) >= K else found
        if not found:  # nothing to match: margins are NaN, and a loss says that no row has any weight
            return Classes(range(K))
        if named := classes_named(names, found):
            return Classes(named)
        inferred = Classes.infer(found, order, K, self.scorer.label_name)
        class_order(names, inferred.index, what)  # refuses names that are nearly the labels
        return inferred

    def labels_present(self) -> _Found:
        return _labels_present(self.source.n_classes, self.source.labels, self.source.weights)


class LazyRows(Rows):
    """Data of which some is in Dask collections. Its `source` has no rows, but shows the shapes."""

    def __init__(self, scorer: Scorer, run: Run, *arguments: Any) -> None:
        if run.progress:
            raise ValueError("progress cannot follow Dask collections; use Dask's own ProgressBar or dashboard")
        self.arguments = dict(zip((scorer.name, scorer.label_name, "sample_weight"), arguments))
        try:
            super().__init__(scorer, run, *(stand_in(value, rows=False) for value in arguments))
        except ValueError:
            if all(map(rows_are_known, arguments)):  # the same complaint, with the true shapes
                Rows(scorer, run, *(stand_in(value, rows=True) for value in arguments))
            raise

    def map(self, write: Write, *tail: int, dtype: Any = np.float64) -> Any:
        """Lazy, so each chunk is judged along with only a few others."""
        if self.out is not None:
            raise TypeError("out cannot take a lazy result; leave it out, and use dask.array.store")
        chunks = Chunks(**self.arguments)
        doubts = chunks.sample(partial(_doubt, self.scorer)) if self.scorer.may_doubt else []
        work = partial(_fill_chunk, self.scorer, self.run, write, tail, dtype)
        return chunks.map(work, super().map(write, *tail, dtype=dtype), len(self.source.path), doubts)

    def mean(self, measure: Measure) -> Any:
        if measure.loss.function is not None:
            raise TypeError("a callable loss_fun needs all the scores at once, so it cannot take Dask collections")
        return super().mean(measure)

    def tally(self, measure: Measure) -> list[Tally]:
        doubt, totals = Chunks(**self.arguments).reduce(partial(_tally_chunk, self.scorer, self.run, measure), _merged)
        self.scorer.judge(doubt)
        return totals

    def labels_present(self) -> _Found:
        work, (_, *labelling) = partial(_labels_present, self.source.n_classes), self.arguments.items()
        if any(is_lazy(value) for _, value in labelling):
            return Chunks(**dict(labelling)).reduce(work, _union)
        return work(*dict(labelling).values())


def _checked(out: Any, shape: tuple[int, ...], dtype: Any, source: Source) -> Array:
    if not isinstance(out, np.ndarray) or is_masked(out):
        raise TypeError(f"out must be a NumPy array, got {type(out).__name__}")
    if out.shape != shape:
        raise ValueError(f"out must have the result's shape, {shape}; got {out.shape}")
    if dtype is np.float64 and (out.dtype.kind != "f" or out.itemsize not in (4, 8)):
        raise TypeError(f"out must be float64 or float32, got {out.dtype}")
    if dtype is np.intp and (out.dtype.kind not in "iu" or np.iinfo(out.dtype).max < source.n_classes - 1):
        raise TypeError(f"out must have an integer type that holds {source.n_classes - 1}, got {out.dtype}")
    if not out.flags.writeable or any(size > 1 and not stride for size, stride in zip(shape, out.strides) if out.size):
        raise ValueError("out must be writeable, with a place of its own for each result; it is read-only or broadcast")
    if np.shares_memory(out, source.data):
        raise ValueError("out overlaps the scores, which it would overwrite before they are read")
    return out


def _write_values(scorer: Scorer, block: Block, out: Floats) -> None:
    if out.dtype == np.float64 and out.flags.aligned:
        scorer.write(block, np.asarray(out))
    else:
        with np.errstate(all="ignore"):
            out[:] = scorer.values(block)


def _write_labels(labels: Array | None, scorer: Scorer, block: Block, out: Array) -> None:
    chosen = scorer.answered(scorer.predicted(block))
    out[:] = chosen if labels is None else labels.take(chosen)


def _write_top(labels: Array | None, scorer: Scorer, block: Block, out: Array) -> None:
    classes, out["value"] = scorer.top(block, out.shape[1])
    out["class"] = classes if labels is None else labels.take(classes)


def _write_margins(classes: Classes, scorer: Scorer, block: Block, out: Floats) -> None:
    out[:] = true_scores(scorer.values(block), classes.encode(block.source.labels, block.rows), margin=True)


def merge_each(totals: list[Tally], parts: list[Tally]) -> None:
    for total, part in zip(totals, parts):
        total.merge(part)


def _labels_present(enough: int, y: Any, weights: Any = None) -> _Found:
    labels = as_column(y, "y_true")
    found = labels.distinct(enough)
    weighted = (
        found
        if weights is None
        else labels.distinct(enough, column_of_length(weights, "sample_weight", len(labels), "y_true"))
    )
    return weighted, found, labels.order


def _union(parts: list[_Found]) -> _Found:
    weighted, found = (list(dict.fromkeys(label for part in parts for label in part[i] or ())) for i in (0, 1))
    return weighted, found, next((order for *_, order in parts if order and set(found) <= set(order)), None)


def _doubt(scorer: Scorer, data: Any, *_: Any) -> float:
    return scorer.doubt(scorer.open(data))


def _fill_chunk(
    scorer: Scorer, run: Run, write: Write, tail: tuple[int, ...], dtype: Any, doubts: list[float], *arguments: Any
) -> Array:
    rows = Rows(scorer, run, *arguments)
    own, others = scorer.doubt(rows.source), sum(doubts)
    scorer.judge(min(own + others, max(own, others)))  # the others may include this chunk, so it is not added twice
    return rows.map(write, *tail, dtype=dtype)


def _tally_chunk(scorer: Scorer, run: Run, measure: Measure, *arguments: Any) -> tuple[float, list[Tally]]:
    rows = Rows(scorer, run, *arguments)
    return scorer.doubt(rows.source), rows.tally(measure)


def _merged(parts: Iterable[tuple[float, list[Tally]]]) -> tuple[float, list[Tally]]:
    doubts, (first, *others) = zip(*parts)
    totals = copy.deepcopy(first)  # Dask may run a task again, so its inputs stay as they are
    for other in others:
        merge_each(totals, other)
    return sum(doubts), totals
