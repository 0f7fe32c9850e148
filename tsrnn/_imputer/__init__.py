"""Fills holes in series from both sides."""

from tsrnn._imputer.estimator import RNNImputer

__all__ = ["RNNImputer"]
