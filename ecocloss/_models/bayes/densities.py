"""One predictor's distribution in each class."""

import math
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any

import numpy as np

from ..._inputs.arrays import Array, is_missing
from ..._inputs.checks import listing, option
from ..._inputs.labels import Levels
from ..._inputs.parameters import parameter, require
from ..._inputs.weights import shares
from ..._stored import Stored
from ...typing import Floats

LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2
_SMALLEST_WIDTH = np.finfo(np.float64).tiny  # its reciprocal is finite
_SLACK = 1e-3  # in a sum of probabilities, which may have been copied to four digits
_SUPPORTS = {"unbounded": (-math.inf, math.inf), "positive": (0.0, math.inf)}

# Each kernel has variance 1: its height at 0, and its half-width.
KERNELS = {
    "normal": (math.exp(-LOG_ROOT_TWO_PI), math.inf),
    "box": (1 / (2 * math.sqrt(3)), math.sqrt(3)),
    "triangle": (1 / math.sqrt(6), math.sqrt(6)),
    "epanechnikov": (3 / (4 * math.sqrt(5)), math.sqrt(5)),
}


class NormalDensity(Stored):
    """A normal distribution in each class.

    Parameters
    ----------
    mean : (K,) array
    std : (K,) array or a number
        Positive. A column that the model ignores has one mean and std 0 if it was constant, and NaN
        for both if it was empty.
    """

    mean: Floats
    std: Floats

    def __init__(self, mean: Any, std: Any) -> None:
        mean = _vector(mean, "mean", finite=False)
        std = _by_class(std, "std", len(mean), finite=False)
        if not (np.isnan(mean).all() and np.isnan(std).all()):
            require(np.isfinite(mean), mean, "mean", "finite")
            if std.any() or (mean != mean[0]).any():
                require((std >= _SMALLEST_WIDTH) & (std < np.inf), std, "std", "positive and finite")
        self._set(mean=mean, std=std)


class CategoricalDensity(Stored):
    """``mvmn``: a distribution over a predictor's levels in each class.

    Parameters
    ----------
    levels : m distinct values
    probability : (K, m) array
        Each row sums to 1.
    """

    levels: Array
    probability: Floats

    def __init__(self, levels: Any, probability: Any) -> None:
        if isinstance(levels, set | frozenset):
            raise TypeError("levels must be in order, got a set")
        levels, probability = Levels(levels).values, _probabilities(parameter(probability, "probability"))
        m, listed = len(levels), levels.tolist()
        if any(map(is_missing, listed)) or len(set(listed)) < m:
            raise ValueError(f"levels must be distinct and not missing, got {listing(listed)}")
        if probability.ndim != 2 or probability.shape[1] != m:
            hint = "; its transpose would fit" if probability.ndim == 2 and len(probability) == m else ""
            raise ValueError(f"probability must have shape (K, {m}), classes by levels; got {probability.shape}{hint}")
        if m:  # a column that was empty in training has no levels
            _check_totals(probability.sum(axis=1), "the levels")
        self._set(levels=levels, probability=probability)


class TokenDensity(Stored):
    """``mn``: one column of token counts.

    Parameters
    ----------
    probability : (K,) array
        That a token is of this column's kind. In each class, the model's columns sum to 1.
    """

    probability: Floats

    def __init__(self, probability: Any) -> None:
        self._set(probability=_probabilities(_vector(probability, "probability")))


def as_support(support: Any) -> tuple[float, float]:
    if isinstance(support, str):
        return _SUPPORTS[option(support, "support", _SUPPORTS, " or (low, high)")]
    pair = parameter(support, "support", finite=False)
    if pair.shape != (2,) or not pair[0] < pair[1]:
        raise ValueError(f"support must be 'unbounded', 'positive' or (low, high) with low < high, got {support!r}")
    return float(pair[0]), float(pair[1])


@np.errstate(all="ignore")
def unbounded(x: Floats, support: tuple[float, float]) -> tuple[Floats, Floats]:
    """Map the support onto the real line. Also returns the log of the Jacobian: -inf outside the support."""
    low, high = support
    mapped, log_jacobian = x, np.zeros(len(x))
    if low > -math.inf or high < math.inf:
        above = np.log(x - low) if low > -math.inf else 0
        under = np.log(high - x) if high < math.inf else 0
        mapped = above - under  # type: ignore[assignment]
        if (half := high / 2 - low / 2) < math.inf:  # near the middle, that difference would cancel
            centred = (x - (low / 2 + high / 2)) / half
            mapped = np.where(np.abs(centred) < 0.5, 2 * np.arctanh(centred), mapped)
        log_jacobian += (math.log(half) + math.log(2) if half < math.inf else 0) - above - under
        log_jacobian[(x <= low) | (x >= high)] = -np.inf
    return mapped, log_jacobian


