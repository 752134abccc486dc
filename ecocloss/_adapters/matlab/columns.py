"""A model's predictors: their names, and the levels of the categorical ones."""

from functools import cached_property

import numpy as np

from ..._inputs.arrays import Array
from .values import Value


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
        self.categorical = self._categorical()
        stated = self.summary.get("NumPredictors")
        if not stated.empty and not self.categorical and stated.count() != self.count:
            raise stated.error(f"is {stated.count()}, but PredictorNames is for {self.count}")

    def _categorical(self) -> list[int]:
        marked = self.summary.get("CategoricalPredictors")
        if not marked.any():
            return []
        positions = marked.vector().tolist()
        if not all(1 <= each <= self.count and each.is_integer() for each in positions):
            raise marked.error(f"must hold positions from 1 to {self.count}")
        return sorted({int(each) - 1 for each in positions})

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

    def check_others_numeric(self) -> None:
        """Do so for every predictor that is not `categorical`."""
        for j in sorted(set(range(len(self._ranges))) - set(self.categorical)):
            self.check_numeric(j)

    def check_same(self, inner: "Columns") -> None:
        """Refuse a learner or a fold whose predictors are not these."""
        if inner.count != self.count:
            raise inner.summary.error(f"has {inner.count} predictors, in a model of {self.count}")
        if inner.categorical != self.categorical:
            raise inner.summary.unsupported("has other CategoricalPredictors than the model around it")
