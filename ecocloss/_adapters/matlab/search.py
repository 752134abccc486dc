"""Finding the classifiers among a file's variables."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from .export import read_export
from .objects import Object
from .session import entries_of, is_session
from .surroundings import Surroundings
from .values import Value

# Those known by name. Any other object with a ClassSummary is a classifier too.
_CLASSIFIER = re.compile(
    r"(Compact)?(TreeBagger|Classification(ECOC|SVM|Linear|Kernel|NaiveBayes|Tree|KNN|Discriminant|Partitioned\w+))"
)
_REGRESSION = re.compile(r"(Compact)?Regression[A-Z]\w*")


class Found(NamedTuple):
    """A classifier, of which nothing has yet been converted."""

    name: str  # for `variable`: its number in the app, or else its place
    place: str  # in the file
    model: Value
    outer: Value  # the model that was given the user's data: itself, unless it is a fold
    surroundings: Callable[[], Surroundings]
    bare_name: str | None = None  # for `variable`, to have the model without its surroundings


def classifiers_in(variables: list[Value]) -> Iterator[Found]:
    """Depth first, through structs, cells and objects, but not into models or function handles."""
    pending: list[tuple[Value, Callable[[], Surroundings]]] = [(value, Surroundings) for value in reversed(variables)]
    entered = set()  # handle objects, such as a figure's, refer to each other
    while pending:
        value, surroundings = pending.pop()
        if is_session(value):
            for entry in entries_of(value):
                yield Found(entry.number, entry.place, entry.model, entry.model, entry.surroundings)
        elif value.kind == "imageCategoryClassifier" and {"Classifier", "Labels"} <= value.fields.keys():
            model = value["Classifier"]
            named = partial(Surroundings, class_names=value["Labels"])
            yield Found(value.name, value.name, model, model, named, bare_name=model.name)
        elif _is_classifier(value):
            yield from _folds(value, surroundings) or [Found(value.name, value.name, value, value, surroundings)]
        elif not (_REGRESSION.fullmatch(value.kind) or value.handle() or id(value.raw) in entered):
            if isinstance(value.raw, Object):
                entered.add(id(value.raw))
            if "predictFcn" in value.fields:
                surroundings = partial(read_export, value)
            pending.extend((each, surroundings) for each in reversed(_inside(value)))


def _is_classifier(value: Value) -> bool:
    if not value.kind or _REGRESSION.fullmatch(value.kind):
        return False
    return bool(_CLASSIFIER.fullmatch(value.kind)) or "ClassSummary" in value.fields


def _folds(model: Value, surroundings: Callable[[], Surroundings]) -> list[Found]:
    """Those of a cross-validated model, by the names that they have in MATLAB."""
    if "Partitioned" not in model.kind:
        return []
    ensemble = model.get("Ensemble")
    trained = ensemble.get("Impl").get("Trained")
    if not trained.is_cell:
        return []
    folds = Value(trained.raw, f"{model.name}.Trained").cells()
    return [Found(fold.name, fold.name, fold, ensemble, surroundings) for fold in folds if fold.kind]


def _inside(value: Value) -> list[Value]:
    if value.is_cell:
        return value.cells()
    if value.is_struct and value.raw.size > 1:
        flat = value.raw.ravel("F")
        return [Value(flat[i : i + 1], f"{value.name}({i + 1})") for i in range(len(flat))]
    return [value[field] for field in value.fields]
