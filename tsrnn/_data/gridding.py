"""Lays rows on the time grid, as a new history or as the sequel of one."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tsrnn._data import diagnostics
from tsrnn._data.aggregation import PeriodRows, into_periods
from tsrnn._data.history import FROM_THE_START, History, Layout, Reading, Rows
from tsrnn._data.keys import respellings, unite_keys
from tsrnn._data.overlap import continue_periods
from tsrnn._data.panel import TARGET, Panel, after_last_true, first_true, offsets_of, ranges

_NOWHERE = np.iinfo(np.int64)
_LATEST = "In the latest update: "


def make_history(
    reading: Reading,
    *,
    ask_about_gaps: bool = False,
    slack: tuple[float, float] | None = None,
    all_targets: bool = True,
) -> History:
    """Unless `all_targets` are needed, some may be blank throughout. `slack` is that of the fit's log."""
    layout, keys = reading.layout, reading.keys
    diagnostics.check_late_year(reading)
    diagnostics.check_strays(layout.clock, reading.rows, layout.zeros)
    periods = into_periods(reading, slack)
    rows, end = periods.rows, _end(periods)
    diagnostics.check_values(rows, layout, all_targets)
    panel = _blank_panel(reading, *extents(rows, len(keys)), end, len(rows))
    absent = len(panel.values) // layout.width - len(rows)
    if absent and layout.clock.calendar.holidays:
        absent -= _absent_holidays(panel, rows)
    if layout.zeros and absent:
        _write_zeros(panel, panel.starts, end)
    panel = _write(panel, rows, reading)
    if ask_about_gaps and layout.aggregate is None:
        diagnostics.check_omitted_zeros(rows, absent)
    live = first_true(~np.isnan(panel.values), panel) < panel.lengths
    if layout.zeros and not all_targets:
        live &= np.tile(~np.isnan(rows.values).all(axis=0), len(keys))
    earliest = np.full(len(live), FROM_THE_START)
    history = History(layout, keys, panel, _find_origins(panel), live, earliest, periods.notes, periods.tail)
    return replace(history, notes=tuple(diagnostics.data_notes(reading, rows, history, absent)))


def extend_history(history: History, reading: Reading, overlap: str) -> History:
    """A repeated time replaces the old row, and an unseen id starts a new series."""
    layout, old = history.layout, history.panel
    diagnostics.check_leap(layout.clock, reading.rows.positions, old.starts.min(), old.ends.max())
    respelled = respellings(reading.keys, history.keys)
    reading, old_ids = _with_ids_of(history, reading)
    diagnostics.check_late_year(reading, old)
    periods = continue_periods(history, reading, old_ids, overlap)
    end = max(_end(periods), int(history.firsts[history.live].min()))
    moved = (old_ids[:, None] * layout.width + np.arange(layout.width)).ravel()  # the new number of each old series
    panel = _write(_widened(history, moved, reading, periods.rows, end), periods.rows, reading)
    live, earliest = np.zeros(len(panel.starts), bool), np.full(len(panel.starts), FROM_THE_START)
    live[moved], earliest[moved] = history.live, history.earliest
    at, target = np.nonzero(~np.isnan(periods.rows.values))
    live[periods.rows.ids[at] * layout.width + target] = True
    past = np.zeros_like(panel.starts)  # a value that is blanked later is still the past
    past[moved] = np.where(history.live, history.firsts - panel.starts[moved], 0)
    latest = [
        *periods.notes,
        *([f"Ids were matched by their number: {', '.join(respelled[:3])}."] if respelled else []),
    ]
    notes = (*(note for note in history.notes if not note.startswith(_LATEST)), *(_LATEST + note for note in latest))
    return History(layout, reading.keys, panel, _find_origins(panel, past), live, earliest, notes, periods.tail)


def extents(rows: Rows, n_ids: int) -> tuple[np.ndarray, np.ndarray]:
    """Each id's first position, and the one after its last. An id without rows has first > stop."""
    first, last = np.full(n_ids, _NOWHERE.max), np.full(n_ids, _NOWHERE.min)
    np.minimum.at(first, rows.ids, rows.positions)
    np.maximum.at(last, rows.ids, rows.positions)
    return first, last + 1


