"""The checked arguments of a naive Bayes fit, from which any fold can be trained."""

from typing import Any

import numpy as np

from ..._inputs.checks import logger, option
from ..._inputs.parameters import parameter
from ..._running.blocks import Run
from ..recipe import Recipe
from ..training import TrainingSet
from .estimates import fit_categorical, fit_kernel, fit_normal, fit_tokens
from .model import UNSEEN, NaiveBayesModel
from .options import distributions, kernel_options
from .packed import MixedDensities, Ragged, columns_of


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
        others: dict[int, Ragged] = {j: fit_categorical(data, j, self.smoothing) for j in self.categorical}
        for j, options in self.kernels.items():
            density = fit_kernel(data, j, options)
            if density is not None:  # an empty column becomes a normal one, which the model ignores
                others[j] = density
        other_columns = sorted(others)

        is_normal = np.ones(data.table.n_columns, bool)
        is_normal[other_columns] = False
        mean, std = fit_normal(data, columns_of(is_normal))
        return MixedDensities(mean, std, [others[j] for j in other_columns], other_columns)
