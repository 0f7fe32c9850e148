"""Reports: the figures in `review`, their wording in `document`, and two ways to write that down.

What draws is imported on first use, as matplotlib is slow to load and a summary in the terminal needs none.
"""

from os import PathLike
from pathlib import Path
from typing import Any

from tsrnn._evaluation.rolling import HeldOut
from tsrnn._io import atomic_path
from tsrnn._report.review import Review, make_review
from tsrnn._report.summary import summary_text
lazy from tsrnn._report.document import build_document
lazy from tsrnn._report.drawing import write_picture
lazy from tsrnn._report.html import write_html
lazy from tsrnn._report.pdf import write_pdf

__all__ = ["check_plot_path", "check_report_path", "make_review", "report", "save_plot", "save_report", "summary_text"]


def report(
    estimator: Any,
    X: Any,
    path: str | PathLike[str],
    y: Any = None,
    *,
    future: Any = None,
    period: Any = None,
    exceed: Any = None,
    summarize: str = "auto",
) -> Path:
    """Write a report that says what to expect and how far to trust it.

    It trains up to three copies of the model for its backtest, so every accuracy figure is out of sample.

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
    period, exceed : optional
        The periods to show the landing of, and a budget for them, as for `RNNForecaster.forecast_totals`.
    summarize : {"auto", "sum", "mean"}, default "auto"
        Whether to give totals or averages. "auto" averages what does not add up, such as a rate or a price.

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
    asked = {} if period is None and exceed is None else {"period": period, "by": None, "exceed": exceed}
    return save_report(make_review(estimator, X, y, future=future, summarize=summarize, asked=asked), path)


def save_report(review: Review, path: str | PathLike[str]) -> Path:
    """Write the report, as HTML or PDF by the suffix."""
    path = check_report_path(path)
    document = build_document(review)
    with atomic_path(path) as temporary:
        if path.suffix.lower() == ".pdf":
            write_pdf(document, temporary)
        else:
            temporary.write_text(write_html(document), encoding="utf-8")
    return path


def save_plot(subject: Review | HeldOut, path: str | PathLike[str]) -> None:
    """Write a picture of predicted against actual for each target, and for a review of its forecast too."""
    with atomic_path(check_plot_path(path)) as temporary:
        write_picture(subject, temporary)


def check_report_path(path: str | PathLike[str]) -> Path:
    return _check(path, "A report", (".html", ".htm", ".pdf"))


def check_plot_path(path: str | PathLike[str]) -> Path:
    return _check(path, "A plot", (".png", ".svg", ".pdf", ".jpg", ".jpeg"))


def _check(path: str | PathLike[str], what: str, suffixes: tuple[str, ...]) -> Path:
    if not isinstance(path, str | PathLike):
        raise TypeError(f"path must be a file name such as 'forecast{suffixes[0]}', not {type(path).__name__}.")
    if Path(path).suffix.lower() not in suffixes:
        raise ValueError(f"{what}'s name must end in {', '.join(suffixes[:-1])} or {suffixes[-1]}, not {str(path)!r}.")
    return Path(path).expanduser()
