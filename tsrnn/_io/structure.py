"""Which rows of a sheet or text file are the header, which are data, and which are titles, totals or footnotes."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from tsrnn._data.dates import spells_date
from tsrnn._data.spellings import plain, suggests_time
from tsrnn._errors import DataError
from tsrnn._io.text import ERROR_CELLS, MISSING_MARKS, UNIT, clean, map_distinct, split_number

HEAD_ROWS = 200  # within which the table must begin
MAX_COLUMNS = 100_000
_SAMPLED_COLUMNS = 100
_UNIT_CELL = re.compile(rf"[(\[].*[)\]]|[-=_:]+|{UNIT}|[ie]n .{{1,15}}|.*\d ?= ?100")
_ROW_LABELS = ("ticker", "symbol", "unit", "units", "currency")  # the first cell of a row that describes the columns
FEWEST_PERIODS = 3  # across the columns
_YEAR = re.compile(r"(?:1[89]|2[01])\d\d")
_PACKED_DATE = re.compile(r"(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:[0-3]\d)?")
_QUARTER = re.compile(r"(?:.*[^a-z])?(?:q[1-4]|[1-4]q)(?:[^a-z].*)?", re.IGNORECASE)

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
    dated: bool  # whether dates run down a column or across the header


def kind_of(cell: str) -> str:
    """One of "date", "number", "text" and "", which is blank."""
    if not cell or cell in ERROR_CELLS:
        return ""
    if split_number(cell):
        return "number"
    return "date" if spells_date(cell) else "text"


def find_header(head: Sequence[Sequence[object]]) -> Header:
    """The column names among the first rows of a file, past any title, and before any row of units or tickers."""
    if (most := max(map(len, head), default=0)) > MAX_COLUMNS:
        raise DataError(f"The table has {most:,} columns, past the limit of {MAX_COLUMNS:,}. Use a row for each value.")
    rows = {at: [clean(str(cell)) for cell in row[:_SAMPLED_COLUMNS]] for at, row in enumerate(head[:HEAD_ROWS])}
    rows = {at: row for at, row in rows.items() if any(row)}
    if not rows:
        raise DataError("The file is empty. Check the export that made it.")
    kinds = {at: dict(enumerate(map(kind_of, row))) for at, row in rows.items()}
    widths = {at: sum(map(bool, row)) for at, row in rows.items()}
    usual = Counter(sorted(widths.values(), reverse=True)).most_common(1)[0][0]
    first, dated = _first_data_row({at: kinds[at] for at in rows if 2 * widths[at] >= usual})
    above = [at for at in rows if at < first and not _is_units(rows[at])]
    if first >= 0 and not dated and period_columns(rows[first])[1] and all(widths[at] < widths[first] for at in above):
        above = [first]  # years across the columns pass for data
    if dated and first >= 0 and not above:
        raise DataError(f"Row {first + 1} holds data, not column names. Add a first row that names the columns.")
    above = [at for at in above if widths[at] >= min(usual - 1, max(widths[at] for at in above))]
    if above and kinds[first].get(0) == "date":
        above[1:] = [at for at in above[1:] if rows[at][0].lower() not in _ROW_LABELS]
    chosen = max(
        above or [next(at for at in rows if widths[at] >= usual)], key=lambda at: (_naming_score(rows[at]), at)
    )
    worded = {
        at for at in rows if at < first and set(kinds[at].values()) <= {"text", ""} and (dated or not rows[at][0])
    }
    start = next((at for at in rows if at > chosen and at not in worded and not _is_units(rows[at])), max(rows) + 1)
    top = max((at + 1 for at in range(chosen) if at not in rows), default=0)
    names = _joined_names([[clean(str(cell)) for cell in row] for row in head[top:start]], chosen - top)
    return Header(names, start, dated or bool(period_columns(rows[chosen])[1]))


def period_columns(names: Sequence[str]) -> tuple[str, list[int]]:
    """What the periods across the columns are ("date", "month", "quarter" or "year"), and where. The finest count."""
    dates = [at for at, name in enumerate(names) if spells_date(name) or _PACKED_DATE.fullmatch(name)]
    yearless = [at for at, name in enumerate(names) if name[:1].isalpha() and spells_date(f"2000 {name}")]
    years = [at for at, name in enumerate(names) if _YEAR.fullmatch(name)]
    steps = {int(names[after]) - int(names[at]) for at, after in pairwise(years)}
    for unit, found in (
        ("date", [at for at in dates if not _QUARTER.fullmatch(names[at])]),
        ("date", dates),
        ("month", [at for at in yearless if not _QUARTER.fullmatch(names[at])]),
        ("quarter", yearless),
        ("year", years if steps in ({1}, {-1}) else []),
    ):
        if len(found) >= FEWEST_PERIODS:
            return unit, found
    return "", []


def _naming_score(row: list[str]) -> tuple[int, int]:
    """A row of names has many words or periods, and repeats few of them."""
    return list(map(kind_of, row)).count("text") + len(period_columns(row)[1]), len(set(row))


def _joined_names(rows: list[list[str]], chosen: int) -> list[str]:
    """The names in row `chosen` of a header, completed from its other rows, nearest first.

    A blank takes the other row's cell. Repeated names, and months without a year, are joined to its group name.
    """
    names = rows[chosen]
    for at in sorted(range(len(rows)), key=lambda at: abs(at - chosen))[1:]:
        row = (rows[at] + [""] * len(names))[: len(names)]
        if not any(row[1:]):  # a title, or the row that pandas gives to the name of the index
            names[0] = row[0] if at > chosen and (suggests_time(row[0]) or not names[0]) else names[0]
            continue
        counts, group = Counter(names), ""
        for column, (name, cell) in enumerate(zip(names, row, strict=True)):
            group = cell or group
            joined = (f"{group} {name}" if at < chosen else f"{name} {group}").strip()
            if not name:
                names[column] = "" if _UNIT_CELL.fullmatch(cell) else cell
            elif counts[name] > 1 or (name[0].isalpha() and _YEAR.fullmatch(group) and spells_date(joined)):
                names[column] = joined
    return names


def _first_data_row(kinds: dict[int, dict[int, str]]) -> tuple[int, bool]:
    """Where the data begins, or -1, and whether it has a column of dates.

    Data has a date in the first column of dates, or else numbers in the columns of numbers. It begins with three such
    rows, or with one that has both a date and a number: a date in a title is neither.
    """
    body = list(kinds.values())[len(kinds) // 2 :]
    usual = sorted(
        cell for cell, n in Counter(cell for row in body for cell in row.items()).items() if 2 * n >= len(body)
    )
    dates = [(column, kind) for column, kind in usual if kind == "date"][:1]
    expected = dates or [(column, kind) for column, kind in usual if kind == "number"]
    fits = [2 * sum(row.get(column) == kind for column, kind in expected) > len(expected) for row in kinds.values()]
    for order, (at, row) in enumerate(kinds.items()):
        if all(fits[order : order + 3]) or (fits[order] and {"date", "number"} <= set(row.values())):
            return at, bool(dates)
    return -1, bool(dates)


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
    return body.iloc[:, list(names)].set_axis(distinct_names(list(names.values())), axis=1)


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


def says_total(text: str) -> bool:
    return bool(_TOTAL.search(plain(text)))


def _has_no_date(cell: str) -> bool:
    """Text that begins with a digit is taken for a date, so that a mistyped one is reported and not dropped."""
    return says_total(cell) if cell[0].isdigit() else not spells_date(cell)


def _text_passes(column: pd.Series, test: Callable[[str], object], blank: bool = False) -> np.ndarray:
    if column.dtype != "category":
        return column.isna().to_numpy() & blank
    return map_distinct(column, lambda cell: isinstance(cell, str) and bool(test(cell)), blank).to_numpy()


def _labelled_total(rows: pd.DataFrame) -> np.ndarray:
    labelled = np.zeros(len(rows), dtype=bool)
    for _, column in rows.select_dtypes("category").items():
        labelled |= _text_passes(column.cat.remove_unused_categories(), says_total)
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
