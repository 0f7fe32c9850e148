"""From the user's table to a History in one pass: roles, ids, values, covariates, times, calendar, grid."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tsrnn._data import diagnostics
from tsrnn._data.calendar import Calendar
from tsrnn._data.clock import Clock, infer_clock, read_times
from tsrnn._data.codes import check_codes, without_codes
from tsrnn._data.encoding import (
    make_schema,
    read_covariates,
    read_static,
    read_values,
    read_weights,
    without_weightless,
)
from tsrnn._data.gridding import extend_history, make_history
from tsrnn._data.history import History, Layout, Reading, Rows
from tsrnn._data.keys import read_keys
from tsrnn._data.roles import Columns, Roles, find_columns, find_time, require, undated_error
from tsrnn._data.tables import Table, listed, read_input
from tsrnn._errors import DataError


def read_history(X: Any, y: Any, roles: Roles, sample_weight: Any = None, like: Layout | None = None) -> History:
    return make_history(read_first(X, y, roles, sample_weight, like), ask_about_gaps=roles.gaps == "auto")


def read_first(X: Any, y: Any, roles: Roles, sample_weight: Any = None, like: Layout | None = None) -> Reading:
    """Read the table of a fit. A warm start keeps the calendar and the categories of `like`."""
    table = open_table(X, y)
    columns = find_columns(table, roles)
    if like is not None and columns != like.columns:
        raise DataError(f"warm_start needs the columns of the first fit, {like.columns}, not {columns}.")
    return read_columns(table, columns, roles, sample_weight, like)


def read_columns(
    table: Table, columns: Columns, roles: Roles, sample_weight: Any = None, like: Layout | None = None
) -> Reading:
    """Read a first table whose roles are settled. It need not have targets."""
    ids, keys = read_keys(table, columns.ids)
    values, weights = without_weightless(read_values(table, columns.targets), read_weights(sample_weight, len(table)))
    schema = make_schema(table, columns, values) if like is None else like.schema
    known, past = read_covariates(table, schema.known), read_covariates(table, schema.past)
    static = read_static(table, schema.static[: len(columns.static)], ids, keys)
    clock, times = _read_clock(table, columns, roles, ids, like)
    zeros = roles.gaps == "zero" or (roles.gaps == "auto" and roles.aggregate == "sum")
    codes = roles.codes if columns.targets else ()
    features = tuple(table.frame.columns)
    layout = Layout(columns, schema, clock, features, roles.aggregate, zeros, table.library, table.days, codes)
    positions, strays = _positions(layout, times, ids)
    rows = without_codes(Rows(ids, positions, values, known, past, weights), layout)
    if clock.binned or (like is not None and not zeros):
        diagnostics.check_step(clock, positions)
    check_codes(rows, layout)
    return Reading(table, layout, keys, times, rows, static, strays)


def read_later(table: Table, layout: Layout, first_step: int | None, *, some_targets: bool = False) -> Reading:
    """Read a table in the form of the fit's. Undated rows begin at `first_step`, if that is allowed.

    Without targets, past covariates may be left out.
    """
    table, columns = layout.named(table), layout.columns
    column = layout.time_column(table)
    if column is None and columns.time is not None and (first_step is None or columns.ids):
        require(table, (columns.time,), "The data")
    require(table, (*columns.ids, *columns.known, *(columns.past if columns.targets else ())), "The data")
    ids, keys = read_keys(table, columns.ids)
    values = _later_values(table, layout, some_targets)
    known, past = read_covariates(table, layout.schema.known), read_covariates(table, layout.schema.past)
    static = read_static(table, layout.static, ids, keys)
    times = None if column is None else layout.clock.read(column)
    positions, strays = _positions(layout, times, ids, first_step or 0)
    rows = without_codes(Rows(ids, positions, values, known, past), layout)
    return Reading(table, layout, keys, times, rows, static, strays)


def read_other(X: Any, y: Any, fitted: History) -> History:
    """Other series for a fitted model. Results take the form of this table."""
    reading = read_later(open_table(X, y), fitted.layout, None, some_targets=True)
    table, layout = reading.table, reading.layout
    require(table, layout.columns.static, "The data")
    check_codes(reading.rows, layout)
    if not layout.zeros:
        diagnostics.check_step(layout.clock, reading.rows.positions)
    if (column := layout.time_column(table)) is not None:
        layout = replace(layout, clock=layout.clock.writing_like(column, reading.times))
    reading = replace(reading, layout=replace(layout, library=table.library, days=table.days))
    return make_history(reading, slack=fitted.tail.slack if fitted.tail else None, all_targets=False)


def updated(history: History, X: Any, y: Any, overlap: str = "auto") -> History:
    """The history with the rows of a later table. `overlap` is as in `RNNForecaster.update`."""
    allowed = ("auto", "add", "replace") if history.layout.aggregate else ("auto", "replace")
    if overlap not in allowed:
        raise ValueError(f"overlap must be one of {listed(allowed)}, not {overlap!r}. Adding needs aggregate.")
    if not len(table := read_input(X, y, flat=y is None)):
        return history
    reading = read_later(table, history.layout, int(history.firsts[0]))
    check_codes(reading.rows, history.layout, history.panel)
    return extend_history(history, reading, overlap)


def row_times(X: Any, y: Any, roles: Roles) -> pd.Index | None:
    """The time of each row as given, or None where the rows are undated."""
    table = read_input(X, y, flat=y is None)
    time = find_time(table, roles.time_col)
    return None if time is None else read_times(table[time])


def open_table(X: Any, y: Any) -> Table:
    table = read_input(X, y, flat=y is None)
    if not len(table):
        raise DataError("The data has no rows. Pass at least one row for each series.")
    return table


def as_fitted(table: Table, layout: Layout, owner: str) -> Table:
    """The table under the names of the fit."""
    if table.bare and table.frame.shape[1] != len(layout.features):
        raise DataError(
            f"X has {table.frame.shape[1]} features, but {owner} is expecting {len(layout.features)} features as input."
        )
    return layout.named(table)


def _read_clock(
    table: Table, columns: Columns, roles: Roles, ids: np.ndarray, like: Layout | None
) -> tuple[Clock, pd.Index | None]:
    if columns.time is None:
        if roles.freq is not None or roles.aggregate is not None:
            raise undated_error("freq" if roles.freq is not None else "aggregate")
        if columns.targets:
            diagnostics.check_undated(table, columns)
        return Clock(Calendar(None)), None
    if like is not None:
        return like.clock, like.clock.read(table[columns.time])
    freq, carried = roles.freq, getattr(table.frame.index, "freq", None)
    if freq is None and not roles.aggregate and columns.time in table.levels and getattr(carried, "holidays", None):
        freq = carried
    return infer_clock(table[columns.time], ids, freq, roles.aggregate is not None, lenient=bool(columns.targets))


def _positions(
    layout: Layout, times: pd.Index | None, ids: np.ndarray, first_step: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Positions and strays, as in `Clock.place`. Undated rows are counted within their id."""
    if times is not None:
        return layout.clock.place(times, lenient=bool(layout.columns.targets))  # else each row is owed an answer
    counts = pd.Series(ids).groupby(ids).cumcount().to_numpy() if ids.any() else np.arange(len(ids))
    return counts + first_step, np.empty(0, np.int64)


def _later_values(table: Table, layout: Layout, some_targets: bool) -> np.ndarray:
    columns = layout.columns
    present = [name in table for name in columns.targets]
    if table.y is not None or all(present):
        return read_values(table, columns.targets)
    if layout.width == 1 and table.frame.shape[1] == 1:  # a Series, whose name need not be the target's
        name = table.frame.columns[0]
        if name not in columns.inputs and (some_targets or name == "y" or table.bare):
            return read_values(table, (name,))
    if not (some_targets and any(present)):
        require(table, columns.targets, "The data")
    values = np.full((len(table), layout.width), np.nan)
    values[:, present] = read_values(table, tuple(name for name in columns.targets if name in table))
    return values
