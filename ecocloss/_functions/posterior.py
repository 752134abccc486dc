"""Binary probabilities to class probabilities."""

from functools import partial
from typing import Any

import numpy as np

from .._inputs.arrays import Array, Floats, parameter, require
from .._inputs.weights import shares
from .._kernels import scalar
from .._running.blocks import Run
from .coding import Coding, as_coding
from .decoding import binary_array
from .evaluate import all_values, per_row
from .scores import Batch, Block, Scores, not_probabilities, read_block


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


class _CoupledScores(Scores):
    name = "probabilities"

    def __init__(self, coding: Coding, coupling: Coupling, probabilities: Any) -> None:
        self.array, self.coupling = binary_array(probabilities, coding, self.name), coupling
        self.path, self.n_rows, self.n_classes = self.array.shape[:-2], self.array.shape[-2], len(coding)
        self.block_size = coupling.block_size

    def write(self, block: Block, out: Floats) -> None:
        self.coupling.couple(read_block(self.array, block, self.name), out)


def _bind(coding: Coding, coupling: Coupling, probabilities: Any) -> Batch:
    return Batch(_CoupledScores(coding, coupling, probabilities))


def ecoc_posterior(probabilities: Any, coding: Any, *, learner_weight: Any = None) -> Floats:
    """Couple the binary learners' probabilities r into class probabilities p.

    Minimises ``sum_j w_j KL(r_j || P_j / (P_j + N_j))``, where P_j and N_j sum p over column j's +1
    and -1 classes (Hastie and Tibshirani 1998; Zadrozny 2001).

    Parameters
    ----------
    probabilities : (n, B) or (L, n, B) array
        Each learner's probability for its +1 side. NaN abstains.
    coding : (K, B) array
        It needs K - 1 independent columns.
    learner_weight : (B,) array, optional
        w, by default equal.

    Returns
    -------
    (n, K) or (L, n, K) array
        Rows sum to 1. A row with too few learners left to determine it is NaN.

    Examples
    --------
    >>> ecoc_posterior([[2 / 3, 2 / 3, 1 / 2]], [[1, 1, 0], [-1, 0, 1], [0, -1, -1]]).round(6).tolist()
    [[0.5, 0.25, 0.25]]
    """
    matrix = as_coding(coding)
    return per_row(
        all_values, partial(_bind, matrix, Coupling(matrix, learner_weight)), Run(), probabilities=probabilities
    )