class KernelDensity(Stored):
    """A kernel density estimate in each class.

    Parameters
    ----------
    samples : K arrays
        Each class's values, strictly inside the support. They are kept distinct and ascending.
    weights : K arrays, optional
        By default equal. They are kept as each distinct value's share.
    bandwidth : (K,) array or a number
        Required. It is on the scale to which the support is mapped.
    kernel : {"normal", "box", "triangle", "epanechnikov"}
    support : "unbounded", "positive" or (low, high)
    """

    samples: tuple[Floats, ...]
    weights: tuple[Floats, ...]
    bandwidth: Floats
    kernel: str
    support: tuple[float, float]

    def __init__(
        self,
        samples: Sequence[Any],
        weights: Sequence[Any] | None = None,
        bandwidth: Any = None,
        kernel: str = "normal",
        support: Any = "unbounded",
    ) -> None:
        if bandwidth is None:
            raise TypeError("KernelDensity needs bandwidth=, a number or one for each class")
        if not hasattr(samples, "__len__") or not (K := len(samples)):
            raise ValueError("samples must list an array for each class")
        if weights is not None and (not hasattr(weights, "__len__") or len(weights) != K):
            raise ValueError(f"weights must list an array for each of the {K} samples")
        bandwidth, support = _by_class(bandwidth, "bandwidth", K), as_support(support)
        require(bandwidth >= _SMALLEST_WIDTH, bandwidth, "bandwidth", "positive")
        given = zip(samples, [None] * K if weights is None else weights)
        samples, weights = zip(*(_tidy_sample(x, w, k, support) for k, (x, w) in enumerate(given)))
        kernel = option(kernel, "kernel", KERNELS)
        self._set(samples=samples, weights=weights, bandwidth=bandwidth, kernel=kernel, support=support)

    def __repr__(self) -> str:
        return f"<KernelDensity: kernel={self.kernel!r}, support={self.support}, bandwidth={self.bandwidth}>"


Density = NormalDensity | KernelDensity | CategoricalDensity | TokenDensity


def check_densities(densities: Any, n_classes: int) -> tuple[Density, ...]:
    """A model's densities, which have to agree with each other and with its classes."""
    if not isinstance(densities, Iterable) or isinstance(densities, str | Mapping | Set):
        raise TypeError(f"densities must be a list with one for each predictor, got {type(densities).__name__}")
    if not (listed := tuple(densities)):
        raise ValueError("densities must have one for each predictor, got none")
    for j, each in enumerate(listed):
        if not isinstance(each, Density):
            kinds = "NormalDensity, KernelDensity, CategoricalDensity or TokenDensity"
            raise TypeError(f"densities[{j}] must be a {kinds}, got {type(each).__name__}")
        if isinstance(each, NormalDensity):
            K = len(each.mean)
        else:
            K = len(each.samples if isinstance(each, KernelDensity) else each.probability)
        if n_classes != K:
            raise ValueError(f"densities[{j}] is for {K} classes, and classes lists {n_classes}")
    if tokens := [each.probability for each in listed if isinstance(each, TokenDensity)]:
        if len(tokens) < len(listed):
            raise ValueError("TokenDensity (distribution 'mn') applies to all predictors or none")
        _check_totals(np.sum(tokens, axis=0), "the TokenDensity columns")
    return listed


@np.errstate(all="ignore")
def _tidy_sample(values: Any, weights: Any, k: int, support: tuple[float, float]) -> tuple[Floats, Floats]:
    """Distinct ascending values and their positive shares. What is tidy already keeps every bit."""
    x = _vector(values, f"samples[{k}]", "that class's values")
    w = np.ones(len(x)) if weights is None else parameter(weights, f"weights[{k}]")
    if w.shape != x.shape:
        raise ValueError(f"weights[{k}] must have the shape of samples[{k}], {x.shape}; got {w.shape}")
    require((x > support[0]) & (x < support[1]), x, f"samples[{k}]", f"strictly inside the support {support}")
    require(w >= 0, w, f"weights[{k}]", "non-negative")
    if not w.any():
        raise ValueError(f"weights[{k}] must be positive for some value, got all zeros")
    if not abs(w.sum() - 1) < 1e-9:
        w = shares(w)
    if not (x[1:] > x[:-1]).all():
        x, places = np.unique(x, return_inverse=True)
        w = np.bincount(places, w).astype(np.float64)
    return parameter(x[w > 0], "samples"), parameter(w[w > 0], "weights")


def _vector(value: Any, name: str, holding: str = "a value for each class", *, finite: bool = True) -> Floats:
    array = parameter(value, name, finite=finite)
    if array.ndim != 1 or not array.size:
        raise ValueError(f"{name} must be a vector with {holding}, got shape {array.shape}")
    return array


def _by_class(value: Any, name: str, K: int, *, finite: bool = True) -> Floats:
    array = parameter(value, name, finite=finite)
    if array.shape not in ((), (K,)):
        raise ValueError(f"{name} must be a number or have shape ({K},), one value a class; got {array.shape}")
    return array if array.ndim else parameter(np.full(K, array), name, finite=finite)


def _probabilities(array: Floats) -> Floats:
    require((array >= 0) & (array <= 1), array, "probability", "from 0 to 1")
    return array


def _check_totals(totals: Floats, over: str) -> None:
    if len(off := np.flatnonzero(np.abs(totals - 1) > _SLACK)):
        raise ValueError(f"probability must sum to 1 over {over}, got {totals[off[0]]:g} in class number {off[0]}")
