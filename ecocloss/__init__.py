"""Decode and evaluate multiclass classifiers: MATLAB's ``loss`` for ECOC and naive Bayes models."""

from . import _migrations, _sklearn, datasets, typing  # noqa: F401 (the first two register themselves)
from ._decoding.accumulator import LossAccumulator
from ._decoding.c_function import Compiled, get_include
from ._decoding.coding import coding_matrix
from ._decoding.coupling import ecoc_posterior
from ._decoding.decoder import Decoder, decode, neg_loss, top_k
from ._decoding.ecoc_loss import ecoc_loss
from ._evaluation.class_metrics import class_metrics
from ._evaluation.classification import (
    classification_loss,
    classify,
    confusion_matrix,
    edge,
    fit_temperature,
    margin,
    row_losses,
)
from ._evaluation.comparison import Comparison, RowLosses, compare
from ._kernels import kernel_build
from ._matlab.opening import from_matlab
from ._models.bayes.bayes_fit import fit_naive_bayes
from ._models.bayes.densities import CategoricalDensity, KernelDensity, NormalDensity, TokenDensity
from ._models.bayes.model import NaiveBayesModel
from ._models.ecoc.ecoc_fit import fit_ecoc
from ._models.ecoc.model import ECOCModel
from ._models.guesses import SuspectDataError
from ._models.learners.bank import Bank
from ._models.learners.kernel.kernel_bank import KernelLearner
from ._models.learners.kernel.kernel_fits import KernelSVM
from ._models.learners.linear.linear_bank import LinearLearner
from ._models.learners.linear.linear_fits import LinearLogistic, LinearSVM
from ._saving.archive import load, save
from ._sklearn.adoption import from_sklearn
from ._sklearn.external_bank import SharedLearner
from ._validation.cross_validated import CrossValidated
from ._validation.fit_folds import cross_validate
from ._validation.folds import holdout, kfold

__version__ = "0.4.0.dev0"

__all__ = [
    "Bank",
    "CategoricalDensity",
    "Comparison",
    "Compiled",
    "CrossValidated",
    "Decoder",
    "ECOCModel",
    "KernelDensity",
    "KernelLearner",
    "KernelSVM",
    "LinearLearner",
    "LinearLogistic",
    "LinearSVM",
    "LossAccumulator",
    "NaiveBayesModel",
    "NormalDensity",
    "RowLosses",
    "SharedLearner",
    "SuspectDataError",
    "TokenDensity",
    "class_metrics",
    "classification_loss",
    "classify",
    "coding_matrix",
    "compare",
    "confusion_matrix",
    "cross_validate",
    "datasets",
    "decode",
    "ecoc_loss",
    "ecoc_posterior",
    "edge",
    "fit_ecoc",
    "fit_naive_bayes",
    "fit_temperature",
    "from_matlab",
    "from_sklearn",
    "get_include",
    "holdout",
    "kernel_build",
    "kfold",
    "load",
    "margin",
    "neg_loss",
    "row_losses",
    "save",
    "top_k",
]
