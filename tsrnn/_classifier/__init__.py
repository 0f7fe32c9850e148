"""The next labels of categorical sequences."""

from tsrnn._classifier.estimator import RNNClassifier

__all__ = ["RNNClassifier"]
