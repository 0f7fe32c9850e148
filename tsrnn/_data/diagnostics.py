"""What is wrong with the rows, as errors, and what the user should know of them, as notes."""

from collections.abc import Hashable, Iterator

import numpy as np
import pandas as pd
from pandas.api.types import is_hashable

from tsrnn._data.clock import Clock
from tsrnn._data.history import History, Layout, Reading, Rows
from tsrnn._data.keys import name_series, number_pairs
from tsrnn._data.panel import Panel, last_values, longest_delay, still_running
from tsrnn._data.roles import Columns
from tsrnn._data.spellings import date_part
from tsrnn._data.tables import Table, listed
from tsrnn._errors import ROWS, DataError, Remedy

MAX_ABSENT_ROWS = 20_000_000  # or, if that is more,
MAX_ABSENT_PER_ROW = 100  # for each row given

# A gap cuts off strays if it is longer than all of these, and they are few among enough rows to judge by.
_STRAY_GAP = 3  # times the span of all other rows
_STRAY_STEPS = 100
_STRAY_SHARE = 0.01
_FEWEST_TO_JUDGE = 20

# Rows may be a year late if they are this few, after a gap that is so many times as long as any other. In a series the
# hole that they left is evidence too. A log has no holes, so there the gap must also be a quarter long.
_MOST_MISTYPED = 3
_GAP_IN_A_SERIES = 2
_GAP_IN_A_LOG = 10

# A log of sales leaves out its zeros. Small counts give that away sooner than large ones do.
_FEWEST_ABSENT = 5
_SMALL_COUNT = 3
_ABSENT_AMONG_SMALL = 0.05
_ABSENT_AMONG_ANY = 0.2

# Rows are evenly spaced if most of a week's worth of gaps differ from the shortest no more than months do.
_FEWEST_GAPS = 7
_MOSTLY = 0.8
_NEARLY_EVEN = 1.15

_MOST_NAMED = 5  # series in a note
_JOIN_PARTS = Remedy(
    "Join them into one time column, as with pandas.to_datetime; read_table does so for a file.", "date_parts"
)
_COMBINE = "Drop the duplicates, or combine them by fitting with aggregate='sum' or 'mean' and a freq."


def check_undated(table: Table, columns: Columns) -> None:
    """Rows are taken in their order only if nothing in the table may say another order, or tell series apart."""
    levels = table.levels or table.y_levels
    used = {*columns.targets, *columns.inputs}
    unused = [] if table.y is not None else [name for name in table.frame.columns if name not in used]
    doubtful = list(levels) if len(levels) > 1 else [name for name in unused if _may_order(table[name])]
    if doubtful:
        raise DataError(
            f"No dates were found, but {listed(doubtful)} may say when a row is or which series it belongs to. Name a "
            "column of dates or step numbers in time_col, and what tells series apart in id_col. For one series whose "
            "rows run from oldest to newest, give the values without those labels."
        )


def _may_order(column: pd.Series) -> bool:
    if column.dtype.kind in "iuf":
        return date_part(column.name) is not None and not (column.is_monotonic_increasing and column.is_unique)
    return (
        column.dtype.kind != "b" and (column.dtype.kind != "O" or _may_be_id(column)) and column.map(repr).nunique() > 1
    )


def check_step(clock: Clock, positions: np.ndarray) -> None:
    """Refuse rows that are evenly spaced, but more widely than the steps of a calendar not inferred from them."""
    gaps = np.diff(np.sort(pd.unique(positions)))
    if len(gaps) >= _FEWEST_GAPS and (least := gaps.min()) > 1 and np.mean(gaps <= _NEARLY_EVEN * least) >= _MOSTLY:
        raise DataError(
            f"The rows are {least:,} steps apart on the model's calendar (freq {clock.calendar.freq!r}), which "
            "contradicts it. Fit a model at the frequency of these rows."
        )


def check_strays(clock: Clock, rows: Rows, zeros: bool) -> None:
    """Refuse a few rows far from all others: a forecast would start from a mistyped year.

    A whole series from another time does no harm, unless `zeros` would fill the years between.
    """
    positions, shortest = rows.positions, max(_STRAY_STEPS, clock.calendar.steps_per_year)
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
    limit = max(_STRAY_STEPS, 2 * clock.calendar.steps_per_year, _STRAY_GAP * (stop - first))
    for at in np.flatnonzero(outside & (np.diff(ordered) > limit)):
        stray, nearest = ordered[[at + 1, at] if ordered[at] >= first else [at, at + 1]]
        raise _stray_error(clock, stray, nearest, int(np.count_nonzero(positions == stray)))


