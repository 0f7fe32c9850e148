"""The rows that a model is asked about, and their covariates, as windows of a panel."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tsrnn._data.aggregation import combine
from tsrnn._data.codes import without_codes
from tsrnn._data.diagnostics import repeats_error
from tsrnn._data.encoding import read_covariates
from tsrnn._data.gridding import extents, has_repeats
from tsrnn._data.history import History, Rows
from tsrnn._data.keys import find_keys, name_series, number_pairs, read_keys
from tsrnn._data.panel import Panel, first_true
from tsrnn._data.roles import KEEP_COLUMNS, require
from tsrnn._data.tables import Table, listed, read_input
from tsrnn._errors import ROWS, DataError, Remedy, first_of
from tsrnn._limits import MAX_HORIZON

_REMEDY = Remedy(
    "future_frame() lists the rows to fill in and pass as future=; an empty cell is taken as unknown.", "future"
)


@dataclass(frozen=True, eq=False)
class Query:
    """One call of the model. Answer i is step `leads[i]` of window `which[i]`, and belongs at `places[i]`."""

    panel: Panel
    series: np.ndarray
    origins: np.ndarray
    places: np.ndarray  # in the flattened (rows, targets) result
    which: np.ndarray
    leads: np.ndarray


def with_future(history: History, future: Any, horizon: int, memory: int, margin: int) -> tuple[Panel, np.ndarray]:
    """A panel that has the known covariates of the horizon and of up to `margin` steps more, and its origins."""
    panel, origins, layout = history.panel, history.origins, history.layout
    if not layout.columns.known:
        return panel, origins
    if future is None:
        _require_stored(history, horizon)
        short = (panel.lengths - origins)[history.series].min() < horizon  # of holidays only
        return panel.sliced(0, np.maximum(panel.lengths, origins + horizon)) if short else panel, origins
    table, rows = read_future(history, future)
    # Blank rows that end the history stay in it, as a closure, if the future given begins after them.
    begins = np.repeat(extents(rows, len(history.keys))[0], layout.width)
    origins = np.clip(begins, panel.starts + origins, panel.ends) - panel.starts
    leads = rows.positions - (panel.starts + origins)[rows.ids * layout.width]
    wanted = (leads >= 0) & (leads < horizon + margin)
    rows, leads = rows.take(wanted), leads[wanted]
    _require_given(history, panel.starts + origins, rows.ids[leads < horizon], leads[leads < horizon], horizon)
    begin = np.maximum(origins - memory, 0)
    panel = panel.sliced(begin, origins + max(leads.max(initial=0) + 1, horizon))
    places = panel.places(rows.ids, rows.positions)
    if has_repeats(places, len(panel.values)):
        remedy = "Keep one row of future for each time."
        raise repeats_error(table, layout, history.keys, rows, remedy)
    panel.known[places] = rows.known[:, None]
    return panel, origins - begin


def read_future(history: History, future: Any) -> tuple[Table, Rows]:
    """The table of covariates known ahead, and its rows for the ids of the history."""
    layout = history.layout
    table = _for_every_id(layout.named(read_input(future)), history)
    require(table, (*layout.columns.ids, *layout.columns.known), "future", _REMEDY)
    given = read_asked(table, history, "future", history.firsts[0], lenient=False)
    rows = given.take(given.ids >= 0)
    return table, combine(rows, layout) if layout.aggregate and len(rows) else rows


def _for_every_id(table: Table, history: History) -> Table:
    """A plan that lacks some id columns, such as one price for all stores, with a row for each id that it covers.

    Its static covariates, such as a region, say which those are too.
    """
    layout, ids = history.layout, history.layout.columns.ids
    given = tuple(name for name in ids if name in table)
    column = layout.time_column(table)
    if len(given) == len(ids) or column is None or not len(table) or len(history.keys) == 1:
        return table
    require(table, layout.columns.known, "future", _REMEDY)
    static = history.static[:: layout.width].reset_index(drop=True).dropna(axis=1)
    groups = [name for name in static if name in table and name not in ids and not table[name].hasnans]
    given += tuple(groups)
    codes, keys = read_keys(table, given)
    if not layout.aggregate and len(number_pairs(codes, pd.factorize(column)[0])[1]) < len(table):
        require(table, ids, "future", _REMEDY)  # its rows differ by something
    ours, distinct = read_keys(history.keys.join(static[groups]), given)
    rows = pd.DataFrame({"code": find_keys(keys, distinct)[codes]}).reset_index(names="row")
    pairs = rows.merge(pd.DataFrame({"code": ours}).reset_index(names="id"))
    columns = {name: history.keys[name].take(pairs["id"]) for name in ids}
    columns |= {name: table[name].take(pairs["row"]) for name in layout.columns.known if name not in ids}
    columns[layout.columns.time] = column.take(pairs["row"])
    return read_input(pd.DataFrame({name: values.reset_index(drop=True) for name, values in columns.items()}))


def read_asked(table: Table, history: History, subject: str, first_step: int, *, lenient: bool = True) -> Rows:
    """Rows to be forecast, numbered by the history's ids, or -1. Undated ones continue a single series."""
    layout, columns, single = history.layout, history.layout.columns, len(history.keys) == 1
    column = layout.time_column(table)
    if column is None and not single:
        raise DataError(
            f"{subject} lacks the time column {columns.time!r}, which a model of several series needs to place each "
            f"row.",
            Remedy("future_frame() lists the ids and times to be forecast.", "future_frame"),
            KEEP_COLUMNS,
        )
    ids, positions = np.zeros(len(table), dtype=np.int64), first_step + np.arange(len(table))
    if len(table) and (not single or any(name in table for name in columns.ids)):
        require(table, columns.ids, subject)
        codes, keys = read_keys(table, columns.ids)
        ids = find_keys(keys, history.keys)[codes]
    if len(table) and column is not None:
        positions = layout.clock.place(layout.clock.read(column), lenient=lenient)[0]
    nothing = np.empty((len(table), 0))
    return without_codes(Rows(ids, positions, nothing, read_covariates(table, layout.schema.known), nothing), layout)


