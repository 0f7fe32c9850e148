"""Where the table begins in a sheet or text file, and what its columns are called."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from tsrnn._data.dates import spells_date
from tsrnn._errors import DataError
from tsrnn._io.cells import tidy
from tsrnn._io.numbers import ERROR_CELLS, NO_NUMBER, UNIT, split_number

HEAD_ROWS = 200  # within which the table must begin
MAX_COLUMNS = 100_000
_TELLING_COLUMNS = 100
_UNIT_CELL = re.compile(rf"[(\[].*[)\]]|[-=_:]+|{UNIT}")

Row = Sequence[str]


class Header(NamedTuple):
    names: list[str]  # blank where a column has none
    start: int  # the index of the first row of data
    dated: bool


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
    rows = [[tidy(str(cell)) for cell in row[:_TELLING_COLUMNS]] for row in head[:HEAD_ROWS]]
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
    return Header([tidy(str(cell)) for cell in head[chosen]], start, dated)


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


def _is_units(row: Row) -> bool:
    return all(cell in NO_NUMBER or _UNIT_CELL.fullmatch(cell) for cell in row if cell) and not any(
        map(split_number, row)
    )


def name_columns(body: pd.DataFrame, header: Header) -> pd.DataFrame:
    """`body` under the header's names, without columns that have neither a name nor a value."""
    names = {}
    for at, (_, column) in enumerate(body.items()):
        if at < len(header.names) and header.names[at]:
            names[at] = header.names[at]
        elif (filled := column.dropna().astype(str).str.strip().loc[lambda cells: cells != ""]).any():
            if at >= len(header.names):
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
