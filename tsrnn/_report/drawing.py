"""Charts for files: drawn without pyplot, and the same whatever the user's matplotlib style."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock

import matplotlib.style
import numpy as np
from matplotlib.figure import Figure

from tsrnn._evaluation.source import last_step
from tsrnn._report.blocks import Chart
from tsrnn._report.evidence import Review
from tsrnn._report.outlook import Outlook
from tsrnn.plotting import ForecastDisplay
from tsrnn.plotting._style import SMALL, text_width

_STYLE_LOCK = RLock()  # matplotlib's settings are global, so threads take turns to borrow them


@contextmanager
def house_style(salt: str = "tsrnn") -> Iterator[None]:
    """`salt` keeps the ids in one SVG apart from those in the next, and the same from run to run."""
    with _STYLE_LOCK, matplotlib.style.context(["default", {"svg.fonttype": "none", "svg.hashsalt": salt}]):
        yield


def main_display(review: Review, outlook: Outlook, series: np.ndarray | None = None) -> ForecastDisplay:
    series = outlook.series if series is None else series
    tested = review.folds.rows_of(series)
    return ForecastDisplay._of(last_step(review.model), review.source, series, outlook.rows, tested)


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