def _require_stored(history: History, horizon: int) -> None:
    panel, series = history.panel, history.series
    stored = (panel.lengths - history.origins)[series]
    if not (
        panel.calendar.working_steps(history.firsts[series], horizon) & (np.arange(horizon) >= stored[:, None])
    ).any():
        return
    names = listed(history.layout.columns.known)
    if not stored.any():
        raise DataError(f"The forecast needs the future values of {names}.", _REMEDY)
    short = series[stored.argmin()]
    raise DataError(
        f"The forecast needs the values of {names} for {horizon:,} steps, but the data has them for {stored.min():,}"
        f"{name_series(panel.keys, short)}, up to {history.layout.clock.show(panel.ends[short] - 1)}. Shorten the "
        f"horizon, or give the rest.",
        _REMEDY,
    )


def _require_given(history: History, firsts: np.ndarray, ids: np.ndarray, leads: np.ndarray, horizon: int) -> None:
    width, clock = history.layout.width, history.layout.clock
    lacking = np.zeros((len(history.keys), horizon), bool)
    lacking[history.live_ids] = clock.calendar.working_steps(firsts[::width][history.live_ids], horizon)
    lacking[ids, leads] = False
    if count := np.count_nonzero(lacking):
        examples = (divmod(int(at), horizon) for at in np.flatnonzero(lacking)[:5])
        rows = [clock.show(firsts[at * width] + lead) + name_series(history.keys, at) for at, lead in examples]
        shown = first_of(rows, int(count), "; ")
        raise DataError(f"future lacks {count:,} of the rows for a horizon of {horizon:,}: {shown}.", _REMEDY)


def windows_for_rows(history: History, table: Table, memory: int) -> list[Query]:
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
    fitted = Query(panel, series[inside], at[inside], places[inside], np.arange(count), np.zeros(count, np.int64))
    asked, which = np.unique(series[~inside], return_inverse=True)
    ahead = Query(panel, asked, origins[asked], places[~inside], which, (at - origins[series])[~inside])
    return [query for query in (fitted, ahead) if len(query.places)]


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
    low, high = (np.repeat(edge, width) for edge in extents(rows, len(history.keys)))
    begin = np.maximum(np.minimum(low, panel.starts + origins) - panel.starts - memory, 0)
    panel = panel.sliced(begin, np.where(low < high, np.maximum(high, panel.ends) - panel.starts, 0))
    panel.known[panel.places(usual.ids, usual.positions)] = usual.known[:, None]
    panel = panel.select(series)
    if copy.any():
        panel.known[panel.places(ids, rows.positions)] = rows.known[:, None]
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
    leads = rows.positions - history.firsts[series] + 1
    if leads.max() > MAX_HORIZON:
        row = leads.argmax()
        raise DataError(
            f"{clock.show(rows.positions[row])} ({ROWS} of X) is {leads[row]:,} steps after the history, past the "
            f"limit of {MAX_HORIZON:,} on the horizon. Check the date.",
            rows=[row],
        )
