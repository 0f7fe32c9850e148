"""The cells of an Excel workbook."""

import io
from contextlib import suppress

import pandas as pd

from tsrnn._errors import DataError
from tsrnn._io.header import HEAD_ROWS, find_header, name_columns
from tsrnn._io.hints import name_key


def read_workbook(data: bytes, sheet: str | int | None) -> pd.DataFrame:
    """The table on `sheet`, or on the only sheet with a table of dates, indexed by row number."""
    try:
        with pd.ExcelFile(io.BytesIO(data)) as book:
            cells = _cells(book, _only_sheet(book) if sheet is None else _named_sheet(book.sheet_names, sheet))
    except ImportError as error:
        raise DataError("Reading Excel files needs the 'excel' extra: pip install openpyxl xlrd") from error
    except DataError:
        raise
    except Exception as error:  # the engines raise every kind of error on a damaged file
        raise DataError(
            f"The file is not a readable Excel workbook ({error}). Save it again as .xlsx or .csv, without a password."
        ) from error
    header = find_header(cells.iloc[:HEAD_ROWS].to_numpy().tolist())
    cells.index = pd.RangeIndex(1, len(cells) + 1, name="row")
    return name_columns(cells.iloc[header.start :], header._replace(names=[_label(name) for name in header.names]))


def _label(name: str) -> str:
    return name.removesuffix(" 00:00:00")


def _cells(book: pd.ExcelFile, sheet: str, rows: int | None = None) -> pd.DataFrame:
    cells = pd.read_excel(book, sheet, header=None, dtype=object, na_filter=False, nrows=rows)
    return cells.map(lambda cell: "" if pd.isna(cell) else str(cell) if isinstance(cell, bool) else cell).astype(object)


def _named_sheet(names: list[str], sheet: str | int) -> str:
    if isinstance(sheet, int) and 0 <= sheet < len(names):
        return names[sheet]
    for name in sorted(names, key=lambda name: name != sheet):
        if name_key(name) == name_key(sheet):
            return name
    raise DataError(f"The workbook has no sheet {sheet!r}. Its sheets are {', '.join(map(repr, names))}.")


def _only_sheet(book: pd.ExcelFile) -> str:
    names = book.sheet_names
    if len(names) == 1:
        return names[0]
    ranks = {}
    for name in names:
        head = _cells(book, name, HEAD_ROWS)
        with suppress(DataError):
            header = find_header(head.to_numpy().tolist())
            wide = sum(map(bool, header.names)) > 1
            ranks[name] = (wide and len(head) > header.start + 2, wide and header.dated)
    best = [name for name, rank in ranks.items() if rank == max(ranks.values())] or names[:1]
    if len(best) > 1:
        raise DataError(
            f"The workbook has tables on several sheets: {', '.join(map(repr, best))}. Choose one with --sheet, or "
            "sheet= in read_table."
        )
    return best[0]
