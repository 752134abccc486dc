"""The classes of a call whose caller lists none, from its labels. Labels that could be read two ways are refused."""

from collections.abc import Collection
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._inputs.arrays import is_missing
from .._inputs.checks import listing
from .._inputs.columns import Column, as_column, column_of_length, holds_integers
from .._inputs.labels import Classes, as_classes, cannot_infer, classes_in, ignore_marks, in_order, label_array
from .._inputs.naming import class_order, classes_named
from .._inputs.spelling import both, normal_form
from .._running.chunks import Chunks, is_lazy
from .rows import Rows
from .tally import NoWeightError

_HIGHEST_CLASS_NUMBER = 50  # a batch may lack most classes, so any labels below this may be class numbers
SAMPLED_FROM = 1 << 16  # rows, of which the sample is then an eighth at most
_ROW_NUMBERS = ("index", "id", "level_0", "Unnamed: 0")  # what pandas and its users call a column of them
_TELLING_ROWS = 8  # fewer may be one class off by chance
_RUNS = 16  # spread over the rows, which may be sorted
_RUN_ROWS = 1 << 9  # with which a label of one row in a thousand is seldom missed
_INTO_LABELS = (
    "Turn the predictions into labels, as classify does when it is given classes; "
    "or, if they are labels already, pass classes= with every label"
)


class _Present(NamedTuple):
    """The distinct labels of an argument, or enough of them to tell the classes."""

    weighted: list[Any]  # in rows of some weight
    anywhere: list[Any]
    order: list[Any] | None  # of the labels' categorical type


def _labels_in(name: str, y: Any, weights: Any = None, enough: int | None = None) -> _Present:
    """Those of the argument `name`, wherever its rows are. Reading stops once there are `enough`."""
    if is_lazy(y) or is_lazy(weights):
        return Chunks(**{name: y, "sample_weight": weights}).reduce(partial(_labels_in, name, enough=enough), _joined)
    labels = as_column(y, name)
    anywhere = labels.distinct(enough)
    if weights is None:
        return _Present(anywhere, anywhere, labels.order)
    column = column_of_length(weights, "sample_weight", len(labels), name)
    return _Present(labels.distinct(enough, column), anywhere, labels.order)


def _joined(parts: list[_Present]) -> _Present:
    weighted = list(dict.fromkeys(label for part in parts for label in part.weighted))
    anywhere = list(dict.fromkeys(label for part in parts for label in part.anywhere))
    orders = (part.order for part in parts if part.order and set(anywhere) <= set(part.order))
    return _Present(weighted, anywhere, next(orders, None))


# For scores, whose columns say how many classes there are


def classes_of_scores(rows: Rows, K: int, names: list[Any] | None, what: str) -> Classes:
    """The `names` of the argument `what`, if they name the labels; or else the K sorted labels."""
    if not names and rows.weights is None and rows.labels is not None and _are_class_numbers(rows.labels, K):
        return classes_in(range(K), "inferred")
    y_true, weights = (rows.lazy["y_true"], rows.lazy["sample_weight"]) if rows.lazy else (rows.labels, rows.weights)
    present = _labels_in("y_true", y_true, weights, K)
    found = present.weighted if len(present.weighted) >= K else present.anywhere
    if not found:  # nothing to match: margins are NaN, and a loss says that no row has any weight
        return as_classes(range(K))
    if names and (named := classes_named(names, found)):
        _refuse_row_numbers(named, found, what)
        return as_classes(named)

    labels = in_order(found, None, "y_true")
    if len(labels) != K:
        raise ValueError(cannot_infer("y_true", f"holds {len(labels)} distinct labels, {listing(labels)}", K))
    if marks := ignore_marks(labels, K):
        raise ValueError(
            f"y_true holds {marks[0]!r} beside class numbers, so it looks like a mark for rows to ignore. Pass "
            f"classes=range({K}) and give those rows a sample_weight of 0; or, if it is a class, pass "
            "classes= with the label of each class in order"
        )
    if present.order is not None and (own := in_order(labels, present.order, "y_true")) != labels:
        raise ValueError(
            cannot_infer("y_true", f"is a categorical whose order, {listing(own)}, is not the sorted one", K)
        )
    class_order(names, labels, what)  # refuses names that are nearly the labels
    return Classes(label_array(labels), "inferred")


def _refuse_row_numbers(names: list[Any], labels: list[Any], what: str) -> None:
    """A name that no row has is a class that this batch lacks, unless it is that of an index."""
    for name in set(names).difference(labels):
        if normal_form(name) in map(normal_form, _ROW_NUMBERS):
            raise ValueError(
                f"{what} has a column {name!r}, which is no label and looks like the rows' numbers. Leave it out "
                "(itertuples has index=False); or, if it is a class, pass classes="
            )


def _are_class_numbers(labels: Column, K: int) -> bool:
    """The usual case, in which nothing can be read two ways."""
    return holds_integers(labels.values) and labels.distinct(K) == list(range(K))


# For predicted labels, whose classes are the sorted labels of both arguments


