"""The cells of a CSV or TSV file."""

import codecs
import csv
import io
import mmap
import re
from collections import Counter
from contextlib import suppress
from itertools import islice

import chardet
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from tsrnn._errors import DataError
from tsrnn._io.dtypes import ReadOptions
from tsrnn._io.structure import HEAD_ROWS, find_header, kind_of, name_columns, too_many_cells
from tsrnn._io.text import open_quote

_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "cp1251", "gb18030")
_ASK_FOR_ENCODING = "Save it as CSV UTF-8, or name its encoding, as in encoding='cp1252'."
_SEPARATORS = "\t;,|"
_SEP_LINE = re.compile(r'"?sep=([\t!#-~])"?[,;\t ]*\s*', re.IGNORECASE)
_MARKUP = re.compile(r'\s*(?:<(?:\?xml|!doctype|html|table)|\[?\s*\{\s*")', re.IGNORECASE)
_HEAD_BYTES = 1 << 24  # in which the encoding and the header are looked for
_BLOCK_BYTES = 1 << 22  # what one thread parses at a time; no row may be longer


def read_delimited(data: bytes | mmap.mmap, options: ReadOptions) -> tuple[pd.DataFrame, str]:
    """The table as text, indexed by row number, and its separator."""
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
    width = max(len(header.names), *map(len, rows[header.start - 1 :]))
    body = _read_body(pa.py_buffer(data)[offset:], separator, width, header.start)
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
            kinds = [kind_of(cell.strip()) for row in rows[-20:] for cell in row[:50]]
            typed = (kinds.count("date") + kinds.count("number")) / max(len(kinds) - kinds.count(""), 1)
            return typed, Counter(map(len, rows)).most_common(1)[0][1]
    return 0.0, int(separator == ",")


def _read_body(data: pa.Buffer, separator: str, width: int, rows_above: int) -> pd.DataFrame:
    """Arrow cuts the rows that have `width` cells. It numbers the others only when it reads on one thread."""
    ragged: dict[int, str] = {}

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        ragged[rows_above + row.number] = row.text
        return "skip"

    try:
        table = _parse(data, separator, width, None)
    except pa.ArrowInvalid:
        try:
            table = _parse(data if data.size else pa.py_buffer(b"\n"), separator, width, set_aside)
        except pa.ArrowInvalid as error:
            raise DataError(f"The rows cannot be read ({error}). Close any open quote.", _ASK_FOR_ENCODING) from error
    numbers = pd.RangeIndex(rows_above + 1, rows_above + 1 + len(table) + len(ragged), name="row")
    body = table.to_pandas(types_mapper=pd.ArrowDtype).set_axis(numbers.drop(list(ragged)) if ragged else numbers)
    if len(body) and body.iat[-1, -1].endswith("\n") and not bytes(data[-9:]).rstrip().endswith(b'"'):
        raise open_quote(body.index[-1])
    if ragged:
        rows = [_padded(text, separator, width, number) for number, text in ragged.items()]
        body = pd.concat([body, pd.DataFrame(rows, list(ragged), body.columns, body.dtypes.iloc[0])]).reindex(numbers)
    return body


def _parse(data: pa.Buffer, separator: str, width: int, on_ragged: object) -> pa.Table:
    names = list(map(str, range(width)))
    return arrow_csv.read_csv(
        data,
        arrow_csv.ReadOptions(use_threads=on_ragged is None, block_size=_BLOCK_BYTES, column_names=names),
        arrow_csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=on_ragged
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )


def _padded(text: str, separator: str, width: int, number: int) -> list[str]:
    cells, *after = _split([text, ""], separator)[0]
    if not after:  # an open quote has swallowed the empty line
        raise open_quote(number)
    if any(map(str.strip, cells[width:])):
        raise too_many_cells(number)
    return (cells + [""] * width)[:width]
