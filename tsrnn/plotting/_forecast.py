"""Actual values, backtests and forecasts over time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from tsrnn._data.keys import find_keys
from tsrnn._evaluation.dataset import Actuals, fitted_actuals
from tsrnn._evaluation.estimators import answers_of, choose_season, gives_arrays, last_step, restricted, transform
from tsrnn._evaluation.rolling import HeldOut
from tsrnn._evaluation.rows import bounds_of, future_rows, levels_of, rows_of
from tsrnn._limits import check_count
from tsrnn._wording import clock_times
from tsrnn.plotting._selection import (
    backtest_path,
    choose,
    choose_newest,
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
    draw_marks,
    new_axes,
    set_title,
    time_axis,
    value_axis,
    width_of,
)

# The history beside a forecast is long enough to show its pattern, and short enough to leave the forecast readable.
_HORIZONS_SHOWN = 4
_SEASONS_SHOWN = 3
_MOST_SEASON_STEPS = 400
_FEWEST_STEPS = 30
_LEAD_IN = 10  # the fewest steps shown before a backtest's first cutoff
_MAX_CUTOFFS = 24  # more lines than this would hide the data
_MAX_PANELS = 100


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
        backtest: HeldOut | None = None,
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
            match, as by default in a panel, the total of those that are still running is drawn.
        backtest : Backtest, optional
            Adds the backtest's forecasts.
        ax : Axes, optional
            Where to draw. By default a new figure.
        """
        actuals, rows = _forecast_rows(estimator, horizon, future)
        tested = None if backtest is None else _on_grid(backtest, actuals)
        chosen = choose_newest(actuals.panel, series)
        display = forecast_display(estimator, actuals, chosen, rows, tested)
        if len(chosen) > 1 and gives_arrays(model := last_step(estimator)):
            answers = answers_of(restricted(model, np.isin(np.arange(len(actuals.panel.starts)), chosen)))
            totals = answers.totals(1, by=None, future=transform(estimator, future), horizon=horizon)
            display = with_bands(display, totals[bounds_of(totals)])
        return cls(**vars(display)).plot(ax)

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
    def from_backtest(cls, backtest: HeldOut, *, series: Any = None, ax: Axes | None = None) -> Self:
        """Draw one series or a total, chosen as in `ForecastDisplay`. Where folds overlap, the latest is drawn."""
        return cls(**vars(backtest_display(backtest, chosen_rows(backtest, series)))).plot(ax)

    def _draw(self, ax: Axes) -> None:
        _line(ax, self.history, color=INK, linewidth=1.1, label="Actual", zorder=2.1)
        _line(ax, self.forecast["forecast"], color=ORANGE, linewidth=1.7, label="Backtest")
        _bands(ax, self.forecast, ORANGE)
        for cutoff in self.cutoffs if len(self.cutoffs) <= _MAX_CUTOFFS else ():
            ax.axvline(cutoff, color=GREY, linewidth=0.8, zorder=1)
        _finish(ax, self.forecast.index, self.title, legend=True)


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
        actuals, rows = _forecast_rows(estimator, horizon, future)
        panel = actuals.panel
        if isinstance(series, list):
            groups = [choose(panel, one) for one in series]
        else:
            sizes = rows["mean"].abs().groupby(rows["series"]).sum()
            groups = list(sizes.nlargest(check_count("series", series, 1, _MAX_PANELS)).index.to_numpy()[:, None])
        displays = [forecast_display(estimator, actuals, group, rows) for group in groups]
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


def forecast_display(
    estimator: Any,
    actuals: Actuals,
    series: np.ndarray,
    rows: pd.DataFrame,
    tested: pd.DataFrame | None = None,
    how: str = "sum",
) -> ForecastDisplay:
    """The chart of some series. `rows` and `tested` are forecast and backtest rows, for these series and others."""
    rows = rows_of(rows, series)
    start, end = int(rows["position"].min()), int(rows["position"].max())
    seasons = min(_SEASONS_SHOWN * choose_season(last_step(estimator), actuals.panel), _MOST_SEASON_STEPS)
    first = start - max(_HORIZONS_SHOWN * (end + 1 - start), seasons, _FEWEST_STEPS)
    held_out = None
    if tested is not None and len(tested := rows_of(tested, series)):
        first = min(first, int(tested["position"].min()))
        held_out = backtest_path(actuals.clock, tested, how)
    history = history_path(actuals, series, first, start - 1, how)
    events = event_marks(estimator, actuals, series, start - len(history), end)
    ahead = events.index >= clock_times(actuals.clock, [start])[0] if len(events) else np.zeros(0, dtype=bool)
    in_lieu = np.array([name.endswith("(observed)") for name in events], dtype=bool)
    events = events.iloc[np.lexsort([~ahead, in_lieu])]  # the first get the room for a label
    path = forecast_path(actuals.clock, rows, how)
    return ForecastDisplay(history, path, held_out, events, describe(actuals.panel, series, how))


def with_bands(display: ForecastDisplay, bounds: pd.DataFrame) -> ForecastDisplay:
    """The chart of a total, with the bounds that `forecast_totals` gives for each of its steps."""
    steps = display.forecast["forecast"].dropna().index
    return replace(display, forecast=display.forecast.join(bounds.set_axis(steps)))


def backtest_display(backtest: HeldOut, rows: pd.DataFrame, how: str = "sum") -> BacktestDisplay:
    """The chart of some of a backtest's rows."""
    actuals, tested = backtest.actuals, rows["series"].unique()
    path = backtest_path(actuals.clock, rows, how)
    cutoffs = np.unique(rows["position"] - rows["lead"])
    before = history_path(actuals, tested, cutoffs[0] - max(backtest.horizon, _LEAD_IN), rows["position"].max(), how)
    history = path["actual"].combine_first(before)  # a total holds the same series as its forecast
    return BacktestDisplay(history, path, clock_times(actuals.clock, cutoffs), describe(actuals.panel, tested, how))


def _forecast_rows(estimator: Any, horizon: int | None, future: Any) -> tuple[Actuals, pd.DataFrame]:
    actuals = fitted_actuals(estimator)
    steps = last_step(estimator).horizon_ if horizon is None else horizon
    return actuals, future_rows(estimator, actuals, steps, future)


def _on_grid(backtest: HeldOut, actuals: Actuals) -> pd.DataFrame:
    """The backtest's rows, numbered as in `actuals`, which may hold other series or start at another time."""
    rows, keys = backtest.rows, actuals.panel.keys
    series = find_keys(backtest.actuals.panel.keys.set_axis(keys.columns, axis=1), keys)
    times = backtest.actuals.clock.times(rows["position"].to_numpy())
    return rows.assign(series=series[rows["series"]], position=actuals.clock.positions(times))


def _line(ax: Axes, values: pd.Series, **style: Any) -> None:
    """A value with a blank on both sides gets a dot, or it would not show."""
    seen = np.pad(values.notna().to_numpy(), 1)
    alone = seen[1:-1] & ~seen[:-2] & ~seen[2:]
    dots: dict[str, Any] = {"marker": "o", "markersize": 3.5, "markevery": alone} if alone.any() else {}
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
