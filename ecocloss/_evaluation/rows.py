"""The rows of one call, mapped to an array or reduced to a mean."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._inputs.arrays import Array, is_masked
from .._inputs.columns import as_column, column_of_length
from .._inputs.labels import Classes
from .._inputs.naming import class_order, classes_named
from .._inputs.tables import labels_and_weights
from .._running.blocks import Run
from ..typing import Floats, Integers
from .decisions import answered, predicted
from .measure import Measure
from .ranking import how_many
from .scores import ClassScores, true_scores
from .source import Block, Source
from .tally import Tally

# Fills its last argument with a block's results. The first is the class scores, of whatever kind it expects.
Write = Callable[[Any, Block, Array], object]


class Labelling(NamedTuple):
    """A call's labels and weights as they were given: each a column, or the `Name` of one."""

    y: Any
    weights: Any = None


class LabelsPresent(NamedTuple):
    """The distinct labels of a call, or enough of them to tell its classes."""

    weighted: list[Any]  # in rows of some weight
    anywhere: list[Any]
    order: list[Any] | None  # of the labels' categorical type


class Rows:
    """Data in memory, with the class scores that read it."""

    out: Array | None = None

    def __init__(self, scores: ClassScores, run: Run, data: Any, labelling: Labelling | None = None) -> None:
        self.scores = scores
        self.run = run
        self.source = scores.open(data)
        if labelling is not None:
            labels, weights = labels_and_weights(data, *labelling, self.source.n_rows, (scores.name, scores.label_name))
            self.source = self.source._replace(labels=labels, weights=weights)

    def into(self, out: Array | None) -> "Rows":
        """These rows, whose `map` is to fill the caller's array. Their data must be an array too."""
        self.out = out
        return self

    def map(self, write: Write, *tail: int, dtype: Any = np.float64) -> Array:
        """An array of shape (*path, n, *tail), each block of it filled by ``write(scores, block, out)``."""
        source = self.source
        shape = (*source.path, source.n_rows, *tail)
        out = np.empty(shape, dtype) if self.out is None else _checked(self.out, shape, dtype, source)

        def work(rows: slice) -> None:
            for point, layer in enumerate(out if source.path else [out]):
                write(self.scores, Block(source, rows, point), layer[rows])

        for _ in self.run.blocks(work, source.n_rows, source.block_size):
            pass
        return out

    def for_labels(self) -> "Rows":
        """These rows, from now on in the blocks that suit work on the best classes alone."""
        if self.source.label_block_size:
            self.source = self.source._replace(block_size=self.source.label_block_size)
        return self

    def suited_to(self, measure: Measure) -> "Rows":
        return self.for_labels() if measure.loss.reads == "labels" else self

    def in_order(self, values: Array) -> Array:
        """Values for each row, on the last axis, from the order in which `tally` met the rows to their own."""
        return values

    def values(self) -> Floats:
        return self.map(_write_values, self.source.n_classes)

    def predictions(self, labels: Array | None = None) -> Array:
        """The predicted classes, as numbers or as their `labels`."""
        dtype = np.intp if labels is None else labels.dtype
        return self.for_labels().map(partial(_write_predictions, labels), dtype=dtype)

    def top(self, k: int, labels: Array | None = None) -> tuple[Array, Floats]:
        """The (n, k) best classes, as numbers or as their `labels`, and their values."""
        k = how_many(k, self.source.n_classes, "k")
        pair = [("class", np.intp if labels is None else labels.dtype), ("value", np.float64)]
        both = self.for_labels().map(partial(_write_top, labels), k, dtype=pair)
        return both["class"].copy(), both["value"].copy()

    def margins(self, classes: Classes) -> Floats:
        return self.map(partial(_write_margins, classes))

    def measured(self, measure: Measure) -> Any:
        """The measure's result, such as a mean loss or a confusion matrix; with a leading axis for a path."""
        source = self.source
        if measure.loss.function is None:
            results = [measure.result(tally) for tally in self.suited_to(measure).tally(measure)]
        else:
            values = self.map(measure.write_scores, source.n_classes)
            everything = Block(source, slice(0, source.n_rows))
            results = [measure.call_function(everything, layer) for layer in (values if source.path else [values])]
        return np.array(results) if source.path else results[0]

    def tally(self, measure: Measure) -> list[Tally]:
        """A tally for each point of the path, or just one."""
        source = self.source
        totals = [measure.empty() for _ in range(source.n_points)]
        for parts in self.run.blocks(partial(measure.tally, self.scores, source), source.n_rows, source.block_size):
            merge_each(totals, parts)
            del parts  # with many classes they are large, and the next block's would be made beside them
        return totals

    def classes(self, given: Classes | None, names: list[Any] | None, what: str) -> Classes:
        """The `given` classes; or the `names` of the argument `what`, if they name the labels; or the K labels."""
        K = self.source.n_classes
        if given is not None:
            return given.of_length(K)
        present = self.labels_present()
        found = present.weighted if len(present.weighted) >= K else present.anywhere
        if not found:  # nothing to match: margins are NaN, and a loss says that no row has any weight
            return Classes(range(K))
        if named := classes_named(names, found):
            return Classes(named)
        inferred = Classes.infer(found, present.order, K, self.scores.label_name)
        class_order(names, inferred.index, what)  # refuses names that are nearly the labels
        return inferred

    def labels_present(self) -> LabelsPresent:
        return find_labels(self.source.n_classes, self.source.labels, self.source.weights)


