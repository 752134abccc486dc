"""A coding matrix laid out for the kernel that couples probabilities."""

from typing import Any

import numpy as np

from .. import _kernels
from .._evaluation.scores import not_probabilities
from .._inputs.arrays import Array
from .._inputs.parameters import parameter, require
from .._inputs.weights import shares
from .._kernels import baseline
from ..typing import Floats
from .coding import Coding

_MANY_CLASSES = 256  # every lane holds a K x K triangle, so beyond this the narrowest vectors are used


class _Sides:
    """The classes on each side of the `wanted` columns. A one-sided column says nothing about p, and is left out."""

    def __init__(self, coding: Coding, wanted: Any = True) -> None:
        self.K = len(coding)
        self.used = wanted & (coding.max(axis=0) > 0) & (coding.min(axis=0) < 0)
        columns = [np.flatnonzero((row != 0) & self.used) for row in coding]
        place = 2 * (self.used.cumsum() - 1)
        side = np.concatenate([place[each] + (row[each] < 0) for row, each in zip(coding, columns)])
        counts = np.bincount(side)
        self.edges = np.append(0, counts.cumsum())
        self.members = np.repeat(np.arange(self.K), list(map(len, columns)))[side.argsort(kind="stable")]

        # The derivatives of the learners' log-odds. Square roots stand for a p with no coincidences.
        totals = np.add.reduceat(np.sqrt(self.members + 2), self.edges[:-1])
        totals[1::2] *= -1
        self.slopes = np.repeat(1 / totals, counts)

    def determine(self, present: Any = True) -> bool:
        """Whether the learners that are `present` determine p, as they do where their slopes have rank K - 1."""
        columns = np.flatnonzero(np.broadcast_to(present, len(self.edges) // 2))
        if len(columns) < self.K - 1:
            return False
        products = np.zeros((self.K, self.K))
        baseline.add_products(self.edges, self.members, self.slopes, columns, products)
        return bool(np.linalg.matrix_rank(products, hermitian=True) >= self.K - 1)


def can_couple(coding: Coding) -> bool:
    """Whether the learners determine all the class probabilities."""
    return coding.shape[1] >= len(coding) - 1 and _Sides(coding).determine()


class Coupling:
    """A coding matrix and learner weights, checked and laid out for the kernel."""

    def __init__(self, coding: Coding, learner_weight: Any = None) -> None:
        K, B = coding.shape
        weight = np.ones(B) if learner_weight is None else parameter(learner_weight, "learner_weight")
        if weight.shape != (B,):
            raise ValueError(f"learner_weight must have shape ({B},), got {weight.shape}")
        require(weight >= 0, weight, "learner_weight", "non-negative")
        if B < K - 1 or not (sides := _Sides(coding, weight > 0)).determine():
            raise ValueError(
                f"coding cannot determine {K} class probabilities: that takes {K - 1} independent learners "
                f"with both signs and some weight, and its {B} columns hold fewer"
            )
        self.sides, self.weight = sides, shares(weight[sides.used])
        work = K**3 / 6 + (np.diff(sides.edges[::2]) ** 2).sum() + 256
        lanes = 2 if K > _MANY_CLASSES else 8
        self.block_size = lanes * max(1, int((1 << 21) / work))

    def couple(self, probabilities: Array, out: Floats) -> None:
        """Fill `out`, with NaN for a row whose abstentions leave it undetermined."""
        if ((probabilities < 0) | (probabilities > 1)).any():
            raise not_probabilities(probabilities, "probabilities", "ecoc_posterior")
        sides = self.sides
        r = probabilities.compress(sides.used, axis=1).astype(np.float64, copy=False)
        present = ~np.isnan(r)
        undetermined = [i for i in np.flatnonzero(~present.all(axis=1)) if not sides.determine(present[i])]
        r[undetermined] = 0.5
        kernels = baseline if sides.K > _MANY_CLASSES else _kernels.vector
        kernels.couple(sides.edges, sides.members, self.weight, r, out)
        out[undetermined] = np.nan
