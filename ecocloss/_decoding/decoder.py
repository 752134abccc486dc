"""Binary scores to negated losses and class numbers."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._evaluation.rows import rows_of
from .._inputs.arrays import Codes, Floats, is_kernel_ready
from .._inputs.labels import Classes
from .._inputs.naming import axis_names
from .._inputs.weights import as_prior
from .._kernels import MET_NO_ANSWER, MET_OUTSIDE_UNIT
from .._running.blocks import COPIED, Run
from .._stored import Stored
from ..typing import BinaryLoss, Decoding, Matrix, Prior, ScoreType
from .coding import Coding, as_coding
from .plan import Plan
from .rule import Rule
from .scorer import SUSPICIOUS_COUNT, GivenBinaryScores


class Decoder(Stored):
    """A coding matrix and a decoding rule, checked and compiled once for any number of calls.

    Class k's negated loss is ``-sum_j |m_kj| g(m_kj s_j) / sum_j |m_kj|`` by default. A decoder is
    immutable, safe to share between threads, and picklable.

    Attributes
    ----------
    coding : (K, B) int8 array
    binary_loss, decoding, score_type

    Examples
    --------
    >>> decoder = Decoder([[1, 1, 0], [-1, 0, 1], [0, -1, -1]])
    >>> decoder.neg_loss([[1, 1, 0.5]]).tolist()
    [[0.0, -0.625, -0.875]]
    >>> decoder.decode([[1, 1, 0.5], [0.1, -0.9, 0.2]]).tolist()
    [0, 2]
    """

    coding: Coding
    binary_loss: str | Callable[[Floats, Floats], Any]
    decoding: str
    score_type: str | None
    _plan: Plan
    _rule: Rule

    def __init__(
        self,
        coding: Matrix,
        *,
        binary_loss: BinaryLoss | None = None,
        decoding: Decoding = "lossweighted",
        score_type: ScoreType | None = None,
    ) -> None:
        rule, plan = Rule(binary_loss, decoding, score_type), Plan(as_coding(coding))
        self._set(coding=plan.coding, _plan=plan, _rule=rule)
        self._set(binary_loss=rule.binary_loss, decoding=rule.decoding, score_type=rule.score_type)

    def __repr__(self) -> str:
        K, B = self.coding.shape
        return f"<Decoder: {K} classes, {B} learners, binary_loss={self.binary_loss!r}, decoding={self.decoding!r}>"

    def neg_loss(self, scores: Any, *, workers: int = 1) -> Floats:
        """The (n, K) negated losses of (n, B) scores; see `ecocloss.neg_loss`."""
        if self._is_one_clean_block(scores, workers):
            values = np.empty((len(scores), len(self.coding)))
            if self._decodes_without_complaint(scores, values, None):
                return values
        return rows_of(GivenBinaryScores(self._plan, self._rule), Run(workers), scores).values()

    def decode(self, scores: Any, *, prior: Prior | None = None, workers: int = 1) -> Codes:
        """The (n,) class numbers of (n, B) scores; see `ecocloss.decode`."""
        if prior is None and self._is_one_clean_block(scores, workers):
            chosen = np.empty(len(scores), np.intp)
            if self._decodes_without_complaint(scores, None, chosen):
                return chosen
        likeliest = None if prior is None else int(_fixed_prior(prior, range(len(self.coding))).argmax())
        scorer = GivenBinaryScores(self._plan, self._rule, likeliest)
        return rows_of(scorer, Run(workers), scores).labels()

    # A small array goes straight to the kernel, where the general path would cost more than the work.
    # Anything that calls for an error is left to the general path.

    def _is_one_clean_block(self, scores: Any, workers: int) -> bool:
        K, B = self.coding.shape
        return (
            is_kernel_ready(scores)
            and scores.shape[1:] == (B,)
            and len(scores) * (K + B) <= COPIED
            and type(workers) is int
            and workers == 1
            and type(self.binary_loss) is str
        )

    def _decodes_without_complaint(self, scores: Any, values: Floats | None, chosen: Codes | None) -> bool:
        met = self._plan.decode(self._rule.numbers, scores, values, chosen)
        if met & MET_NO_ANSWER:
            return False
        if met & MET_OUTSIDE_UNIT:
            return not self._rule.probabilities
        return not self._rule.assumes_decisions or scores.size < SUSPICIOUS_COUNT


def _fixed_prior(prior: Any, classes: Any) -> Floats:
    vector = as_prior(prior, Classes(classes))
    if not isinstance(vector, np.ndarray):
        raise ValueError("prior='empirical' needs labels, and decode has none; pass the class shares")
    return vector


def neg_loss(
    scores: Any,
    coding: Matrix,
    *,
    binary_loss: BinaryLoss | None = None,
    decoding: Decoding = "lossweighted",
    score_type: ScoreType | None = None,
    workers: int = 1,
) -> Floats:
    """Turn binary scores into each class's negated loss, MATLAB's ``NegLoss``.

    Returns
    -------
    (n, K) or (L, n, K) float64 array
        Larger is likelier. NaN for a class all of whose learners abstain.

    Examples
    --------
    >>> neg_loss([0.2], [[1], [-1]], binary_loss="quadratic").round(2).tolist()
    [[-1.28, -0.08]]
    """
    decoder = Decoder(coding, binary_loss=binary_loss, decoding=decoding, score_type=score_type)
    return decoder.neg_loss(scores, workers=workers)


def decode(
    scores: Any,
    coding: Matrix,
    *,
    binary_loss: BinaryLoss | None = None,
    decoding: Decoding = "lossweighted",
    score_type: ScoreType | None = None,
    prior: Prior | None = None,
    workers: int = 1,
) -> Codes:
    """Choose each row's class: the first argmax of `neg_loss`, without building that matrix.

    Parameters
    ----------
    prior : (K,) array, mapping from class number (or the name of a row of `coding`) or "uniform", optional
        A row in which every learner abstains goes to the class of largest prior; without one it is an error.

    Returns
    -------
    (n,) or (L, n) integer array
        Row numbers of `coding`.

    Examples
    --------
    >>> decode([[0.1, -0.9, 0.2]], [[1, 1, 0], [-1, 0, 1], [0, -1, -1]]).tolist()
    [2]
    """
    decoder = Decoder(coding, binary_loss=binary_loss, decoding=decoding, score_type=score_type)
    if prior is not None and (names := axis_names(coding, 0)):
        prior = _fixed_prior(prior, names)
    return decoder.decode(scores, prior=prior, workers=workers)
