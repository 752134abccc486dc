"""From a MAT-file to one of our models."""

import os
import sys
import warnings
from typing import Any

from ..._inputs.checks import logger, needing
from ..._models.bayes.model import NaiveBayesModel
from ..._models.ecoc.model import ECOCModel
from .bayes import bayes_model
from .ecoc import ecoc_model, two_class_model
from .export import check_export
from .learners import LEARNERS
from .search import choose


def from_matlab(path: str | os.PathLike[str], variable: str | None = None) -> ECOCModel | NaiveBayesModel:
    """Open a classifier that MATLAB saved. It needs the extra ``matlab``; the model then needs NumPy alone.

    The file may come from ``save``, ``saveLearnerForCoder`` or a Classification Learner export, and
    may hold an ECOC model of SVMs or linear learners, one such learner, or a naive Bayes model.
    Nothing in it is run.

    Parameters
    ----------
    path : str or path
    variable : str, optional
        Which model, if there are several: a variable, or a place in one, such as ``"results.models{2}"``.

    Raises
    ------
    ValueError
        If the file cannot be read, or holds anything that would change the scores and is not
        supported. The message names the file, the field and the cause.
    """
    path = os.fsdecode(path)
    if not isinstance(variable, str | None):
        raise TypeError(f"variable must be a name or None, got {variable!r}")
    try:
        model, export = choose(_read(path), variable)
        logger.debug("opening %s, a %s", model.name, model.kind)
        kind = model.kind.removeprefix("Compact")
        if "Partitioned" in kind:
            raise model.unsupported(f"is a cross-validated model ({kind})")
        if kind not in ("ClassificationECOC", "ClassificationNaiveBayes", *LEARNERS):
            raise model.error(f"is a {model.kind}; only ECOC, SVM, linear and naive Bayes classifiers are supported")
        if export is not None:
            check_export(export)
        if kind == "ClassificationNaiveBayes":
            return bayes_model(model)
        return two_class_model(model) if kind in LEARNERS else ecoc_model(model)
    except ValueError as error:
        raise ValueError(f"cannot open {path}: {error}") from error.__cause__


def _read(path: str) -> dict[str, Any]:
    with needing("mat-io", "matlab", "from_matlab"):
        if "matio" not in sys.modules:
            _import_cleanly()
        from matio import load_from_mat
    with open(path, "rb") as file:  # so that a missing or forbidden file is an OSError, and a damaged one never is
        if not file.read(1):
            raise ValueError("the file is empty")
    try:
        return load_from_mat(path)
    except Exception as error:  # damage surfaces as whatever the reader trips on
        cause = f"{type(error).__name__}: {error}"
        raise ValueError(f"it is not a MAT-file, or is truncated or damaged (mat-io raised {cause})") from error


def _import_cleanly() -> None:
    """Importing mat-io turns on a pandas option for the whole process, which pandas 3 also warns of. Undo both."""
    import pandas

    option = "future.infer_string"
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", f".*{option}")
        with pandas.option_context(option, pandas.get_option(option)):
            import matio  # noqa: F401
