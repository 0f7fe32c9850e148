"""Totals over periods and over series, with their ranges. Axes: S series, G groups, N periods."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tsrnn._data.frames import check_size
from tsrnn._data.history import FROM_THE_START, History
from tsrnn._data.panel import TARGET, ranges, still_running
from tsrnn._data.roles import as_list
from tsrnn._data.tables import listed
from tsrnn._errors import DataError
from tsrnn._planning.budgets import read_budgets
from tsrnn._planning.dependence import Dependence
from tsrnn._planning.forecaster import Forecaster, Windows
from tsrnn._planning.paths import Simulation, quantiles_of
from tsrnn._planning.periods import Periods, find_periods


@dataclass(frozen=True, eq=False)
class Grouping:
    """Which total each series of the history goes into."""

    keys: pd.DataFrame  # (G rows)
    groups: np.ndarray  # (S,), or -1
    windows: Windows  # of the series that are forecast, by group
    firsts: np.ndarray  # (G,) the grid position from which each group's horizon counts


def forecast_totals(
    forecaster: Forecaster,
    dependence: Dependence,
    windows: Windows,
    *,
    horizon: int,
    period: Any,
    by: Any,
    quantiles: Mapping[str, float],
    exceed: Any,
    random_state: Any,
) -> pd.DataFrame:
    """`windows` are those of the series' ends, and `quantiles` has the level of each column to add."""
    history = forecaster.history
    grouping = _grouping(history, windows, by, horizon)
    periods = find_periods(period, history.layout.clock, grouping.firsts, horizon)
    budgets = None if exceed is None else read_budgets(exceed, history.layout, grouping.keys, periods)
    past, under_way = _booked(forecaster, grouping, periods)
    simulation = Simulation(forecaster, dependence, grouping.windows, horizon, random_state)
    levels, needed = np.array([0.5, *quantiles.values()]), None if budgets is None else budgets - past
    mean, values, chance = _still_to_come(simulation, grouping, periods, levels, needed)
    mean, values = past + mean, past[..., None] + values
    point = mean if forecaster.model.settings.point == "mean" else values[..., 0]
    columns = {"actual": past + under_way, "forecast": point, "mean": mean}
    columns |= {name: values[..., at] for at, name in enumerate(quantiles, 1)}
    if budgets is not None:
        columns["p_exceed"] = np.where(np.isnan(budgets), np.nan, chance)
    is_running = np.isin(np.arange(len(past)), grouping.groups[grouping.windows.series])
    kept = (periods.starts < periods.stops) & (is_running[:, None] | (past != 0))
    return _frame(history, grouping.keys, periods, kept, columns)


