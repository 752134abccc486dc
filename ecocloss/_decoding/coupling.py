"""A coding matrix laid out for the kernel that couples probabilities."""

from typing import Any

import numpy as np

from .._evaluation.scorer import not_probabilities
from .._inputs.arrays import Array, Floats, parameter, require
from .._inputs.weights import shares
from .._kernels import scalar
from .coding import Coding


class Coupling:
    """A coding matrix and learner weights, checked and laid out for the kernel."""

    def __init__(self, coding: Coding, learner_weight: Any = None) -> None:
        K, B = coding.shape
        weight = np.ones(B) if learner_weight is None else parameter(learner_weight, "learner_weight")
        if weight.shape != (B,):
            raise ValueError(f"learner_weight must have shape ({B},), got {weight.shape}")
        require(weight >= 0, weight, "learner_weight", "non-negative")
        # A one-sided column says nothing about p.
        self.used = (weight > 0) & (coding.max(axis=0) > 0) & (coding.min(axis=0) < 0)
        sides = np.stack([coding.T > 0, coding.T < 0], axis=1)[self.used]

        # The learners determine p where the derivatives of their log-odds have rank K - 1.
        # Square roots stand for a p with no coincidences.
        p = np.sqrt(np.arange(2, K + 2))
        self.slopes = sides[:, 0] / (sides[:, :1] @ p) - sides[:, 1] / (sides[:, 1:] @ p)
        if not self._determines(slice(None)):
            raise ValueError(
                f"coding cannot determine {K} class probabilities: that takes {K - 1} independent learners "
                f"with both signs and some weight, and its {B} columns hold fewer"
            )
        self.edges = np.append(0, sides.sum(axis=2).cumsum()).astype(np.intp)
        self.members = sides.nonzero()[2].copy()
        self.weight = shares(weight[self.used])
        self.block_size = max(1, (1 << 22) // int(K**3 / 6 + (sides.sum(axis=(1, 2)) ** 2).sum() + 256))

    def _determines(self, present: Any) -> bool:
        slopes = self.slopes[present]
        needed = slopes.shape[1] - 1
        return len(slopes) >= needed and np.linalg.matrix_rank(slopes.T @ slopes, hermitian=True) >= needed

    def couple(self, probabilities: Array, out: Floats) -> None:
        """Fill `out`, with NaN for a row whose abstentions leave it undetermined."""
        if ((probabilities < 0) | (probabilities > 1)).any():
            raise not_probabilities(probabilities, "probabilities", "ecoc_posterior")
        r = probabilities[:, self.used].astype(np.float64, copy=False)
        present = ~np.isnan(r)
        undetermined = [i for i in np.flatnonzero(~present.all(axis=1)) if not self._determines(present[i])]
        r[undetermined] = 0.5
        scalar.couple(self.edges, self.members, self.weight, r, out)
        out[undetermined] = np.nan


def can_couple(coding: Coding) -> bool:
    """Whether the learners determine all the class probabilities."""
    try:
        return coding.shape[1] >= len(coding) - 1 and bool(Coupling(coding))
    except ValueError:
        return False
