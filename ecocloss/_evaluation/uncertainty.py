"""How sure a weighted mean of rows is. One variance gives its standard error, its interval and its p-value."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._kernels import scalar
from ..typing import Floats, Integers

_ALONE = 1 + 1e-6  # fewer effective rows, or groups, show nothing of their own spread
_ROUNDING = 1e-10  # of a mean, by which the sums of a million equal terms can differ

# For `student_tail`. The trapezoid rule errs by about exp(-π² / 2 step), and the integrand falls as exp(-|s|): both
# are below 1e-16.
_STEP = 1 / 8
_NODES = np.arange(-48, 48, _STEP)
_INVERSE_SINES_SQUARED = 1 + np.exp(2 * _NODES)
_WIDTHS = _STEP / math.pi / np.cosh(_NODES)


class Sampling(NamedTuple):
    """How the rows that count were drawn."""

    weights: Floats  # positive, and summing to 1
    counts: Floats | None  # how many like rows each stands for, if not one; they share its weight
    strata: Integers | None  # if there are several: numbered from 0, without gaps
    stratum_weights: Floats  # which do not depend on the rows
    shares: Floats  # each row's, of its stratum's weight
    groupings: list[Integers]  # each numbers the rows' groups in the same way. Rows of one group may be alike.
    prior_rows: float | None  # how many other rows the strata's weights were estimated from, if they were
    cross_validated: bool

    def in_strata(self, strata: Integers) -> "Sampling":
        weights = _sums(strata, self.weights)
        return self._replace(strata=strata, stratum_weights=weights, shares=self.weights / weights[strata])

    def pooled(self) -> "Sampling":
        return self._replace(strata=None, stratum_weights=np.ones(1), shares=self.weights)

    def means(self, values: Floats) -> Floats:
        """Each stratum's weighted mean of a value for each row."""
        return self.shares[None] @ values if self.strata is None else _sums(self.strata, self.shares * values)

    def of_rows(self, values: Floats) -> Floats:
        """A value for each stratum, as it broadcasts to the rows."""
        return values if self.strata is None else values[self.strata]


class _Strata(NamedTuple):
    """A summary of each stratum."""

    weight: Floats
    n_rows: Floats  # effective: as many rows of equal weight would be as precise
    mean: Floats
    variance: Floats  # of one row


class Spread(NamedTuple):
    """The variance of a mean, in its parts. They are all in multiples of `unit`, or of its square."""

    unit: float
    strata: _Strata  # which give the variance of independent rows
    from_groups: float
    from_prior: float
    factor: float  # by which the sum of the three is multiplied
    dof: float  # the degrees of freedom of that sum


@np.errstate(all="ignore")
def spread_of(terms: Floats, sampling: Sampling) -> Spread:
    """That of the weighted mean of the `terms`."""
    unit = _unit(terms)
    terms = terms / unit
    strata = _strata_of(terms, sampling)
    own = _variance_of_mean(strata)

    # A grouping adds only what the rows, and any finer grouping, have not shown. Just that excess rests on the few
    # groups, so groups that make no difference cost no degrees of freedom (Satterthwaite 1946).
    excess = 0.0
    unsteadiness = 0.0
    for dof, between in sorted((_between(terms, sampling, groups) for groups in sampling.groupings), reverse=True):
        noise = (_ROUNDING * float(strata.weight @ abs(strata.mean))) ** 2
        added = np.maximum(between - own - excess - noise, 0)
        excess += added
        unsteadiness += added**2 / dof
    from_prior = 0 if sampling.prior_rows is None else _variance_from_prior(strata, sampling) / sampling.prior_rows
    dof = (own + excess + from_prior) ** 2 / unsteadiness if unsteadiness else math.inf

    # Each row also trained the other folds' models. The factor of Nadeau and Bengio (2003) is about the same.
    return Spread(unit, strata, excess, from_prior, 2 if sampling.cross_validated else 1, dof)


@np.errstate(all="ignore")
def standard_error(spread: Spread) -> float:
    """It is NaN for a single row or group, or if a term is not finite."""
    variance = _variance_of_mean(spread.strata) + spread.from_groups + spread.from_prior
    return spread.unit * math.sqrt(spread.factor * variance)


def as_fewer_rows(spread: Spread) -> Spread:
    """The same variance, of the fewer independent rows that the groups are worth (Korn and Graubard 1998).

    The rows that `interval` adds then weigh more. They stand for the groups with many errors, which samples often miss.
    """
    own = _variance_of_mean(spread.strata)
    if not (own > 0 and spread.from_groups > 0):
        return spread
    n_rows = spread.strata.n_rows * own / (own + spread.from_groups)
    return spread._replace(strata=spread.strata._replace(n_rows=n_rows), from_groups=0)


