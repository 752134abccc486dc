"""Training an ECOC model."""

from __future__ import annotations

from typing import Any, cast

import numpy as np

from ..._decoding.coding import DESIGNS, Coding, as_coding, coding_matrix
from ..._decoding.coupling import can_couple
from ..._decoding.plan import Plan
from ..._inputs.arrays import Array, is_missing, rows_with_gaps
from ..._inputs.checks import flag, listing, logger, option
from ..._inputs.naming import axis_names
from ..._inputs.spelling import text_form
from ..._inputs.weights import shares
from ..._running.blocks import Run
from ...typing import (
    Categorical,
    Classifier,
    Design,
    Integers,
    Matrix,
    Missing,
    ObservationsIn,
    Prior,
    Progress,
    Random,
)
from ..learners.bank import PartialBank
from ..learners.external.conventions import natural_loss
from ..learners.external.fit import OutsideTrainer, check_learner
from ..learners.kernel.fit import KernelSVM, KernelTrainer
from ..learners.linear.fit import LinearTrainer
from ..learners.linear.solvers import sigmoid as logistic
from ..learners.linear.templates import LinearLogistic, LinearSVM, LinearTemplate
from ..learners.problems import Problems, Trainer
from ..training import TrainingSet
from .calibration import TEMPERATURE_ROWS, calibrate, fit_temperature, held_out_scores
from .model import ECOCModel
from .posterior import trained_rows

_DEFAULT_LEARNER = LinearSVM()
# For each kind of built-in learner.
_TRAINERS: dict[type, Any] = {LinearTemplate: LinearTrainer, KernelSVM: KernelTrainer}


def fit_ecoc(
    X: Any,
    y: Any,
    *,
    learner: LinearSVM | LinearLogistic | KernelSVM | Classifier = _DEFAULT_LEARNER,
    coding: Design | Matrix = "onevsone",
    n_learners: int | None = None,
    fit_posterior: bool = False,
    missing: Missing = "mean",
    categorical: Categorical | None = None,
    classes: Any = None,
    sample_weight: Any = None,
    prior: Prior | None = None,
    cost: Matrix | None = None,
    observations_in: ObservationsIn = "rows",
    rng: Random | None = None,
    workers: int = 1,
    progress: Progress | None = None,
) -> ECOCModel:
    """Fit one binary learner for each column of a coding matrix, like MATLAB's ``fitcecoc``.

    Parameters
    ----------
    learner : LinearSVM, LinearLogistic, KernelSVM, or a scikit-learn-style classifier or pipeline
    coding : design name (see `coding_matrix`) or (K, B) array
    n_learners : int, optional
        The length of a random or Hadamard design.
    fit_posterior : bool
        Fit Platt's sigmoid to each learner's out-of-fold scores, which gives `predict_proba`.
    missing : {"mean", "omit"}
        The built-in learners fill a missing number with its column's mean. ``"omit"`` leaves
        incomplete rows out of training, and the built-in learners then score such rows NaN.
    cost : (K, K) array, optional
        Weights each row by the mean cost of taking its class for one on the learner's other side.
    rng : seed, Generator or RandomState, optional
        For the random designs.
    workers : int
        Learners fitted at once, on threads; -1 for every core.

    Examples
    --------
    >>> from ecocloss.datasets import load_iris
    >>> X, y = load_iris()
    >>> round(fit_ecoc(X, y).loss(X, y), 4)
    0.0067
    """
    run, omit = Run(workers, progress), option(missing, "missing", ("mean", "omit")) == "omit"
    data, matrix = X, cast(Coding, coding)  # cross-validation has checked both once, for all the folds
    if not isinstance(X, TrainingSet):
        shared = classes, sample_weight, prior, cost, observations_in, categorical
        data = ecoc_data(X, y, shared, learner, coding, missing)
        matrix = choose_coding(coding, n_learners, data, rng)
    return _train(data, matrix, learner, omit, flag(fit_posterior, "fit_posterior"), run)


def ecoc_data(X: Any, y: Any, shared: tuple[Any, ...], learner: Any, coding: Any, missing: str) -> TrainingSet:
    """`shared` is the other arguments of `TrainingSet`."""
    if outside := _trainer_of(learner) is None:
        check_learner(learner)
    data = TrainingSet(X, y, *shared, documents=outside, class_names=axis_names(coding, 0))
    if option(missing, "missing", ("mean", "omit")) == "omit":
        data.keep(_complete_rows(data), "no missing cell")
    return data


def _trainer_of(learner: Any) -> Any:
    return next((trainer for kind, trainer in _TRAINERS.items() if isinstance(learner, kind)), None)


