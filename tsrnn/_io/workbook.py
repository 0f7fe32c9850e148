"""The cells of an Excel or OpenDocument workbook."""

import io
import re
import zipfile
from contextlib import closing, suppress
from typing import Any

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum
lazy import openpyxl

from tsrnn._data.spellings import date_part, name_key, suggests_time
from tsrnn._errors import DataError
from tsrnn._io.dtypes import ReadOptions
from tsrnn._io.sheets import AUTHOR
from tsrnn._io.structure import HEAD_ROWS, find_header, name_columns, says_total

# Calamine does not pass this flag on. Here it is as .xlsx, .xls and .xlsb write it.
_DATE_1904 = re.compile(rb'date1904="(?:1|true)"|\x22\0\x02\0\x01\0\x0e\0\x02\0|\x99\x01[^\0][\x01\t!)ai]\0[\0\x01]\0')
_FORMULA_WITHOUT_RESULT = re.compile(rb"</f>(?:<v ?/>|<v>0?</v>)?</c>")


def read_workbook(data: bytes, options: ReadOptions) -> tuple[pd.DataFrame, bool]:
    """The table on the chosen sheet, indexed by row number, and whether serial dates count from 1904."""
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        wanted = 0 if options.sheet is None and _is_result(data) else options.sheet
        name = _only_sheet(book) if wanted is None else _named_sheet(book.sheet_names, wanted)
        is_excel = b"vnd.oasis.opendocument" not in data[:100]
        sheet = book.get_sheet_by_name(name, load_merged_cells=is_excel)
        settings = _zipped(data, r"workbook\.(?:xml|bin)$") if data.startswith(b"PK") else data
        stored = sheet.to_python(skip_empty_area=False, empty_as_none=True)
        if data.startswith(b"PK") and _FORMULA_WITHOUT_RESULT.search(_zipped(data, r"worksheets/[^/]*\.xml$")):
            _refuse_formulas(data, name, stored, recalculates=b"fullCalcOnLoad" in settings)
    except (DataError, KeyboardInterrupt):
        raise
    except BaseException as error:  # a damaged file raises every kind of error, and a panic in Rust is no Exception
        raise DataError(
            f"The file is not a readable workbook ({error}). Save it again as .xlsx or .csv, without a password."
        ) from error
    table = _as_table(stored, sheet.merged_cell_ranges if is_excel else [], options)
    return table, bool(_DATE_1904.search(settings))


def _as_table(stored: list[list[Any]], merged: list[Any], options: ReadOptions) -> pd.DataFrame:
    """A merged label covers all its rows. A merged amount stays in the first, so that it counts once."""
    cells = pd.DataFrame([list(map(_as_cell, row)) for row in stored], dtype=object)
    spans = [(top, bottom, at) for (top, at), (bottom, _) in merged if top < len(cells) and at < cells.shape[1]]
    for top, bottom, at in spans:
        if not isinstance(cells.iat[top, at], int | float):
            cells.iloc[top : bottom + 1, at] = cells.iat[top, at]
    header = find_header(cells[:HEAD_ROWS].to_numpy().tolist())
    for top, bottom, at in spans:
        if options.is_id(name := header.names[at]) or date_part(name) or suggests_time(name):
            cells.iloc[top : bottom + 1, at] = cells.iat[top, at]
    return name_columns(cells.set_axis(pd.RangeIndex(1, len(cells) + 1, name="row"))[header.start :], header.names)


def _as_cell(value: object) -> object:
    if value is None or isinstance(value, bool):
        return "" if value is None else str(value)
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 1e15 else value


def _is_result(data: bytes) -> bool:
    """Whether the command wrote the workbook, and nobody has saved it since. Its table is then on the first sheet."""
    return data.startswith(b"PK") and f"lastModifiedBy>{AUTHOR}<".encode() in _zipped(data, r"core\.xml$")


def _zipped(data: bytes, pattern: str) -> bytes:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return b"".join(archive.read(name) for name in archive.namelist() if re.search(pattern, name))


def _refuse_formulas(data: bytes, sheet: str, stored: list[list[Any]], recalculates: bool) -> None:
    """Programs that write formulas store no result, or 0, and leave the calculation to the spreadsheet."""
    values = {(row, column): value for row, cells in enumerate(stored, 1) for column, value in enumerate(cells, 1)}
    with closing(openpyxl.load_workbook(io.BytesIO(data), read_only=True)) as book:
        rows = [
            row for row in book[sheet] if not any(says_total(str(cell.value)) for cell in row if cell.data_type == "s")
        ]
    results = {
        cell.coordinate: values.get((cell.row, cell.column)) for row in rows for cell in row if cell.data_type == "f"
    }
    unstored = (None, 0) if recalculates and not any(results.values()) else (None,)
    if places := [place for place, result in results.items() if result in unstored]:
        raise DataError(
            f"Cell {places[0]} holds a formula without a stored value, one of {len(places):,}. Open the workbook in a "
            "spreadsheet program and save it, which stores the values."
        )


def _named_sheet(names: list[str], sheet: str | int) -> str:
    if isinstance(sheet, int) and 0 <= sheet < len(names):
        return names[sheet]
    for name in sorted(names, key=lambda name: name != sheet):
        if name_key(name) == name_key(sheet):
            return name
    raise DataError(f"The workbook has no sheet {sheet!r}. Its sheets are {', '.join(map(repr, names))}.")


def _only_sheet(book: CalamineWorkbook) -> str:
    """The visible sheet that holds a table, preferring one with dates."""
    names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    ranks = {}
    for name in names if len(names) > 1 else ():
        with suppress(DataError, CalamineError):  # a sheet may be empty, or a chart
            rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python(nrows=HEAD_ROWS)
            header = find_header([list(map(_as_cell, row)) for row in rows])
            wide = sum(map(bool, header.names)) > 1
            ranks[name] = (wide and len(rows) > header.start + 2, wide and header.dated)
    best = [name for name, rank in ranks.items() if rank == max(ranks.values())] or names[:1] or book.sheet_names
    if len(best) != 1:
        raise DataError(f"Sheets {', '.join(map(repr, best))} each hold a table. Choose one, as in sheet={best[0]!r}.")
    return best[0]
