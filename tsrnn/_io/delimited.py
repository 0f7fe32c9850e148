"""The cells of a CSV or TSV file."""

import codecs
import csv
import gzip
import io
import mmap
import re
import zlib
from collections import Counter
from contextlib import suppress
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import chardet
import numpy as np
import pandas as pd

from tsrnn._data.spellings import suggests_time
from tsrnn._errors import DataError
from tsrnn._io.dtypes import ReadOptions
from tsrnn._io.structure import HEAD_ROWS, Header, find_header, kind_of, name_columns, too_many_cells
from tsrnn._io.text import ERROR_CELLS, LARGEST_EXACT, MISSING_MARKS, open_quote

_ENCODINGS = ("utf-8", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "gb18030")
_FOREIGN_WORD = re.compile(rb"(?<![A-Za-z])[A-Za-z]*[\x80-\xff][A-Za-z\x80-\xff]*")
_SAMPLE = 1 << 18  # bytes
_MAP_FROM = 1 << 22  # bytes
_GZIP = b"\x1f\x8b"
_SEPARATORS = "\t;,|"
_SEP_LINE = re.compile(r'"?sep=([\t!#-~])"?[,;\t ]*\s*', re.IGNORECASE)
_MARKUP = re.compile(r'\s*(?:<(?:\?xml|!doctype|html|table)|\[?\s*\{\s*")', re.IGNORECASE)
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,14})(?:\.\d+)?(?:[eE][-+]?\d+)?", re.ASCII)
_MAYBE_GROUPED = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_BLANKS = frozenset({"", *ERROR_CELLS, *MISSING_MARKS})
_HEAD_BYTES = 1 << 24
_BLOCK = 1 << 18  # bytes that stay in the processor's cache


class Source(NamedTuple):
    """The bytes of a file."""

    data: bytes | mmap.mmap
    path: Path | None = None  # of a large file with these very bytes, which pandas reads quicker from there

    @classmethod
    def open(cls, path: Path) -> "Source":
        with path.open("rb") as file:
            if path.stat().st_size < _MAP_FROM:
                return cls(file.read())
            return cls(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), path.absolute())

    def starts_with(self, *prefixes: bytes) -> bool:
        return self.data[:8].startswith(prefixes)

    def unpacked(self) -> "Source":
        try:
            return Source(gzip.decompress(self.data)) if self.starts_with(_GZIP) else self
        except (OSError, EOFError, zlib.error) as error:
            raise DataError(f"The compressed file is damaged ({error}). Copy or export it again.") from error

    def as_utf8(self, encoding: str | None) -> "Source":
        """The text in UTF-8, without the NULs with which some exports pad their cells."""
        is_ascii = np.frombuffer(self.data, np.uint8).max(initial=0) < 128
        padded = self.data.find(b"\0") >= 0
        if is_ascii and not padded and encoding is None:
            return self
        name = encoding or chardet.detect(self._telling_part(), include_encodings=_ENCODINGS)["encoding"] or "utf-8"
        try:
            text = str(self.data, name)
            unchanged = codecs.lookup(name).name in ("utf-8", "utf-8-sig") and not padded
            return self if unchanged else Source(text.replace("\0", "").encode())
        except (LookupError, UnicodeError) as error:
            raise DataError(
                f"The file is not text in the encoding {name!r} ({error}). Save it as CSV UTF-8, or name its "
                "encoding with --encoding, or encoding= in read_table."
            ) from error

    def _telling_part(self) -> bytes:
        """The distinct words beyond ASCII, which in a table are far too few to stand out among the digits."""
        head = self.data[:1000]
        if head.count(0) > len(head) // 5:  # two bytes to a letter
            return self.data[:_SAMPLE]
        at = int(np.frombuffer(self.data, np.uint8).argmax()) if head else 0
        begin, end = self.data.rfind(b"\n", 0, max(at - _SAMPLE, 0)) + 1, self.data.find(b"\n", at + _SAMPLE) + 1
        return b" ".join(dict.fromkeys(_FOREIGN_WORD.findall(self.data[begin : end or None])))


class Body(NamedTuple):
    """Where the rows below the header are, and how they are cut."""

    source: Source
    offset: int  # in bytes
    rows_above: int
    separator: str


def read_delimited(source: Source, options: ReadOptions) -> tuple[pd.DataFrame, str]:
    """The table in UTF-8 text, indexed by row number, and its separator. All but plain numbers is left as text."""
    lines = _first_lines(source)
    if _MARKUP.match("".join(lines[:3])):
        raise DataError("The file is HTML, XML or JSON, whatever its name says. Save it as .csv or .xlsx.")
    declared = _SEP_LINE.fullmatch(lines[0]) if lines else None
    separator = declared[1] if declared else max(_SEPARATORS, key=lambda each: _separator_score(lines, each))
    rows, ends = _split(lines, separator)
    header = find_header([[], *rows[1:]] if declared else rows)
    offset = len("".join(lines[: ends[header.start - 1]]).encode()) + 3 * source.starts_with(codecs.BOM_UTF8)
    table = _read_body(Body(source, offset, header.start, separator), _kinds(rows[header.start :], header, options))
    table.index = pd.RangeIndex(header.start + 1, header.start + 1 + len(table), name="row")
    return name_columns(table, header.names), separator


