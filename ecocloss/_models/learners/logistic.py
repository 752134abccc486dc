"""The logistic function."""

import numpy as np

from ...typing import Floats


@np.errstate(all="ignore")
def sigmoid(x: Floats, slope: Floats | float = 1, offset: Floats | float = 0) -> Floats:
    """1 / (1 + exp(-(slope x + offset))), with only one array allocated."""
    out = x * -slope
    out -= offset
    np.exp(out, out=out)
    out += 1
    return np.reciprocal(out, out=out)


def cross_entropy(log_odds: Floats, target: Floats) -> Floats:
    """Each row's loss against a `target` probability. Neither term cancels, however large the log-odds."""
    return np.log1p(np.exp(-np.abs(log_odds))) + np.where(log_odds > 0, 1 - target, -target) * log_odds
