"""Fitting an ECOC model: choosing the code, fitting a learner for each column, and giving them probabilities."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np

from ... import _bridge
from ..._decoding.coding import DESIGNS, Coding, as_coding, coding_matrix, two_sided
from ..._decoding.coupling import can_couple
from ..._inputs.checks import listing, logger, option
from ..._inputs.naming import axis_names
from ..._inputs.spelling import text_form
from ..._running.blocks import Run
from ..._stored import replaced
from ...typing import (
    Categorical,
    Classifier,
    Design,
    Floats,
    Matrix,
    Missing,
    ObservationsIn,
    Posterior,
    Prior,
    Progress,
    Random,
    Weighting,
)
from ..learners.bank import Bank, PartialBank
from ..learners.linear.linear_fits import LinearSVM
from ..learners.problems import Problems
from ..learners.template import Template
from ..recipe import Recipe
from ..training import TrainingSet
from .calibration import InnerFolds, fit_calibrated
from .model import ECOCModel
from .posterior import trained_rows
from .sample import OutOfFoldSample

MAX_DEFAULT_LEARNERS = 1 << 17  # which one-vs-one passes at 513 classes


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

    Notes
    -----
    With `fit_posterior`, each sigmoid is the one of greatest likelihood for the scores of five inner folds, which are
    the same on every run. These cases are treated apart:

    - If the scores separate the two sides, Platt's smoothed targets keep the slope finite.
    - If a learner gives every row about the same score, as an SVM does when a common class surrounds a rare one, it is
      fitted again with the sides weighted alike, and the sigmoid restores their true proportions. The first fit stays
      if its out-of-fold log loss is clearly lower. Each point of a path is judged alone.
    - If a learner is no better than chance, its sigmoid is flat, at its +1 side's share of the weight.
    - If a side has only a row or two, they may never be held out. The sigmoid then has no offset, so the learner keeps
      its boundary.
    - If a learner has only probabilities, the sigmoid reads their log-odds, cut off just beyond the largest finite
      value on its training rows.
    - If the learner is a search, the inner folds use its winner.

    Coupling weights each learner by the prior of its classes, which is the model's ``learner_weight``. The softmax's
    ``temperature`` minimises the cross-entropy of the out-of-fold scores of up to 5,000 rows. The ordinal code's
    learners can contradict one another, which would give a class the probability 0. A model that meets this in training
    mixes a fitted share of the prior, ``prior_share``, into its posteriors.

    Another library's learner is cloned for each column, and fitted to the labels 0 and 1 on a copy of its rows. A
    ``FrozenEstimator`` would never learn, and is refused. The learner always gets a table as a frame like the one that
    it was fitted on. A flat sequence of texts stays flat, and dicts stay dicts unless `y` or `sample_weight` names one
    of their keys. With a precomputed kernel, X is square in training, and each learner reads the columns of its own
    training rows.

    Its weights have mean 1, or are the counts under ``weighting="counts"``. In a pipeline they go to the last step
    alone, unless metadata routing says otherwise. In the inner folds of an unweighted fit, only a plain scikit-learn
    classifier gets weights, which make up for the rows held out.

    Examples
    --------
    >>> from ecocloss.datasets import load_iris
    >>> X, y = load_iris()
    >>> round(fit_ecoc(X, y).loss(X, y), 4)
    0.0067
    """
    arguments = dict(locals())
    run = Run(arguments.pop("workers"), arguments.pop("progress"))
    recipe = ECOCRecipe(**arguments)
    return recipe.train(recipe.data, run)


def _as_template(learner: Any) -> Template:
    if learner is None:
        return LinearSVM()
    return learner if isinstance(learner, Template) else _bridge.template_of(learner)


