"""Decode and evaluate multiclass classifiers: MATLAB's ``loss`` for ECOC and naive Bayes models."""

from . import datasets
from ._adapters.adoption import from_sklearn
from ._functions.coding import coding_matrix
from ._functions.decoding import Decoder, decode, neg_loss
from ._functions.holdout import holdout
from ._functions.losses import LossAccumulator, classification_loss, ecoc_loss, edge, margin
from ._functions.posterior import ecoc_posterior
from ._kernels import kernel_build
from ._models.ecoc import ECOCModel
from ._models.fit_ecoc import fit_ecoc
from ._models.fit_naive_bayes import fit_naive_bayes
from ._models.learners import LinearLogistic, LinearSVM
from ._models.naive_bayes import NaiveBayesModel

__version__ = "0.1.0"

__all__ = [
    "Decoder",
    "ECOCModel",
    "LinearLogistic",
    "LinearSVM",
    "LossAccumulator",
    "NaiveBayesModel",
    "classification_loss",
    "coding_matrix",
    "datasets",
    "decode",
    "ecoc_loss",
    "ecoc_posterior",
    "edge",
    "fit_ecoc",
    "fit_naive_bayes",
    "from_sklearn",
    "holdout",
    "kernel_build",
    "margin",
    "neg_loss",
]
