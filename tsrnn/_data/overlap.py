"""What an update does where its rows meet those that were aggregated before. Nothing stored is lost unasked."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tsrnn._data.aggregation import OPEN_PERIODS, PeriodRows, as_log, gather, into_periods, margins_of
from tsrnn._data.calendar.grids import show
from tsrnn._data.history import FROM_THE_START, History, Log, Reading
from tsrnn._data.keys import name_series, number_pairs
from tsrnn._errors import DataError

_SAME_TOTAL = 1e-6  # relative; sums differ with their order, and with a pass through float32
_NEVER = np.iinfo(np.int64).max
_ADD = "If the new rows are further ones, pass overlap='add'."
_REPLACE = "If they correct what is stored, pass overlap='replace'."


def continue_periods(history: History, reading: Reading, old_ids: np.ndarray, overlap: str) -> PeriodRows:
    """The periods that `reading` changes. It numbers the history's ids as `old_ids` says."""
    if reading.layout.aggregate is None:
        return into_periods(reading)
    tail = history.tail and replace(history.tail, rows=replace(history.tail.rows, ids=old_ids[history.tail.rows.ids]))
    if tail is None or (log := as_log(reading)) is None:
        return _against_totals(replace(into_periods(reading), tail=tail), history, old_ids, _NEVER, overlap)
    first_open = int(tail.rows.positions.max()) + 1 - OPEN_PERIODS
    # Rows that reach back to the start may begin part way through a period, as the fit's did. A mean kept that period.
    continued = log.rows.positions.min() >= history.panel.starts.min() + (reading.layout.aggregate == "mean")
    if continued and overlap != "add":
        _refuse_part_of_a_period(log, tail, first_open, reading)
    again = np.zeros(len(tail.ticks), bool) if overlap == "add" else _superseded(tail, log, reading, overlap)
    kept = tail.take(~again)
    both = Log(kept.rows.followed_by(log.rows), np.concatenate([kept.ticks, log.ticks]), tail.slack)
    periods = gather(both, reading.layout, continued=continued)
    if again.any():
        note = f"{again.sum():,} stored rows gave way to new rows of the same id and time."
        periods = replace(periods, notes=(*periods.notes, note))
    return _against_totals(periods, history, old_ids, first_open, overlap)


def _refuse_part_of_a_period(log: Log, tail: Log, first_open: int, reading: Reading) -> None:
    """An export that begins within an old period and runs on has only a part of that period's rows."""
    clock = reading.layout.clock
    if not tail.slack or not (observed := log.rows.observed).any():
        return
    periods, late, _ = margins_of(log.take(observed), clock)
    if periods[0] < first_open and periods[0] + 1 in periods and late[0] > tail.slack[0]:
        raise DataError(
            f"The new rows begin part way through the period {clock.show(periods[0])}, whose total they would "
            "replace. Pass all rows of that period, or none of them.",
            _ADD * (reading.layout.aggregate == "sum"),
        )


def _superseded(tail: Log, new: Log, reading: Reading, overlap: str) -> np.ndarray:
    """The kept rows whose id and time come again. Unless they are to be replaced, each must be among the new ones."""
    new, count = new.take(new.ticks >= tail.ticks.min()), len(tail.ticks)
    both = tail.rows.followed_by(new.rows)
    codes, _ = number_pairs(both.ids, np.concatenate([tail.ticks, new.ticks]))
    again = np.isin(codes[:count], codes[count:])
    if overlap == "auto" and again.any():
        frame = pd.DataFrame(both.values).assign(code=codes)
        alike = frame.groupby(list(frame), dropna=False).ngroup().to_numpy()
        surplus = np.bincount(alike, np.where(np.arange(len(alike)) < count, 1, -1))
        if (lost := again & (surplus[alike[:count]] > 0)).any():
            at = lost.argmax()
            time = pd.Timestamp(tail.ticks[at], unit="us")
            raise DataError(
                f"The model has rows at {show(time)}{name_series(reading.keys, tail.rows.ids[at])} that differ from "
                "the new rows of that time, and would lose what they hold.",
                _ADD,
                _REPLACE,
            )
    return again


def _against_totals(
    periods: PeriodRows, history: History, old_ids: np.ndarray, first_open: int, overlap: str
) -> PeriodRows:
    """Of the periods before `first_open` only the totals are stored. New rows may repeat those, add or replace."""
    rows, panel, layout = periods.rows, history.panel, history.layout
    source = np.full(max(old_ids.max(), rows.ids.max(initial=0)) + 1, -1)
    source[old_ids] = np.arange(len(old_ids))
    series = source[rows.ids] * layout.width
    old = (series >= 0) & (rows.positions < np.minimum(first_open, panel.ends[series]))
    before = old & (rows.positions < panel.starts[series])
    at = np.flatnonzero(old & ~before)
    places = panel.places(source[rows.ids[at]], rows.positions[at])
    stored, given = panel.values[places], rows.values[at]
    held = ~np.isnan(stored) & ((stored != 0) | (layout.aggregate == "mean"))
    if overlap == "add" and layout.aggregate == "sum":
        rows.values[at] = np.where(np.isnan(stored), given, stored + np.nan_to_num(given))
        for new, kept in ((rows.known, panel.known[places[:, 0]]), (rows.past, panel.past[places[:, 0]])):
            new[at] = np.where(np.isnan(kept), new[at], kept)
    elif overlap != "replace" and (lost := held & ~np.isclose(given, stored, rtol=_SAME_TOTAL, atol=0)).any():
        row, target = np.argwhere(lost)[0]
        raise DataError(
            f"The new rows would change the {layout.aggregate} for {layout.clock.show(rows.positions[at[row]])}"
            f"{name_series(panel.keys, series[at[row]] + target)} from {stored[row, target]:,.10g} to "
            f"{given[row, target]:,.10g}.",
            _ADD if layout.aggregate == "sum" else "Its rows are no longer stored, so pass all of them.",
            _REPLACE,
        )
    forgotten = before & (history.earliest[series] > FROM_THE_START)  # a loaded model reads nothing so old
    return replace(periods, rows=rows.take(~forgotten))