def _first_lines(source: Source) -> list[str]:
    for size in (_BLOCK, _HEAD_BYTES):
        text = io.StringIO(source.data[:size].decode("utf-8-sig", "ignore"), newline="")
        lines = list(islice(text, 5 * HEAD_ROWS))
        if len(lines) > HEAD_ROWS:
            break
    return lines if len(source.data) <= size else lines[:-1] or lines


def _split(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the number of the line on which each ends."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        found = [(row, reader.line_num) for row in reader]
    except csv.Error as error:
        raise DataError(f"Line {reader.line_num} is not a row of a table ({error}). Check its quotes.") from error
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


def _kinds(rows: list[list[str]], header: Header, options: ReadOptions) -> list[str]:
    """For each column "whole", "decimal" or "text", judged by the first rows."""
    kinds = []
    for at in range(max(map(len, [header.names, *rows]))):
        name = header.names[at] if at < len(header.names) else ""
        cells = {row[at] for row in rows if at < len(row)} - _BLANKS
        plain = bool(cells) and all(map(_PLAIN_NUMBER.fullmatch, cells))
        pointed = [cell for cell in cells if "." in cell]
        grouped = options.decimal == "," or all(map(_MAYBE_GROUPED.fullmatch, pointed))
        doubtful = pointed and (grouped or options.is_time(name) or suggests_time(name))  # 2024.10 is not 2024.1
        kinds.append("text" if not plain or doubtful or options.is_id(name) else "decimal" if pointed else "whole")
    return kinds


def _read_body(body: Body, kinds: list[str]) -> pd.DataFrame:
    """Let pandas read the numbers where that proves faithful, since it is many times quicker than reading text."""
    text = "large_string[pyarrow]" if find_spec("pyarrow") else "object"
    unpadded = "whole" in kinds and not _has_padded_number(body)
    for whole in ("int64", "float64") if unpadded else (text,):
        types = {"whole": whole, "decimal": "float64", "text": text}
        with suppress(ValueError, OverflowError, TypeError), np.errstate(invalid="ignore"):
            table = _parse(body, [types[kind] for kind in kinds])
            if all(_still_whole(table[at]) for at, kind in enumerate(kinds) if kind == "whole"):
                return table
    return _parse(body, [text] * len(kinds))


def _still_whole(column: pd.Series) -> bool:
    """False if digits were lost, or if 1.349 came after a head full of numbers like 985."""
    return column.dtype.kind != "f" or not ((column.abs() >= LARGEST_EXACT) | (column > np.floor(column))).any()


def _has_padded_number(body: Body) -> bool:
    """Whether any cell begins like 007. The 07/01 of a date and the 07:00 of a time do not count."""
    data, separator = np.frombuffer(body.source.data, np.uint8), ord(body.separator)
    for begin in range(max(body.offset - 1, 0), len(data), _BLOCK):
        block = data[begin : begin + _BLOCK + 2]
        opens = block[:-2] <= ord(",")  # a comma, quote, space or line end comes before
        if separator > ord(","):
            opens |= block[:-2] == separator
        opens &= block[1:-1] == ord("0")
        opens &= block[2:] >= ord("0")
        if opens.any():
            at = begin + np.flatnonzero(opens)
            if ((data[at + 2] <= ord("9")) & ~np.isin(data.take(at + 3, mode="clip"), list(b"/.-:"))).any():
                return True
    return False


def _parse(body: Body, types: list[str]) -> pd.DataFrame:
    in_place = body.source.path and body.rows_above == 1 and body.source.data[body.offset - 1] == ord("\n")
    try:
        return pd.read_csv(
            body.source.path if in_place else io.BytesIO(body.source.data[body.offset :]),
            skiprows=1 if in_place else 0,
            compression=None,
            sep=body.separator,
            names=range(len(types)),
            dtype=dict(enumerate(types)),
            na_values={at: _BLANKS for at, dtype in enumerate(types) if dtype == "float64"},
            keep_default_na=False,
            skip_blank_lines=False,
            skipinitialspace=f"{body.separator} ".encode() in body.source.data[:_BLOCK],  # it slows pandas by a quarter
        )
    except pd.errors.ParserError as error:
        first = 0 if in_place else body.rows_above
        if found := re.search(r"fields in line (\d+)", str(error)):
            raise too_many_cells(first + int(found[1])) from error
        if found := re.search(r"starting at row (\d+)", str(error)):
            raise open_quote(first + int(found[1]) + 1) from error
        raise DataError(f"The rows cannot be told apart ({str(error).strip()}). Export the file again.") from error