def classes_of_labels(y_true: Any, y_score: Any, weights: Any, order_matters: bool) -> Classes:
    """There may be only one."""
    of_truth = _labels_in("y_true", y_true)
    labels = _union(of_truth, _labels_in("y_score", y_score), y_true, weights, order_matters)
    if len(labels) > len(of_truth.anywhere) and not (is_lazy(y_true) or is_lazy(y_score)):
        _refuse_shift(as_column(y_true, "y_true").values, as_column(y_score, "y_score").values)
    return Classes(label_array(labels))


def classes_of_sample(y_true: Column, y_score: Column, weights: Any, order_matters: bool) -> Classes:
    """Those of a few rows. Any other label then raises an error, even in a row that does not count."""
    return Classes(label_array(_union(_sample(y_true), _sample(y_score), y_true, weights, order_matters)), "sampled")


def _sample(column: Column) -> _Present:
    starts = np.linspace(0, max(len(column) - _RUN_ROWS, 0), _RUNS).astype(int).tolist()
    found = dict.fromkeys(label for start in starts for label in column[start : start + _RUN_ROWS].factorize()[1])
    labels = [label for label in found if not is_missing(label)]
    return _Present(labels, labels, column.order)


def _union(of_truth: _Present, of_predictions: _Present, y_true: Any, weights: Any, order_matters: bool) -> list[Any]:
    if not of_truth.anywhere:
        raise NoWeightError("no row has any weight: y_true holds no label")
    true = set(of_truth.anywhere)
    # A float that is no true label is more likely a score. It is left out here, and refused with its row.
    only_predicted = [label for label in of_predictions.anywhere if not (label in true or isinstance(label, float))]
    never_predicted = true.difference(of_predictions.anywhere)
    _refuse_other_spellings(only_predicted, never_predicted)

    labels = in_order([*of_truth.anywhere, *only_predicted], None, "y_true, with y_score,")
    _refuse_marks(labels, never_predicted, y_true, weights)
    if true.union(only_predicted).issuperset(of_predictions.anywhere):
        _refuse_other_names(true, set(of_predictions.anywhere))
    if order_matters:
        _refuse_other_order(labels, of_truth.order, "y_true")
        _refuse_other_order(labels, of_predictions.order, "y_score")
    return labels


def _refuse_other_spellings(only_predicted: list[Any], never_predicted: Collection[Any]) -> None:
    """Every row of such a class would count as an error."""
    if not only_predicted:
        return
    by_normal_form = {normal_form(label): label for label in never_predicted}
    for label in only_predicted:
        if normal_form(label) in by_normal_form:
            spellings = both(label, by_normal_form[normal_form(label)], "where y_true has")
            raise ValueError(
                f"y_score holds {spellings}. Write them alike; or, if they are different classes, list both in classes="
            )


def _refuse_other_names(true: set[Any], predicted: set[Any]) -> None:
    """Predictions that call the classes something else, such as the columns of an argmax, would all be errors."""
    if predicted <= true:
        return
    from_zero = set(range(len(true)))
    from_one = set(range(1, len(true) + 1))
    if predicted.isdisjoint(true):
        problem = "shares no value with"
    elif set(map(normal_form, predicted)) <= from_zero or (true == from_zero and predicted in (from_one, {-1, 1})):
        problem = "looks like the classes numbered in another way than in"
    else:
        return
    raise ValueError(
        f"y_score, which holds {listing(in_order(predicted, None, 'y_score'))}, {problem} y_true, which holds "
        f"{listing(in_order(true, None, 'y_true'))}. {_INTO_LABELS}"
    )


def _refuse_shift(truth: Any, predicted: Any) -> None:
    """In a batch that lacks a class, only the rows show that one side counts from 0 and the other from 1."""
    if not (holds_integers(truth) and holds_integers(predicted) and len(truth) == len(predicted) >= _TELLING_ROWS):
        return
    for higher, lower in (truth, predicted), (predicted, truth):
        if higher.min() > 0 and 2 * np.count_nonzero(higher - 1 == lower) > len(truth):
            raise ValueError(
                "y_score is one off y_true in most rows, so it looks like the classes numbered in another way. "
                + _INTO_LABELS
            )


def _refuse_marks(labels: list[Any], never_predicted: Collection[Any], y_true: Any, weights: Any) -> None:
    """A mark for rows to ignore, beside class numbers, would count as a class that is always missed."""
    for mark in ignore_marks(labels, max(len(labels), _HIGHEST_CLASS_NUMBER)):
        if mark in never_predicted and mark in _labels_in("y_true", y_true, weights).weighted:
            raise ValueError(
                f"y_true holds {mark} beside class numbers, so it looks like a mark for rows to ignore. Give those "
                "rows a sample_weight of 0; or, if it is a class, pass classes= with the label of each class"
            )


def _refuse_other_order(labels: list[Any], order: list[Any] | None, name: str) -> None:
    if order is None:
        return
    own = in_order(labels, order, name)
    if own != sorted(own, key={label: k for k, label in enumerate(labels)}.__getitem__):
        raise ValueError(
            f"{name} is a categorical whose order, {listing(own)}, is not the sorted one; "
            "pass classes= with the label of each class in order"
        )
