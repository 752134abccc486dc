"""The temperature T of least log loss for ``softmax(scores / T)``.

Call a class's distance below its row's best score its gap. The loss is convex in 1 / T, and is least where the mean gap
under the softmax equals the mean gap of the targets. The former rises with T, so there is one root to find.
"""

import math
import sys
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .._inputs.arrays import Array
from .._running.blocks import block_rows
from ..typing import Floats, Integers
from .probabilities import ROUNDED_SLACK

_FLAT = 1e6  # times the widest gap: the scores then move no probability by more than a millionth of itself
_SHARP = 750  # exp(-750) is 0 in float64
_TOLERANCE = 1e-9  # in log T
_LAST_NEWTON_STEP = 1e-6  # which leaves an error of about its square
_MAX_STEPS = 100  # bisection alone reaches the tolerance in about 40
_LOG_LEAST = math.log(sys.float_info.min)
_LOG_GREATEST = math.log(sys.float_info.max / 4)


class _Gaps(NamedTuple):
    """A block's rows that are not passed over. The gaps are halved, so that none overflows."""

    gaps: Floats  # (K, n), since NumPy is slow to reduce short rows; infinite for a class that is not possible
    of_truth: Floats
    weights: Floats


class _Survey(NamedTuple):
    """What one pass shows. A row's least gap is that of its best class below the top."""

    weight: float
    square_weight: float
    target: float  # the weighted sum of the targets' gaps
    least: float  # and of the least gaps
    log_least: float  # and of their logs
    narrowest: float
    widest: float


@np.errstate(all="ignore")
def best_temperature(
    scores: Callable[[slice], Array], n_classes: int, truth: Integers, weights: Floats, *, smoothing: float = 0.0
) -> float:
    """The temperature, which is always finite and positive, and proportional to the scale of the scores.

    `scores` gives the (n, K) scores of a slice of rows. It is called several times for each, and its result is not
    changed. `weights` sum to 1. A share `smoothing` of each row's target is spread evenly over its possible classes.

    A class whose score is NaN or -inf has probability 0. A row is passed over if its true class is such a one, if it
    has a score of +inf, or if its weight is 0. If no row depends on T, the result is 1.
    """

    size = block_rows(n_classes)

    @lru_cache(1)  # so that a single block is worked out once
    def gaps_from(start: int) -> _Gaps:
        rows = slice(start, min(start + size, len(truth)))
        return _gaps_of(scores(rows), truth[rows], weights[rows])

    def blocks() -> Iterator[_Gaps]:
        return map(gaps_from, range(0, len(truth), size))

    survey = _survey(blocks(), smoothing)
    if not survey.weight:
        return 1.0
    target = survey.target
    if not target:
        # No row is wrong, so the loss falls all the way to T = 0. As Platt does, allow for one error in n + 2 rows.
        n_rows = survey.weight**2 / survey.square_weight if survey.square_weight else 1
        target = survey.least / (n_rows + 2)

    # If the scores are no better than chance there is no root, and the search ends at the upper limit.
    low = max(math.log(survey.narrowest) - math.log(_SHARP), _LOG_LEAST)
    high = min(max(math.log(survey.widest) + math.log(_FLAT), low), _LOG_GREATEST)

    def excess(log_t: float) -> tuple[float, float]:
        """The log of the mean gap over the targets', and its derivative by log T."""
        mean, variance = sum((_moments(block, math.exp(log_t)) for block in blocks()), np.zeros(2))
        return np.log(mean) + log_t - np.log(target), variance / mean

    return 2 * math.exp(_root(excess, survey.log_least / survey.weight, low, high))


@np.errstate(all="ignore")
def refuse_probabilities(scores: Callable[[slice], Array], n_classes: int, weights: Floats) -> None:
    """Their softmax is not themselves at any temperature. Other scores show themselves in the first block."""
    varies = False
    size = block_rows(n_classes)
    for start in range(0, len(weights), size):
        rows = slice(start, min(start + size, len(weights)))
        values = scores(rows)[weights[rows] > 0]
        sums = np.nansum(values, axis=1)[~np.isnan(values).all(axis=1)]
        if (values < 0).any() or (np.abs(sums - 1) > ROUNDED_SLACK).any():
            return
        varies |= bool((values > np.fmin.reduce(values, axis=1, keepdims=True)).any())
    if varies:
        raise ValueError(
            "y_score holds probabilities, and a temperature divides logits; pass np.log(y_score). If they really are "
            "logits, pass y_score + 1, which has the same temperature"
        )


def _gaps_of(scores: Array, truth: Integers, weights: Floats) -> _Gaps:
    gaps = np.multiply(scores.T, -0.5, dtype=np.float64, order="C")
    np.copyto(gaps, np.inf, where=np.isnan(gaps))
    gaps -= gaps.min(axis=0)
    of_truth = gaps[truth, np.arange(len(truth))]
    kept = (weights > 0) & (of_truth < np.inf)
    return (
        _Gaps(gaps, of_truth, weights) if kept.all() else _Gaps(gaps.compress(kept, 1), of_truth[kept], weights[kept])
    )


def _survey(blocks: Iterator[_Gaps], smoothing: float) -> _Survey:
    sums = np.zeros(5)
    narrowest = math.inf
    widest = 0.0
    for gaps, of_truth, weights in blocks:
        targets = of_truth
        possible = gaps < np.inf
        if smoothing:
            even = (gaps / possible.sum(axis=0)).sum(axis=0, where=possible)
            targets = (1 - smoothing) * targets + smoothing * even
        least = np.where(gaps > 0, gaps, np.inf).min(axis=0)
        varies = least < np.inf  # with T
        own = weights[varies]
        least = least[varies]
        sums += [own.sum(), own @ own, own @ targets[varies], own @ least, own @ np.log(least)]
        narrowest = least.min(initial=narrowest)
        widest = gaps.max(initial=widest, where=possible)
    return _Survey._make([*sums, narrowest, widest])


def _moments(block: _Gaps, temperature: float) -> Floats:
    """The weighted sums of the mean and of the variance of gap / T under the softmax."""
    logits = block.gaps * (-1 / temperature)
    np.maximum(logits, -1e100, out=logits)  # so that 0 times it is 0
    p = np.exp(logits)
    total = p.sum(axis=0)
    p *= logits
    mean = -p.sum(axis=0) / total
    variance = np.einsum("ki,ki->i", p, logits) / total - mean**2
    return np.array([block.weights @ mean, block.weights @ variance])


def _root(function: Callable[[float], tuple[float, float]], start: float, low: float, high: float) -> float:
    """Where a rising function, which also gives its slope, is 0: Newton's method inside a shrinking bracket."""
    x = min(max(start, low), high)
    last_move = math.inf
    for _ in range(_MAX_STEPS):
        value, slope = function(x)
        if value > 0:
            high = x
        else:
            low = x
        following = x - value / slope
        takes_newton = low <= following <= high and abs(following - x) < last_move
        if not takes_newton:
            following = (low + high) / 2
        last_move = abs(following - x)
        x = following
        if last_move < (_LAST_NEWTON_STEP if takes_newton else _TOLERANCE):
            break
    return x
