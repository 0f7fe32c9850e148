"""Which rows of a sheet or text file are the header, which are data, and which are titles, totals or footnotes."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from tsrnn._data.dates import spells_date
from tsrnn._data.spellings import plain
from tsrnn._errors import DataError
from tsrnn._io.text import ERROR_CELLS, MISSING_MARKS, UNIT, clean, map_distinct, split_number

HEAD_ROWS = 200  # within which the table must begin
MAX_COLUMNS = 100_000
_SAMPLED_COLUMNS = 100
_UNIT_CELL = re.compile(rf"[(\[].*[)\]]|[-=_:]+|{UNIT}")

_TOTAL = re.compile(
    r"\b(?:(?:sub|grand)?total(?:s|e|es)?|totaal|sum|summe|somme|suma|gesamt\w*|average)\b|[合总總小]\s?[计計]|汇总"
)
_LONGEST_FOOTER = 30  # rows
_NEARLY_ALL = 0.9  # of the dates have a total, or it is a name such as Total Care
_SAMPLED_ROWS = 2_000  # rows at either end of a table


class Header(NamedTuple):
    """The column names, and where the data below them begins."""

    names: list[str]  # blank where a column has none
    start: int  # the index of the first row of data
    dated: bool  # whether a column holds dates


def kind_of(cell: str) -> str:
    """One of "date", "number", "text" and "", which is blank."""
    if not cell or cell in ERROR_CELLS:
        return ""
    if split_number(cell):
        return "number"
    return "date" if spells_date(cell) else "text"


def find_header(head: Sequence[Sequence[object]]) -> Header:
    """The column names among the first rows of a file, past any title, and before any row of units."""
    if (widest := max(map(len, head), default=0)) > MAX_COLUMNS:
        raise DataError(
            f"The table has {widest:,} columns, past the limit of {MAX_COLUMNS:,}. Use a row for each value."
        )
    rows = [[clean(str(cell)) for cell in row[:_SAMPLED_COLUMNS]] for row in head[:HEAD_ROWS]]
    kinds = {at: dict(enumerate(map(kind_of, row))) for at, row in enumerate(rows) if any(row)}
    if not kinds:
        raise DataError("The file is empty. Check the export that made it.")
    widths = {at: sum(map(bool, rows[at])) for at in kinds}
    usual = Counter(sorted(widths.values(), reverse=True)).most_common(1)[0][0]
    full = [at for at in kinds if 2 * widths[at] >= usual]
    expected = _column_kinds([kinds[at] for at in full[len(full) // 2 :]])
    dated = "date" in expected.values()
    first = _first_data_row({at: kinds[at] for at in full}, expected) if expected else None
    above = [at for at in kinds if first is not None and at < first and not _is_units(rows[at])]
    if dated and first is not None and not above:
        raise DataError(f"Row {first + 1} holds data, not column names. Add a first row that names the columns.")
    above = [at for at in above if widths[at] >= min(usual - 1, max(widths[at] for at in above))]
    words = {at: list(kinds[at].values()).count("text") for at in above}
    chosen = max(above, key=lambda at: (words[at], at)) if above else next(at for at in kinds if widths[at] >= usual)
    start = next((at for at in kinds if at > chosen and not _is_units(rows[at])), len(rows))
    return Header([clean(str(cell)) for cell in head[chosen]], start, dated)


def _column_kinds(body: list[dict[int, str]]) -> dict[int, str]:
    """What marks a row as data: a date in the first column of dates, or else a number in the columns of numbers."""
    counts = Counter((column, kind) for row in body for column, kind in row.items())
    for wanted, most in (("date", 1), ("number", None)):
        found = sorted(column for (column, kind), n in counts.items() if kind == wanted and 2 * n >= len(body))
        if found:
            return dict.fromkeys(found[:most], wanted)
    return {}


def _first_data_row(kinds: dict[int, dict[int, str]], expected: dict[int, str]) -> int | None:
    """The first row with a date and a number, or of three that look like data: a date in a title is neither."""
    fits = [2 * sum(row.get(at) == kind for at, kind in expected.items()) > len(expected) for row in kinds.values()]
    for order, (at, row) in enumerate(kinds.items()):
        if all(fits[order : order + 3]) or (fits[order] and {"date", "number"} <= set(row.values())):
            return at
    return None


def _is_units(row: Sequence[str]) -> bool:
    units = all(cell in MISSING_MARKS or _UNIT_CELL.fullmatch(cell) for cell in row if cell)
    return units and not any(map(split_number, row))


def name_columns(body: pd.DataFrame, header: list[str]) -> pd.DataFrame:
    """`body` under the header's names, without columns that have neither a name nor a value."""
    names = {}
    for at, (_, column) in enumerate(body.items()):
        if at < len(header) and header[at]:
            names[at] = header[at]
        elif (filled := column.dropna().astype(str).str.strip().loc[lambda cells: cells != ""]).any():
            if at >= len(header):
                raise too_many_cells(filled.index[0])
            names[at] = f"Unnamed: {at}"
    return body[list(names)].set_axis(distinct_names(list(names.values())), axis=1)


