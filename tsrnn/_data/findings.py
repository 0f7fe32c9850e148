"""What the user should know about the rows: repeats, gaps and columns that were not used."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from tsrnn._data.clock import Clock
from tsrnn._data.keys import name_series
from tsrnn._data.layout import Layout
from tsrnn._data.parts import JOIN_PARTS, date_part
from tsrnn._data.roles import Columns
from tsrnn._data.rows import Rows, number_pairs
from tsrnn._data.tables import Table, listed
from tsrnn._errors import ROWS, DataError, Remedy

# A log of sales leaves out its zeros. Small counts give that away sooner than large ones do.
_FEWEST_ABSENT = 5
_SMALL_COUNT = 3
_ABSENT_AMONG_SMALL = 0.05
_ABSENT_AMONG_ANY = 0.2

_FEWEST_GAPS = 7
_MOSTLY = 0.8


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
    telling = _telling_apart(table, layout, codes)
    if parts := [name for name in telling if date_part(name)]:
        return [f"Columns {listed([layout.columns.time, *parts])} each hold a part of the time.", JOIN_PARTS]
    combine = Remedy(
        "Drop the duplicates, or combine them by fitting with aggregate='sum' or 'mean' and a freq.", "aggregate"
    )
    if not telling:
        return [combine]
    ids = [*layout.columns.ids, *telling]
    subject = f"Column {listed(telling)} tells" if len(telling) == 1 else f"Columns {listed(telling)} tell"
    return [
        f"{subject} them apart: pass id_col={ids[0] if len(ids) == 1 else ids!r}.",
        combine._replace(text=f"Or else: {combine.text}"),
    ]


def check_undated(table: Table, columns: Columns) -> None:
    """Rows are taken in their order only if nothing in the table may say another order, or tell series apart."""
    levels = table.levels or table.y_levels
    used = {*columns.targets, *columns.known, *columns.past, *columns.static}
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
    return column.dtype.kind != "b" and column.astype(str).nunique() > 1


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


def check_step(clock: Clock, positions: np.ndarray) -> None:
    """Refuse rows that are evenly spaced, but more widely than the steps of a calendar not inferred from them."""
    gaps = np.diff(np.sort(pd.unique(positions)))
    if len(gaps) >= _FEWEST_GAPS and (least := gaps.min()) > 1 and np.mean(gaps <= 1.15 * least) >= _MOSTLY:
        raise DataError(
            f"The rows are {least:,} steps apart on the model's calendar (freq {clock.calendar.freq!r}), which "
            "contradicts it. Fit a model at the frequency of these rows."
        )


def unused_note(table: Table, layout: Layout) -> list[str]:
    columns = layout.columns
    used = {columns.time, *columns.ids, *columns.known, *columns.past, *columns.static}
    used.update(columns.targets if table.y is None else ())
    unused = [name for name in table.frame.columns if name not in used]
    if not unused:
        return []
    if table.y is not None:
        return [f"Not used, being the target itself or not among the named covariates: {listed(unused)}."]
    return [f"Not used: {listed(unused)}. To use a column, name it as a future, past or static covariate."]


def undated_note(layout: Layout) -> list[str]:
    return [] if layout.columns.time is not None else ["No dates were found: rows are taken as steps, in their order."]


def gap_notes(layout: Layout, absent: int, blank: int) -> list[str]:
    treated = "zeros" if layout.zeros else "missing values"
    notes = [f"Gaps: {_count(absent, 'absent row')}, taken as {treated}."] if absent else []
    return notes + ([f"{_count(blank, 'blank target value')}, taken as missing."] if blank else [])


def empty_note(keys: pd.DataFrame, live: np.ndarray) -> list[str]:
    if live.all():
        return []
    first = name_series(keys, int(live.argmin()))
    return [f"{np.count_nonzero(~live):,} series without a single value cannot be forecast, first the one{first}."]


def _count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count > 1)}"


def _telling_apart(table: Table, layout: Layout, codes: np.ndarray) -> list[Hashable]:
    """One column of labels, or else the fewest of them, that would make the rows distinct as ids."""
    columns = layout.columns
    taken = {columns.time, *columns.ids, *columns.targets}
    names = [name for name in (*table.levels, *table.frame.columns.drop_duplicates(keep=False)) if name not in taken]
    labels = {name: pd.factorize(table[name])[0] for name in names[:30] if table[name].dtype.kind in "OUiub"}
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
