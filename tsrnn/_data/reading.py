"""The door: the user's table in, a checked History out."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tsrnn._data import findings, grid
from tsrnn._data.calendar import row_calendar
from tsrnn._data.clock import Clock, infer_clock
from tsrnn._data.history import FROM_THE_START, History, find_origins, first_true
from tsrnn._data.keys import read_keys
from tsrnn._data.layout import Layout, make_schema, read_values, require
from tsrnn._data.periods import Log, Periods, combine, continue_log, gather, local_ticks
from tsrnn._data.roles import KEEP_COLUMNS, Roles, find_columns
from tsrnn._data.rows import Rows, read_covariates, read_static, read_weights
from tsrnn._data.tables import Table, listed, read_input
from tsrnn._errors import DataError


@dataclass(frozen=True, eq=False)
class Reading:
    """A table as numbers, row for row."""

    table: Table
    layout: Layout
    keys: pd.DataFrame
    times: pd.Index | None
    rows: Rows


def read_history(X: Any, y: Any, roles: Roles, sample_weight: Any = None, like: Layout | None = None) -> History:
    return make_history(read_first(X, y, roles, sample_weight, like), ask_about_gaps=roles.gaps == "auto")


def read_first(X: Any, y: Any, roles: Roles, sample_weight: Any = None, like: Layout | None = None) -> Reading:
    """Read the table of a fit. A warm start keeps the calendar and the categories of `like`."""
    table = open_table(X, y)
    columns = find_columns(table, roles)
    if like is not None and columns != like.columns:
        raise DataError(f"warm_start needs the columns of the first fit, {like.columns}, not {columns}.")
    ids, keys = read_keys(table, columns.ids)
    values = read_values(table, columns.targets)
    if columns.time is None:
        if roles.freq is not None or roles.aggregate is not None:
            raise undated_error("freq" if roles.freq is not None else "aggregate")
        findings.check_undated(table, columns)
        clock, times = Clock(row_calendar()), None
    elif like is not None:
        clock, times = like.clock, like.clock.read(table[columns.time])
    else:
        clock, times = infer_clock(table[columns.time], ids, roles.freq, roles.aggregate is not None)
    schema = make_schema(table, columns, values) if like is None else like.schema
    zeros = roles.gaps == "zero" or (roles.gaps == "auto" and roles.aggregate == "sum")
    features = tuple(table.frame.columns)
    layout = Layout(columns, schema, clock, features, roles.aggregate, zeros, table.library, table.days)
    rows = _rows(table, layout, ids, times, values, 0)
    if clock.binned or (like is not None and not zeros):
        findings.check_step(clock, rows.positions)
    return Reading(table, layout, keys, times, replace(rows, weights=read_weights(sample_weight, len(table))))


def read_later(table: Table, layout: Layout, first_step: int | None, *, some_targets: bool = False) -> Reading:
    """Read a table in the form of the fit's. Undated rows begin at `first_step`, if that is allowed."""
    table, columns = layout.named(table), layout.columns
    column = layout.time_column(table)
    if column is None and columns.time is not None and (first_step is None or columns.ids):
        require(table, (columns.time,), "The data")
    require(table, (*columns.ids, *columns.known, *columns.past), "The data")
    ids, keys = read_keys(table, columns.ids)
    times = None if column is None else layout.clock.read(column)
    values = _later_values(table, layout, some_targets)
    return Reading(table, layout, keys, times, _rows(table, layout, ids, times, values, first_step or 0))


def read_other(X: Any, y: Any, fitted: History) -> History:
    """Other series for a fitted model. Results take the form of this table."""
    reading = read_later(open_table(X, y), fitted.layout, None, some_targets=True)
    table, layout = reading.table, reading.layout
    require(table, layout.columns.static, "The data")
    if not layout.zeros:
        findings.check_step(layout.clock, reading.rows.positions)
    if (column := layout.time_column(table)) is not None:
        layout = replace(layout, clock=layout.clock.writing_like(column, reading.times))
    reading = replace(reading, layout=replace(layout, library=table.library, days=table.days))
    return make_history(reading, slack=fitted.tail.slack if fitted.tail else None, all_targets=False)


def open_table(X: Any, y: Any) -> Table:
    table = read_input(X, y, flat=y is None)
    if not len(table):
        raise DataError("The data has no rows. Pass at least one row for each series.")
    return table


