"""What every MATLAB classifier stores: its predictors, classes, prior, cost and score transform."""

import re
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._inputs.arrays import Array
from .._inputs.checks import listing
from .values import Value, function_name


class Sigmoid(NamedTuple):
    """A score transform, as in `ECOCModel.sigmoid`."""

    slope: float
    offset: float


_TRANSFORMS = {"identity": None, "none": None, "logit": Sigmoid(1, 0), "doublelogit": Sigmoid(2, 0)}
_PACKAGE = "classreg.learning.transform."
_NUMBER = r"([-+]?\d+(?:\.\d*)?(?:e[-+]?\d+)?)"
_FITTED_SIGMOID = re.compile(rf"@\(S\)sigmoid\(S,{_NUMBER},{_NUMBER}\)")


class Columns:
    """What a model's ``DataSummary`` says of the data that it was given.

    MATLAB turns a table into a matrix once, with each category as its position in ``VariableRange``. The learners of
    an ECOC model and the folds of a cross-validation see only that matrix, so they are read with the outer `Columns`.

    Attributes
    ----------
    names : list of str, or None
        A model that was trained on a matrix may lack them.
    count : int
    categorical : list of int
        Ascending, from 0.
    """

    def __init__(self, model: Value) -> None:
        self.summary = model["DataSummary"]
        stored = self.summary["PredictorNames"]
        self.names: list[str] | None = None
        if stored.is_numeric:
            self.count = stored.count()
        else:
            names = stored.distinct_labels(self.summary.get("PredictorNamesLength")).tolist()
            if not names:
                raise stored.error("holds no names")
            self.names = names
            self.count = len(names)
        marked = self.summary.get("CategoricalPredictors")
        self.categorical = sorted(set(marked.places(self.count))) if marked.any() else []
        stated = self.summary.get("NumPredictors")
        if not stated.empty and not self.categorical and stated.count() != self.count:
            raise stated.error(f"is {stated.count()}, but PredictorNames is for {self.count}")

    @property
    def response(self) -> str | None:
        stored = self.summary.get("ResponseName")
        return None if self.names is None or stored.empty else stored.text()

    @property
    def from_table(self) -> bool:
        return self.summary.get("TableInput").any()

    @cached_property
    def _ranges(self) -> list[Value]:
        stored = self.summary.get("VariableRange")
        ranges = [] if stored.empty else stored.cells()
        if len(ranges) not in (0, self.count):
            raise stored.error(f"must have an entry for each of the {self.count} predictors, got {len(ranges)}")
        return ranges

    def range_of(self, j: int) -> Value:
        """The values that a categorical predictor took. It is empty for a column of numbers."""
        return self._ranges[j] if self._ranges else self.summary.get("VariableRange")

    def levels(self, j: int, codes: Value) -> Array:
        """What a predictor's `codes` stand for. A table's are positions in its range, and a matrix's are themselves."""
        values = self.range_of(j)
        if self.from_table:
            return codes.pick(values.labels())
        if not values.empty and not (values.is_numeric and np.isin(codes.vector(), values.vector()).all()):
            raise codes.unsupported("holds levels that are not in VariableRange")
        return codes.vector()

    def check_numeric(self, j: int) -> None:
        """Refuse a predictor that MATLAB turned from categories into numbers."""
        values = self.range_of(j)
        if not values.empty and not values.is_numeric:
            raise values.unsupported("has categories that the model reads as numbers")

    def check_for_learner(self) -> None:
        """For a learner, which must read each predictor as plain numbers or as 0/1 columns."""
        for j in sorted(set(range(len(self._ranges))) - set(self.categorical)):
            self.check_numeric(j)
        marked = self.summary.get("OrdinalPredictors")
        if marked.any():
            raise marked.unsupported("is set: MATLAB codes ordered categories in another way")

    def check_same(self, inner: "Columns") -> None:
        """Refuse a learner or a fold whose predictors are not these."""
        if inner.count != self.count:
            raise inner.summary.error(f"has {inner.count} predictors, in a model of {self.count}")
        if inner.categorical != self.categorical:
            raise inner.summary.unsupported("has other CategoricalPredictors than the model around it")


