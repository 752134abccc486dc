"""Standard errors, intervals and paired tests for a weighted mean of independent rows."""

import math
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ..typing import Floats, Integers

_ALONE = 1 + 1e-6  # a stratum of fewer effective rows shows nothing of its own spread


class Sample(NamedTuple):
    """The rows that count. Each stratum's total weight is fixed, and its rows are drawn independently."""

    terms: Floats
    weights: Floats  # positive, and summing to 1
    strata: Integers
    # By stratum: the range of the terms, or what stands in for it if they have no bound.
    least: Floats
    greatest: Floats


class _Strata(NamedTuple):
    """A summary of each stratum that has rows."""

    weight: Floats
    n_rows: Floats  # effective: as many rows of equal weight would be as precise
    mean: Floats
    variance: Floats  # of one row
    least: Floats
    greatest: Floats


def normal_quantile(level: Any) -> float:
    """The z for which a standard normal lies within ±z with probability `level`."""
    from statistics import NormalDist  # here, since it is slow to import

    if not isinstance(level, Real):
        raise TypeError(f"level must be a number, got {level!r}")
    if not 0 < float(level) < 1:
        raise ValueError(f"level must be strictly between 0 and 1, such as 0.95; got {level}")
    return -NormalDist().inv_cdf((1 - float(level)) / 2)


@np.errstate(all="ignore")
def standard_error(sample: Sample) -> float:
    """That of the weighted mean. It is NaN for a single row, or if a term is not finite."""
    if not np.isfinite(sample.terms).all():
        return math.nan
    unit = _unit(sample.terms)
    strata = _summarise(sample, unit)
    return unit * math.sqrt(strata.weight**2 @ (strata.variance / strata.n_rows))


@np.errstate(all="ignore")
def interval(sample: Sample, z: float) -> tuple[float, float]:
    """The normal interval, after adding z² / 2 rows of the least term and as many of the greatest.

    The plain one fails where the rows happen to show little spread, as when none is wrong. This follows Agresti and
    Coull (1998). The added rows are shared among the strata by weight² / rows, after Price and Bonett (2004).
    """
    if not np.isfinite(sample.terms).all():
        return math.nan, math.nan
    unit = max(_unit(sample.terms), _unit(sample.least), _unit(sample.greatest))
    weight, n_rows, mean, variance, least, greatest = _summarise(sample, unit)
    variance = np.where(np.isnan(variance), (greatest - least) ** 2 / 4, variance)  # the most that it can be

    influence = weight**2 / n_rows
    added = z**2 / 2 * influence / influence.sum()
    n_all = n_rows + 2 * added
    centre = (n_rows * mean + added * (least + greatest)) / n_all
    squares = n_rows * (variance + (mean - centre) ** 2) + added * ((least - centre) ** 2 + (greatest - centre) ** 2)
    half_width = z * math.sqrt(weight**2 @ (squares / n_all**2))
    middle = float(weight @ centre)
    return unit * (middle - half_width), unit * (middle + half_width)


@np.errstate(all="ignore")
def typical_extreme(terms: Floats) -> float:
    """What stands in for an upper bound: the mean of the positive terms, weighted by their cubes; else 0.

    That is the largest term if it stands alone. Unlike the largest, it settles as the rows grow in number.
    """
    largest = terms.max()
    if not largest > 0:
        return 0.0
    relative = np.maximum(terms, 0) / largest
    cubes = relative * relative * relative
    return float(largest * (cubes @ relative / cubes.sum()))


def _unit(values: Floats) -> float:
    """A power of two near the largest value, in units of which squares neither overflow nor vanish."""
    return math.ldexp(0.5, math.frexp(np.abs(values).max())[1])


def _summarise(sample: Sample, unit: float) -> _Strata:
    terms = sample.terms / unit
    present = np.bincount(sample.strata, minlength=len(sample.least)) > 0
    strata = (present.cumsum() - 1)[sample.strata]
    weight, n_rows, mean, variance = _moments(terms, sample.weights, strata)
    alone = n_rows < _ALONE
    if alone.any():
        *_, pooled = _moments(terms, sample.weights, np.zeros_like(strata))
        variance[alone] = pooled
    return _Strata(weight, n_rows, mean, variance, sample.least[present] / unit, sample.greatest[present] / unit)


def _moments(terms: Floats, weights: Floats, strata: Integers) -> tuple[Floats, Floats, Floats, Floats]:
    """Each stratum's weight, effective rows, mean and variance. The last is NaN for a stratum of one row."""

    def sums(values: Floats) -> Floats:
        return np.asarray(np.bincount(strata, values), np.float64)

    weight = sums(weights)
    shares = weights / weight[strata]
    n_rows = 1 / sums(shares**2)
    mean = sums(shares * terms)
    # A row pulls the mean towards itself, which shrinks its squared residual by this factor: 1 - 1/n for equal weights.
    shrinkage = 1 - 2 * shares + 1 / n_rows[strata]
    variance = n_rows * sums((shares * (terms - mean[strata])) ** 2 / shrinkage)
    return weight, n_rows, mean, np.where(n_rows < _ALONE, np.nan, variance)


def mcnemar_p(wins: int, losses: int) -> float:
    """The two-sided mid-p value of the rows on which just one of two classifiers is right (Fagerland et al. 2013)."""
    if wins == losses:
        return 1.0
    n = wins + losses
    k = min(wins, losses)
    log_mass = math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1) - n * math.log(2)
    # The binomial masses at k - 1, ..., 0, as multiples of that at k.
    counts = np.arange(k, 0, -1)
    with np.errstate(under="ignore"):
        below = np.cumprod(counts / (n - counts + 1)).sum()
    return min(math.exp(log_mass + math.log(1 + 2 * below)), 1.0)


@np.errstate(all="ignore")
def normal_p(differences: Floats, weights: Floats) -> float:
    """The two-sided p-value of Σ w d over √Σ w² d². The squares are not centred, so few rows cannot look certain."""
    parts = weights * differences
    if not np.isfinite(parts).all():
        return math.nan
    if not parts.any():
        return 1.0
    parts /= _unit(parts)
    return math.erfc(abs(parts.sum()) / math.sqrt(2 * parts @ parts))
