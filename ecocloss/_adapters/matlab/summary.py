"""What every MATLAB classifier stores: its classes, their prior and cost, and its score transform."""

import re
from typing import NamedTuple

import numpy as np

from ..._inputs.arrays import Array
from ..._inputs.checks import listing
from ...typing import Floats
from .values import Value, function_name


class Link(NamedTuple):
    """A sigmoid, as in `ECOCModel.sigmoid`."""

    slope: float
    offset: float


class ClassSummary(NamedTuple):
    """The prior and the cost are in the order of the classes."""

    classes: Array
    prior: Floats
    cost: Floats | None


_LINKS = {"identity": None, "none": None, "logit": Link(1, 0), "doublelogit": Link(2, 0)}
_PACKAGE = "classreg.learning.transform."
_NUMBER = r"([-+]?\d+(?:\.\d*)?(?:e[-+]?\d+)?)"
_SIGMOID = re.compile(rf"@\(S\)sigmoid\(S,{_NUMBER},{_NUMBER}\)")


def summary_of(model: Value, *, any_order: bool = False) -> ClassSummary:
    """MATLAB lists the classes twice. Only with `any_order` is it known which list the model's parameters follow."""
    stored = model["ClassSummary"]
    classes = classes_of(model)
    K = len(classes)
    order = _places_in_prior(stored, classes.tolist())
    if order != sorted(order) and not any_order:
        raise stored["NonzeroProbClasses"].unsupported("differs from ClassNames in its order")
    cost = None if stored.get("Cost").empty else stored["Cost"].matrix(K, K)
    if cost is not None and not np.array_equal(cost, cost[np.ix_(order, order)]):
        raise stored["Cost"].unsupported("could follow ClassNames or NonzeroProbClasses, whose orders differ")
    return ClassSummary(classes, stored["Prior"].vector(K)[order], cost)


def classes_of(model: Value) -> Array:
    classes = _class_list(model["ClassSummary"], "ClassNames")
    if len(classes) < 2:
        raise model.unsupported("is a one-class model")
    return classes


def check_both_trained(learner: Value) -> None:
    """Refuse a binary learner that lacked one of its sides, or has them the other way round."""
    summary = learner["ClassSummary"]
    if _places_in_prior(summary, [-1, 1]) != [0, 1]:
        raise summary["NonzeroProbClasses"].unsupported("differs from ClassNames in its order")


def _class_list(summary: Value, field: str) -> Array:
    is_char_matrix = summary.get("ClassNamesType").numbers().tolist() == [[1]]  # whose lengths include the padding
    return summary[field].distinct_labels(None if is_char_matrix else summary.get(f"{field}Length"))


def _places_in_prior(summary: Value, classes: list[object]) -> list[int]:
    """The prior follows ``NonzeroProbClasses``."""
    if "NonzeroProbClasses" not in summary.fields:
        return list(range(len(classes)))
    trained = _class_list(summary, "NonzeroProbClasses").tolist()
    place_of = {label: k for k, label in enumerate(trained)}
    idle = [label for label in classes if label not in place_of]
    if idle:
        raise summary["NonzeroProbClasses"].unsupported(f"leaves out {listing(idle)}: a class of zero probability")
    if len(trained) != len(classes):
        raise summary["NonzeroProbClasses"].unsupported("differs from ClassNames")
    return [place_of[label] for label in classes]


def check_rule(model: Value, field: str, *known: str) -> None:
    """Refuse an unusual ``LabelPredictor`` or ``DefaultLoss``."""
    rule = model.get(field)
    if rule.empty:
        return
    package, _, name = rule.function().rpartition(".")
    if not package.startswith("classreg.learning.") or name not in known:
        raise rule.unsupported(f"is {function_name(rule.function())}")


def link_of(model: Value, *, allowed: bool = True) -> Link | None:
    """The score transform as a sigmoid of the second class's score, or None for the identity."""
    if model.get("CustomScoreTransform").any():
        raise model.unsupported("has a custom ScoreTransform")
    stored = [model.get(field) for field in ("PrivScoreTransform", "ScoreTransformFull", "ScoreTransform")]
    links = {_link(each, model, allowed) for each in stored if not each.empty}
    if not links:
        raise model.error("has no field ScoreTransform")
    if len(links) > 1:
        raise model.error("has ScoreTransform and ScoreTransformFull that disagree")
    return links.pop()


def _link(transform: Value, model: Value, allowed: bool) -> Link | None:
    source = transform.function()
    # Coder files abbreviate. In a handle, a bare name is a function of the user's own.
    is_matlabs = source.startswith(_PACKAGE) or not transform.handle()
    name = source.lower().removeprefix(_PACKAGE) if is_matlabs else None
    if name in _LINKS and (allowed or _LINKS[name] is None):
        return _LINKS[name]
    fitted = _SIGMOID.fullmatch(source)
    if allowed and fitted:
        A, B = np.array(fitted.groups(), float)
    elif allowed and name == "sigmoid":
        A, B = model["ScoreTransformArgumentsNum"].vector(2)
    else:
        raise model.unsupported(f"has as its ScoreTransform {function_name(source).removeprefix(_PACKAGE)}")
    return Link(-A, -B)  # MATLAB's is 1 / (1 + exp(A f + B))
