"""What a backtest's forecasts missed, and whether the misses follow a pattern."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from tsrnn._evaluation.result import Backtest
from tsrnn._wording import step_name
from tsrnn.plotting._selection import backtest_path, chosen_rows
from tsrnn.plotting._style import BLUE, GREY, GRID, Display, add_legend, step_axis, time_axis, value_axis


@dataclass(eq=False, repr=False)
class ResidualDisplay(Display):
    """Actual minus forecast, over time.

    Parameters
    ----------
    residuals : Series
        Indexed by time.

    Examples
    --------
    >>> display = ResidualDisplay(pd.Series([2.0, -1.0, 0.5], pd.date_range("2025-01-01", periods=3))).plot()
    """

    residuals: pd.Series

    @classmethod
    def from_backtest(cls, backtest: Backtest, *, series: Any = None, ax: Axes | None = None) -> Self:
        """Draw the residuals of `series`, or of their total. Where folds overlap, the latest counts."""
        return cls(_residuals(backtest, series)).plot(ax)

    def _draw(self, ax: Axes) -> None:
        times, values = self.residuals.index, self.residuals.to_numpy()
        ax.axhline(0, color=GREY, linewidth=1)
        if len(values) > 400:
            ax.plot(times, values, color=BLUE, linewidth=0.7)
        else:
            ax.vlines(times, 0, values, color=BLUE, linewidth=np.clip(150 / len(values), 0.6, 5))
        ax.set_ylabel("Actual minus forecast")
        value_axis(ax.yaxis)
        time_axis(ax, times)


@dataclass(eq=False, repr=False)
class AutocorrelationDisplay(Display):
    """How much each residual resembles those before it.

    Forecasts made together miss together, so short lags are often high. A peak at the season is a missed pattern.

    Parameters
    ----------
    correlations : Series
        Indexed by lag, from 1.
    n_residuals : int
        Sets the band that holds 95% of the correlations of pure noise.
    unit : str, default "step"
        What one step is called.

    Examples
    --------
    >>> display = AutocorrelationDisplay(pd.Series([0.4, 0.1, -0.05], [1, 2, 3]), n_residuals=84).plot()
    """

    correlations: pd.Series
    n_residuals: int
    unit: str = "step"

    @classmethod
    def from_backtest(cls, backtest: Backtest, *, series: Any = None, ax: Axes | None = None) -> Self:
        """Draw the autocorrelation of the residuals of `series`, or of their total."""
        residuals = _residuals(backtest, series)
        centred = (residuals - residuals.mean()).fillna(0).to_numpy()
        lags = np.arange(1, min(max(2 * backtest.season_length, 14), len(centred) // 2, 200) + 1)
        products = np.array([centred[lag:] @ centred[:-lag] for lag in lags], dtype=float)
        correlations = pd.Series(products / (centred @ centred or 1), lags)
        return cls(correlations, int(residuals.count()), step_name(backtest._panel.calendar)).plot(ax)

    def _draw(self, ax: Axes) -> None:
        chance = 1.96 / np.sqrt(self.n_residuals)
        ax.axhspan(-chance, chance, color=GRID, linewidth=0, label="Could be chance")
        ax.axhline(0, color=GREY, linewidth=1)
        ax.bar(self.correlations.index, self.correlations, 0.55, color=BLUE)
        ax.set(xlabel=f"{self.unit.capitalize()}s apart", ylabel="Correlation of residuals", ylim=(-1, 1))
        step_axis(ax.xaxis)
        value_axis(ax.yaxis, 4)
        add_legend(ax)


def _residuals(backtest: Backtest, series: Any) -> pd.Series:
    path = backtest_path(backtest._source.clock, chosen_rows(backtest, series))
    return path["actual"] - path["forecast"]
