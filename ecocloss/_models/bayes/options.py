"""The options of a naive Bayes fit that can differ from column to column."""

from collections.abc import Callable, Mapping
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ..._inputs.arrays import Array
from ..._inputs.checks import is_a, listing, option
from ..._inputs.parameters import parameter, require
from ..._inputs.tables import Table
from ...typing import Floats, Integers
from ..training import TrainingSet
from .densities import DISTRIBUTIONS, KERNELS, NOT_DENSE, UNBOUNDED, Support, as_support, by_class, is_width


class Distributions(NamedTuple):
    """Which columns have which distribution, as (p,) masks. The rest are normal."""

    kernel: Array
    categorical: Array
    declared: Array  # categorical because the caller said so, and not by their type
    tokens: bool = False  # whether all are "mn" instead


class KernelOptions(NamedTuple):
    """Those of one column."""

    kernel: str
    support: Support
    bandwidth: Floats  # (K,), with NaN where a rule of thumb is to apply
    as_matlab: bool  # whether that rule is MATLAB's


class ByColumn:
    """An option that was given as one value, a list or a mapping. Columns that share a value share its check.

    `check` turns what was given into the value to use. A column for which nothing was given has the `default`.
    """

    def __init__(self, given: Any, name: str, table: Table, check: Callable[[Any], Any], default: Any) -> None:
        self.codes = np.zeros(table.n_columns, np.intp)  # each column's place in `values`
        self.named: list[int] = []  # the columns to which a mapping gives a value
        given = series_as_mapping(given)
        if isinstance(given, Mapping):
            columns = _column_numbers(given, name, table)
            entries = {j: entry for j, entry in zip(columns, given.values()) if entry is not None}
            self.named = list(entries)
            self.codes[self.named] = np.arange(1, len(entries) + 1)
            values = [None, *entries.values()]
        elif isinstance(given, str) or not hasattr(given, "__len__"):
            values = [given]
        elif len(given) == table.n_columns:
            values, self.codes = _shared(list(given))
        else:
            raise ValueError(
                f"{name} must have an entry for each of the {table.n_columns} predictors, got {len(given)}"
            )
        self.values = [default if each is None else check(each) for each in values]

    def __getitem__(self, j: int) -> Any:
        return self.values[self.codes[j]]

    def where(self, value: Any) -> Array:
        """Which columns have this value."""
        matches = np.array([each == value for each in self.values])
        return matches.take(self.codes) if len(matches) > 1 else np.full(len(self.codes), matches[0])


def distributions(distribution: Any, data: TrainingSet) -> Distributions:
    """Each column's distribution, as stated or else by its type."""
    table = data.table
    check = partial(option, name="distribution", valid=DISTRIBUTIONS)
    stated = ByColumn(distribution, "distribution", table, check, None)
    # If a single distribution is named for all the columns, those in categorical= still use mvmn.
    overridden = ("normal", "kernel") if isinstance(distribution, str) else ()
    for j in data.declared:
        if stated[j] not in (None, "mvmn", *overridden):
            raise ValueError(f"{table.name(j)} is in categorical=, so its distribution cannot be {stated[j]!r}")

    tokens = stated.where("mn")
    if tokens.all():
        return Distributions(kernel=~tokens, categorical=~tokens, declared=~tokens, tokens=True)
    if tokens.any():
        other = table.name(int(tokens.argmin()))
        raise ValueError(f"distribution 'mn' applies to all columns or none, and {other} does not have it")
    if table.sparse:
        raise TypeError(NOT_DENSE)

    declared = stated.where("mvmn")
    declared[list(data.declared)] = True
    by_type = stated.where(None)
    if by_type.any():
        by_type &= np.array(table.categorical(data.declared), bool)
    return Distributions(kernel=stated.where("kernel") & ~declared, categorical=declared | by_type, declared=declared)