def interval(spread: Spread, limits: Floats, level: float) -> tuple[float, float]:
    """For the true mean. The `limits` are each stratum's least and greatest term."""
    return _ends(spread, limits)(student_quantile(level, spread.dof))


def p_value(spread: Spread, limits: Floats, mean: float) -> float:
    """For a true mean of 0: 1 less the level at which the `interval` just reaches 0."""
    if math.isnan(spread.dof):
        return math.nan
    if mean == 0:
        return 1.0
    ends = _ends(spread, limits)

    def reaches_zero(t: float) -> bool:
        low, high = ends(t)
        return low <= 0 if mean > 0 else high >= 0

    return student_tail(_least_where(reaches_zero), spread.dof)


@np.errstate(all="ignore")
def typical_extreme(terms: Floats, counts: Floats | None) -> float:
    """What stands in for an upper bound: the mean of the positive terms, weighted by their cubes; else 0.

    That is the largest term if it stands alone. Unlike the largest, it settles as the rows grow in number.
    """
    largest = terms.max()
    if not largest > 0:
        return 0.0
    relative = np.maximum(terms, 0)
    relative /= largest
    squares = relative * relative
    counted = squares if counts is None else counts * squares
    return float(largest * (counted @ squares / (counted @ relative)))


def _ends(spread: Spread, limits: Floats) -> Callable[[float], tuple[float, float]]:
    """For any t: the mean ± t standard errors, after adding t² / 2 rows of the least term and as many of the greatest.

    The plain interval fails where the rows happen to show little spread, as when none is wrong. This follows Agresti
    and Coull (1998). The added rows are shared among the strata by weight² / rows, after Price and Bonett (2004).
    """
    weight, n_rows, mean, variance = spread.strata
    unit = max(spread.unit, _unit(limits))  # which suits the limits too
    ratio = spread.unit / unit
    least, greatest = limits / unit
    mean = mean * ratio
    offset = (least + greatest) / 2 - mean  # of the added rows' mean
    widest = (greatest - least) ** 2 / 4  # their variance, which a single row is given too
    own_squares = n_rows * np.where(np.isnan(variance), widest, variance * ratio**2)
    offset_squares = n_rows * offset**2
    from_elsewhere = (spread.from_groups + spread.from_prior) * ratio**2
    influence = weight**2 / n_rows
    influence /= influence.sum()

    def at(t: float) -> tuple[float, float]:
        added = t * t * influence
        n_all = n_rows + added
        part = added / n_all
        squares = own_squares + added * widest + part * offset_squares
        half_width = t * math.sqrt(spread.factor * ((weight / n_all) ** 2 @ squares + from_elsewhere))
        middle = float(weight @ (mean + part * offset))
        return unit * (middle - half_width), unit * (middle + half_width)

    return at


def _unit(values: Floats) -> float:
    """A power of two near the largest value, in units of which squares neither overflow nor vanish."""
    return math.ldexp(0.5, math.frexp(max(values.max(), -values.min()))[1])


def _sums(places: Integers, values: Floats) -> Floats:
    return np.asarray(np.bincount(places, values), np.float64)


def _variance_of_mean(strata: _Strata) -> np.float64:
    """If the rows are independent."""
    return (strata.weight**2 * strata.variance / strata.n_rows).sum()


def _strata_of(terms: Floats, sampling: Sampling) -> _Strata:
    """A stratum of one row is given the variance of all the rows, which is NaN if there is no other."""
    share = sampling.shares if sampling.counts is None else sampling.shares / sampling.counts  # of a single row
    n_rows = 1 / sampling.means(share)
    mean = sampling.means(terms)
    # A row pulls the mean towards itself, which shrinks its squared residual by this factor: 1 - 1/n for equal weights.
    shrinkage = -2 * share + sampling.of_rows(1 + 1 / n_rows)
    variance = n_rows * sampling.means((terms - sampling.of_rows(mean)) ** 2 * share / shrinkage)
    alone = n_rows < _ALONE
    if alone.any():
        variance[alone] = _strata_of(terms, sampling.pooled()).variance if len(alone) > 1 else np.nan
    return _Strata(sampling.stratum_weights, n_rows, mean, variance)


