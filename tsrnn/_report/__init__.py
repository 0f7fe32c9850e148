"""Reports: the figures in `evidence`, their wording in `document`, and two ways to write that down."""

from os import PathLike
from pathlib import Path
from typing import Any

from tsrnn._evaluation import Backtest
from tsrnn._report.evidence import review
from tsrnn._report.paths import check_plot_path, check_report_path

__all__ = ["check_plot_path", "check_report_path", "report", "review", "save_backtest_plot"]


def report(estimator: Any, X: Any, path: str | PathLike[str], y: Any = None, *, future: Any = None) -> Path:
    """Write a report that says what to expect and how far to trust it.

    It trains up to four copies of the model for its backtests, so every accuracy figure is out of sample.

    Parameters
    ----------
    estimator : RNNForecaster or Pipeline
        Used as it is if it was fitted on this data. Otherwise a copy is fitted. It is never changed.
    X : DataFrame or Series
        The data, as for the estimator's `fit`.
    path : str or path
        Ending in `.html`, for one self-contained page, or `.pdf`. Missing folders are made.
    y : array-like, optional
        The target, if it is not inside `X`.
    future : DataFrame, optional
        The covariates known ahead, as for `RNNForecaster.forecast`.

    Returns
    -------
    Path
        The file that was written.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from tsrnn import RNNForecaster, datasets
    >>> model = RNNForecaster(horizon=28, target_col="rentals", country="US")
    >>> with TemporaryDirectory() as folder:
    ...     report(model, datasets.load_bike_rentals(), f"{folder}/rentals.html").name
    'rentals.html'
    """
    path = check_report_path(path)
    return review(estimator, X, y, future=future).save(path)


def save_backtest_plot(result: Backtest, path: str | PathLike[str]) -> Path:
    """Write a picture of predicted against actual for each target."""
    from tsrnn._report import saving

    return saving.save_backtest_plot(result, path)
