"""What every MATLAB classifier stores: its classes, its predictors and its score transform."""

import re
from typing import Any

import numpy as np

from ..._inputs.arrays import Array
from ..._inputs.checks import listing
from .values import Value, function_name

Link = tuple[float, float]  # slope and offset, as in ECOCModel.sigmoid

_LINKS = {"identity": None, "none": None, "logit": (1.0, 0.0), "doublelogit": (2.0, 0.0)}
_PACKAGE = "classreg.learning.transform."
_NUMBER = r"([-+]?\d+(?:\.\d*)?(?:e[-+]?\d+)?)"
_SIGMOID = re.compile(rf"@\(S\)sigmoid\(S,{_NUMBER},{_NUMBER}\)")


def description(model: Value) -> dict[str, Any]:
    """The keywords that both of our models take."""
    classes, summary = classes_of(model), model["ClassSummary"]
    K, cost = len(classes), summary.get("Cost")
    names, p = predictors_of(model)
    response = model["DataSummary"].get("ResponseName")
    return {
        "classes": classes,
        "prior": summary["Prior"].vector(K),
        "cost": None if cost.empty else cost.matrix(K, K),
        "predictors": names,
        "n_predictors": p,
        "response": None if names is None or response.empty else response.text(),
    }


def classes_of(model: Value) -> Array:
    summary = model["ClassSummary"]
    padded = summary.get("ClassNamesType").numbers().tolist() == [[1]]  # a char matrix, whose lengths include padding

    def read(field: str) -> Array:
        return summary[field].labels(None if padded else summary.get(f"{field}Length"))

    classes = read("ClassNames")
    if len(classes) < 2:
        raise model.unsupported("is a one-class model")
    # The prior, the cost and the parameters may follow either list, so the two have to be the same.
    if "NonzeroProbClasses" in summary.fields and (trained := read("NonzeroProbClasses").tolist()) != classes.tolist():
        idle = [label for label in classes.tolist() if label not in trained]
        problem = f"leaves out {listing(idle)}: a class of zero probability" if idle else "differs from ClassNames"
        raise summary["NonzeroProbClasses"].unsupported(problem)
    return classes


def predictors_of(model: Value) -> tuple[list[str] | None, int]:
    """The names, which a model trained on a matrix may lack, and their number."""
    data = model["DataSummary"]
    stored = data["PredictorNames"]
    names = None if stored.is_numeric else stored.labels(data.get("PredictorNamesLength")).tolist()
    p = stored.count() if names is None else len(names)
    if names is not None and len(set(names)) != max(p, 1):
        raise stored.error(f"must be distinct names, got {listing(names)}")
    for count in data.get("NumPredictors"), model.get("Impl").get("NumPredictors"):
        if not count.empty and not data.get("CategoricalPredictors").any() and count.count() != p:
            raise count.error(f"is {count.count()}, but PredictorNames is for {p}")
    return names, p


def ranges_of(model: Value, p: int) -> list[Value]:
    """For each predictor, the values that a table's column was coded from; empty for a column of numbers."""
    ranges = model["DataSummary"].get("VariableRange")
    cells = [ranges] * p if ranges.empty else ranges.cells()
    if len(cells) != p:
        raise ranges.error(f"must have an entry for each of the {p} predictors, got {len(cells)}")
    return cells


def check_numeric(values: Value) -> None:
    """Refuse a predictor, given its range, that MATLAB turned from categories into numbers."""
    if not values.empty and not values.is_numeric:
        raise values.unsupported("has categories that the model reads as numbers")


def check_rule(model: Value, field: str, *known: str) -> None:
    """Refuse an unusual ``LabelPredictor`` or ``DefaultLoss``."""
    if not (rule := model.get(field)).empty:
        package, _, name = rule.function().rpartition(".")
        if not package.startswith("classreg.learning.") or name not in known:
            raise rule.unsupported(f"is {function_name(rule.function())}")


def link_of(model: Value, *, allowed: bool = True) -> Link | None:
    """The score transform as a sigmoid of the second class's score, or None for the identity."""
    if model.get("CustomScoreTransform").any():
        raise model.unsupported("has a custom ScoreTransform")
    stored = [model.get(field) for field in ("PrivScoreTransform", "ScoreTransformFull", "ScoreTransform")]
    if not (links := {_link(each, model, allowed) for each in stored if not each.empty}):
        raise model.error("has no field ScoreTransform")
    if len(links) > 1:
        raise model.error("has ScoreTransform and ScoreTransformFull that disagree")
    return links.pop()


def _link(transform: Value, model: Value, allowed: bool) -> Link | None:
    source = transform.function()
    # Coder files abbreviate. In a handle, a bare name is a function of the user's own.
    name = source.lower().removeprefix(_PACKAGE) if source.startswith(_PACKAGE) or not transform.handle() else None
    if name in _LINKS and (allowed or _LINKS[name] is None):
        return _LINKS[name]
    if allowed and (fitted := _SIGMOID.fullmatch(source)):
        A, B = np.array(fitted.groups(), float)
    elif allowed and name == "sigmoid":
        A, B = model["ScoreTransformArgumentsNum"].vector(2)
    else:
        raise model.unsupported(f"has as its ScoreTransform {function_name(source).removeprefix(_PACKAGE)}")
    return -A, -B  # MATLAB's is 1 / (1 + exp(A f + B))
