"""Lays rows on the time grid of a panel."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tsrnn._data.clock import Clock
from tsrnn._data.keys import name_series
from tsrnn._data.layout import Layout
from tsrnn._data.panel import Panel, offsets_of, ranges
from tsrnn._data.rows import Rows
from tsrnn._data.schema import TARGET
from tsrnn._errors import DataError, Remedy

MAX_ABSENT_ROWS = 20_000_000  # or, if that is more,
MAX_ABSENT_PER_ROW = 100  # for each row given
_STRAY_GAP = 3  # times the span of all other rows
_STRAY_SHARE = 0.01
_FEWEST_TO_JUDGE = 20
_NOWHERE = np.iinfo(np.int64)


def extents(rows: Rows, n_ids: int) -> tuple[np.ndarray, np.ndarray]:
    """Each id's first position, and the one after its last. An id without rows has first > stop."""
    first, last = np.full(n_ids, _NOWHERE.max), np.full(n_ids, _NOWHERE.min)
    np.minimum.at(first, rows.ids, rows.positions)
    np.maximum.at(last, rows.ids, rows.positions)
    return first, last + 1


def blank_panel(layout: Layout, keys: pd.DataFrame, first: np.ndarray, stop: np.ndarray, static: np.ndarray) -> Panel:
    """A panel without values. All arguments have one entry per id."""
    width = layout.width
    offsets = offsets_of(np.repeat(stop - first, width))
    size = offsets[-1]
    known, past = (np.full((size, len(names)), np.nan) for names in (layout.columns.known, layout.columns.past))
    series_keys, static = per_series(layout, keys, static)
    starts, values = np.repeat(first, width), np.full(size, np.nan)
    return Panel(layout.schema, layout.clock.calendar, series_keys, starts, offsets, values, known, past, static)


def per_series(layout: Layout, keys: pd.DataFrame, static: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
    """Keys and static covariates by id, as those of each id's series."""
    if layout.width == 1:
        return keys, static
    ids, which = np.divmod(np.arange(len(keys) * layout.width), layout.width)
    keys = keys.take(ids).reset_index(drop=True)
    keys[TARGET] = pd.Index(layout.columns.targets, tupleize_cols=False).take(which)
    return keys, np.column_stack([static[ids], which])


def cells(panel: Panel, ids: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """(rows, targets): where each value belongs in the panel's arrays."""
    found = (panel.offsets[:-1] - panel.starts).reshape(-1, len(panel.schema.targets))[ids]
    found += positions[:, None]
    return found


def write(panel: Panel, rows: Rows, places: np.ndarray) -> Panel:
    """Put the rows at their `places` in a panel that is still being built."""
    panel.values[places] = rows.values
    for block, given in ((panel.known, rows.known), (panel.past, rows.past)):
        if block.size:
            block[places] = given[:, None]
    if rows.weights is None:
        return panel
    weights = np.ones(len(panel.values))
    weights[places] = rows.weights[:, None]
    return replace(panel, weights=weights)


def write_zeros(panel: Panel, first: np.ndarray, stop: np.ndarray | int) -> None:
    """Zero the positions from `first` to `stop` of each series, in a panel that is still being built."""
    panel.values[ranges(panel.offsets[:-1] + first - panel.starts, np.maximum(stop - first, 0))] = 0


def has_repeats(places: np.ndarray, size: int) -> bool:
    taken = np.zeros(size, dtype=bool)
    taken[places] = True
    return bool(np.count_nonzero(taken) < places.size)


def check_span(layout: Layout, keys: pd.DataFrame, first: np.ndarray, stop: np.ndarray, given: int) -> None:
    """Refuse a grid that is nearly all holes before any memory is spent on it."""
    spans = stop.astype(np.float64) - first
    if (spans.sum() - given) * layout.width > max(MAX_ABSENT_ROWS, MAX_ABSENT_PER_ROW * given * layout.width):
        longest, clock = int(spans.argmax()), layout.clock
        raise DataError(
            f"The times{name_series(keys, longest)} span {clock.show(first[longest])} to "
            f"{clock.show(stop[longest] - 1)}, and {given:,} rows would need a time grid of {spans.sum():,.0f} steps. "
            f"The limit is {MAX_ABSENT_ROWS:,} absent rows, or {MAX_ABSENT_PER_ROW} for each row given. Correct a "
            "mistyped date.",
            Remedy("Or pass aggregate with a longer freq.", "aggregate"),
        )


def check_strays(clock: Clock, rows: Rows, zeros: bool) -> None:
    """Refuse a few rows far from all others: a forecast would start from a mistyped year.

    A whole series from another time does no harm, unless `zeros` would fill the years between.
    """
    positions, shortest = rows.positions, max(100, clock.calendar.steps_per_year)
    if len(rows) < _FEWEST_TO_JUDGE or (extent := np.ptp(positions)) <= shortest:
        return
    if extent < len(rows) and np.bincount(positions - positions.min()).all():
        return
    ordered, few = np.sort(positions), max(1, int(_STRAY_SHARE * len(rows)))
    limit = max(shortest, _STRAY_GAP * (ordered[-few - 1] - ordered[few]))
    for at in np.flatnonzero(np.diff(ordered) > limit)[:_FEWEST_TO_JUDGE]:
        before = positions <= ordered[at]
        if zeros or np.isin(rows.ids[before], rows.ids[~before]).any():
            stray, nearest = ordered[[at, at + 1] if at < few else [at + 1, at]]
            raise _stray_error(clock, stray, nearest, int(min(at + 1, len(rows) - at - 1)))


def check_leap(clock: Clock, positions: np.ndarray, first: int, stop: int) -> None:
    """The same for rows that are added to a history of the positions from `first` to `stop`."""
    ordered = np.unique(np.append(positions, [first, stop - 1]))
    outside = (ordered[:-1] >= stop - 1) | (ordered[1:] <= first)
    limit = max(100, 2 * clock.calendar.steps_per_year, _STRAY_GAP * (stop - first))
    for at in np.flatnonzero(outside & (np.diff(ordered) > limit)):
        stray, nearest = ordered[[at + 1, at] if ordered[at] >= first else [at, at + 1]]
        raise _stray_error(clock, stray, nearest, int(np.count_nonzero(positions == stray)))


def _stray_error(clock: Clock, stray: int, nearest: int, count: int) -> DataError:
    return DataError(
        f"The time {clock.show(stray)} is {abs(stray - nearest):,} steps from the rest of the data, which reaches "
        f"{clock.show(nearest)}: that is past the limit on the span of the time grid. If it is mistyped, correct it; "
        f"otherwise leave out the {count:,} outlying row{'s' * (count > 1)}."
    )
