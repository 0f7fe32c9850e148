"""Actual values, backtests and forecasts over time."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from tsrnn._evaluation.future import future_rows
from tsrnn._evaluation.result import Backtest
from tsrnn._evaluation.rolling import choose_season
from tsrnn._evaluation.scores import levels_of
from tsrnn._evaluation.source import Source, fitted_source, last_step
from tsrnn._wording import clock_times
from tsrnn.plotting._marks import draw_marks
from tsrnn.plotting._selection import (
    backtest_path,
    choose,
    chosen_rows,
    describe,
    event_marks,
    forecast_path,
    history_path,
)
from tsrnn.plotting._style import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    Display,
    add_legend,
    set_title,
    time_axis,
    value_axis,
    width_of,
)


@dataclass(eq=False, repr=False)
class ForecastDisplay(Display):
    """The recent history, then the forecast with its bands.

    Parameters
    ----------
    history : Series
        Actual values, indexed by time.
    forecast : DataFrame
        Indexed by time, with `forecast` and any pairs of `lower_L` and `upper_L`.
    backtest : DataFrame, optional
        Like `forecast`, for a held-out part of the history.
    events : Series, optional
        Names to mark, indexed by time. Where labels would collide, the first get the room.
    title : str, optional
        The text above the chart.
    legend : bool, default True
        Whether to name the lines and bands.

    Examples
    --------
    >>> from tsrnn import RNNForecaster, datasets
    >>> model = RNNForecaster(horizon=28, target_col="rentals").fit(datasets.load_bike_rentals())
    >>> display = ForecastDisplay.from_estimator(model)
    """

    history: pd.Series
    forecast: pd.DataFrame
    backtest: pd.DataFrame | None = None
    events: pd.Series | None = None
    title: str = ""
    legend: bool = True
    _size = (9.0, 4.0)

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        horizon: int | None = None,
        future: Any = None,
        series: Any = None,
        backtest: Backtest | None = None,
        ax: Axes | None = None,
    ) -> Self:
        """Forecast with a fitted model and draw the result, with the model's holidays and events.

        Parameters
        ----------
        estimator : RNNForecaster or Pipeline
            The fitted model.
        horizon, future
            As for `RNNForecaster.forecast`.
        series : id, tuple or dict, optional
            Which series: `"north"`, `("north", "shoes")` or `{"store": "north", "target": "units"}`. Where several
            match, as by default in a panel, the total of those that are still running is drawn, without bands.
        backtest : Backtest, optional
            Adds the backtest's forecasts.
        ax : Axes, optional
            Where to draw. By default a new figure.
        """
        source, rows = forecast_of(estimator, horizon, future)
        panel = source.panel
        chosen = choose(panel, series)
        chosen = chosen[panel.ends[chosen] == panel.ends[chosen].max()]
        tested = None if backtest is None else _on_grid(backtest, source)
        return cls._of(last_step(estimator), source, chosen, rows, tested).plot(ax)

    @classmethod
    def _of(
        cls, model: Any, source: Source, series: np.ndarray, rows: pd.DataFrame, tested: pd.DataFrame | None = None
    ) -> Self:
        """`rows` and `tested` are forecast and backtest rows on the panel's grid, for these series and others."""
        panel, rows = source.panel, rows[np.isin(rows["series"], series)]
        start, end = int(rows["position"].min()), int(rows["position"].max())
        first = start - max(4 * (end + 1 - start), min(3 * choose_season(model, panel), 400), 30)
        held_out = None
        if tested is not None and len(tested := tested[np.isin(tested["series"], series)]):
            first, held_out = min(first, int(tested["position"].min())), backtest_path(source.clock, tested)
        history = history_path(source, series, first, start - 1)
        events = event_marks(model, source, series, start - len(history), end)
        ahead = events.index >= clock_times(source.clock, [start])[0] if len(events) else np.zeros(0, dtype=bool)
        in_lieu = np.array([name.endswith("(observed)") for name in events], dtype=bool)
        events = events.iloc[np.lexsort([~ahead, in_lieu])]
        return cls(history, forecast_path(source.clock, rows), held_out, events, describe(panel, series))

    def _draw(self, ax: Axes) -> None:
        _line(ax, self.history, color=INK, linewidth=1.1 if width_of(ax) > 5 else 0.9, label="Actual", zorder=2.1)
        if self.backtest is not None:
            _line(ax, self.backtest["forecast"], color=ORANGE, linewidth=1.5, label="Backtest")
        _line(ax, self.forecast["forecast"], color=BLUE, linewidth=1.8, label="Forecast")
        _bands(ax, self.forecast, BLUE)
        if len(self.history):
            ax.axvline(self.history.index[-1], color=GREY, linewidth=0.8, zorder=1)
        _finish(ax, self.forecast.index, self.title, self.legend)
        if self.events is not None and len(self.events):
            draw_marks(ax, self.events)


