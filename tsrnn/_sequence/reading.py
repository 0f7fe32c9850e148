"""Lays a table that has no numeric target on the time grid, and joins later rows to the fitted history.

Every column of numbers or labels is a covariate of the panel.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tsrnn._data.gridding import make_history
from tsrnn._data.history import History
from tsrnn._data.keys import find_keys
from tsrnn._data.panel import Panel
from tsrnn._data.reading import read_columns, read_later
from tsrnn._data.roles import Columns, Roles, find_columns
from tsrnn._data.tables import Table
from tsrnn._errors import DataError

LONGEST_BRIDGE = 11  # memories of unknown rows that a continuation is drawn through; by then the history is forgotten


def settle_roles(table: Table, roles: Roles) -> Columns:
    """Unless `future_covariates` are named, every column without another role is one, but for other dates."""
    columns = find_columns(table, roles, targets=False)
    if roles.future_covariates is not None:
        return columns
    return replace(columns, known=tuple(name for name in columns.known if not _holds_times(table[name])))


def grid_first(table: Table, columns: Columns, freq: Any) -> History:
    with _without_aggregate():
        return make_history(read_columns(table, columns, Roles(freq=freq)))


def grid_later(table: Table, fitted: History, memory: int, *, continues: bool = False) -> tuple[Panel, np.ndarray]:
    """The panel of a later table, and the table's rows in it. A series that follows on gets `memory` rows of history.

    If it `continues`, undated rows follow on too, and the history supplies the cells that the table leaves blank.
    """
    with _without_aggregate():
        reading = read_later(table, fitted.layout, None)
        panel = make_history(reading).panel
    ids, positions = reading.rows.ids, reading.rows.positions
    found = find_keys(reading.keys, fitted.keys)
    if reading.times is None and continues:
        shifts = np.where(found < 0, 0, fitted.panel.ends[found])
        panel = replace(panel, starts=panel.starts + shifts)
        positions = positions + shifts[ids]
    if reading.times is not None or continues:
        panel = _joined(fitted.panel.select(found), panel, found >= 0, memory, continues)
    return panel, panel.places(ids, positions)[:, 0]


def _holds_times(column: pd.Series) -> bool:
    return column.dtype.kind in "Mm" or isinstance(column.dtype, pd.PeriodDtype)


@contextmanager
def _without_aggregate() -> Iterator[None]:
    """The reader's remedy for uneven or repeated times is `aggregate`, which only the forecaster has."""
    try:
        yield
    except DataError as error:
        in_order = "To take the rows in their order, whatever their times, pass time_col=False."
        raise error.advising({"aggregate": in_order}) from None


def _joined(old: Panel, new: Panel, known: np.ndarray, memory: int, continues: bool) -> Panel:
    """Each series of `new` after its rows in `old`, where it is `known` there and the gap is not too long to bridge."""
    meets = np.minimum(new.starts, old.ends)
    longest_gap = LONGEST_BRIDGE * memory if continues else memory
    follows = known & (new.starts - meets <= longest_gap) & (old.starts <= new.starts)
    begin = np.where(follows, np.maximum(old.starts, meets - memory), new.starts)
    stop = np.where(known, new.ends if continues else new.starts, begin)
    old = old.sliced(begin - old.starts, stop - old.starts).sliced(0, new.ends - begin)
    new = new.sliced(begin - new.starts, new.lengths)
    return replace(
        new,
        known=np.where(np.isnan(new.known), old.known, new.known),
        past=np.where(np.isnan(new.past), old.past, new.past),
        static=np.where(np.isnan(new.static) & known[:, None], old.static, new.static),
    )
