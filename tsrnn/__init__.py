"""Forecasts of business metrics from recurrent networks written in Numba."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tsrnn._backtest import Backtest as Backtest
    from tsrnn._backtest import backtest as backtest
    from tsrnn._errors import DataError as DataError
    from tsrnn._errors import DivergenceError as DivergenceError
    from tsrnn._evaluation.reconcile import reconcile as reconcile
    from tsrnn._evaluation.rolling import TimeSplit as TimeSplit
    from tsrnn._forecast.estimator import RNNForecaster as RNNForecaster
    from tsrnn._io import read_table as read_table
    from tsrnn._io.archive import load as load
    from tsrnn._report import report as report
    from tsrnn._sequence.classifier import RNNClassifier as RNNClassifier
    from tsrnn._sequence.imputer import RNNImputer as RNNImputer

__version__ = "0.1.0"

# Names load on first use, so that `tsrnn --help` never waits for pandas or Numba.
_HOMES = {
    "reconcile": "_evaluation.reconcile",
    "TimeSplit": "_evaluation.rolling",
    "DataError": "_errors",
    "DivergenceError": "_errors",
    "RNNForecaster": "_forecast.estimator",
    "RNNImputer": "_sequence.imputer",
    "RNNClassifier": "_sequence.classifier",
    "Backtest": "_backtest",
    "backtest": "_backtest",
    "report": "_report",
    "load": "_io.archive",
    "read_table": "_io",
}
_SUBMODULES = ("datasets", "metrics", "plotting")
__all__ = [*_HOMES]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"tsrnn.{name}")
    if name in _HOMES:
        return getattr(import_module(f"tsrnn.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'tsrnn' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*_HOMES, *_SUBMODULES]
