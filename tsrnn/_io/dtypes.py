"""Type inference: which columns hold dates, numbers and text, and which are the parts of one time."""

import re
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import time
from itertools import takewhile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import infer_dtype

from tsrnn._data.dates import iso_dates, looks_like_dates, parse_dates, spells_date
from tsrnn._data.roles import time_candidates
from tsrnn._data.spellings import date_part, name_key, plain, read_time_of_day, suggests_time
from tsrnn._errors import DataError
from tsrnn._io.structure import data_rows, without_bare_total, without_dated_totals
from tsrnn._io.text import BLANKS, LARGEST_EXACT, NumberColumn, as_text, clean_column, map_distinct, per_row

_ID_NAME = re.compile(r"(?:^|[\W_])(?:id|sku|zip|code|postcode)$|(?-i:[a-z](?:I[dD]|Code))$|编[号码]$", re.IGNORECASE)
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,14})(?:\.\d+)?(?:[eE][-+]?\d+)?", re.ASCII)
_MAYBE_GROUPED = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_CODE = r"^0[\dxX]|\d{16}"  # whole numbers that must stay text
_SAMPLED_CELLS = 1000
_MOST_CELLS = 0.8  # the rest may be footnotes
_BOOLEANS = {"true": 1.0, "false": 0.0}
_BESIDE_YEAR = (("month", "day"), ("day_of_year",), ("week",), ("month",), ("quarter",))  # finest first
_MONTH_WEEKS = 6  # so few weeks beside a month are counted within it
_UNNAMED_PARTS = (  # for each of the first columns, the parts that it may be, and a date with its cell in that place
    {"Year": "{}-Q1"},
    {"Quarter": "2020-Q{}", "Month": "2020-{}-01", "Week": "2020-W{}"},
    {"Day": "2020-01-{}"},
)
_LETTERS = {"day_of_year": "D", "week": "W", "quarter": "Q"}


@dataclass(frozen=True)
class ReadOptions:
    """The options of `read_table`, and what they and a column's name say about that column."""

    time_col: str | None = None
    id_columns: tuple[str, ...] = ()
    date_format: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | int | None = None
    note: Callable[[str], None] = lambda text: None  # is told of each choice that the user should know of

    def is_time(self, name: str) -> bool:
        return self.time_col is not None and name_key(name) == name_key(self.time_col)

    def is_id(self, name: str) -> bool:
        return name_key(name) in map(name_key, self.id_columns) or bool(_ID_NAME.search(name))

    def reads_dates(self, cells: pd.Series) -> bool:
        """Whether one of the first `cells` is a date in the user's format, or in any if there is none."""
        for cell in cells.iloc[:50].dropna().iloc[:3]:
            with suppress(DataError):
                return bool(parse_dates(pd.Series([cell], name=cells.name), self.date_format).notna().all())
        return False


def encode_columns(raw: pd.DataFrame, options: ReadOptions) -> pd.DataFrame:
    """The cells of a text file or sheet as numbers, dates and categoricals, which take far less memory."""
    with ThreadPoolExecutor(pa.cpu_count()) as threads:
        columns = threads.map(lambda cells: _encoded(cells, options), [raw[name] for name in raw])
    return pd.DataFrame(dict(zip(raw, columns, strict=True)), copy=False)


def infer_dtypes(table: pd.DataFrame, options: ReadOptions, separator: str, from_1904: bool) -> pd.DataFrame:
    """The data in a `table` from `encode_columns`. A workbook has no separator."""
    table, joined = _join_year(table, options)
    dated = _date_columns(table, replace(options, time_col=joined) if joined else options)
    time = dated[0] if dated else None
    table = data_rows(table, time)
    if table.empty:
        raise DataError("The file has column names but no rows of data. Check the export that made it.")
    typed = _read_dates(table, dated, options, joined)
    if from_1904:
        typed = {name: _counted_from_1904(dates, table[name]) for name, dates in typed.items()}
    typed |= _read_numbers(table, dated, options, separator)
    labels = table[[name for name in table if name not in typed and table[name].dtype == "category"]]
    typed |= {name: _booleans_or_text(labels[name], table[time] if time else None, options) for name in labels}
    table = pd.DataFrame({name: typed.get(name, table[name]) for name in table}, copy=False)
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


def _encoded(cells: pd.Series, options: ReadOptions) -> pd.Series:
    """Flawless numbers and ISO dates as such, which is quick, and all else as a categorical of clean cells."""
    if cells.dtype.kind in "fM":
        return cells
    if isinstance(cells.dtype, pd.ArrowDtype) and (numbers := _plain_numbers(cells, options)) is not None:
        return numbers
    dates = None if options.date_format or options.is_id(str(cells.name)) else iso_dates(cells)
    return clean_column(cells) if dates is None else dates


