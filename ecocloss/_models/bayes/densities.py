"""One predictor's distribution in each class."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ... import _kernels
from ..._inputs.arrays import Array, Floats, parameter
from ..._inputs.labels import Levels
from ..._stored import Stored

LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2

# Each kernel has variance 1: its height at 0, and its half-width.
KERNELS = {
    "normal": (math.exp(-LOG_ROOT_TWO_PI), math.inf),
    "box": (1 / (2 * math.sqrt(3)), math.sqrt(3)),
    "triangle": (1 / math.sqrt(6), math.sqrt(6)),
    "epanechnikov": (3 / (4 * math.sqrt(5)), math.sqrt(5)),
}


class NormalDensity(Stored):
    """Normal distributions, with `mean` and `std` (K,).

    A column that the model ignores has std 0 if it was constant, and NaN for both if it was empty.
    """

    mean: Floats
    std: Floats

    def __init__(self, mean: Any, std: Any) -> None:
        self._set(mean=parameter(mean, "mean", finite=False), std=parameter(std, "std", finite=False))


class CategoricalDensity(Stored):
    """``mvmn``: the `probability` (K, levels) of each of the `levels`."""

    levels: Array
    probability: Floats
    lookup: Levels
    logs: Floats  # with two columns of zeros at the end, where the negative codes fall

    def __init__(self, levels: Any, probability: Any) -> None:
        lookup, probability = Levels(levels), parameter(probability, "probability")
        with np.errstate(divide="ignore"):
            logs = np.pad(np.log(probability), ((0, 0), (0, 2)))
        self._set(levels=lookup.values, probability=probability, lookup=lookup, logs=logs)


class TokenDensity(Stored):
    """``mn``: the `probability` (K,) that a token is of this column's kind."""

    probability: Floats

    def __init__(self, probability: Any) -> None:
        self._set(probability=parameter(probability, "probability"))


@np.errstate(all="ignore")
def unbounded(x: Floats, support: tuple[float, float]) -> tuple[Floats, Floats]:
    """Map the support onto the real line. Also returns the log of the Jacobian: -inf outside the support."""
    low, high = support
    mapped, log_jacobian = x, np.zeros(len(x))
    if low > -math.inf or high < math.inf:
        above = np.log(x - low) if low > -math.inf else 0
        under = np.log(high - x) if high < math.inf else 0
        mapped = above - under  # type: ignore[assignment]
        if (half := high / 2 - low / 2) < math.inf:  # near the middle, that difference would cancel
            centred = (x - (low / 2 + high / 2)) / half
            mapped = np.where(np.abs(centred) < 0.5, 2 * np.arctanh(centred), mapped)
        log_jacobian += (math.log(half) + math.log(2) if half < math.inf else 0) - above - under
        log_jacobian[(x <= low) | (x >= high)] = -np.inf
    return mapped, log_jacobian


class KernelDensity(Stored):
    """Kernel density estimates.

    Attributes
    ----------
    bandwidth : (K,) array
        On the scale to which the support is mapped.
    samples, weights : K arrays each
        A class's distinct values in ascending order, and their shares.
    kernel : str
    support : (low, high)
    """

    samples: tuple[Floats, ...]
    weights: tuple[Floats, ...]
    bandwidth: Floats
    kernel: str
    support: tuple[float, float]
    _points: list[Floats]
    _reach: list[float]

    def __init__(
        self, samples: Sequence[Any], weights: Sequence[Any], bandwidth: Any, kernel: str, support: tuple[float, float]
    ) -> None:
        samples = tuple(parameter(sample, "samples") for sample in samples)
        weights = tuple(parameter(weight, "weights") for weight in weights)
        bandwidth = parameter(bandwidth, "bandwidth")
        # Beyond this, all of a normal kernel's terms together are under e^-37 (1e-16) of the nearest one.
        reach = [min(KERNELS[kernel][1] * 1.001, math.sqrt(2 * (37 - math.log(w.min())))) for w in weights]
        self._set(
            samples=samples,
            weights=weights,
            bandwidth=bandwidth,
            kernel=kernel,
            support=support,
            _points=[unbounded(sample, support)[0] for sample in samples],
            _reach=[r * h for r, h in zip(reach, bandwidth.tolist())],
        )

    def __repr__(self) -> str:
        return f"<KernelDensity: kernel={self.kernel!r}, support={self.support}, bandwidth={self.bandwidth}>"

    @np.errstate(all="ignore")
    def parts(self, x: Floats) -> tuple[Floats, Floats, Floats]:
        """For ascending x: t (n,), centre and rest (K, n), with log density rest - ((t - centre) / bandwidth)^2 / 2.

        The square stands apart because it is the part that grows without bound.
        """
        t, log_jacobian = unbounded(x, self.support)
        inside = np.flatnonzero(log_jacobian > -np.inf)
        span = slice(inside[0], inside[-1] + 1) if len(inside) else slice(0)
        t = np.where(log_jacobian > -np.inf, t, 0)
        centre, mass = np.zeros((2, len(self.bandwidth), len(x)))
        kind = _kernels.vector.KERNELS.index(self.kernel)
        for k, settings in enumerate(zip(self.bandwidth, self._reach)):
            _kernels.vector.kernel_mass(
                self._points[k], self.weights[k], kind, *settings, t[span], centre[k, span], mass[k, span]
            )
        if self.kernel != "normal":
            centre[:] = t
        return t, centre, np.log(mass) + np.log(KERNELS[self.kernel][0] / self.bandwidth)[:, None] + log_jacobian

    @np.errstate(all="ignore")
    def log_density(self, x: Floats) -> Floats:
        """(K, n), with 0 where x is missing. Each distinct x is worked out once."""
        distinct, places = np.unique(x, return_inverse=True)
        t, centre, rest = self.parts(distinct[~np.isnan(distinct)].astype(np.float64))
        logs = np.zeros((len(rest), len(distinct)))
        logs[:, : len(t)] = rest - ((t - centre) / self.bandwidth[:, None]) ** 2 / 2
        return logs.take(places, axis=1)


Density = NormalDensity | KernelDensity | CategoricalDensity | TokenDensity
