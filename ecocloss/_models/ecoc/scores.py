"""From a table, through an ECOC model's learners, to class scores."""

import re
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._decoding.neg_losses import DecodingScorer
from ..._decoding.plan import Plan
from ..._decoding.rule import BINARY_LOSSES, Rule, loss_name
from ..._evaluation.scores import Block, Source, best_class
from ..._inputs.arrays import Array
from ..._inputs.tables import column_names
from ...typing import BinaryLoss, Floats, Integers
from ..base import ModelScorer
from ..learners.linear.solvers import sigmoid

if TYPE_CHECKING:
    from .model import ECOCModel


class ECOCScorer(ModelScorer, DecodingScorer):
    """The model's negated losses."""

    model: "ECOCModel"

    def __init__(
        self, model: "ECOCModel", plan: Plan, binary_loss: BinaryLoss | None, decoding: str = "lossweighted"
    ) -> None:
        ModelScorer.__init__(self, model, model.bank.needs_table)
        DecodingScorer.__init__(self, plan, rule_for(model, binary_loss, decoding))

    def open(self, data: Any) -> Source:
        bank, names = self.model.bank, self.model.predictors
        table = self.table(data, _as_in(data, names) if names and bank.referee else names)
        size, label_size = (
            bank.block_size(table, max(width, table.cells_a_row), self.rule.score_type)
            for width in (max(self.plan.coding.shape), self.plan.coding.shape[1])
        )
        return self.source(table, table.n_rows, bank.path, size, min(label_size, self.plan.rows_for_labels(1 << 21)))

    def binary(self, block: Block) -> Array:
        bank, link = self.model.bank, self.model.sigmoid
        if link is None or not self.rule.probabilities:
            return bank.scores(*self.predictors(block), block.point, self.rule.score_type)
        slope, offset = link[:, block.point] if bank.path else link
        return sigmoid(bank.scores(*self.predictors(block), block.point, None), slope, offset)

    def write_binary(self, block: Block, out: Floats) -> None:
        out[:] = self.binary(block)


class FoldScorer(ECOCScorer):
    """For a model that some classes were absent from."""

    ranks_in_kernel = False

    def decode(self, block: Block, values: Floats | None, chosen: Integers | None) -> None:
        values = np.empty((block.n_rows, block.source.n_classes)) if values is None else values
        super().decode(block, values, None)
        self.blank(values)
        if chosen is not None:
            chosen[:] = best_class(values)


class AdoptedScorer(ECOCScorer):
    """For a model whose labels are chosen by the estimator that it was adopted from."""

    ranks_in_kernel = False

    def best(self, block: Block) -> Integers:
        return self.model.bank.referee.best(self.model.bank, self.plan, *self.predictors(block))

    def ranking(self, block: Block) -> Array:
        values, chosen = self.values(block), self.answered(self.best(block))
        values[np.arange(len(values)), chosen] = np.inf
        return values


def rule_for(model: "ECOCModel", binary_loss: BinaryLoss | None, decoding: str) -> Rule:
    """The decoding rule, and with it which of the learners' scores to read."""
    name = model.binary_loss if binary_loss is None or callable(binary_loss) else loss_name(binary_loss)
    offered = (*model.bank.score_types, *(() if model.sigmoid is None else ("probability",)))
    readable = [kind for kind in BINARY_LOSSES[name] if kind in offered]
    if not readable:
        fix = "; fit with fit_posterior=True or a learner that has them" if "decision" in offered else ""
        raise ValueError(
            f"this needs {BINARY_LOSSES[name][0]} scores (binary_loss={name!r}), and the learners give "
            f"only {offered[0]} scores{fix}"
        )
    # Hamming reads either, and they can disagree, so it reads what the model's own loss does.
    score_type = readable[0] if len(readable) == 1 else BINARY_LOSSES[model.binary_loss][0]
    return Rule(binary_loss if callable(binary_loss) else name, decoding, score_type)


def _as_in(X: Any, names: Sequence[Hashable]) -> list[Hashable]:
    """The names as X spells them. An adopted booster may know "col a" only as "col_a"."""
    present = set(column_names(X) or ())
    renamed = {re.sub(r"\W", "_", str(name)): name for name in present.difference(names)}
    return [name if name in present else renamed.get(re.sub(r"\W", "_", str(name)), name) for name in names]
