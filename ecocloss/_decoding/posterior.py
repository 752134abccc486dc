"""Binary probabilities to class probabilities."""

from functools import partial
from typing import Any

from .._evaluation.evaluate import all_values, per_row
from .._evaluation.scores import Batch, Block, Scores, read_block
from .._inputs.arrays import Floats
from .._running.blocks import Run
from .coding import Coding, as_coding
from .coupling import Coupling
from .decoder import binary_array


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
