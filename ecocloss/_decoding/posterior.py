"""Binary probabilities to class probabilities."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._evaluation.lazy import rows_of
from .._evaluation.scores import ClassScores
from .._evaluation.source import Block, Source
from .._running.blocks import Run
from ..typing import Floats, Matrix, Vector
from .binary import BinaryScores, GivenBinaryScores
from .coding import Coding, as_coding
from .coupling import Coupling


class CoupledPosteriors(ClassScores):
    """The class probabilities that agree best with the learners'; NaN where too many of those abstain."""

    normalised = True

    def __init__(self, binary: BinaryScores, coding: Coding, coupling: Coupling) -> None:
        self.binary = binary
        self.coding = coding
        self.coupling = coupling
        self.name = binary.name

    def open(self, data: Any) -> Source:
        source = self.binary.open(data, self.coding)
        if source.block_size <= self.coupling.block_size and source.label_block_size is None:
            return source
        return source._replace(block_size=min(source.block_size, self.coupling.block_size), label_block_size=None)

    def values(self, block: Block) -> Floats:
        out = np.empty((block.n_rows, len(self.coding)))
        self.write(block, out)
        return out

    def write(self, block: Block, out: Floats) -> None:
        self.coupling.couple(self.binary.read(block), out)


def ecoc_posterior(probabilities: Any, coding: Matrix, *, learner_weight: Vector | None = None) -> Floats:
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
    posteriors = CoupledPosteriors(GivenBinaryScores("probabilities"), matrix, Coupling(matrix, learner_weight))
    return rows_of(posteriors, Run(), probabilities).values()