def find_labels(enough: int | None, y: Any, weights: Any = None, *, name: str = "y_true") -> LabelsPresent:
    """The labels of the argument `name`. Reading stops once there are `enough`."""
    labels = as_column(y, name)
    anywhere = labels.distinct(enough)
    if weights is None:
        return LabelsPresent(anywhere, anywhere, labels.order)
    column = column_of_length(weights, "sample_weight", len(labels), name)
    return LabelsPresent(labels.distinct(enough, column), anywhere, labels.order)


def merge_each(totals: list[Tally], parts: list[Tally]) -> None:
    for total, part in zip(totals, parts):
        total.merge(part)


def _checked(out: Any, shape: tuple[int, ...], dtype: Any, source: Source) -> Array:
    if not isinstance(out, np.ndarray) or is_masked(out):
        raise TypeError(f"out must be a NumPy array, got {type(out).__name__}")
    if out.shape != shape:
        raise ValueError(f"out must have the result's shape, {shape}; got {out.shape}")
    if dtype is np.float64 and (out.dtype.kind != "f" or out.itemsize not in (4, 8)):
        raise TypeError(f"out must be float64 or float32, got {out.dtype}")
    if dtype is np.intp and (out.dtype.kind not in "iu" or np.iinfo(out.dtype).max < source.n_classes - 1):
        raise TypeError(f"out must have an integer type that holds {source.n_classes - 1}, got {out.dtype}")
    broadcast = out.size and any(size > 1 and not stride for size, stride in zip(shape, out.strides))
    if broadcast or not out.flags.writeable:
        raise ValueError("out must be writeable, with a place of its own for each result; it is read-only or broadcast")
    if np.shares_memory(out, source.data):
        raise ValueError("out overlaps the scores, which it would overwrite before they are read")
    return out


def _write_values(scores: ClassScores, block: Block, out: Floats) -> None:
    if out.dtype == np.float64 and out.flags.aligned:
        scores.write(block, np.asarray(out))
    else:
        with np.errstate(all="ignore"):
            out[:] = scores.values(block)


def _write_predictions(labels: Array | None, scores: ClassScores, block: Block, out: Array) -> None:
    out[:] = _named(answered(predicted(scores, block), scores.fallback), labels)


def _write_top(labels: Array | None, scores: ClassScores, block: Block, out: Array) -> None:
    classes, out["value"] = scores.top(block, out.shape[1])
    out["class"] = _named(classes, labels)


def _named(classes: Integers, labels: Array | None) -> Array:
    return classes if labels is None else labels.take(classes)


def _write_margins(classes: Classes, scores: ClassScores, block: Block, out: Floats) -> None:
    out[:] = true_scores(scores.values(block), classes.encode(block.labels, block.rows), margin=True)
