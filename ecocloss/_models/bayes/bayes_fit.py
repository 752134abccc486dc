"""Fitting a naive Bayes model: checking the options once, and a density for each predictor in each class."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._inputs.checks import logger, option
from ..._inputs.parameters import parameter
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
from ..recipe import Recipe
from ..training import TrainingSet
from .estimates import fit_categorical, fit_kernel, fit_normal, fit_tokens
from .model import UNSEEN, NaiveBayesModel
from .options import distributions, kernel_options
from .packed import MixedDensities, Ragged, columns_of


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
    recipe = BayesRecipe(**locals())
    return recipe.train(recipe.data, Run())


class BayesRecipe(Recipe[NaiveBayesModel]):
    """The arguments of `fit_naive_bayes`, checked. Those that are `shared` with other fits go to the `TrainingSet`."""

    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        distribution: Any = None,
        kernel: Any = "normal",
        bandwidth: Any = None,
        support: Any = "unbounded",
        smoothing: float = 1,
        unseen: str = "skip",
        check_data: bool = True,
        **shared: Any,
    ) -> None:
        self.unseen = option(unseen, "unseen", UNSEEN)
        pseudo_count = parameter(smoothing, "smoothing")
        if pseudo_count.ndim or pseudo_count < 0:
            raise ValueError(f"smoothing must be one number, not negative; got {smoothing!r}")
        self.smoothing = float(pseudo_count)
        data = TrainingSet(X, y, **shared)

        kinds = distributions(distribution, data)
        self.tokens = kinds.tokens
        self.kernels = kernel_options(kernel, support, bandwidth, kinds.kernel, data)
        self.categorical: list[int] = np.flatnonzero(kinds.categorical).tolist()
        logger.debug(
            "distributions, as given or by column type: %d kernel, %d mvmn, and the rest %s",
            len(self.kernels),
            len(self.categorical),
            "mn" if self.tokens else "normal",
        )
        data.declared.update(np.flatnonzero(kinds.declared).tolist())
        data.read_categories(self.categorical)
        super().__init__(data, check_data)

    def train(self, data: TrainingSet, run: Run) -> NaiveBayesModel:
        densities = fit_tokens(data, self.smoothing) if self.tokens else self._fit_mixed(data)
        return NaiveBayesModel(densities, unseen=self.unseen, **data.description())

    def _fit_mixed(self, data: TrainingSet) -> MixedDensities:
        others: dict[int, Ragged] = dict(fit_categorical(data, self.categorical, self.smoothing))
        for j, options in self.kernels.items():
            density = fit_kernel(data, j, options)
            if density is not None:  # an empty column becomes a normal one, which the model ignores
                others[j] = density
        other_columns = sorted(others)

        is_normal = np.ones(data.table.n_columns, bool)
        is_normal[other_columns] = False
        mean, std = fit_normal(data, columns_of(is_normal))
        return MixedDensities(mean, std, [others[j] for j in other_columns], other_columns)
