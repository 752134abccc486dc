"""What every fit starts with: the response, the predictors, the rows that count, and the prior."""

import copy
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import filterfalse
from typing import Any, NamedTuple

import numpy as np

from .._inputs.arrays import Array, is_missing
from .._inputs.checks import RowError, listing, logger
from .._inputs.columns import Column, column_of_length
from .._inputs.frames import column_names
from .._inputs.groups import as_groups, as_weighting, check_counts
from .._inputs.labels import Classes, as_classes, in_order, label_array, rows_by_class, values_present
from .._inputs.naming import classes_named
from .._inputs.repeats import group_columns, own_column
from .._inputs.tables import Name, Table, as_name, labels_and_weights, rows_first, unsplit_hint
from .._inputs.weights import as_cost, as_prior, check_weights, shares
from .._kernels import NO_CLASS
from .._running.chunks import is_lazy
from ..typing import Floats, Integers


class Categories(NamedTuple):
    """The distinct values of a categorical predictor, and each row's number among them (-1 if it is missing)."""

    levels: Array
    codes: Integers


class TrainingSet:
    """The arguments that all fits share, checked.

    A recipe makes one, calls `read_categories`, and may `keep` only some of its rows. After that nothing changes it.

    Parameters
    ----------
    groupings
        The arguments of a cross-validation that have a value for each row, by name. A column of X that one of them
        names or repeats is no predictor.
    in_estimator
        Whether the rows come from scikit-learn. Every column is then a predictor, and a class may have no rows.
    documents
        Whether X may be a flat sequence of texts, for another library's pipeline to read.
    class_names
        Those of a coding matrix's rows, which stand in for `classes` if they name the labels.

    Attributes
    ----------
    table : Table
        The predictors of all the rows.
    rows : (n,) array
        The rows of `table` that count. `truth`, `weights` and `counts` run along it.
    members : list of K arrays
        Each class's places in `rows`.
    declared : set
        The numbers of the predictors that the caller called categorical.
    absent : tuple
        The classes without rows, which only a fold or an estimator has.
    all_categories : dict
        The `Categories` of each categorical predictor, with a code for every row of the table.
    groups_apart : dict
        The `groupings` that are no column of X.
    """

    absent: tuple[int, ...]

    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        classes: Any = None,
        sample_weight: Any = None,
        weighting: str | None = None,
        prior: Any = None,
        cost: Any = None,
        observations_in: str = "rows",
        categorical: Any = None,
        groupings: Mapping[str, Any] | None = None,
        in_estimator: bool = False,
        documents: bool = False,
        class_names: list[Any] | None = None,
    ) -> None:
        refuse_lazy(X, y, sample_weight)
        X = rows_first(X, observations_in)
        y = as_name(y, X)
        sample_weight = as_name(sample_weight, X)
        self.weighting = as_weighting(weighting)
        self.in_estimator = in_estimator

        response = [] if in_estimator else own_column(X, y)
        self.response = response[0] if response else None
        self.labels_are_in_table = bool(response)
        taken = [*response, sample_weight.name] if isinstance(sample_weight, Name) else response
        self.table = _without(X, taken, documents=documents)
        self.labels, weights = labels_and_weights(X, y, sample_weight, self.table.n_rows, ("X", "y"))
        self.all_weights = None if weights is None else _checked_weights(weights, self.weighting)

        self.groups_apart: dict[str, Column] = {}
        self.groupings = groupings or {}
        grouping = self._columns_of(self.groupings)
        if grouping:
            self.table = _without(X, taken + grouping, documents=documents)
        self.declared = _named_predictors(categorical, self.table, grouping)

        self.weights = np.ones(self.table.n_rows) if self.all_weights is None else self.all_weights
        weighted = self.weights > 0
        if not weighted.any():
            raise ValueError("no row has any weight: X is empty, or every sample_weight is zero")

        self.classes = (
            _classes_with_rows(self.labels, weighted, class_names) if classes is None else as_classes(classes)
        )
        self.classes_are_listed = classes is not None
        self.truth = self.classes.encode(self.labels, self.weights)
        self.rows = np.arange(self.table.n_rows)
        self.keep(weighted & (self.truth != NO_CLASS), "a label and some weight")

        self._stated_prior = as_prior(prior, self.classes)
        self._whole_prior = np.zeros(len(self.classes))  # in a fold, the prior of all the folds
        self.cost = as_cost(cost, self.classes)
        self.all_categories: dict[int, Categories] = {}

    def _columns_of(self, groupings: Mapping[str, Any]) -> list[Hashable]:
        """The names of the columns that the groupings name or repeat. The others go to `groups_apart`."""
        table = self.table
        if table.names is None:
            return []
        names = []
        for argument, groups in groupings.items():
            found = own_column(table.source, groups)
            if not found:
                column = as_groups(column_of_length(groups, argument, table.n_rows, "X"))
                found = group_columns(table, column)
                if not found:
                    self.groups_apart[argument] = column
            names += found
        return names

    def keep(self, kept: Array, quality: str) -> None:
        """Go on with only the `kept` ones of the current rows, which have that quality."""
        if not kept.all():
            logger.debug("training on the %d of %d rows that have %s", kept.sum(), len(kept), quality)
        self._narrow(kept)
        if self.absent and not (self.in_estimator and len(self.rows)):
            empty = self.classes.labels[list(self.absent)].tolist()
            raise ValueError(f"every class needs a row with {quality}, and {listing(empty)} have none")

    def fold(self, kept: Array) -> "TrainingSet":
        """The part of this set that is in the `kept` rows of the table. It keeps every class, with rows or not."""
        among = kept[self.rows]
        if not among.any():
            raise ValueError("a fold leaves no row to train on that has a label and some weight")
        part = copy.copy(self)
        part._narrow(among)
        part._whole_prior = self.prior
        return part

    def _narrow(self, kept: Array) -> None:
        if not kept.all():
            self.rows = self.rows[kept]
            self.truth = self.truth[kept]
            self.weights = self.weights[kept]
        self.members = rows_by_class(self.truth, len(self.classes))
        self.absent = tuple(k for k, rows in enumerate(self.members) if not len(rows))

    @property
    def counts(self) -> Floats | None:
        """How many rows each stands for, under ``weighting="counts"``."""
        return self.weights if self.weighting == "counts" else None

    @property
    @np.errstate(under="ignore")
    def prior(self) -> Floats:
        """A class that is absent from a fold keeps its share of the whole, so that its test rows count."""
        if isinstance(self._stated_prior, np.ndarray):
            return self._stated_prior
        weights = np.ldexp(self.weights, -np.frexp(self.weights.max())[1])  # so that no sum overflows
        prior = shares(np.bincount(self.truth, weights, len(self.classes)))
        if absent := list(self.absent):
            prior *= 1 - self._whole_prior[absent].sum()
            prior[absent] = self._whole_prior[absent]
        return prior

    @property
    @np.errstate(under="ignore")
    def prior_rows(self) -> float | None:
        """How many rows of equal weight would estimate the prior as well as these did; None if it was stated."""
        if isinstance(self._stated_prior, np.ndarray):
            return None
        return float(1 / (shares(self.weights) ** 2).sum() if self.counts is None else self.counts.sum())

    def read_categories(self, columns: Iterable[int]) -> None:
        """Find the levels of the columns that the model is to read as categories."""
        columns = list(columns)
        booleans = self._complete_booleans(columns)
        for j in columns:
            if j in booleans:
                self.all_categories[j] = booleans[j]
                continue
            column = self.table.column(j)
            column.keep_codes()
            levels, codes = values_present(column, self.rows)
            if infinite := [i for i, level in enumerate(levels) if level in (np.inf, -np.inf)]:
                row = self.rows[np.isin(codes, infinite).argmax()]
                raise RowError(row, f"{column.name} of X must be finite or missing, got {levels[infinite[0]]}")
            every_code = np.full(self.table.n_rows, NO_CLASS, np.int32)
            every_code[self.rows] = codes
            self.all_categories[j] = Categories(label_array(levels, column), every_code)

    def _complete_booleans(self, columns: list[int]) -> dict[int, Categories]:
        """The `Categories` of those of some ascending columns that hold booleans without gaps, read together."""
        wanted = np.array(columns, np.intp)
        wanted = wanted[self.table.boolean[wanted]]
        if not len(wanted):
            return {}
        rows = self.rows if len(self.rows) < self.table.n_rows else slice(None)
        cells = np.ascontiguousarray(self.table.plain_cells(wanted)[rows].T)
        lowest = cells.min(axis=1)  # NaN if there is a gap
        highest = cells.max(axis=1)
        codes = np.full((len(wanted), self.table.n_rows), NO_CLASS, np.int32)
        codes[:, rows] = cells > lowest[:, None]
        both = label_array([False, True])
        return {
            j: Categories(both[int(low) : int(high) + 1], own)
            for j, low, high, own in zip(wanted.tolist(), lowest.tolist(), highest.tolist(), codes)
            if low == low
        }

    def categories(self, j: int) -> Categories:
        """The values that a categorical column takes in the rows that count, and those rows' codes."""
        levels, every_code = self.all_categories[j]
        codes = every_code[self.rows]
        present = np.bincount(codes + 1, minlength=len(levels) + 1)[1:] > 0
        renumbered = np.append(present.cumsum() - 1, NO_CLASS)
        return Categories(levels[present], renumbered[codes])

    def kept_table(self) -> Table:
        """The predictors of the rows that count."""
        table = self.table
        if len(self.rows) == table.n_rows:
            return table
        return Table(table.copy_of(self.rows), table.names, documents=table.flat)

    def numbers(self, columns: Sequence[int] | Integers, *, tokens: bool = False) -> Any:
        """The given columns of the rows that count, as float64: finite or missing, and as `tokens` not negative."""
        block = self.table.numbers(columns)
        if len(self.rows) < self.table.n_rows:
            block = block[self.rows]
        block = block.astype(np.float64, copy=False)
        try:
            self.table.check_numbers(block, columns, counts=tokens)
        except RowError as error:
            row, problem = error.args
            raise RowError(self.rows[row], problem) from None
        return block

    def complete_rows(self) -> Array:
        """Which of the rows have a value in every column that is not empty."""
        table = self.table
        if table.sparse:
            return _complete_sparse_rows(table.matrix[self.rows])
        categorical = np.array(table.categorical())
        gaps = np.empty((len(self.rows), table.n_columns), bool)
        gaps[:, ~categorical] = np.isnan(table.numbers(np.flatnonzero(~categorical)))[self.rows]
        for j in np.flatnonzero(categorical).tolist():
            codes, values = table.column(j).factorize()
            gaps[:, j] = np.array(list(map(is_missing, values)))[codes[self.rows]]
        gaps[:, gaps.all(axis=0)] = False
        return np.logical_not(gaps.any(axis=1))

    def description(self) -> dict[str, Any]:
        """The constructor arguments that all models share."""
        return {
            "classes": self.classes.labels,
            "prior": self.prior,
            "prior_rows": self.prior_rows,
            "cost": self.cost,
            "predictors": self.table.names,
            "n_predictors": None if self.table.flat else self.table.n_columns,
            "response": self.response,
            "absent": self.absent,
        }


