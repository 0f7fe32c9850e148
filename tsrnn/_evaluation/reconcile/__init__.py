"""Forecasts that add up over a hierarchy."""

from tsrnn._evaluation.reconcile.coherent import reconcile

__all__ = ["reconcile"]
