"""Cells of text without the accidents of typing and copying."""

import re
import unicodedata

import numpy as np
import pandas as pd

from tsrnn._data.dates import spells_date
from tsrnn._errors import DataError
from tsrnn._io.numbers import ERROR_CELLS, split_number

_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\u200b\u200e\u200f\ufeff]")
_SLIP = 0.1  # a spelling this rare beside another of the same words is a slip of the hand


def tidy(text: str) -> str:
    """`text` without stray or unusual spaces, and with its accents composed."""
    if text.isascii() and text.isprintable():
        return text.strip()
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).split())


def tidy_cells(column: pd.Series) -> pd.Series:
    """`column` as a categorical of tidy cells, in which blanks and a spreadsheet's error cells are missing."""
    codes, distinct = pd.factorize(column)
    cells = distinct.tolist()
    for at, cell in enumerate(cells):
        if isinstance(cell, str) and ("\n" in cell or "\r" in cell) and _holds_rows(cell):
            raise open_quote(column.index[np.argmax(codes == at)])
    tidied = [_unwrapped(tidy(cell)) if isinstance(cell, str) else cell for cell in cells]
    if "-" in tidied and any(split_number(str(cell)) for cell in tidied[:10]):  # accounting formats pad a zero's dash
        tidied = ["0" if new == "-" and old.endswith(" ") else new for old, new in zip(cells, tidied, strict=True)]
    return _recoded(column, codes, [None if cell == "" or cell in ERROR_CELLS else cell for cell in tidied])


def _unwrapped(cell: str) -> str:
    """Exports write ="007" to make a spreadsheet keep the zeros."""
    return cell[2:-1] if cell.startswith('="') and cell.endswith('"') and cell.count('"') == 2 else cell


def open_quote(row: int) -> DataError:
    return DataError(f"A quote opens in row {row} and is not closed there. Remove it, or add the closing quote.")


def _holds_rows(cell: str) -> bool:
    """A stray quote swallows the rows up to the next quote, and leaves a table that looks sound."""
    rows = [re.split(r"[,;\t|]", line) for line in cell.splitlines()]
    return len(rows[0]) + len(rows[-1]) > 2 and any(spells_date(part) for row in rows if len(row) > 1 for part in row)


def as_text(column: pd.Series) -> pd.Series:
    """A categorical of tidy cells as plain text. A rare "Mist" or "mist." among many a "mist" joins them."""
    labels = [str(cell) for cell in column.cat.categories]
    keys = [_words(label) for label in labels]
    codes = column.cat.codes.to_numpy()
    if len(set(keys)) < len(keys):
        counts = np.bincount(codes[codes >= 0], minlength=len(labels))
        commonest = {keys[at]: at for at in np.argsort(counts, kind="stable")}
        mains = [commonest[key] for key in keys]
        labels = [labels[main if counts[at] <= _SLIP * counts[main] else at] for at, main in enumerate(mains)]
    return pd.Series(pd.Series([*labels, np.nan]).array.take(codes), index=column.index, name=column.name, copy=False)


def _words(label: str) -> str:
    """What the spellings of a label share. Codes, which hold digits, are only ever equal to themselves."""
    if any(map(str.isdigit, label)):
        return label
    return " ".join(unicodedata.normalize("NFKC", label).replace("\u2019", "'").casefold().rstrip(".").split())


def _recoded(column: pd.Series, codes: np.ndarray, cells: list[object]) -> pd.Series:
    new_codes, distinct = pd.factorize(np.array([*cells, None], dtype=object))
    recoded = codes if len(distinct) == len(cells) else new_codes[codes]
    return pd.Series(
        pd.Categorical.from_codes(recoded, pd.Index(distinct, dtype=object), validate=False),
        index=column.index,
        name=column.name,
        copy=False,
    )
