"""The text of a cell: cleaned of stray characters, and read as a number in any usual notation."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsrnn._data.dates import spells_date
from tsrnn._errors import DataError

ERROR_CELLS = frozenset(
    {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#ERROR!"}
    | {"#NV", "#WERT!", "#BEZUG!", "#ZAHL!", "#VALEUR!", "#N/D", "#¡DIV/0!", "#¡VALOR!", "#¡REF!"}
)
_MISSING_WORDS = ("NA", "N/A", "N.A.", "(NA)", "<NA>", "NaN", "Null", "None", "\\N", "N.D.", "N.P.", "NP", "[x]", "[c]")
MISSING_MARKS = frozenset(  # blanks in a column of numbers, but text in a column of text
    {spell(word) for word in _MISSING_WORDS for spell in (str, str.lower, str.upper)}
    | {"--", "..", "...", *"-\u2013\u2014\u2026.?:/*x"}
)
BLANKS = frozenset({"", *ERROR_CELLS, *MISSING_MARKS})
LARGEST_EXACT = 2**53  # whole number in a float

_CURRENCY = (
    r"(?:US|AU|NZ|HK|CA|[ACRS])?[$¢-¥\u20a0-\u20c0฿]+"
    r"|USD|EUR|GBP|JPY|CNY|RMB|CHF|AUD|CAD|NZD|INR|BRL|MXN|SEK|NOK|DKK|PLN|CZK|HKD|SGD|ZAR|kr\.?|zł|Kč|元|円"
)
UNIT = rf"{_CURRENCY}|%|°[CF]|[kMG]?Wh?|[km]?g|[kcm]?m|m?l|t|h|pcs|units|件"
_NUMBER = re.compile(
    rf"(?P<before>[-+( ]*)(?P<currency>{_CURRENCY})?(?P<between>[-+( ]*)"
    r"(?P<digits>\d(?:[\d.,' ]*\d)?\.?|[.,]\d+|-|(?i:inf(?:inity)?))(?P<exponent>[eE][-+]?\d{1,3})?"
    rf"(?P<after>[-) ]*)(?P<unit>{UNIT})?(?P<last>[-) ]*)",
    re.ASCII,
)
_PLAIN = re.compile(r"-?\d+(?:[.,]\d+)?", re.ASCII)
_PADDED = re.compile(r"0\d+")
_SIGNS = {"": "", "+": "", "-": "-", "()": "-"}
_TYPOGRAPHY = str.maketrans("\u2212\u2013\u2019", "--'")
_WITH_MARK = {  # digits whose decimal mark is the key; groups of two are Indian lakhs and crores
    mark: re.compile(
        rf"(?:\d*|[1-9]\d{{0,2}}(?:[{group}' ]\d{{3}})+|[1-9]\d?(?:,\d\d)+[{group}]\d{{3}})(?:[{mark}]\d*)?|[a-zA-Z]+"
    )
    for mark, group in (".,", ",.")
}
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\0\u200b\u200e\u200f\ufeff]")
_WRAPPED = re.compile(r'^(?:=| +)"([^"]*)"\s*$')  # ="007" guards zeros; Arrow leaves quotes that follow a space
_TYPO_SHARE = 0.1  # a spelling this rare beside another of the same words is a typo


class Number(NamedTuple):
    """The parts of a number as typed. Its digits still hold their points and commas."""

    sign: str
    digits: str
    exponent: str = ""
    unit: str = ""

    def fits(self, mark: str) -> bool:
        return bool(_WITH_MARK[mark].fullmatch(self.digits))

    def value(self, mark: str) -> float:
        digits = self.digits.replace("," if mark == "." else ".", "").replace(" ", "").replace("'", "")
        value = float(self.sign + digits.replace(",", ".") + self.exponent)
        return value / 100 if self.unit == "%" else value


def split_number(text: str) -> Number | None:
    """The parts of the number that `text` spells, or None."""
    if _PLAIN.fullmatch(text):
        return Number("-", text[1:]) if text[0] == "-" else Number("", text)
    found = len(text) < 64 and _NUMBER.fullmatch(unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY))
    if not found:
        return None
    sign = _SIGNS.get("".join(found.group("before", "between", "after", "last")).replace(" ", ""))
    unit = (found["currency"] or "") + (found["unit"] or "")
    digits = "0" if found["digits"] == "-" and unit else found["digits"]  # "$ -" is an accountant's zero
    if sign is None or (found["exponent"] and digits.isalpha()):
        return None
    number = Number(sign, digits, found["exponent"] or "", unit)
    return number if number.fits(".") or number.fits(",") else None


@dataclass(frozen=True)
class NumberColumn:
    """The distinct cells of a column of numbers, before its decimal mark is settled."""

    name: str
    cells: Sequence[object]  # a Number, a float from a workbook, or text that is neither
    only: dict[str, Number]  # for each decimal mark, a number that no other mark reads

    @classmethod
    def of(cls, name: str, cells: Sequence[object]) -> NumberColumn | None:
        """None if the cells are labels: text, codes such as 007, or amounts in several units."""
        if any(isinstance(cell, str) and _PADDED.fullmatch(cell) for cell in cells):
            return None
        present = [cell for cell in cells[:200] if cell not in MISSING_MARKS]
        if 2 * sum(not isinstance(cell, str) or bool(split_number(cell)) for cell in present) <= len(present):
            return None
        read = [np.nan if cell in MISSING_MARKS else cell for cell in cells]
        read = [split_number(cell) or cell if isinstance(cell, str) else cell for cell in read]
        numbers = [cell for cell in read if isinstance(cell, Number)]
        units = {number.unit for number in numbers}
        whole = [number.digits for number in numbers if number.digits.isdigit() and not number.unit]
        if len(units - {""}) > 1 or any(len(digits) > 15 and int(digits) >= LARGEST_EXACT for digits in whole):
            return None
        if "%" in units and any(not number.unit and number.digits.strip("0.,") for number in numbers):
            return None
        if len(whole) == len(numbers) and any(isinstance(cell, str) for cell in read):
            return None  # codes such as 85123 and 85123A
        misfits = {mark: next((n for n in numbers if not n.fits(other)), None) for mark, other in (".,", ",.")}
        return cls(name, read, {mark: number for mark, number in misfits.items() if number})

    def values(self, mark: str) -> NDArray[np.float64 | np.object_]:
        """Floats; or, if a cell is no number, objects, so that whoever uses the column can point at that cell."""
        for other, number in self.only.items():
            if other != mark:
                raise DataError(
                    f"Column {self.name!r} has {number.digits!r}, but its decimal mark is {mark!r} by its other "
                    "numbers or by the option. Write all of its numbers in one way."
                )
        values = [cell.value(mark) if isinstance(cell, Number) else cell for cell in self.cells]
        return np.array(values, dtype=object if any(isinstance(value, str) for value in values) else np.float64)

    def decimal_mark(self, file_marks: set[str], usual: str | None) -> str:
        """The mark that the column shows, else the one that the rest of the file shows, else the `usual` one."""
        digits = [cell.digits for cell in self.cells if isinstance(cell, Number)]
        marked = [text for text in digits if "." in text or "," in text]
        if self.only or not marked:
            return next(iter(self.only), ".")
        used = marked[0][-4]  # each has one mark and three digits after it
        # Beside a bare 985, 1.350 is a thousand and more: as decimals they would be 985.000, or 1.35.
        grouped = any(len(text) == 3 for text in digits) and any(text.endswith("0") for text in marked)
        evidence = (file_marks if len(file_marks) == 1 else set()) | ({",."[used == ","]} if grouped else set())
        if len(evidence) == 1:
            return evidence.pop()
        unit = next((cell.unit for cell in self.cells if isinstance(cell, Number) and cell.unit), "")
        if not evidence and used == "," and unit in ("$", "£", "¥"):
            return "."
        if not evidence and usual and not (unit and used == usual):  # few prices have three decimals
            return usual
        raise DataError(
            f"The numbers in column {self.name!r} are ambiguous: in {marked[0]!r}, {used!r} can be the decimal mark "
            "or separate thousands. Give the decimal mark, as in decimal='.' or decimal=','."
        )


def clean(text: str) -> str:
    """`text` without stray or unusual spaces, and with its accents composed."""
    if text.isascii() and text.isprintable():
        return text.strip()
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).split())


def clean_column(column: pd.Series) -> pd.Series:
    """`column` as a categorical of clean cells, in which blanks and a spreadsheet's error cells are missing."""
    codes, distinct = pd.factorize(column)
    cells = distinct.tolist()
    for at, cell in enumerate(cells):
        if isinstance(cell, str) and ("\n" in cell or "\r" in cell) and _holds_rows(cell):
            raise open_quote(column.index[np.argmax(codes == at)])
    cleaned = [clean(_WRAPPED.sub(r"\1", cell)) if isinstance(cell, str) else cell for cell in cells]
    if "-" in cleaned and any(split_number(str(cell)) for cell in cleaned[:10]):  # accounting formats pad a zero's dash
        cleaned = ["0" if new == "-" and old.endswith(" ") else new for old, new in zip(cells, cleaned, strict=True)]
    cleaned = [None if cell == "" or cell in ERROR_CELLS else cell for cell in cleaned]
    new_codes, categories = pd.factorize(np.array([*cleaned, None], dtype=object))
    codes = codes if len(categories) == len(cells) else new_codes[codes]
    categorical = pd.Categorical.from_codes(codes, pd.Index(categories, dtype=object), validate=False)
    return pd.Series(categorical, column.index, name=column.name, copy=False)


