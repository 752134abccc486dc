"""The naive Bayes model."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any, Literal

from ..._evaluation.comparison import RowLosses
from ..._evaluation.losses import EDGE, Loss, as_loss
from ..._evaluation.measures import Confusion
from ..._evaluation.outputs import Output, all_scores, apart, best_few, margins
from ..._evaluation.rows import map_rows, measure_rows, read_rows
from ..._evaluation.scores import Scores
from ..._inputs.arrays import Array
from ..._inputs.checks import option
from ..._inputs.tables import rows_first
from ..._running.blocks import Run
from ...typing import Floats, LossFunction, LossName, Matrix, ObservationsIn, Prior, Progress, Unseen, Weighting
from ..absent import trained_prior
from ..base import Model
from ..predictors import Predictors
from .densities import DISTRIBUTIONS, Density
from .likelihood import Likelihood, MixedLikelihood, TokenLikelihood
from .packed import PackedDensities, TokenDensities, pack
from .posteriors import BayesLabelRule, BayesPosteriors

UNSEEN = ("skip", "prior")


class NaiveBayesModel(Model):
    """A fitted naive Bayes classifier: immutable, thread-safe and picklable.

    Make one with `fit_naive_bayes`, `from_sklearn` or `from_matlab`, or from a list of densities,
    `classes` and a `prior`. Its class scores are the posteriors.

    Parameters
    ----------
    densities : list, one for each predictor
        Each is a `NormalDensity`, `KernelDensity`, `CategoricalDensity` or `TokenDensity`.
    classes : (K,) labels
        In the order of the densities' parameters.
    prior : (K,) array, mapping from label or "uniform"
    cost : (K, K) array, optional
        ``cost[i, j]`` is the cost of predicting j when the truth is i. By default 1 for every mistake.
    unseen : {"skip", "prior"}
        A level that a density does not list counts as missing, or gives the whole row the prior.
    underflow : {"exact", "prior"}
        With ``"exact"``, densities are worked out as logs, so a row far from the data goes to the likeliest class.
        With ``"prior"``, as in MATLAB, a predictor's density is 0 if it is too small for float64, and a row gets
        the prior if every class then has a 0.
    predictors, n_predictors, response, transformers, absent, prior_rows
        As for `ECOCModel`.
    label_rule : optional
        Set by `from_sklearn`, so that rows on a boundary between classes get the estimator's labels.

    Attributes
    ----------
    classes : (K,) array
    prior : (K,) array
    cost : (K, K) array
    unseen, underflow : str
    """

    prior: Floats
    unseen: str
    underflow: str
    label_rule: BayesLabelRule | None
    _packed: PackedDensities

    def __init__(
        self,
        densities: Sequence[Density] | PackedDensities,
        *,
        classes: Any,
        prior: Any,
        cost: Matrix | None = None,
        unseen: Unseen = "skip",
        underflow: Literal["exact", "prior"] = "exact",
        predictors: Sequence[Hashable] | None = None,
        n_predictors: int | None = None,
        response: Hashable | None = None,
        transformers: Sequence[Any] = (),
        absent: Sequence[int] = (),
        label_rule: BayesLabelRule | None = None,
        prior_rows: float | None = None,
    ) -> None:
        if prior is None:
            raise ValueError("prior must be the class shares, a mapping or 'uniform'; got None")
        packed = pack(densities)
        self._describe(
            packed.n_columns,
            classes=classes,
            prior=prior,
            cost=cost,
            predictors=predictors,
            n_predictors=n_predictors,
            response=response,
            transformers=transformers,
            absent=absent,
            prior_rows=prior_rows,
        )
        if packed.n_classes != len(self.classes):
            raise ValueError(f"densities are for {packed.n_classes} classes, and classes lists {len(self.classes)}")
        if label_rule is not None and not (isinstance(label_rule, BayesLabelRule) and label_rule.suits(packed)):
            raise ValueError("label_rule must be None, or the one that from_sklearn made for these densities")
        self._set(
            _packed=packed,
            unseen=option(unseen, "unseen", UNSEEN),
            underflow=option(underflow, "underflow", ("exact", "prior")),
            label_rule=label_rule,
        )

    @cached_property
    def densities(self) -> tuple[Density, ...]:
        """A `NormalDensity`, `KernelDensity`, `CategoricalDensity` or `TokenDensity` for each predictor."""
        return self._packed.unpacked()

    def _parameters(self, **known: Any) -> dict[str, Any]:
        return super()._parameters(densities=self._packed, **known)

    def __repr__(self) -> str:
        counts = self._packed.count_by_kind()
        kinds = ", ".join(f"{counts[kind]} {name}" for name, kind in DISTRIBUTIONS.items() if counts[kind])
        return f"<NaiveBayesModel: {len(self.classes)} classes, {self._packed.n_columns} predictors ({kinds})>"

    @cached_property
    def _bayes(self) -> BayesPosteriors:
        """Made at the first prediction, so that a model which is only stored or inspected does not pay for it."""
        prior = trained_prior(self.prior, self.absent)
        likelihood: Likelihood
        if isinstance(self._packed, TokenDensities):
            likelihood = TokenLikelihood(self._packed, prior)
        else:
            likelihood = MixedLikelihood(
                self._packed, prior, skips_unseen=self.unseen == "skip", underflows=self.underflow == "prior"
            )
        needs_table = likelihood.reads_text and not self.transformers
        predictors = Predictors(self.predictors, self.n_predictors, self.transformers, needs_table=needs_table)
        return BayesPosteriors(predictors, likelihood, self.label_rule, self._cost, self._likeliest)

    def _scores(self) -> Scores:
        return self._without_absent(self._bayes)

    def _scores_for(self, loss: Loss) -> Scores:
        """An absent class has the probability 0, but must never be chosen."""
        return self._bayes if loss.reads == "probabilities" and not loss.takes_cost else self._scores()

    def _posteriors(self) -> Scores:
        return self._bayes

    def _loss(self, loss_fun: Any, cost: Any, top: int) -> Loss:
        loss_fun = "mincost" if loss_fun is None else loss_fun
        if loss_fun == "mincost" and cost is None and self._cost is None:
            loss_fun = "classiferror"  # the same under the default cost, and it needs only the labels
        return as_loss(loss_fun, cost, top)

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
        """The weighted mean loss of the posteriors, as `classification_loss` defines it.

        By default it is the mean cost of `predict`'s labels, which under the default cost is the error rate.

        Parameters
        ----------
        X : (n, p) array, sparse matrix or table
            A table is a pandas or Polars frame, an Arrow table, a dict of columns or a structured array. A model that
            was fitted on a table finds its predictors by name. Dask collections are taken too.
        y : (n,) labels, or the name of a column of X, optional
            By default the column that the model was fitted to. Rows with a missing label are left out.
        loss_fun : str or callable
            ``"mincost"`` is the cost of the class of least expected cost, ``"classifcost"`` the cost of the likeliest
            class, and ``"classiferror"`` 1 if that class is wrong. With m the true class's posterior,
            ``"binodeviance"`` is log(1 + exp(-2m)), ``"exponential"`` exp(-m), ``"hinge"`` 1 - m, ``"logit"``
            log(1 + exp(-m)), ``"quadratic"`` (1 - m)^2, ``"logloss"`` -log(m) and ``"crossentropy"`` -log(m) / K.
            ``"brier"`` is the sum over the classes of (posterior - truth)^2.
            A callable ``f(C, S, W, cost)`` gets the rows that count, as (n, K) boolean truth, (n, K) posteriors and
            (n,) weights that sum to 1, and returns the whole loss.
        sample_weight : (n,) array, or the name of a column of X, optional
            Only the ratios matter.
        prior : (K,) array, mapping from label, "uniform" or "empirical", optional
            Each class's row weights are scaled to sum to its prior. By default the model's prior.
            It only weights the rows: the posteriors always come from the model's.
        cost : (K, K) array, optional
            ``cost[i, j]`` is the cost of predicting j when the truth is i. By default the model's cost.
            Only ``"mincost"``, ``"classifcost"`` and a callable take one.
        top : int
            For ``"classiferror"``: a row is right if its true class is among this many of the likeliest.
            Under the default cost, ``"mincost"`` takes it too.
        observations_in : {"rows", "columns"}
            With ``"columns"``, a matrix X is (p, n).
        workers : int
            Threads, or -1 for every core. The result does not depend on it.
        progress : True or callable, optional
            Shows a tqdm bar, or is called with (done, total).

        Returns
        -------
        float
        """
        measure = self._measure(self._loss(loss_fun, cost, top), prior, cost)
        scores = self._scores_for(measure.loss)
        rows = self._rows(scores, X, y, sample_weight, observations_in)
        return measure_rows(measure, scores, rows, Run(workers, progress))

    def row_losses(
        self,
        X: Any,
        y: Any = None,
        *,
        loss_fun: LossName = "mincost",
        sample_weight: Any = None,
        prior: Prior | None = None,
        cost: Matrix | None = None,
        top: int = 1,
        groups: Any = None,
        weighting: Weighting | None = None,
        observations_in: ObservationsIn = "rows",
        workers: int = 1,
        progress: Progress | None = None,
    ) -> RowLosses:
        """Each row's term and weight in `loss`, for a standard error, an interval or `compare`.

        Parameters
        ----------
        X, y, loss_fun, sample_weight, prior, cost, top, observations_in, workers, progress
            As for `loss`, but `loss_fun` must be a name.
        groups : (n,) values, or the name of a column of X, optional
            Rows with the same value, such as those of one subject, are not taken as independent. With Dask collections,
            pass the values in memory.
        weighting : {"relative", "counts"}, optional
            With ``"counts"``, a row stands for as many rows as its `sample_weight`. By default only the ratios matter.
        """
        measure = self._row_terms(self._loss(loss_fun, cost, top), prior, cost, X, groups, weighting)
        scores = self._scores_for(measure.loss)
        rows = self._rows(scores, X, y, sample_weight, observations_in, groups)
        return measure_rows(measure, scores, rows, Run(workers, progress))

    def predict(
        self, X: Any, *, observations_in: ObservationsIn = "rows", workers: int = 1, progress: Progress | None = None
    ) -> Array:
        """The (n,) labels of least expected cost.

        Parameters
        ----------
        X, observations_in, workers, progress
            As for `loss`.
        """
        scores = self._scores()
        rows = read_rows(scores, rows_first(X, observations_in))
        return map_rows(self._predictions, scores, rows, Run(workers, progress))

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
        scores = self._scores()
        rows = read_rows(scores, rows_first(X, observations_in))
        return apart(map_rows(best_few(k, len(self.classes), self.classes), scores, rows, Run(workers, progress)))

    def predict_proba(
        self, X: Any, *, observations_in: ObservationsIn = "rows", workers: int = 1, progress: Progress | None = None
    ) -> Floats:
        """The (n, K) posteriors.

        Parameters
        ----------
        X, observations_in, workers, progress
            As for `loss`.
        """
        scores = self._bayes
        rows = read_rows(scores, rows_first(X, observations_in))
        return map_rows(all_scores(scores.width), scores, rows, Run(workers, progress))

    def expected_cost(
        self, X: Any, *, observations_in: ObservationsIn = "rows", workers: int = 1, progress: Progress | None = None
    ) -> Floats:
        """The (n, K) expected cost of predicting each class: ``predict_proba(X) @ cost``.

        Parameters
        ----------
        X, observations_in, workers, progress
            As for `loss`.
        """
        scores = self._bayes
        rows = read_rows(scores, rows_first(X, observations_in))
        return map_rows(Output(BayesPosteriors.expected_costs, (scores.width,)), scores, rows, Run(workers, progress))

    def log_density(
        self, X: Any, *, observations_in: ObservationsIn = "rows", workers: int = 1, progress: Progress | None = None
    ) -> Floats:
        """The (n,) log of ``sum_k prior_k density_k(x)``: NaN with a missing cell, -inf with an unseen level.

        Parameters
        ----------
        X, observations_in, workers, progress
            As for `loss`.
        """
        scores = self._bayes
        rows = read_rows(scores, rows_first(X, observations_in))
        return map_rows(Output(BayesPosteriors.log_densities), scores, rows, Run(workers, progress))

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
        scores = self._scores()
        rows = self._rows(scores, X, y, None, observations_in)
        return map_rows(margins(self._classes), scores, rows, Run(workers, progress))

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
        scores = self._scores()
        rows = self._rows(scores, X, y, sample_weight, observations_in)
        return measure_rows(self._measure(EDGE, prior), scores, rows, Run(workers, progress))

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
        X, y, observations_in, workers, progress
            As for `loss`.
        sample_weight, prior
            As for `ecocloss.confusion_matrix`. `sample_weight` may be the name of a column of X.
        """
        scores = self._scores()
        rows = self._rows(scores, X, y, sample_weight, observations_in)
        return measure_rows(Confusion(self._classes, prior), scores, rows, Run(workers, progress))
