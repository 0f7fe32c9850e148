"""Tables as an Excel workbook that is ready to be read: real dates, number formats, widths and a frozen header."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
lazy from xlsxwriter import Workbook

from tsrnn._errors import DataError

AUTHOR = "tsrnn"
PERCENT = "0.0%"
_SHARES = r"smape|wape|bias|p_exceed|coverage_[\d.]+"
_MAX_ROWS = 1_048_575  # below the header
_MAX_COLUMNS = 16_384
_MAX_DIGITS = 15  # of a number, past which a spreadsheet rounds it
_DAY_ZERO = pd.Timestamp("1899-12-30")
_FIRST_DATE = pd.Timestamp("1900-03-01")  # Excel counts a 29 February 1900, and has no dates before that year
_MAX_WIDTH = 90  # in letters; longer text is wrapped
_LINE = 15  # points
_TEXT = "@"
_HEADER = {"bold": True, "font_color": "#ffffff", "bg_color": "#12344d"}


@dataclass(frozen=True, eq=False)
class Sheet:
    """A table, the number formats of any columns that are not amounts, and how many columns stay in view."""

    table: pd.DataFrame
    formats: Mapping[Hashable, str] = field(default_factory=dict)
    n_keys: int = 0


@dataclass(frozen=True)
class _Column:
    cells: list[Any]  # all text or all numbers, with None for a blank
    number_format: str
    width: int


def sheet_of(table: pd.DataFrame) -> Sheet:
    """A table of totals or scores, with its shares as percentages."""
    shares = table.columns[table.columns.astype(str).str.fullmatch(_SHARES)]
    return Sheet(table, dict.fromkeys(shares, PERCENT) | {"mase": "0.00"})


def check_sheet_size(rows: int, columns: int = 1) -> None:
    for size, limit, unit in ((rows, _MAX_ROWS, "rows"), (columns, _MAX_COLUMNS, "columns")):
        if size > limit:
            raise DataError(f"A sheet holds {limit:,} {unit}, not {size:,}. Write .csv or .parquet instead.")


def write_sheets(sheets: Mapping[str, Sheet], path: Path) -> None:
    """No text becomes a formula, a link or a number, and numbers keep their value whatever digits are shown."""
    for sheet in sheets.values():
        check_sheet_size(*sheet.table.shape)
    with Workbook(path, {"constant_memory": True, "tmpdir": path.parent}) as book:
        book.set_properties({"author": AUTHOR})
        for name, sheet in sheets.items():
            _write_sheet(book, book.add_worksheet(name), sheet)


def _write_sheet(book: Any, page: Any, sheet: Sheet) -> None:
    table = sheet.table
    amounts = _amount_format(table.drop(columns=list(sheet.formats), errors="ignore").select_dtypes("floating"))
    columns = [_column(values, sheet.formats.get(name, amounts)) for name, values in table.items()]
    for at, (name, column) in enumerate(zip(table.columns, columns, strict=True)):
        title = _column(pd.Series([name if isinstance(name, pd.Timestamp) else str(name)]), amounts)
        is_number = column.number_format != _TEXT and table.dtypes.iloc[at].kind != "M"
        style = {"align": "right" if is_number else "left", "valign": "top"}
        body = {"num_format": column.number_format, "text_wrap": column.width > _MAX_WIDTH}
        width = min(max(column.width, title.width), _MAX_WIDTH) + 2
        page.set_column(at, at, width, book.add_format(style | body))
        header = book.add_format(style | _HEADER | {"num_format": title.number_format})
        _writer(page, title)(0, at, title.cells[0], header)
    writers = [_writer(page, column) for column in columns]
    wrapped = [at for at, column in enumerate(columns) if column.width > _MAX_WIDTH]
    for row, cells in enumerate(zip(*(column.cells for column in columns), strict=True), 1):
        if wrapped:  # not every spreadsheet fits a row to its text
            page.set_row(row, _LINE * max(1 + len(str(cells[at])) // _MAX_WIDTH for at in wrapped))
        for at, cell in enumerate(cells):
            if cell is not None:
                writers[at](row, at, cell)
    page.freeze_panes(1, sheet.n_keys)
    page.repeat_rows(0)
    page.set_landscape()
    page.fit_to_pages(1, 0)


def _writer(page: Any, column: _Column) -> Callable[..., Any]:
    def write_text(row: int, at: int, text: str, *style: Any) -> None:
        if text.startswith("<r>"):  # XlsxWriter would take it for its own markup
            page.write_rich_string(row, at, text[0], text[1], text[2:], *style)
        else:
            page.write_string(row, at, text, *style)

    return write_text if column.number_format == _TEXT else page.write_number


def _column(values: pd.Series, float_format: str) -> _Column:
    """What a sheet would round or cannot hold is text: long ids, times with a zone, and very old dates."""
    blank = values.isna().to_numpy()
    if values.dtype.kind == "f":
        numbers = values.to_numpy(float, na_value=np.nan)
        blank = ~np.isfinite(numbers)
        width = len(f"{np.abs(numbers[~blank]).max(initial=0):,.0f}") + len(float_format.partition(".")[2]) + 2
        return _Column(_cells(numbers, blank), float_format, width)
    if values.dtype.kind == "M" and (date_format := _date_format(values)):
        days = (values.dt.tz_localize(None).dt.as_unit("us") - _DAY_ZERO) / pd.Timedelta(days=1)
        return _Column(_cells(days, blank), date_format, len(date_format))
    codes, distinct = pd.factorize(values)
    texts = [str(value) for value in distinct]
    width = max((len(text.encode("gb18030", "replace")) for text in texts), default=0)  # a Chinese letter is as two
    if pd.api.types.infer_dtype(distinct) == "integer" and width <= _MAX_DIGITS:
        return _Column(_cells(values, blank), "0", width)
    return _Column(np.array([*texts, None], dtype=object)[codes].tolist(), _TEXT, width)


def _cells(values: Any, blank: np.ndarray) -> list[Any]:
    return np.where(blank, None, np.asarray(values, dtype=object)).tolist()  # type: ignore[call-overload]


def _date_format(times: pd.Series) -> str | None:
    clock = times.dropna().dt.tz_localize(None)
    if (clock < _FIRST_DATE).any():
        return None
    if (clock == clock.dt.normalize()).all():
        return "yyyy-mm-dd"
    if times.dt.tz is not None:  # without its offset, an hour in autumn would come twice
        return None
    return "yyyy-mm-dd hh:mm" if (clock == clock.dt.floor("min")).all() else "yyyy-mm-dd hh:mm:ss"


def _amount_format(amounts: pd.DataFrame) -> str:
    """The same decimals throughout, which give most values at least three digits."""
    sizes = np.abs(amounts.to_numpy(float, na_value=np.nan)).ravel()
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    if (sizes == sizes.round()).all():
        return "#,##0"
    decimals = int(np.clip(2 - np.floor(np.log10(np.quantile(sizes, 0.25))), 0, 12))
    return f"#,##0.{'0' * decimals}".rstrip(".")
