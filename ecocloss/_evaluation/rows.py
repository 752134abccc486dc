"""The rows of one call: checked once, and then mapped to an array or reduced to a measure's result.

One block is just a call of the step. More blocks, threads, a path and Dask's chunks are loops round that same call.
"""

import copy
from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._inputs.arrays import Array, is_masked
from .._inputs.columns import Column
from .._inputs.tables import labels_and_weights
from .._running.blocks import Run
from .._running.chunks import Chunks, is_lazy, rows_are_known, stand_in
from .measures import Measure
from .outputs import Output
from .probabilities import CellRange, cell_range, joined_range, refuse_as_decisions
from .scores import Scores


class Rows(NamedTuple):
    """A call's data, labels and weights, checked. Each can be sliced by row.

    If some are Dask collections, `lazy` holds them all by name, and the rest have no rows but show the shapes.
    """

    data: Any  # a path's (L, n, m) array is held as (n, L, m)
    path: tuple[int, ...] = ()  # (L,) if the results are for each point of a regularisation path
    labels: Column | None = None
    weights: Column | None = None
    lazy: dict[str, Any] | None = None


def read_rows(scores: Scores, data: Any, *labelling: Any, is_whole: bool = True) -> Rows:
    """The `labelling` is nothing, or the labels and the weights: each a column, the `Name` of one, or None.

    Only the whole of a call's scores can show that they are probabilities.
    """
    if is_lazy(data) or (labelling and any(map(is_lazy, labelling))):
        return _read_lazily(scores, data, *labelling)
    checked = scores.read(data)
    if scores.suspect_from and is_whole:
        refuse_as_decisions(cell_range(checked), scores.suspect_from)
    path = (len(scores.points),) if scores.points else ()
    if isinstance(checked, np.ndarray) and checked.ndim == 3:
        path = checked.shape[:1]
        checked = checked.swapaxes(0, 1)
    if not labelling:
        return Rows(checked, path)
    y, weights = labelling
    labels, weights = labels_and_weights(data, y, weights, len(checked), (scores.name, scores.label_name))
    return Rows(checked, path, labels, weights)


def _points(scores: Scores, block: Any) -> Iterable[tuple[Scores, Any]]:
    """The scores and the block at each point of a path, which is a model's or the data's own."""
    if scores.points:
        return [(point, block) for point in scores.points]
    return [(scores, layer) for layer in block.swapaxes(0, 1)]


def map_rows(output: Output, scores: Scores, rows: Rows, run: Run, out: Array | None = None) -> Any:
    """The output of every row: an array of shape (*path, n, *tail), which is `out` if that is given."""
    data, path, labels, _, lazy = rows
    if lazy:
        return _map_chunks(output, scores, rows, run, out)
    n = len(data)
    size = n if n == 1 else scores.block_size(data, output.labels_only)
    arguments = (data,) if labels is None else (data, labels)
    if out is not None:
        _check_out(out, (*path, n, *output.tail), output.dtype, scores.width, data)
    if 0 < n <= size and not path and run.progress is None:
        return output.step(scores, *arguments) if out is None else _fill(out, output, scores, *arguments)

    result = np.empty((*path, n, *output.tail), output.dtype) if out is None else out

    def work(block_rows: slice) -> None:
        block, *own_labels = (each[block_rows] for each in arguments)
        points = zip(result, _points(scores, block)) if path else [(result, (scores, block))]
        for layer, (point, own) in points:
            _fill(layer[block_rows], output, point, own, *own_labels)

    for _ in run.blocks(work, n, size):
        pass
    return result


def _fill(out: Array, output: Output, scores: Scores, *block: Any) -> Array:
    if not output.takes_out:
        out[...] = output.step(scores, *block)
    elif out.dtype == output.dtype and out.flags.aligned:
        output.step(scores, *block, np.asarray(out))
    else:
        with np.errstate(all="ignore"):  # float32 may overflow
            out[...] = output.step(scores, *block)
    return out


def _check_out(out: Any, shape: tuple[int, ...], dtype: Any, n_classes: int, data: Array) -> None:
    if type(out) is not np.ndarray and (not isinstance(out, np.ndarray) or is_masked(out)):
        raise TypeError(f"out must be a NumPy array, got {type(out).__name__}")
    if out.shape != shape:
        raise ValueError(f"out must have the result's shape, {shape}; got {out.shape}")
    kind = out.dtype.kind
    if dtype is np.float64 and (kind != "f" or out.itemsize not in (4, 8)):
        raise TypeError(f"out must be float64 or float32, got {out.dtype}")
    if dtype is np.intp and (kind not in "iu" or n_classes > 1 << (8 * out.itemsize - (kind == "i"))):
        raise TypeError(f"out must have an integer type that holds {n_classes - 1}, got {out.dtype}")
    broadcast = 0 in out.strides and out.size and any(size > 1 and not step for size, step in zip(shape, out.strides))
    if broadcast or not out.flags.writeable:
        raise ValueError("out must be writeable, with a place of its own for each result; it is read-only or broadcast")
    if np.shares_memory(out, data):
        raise ValueError("out overlaps the scores, which it would overwrite before they are read")


