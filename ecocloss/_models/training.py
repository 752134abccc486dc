"""What every fit starts with: the response, the predictors, the rows that count, and the prior."""

import copy
from collections.abc import Hashable, Iterable
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from .._inputs.arrays import Array, is_missing
from .._inputs.checks import RowError, is_a, listing, logger
from .._inputs.columns import Column, as_column
from .._inputs.labels import Classes, in_order, label_array, rows_by_class, values_present
from .._inputs.naming import classes_named
from .._inputs.spelling import check_labels, check_text_column, text_form
from .._inputs.tables import Name, Table, as_name, column_names, labels_and_weights, rows_first, take_rows
from .._inputs.weights import as_cost, as_prior, check_weights, shares
from .._kernels import NO_CLASS
from .._running.chunks import is_lazy
from ..typing import Floats


def _same_values(a: Column, b: Column, rows: Array | slice = slice(None)) -> bool:
    """Whether two columns agree in those rows, as values or as their text forms."""
    if len(a) != len(b):
        return False
    index: dict[Any, int] = {}

    def numbered(column: Column, block: slice) -> Array:
        codes, values = column.factorize(block)
        forms = (None if is_missing(v) else text_form(int(v) if isinstance(v, bool) else v) for v in values)
        return np.array([index.setdefault(form, len(index)) for form in forms], np.intp)[codes]

    wanted = np.zeros(len(a), bool)
    wanted[rows] = True
    first = int(wanted.argmax())
    for block in (slice(first, first + 8), slice(first, first + 1024), slice(None)):  # most differ at once
        if (numbered(a, block) != numbered(b, block))[wanted[block]].any():
            return False
    return True


def _response_name(X: Any, y: Any) -> list[Hashable]:
    """The name of the column of X that `y` names or is: a list of one or none, since a name may be None."""
    names = column_names(X)
    if names is None or isinstance(y, Name):
        return [] if names is None else [y.name]
    if isinstance(X, np.ndarray):
        return [name for name in names if getattr(y, "__array_interface__", None) == X[name].__array_interface__][:1]
    if isinstance(X, dict) and (same := [name for name in names if X[name] is y]):
        return same[:1]
    own = column_names(y) or [getattr(y, "_name" if is_a(y, "pyarrow", "Array", "ChunkedArray") else "name", ())]
    return own[:1] if own[0] in names and _same_values(as_column(y, "y"), Table(X, own[:1]).column(0)) else []


