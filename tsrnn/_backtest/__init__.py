"""Forecasting a held-out past and scoring the result. Reads forecasts, never weights."""

from tsrnn._backtest.result import Backtest
from tsrnn._backtest.rolling import backtest

__all__ = ["Backtest", "backtest"]
