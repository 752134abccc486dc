"""Training a naive Bayes model."""

from __future__ import annotations

from typing import Any

from ..._running.blocks import Run
from ...typing import (
    Bandwidths,
    Categorical,
    Distributions,
    Kernels,
    Matrix,
    ObservationsIn,
    Prior,
    Supports,
    Unseen,
    Weighting,
)
from .model import NaiveBayesModel
from .recipe import BayesRecipe

__all__ = ["BayesRecipe", "fit_naive_bayes"]


def fit_naive_bayes(
    X: Any,
    y: Any,
    *,
    distribution: Distributions | None = None,
    kernel: Kernels = "normal",
    bandwidth: Bandwidths = None,
    support: Supports = "unbounded",
    smoothing: float = 1,
    unseen: Unseen = "skip",
    categorical: Categorical | None = None,
    classes: Any = None,
    sample_weight: Any = None,
    weighting: Weighting | None = None,
    prior: Prior | None = None,
    cost: Matrix | None = None,
    check_data: bool = True,
    observations_in: ObservationsIn = "rows",
) -> NaiveBayesModel:
    """Fit a density to each predictor in each class, like MATLAB's ``fitcnb``.

    A missing cell is left out of the fit, and later of the product of the densities. `distribution`,
    `kernel`, `bandwidth` and `support` each take one value, a list with one for each predictor, or a
    mapping from column name (or number, for a matrix).

    Parameters
    ----------
    X : (n, p) array, sparse matrix or table
        A table is a pandas or Polars frame, an Arrow table, a dict of columns or a structured array.
        X may be sparse only for ``distribution="mn"``.
    y : (n,) labels, or the name of a column of X
        Rows with a missing label are left out.
    distribution : {"normal", "kernel", "mvmn", "mn"}, optional
        By default ``"normal"`` for numbers, and ``"mvmn"`` (categorical) for text, booleans and categoricals.
        ``"mn"`` reads the columns as token counts, and applies to all of them or none.
    kernel : {"normal", "box", "triangle", "epanechnikov"}
        The shape that a ``"kernel"`` column puts on each training value. Each has variance 1.
    bandwidth : float, array or "matlab", optional
        The width of the kernels. An array is (p,), (K, 1) or (K, p). By default, and for None or NaN, it is a rule
        of thumb. ``"matlab"`` is MATLAB's rule, which differs where most of a class's values are equal.
    support : "unbounded", "positive" or (low, high)
        Where a ``"kernel"`` column's density is not 0. The training values must lie strictly inside it.
    smoothing : float
        What ``"mn"`` and ``"mvmn"`` add to every count. It may be 0.
    unseen : {"skip", "prior"}
        A level not seen in training counts as missing, or gives the whole row the prior, as in MATLAB.
    categorical : column names or numbers, a mask, or "all", optional
        Predictors that are ``"mvmn"``, whatever their type and however their values look.
    classes : (K,) labels, optional
        The classes in order, which are then taken as they are. By default the sorted labels, or a categorical's order.
    sample_weight : (n,) array, or the name of a column of X, optional
        The rows' weights in their class's densities, and in the default prior. Rows of weight 0 are left out.
    weighting : {"relative", "counts"}, optional
        With ``"relative"``, only the ratios of the weights matter. With ``"counts"`` they are whole numbers, and the
        fit is that of each row repeated so many times. The default is relative, but refuses what looks like a
        table of counts.
    prior : (K,) array, mapping from label, "uniform" or "empirical", optional
        The classes' probabilities before the predictors are seen. It does not change the densities.
        By default each class's share of the weight.
    cost : (K, K) array, optional
        ``cost[i, j]`` is the cost of predicting j when the truth is i. It does not change the posteriors:
        `predict` and the default loss choose the class of least expected cost.
    check_data : bool
        Whether to raise `SuspectDataError` for a table that looks like a mistake, such as one with the label among its
        predictors. The checks only refuse, so the model is the same either way.
    observations_in : {"rows", "columns"}
        With ``"columns"``, a matrix X is (p, n).

    Returns
    -------
    NaiveBayesModel

    Examples
    --------
    >>> from ecocloss.datasets import load_iris
    >>> X, y = load_iris()
    >>> round(fit_naive_bayes(X, y).loss(X, y), 4)
    0.04
    """
    recipe = BayesRecipe(
        X,
        y,
        distribution=distribution,
        kernel=kernel,
        bandwidth=bandwidth,
        support=support,
        smoothing=smoothing,
        unseen=unseen,
        categorical=categorical,
        classes=classes,
        sample_weight=sample_weight,
        weighting=weighting,
        prior=prior,
        cost=cost,
        check_data=check_data,
        observations_in=observations_in,
    )
    return recipe.train(recipe.data, Run())
