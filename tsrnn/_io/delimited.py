"""The cells of a CSV or TSV file."""

import codecs
import csv
import io
import mmap
import re
from collections import Counter
from contextlib import suppress
from itertools import islice, zip_longest

import chardet
import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from tsrnn._errors import DataError
from tsrnn._io.dtypes import ReadOptions, plain_type
from tsrnn._io.structure import HEAD_ROWS, find_header, kind_of, name_columns, period_columns, too_many_cells
from tsrnn._io.text import open_quote

_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "cp1251", "gb18030")
_ASK_FOR_ENCODING = "Save it as CSV UTF-8, or name its encoding, as in encoding='cp1252'."
_SEPARATORS = "\t;,|"
_UNCUT = re.compile(r"[\t;|]")  # else "13.01.2024 08:00;Berlin;1", cut at a decimal comma, would pass for a time
_SEP_LINE = re.compile(r'"?sep=([\t!#-~])"?[,;\t ]*\s*', re.IGNORECASE)
_MARKUP = re.compile(r'\s*(?:<(?:\?xml|!doctype|html|table)|\[?\s*\{\s*")', re.IGNORECASE)
_HEAD_BYTES = 1 << 24  # in which the encoding and the header are looked for
_BLOCK_BYTES = 1 << 20  # what one thread parses at a time, which stays in its cache
_TEXT = pd.ArrowDtype(pa.string())
_ROW_BYTES = 1 << 22  # the longest row


def read_delimited(data: bytes | mmap.mmap, options: ReadOptions) -> tuple[pd.DataFrame, str]:
    """The table, as text but for plain decimals, indexed by row number, and its separator."""
    data = _as_utf8(data, options)
    mark = len(codecs.BOM_UTF8) if data[:3] == codecs.BOM_UTF8 else 0
    text = io.TextIOWrapper(io.BytesIO(data[mark:_HEAD_BYTES]), "utf-8", "replace", newline="")
    lines = list(islice(text, 5 * HEAD_ROWS))  # a quoted cell may take several lines
    if _MARKUP.match("".join(lines[:3])):
        raise DataError("The file is HTML, XML or JSON, whatever its name says. Save it as .csv or .xlsx.")
    declared = _SEP_LINE.fullmatch(lines[0]) if lines else None
    separator = declared[1] if declared else max(_SEPARATORS, key=lambda each: _separator_score(lines, each))
    rows, ends = _split(lines, separator)
    header = find_header([[], *rows[1:]] if declared else rows)
    offset = mark + len("".join(lines[: ends[header.start - 1]]).encode())
    columns = list(zip_longest(header.names, *rows[header.start :], fillvalue=""))
    is_long = not period_columns(header.names)[1]
    floats = [is_long and plain_type(name, cells, options) == pa.float64() for name, *cells in columns]
    body = _quick_body(data, offset, separator, floats)
    if body is None:
        body = _careful_body(pa.py_buffer(data)[offset:], separator, len(columns), header.start)
    body.index = pd.RangeIndex(header.start + 1, header.start + 1 + len(body), name="row")
    if len(body) and str(body.iat[-1, -1]).endswith("\n") and not data[-9:].rstrip().endswith(b'"'):
        raise open_quote(body.index[-1])
    return name_columns(body, header.names), separator


def _as_utf8(data: bytes | mmap.mmap, options: ReadOptions) -> bytes | mmap.mmap:
    head = data[:_HEAD_BYTES]
    name = options.encoding or chardet.detect(head, max_bytes=_HEAD_BYTES, include_encodings=_ENCODINGS)["encoding"]
    try:
        is_utf8 = codecs.lookup(str(name)).name in ("ascii", "utf-8", "utf-8-sig")
        if not is_utf8 and not options.encoding:
            options.note(f"The text was read as {name}. If its letters look wrong, give the right one with encoding=.")
        return data if is_utf8 and len(data) > _HEAD_BYTES else str(data, str(name)).encode()
    except (LookupError, UnicodeError) as error:
        raise DataError(
            f"The file is not text in {f'{name} ({error})' if name else 'a usual encoding'}.", _ASK_FOR_ENCODING
        ) from error


def _split(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """The rows in `lines`, and the number of the line on which each ends."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        found = [(row, reader.line_num) for row in reader]
    except csv.Error as error:
        raise DataError(f"A line is not a row of a table ({error}). Check the quotes.") from error
    return [row for row, _ in found], [end for _, end in found]


def _separator_score(lines: list[str], separator: str) -> tuple[float, int]:
    """The share of cells that `separator` leaves as dates or numbers, and how many rows it cuts alike."""
    with suppress(DataError):
        rows = [row for row in _split(lines[:HEAD_ROWS], separator)[0] if len(row) > 1]
        if 3 * len(rows) > sum(bool(line.strip()) for line in lines[:HEAD_ROWS]):
            cells = [cell.strip() for row in rows[-20:] for cell in row[:50]]
            kinds = ["text" if _UNCUT.search(cell) else kind_of(cell) for cell in cells]
            typed = (kinds.count("date") + kinds.count("number")) / max(len(kinds) - kinds.count(""), 1)
            return typed, Counter(map(len, rows)).most_common(1)[0][1]
    return 0.0, int(separator == ",")


def _quick_body(data: bytes | mmap.mmap, offset: int, separator: str, floats: list[bool]) -> pd.DataFrame | None:
    """The rows, read on all cores, with `floats` converted. None if a row is ragged or a float is not plain."""
    types = {str(at): pa.float64() if is_float else pa.string() for at, is_float in enumerate(floats)}
    quoted = data.find(b'"', offset) >= 0
    with suppress(pa.ArrowInvalid):
        return arrow_csv.read_csv(
            pa.py_buffer(data)[offset:],
            arrow_csv.ReadOptions(block_size=_BLOCK_BYTES, column_names=list(types)),
            arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=quoted, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(column_types=types, null_values=[""]),
        ).to_pandas(types_mapper={pa.string(): _TEXT}.get, split_blocks=True)
    return None


def _careful_body(data: pa.Buffer, separator: str, width: int, rows_above: int) -> pd.DataFrame:
    """The rows as text. Arrow numbers those that lack `width` cells only when it reads on one thread."""
    names, ragged = list(map(str, range(width))), {}

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        ragged[row.number - 1] = row.text
        return "skip"

    parsing = arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=True, ignore_empty_lines=False)
    parsing.invalid_row_handler = set_aside
    try:
        body = arrow_csv.read_csv(
            data if data.size else pa.py_buffer(b"\n"),
            arrow_csv.ReadOptions(use_threads=False, block_size=_ROW_BYTES, column_names=names),
            parsing,
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        ).to_pandas(types_mapper=pd.ArrowDtype)
    except pa.ArrowInvalid as error:
        raise DataError(f"The rows cannot be read ({error}). Close any open quote.", _ASK_FOR_ENCODING) from error
    rows = pd.DataFrame(
        [_padded(ragged[at], separator, width, rows_above + at + 1) for at in ragged], None, names, _TEXT
    )
    order = np.insert(np.arange(len(body)), np.array([*ragged], int) - np.arange(len(ragged)), rows.index + len(body))
    return pd.concat([body, rows]).take(order) if ragged else body


def _padded(text: str, separator: str, width: int, number: int) -> list[str]:
    cells, *after = _split([text, ""], separator)[0]
    if not after:  # an open quote has swallowed the empty line
        raise open_quote(number)
    if any(map(str.strip, cells[width:])):
        raise too_many_cells(number)
    return (cells + [""] * width)[:width]
