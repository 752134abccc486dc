"""What every fit starts with: the response, the predictors, the rows that count, and the prior."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from .._inputs.arrays import Array, Floats
from .._inputs.checks import RowError, is_a, listing, logger
from .._inputs.columns import Column, as_column, column_of_length
from .._inputs.labels import UNKNOWN, Classes, in_order, label_array, look_up, rows_by_class, values_present
from .._inputs.tables import Table, column_names, rows_first, take_rows
from .._inputs.weights import as_cost, as_prior, check_weights, shares
from .._kernels import NO_CLASS
from .._running.chunks import is_lazy


def is_name(value: Any) -> bool:
    return isinstance(value, str | bytes | int | np.integer)


def named_column(X: Any, value: Any, argument: str) -> Any:
    """`value` itself, or the column of X that it names."""
    if not is_name(value):
        return value
    if column_names(X) is None:
        raise ValueError(f"{argument}={value!r} names a column, but X is not a table; pass the values")
    return Table(X, [value]).column(0)


def _same_values(a: Column, b: Column) -> bool:
    if len(a) != len(b):
        return False
    index = {value: i for i, value in enumerate(a.distinct())}
    return np.array_equal(look_up(a, slice(None), index), look_up(b, slice(None), index))


def _response_name(X: Any, y: Any) -> Hashable | None:
    """The name of the column of X that `y` names or is, if there is one."""
    names = column_names(X)
    if names is None or is_name(y):
        return None if names is None else y
    if isinstance(X, np.ndarray):
        fields = (
            name for name in names if isinstance(y, np.ndarray) and y.__array_interface__ == X[name].__array_interface__
        )
        return next(fields, None)
    if isinstance(X, dict) and (same := [name for name in names if X[name] is y]):
        return same[0]
    own = column_names(y) or [getattr(y, "_name" if is_a(y, "pyarrow", "Array", "ChunkedArray") else "name", None)]
    if own[0] in names and _same_values(as_column(y, "y"), Table(X, own[:1]).column(0)):
        return own[0]
    return None


class TrainingSet:
    """The arguments that all fits share, checked.

    `rows` indexes the rows of `table` that count, and `truth` and `weights` run along it.
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        classes: Any,
        sample_weight: Any,
        prior: Any,
        cost: Any,
        observations_in: str,
        *,
        documents: bool = False,
    ) -> None:
        if any(map(is_lazy, (X, y, sample_weight))):
            raise TypeError("fitting needs data in memory, got a Dask collection; compute() it, or a sample of it")
        X = rows_first(X, observations_in)
        self.response = _response_name(X, y)
        taken = [self.response, sample_weight] if is_name(sample_weight) else [self.response]
        self.table = table = Table(
            X, [name for name in column_names(X) or () if name not in taken], documents=documents
        )
        if not table.n_columns:
            raise ValueError("X must have at least one predictor, got none")
        labels = labels_for(table, named_column(X, y, "y"))

        column = weights_for(table, named_column(X, sample_weight, "sample_weight"))
        weights = np.ones(table.n_rows) if column is None else column.numbers(slice(None)).astype(np.float64)
        check_weights(weights)
        positive = weights > 0
        if not positive.any():
            raise ValueError("no row has any weight: X is empty, or every sample_weight is zero")
        self.classes = _classes_with_rows(labels, positive) if classes is None else Classes(classes)
        truth = look_up(labels, slice(None), self.classes.index)
        self.classes.refuse_unknown((truth == UNKNOWN) & positive, labels, slice(None))
        self._stated_prior = as_prior(prior, self.classes)
        self.cost = as_cost(cost, self.classes)
        self.rows, self.truth, self.weights = np.arange(table.n_rows), truth, weights
        self.keep(positive & (truth != NO_CLASS), "a label and some weight")

    def keep(self, kept: Array, quality: str) -> None:
        """Go on with only the `kept` ones of the current rows, which have that quality."""
        if not kept.all():
            logger.debug("training on the %d of %d rows that have %s", kept.sum(), len(kept), quality)
            self.rows, self.truth, self.weights = self.rows[kept], self.truth[kept], self.weights[kept]
        self.members = rows_by_class(self.truth, len(self.classes))
        if empty := [label for label, rows in zip(self.classes.index, self.members) if not len(rows)]:
            raise ValueError(f"every class needs a row with {quality}, and {listing(empty)} have none")

    @property
    def prior(self) -> Floats:
        if isinstance(self._stated_prior, np.ndarray):
            return self._stated_prior
        with np.errstate(under="ignore"):
            return shares(np.bincount(self.truth, np.ldexp(self.weights, -np.frexp(self.weights.max())[1])))

    def kept_table(self) -> Table:
        """The predictors of the rows that count."""
        table = self.table
        if len(self.rows) == table.n_rows:
            return table
        return Table(
            take_rows(table.source if table.matrix is None or table.flat else table.matrix, self.rows),
            table.names,
            documents=table.flat,
        )

    def numbers(self, columns: list[int], *, counts: bool = False) -> Any:
        """The given columns of the rows that count, as float64: finite or missing, and as `counts` not negative."""
        block = self.table.numbers(slice(None), columns)
        block = (block if len(self.rows) == self.table.n_rows else block[self.rows]).astype(np.float64, copy=False)
        try:
            self.table.check_numbers(block, columns, counts=counts)
        except RowError as error:
            raise RowError(self.rows[error.args[0]], error.args[1]) from None
        return block

    def levels(self, j: int) -> tuple[Array, Array]:
        """The distinct values of a column in the rows that count, and each such row's code (-1 if missing)."""
        column = self.table.column(j)
        levels, codes = values_present(column, self.rows)
        return label_array(levels, column), codes

    def description(self) -> dict[str, Any]:
        """The constructor arguments that all models share."""
        return {
            "classes": self.classes.labels,
            "prior": self.prior,
            "cost": self.cost,
            "predictors": self.table.names,
            "n_predictors": None if self.table.flat else self.table.n_columns,
            "response": self.response,
        }