def check_late_year(reading: Reading, stored: Panel | None = None) -> None:
    """Refuse a few last rows, far beyond all others, that would fit in if they were dated a year earlier."""
    rows, clock, aggregated = reading.rows, reading.layout.clock, reading.layout.aggregate is not None
    positions = np.sort(pd.unique(rows.positions))
    if stored is not None:
        positions = np.union1d(positions, np.arange(stored.starts.min(), stored.ends.max()))
    gaps = np.diff(positions)
    if not clock.calendar.dated or len(gaps) < _FEWEST_TO_JUDGE:
        return
    at = int(gaps.argmax())
    late = np.flatnonzero(rows.positions > positions[at])
    usual = np.delete(gaps, at).max()
    least = max(_GAP_IN_A_LOG * usual, clock.calendar.steps_per_year / 4) if aggregated else _GAP_IN_A_SERIES * usual
    if gaps[at] <= least or not 0 < len(late) <= _MOST_MISTYPED or not rows.observed[late].all():
        return
    meant = clock.calendar.periods(clock.times(rows.positions[late]) - pd.DateOffset(years=1))
    fits = (meant > positions[0]) & (meant <= positions[at] + len(late))
    for i, row in enumerate(() if aggregated else late):  # a series has no row there yet
        fits[i] &= not ((rows.ids == rows.ids[row]) & (rows.positions == meant[i])).any()
    if fits.all() and (aggregated or stored is None or meant.min() >= stored.ends.max()):
        raise DataError(
            f"The time {clock.show(rows.positions[late[0]])} ({ROWS}) lies far after the rest of the data, which "
            f"reaches {clock.show(positions[at])}, and may be mistyped for {clock.show(meant[0])}. Correct or drop it. "
            "If it is right, add rows with a blank target for the times between.",
            rows=[late[0]],
        )


def _stray_error(clock: Clock, stray: int, nearest: int, count: int) -> DataError:
    return DataError(
        f"The time {clock.show(stray)} is {abs(stray - nearest):,} steps from the rest of the data, which reaches "
        f"{clock.show(nearest)}: that is past the limit on the span of the time grid. If it is mistyped, correct it; "
        f"otherwise leave out the {_count(count, 'outlying row')}."
    )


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


def check_values(rows: Rows, layout: Layout, all_targets: bool) -> None:
    empty = np.isnan(rows.values).all(axis=0)
    if empty.all() or (all_targets and empty.any()):
        names = [name for name, blank in zip(layout.columns.targets, empty, strict=True) if blank]
        raise DataError(
            f"The target {listed(names)} is blank (NaN) in every row, so there is nothing to forecast from."
        )


def check_omitted_zeros(rows: Rows, absent: int) -> None:
    share = absent / (absent + len(rows))
    if absent < _FEWEST_ABSENT or share < _ABSENT_AMONG_SMALL:
        return
    values = rows.values[~np.isnan(rows.values)]
    least = values.min(initial=np.inf)
    if 0 < least < np.inf and not (values % 1).any() and (least <= _SMALL_COUNT or share >= _ABSENT_AMONG_ANY):
        raise DataError(
            f"{absent:,} rows ({share:.0%}) are absent, and the counts are never zero, as in an export that leaves out "
            "the days without a sale. Pass gaps='zero' if absent rows are zeros, or gaps='missing' if they are unknown."
        )


def repeats_error(table: Table, layout: Layout, keys: pd.DataFrame, rows: Rows, remedy: str | None = None) -> DataError:
    codes, first = number_pairs(rows.ids, rows.positions)
    again = np.flatnonzero(first[codes] != np.arange(len(codes)))
    count, row = len(np.unique(codes[again])), again[0]
    return DataError(
        f"{count:,} {'dates appear' if count > 1 else 'date appears'} more than once, first "
        f"{layout.clock.show(rows.positions[row])}{name_series(keys, rows.ids[row])} ({ROWS}).",
        *([remedy] if remedy else _remedies_for_repeats(table, layout, codes)),
        rows=(first[codes[row]], row),
    )


