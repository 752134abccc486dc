"""What every model has: classes, a prior and a cost, and a way to find its predictors in X."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from .._evaluation.losses import Loss
from .._evaluation.measure import Measure
from .._evaluation.rows import Rows, rows_of
from .._evaluation.scores import Block, Scorer
from .._inputs.arrays import Array
from .._inputs.checks import listing
from .._inputs.labels import Classes
from .._inputs.tables import Name, Table, as_name, private_copy, rows_first
from .._inputs.weights import as_cost, as_prior, full_cost, shares
from .._running.blocks import Run
from .._stored import Stored
from ..typing import Floats


class Model(Stored):
    """A fitted classifier."""

    classes: Array
    prior: Floats | None
    predictors: tuple[Hashable, ...] | None
    n_predictors: int | None
    response: Hashable | None
    transformers: tuple[Any, ...]
    absent: tuple[int, ...]
    _classes: Classes
    _cost: Floats | None

    def _describe(
        self,
        classes: Any,
        prior: Any,
        cost: Any,
        predictors: Sequence[Hashable] | None,
        n_predictors: int | None,
        response: Hashable | None,
        transformers: Sequence[Any],
        absent: Sequence[int],
    ) -> None:
        labels = Classes(classes)
        prior = as_prior(prior, labels)
        if isinstance(prior, str):
            raise ValueError("prior='empirical' needs the training rows; pass the class shares")
        self._set(
            classes=labels.labels,
            prior=prior,
            n_predictors=n_predictors,
            response=response,
            transformers=tuple(transformers),
            predictors=None if predictors is None else tuple(predictors),
            absent=tuple(absent),
            _classes=labels,
            _cost=as_cost(cost, labels),
        )

    @cached_property
    def cost(self) -> Floats:
        """(K, K): the cost of predicting class j when the truth is i."""
        return full_cost(self._cost, len(self.classes))

    def _parameters(self, **known: Any) -> dict[str, Any]:
        return super()._parameters(cost=self._cost, **known)

    def _scorer(self) -> "ModelScorer":
        """What gives the class scores. A subclass may take options for it."""
        raise NotImplementedError

    def _posterior_scorer(self) -> "ModelScorer":
        return self._scorer()

    def _loss(self, loss_fun: Any, cost: Any, top: int) -> Loss:
        """The loss that the options of `loss` stand for; for None, the model's usual one."""
        raise NotImplementedError

    def _rows(self, scorer: Scorer, X: Any, observations_in: str, run: Run, *labelling: Any) -> Rows:
        """The rows of X; with `labelling`, which is y and sample_weight, those too."""
        X = rows_first(X, observations_in)
        if not labelling:
            return rows_of(scorer, run, X)
        y, sample_weight = labelling
        if y is None and self.response is None:
            raise ValueError("y is needed: only a model fitted on a table with its response can find y in a table")
        y = Name(self.response) if y is None else as_name(y, X)
        return rows_of(scorer, run, X, y, as_name(sample_weight, X))

    def _measure(self, loss: Loss, prior: Any, cost: Any = None) -> Measure:
        return Measure(
            loss, self._classes, self.prior if prior is None else prior, self._cost if cost is None else cost
        )


class ModelScorer(Scorer):
    """A model's class scores for a table."""

    name, label_name = "X", "y"

    def __init__(self, model: Model, needs_table: bool) -> None:
        """A model `needs_table` if some of its predictors are not numbers."""
        self.model, self.needs_table = model, needs_table
        self.fallback = None if model.prior is None else int(trained_prior(model.prior, model.absent).argmax())

    def table(self, X: Any, names: Sequence[Hashable] | None) -> Table:
        """The predictors, in training order."""
        expected = self.model.n_predictors
        table = Table(X, names, documents=expected is None)
        if expected not in (None, table.n_columns):
            hint = "; if X is the transpose, use observations_in" if table.n_rows == expected else ""
            raise ValueError(f"X must have {expected} predictors, got shape {(table.n_rows, table.n_columns)}{hint}")
        if table.names is None and names is not None and self.needs_table:
            raise ValueError(
                f"X must be a table with the columns {listing(names)}, since some are categorical; got a plain array"
            )
        return table

    def predictors(self, block: Block) -> tuple[Table, slice]:
        """Where to read a block: the table itself, or what an adopted pipeline makes of those rows."""
        table = block.source.data
        if not self.model.transformers:
            return table, block.rows
        X = private_copy(table.native(block.rows, self.model.predictors))
        for step in self.model.transformers:
            X = step.transform(X)
        return Table(X), slice(None)

    def blank(self, scores: Floats) -> Floats:
        """Put NaN for the classes that the model was not trained on."""
        if self.model.absent:
            scores[:, self.model.absent] = np.nan
        return scores


def trained_prior(prior: Floats, absent: Sequence[int]) -> Floats:
    """The prior among the classes that had training rows."""
    if not absent:
        return prior
    trained = ~np.isin(np.arange(len(prior)), absent)
    return shares(np.where(trained, prior if prior[trained].any() else 1.0, 0))
