"""scikit-learn estimators and a scorer. Needs the extra ``sklearn``."""

from ._inputs.checks import needing

with needing("scikit-learn", "sklearn", "ecocloss.sklearn"):
    from ._sklearn.estimators import ECOCClassifier, NaiveBayesClassifier
    from ._sklearn.scorer import LossScorer, loss_scorer

__all__ = ["ECOCClassifier", "LossScorer", "NaiveBayesClassifier", "loss_scorer"]
