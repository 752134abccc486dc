"""The two-sided tails of Student's t and of the binomial, in NumPy alone."""

import math
from collections.abc import Callable

import numpy as np

# The trapezoid rule errs by about exp(-π² / 2 step) here, and the integrand falls as exp(-|s|): both are below 1e-16.
_STEP = 1 / 8
_NODES = np.arange(-48, 48, _STEP)
_INVERSE_SINES_SQUARED = 1 + np.exp(2 * _NODES)
_WIDTHS = _STEP / math.pi / np.cosh(_NODES)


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
    return least_where(lambda t: student_tail(t, dof) <= 1 - level)


def least_where(holds: Callable[[float], bool]) -> float:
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
