"""The derivative of the negated losses by the binary scores."""

import math

import numpy as np

from .._evaluation.probabilities import not_probabilities
from .._evaluation.scores import Scores
from .._inputs.arrays import Array, floats
from .._inputs.checks import RowError
from .._running.blocks import ALONE, COPIED
from ..typing import Floats
from .coding import Coding
from .rule import Rule

# g'(u) of the losses of decision scores.
SLOPES = {
    "hinge": lambda u: np.where(u < 1, -0.5, 0),
    "exponential": lambda u: -np.exp(-u - math.log(2)),
    "binodeviance": lambda u: -np.exp(-np.logaddexp(0, 2 * u)) / math.log(2),
    "logit": lambda u: -np.exp(-np.logaddexp(0, u)) / (2 * math.log(2)),
    "linear": lambda u: np.full(u.shape, -0.5),
}


def gradient_of(binary: Scores, scores: Array, upstream: Array, coding: Coding, rule: Rule) -> Floats:
    """The (n, B) gradient of ``sum(upstream * neg_loss)``, leaving out the classes whose learners all abstain."""
    gradient = np.empty(scores.shape)

    def work(rows: slice) -> None:
        own = binary.values(scores[rows]).astype(np.float64, copy=False)
        gradient[rows] = _of_block(own, floats(upstream[rows], "upstream"), coding, rule)

    for _ in ALONE.blocks(work, len(scores), binary.block_size(scores, False)):
        pass
    return gradient


@np.errstate(all="ignore")
def _of_block(scores: Floats, upstream: Array, coding: Coding, rule: Rule) -> Floats:
    if rule.probabilities and ((scores < 0) | (scores > 1)).any():
        raise not_probabilities(scores, "scores", "binary_loss='quadratic'")
    present = ~np.isnan(scores)
    pulls = np.zeros((2, *scores.shape))  # on each learner's loss for +1, and for -1
    step = max(1, 8 * COPIED // coding.shape[1])  # classes whose two sides, as floats, take 32 MB
    for start in range(0, len(coding), step):
        classes = slice(start, start + step)
        sides = np.array([coding[classes] > 0, coding[classes] < 0], np.float64)
        used = sides.sum(axis=(0, 2)) if present.all() else present @ sides.sum(axis=0).T
        divisor = used if rule.decoding == "lossweighted" else present.sum(axis=1, keepdims=True)
        shares = np.where(used > 0, upstream[:, classes] / divisor, 0)
        finite = np.isfinite(shares).all(axis=1)
        if not finite.all():
            raise RowError(finite.argmin(), "upstream must be finite")
        pulls += shares @ sides
    if rule.binary_loss == "quadratic":
        plus = 4 * (scores - 1)
        minus = 4 * scores
    else:
        slope = SLOPES[str(rule.binary_loss)]
        plus = slope(scores)
        minus = -slope(-scores)
    return np.where(present & (pulls != 0), pulls * [-plus, -minus], 0).sum(axis=0)  # 0 * inf is no pull
