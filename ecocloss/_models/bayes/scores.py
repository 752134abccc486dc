"""From a table, through a naive Bayes model's likelihood, to posteriors."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from ... import _kernels
from ..._evaluation.scores import ClassScores, true_scores
from ..._evaluation.source import Block, Source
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
    def best(self, likelihood: Likelihood, table: Table, rows: slice) -> Integers:
        """Each row's class."""


class BayesPosteriors(ClassScores):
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
        self.block_size = block_rows(likelihood.work_a_row, COPIED)

    def open(self, data: Any) -> Source:
        table = self.predictors.open(data)
        size = min(self.block_size, block_rows(table.cells_a_row, READ_IN_PLACE))
        return Source(table, table.n_rows, self.likelihood.n_classes, size)

    def _read(self, block: Block) -> tuple[Table, slice]:
        table, rows = self.predictors.read(block)
        if table.n_columns != self.likelihood.n_columns:
            raise ValueError(
                f"the model has densities for {self.likelihood.n_columns} columns, "
                f"and its transformers give {table.n_columns}"
            )
        return table, rows

    def log_weights(self, block: Block) -> Floats:
        return self.likelihood.log_weights(*self._read(block))

    def write(self, block: Block, out: Floats) -> None:
        _kernels.vector.normalise(self.log_weights(block), out, None)

    def values(self, block: Block) -> Array:
        logs = self.log_weights(block)
        _kernels.vector.normalise(logs, logs, None)
        return logs

    def ranking(self, block: Block) -> Array:
        return self.log_weights(block)

    def best(self, block: Block) -> Integers:
        table, rows = self._read(block)
        if self.label_rule is None:
            return self.likelihood.best(table, rows)
        return self.label_rule.best(self.likelihood, table, rows)

    @np.errstate(all="ignore")
    def log_true(self, block: Block, truth: Integers) -> Floats:
        """From the logs, so that a posterior which underflows still gives a finite loss."""
        logs = self.log_weights(block)
        largest, log_sum = _summarise(logs)
        return true_scores(logs, truth) - largest - log_sum

    @np.errstate(all="ignore")
    def write_expected_costs(self, block: Block, out: Floats) -> None:
        values = self.values(block)
        if self.cost is not None:
            np.matmul(values, self.cost, out=out)
        else:  # the sum of the classes before and after, since 1 - p would round a small cost away
            out[:, 0] = 0
            np.cumsum(values[:, :-1], axis=1, out=out[:, 1:])
            out[:, :-1] += np.cumsum(values[:, :0:-1], axis=1)[:, ::-1]

    def write_log_densities(self, block: Block, out: Floats) -> None:
        joint = self.likelihood.joint(*self._read(block))
        largest, log_sum = _summarise(joint.logs.T)
        out[:] = np.where(joint.unseen | (largest == -np.inf), -np.inf, largest + log_sum)
        out[joint.incomplete] = np.nan


@np.errstate(all="ignore")
def _summarise(logs: Floats) -> tuple[Floats, Floats]:
    """Each row's largest entry, and the log of its sum of exp(entry - largest)."""
    summary = np.empty((2, len(logs)))
    _kernels.vector.normalise(logs, None, summary.T)
    return summary[0], np.log1p(summary[1])