def labels_for(table: Table, y: Any) -> Column:
    labels = as_column(y, "y")
    if len(labels) != table.n_rows:
        hint = (
            "; if X is the transpose, use observations_in"
            if table.names is None and len(labels) == table.n_columns
            else ""
        )
        raise ValueError(f"y has {len(labels)} rows but X has {table.n_rows}{hint}")
    return labels


def weights_for(table: Table, sample_weight: Any) -> Column | None:
    return None if sample_weight is None else column_of_length(sample_weight, "sample_weight", table.n_rows, "X")


def _classes_with_rows(labels: Column, positive: Array) -> Classes:
    found = in_order(labels.distinct(), labels.order, "y") if positive.all() else values_present(labels, positive)[0]
    if len(found) < 2:
        raise ValueError(f"y must hold at least two classes with some weight, got {len(found)} class: {found}")
    return Classes(label_array(found, labels))


@np.errstate(all="ignore")
def weighted_moments(values: Floats, weights: Floats) -> tuple[Floats, Floats, Any]:
    """Mean, variance by the n - 1 rule, and whether there is no spread, along the last axis.

    The variance is sum(v (x - mean)^2) / (1 - sum(v^2)), with v the weights' shares.
    """
    v = shares(weights)
    centred = values - values[..., :1]  # exact for a constant, and spares the digits of a large offset
    constant = ~centred.any(axis=-1)
    shift = centred @ v
    centred -= shift[..., None]
    centred *= centred
    unbiasing = 2 * (v[1:] @ v[:-1].cumsum())  # 1 - sum(v^2), without cancelling when one weight dominates
    return values[..., 0] + shift, np.where(constant, 0, centred @ v / unbiasing), constant
