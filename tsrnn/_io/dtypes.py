"""Type inference: which columns hold dates, numbers and text, and which are the parts of one time."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import time

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from tsrnn._data.dates import iso_dates, looks_like_dates, parse_dates
from tsrnn._data.roles import time_candidates
from tsrnn._data.spellings import date_part, name_key, plain, read_time_of_day, suggests_time
from tsrnn._errors import DataError
from tsrnn._io.structure import data_rows, without_bare_total, without_dated_totals
from tsrnn._io.text import LARGEST_EXACT, NumberColumn, as_text, clean_column, map_distinct, per_row

_ID_NAME = re.compile(r"(?:^|[\W_])(?:id|sku|zip|code|postcode)$|(?-i:[a-z](?:I[dD]|Code))$|编[号码]$", re.IGNORECASE)
_BOOLEANS = {"true": 1.0, "false": 0.0}
_BESIDE_YEAR = (("month", "day"), ("week",), ("month",), ("quarter",))  # finest first
_MONTH_WEEKS = 6  # so few weeks beside a month are counted within it
_LETTERS = {"week": "W", "quarter": "Q"}


@dataclass(frozen=True)
class ReadOptions:
    """The options of `read_table`, and what they and a column's name say about that column."""

    time_col: str | None = None
    id_columns: tuple[str, ...] = ()
    date_format: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | int | None = None

    def is_time(self, name: str) -> bool:
        return self.time_col is not None and name_key(name) == name_key(self.time_col)

    def is_id(self, name: str) -> bool:
        return name_key(name) in map(name_key, self.id_columns) or bool(_ID_NAME.search(name))

    def reads_dates(self, cells: pd.Series) -> bool:
        """Whether one of the first `cells` is a date in the user's format, or in any if there is none."""
        first = cells.iloc[:50].dropna().iloc[:3]
        return any(self._is_date(first.iloc[[at]]) for at in range(len(first)))

    def _is_date(self, cell: pd.Series) -> bool:
        try:
            return bool(parse_dates(cell, self.date_format).notna().all())
        except DataError:
            return False


def infer_dtypes(raw: pd.DataFrame, options: ReadOptions, separator: str | None) -> pd.DataFrame:
    """The data in `raw`, a table of floats and cells as the file had them. A workbook has no separator."""
    table = pd.DataFrame({name: _prepared(cells, options) for name, cells in raw.items()}, raw.index, copy=False)
    table, joined = _join_year(table, options)
    dated = _date_columns(table, replace(options, time_col=joined) if joined else options)
    time = dated[0] if dated else None
    table = data_rows(table, time)
    if table.empty:
        raise DataError("The file has column names but no rows of data. Check the export that made it.")
    typed = _read_dates(table, dated, options, joined)
    typed |= _read_numbers(table, dated, options, separator)
    labels = table[[name for name in table if name not in typed and table[name].dtype == "category"]]
    table = pd.DataFrame(
        {name: typed[name] if name in typed else _booleans_or_text(table[name]) for name in table}, copy=False
    )
    table = _join_clock(without_bare_total(without_dated_totals(table, labels, time), time), time, options)
    return pd.DataFrame({name: _integers_if_whole(column) for name, column in table.items()}, table.index, copy=False)


def infer_dates(table: pd.DataFrame, options: ReadOptions) -> pd.DataFrame:
    """`table`, whose columns have types already, with the dates that it holds as text or numbers read."""
    table, joined = _join_year(table, options)
    flat = table[[name for name in table if not infer_dtype(table[name]).startswith("mixed")]]
    dated = _date_columns(flat, replace(options, time_col=joined) if joined else options)
    dates = _read_dates(flat, dated, options, joined)
    for name, column in dates.items():
        table[name] = column
    return _join_clock(table, next(iter(dates), None), options)


def _prepared(cells: pd.Series, options: ReadOptions) -> pd.Series:
    """Numbers as they are, flawless ISO dates as dates, and all else as a categorical of clean cells."""
    if cells.dtype.kind in "iuf":
        return cells
    dates = None if options.date_format or options.is_id(str(cells.name)) else iso_dates(cells)
    return clean_column(cells) if dates is None else dates


def _date_columns(table: pd.DataFrame, options: ReadOptions) -> list[str]:
    """The columns of dates, the time column first. Bare numbers are dates only on the word of a name or a format."""
    free = table[[name for name in table if not options.is_id(name)]]
    candidates = list(map(str, time_candidates(free, lambda name: bool(options.date_format) or suggests_time(name))))
    dated = [name for name in candidates if looks_like_dates(table[name])]
    likely = [name for name in table if options.is_time(name)]
    if not dated and not likely:
        likely = [name for name in candidates if name_key(name) != "year" or len(candidates) == 1]  # not beside a month
        likely.sort(key=suggests_time, reverse=True)
    likely = [name for name in likely if name in dated or options.reads_dates(table[name])]
    return list(dict.fromkeys(likely[:1] + dated))


def _read_dates(
    table: pd.DataFrame, names: Iterable[str], options: ReadOptions, joined: str | None
) -> dict[str, pd.Series]:
    """Those of `names` that can be read. One that cannot is an error if no other can be the time column."""
    dates, errors = {}, []
    for name in names:
        try:
            dates[name] = parse_dates(table[name], options.date_format)
        except DataError as error:
            if options.is_time(name):
                raise
            errors.append(error)
    if errors and not dates:
        raise errors[0]
    if joined in dates:
        _refuse_fiscal_years(dates[joined])
    return dates


