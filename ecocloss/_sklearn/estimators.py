"""The two models as scikit-learn estimators."""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Sized
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from .._decoding.coding import DESIGNS_OF_ANY_LENGTH
from .._inputs.arrays import Array, as_array, is_sparse
from .._inputs.checks import is_a, listing
from .._inputs.columns import Column, as_column, column_of_length
from .._inputs.frames import column_names, is_dict, is_records
from .._inputs.labels import in_order, label_array
from .._inputs.naming import classes_named, places_of
from .._models.bayes.bayes_fit import BayesRecipe
from .._models.bayes.model import NaiveBayesModel
from .._models.bayes.options import series_as_mapping
from .._models.ecoc.binary_scores import rule_for
from .._models.ecoc.ecoc_fit import ECOCRecipe, check_order
from .._models.ecoc.model import ECOCModel
from .._models.learners.linear.linear_fits import LinearSVM
from .._models.learners.template import BuiltInTemplate
from .._models.recipe import Recipe
from .._running.blocks import Run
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
from .conventions import USE_THE_SCORER, is_pipeline, layers, refuse_missing_labels
from .scorer import class_names_in


def _checked_labels(y: Any) -> Array:
    y = column_or_1d(as_array(y, "y") if isinstance(y, list | tuple) else y, warn=True)
    if y.dtype.kind == "f":
        if not np.isfinite(y).all():
            raise ValueError("y must not hold NaN or infinity")
        check_classification_targets(y)
    refuse_missing_labels(y, "y")
    return y


def _as_labels(names: list[Any], example: Any) -> list[Any]:
    """A name may be the text of a number, as the keys of JSON are."""
    kind = type(example)
    return [kind(name) if kind in (int, float) and isinstance(name, str) else name for name in names]


def _typed_like(y: Array, labels: Array) -> Array:
    """The labels in y's dtype, unless that is too narrow for a class which y lacks."""
    typed = labels.astype(y.dtype)
    return typed if typed.tolist() == labels.tolist() else labels.copy()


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

    def _fit(self, X: Any, y: Any, options: dict[str, Any], run: Run) -> Self:
        """`classes_` is sorted, as scikit-learn assumes, whatever order the model has."""
        X = self._checked(X, reset=True)
        values = _checked_labels(y)
        is_series = is_a(y, "pandas", "Series", "Categorical") or is_a(y, "polars", "Series")
        labels = as_column(y if is_series else values, "y")  # scikit-learn's checks forget a categorical's order
        classes = options.pop("classes")
        if classes is None:
            classes = self._classes_for(labels, options["sample_weight"])
        try:
            recipe = self._recipe(X, values, classes, options | {"in_estimator": True})
        except ValueError as error:
            if advice := self._advice(labels.distinct(), classes):
                raise ValueError(f"{error}. {advice}") from None
            raise
        self.model_ = recipe.train(recipe.data, run)
        listed = label_array(in_order(as_column(classes, "classes").distinct(), None, "y"))
        self.classes_ = _typed_like(values, listed)
        return self

    def _recipe(self, X: Any, y: Array, classes: Any, options: dict[str, Any]) -> Recipe[Any]:
        raise NotImplementedError

    def _class_settings(self) -> dict[str, Any]:
        """Those that have an entry for each class."""
        settings = {name: getattr(self, name, None) for name in ("classes", "coding", "prior", "cost")}
        return {
            name: value for name, value in settings.items() if isinstance(value, Sized) and not isinstance(value, str)
        }

    def _classes_for(self, y: Column, weights: Any) -> list[Any]:
        """The labels of y, whatever their weight, and any others that the settings show a fold to lack."""
        present = y.distinct()
        weighted = present
        if weights is not None:
            weighted = y.distinct(None, column_of_length(weights, "sample_weight", len(y), "y"))
        for name, setting in self._class_settings().items():
            if weighted and (named := classes_named(class_names_in(setting), weighted)):
                named = _as_labels(named, weighted[0])
                return named if name == "coding" and not y.declared else self._ordered(named, y)
        sizes = set(map(len, self._class_settings().values()))
        fitting = (labels for labels in (present, weighted, y.order or []) if len(labels) in sizes)
        return self._ordered(next(fitting, present), y)

    def _ordered(self, labels: list[Any], y: Column) -> list[Any]:
        """The order that the model is to give its classes."""
        return in_order(labels, None, "y")

    def _advice(self, labels: list[Any], classes: Any) -> str | None:
        """What to do about a setting that does not suit the labels which a meta-estimator passed on."""
        for name, setting in self._class_settings().items():
            names = as_column(setting, name).distinct() if name == "classes" else class_names_in(setting)
            if names and places_of(labels, names) is None and set(labels) <= set(range(len(names))):
                return (
                    "Bagging, stacking and cross_val_predict pass on the numbers of the sorted labels. If that is "
                    f"what y holds, name the classes in {name} by those numbers, from 0"
                )
            if name == "classes":
                return None
            if not names and len(setting) > len(classes):
                return f"If y is a fold that lacks a class, pass classes= with every label, in the order of {name}"
        return None

    def _by_class(self, scores: Floats) -> Floats:
        """The model's class scores, in the order of `classes_`."""
        return scores[:, places_of(self.classes_.tolist(), self.model_.classes.tolist())]

    def _as_model(self) -> Any:
        """What `from_sklearn` gives: a model that predicts by default what this estimator does."""
        for method in ("predict", "predict_proba", "decision_function"):
            owner = next((kind for kind in type(self).__mro__ if method in vars(kind)), _Classifier)
            if owner.__module__ != __name__:
                raise TypeError(f"{owner.__name__} has its own {method}, which a model would lose; {USE_THE_SCORER}")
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


