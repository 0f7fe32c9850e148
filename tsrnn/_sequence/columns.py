"""Takes columns of numbers or labels through the forecaster's reader, which lays them on a time grid.

They all pass as covariates. The panel's own values only mark the rows that were given.
"""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tsrnn._data.gridding import make_history
from tsrnn._data.history import History, Layout, Reading
from tsrnn._data.keys import find_keys, read_keys
from tsrnn._data.panel import Panel
from tsrnn._data.reading import open_table, read_first, read_later
from tsrnn._data.roles import Columns, Roles, find_columns, find_time, require, undated_error
from tsrnn._data.tables import Table
from tsrnn._errors import DataError

STEP, GIVEN = "(step)", "(given)"  # the time of undated rows, and the panel's target
_IN_ORDER = "To take the rows in their order, whatever their times, pass time_col=False."


class Gridded(NamedTuple):
    panel: Panel
    rows: np.ndarray  # of the panel, for each row of the table


def settle_roles(table: Table, roles: Roles) -> Columns:
    """Unless `future_covariates` are named, every column without another role is one. `time_col=False` is undated."""
    time = None if roles.time_col is False else find_time(table, roles.time_col)
    if time is None:
        if roles.freq is not None:
            raise undated_error("freq")
        flat = table.frame.set_axis(table.frame.columns.to_flat_index(), axis=1)
        time, table = STEP, replace(table, frame=flat.assign(**{STEP: 0}))
    marked = replace(table, y=_marks(len(table)).to_frame())
    columns = find_columns(marked, replace(roles, time_col=time))
    dates = [name for name in columns.known if roles.future_covariates is None and _holds_times(table[name])]
    return replace(columns, known=tuple(name for name in columns.known if name not in dates))


def grid_first(table: Table, columns: Columns, freq: Any) -> History:
    ids, known, past, static = map(list, (columns.ids, columns.known, columns.past, columns.static))
    roles = Roles(columns.time, ids, None, known, past, static, freq=freq)
    frame = _frame(table, columns, None if columns.time == STEP else table[columns.time])
    return _history(lambda: read_first(frame, _marks(len(frame)), roles))[0]


def grid_later(table: Table, fitted: History, context: int, *, continues: bool = False) -> Gridded:
    """A later table, with up to `context` rows of the fitted history before each series that follows on from it.

    If it `continues`, undated rows follow on too, and the history supplies the cells that the table leaves blank.
    """
    layout, columns = fitted.layout, fitted.layout.columns
    times = layout.time_column(table) if columns.time != STEP else None
    if times is None and columns.time != STEP:
        require(table, (columns.time,), "The data")
    require(table, (*columns.ids, *columns.known), "The data")
    frame = open_table(_frame(table, columns, times), _marks(len(table)))
    given, reading = _history(lambda: read_later(frame, layout, None))
    panel, ids, positions = given.panel, reading.rows.ids, reading.rows.positions
    if times is not None or continues:
        found = find_keys(given.keys, fitted.keys)
        if times is None:
            shifts = np.where(found < 0, 0, fitted.panel.ends[found])
            panel, positions = replace(panel, starts=panel.starts + shifts), positions + shifts[ids]
        panel = _joined(fitted.panel.select(found), panel, found >= 0, context, continues)
    return Gridded(panel, panel.places(ids, positions)[:, 0])


def with_features(history: History, table: Table) -> History:
    """Remember the user's own columns, to name those of an array later."""
    return replace(history, layout=replace(history.layout, features=tuple(table.frame.columns)))


def as_fitted(table: Table, layout: Layout, owner: str) -> Table:
    """The table under the names of the fit."""
    if table.bare and table.frame.shape[1] != len(layout.features):
        raise DataError(
            f"X has {table.frame.shape[1]} features, but {owner} is expecting {len(layout.features)} features as input."
        )
    return layout.named(table)


def _marks(count: int) -> pd.Series:
    return pd.Series(np.zeros(count), name=GIVEN)


def _holds_times(column: pd.Series) -> bool:
    return column.dtype.kind in "Mm" or isinstance(column.dtype, pd.PeriodDtype)


def _frame(table: Table, columns: Columns, times: pd.Series | None) -> pd.DataFrame:
    """Only the columns that have a role. Past and static covariates that the table lacks are blank."""
    if times is None:
        ids = pd.Series(read_keys(table, columns.ids)[0])
        times = ids.groupby(ids).cumcount()
    names: dict[Hashable, None] = dict.fromkeys((*columns.ids, *columns.known, *columns.past, *columns.static))
    blank = pd.Series(np.full(len(table), np.nan))
    chosen = [times, *(table[name] if name in table else blank for name in names)]  # noqa: SIM401
    frame = pd.DataFrame({at: column.reset_index(drop=True) for at, column in enumerate(chosen)}, copy=False)
    return frame.set_axis(pd.Index([columns.time, *names], dtype=object, tupleize_cols=False), axis=1)


def _history(read: Callable[[], Reading]) -> tuple[History, Reading]:
    """The reader's remedy for uneven or repeated times is `aggregate`, which only the forecaster has."""
    try:
        reading = read()
        return make_history(reading), reading
    except DataError as error:
        raise error.advising({"aggregate": _IN_ORDER}) from None


def _joined(old: Panel, new: Panel, known: np.ndarray, context: int, fills: bool) -> Panel:
    """Each series of `new` after its rows in `old`, where it is `known` there and the gap is not too long to bridge."""
    meets = np.minimum(new.starts, old.ends)
    follows = known & (new.starts - meets <= (10 * context if fills else 0) + context) & (old.starts <= new.starts)
    begin = np.where(follows, np.maximum(old.starts, meets - context), new.starts)
    stop = np.where(known, new.ends if fills else new.starts, begin)
    old = old.sliced(begin - old.starts, stop - old.starts)
    old, new = old.sliced(0, new.ends - begin), new.sliced(begin - new.starts, new.lengths)
    static = np.where(np.isnan(new.static) & known[:, None], old.static, new.static)
    blocks = {name: (getattr(old, name), getattr(new, name)) for name in ("known", "past")}
    return replace(new, static=static, **{name: np.where(np.isnan(b), a, b) for name, (a, b) in blocks.items()})
