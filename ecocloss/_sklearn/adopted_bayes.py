"""Adopting scikit-learn's naive Bayes estimators.

The model's posteriors are worked out in float64 from the estimator's parameters. Its labels are the estimator's: if
two classes are so close that rounding could swap them, that row is scored again in the estimator's precision and
order of operations. That takes only arrays, so a stored model opens without scikit-learn.
"""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from .._inputs.arrays import Array, floats, real_array
from .._inputs.frames import is_frame
from .._inputs.parameters import require
from .._inputs.tables import Table
from .._models.bayes.densities import CategoricalDensity
from .._models.bayes.likelihood import Lead, Likelihood
from .._models.bayes.model import NaiveBayesModel
from .._models.bayes.packed import MixedDensities, PackedDensities, TokenDensities, pack
from .._models.bayes.posteriors import BayesLabelRule
from .._models.predictors import Step
from ..typing import Floats, Integers
from .conventions import is_stock
from .fast_scores import clear_leaders
from .native_input import native

_POSTERIOR_METHODS = (
    *("_check_X", "_joint_log_likelihood", "predict_joint_log_proba"),
    *("predict", "predict_log_proba", "predict_proba"),
)
_SPARE_ROUNDINGS = 16  # those of a score besides one for each column, in the estimator and in the model together
_LOWEST_LOG = -700  # below this, a probability is too small for float64 to keep its digits


def adopt_naive_bayes(
    kind: str, estimator: Any, prior: Any, *, transformers: list[Any], **description: Any
) -> NaiveBayesModel:
    """`kind` is the name of the estimator's class, or of the one that it derives from."""
    if not is_stock(estimator, *_POSTERIOR_METHODS):
        raise TypeError(
            f"{type(estimator).__name__} computes its posteriors in its own way, which a model of its parameters would "
            "lose; pass its predict_proba(X) to classification_loss instead"
        )
    rule: EstimatorLabels
    if kind == "GaussianNB":
        usable = (estimator.var_ > 0).all(axis=0)
        if not usable.all():
            raise ValueError(
                f"the GaussianNB has no variance in column {usable.argmin()}; refit it with var_smoothing > 0"
            )
        rule = GaussianLabels(estimator.class_prior_, estimator.theta_, estimator.var_)
    elif any(np.isnan(logs).any() for logs in estimator.feature_log_prob_):
        raise ValueError(
            f"the {kind} has a class without any counts, so its posteriors are NaN; refit it with alpha > 0"
        )
    elif kind == "MultinomialNB":
        rule = MultinomialLabels(estimator.class_log_prior_, estimator.feature_log_prob_)
    else:
        rule = CategoricalLabels(estimator.class_log_prior_, estimator.feature_log_prob_)
        transformers = [*transformers, Truncation()]

    if prior is None:  # with another, the labels are meant to differ from the estimator's
        prior = estimator.class_prior_ if kind == "GaussianNB" else _exp(estimator.class_log_prior_)
        description |= {"label_rule": rule, "prior_rows": _prior_rows(kind, estimator)}
    return NaiveBayesModel(rule.densities(), prior=prior, transformers=transformers, **description)


def _prior_rows(kind: str, estimator: Any) -> float | None:
    """How many rows its prior was estimated from, if it was, and if its weights can have been counts."""
    if kind == "GaussianNB":
        is_estimated = estimator.priors is None
    else:
        is_estimated = estimator.fit_prior and estimator.class_prior is None
    counts = estimator.class_count_
    return float(counts.sum()) if is_estimated and not (counts % 1).any() else None


class Truncation(Step):
    """A pipeline step that reads numbers as ``CategoricalNB`` does."""

    def __init__(self) -> None:
        pass

    def apply(self, table: Table) -> Floats:
        return np.trunc(floats(real_array(table.numbers(), "X"), "X"))


