"""The targets of `exceed`, beside the totals that they are for."""

from collections.abc import Hashable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from tsrnn._data.clock import Clock
from tsrnn._data.history import Layout
from tsrnn._data.keys import find_keys
from tsrnn._data.panel import TARGET
from tsrnn._data.tables import listed, to_pandas
from tsrnn._errors import DataError
from tsrnn._planning.periods import Periods

_AMOUNTS = ("exceed", "budget", TARGET)  # the names that settle which of several numeric columns is meant


def read_budgets(exceed: Any, layout: Layout, keys: pd.DataFrame, periods: Periods) -> np.ndarray:
    """(G, N): the target of each group in `keys` and each period, or NaN. Rows that fall in one total are added up."""
    if isinstance(exceed, Real) and not isinstance(exceed, bool) and not np.isnan(float(exceed)):
        return np.full(periods.starts.shape, float(exceed))
    frame, keys = _as_frame(exceed, keys), keys.reset_index(drop=True)
    if layout.width > 1 and TARGET not in frame:
        frame = _by_target(frame, layout)
    ids = [name for name in keys.columns if name in frame]
    _refuse_other_groups(frame, layout, keys)
    time = _time_column(frame, layout, periods)
    amounts = frame[_amount_column(frame, layout, [*keys.columns, *layout.columns.ids, time])].to_numpy(float)
    if not ids and time is None and len(frame) > 1:
        raise DataError(
            f"exceed has no column that says which total each row is for. Add {listed([*keys.columns, 'start'])}."
        )
    codes = keys.groupby(ids, dropna=False, sort=False).ngroup().to_numpy() if ids else keys.index * 0
    given = pd.DataFrame({"code": find_keys(frame[ids], keys[ids].drop_duplicates()), "amount": amounts}).dropna()
    wanted = pd.DataFrame({"code": np.repeat(codes, periods.starts.shape[1])}).reset_index(names="total")
    if time is None:
        matched = wanted.merge(given)
    elif time == "period" and periods.labels is not None:
        matched = wanted.assign(label=periods.labels.ravel()).merge(given.assign(label=frame[time]))
    else:
        matched = _by_date(wanted, given, layout.clock.read(frame[time]), layout.clock, periods)
    if matched.empty:
        raise DataError("No row of exceed is for a total that is forecast. Check its dates and ids.")
    return matched.groupby("total")["amount"].sum().reindex(wanted["total"]).to_numpy().reshape(periods.starts.shape)


def _refuse_other_groups(frame: pd.DataFrame, layout: Layout, keys: pd.DataFrame) -> None:
    """The budgets of all regions, added up, would become that of each store."""
    others = [name for name in (*layout.columns.ids, *layout.columns.static) if name in frame and name not in keys]
    if others and (lacking := [name for name in keys if name not in frame]):
        raise DataError(
            f"exceed is by {listed(others)}, but the totals are by {listed(lacking)}. Take the totals by the "
            f"budget's columns, or add {listed(lacking)} to it."
        )


def _by_date(
    wanted: pd.DataFrame, given: pd.DataFrame, times: pd.Index, clock: Clock, periods: Periods
) -> pd.DataFrame:
    """A budget for each month serves only the totals that consist of its months, unless those are the user's own."""
    if periods.labels is not None or not _is_monthly(times):
        return _within_periods(wanted, given.assign(position=pd.Series(_positions(times, clock))), periods)
    which, months = times.tz_localize(None).to_period("M").factorize()
    begins, ends = (_positions(edge.to_timestamp(), clock) for edge in (months, months + 1))
    is_inside = (periods.starts.reshape(-1, 1) <= begins) & (ends <= periods.stops.reshape(-1, 1))  # totals, months
    is_whole = is_inside @ (ends - begins) == (periods.stops - periods.starts).ravel()
    matched = _within_periods(wanted, given.assign(position=pd.Series(begins[which])), periods)
    if len(matched) and not is_whole[matched["total"]].any():
        raise DataError(
            "exceed has an amount for each month, but no total consists of whole months that it covers. Pass "
            "period='MS', or give a budget for each total."
        )
    return matched[is_whole[matched["total"]]]


def _is_monthly(times: pd.Index) -> bool:
    if not isinstance(times, pd.DatetimeIndex) or not (times.is_month_start.all() or times.is_month_end.all()):
        return False
    return bool((np.diff(np.unique(12 * times.year + times.month)) == 1).any())


def _within_periods(wanted: pd.DataFrame, given: pd.DataFrame, periods: Periods) -> pd.DataFrame:
    wanted = wanted.assign(start=periods.starts.ravel(), stop=periods.stops.ravel())
    spans = wanted.loc[wanted["start"] < wanted["stop"], ["code", "start", "stop"]]
    distinct = spans.drop_duplicates(["start", "stop"])[["start", "stop"]]
    times = distinct.merge(given[["position"]].drop_duplicates(), how="cross").query("start <= position < stop")
    return given.merge(times).merge(wanted)


def _as_frame(exceed: Any, keys: pd.DataFrame) -> pd.DataFrame:
    frame = pd.Series(exceed) if isinstance(exceed, dict) else to_pandas(exceed)
    if not isinstance(frame, pd.Series | pd.DataFrame) or frame.empty:
        raise ValueError(f"exceed must be a number, or a frame of targets, not {exceed!r}.")
    if isinstance(frame, pd.Series):
        frame = frame.to_frame("exceed")
        if frame.index.names == [None] and keys.shape[1] == 1 and frame.index.isin(keys.iloc[:, 0]).any():
            frame = frame.rename_axis(index=keys.columns[0])
    if frame.index.names == [None] and frame.index.dtype.kind not in "iu":
        frame = frame.rename_axis(index="period")
    return frame.reset_index(drop=frame.index.names == [None])


def _by_target(frame: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """From a column of amounts for each target to a row for each."""
    if not (names := [name for name in layout.columns.targets if name in frame]):
        raise DataError(f"exceed must say which target each amount is for. Add the column {TARGET!r}.")
    return frame.melt(list(frame.columns.drop(names)), names, TARGET, "exceed")


def _time_column(frame: pd.DataFrame, layout: Layout, periods: Periods) -> Hashable | None:
    named = ["period"] * (periods.labels is not None) + ["start", layout.columns.time_label, "end", "period", "month"]
    dated = [name for name, dtype in frame.dtypes.items() if dtype.kind == "M" or isinstance(dtype, pd.PeriodDtype)]
    return next((name for name in (*named, *dated) if name in frame), None)


def _amount_column(frame: pd.DataFrame, layout: Layout, taken: list[Hashable]) -> Hashable:
    numeric = [name for name, dtype in frame.dtypes.items() if dtype.kind in "iuf" and name not in taken]
    named = [name for name in (*_AMOUNTS, *layout.columns.targets) if name in numeric]
    if len(numeric) != 1 and not named:
        found = f"has {listed(numeric)}" if numeric else "has none"
        raise DataError(f"exceed needs one numeric column of targets, and {found}. Name that column 'budget'.")
    return (*named, *numeric)[0]


def _positions(times: pd.Index, clock: Clock) -> np.ndarray:
    """The step that holds each time. A week dated in the month before gives way to the next."""
    if not clock.calendar.dated:
        return clock.positions(times)
    positions = clock.calendar.periods(times)
    before = clock.times(positions).tz_localize(None).to_period("M") < times.tz_localize(None).to_period("M")
    return positions + before * (clock.calendar.step_days < 28)
