"""What a call gives for each row: its class, its scores, its best few classes or its margin."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._inputs.arrays import Array, least
from .._inputs.columns import Column
from .._inputs.labels import Classes
from ..typing import Floats, Integers
from .scores import Scores, how_many, least_cost, true_scores


class Output(NamedTuple):
    """``step(scores, block)`` gives an array of shape (n, *tail). If the rows have labels, it gets those too."""

    step: Callable[..., Array]
    tail: tuple[int, ...] = ()
    dtype: Any = np.float64
    labels_only: bool = False  # whether it needs only the best classes
    takes_out: bool = False  # whether the step may be offered an array of that dtype to fill


def predictions(labels: Array | None = None) -> Output:
    """The predicted classes, as numbers or as their `labels`."""
    return Output(partial(_predicted, labels), (), np.intp if labels is None else labels.dtype, True)


def _predicted(labels: Array | None, scores: Scores, block: Any) -> Array:
    chosen = scores.best(block) if scores.cost is None else least_cost(scores, block, scores.cost)
    if least(chosen) < 0:
        scores.answer(block, chosen)
    return chosen if labels is None else labels.take(chosen)


PREDICTED_NUMBERS = predictions()


def all_scores(width: int) -> Output:
    return Output(_values, (width,), takes_out=True)


def _values(scores: Scores, block: Any, out: Floats | None = None) -> Array:
    result = np.empty((len(block), scores.width)) if out is None else out
    values = scores.values(block, result)
    if values is not result:
        result[...] = values
    return result


def best_few(k: int, n_classes: int, labels: Array | None = None) -> Output:
    """(n, k) pairs of a class, as a number or as its label, and its score; `apart` splits them."""
    pair = np.dtype([("class", np.intp if labels is None else labels.dtype), ("value", np.float64)])
    k = how_many(k, n_classes, "k")
    return Output(partial(_top, k, labels, pair), (k,), pair, labels_only=True, takes_out=True)


def _top(k: int, labels: Array | None, pair: Any, scores: Scores, block: Any, out: Array | None = None) -> Array:
    pairs = np.empty((len(block), k), pair) if out is None else out
    classes, pairs["value"] = scores.top(block, k)
    pairs["class"] = classes if labels is None else labels.take(classes)
    return pairs


def apart(pairs: Array) -> tuple[Integers, Floats]:
    return pairs["class"].copy(), pairs["value"].copy()


def margins(classes: Classes) -> Output:
    return Output(partial(_margins, classes))


def _margins(classes: Classes, scores: Scores, block: Any, labels: Column) -> Floats:
    return true_scores(scores.values(block), classes.encode(labels), margin=True)