def make_history(
    reading: Reading,
    *,
    ask_about_gaps: bool = False,
    slack: tuple[float, float] | None = None,
    all_targets: bool = True,
) -> History:
    layout, keys = reading.layout, reading.keys
    grid.check_strays(layout.clock, reading.rows, layout.zeros)
    periods = into_periods(reading, slack=slack)
    rows = periods.rows
    _require_values(rows, layout, all_targets)
    first, stop, end = reach(periods, len(keys), layout.zeros)
    grid.check_span(layout, keys, first, stop, len(rows))
    panel = grid.blank_panel(layout, keys, first, stop, read_static(reading.table, layout, reading.rows.ids, keys))
    places = grid.cells(panel, rows.ids, rows.positions)
    if grid.has_repeats(places, len(panel.values)):
        raise findings.repeats_error(reading.table, layout, keys, rows)
    absent = int((stop - first).sum()) - len(rows)
    if ask_about_gaps and layout.aggregate is None:
        findings.check_omitted_zeros(rows, absent)
    if layout.zeros and absent:
        grid.write_zeros(panel, panel.starts, end)
    panel = grid.write(panel, rows, places)
    origins = find_origins(panel)
    live = first_true(~np.isnan(panel.values), panel) < panel.lengths
    if layout.zeros and not all_targets:
        live &= np.tile(~np.isnan(rows.values).all(axis=0), len(keys))
    notes = (
        *findings.undated_note(layout),
        *periods.notes,
        *findings.gap_notes(layout, absent, _blank_count(rows, (panel.starts + origins)[:: layout.width])),
        *findings.empty_note(panel.keys, live),
        *findings.unused_note(reading.table, layout),
    )
    return History(layout, keys, panel, origins, live, np.full(len(live), FROM_THE_START), notes, periods.tail)


def into_periods(reading: Reading, tail: Log | None = None, slack: tuple[float, float] | None = None) -> Periods:
    """The rows as they go on the grid: combined if `aggregate` says so, as the sequel of `tail` if there is one."""
    layout, rows = reading.layout, reading.rows
    if layout.aggregate is None:
        return Periods(rows, None, None, [])
    if not layout.clock.binned or reading.times is None:
        combined = combine(rows, layout)
        note = f"{len(rows):,} rows were combined into {len(combined):,} by their {layout.aggregate}."
        return Periods(combined, None, None, [note])
    log = Log(rows, local_ticks(reading.times, layout.clock), slack)
    if tail is None:
        return gather(log, layout)
    return gather(continue_log(tail, log, layout.clock), layout, continued=True)


def reach(periods: Periods, n_ids: int, zeros: bool) -> tuple[np.ndarray, np.ndarray, int]:
    """The positions that each id runs from and to, and where the history as a whole ends.

    Where absent rows are zeros, a series that has not sold lately still runs to that end.
    """
    rows = periods.rows
    first, stop = grid.extents(rows, n_ids)
    end = periods.end
    if end is None:
        end = int(rows.positions.max(where=rows.observed, initial=FROM_THE_START)) + 1
    if zeros:
        stop = np.maximum(stop, end)
    unseen = first == np.iinfo(np.int64).max
    first[unseen] = stop[unseen] = end
    return first, stop, end


def undated_error(parameter: str) -> DataError:
    return DataError(f"{parameter} needs dates, and the data has none. Pass time_col.", KEEP_COLUMNS)


def _rows(table: Table, layout: Layout, ids: np.ndarray, times: pd.Index | None, values: np.ndarray, at: int) -> Rows:
    positions = np.arange(at, at + len(table)) if times is None else layout.clock.positions(times)
    known, past = read_covariates(table, layout.schema.known), read_covariates(table, layout.schema.past)
    return Rows(ids, positions, values, known, past)


def _later_values(table: Table, layout: Layout, some_targets: bool) -> np.ndarray:
    columns = layout.columns
    present = [name in table for name in columns.targets]
    if table.y is not None or all(present):
        return read_values(table, columns.targets)
    if layout.width == 1 and table.frame.shape[1] == 1:  # a Series, whose name need not be the target's
        name = table.frame.columns[0]
        spoken_for = (columns.time, *columns.ids, *columns.known, *columns.past, *columns.static)
        if name not in spoken_for and (some_targets or name == "y" or table.bare):
            return read_values(table, (name,))
    if not (some_targets and any(present)):
        require(table, columns.targets, "The data")
    values = np.full((len(table), layout.width), np.nan)
    values[:, present] = read_values(table, tuple(name for name in columns.targets if name in table))
    return values


def _require_values(rows: Rows, layout: Layout, all_targets: bool) -> None:
    empty = np.isnan(rows.values).all(axis=0)
    if empty.all() or (all_targets and empty.any()):
        names = [name for name, blank in zip(layout.columns.targets, empty, strict=True) if blank]
        raise DataError(
            f"The target {listed(names)} is blank (NaN) in every row, so there is nothing to forecast from."
        )


def _blank_count(rows: Rows, ends: np.ndarray) -> int:
    at = np.nonzero(np.isnan(rows.values))[0]
    return int(np.count_nonzero(rows.positions[at] < ends[rows.ids[at]]))