def refuse_lazy(*arguments: Any) -> None:
    if any(map(is_lazy, arguments)):
        raise TypeError("fitting needs data in memory, got a Dask collection; compute() it, or a sample of it")


def _without(X: Any, taken: list[Hashable], *, documents: bool) -> Table:
    """The predictors: all of X but the columns that are `taken` for something else."""
    names = list(filterfalse(set(taken).__contains__, column_names(X) or ())) if taken else None
    table = Table(X, names, documents=documents)
    if not table.n_columns:
        raise ValueError(f"X must have at least one predictor, got none{unsplit_hint(column_names(X))}")
    return table


def _complete_sparse_rows(X: Any) -> Array:
    gaps = np.flatnonzero(np.isnan(X.data))
    _, column, sizes = np.unique(X.indices[gaps], return_inverse=True, return_counts=True)
    gaps = gaps[sizes[column] < X.shape[0]]
    complete = np.ones(X.shape[0], bool)
    complete[X.indptr.searchsorted(gaps, side="right") - 1] = False
    return complete


def _checked_weights(column: Column, weighting: str | None) -> Floats:
    weights = column.numbers().astype(np.float64)
    check_weights(weights)
    if weighting == "counts":
        check_counts(weights)
    return weights


def _classes_with_rows(labels: Column, weighted: Array, names: list[Any] | None) -> Classes:
    found = in_order(labels.distinct(), labels.order, "y") if weighted.all() else values_present(labels, weighted)[0]
    if len(found) < 2:
        got = f"1 class: {found}" if found else "none, since the label of every such row is missing"
        raise ValueError(f"y must hold at least two classes with some weight, got {got}")
    named = classes_named(names, found) if names is not None and len(names) == len(found) else None
    return Classes(label_array(named or found, labels))


def _named_predictors(categorical: Any, table: Table, grouping: list[Hashable]) -> set[int]:
    """The numbers of the predictors that `categorical=` picks. On a table, a name comes before a number.

    It may also name the `grouping` columns, which would have been predictors outside a cross-validation.
    """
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
    keys = [key for key in keys if not (isinstance(key, Hashable) and key in grouping)]
    places = {name: j for j, name in enumerate(table.names or ())}
    if not any(isinstance(name, int) for name in places):
        places |= {j: j for j in range(p)}
    if unknown := [key for key in keys if not isinstance(key, Hashable) or key not in places]:
        known = listing(table.names or range(p))
        raise ValueError(f"categorical must be 'all', or names or numbers of the predictors {known}; got {unknown}")
    return {places[key] for key in keys}
