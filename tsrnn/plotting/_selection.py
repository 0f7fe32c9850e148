"""Choosing series, and turning their values into lines over time."""

from typing import Any

import numpy as np
import pandas as pd

from tsrnn._data.clock import Clock
from tsrnn._data.events import read_events
from tsrnn._data.holidays import public_holidays
from tsrnn._data.panel import TARGET, Panel
from tsrnn._errors import DataError
from tsrnn._evaluation.dataset import Actuals
from tsrnn._evaluation.estimators import last_step
from tsrnn._evaluation.rolling import HeldOut
from tsrnn._evaluation.rows import bounds_of, rows_of
from tsrnn._wording import clock_times, count, series_names, target_name


def choose(panel: Panel, series: Any) -> np.ndarray:
    """The series that match an id, a tuple of ids or a dict by column. Without a target, those of the first."""
    keys, targets = panel.keys, panel.schema.targets
    if not isinstance(series, dict):
        values = () if series is None else series if isinstance(series, tuple) else (series,)
        series = dict(zip([*keys.columns, *["series"] * len(values)], values, strict=False))
    if unknown := [name for name in series if name not in keys.columns]:
        raise DataError(f"{unknown[0]!r} does not tell series apart here. The columns that do are {list(keys)}.")
    matches = np.ones(len(keys), dtype=bool)
    for name, value in (({TARGET: targets[0]} if len(targets) > 1 else {}) | series).items():
        matches &= (keys[name] == value).to_numpy(dtype=bool)
    if not matches.any():
        raise DataError(f"No series matches {series}. The first is {keys.iloc[0].to_dict()}.")
    return np.flatnonzero(matches)


def choose_newest(panel: Panel, series: Any) -> np.ndarray:
    """Of the series that match, those that end last, so that their forecasts cover the same times."""
    chosen = choose(panel, series)
    return chosen[panel.ends[chosen] == panel.ends[chosen].max()]


def chosen_rows(backtest: HeldOut, series: Any) -> pd.DataFrame:
    rows = rows_of(backtest.rows, choose(backtest.actuals.panel, series))
    if rows.empty:
        raise DataError(f"The backtest has no rows for {series!r}: it lacks values before or after each cutoff.")
    return rows


def describe(panel: Panel, series: np.ndarray, how: str) -> str:
    """The title of a chart."""
    target = target_name(panel, series[0])
    if len(series) > 1:
        return f"{target}, {'total' if how == 'sum' else 'average'} of {count(len(series), 'series')}"
    return f"{target}, {series_names(panel, series)[0]}" if panel.schema.id_columns else target


def history_path(actuals: Actuals, series: np.ndarray, first: int, last: int, how: str) -> pd.Series:
    """The sum or mean of those series from `first`, or their start if later, to `last`; blank where all are."""
    chosen = actuals.panel.select(series)
    first = min(max(first, chosen.starts.min()), last)
    values = chosen.sliced(first - chosen.starts, last + 1 - chosen.starts).values.reshape(len(series), -1)
    seen = np.count_nonzero(~np.isnan(values), axis=0)
    totals = np.nansum(values, axis=0) / np.where(seen > 0, seen if how == "mean" else 1, np.nan)
    return pd.Series(totals, clock_times(actuals.clock, np.arange(first, last + 1)))


def forecast_path(clock: Clock, rows: pd.DataFrame, how: str) -> pd.DataFrame:
    """One series' forecast with its bounds, or the sum or mean of the means of several, as bounds do not add up."""
    extras = [name for name in ("actual", "seasonal_naive") if name in rows.columns]
    if rows["series"].nunique() == 1:
        path = rows.set_index("position")[["forecast", *bounds_of(rows), *extras]]
    else:
        path = rows.groupby("position")[["mean", *extras]].agg(how).rename(columns={"mean": "forecast"})
    positions = np.arange(path.index.min(), path.index.max() + 1)
    return path.reindex(positions).set_axis(clock_times(clock, positions))


def backtest_path(clock: Clock, rows: pd.DataFrame, how: str = "sum") -> pd.DataFrame:
    """Where folds overlap, each time gets its latest forecast."""
    return forecast_path(clock, rows[rows["fold"] == rows.groupby("position")["fold"].transform("max")], how)


def event_marks(estimator: Any, actuals: Actuals, series: np.ndarray, first: int, last: int) -> pd.Series:
    """Names of the model's events, then its holidays, indexed by the time of each step that they fall in."""
    model = last_step(estimator)
    panel, calendar = actuals.panel, actuals.panel.calendar
    frames = []
    if not calendar.dated:
        return pd.Series(dtype=object)
    positions = np.arange(first, last + 1)
    starts, ends = calendar.spans(positions)
    if getattr(model, "events", None) is not None:
        events = read_events(model.events, panel.schema.id_columns)
        for name in events.columns[2:]:
            ids = panel.keys[name].iloc[series]
            events = events[events[name].isna() | events[name].isin(ids) | events[name].isin(ids.astype(str))]
        frames.append(events[["event", "date"]])
    if getattr(model, "country", None) and calendar.step_days < 8:  # longer steps nearly all hold a holiday
        frames.append(public_holidays(model.country, pd.Timestamp(starts[0]).year, pd.Timestamp(ends[-1]).year))
    if not frames:
        return pd.Series(dtype=object)
    marks = pd.concat(frames).drop_duplicates()
    days = marks["date"].to_numpy("datetime64[s]")
    at = np.searchsorted(ends, days, side="right")
    shown = (at < len(positions)) & (days + np.timedelta64(1, "D") > starts[0])
    return pd.Series(marks["event"].to_numpy()[shown], clock_times(actuals.clock, positions[at[shown]]))
