"""What every model has: classes, a prior and a cost, and class scores for the rows of X."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any

from .._evaluation.losses import Loss
from .._evaluation.measures import Measure, measure_of
from .._evaluation.outputs import Output, predictions
from .._evaluation.row_terms import RowTerms
from .._evaluation.rows import Rows, read_rows
from .._evaluation.scores import Scores
from .._inputs.arrays import Array
from .._inputs.checks import integer, listing
from .._inputs.frames import column_names, is_frame, select_columns
from .._inputs.labels import Classes, as_classes
from .._inputs.parameters import positive
from .._inputs.tables import Name, Table, as_name, named_column, rows_first
from .._inputs.weights import as_cost, as_prior, full_cost
from .._running.chunks import is_lazy
from .._stored import Stored
from ..typing import Floats
from .absent import WithoutAbsent, trained_prior
from .predictors import Step


class Model(Stored, ABC):
    """A fitted classifier. The methods with an underscore are for its subclasses and for cross-validation."""

    classes: Array
    prior: Floats | None
    prior_rows: float | None
    predictors: tuple[Hashable, ...] | None
    n_predictors: int | None
    response: Hashable | None
    transformers: tuple[Any, ...]
    absent: tuple[int, ...]
    _classes: Classes
    _cost: Floats | None  # None for the default
    _predictions: Output

    @abstractmethod
    def _scores(self) -> Scores:
        """The class scores. A subclass may take options for them."""

    @abstractmethod
    def _scores_for(self, loss: Loss) -> Scores:
        """What the loss reads: the class scores, or the posteriors."""

    @abstractmethod
    def _posteriors(self) -> Scores:
        """The class probabilities."""

    @abstractmethod
    def _loss(self, loss_fun: Any, cost: Any, top: int) -> Loss:
        """The loss that the options of `loss` stand for; for None, the model's usual one."""

    def _describe(
        self,
        n_read: int | None,
        *,
        classes: Any,
        prior: Any,
        cost: Any,
        predictors: Sequence[Hashable] | None,
        n_predictors: int | None,
        response: Hashable | None,
        transformers: Sequence[Any],
        absent: Sequence[int],
        prior_rows: float | None,
    ) -> None:
        """Check and set what all models share. `n_read` is how many columns the model itself reads, if it knows."""
        labels = as_classes(classes)
        prior = as_prior(prior, labels)
        if isinstance(prior, str):
            raise ValueError("prior='empirical' needs the training rows; pass the class shares")
        absent = tuple(integer(k, "an entry of absent") for k in absent)
        if not set(absent) < set(range(len(labels))):
            raise ValueError(f"absent must hold some of the class numbers below {len(labels)}, got {listing(absent)}")
        transformers = tuple(transformers)
        if not all(isinstance(step, Step) or hasattr(step, "transform") for step in transformers):
            raise TypeError(f"transformers must each have a method transform, got {listing(transformers)}")
        # Behind a transformer, the model reads other columns than X's.
        n_predictors = _count_of_predictors(n_predictors, None if transformers else n_read)
        self._set(
            classes=labels.labels,
            prior=prior,
            prior_rows=None if prior_rows is None else float(positive(prior_rows, "prior_rows", ())),
            predictors=_names_of_predictors(predictors, n_predictors),
            n_predictors=n_predictors,
            response=response,
            transformers=transformers,
            absent=absent,
            _classes=labels,
            _cost=as_cost(cost, labels),
            _predictions=predictions(labels.labels),
        )

    @cached_property
    def cost(self) -> Floats:
        """(K, K): the cost of predicting class j when the truth is i."""
        return full_cost(self._cost, len(self.classes))

    @cached_property
    def _trained_prior(self) -> Floats | None:
        return None if self.prior is None else trained_prior(self.prior, self.absent)

    @cached_property
    def _likeliest(self) -> int | None:
        """The class for rows that no class claims."""
        return None if self._trained_prior is None else int(self._trained_prior.argmax())

    def _parameters(self, **known: Any) -> dict[str, Any]:
        return super()._parameters(cost=self._cost, **known)

    def _without_absent(self, scores: Scores) -> Scores:
        return WithoutAbsent(scores, self.absent) if self.absent else scores

    def _rows(self, scores: Scores, X: Any, y: Any, weights: Any, observations_in: str, groups: Any = None) -> Rows:
        """X with its labels and weights. A column that the `groups` name is no predictor either."""
        X = rows_first(X, observations_in)
        if y is None and self.response is None:
            raise ValueError("y is needed: only a model fitted on a table with its response can find y in a table")
        y = Name(self.response) if y is None else as_name(y, X)
        weights = as_name(weights, X)
        if self.predictors is None and column_names(X):  # it reads every column that it is given, so these must go
            X, y, weights = _taken_out(X, y, weights, as_name(groups, X))
        return read_rows(scores, X, y, weights)

    def _measure(self, loss: Loss, prior: Any, cost: Any = None) -> Measure:
        """The prior and the cost default to the model's."""
        prior = self.prior if prior is None else as_prior(prior, self._classes)
        cost = self._cost if cost is None else as_cost(cost, self._classes)
        return measure_of(loss, self._classes, prior, cost)

    def _row_terms(self, loss: Loss, prior: Any, cost: Any, X: Any, groups: Any, weighting: str | None) -> RowTerms:
        groups = as_name(groups, X)
        if isinstance(groups, Name) and is_lazy(X):
            raise TypeError(f"groups must be in memory, as the result is; pass groups=X[{groups.name!r}].compute()")
        groupings = [] if groups is None else [named_column(X, groups, "groups")]
        prior_rows = self.prior_rows if prior is None else None
        return RowTerms(self._measure(loss, prior, cost), groupings, weighting, prior_rows=prior_rows)


def _taken_out(X: Any, y: Any, weights: Any, groups: Any) -> tuple[Any, Any, Any]:
    """X without the columns that the others name; and y and the weights, as columns in place of names."""
    named = [each.name for each in (y, weights, groups) if isinstance(each, Name)]
    present = column_names(X) if named else None
    if present is None or not set(named) <= set(present):  # the missing column is reported later
        return X, y, weights
    others = [name for name in present if name not in named]
    if is_lazy(X):
        y, weights = (X[each.name] if isinstance(each, Name) else each for each in (y, weights))
        return X[others], y, weights
    rest = select_columns(X, others) if is_frame(X) else Table(X, others).copy_of(slice(None))
    return rest, named_column(X, y, "y"), named_column(X, weights, "sample_weight")


def _count_of_predictors(stated: Any, n_read: int | None) -> int | None:
    if stated is None:
        return n_read
    count = integer(stated, "n_predictors")
    if count < 1 or n_read not in (None, count):
        raise ValueError(f"n_predictors is {count}, and the model reads {n_read or 'at least 1'}")
    return count


def _names_of_predictors(names: Any, count: int | None) -> tuple[Hashable, ...] | None:
    if names is None:
        return None
    if isinstance(names, str | set | frozenset):
        raise TypeError(f"predictors must be a list of column names, got {names!r}")
    names = tuple(names)
    expected = len(names) if count is None else count
    if not len(set(names)) == len(names) == expected:
        raise ValueError(f"predictors must be {expected} distinct names, got {listing(names)}")
    return names