def _still_to_come(
    simulation: Simulation, grouping: Grouping, periods: Periods, levels: np.ndarray, needed: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For the steps of each total that are forecast: their mean, quantiles, and chance of passing what is `needed`."""
    groups, firsts = grouping.groups[grouping.windows.series], grouping.windows.firsts[:, None]
    begin, end = (np.maximum(edge[groups] - firsts, 0) for edge in (periods.starts, periods.stops))
    steps = max(int(end.max()), 1)
    check_size(len(groups), steps)
    mean, values = np.zeros(periods.starts.shape), np.zeros((*periods.starts.shape, len(levels)))
    chance = np.zeros_like(mean) if needed is None else (needed < 0) * 1.0
    for at, paths, means in replace(simulation, steps=steps).sums(groups, begin, end):
        mean[at], values[at] = means, quantiles_of(paths, levels)
        if needed is not None:
            chance[at] = (paths > needed[at, :, None]).mean(axis=-1)
    return mean, values, chance


def _grouping(history: History, windows: Windows, by: Any, horizon: int) -> Grouping:
    """Series that have ended add only their past to a total of several. Late ones are forecast further."""
    panel = history.panel
    groups = np.full(len(panel.starts), -1)
    if isinstance(by, str) and by == "series":
        groups[windows.series] = np.arange(len(windows.series))
        keys = panel.keys if len(windows.series) == len(groups) else panel.keys.iloc[windows.series]
        return Grouping(keys, groups, windows, windows.firsts)
    if np.ptp(windows.firsts):
        windows = windows.take(still_running(panel, windows.series, horizon))
    labels = _labels(history, [] if by is None else as_list(by))
    codes = np.zeros(len(labels), np.int64)
    if labels.shape[1] and len(labels) > 1:
        codes = labels.groupby(list(labels.columns), dropna=False).ngroup().to_numpy()
    examples = np.unique(codes, return_index=True)[1]
    windows = windows.take(np.argsort(codes[windows.series], kind="stable"))
    return Grouping(labels.iloc[examples], codes, windows, np.full(len(examples), windows.firsts.max()))


def _labels(history: History, names: list[Hashable]) -> pd.DataFrame:
    """Each series' value of some id or static columns. Several targets are never added to each other."""
    panel, static = history.panel, history.layout.columns.static
    columns: dict[Hashable, Any] = {}
    for name in [*names, *([TARGET] if history.layout.width > 1 else [])]:
        if name in panel.keys.columns:
            columns[name] = panel.keys[name]
        elif name in static:
            columns[name] = history.static[name]
        else:
            choices = listed(dict.fromkeys(["series", None, *panel.keys.columns, *static]), 20)
            raise ValueError(
                f"Totals cannot be taken by {name!r}. Choose from {choices}, or fit with it in static_covariates."
            )
    return pd.DataFrame(columns, index=panel.keys.index)


def _booked(forecaster: Forecaster, grouping: Grouping, periods: Periods) -> tuple[np.ndarray, np.ndarray]:
    """(G, N): the sum of each period's values so far, and what is booked in a step that is itself under way."""
    history, (past, under_way) = forecaster.history, np.zeros((2, *periods.starts.shape))
    panel, series = history.panel, np.flatnonzero(grouping.groups >= 0)
    groups, firsts = grouping.groups[series], history.firsts[series, None]
    starts, stops = periods.starts[groups], periods.stops[groups]
    which, period = np.nonzero((starts < firsts) & (starts < stops))
    chosen = series[which]
    begin = starts[which, period] - panel.starts[chosen]
    if (forgotten := (begin < 0) & (history.earliest[chosen] > FROM_THE_START)).any():
        clock, at = history.layout.clock, forgotten.argmax()
        raise DataError(
            f"The period under way began on {clock.show(starts[which[at], period[at]])}, but a loaded model keeps only "
            f"recent history, here from {clock.show(panel.starts[chosen[at]])}. Add the earlier rows with update()."
        )
    begin = np.maximum(begin, 0)
    lengths = np.maximum(np.minimum(stops[which, period] - panel.starts[chosen], history.origins[chosen]) - begin, 0)
    values = np.nan_to_num(panel.values[ranges(panel.offsets[chosen] + begin, lengths)], copy=False)
    totals = np.repeat(groups[which] * past.shape[1] + period, lengths)
    past += np.bincount(totals, values, past.size).reshape(past.shape)
    if (booked := forecaster.booked) is not None:
        which, period = np.nonzero((firsts == booked.position) & (starts <= firsts) & (firsts < stops))
        np.add.at(under_way, (groups[which], period), booked.amounts[series[which]])
    return past, under_way


def _frame(
    history: History, keys: pd.DataFrame, periods: Periods, kept: np.ndarray, results: dict[str, np.ndarray]
) -> pd.DataFrame:
    clock = history.layout.clock
    columns: dict[Hashable, Any] = {} if periods.labels is None else {"period": periods.labels[kept]}
    columns |= {"start": clock.labels(periods.starts[kept]), "end": clock.labels(periods.stops[kept] - 1)}
    columns |= {name: result[kept] for name, result in results.items()}
    if clash := [name for name in keys.columns if name in columns]:
        raise DataError(f"The result has a column {clash[0]!r} of its own. Rename that id or static column.")
    groups = np.nonzero(kept)[0]
    return pd.DataFrame({name: column.take(groups).reset_index(drop=True) for name, column in keys.items()} | columns)
