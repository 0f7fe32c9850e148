"""Forecasts of several series, side by side."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes

from tsrnn._evaluation.source import last_step
from tsrnn._limits import check_count
from tsrnn.plotting._forecast import ForecastDisplay, forecast_of
from tsrnn.plotting._selection import (
    choose,
)
from tsrnn.plotting._style import (
    new_axes,
)


@dataclass(eq=False, repr=False)
class PanelDisplay:
    """Small multiples: a forecast chart for each of several series.

    Parameters
    ----------
    displays : list of ForecastDisplay
        One for each chart.

    Attributes
    ----------
    axes_ : ndarray of Axes
        The axes of each display.
    figure_ : Figure
        The figure that holds them.

    Examples
    --------
    >>> from tsrnn import RNNForecaster, datasets
    >>> model = RNNForecaster(id_col=["state", "industry"], max_steps=50).fit(datasets.load_aus_retail())
    >>> display = PanelDisplay.from_estimator(model, series=6)
    """

    displays: Sequence[ForecastDisplay]

    @classmethod
    def from_estimator(
        cls, estimator: Any, *, horizon: int | None = None, future: Any = None, series: Any = 9, ax: Any = None
    ) -> Self:
        """Draw the largest series, if `series` is a count (at most 100), or those in a list of ids, tuples or dicts."""
        source, rows = forecast_of(estimator, horizon, future)
        panel = source.panel
        if isinstance(series, list):
            groups = [choose(panel, one) for one in series]
        else:
            sizes = rows["mean"].abs().groupby(rows["series"]).sum()
            groups = list(sizes.nlargest(check_count("series", series, 1, 100)).index.to_numpy()[:, None])
        displays = [ForecastDisplay._of(last_step(estimator), source, group, rows) for group in groups]
        shared = f"{panel.schema.targets[0]}, " if len(panel.schema.targets) == 1 else ""
        plain = [replace(one, events=None, legend=False, title=one.title.removeprefix(shared)) for one in displays]
        return cls(plain).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on a new figure, in the place of one `ax`, or on an array with an axes for each series."""
        n = len(self.displays)
        axes = self._grid(ax) if ax is None or isinstance(ax, Axes) else np.ravel(ax)
        if len(axes) < n:
            raise ValueError(f"There are {n} series to draw and only {len(axes)} axes.")
        for display, one in zip(self.displays, axes, strict=False):
            display.plot(one)
        self.axes_, self.figure_ = axes[:n], axes[0].figure
        return self

    def _grid(self, ax: Axes | None) -> np.ndarray:
        n = len(self.displays)
        columns = 2 if n == 4 else min(n, 3)
        rows = -(-n // columns)
        if ax is None:
            ax = new_axes((3.6 * columns, 2.3 * rows))
        ax.set_axis_off()
        cells = (ax.get_subplotspec() or ax.figure.add_gridspec()[0]).subgridspec(rows, columns)
        return np.array([ax.figure.add_subplot(cells[at]) for at in range(n)])
