"""Finding a model's predictors in X, and running the steps in front of the model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from .. import _bridge
from .._inputs.checks import listing
from .._inputs.tables import Table
from .._stored import Stored
from ..typing import Floats


class Step(Stored, ABC):
    """One of the package's own transformations of the predictors, which needs NumPy alone."""

    @abstractmethod
    def apply(self, table: Table) -> Floats:
        """The new predictors of some rows."""


class Predictors:
    """The columns that a model reads.

    Parameters
    ----------
    names
        The columns' names in training, if X was a table.
    count
        How many there are; None if that is unknown, or if X is a flat sequence of documents.
    steps
        Another library's transformers, and then any `Step` objects.
    needs_table
        Whether some predictors are not numbers.
    names_in
        What finds the `names` among those of X, if another library may have changed some.
    """

    def __init__(
        self,
        names: Sequence[Hashable] | None,
        count: int | None,
        steps: Sequence[Any],
        *,
        needs_table: bool,
        names_in: Callable[[Any, Sequence[Hashable]], list[Hashable]] | None = None,
    ) -> None:
        self.names = names
        self.count = count
        others = [step for step in steps if not isinstance(step, Step)]
        self.pipeline = _bridge.pipeline_of(others, names) if others else None
        self.own_steps = [step for step in steps if isinstance(step, Step)]
        self.needs_table = needs_table
        self.names_in = names_in
        self.has_steps = bool(steps)

    def read(self, X: Any) -> Table:
        """The predictors, in training order. A `Table` has been read already."""
        if isinstance(X, Table):
            return X
        names = self.names_in(X, self.names) if self.names and self.names_in else self.names
        table = Table(X, names, self.count is None)
        if self.count != table.n_columns and self.count is not None:
            hint = "; if X is the transpose, use observations_in" if table.n_rows == self.count else ""
            raise ValueError(f"X must have {self.count} predictors, got shape {(table.n_rows, table.n_columns)}{hint}")
        if table.names is None and names is not None and self.needs_table:
            raise ValueError(
                f"X must be a table with the columns {listing(names)}, since some are categorical; got a plain array"
            )
        return table

    def transformed(self, block: Table) -> Table:
        """What the steps make of a block."""
        if self.pipeline:
            block = self.pipeline(block)
        for step in self.own_steps:
            block = Table(step.apply(block))
        return block
