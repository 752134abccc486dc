"""From a table, through an ECOC model's learners, to binary scores."""

import numpy as np

from ... import _kernels
from ..._decoding.rule import BINARY_LOSSES, Rule, loss_name
from ..._evaluation.scores import Scores
from ..._inputs.arrays import Array
from ..._inputs.tables import Table
from ...typing import BinaryLoss, Floats
from ..learners.bank import Bank
from ..predictors import Predictors


def rule_for(offered: tuple[str, ...], own_loss: str, binary_loss: BinaryLoss | None, decoding: str) -> Rule:
    """The decoding rule of a model whose learners have the `offered` score types, and with it the type to read."""
    name = own_loss if binary_loss is None or callable(binary_loss) else loss_name(binary_loss)
    readable = [kind for kind in BINARY_LOSSES[name] if kind in offered]
    if not readable:
        fix = "; fit with fit_posterior=True or a learner that has them" if "decision" in offered else ""
        reader = "predict_proba, a loss of probabilities or " if name == "quadratic" else ""
        raise ValueError(
            f"{reader}binary_loss={name!r} needs {BINARY_LOSSES[name][0]} scores, and the learners give "
            f"only {offered[0]} scores{fix}"
        )
    # Hamming reads either, and they can disagree, so it reads what the model's own loss does.
    score_type = readable[0] if len(readable) == 1 else BINARY_LOSSES[own_loss][0]
    return Rule(binary_loss if callable(binary_loss) else name, decoding, score_type)


class LearnerScores(Scores):
    """A bank's scores of one type, at one point of its path. If there is a `sigmoid`, the probabilities are its own."""

    name = "X"
    label_name = "y"

    def __init__(
        self, predictors: Predictors, bank: Bank, point: int, sigmoid: Floats | None, score_type: str | None, K: int
    ) -> None:
        self.predictors = predictors
        self.read = predictors.read
        self.bank = bank
        self.point = point
        self.width = bank.n_learners
        self.n_classes = K
        self.sigmoid = None  # or (2, B)
        if sigmoid is not None and score_type == "probability":
            self.sigmoid = sigmoid.reshape(2, -1, bank.n_learners)[:, point].copy()
        self.score_type = score_type if self.sigmoid is None else None  # of what the bank is asked for

    def block_size(self, data: Table, labels_only: bool) -> int:
        widest = max(self.width, data.cells_a_row, 0 if labels_only else self.n_classes)
        return self.bank.block_size(data, widest, self.score_type)

    def values(self, block: Table, out: Floats | None = None) -> Array:
        if self.predictors.has_steps:
            block = self.predictors.transformed(block)
        scores = self.bank.scores(block, self.point, self.score_type)
        if self.sigmoid is not None:
            scores = np.ascontiguousarray(scores)
            _kernels.vector.apply_sigmoids(scores, self.sigmoid)
        return scores
