"""The next labels of categorical sequences."""

from tsrnn._sequence.classifier.estimator import RNNClassifier

__all__ = ["RNNClassifier"]
