"""One predictor's distribution in each class."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._inputs.arrays import Array, is_missing
from ..._inputs.checks import listing, option
from ..._inputs.levels import Levels
from ..._inputs.parameters import parameter, positive, require
from ..._inputs.weights import shares
from ..._stored import Stored
from ...typing import Floats

LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2
LOG_UNDERFLOW = -1075 * math.log(2)  # the exponential of anything lower rounds to 0
SMALLEST_WIDTH = np.finfo(np.float64).tiny  # its reciprocal is finite
_SLACK = 1e-3  # in a sum of probabilities, which may have been copied to four digits
NOT_DENSE = "X must be dense unless distribution='mn', got a sparse matrix; pass X.toarray()"

Support = tuple[float, float]
UNBOUNDED = (-math.inf, math.inf)
_SUPPORTS = {"unbounded": UNBOUNDED, "positive": (0.0, math.inf)}


class KernelShape(NamedTuple):
    """A kernel of variance 1."""

    height: float  # at 0
    half_width: float


KERNELS = {
    "normal": KernelShape(math.exp(-LOG_ROOT_TWO_PI), math.inf),
    "box": KernelShape(1 / (2 * math.sqrt(3)), math.sqrt(3)),
    "triangle": KernelShape(1 / math.sqrt(6), math.sqrt(6)),
    "epanechnikov": KernelShape(3 / (4 * math.sqrt(5)), math.sqrt(5)),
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
        std = by_class(std, "std", len(mean))
        check_normal(mean, std)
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
        levels = Levels(levels).values
        listed = levels.tolist()
        m = len(listed)
        if any(map(is_missing, listed)) or len(set(listed)) < m:
            raise ValueError(f"levels must be distinct and not missing, got {listing(listed)}")
        probability = parameter(probability, "probability")
        if probability.ndim != 2 or probability.shape[1] != m:
            hint = "; its transpose would fit" if probability.ndim == 2 and len(probability) == m else ""
            raise ValueError(f"probability must have shape (K, {m}), classes by levels; got {probability.shape}{hint}")
        if m:  # a column that was empty in training has no levels
            check_probability_rows(probability, "the levels")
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
        probability = _vector(probability, "probability")
        _check_probabilities(probability)
        self._set(probability=probability)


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
    support: Support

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
        if not hasattr(samples, "__len__") or not len(samples):
            raise ValueError("samples must list an array for each class")
        samples = [_vector(x, f"samples[{k}]", "that class's values") for k, x in enumerate(samples)]
        K = len(samples)
        if weights is None:
            weights = [None] * K
        elif not hasattr(weights, "__len__") or len(weights) != K:
            raise ValueError(f"weights must list an array for each of the {K} samples")
        bandwidth = by_class(positive(bandwidth, "bandwidth"), "bandwidth", K)
        require(bandwidth >= SMALLEST_WIDTH, bandwidth, "bandwidth", f"at least {SMALLEST_WIDTH}")
        support = as_support(support)
        tidy = [_tidy_sample(x, w, k, support) for k, (x, w) in enumerate(zip(samples, weights))]
        self._set(
            samples=tuple(x for x, _ in tidy),
            weights=tuple(w for _, w in tidy),
            bandwidth=bandwidth,
            kernel=option(kernel, "kernel", KERNELS),
            support=support,
        )

    def __repr__(self) -> str:
        return f"<KernelDensity: kernel={self.kernel!r}, support={self.support}, bandwidth={self.bandwidth}>"


Density = NormalDensity | KernelDensity | CategoricalDensity | TokenDensity
DISTRIBUTIONS = {"normal": NormalDensity, "kernel": KernelDensity, "mn": TokenDensity, "mvmn": CategoricalDensity}


def as_support(support: Any) -> Support:
    """The (low, high) that a name or a pair stands for."""
    if isinstance(support, str):
        return _SUPPORTS[option(support, "support", _SUPPORTS, " or (low, high)")]
    pair = parameter(support, "support", finite=False)
    if pair.shape != (2,) or not pair[0] < pair[1]:
        raise ValueError(f"support must be 'unbounded', 'positive' or (low, high) with low < high, got {support!r}")
    return float(pair[0]), float(pair[1])


@np.errstate(all="ignore")
def unbounded(x: Floats, support: Support) -> tuple[Floats, Floats]:
    """Map the support onto the real line. Also returns the log of the Jacobian: -inf outside the support."""
    log_jacobian = np.zeros(len(x))
    if support == UNBOUNDED:
        return x, log_jacobian
    low, high = support
    log_above = np.log(x - low) if low > -math.inf else np.zeros(len(x))
    log_below = np.log(high - x) if high < math.inf else np.zeros(len(x))
    mapped = log_above - log_below
    half_length = high / 2 - low / 2
    if half_length < math.inf:
        # Near the middle of the support, that difference of logs would cancel. Near its ends, the centring would.
        centred = (x - (low / 2 + high / 2)) / half_length
        mapped = np.where(np.abs(centred) < 0.5, 2 * np.arctanh(centred), mapped)
        log_jacobian += math.log(half_length) + math.log(2)
    log_jacobian -= log_above
    log_jacobian -= log_below
    log_jacobian[(x <= low) | (x >= high)] = -np.inf
    return mapped, log_jacobian


def by_class(value: Any, name: str, K: int) -> Floats:
    """(K,) numbers, which may be NaN, from that many or from one."""
    array = parameter(value, name, finite=False)
    if array.shape not in ((), (K,)):
        raise ValueError(f"{name} must be a number or have shape ({K},), one value a class; got {array.shape}")
    return array if array.ndim else parameter(np.full(K, array), name, finite=False)


def is_width(values: Floats) -> Array:
    """Which of the values can serve as a standard deviation or a bandwidth."""
    return (values >= SMALLEST_WIDTH) & (values < np.inf)


def check_normal(mean: Floats, std: Floats) -> None:
    """For one column, (K,), or for several, (K, p)."""
    empty = (np.isnan(mean) & np.isnan(std)).all(axis=0)
    require(np.isfinite(mean) | empty, mean, "mean", "finite")
    constant = ((std == 0) & (mean == mean[0])).all(axis=0)
    require(is_width(std) | empty | constant, std, "std", "positive and finite")


def check_probability_rows(probability: Floats, over: str) -> None:
    """Each class's row of `probability` must be a distribution."""
    _check_probabilities(probability)
    totals = probability.sum(axis=1)
    wrong = np.abs(totals - 1) > _SLACK
    if wrong.any():
        k = wrong.argmax()
        raise ValueError(f"probability must sum to 1 over {over}, got {totals[k]:g} in class number {k}")


def _check_probabilities(array: Floats) -> None:
    if not (array.min(initial=0) >= 0 and array.max(initial=1) <= 1):  # which needs no mask of the array's size
        require((array >= 0) & (array <= 1), array, "probability", "from 0 to 1")


@np.errstate(all="ignore")
def _tidy_sample(x: Floats, weights: Any, k: int, support: Support) -> tuple[Floats, Floats]:
    """Class k's distinct ascending values and their positive shares. What is tidy already keeps every bit."""
    w = np.ones(len(x)) if weights is None else parameter(weights, f"weights[{k}]")
    if w.shape != x.shape:
        raise ValueError(f"weights[{k}] must have the shape of samples[{k}], {x.shape}; got {w.shape}")
    require((x > support[0]) & (x < support[1]), x, f"samples[{k}]", f"strictly inside the support {support}")
    require(np.isfinite(unbounded(x, support)[0]), x, f"samples[{k}]", "a finite distance from the support's ends")
    require(w >= 0, w, f"weights[{k}]", "non-negative")
    if not w.any():
        raise ValueError(f"weights[{k}] must be positive for some value, got all zeros")
    if not abs(w.sum() - 1) < 1e-9:  # more than the rounding in a sum of shares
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
