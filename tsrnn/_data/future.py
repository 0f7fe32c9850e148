"""Joins the covariates of the steps to be forecast to a history."""

from typing import Any

import numpy as np

from tsrnn._data import findings, grid
from tsrnn._data.history import History
from tsrnn._data.keys import find_keys, name_series, read_keys
from tsrnn._data.layout import require
from tsrnn._data.panel import Panel
from tsrnn._data.periods import combine
from tsrnn._data.roles import KEEP_COLUMNS
from tsrnn._data.rows import Rows, read_covariates
from tsrnn._data.tables import Table, listed, read_input
from tsrnn._errors import DataError, Remedy

_REMEDY = Remedy(
    "future_frame() lists the rows to fill in and pass as future=; an empty cell is taken as unknown.", "future"
)


def with_future(history: History, future: Any, horizon: int, memory: int, margin: int) -> tuple[Panel, np.ndarray]:
    """A panel that has the known covariates of the horizon and of up to `margin` steps more, and its origins."""
    panel, origins, layout = history.panel, history.origins, history.layout
    if not layout.columns.known:
        return panel, origins
    if future is None:
        _require_stored(history, horizon)
        return panel, origins
    table = layout.named(read_input(future))
    require(table, (*layout.columns.ids, *layout.columns.known), "future", _REMEDY)
    given = read_asked(table, history, "future", panel.starts[0] + origins[0])
    rows = given.take(given.ids >= 0)
    rows = combine(rows, layout) if layout.aggregate and len(rows) else rows
    # Blank rows that end the history stay in it, as a closure, if the future given begins after them.
    begins = np.repeat(grid.extents(rows, len(history.keys))[0], layout.width)
    origins = np.clip(begins, panel.starts + origins, panel.ends) - panel.starts
    leads = rows.positions - (panel.starts + origins)[rows.ids * layout.width]
    wanted = (leads >= 0) & (leads < horizon + margin)
    rows, leads = rows.take(wanted), leads[wanted]
    _require_given(history, panel.starts + origins, rows.ids[leads < horizon], leads[leads < horizon], horizon)
    begin = np.maximum(origins - memory, 0)
    panel = panel.sliced(begin, origins + leads.max() + 1)
    places = grid.cells(panel, rows.ids, rows.positions)
    if grid.has_repeats(places, len(panel.values)):
        remedy = "Keep one row of future for each time."
        raise findings.repeats_error(table, layout, history.keys, rows, remedy)
    panel.known[places] = rows.known[:, None]
    return panel, origins - begin


def read_asked(table: Table, history: History, subject: str, first_step: int) -> Rows:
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
        positions = layout.clock.positions(layout.clock.read(column))
    nothing = np.empty((len(table), 0))
    return Rows(ids, positions, nothing, read_covariates(table, layout.schema.known), nothing)


def _require_stored(history: History, horizon: int) -> None:
    panel, series = history.panel, history.series
    stored = (panel.lengths - history.origins)[series]
    if stored.min() >= horizon:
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
    lacking = np.repeat(history.live_ids[:, None], horizon, axis=1)
    lacking[ids, leads] = False
    if count := np.count_nonzero(lacking):
        examples = (divmod(int(at), horizon) for at in np.flatnonzero(lacking)[:5])
        shown = "; ".join(
            clock.show(firsts[at * width] + lead) + name_series(history.keys, at) for at, lead in examples
        )
        more = f"; and {count - 5:,} more" if count > 5 else ""
        raise DataError(f"future lacks {count:,} of the rows for a horizon of {horizon:,}: {shown}{more}.", _REMEDY)
