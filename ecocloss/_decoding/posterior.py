"""Binary probabilities to class probabilities."""

from __future__ import annotations

from typing import Any

from .._evaluation.rows import rows_of
from .._evaluation.scores import Block, Scorer, Source
from .._running.blocks import Run
from ..typing import Floats, Matrix, Vector
from .coding import as_coding
from .coupling import Coupling
from .neg_losses import binary_array


class _CoupledProbabilities(Scorer):
    name = "probabilities"

    def __init__(self, coding: Any, learner_weight: Any) -> None:
        self.coding = as_coding(coding)
        self.coupling = Coupling(self.coding, learner_weight)

    def open(self, data: Any) -> Source:
        array = binary_array(data, self.coding, self.name)
        return Source(array, array.shape[-2], len(self.coding), self.coupling.block_size, array.shape[:-2])

    def write(self, block: Block, out: Floats) -> None:
        self.coupling.couple(block.numbers(self.name), out)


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
    return rows_of(_CoupledProbabilities(coding, learner_weight), Run(), probabilities).values()
