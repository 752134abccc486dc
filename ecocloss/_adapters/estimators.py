"""The two models as scikit-learn estimators."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from .._inputs.arrays import Array, as_array, is_sparse
from .._inputs.checks import is_a, listing
from .._inputs.columns import as_column, column_of_length
from .._inputs.frames import column_names, is_dict, is_records
from .._inputs.labels import in_order, label_array
from .._inputs.naming import axis_names, places_of
from .._models.bayes.fit import fit_naive_bayes
from .._models.bayes.model import NaiveBayesModel
from .._models.ecoc.fit import fit_ecoc
from .._models.ecoc.model import ECOCModel
from .._models.ecoc.scores import rule_for
from .._models.learners.external.conventions import is_pipeline, layers
from .._models.learners.linear.templates import LinearSVM
from .._models.learners.template import BuiltInTemplate
from .._stored import parameters_of, replaced
from ..typing import (
    Bandwidths,
    BinaryLoss,
    Categorical,
    Decoding,
    Design,
    Distributions,
    Floats,
    Kernels,
    Matrix,
    Missing,
    Posterior,
    Prior,
    Random,
    Supports,
    Unseen,
    Weighting,
)
from .scorer import refuse_missing_labels

_DESIGNS_OF_ANY_LENGTH = "denserandom", "sparserandom", "hadamard"
_USE_THE_SCORER = "for its loss, call ecocloss.sklearn.loss_scorer()(estimator, X, y), which gives it negated"


class _Classifier(ClassifierMixin, BaseEstimator):
    classes_: Array
    model_: Any

    def _checked(self, X: Any, *, reset: bool) -> Any:
        """scikit-learn's own checks of names and shape, with the cells left as they are."""
        if not reset:
            check_is_fitted(self)
        is_structured = getattr(getattr(X, "dtype", None), "names", None)
        if is_dict(X) or is_records(X) or is_structured:  # tables that only the model reads
            return X
        if column_names(X) is None:
            if self._reads_documents() and np.ndim(X) == 1:
                return X
            X = X if is_sparse(X) or isinstance(X, np.ndarray) else as_array(X, "X")
            cells = validate_data(self, X, reset=reset, dtype=None, accept_sparse=True, ensure_all_finite=False)
            return X if np.ma.isMaskedArray(X) else cells
        return validate_data(self, X, reset=reset, skip_check_array=True)

    def _reads_documents(self) -> bool:
        """Whether X may be a flat sequence of texts."""
        return False

    def _fit(self, fit: Callable[..., Any], X: Any, y: Any, options: dict[str, Any]) -> Self:
        """`classes_` is sorted, as scikit-learn assumes, whatever order the model has."""
        X = self._checked(X, reset=True)
        if options["classes"] is None:
            options["classes"] = self._declared_classes(y, options["sample_weight"])
        y = column_or_1d(as_array(y, "y") if isinstance(y, list | tuple) else y, warn=True)
        if y.dtype.kind == "f":
            if not np.isfinite(y).all():
                raise ValueError("y must not hold NaN or infinity")
            check_classification_targets(y)
        refuse_missing_labels(y, "y")
        self.model_ = fit(X, y, **options)
        labels = self.model_.classes.tolist()
        self.classes_ = label_array(in_order(labels, None, "y")).astype(y.dtype)
        return self

    def _declared_classes(self, y: Any, weights: Any) -> list[Any] | None:
        """The `classes` that y stands for if it is a categorical, which scikit-learn's checks would forget."""
        if not (is_a(y, "pandas", "Series", "Categorical") or is_a(y, "polars", "Series")):
            return None
        column = as_column(y, "y")
        if not column.declared:
            return None
        if weights is not None:
            weights = column_of_length(weights, "sample_weight", len(column), "y")
        categories = in_order(column.distinct(None, weights), column.order, "y")
        return self._order(categories, column.ranked)

    def _order(self, categories: list[Any], ranked: bool) -> list[Any] | None:
        """The order that the model is to give a categorical's classes."""
        return in_order(categories, None, "y")

    def _by_class(self, scores: Floats) -> Floats:
        """The model's class scores, in the order of `classes_`."""
        return scores[:, places_of(self.classes_.tolist(), self.model_.classes.tolist())]

    def _as_model(self) -> Any:
        """What `from_sklearn` gives: a model that predicts by default what this estimator does."""
        for method in ("predict", "predict_proba", "decision_function"):
            owner = next((kind for kind in type(self).__mro__ if method in vars(kind)), _Classifier)
            if owner.__module__ != __name__:
                raise TypeError(f"{owner.__name__} has its own {method}, which a model would lose; {_USE_THE_SCORER}")
        return self.model_

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Parameters that a stored estimator predates take their defaults."""
        defaults = {name: each.default for name, each in inspect.signature(type(self)).parameters.items()}
        super().__setstate__(defaults | state)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags


def _has_probabilities(estimator: ECOCClassifier) -> bool:
    learner = estimator.learner
    if hasattr(estimator, "model_"):  # a search's winners may differ from what it started with
        return estimator.model_.has_probabilities
    return bool(
        estimator.fit_posterior or getattr(learner, "gives_log_odds", False) or hasattr(learner, "predict_proba")
    )


class ECOCClassifier(_Classifier):
    """`fit_ecoc` as an estimator, with the fitted `ECOCModel` at ``model_``.

    ``classes_``, and so the columns of the results, are always sorted.

    Parameters
    ----------
    learner : optional
        As for `fit_ecoc`, but without a path; None is ``LinearSVM()``. Its settings are nested
        parameters, such as ``learner__C``.
    random_state : seed, Generator or RandomState, optional
        For the random designs. None draws from NumPy's global generator, as in scikit-learn.
    coding, n_learners, fit_posterior, missing, categorical, classes, weighting, prior, cost, workers
        As for `ecocloss.fit_ecoc`.
    binary_loss, decoding
        As for `ecocloss.ECOCModel.loss`.

    Examples
    --------
    >>> from ecocloss.datasets import load_iris
    >>> X, y = load_iris()
    >>> round(ECOCClassifier().fit(X, y).score(X, y), 4)
    0.9933
    """

    model_: ECOCModel

    def __init__(
        self,
        learner: Any = None,
        *,
        coding: Design | Matrix | None = None,
        n_learners: int | None = None,
        binary_loss: BinaryLoss | None = None,
        decoding: Decoding = "lossweighted",
        fit_posterior: Posterior = False,
        missing: Missing = "mean",
        categorical: Categorical | None = None,
        classes: Any = None,
        weighting: Weighting | None = None,
        prior: Prior | None = None,
        cost: Matrix | None = None,
        random_state: Random | None = None,
        workers: int = 1,
    ) -> None:
        self.learner = learner
        self.coding = coding
        self.n_learners = n_learners
        self.binary_loss = binary_loss
        self.decoding = decoding
        self.fit_posterior = fit_posterior
        self.missing = missing
        self.categorical = categorical
        self.classes = classes
        self.weighting = weighting
        self.prior = prior
        self.cost = cost
        self.random_state = random_state
        self.workers = workers

    def _learner(self) -> Any:
        return LinearSVM() if self.learner is None else self.learner

    def _reads_documents(self) -> bool:
        return any(map(is_pipeline, layers(self.learner)))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters.

        Parameters
        ----------
        deep : bool
            Whether to add the learner's.
        """
        params = super().get_params(deep)
        if deep and isinstance(self.learner, BuiltInTemplate):
            params |= {f"learner__{name}": value for name, value in parameters_of(self.learner).items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """As usual, except that a built-in learner is immutable, and so is replaced.

        Parameters
        ----------
        **params
        """
        nested = {name: params.pop(name) for name in list(params) if name.startswith("learner__")}
        super().set_params(**params)
        learner = self._learner()
        if not nested or not isinstance(learner, BuiltInTemplate):
            return super().set_params(**nested)
        settings = parameters_of(learner)
        changes = {name.removeprefix("learner__"): value for name, value in nested.items()}
        unknown = changes.keys() - settings.keys()
        if unknown:
            raise ValueError(f"{type(learner).__name__} has the parameters {list(settings)}, not {sorted(unknown)}")
        self.learner = replaced(learner, **changes)
        return self

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : (n, p) array, sparse matrix or table
            Every column is a predictor.
        y : (n,) labels
        sample_weight : (n,) array, optional
        """
        learner = self._learner()
        if isinstance(learner, BuiltInTemplate) and learner.path:
            raise ValueError("an estimator cannot take a path; search over the learner's C or lambdas, or use fit_ecoc")
        options = self.get_params(deep=False) | {"learner": learner, "sample_weight": sample_weight}
        del options["binary_loss"], options["decoding"]
        seed = options.pop("random_state")
        options["rng"] = check_random_state(None) if seed is None else seed  # NumPy's global generator
        if not (isinstance(self.coding, str) and self.coding.lower() in _DESIGNS_OF_ANY_LENGTH):
            del options["n_learners"]  # a search may pair it with any coding
        self._fit(fit_ecoc, X, y, options)
        self._check_decoding()
        return self

    def _check_decoding(self) -> None:
        """Refuse a `binary_loss` or a `decoding` that the model cannot use, without waiting for a prediction."""
        model = self.model_
        offered = model.bank.score_types + (("probability",) if model.has_probabilities else ())
        rule_for(offered, model.binary_loss, self.binary_loss, self.decoding)

    def _order(self, categories: list[Any], ranked: bool) -> list[Any] | None:
        """Only the ordinal code depends on the order. With any other, the classes are sorted."""
        ordered = super()._order(categories, ranked)
        if not (isinstance(self.coding, str) and self.coding.lower() == "ordinal"):
            return ordered
        if categories == ordered:
            return categories if ranked else None
        for name, value in {"prior": self.prior, "cost": self.cost}.items():
            if not (value is None or isinstance(value, str | Mapping) or axis_names(value, 0)):
                raise ValueError(
                    f"{name} may be in the order of y's categories, {listing(categories)}, or of the sorted classes_; "
                    "pass classes= to say which"
                )
        return categories

    def _as_model(self) -> ECOCModel:
        model = super()._as_model()
        # If each class has as many learners as the others, the decodings differ only in scale and offset.
        is_even = not model.absent and not np.ptp(np.count_nonzero(model.coding, axis=1))
        if callable(self.binary_loss) or not (is_even or self.decoding.lower() == "lossweighted"):
            raise ValueError(
                "a model cannot hold this estimator's binary_loss or decoding as its default. Pass them to the "
                f"methods of its model_; or, {_USE_THE_SCORER}"
            )
        return replaced(model, binary_loss=self.binary_loss or model.binary_loss)

    def _decoded(self, method: str, X: Any) -> Array:
        X = self._checked(X, reset=False)
        return getattr(self.model_, method)(
            X, binary_loss=self.binary_loss, decoding=self.decoding, workers=self.workers
        )

    def predict(self, X: Any) -> Array:
        """The (n,) labels.

        Parameters
        ----------
        X
            As for `ecocloss.ECOCModel.loss`.
        """
        return self._decoded("predict", X).astype(self.classes_.dtype, copy=False)

    def decision_function(self, X: Any) -> Floats:
        """The (n, K) negated losses; for two classes, the second's less the first's.

        Parameters
        ----------
        X
            As for `ecocloss.ECOCModel.loss`.
        """
        scores = self._by_class(self._decoded("neg_loss", X))
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> Floats:
        """The (n, K) posteriors.

        Parameters
        ----------
        X
            As for `ecocloss.ECOCModel.loss`.
        """
        X = self._checked(X, reset=False)
        return self._by_class(self.model_.predict_proba(X, workers=self.workers))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        if hasattr(self.learner, "__sklearn_tags__"):
            tags.input_tags = self.learner.__sklearn_tags__().input_tags
        return tags


class NaiveBayesClassifier(_Classifier):
    """`fit_naive_bayes` as an estimator, with the fitted `NaiveBayesModel` at ``model_``.

    ``classes_``, and so the columns of `predict_proba`, are always sorted.

    Parameters
    ----------
    distribution, kernel, bandwidth, support, smoothing, unseen, categorical, classes, weighting, prior, cost
        As for `ecocloss.fit_naive_bayes`.
    workers
        As for `ecocloss.NaiveBayesModel.loss`.

    Examples
    --------
    >>> from ecocloss.datasets import load_iris
    >>> X, y = load_iris()
    >>> NaiveBayesClassifier().fit(X, y).score(X, y)
    0.96
    """

    model_: NaiveBayesModel

    def __init__(
        self,
        distribution: Distributions | None = None,
        *,
        kernel: Kernels = "normal",
        bandwidth: Bandwidths = None,
        support: Supports = "unbounded",
        smoothing: float = 1,
        unseen: Unseen = "skip",
        categorical: Categorical | None = None,
        classes: Any = None,
        weighting: Weighting | None = None,
        prior: Prior | None = None,
        cost: Matrix | None = None,
        workers: int = 1,
    ) -> None:
        self.distribution = distribution
        self.kernel = kernel
        self.bandwidth = bandwidth
        self.support = support
        self.smoothing = smoothing
        self.unseen = unseen
        self.categorical = categorical
        self.classes = classes
        self.weighting = weighting
        self.prior = prior
        self.cost = cost
        self.workers = workers

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : (n, p) array, sparse matrix or table
            Every column is a predictor.
        y : (n,) labels
        sample_weight : (n,) array, optional
        """
        options = self.get_params(deep=False)
        del options["workers"]
        return self._fit(fit_naive_bayes, X, y, options | {"sample_weight": sample_weight})

    def predict(self, X: Any) -> Array:
        """The (n,) labels.

        Parameters
        ----------
        X
            As for `ecocloss.NaiveBayesModel.loss`.
        """
        X = self._checked(X, reset=False)
        return self.model_.predict(X, workers=self.workers).astype(self.classes_.dtype, copy=False)

    def predict_proba(self, X: Any) -> Floats:
        """The (n, K) posteriors.

        Parameters
        ----------
        X
            As for `ecocloss.NaiveBayesModel.loss`.
        """
        X = self._checked(X, reset=False)
        return self._by_class(self.model_.predict_proba(X, workers=self.workers))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        counts = isinstance(self.distribution, str) and self.distribution.lower() == "mn"
        tags.input_tags.sparse = counts
        tags.input_tags.positive_only = counts
        tags.classifier_tags.poor_score = counts
        return tags
