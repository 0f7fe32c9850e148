"""Forecasts of business metrics from recurrent networks written in Numba."""

# Names load on first use, so that `tsrnn --help` never waits for pandas or Numba.
lazy import tsrnn.datasets as datasets  # noqa: F401
lazy import tsrnn.metrics as metrics  # noqa: F401
lazy import tsrnn.plotting as plotting  # noqa: F401
lazy from tsrnn._backtest import Backtest, backtest
lazy from tsrnn._errors import DataError, DivergenceError
lazy from tsrnn._evaluation.reconcile import reconcile
lazy from tsrnn._evaluation.rolling import TimeSplit
lazy from tsrnn._forecast.estimator import RNNForecaster
lazy from tsrnn._io import read_table
lazy from tsrnn._io.archive import load
lazy from tsrnn._report import report
lazy from tsrnn._sequence.classifier import RNNClassifier
lazy from tsrnn._sequence.imputer import RNNImputer

__version__ = "0.1.0"
__all__ = [
    "Backtest",
    "DataError",
    "DivergenceError",
    "RNNClassifier",
    "RNNForecaster",
    "RNNImputer",
    "TimeSplit",
    "backtest",
    "load",
    "read_table",
    "reconcile",
    "report",
]
