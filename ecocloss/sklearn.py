"""scikit-learn estimators and a scorer. Needs the extra ``sklearn``."""

from ._inputs.checks import needing

with needing("scikit-learn", "sklearn", "ecocloss.sklearn"):
    from ._adapters.estimators import ECOCClassifier, NaiveBayesClassifier
    from ._adapters.scorer import loss_scorer

# Pickles name these by their public home.
ECOCClassifier.__module__ = NaiveBayesClassifier.__module__ = __name__

__all__ = ["ECOCClassifier", "NaiveBayesClassifier", "loss_scorer"]
