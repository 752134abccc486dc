"""The naive Bayes model."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

from ..._evaluation.confusion import Confusion
from ..._evaluation.losses import EDGE, Loss, as_loss
from ..._inputs.arrays import Array
from ..._inputs.checks import integer, listing, option
from ..._running.blocks import Run
from ...typing import Floats, LossFunction, LossName, Matrix, ObservationsIn, Prior, Progress, Unseen
from ..base import Model, trained_prior
from .densities import CategoricalDensity, Density, KernelDensity, NormalDensity, TokenDensity, check_densities
from .likelihood import Likelihood
from .scores import BayesScorer

DISTRIBUTIONS = {"normal": NormalDensity, "kernel": KernelDensity, "mn": TokenDensity, "mvmn": CategoricalDensity}
UNSEEN = ("skip", "prior")


class NaiveBayesModel(Model):
    """A fitted naive Bayes classifier: immutable, thread-safe and picklable.

    Make one with `fit_naive_bayes`, `from_sklearn` or `from_matlab`, or from a list of densities,
    `classes` and a `prior`. Its class scores are the posteriors.

    Attributes
    ----------
    classes : (K,) array
    prior : (K,) array
    cost : (K, K) array
    densities : tuple, one for each predictor
        Each is a `NormalDensity`, `KernelDensity`, `CategoricalDensity` or `TokenDensity`.
    unseen : {"skip", "prior"}
    predictors, n_predictors, response, transformers, absent
        As for `ECOCModel`.
    """

    prior: Floats
    densities: tuple[Density, ...]
    unseen: str
    _likelihood: Likelihood

    def __init__(
        self,
        densities: Sequence[Density],
        *,
        classes: Any,
        prior: Any,
        cost: Matrix | None = None,
        unseen: Unseen = "skip",
        predictors: Sequence[Hashable] | None = None,
        n_predictors: int | None = None,
        response: Hashable | None = None,
        transformers: Sequence[Any] = (),
        absent: Sequence[int] = (),
    ) -> None:
        if prior is None:
            raise ValueError("prior must be the class shares, a mapping or 'uniform'; got None")
        if isinstance(predictors, str | set | frozenset):
            raise TypeError(f"predictors must be a list of column names, got {predictors!r}")
        self._describe(classes, prior, cost, predictors, n_predictors, response, transformers, absent)
        densities, K = check_densities(densities, len(self.classes)), len(self.classes)
        if not self.transformers:  # behind a pipeline, the densities are of other columns than X's
            self._set(n_predictors=len(densities))
            if n_predictors is not None and integer(n_predictors, "n_predictors") != len(densities):
                raise ValueError(f"n_predictors is {n_predictors}, and there are {len(densities)} densities")
            if (names := self.predictors) is not None and not len(set(names)) == len(names) == len(densities):
                raise ValueError(f"predictors must be {len(densities)} distinct names, got {listing(names)}")
        if not set(self.absent) < set(range(K)):
            raise ValueError(f"absent must hold some of the class numbers below {K}, got {listing(self.absent)}")
        self._set(densities=densities, unseen=option(unseen, "unseen", UNSEEN))
        self._set(_likelihood=Likelihood(densities, trained_prior(self.prior, self.absent)))

    def __repr__(self) -> str:
        counts = Counter(map(type, self.densities))
        kinds = ", ".join(f"{counts[kind]} {name}" for name, kind in DISTRIBUTIONS.items() if counts[kind])
        return f"<NaiveBayesModel: {len(self.classes)} classes, {len(self.densities)} predictors ({kinds})>"

    def _scorer(self) -> BayesScorer:
        return BayesScorer(self, self._likelihood, self.unseen == "prior", self._cost)

    def _loss(self, loss_fun: Any, cost: Any, top: int) -> Loss:
        loss_fun = "mincost" if loss_fun is None else loss_fun
        is_the_error = loss_fun == "mincost" and cost is None and self._cost is None
        return as_loss("classiferror" if is_the_error else loss_fun, cost, top)

    def loss(
        self,
        X: Any,
        y: Any = None,
        *,
        loss_fun: LossName | LossFunction = "mincost",
        sample_weight: Any = None,
        prior: Prior | None = None,
        cost: Matrix | None = None,
        top: int = 1,
        observations_in: ObservationsIn = "rows",
        workers: int = 1,
        progress: Progress | None = None,
    ) -> float:
        """The `classification_loss` of the posteriors.

        `prior` and `cost` default to the model's. A `prior` here reweights the rows and leaves the
        posteriors as they are.
        """
        measure = self._measure(self._loss(loss_fun, cost, top), prior, cost)
        return self._rows(self._scorer(), X, observations_in, Run(workers, progress), y, sample_weight).mean(measure)

    def predict(
        self, X: Any, *, observations_in: ObservationsIn = "rows", workers: int = 1, progress: Progress | None = None
    ) -> Array:
        """The (n,) labels of least expected cost."""
        return self._rows(self._scorer(), X, observations_in, Run(workers, progress)).labels(self.classes)

    def top_k(
        self,
        X: Any,
        k: int,
        *,
        observations_in: ObservationsIn = "rows",
        workers: int = 1,
        progress: Progress | None = None,
    ) -> tuple[Array, Floats]:
        """The (n, k) likeliest labels, best first, and their posteriors."""
        return self._rows(self._scorer(), X, observations_in, Run(workers, progress)).top(k, self.classes)

    def predict_proba(
        self, X: Any, *, observations_in: ObservationsIn = "rows", workers: int = 1, progress: Progress | None = None
    ) -> Floats:
        """The (n, K) posteriors."""
        return self._rows(self._scorer(), X, observations_in, Run(workers, progress)).values()

    def expected_cost(
        self, X: Any, *, observations_in: ObservationsIn = "rows", workers: int = 1, progress: Progress | None = None
    ) -> Floats:
        """The (n, K) expected cost of predicting each class: ``predict_proba(X) @ cost``."""
        return self._rows(self._scorer(), X, observations_in, Run(workers, progress)).map(
            BayesScorer.write_expected_costs, len(self.classes)
        )

    def log_density(
        self, X: Any, *, observations_in: ObservationsIn = "rows", workers: int = 1, progress: Progress | None = None
    ) -> Floats:
        """The (n,) log of ``sum_k prior_k density_k(x)``: NaN with a missing cell, -inf with an unseen level."""
        return self._rows(self._scorer(), X, observations_in, Run(workers, progress)).map(
            BayesScorer.write_log_densities
        )

    def margin(
        self,
        X: Any,
        y: Any = None,
        *,
        observations_in: ObservationsIn = "rows",
        workers: int = 1,
        progress: Progress | None = None,
    ) -> Floats:
        """The (n,) posteriors of the true classes, less the best of the others."""
        return self._rows(self._scorer(), X, observations_in, Run(workers, progress), y, None).margins(self._classes)

    def edge(
        self,
        X: Any,
        y: Any = None,
        *,
        sample_weight: Any = None,
        prior: Prior | None = None,
        observations_in: ObservationsIn = "rows",
        workers: int = 1,
        progress: Progress | None = None,
    ) -> float:
        """The weighted mean of `margin`."""
        return self._rows(self._scorer(), X, observations_in, Run(workers, progress), y, sample_weight).mean(
            self._measure(EDGE, prior)
        )

    def confusion_matrix(
        self,
        X: Any,
        y: Any = None,
        *,
        sample_weight: Any = None,
        prior: Prior | None = None,
        observations_in: ObservationsIn = "rows",
        workers: int = 1,
        progress: Progress | None = None,
    ) -> Array:
        """The (K, K) `confusion_matrix` of `predict`. The model's own prior does not weight it."""
        rows = self._rows(self._scorer(), X, observations_in, Run(workers, progress), y, sample_weight)
        return rows.mean(Confusion(self._classes, prior))