def _remedies_for_repeats(table: Table, layout: Layout, codes: np.ndarray) -> list[str | Remedy]:
    if not (telling := _telling_apart(table, layout, codes)):
        return [Remedy(_COMBINE, "aggregate")]
    if parts := [name for name in telling if date_part(name)]:
        return [f"Columns {listed([layout.columns.time, *parts])} each hold a part of the time.", _JOIN_PARTS]
    ids = [*layout.columns.ids, *telling]
    subject = f"Column {listed(telling)} tells" if len(telling) == 1 else f"Columns {listed(telling)} tell"
    advice = f"{subject} them apart: pass id_col={ids[0] if len(ids) == 1 else ids!r}."
    return [advice, Remedy(f"Or else: {_COMBINE}", "aggregate")]


def _may_be_id(column: pd.Series) -> bool:
    return column.dtype.kind in "OUiub" and all(map(is_hashable, column.dropna().iloc[:1]))


def _telling_apart(table: Table, layout: Layout, codes: np.ndarray) -> list[Hashable]:
    """One column of labels, or else the fewest of them, that would make the rows distinct as ids."""
    columns = layout.columns
    taken = {columns.time, *columns.ids, *columns.targets, *columns.past}  # a classifier's labels are among the past
    names = [name for name in (*table.levels, *table.frame.columns.drop_duplicates(keep=False)) if name not in taken]
    labels = {name: pd.factorize(table[name])[0] for name in names[:30] if _may_be_id(table[name])}
    labels = {name: found for name, found in labels.items() if 0 < found.max() < len(codes) / 2}
    order = sorted(labels, key=lambda name: (table[name].dtype.kind not in "OU", labels[name].max()))

    def distinct(chosen: list[Hashable]) -> bool:
        return not pd.DataFrame(dict(enumerate([codes, *(labels[name] for name in chosen)]))).duplicated().any()

    chosen = [name for name in order if table[name].dtype.kind in "OU"]
    if not distinct(chosen):
        return next(([name] for name in order if distinct([name])), [])
    for name in chosen[::-1]:
        if distinct(fewer := [other for other in chosen if other != name]):
            chosen = fewer
    return chosen


def data_notes(reading: Reading, rows: Rows, history: History, absent: int) -> Iterator[str]:
    """What was found in the rows of a new `history`, and what was done about it."""
    table, layout, panel = reading.table, history.layout, history.panel
    if layout.columns.time is None:
        yield "No dates were found: rows are taken as steps, in their order."
    yield from history.notes
    if absent:
        yield f"Gaps: {_count(absent, 'absent row')}, taken as {'zeros' if layout.zeros else 'missing values'}."
    at = np.nonzero(np.isnan(rows.values))[0]
    if blank := int(np.count_nonzero(rows.positions[at] < history.firsts[rows.ids[at] * layout.width])):
        yield f"{_count(blank, 'blank target value')}, taken as missing."
    if empty := np.count_nonzero(~history.live):
        first = name_series(panel.keys, int(history.live.argmin()))
        yield f"{empty:,} series without a single value cannot be forecast, first the one{first}."
    used = {*layout.columns.inputs, *(layout.columns.targets if table.y is None else ())}
    if (unused := [name for name in table.frame.columns if name not in used]) and table.y is None:
        yield f"Not used: {listed(unused)}. To use a column, name it as a future, past or static covariate."
    elif unused:
        yield f"Not used, being the target itself or not among the named covariates: {listed(unused)}."


def ended_note(history: History, horizon: int) -> list[str]:
    """Names the series that have ended, by the rule of the report."""
    last_rows = (history.panel.offsets[:-1] + history.origins - 1)[history.series]
    if not np.ptp(history.firsts[history.series]) and not np.isnan(history.panel.values[last_rows]).any():
        return []
    panel, series = history.observed, np.arange(len(history.series))
    max_lag = 0 if panel.schema.known else longest_delay(panel, series, horizon)
    if not len(ended := series[~still_running(panel, series, horizon, max_lag)]):
        return []
    times = map(history.layout.clock.show, last_values(panel)[ended[:_MOST_NAMED]])
    named = [
        f"{name_series(panel.keys, one).removeprefix(' for ')} on {time}"
        for one, time in zip(ended, times, strict=False)
    ]
    more = f"; and {len(ended) - _MOST_NAMED:,} more" if len(ended) > _MOST_NAMED else ""
    return [
        f"{len(ended):,} series ended before the others: {'; '.join(named)}{more}. "
        "In Python, forecast() continues each from its own last row."
    ]


def _count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count > 1)}"
