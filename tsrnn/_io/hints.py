"""What the user, or a column's name, says about how to read it."""

import re
from dataclasses import dataclass

import pandas as pd

from tsrnn._data.dates import parse_dates
from tsrnn._data.spellings import plain
from tsrnn._errors import DataError

_ID_NAME = re.compile(r"(?:^|[\W_])(?:id|sku|zip|code|postcode)$|(?-i:[a-z](?:I[dD]|Code))$|编[号码]$", re.IGNORECASE)
_TIME_NAME = re.compile(
    r".*(?:date|datum|fecha|timestamp|datetime|日期)|ds|time|day|(?:year)?week|kw|yearmonth|month|period|year|时间|月份"
)


def name_key(name: object) -> str:
    """A column's name without its letter case, accents, spaces, hyphens and underscores."""
    return re.sub(r"[-_ ]", "", plain(str(name)))


@dataclass(frozen=True)
class Hints:
    date_format: str | None = None
    decimal: str | None = None
    time_col: str | None = None
    id_columns: tuple[str, ...] = ()

    def is_time(self, name: str) -> bool:
        return self.time_col is not None and name_key(name) == name_key(self.time_col)

    def is_id(self, name: str) -> bool:
        return name_key(name) in map(name_key, self.id_columns) or bool(_ID_NAME.search(name))

    def suggests_time(self, name: str) -> bool:
        return self.is_time(name) or bool(_TIME_NAME.fullmatch(name_key(name)))

    def reads_dates(self, cells: pd.Series) -> bool:
        """Whether one of the first `cells` is a date in the user's format, or in any if there is none."""
        first = cells.iloc[:50].dropna().iloc[:3]
        return any(self._is_date(first.iloc[[at]]) for at in range(len(first)))

    def _is_date(self, cell: pd.Series) -> bool:
        try:
            return bool(parse_dates(cell, self.date_format).notna().all())
        except DataError:
            return False
