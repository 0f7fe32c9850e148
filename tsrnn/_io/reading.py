"""A table from a file of any supported kind."""

import io
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd
from pandas.api.types import infer_dtype

from tsrnn._errors import DataError
from tsrnn._io.cells import tidy
from tsrnn._io.columns import date_columns, read_dates, typed_table
from tsrnn._io.delimited import read_delimited
from tsrnn._io.header import distinct_names
from tsrnn._io.hints import Hints
from tsrnn._io.joining import join_clock, join_year, refuse_fiscal_years
from tsrnn._io.source import Source
from tsrnn._io.workbook import read_workbook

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
    hints = Hints(date_format, decimal, time_col, (id_col,) if isinstance(id_col, str) else tuple(id_col or ()))
    return read_numbered(path, hints, encoding, sheet).reset_index(drop=True)


def read_numbered(
    path: str | os.PathLike[str], hints: Hints, encoding: str | None, sheet: str | int | None
) -> pd.DataFrame:
    """The table, indexed by the numbers that a spreadsheet shows beside its rows."""
    source = Source.open(Path(path).expanduser())
    try:
        if source.starts_with(_PARQUET):
            return _read_parquet(source.data[:], hints)
        if source.starts_with(_XLSX, _XLS):
            raw, separator = read_workbook(source.data[:], sheet), None
        else:
            raw, separator = read_delimited(source.unpacked().as_utf8(encoding), hints)
        del source  # a large file's bytes need not outlive its parsing
        return typed_table(raw, hints, separator)
    except DataError as error:
        raise error.within(os.fspath(path)) from error.__cause__


def _read_parquet(data: bytes, hints: Hints) -> pd.DataFrame:
    """Parquet columns have types of their own, which are kept; only dates stored as text or numbers are read."""
    try:
        table = pd.read_parquet(io.BytesIO(data))
    except ImportError as error:
        raise DataError("Reading Parquet files needs the 'parquet' extra: pip install pyarrow") from error
    except Exception as error:  # the engine raises every kind of error on a damaged file
        raise DataError(f"The file is not readable Parquet ({error}). Copy or export it again.") from error
    meaningful = table.index.dtype.kind == "M" or any(name not in (None, *table) for name in table.index.names)
    table = table.reset_index(drop=not meaningful, allow_duplicates=True)
    table.columns = distinct_names([tidy(str(name)) for name in table])
    kinds = {name: infer_dtype(column) for name, column in table.items()}
    table = table.astype({name: float for name, kind in kinds.items() if kind == "decimal"})
    table, joined = join_year(table, hints)
    flat = table[[name for name in table if not kinds[name].startswith("mixed")]]
    dates = read_dates(flat, date_columns(flat, replace(hints, time_col=joined) if joined else hints), hints)
    if joined in dates:
        refuse_fiscal_years(dates[joined])
    for name, column in dates.items():
        table[name] = column
    return join_clock(table, next(iter(dates), None), hints)
