"""The default bandwidth of a kernel density."""

from typing import NamedTuple

import numpy as np

from ...typing import Floats

_NORMAL_MEDIAN_DEVIATION = 0.6745  # in standard deviations, to the digits that MATLAB uses


class RepeatedValues(NamedTuple):
    """Values, and the whole number of times that each occurs. Every statistic is that of the repeated values."""

    values: Floats
    counts: Floats

    def middle(self) -> tuple[float, float]:
        """The lower and the upper median."""
        order = np.argsort(self.values, kind="stable")  # linear for ascending values and for their deviations
        ends = self.counts[order].cumsum()
        n = ends[-1]
        lower, upper = self.values[order[np.searchsorted(ends, [(n - 1) // 2, n // 2], side="right")]]
        return lower, upper

    def median(self) -> float:
        lower, upper = self.middle()
        return lower if lower == upper else (lower + upper) / 2

    def std(self) -> float:
        """Exactly 0 for a constant, and safe from overflow."""
        span = np.ptp(self.values)
        if not span:
            return 0.0
        n = self.counts.sum()
        scaled = (self.values - self.values[0]) / span
        scaled -= self.counts @ scaled / n
        return float(np.sqrt(self.counts @ scaled**2 / (n - 1)) * span)


def rule_of_thumb(sample: RepeatedValues, column: RepeatedValues, as_matlab: bool) -> float:
    """Silverman's bandwidth for one class's `sample` of a `column`, or 1 if no spread can be found."""
    spread = _spread(sample, column, as_matlab)
    return float(spread * (4 / (3 * sample.counts.sum())) ** 0.2) if spread else 1.0


def _spread(sample: RepeatedValues, column: RepeatedValues, as_matlab: bool) -> float:
    """An estimate of the standard deviation, from the median deviation unless that is 0."""
    deviations = np.abs(sample.values - sample.median())
    median_deviation = RepeatedValues(deviations, sample.counts).median()
    if median_deviation:
        return median_deviation / _NORMAL_MEDIAN_DEVIATION
    if as_matlab:
        return float(np.ptp(sample.values))
    apart = deviations > 0
    if not apart.any():
        return column.std()
    # The cap keeps one wild value from flattening the peak.
    cap, _ = RepeatedValues(deviations[apart], sample.counts[apart]).middle()
    return min(sample.std(), cap / _NORMAL_MEDIAN_DEVIATION)
