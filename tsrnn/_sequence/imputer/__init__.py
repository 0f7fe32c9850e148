"""Fills holes in series from both sides."""

from tsrnn._sequence.imputer.estimator import RNNImputer

__all__ = ["RNNImputer"]
