"""The temperature T of least log loss for ``softmax(scores / T)``.

Call a class's distance below its row's best score its gap. The loss is convex in 1 / T, and is least where the mean gap
under the softmax equals the mean gap of the targets. The former rises with T, so there is one root to find.
"""

import math
import sys
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from .._inputs.arrays import Array
from .._running.blocks import block_rows
from ..typing import Floats, Integers
from .probabilities import ROUNDED_SLACK

_FLAT = 1e6  # times the widest gap: the scores then move no probability by more than a millionth of itself
_SHARP = 750  # exp(-750) is 0 in float64
_TOLERANCE = 1e-9  # in log T
_MAX_STEPS = 100  # bisection alone reaches the tolerance in about 40
_LOG_LEAST = math.log(sys.float_info.min)
_LOG_GREATEST = math.log(sys.float_info.max / 4)


class _Gaps(NamedTuple):
    """A block's rows whose loss depends on T. The gaps are halved, so that none overflows."""

    gaps: Floats  # (n, K), and 0 for a class that is not possible
    possible: Array  # (n, K)
    truth: Integers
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

    def blocks() -> Iterator[_Gaps]:
        for rows in _slices(len(truth), n_classes):
            yield _gaps_of(scores(rows), truth[rows], weights[rows])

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
    for rows in _slices(len(weights), n_classes):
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


def _slices(n_rows: int, n_classes: int) -> list[slice]:
    size = block_rows(n_classes)
    return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]


def _gaps_of(scores: Array, truth: Integers, weights: Floats) -> _Gaps:
    possible = scores > -np.inf
    halves = np.where(possible, np.multiply(scores, 0.5, dtype=np.float64), -np.inf)
    best = halves.max(axis=1, keepdims=True)
    gaps = np.where(possible, best - halves, 0)
    kept = (weights > 0) & possible[np.arange(len(truth)), truth] & np.isfinite(best[:, 0]) & gaps.any(axis=1)
    if kept.all():
        return _Gaps(gaps, possible, truth, weights)
    return _Gaps(gaps[kept], possible[kept], truth[kept], weights[kept])


def _survey(blocks: Iterator[_Gaps], smoothing: float) -> _Survey:
    sums = np.zeros(5)
    narrowest = math.inf
    widest = 0.0
    for gaps, possible, truth, weights in blocks:
        targets = gaps[np.arange(len(truth)), truth]
        if smoothing:
            even = (gaps / possible.sum(axis=1, keepdims=True)).sum(axis=1)
            targets = (1 - smoothing) * targets + smoothing * even
        least = gaps.min(axis=1, where=gaps > 0, initial=np.inf)
        sums += [weights.sum(), weights @ weights, weights @ targets, weights @ least, weights @ np.log(least)]
        narrowest = least.min(initial=narrowest)
        widest = gaps.max(initial=widest)
    return _Survey._make([*sums, narrowest, widest])


def _moments(block: _Gaps, temperature: float) -> Floats:
    """The weighted sums of the mean and of the variance of gap / T under the softmax."""
    scaled = np.minimum(block.gaps / temperature, 1e100)  # so that its square is finite
    p = np.where(block.possible, -scaled, -np.inf)
    np.exp(p, out=p)
    total = p.sum(axis=1)
    mean = np.einsum("ik,ik->i", p, scaled) / total
    variance = np.einsum("ik,ik,ik->i", p, scaled, scaled) / total - mean**2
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
        if not (low <= following <= high and abs(following - x) < last_move):
            following = (low + high) / 2
        last_move = abs(following - x)
        x = following
        if last_move < _TOLERANCE:
            break
    return x
