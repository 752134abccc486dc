"""From a table, through an ECOC model's learners, to class scores."""

from typing import Any

import numpy as np

from ... import _kernels
from ..._decoding.binary import BinaryScores
from ..._decoding.coding import Coding
from ..._decoding.neg_losses import NegLosses
from ..._decoding.rule import BINARY_LOSSES, Rule, loss_name
from ..._evaluation.decisions import answered
from ..._evaluation.scores import ClassScores
from ..._evaluation.source import Block, Source
from ..._inputs.arrays import Array
from ..._running.blocks import LEAST_ROWS
from ...typing import BinaryLoss, Floats, Integers
from ..learners.bank import Adopted, Bank
from ..predictors import Predictors


def rule_for(offered: tuple[str, ...], own_loss: str, binary_loss: BinaryLoss | None, decoding: str) -> Rule:
    """The decoding rule of a model whose learners have the `offered` score types, and with it the type to read."""
    name = own_loss if binary_loss is None or callable(binary_loss) else loss_name(binary_loss)
    readable = [kind for kind in BINARY_LOSSES[name] if kind in offered]
    if not readable:
        fix = "; fit with fit_posterior=True or a learner that has them" if "decision" in offered else ""
        raise ValueError(
            f"this needs {BINARY_LOSSES[name][0]} scores (binary_loss={name!r}), and the learners give "
            f"only {offered[0]} scores{fix}"
        )
    # Hamming reads either, and they can disagree, so it reads what the model's own loss does.
    score_type = readable[0] if len(readable) == 1 else BINARY_LOSSES[own_loss][0]
    return Rule(binary_loss if callable(binary_loss) else name, decoding, score_type)


class LearnerScores(BinaryScores):
    """A bank's scores of one type. If there are `sigmoids`, the probabilities are theirs."""

    name = "X"
    label_name = "y"

    def __init__(self, predictors: Predictors, bank: Bank, sigmoids: Floats | None, score_type: str | None) -> None:
        self.predictors = predictors
        self.bank = bank
        self.sigmoids = None  # or (L, 2, B)
        if sigmoids is not None and score_type == "probability":
            self.sigmoids = sigmoids.reshape(2, -1, bank.n_learners).transpose(1, 0, 2).copy()
        self.score_type = score_type if self.sigmoids is None else None  # of what the bank is asked for

    def open(self, data: Any, coding: Coding) -> Source:
        table = self.predictors.open(data)
        K, B = coding.shape
        size = label_size = LEAST_ROWS
        if table.n_rows > LEAST_ROWS:
            size = self.bank.block_size(table, max(K, B, table.cells_a_row), self.score_type)
            label_size = self.bank.block_size(table, max(B, table.cells_a_row), self.score_type)
        return Source(table, table.n_rows, K, size, self.bank.path, label_size if label_size > size else None)

    def read(self, block: Block) -> Array:
        scores = self.bank.scores(*self.predictors.read(block), block.point, self.score_type)
        if self.sigmoids is not None:
            scores = np.ascontiguousarray(scores)
            _kernels.vector.apply_sigmoids(scores, self.sigmoids[block.point])
        return scores


def write_binary_scores(neg_losses: NegLosses, block: Block, out: Floats) -> None:
    out[:] = neg_losses.binary.read(block)


class AdoptedLabels(ClassScores):
    """Negated losses, of which the best is whichever class the adopted estimator chooses."""

    name = "X"
    label_name = "y"

    def __init__(self, neg_losses: NegLosses, predictors: Predictors, estimator: Adopted) -> None:
        self.neg_losses = neg_losses
        self.predictors = predictors
        self.estimator = estimator
        self.fallback = neg_losses.fallback

    def open(self, data: Any) -> Source:
        return self.neg_losses.open(data)._replace(label_block_size=None)  # its rule may need (n, K) values

    def values(self, block: Block) -> Array:
        return self.neg_losses.values(block)

    def write(self, block: Block, out: Floats) -> None:
        self.neg_losses.write(block, out)

    def values_and_best(self, block: Block) -> tuple[Array, Integers]:
        return self.neg_losses.values_and_best(block)

    def best(self, block: Block) -> Integers:
        return self.estimator.predict(self.neg_losses.plan, *self.predictors.read(block))

    def ranking(self, block: Block) -> Array:
        values = self.values(block)
        chosen = answered(self.best(block), self.fallback)
        values[np.arange(len(values)), chosen] = np.inf
        return values
