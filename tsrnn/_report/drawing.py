"""Charts for files: drawn without pyplot, and the same whatever the user's matplotlib style, fonts aside."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from threading import RLock

import matplotlib.style
import numpy as np
from matplotlib.figure import Figure

from tsrnn._evaluation.rolling import HeldOut
from tsrnn._report.blocks import Chart
from tsrnn._report.outlook import Outlook
from tsrnn._report.review import Review
from tsrnn._report.summary import MAX_TARGETS, bounds_of_all, judgement
from tsrnn.plotting._forecast import ForecastDisplay, backtest_display, forecast_display, with_bands
from tsrnn.plotting._style import SMALL, Display, text_width

_FONT_SETTINGS = r"^font\.(?:family|sans-serif|serif|monospace)$|^pdf\.fonttype$"
_STYLE_LOCK = RLock()  # matplotlib's settings are global, so threads take turns to borrow them


@contextmanager
def house_style(salt: str = "tsrnn") -> Iterator[None]:
    """`salt` keeps the ids in one SVG apart from those in the next, and the same from run to run."""
    with _STYLE_LOCK:
        fonts = dict(matplotlib.rcParams.find_all(_FONT_SETTINGS).items())
        with matplotlib.style.context(["default", {**fonts, "svg.fonttype": "none", "svg.hashsalt": salt}]):
            yield


def main_display(review: Review, outlook: Outlook, series: np.ndarray | None = None) -> ForecastDisplay:
    """History, backtest and forecast, for `series` or else for all that are running."""
    series = outlook.series if series is None else series
    tested = None if review.folds.result is None else review.folds.result.rows
    display = forecast_display(review.model, review.actuals, series, outlook.rows, tested, outlook.how)
    if len(series) > 1 and review.has_paths:
        return with_bands(display, bounds_of_all(review, outlook, review.by_step, len(series)))
    return display


def _review_displays(review: Review) -> Iterator[Display]:
    """For each target, its forecast and then its backtest, with the verdict in a title."""
    for outlook in review.outlooks[:MAX_TARGETS]:
        display = main_display(review, outlook)
        accuracy = judgement(review, outlook)[0].evidence.removesuffix(".")
        if (tested := review.folds.of(outlook.series)) is None:
            yield replace(display, title=f"Forecast of {display.title}. {accuracy}")
        else:
            yield replace(display, title=f"Forecast of {display.title}")
            yield replace(backtest_display(tested, tested.rows, outlook.how), title=f"Held out: {accuracy}")


def write_picture(subject: Review | HeldOut, path: Path) -> None:
    """The charts of a review or a backtest, one above the other."""
    if isinstance(subject, Review):
        displays = list(_review_displays(subject))
    else:
        displays = [backtest_display(subject, rows) for rows in subject.by_target[:MAX_TARGETS]]
    with house_style():
        figure = Figure(figsize=(10, 0.4 + 3.3 * len(displays)), layout="constrained")
        for display, ax in zip(displays, figure.subplots(len(displays), squeeze=False).flat, strict=True):
            display.plot(ax)
        figure.savefig(path, dpi=150)


def draw_chart(figure: Figure, chart: Chart, left: float, bottom: float, width: float, height: float) -> None:
    """Fill that box, in inches, with the chart and its labels. This takes half the time of a layout engine."""
    inches = np.tile(figure.get_size_inches(), 2)
    ax = figure.add_axes(tuple((left + 0.55, bottom + 0.45, width - 0.7, height - 0.7) / inches))
    chart.draw(ax)
    labels = ax.yaxis.get_major_formatter().format_ticks(list(ax.get_yticks()))
    widest = max((text_width(line, SMALL) for label in labels for line in label.split("\n")), default=0)
    before, legend = widest + (0.36 if ax.get_ylabel() else 0.14), ax.get_legend()
    above = 0.08 + (legend.get_window_extent().height / figure.dpi if legend else 0)
    after = 0.22  # room for half of the last tick label
    ax.set_position(tuple((left + before, bottom + 0.45, width - before - after, height - 0.45 - above) / inches))
