"""Which columns hold dates, numbers and text."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from tsrnn._data.dates import iso_dates, looks_like_dates, parse_dates
from tsrnn._errors import DataError
from tsrnn._io.cells import as_text, tidy_cells
from tsrnn._io.hints import Hints, name_key
from tsrnn._io.joining import join_clock, join_year, refuse_fiscal_years
from tsrnn._io.numbers import LARGEST_EXACT, NumberColumn
from tsrnn._io.rows import data_rows, without_bare_total, without_dated_totals

_TRUTHS = {"true": 1.0, "false": 0.0}


def typed_table(raw: pd.DataFrame, hints: Hints, separator: str | None) -> pd.DataFrame:
    """The data in `raw`, a table of floats and cells as the file had them. A workbook has no separator."""
    table = pd.DataFrame({name: _prepared(cells, hints) for name, cells in raw.items()}, raw.index, copy=False)
    table, joined = join_year(table, hints)
    dated = date_columns(table, replace(hints, time_col=joined) if joined else hints)
    time = dated[0] if dated else None
    table = data_rows(table, time)
    if table.empty:
        raise DataError("The file has column names but no rows of data. Check the export that made it.")
    typed = read_dates(table, dated, hints)
    if joined in typed:
        refuse_fiscal_years(typed[joined])
    typed |= _read_numbers(table, dated, hints, separator)
    labels = table[[name for name in table if name not in typed and table[name].dtype == "category"]]
    table = pd.DataFrame({name: typed[name] if name in typed else _as_left(table[name]) for name in table}, copy=False)
    table = join_clock(without_bare_total(without_dated_totals(table, labels, time), time), time, hints)
    return pd.DataFrame({name: _narrowed(column) for name, column in table.items()}, table.index, copy=False)


def _prepared(cells: pd.Series, hints: Hints) -> pd.Series:
    """Numbers as they are, flawless ISO dates as dates, and all else as a categorical of tidy cells."""
    if cells.dtype.kind in "iuf":
        return cells
    dates = None if hints.date_format or hints.is_id(str(cells.name)) else iso_dates(cells)
    return tidy_cells(cells) if dates is None else dates


def date_columns(table: pd.DataFrame, hints: Hints) -> list[str]:
    """The columns of dates, the user's time column first. Bare numbers are dates only on the word of a name."""
    found = [name for name, cells in table.items() if not hints.is_id(name) and looks_like_dates(cells)]
    likely = [name for name in table if hints.is_time(name)]
    if not found and not likely:
        likely = sorted(table, key=lambda name: not hints.suggests_time(name))
        likely = [name for name in likely if hints.date_format or hints.suggests_time(name)]
        likely = [name for name in likely if name_key(name) != "year" or len(likely) == 1]  # not beside a month
    likely = [name for name in likely if name in found or hints.reads_dates(table[name])]
    return list(dict.fromkeys(likely[:1] + found))


def read_dates(table: pd.DataFrame, names: Iterable[str], hints: Hints) -> dict[str, pd.Series]:
    """Those of `names` that can be read. One that cannot is an error if no other can be the time column."""
    dates, errors = {}, []
    for name in names:
        try:
            dates[name] = parse_dates(table[name], hints.date_format)
        except DataError as error:
            if hints.is_time(name):
                raise
            errors.append(error)
    if errors and not dates:
        raise errors[0]
    return dates


def _read_numbers(table: pd.DataFrame, dated: list[str], hints: Hints, separator: str | None) -> dict[str, pd.Series]:
    texts = [name for name, dtype in table.dtypes.items() if dtype == "category" and name not in dated]
    columns = [column for name in texts if (column := _number_column(name, table[name], hints))]
    marks = {mark for column in columns for mark in column.only}
    if columns and any((values > np.floor(values)).any() for _, values in table.items() if values.dtype.kind == "f"):
        marks.add(".")
    numbers = {}
    for column in columns:
        values = column.values(hints.decimal or column.decimal_mark(marks, "." if separator == "," else None))
        numbers[column.name] = _spread(values, table[column.name])
    return numbers


def _number_column(name: str, column: pd.Series, hints: Hints) -> NumberColumn | None:
    cells = column.cat.categories.tolist()
    if not all(isinstance(cell, str | int | float) for cell in cells):
        return None
    if hints.is_id(name) and not all(str(cell).removesuffix(".0").isdigit() for cell in cells):
        return None
    return NumberColumn.of(name, cells)


def _as_left(column: pd.Series) -> pd.Series:
    """A column that is neither dates nor typed numbers: floats already, blank, true and false, or text."""
    if column.dtype != "category":
        return column
    cells = column.cat.categories
    if not all(str(cell).lower() in _TRUTHS for cell in cells):
        return as_text(column)
    truths = _spread(np.array([_TRUTHS[cell.lower()] for cell in cells]), column)
    return truths if truths.hasnans else truths.astype(bool)


def _spread(values: np.ndarray, column: pd.Series) -> pd.Series:
    """The value of each row of `column`, given one for each of its categories."""
    return pd.Series(np.append(values, np.nan)[column.cat.codes.to_numpy()], index=column.index, name=column.name)


def _narrowed(column: pd.Series) -> pd.Series:
    if column.dtype == "float64":
        values = column.to_numpy()
        if all((np.floor(part) == part).all() for part in (values[:100], values)):
            return column.astype(np.int64) if max(values.max(), -values.min()) < LARGEST_EXACT else column
    return column
