"""Finding a model's predictors in X, and running the steps in front of the model."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from typing import Any

from .._evaluation.source import Block
from .._inputs.checks import listing
from .._inputs.tables import Table
from .._stored import Stored
from ..typing import Floats
from .learners.external.pipelines import as_spelled_in, run_pipeline


class Step(Stored, ABC):
    """One of the package's own transformations of the predictors, which needs NumPy alone."""

    @abstractmethod
    def apply(self, table: Table, rows: slice) -> Floats:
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
    renamed
        Whether another library may have replaced the odd characters of the names.
    """

    def __init__(
        self,
        names: Sequence[Hashable] | None,
        count: int | None,
        steps: Sequence[Any],
        *,
        needs_table: bool,
        renamed: bool = False,
    ) -> None:
        self.names = names
        self.count = count
        self.pipeline = [step for step in steps if not isinstance(step, Step)]
        self.own_steps = [step for step in steps if isinstance(step, Step)]
        self.needs_table = needs_table
        self.renamed = renamed

    def open(self, X: Any) -> Table:
        """The predictors, in training order. A `Table` has been opened already."""
        if isinstance(X, Table):
            return X
        names = as_spelled_in(X, self.names) if self.names and self.renamed else self.names
        table = Table(X, names, documents=self.count is None)
        if self.count not in (None, table.n_columns):
            hint = "; if X is the transpose, use observations_in" if table.n_rows == self.count else ""
            raise ValueError(f"X must have {self.count} predictors, got shape {(table.n_rows, table.n_columns)}{hint}")
        if table.names is None and names is not None and self.needs_table:
            raise ValueError(
                f"X must be a table with the columns {listing(names)}, since some are categorical; got a plain array"
            )
        return table

    def read(self, block: Block) -> tuple[Table, slice]:
        """Where to read a block: in the table itself, or in what the steps make of its rows."""
        table = block.source.data
        rows = block.rows
        if self.pipeline:
            table = run_pipeline(self.pipeline, table, rows, self.names)
            rows = slice(None)
        for step in self.own_steps:
            table = Table(step.apply(table, rows))
            rows = slice(None)
        return table, rows
