"""What is saved around a model and belongs with it: the app's steps in front, and names for what it has numbered."""

from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from ..._inputs.checks import listing
from ..._models.base import Model
from ..._models.predictors import Step
from ..._models.steps import ColumnSelection, PrincipalComponents
from ..._stored import replaced
from .columns import Columns
from .values import Value

M = TypeVar("M", bound=Model)


@dataclass
class Surroundings:
    """Each is None if the file has no such thing, or does not say."""

    offered: list[str] | None = None  # the predictors that the app was given
    included: list[str] | None = None  # those that it passed on, to the PCA or else to the model
    components: PrincipalComponents | None = None
    response: str | None = None
    class_names: Value | None = None  # for a model whose classes are positions among them

    def add_pca(self, centre: Value, coef: Value, was_categorical: Value) -> None:
        if was_categorical.any():
            raise was_categorical.unsupported("is set: PCA beside categorical predictors")
        if self.included is None or self.components is not None:
            raise coef.unsupported("is a PCA of columns that the file does not name")
        p = len(self.included)
        matrix = coef.matrix(p, coef.numbers().shape[-1])
        means = centre.vector(p)
        with coef.blamed():
            self.components = PrincipalComponents(means, matrix)

    def applied_to(self, model: M, columns: Columns, source: Value) -> M:
        """The model with all this in it. It was made from `source`, and reads `columns`."""
        changes = self._in_front(columns, source)
        if self.response is not None:
            changes["response"] = self.response
        if self.class_names is not None:
            positions = Value(np.atleast_2d(model.classes), f"{source.name}.ClassNames")
            changes["classes"] = positions.pick(self.class_names.labels())
        with source.blamed():
            return replaced(model, **changes) if changes else model

    def _in_front(self, columns: Columns, source: Value) -> dict[str, Any]:
        """The model's arguments that say how it reads X."""
        steps: list[Step] = []
        names = columns.names
        if self.components is not None:
            n_components = self.components.coef.shape[1]
            if columns.count != n_components or columns.categorical:
                raise source.error(f"has other predictors than the {n_components} components of its PCA")
            steps.append(self.components)
            names = self.included
        elif self.included is not None and not set(names or ()) <= set(self.included):
            raise source.error(f"has predictors that are not among the chosen ones, {listing(self.included)}")

        # A step passes on numbers only. Categories come in a table, which needs no step, since it is read by name.
        if names and self.offered and set(names) < set(self.offered) and not columns.categorical:
            place_of = {name: j for j, name in enumerate(self.offered)}
            selection = ColumnSelection([place_of[name] for name in names], len(self.offered))
            return {"predictors": names, "n_predictors": None, "transformers": [selection, *steps]}
        if names and steps:
            return {"predictors": names, "n_predictors": len(names), "transformers": steps}
        return {}
