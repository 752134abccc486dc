"""The models of a cross-validation, and the results for the rows that each was not trained on."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, Generic, TypeVar, cast

import numpy as np

from .._evaluation.comparison import RowLosses
from .._evaluation.losses import EDGE, Loss
from .._evaluation.measures import Confusion, Measure
from .._evaluation.outputs import Output, all_scores, apart, best_few, margins
from .._evaluation.row_terms import RowTerms
from .._evaluation.rows import Rows, map_rows, measure_rows, merged, read_rows, summarise
from .._evaluation.scores import Scores
from .._evaluation.tally import NoWeightError
from .._inputs.arrays import Array
from .._inputs.checks import RowError, flag
from .._inputs.columns import column_of_length, holds_integers
from .._inputs.groups import as_weighting
from .._inputs.labels import UNKNOWN, Classes, rows_by_class
from .._inputs.parameters import require, shaped
from .._inputs.tables import Table
from .._inputs.weights import as_prior
from .._kernels import NO_CLASS
from .._models.base import Model
from .._models.ecoc.model import ECOCModel
from .._models.recipe import M
from .._running.blocks import ALONE, Run
from .._stored import Stored
from ..typing import (
    BinaryLoss,
    Decoding,
    Floats,
    Integers,
    LossFunction,
    LossName,
    Matrix,
    Mean,
    Prior,
    Progress,
    Weighting,
)

T = TypeVar("T")


def rows_by_fold(folds: Integers) -> list[Integers]:
    """No model was trained on the rows without a label, so the first serves for them."""
    return rows_by_class(np.maximum(folds, 0), int(folds.max()) + 1)


class CrossValidated(Stored, Generic[M]):
    """What `cross_validate` returns. Its methods give each row's result from the model that was not trained on it.

    They take the keywords of the models' methods. `sample_weight` defaults to the training weights, and `prior`
    to that of all the rows. It keeps a copy of the predictors, also in its pickle.

    Attributes
    ----------
    models : tuple of k models
    folds : (n,) integer array
        Row i was held out of ``models[folds[i]]``; -1 is a row without a label.
    classes : (K,) array
    prior : (K,) array
    held_out, truth, weights
        Each fold's predictors; each row's class number, negative if it has none; and its weight, or None.
    groups : (n,) integer array or None
        Each row's group number, or -1 if it has none.
    weighting : str or None
        As it was given.
    folds_are_groups, prior_is_stated : bool
        Whether the folds were given for each row, and whether the prior was given.
    """

    models: tuple[M, ...]
    folds: Integers
    classes: Array
    prior: Floats
    held_out: tuple[Any, ...]
    truth: Integers
    weights: Floats | None
    groups: Integers | None
    weighting: Weighting | None
    folds_are_groups: bool
    prior_is_stated: bool
    _classes: Classes
    _places: list[Integers]  # each fold's rows

    def __init__(
        self,
        models: Sequence[M],
        folds: Any,
        held_out: Sequence[Any],
        truth: Any,
        weights: Any,
        prior: Any,
        *,
        groups: Any = None,
        weighting: Weighting | None = None,
        folds_are_groups: bool = False,
        prior_is_stated: bool = False,
    ) -> None:
        models = _checked_models(models)
        classes = models[0].classes
        folds = _numbers(folds, "folds", NO_CLASS, len(models))
        truth = _numbers(truth, "truth", UNKNOWN, len(classes))
        if truth.shape != folds.shape:
            raise ValueError(f"truth has {len(truth)} rows but folds has {len(folds)}")
        if folds.max() != len(models) - 1 or (folds[truth >= 0] < 0).any():
            raise ValueError(f"folds must give each row that has a class to one of the {len(models)} models")
        if weights is not None:
            weights = shaped(weights, "weights", truth.shape)
            require(weights >= 0, weights, "weights", "non-negative")
        if groups is not None:
            groups = _numbers(groups, "groups", NO_CLASS, len(folds))
            if groups.shape != folds.shape:
                raise ValueError(f"groups has {len(groups)} rows but folds has {len(folds)}")
        prior = shaped(prior, "prior", classes.shape)
        as_prior(prior, models[0]._classes)  # only to check it
        if not isinstance(held_out, list | tuple) or len(held_out) != len(models):
            raise ValueError(f"held_out must be a list of the predictors of each of the {len(models)} folds")
        self._set(
            models=models,
            folds=folds,
            classes=classes,
            prior=prior,
            held_out=tuple(held_out),
            _classes=models[0]._classes,
            _places=rows_by_fold(folds),
            truth=truth,
            weights=weights,
            groups=groups,
            weighting=as_weighting(weighting),
            folds_are_groups=flag(folds_are_groups, "folds_are_groups"),
            prior_is_stated=flag(prior_is_stated, "prior_is_stated"),
        )
        for fold, (table, rows) in enumerate(zip(self._tables, self._places)):
            if table.n_rows != len(rows):
                raise ValueError(f"held_out[{fold}] has {table.n_rows} rows, and folds gives that fold {len(rows)}")
            width = models[fold].n_predictors
            if width not in (None, table.n_columns):
                raise ValueError(f"held_out[{fold}] has {table.n_columns} predictors, and its model has {width}")

    def __repr__(self) -> str:
        return f"<CrossValidated: {len(self.folds)} rows in {len(self.models)} folds of {self.models[0]!r}>"

    def _scores(self, binary_loss: BinaryLoss | None, decoding: Decoding, loss: Loss = EDGE) -> list[Scores]:
        """Each model's class scores, or its posteriors if the `loss` reads those."""
        if isinstance(self.models[0], ECOCModel):
            return [cast(ECOCModel, model)._scores_for(loss, binary_loss, decoding) for model in self.models]
        if binary_loss is not None or decoding != "lossweighted":
            raise TypeError("binary_loss and decoding are for ECOC models, and these are naive Bayes models")
        return [model._scores_for(loss) for model in self.models]

    @cached_property
    def _tables(self) -> list[Table]:
        """Each fold's predictors."""
        model = self.models[0]
        tables = [Table(X, model.predictors, documents=model.n_predictors is None) for X in self.held_out]
        for table in tables:
            table.from_training = True
        return tables

    @cached_property
    def _labels(self) -> Array:
        if holds_integers(self.classes) and self.truth.min() >= 0:  # which are looked up in a table, and not hashed
            return self.classes[self.truth]
        return np.append(self.classes.astype(object), [None, None])[self.truth]  # the negative codes fall on None

    def _weights(self, sample_weight: Any) -> Floats | None:
        if sample_weight is None:
            return self.weights
        weights = column_of_length(sample_weight, "sample_weight", len(self.truth), "X").numbers()
        unknown = (self.truth == UNKNOWN) & (weights != 0)
        if unknown.any():
            raise RowError(unknown.argmax(), "sample_weight must be 0, since its label is not in classes")
        return weights

    def _rows(self, fold: int, scores: Scores, labels: Array | None, weights: Floats | None = None) -> Rows:
        own = self._places[fold]
        labelling = () if labels is None else (labels[own], None if weights is None else weights[own])
        return read_rows(scores, self._tables[fold], *labelling)

    def _each_fold(self, work: Callable[[int], T], run: Run) -> Iterator[T]:
        """The results of `work` on each fold's number. A `RowError` counts the rows of the whole."""

        def work_on(turn: slice) -> T:
            try:
                return work(turn.start)
            except RowError as error:
                row, problem = error.args
                raise RowError(self._places[turn.start][row], problem) from None

        return run.blocks(work_on, len(self.models), 1, "fold")

    def _mapped(self, output: Output, scores: list[Scores], run: Run, labels: Array | None = None) -> Array:
        """Each row's output, from its own fold's scores."""
        path = (len(scores[0].points),) if scores[0].points else ()
        result = np.empty((*path, len(self.folds), *output.tail), output.dtype)
        parts = self._each_fold(lambda k: map_rows(output, scores[k], self._rows(k, scores[k], labels), ALONE), run)
        for rows, part in zip(self._places, parts, strict=True):
            result[(slice(None), rows) if path else rows] = part
        return result

    def _measured(self, measure: Measure, scores: list[Scores], sample_weight: Any, run: Run) -> Any:
        """The measure's result for all the rows, pooled."""
        weights = self._weights(sample_weight)

        def summary_of(fold: int) -> Any:
            return summarise(measure, scores[fold], self._rows(fold, scores[fold], self._labels, weights), ALONE)

        summary = merged(self._each_fold(summary_of, run))
        if measure.keeps_rows:
            order = np.empty_like(self.folds)
            order[np.concatenate(self._places)] = np.arange(len(order))
            for kept in summary if scores[0].points else [summary]:
                kept.order = order
        return measure.result_of_path(summary) if scores[0].points else measure.result(summary)

    def _measure(self, loss_fun: Any, prior: Any, cost: Any, top: int) -> Measure:
        """Of all the rows, pooled."""
        model = self.models[0]
        return model._measure(model._loss(loss_fun, cost, top), self.prior if prior is None else prior, cost)

    def _groupings(self, groups: Any) -> list[Any]:
        """The `groups` of a call, or else its own; and the folds if they are groups too."""
        if isinstance(groups, str):
            raise TypeError(
                f"a cross-validation keeps only the predictors, so it has no column {groups!r}; pass the values as "
                "groups, or the name to cross_validate"
            )
        if groups is None and self.groups is not None:
            groups = np.ma.masked_less(self.groups, 0)
        groupings = [] if groups is None else [groups]
        return [*groupings, self.folds] if self.folds_are_groups else groupings

    def loss(
        self,
        *,
        loss_fun: LossName | LossFunction | None = None,
        sample_weight: Any = None,
        prior: Prior | None = None,
        cost: Matrix | None = None,
        top: int = 1,
        binary_loss: BinaryLoss | None = None,
        decoding: Decoding = "lossweighted",
        workers: int = 1,
        progress: Progress | None = None,
    ) -> Mean:
        """The loss of all the rows, pooled, like ``kfoldLoss``.

        Parameters
        ----------
        loss_fun : str or callable, optional
            As for the models' own ``loss``, and with the same default.
        sample_weight : (n,) array, optional
            By default the training weights. Only the ratios matter.
        prior : (K,) array, mapping from label, "uniform" or "empirical", optional
            Each class's row weights are scaled to sum to its prior. By default the attribute `prior`.
        cost, top, binary_loss, decoding
            As for `ECOCModel.loss`. The last two are for ECOC models only.
        workers : int
            Folds scored at once, on threads; -1 for every core. The result does not depend on it.
        progress : True or callable, optional
            Shows a tqdm bar, or is called with (folds done, total).
        """
        measure = self._measure(loss_fun, prior, cost, top)
        scores = self._scores(binary_loss, decoding, measure.loss)
        return self._measured(measure, scores, sample_weight, Run(workers, progress))

    def row_losses(
        self,
        *,
        loss_fun: LossName | None = None,
        sample_weight: Any = None,
        prior: Prior | None = None,
        cost: Matrix | None = None,
        top: int = 1,
        groups: Any = None,
        weighting: Weighting | None = None,
        binary_loss: BinaryLoss | None = None,
        decoding: Decoding = "lossweighted",
        workers: int = 1,
        progress: Progress | None = None,
    ) -> RowLosses:
        """Each row's term and weight in `loss`, for a standard error, an interval or `compare`.

        The variance is doubled, since each row also trained the other folds' models.

        Parameters
        ----------
        loss_fun, sample_weight, prior, cost, top, binary_loss, decoding, workers, progress
            As for `loss`, but `loss_fun` must be a name.
        groups : (n,) values, optional
            Rows with the same value are not taken as independent. By default those that `cross_validate` was given.
            Folds that were given for each row count as groups too.
        weighting : {"relative", "counts"}, optional
            With ``"counts"``, a row stands for as many rows as its weight. By default as in training.
        """
        measure = RowTerms(
            self._measure(loss_fun, prior, cost, top),
            self._groupings(groups),
            self.weighting if weighting is None else weighting,
            prior_from_these_rows=prior is None and not self.prior_is_stated,
            cross_validated=True,
        )
        scores = self._scores(binary_loss, decoding, measure.loss)
        return self._measured(measure, scores, sample_weight, Run(workers, progress))

    def fold_losses(
        self,
        *,
        loss_fun: LossName | LossFunction | None = None,
        sample_weight: Any = None,
        prior: Prior | None = None,
        cost: Matrix | None = None,
        top: int = 1,
        binary_loss: BinaryLoss | None = None,
        decoding: Decoding = "lossweighted",
        workers: int = 1,
        progress: Progress | None = None,
    ) -> Floats:
        """Each model's ``loss`` on its own fold, under its own prior: (k,), or (L, k) for a path.

        It is NaN for a fold without any weight.

        Parameters
        ----------
        loss_fun, sample_weight, prior, cost, top, binary_loss, decoding, workers, progress
            As for `loss`, but `prior` defaults to each model's own.
        """
        measures = [model._measure(model._loss(loss_fun, cost, top), prior, cost) for model in self.models]
        scores = self._scores(binary_loss, decoding, measures[0].loss)
        weights = self._weights(sample_weight)

        def mean(fold: int) -> Any:
            rows = self._rows(fold, scores[fold], self._labels, weights)
            try:
                return measure_rows(measures[fold], scores[fold], rows, ALONE)
            except NoWeightError:
                return np.full(rows.path, np.nan)

        return np.stack(list(self._each_fold(mean, Run(workers, progress))), axis=-1)

    def predict(
        self,
        *,
        binary_loss: BinaryLoss | None = None,
        decoding: Decoding = "lossweighted",
        workers: int = 1,
        progress: Progress | None = None,
    ) -> Array:
        """The (n,) labels, like ``kfoldPredict``.

        Parameters
        ----------
        binary_loss, decoding, workers, progress
            As for `loss`.
        """
        scores = self._scores(binary_loss, decoding)
        return self._mapped(self.models[0]._predictions, scores, Run(workers, progress))

    def top_k(
        self,
        k: int,
        *,
        binary_loss: BinaryLoss | None = None,
        decoding: Decoding = "lossweighted",
        workers: int = 1,
        progress: Progress | None = None,
    ) -> tuple[Array, Floats]:
        """The (n, k) labels of largest `scores`, best first, and those scores.

        Parameters
        ----------
        k : int
            How many classes to give, from 1 to K.
        binary_loss, decoding, workers, progress
            As for `loss`.
        """
        scores = self._scores(binary_loss, decoding)
        return apart(self._mapped(best_few(k, len(self.classes), self.classes), scores, Run(workers, progress)))

    def scores(
        self,
        *,
        binary_loss: BinaryLoss | None = None,
        decoding: Decoding = "lossweighted",
        workers: int = 1,
        progress: Progress | None = None,
    ) -> Floats:
        """The (n, K) negated losses of ECOC models, or posteriors of naive Bayes models.

        Parameters
        ----------
        binary_loss, decoding, workers, progress
            As for `loss`.
        """
        scores = self._scores(binary_loss, decoding)
        return self._mapped(all_scores(len(self.classes)), scores, Run(workers, progress))

    def predict_proba(self, *, workers: int = 1, progress: Progress | None = None) -> Floats:
        """The (n, K) posteriors.

        Parameters
        ----------
        workers, progress
            As for `loss`.
        """
        scores = [model._posteriors() for model in self.models]
        return self._mapped(all_scores(len(self.classes)), scores, Run(workers, progress))

    def margin(
        self,
        *,
        binary_loss: BinaryLoss | None = None,
        decoding: Decoding = "lossweighted",
        workers: int = 1,
        progress: Progress | None = None,
    ) -> Floats:
        """The (n,) scores of the true classes, less the best of the others.

        Parameters
        ----------
        binary_loss, decoding, workers, progress
            As for `loss`.
        """
        scores = self._scores(binary_loss, decoding)
        return self._mapped(margins(self._classes), scores, Run(workers, progress), self._labels)

    def edge(
        self,
        *,
        sample_weight: Any = None,
        prior: Prior | None = None,
        binary_loss: BinaryLoss | None = None,
        decoding: Decoding = "lossweighted",
        workers: int = 1,
        progress: Progress | None = None,
    ) -> Mean:
        """The weighted mean of `margin`.

        Parameters
        ----------
        sample_weight, prior, binary_loss, decoding, workers, progress
            As for `loss`.
        """
        measure = self.models[0]._measure(EDGE, self.prior if prior is None else prior)
        scores = self._scores(binary_loss, decoding)
        return self._measured(measure, scores, sample_weight, Run(workers, progress))

    def confusion_matrix(
        self,
        *,
        sample_weight: Any = None,
        prior: Prior | None = None,
        binary_loss: BinaryLoss | None = None,
        decoding: Decoding = "lossweighted",
        workers: int = 1,
        progress: Progress | None = None,
    ) -> Array:
        """The (K, K) `confusion_matrix` of `predict`. Only a `prior` given here weights it.

        Parameters
        ----------
        sample_weight, prior
            As for `ecocloss.confusion_matrix`. `sample_weight` defaults to the training weights.
        binary_loss, decoding, workers, progress
            As for `loss`.
        """
        scores = self._scores(binary_loss, decoding)
        return self._measured(Confusion(self._classes, prior), scores, sample_weight, Run(workers, progress))


def _checked_models(models: Any) -> tuple[Any, ...]:
    if not isinstance(models, list | tuple) or len(models) < 2 or not all(isinstance(each, Model) for each in models):
        raise TypeError("models must be a list of two or more fitted models")
    if any(_outline(model) != _outline(models[0]) for model in models):
        raise ValueError("models must be of one kind, with the same classes, predictors and path")
    return tuple(models)


def _outline(model: Model) -> tuple[Any, ...]:
    path = model.bank.path if isinstance(model, ECOCModel) else ()
    return type(model), model.classes.tolist(), model.predictors, model.n_predictors, path


def _numbers(values: Any, name: str, least: int, stop: int) -> Integers:
    """A read-only list of whole numbers in ``range(least, stop)``."""
    array = np.asarray(values)
    if array.ndim != 1 or not array.size or array.dtype.kind not in "iu" or array.min() < least or array.max() >= stop:
        raise ValueError(f"{name} must be a list of whole numbers from {least} to {stop - 1}, one for each row")
    numbers = array.astype(np.intp)
    numbers.flags.writeable = False
    return numbers
