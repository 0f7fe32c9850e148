"""Forecasts that add up over a hierarchy."""

from tsrnn._reconcile.coherent import reconcile

__all__ = ["reconcile"]
