"""`read_table`, which tells the file formats apart, and the reader of Parquet files."""

import gzip
import io
import mmap
import os
import zlib
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path

import pandas as pd
from pandas.api.types import infer_dtype

from tsrnn._errors import DataError
from tsrnn._io.delimited import read_delimited
from tsrnn._io.dtypes import ReadOptions, encode_columns, infer_dates, infer_dtypes
from tsrnn._io.structure import distinct_names
from tsrnn._io.text import clean
from tsrnn._io.wide import unpivot
from tsrnn._io.workbook import read_workbook

_ZIP, _XLS, _PARQUET, _GZIP = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1\x15", b"\x1f\x8b"  # their first bytes
_MAP_FROM = 1 << 22  # bytes; a larger file is mapped into memory, not copied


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
    """Read a CSV, TSV, Excel, OpenDocument or Parquet file as people save it.

    The separator, encoding, decimal mark and date spelling are found from the contents. Titles, empty rows and
    totals are left out, and periods across the columns become rows. Each option is needed only where the file is
    ambiguous, and then the error names it.

    Parameters
    ----------
    path : str or path
        A local file. Its contents, not its suffix, say what kind it is. Text may be compressed with gzip.
    date_format : str, optional
        How the dates are written, in the codes of `datetime.strptime`, such as "%d/%m/%Y".
    encoding : str, optional
        The encoding of a text file. By default the likeliest of UTF-8, UTF-16, Windows-1252, Windows-1251 and GBK.
    sheet : str or int, optional
        The name of a sheet, or its position from 0. By default, the only visible one that holds a table.
    decimal : {".", ","}, optional
        The decimal mark.
    time_col : str, optional
        A column to read as dates even if it holds bare numbers, such as Excel's serial numbers.
    id_col : str or list of str, optional
        Columns of ids, which stay as typed even if they look like dates or decimals.

    Returns
    -------
    DataFrame
        Dates as datetimes, numbers as integers or floats, and the rest as text. `attrs["notes"]` lists any choices
        that were made, such as an encoding or a joining of spellings.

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
    notes: list[str] = []
    options = ReadOptions(time_col, ids, date_format, decimal, encoding, sheet, notes.append)
    table = read_numbered(path, options).reset_index(drop=True)
    table.attrs |= {"notes": notes} if notes else {}
    return table


def read_numbered(path: str | os.PathLike[str], options: ReadOptions) -> pd.DataFrame:
    """The table, indexed by the numbers that a spreadsheet shows beside its rows."""
    separator, from_1904 = "", False
    try:
        data = _contents(Path(path).expanduser())
        if data[:5] == _PARQUET:
            return infer_dates(unpivot(_read_parquet(data[:], options), options), options)
        if data[:4] in (_ZIP, _XLS):
            raw, from_1904 = read_workbook(data[:], options)
        else:
            raw, separator = read_delimited(data, options)
        del data  # a large file's bytes need not outlive its parsing
        raw = encode_columns(unpivot(raw, options), options)
        if raw.index.is_unique:
            return infer_dtypes(raw, options, separator, from_1904)
        table = infer_dtypes(raw.reset_index(drop=True), options, separator, from_1904)  # a wide row is now several
        return table.set_axis(raw.index[table.index])
    except DataError as error:
        raise error.within(os.fspath(path)) from error.__cause__


def _contents(path: Path) -> bytes | mmap.mmap:
    with path.open("rb") as file:
        data = file.read() if path.stat().st_size < _MAP_FROM else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    try:
        return gzip.decompress(data) if data[:2] == _GZIP else data
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"The compressed file is damaged ({error}). Copy or export it again.") from error


def _read_parquet(data: bytes, options: ReadOptions) -> pd.DataFrame:
    """Columns keep their types, except that decimals become floats, or text where they are ids that a float rounds."""
    try:
        table = pd.read_parquet(io.BytesIO(data))
    except Exception as error:  # Arrow raises every kind of error on a damaged file
        raise DataError(f"The file is not readable Parquet ({error}). Copy or export it again.") from error
    meaningful = table.index.dtype.kind == "M" or any(name not in (None, *table) for name in table.index.names)
    table = table.reset_index(drop=not meaningful, allow_duplicates=True)
    table.columns = distinct_names([clean(str(name)) for name in table])
    for name in [name for name in table if infer_dtype(table[name]) == "decimal"]:
        rounded = [cell for cell in table[name].dropna().unique() if Decimal(str(float(cell))) != cell]
        exact = rounded and (options.is_id(name) or all(cell == int(cell) for cell in rounded))
        table[name] = table[name].map("{:f}".format, na_action="ignore") if exact else table[name].astype(float)
    return table