def _between(terms: Floats, sampling: Sampling, groups: Integers) -> tuple[float, float]:
    """The degrees of freedom and the variance of the mean, if the groups are independent; NaN for a single group.

    The variance is Σ r² / (1 - h), for a group's weighted residual r. Its pull h on the means that the residuals are
    taken from is its weight, or if there are strata, its mean share of those that it has rows in.
    """
    stratum_weight = sampling.stratum_weights
    # The rows that share a group and a stratum are taken together, as a cell.
    if sampling.strata is None:
        cells = groups
        groups = np.arange(groups.max() + 1)
        strata = np.zeros_like(groups)
    else:
        cells, first = scalar.factorize(groups * len(stratum_weight) + sampling.strata)
        groups = groups[first]
        strata = sampling.strata[first]
    shares = _sums(cells, sampling.shares)
    totals = _sums(cells, sampling.shares * terms)
    weights = shares * stratum_weight[strata]
    weight = _sums(groups, weights)
    if 1 / (weight @ weight) < _ALONE:
        return math.nan, math.nan
    n_groups = 1 / _sums(strata, shares**2)  # of each stratum, and effective as its rows are

    # A stratum that lies in one group has no residual, so its rows are held against the mean of all.
    alone = n_groups < _ALONE
    means = _sums(strata, totals)
    means[alone] = stratum_weight @ means
    pulls = np.where(alone[strata], weight[groups], shares)

    residual = _sums(groups, stratum_weight[strata] * (totals - shares * means[strata]))
    pull = _sums(groups, weights * pulls) / weight

    # A heavy stratum of few groups leaves fewer degrees of freedom than the groups' number would (Welch 1947).
    influence = stratum_weight**2 / n_groups
    by_strata = influence.sum() ** 2 / (influence**2 / np.maximum(n_groups - 1, 1)).sum()
    overall = max(1 / float(weight @ weight) - 1, 1)  # two groups give one degree, however unequal they are
    return min(overall, by_strata), (residual**2 / (1 - pull)).sum()


def _variance_from_prior(strata: _Strata, sampling: Sampling) -> float:
    """What one row of those that the prior was estimated from adds: the variance between the strata's means.

    Where a group's rows tend to be of one class, they say less about the prior than as many independent rows would.
    The training rows' groups are not known, so they are taken to be like these.
    """
    deviations = strata.mean - strata.weight @ strata.mean
    variance = float(strata.weight @ deviations**2)
    if sampling.strata is None or not (sampling.groupings and variance > 0):
        return variance
    pooled = sampling.pooled()
    of_rows = sampling.of_rows(deviations)
    independent = _variance_of_mean(_strata_of(of_rows, pooled))
    grouped = max(_between(of_rows, pooled, groups)[1] for groups in sampling.groupings)
    return variance * np.fmax(grouped / independent, 1)


# The two-sided tails of Student's t and of the binomial, in NumPy alone.


@np.errstate(under="ignore")
def student_tail(t: float, dof: float) -> float:
    """The chance of a value beyond ±t, with `dof` degrees of freedom. Infinitely many give the normal distribution.

    It is Craig's form, 2/π ∫ (1 + t² / (dof sin² θ))^(-dof / 2) dθ from 0 to π/2, with cot θ = exp(s).
    """
    if dof == math.inf:
        return math.erfc(t / math.sqrt(2))
    heights = np.exp(-dof / 2 * np.log1p(t * t / dof * _INVERSE_SINES_SQUARED))
    return min(float(heights @ _WIDTHS), 1.0)


def student_quantile(level: float, dof: float) -> float:
    """The t for which a value lies within ±t with probability `level`."""
    from statistics import NormalDist  # here, since it is slow to import

    if dof == math.inf:
        return -NormalDist().inv_cdf((1 - level) / 2)
    return _least_where(lambda t: student_tail(t, dof) <= 1 - level)


def _least_where(holds: Callable[[float], bool]) -> float:
    """The t from which on a condition holds, by bisecting its exponent. Beyond 2^±64, a tail is 1 or next to 0."""
    low = -64.0
    high = 64.0
    for _ in range(52):  # t is then right to 2e-14
        middle = (low + high) / 2
        if holds(2**middle):
            high = middle
        else:
            low = middle
    return 2**high


def mcnemar_p(wins: int, losses: int) -> float:
    """The two-sided mid-p value of the rows on which just one of two classifiers is right (Fagerland et al. 2013)."""
    if wins == losses:
        return 1.0
    n = wins + losses
    k = min(wins, losses)
    if n > 1e8:  # only counts come to so many. The logs below would lose more digits than the normal limit does.
        return student_tail((n - 2 * k) / math.sqrt(n), math.inf)
    log_mass = math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1) - n * math.log(2)
    # The binomial masses at k - 1, k - 2, ..., as multiples of that at k. Ten deviations down they are nothing.
    counts = np.arange(k, max(k - 5 * math.isqrt(n) - 5, 0), -1)
    with np.errstate(under="ignore"):
        below = np.cumprod(counts / (n - counts + 1)).sum()
    return min(math.exp(log_mass + math.log(1 + 2 * below)), 1.0)