def _train(data: TrainingSet, coding: Coding, learner: Any, omit: bool, fit_posterior: bool, run: Run) -> ECOCModel:
    trained = trained_rows(coding, data.absent)
    columns = np.flatnonzero((trained.max(axis=0) > 0) & (trained.min(axis=0) < 0)).tolist()  # in a fold, not all
    problems, built_in, B = Problems(data, coding), _trainer_of(learner), coding.shape[1]
    trainer: Trainer = built_in(learner, problems, omit) if built_in else OutsideTrainer(learner, problems)
    path = np.shape(getattr(learner, "lambdas", 0)) if built_in else ()

    # Until it is calibrated, a learner's sigmoid is the logistic function.
    sigmoid = np.zeros((2, *path, B))
    sigmoid[0] = 1
    too_short = fit_posterior and len(trained) > 1 and not can_couple(trained)
    sample = _sample_of_rows(len(data.rows), TEMPERATURE_ROWS if too_short else 0)
    held_out = np.full((*path, len(sample), B), np.nan)

    def fit(turn: slice) -> Any:
        j = columns[turn.start]
        problem = problems.problem(j)
        fitted = trainer.fit(problem)
        if fit_posterior:
            scores = held_out_scores(trainer, problem, fitted)
            sigmoid[..., j] = calibrate(problem, scores)
        if too_short:
            seen = np.isin(sample, problem.rows)
            held_out[..., j] = trainer.scores(fitted, sample)
            held_out[..., seen, j] = scores[..., np.searchsorted(problem.rows, sample[seen])]
        return fitted

    bank = trainer.bank(list(run.blocks(fit, len(columns), 1, "learner"))) if columns else None
    binary_loss = learner.binary_loss if built_in else natural_loss(bank.learners()) if bank else "hinge"
    binary_loss = "quadratic" if fit_posterior else binary_loss
    logger.debug("fitted %d of %r; binary_loss=%r suits their scores", len(columns), learner, binary_loss)
    temperature = None
    if too_short:
        plan, truth = Plan(coding), data.truth[sample]
        v = shares(problems.within_class[sample] * problems.prior[truth])
        layers = logistic(held_out, *sigmoid[..., None, :]).reshape(-1, len(sample), B)
        temperature = np.reshape([fit_temperature(plan, layer, truth, v, data.absent) for layer in layers], path)
    return ECOCModel(
        coding,
        bank if bank and len(columns) == B else PartialBank(bank, columns, B, path),
        binary_loss=binary_loss,
        sigmoid=sigmoid if fit_posterior or isinstance(learner, LinearLogistic) else None,
        temperature=temperature,
        **data.description(),
    )


def _sample_of_rows(n_rows: int, size: int) -> Integers:
    """The same on every run."""
    return np.sort(np.random.RandomState(0).permutation(n_rows)[:size]) if size else np.empty(0, np.intp)


def choose_coding(coding: Any, n_learners: int | None, data: TrainingSet, rng: Any) -> Coding:
    labels = list(data.classes.index)
    if isinstance(coding, str):
        design = option(coding, "coding", DESIGNS, " or a matrix")
        alphabetical = isinstance(labels[0], str | bytes) and not data.order_is_stated
        if design == "ordinal" and len(labels) > 2 and alphabetical and labels == sorted(labels, key=text_form):
            raise ValueError(
                f"coding='ordinal' needs the order of the classes, and {listing(labels)} is only alphabetical; "
                "pass classes= from least to greatest, or make y an ordered categorical"
            )
        return coding_matrix(len(labels), design, n_learners=n_learners, rng=rng)
    if n_learners is not None:
        raise ValueError("n_learners is for a random or Hadamard design, and coding is a matrix")
    matrix = as_coding(coding, labels)
    if len(one_sided := np.flatnonzero((matrix.max(axis=0) < 1) | (matrix.min(axis=0) > -1))):
        raise ValueError(f"coding needs a +1 and a -1 in every column; columns {listing(one_sided.tolist())} lack one")
    return matrix


def _complete_rows(data: TrainingSet) -> Array:
    """Which rows have a value in every column that is not empty."""
    table = data.table
    if table.sparse:
        return ~rows_with_gaps(table.matrix)[data.rows]
    complete = np.ones(len(data.rows), bool)
    for j, categorical in enumerate(table.categorical()):
        if categorical:
            codes, values = table.column(j).factorize(slice(None))
            gaps = np.array(list(map(is_missing, values)))[codes[data.rows]]
        else:
            gaps = np.isnan(table.column(j).numbers(slice(None)))[data.rows]
        complete &= ~gaps | gaps.all()
    return complete
