"""The ECOC model: binary learners in front of a decoder."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np

from ..._decoding.coding import Coding, as_coding
from ..._decoding.coupling import Coupled
from ..._decoding.neg_losses import decoded
from ..._decoding.plan import Plan
from ..._decoding.rule import Rule, loss_name
from ..._evaluation.comparison import RowLosses
from ..._evaluation.losses import EDGE, Loss, Reads, as_loss
from ..._evaluation.measures import Confusion
from ..._evaluation.outputs import all_scores, apart, best_few, margins
from ..._evaluation.rows import map_rows, measure_rows, read_rows
from ..._evaluation.scores import PathScores, Scores
from ..._inputs.arrays import Array
from ..._inputs.checks import integer, option
from ..._inputs.labels import as_classes
from ..._inputs.naming import axis_names
from ..._inputs.parameters import parameter, positive, require, shaped
from ..._inputs.tables import rows_first
from ..._running.blocks import Run
from ..._stored import replaced
from ...typing import (
    BinaryLoss,
    BinaryLossName,
    Decoding,
    ECOCModelLoss,
    Floats,
    Matrix,
    Mean,
    ObservationsIn,
    Prior,
    Progress,
    Vector,
    Weighting,
)
from ..base import Model
from ..learners.bank import Bank
from ..learners.encoding import Encoding
from ..learners.linear.linear_bank import LinearBank
from ..predictors import Predictors
from .binary_scores import LearnerScores, rule_for
from .posterior import Completed, Softmax, coupling_of, trained_rows


class ECOCModel(Model):
    """A fitted error-correcting output code classifier: immutable, thread-safe and picklable.

    Make one with `fit_ecoc`, `from_sklearn`, `from_matlab` or `ECOCModel.from_linear`.

    On a regularisation path, every result gains a leading axis of length L.

    Attributes
    ----------
    classes : (K,) array
    prior : (K,) array, or None if the model has none
    prior_rows : float or None
        How many training rows the prior was estimated from, for the intervals of `row_losses`. None if it is fixed.
    cost : (K, K) array
    coding : (K, B) int8 array
    binary_loss : str
        The default for the methods that decode.
    bank
        The learners, held together as they are scored.
    sigmoid : (2, B) or (2, L, B) array, or None
        Slopes and offsets: a learner's probability is ``1 / (1 + exp(-(slope * score + offset)))``.
    temperature : array of shape () or (L,), or None
        If it is given, the posteriors are the softmax of ``neg_loss / temperature``, and are not coupled.
    learner_weight : (B,) array, or None
        The learners' weights in coupling, if they are not equal.
    prior_share : array of shape () or (L,), or None
        How much of the prior is mixed into the coupled posteriors of an ordinal code.
    cost_free : ECOCModel or None
        If the learners were fitted under a cost, the same model fitted without it, which gives the posteriors.
    has_probabilities : bool
        Whether the model has `predict_proba`.
    predictors, response
        The column names in training, or None.
    n_predictors : int or None
    transformers
        The steps in front of the learners: an adopted pipeline's, or the column selection and PCA of MATLAB's app.
    absent : tuple of int
        The classes that had no training rows in this fold of a cross-validation. They score NaN.
    """

    coding: Coding
    binary_loss: BinaryLossName
    bank: Bank
    sigmoid: Floats | None
    temperature: Floats | None
    learner_weight: Floats | None
    prior_share: Floats | None
    cost_free: ECOCModel | None
    has_probabilities: bool
    _plan: Plan
    _score_types: tuple[str, ...]
    _predictors: Predictors

    def __init__(
        self,
        coding: Matrix,
        bank: Bank,
        *,
        binary_loss: str,
        classes: Any,
        sigmoid: Any = None,
        prior: Prior | None = None,
        cost: Matrix | None = None,
        predictors: Sequence[Hashable] | None = None,
        response: Hashable | None = None,
        transformers: Sequence[Any] = (),
        n_predictors: int | None = None,
        absent: Sequence[int] = (),
        temperature: Any = None,
        learner_weight: Any = None,
        prior_share: Any = None,
        cost_free: ECOCModel | None = None,
        prior_rows: float | None = None,
    ) -> None:
        if not isinstance(bank, Bank):
            raise TypeError(f"bank must be the Bank of a model, got {type(bank).__name__}")
        self._describe(
            bank.n_predictors,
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
        if self.prior is None and (self.absent or prior_share is not None):
            raise ValueError("a model with absent classes or a prior_share needs a prior")
        coding = as_coding(coding, self.classes.tolist())
        B = coding.shape[1]
        if bank.n_learners != B:
            raise ValueError(f"coding has {B} columns, and the bank has {bank.n_learners} learners")
        if learner_weight is not None:
            learner_weight = shaped(learner_weight, "learner_weight", (B,))
            require(learner_weight >= 0, learner_weight, "learner_weight", "non-negative")
        if prior_share is not None:
            prior_share = shaped(prior_share, "prior_share", bank.path)
            require((prior_share >= 0) & (prior_share <= 1), prior_share, "prior_share", "from 0 to 1")
        score_types = bank.score_types if sigmoid is None else (*bank.score_types, "probability")
        self._set(
            coding=coding,
            bank=bank,
            binary_loss=loss_name(binary_loss),
            sigmoid=None if sigmoid is None else shaped(sigmoid, "sigmoid", (2, *bank.path, B)),
            temperature=None if temperature is None else positive(temperature, "temperature", bank.path),
            learner_weight=learner_weight,
            prior_share=prior_share,
            cost_free=cost_free,
            has_probabilities="probability" in score_types or bool(bank.adopted and bank.adopted.has_probabilities),
            _plan=Plan(coding),
            _score_types=score_types,
            _predictors=Predictors(
                self.predictors,
                self.n_predictors,
                self.transformers,
                needs_table=bank.needs_table,
                names_in=bank.adopted.names_in if bank.adopted else None,
            ),
        )
        if cost_free is not None and not (isinstance(cost_free, ECOCModel) and cost_free._outline() == self._outline()):
            raise ValueError("cost_free must be an ECOCModel with the same classes, predictors and path")

    def _outline(self) -> tuple[Any, ...]:
        return self.classes.tolist(), self.predictors, self.n_predictors, self.bank.path

    @classmethod
    def from_linear(
        cls,
        coding: Matrix,
        coef: Any,
        intercept: Any,
        *,
        learner: Literal["svm", "logistic"] = "svm",
        classes: Any = None,
        mean: Vector | Matrix | None = None,
        scale: Vector | Matrix | None = None,
        prior: Prior | None = None,
        cost: Matrix | None = None,
    ) -> ECOCModel:
        """Make a model of linear learners trained elsewhere: ``((x - mean) / scale) @ coef[j] + intercept[j]``.

        Parameters
        ----------
        coding
            As for `ecoc_loss`.
        coef : (B, p) array, or (L, B, p) for a path
            MATLAB's ``Beta``, one learner a row.
        intercept : (B,) or (L, B) array
            MATLAB's ``Bias``.
        learner : {"svm", "logistic"}
            Logistic learners give probabilities, and are decoded by the quadratic loss.
        classes : (K,) labels, optional
            By default the names of the rows of `coding`, or else ``range(K)``.
        mean, scale : (p,) or (B, p) arrays, optional
            MATLAB's ``Mu`` and ``Sigma``. A column whose scale is 0 is only centred.
        prior, cost : optional
            Without a prior, losses are plain weighted means. A row with a missing cell scores NaN.

        Examples
        --------
        >>> model = ECOCModel.from_linear([[-1], [1]], [[2.0]], [-1.0], classes=["low", "high"])
        >>> model.predict([[0.0], [1.0]]).tolist()
        ['low', 'high']
        """
        logistic = option(learner, "learner", ("svm", "logistic")) == "logistic"
        K, B = as_coding(coding).shape
        coef = parameter(coef, "coef")
        if coef.ndim not in (2, 3) or coef.shape[-2] != B or not coef.size:
            hint = "; its transpose would fit" if coef.shape[-1:] == (B,) else ""
            raise ValueError(f"coef must have shape ({B}, p) or (L, {B}, p), got {coef.shape}{hint}")
        bank = LinearBank(
            coef, intercept, 0 if mean is None else mean, 1 if scale is None else scale, Encoding.plain(coef.shape[-1])
        )
        if classes is None:
            classes = axis_names(coding, 0) or range(K)
        return cls(
            coding,
            bank,
            binary_loss="quadratic" if logistic else "hinge",
            classes=as_classes(classes).of_length(K).labels,
            sigmoid=[np.ones_like(bank.intercept), np.zeros_like(bank.intercept)] if logistic else None,
            prior=prior,
            cost=cost,
            n_predictors=coef.shape[-1],
        )

    @cached_property
    def learners(self) -> tuple[Any, ...]:
        """The B fitted learners. In a fold of a cross-validation, None is one that lacked a side."""
        return self.bank.learners()

    @cached_property
    def coded_predictors(self) -> tuple[str, ...] | None:
        """The names of the columns that the built-in learners read, in the order of their coefficients.

        A number keeps its name, such as ``"age"``, and a category has a column for each level, such as
        ``"sex=Female"``. The columns of a matrix are ``"x0"``, ``"x1"`` and so on. It is None for other libraries'
        learners.
        """
        if self.predictors is None or self.transformers:
            return self.bank.coded_predictors([f"x{j}" for j in range(self.bank.n_predictors or 0)])
        return self.bank.coded_predictors(self.predictors)

    def __repr__(self) -> str:
        K, B = self.coding.shape
        path = "".join(f", a path of {length}" for length in self.bank.path)
        return f"<ECOCModel: {K} classes, {B} {self.bank.kind} learners{path}, binary_loss={self.binary_loss!r}>"

    def select(self, point: int) -> ECOCModel:
        """The model at one point of a regularisation path, like MATLAB's ``selectModels``.

        Parameters
        ----------
        point : int
            Its place among the learner's `lambdas` or values of `C`, from 0.
        """
        if not self.bank.path:
            raise ValueError("this model has no path to select from; fit one with a sequence of lambdas or of C")
        if not -self.bank.path[0] <= integer(point, "point") < self.bank.path[0]:
            raise ValueError(f"point must be from 0 to {self.bank.path[0] - 1}, got {point}")
        return replaced(
            self,
            bank=self.bank.select(point),
            sigmoid=None if self.sigmoid is None else self.sigmoid[:, point],
            temperature=None if self.temperature is None else self.temperature[point],
            prior_share=None if self.prior_share is None else self.prior_share[point],
            cost_free=None if self.cost_free is None else self.cost_free.select(point),
        )

    def _rule(self, binary_loss: BinaryLoss | None, decoding: Decoding = "lossweighted") -> Rule:
        return rule_for(self._score_types, self.binary_loss, binary_loss, decoding)

    def _along_path(self, scores_at: Callable[[int], Scores]) -> Scores:
        return PathScores([scores_at(point) for point in range(*self.bank.path)]) if self.bank.path else scores_at(0)

    def _learner_scores(self, rule: Rule, point: int) -> LearnerScores:
        return LearnerScores(self._predictors, self.bank, point, self.sigmoid, rule.score_type, len(self.classes))

    def _neg_losses(self, rule: Rule, point: int) -> Scores:
        return self._without_absent(decoded(self._learner_scores(rule, point), self._plan, rule, self._likeliest))

    def _scores(self, binary_loss: BinaryLoss | None = None, decoding: Decoding = "lossweighted") -> Scores:
        if binary_loss is None and isinstance(decoding, str) and decoding == "lossweighted":
            return self._usual_scores
        return self._scores_under(binary_loss, decoding)

    @cached_property
    def _usual_scores(self) -> Scores:
        """Kept, so that a call on one row does not pay for checking the rule."""
        return self._scores_under(None, "lossweighted")

    def _scores_under(self, binary_loss: BinaryLoss | None, decoding: Decoding) -> Scores:
        neg_losses = self._along_path(partial(self._neg_losses, self._rule(binary_loss, decoding)))
        if self.bank.adopted and binary_loss is None:
            return self.bank.adopted.with_its_labels(neg_losses, self._predictors.transformed, self._plan)
        return neg_losses

    def _posteriors(self) -> Scores:
        return self._own_posteriors if self.cost_free is None else self.cost_free._posteriors()

    @cached_property
    def _own_posteriors(self) -> Scores:
        prior = self._trained_prior
        if self.bank.adopted and self.bank.adopted.has_probabilities:
            return Completed(self.bank.adopted.posteriors(self._scores(), self._predictors.transformed), prior)

        rule = self._rule("quadratic")
        coding = trained_rows(self.coding, self.absent)
        if self.temperature is not None or len(coding) == 1:  # a lone class leaves nothing to couple
            temperature = np.ones(self.bank.path) if self.temperature is None else self.temperature

            def softmax(point: int) -> Scores:
                return Completed(Softmax(self._neg_losses(rule, point), temperature.item(point)), prior)

            return self._along_path(softmax)

        coupling = coupling_of(coding, self.learner_weight)
        trained = np.delete(np.arange(len(self.coding)), self.absent).tolist() if self.absent else None

        def coupled(point: int) -> Scores:
            share = None if self.prior_share is None else self.prior_share.item(point)
            return Completed(Coupled(self._learner_scores(rule, point), coupling), prior, trained, share)

        return self._along_path(coupled)

    def _loss(self, loss_fun: Any, cost: Any, top: int) -> Loss:
        offered: list[Reads] = ["labels", "probabilities"] if self.has_probabilities else ["labels"]
        return as_loss("classiferror" if loss_fun is None else loss_fun, cost, top, offered=offered)

    def _scores_for(
        self, loss: Loss, binary_loss: BinaryLoss | None = None, decoding: Decoding = "lossweighted"
    ) -> Scores:
        if loss.reads != "probabilities":
            return self._scores(binary_loss, decoding)
        if binary_loss is not None or decoding != "lossweighted":
            raise ValueError(
                f"loss_fun={loss.name!r} reads predict_proba, which binary_loss and decoding do not change; "
                "leave them out"
            )
        return self._posteriors()

    def loss(
        self,
        X: Any,
        y: Any = None,
        *,
        loss_fun: ECOCModelLoss = "classiferror",
        sample_weight: Any = None,
        prior: Prior | None = None,
        cost: Matrix | None = None,
        top: int = 1,
        binary_loss: BinaryLoss | None = None,
        decoding: Decoding = "lossweighted",
        observations_in: ObservationsIn = "rows",
        workers: int = 1,
        progress: Progress | None = None,
    ) -> Mean:
        """The weighted mean loss of the model's predictions, ``sum_i w_i term_i``, like MATLAB's ``loss``.

        Parameters
        ----------
        X : (n, p) array, sparse matrix or table
            A table is a pandas or Polars frame, an Arrow table, a dict of columns or a structured array. A model that
            was fitted on a table finds its predictors by name. Dask collections are taken too.
        y : (n,) labels, or the name of a column of X, optional
            By default the column that the model was fitted to. Rows with a missing label are left out.
        loss_fun : str or callable
            ``"classiferror"`` is the share of wrong labels, and ``"classifcost"`` their mean cost. A model that
            `has_probabilities` also takes ``"logloss"``, ``"brier"``, ``"crossentropy"`` and ``"mincost"``, which are
            the `classification_loss` of `predict_proba`. A callable ``f(C, S, W, cost)`` gets the rows that count, as
            (n, K) boolean truth, (n, K) negated losses and (n,) weights that sum to 1, and returns the whole loss.
        sample_weight : (n,) array, or the name of a column of X, optional
            Only the ratios matter.
        prior : (K,) array, mapping from label, "uniform" or "empirical", optional
            Each class's row weights are scaled to sum to its prior. By default the model's prior.
        cost : (K, K) array, optional
            ``cost[i, j]`` is the cost of predicting j when the truth is i. By default the model's cost.
        top : int
            For ``"classiferror"``: a row is right if its true class is among this many of the best.
        binary_loss : str or callable, optional
            ``"hinge"``, ``"exponential"``, ``"binodeviance"``, ``"logit"``, ``"linear"``, ``"hamming"`` or
            ``"quadratic"``. By default the model's own. A callable gets the coding matrix as floats and one row's (B,)
            scores, and returns K losses.
        decoding : {"lossweighted", "lossbased", "allwein"}
            Divide a class's summed loss by its number of learners; by B; or by B, charging 1/2 for each zero entry.
        observations_in : {"rows", "columns"}
            With ``"columns"``, a matrix X is (p, n).
        workers : int
            Threads, or -1 for every core. The result does not depend on it.
        progress : True or callable, optional
            Shows a tqdm bar, or is called with (done, total).

        Returns
        -------
        float, or (L,) array for a path

        Examples
        --------
        >>> from ecocloss import datasets, fit_ecoc
        >>> X, y = datasets.load_iris()
        >>> fit_ecoc(X[::2], y[::2]).loss(X[1::2], y[1::2]) < 0.05
        True
        """
        measure = self._measure(self._loss(loss_fun, cost, top), prior, cost)
        scores = self._scores_for(measure.loss, binary_loss, decoding)
        rows = self._rows(scores, X, y, sample_weight, observations_in)
        return measure_rows(measure, scores, rows, Run(workers, progress))

    def row_losses(
        self,
        X: Any,
        y: Any = None,
        *,
        loss_fun: ECOCModelLoss = "classiferror",
        sample_weight: Any = None,
        prior: Prior | None = None,
        cost: Matrix | None = None,
        top: int = 1,
        groups: Any = None,
        weighting: Weighting | None = None,
        binary_loss: BinaryLoss | None = None,
        decoding: Decoding = "lossweighted",
        observations_in: ObservationsIn = "rows",
        workers: int = 1,
        progress: Progress | None = None,
    ) -> RowLosses:
        """Each row's term and weight in `loss`, for a standard error, an interval or `compare`.

        Parameters
        ----------
        X, y, loss_fun, sample_weight, prior, cost, top, binary_loss, decoding, observations_in, workers, progress
            As for `loss`, but `loss_fun` must be a name.
        groups : (n,) values, or the name of a column of X, optional
            Rows with the same value, such as those of one subject, are not taken as independent. With Dask collections,
            pass the values in memory.
        weighting : {"relative", "counts"}, optional
            With ``"counts"``, a row stands for as many rows as its `sample_weight`. By default only the ratios matter.
        """
        measure = self._row_terms(self._loss(loss_fun, cost, top), prior, cost, X, groups, weighting)
        scores = self._scores_for(measure.loss, binary_loss, decoding)
        rows = self._rows(scores, X, y, sample_weight, observations_in, groups)
        return measure_rows(measure, scores, rows, Run(workers, progress))

    def predict(
        self,
        X: Any,
        *,
        binary_loss: BinaryLoss | None = None,
        decoding: Decoding = "lossweighted",
        observations_in: ObservationsIn = "rows",
        workers: int = 1,
        progress: Progress | None = None,
    ) -> Array:
        """The (n,) labels of largest negated loss.

        Parameters
        ----------
        X, binary_loss, decoding, observations_in, workers, progress
            As for `loss`.
        """
        scores = self._scores(binary_loss, decoding)
        rows = read_rows(scores, rows_first(X, observations_in))
        return map_rows(self._predictions, scores, rows, Run(workers, progress))

    def top_k(
        self,
        X: Any,
        k: int,
        *,
        binary_loss: BinaryLoss | None = None,
        decoding: Decoding = "lossweighted",
        observations_in: ObservationsIn = "rows",
        workers: int = 1,
        progress: Progress | None = None,
    ) -> tuple[Array, Floats]:
        """The (n, k) labels of largest negated loss, best first, and those negated losses.

        Parameters
        ----------
        X, binary_loss, decoding, observations_in, workers, progress
            As for `loss`.
        k : int
            How many classes to give, from 1 to K.
        """
        scores = self._scores(binary_loss, decoding)
        rows = read_rows(scores, rows_first(X, observations_in))
        return apart(map_rows(best_few(k, len(self.classes), self.classes), scores, rows, Run(workers, progress)))

    def neg_loss(
        self,
        X: Any,
        *,
        binary_loss: BinaryLoss | None = None,
        decoding: Decoding = "lossweighted",
        observations_in: ObservationsIn = "rows",
        workers: int = 1,
        progress: Progress | None = None,
    ) -> Floats:
        """The (n, K) negated losses, which are this model's class scores.

        Parameters
        ----------
        X, binary_loss, decoding, observations_in, workers, progress
            As for `loss`.
        """
        scores = self._scores(binary_loss, decoding)
        rows = read_rows(scores, rows_first(X, observations_in))
        return map_rows(all_scores(scores.width), scores, rows, Run(workers, progress))

    def margin(
        self,
        X: Any,
        y: Any = None,
        *,
        binary_loss: BinaryLoss | None = None,
        decoding: Decoding = "lossweighted",
        observations_in: ObservationsIn = "rows",
        workers: int = 1,
        progress: Progress | None = None,
    ) -> Floats:
        """The (n,) negated losses of the true classes, less the best of the others.

        Parameters
        ----------
        X, y, binary_loss, decoding, observations_in, workers, progress
            As for `loss`.
        """
        scores = self._scores(binary_loss, decoding)
        rows = self._rows(scores, X, y, None, observations_in)
        return map_rows(margins(self._classes), scores, rows, Run(workers, progress))

    def edge(
        self,
        X: Any,
        y: Any = None,
        *,
        sample_weight: Any = None,
        prior: Prior | None = None,
        binary_loss: BinaryLoss | None = None,
        decoding: Decoding = "lossweighted",
        observations_in: ObservationsIn = "rows",
        workers: int = 1,
        progress: Progress | None = None,
    ) -> Mean:
        """The weighted mean of `margin`.

        Parameters
        ----------
        X, y, sample_weight, prior, binary_loss, decoding, observations_in, workers, progress
            As for `loss`.
        """
        scores = self._scores(binary_loss, decoding)
        rows = self._rows(scores, X, y, sample_weight, observations_in)
        return measure_rows(self._measure(EDGE, prior), scores, rows, Run(workers, progress))

    def confusion_matrix(
        self,
        X: Any,
        y: Any = None,
        *,
        sample_weight: Any = None,
        prior: Prior | None = None,
        binary_loss: BinaryLoss | None = None,
        decoding: Decoding = "lossweighted",
        observations_in: ObservationsIn = "rows",
        workers: int = 1,
        progress: Progress | None = None,
    ) -> Array:
        """The (K, K) `confusion_matrix` of `predict`. The model's own prior does not weight it.

        Parameters
        ----------
        X, y, binary_loss, decoding, observations_in, workers, progress
            As for `loss`.
        sample_weight, prior
            As for `ecocloss.confusion_matrix`. `sample_weight` may be the name of a column of X.
        """
        scores = self._scores(binary_loss, decoding)
        rows = self._rows(scores, X, y, sample_weight, observations_in)
        return measure_rows(Confusion(self._classes, prior), scores, rows, Run(workers, progress))

    def binary_scores(
        self,
        X: Any,
        *,
        binary_loss: BinaryLoss | None = None,
        observations_in: ObservationsIn = "rows",
        workers: int = 1,
        progress: Progress | None = None,
    ) -> Floats:
        """The learners' (n, B) scores: decision values or probabilities, whichever `binary_loss` reads.

        Parameters
        ----------
        X, binary_loss, observations_in, workers, progress
            As for `loss`.
        """
        scores = self._along_path(partial(self._learner_scores, self._rule(binary_loss)))
        rows = read_rows(scores, rows_first(X, observations_in))
        return map_rows(all_scores(scores.width), scores, rows, Run(workers, progress))

    def predict_proba(
        self, X: Any, *, observations_in: ObservationsIn = "rows", workers: int = 1, progress: Progress | None = None
    ) -> Floats:
        """The (n, K) posteriors; the prior where all the learners abstain.

        They are the `ecoc_posterior` of the learners' probabilities, or a softmax if the model has a `temperature`.

        Parameters
        ----------
        X, observations_in, workers, progress
            As for `loss`.
        """
        scores = self._posteriors()
        rows = read_rows(scores, rows_first(X, observations_in))
        return map_rows(all_scores(scores.width), scores, rows, Run(workers, progress))
