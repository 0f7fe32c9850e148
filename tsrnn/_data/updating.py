"""Adds new rows to a history."""

from dataclasses import replace
from typing import Any

import numpy as np

from tsrnn._data import findings, grid
from tsrnn._data.history import FROM_THE_START, History, find_origins
from tsrnn._data.keys import unite_keys
from tsrnn._data.panel import Panel, offsets_of
from tsrnn._data.reading import Reading, into_periods, reach, read_later
from tsrnn._data.rows import read_static
from tsrnn._data.tables import read_input

_LATEST = "In the latest update: "


def updated(history: History, X: Any, y: Any) -> History:
    """A repeated time replaces the old row, and an unseen id starts a new series."""
    table, layout = read_input(X, y, flat=y is None), history.layout
    if not len(table):
        return history
    reading = read_later(table, layout, int(history.panel.starts[0] + history.origins[0]))
    grid.check_leap(layout.clock, reading.rows.positions, history.panel.starts.min(), history.panel.ends.max())
    history, reading = _with_ids_of(history, reading)
    periods = into_periods(reading, history.tail)
    rows, old, width = periods.rows, history.panel, layout.width
    first, stop, end = reach(periods, len(history.keys), layout.zeros)
    end = max(end, int((old.starts + history.origins)[history.live].min()))
    first, stop = _covering(old, first, stop, np.bincount(rows.ids, minlength=len(first)) > 0, end, layout.zeros)
    grid.check_span(layout, history.keys, first[::width], stop[::width], len(old.values) // width + len(rows))
    panel = replace(old, weights=None).sliced(first - old.starts, stop - old.starts)
    places = grid.cells(panel, rows.ids, rows.positions)
    if grid.has_repeats(places, len(panel.values)):
        raise findings.repeats_error(reading.table, layout, history.keys, rows)
    if layout.zeros:
        had_rows = old.lengths > 0
        grid.write_zeros(panel, first, np.where(had_rows, old.starts, first))
        grid.write_zeros(panel, np.where(had_rows, old.starts + history.origins, first), end)
    panel = replace(grid.write(panel, rows, places), static=_static(history, reading))
    live = history.live.copy()
    at, target = np.nonzero(~np.isnan(rows.values))
    live[rows.ids[at] * width + target] = True
    past = np.where(history.live, old.starts + history.origins - first, 0)  # a value blanked later is still the past
    notes = (*(note for note in history.notes if not note.startswith(_LATEST)), *(_LATEST + n for n in periods.notes))
    origins, tail = find_origins(panel, past), periods.tail or history.tail
    return replace(history, panel=panel, origins=origins, live=live, notes=notes, tail=tail)


def _with_ids_of(history: History, reading: Reading) -> tuple[History, Reading]:
    """Both numbered by the same keys. An id that the history lacks gets series without rows."""
    keys, old_ids, new_ids = unite_keys(history.keys, reading.keys)
    reading = replace(reading, keys=keys, rows=replace(reading.rows, ids=new_ids[reading.rows.ids]))
    if keys is history.keys:
        return history, reading
    layout, width = history.layout, history.layout.width
    source = np.full(len(keys), -1)
    source[old_ids] = np.arange(len(old_ids))
    kept = np.repeat(source >= 0, width)
    series = (source[:, None] * width + np.arange(width)).ravel()[kept]

    def spread(array: np.ndarray, fill: Any) -> np.ndarray:
        wider = np.full((len(kept), *array.shape[1:]), fill, dtype=array.dtype)
        wider[kept] = array[series]
        return wider

    old = history.panel
    own_static = spread(old.static, np.nan)[::width, : len(layout.columns.static)]
    series_keys, static = grid.per_series(layout, keys, own_static)
    panel = old if (np.diff(series) > 0).all() else old.select(series)
    offsets, starts = offsets_of(spread(old.lengths, 0)), spread(old.starts, 0)
    panel = replace(panel, keys=series_keys, starts=starts, offsets=offsets, static=static)
    tail = history.tail and replace(history.tail, rows=replace(history.tail.rows, ids=old_ids[history.tail.rows.ids]))
    origins, live = spread(history.origins, 0), spread(history.live, False)
    earliest = spread(history.earliest, FROM_THE_START)
    return History(layout, keys, panel, origins, live, earliest, history.notes, tail), reading


def _covering(
    old: Panel, first: np.ndarray, stop: np.ndarray, has_rows: np.ndarray, end: int, zeros: bool
) -> tuple[np.ndarray, np.ndarray]:
    """For each series, the positions that hold both its old rows and the new rows of its id."""
    first, stop, has_rows = (np.repeat(array, len(old.schema.targets)) for array in (first, stop, has_rows))
    had_rows = old.lengths > 0
    first = np.where(had_rows, np.where(has_rows, np.minimum(first, old.starts), old.starts), first)
    stop = np.where(had_rows, np.where(has_rows, np.maximum(stop, old.ends), old.ends), stop)
    return first, np.maximum(stop, end) if zeros else stop


def _static(history: History, reading: Reading) -> np.ndarray:
    given = read_static(reading.table, history.layout, reading.rows.ids, history.keys)
    given = np.repeat(given, history.layout.width, axis=0)
    static = history.panel.static.copy()
    np.copyto(static[:, : given.shape[1]], given, where=~np.isnan(given))
    return static
