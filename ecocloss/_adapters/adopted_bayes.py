"""Adopting scikit-learn's naive Bayes estimators."""

from typing import Any

import numpy as np

from .._inputs.arrays import floats, real_array
from .._inputs.tables import Table
from .._models.bayes.densities import CategoricalDensity, Density, NormalDensity, TokenDensity
from .._models.bayes.model import NaiveBayesModel
from .._models.learners.external.conventions import is_stock
from .._models.predictors import Step
from ..typing import Floats

_POSTERIOR_METHODS = (
    *("_check_X", "_joint_log_likelihood", "predict_joint_log_proba"),
    *("predict", "predict_log_proba", "predict_proba"),
)


class Truncation(Step):
    """A pipeline step that reads numbers as ``CategoricalNB`` does."""

    def __init__(self) -> None:
        pass

    def apply(self, table: Table, rows: slice) -> Floats:
        return np.trunc(floats(real_array(table.numbers(rows), "X"), "X"))


def adopt_naive_bayes(
    kind: str, estimator: Any, prior: Any, *, transformers: list[Any], **description: Any
) -> NaiveBayesModel:
    """`kind` is the name of the estimator's class, or of the one that it derives from."""
    if not is_stock(estimator, *_POSTERIOR_METHODS):
        raise TypeError(
            f"{type(estimator).__name__} computes its posteriors in its own way, which a model of its parameters would "
            "lose; pass its predict_proba(X) to classification_loss instead"
        )
    if kind == "CategoricalNB":
        transformers = [*transformers, Truncation()]
    if prior is None:
        prior = estimator.class_prior_ if kind == "GaussianNB" else np.exp(estimator.class_log_prior_)
    return NaiveBayesModel(_densities(kind, estimator), prior=prior, transformers=transformers, **description)


def _densities(kind: str, estimator: Any) -> list[Density]:
    if kind == "MultinomialNB":
        return list(map(TokenDensity, np.exp(estimator.feature_log_prob_.T)))
    if kind == "CategoricalNB":
        return [CategoricalDensity(np.arange(logs.shape[1]), np.exp(logs)) for logs in estimator.feature_log_prob_]
    if not (usable := (estimator.var_ > 0).all(axis=0)).all():
        raise ValueError(f"the GaussianNB has no variance in column {usable.argmin()}; refit it with var_smoothing > 0")
    return list(map(NormalDensity, estimator.theta_.T, np.sqrt(estimator.var_.T, dtype=np.float64)))
