"""The two models as scikit-learn estimators."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from .._inputs.arrays import Array, Floats, as_array, is_sparse
from .._inputs.tables import column_names, is_dict
from .._models.bayes.fit import fit_naive_bayes
from .._models.ecoc.fit import fit_ecoc
from .._models.ecoc.learners import LinearLogistic, LinearSVM, Settings


class _Classifier(ClassifierMixin, BaseEstimator):
    def _checked(self, X: Any, *, reset: bool) -> Any:
        """scikit-learn's own checks of names and shape, with the cells left as they are."""
        if not reset:
            check_is_fitted(self)
        if is_dict(X) or getattr(getattr(X, "dtype", None), "names", None):  # tables that only the model reads
            return X
        if column_names(X) is None:
            if hasattr(self, "learner") and hasattr(self.learner, "steps") and np.ndim(X) == 1:
                return X  # documents, for a text pipeline
            X = X if is_sparse(X) or isinstance(X, np.ndarray) else as_array(X, "X")
            cells = validate_data(self, X, reset=reset, dtype=None, accept_sparse=True, ensure_all_finite=False)
            return X if np.ma.isMaskedArray(X) else cells
        return validate_data(self, X, reset=reset, skip_check_array=True)

    def _fit(self, fit: Callable[..., Any], X: Any, y: Any, **options: Any) -> Self:
        X = self._checked(X, reset=True)
        y = column_or_1d(y, warn=True)  # plain labels, so that classes_ is sorted, as scikit-learn assumes
        if y.dtype.kind == "f":
            if not np.isfinite(y).all():
                raise ValueError("y must not hold NaN or infinity")
            check_classification_targets(y)
        self.model_ = fit(X, y, **options)
        self.classes_ = self.model_.classes.astype(y.dtype)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def _has_probabilities(estimator: "ECOCClassifier") -> bool:
    learner = estimator.learner
    return estimator.fit_posterior or isinstance(learner, LinearLogistic) or hasattr(learner, "predict_proba")


class ECOCClassifier(_Classifier):
    """`fit_ecoc` as an estimator, with the fitted `ECOCModel` at ``model_``.

    Parameters
    ----------
    learner
        As for `fit_ecoc`, but without a path; None is ``LinearSVM()``. Its settings are nested
        parameters, such as ``learner__C``.
    coding, fit_posterior, missing, prior, cost, workers
        As for `fit_ecoc`. Classes are in sorted order.
    binary_loss, decoding
        For `predict` and `decision_function`.
    random_state
        For the random designs.

    Examples
    --------
    >>> from ecocloss.datasets import load_iris
    >>> X, y = load_iris()
    >>> round(ECOCClassifier().fit(X, y).score(X, y), 4)
    0.9933
    """

    def __init__(
        self,
        learner: Any = None,
        *,
        coding: Any = "onevsone",
        binary_loss: Any = None,
        decoding: str = "lossweighted",
        fit_posterior: bool = False,
        missing: str = "mean",
        prior: Any = None,
        cost: Any = None,
        random_state: Any = None,
        workers: int = 1,
    ) -> None:
        self.learner = learner
        self.coding = coding
        self.binary_loss = binary_loss
        self.decoding = decoding
        self.fit_posterior = fit_posterior
        self.missing = missing
        self.prior = prior
        self.cost = cost
        self.random_state = random_state
        self.workers = workers

    def _learner(self) -> Any:
        return LinearSVM() if self.learner is None else self.learner

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params = super().get_params(deep)
        if deep and isinstance(self.learner, Settings):
            params |= {f"learner__{name}": value for name, value in self.learner._parameters().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """As usual, except that a built-in learner is immutable, and so is replaced."""
        nested = {name: params.pop(name) for name in list(params) if name.startswith("learner__")}
        super().set_params(**params)
        learner = self._learner()
        if not nested or not isinstance(learner, Settings):
            return super().set_params(**nested)
        settings = learner._parameters()
        changes = {name.removeprefix("learner__"): value for name, value in nested.items()}
        if unknown := changes.keys() - settings.keys():
            raise ValueError(f"{type(learner).__name__} has the parameters {list(settings)}, not {sorted(unknown)}")
        self.learner = type(learner)(**settings | changes)
        return self

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        learner = self._learner()
        if isinstance(learner, Settings) and isinstance(learner.lambdas, tuple):
            raise ValueError("an estimator takes one lambda, got a path; search over learner__lambdas, or use fit_ecoc")
        self._fit(
            fit_ecoc,
            X,
            y,
            learner=learner,
            coding=self.coding,
            fit_posterior=self.fit_posterior,
            missing=self.missing,
            sample_weight=sample_weight,
            prior=self.prior,
            cost=self.cost,
            rng=self.random_state,
            workers=self.workers,
        )
        self.model_._scorer(self.binary_loss, self.decoding)  # so that a bad rule is refused now
        return self

    def _decoded(self, method: str, X: Any) -> Array:
        X = self._checked(X, reset=False)
        return getattr(self.model_, method)(
            X, binary_loss=self.binary_loss, decoding=self.decoding, workers=self.workers
        )

    def predict(self, X: Any) -> Array:
        return self._decoded("predict", X).astype(self.classes_.dtype, copy=False)

    def decision_function(self, X: Any) -> Floats:
        """The (n, K) negated losses; for two classes, the second's less the first's."""
        scores = self._decoded("neg_loss", X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> Floats:
        X = self._checked(X, reset=False)
        return self.model_.predict_proba(X, workers=self.workers)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        if hasattr(self.learner, "__sklearn_tags__"):
            tags.input_tags = self.learner.__sklearn_tags__().input_tags
        return tags


class NaiveBayesClassifier(_Classifier):
    """`fit_naive_bayes` as an estimator, with the fitted `NaiveBayesModel` at ``model_``.

    The parameters are that function's, with classes in sorted order. `workers` is for predicting.

    Examples
    --------
    >>> from ecocloss.datasets import load_iris
    >>> X, y = load_iris()
    >>> NaiveBayesClassifier().fit(X, y).score(X, y)
    0.96
    """

    def __init__(
        self,
        distribution: Any = None,
        *,
        kernel: Any = "normal",
        bandwidth: Any = None,
        support: Any = "unbounded",
        unseen: str = "skip",
        prior: Any = None,
        cost: Any = None,
        workers: int = 1,
    ) -> None:
        self.distribution = distribution
        self.kernel = kernel
        self.bandwidth = bandwidth
        self.support = support
        self.unseen = unseen
        self.prior = prior
        self.cost = cost
        self.workers = workers

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        options = self.get_params(deep=False)
        del options["workers"]
        return self._fit(fit_naive_bayes, X, y, sample_weight=sample_weight, **options)

    def predict(self, X: Any) -> Array:
        X = self._checked(X, reset=False)
        return self.model_.predict(X, workers=self.workers).astype(self.classes_.dtype, copy=False)

    def predict_proba(self, X: Any) -> Floats:
        X = self._checked(X, reset=False)
        return self.model_.predict_proba(X, workers=self.workers)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        counts = isinstance(self.distribution, str) and self.distribution.lower() == "mn"
        tags.input_tags.sparse = tags.input_tags.positive_only = tags.classifier_tags.poor_score = counts
        return tags