@dataclass(eq=False, repr=False)
class BacktestDisplay(Display):
    """Predicted against actual values over time, with the bands and the cutoffs.

    Parameters
    ----------
    history : Series
        Actual values, indexed by time.
    forecast : DataFrame
        Indexed by time, with `forecast` and any pairs of `lower_L` and `upper_L`.
    cutoffs : sequence of times, optional
        Each gets a vertical line, unless there are more than 24.
    title : str, optional
        The text above the chart.

    Examples
    --------
    >>> from tsrnn import RNNForecaster, backtest, datasets
    >>> result = backtest(RNNForecaster(target_col="rentals"), datasets.load_bike_rentals(), n_folds=1)
    >>> display = BacktestDisplay.from_backtest(result)
    """

    history: pd.Series
    forecast: pd.DataFrame
    cutoffs: Any = ()
    title: str = ""
    _size = (9.0, 4.0)

    @classmethod
    def from_backtest(cls, backtest: Backtest, *, series: Any = None, ax: Axes | None = None) -> Self:
        """Draw one series or a total, chosen as in `ForecastDisplay`. Where folds overlap, the latest is drawn."""
        return cls._of(backtest, chosen_rows(backtest, series)).plot(ax)

    @classmethod
    def _of(cls, backtest: Backtest, rows: pd.DataFrame) -> Self:
        source, panel = backtest._source, backtest._panel
        tested, path = rows["series"].unique(), backtest_path(source.clock, rows)
        cutoffs = np.unique(rows["position"] - rows["lead"])
        before = history_path(source, tested, cutoffs[0] - max(backtest.horizon, 10), rows["position"].max())
        history = path["actual"].combine_first(before)  # a total holds the same series as its forecast
        return cls(history, path, clock_times(source.clock, cutoffs), describe(panel, tested))

    def _draw(self, ax: Axes) -> None:
        _line(ax, self.history, color=INK, linewidth=1.1, label="Actual", zorder=2.1)
        _line(ax, self.forecast["forecast"], color=ORANGE, linewidth=1.7, label="Backtest")
        _bands(ax, self.forecast, ORANGE)
        for cutoff in self.cutoffs if len(self.cutoffs) <= 24 else ():
            ax.axvline(cutoff, color=GREY, linewidth=0.8, zorder=1)
        _finish(ax, self.forecast.index, self.title, legend=True)


def forecast_of(estimator: Any, horizon: int | None, future: Any) -> tuple[Source, pd.DataFrame]:
    source = fitted_source(estimator)
    steps = last_step(estimator).horizon_ if horizon is None else horizon
    return source, future_rows(estimator, source, steps, future)


def _on_grid(backtest: Backtest, source: Source) -> pd.DataFrame:
    """The backtest's rows, numbered as in `source`, which may hold other series or start at another time."""
    rows, ours = backtest._rows, source.panel.keys.columns
    series = source.find_series(backtest._panel.keys.set_axis(ours, axis=1))
    times = backtest._source.clock.times(rows["position"].to_numpy())
    return rows.assign(series=series[rows["series"]], position=source.clock.positions(times))


def _line(ax: Axes, values: pd.Series, **style: Any) -> None:
    """A value with a blank on both sides gets a dot, or it would not show."""
    seen = np.pad(values.notna().to_numpy(), 1)
    alone = seen[1:-1] & ~seen[:-2] & ~seen[2:]
    dots = {"marker": "o", "markersize": 3.5, "markevery": alone} if alone.any() else {}
    ax.plot(values.index, values.to_numpy(), **style, **dots)


def _bands(ax: Axes, path: pd.DataFrame, colour: str) -> None:
    levels = levels_of(path)
    for rank, level in enumerate(levels):
        lower, upper, alpha = path[f"lower_{level}"], path[f"upper_{level}"], 0.2 if rank == 0 else 0.1
        label = f"{level}% range" if rank == 0 or width_of(ax) > 5.5 else "_nolegend_"
        if len(path) == 1:
            ax.vlines(path.index, lower, upper, color=colour, alpha=alpha, linewidth=7, label=label)
        else:
            ax.fill_between(path.index, lower, upper, color=colour, alpha=alpha, linewidth=0, label=label)


def _finish(ax: Axes, times: pd.Index, title: str, legend: bool) -> None:
    value_axis(ax.yaxis, 5 if legend else 4)
    time_axis(ax, times)
    if legend:
        add_legend(ax)
    if title:
        set_title(ax, title, 10.5 if legend else 9)
