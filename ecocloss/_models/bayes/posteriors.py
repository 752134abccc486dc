"""From a table, through a naive Bayes model's likelihood, to posteriors."""

from abc import ABC, abstractmethod

import numpy as np

from ... import _kernels
from ..._evaluation.scores import Scores, true_scores
from ..._inputs.arrays import Array
from ..._inputs.tables import Table
from ..._running.blocks import COPIED, READ_IN_PLACE, block_rows
from ..._stored import Stored
from ...typing import Floats, Integers
from ..predictors import Predictors
from .likelihood import Likelihood
from .packed import PackedDensities


class BayesLabelRule(Stored, ABC):
    """How another library's estimator chooses its labels, which rounding can make differ from the exact ones."""

    @abstractmethod
    def suits(self, densities: PackedDensities) -> bool:
        """Whether it is for densities of this kind and shape."""

    @abstractmethod
    def best(self, likelihood: Likelihood, table: Table) -> Integers:
        """Each row's class."""


class BayesPosteriors(Scores):
    """A naive Bayes model's posteriors."""

    name = "X"
    label_name = "y"
    normalised = True

    def __init__(
        self,
        predictors: Predictors,
        likelihood: Likelihood,
        label_rule: BayesLabelRule | None,
        cost: Floats | None,
        fallback: int | None,
    ) -> None:
        self.predictors = predictors
        self.likelihood = likelihood
        self.label_rule = label_rule
        self.cost = cost
        self.fallback = fallback
        self.read = predictors.read
        self.width = likelihood.n_classes

    def block_size(self, data: Table, labels_only: bool) -> int:
        return min(block_rows(self.likelihood.work_a_row, COPIED), block_rows(data.cells_a_row, READ_IN_PLACE))

    def _transformed(self, block: Table) -> Table:
        if not self.predictors.has_steps:
            return block
        table = self.predictors.transformed(block)
        if table.n_columns != self.likelihood.n_columns:
            raise ValueError(
                f"the model has densities for {self.likelihood.n_columns} columns, "
                f"and its transformers give {table.n_columns}"
            )
        return table

    def ranking(self, block: Table) -> Floats:
        """The log posteriors, each row off by a constant."""
        return self.likelihood.log_weights(self._transformed(block))

    def values(self, block: Table, out: Floats | None = None) -> Array:
        logs = self.ranking(block)
        posteriors = logs if out is None else out
        _kernels.vector.normalise(logs, posteriors, None)
        return posteriors

    def best(self, block: Table) -> Integers:
        table = self._transformed(block)
        return self.likelihood.best(table) if self.label_rule is None else self.label_rule.best(self.likelihood, table)

    @np.errstate(all="ignore")
    def log_losses(self, block: Table, truth: Integers) -> Floats:
        """From the logs, so that a posterior which underflows still gives a finite loss."""
        logs = self.ranking(block)
        largest, log_sum = _largest_and_log_sum(logs)
        return largest - true_scores(logs, truth) + log_sum

    @np.errstate(all="ignore")
    def expected_costs(self, block: Table) -> Floats:
        values = self.values(block)
        costs = np.zeros(values.shape)
        if self.cost is not None:
            return np.matmul(values, self.cost, out=costs)
        # The sum of the classes before and after, since 1 - p would round a small cost away.
        np.cumsum(values[:, :-1], axis=1, out=costs[:, 1:])
        costs[:, :-1] += np.cumsum(values[:, :0:-1], axis=1)[:, ::-1]
        return costs

    def log_densities(self, block: Table) -> Floats:
        joint = self.likelihood.joint(self._transformed(block))
        largest, log_sum = _largest_and_log_sum(joint.logs.T)
        logs = np.where(joint.unseen | (largest == -np.inf), -np.inf, largest + log_sum)
        logs[joint.incomplete] = np.nan
        return logs


@np.errstate(all="ignore")
def _largest_and_log_sum(logs: Floats) -> tuple[Floats, Floats]:
    """Each row's largest entry, and the log of its sum of exp(entry - largest)."""
    summary = np.empty((2, len(logs)))
    _kernels.vector.normalise(logs, None, summary.T)
    return summary[0], np.log1p(summary[1])
