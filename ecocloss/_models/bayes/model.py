"""The naive Bayes model."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

from ..._evaluation.confusion import Confusion
from ..._evaluation.losses import EDGE, Loss, as_loss
from ..._evaluation.scores import ClassScores
from ..._inputs.arrays import Array
from ..._inputs.checks import option
from ..._inputs.labels import Classes
from ..._running.blocks import Run
from ...typing import Floats, LossFunction, LossName, Matrix, ObservationsIn, Prior, Progress, Unseen
from ..absent import trained_prior
from ..base import Model
from ..predictors import Predictors
from .densities import CategoricalDensity, Density, KernelDensity, NormalDensity, TokenDensity, check_densities
from .likelihood import Likelihood
from .scores import BayesPosteriors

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
    _bayes: BayesPosteriors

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
        densities = check_densities(densities, len(Classes(classes)))
        self._describe(
            len(densities),
            classes=classes,
            prior=prior,
            cost=cost,
            predictors=predictors,
            n_predictors=n_predictors,
            response=response,
            transformers=transformers,
            absent=absent,
        )
        self._set(densities=densities, unseen=option(unseen, "unseen", UNSEEN))

        likelihood = Likelihood(densities, trained_prior(self.prior, self.absent))
        needs_table = any(each.levels.dtype.kind not in "iuf" for each in likelihood.categorical.values())
        reader = Predictors(self.predictors, self.n_predictors, self.transformers, needs_table=needs_table)
        self._set(_bayes=BayesPosteriors(reader, likelihood, self.unseen == "prior", self._cost, self._likeliest))

    def __repr__(self) -> str:
        counts = Counter(map(type, self.densities))
        kinds = ", ".join(f"{counts[kind]} {name}" for name, kind in DISTRIBUTIONS.items() if counts[kind])
        return f"<NaiveBayesModel: {len(self.classes)} classes, {len(self.densities)} predictors ({kinds})>"

    def _scores(self) -> ClassScores:
        return self._without_absent(self._bayes)

    def _posteriors(self) -> ClassScores:
        return self._bayes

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

        Parameters
        ----------
        X : (n, p) array, sparse matrix or table
            A table is a pandas or Polars frame, an Arrow table, a dict of columns or a structured array. A model that
            was fitted on a table finds its predictors by name. Dask collections are taken too.
        y : (n,) labels, or the name of a column of X, optional
            By default the column that the model was fitted to. Rows with a missing label are left out.
        loss_fun : str or callable
            ``"classiferror"``; ``"classifcost"``, the cost of the best class; ``"mincost"``, the cost of the class of
            least expected cost; or, with m the true class's score, ``"binodeviance"`` log(1 + exp(-2m)),
            ``"exponential"`` exp(-m), ``"hinge"`` max(0, 1 - m), ``"logit"`` log(1 + exp(-m)), ``"quadratic"`` (1 -
            m)^2 or ``"crossentropy"`` -log(m) / K. A callable ``f(C, S, W, cost)`` gets the rows that count, as (n, K)
            boolean truth, (n, K) scores and (n,) weights that sum to 1, and returns the whole loss.
        sample_weight : (n,) array, or the name of a column of X, optional
            Only the ratios matter.
        prior : (K,) array, mapping from label, "uniform" or "empirical", optional
            Each class's row weights are scaled to sum to its prior. By default the model's prior.
        cost : (K, K) array, optional
            ``cost[i, j]`` is the cost of predicting j when the truth is i. By default the model's cost.
        top : int
            For ``"classiferror"``: a row is right if its true class is among this many of the best.
        observations_in : {"rows", "columns"}
            With ``"columns"``, a matrix X is (p, n).
        workers : int
            Threads, or -1 for every core. The result does not depend on it.
        progress : True or callable, optional
            Shows a tqdm bar, or is called with (done, total).
        """
        measure = self._measure(self._loss(loss_fun, cost, top), prior, cost)
        rows = self._labelled_rows(self._scores(), X, y, sample_weight, observations_in, Run(workers, progress))
        return rows.measured(measure)

    def predict(
        self, X: Any, *, observations_in: ObservationsIn = "rows", workers: int = 1, progress: Progress | None = None
    ) -> Array:
        """The (n,) labels of least expected cost.

        Parameters
        ----------
        X, observations_in, workers, progress
            As for `loss`.
        """
        rows = self._rows(self._scores(), X, observations_in, Run(workers, progress))
        return rows.predictions(self.classes)

    def top_k(
        self,
        X: Any,
        k: int,
        *,
        observations_in: ObservationsIn = "rows",
        workers: int = 1,
        progress: Progress | None = None,
    ) -> tuple[Array, Floats]:
        """The (n, k) likeliest labels, best first, and their posteriors.

        Parameters
        ----------
        X, observations_in, workers, progress
            As for `loss`.
        k : int
            How many classes to give, from 1 to K.
        """
        rows = self._rows(self._scores(), X, observations_in, Run(workers, progress))
        return rows.top(k, self.classes)

    def predict_proba(
        self, X: Any, *, observations_in: ObservationsIn = "rows", workers: int = 1, progress: Progress | None = None
    ) -> Floats:
        """The (n, K) posteriors.

        Parameters
        ----------
        X, observations_in, workers, progress
            As for `loss`.
        """
        rows = self._rows(self._bayes, X, observations_in, Run(workers, progress))
        return rows.values()

    def expected_cost(
        self, X: Any, *, observations_in: ObservationsIn = "rows", workers: int = 1, progress: Progress | None = None
    ) -> Floats:
        """The (n, K) expected cost of predicting each class: ``predict_proba(X) @ cost``.

        Parameters
        ----------
        X, observations_in, workers, progress
            As for `loss`.
        """
        rows = self._rows(self._bayes, X, observations_in, Run(workers, progress))
        return rows.map(BayesPosteriors.write_expected_costs, len(self.classes))

    def log_density(
        self, X: Any, *, observations_in: ObservationsIn = "rows", workers: int = 1, progress: Progress | None = None
    ) -> Floats:
        """The (n,) log of ``sum_k prior_k density_k(x)``: NaN with a missing cell, -inf with an unseen level.

        Parameters
        ----------
        X, observations_in, workers, progress
            As for `loss`.
        """
        rows = self._rows(self._bayes, X, observations_in, Run(workers, progress))
        return rows.map(BayesPosteriors.write_log_densities)

    def margin(
        self,
        X: Any,
        y: Any = None,
        *,
        observations_in: ObservationsIn = "rows",
        workers: int = 1,
        progress: Progress | None = None,
    ) -> Floats:
        """The (n,) posteriors of the true classes, less the best of the others.

        Parameters
        ----------
        X, y, observations_in, workers, progress
            As for `loss`.
        """
        rows = self._labelled_rows(self._scores(), X, y, None, observations_in, Run(workers, progress))
        return rows.margins(self._classes)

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
        """The weighted mean of `margin`.

        Parameters
        ----------
        X, y, sample_weight, prior, observations_in, workers, progress
            As for `loss`.
        """
        rows = self._labelled_rows(self._scores(), X, y, sample_weight, observations_in, Run(workers, progress))
        return rows.measured(self._measure(EDGE, prior))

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
        """The (K, K) `confusion_matrix` of `predict`. The model's own prior does not weight it.

        Parameters
        ----------
        X, y, sample_weight, prior, observations_in, workers, progress
            As for `loss`.
        """
        rows = self._labelled_rows(self._scores(), X, y, sample_weight, observations_in, Run(workers, progress))
        return rows.measured(Confusion(self._classes, prior))