def open_quote(row: int) -> DataError:
    return DataError(f"A quote opens in row {row} and is not closed there. Remove it, or add the closing quote.")


def _holds_rows(cell: str) -> bool:
    """A stray quote swallows the rows up to the next quote, and leaves a table that looks sound."""
    rows = [re.split(r"[,;\t|]", line) for line in cell.splitlines()]
    return len(rows[0]) + len(rows[-1]) > 2 and any(spells_date(part) for row in rows if len(row) > 1 for part in row)


def as_text(column: pd.Series, times: pd.Series | None, note: Callable[[str], None]) -> pd.Series:
    """A categorical of clean cells as plain text, in which a rare "Mist" or "mist." joins many a "mist".

    Spellings that share one of `times` stay apart, since they may be the ids of two series.
    """
    labels = [str(cell) for cell in column.cat.categories]
    keys = [_words(label) for label in labels]
    rows = column.groupby(column.cat.codes.to_numpy()).indices if len(set(keys)) < len(keys) else {}
    rows.pop(-1, None)
    commonest: dict[str, int] = {}
    for at in sorted(rows, key=lambda at: len(rows[at]), reverse=True):
        main = commonest.setdefault(keys[at], at)
        if len(rows[at]) > _TYPO_SHARE * len(rows[main]):
            continue
        if times is not None and times.iloc[rows[at]].isin(times.iloc[rows[main]]).any():
            note(f"In column {column.name!r}, {labels[at]!r} stays apart from {labels[main]!r}, as they share a date.")
        else:
            note(f"In column {column.name!r}, the rare {labels[at]!r} was read as {labels[main]!r}.")
            labels[at] = labels[main]
            rows[main] = np.append(rows[main], rows[at])
    return per_row(pd.Series([*labels, np.nan]).array, column)


def _words(label: str) -> str:
    """What the spellings of a label share. Codes, which hold digits, are only ever equal to themselves."""
    if any(map(str.isdigit, label)):
        return label
    return " ".join(unicodedata.normalize("NFKC", label).replace("\u2019", "'").casefold().rstrip(".").split())


def map_distinct(column: pd.Series, function: Callable[[object], object], blank: object = np.nan) -> pd.Series:
    """`function` of each cell, called once for each distinct one."""
    column = column.astype("category")
    return per_row(np.array([*map(function, column.cat.categories), blank]), column)


def per_row(values: NDArray, column: pd.Series) -> pd.Series:
    """The value of each row of `column`, given one for each of its categories and a last one for blanks."""
    return pd.Series(values.take(column.cat.codes.to_numpy()), column.index, name=column.name, copy=False)
