"""Turns the rows that `predict` is asked about, and a backtest's cutoffs, into windows of a panel."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tsrnn._data import grid
from tsrnn._data.future import read_asked
from tsrnn._data.history import History, first_true
from tsrnn._data.keys import name_series, read_keys
from tsrnn._data.layout import require
from tsrnn._data.panel import Panel
from tsrnn._data.periods import combine
from tsrnn._data.rows import Rows, number_pairs
from tsrnn._data.tables import Table
from tsrnn._errors import ROWS, DataError
from tsrnn._limits import MAX_HORIZON


@dataclass(frozen=True, eq=False)
class Windows:
    """One call of the model. Answer i is step `leads[i]` of window `which[i]`, and belongs at `places[i]`."""

    panel: Panel
    series: np.ndarray
    origins: np.ndarray
    places: np.ndarray  # in the flattened (rows, targets) result
    which: np.ndarray
    leads: np.ndarray


def windows_for_rows(history: History, table: Table, memory: int) -> list[Windows]:
    """Rows after the history share a window for each series; a row inside it gets one of its own, a step long."""
    layout, width = history.layout, history.layout.width
    require(table, layout.columns.known, "X")
    rows = read_asked(table, history, "X", history.panel.ends[0])
    if not len(rows):
        return []
    _check_answerable(history, table, rows)
    panel, origins, ids = history.panel, history.origins, rows.ids
    if layout.columns.known:
        panel, origins, ids = _with_covariates(history, rows, memory)
    places = np.flatnonzero(history.live.reshape(-1, width)[rows.ids])
    series = ids[places // width] * width + places % width
    at = rows.positions[places // width] - panel.starts[series]
    inside = at < origins[series]
    count = np.count_nonzero(inside)
    fitted = Windows(panel, series[inside], at[inside], places[inside], np.arange(count), np.zeros(count, np.int64))
    asked, which = np.unique(series[~inside], return_inverse=True)
    ahead = Windows(panel, asked, origins[asked], places[~inside], which, (at - origins[series])[~inside])
    return [windows for windows in (fitted, ahead) if len(windows.places)]


def windows_at(history: History, cutoffs: Any) -> tuple[np.ndarray, np.ndarray]:
    """Series and origins, cutoff by cutoff, of the series that have begun and not ended by then."""
    panel, clock = history.panel, history.layout.clock
    origins = clock.positions(pd.Index(cutoffs))[:, None] + 1 - panel.starts
    usable = (origins > first_true(~np.isnan(panel.values), panel)) & (origins <= panel.lengths)
    return np.nonzero(usable)[1], origins[usable]


def _with_covariates(history: History, rows: Rows, memory: int) -> tuple[Panel, np.ndarray, np.ndarray]:
    """A panel that holds the rows' covariates, its origins, and each row's id in it.

    Rows that give one time different covariates are scenarios: the n-th of them goes into the n-th copy of the series.
    """
    layout, width = history.layout, history.layout.width
    codes, first = number_pairs(rows.ids, rows.positions)
    usual = combine(rows, layout) if layout.aggregate else rows.take(first)
    copy = np.zeros(len(rows), np.int64) if layout.aggregate or len(first) == len(rows) else _scenarios(rows, codes)
    ids, examples = number_pairs(rows.ids, copy)
    series = (rows.ids[examples, None] * width + np.arange(width)).ravel()
    panel, origins = history.panel, history.origins
    low, high = (np.repeat(edge, width) for edge in grid.extents(rows, len(history.keys)))
    begin = np.maximum(np.minimum(low, panel.starts + origins) - panel.starts - memory, 0)
    panel = panel.sliced(begin, np.where(low < high, np.maximum(high, panel.ends) - panel.starts, 0))
    panel.known[grid.cells(panel, usual.ids, usual.positions)] = usual.known[:, None]
    panel = panel.select(series)
    if copy.any():
        panel.known[grid.cells(panel, ids, rows.positions)] = rows.known[:, None]
    return panel, (origins - begin)[series], ids


def _scenarios(rows: Rows, codes: np.ndarray) -> np.ndarray:
    """For each row, how many other sets of covariates its id and time were given before its own."""
    frame = pd.DataFrame(rows.known)
    variant = frame.groupby([codes, *(frame[name] for name in frame)], dropna=False, sort=False).ngroup()
    return variant.groupby(codes).rank(method="dense").to_numpy(np.int64) - 1


def _check_answerable(history: History, table: Table, rows: Rows) -> None:
    panel, clock, width = history.panel, history.layout.clock, history.layout.width
    live = np.append(history.live_ids, False)
    if (unseen := ~live[rows.ids]).any():
        ids, keys = read_keys(table, history.layout.columns.ids)
        raise DataError(
            f"The model has no recent history{name_series(keys, ids[unseen.argmax()])} ({ROWS} of X). "
            "Add its past rows with update(), or forecast it with forecast(history=...). To cross-validate "
            "several series, split with tsrnn.TimeSplit.",
            rows=[unseen.argmax()],
        )
    series = rows.ids * width
    earliest = np.maximum(panel.starts, history.earliest)[series]
    if (early := rows.positions < earliest).any():
        row = early.argmax()
        raise DataError(
            f"{clock.show(rows.positions[row])} ({ROWS} of X) is before the history that the model holds"
            f"{name_series(history.keys, rows.ids[row])}, which answers from {clock.show(earliest[row])} on. A loaded "
            "model keeps only recent history. Leave out the earlier rows, or fit on data that includes them. To "
            "cross-validate, train on the past only, as tsrnn.TimeSplit does.",
            rows=[row],
        )
    leads = rows.positions - (panel.starts + history.origins)[series] + 1
    if leads.max() > MAX_HORIZON:
        row = leads.argmax()
        raise DataError(
            f"{clock.show(rows.positions[row])} ({ROWS} of X) is {leads[row]:,} steps after the history, past the "
            f"limit of {MAX_HORIZON:,} on the horizon. Check the date.",
            rows=[row],
        )
