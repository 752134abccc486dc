"""The classes of true and predicted labels when the caller lists none: the sorted union of both."""

from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any, TypeVar

from .._inputs.arrays import is_missing
from .._inputs.checks import listing
from .._inputs.columns import Column, as_column
from .._inputs.labels import UNKNOWN, ignore_marks, in_order, label_array
from .._inputs.quick_classes import QuickClasses
from .._inputs.spelling import both, gist
from .._running.chunks import is_lazy
from ..typing import Integers
from .lazy import labels_in
from .rows import Labelling, LabelsPresent
from .tally import NoWeightError

T = TypeVar("T")

_CLASS_NUMBERS = 50  # a batch may lack most classes, so any labels below this may be class numbers
_SAMPLED_FROM = 1 << 16  # rows
_RUNS = 16
_RUN_ROWS = 1 << 9


class _FoundClasses(QuickClasses):
    """The labels that occur in a call. Unlike the classes that a caller lists, there may be only one."""

    def __init__(self, labels: list[Any]) -> None:
        self.index = {label: k for k, label in enumerate(labels)}
        self.labels = label_array(labels)
        self.inferred = False


class _SampledClasses(_FoundClasses):
    """The labels of a sample. Any other label proves them incomplete, even in a row that does not count."""

    def numbers(self, column: Column, rows: slice) -> Integers:
        codes = super().numbers(column, rows)
        if codes.min(initial=0) == UNKNOWN:
            raise ValueError("the sample lacks a label")
        return codes


def with_union(
    work: Callable[[QuickClasses, Any, Labelling], T], y_score: Any, labelling: Labelling, *, order_matters: bool
) -> T:
    """The result of ``work(classes, y_score, labelling)``.

    To find the labels takes as long as the work itself, so those of a sample are tried first. If anything is then
    amiss, all the rows are searched, and that attempt gives the result or the error.
    """
    if not any(map(is_lazy, (y_score, *labelling))):
        y_score = as_column(y_score, "y_score")
        labelling = labelling._replace(y=as_column(labelling.y, "y_true"))
        if len(y_score) >= _SAMPLED_FROM:
            with suppress(ValueError, TypeError):
                labels = _union(_sample(labelling.y), _sample(y_score), labelling, order_matters)
                return work(_SampledClasses(labels), y_score, labelling)
    labels = _union(labels_in("y_true", labelling.y), labels_in("y_score", y_score), labelling, order_matters)
    return work(_FoundClasses(labels), y_score, labelling)


def _sample(column: Column) -> LabelsPresent:
    """The labels in some runs of rows, from the first to the last, since the rows may be sorted."""
    found: dict[Any, None] = {}
    for run in range(_RUNS):
        start = max(len(column) - _RUN_ROWS, 0) * run // (_RUNS - 1)
        _, values = column.factorize(slice(start, start + _RUN_ROWS))
        found |= dict.fromkeys(values)
    labels = [label for label in found if not is_missing(label)]
    return LabelsPresent(labels, labels, column.order)


def _union(
    of_truth: LabelsPresent, of_predictions: LabelsPresent, labelling: Labelling, order_matters: bool
) -> list[Any]:
    if not of_truth.anywhere:
        raise NoWeightError("no row has any weight: y_true holds no label")
    true = set(of_truth.anywhere)
    # A float that is no true label is more likely a score. It is left out here, and refused with its row.
    only_predicted = [label for label in of_predictions.anywhere if not (label in true or isinstance(label, float))]
    never_predicted = true.difference(of_predictions.anywhere)
    _refuse_other_spellings(only_predicted, never_predicted)

    labels = in_order([*of_truth.anywhere, *only_predicted], None, "y_true, with y_score,")
    _refuse_marks(labels, never_predicted, labelling)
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
    by_gist = {gist(label): label for label in never_predicted}
    for label in only_predicted:
        if gist(label) in by_gist:
            spellings = both(label, by_gist[gist(label)], "where y_true has")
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
    elif predicted <= from_zero or (true == from_zero and predicted in (from_one, {-1, 1})):
        problem = "looks like the classes numbered in another way than in"
    else:
        return
    raise ValueError(
        f"y_score, which holds {listing(in_order(predicted, None, 'y_score'))}, {problem} y_true, which holds "
        f"{listing(in_order(true, None, 'y_true'))}. Turn the predictions into labels, as classify does "
        "when it is given classes; or, if they are labels already, pass classes= with every label"
    )


def _refuse_marks(labels: list[Any], never_predicted: Collection[Any], labelling: Labelling) -> None:
    """A mark for rows to ignore, beside class numbers, would count as a class that is always missed."""
    for mark in ignore_marks(labels, max(len(labels), _CLASS_NUMBERS)):
        if mark in never_predicted and mark in labels_in("y_true", *labelling).weighted:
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
