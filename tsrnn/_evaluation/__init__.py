"""Forecasting a held-out past and scoring the result. Reads forecasts, never weights."""

from tsrnn._evaluation.result import Backtest
from tsrnn._evaluation.rolling import backtest

__all__ = ["Backtest", "backtest"]
