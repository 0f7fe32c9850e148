"""One time column from several, such as a year and a month, or a date and a time of day."""

from collections.abc import Callable
from datetime import time

import numpy as np
import pandas as pd

from tsrnn._data.dates import looks_like_dates
from tsrnn._data.parts import date_part
from tsrnn._data.spellings import plain, read_clock
from tsrnn._errors import DataError
from tsrnn._io.hints import Hints

_BESIDE_YEAR = (("month", "day"), ("week",), ("month",), ("quarter",))  # finest first
_MONTH_WEEKS = 6  # so few weeks beside a month are counted within it
_LETTERS = {"week": "W", "quarter": "Q"}


def join_year(table: pd.DataFrame, hints: Hints) -> tuple[pd.DataFrame, str | None]:
    """Where no column holds whole dates, spell them out in the finest part's column, whose name is returned."""
    names = _parts(table, hints)
    if "year" not in names or hints.date_format or _has_dates(table.drop(columns=names["year"])):
        return table, None
    if not table[names["year"]].head(50).astype(str).str.fullmatch(r"\d{4}(?:\.0|年)?").any():
        return table, None
    if hints.time_col is None and {"week", "month"} <= set(names) and table[names["week"]].nunique() <= _MONTH_WEEKS:
        del names["week"]
    for parts in _BESIDE_YEAR:
        if not all(part in names for part in parts):
            continue
        *coarser, finest = joined = [names[part] for part in ("year", *parts)]
        if hints.time_col is None or hints.is_time(finest):
            dates = _spelled(table[joined], _LETTERS.get(parts[0], ""))
            if looks_like_dates(dates):
                return table.drop(columns=coarser).assign(**{finest: dates}), finest
    return table, None


def refuse_fiscal_years(dates: pd.Series) -> None:
    """A year that turns between March and April, say, would put some of its months a year out."""
    dates = dates.dropna()
    years = dates.dt.year.to_numpy()
    jumps = np.abs(np.diff(12 * years + dates.dt.month.to_numpy()))[np.diff(years) != 0]
    if 2 * np.count_nonzero(jumps == 13) > len(jumps):
        raise DataError(
            f"The year beside column {dates.name!r} does not change in January, so it seems to be a fiscal year. "
            "Give the calendar year, or one column of dates."
        )


def join_clock(table: pd.DataFrame, day: str | None, hints: Hints) -> pd.DataFrame:
    """`table`, now typed, with a time of day added to the dates in `day`, unless the user chose those alone."""
    names = _parts(table, hints)
    clock = names.get("time", names.get("hour"))
    if day is None or clock in (None, day) or table[day].dtype.kind != "M":
        return table
    joined, dates = f"{day} {clock}", table[day]
    if joined in table or not (hints.time_col is None or hints.is_time(joined) or hints.is_time(str(clock))):
        return table
    seconds = _each(table[clock], lambda cell: _seconds(cell, hours=clock == names.get("hour")))
    if seconds.isna().mean() >= 0.5 or dates.dt.tz or (dates > dates.dt.normalize()).any():
        return table
    if (unread := seconds.isna() & dates.notna()).any():
        raise DataError(f"Column {clock!r} has no time of day in row {unread.idxmax()}. Correct it, or drop the row.")
    times = dates + pd.to_timedelta(seconds, unit="s").dt.as_unit("us")
    name = clock if hints.is_time(str(clock)) else joined
    return table.drop(columns=clock).assign(**{day: times}).rename(columns={day: name})


def _parts(table: pd.DataFrame, hints: Hints) -> dict[str, str]:
    return {part: name for name in table.columns[::-1] if (part := date_part(name)) and not hints.is_id(name)}


def _has_dates(table: pd.DataFrame) -> bool:
    return any(looks_like_dates(cells) for _, cells in table.items())


def _each(column: pd.Series, read: Callable[[object], float]) -> pd.Series:
    codes, cells = pd.factorize(column)
    return pd.Series(np.array([*map(read, cells), np.nan])[codes], column.index)


def _seconds(cell: object, hours: bool) -> float:
    text = plain(cell.isoformat() if isinstance(cell, time) else str(cell)).removesuffix(".0")
    seconds, zone = read_clock(f"{text}:00" if hours and text.isdigit() else text)
    return seconds if np.isnan(zone) else np.nan


def _spelled(parts: pd.DataFrame, letter: str) -> pd.Series:
    """Each row as text such as 2024-3 or 2024-Q1. Each distinct row is spelled once."""
    groups = parts.groupby(list(parts), dropna=False, observed=True, sort=False).ngroup().to_numpy()
    texts = []
    for row in parts.iloc[np.unique(groups, return_index=True)[1]].itertuples(index=False):
        words = [plain(str(cell)).removesuffix(".0").rstrip("年月日") for cell in row if pd.notna(cell)]
        texts.append("-".join([*words[:1], *(letter * word.isdigit() + word for word in words[1:])]) or None)
    return pd.Series(pd.Categorical(texts).take(groups), parts.index)
