"""How a backtest's forecasts missed: overall, by lead time, against their intervals, and over time."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from tsrnn._evaluation.rolling import HeldOut
from tsrnn._evaluation.rows import levels_of
from tsrnn._evaluation.scores import are_means, suited_errors
from tsrnn._wording import percent, short_numbers, step_name
from tsrnn.plotting._selection import backtest_path, chosen_rows
from tsrnn.plotting._style import (
    BLUE,
    GREY,
    GRID,
    INK,
    ORANGE,
    SKY,
    SMALL,
    Display,
    add_legend,
    step_axis,
    time_axis,
    value_axis,
)

MAX_POINTS = 1_000  # more would only darken the cloud, and swell a report
_MOST_STEMS = 400  # past this, the stems of residuals would touch, so a line joins them
_FEWEST_LAGS = 14  # of an autocorrelation, which otherwise shows two seasons
_MOST_LAGS = 200  # bars that can still be told apart


@dataclass(eq=False, repr=False)
class ScatterDisplay(Display):
    """Predicted against actual values. A perfect forecast lies on the diagonal.

    Parameters
    ----------
    actual, predicted : ndarray
        A pair for each point. Of more than 1,000, a fixed random sample is drawn.

    Examples
    --------
    >>> display = ScatterDisplay([10, 20, 30], [12, 19, 27]).plot()
    """

    actual: np.ndarray
    predicted: np.ndarray

    @classmethod
    def from_backtest(cls, backtest: HeldOut, *, series: Any = None, ax: Axes | None = None) -> Self:
        """Draw the rows of `series` (by default, all series of the first target)."""
        rows = chosen_rows(backtest, series)
        return cls(rows["actual"].to_numpy(), rows["forecast"].to_numpy()).plot(ax)

    def _draw(self, ax: Axes) -> None:
        points = np.column_stack([self.actual, self.predicted])
        if len(points) > MAX_POINTS:
            points = points[np.random.default_rng(0).choice(len(points), MAX_POINTS, replace=False)]
        ends = [np.nanmin(points), np.nanmax(points)]
        ax.plot(ends, ends, color=GREY, linewidth=1, linestyle="--", label="Perfect forecast")
        ax.plot(*points.T, "o", color=BLUE, markersize=4, markeredgewidth=0, alpha=0.6 if len(points) < 300 else 0.35)
        ax.set(xlabel="Actual", ylabel="Forecast")
        value_axis(ax.xaxis)
        value_axis(ax.yaxis)
        if max(map(len, short_numbers(list(ticks := ax.get_xticks())))) > 7:  # such labels would collide
            ax.set_xticks([ticks[len(ticks) // 2]], [short_numbers(list(ticks))[len(ticks) // 2]])
        add_legend(ax)


@dataclass(eq=False, repr=False)
class LeadTimeDisplay(Display):
    """The error against how far ahead the forecast looked, beside seasonal naive: MAE for medians, RMSE for means.

    Parameters
    ----------
    errors : DataFrame
        Indexed by lead time, with the columns `forecast` and `seasonal_naive`.
    unit : str, default "step"
        What one step is called.
    measure : str, default "Mean absolute error"
        The label of the errors.

    Examples
    --------
    >>> errors = pd.DataFrame({"forecast": [3, 4], "seasonal_naive": [5, 5]}, index=[1, 2])
    >>> display = LeadTimeDisplay(errors, "day").plot()
    """

    errors: pd.DataFrame
    unit: str = "step"
    measure: str = "Mean absolute error"

    @classmethod
    def from_backtest(cls, backtest: HeldOut, *, series: Any = None, ax: Axes | None = None) -> Self:
        """Draw the errors of `series` (by default, all series of the first target)."""
        rows = chosen_rows(backtest, series)
        errors = suited_errors(rows, "lead").rename(columns={"rival": "seasonal_naive"})
        measure = "Root mean squared error" if are_means(rows) else cls.measure
        return cls(errors, step_name(backtest.actuals.panel.calendar), measure).plot(ax)

    def _draw(self, ax: Axes) -> None:
        dots: dict[str, Any] = {"marker": "o" if len(self.errors) <= 14 else None, "markersize": 3.5}
        ax.plot(self.errors["forecast"], color=BLUE, linewidth=1.8, label="Model", zorder=3, **dots)
        ax.plot(self.errors["seasonal_naive"], color=GREY, linewidth=1.4, linestyle="--", label="Naive guess", **dots)
        ax.set(xlabel=f"{self.unit.capitalize()}s ahead", ylabel=self.measure)
        ax.set_ylim(0, 1.08 * self.errors.to_numpy().max() or 1)
        step_axis(ax.xaxis)
        value_axis(ax.yaxis)
        add_legend(ax)


@dataclass(eq=False, repr=False)
class CalibrationDisplay(Display):
    """The shares of actual values below, inside and above each interval, against the shares it promised.

    Parameters
    ----------
    shares : DataFrame
        Indexed by level in percent, with the columns `below`, `inside` and `above`.

    Examples
    --------
    >>> shares = pd.DataFrame({"below": [0.12], "inside": [0.79], "above": [0.09]}, index=[80])
    >>> display = CalibrationDisplay(shares).plot()
    """

    shares: pd.DataFrame

    @classmethod
    def from_backtest(cls, backtest: HeldOut, *, series: Any = None, ax: Axes | None = None) -> Self:
        """Draw a bar for each level of the backtest, over `series` (by default, all series of the first target)."""
        rows = chosen_rows(backtest, series)
        levels = levels_of(rows)
        if not levels:
            raise ValueError("This backtest has no intervals to check: it needs a model that gives them, and level=.")
        below = np.array([(rows["actual"] < rows[f"lower_{level}"]).mean() for level in levels])
        above = np.array([(rows["actual"] > rows[f"upper_{level}"]).mean() for level in levels])
        shares = {"below": below, "inside": 1 - below - above, "above": above}
        return cls(pd.DataFrame(shares, index=[float(level) for level in levels])).plot(ax)

    def _draw(self, ax: Axes) -> None:
        shares, places = self.shares, np.arange(len(self.shares))
        lefts, handles = shares.cumsum(axis=1) - shares, []
        for side, colour in (("below", ORANGE), ("inside", BLUE), ("above", SKY)):
            bars = ax.barh(places, shares[side], 0.42, lefts[side], color=colour, label=side.capitalize())
            handles.append(bars)
        for place, share in zip(places, shares["inside"], strict=True):
            ax.text(0.5, place - 0.25, f"{percent(share)} inside", ha="center", va="bottom", color=INK, size=SMALL)
        tails = (1 - shares.index.to_numpy() / 100) / 2
        middles = np.tile(places, 2)
        marks = ax.vlines([*tails, *(1 - tails)], middles - 0.29, middles + 0.29, color=INK, label="Promised")
        ax.set_yticks(places, [f"{level:g}%\nrange" for level in shares.index])
        ax.set(xlim=(0, 1), ylim=(len(shares) - 0.5, -0.6), xlabel="Share of actual values")
        ax.xaxis.set_major_formatter(PercentFormatter(1))
        ax.grid(False)
        add_legend(ax, [*handles, marks])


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
    def from_backtest(cls, backtest: HeldOut, *, series: Any = None, ax: Axes | None = None) -> Self:
        """Draw the residuals of `series`, or of their total. Where folds overlap, the latest counts."""
        return cls(_residuals(backtest, series)).plot(ax)

    def _draw(self, ax: Axes) -> None:
        times, values = self.residuals.index, self.residuals.to_numpy()
        ax.axhline(0, color=GREY, linewidth=1)
        if len(values) > _MOST_STEMS:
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
    def from_backtest(cls, backtest: HeldOut, *, series: Any = None, ax: Axes | None = None) -> Self:
        """Draw the autocorrelation of the residuals of `series`, or of their total."""
        residuals = _residuals(backtest, series)
        centred = (residuals - residuals.mean()).fillna(0).to_numpy()
        lags = np.arange(1, min(max(2 * backtest.season_length, _FEWEST_LAGS), len(centred) // 2, _MOST_LAGS) + 1)
        products = np.array([centred[lag:] @ centred[:-lag] for lag in lags], dtype=float)
        correlations = pd.Series(products / (centred @ centred or 1), lags)
        return cls(correlations, int(residuals.count()), step_name(backtest.actuals.panel.calendar)).plot(ax)

    def _draw(self, ax: Axes) -> None:
        chance = 1.96 / np.sqrt(self.n_residuals)
        ax.axhspan(-chance, chance, color=GRID, linewidth=0, label="Could be chance")
        ax.axhline(0, color=GREY, linewidth=1)
        ax.bar(self.correlations.index, self.correlations, 0.55, color=BLUE)
        ax.set(xlabel=f"{self.unit.capitalize()}s apart", ylabel="Correlation of residuals", ylim=(-1, 1))
        step_axis(ax.xaxis)
        value_axis(ax.yaxis, 4)
        add_legend(ax)


def _residuals(backtest: HeldOut, series: Any) -> pd.Series:
    path = backtest_path(backtest.actuals.clock, chosen_rows(backtest, series))
    return path["actual"] - path["forecast"]
