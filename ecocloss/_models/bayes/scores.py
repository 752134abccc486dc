"""From a table, through a naive Bayes model's likelihood, to posteriors."""

from typing import Any

import numpy as np

from ... import _kernels
from ..._evaluation.scores import Block, Source, best_class, true_scores
from ..._inputs.arrays import Array
from ..._running.blocks import COPIED, READ_IN_PLACE, block_rows
from ...typing import Floats, Integers
from ..base import Model, ModelScorer
from .likelihood import Likelihood


class BayesScorer(ModelScorer):
    """The model's posteriors. Its `cost` is None for the default."""

    def __init__(self, model: Model, likelihood: Likelihood, unseen_is_impossible: bool, cost: Floats | None) -> None:
        super().__init__(model, any(each.levels.dtype.kind not in "iuf" for each in likelihood.categorical.values()))
        self.likelihood, self.unseen_is_impossible, self.cost = likelihood, unseen_is_impossible, cost

    def open(self, data: Any) -> Source:
        table = self.table(data, self.model.predictors)
        size = min(block_rows(self.likelihood.width, COPIED), block_rows(table.cells_a_row, READ_IN_PLACE))
        return Source(table, table.n_rows, len(self.model.classes), size)

    def log_weights(self, block: Block) -> Floats:
        return self.likelihood.log_weights(*self.predictors(block), self.unseen_is_impossible)

    def write(self, block: Block, out: Floats) -> None:
        _kernels.vector.normalise(self.log_weights(block), out, None)
        self.blank(out)

    def values(self, block: Block) -> Array:
        logs = self.log_weights(block)
        _kernels.vector.normalise(logs, logs, None)
        return self.blank(logs)

    def ranking(self, block: Block) -> Array:
        return self.blank(self.log_weights(block))

    def best(self, block: Block) -> Integers:
        predictors = self.predictors(block)
        if (chosen := self.likelihood.likeliest(*predictors)) is not None:
            return chosen
        return best_class(self.likelihood.log_weights(*predictors, self.unseen_is_impossible))

    def least_cost(self, block: Block, cost: Floats | None) -> Integers:
        return self.best(block) if cost is None else super().least_cost(block, cost)

    def predicted(self, block: Block) -> Integers:
        return self.least_cost(block, self.cost)

    @np.errstate(all="ignore")
    def log_true(self, block: Block, truth: Integers) -> Floats:
        """From the logs, so that a posterior which underflows still gives a finite loss."""
        logs = self.log_weights(block)
        largest, log_sum = _summarise(logs)
        return true_scores(self.blank(logs), truth) - largest - log_sum

    @np.errstate(all="ignore")
    def write_expected_costs(self, block: Block, out: Floats) -> None:
        values = self.log_weights(block)
        _kernels.vector.normalise(values, values, None)
        if self.cost is not None:
            np.matmul(values, self.cost, out=out)
        else:  # the sum of the classes before and after, since 1 - p would round a small cost away
            out[:, 0] = 0
            np.cumsum(values[:, :-1], axis=1, out=out[:, 1:])
            out[:, :-1] += np.cumsum(values[:, :0:-1], axis=1)[:, ::-1]

    def write_log_densities(self, block: Block, out: Floats) -> None:
        joint = self.likelihood.joint(*self.predictors(block))
        largest, log_sum = _summarise(joint.logs.T)
        out[:] = np.where(joint.unseen | (largest == -np.inf), -np.inf, largest + log_sum)
        out[joint.incomplete] = np.nan


@np.errstate(all="ignore")
def _summarise(logs: Floats) -> tuple[Floats, Floats]:
    """Each row's largest entry, and the log of its sum of exp(entry - largest)."""
    summary = np.empty((2, len(logs)))
    _kernels.vector.normalise(logs, None, summary.T)
    return summary[0], np.log1p(summary[1])
