"""The public fit of an ECOC model."""

from __future__ import annotations

from typing import Any

from ..._running.blocks import Run
from ...typing import (
    Categorical,
    Classifier,
    Design,
    Matrix,
    Missing,
    ObservationsIn,
    Posterior,
    Prior,
    Progress,
    Random,
    Weighting,
)
from ..learners.template import Template
from .model import ECOCModel
from .recipe import ECOCRecipe


def fit_ecoc(
    X: Any,
    y: Any,
    *,
    learner: Template | Classifier | None = None,
    coding: Design | Matrix | None = None,
    n_learners: int | None = None,
    fit_posterior: Posterior = False,
    missing: Missing = "mean",
    categorical: Categorical | None = None,
    classes: Any = None,
    sample_weight: Any = None,
    weighting: Weighting | None = None,
    prior: Prior | None = None,
    cost: Matrix | None = None,
    check_data: bool = True,
    observations_in: ObservationsIn = "rows",
    rng: Random | None = None,
    workers: int = 1,
    progress: Progress | None = None,
) -> ECOCModel:
    """Fit one binary learner for each column of a coding matrix, like MATLAB's ``fitcecoc``.

    Parameters
    ----------
    X : (n, p) array, sparse matrix or table
        A table is a pandas or Polars frame, an Arrow table, a dict of columns or a structured array.
    y : (n,) labels, or the name of a column of X
        Rows with a missing label are left out.
    learner : LinearSVM, LinearLogistic, KernelSVM, or a scikit-learn-style classifier or pipeline, optional
        By default ``LinearSVM()``.
    coding : design name (see `coding_matrix`) or (K, B) array, optional
        By default ``"onevsone"``. Past 512 classes that has so many learners that it must be asked for.
    n_learners : int, optional
        The length of a random or Hadamard design.
    fit_posterior : bool, "coupling" or "softmax"
        Fit a sigmoid to each learner's out-of-fold scores, which gives `predict_proba`. The class probabilities
        then come from coupling or from a softmax. True chooses the one that suits the code.
    missing : {"mean", "omit"}
        The built-in learners fill a missing number with its column's mean. ``"omit"`` leaves incomplete rows out
        of training, and the built-in learners then score NaN for a row with a missing cell or an unseen level.
    categorical : column names or numbers, or "all", optional
        Predictors to take as categories, whatever their type and however their values look.
    classes : (K,) labels, optional
        The classes in order, which are then taken as they are. By default the sorted labels, or a categorical's
        order.
    sample_weight : (n,) array, or the name of a column of X, optional
    weighting : {"relative", "counts"}, optional
        With ``"relative"``, only the ratios of the weights matter. With ``"counts"``, a row stands for that many
        rows. The default is relative, but refuses what looks like a table of counts.
    prior : (K,) array, mapping from label, "uniform" or "empirical", optional
        Each class's row weights are scaled to sum to its prior. By default the weighted class shares.
    cost : (K, K) array, optional
        ``cost[i, j]`` is the cost of predicting j when the truth is i. Each row is weighted by the mean cost of
        taking its class for one on the learner's other side. `predict` follows it, and `predict_proba` does not.
    check_data : bool
        Whether to raise `SuspectDataError` for a table that looks like a mistake, such as one with the label among its
        predictors. The checks only refuse, so the model is the same either way.
    observations_in : {"rows", "columns"}
        With ``"columns"``, a matrix X is (p, n).
    rng : seed, Generator or RandomState, optional
        For the random designs.
    workers : int
        Learners fitted at once, on threads; -1 for every core. The result does not depend on it.
    progress : True or callable, optional
        Shows a tqdm bar, or is called with (done, total).

    Examples
    --------
    >>> from ecocloss.datasets import load_iris
    >>> X, y = load_iris()
    >>> round(fit_ecoc(X, y).loss(X, y), 4)
    0.0067
    """
    run = Run(workers, progress)
    recipe = ECOCRecipe(
        X,
        y,
        learner=learner,
        coding=coding,
        n_learners=n_learners,
        fit_posterior=fit_posterior,
        missing=missing,
        categorical=categorical,
        classes=classes,
        sample_weight=sample_weight,
        weighting=weighting,
        prior=prior,
        cost=cost,
        check_data=check_data,
        observations_in=observations_in,
        rng=rng,
    )
    return recipe.train(recipe.data, run)
