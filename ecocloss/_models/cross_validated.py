"""The models of a cross-validation, and the results for the rows that each was not trained on."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Generic, cast

import numpy as np

from .._evaluation.confusion import Confusion
from .._evaluation.losses import EDGE
from .._evaluation.measure import Measure
from .._evaluation.pooled import PooledRows
from .._evaluation.scores import ClassScores
from .._inputs.arrays import Array
from .._inputs.checks import RowError
from .._inputs.columns import column_of_length
from .._inputs.labels import UNKNOWN, Classes, rows_by_class
from .._inputs.parameters import parameter
from .._inputs.tables import Table
from .._running.blocks import Run
from .._stored import Stored
from ..typing import BinaryLoss, Decoding, Floats, Integers, LossFunction, LossName, Matrix, Mean, Prior, Progress
from .ecoc.model import ECOCModel
from .recipe import M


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
    """

    models: tuple[M, ...]
    folds: Integers
    classes: Array
    prior: Floats
    held_out: tuple[Any, ...]
    truth: Integers
    weights: Floats | None

    def __init__(
        self, models: Sequence[M], folds: Any, held_out: Sequence[Any], truth: Any, weights: Any, prior: Any
    ) -> None:
        folds, truth = np.array(folds, np.intp), np.array(truth, np.intp)
        folds.flags.writeable = truth.flags.writeable = False
        self._set(models=tuple(models), folds=folds, held_out=tuple(held_out), truth=truth, classes=models[0].classes)
        self._set(weights=None if weights is None else parameter(weights, "weights"), prior=parameter(prior, "prior"))

    def __repr__(self) -> str:
        return f"<CrossValidated: {len(self.folds)} rows in {len(self.models)} folds of {self.models[0]!r}>"

    def _scores(self, binary_loss: BinaryLoss | None, decoding: Decoding) -> list[ClassScores]:
        """Each model's class scores."""
        if isinstance(self.models[0], ECOCModel):
            return [cast(ECOCModel, model)._scores(binary_loss, decoding) for model in self.models]
        if binary_loss is not None or decoding != "lossweighted":
            raise TypeError("binary_loss and decoding are for ECOC models, and these are naive Bayes models")
        return [model._scores() for model in self.models]

    def _rows(self, scores: list[ClassScores], run: Run, sample_weight: Any = None) -> PooledRows:
        weights = self.weights
        if sample_weight is not None:
            weights = column_of_length(sample_weight, "sample_weight", len(self.truth), "X").numbers(slice(None))
            unknown = (self.truth == UNKNOWN) & (weights != 0)
            if unknown.any():
                raise RowError(unknown.argmax(), "sample_weight must be 0, since its label is not in classes")
        labels = np.append(self.classes.astype(object), [None, None])[self.truth]  # the negative codes fall on None
        return PooledRows(scores, run, self._tables, rows_by_fold(self.folds), labels, weights)

    @cached_property
    def _tables(self) -> list[Table]:
        """Each fold's predictors. Their spellings were judged with the whole table's, so no fold judges them again."""
        model = self.models[0]
        return [Table(X, model.predictors, documents=model.n_predictors is None, judged=True) for X in self.held_out]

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
        """The loss of all the rows, pooled, like ``kfoldLoss``. `loss_fun` defaults to the models' own.

        Parameters
        ----------
        loss_fun
            As for `NaiveBayesModel.loss`.
        sample_weight, prior, cost, top, binary_loss, decoding, workers, progress
            As for `ECOCModel.loss`.
        """
        model = self.models[0]
        measure = model._measure(model._loss(loss_fun, cost, top), self.prior if prior is None else prior, cost)
        rows = self._rows(self._scores(binary_loss, decoding), Run(workers, progress), sample_weight)
        return rows.measured(measure)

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
        loss_fun
            As for `NaiveBayesModel.loss`.
        sample_weight, prior, cost, top, binary_loss, decoding, workers, progress
            As for `ECOCModel.loss`.
        """
        measures = [model._measure(model._loss(loss_fun, cost, top), prior, cost) for model in self.models]
        rows = self._rows(self._scores(binary_loss, decoding), Run(workers, progress), sample_weight)
        return rows.means(measures)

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
            As for `ECOCModel.loss`.
        """
        rows = self._rows(self._scores(binary_loss, decoding), Run(workers, progress))
        return rows.predictions(self.classes)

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
            As for `ECOCModel.loss`.
        """
        rows = self._rows(self._scores(binary_loss, decoding), Run(workers, progress))
        return rows.values()

    def predict_proba(self, *, workers: int = 1, progress: Progress | None = None) -> Floats:
        """The (n, K) posteriors.

        Parameters
        ----------
        workers, progress
            As for `ECOCModel.loss`.
        """
        rows = self._rows([model._posteriors() for model in self.models], Run(workers, progress))
        return rows.values()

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
            As for `ECOCModel.loss`.
        """
        rows = self._rows(self._scores(binary_loss, decoding), Run(workers, progress))
        return rows.margins(Classes(self.classes))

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
            As for `ECOCModel.loss`.
        """
        measure = Measure(EDGE, Classes(self.classes), self.prior if prior is None else prior)
        rows = self._rows(self._scores(binary_loss, decoding), Run(workers, progress), sample_weight)
        return rows.measured(measure)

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
        sample_weight, prior, binary_loss, decoding, workers, progress
            As for `ECOCModel.loss`.
        """
        rows = self._rows(self._scores(binary_loss, decoding), Run(workers, progress), sample_weight)
        return rows.measured(Confusion(Classes(self.classes), prior))