def per_series(layout: Layout, keys: pd.DataFrame, static: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
    """Keys and static covariates by id, as those of each id's series."""
    if layout.width == 1:
        return keys, static
    ids, which = np.divmod(np.arange(len(keys) * layout.width), layout.width)
    keys = keys.take(ids).reset_index(drop=True)
    keys[TARGET] = pd.Index(layout.columns.targets, tupleize_cols=False).take(which)
    return keys, np.column_stack([static[ids], which])


def has_repeats(places: np.ndarray, size: int) -> bool:
    taken = np.zeros(size, dtype=bool)
    taken[places] = True
    return bool(np.count_nonzero(taken) < places.size)


def _end(periods: PeriodRows) -> int:
    """The position at which the rows as a whole end."""
    if periods.end is not None:
        return periods.end
    return int(periods.rows.positions.max(where=periods.rows.observed, initial=FROM_THE_START)) + 1


def _blank_panel(reading: Reading, first: np.ndarray, stop: np.ndarray, end: int, given: int) -> Panel:
    """A panel without values, for each id from `first` to `stop`. Where absent rows are zeros, all run to the `end`."""
    layout, width = reading.layout, reading.layout.width
    without_rows = first > stop
    first = np.where(without_rows, end, first)
    stop = np.where(without_rows | layout.zeros, np.maximum(stop, end), stop)
    diagnostics.check_span(layout, reading.keys, first, stop, given)
    offsets = offsets_of(np.repeat(stop - first, width))
    known, past = (np.full((offsets[-1], len(names)), np.nan) for names in (layout.columns.known, layout.columns.past))
    keys, static = per_series(layout, reading.keys, reading.static)
    values = np.full(offsets[-1], np.nan)
    return Panel(
        layout.schema, layout.clock.calendar, keys, np.repeat(first, width), offsets, values, known, past, static
    )


def _write(panel: Panel, rows: Rows, reading: Reading) -> Panel:
    """Put the rows in a panel that is still being built."""
    places = panel.places(rows.ids, rows.positions)
    if has_repeats(places, len(panel.values)):
        error = diagnostics.repeats_error(reading.table, reading.layout, reading.keys, rows)
        raise error.renumbered(np.delete(np.arange(len(reading.rows)), reading.strays))
    panel.values[places] = rows.values
    for block, given in ((panel.known, rows.known), (panel.past, rows.past)):
        if block.size:
            block[places] = given[:, None]
    if rows.weights is None:
        return panel
    weights = np.ones(len(panel.values))
    weights[places] = rows.weights[:, None]
    return replace(panel, weights=weights)


def _write_zeros(panel: Panel, first: np.ndarray, stop: np.ndarray | int) -> None:
    """Zero the positions from `first` to `stop` of each series, in a panel that is still being built."""
    lengths = np.maximum(stop - first, 0)
    places = ranges(panel.offsets[:-1] + first - panel.starts, lengths)
    panel.values[places[~panel.calendar.is_holiday(ranges(first, lengths))] if panel.calendar.holidays else places] = 0


def _absent_holidays(panel: Panel, rows: Rows) -> int:
    steps = ranges(panel.starts, panel.lengths)
    return int(
        panel.calendar.is_holiday(steps).sum() // panel.schema.width - panel.calendar.is_holiday(rows.positions).sum()
    )


def _find_origins(panel: Panel, at_least: np.ndarray | int = 0) -> np.ndarray:
    """After the last row, unless rows without a target but with known covariates end the series."""
    if not panel.known.size:
        return panel.lengths
    width = panel.schema.width
    after = np.maximum(after_last_true(~np.isnan(panel.values), panel), at_least)
    after = np.repeat(after.reshape(-1, width).max(axis=1), width)
    return first_true(~np.isnan(panel.known).all(axis=1), panel, after)


def _with_ids_of(history: History, reading: Reading) -> tuple[Reading, np.ndarray]:
    """The reading, numbered by the ids of both and with the static covariates of both; and the history's ids in it."""
    keys, old_ids, new_ids = unite_keys(history.keys, reading.keys)
    static = np.full((len(keys), reading.static.shape[1]), np.nan)
    static[old_ids] = history.panel.static[:: history.layout.width, : static.shape[1]]
    static[new_ids] = np.where(np.isnan(reading.static), static[new_ids], reading.static)
    rows = replace(reading.rows, ids=new_ids[reading.rows.ids])
    return replace(reading, keys=keys, rows=rows, static=static), old_ids


def _widened(history: History, moved: np.ndarray, reading: Reading, rows: Rows, end: int) -> Panel:
    """The history's series, numbered as `moved` says, in a panel that has room for `rows` too."""
    old, width = history.panel, history.layout.width
    filled = old.lengths > 0
    first, stop = extents(rows, len(reading.keys))
    np.minimum.at(first, moved[filled] // width, old.starts[filled])
    np.maximum.at(stop, moved[filled] // width, old.ends[filled])
    panel = _blank_panel(reading, first, stop, end, len(old.values) // width + len(rows))
    places = ranges(panel.offsets[moved] + old.starts - panel.starts[moved], old.lengths)
    panel.values[places], panel.known[places], panel.past[places] = old.values, old.known, old.past
    if history.layout.zeros:
        kept_from, kept_to = panel.starts.copy(), panel.starts.copy()
        kept_from[moved[filled]], kept_to[moved[filled]] = old.starts[filled], history.firsts[filled]
        _write_zeros(panel, panel.starts, kept_from)
        _write_zeros(panel, kept_to, end)
    return panel
