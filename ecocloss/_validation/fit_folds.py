"""Fitting a model for each fold."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypedDict, Unpack

import numpy as np

from .._inputs.checks import generator
from .._inputs.columns import as_column
from .._inputs.frames import column_names
from .._inputs.groups import group_numbers, require_groups
from .._inputs.tables import as_name, named_column, rows_first
from .._models.bayes.bayes_fit import BayesRecipe, fit_naive_bayes
from .._models.ecoc.ecoc_fit import ECOCRecipe, fit_ecoc
from .._models.learners.template import Template
from .._models.recipe import M, Recipe
from .._models.training import refuse_lazy
from .._running.blocks import Run
from ..typing import (
    Bandwidths,
    Categorical,
    Classifier,
    Design,
    Distributions,
    Kernels,
    Matrix,
    Missing,
    ObservationsIn,
    Posterior,
    Prior,
    Progress,
    Random,
    Supports,
    Unseen,
    Weighting,
)
from .cross_validated import CrossValidated, rows_by_fold
from .folds import as_folds, holds_splits, is_per_row


class SharedOptions(TypedDict, total=False):
    categorical: Categorical | None
    classes: Any
    sample_weight: Any
    weighting: Weighting | None
    prior: Prior | None
    cost: Matrix | None
    check_data: bool
    observations_in: ObservationsIn


class ECOCOptions(SharedOptions, total=False):
    learner: Template | Classifier | None
    coding: Design | Matrix | None
    n_learners: int | None
    fit_posterior: Posterior
    missing: Missing


class BayesOptions(SharedOptions, total=False):
    distribution: Distributions | None
    kernel: Kernels
    bandwidth: Bandwidths
    support: Supports
    smoothing: float
    unseen: Unseen


class FitOptions(ECOCOptions, BayesOptions, total=False):
    """The keywords of the two fit functions."""


def cross_validate(
    fit: Callable[..., M],
    X: Any,
    y: Any,
    *,
    folds: Any = 10,
    groups: Any = None,
    rng: Random | None = None,
    workers: int = 1,
    progress: Progress | None = None,
    **options: Unpack[FitOptions],
) -> CrossValidated[M]:
    """Fit a model to the rows outside each fold, like MATLAB's ``crossval``.

    Parameters
    ----------
    fit : `fit_ecoc` or `fit_naive_bayes`
    X : (n, p) array, sparse matrix or table
        A table is a pandas or Polars frame, an Arrow table, a dict of columns or a structured array.
    y : (n,) labels, or the name of a column of X
        Rows with a missing label are left out.
    folds : int, (n,) fold numbers or group names, the name of a column of X, a splitter, or a list of splits
        A number is passed to `kfold`. ``np.arange(n)`` is leave-one-out. A column of X that gives the folds is no
        predictor. A scikit-learn splitter, or a list of (train, test) pairs, must test each row once and train on
        all the others. Folds that are given for each row count as groups in `CrossValidated.row_losses`.
    groups : (n,) values, or the name of a column of X, optional
        Rows with the same value, such as those of one subject, stay in one fold, and are not taken as independent by
        `CrossValidated.row_losses`. Their column is no predictor. A number of folds deals out whole groups, keeping
        the classes as even as it can, and a splitter such as ``GroupKFold`` is given them.
    rng : seed, Generator or RandomState, optional
        For the folds, and then for a random design. ``np.random.RandomState(5489)`` is MATLAB's default.
    workers : int
        Folds fitted at once, on threads; -1 for every core.
    progress : True or callable, optional
        Shows a tqdm bar, or is called with (done, total).
    **options
        The keywords of `fit`. Weights follow their rows, and all the folds share one code and one class order.
        ``weighting="counts"`` needs `groups`, or folds that are groups of rows, such as sites.

    Examples
    --------
    >>> from ecocloss.datasets import load_iris
    >>> round(cross_validate(fit_naive_bayes, *load_iris(), folds=np.arange(150)).loss(), 4)
    0.0467
    """
    if fit is not fit_ecoc and fit is not fit_naive_bayes:
        raise TypeError(f"fit must be fit_ecoc or fit_naive_bayes, with its keywords as options; got {fit!r}")
    known = ECOCOptions if fit is fit_ecoc else BayesOptions
    if unknown := options.keys() - known.__annotations__.keys():
        hint = "; pass a splitter or a number as folds=" if "cv" in unknown else ""
        raise TypeError(f"{fit.__name__} has no option {min(unknown)!r}{hint}")
    run = Run(workers, progress)
    random = generator(rng)

    refuse_lazy(X, y, folds, groups)
    labels = as_column(named_column(X, as_name(y, X), "y"), "y")
    if column_names(X) is not None and not (isinstance(folds, int | np.integer) or holds_splits(folds)):
        folds = as_name(folds, X)
    given_folds = named_column(X, folds, "folds")
    groupings = {"folds": folds} if is_per_row(given_folds) else {}  # their columns are no predictors
    group_of_row = None
    if groups is not None:
        groupings["groups"] = as_name(groups, X)
        group_of_row = group_numbers(named_column(X, groupings["groups"], "groups"), len(labels), "y")
    if not groupings:
        _refuse_counts(options)

    # The folds are drawn before a random code is, as in MATLAB.
    by_row = rows_first(X, options.get("observations_in", "rows"))
    fold_of_row = as_folds(given_folds, by_row, labels, group_of_row, random)
    if groups is None and fold_of_row.max() + 1 == np.count_nonzero(fold_of_row >= 0):  # leave-one-out
        _refuse_counts(options)
    settings: dict[str, Any] = {**options, "groupings": groupings}
    recipe: Recipe[Any] = ECOCRecipe(X, y, rng=random, **settings) if fit is fit_ecoc else BayesRecipe(X, y, **settings)
    data = recipe.data
    truth = data.classes.numbers(data.labels)
    if group_of_row is not None:
        require_groups(group_of_row, (truth >= 0) & (data.all_weights is None or data.all_weights > 0))

    def train(turn: slice) -> Any:
        return recipe.train(data.fold(fold_of_row != turn.start), Run())

    return CrossValidated(
        list(run.blocks(train, fold_of_row.max() + 1, 1, "fold")),
        fold_of_row,
        held_out=[data.table.copy_of(rows) for rows in rows_by_fold(fold_of_row)],
        truth=truth,
        weights=data.all_weights,
        prior=data.prior,
        groups=group_of_row,
        weighting=data.weighting,
        folds_are_groups="folds" in groupings,
        prior_is_stated=data.prior_rows is None,
    )


def _refuse_counts(options: FitOptions) -> None:
    """A fold would hold out all the cases of a cell, and train on the cells that have the other labels."""
    if options.get("sample_weight") is not None and str(options.get("weighting")).lower() == "counts":
        raise ValueError(
            "weighting='counts' would hold out all the cases of a row at once, which is no test of the model. Repeat "
            "the rows, and drop sample_weight and weighting: np.repeat(X, counts, axis=0) and np.repeat(y, counts), "
            "or for a frame with the counts in 'n', X.iloc[np.repeat(range(len(X)), X['n'])].drop(columns='n'). "
            "If whole rows are to be held out, such as those of a site, pass groups="
        )
