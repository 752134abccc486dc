"""The methods that every model has. A model only says how a table becomes class scores."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property, partial
from typing import Any

from .._evaluation.evaluate import average, choices, margins, per_row
from .._evaluation.measures import EDGE, LossFunction
from .._evaluation.scores import Batch, Block, Scores
from .._inputs.arrays import Array, Codes, Floats
from .._inputs.checks import listing
from .._inputs.labels import Classes
from .._inputs.tables import Table, column_names, private_copy, rows_first
from .._inputs.weights import as_cost, as_prior, full_cost
from .._running.blocks import Run
from .._stored import Stored
from .training import labels_for, named_column, weights_for


class ModelScores(Scores):
    """A model's class scores for a table."""

    name = "X"
    model: "Model"

    def predicted(self, block: Block) -> Codes:
        return self.best(block)


class Model(Stored):
    """A fitted classifier."""

    classes: Array
    prior: Floats | None
    predictors: tuple[Hashable, ...] | None
    n_predictors: int | None
    response: Hashable | None
    transformers: tuple[Any, ...]
    _classes: Classes
    _cost: Floats | None
    _categorical: bool

    def _describe(
        self,
        classes: Any,
        prior: Any,
        cost: Any,
        predictors: Sequence[Hashable] | None,
        n_predictors: int | None,
        response: Hashable | None,
        transformers: Sequence[Any],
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
            _classes=labels,
            _cost=as_cost(cost, labels),
        )

    @cached_property
    def cost(self) -> Floats:
        """(K, K): the cost of predicting class j when the truth is i."""
        return full_cost(self._cost, len(self.classes))

    def _parameters(self, **known: Any) -> dict[str, Any]:
        return super()._parameters(cost=self._cost, **known)

    def _predictors_in(self, X: Any) -> Sequence[Hashable] | None:
        return self.predictors

    def _table(self, X: Any) -> Table:
        """The predictors, in training order."""
        table = Table(X, self._predictors_in(X), documents=self.n_predictors is None)
        expected = self.n_predictors
        if expected not in (None, table.n_columns):
            hint = "; if X is the transpose, use observations_in" if table.n_rows == expected else ""
            raise ValueError(f"X must have {expected} predictors, got shape {(table.n_rows, table.n_columns)}{hint}")
        if table.names is None and self.predictors is not None and self._categorical:
            raise ValueError(
                f"X must be a table with the columns {listing(self.predictors)}, since some are categorical; "
                "got a plain array"
            )
        return table

    def _block_of(self, table: Table, rows: slice) -> tuple[Table, slice]:
        """Where to read some rows: the table itself, or what an adopted pipeline makes of them."""
        if not self.transformers:
            return table, rows
        X = private_copy(table.native(rows, self.predictors))
        for step in self.transformers:
            X = step.transform(X)
        return Table(X), slice(None)

    def _bind(self, make: Callable[[Table], Scores], X: Any, *labelling: Any) -> Batch:
        """Scores for X; with `labelling`, which is y and perhaps sample_weight, those too."""
        table = self._table(X)
        scores = make(table)
        scores.fallback = None if self.prior is None else int(self.prior.argmax())
        if not labelling:
            return Batch(scores)
        y, sample_weight = (*labelling, None)[:2]
        if y is None and (self.response is None or column_names(X) is None):
            raise ValueError("y is needed: only a model fitted on a table with its response can find y in a table")
        labels = labels_for(table, named_column(X, self.response if y is None else y, "y"))
        return Batch(scores, labels, weights_for(table, named_column(X, sample_weight, "sample_weight")))

    def _per_row(
        self,
        compute: Callable[[Batch, Run], Array],
        make: Callable[[Table], Scores],
        X: Any,
        observations_in: str,
        run: Run,
    ) -> Any:
        return per_row(compute, partial(self._bind, make), run, X=rows_first(X, observations_in))

    def _margin(self, make: Callable[[Table], Scores], X: Any, y: Any, observations_in: str, run: Run) -> Any:
        return margins(partial(self._bind, make), run, self._classes, X=rows_first(X, observations_in), y=y)

    def _average(
        self,
        make: Callable[[Table], Scores],
        X: Any,
        y: Any,
        sample_weight: Any,
        prior: Any,
        observations_in: str,
        run: Run,
        function: str | LossFunction = EDGE,
        cost: Any = None,
    ) -> Any:
        return average(
            partial(self._bind, make),
            run,
            function,
            self._classes,
            self.prior if prior is None else prior,
            self._cost if cost is None else cost,
            X=rows_first(X, observations_in),
            y=y,
            sample_weight=sample_weight,
        )


def predictions(batch: Batch, run: Run) -> Array:
    scores = batch.scores
    assert isinstance(scores, ModelScores)
    return choices(scores.predicted, scores, run, scores.fallback, scores.model.classes)