def distinct_names(names: list[str]) -> list[str]:
    for name, count in Counter(names).items():
        if count > 1:
            raise DataError(f"{count} columns are named {name!r}. Give each column a name of its own.")
    return names


def too_many_cells(row: int) -> DataError:
    return DataError(
        f"Row {row} has more cells than there are column names. Put quotes around each cell that holds the "
        'separator, as in "1,234".'
    )


def data_rows(table: pd.DataFrame, time: str | None) -> pd.DataFrame:
    """`table`, whose text is categorical, without its other rows. A row that has a date stays."""
    if time is None:
        return _without_last_total(table.dropna(how="all"))
    no_date = _text_passes(table[time], _has_no_date, blank=True)
    if not no_date.any():
        return table
    undated = table[no_date]
    filled = undated.notna().sum(axis=1)
    footer = undated.index.isin(_footer(table, undated))
    other = (filled == 0) | (footer & (filled == 1)) | (undated[time] == time) | _labelled_total(undated)
    return _without(table, undated.index[other])


def without_bare_total(table: pd.DataFrame, time: str | None) -> pd.DataFrame:
    """`table`, now typed, without a last row that has no date and adds up the rows above."""
    if time is not None and len(table) > 1 and pd.isna(table[time].iloc[-1]):
        numbers = table.select_dtypes("number")
        if (np.isclose(numbers.iloc[:-1].sum(), numbers.iloc[-1], rtol=1e-3) & (numbers.iloc[-1] != 0)).any():
            return table.iloc[:-1]
    return table


def without_dated_totals(table: pd.DataFrame, labels: pd.DataFrame, time: str | None) -> pd.DataFrame:
    """`table`, now typed, without rows that `labels` calls totals, if they do add up the other rows of each date."""
    if time is None or not (
        _labelled_total(labels[:_SAMPLED_ROWS]).any() or _labelled_total(labels[-_SAMPLED_ROWS:]).any()
    ):
        return table
    labelled, numbers = _labelled_total(labels), table.select_dtypes("number")
    totals, others = (numbers[rows].groupby(table[time][rows]).sum() for rows in (labelled, ~labelled))
    if 2 * labelled.sum() >= len(table) or len(totals) < _NEARLY_ALL * len(others):
        return table
    others = others.reindex(totals.index)
    levels = (totals.sum() / others.sum()).round()  # subtotals and a grand total each count every row once
    adds_up = np.isclose(totals, others * levels, rtol=1e-3).all(axis=0) & (levels >= 1)
    return table[~labelled] if adds_up.any() else table


def _has_no_date(cell: str) -> bool:
    """Text that begins with a digit is taken for a date, so that a mistyped one is reported and not dropped."""
    return bool(_TOTAL.search(cell.lower())) if cell[0].isdigit() else not spells_date(cell)


def _text_passes(column: pd.Series, test: Callable[[str], object], blank: bool = False) -> np.ndarray:
    if column.dtype != "category":
        return column.isna().to_numpy() & blank
    return map_distinct(column, lambda cell: isinstance(cell, str) and bool(test(cell)), blank).to_numpy()


def _labelled_total(rows: pd.DataFrame) -> np.ndarray:
    labelled = np.zeros(len(rows), dtype=bool)
    for _, column in rows.select_dtypes("category").items():
        labelled |= _text_passes(column.cat.remove_unused_categories(), lambda cell: _TOTAL.search(plain(cell)))
    return labelled


def _footer(table: pd.DataFrame, undated: pd.DataFrame) -> pd.Index:
    """The undated rows at the end that hold words."""
    tail = table.index[-_LONGEST_FOOTER:]
    last_dated = max(tail.difference(undated.index), default=0)
    rows = undated.loc[undated.index > last_dated].select_dtypes("category")
    wordy = [any(isinstance(cell, str) and not cell[0].isdigit() for cell in row) for row in rows.to_numpy(object)]
    return rows.index[np.array(wordy, dtype=bool)]


def _without_last_total(table: pd.DataFrame) -> pd.DataFrame:
    """With no dates to go by, a last row is a total if its first cell says so and no other row's does."""
    labelled = _labelled_total(table.iloc[:, :1])
    return _without(table, table.index[-1:]) if labelled[-1:].any() and labelled.sum() == 1 else table


def _without(table: pd.DataFrame, rows: pd.Index) -> pd.DataFrame:
    kept = table.drop(index=rows)
    for name in kept.select_dtypes("category"):
        kept[name] = kept[name].cat.remove_unused_categories()
    return kept