class EstimatorLabels(BayesLabelRule):
    """The labels of an estimator whose score for a class is within ``error * (magnitude - log)`` of the model's log.

    That bound holds for logs above `floor`. An `error` of 1 or more means that there is no bound.
    """

    error: float
    magnitude: float
    floor = -np.inf

    @abstractmethod
    def densities(self) -> PackedDensities:
        """The estimator's parameters, as a model holds them."""

    @abstractmethod
    def scores(self, X: Any) -> Array:
        """The estimator's (n, K) joint log likelihoods, rounded as it rounds them."""

    @cached_property
    def _lead(self) -> Lead:
        """What rounding cannot overturn: another log plus its error stays below the best log less its own."""
        if self.error >= 1:
            return Lead(floor=np.inf, stretch=1, gap=0)  # which no row has
        stretch = (1 + self.error) / (1 - self.error)
        return Lead(self.floor, stretch, gap=2 * self.error * self.magnitude / (1 - self.error))

    def best(self, likelihood: Likelihood, table: Table) -> Integers:
        chosen, all_clear = likelihood.clear_best(table, self._lead)
        if chosen is None:
            return self._best_from_joint(likelihood, table)
        if not all_clear:
            again = np.flatnonzero(chosen < 0)
            with np.errstate(all="ignore"):
                chosen[again] = self._labels(_as_the_estimator_reads(table), again)
        return chosen

    @np.errstate(all="ignore")
    def _best_from_joint(self, likelihood: Likelihood, table: Table) -> Integers:
        joint = likelihood.joint(table)
        chosen = clear_leaders(joint.logs, **self._lead._asdict())
        close = chosen < 0
        if not likelihood.skips_unseen:
            close |= joint.unseen
        if close.any():
            # The estimator refuses rows with a missing cell or an unseen level, so there the model's answer stands.
            refused = close & (joint.incomplete | joint.unseen)
            if refused.any():
                chosen[refused] = likelihood.best(table)[refused]
            again = np.flatnonzero(close & ~refused)
            if len(again):
                chosen[again] = self._labels(_as_the_estimator_reads(table), again)
        return chosen

    def _labels(self, X: Any, among: Integers) -> Integers:
        """The estimator's classes for some rows of a block."""
        return self.scores(X[among]).argmax(axis=1)


class GaussianLabels(EstimatorLabels):
    """Those of a ``GaussianNB``, from its (K,) prior and its (K, p) means and variances, each in its own dtype."""

    prior: Array
    mean: Array
    variance: Array

    @np.errstate(all="ignore")
    def __init__(self, prior: Any, mean: Any, variance: Any) -> None:
        prior = _as_fitted(prior, "prior", (None,))
        mean = _as_fitted(mean, "mean", (len(prior), None))
        variance = _as_fitted(variance, "variance", mean.shape)
        require((prior >= 0) & (prior < np.inf), prior, "prior", "finite and not negative")
        require(np.isfinite(mean), mean, "mean", "finite")
        require((variance > 0) & (variance < np.inf), variance, "variance", "positive and finite")

        p = mean.shape[1]
        precision = _coarsest(prior, mean, variance)
        wide_variance = variance.astype(np.float64)
        constants = np.abs(np.log(wide_variance) + np.log(2 * np.pi)).sum(axis=1).max() / 2
        underflow = p * float(precision.tiny) / wide_variance.min()  # of the squared distances
        # The squares add up to the constants and the log prior, less the log itself.
        magnitude = float(2 * (constants + _largest_finite(np.log(prior))) + p + underflow)
        largest_square = float(precision.max) / max(wide_variance.max(), 1)
        self._set(
            prior=prior,
            mean=mean,
            variance=variance,
            error=(p + _SPARE_ROUNDINGS) * float(precision.eps),
            magnitude=magnitude,
            floor=float(magnitude - largest_square / 4),  # above it, no square comes within half of overflowing
        )

    def densities(self) -> PackedDensities:
        return MixedDensities(self.mean, np.sqrt(self.variance.astype(np.float64)))

    def suits(self, densities: PackedDensities) -> bool:
        return (
            isinstance(densities, MixedDensities) and not densities.others and densities.mean.shape == self.mean.shape
        )

    def scores(self, X: Array) -> Array:
        by_class = []
        for prior, mean, variance in zip(self.prior, self.mean, self.variance):
            constant = -0.5 * np.log(2 * np.pi * variance).sum()
            squares = ((X - mean) ** 2 / variance).sum(axis=1)
            by_class.append(np.log(prior) + (constant - 0.5 * squares))
        return np.transpose(by_class)

    def _labels(self, X: Array, among: Integers) -> Integers:
        if len(X) > 1 and abs(X.strides[0]) < abs(X.strides[1]):
            # NumPy sums the rows of a column-major array in another order. One row alone would lose that layout.
            return self.scores(np.asfortranarray(X[np.append(among, 0)])).argmax(axis=1)[:-1]
        return super()._labels(X, among)


class MultinomialLabels(EstimatorLabels):
    """Those of a ``MultinomialNB``, from its (K,) log prior and its (K, p) log probabilities."""

    log_prior: Array
    log_probability: Array

    @np.errstate(all="ignore")
    def __init__(self, log_prior: Any, log_probability: Any) -> None:
        log_prior = _as_logs(log_prior, "log_prior", (None,))
        log_probability = _as_logs(log_probability, "log_probability", (len(log_prior), None))
        # The model's logs went through exp and log, which moves each by a rounding or two, however small it is.
        round_trip = 4 / np.abs(log_probability.max().astype(np.float64))
        roundings = log_probability.shape[1] + _SPARE_ROUNDINGS + round_trip
        error = float(roundings * float(_coarsest(log_prior, log_probability).eps))
        if log_probability.min() < _LOWEST_LOG:  # with alpha=0 the estimator meets 0 * -inf, and NaN wins its argmax
            error = np.inf
        self._set(
            log_prior=log_prior,
            log_probability=log_probability,
            error=error,
            magnitude=2 * _largest_finite(log_prior) + 1,
        )

    def densities(self) -> PackedDensities:
        return TokenDensities(_exp(self.log_probability))

    def suits(self, densities: PackedDensities) -> bool:
        return isinstance(densities, TokenDensities) and densities.probability.shape == self.log_probability.shape

    def scores(self, X: Any) -> Array:
        return X @ self.log_probability.T + self.log_prior

    def _labels(self, X: Any, among: Integers) -> Integers:
        if isinstance(X, np.ndarray):  # BLAS rounds a row according to its place, so the block stays whole
            return self.scores(X)[among].argmax(axis=1)
        return super()._labels(X, among)


