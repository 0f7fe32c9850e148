"""New rows and unusual past values as frames, each beside the forecast that the model had for it."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tsrnn._data.frames import check_size, result_frame
from tsrnn._data.future import read_asked
from tsrnn._data.history import History
from tsrnn._data.keys import find_keys
from tsrnn._data.panel import Panel, first_true, ranges
from tsrnn._data.reading import updated
from tsrnn._data.tables import read_input
from tsrnn._planning.alerts import anomalies, severities
from tsrnn._planning.forecaster import Forecaster, Windows


def monitor(forecaster: Forecaster, X: Any, y: Any, bounds: Mapping[str, float], overlap: str) -> pd.DataFrame:
    """Rows after the history get the forecast from its end, and rows inside it that of one step before."""
    old = forecaster.history
    new = updated(old, X, y, overlap)
    moved = find_keys(old.panel.keys, new.panel.keys)  # the new number of each old series
    firsts, earliest = np.full((2, len(new.live)), np.iinfo(np.int64).max)
    firsts[moved[old.series]] = old.firsts[old.series]
    begun = old.panel.starts + first_true(~np.isnan(old.panel.values), old.panel) + 1
    earliest[moved[old.series]] = np.maximum(begun, old.earliest)[old.series]
    series, positions = _given(old, new, X, y, firsts)
    rows = Windows(new.panel, series, positions - new.panel.starts[series])
    actual = rows.values(np.arange(1))[:, 0]
    columns = {name: np.full(len(actual), np.nan) for name in ("forecast", "mean", *bounds, "severity")}
    panel = _as_known(old, new.panel, moved)
    inside = np.flatnonzero((positions >= earliest[series]) & (positions < firsts[series]))
    fitted = rows.take(inside)._replace(panel=panel)
    _judge(forecaster.of_the_past(), fitted, np.arange(len(inside)), 0 * inside, inside, actual, bounds, columns)
    later = np.flatnonzero(positions >= firsts[series])
    asked, which = np.unique(series[later], return_inverse=True)
    ahead = Windows(panel, asked, firsts[asked] - panel.starts[asked])
    _judge(forecaster, ahead, which, positions[later] - firsts[series[later]], later, actual, bounds, columns)
    alert = columns.pop("severity") > 1
    return _frame(new, rows, columns, actual).assign(alert=alert)


def anomaly_frame(forecaster: Forecaster, bounds: Mapping[str, float]) -> pd.DataFrame:
    windows, actual = anomalies(forecaster)
    point, mean, quantiles = forecaster.of_the_past().forecast(windows, 1, [*bounds.values()])
    columns = {"forecast": point[:, 0], "mean": mean[:, 0]} | dict(zip(bounds, quantiles[:, 0].T, strict=True))
    return _frame(forecaster.history, windows, columns, actual)


def _given(old: History, new: History, X: Any, y: Any, firsts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The series and position of each value that the rows hold. Where absent rows are zeros, those count too."""
    panel, width = new.panel, new.layout.width
    rows = read_asked(old.layout.named(read_input(X, y, flat=y is None)), new, "The data", int(old.firsts[0]))
    series = (rows.ids[:, None] * width + np.arange(width)).ravel()
    within = np.repeat(rows.positions, width) - panel.starts[series]
    given = np.zeros(len(panel.values), bool)
    given[(panel.offsets[series] + within)[(within >= 0) & (within < panel.lengths[series])]] = True
    begin = np.minimum(firsts, panel.ends) - panel.starts
    given[ranges(panel.offsets[:-1] + begin, panel.lengths - begin)] = True
    places = np.flatnonzero(given & ~np.isnan(panel.values))
    series = np.searchsorted(panel.offsets, places, "right") - 1
    return series, places - panel.offsets[series] + panel.starts[series]


def _as_known(old: History, panel: Panel, moved: np.ndarray) -> Panel:
    """`panel`, with the history as it stood before the new rows corrected any of it."""
    before, values, past = ranges(old.panel.offsets[:-1], old.origins), panel.values.copy(), panel.past.copy()
    values[ranges(panel.offsets[moved], old.firsts - panel.starts[moved])] = np.nan
    places = ranges(panel.offsets[moved] + old.panel.starts - panel.starts[moved], old.origins)
    values[places], past[places] = old.panel.values[before], old.panel.past[before]
    return replace(panel, values=values, past=past)


def _judge(
    forecaster: Forecaster,
    windows: Windows,
    which: np.ndarray,
    leads: np.ndarray,
    rows: np.ndarray,
    actual: np.ndarray,
    bounds: Mapping[str, float],
    columns: dict[str, np.ndarray],
) -> None:
    """Fill in some `rows` of the columns, from step `leads` of window `which`."""
    if not len(rows):
        return
    horizon = int(leads.max()) + 1
    check_size(len(windows.series), horizon)
    point, mean, quantiles = forecaster.forecast(windows, horizon, [*bounds.values()])
    values = np.full(point.shape, np.nan)
    values[which, leads] = actual[rows]
    found = [point, mean, *np.moveaxis(quantiles, -1, 0), severities(forecaster, windows, values)]
    for column, result in zip(columns.values(), found, strict=True):
        column[rows] = result[which, leads]


def _frame(history: History, rows: Windows, forecasts: Mapping[str, np.ndarray], actual: np.ndarray) -> pd.DataFrame:
    results: dict[Hashable, np.ndarray] = dict(forecasts.items())
    results |= {"actual": actual, "error": actual - forecasts["forecast"]}
    return result_frame(history.layout, history.panel.keys, rows.series, rows.firsts, results)
