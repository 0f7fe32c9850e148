"""`read_table`, which tells the file formats apart, and the readers of workbooks and Parquet files."""

import io
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd
from pandas.api.types import infer_dtype

from tsrnn._data.spellings import name_key
from tsrnn._errors import DataError
from tsrnn._io.delimited import Source, read_delimited
from tsrnn._io.dtypes import ReadOptions, infer_dates, infer_dtypes
from tsrnn._io.structure import HEAD_ROWS, distinct_names, find_header, name_columns
from tsrnn._io.text import clean

_XLSX, _XLS, _PARQUET = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1\x15"  # their first bytes


def read_table(
    path: str | os.PathLike[str],
    *,
    date_format: str | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    decimal: str | None = None,
    time_col: str | None = None,
    id_col: str | Sequence[str] | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel or Parquet file as people save it.

    The separator, encoding, decimal mark and date spelling are found from the contents. Titles, empty rows and
    totals are left out. Each option is needed only where the file is ambiguous, and then the error names it.

    Parameters
    ----------
    path : str or path
        A local file. Its contents, not its suffix, say what kind it is. Text may be compressed with gzip.
    date_format : str, optional
        How the dates are written, in the codes of `datetime.strptime`, such as "%d/%m/%Y".
    encoding : str, optional
        The encoding of a text file that is not UTF-8, UTF-16, Windows-1252 or GBK.
    sheet : str or int, optional
        The name of a sheet, or its position from 0. By default, the only one that holds a table.
    decimal : {".", ","}, optional
        The decimal mark.
    time_col : str, optional
        A column to read as dates even if it holds bare numbers, such as Excel's serial numbers.
    id_col : str or list of str, optional
        Columns of ids, which stay as typed even if they look like dates or decimals.

    Returns
    -------
    DataFrame
        Dates as datetimes, numbers as integers or floats, and the rest as text.

    Raises
    ------
    DataError
        If the file is damaged, empty or has more than one reading.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tsrnn import read_table
    >>> _ = Path("sales.csv").write_text("Date;Shop;Sales\\n31.01.2024;007;$1.234,50\\nTotal;;$1.234,50\\n")
    >>> read_table("sales.csv")
            Date Shop   Sales
    0 2024-01-31  007  1234.5
    """
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {decimal!r}.")
    ids = (id_col,) if isinstance(id_col, str) else tuple(id_col or ())
    return read_numbered(path, ReadOptions(time_col, ids, date_format, decimal, encoding, sheet)).reset_index(drop=True)


def read_numbered(path: str | os.PathLike[str], options: ReadOptions) -> pd.DataFrame:
    """The table, indexed by the numbers that a spreadsheet shows beside its rows."""
    source = Source.open(Path(path).expanduser())
    try:
        if source.starts_with(_PARQUET):
            return _read_parquet(source.data[:], options)
        if source.starts_with(_XLSX, _XLS):
            raw, separator = _read_workbook(source.data[:], options.sheet), None
        else:
            raw, separator = read_delimited(source.unpacked().as_utf8(options.encoding), options)
        del source  # a large file's bytes need not outlive its parsing
        return infer_dtypes(raw, options, separator)
    except DataError as error:
        raise error.within(os.fspath(path)) from error.__cause__


def _read_parquet(data: bytes, options: ReadOptions) -> pd.DataFrame:
    """Parquet columns have types of their own, which are kept; only dates stored as text or numbers are read."""
    try:
        table = pd.read_parquet(io.BytesIO(data))
    except ImportError as error:
        raise DataError("Reading Parquet files needs the 'parquet' extra: pip install pyarrow") from error
    except Exception as error:  # the engine raises every kind of error on a damaged file
        raise DataError(f"The file is not readable Parquet ({error}). Copy or export it again.") from error
    meaningful = table.index.dtype.kind == "M" or any(name not in (None, *table) for name in table.index.names)
    table = table.reset_index(drop=not meaningful, allow_duplicates=True)
    table.columns = distinct_names([clean(str(name)) for name in table])
    return infer_dates(table.astype({name: float for name in table if infer_dtype(table[name]) == "decimal"}), options)


def _read_workbook(data: bytes, sheet: str | int | None) -> pd.DataFrame:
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
    names = [name.removesuffix(" 00:00:00") for name in header.names]
    return name_columns(cells.iloc[header.start :], names)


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