def common_arguments(model: Value, columns: Columns, *, any_order: bool = False) -> dict[str, Any]:
    """Those that both our models take.

    MATLAB lists the classes twice. Only with `any_order` is it known which list the model's parameters follow.
    """
    stored = model["ClassSummary"]
    classes = classes_of(model)
    K = len(classes)
    order = places_in_prior(stored, classes.tolist(), any_order=any_order)
    cost = None if stored.get("Cost").empty else stored["Cost"].matrix(K, K)
    if cost is not None and not np.array_equal(cost, cost[np.ix_(order, order)]):
        raise stored["Cost"].unsupported("could follow ClassNames or NonzeroProbClasses, whose orders differ")
    return {
        "classes": classes,
        "prior": stored["Prior"].vector(K)[order],
        "cost": cost,
        "predictors": columns.names,
        "response": columns.response,
    }


def classes_of(model: Value) -> Array:
    classes = _class_list(model["ClassSummary"], "ClassNames")
    if len(classes) < 2:
        raise model.unsupported("is a one-class model")
    return classes


def _class_list(summary: Value, field: str) -> Array:
    is_char_matrix = summary.get("ClassNamesType").numbers().tolist() == [[1]]  # whose lengths include the padding
    return summary[field].distinct_labels(None if is_char_matrix else summary.get(f"{field}Length"))


def places_in_prior(summary: Value, classes: list[object], *, any_order: bool = False) -> list[int]:
    """The prior follows ``NonzeroProbClasses``."""
    if "NonzeroProbClasses" not in summary.fields:
        return list(range(len(classes)))
    trained = _class_list(summary, "NonzeroProbClasses").tolist()
    place_of = {label: k for k, label in enumerate(trained)}
    untrained = [label for label in classes if label not in place_of]
    if untrained:
        raise summary["NonzeroProbClasses"].unsupported(f"leaves out {listing(untrained)}: a class of zero probability")
    if len(trained) != len(classes):
        raise summary["NonzeroProbClasses"].unsupported("differs from ClassNames")
    if trained != classes and not any_order:
        raise summary["NonzeroProbClasses"].unsupported("differs from ClassNames in its order")
    return [place_of[label] for label in classes]


def check_function(model: Value, field: str, *known: str) -> None:
    """Refuse an unusual ``LabelPredictor`` or ``DefaultLoss``."""
    rule = model.get(field)
    if rule.empty:
        return
    package, _, name = rule.function().rpartition(".")
    if not package.startswith("classreg.learning.") or name not in known:
        raise rule.unsupported(f"is {function_name(rule.function())}")


def sigmoid_of(model: Value, *, allowed: bool = True) -> Sigmoid | None:
    """The score transform as a sigmoid of the second class's score, or None for the identity."""
    if model.get("CustomScoreTransform").any():
        raise model.unsupported("has a custom ScoreTransform")
    stored = [model.get(field) for field in ("PrivScoreTransform", "ScoreTransformFull", "ScoreTransform")]
    sigmoids = {_sigmoid(each, model, allowed) for each in stored if not each.empty}
    if not sigmoids:
        raise model.error("has no field ScoreTransform")
    if len(sigmoids) > 1:
        raise model.error("has ScoreTransform and ScoreTransformFull that disagree")
    return sigmoids.pop()


def _sigmoid(transform: Value, model: Value, allowed: bool) -> Sigmoid | None:
    source = transform.function()
    # Coder files abbreviate. In a handle, a bare name is a function of the user's own.
    is_matlabs = source.startswith(_PACKAGE) or not transform.handle()
    name = source.lower().removeprefix(_PACKAGE) if is_matlabs else None
    if name in _TRANSFORMS and (allowed or _TRANSFORMS[name] is None):
        return _TRANSFORMS[name]
    fitted = _FITTED_SIGMOID.fullmatch(source)
    if allowed and fitted:
        A, B = np.array(fitted.groups(), float)
    elif allowed and name == "sigmoid":
        A, B = model["ScoreTransformArgumentsNum"].vector(2)
    else:
        raise model.unsupported(f"has as its ScoreTransform {function_name(source).removeprefix(_PACKAGE)}")
    return Sigmoid(-A, -B)  # MATLAB's is 1 / (1 + exp(A f + B))
