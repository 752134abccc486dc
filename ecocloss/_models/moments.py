"""Weighted means and variances."""

from typing import NamedTuple

import numpy as np

from .._inputs.arrays import Array
from .._inputs.weights import shares
from ..typing import Floats


class Moments(NamedTuple):
    mean: Floats
    variance: Floats
    constant: Array  # whether there is no spread at all


def unbiasing(v: Floats, counts: Floats | None) -> float:
    """1 - sum(v^2), for weights that sum to 1. A row with a count is that many rows, which share its weight."""
    between_rows = 2 * (v[1:] @ v[:-1].cumsum())  # this form does not cancel when one weight dominates
    return float(between_rows if counts is None else between_rows + v**2 @ (1 - 1 / counts))


@np.errstate(all="ignore")
def weighted_moments(values: Floats, weights: Floats, counts: Floats | None = None) -> Moments:
    """Along the last axis. With v the weights' shares, the variance is sum(v (x - mean)^2) / `unbiasing`."""
    v = shares(weights)
    centred = values - values[..., :1]  # exact for a constant, and spares the digits of a large offset
    constant = np.asarray(~centred.any(axis=-1))
    shift = centred @ v
    centred -= shift[..., None]
    centred *= centred
    return Moments(values[..., 0] + shift, np.where(constant, 0, centred @ v / unbiasing(v, counts)), constant)