def plain_type(name: str, first_cells: Iterable[str], options: ReadOptions) -> pa.DataType:
    """The type for text such as 12 or 1.5. A string where a number could lose a 007, a 2024.10 or 1.350's thousands."""
    cells = set(first_cells) - BLANKS
    if options.is_id(name) or not cells or not all(map(_PLAIN_NUMBER.fullmatch, cells)):
        return pa.string()
    if not (pointed := [cell for cell in cells if "." in cell]):
        return pa.int64()
    may_be_time = options.is_time(name) or suggests_time(name) or "." in (options.date_format or "")
    doubtful = may_be_time or options.decimal == "," or all(map(_MAYBE_GROUPED.fullmatch, pointed))
    return pa.string() if doubtful else pa.float64()


def _plain_numbers(cells: pd.Series, options: ReadOptions) -> pd.Series | None:
    text, wanted = pa.array(cells), plain_type(str(cells.name), cells.iloc[:_SAMPLED_CELLS].tolist(), options)
    if wanted == pa.string() or (wanted == pa.int64() and pc.any(pc.match_substring_regex(text, _CODE)).as_py()):
        return None
    for with_blanks in (False, True):
        with suppress(pa.ArrowInvalid):
            text = pc.if_else(pc.is_in(text, pa.array(BLANKS)), None, text) if with_blanks else text
            return text.cast(wanted).to_pandas().set_axis(cells.index).rename(cells.name)
    return None


def _counted_from_1904(dates: pd.Series, cells: pd.Series) -> pd.Series:
    """`dates`, of which those that were read from bare serial numbers move on by four years."""
    serials = map_distinct(cells, lambda cell: cell // 1 if isinstance(cell, int | float) else np.nan)
    days = (dates.dt.tz_localize(None) - pd.Timestamp("1899-12-30")).dt.days
    return dates.mask((days - serials).between(0, 1), dates + pd.Timedelta(days=1462))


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


def _read_numbers(table: pd.DataFrame, dated: list[str], options: ReadOptions, separator: str) -> dict[str, pd.Series]:
    texts = {name: table[name].cat.categories.tolist() for name in table.select_dtypes("category") if name not in dated}
    texts = {name: cells for name, cells in texts.items() if _may_be_numbers(name, cells, options)}
    columns = [column for name, cells in texts.items() if (column := NumberColumn.of(name, cells))]
    marks = {mark for column in columns for mark in column.only}
    if columns and any((values > np.floor(values)).any() for _, values in table.items() if values.dtype.kind == "f"):
        marks.add(".")
    numbers = {}
    for column in columns:
        values = column.values(options.decimal or column.decimal_mark(marks, "." if separator == "," else None))
        numbers[column.name] = per_row(np.append(values, np.nan), table[column.name])
    return numbers


def _may_be_numbers(name: str, cells: list[object], options: ReadOptions) -> bool:
    """Ids are numbers only if all are whole, and short enough for a float."""
    if not options.is_id(name):
        return all(isinstance(cell, str | int | float) for cell in cells)
    if any(isinstance(cell, float) and cell >= LARGEST_EXACT for cell in cells):
        raise DataError(f"The ids in column {name!r} are so long that the sheet has rounded them. Store them as text.")
    return all(re.fullmatch(r"\d+|\d{1,15}\.0", str(cell)) for cell in cells)


def _booleans_or_text(column: pd.Series, times: pd.Series | None, options: ReadOptions) -> pd.Series:
    """Where the user has named the id columns, the spellings in any other may join whatever their dates."""
    cells, is_id = column.cat.categories, options.is_id(str(column.name))
    if len(cells) and (is_id or not all(str(cell).lower() in _BOOLEANS for cell in cells)):
        return as_text(column, times if is_id or not options.id_columns else None, options.note)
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
    table = _name_parts(table)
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


def _name_parts(table: pd.DataFrame) -> pd.DataFrame:
    """Call first columns that have no name Year, Month and so on, where their cells say so."""
    for name, parts in zip(takewhile(lambda name: name.startswith("Unnamed: "), table), _UNNAMED_PARTS, strict=False):
        cells = [str(cell).removesuffix(".0").lstrip("QW") for cell in table[name].iloc[:_SAMPLED_CELLS].dropna()]
        hits = {
            part: sum(cell.isalnum() and spells_date(date.format(cell)) for cell in cells)
            for part, date in parts.items()
        }
        part = max(hits, key=hits.__getitem__)
        if hits[part] <= _MOST_CELLS * len(cells) or part in table:
            break
        table = table.rename(columns={name: part})
    return table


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
    groups = parts.groupby(list(parts), dropna=False, sort=False).ngroup().to_numpy()
    texts = []
    for row in parts.iloc[np.unique(groups, return_index=True)[1]].itertuples(index=False):
        words = [plain(str(cell)).removesuffix(".0").rstrip("年月日") for cell in row if pd.notna(cell)]
        texts.append("-".join([*words[:1], *(letter * word.isdigit() + word for word in words[1:])]) or None)
    return pd.Series(pd.Categorical(texts).take(groups), parts.index)