def _with_absent_last(scores: Floats, absent: list[int]) -> Floats:
    if scores.shape[1] == len(absent) + 1:  # a lone class has no learner to score it
        scores[:] = 0
    scores[:, absent] = np.fmin.reduce(scores, axis=1, keepdims=True) - 1
    return scores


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
    check_data : bool
        Whether to refuse a column of text that looks like numbers.
    binary_loss, decoding
        As for `ecocloss.ECOCModel.loss`.

    Notes
    -----
    The built-in learners read booleans as numbers here. The rest of these notes hold for `NaiveBayesClassifier` too.

    ``classes_`` holds every label of y, even one whose rows have no weight, and every class that `classes`, `prior`,
    `cost` or `coding` names. A class without rows has probability 0 and the lowest ``decision_function``. ``model_``
    has the order of `classes`, or for the ordinal code that of an ordered categorical.

    Bagging, stacking and ``cross_val_predict`` of scores pass on the numbers of the sorted labels, so there name the
    classes 0, 1 and so on. ``OneVsRestClassifier`` passes on 0 for the rest and 1 for the class, so the settings inside
    it are for those two.

    The checks that a weight equals repeated rows are the only ones in ``check_estimator`` that the default `weighting`
    fails.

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
        check_data: bool = True,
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
        self.check_data = check_data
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
        if not (isinstance(self.coding, str) and self.coding.lower() in DESIGNS_OF_ANY_LENGTH):
            del options["n_learners"]  # a search may pair it with any coding
        self._fit(X, y, options, Run(options.pop("workers")))
        self._check_decoding()
        return self

    def _check_decoding(self) -> None:
        """Refuse a `binary_loss` or a `decoding` that the model cannot use, without waiting for a prediction."""
        model = self.model_
        offered = model.bank.score_types + (("probability",) if model.has_probabilities else ())
        rule_for(offered, model.binary_loss, self.binary_loss, self.decoding)

    def _recipe(self, X: Any, y: Array, classes: Any, options: dict[str, Any]) -> ECOCRecipe:
        if self.classes is None and len(classes) < 2:
            classes = None  # so that the refusal speaks of y
        return ECOCRecipe(X, y, classes=classes, **options)

    def _ordered(self, labels: list[Any], y: Column) -> list[Any]:
        """Only the ordinal code depends on the order. With any other, the classes are sorted."""
        ordered = super()._ordered(labels, y)
        if not (isinstance(self.coding, str) and self.coding.lower() == "ordinal"):
            return ordered
        is_covered = y.order is not None and set(labels) <= set(y.order)
        categories = in_order(labels, y.order, "y") if is_covered else ordered
        if not (y.ranked and is_covered):
            check_order(categories)
        for name, setting in self._class_settings().items():
            if categories != ordered and not class_names_in(setting):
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
                f"methods of its model_; or, {USE_THE_SCORER}"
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

        A class that had no training rows scores 1 less than the lowest of the others.

        Parameters
        ----------
        X
            As for `ecocloss.ECOCModel.loss`.
        """
        scores = self._decoded("neg_loss", X)
        if self.model_.absent:  # its NaN would spoil a meta-estimator's mean, and so would -inf
            scores = _with_absent_last(scores, list(self.model_.absent))
        scores = self._by_class(scores)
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


def _without(columns: set[Any], setting: Any) -> Any:
    """A setting, less any entries that name these columns."""
    setting = series_as_mapping(setting)
    if not isinstance(setting, Mapping):
        return setting
    return {column: value for column, value in setting.items() if column not in columns}


class NaiveBayesClassifier(_Classifier):
    """`fit_naive_bayes` as an estimator, with the fitted `NaiveBayesModel` at ``model_``.

    ``classes_``, and so the columns of `predict_proba`, are always sorted.

    Parameters
    ----------
    distribution, kernel, bandwidth, support, smoothing, unseen, categorical, classes, weighting, prior, cost
        As for `ecocloss.fit_naive_bayes`.
    check_data : bool
        Whether to refuse a column of text that looks like numbers.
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
        check_data: bool = True,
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
        self.check_data = check_data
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
        return self._fit(X, y, options | {"sample_weight": sample_weight}, Run())

    def _recipe(self, X: Any, y: Array, classes: Any, options: dict[str, Any]) -> BayesRecipe:
        """A search may pair the kernel's settings with any distribution, so they go only to columns that have one."""
        if self.classes is None and len(classes) == 1 and not self._class_settings():
            classes = [*classes, f"not {classes[0]}"]  # scikit-learn's fit one class, and a model needs two
        settings = {name: options.pop(name) for name in ("kernel", "bandwidth", "support")}
        recipe = BayesRecipe(X, y, classes=classes, **options)
        if not recipe.kernels:
            return recipe
        columns = recipe.data.table.names or range(recipe.data.table.n_columns)
        others = {column for j, column in enumerate(columns) if j not in recipe.kernels}
        settings = {name: _without(others, setting) for name, setting in settings.items()}
        return BayesRecipe(X, y, classes=classes, **options, **settings)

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
