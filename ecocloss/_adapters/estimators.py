"""Where releases up to 0.3.0 kept the estimators. Their pickles name this module."""

from ..sklearn import ECOCClassifier, NaiveBayesClassifier

__all__ = ["ECOCClassifier", "NaiveBayesClassifier"]