class CategoricalLabels(EstimatorLabels):
    """Those of a ``CategoricalNB``, from its (K,) log prior and each column's (K, m) log probabilities."""

    log_prior: Array
    log_probabilities: tuple[Array, ...]

    def __init__(self, log_prior: Any, log_probabilities: Sequence[Any]) -> None:
        log_prior = _as_logs(log_prior, "log_prior", (None,))
        if not isinstance(log_probabilities, list | tuple) or not log_probabilities:
            raise TypeError("log_probabilities must be a list with an array for each column")
        shape = len(log_prior), None
        columns = tuple(_as_logs(each, f"log_probabilities[{j}]", shape) for j, each in enumerate(log_probabilities))
        error = (len(columns) + _SPARE_ROUNDINGS) * float(_coarsest(log_prior, *columns).eps)
        if max(map(_largest_finite, columns)) > -_LOWEST_LOG:
            error = np.inf
        self._set(
            log_prior=log_prior,
            log_probabilities=columns,
            error=error,
            magnitude=2 * _largest_finite(log_prior) + len(columns),
        )

    def densities(self) -> PackedDensities:
        return pack(CategoricalDensity(np.arange(logs.shape[1]), _exp(logs)) for logs in self.log_probabilities)

    def suits(self, densities: PackedDensities) -> bool:
        return (
            isinstance(densities, MixedDensities)
            and densities.n_classes == len(self.log_prior)
            and densities.n_columns == len(densities.others) == len(self.log_probabilities)
            and all(
                isinstance(density, CategoricalDensity) and density.levels.tolist() == list(range(logs.shape[1]))
                for density, logs in zip(densities.others, self.log_probabilities)
            )
        )

    def scores(self, X: Array) -> Array:
        total = np.zeros((len(self.log_prior), len(X)))
        for logs, levels in zip(self.log_probabilities, X.astype(np.intp).T):
            total += logs[:, levels]
        return total.T + self.log_prior


def _as_the_estimator_reads(table: Table) -> Any:
    """A matrix in the dtype and the layout that scikit-learn would give it, since both affect the rounding."""
    if table.sparse:
        return native(table, None)
    if not is_frame(table.source):
        X = native(table, None)
        return X if X.dtype.kind in "fiub" else table.numbers()
    X = np.asarray(native(table, table.names))
    if X.dtype.kind in "fiub":
        return X
    # Booleans beside numbers come as objects. scikit-learn takes the type that they have in common.
    dtypes = {table.column(j).values.dtype for j in range(table.n_columns)}
    is_single = all(np.can_cast(dtype, np.float32) for dtype in dtypes)
    return table.numbers().astype(np.float32 if is_single else np.float64)


def _as_fitted(value: Any, name: str, shape: tuple[int | None, ...]) -> Array:
    """A read-only copy that keeps its precision and its layout. None in the `shape` stands for any length."""
    array = np.array(real_array(value, name))
    if array.dtype.kind != "f":
        array = floats(array, name)
    fits = array.ndim == len(shape) and all(wanted in (None, got) for wanted, got in zip(shape, array.shape))
    if not fits or not array.size:
        raise ValueError(f"{name} must have shape {str(shape).replace('None', 'any')}, got {array.shape}")
    array.flags.writeable = False
    return array


def _as_logs(value: Any, name: str, shape: tuple[int | None, ...]) -> Array:
    logs = _as_fitted(value, name, shape)
    require(logs < np.inf, logs, name, "finite or -inf")
    return logs


@np.errstate(under="ignore")
def _exp(logs: Array) -> Floats:
    return np.exp(logs.astype(np.float64, copy=False))


def _coarsest(*arrays: Array) -> "np.finfo[Any]":
    """The lowest precision among the arrays' and the model's own."""
    dtypes = {np.dtype(np.float64), *(array.dtype for array in arrays)}
    return np.finfo(min(dtypes, key=lambda dtype: dtype.itemsize))


def _largest_finite(logs: Array) -> float:
    """In absolute value."""
    return float(np.abs(logs[np.isfinite(logs)]).max(initial=0))
