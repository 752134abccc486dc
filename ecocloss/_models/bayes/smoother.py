"""Evaluating a kernel density."""

import math

import numpy as np

from ... import _kernels
from ...typing import Floats
from .densities import KERNELS, KernelDensity, unbounded


class Smoother:
    """A `KernelDensity`, laid out for the compiled loop."""

    def __init__(self, density: KernelDensity) -> None:
        self.kernel, self.support = density.kernel, density.support
        self.weights, self.bandwidth = density.weights, density.bandwidth
        self.points = [unbounded(sample, self.support)[0] for sample in density.samples]
        # Beyond this, all of a normal kernel's terms together are under e^-37 (1e-16) of the nearest one.
        reach = [min(KERNELS[self.kernel][1] * 1.001, math.sqrt(2 * (37 - math.log(w.min())))) for w in self.weights]
        self.reach = [r * h for r, h in zip(reach, self.bandwidth.tolist())]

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
        for k, settings in enumerate(zip(self.bandwidth, self.reach)):
            _kernels.vector.kernel_mass(
                self.points[k], self.weights[k], kind, *settings, t[span], centre[k, span], mass[k, span]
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