class ECOCRecipe(Recipe[ECOCModel]):
    """The arguments of `fit_ecoc`, checked. Those that are `shared` with other fits go to the `TrainingSet`."""

    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        learner: Any = None,
        coding: Any = None,
        n_learners: int | None = None,
        fit_posterior: bool | str = False,
        missing: str = "mean",
        rng: Any = None,
        check_data: bool = True,
        **shared: Any,
    ) -> None:
        self.template = _as_template(learner)
        self.omit = option(missing, "missing", ("mean", "omit")) == "omit"
        documents = self.template.reads_documents
        data = TrainingSet(X, y, documents=documents, class_names=axis_names(coding, 0), **shared)
        self.template.read_predictors(data)
        super().__init__(data, check_data)
        if self.omit:
            self.data.keep(self.data.complete_rows(), "no missing cell")
        self.coding = _choose_coding(coding, n_learners, self.data, rng)
        self.posterior = _choose_posterior(fit_posterior, self.coding)

    def train(self, data: TrainingSet, run: Run) -> ECOCModel:
        model = self._train(data, data.cost, run)
        if not (model.has_probabilities and _favours_a_class(data.cost)):
            return model
        # The cost reweights the rows, which suits the labels but distorts the probabilities.
        return replaced(model, cost_free=replaced(self._train(data, None, run), cost=None))

    def _train(self, data: TrainingSet, cost: Floats | None, run: Run) -> ECOCModel:
        coding = self.coding
        path = self.template.path
        trained = trained_rows(coding, data.absent)
        columns = np.flatnonzero(two_sided(trained))  # in a fold, not all of them
        problems = Problems(data, coding, cost, omit=self.omit, calibrated=self.posterior is not None)
        trainer = self.template.trainer(problems)
        method = self._method_of_posteriors(trained)
        folds = InnerFolds(problems) if self.posterior else None
        sample = OutOfFoldSample(problems, folds, path) if folds and method != "coupling" else None

        # Until it is calibrated, a learner's sigmoid is the logistic function.
        sigmoids = np.zeros((2, *path, coding.shape[1]))
        sigmoids[0] = 1

        def fit(turn: slice) -> Any:
            batch = problems.batch(columns[turn])
            if folds is None:
                return trainer.compact(trainer.fit(batch))
            calibrated = fit_calibrated(trainer, batch, folds, sample.rows_by_fold if sample else [])
            sigmoids[..., columns[turn]] = calibrated.sigmoids.reshape(2, *path, -1)
            if sample:
                sample.record(columns[turn], calibrated.sample_scores)
            return trainer.compact(calibrated.learners)

        size = trainer.batch_size(problems.sizes[columns]) if len(columns) else 1
        learners = list(run.blocks(fit, len(columns), size, "learner"))
        has_sigmoids = bool(self.posterior) or self.template.gives_log_odds
        binary_loss = "quadratic" if has_sigmoids else trainer.binary_loss(learners)
        logger.debug("fitted %d of %r; binary_loss=%r suits their scores", len(columns), self.template, binary_loss)
        learner_weight = np.einsum("k,kj->j", problems.prior, coding != 0)  # MATLAB's LearnerWeights
        return ECOCModel(
            coding,
            _completed(trainer.bank(learners) if learners else None, columns.tolist(), coding.shape[1], path),
            binary_loss=binary_loss,
            sigmoid=sigmoids if has_sigmoids else None,
            temperature=sample.temperature(sigmoids) if sample and method == "softmax" else None,
            prior_share=sample.prior_share(sigmoids, learner_weight) if sample and method != "softmax" else None,
            learner_weight=learner_weight,
            **data.description(),
        )

    def _method_of_posteriors(self, trained: Coding) -> Literal["coupling", "hedged coupling", "softmax"]:
        """For the rows of the code whose classes are in the training set."""
        if self.posterior is None or len(trained) == 1:
            return "coupling"
        if self.posterior == "softmax" or not can_couple(trained):
            return "softmax"
        return "hedged coupling" if len(trained) > 2 and _is_ordinal(self.coding) else "coupling"


def _completed(bank: Bank | None, columns: list[int], n_learners: int, path: tuple[int, ...]) -> Bank:
    """A bank with a learner for every column, if only one that abstains."""
    return bank if bank and len(columns) == n_learners else PartialBank(bank, columns, n_learners, path)


def _favours_a_class(cost: Floats | None) -> bool:
    """Whether some mistakes cost more than others."""
    return cost is not None and bool(np.ptp(cost[~np.eye(len(cost), dtype=bool)]) > 0)


def _choose_coding(coding: Any, n_learners: int | None, data: TrainingSet, rng: Any) -> Coding:
    labels = list(data.classes.index)
    if coding is None:
        _check_default_size(len(labels))
        coding = "onevsone"
    if isinstance(coding, str):
        design = option(coding, "coding", DESIGNS, " or a matrix")
        if design == "ordinal" and not (data.classes_are_listed or data.labels.ranked):
            check_order(labels)
        return coding_matrix(len(labels), design, n_learners=n_learners, rng=rng)
    if n_learners is not None:
        raise ValueError("n_learners is for a random or Hadamard design, and coding is a matrix")
    matrix = as_coding(coding, labels)
    if one_sided := np.flatnonzero(~two_sided(matrix)).tolist():
        raise ValueError(f"coding needs a +1 and a -1 in every column; columns {listing(one_sided)} lack one")
    return matrix


def _check_default_size(K: int) -> None:
    n_pairs = K * (K - 1) // 2
    if n_pairs > MAX_DEFAULT_LEARNERS:
        raise ValueError(
            f"the default one-vs-one code needs {n_pairs:,} learners for {K:,} classes. Pass a shorter code, such as "
            f"coding='denserandom' or coding='onevsall'; or pass coding='onevsone' to fit them all"
        )


def check_order(labels: list[Any]) -> None:
    if len(labels) > 2 and isinstance(labels[0], str | bytes) and labels == sorted(labels, key=text_form):
        raise ValueError(
            f"coding='ordinal' needs the order of the classes, and {listing(labels)} is only alphabetical; "
            "pass classes= from least to greatest, or make y an ordered categorical"
        )


def _choose_posterior(fit_posterior: Any, coding: Coding) -> str | None:
    """None, "coupling" or "softmax"."""
    if isinstance(fit_posterior, bool | np.bool_):
        if not fit_posterior:
            return None
        return "coupling" if _suits_coupling(coding) else "softmax"
    method = option(fit_posterior, "fit_posterior", ("coupling", "softmax"), ", True or False")
    if method == "coupling" and not can_couple(coding):
        raise ValueError(
            f"fit_posterior='coupling' needs {len(coding) - 1} independent learners for {len(coding)} classes, and "
            f"the code's {coding.shape[1]} hold fewer; pass fit_posterior='softmax', or a longer code"
        )
    return method


def _suits_coupling(coding: Coding) -> bool:
    """Whether every learner has a lone class on one side, or the code is the ordinal one.

    A learner that sets one arbitrary group of classes against another is seldom sure. Coupling reads the errors of
    such learners as evidence, and can leave the true class almost no probability.
    """
    smaller_side = np.minimum(np.count_nonzero(coding > 0, axis=0), np.count_nonzero(coding < 0, axis=0))
    return bool((smaller_side == 1).all()) or _is_ordinal(coding)


def _is_ordinal(coding: Coding) -> bool:
    """Whether each learner sets the first few classes against the rest."""
    return bool(coding.all() and (np.count_nonzero(np.diff(coding, axis=0), axis=0) == 1).all())
