"""Training an ECOC model."""

from typing import Any

import numpy as np

from ..._decoding.coding import DESIGNS, Coding, as_coding, coding_matrix
from ..._inputs.arrays import Array, is_missing, rows_with_gaps
from ..._inputs.checks import flag, listing, logger, option
from ..._inputs.naming import axis_names
from ..._inputs.spelling import text_form
from ..._running.blocks import Progress, Run
from ..training import TrainingSet
from .calibration import calibrate, held_out_scores
from .fit_linear import LinearTrainer
from .fit_outside import OutsideTrainer, check_learner
from .foreign import natural_loss
from .learners import LinearLogistic, LinearSVM, Settings
from .model import ECOCModel
from .problems import Problems, Trainer

_DEFAULT_LEARNER = LinearSVM()
_TRAINERS: dict[type, Any] = {Settings: LinearTrainer}  # for each kind of built-in learner


def fit_ecoc(
    X: Any,
    y: Any,
    *,
    learner: Any = _DEFAULT_LEARNER,
    coding: Any = "onevsone",
    fit_posterior: bool = False,
    missing: str = "mean",
    categorical: Any = None,
    classes: Any = None,
    sample_weight: Any = None,
    prior: Any = None,
    cost: Any = None,
    observations_in: str = "rows",
    rng: Any = None,
    workers: int = 1,
    progress: Progress = None,
) -> ECOCModel:
    """Fit one binary learner for each column of a coding matrix, like MATLAB's ``fitcecoc``.

    Parameters
    ----------
    X : (n, p) array, sparse matrix or table
        A table is a pandas or Polars frame, an Arrow table, a dict of columns or a structured array.
    y : (n,) labels, or a column name
        Rows with a missing label or no weight are left out.
    learner : LinearSVM, LinearLogistic, or a scikit-learn-style classifier or pipeline
    coding : design name (see `coding_matrix`) or (K, B) array
    fit_posterior : bool
        Fit Platt's sigmoid to each learner's out-of-fold scores, which gives `predict_proba`.
    missing : {"mean", "omit"}
        The built-in learners fill a missing number with its column's mean. ``"omit"`` leaves
        incomplete rows out of training, and the built-in learners then score such rows NaN.
    categorical : column names or numbers, or "all", optional
        Predictors to take as categories, whatever their type and however their values look.
    classes : (K,) labels, optional
        By default the sorted labels, or a categorical's in its own order. Labels listed here are taken as they are.
    sample_weight : (n,) array or a column name, optional
    prior : (K,) array, mapping from label, "uniform" or "empirical", optional
        By default the weighted class shares. Row weights are scaled to it.
    cost : (K, K) array, optional
        Weights each row by the mean cost of taking its class for one on the learner's other side.
    observations_in : {"rows", "columns"}
    rng : seed, Generator or RandomState, optional
        For the random designs.
    workers : int
        Learners fitted at once, on threads; -1 for every core.
    progress : True or a function of (learners done, total), optional

    Examples
    --------
    >>> from ecocloss.datasets import load_iris
    >>> X, y = load_iris()
    >>> round(fit_ecoc(X, y).loss(X, y), 4)
    0.0067
    """
    run = Run(workers, progress)
    omit = option(missing, "missing", ("mean", "omit")) == "omit"
    fit_posterior = flag(fit_posterior, "fit_posterior")
    built_in = next((trainer for kind, trainer in _TRAINERS.items() if isinstance(learner, kind)), None)
    if not built_in:
        check_learner(learner)
    data = TrainingSet(
        X,
        y,
        classes,
        sample_weight,
        prior,
        cost,
        observations_in,
        categorical,
        documents=not built_in,
        class_names=axis_names(coding, 0),
    )
    if omit:
        data.keep(_complete_rows(data), "no missing cell")
    problems = Problems(data, _choose_coding(coding, data, classes is not None, rng))

    trainer: Trainer = built_in(learner, problems, omit) if built_in else OutsideTrainer(learner, problems)

    def fit(column: slice) -> tuple[Any, Any]:
        problem = problems.problem(column.start)
        fitted = trainer.fit(problem)
        return fitted, calibrate(problem, held_out_scores(trainer, problem, fitted)) if fit_posterior else None

    results = list(run.blocks(fit, problems.coding.shape[1], 1, "learner"))
    bank = trainer.bank([fitted for fitted, _ in results])
    sigmoid = np.stack([each for _, each in results], axis=-1) if fit_posterior else None
    if isinstance(learner, LinearLogistic) and not fit_posterior:
        sigmoid = np.array([np.ones_like(bank.intercept), np.zeros_like(bank.intercept)])
    binary_loss = learner.binary_loss if built_in else natural_loss(bank.estimators)
    binary_loss = "quadratic" if fit_posterior else binary_loss
    logger.debug("fitted %d of %r; binary_loss=%r suits their scores", problems.coding.shape[1], learner, binary_loss)
    return ECOCModel(problems.coding, bank, binary_loss=binary_loss, sigmoid=sigmoid, **data.description())


def _choose_coding(coding: Any, data: TrainingSet, order_is_stated: bool, rng: Any) -> Coding:
    labels = list(data.classes.index)
    if isinstance(coding, str):
        design = option(coding, "coding", DESIGNS, " or a matrix")
        alphabetical = isinstance(labels[0], str | bytes) and not (order_is_stated or data.labels.ranked)
        if design == "ordinal" and len(labels) > 2 and alphabetical and labels == sorted(labels, key=text_form):
            raise ValueError(
                f"coding='ordinal' needs the order of the classes, and {listing(labels)} is only alphabetical; "
                "pass classes= from least to greatest, or make y an ordered categorical"
            )
        return coding_matrix(len(labels), design, rng=rng)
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
