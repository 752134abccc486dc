"""scikit-learn estimators and a scorer. Needs the extra ``sklearn``."""

from . import _glossary, fit_ecoc, fit_naive_bayes
from ._inputs.checks import needing

with needing("scikit-learn", "sklearn", "ecocloss.sklearn"):
    from ._adapters.estimators import ECOCClassifier, NaiveBayesClassifier
    from ._adapters.scorer import LossScorer, loss_scorer

__all__ = ["ECOCClassifier", "LossScorer", "NaiveBayesClassifier", "loss_scorer"]

_glossary.explain(ECOCClassifier, fit_ecoc.__doc__ or "")
_glossary.explain(NaiveBayesClassifier, fit_naive_bayes.__doc__ or "")
_glossary.explain(loss_scorer)
