"""The naive Bayes model."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from ... import _kernels
from ..._evaluation.evaluate import all_values, fill
from ..._evaluation.measures import LossFunction, loss_function
from ..._evaluation.scores import Batch, Block, best_class, true_scores
from ..._inputs.arrays import Array, Codes, Floats
from ..._inputs.checks import option
from ..._inputs.tables import Table
from ..._running.blocks import COPIED, READ_IN_PLACE, Progress, Run, block_rows
from ..base import Model, ModelScores, predictions
from .densities import CategoricalDensity, Density, KernelDensity, NormalDensity, TokenDensity
from .likelihood import Likelihood

DISTRIBUTIONS = {"normal": NormalDensity, "kernel": KernelDensity, "mn": TokenDensity, "mvmn": CategoricalDensity}
UNSEEN = ("skip", "prior")


class NaiveBayesModel(Model):
    """A fitted naive Bayes classifier: immutable, thread-safe and picklable.

    Make one with `fit_naive_bayes` or `from_sklearn`. Its class scores are the posteriors. The
    methods take data, `observations_in`, `workers` and `progress` as those of `ECOCModel` do.

    Attributes
    ----------
    classes : (K,) array
    prior : (K,) array
    cost : (K, K) array
    densities : tuple, one for each predictor
        With ``mean`` and ``std`` (K,); ``bandwidth`` (K,); ``levels`` and ``probability``
        (K, levels); or, for ``mn``, ``probability`` (K,).
    unseen : {"skip", "prior"}
    predictors, n_predictors, response, transformers
        As for `ECOCModel`.
    """

    prior: Floats
    densities: tuple[Density, ...]
    unseen: str
    _likelihood: Likelihood

    def __init__(
        self,
        densities: Sequence[Density],
        *,
        classes: Any,
        prior: Any,
        cost: Any = None,
        unseen: str = "skip",
        predictors: Sequence[Hashable] | None = None,
        n_predictors: int | None = None,
        response: Hashable | None = None,
        transformers: Sequence[Any] = (),
    ) -> None:
        self._describe(classes, prior, cost, predictors, n_predictors, response, transformers)
        likelihood = Likelihood(densities, self.prior)
        self._set(
            densities=tuple(densities),
            unseen=option(unseen, "unseen", UNSEEN),
            _likelihood=likelihood,
            _categorical=any(each.levels.dtype.kind not in "iuf" for each in likelihood.categorical.values()),
        )

    def __repr__(self) -> str:
        counts = Counter(map(type, self.densities))
        kinds = ", ".join(f"{counts[kind]} {name}" for name, kind in DISTRIBUTIONS.items() if counts[kind])
        return f"<NaiveBayesModel: {len(self.classes)} classes, {len(self.densities)} predictors ({kinds})>"

    def _scores(self, table: Table) -> "_Posteriors":
        return _Posteriors(self, table)

    def loss(
        self,
        X: Any,
        y: Any = None,
        *,
        loss_fun: str | LossFunction = "mincost",
        sample_weight: Any = None,
        prior: Any = None,
        cost: Any = None,
        observations_in: str = "rows",
        workers: int = 1,
        progress: Progress = None,
    ) -> Any:
        """The `classification_loss` of the posteriors.

        `prior` and `cost` default to the model's. A `prior` here reweights the rows and leaves the
        posteriors as they are.
        """
        run = Run(workers, progress)
        return self._average(
            self._scores, X, y, sample_weight, prior, observations_in, run, loss_function(loss_fun, cost), cost
        )

    def predict(self, X: Any, *, observations_in: str = "rows", workers: int = 1, progress: Progress = None) -> Array:
        """The (n,) labels of least expected cost."""
        return self._per_row(predictions, self._scores, X, observations_in, Run(workers, progress))

    def predict_proba(
        self, X: Any, *, observations_in: str = "rows", workers: int = 1, progress: Progress = None
    ) -> Floats:
        """The (n, K) posteriors."""
        return self._per_row(all_values, self._scores, X, observations_in, Run(workers, progress))

    def expected_cost(
        self, X: Any, *, observations_in: str = "rows", workers: int = 1, progress: Progress = None
    ) -> Floats:
        """The (n, K) expected cost of predicting each class: ``predict_proba(X) @ cost``."""
        return self._per_row(_expected_costs, self._scores, X, observations_in, Run(workers, progress))

    def log_density(
        self, X: Any, *, observations_in: str = "rows", workers: int = 1, progress: Progress = None
    ) -> Floats:
        """The (n,) log of ``sum_k prior_k density_k(x)``: NaN with a missing cell, -inf with an unseen level."""
        return self._per_row(_log_densities, self._scores, X, observations_in, Run(workers, progress))

    def margin(
        self, X: Any, y: Any = None, *, observations_in: str = "rows", workers: int = 1, progress: Progress = None
    ) -> Floats:
        """The (n,) posteriors of the true classes, less the best of the others."""
        return self._margin(self._scores, X, y, observations_in, Run(workers, progress))

    def edge(
        self,
        X: Any,
        y: Any = None,
        *,
        sample_weight: Any = None,
        prior: Any = None,
        observations_in: str = "rows",
        workers: int = 1,
        progress: Progress = None,
    ) -> Any:
        """The weighted mean of `margin`."""
        return self._average(self._scores, X, y, sample_weight, prior, observations_in, Run(workers, progress))


class _Posteriors(ModelScores):
    model: NaiveBayesModel

    def __init__(self, model: NaiveBayesModel, table: Table) -> None:
        self.model, self.table = model, table
        self.n_rows, self.n_classes = table.n_rows, len(model.classes)
        self.block_size = min(block_rows(model._likelihood.width, COPIED), block_rows(table.cells_a_row, READ_IN_PLACE))

    def log_weights(self, block: Block) -> Floats:
        model = self.model
        return model._likelihood.log_weights(*model._block_of(self.table, block.rows), model.unseen == "prior")

    def write(self, block: Block, out: Floats) -> None:
        _kernels.vector.normalise(self.log_weights(block), out, None)

    def values(self, block: Block) -> Array:
        logs = self.log_weights(block)
        _kernels.vector.normalise(logs, logs, None)
        return logs

    def best(self, block: Block) -> Codes:
        return best_class(self.log_weights(block))[0]

    def least_cost(self, block: Block, cost: Floats | None) -> Codes:
        return self.best(block) if cost is None else super().least_cost(block, cost)

    def predicted(self, block: Block) -> Codes:
        return self.least_cost(block, self.model._cost)

    @np.errstate(all="ignore")
    def log_true(self, block: Block, truth: Codes) -> Floats:
        """From the logs, so that a posterior which underflows still gives a finite loss."""
        logs = self.log_weights(block)
        largest, log_sum = _summarise(logs)
        return true_scores(logs, truth) - largest - log_sum


@np.errstate(all="ignore")
def _summarise(logs: Floats) -> tuple[Floats, Floats]:
    """Each row's largest entry, and the log of its sum of exp(entry - largest)."""
    summary = np.empty((2, len(logs)))
    _kernels.vector.normalise(logs, None, summary.T)
    return summary[0], np.log1p(summary[1])


def _expected_costs(batch: Batch, run: Run) -> Array:
    scores = batch.scores
    assert isinstance(scores, _Posteriors)

    @np.errstate(all="ignore")
    def write(block: Block, out: Floats) -> None:
        values = scores.values(block)
        if scores.model._cost is not None:
            np.matmul(values, scores.model._cost, out=out)
        else:  # the sum of the classes before and after, since 1 - p would round a small cost away
            out[:, 0] = 0
            np.cumsum(values[:, :-1], axis=1, out=out[:, 1:])
            out[:, :-1] += np.cumsum(values[:, :0:-1], axis=1)[:, ::-1]

    return fill(scores, run, write, scores.n_classes)


def _log_densities(batch: Batch, run: Run) -> Array:
    scores = batch.scores
    assert isinstance(scores, _Posteriors)

    def write(block: Block, out: Floats) -> None:
        joint = scores.model._likelihood.joint(*scores.model._block_of(scores.table, block.rows))
        largest, log_sum = _summarise(joint.logs.T)
        out[:] = np.where(joint.unseen | (largest == -np.inf), -np.inf, largest + log_sum)
        out[joint.incomplete] = np.nan

    return fill(scores, run, write)
