"""A model's densities as it holds and stores them: those of like columns in one array."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any

import numpy as np

from ..._inputs.arrays import Array
from ..._inputs.checks import integer, listing
from ..._inputs.parameters import parameter
from ..._stored import Stored
from ...typing import Floats
from .densities import (
    CategoricalDensity,
    Density,
    KernelDensity,
    NormalDensity,
    TokenDensity,
    check_normal,
    check_probability_rows,
)

Ragged = KernelDensity | CategoricalDensity  # whose parameters differ in size from column to column


class TokenDensities(Stored):
    """The densities of an ``mn`` model.

    Parameters
    ----------
    probability : (K, p) array
        That a token is of each column's kind. Each row sums to 1.
    """

    probability: Floats
    n_classes: int
    n_columns: int

    def __init__(self, probability: Any) -> None:
        probability = parameter(probability, "probability", finite=False)
        if probability.ndim != 2 or not probability.size:
            raise ValueError(f"probability must have shape (K, p), classes by columns; got {probability.shape}")
        check_probability_rows(probability, "the TokenDensity columns")
        self._set(probability=probability, n_classes=len(probability), n_columns=probability.shape[1])

    def unpacked(self) -> tuple[Density, ...]:
        return tuple(map(TokenDensity, self.probability.T))

    def count_by_kind(self) -> Counter[type]:
        return Counter({TokenDensity: self.n_columns})


class MixedDensities(Stored):
    """The densities of any other model.

    Parameters
    ----------
    mean, std : (K, q) arrays
        Those of the q normal columns, in order. See `NormalDensity`.
    others : list
        The `KernelDensity` or `CategoricalDensity` of each column that is not normal.
    other_columns : list
        Those columns' numbers, ascending. The normal columns have the remaining numbers.
    """

    mean: Floats
    std: Floats
    others: tuple[Ragged, ...]
    other_columns: tuple[int, ...]
    n_classes: int
    n_columns: int

    def __init__(self, mean: Any, std: Any, others: Sequence[Ragged] = (), other_columns: Sequence[int] = ()) -> None:
        mean = parameter(mean, "mean", finite=False)
        std = parameter(std, "std", finite=False)
        if mean.ndim != 2 or not len(mean) or std.shape != mean.shape:
            raise ValueError(f"mean and std must have one shape, classes by columns; got {mean.shape} and {std.shape}")
        if not isinstance(others, list | tuple) or not all(isinstance(each, Ragged) for each in others):
            raise TypeError("others must be a list of KernelDensity and CategoricalDensity objects")
        if not isinstance(other_columns, list | tuple) or len(other_columns) != len(others):
            raise ValueError(f"other_columns must list a number for each of the {len(others)} others")

        n_classes = len(mean)
        n_columns = mean.shape[1] + len(others)
        if not n_columns:
            raise ValueError("densities must have one for each predictor, got none")
        columns = tuple(integer(j, "an entry of other_columns") for j in other_columns)
        if not all(left < right for left, right in zip((-1, *columns), (*columns, n_columns))):
            raise ValueError(f"other_columns must be ascending numbers below {n_columns}, got {listing(columns)}")
        for j, density in zip(columns, others):
            _check_classes(density, j, n_classes)
        check_normal(mean, std)
        self._set(
            mean=mean, std=std, others=tuple(others), other_columns=columns, n_classes=n_classes, n_columns=n_columns
        )

    def unpacked(self) -> tuple[Density, ...]:
        others = dict(zip(self.other_columns, self.others))
        normal = map(NormalDensity, self.mean.T, self.std.T)
        return tuple(others[j] if j in others else next(normal) for j in range(self.n_columns))

    def count_by_kind(self) -> Counter[type]:
        return Counter({NormalDensity: self.mean.shape[1]}) + Counter(map(type, self.others))


PackedDensities = TokenDensities | MixedDensities


def pack(densities: Any) -> PackedDensities:
    """Check and pack a list with a density for each predictor. What is packed already is taken as it is."""
    if isinstance(densities, PackedDensities):
        return densities
    listed = _listed(densities)
    tokens = [each.probability for each in listed if isinstance(each, TokenDensity)]
    if len(tokens) == len(listed):
        return TokenDensities(np.transpose(tokens))
    if tokens:
        raise ValueError("TokenDensity (distribution 'mn') applies to all predictors or none")

    normal = [each for each in listed if isinstance(each, NormalDensity)]
    others = {j: each for j, each in enumerate(listed) if isinstance(each, Ragged)}
    shape = len(normal), _n_classes(listed[0])
    mean = np.reshape([each.mean for each in normal], shape).T
    std = np.reshape([each.std for each in normal], shape).T
    return MixedDensities(mean, std, list(others.values()), list(others))


def columns_of(mask: Array) -> Sequence[int]:
    """The numbers of the columns that a mask picks. All the columns of a wide table need no list."""
    return range(len(mask)) if mask.all() else np.flatnonzero(mask).tolist()


def _listed(densities: Any) -> list[Density]:
    """At least one density, all for the same number of classes."""
    if not isinstance(densities, Iterable) or isinstance(densities, str | Mapping | Set):
        raise TypeError(f"densities must be a list with one for each predictor, got {type(densities).__name__}")
    listed = []
    for j, each in enumerate(densities):
        if not isinstance(each, Density):
            kinds = "NormalDensity, KernelDensity, CategoricalDensity or TokenDensity"
            raise TypeError(f"densities[{j}] must be a {kinds}, got {type(each).__name__}")
        listed.append(each)
        _check_classes(each, j, _n_classes(listed[0]))
    if not listed:
        raise ValueError("densities must have one for each predictor, got none")
    return listed


def _n_classes(density: Density) -> int:
    if isinstance(density, NormalDensity):
        return len(density.mean)
    if isinstance(density, KernelDensity):
        return len(density.samples)
    return len(density.probability)


def _check_classes(density: Density, j: int, n_classes: int) -> None:
    if _n_classes(density) != n_classes:
        raise ValueError(f"densities[{j}] is for {_n_classes(density)} classes, and the others for {n_classes}")