def _read_numbers(
    table: pd.DataFrame, dated: list[str], options: ReadOptions, separator: str | None
) -> dict[str, pd.Series]:
    texts = [name for name, dtype in table.dtypes.items() if dtype == "category" and name not in dated]
    columns = [column for name in texts if (column := _number_column(name, table[name], options))]
    marks = {mark for column in columns for mark in column.only}
    if columns and any((values > np.floor(values)).any() for _, values in table.items() if values.dtype.kind == "f"):
        marks.add(".")
    numbers = {}
    for column in columns:
        values = column.values(options.decimal or column.decimal_mark(marks, "." if separator == "," else None))
        numbers[column.name] = per_row(np.append(values, np.nan), table[column.name])
    return numbers


def _number_column(name: str, column: pd.Series, options: ReadOptions) -> NumberColumn | None:
    cells = column.cat.categories.tolist()
    if not all(isinstance(cell, str | int | float) for cell in cells):
        return None
    if options.is_id(name) and not all(str(cell).removesuffix(".0").isdigit() for cell in cells):
        return None
    return NumberColumn.of(name, cells)


def _booleans_or_text(column: pd.Series) -> pd.Series:
    """A column that is neither dates nor typed numbers: floats already, blank, true and false, or text."""
    if column.dtype != "category":
        return column
    cells = column.cat.categories
    if not all(str(cell).lower() in _BOOLEANS for cell in cells):
        return as_text(column)
    truths = map_distinct(column, lambda cell: _BOOLEANS[str(cell).lower()])
    return truths if truths.hasnans else truths.astype(bool)


def _integers_if_whole(column: pd.Series) -> pd.Series:
    if column.dtype == "float64":
        values = column.to_numpy()
        if all((np.floor(part) == part).all() for part in (values[:100], values)):
            return column.astype(np.int64) if max(values.max(), -values.min()) < LARGEST_EXACT else column
    return column


def _join_year(table: pd.DataFrame, options: ReadOptions) -> tuple[pd.DataFrame, str | None]:
    """Where no column holds whole dates, spell them out in the finest part's column, whose name is returned."""
    names = _parts(table, options)
    year = names.get("year")
    if not year or options.date_format or any(looks_like_dates(table[name]) for name in table if name != year):
        return table, None
    if not table[year].head(50).astype(str).str.fullmatch(r"\d{4}(?:\.0|年)?").any():
        return table, None
    if options.time_col is None and {"week", "month"} <= set(names) and table[names["week"]].nunique() <= _MONTH_WEEKS:
        del names["week"]
    for parts in _BESIDE_YEAR:
        if not all(part in names for part in parts):
            continue
        *coarser, finest = joined = [names[part] for part in ("year", *parts)]
        if options.time_col is None or options.is_time(finest):
            dates = _spelled(table[joined], _LETTERS.get(parts[0], ""))
            if looks_like_dates(dates):
                return table.drop(columns=coarser).assign(**{finest: dates}), finest
    return table, None


def _refuse_fiscal_years(dates: pd.Series) -> None:
    """A year that turns between March and April, say, would put some of its months a year out."""
    dates = dates.dropna()
    years = dates.dt.year.to_numpy()
    jumps = np.abs(np.diff(12 * years + dates.dt.month.to_numpy()))[np.diff(years) != 0]
    if 2 * np.count_nonzero(jumps == 13) > len(jumps):
        raise DataError(
            f"The year beside column {dates.name!r} does not change in January, so it seems to be a fiscal year. "
            "Give the calendar year, or one column of dates."
        )


def _join_clock(table: pd.DataFrame, day: str | None, options: ReadOptions) -> pd.DataFrame:
    """`table`, now typed, with a time of day added to the dates in `day`, unless the user chose those alone."""
    names = _parts(table, options)
    clock = names.get("time", names.get("hour"))
    if day is None or clock in (None, day) or table[day].dtype.kind != "M":
        return table
    joined, dates = f"{day} {clock}", table[day]
    if joined in table or not (options.time_col is None or options.is_time(joined) or options.is_time(str(clock))):
        return table
    seconds = map_distinct(table[clock], lambda cell: _seconds(cell, hours=clock == names.get("hour")))
    if seconds.isna().mean() >= 0.5 or dates.dt.tz or (dates > dates.dt.normalize()).any():
        return table
    if (unread := seconds.isna() & dates.notna()).any():
        raise DataError(f"Column {clock!r} has no time of day in row {unread.idxmax()}. Correct it, or drop the row.")
    times = dates + pd.to_timedelta(seconds, unit="s").dt.as_unit("us")
    name = clock if options.is_time(str(clock)) else joined
    return table.drop(columns=clock).assign(**{day: times}).rename(columns={day: name})


def _parts(table: pd.DataFrame, options: ReadOptions) -> dict[str, str]:
    return {part: name for name in table.columns[::-1] if (part := date_part(name)) and not options.is_id(name)}


def _seconds(cell: object, hours: bool) -> float:
    text = plain(cell.isoformat() if isinstance(cell, time) else str(cell)).removesuffix(".0")
    seconds, zone = read_time_of_day(f"{text}:00" if hours and text.isdigit() else text)
    return seconds if np.isnan(zone) else np.nan


def _spelled(parts: pd.DataFrame, letter: str) -> pd.Series:
    """Each row as text such as 2024-3 or 2024-Q1. Each distinct row is spelled once."""
    groups = parts.groupby(list(parts), dropna=False, observed=True, sort=False).ngroup().to_numpy()
    texts = []
    for row in parts.iloc[np.unique(groups, return_index=True)[1]].itertuples(index=False):
        words = [plain(str(cell)).removesuffix(".0").rstrip("年月日") for cell in row if pd.notna(cell)]
        texts.append("-".join([*words[:1], *(letter * word.isdigit() + word for word in words[1:])]) or None)
    return pd.Series(pd.Categorical(texts).take(groups), parts.index)
