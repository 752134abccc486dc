"""Evaluating a kernel density."""

import math
from typing import NamedTuple

import numpy as np

from ... import _kernels
from ...typing import Floats
from .densities import KERNELS, LOG_UNDERFLOW, KernelDensity, unbounded

_NEGLIGIBLE = 37  # e^-37 is 1e-16


class Parts(NamedTuple):
    """The log density is ``rest - ((mapped - centre) / bandwidth)^2 / 2``, of which only the square is unbounded."""

    mapped: Floats  # (n,): x on the scale to which the support is mapped
    centre: Floats  # (K, n)
    rest: Floats  # (K, n)


class Smoother:
    """A `KernelDensity`, laid out for the compiled loop. If it `underflows`, a density too small for float64 is 0."""

    def __init__(self, density: KernelDensity, underflows: bool) -> None:
        self.kernel = density.kernel
        self.support = density.support
        self.weights = density.weights
        self.bandwidth = density.bandwidth
        self.underflows = underflows
        self.points = [unbounded(sample, self.support)[0] for sample in density.samples]
        shape = KERNELS[self.kernel]
        with np.errstate(under="ignore"):
            self.log_height = np.log(shape.height / self.bandwidth)[:, None]

        # How far from x the points are summed, in each class.
        self.reach = []
        for weights, width in zip(self.weights, self.bandwidth.tolist()):
            # Beyond this, all of a normal kernel's terms together are negligible beside the nearest one.
            normal_reach = math.sqrt(2 * (_NEGLIGIBLE - math.log(weights.min())))
            self.reach.append(width * min(shape.half_width * 1.001, normal_reach))

    @np.errstate(all="ignore")
    def parts(self, x: Floats) -> Parts:
        """For ascending x."""
        mapped, log_jacobian = unbounded(x, self.support)
        is_inside = log_jacobian > -np.inf
        places = np.flatnonzero(is_inside)
        inside = slice(places[0], places[-1] + 1) if len(places) else slice(0)
        mapped = np.where(is_inside, mapped, 0)
        centre, mass = np.zeros((2, len(self.bandwidth), len(x)))
        kind = _kernels.vector.KERNELS.index(self.kernel)
        for k, (width, reach) in enumerate(zip(self.bandwidth, self.reach)):
            _kernels.vector.kernel_mass(
                self.points[k], self.weights[k], kind, width, reach, mapped[inside], centre[k, inside], mass[k, inside]
            )
        if self.kernel != "normal":  # the other kernels have no square
            centre[:] = mapped
        return Parts(mapped, centre, np.log(mass) + self.log_height + log_jacobian)

    @np.errstate(all="ignore")
    def log_density(self, x: Floats) -> Floats:
        """(K, n), with 0 where x is missing. Each distinct x is worked out once."""
        distinct, places = np.unique(x, return_inverse=True)
        mapped, centre, rest = self.parts(distinct[~np.isnan(distinct)].astype(np.float64))
        exponent = ((mapped - centre) / self.bandwidth[:, None]) ** 2 / -2
        present = rest + exponent
        if self.underflows:
            present[np.minimum(exponent, present) < LOG_UNDERFLOW] = -np.inf
        logs = np.zeros((len(rest), len(distinct)))
        logs[:, : len(mapped)] = present  # NaN sorts last
        return logs.take(places, axis=1)