class TrainingSet:
    """The arguments that all fits share, checked.

    `rows` indexes the rows of `table` that count, and `truth` and `weights` run along it. `class_names`
    are those of a coding matrix's rows, which stand in for `classes` if they name the labels.
    """

    absent: tuple[int, ...] = ()  # classes without rows, which only a fold has
    _whole_prior: Floats

    def __init__(
        self,
        X: Any,
        y: Any,
        classes: Any,
        sample_weight: Any,
        prior: Any,
        cost: Any,
        observations_in: str,
        categorical: Any,
        *,
        documents: bool = False,
        class_names: list[Any] | None = None,
    ) -> None:
        if any(map(is_lazy, (X, y, sample_weight))):
            raise TypeError("fitting needs data in memory, got a Dask collection; compute() it, or a sample of it")
        X = rows_first(X, observations_in)
        y, sample_weight = as_name(y, X), as_name(sample_weight, X)
        response = _response_name(X, y)
        self.response = response[0] if response else None
        taken = [*response, sample_weight.name] if isinstance(sample_weight, Name) else response
        self.table = table = Table(
            X, [name for name in column_names(X) or () if name not in taken], documents=documents
        )
        if not table.n_columns:
            raise ValueError("X must have at least one predictor, got none")
        self.declared = _named_predictors(categorical, table)
        labels, column = labels_and_weights(X, y, sample_weight, table.n_rows, ("X", "y"))
        weights = np.ones(table.n_rows) if column is None else column.numbers(slice(None)).astype(np.float64)
        check_weights(weights)
        self.all_weights = None if column is None else weights
        positive = weights > 0
        if not positive.any():
            raise ValueError("no row has any weight: X is empty, or every sample_weight is zero")
        self.classes = _classes_with_rows(labels, positive, class_names) if classes is None else Classes(classes)
        truth = self.classes.encode(labels, slice(None), weights)
        self.order_is_stated = classes is not None or labels.ranked
        self.labels, self.rows, self.truth, self.weights = labels, np.arange(table.n_rows), truth, weights
        self.keep(positive & (truth != NO_CLASS), "a label and some weight")
        if classes is None and not labels.declared:
            check_labels(dict(zip(self.classes.index, map(len, self.members))), labels.name)
        self._refuse_a_copy_of_the_labels()
        self._stated_prior = as_prior(prior, self.classes)
        self.cost = as_cost(cost, self.classes)

    def _refuse_a_copy_of_the_labels(self) -> None:
        for j, name in enumerate(self.table.names or ()):
            with suppress(TypeError):  # such as dates, which an outside learner may read, and no label is
                if _same_values(self.labels, self.table.column(j), self.rows):
                    raise ValueError(
                        f"column {name!r} equals y in every row, so the label would be a predictor. "
                        f"Drop the column from X, or pass its name, {name!r}, as y"
                    )

    @cached_property
    def categorical(self) -> list[bool]:
        """For each predictor, whether it is categorical, by its type or by being named so."""
        if not self.declared:
            return self.table.categorical()
        return [j in self.declared or self.table.column(j).categorical for j in range(self.table.n_columns)]

    def keep(self, kept: Array, quality: str) -> None:
        """Go on with only the `kept` ones of the current rows, which have that quality."""
        if not kept.all():
            logger.debug("training on the %d of %d rows that have %s", kept.sum(), len(kept), quality)
            self.rows, self.truth, self.weights = self.rows[kept], self.truth[kept], self.weights[kept]
        self.members = rows_by_class(self.truth, len(self.classes))
        if empty := [label for label, rows in zip(self.classes.index, self.members) if not len(rows)]:
            raise ValueError(f"every class needs a row with {quality}, and {listing(empty)} have none")

    def fold(self, kept: Array) -> "TrainingSet":
        """The part of this set that is in the `kept` rows of the table. It keeps every class, with rows or not."""
        part, among = copy.copy(self), kept[self.rows]
        if not among.any():
            raise ValueError("a fold leaves no row to train on that has a label and some weight")
        part.rows, part.truth, part.weights = self.rows[among], self.truth[among], self.weights[among]
        part.members = rows_by_class(part.truth, len(self.classes))
        part.absent = tuple(k for k, rows in enumerate(part.members) if not len(rows))
        part._whole_prior, part.declared = self.prior, set(self.declared)
        return part

    @property
    @np.errstate(under="ignore")
    def prior(self) -> Floats:
        """A class that is absent from a fold keeps its share of the whole, so that its test rows count."""
        if isinstance(self._stated_prior, np.ndarray):
            return self._stated_prior
        weights = np.ldexp(self.weights, -np.frexp(self.weights.max())[1])
        prior = shares(np.bincount(self.truth, weights, len(self.classes)))
        if absent := list(self.absent):
            prior *= 1 - self._whole_prior[absent].sum()
            prior[absent] = self._whole_prior[absent]
        return prior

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
        """The distinct values of a column in the rows that count, and each such row's code (-1 if missing).

        Unless the caller has said that the column is categorical, they must look like categories.
        """
        column = self.table.column(j)
        levels, codes = values_present(column, self.rows)
        if infinite := [i for i, level in enumerate(levels) if level in (np.inf, -np.inf)]:
            row = self.rows[np.isin(codes, infinite).argmax()]
            raise RowError(row, f"{column.name} of X must be finite or missing, got {levels[infinite[0]]}")
        if levels and isinstance(levels[0], str | bytes) and not (j in self.declared or column.declared):
            key = j if self.table.names is None else self.table.names[j]
            counts = dict(zip(levels, np.bincount(codes + 1)[1:].tolist()))
            check_text_column(counts, column.name, f"pass categorical=[{key!r}] to take it as it is")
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
            "absent": self.absent,
        }


def _classes_with_rows(labels: Column, positive: Array, names: list[Any] | None) -> Classes:
    found = in_order(labels.distinct(), labels.order, "y") if positive.all() else values_present(labels, positive)[0]
    if len(found) < 2:
        raise ValueError(f"y must hold at least two classes with some weight, got {len(found)} class: {found}")
    named = classes_named(names, found) if names is not None and len(names) == len(found) else None
    return Classes(label_array(named or found, labels))


def _named_predictors(categorical: Any, table: Table) -> set[int]:
    """The numbers of the predictors that `categorical=` picks. On a table, a name comes before a number."""
    if categorical is None:
        return set()
    if table.sparse:
        raise TypeError("categorical= needs dense X, got a sparse matrix; pass X.toarray()")
    p = table.n_columns
    if isinstance(categorical, str) and categorical.lower() == "all":
        return set(range(p))
    alone = isinstance(as_name(categorical, table.source), Name) or not isinstance(categorical, Iterable)
    keys = [categorical] if alone else list(categorical)
    if keys and all(isinstance(key, bool | np.bool_) for key in keys):
        if len(keys) != p:
            raise ValueError(f"categorical, as a mask, must have an entry for each of the {p} predictors, got {keys}")
        return set(np.flatnonzero(keys).tolist())
    places = {name: j for j, name in enumerate(table.names or ())}
    if not any(isinstance(name, int) for name in places):
        places |= {j: j for j in range(p)}
    if unknown := [key for key in keys if not isinstance(key, Hashable) or key not in places]:
        known = listing(table.names or range(p))
        raise ValueError(f"categorical must be 'all', or names or numbers of the predictors {known}; got {unknown}")
    return {places[key] for key in keys}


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