class EachPoint(list[Any]):
    """A summary for each point of a path."""

    def merge(self, other: "EachPoint") -> None:
        for total, part in zip(self, other):
            total.merge(part)


def measure_rows(measure: Measure, scores: Scores, rows: Rows, run: Run) -> Any:
    """The measure's result, such as a mean loss or a confusion matrix; with a leading axis for a path."""
    summary = summarise(measure, scores, rows, run)
    return measure.result_of_path(summary) if rows.path else measure.result(summary)


def summarise(measure: Measure, scores: Scores, rows: Rows, run: Run) -> Any:
    """The measure's summary of all the rows, or for a path an `EachPoint` of them."""
    data, path, labels, weights, lazy = rows
    if lazy:
        return _summarise_chunks(measure, scores, lazy, run)
    assert labels is not None
    n = len(data)
    size = scores.block_size(data, measure.loss.reads == "labels")
    if not n or (n <= size and run.progress is None):
        return _summarise_block(measure, scores, path, data, labels, weights)

    def work(own: slice) -> Any:
        return _summarise_block(measure, scores, path, data[own], labels[own], weights and weights[own])

    return merged(run.blocks(work, n, size))


def _summarise_block(
    measure: Measure, scores: Scores, path: tuple[int, ...], block: Any, labels: Column, weights: Column | None
) -> Any:
    truth, numbers = measure.labelling(labels, weights)
    if not path:
        return measure.summary(measure.outcomes(scores, block, truth, numbers))
    return EachPoint(measure.summary(measure.outcomes(*point, truth, numbers)) for point in _points(scores, block))


def merged(summaries: Iterable[Any]) -> Any:
    """The first summary, with the others merged into it in their order."""
    rest = iter(summaries)
    total = next(rest)
    for summary in rest:
        total.merge(summary)
        del summary  # with many classes it is large, and the next would be made beside it
    return total


# Dask. Each chunk is an ordinary call on rows in memory.


def _read_lazily(scores: Scores, *arguments: Any) -> Rows:
    try:
        rows = read_rows(scores, *(stand_in(each, rows=False) for each in arguments), is_whole=False)
    except ValueError:
        if all(map(rows_are_known, arguments)):  # the same complaint, with the true shapes
            read_rows(scores, *(stand_in(each, rows=True) for each in arguments), is_whole=False)
        raise
    return rows._replace(lazy=dict(zip([scores.name, scores.label_name, "sample_weight"], arguments)))


def _chunks_of(lazy: dict[str, Any], run: Run) -> Chunks:
    if run.progress is not None:
        raise ValueError("progress cannot follow Dask collections; use Dask's own ProgressBar or dashboard")
    return Chunks(**lazy)


def _map_chunks(output: Output, scores: Scores, rows: Rows, run: Run, out: Array | None) -> Any:
    """The result is lazy, so each chunk is checked for probabilities along with only a few others."""
    assert rows.lazy is not None
    if out is not None:
        raise TypeError("out cannot take a lazy result; leave it out, and use dask.array.store")
    chunks = _chunks_of(rows.lazy, run)
    sampled = chunks.sample(partial(_range_of_chunk, scores)) if scores.suspect_from else []
    without_rows = np.empty((*rows.path, 0, *output.tail), output.dtype)
    return chunks.map(partial(_map_chunk, output, scores, run), without_rows, len(rows.path), sampled)


def _range_of_chunk(scores: Scores, data: Any, *labelling: Any) -> CellRange:
    return cell_range(scores.read(data)) if scores.suspect_from else joined_range([])


def _map_chunk(output: Output, scores: Scores, run: Run, sampled: list[CellRange], *chunk: Any) -> Array:
    if scores.suspect_from:
        own = _range_of_chunk(scores, *chunk)
        refuse_as_decisions(joined_range(sampled if own in sampled else [own, *sampled]), scores.suspect_from)
    return map_rows(output, scores, read_rows(scores, *chunk, is_whole=False), run)


def _summarise_chunks(measure: Measure, scores: Scores, lazy: dict[str, Any], run: Run) -> Any:
    if measure.loss.function is not None:
        raise TypeError("a callable loss_fun needs all the scores at once, so it cannot take Dask collections")
    chunks = _chunks_of(lazy, run)
    if measure.keeps_rows:
        chunks.require_fixed_order()
    seen, summary = chunks.reduce(partial(_summarise_chunk, measure, scores, run), _merged_chunks)
    if scores.suspect_from:
        refuse_as_decisions(seen, scores.suspect_from)
    return summary


def _summarise_chunk(measure: Measure, scores: Scores, run: Run, *chunk: Any) -> tuple[CellRange, Any]:
    return _range_of_chunk(scores, *chunk), summarise(measure, scores, read_rows(scores, *chunk, is_whole=False), run)


def _merged_chunks(parts: Iterable[tuple[CellRange, Any]]) -> tuple[CellRange, Any]:
    ranges, (first, *others) = zip(*parts)
    return joined_range(ranges), merged([copy.deepcopy(first), *others])  # Dask may run a task again on its inputs
