"""Cross-validation: a model for each fold, and the results for the rows that each was not trained on."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypedDict, TypeVar, Unpack

import numpy as np

from .._evaluation.confusion import Confusion
from .._evaluation.losses import EDGE
from .._evaluation.measure import Measure
from .._evaluation.pooled import PooledRows
from .._inputs.arrays import Array
from .._inputs.checks import RowError, generator
from .._inputs.columns import column_of_length
from .._inputs.labels import UNKNOWN, Classes, look_up, rows_by_class
from .._inputs.parameters import parameter
from .._inputs.partitions import as_folds
from .._running.blocks import Run
from .._stored import Stored
from ..typing import (
    Bandwidths,
    BinaryLoss,
    Categorical,
    Classifier,
    Decoding,
    Design,
    Distributions,
    Floats,
    Integers,
    Kernels,
    LossFunction,
    LossName,
    Matrix,
    Mean,
    Missing,
    ObservationsIn,
    Prior,
    Progress,
    Random,
    Supports,
    Unseen,
)
from .base import Model
from .bayes.fit import fit_naive_bayes
from .ecoc.fit import choose_coding, ecoc_data, fit_ecoc
from .ecoc.model import ECOCModel
from .learners.kernel.fit import KernelSVM
from .learners.linear.templates import LinearLogistic, LinearSVM
from .training import TrainingSet

_SHARED = ("classes", "sample_weight", "prior", "cost", "observations_in", "categorical")
M = TypeVar("M", bound=Model, covariant=True)


class FitOptions(TypedDict, total=False):
    """The keywords of the two fit functions, for type checkers."""

    learner: LinearSVM | LinearLogistic | KernelSVM | Classifier
    coding: Design | Matrix
    n_learners: int | None
    fit_posterior: bool
    missing: Missing
    distribution: Distributions | None
    kernel: Kernels
    bandwidth: Bandwidths
    support: Supports
    smoothing: float
    unseen: Unseen
    categorical: Categorical | None
    classes: Any
    sample_weight: Any
    prior: Prior | None
    cost: Matrix | None
    observations_in: ObservationsIn


def cross_validate(
    fit: Callable[..., M],
    X: Any,
    y: Any,
    *,
    folds: Any = 10,
    rng: Random | None = None,
    workers: int = 1,
    progress: Progress | None = None,
    **options: Unpack[FitOptions],
) -> CrossValidated[M]:
    """Fit a model to the rows outside each fold, like MATLAB's ``crossval``.

    Parameters
    ----------
    fit : `fit_ecoc` or `fit_naive_bayes`
    folds : int, or (n,) fold numbers or group names
        A number is passed to `kfold`. ``np.arange(n)`` is leave-one-out.
    rng : seed, Generator or RandomState, optional
        For the folds, and then for a random design. ``np.random.RandomState(5489)`` is MATLAB's default.
    workers : int
        Folds fitted at once, on threads; -1 for every core.
    **options
        The keywords of `fit`. Weights follow their rows, and all the folds share one code and one class order.

    Examples
    --------
    >>> from ecocloss.datasets import load_iris
    >>> round(cross_validate(fit_naive_bayes, *load_iris(), folds=np.arange(150)).loss(), 4)
    0.0467
    """
    if fit is not fit_ecoc and fit is not fit_naive_bayes:
        raise TypeError(f"fit must be fit_ecoc or fit_naive_bayes, with its keywords as options; got {fit!r}")
    run, random = Run(workers, progress), generator(rng)
    defaults = {
        name: each.default for name, each in inspect.signature(fit).parameters.items() if each.kind == each.KEYWORD_ONLY
    }
    if unknown := options.keys() - defaults.keys():
        raise TypeError(f"{fit.__name__} has no option {min(unknown)!r}")
    settings: dict[str, Any] = defaults | dict(options)
    shared = tuple(settings[name] for name in _SHARED)
    if fit is fit_ecoc:
        data = ecoc_data(X, y, shared, settings["learner"], settings["coding"], settings["missing"])
    else:
        data = TrainingSet(X, y, *shared)
    numbers = as_folds(folds, data.labels, random)
    if fit is fit_ecoc:
        settings["coding"] = choose_coding(settings["coding"], settings["n_learners"], data, random)
    count = numbers.max() + 1
    models = run.blocks(lambda fold: fit(data.fold(numbers != fold.start), None, **settings), count, 1, "fold")
    held_out = [data.table.copy_of(rows) for rows in _rows_by_fold(numbers)]
    truth = look_up(data.labels, slice(None), data.classes.index)
    return CrossValidated(list(models), numbers, held_out, truth, data.all_weights, data.prior)


def _rows_by_fold(folds: Integers) -> list[Integers]:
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

    def _rows(self, rule: dict[str, Any] | None, run: Run, sample_weight: Any = None) -> PooledRows:
        """With the models' class scores under a decoding `rule`, or for None with their posteriors."""
        scorers = [model._posterior_scorer() if rule is None else model._scorer(**rule) for model in self.models]
        weights = self.weights
        if sample_weight is not None:
            weights = column_of_length(sample_weight, "sample_weight", len(self.truth), "X").numbers(slice(None))
            if (unknown := (self.truth == UNKNOWN) & (weights != 0)).any():
                raise RowError(unknown.argmax(), "sample_weight must be 0, since its label is not in classes")
        labels = np.append(self.classes.astype(object), [None, None])[self.truth]
        return PooledRows(scorers, run, self.held_out, _rows_by_fold(self.folds), labels, weights)

    def _rule(self, binary_loss: BinaryLoss | None, decoding: str) -> dict[str, Any]:
        if isinstance(self.models[0], ECOCModel):
            return {"binary_loss": binary_loss, "decoding": decoding}
        if binary_loss is not None or decoding != "lossweighted":
            raise TypeError("binary_loss and decoding are for ECOC models, and these are naive Bayes models")
        return {}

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
        """The loss of all the rows, pooled, like ``kfoldLoss``. `loss_fun` defaults to the models' own."""
        model = self.models[0]
        measure = model._measure(model._loss(loss_fun, cost, top), self.prior if prior is None else prior, cost)
        return self._rows(self._rule(binary_loss, decoding), Run(workers, progress), sample_weight).mean(measure)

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
        """
        measures = [model._measure(model._loss(loss_fun, cost, top), prior, cost) for model in self.models]
        return self._rows(self._rule(binary_loss, decoding), Run(workers, progress), sample_weight).means(measures)

    def predict(
        self,
        *,
        binary_loss: BinaryLoss | None = None,
        decoding: Decoding = "lossweighted",
        workers: int = 1,
        progress: Progress | None = None,
    ) -> Array:
        """The (n,) labels, like ``kfoldPredict``."""
        return self._rows(self._rule(binary_loss, decoding), Run(workers, progress)).labels(self.classes)

    def scores(
        self,
        *,
        binary_loss: BinaryLoss | None = None,
        decoding: Decoding = "lossweighted",
        workers: int = 1,
        progress: Progress | None = None,
    ) -> Floats:
        """The (n, K) negated losses of ECOC models, or posteriors of naive Bayes models."""
        return self._rows(self._rule(binary_loss, decoding), Run(workers, progress)).values()

    def predict_proba(self, *, workers: int = 1, progress: Progress | None = None) -> Floats:
        """The (n, K) posteriors."""
        return self._rows(None, Run(workers, progress)).values()

    def margin(
        self,
        *,
        binary_loss: BinaryLoss | None = None,
        decoding: Decoding = "lossweighted",
        workers: int = 1,
        progress: Progress | None = None,
    ) -> Floats:
        """The (n,) scores of the true classes, less the best of the others."""
        return self._rows(self._rule(binary_loss, decoding), Run(workers, progress)).margins(Classes(self.classes))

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
        """The weighted mean of `margin`."""
        measure = Measure(EDGE, Classes(self.classes), self.prior if prior is None else prior)
        return self._rows(self._rule(binary_loss, decoding), Run(workers, progress), sample_weight).mean(measure)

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
        """The (K, K) `confusion_matrix` of `predict`. Only a `prior` given here weights it."""
        return self._rows(self._rule(binary_loss, decoding), Run(workers, progress), sample_weight).mean(
            Confusion(Classes(self.classes), prior)
        )
