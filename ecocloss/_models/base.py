"""What every model has: classes, a prior and a cost, and class scores for the rows of X."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any

from .._evaluation.lazy import rows_of
from .._evaluation.losses import Loss
from .._evaluation.measure import Measure
from .._evaluation.rows import Labelling, Rows
from .._evaluation.scores import ClassScores
from .._inputs.arrays import Array
from .._inputs.checks import integer, listing
from .._inputs.frames import column_names, is_frame, select_columns
from .._inputs.labels import Classes
from .._inputs.parameters import positive
from .._inputs.tables import Name, Table, as_name, named_column, rows_first
from .._inputs.weights import as_cost, as_prior, full_cost
from .._running.blocks import Run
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

    @abstractmethod
    def _scores(self) -> ClassScores:
        """The class scores. A subclass may take options for them."""

    @abstractmethod
    def _posteriors(self) -> ClassScores:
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
        labels = Classes(classes)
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

    def _without_absent(self, scores: ClassScores) -> ClassScores:
        return WithoutAbsent(scores, self.absent) if self.absent else scores

    def _rows(self, scores: ClassScores, X: Any, observations_in: str, run: Run) -> Rows:
        return rows_of(scores, run, rows_first(X, observations_in))

    def _labelled_rows(
        self, scores: ClassScores, X: Any, y: Any, weights: Any, observations_in: str, run: Run, groups: Any = None
    ) -> Rows:
        """The `groups` are not read here, but a column that they name is no predictor."""
        X = rows_first(X, observations_in)
        if y is None and self.response is None:
            raise ValueError("y is needed: only a model fitted on a table with its response can find y in a table")
        y = Name(self.response) if y is None else as_name(y, X)
        labelling = Labelling(y, as_name(weights, X))
        if self.predictors is None:  # it reads every column that it is given, so these must go
            X, labelling = _taken_out(X, labelling, as_name(groups, X))
        return rows_of(scores, run, X, labelling)

    def _measure(self, loss: Loss, prior: Any, cost: Any = None) -> Measure:
        """The prior and the cost default to the model's."""
        prior = self.prior if prior is None else prior
        cost = self._cost if cost is None else cost
        return Measure(loss, self._classes, prior, cost)


def groupings_in(X: Any, groups: Any) -> list[Any]:
    """A list of the `groups`, or of the column of X that they name, if there are any."""
    groups = as_name(groups, X)
    if isinstance(groups, Name) and is_lazy(X):
        raise TypeError(f"groups must be in memory, as the result is; pass groups=X[{groups.name!r}].compute()")
    return [] if groups is None else [named_column(X, groups, "groups")]


def _taken_out(X: Any, labelling: Labelling, groups: Any) -> tuple[Any, Labelling]:
    """X without the columns that the others name, and the labelling with its columns in place of their names."""
    named = [each.name for each in (*labelling, groups) if isinstance(each, Name)]
    present = column_names(X) if named else None
    if present is None or not set(named) <= set(present):  # the missing column is reported later
        return X, labelling
    others = [name for name in present if name not in named]
    if is_lazy(X):
        return X[others], Labelling(*(X[each.name] if isinstance(each, Name) else each for each in labelling))
    columns = Labelling(named_column(X, labelling.y, "y"), named_column(X, labelling.weights, "sample_weight"))
    return select_columns(X, others) if is_frame(X) else Table(X, others).copy_of(slice(None)), columns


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
