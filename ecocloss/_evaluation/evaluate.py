"""Drive `Scores` through the rows: to an array with a value for each, or to one weighted mean.

A caller supplies `bind`, which makes a `Batch` from data in memory. It is called once, or, for Dask
collections, once for each chunk, so it must pickle.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .._inputs.arrays import Array, Codes, Floats
from .._inputs.columns import as_column
from .._inputs.labels import Classes
from .._inputs.weights import check_weights
from .._kernels import NO_CLASS
from .._running.blocks import Run
from .._running.chunks import Chunks, is_lazy, rows_are_known, stand_in
from .measures import LossFunction, Measure, merge_into, merged, new_tally
from .scores import Batch, Block, Scores, refuse_unanswered, true_scores

Bind = Callable[..., Batch]


def fill(
    scores: Scores, run: Run, write: Callable[[Block, Array], object], *tail: int, dtype: Any = np.float64
) -> Array:
    """An array of shape (*path, n, *tail), each block of it filled by ``write(block, out)``."""
    out = np.empty((*scores.path, scores.n_rows, *tail), dtype)

    def work(rows: slice) -> None:
        for point, layer in enumerate(out if scores.path else [out]):
            write(Block(rows, point), layer[rows])

    run.blocks(work, scores.n_rows, scores.block_size)
    scores.finish()
    return out


def per_row(compute: Callable[[Batch, Run], Array], bind: Bind, run: Run, **data: Any) -> Any:
    """``compute(bind(*data))``, which is lazy if any of the data is."""
    if not any(map(is_lazy, data.values())):
        return compute(bind(*data.values()), run)
    sample = _sample(bind, run, data)
    return Chunks(**data).map(partial(_on_chunk, compute, bind, run), compute(sample, run), len(sample.scores.path))


def all_values(batch: Batch, run: Run) -> Array:
    return fill(batch.scores, run, batch.scores.write, batch.scores.n_classes)


def choices(
    choose: Callable[[Block], Codes], scores: Scores, run: Run, fallback: int | None, labels: Array | None = None
) -> Array:
    """Each row's class number or label. A row that no class claims goes to `fallback`."""

    def write(block: Block, out: Array) -> None:
        chosen = choose(block)
        if chosen.min() < 0:
            refuse_unanswered(chosen, fallback is not None)
            chosen[chosen == NO_CLASS] = fallback or 0
        out[:] = chosen if labels is None else labels.take(chosen)

    return fill(scores, run, write, dtype=np.intp if labels is None else labels.dtype)


def margins(bind: Bind, run: Run, classes: Any, **data: Any) -> Any:
    lazy = any(map(is_lazy, data.values()))
    batch = _sample(bind, run, data) if lazy else bind(*data.values())
    compute = partial(_margins, _settle_classes(classes, batch, data if lazy else None))
    return per_row(compute, bind, run, **data) if lazy else compute(batch, run)


def average(
    bind: Bind, run: Run, function: str | LossFunction, classes: Any, prior: Any, cost: Any, **data: Any
) -> Any:
    """A loss or the edge: a float, or (L,) for a path."""
    lazy = any(map(is_lazy, data.values()))
    if lazy and callable(function):
        raise TypeError("a callable loss_fun needs all the scores at once, so it cannot take Dask collections")
    batch = _sample(bind, run, data) if lazy else bind(*data.values())
    measure = Measure(function, _settle_classes(classes, batch, data if lazy else None), prior, cost)
    if callable(function):
        results = _custom(measure, batch, run)
    elif lazy:
        sums = Chunks(**data).reduce(partial(_on_chunk, partial(tally, measure), bind, run), merged)
        results = list(map(measure.result, sums))
    else:
        results = list(map(measure.result, tally(measure, batch, run)))
    return np.array(results) if batch.scores.path else results[0]


def tally(measure: Measure, batch: Batch, run: Run) -> Floats:
    """The (L, K, 4) per-class sums of a batch, with L = 1 if there is no path."""
    scores = batch.scores
    shape = (*(scores.path or (1,)), scores.n_classes)

    def work(rows: slice) -> Floats:
        truth, weights = _truth_and_weights(batch, measure.classes, rows)
        sums = new_tally(*shape)
        for point, layer in enumerate(sums):
            measure.add(layer, scores, Block(rows, point), truth, weights)
        return sums

    total = new_tally(*shape)
    run.blocks(work, scores.n_rows, scores.block_size, partial(merge_into, total))
    scores.finish()
    return total


def _truth_and_weights(batch: Batch, classes: Classes, rows: slice) -> tuple[Codes, Floats | None]:
    assert batch.labels is not None
    weights = None if batch.weights is None else np.ascontiguousarray(batch.weights.numbers(rows), np.float64)
    return classes.encode(batch.labels, rows), weights


def _margins(classes: Classes, batch: Batch, run: Run) -> Array:
    def write(block: Block, out: Array) -> None:
        truth, _ = _truth_and_weights(batch, classes, block.rows)
        out[:] = true_scores(batch.scores.values(block), truth, margin=True)

    return fill(batch.scores, run, write)


def _custom(measure: Measure, batch: Batch, run: Run) -> list[float]:
    scores = batch.scores
    truth, weights = _truth_and_weights(batch, measure.classes, slice(None))
    if weights is not None:
        check_weights(weights)

    def write(block: Block, out: Array) -> None:
        out[:], chosen = scores.values_and_best(block)
        measure.check_answers(chosen, scores, truth[block.rows], None if weights is None else weights[block.rows])

    values = fill(scores, run, write, scores.n_classes)
    return [measure.custom_result(layer, truth, weights) for layer in (values if scores.path else [values])]


def _settle_classes(classes: Any, batch: Batch, lazy_data: dict[str, Any] | None) -> Classes:
    """The given classes, or else the K labels present. `encode` finds any more than K."""
    K, labels = batch.scores.n_classes, batch.labels
    if classes is not None:
        return classes if isinstance(classes, Classes) else Classes(classes, K)
    assert labels is not None
    y = None if lazy_data is None else lazy_data[labels.name]
    if is_lazy(y):
        found, order = Chunks(y_true=y).reduce(partial(_labels_present, K), _union)
    else:
        found, order = _labels_present(K, labels if y is None else y)
    if not found:  # nothing to match: margins are NaN, and a loss says that no row has any weight
        return Classes(range(K))
    return Classes.infer(found, order, K, labels.name)


def _labels_present(enough: int, y: Any) -> tuple[list[Any], list[Any] | None]:
    column = as_column(y, "y_true")
    return column.distinct(enough), column.order


def _union(parts: list[tuple[list[Any], list[Any] | None]]) -> tuple[list[Any], list[Any] | None]:
    found = list(dict.fromkeys(label for labels, _ in parts for label in labels))
    orders = [order for _, order in parts if order is not None]
    return found, next((order for order in orders if set(found) <= set(order)), None)


def _sample(bind: Bind, run: Run, data: dict[str, Any]) -> Batch:
    """A batch of no rows, which shows the shapes and meets every check that needs no data."""
    if run.progress:
        raise ValueError("progress cannot follow Dask collections; use Dask's own ProgressBar or dashboard")
    try:
        return bind(*(stand_in(value, rows=False) for value in data.values()))
    except ValueError as error:
        if not all(map(rows_are_known, data.values())):
            raise
        problem = error
    bind(*(stand_in(value, rows=True) for value in data.values()))  # the same complaint, with the true shapes
    raise problem


def _on_chunk(compute: Callable[[Batch, Run], Array], bind: Bind, run: Run, *data: Any) -> Array:
    return compute(bind(*data), run)