def kernel_options(
    kernel: Any, support: Any, bandwidth: Any, is_kernel: Array, data: TrainingSet
) -> dict[int, KernelOptions]:
    """The options of each column that `is_kernel`, by its number."""
    table = data.table
    kernels = ByColumn(kernel, "kernel", table, partial(option, name="kernel", valid=KERNELS), "normal")
    supports = _supports(support, table)
    widths, rules = _bandwidths(bandwidth, table, len(data.classes))
    for name, given in {"kernel": kernels, "support": supports, "bandwidth": rules}.items():
        for j in given.named:
            if not is_kernel[j]:
                raise ValueError(f"{name} is given for {table.name(j)}, whose distribution is not 'kernel'")
    all_default = set(kernels.values) == {"normal"} and set(supports.values) == {UNBOUNDED} and bandwidth is None
    if not all_default and not is_kernel.any():
        raise ValueError("kernel, bandwidth and support need distribution='kernel' for some column")
    return {
        j: KernelOptions(kernels[j], supports[j], widths[:, j], as_matlab=isinstance(rules[j], str))
        for j in np.flatnonzero(is_kernel).tolist()
    }


def _supports(support: Any, table: Table) -> ByColumn:
    is_a_pair = isinstance(support, list | tuple | np.ndarray) and all(isinstance(each, Real) for each in support)
    if is_a_pair:  # which is for every column, and no list of supports
        return ByColumn(None, "support", table, as_support, as_support(support))
    return ByColumn(support, "support", table, as_support, UNBOUNDED)


def _bandwidths(bandwidth: Any, table: Table, K: int) -> tuple[Floats, ByColumn]:
    """(K, p) widths, NaN for a rule of thumb; and what each column was given by name: "matlab", widths or None."""
    p = table.n_columns

    def check(entry: Any) -> Any:
        if isinstance(entry, str):
            return option(entry, "bandwidth", ["matlab"], " or numbers")
        return by_class(entry, "bandwidth", K)

    bandwidth = series_as_mapping(bandwidth)
    is_by_name = isinstance(bandwidth, Mapping | str) or (isinstance(bandwidth, list) and str in map(type, bandwidth))
    rules = ByColumn(bandwidth if is_by_name else None, "bandwidth", table, check, None)
    if is_by_name:
        choices = [each if isinstance(each, np.ndarray) else np.full(K, np.nan) for each in rules.values]
        widths = np.transpose(choices)[:, rules.codes]
    else:
        widths = parameter(bandwidth, "bandwidth", finite=False)
    if widths.shape not in ((), (p,), (1, p), (K, 1), (K, p)):
        raise ValueError(f"bandwidth must be a number or have shape ({p},), ({K}, 1) or ({K}, {p}); got {widths.shape}")
    require(np.isnan(widths) | is_width(widths), widths, "bandwidth", "positive and finite")
    return np.broadcast_to(widths, (K, p)), rules


def series_as_mapping(value: Any) -> Any:
    """A series indexed by column name, such as one made from ``frame.dtypes``, is a mapping."""
    return value.to_dict() if is_a(value, "pandas", "Series") and value.index.inferred_type == "string" else value


def _column_numbers(mapping: Mapping[Any, Any], name: str, table: Table) -> list[int]:
    """The numbers of the columns that a mapping's keys stand for."""
    keys = range(table.n_columns) if table.names is None else table.names
    places = dict(zip(keys, range(table.n_columns)))
    if unknown := [key for key in mapping if key not in places]:
        raise ValueError(f"{name} names {listing(unknown)}, which are not among the predictors {listing(keys)}")
    return [places[key] for key in mapping]


def _shared(entries: list[Any]) -> tuple[list[Any], Integers]:
    """Some values, and each entry's place among them. Names that repeat are listed once."""
    if not all(issubclass(kind, str | None) for kind in set(map(type, entries))):
        return entries, np.arange(len(entries))
    places = {entry: place for place, entry in enumerate(dict.fromkeys(entries))}
    return list(places), np.fromiter(map(places.__getitem__, entries), np.intp, len(entries))
