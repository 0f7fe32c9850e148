"""A column of dates, however it is written, as datetimes."""

import re
from contextlib import suppress
from datetime import date, timedelta, timezone
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import infer_dtype, is_numeric_dtype
from pandas.tseries.api import guess_datetime_format

from tsrnn._data.spellings import LAST_SHORT_YEAR, ORDERS, in_english, plain, read_day, read_time_of_day, split_time
from tsrnn._errors import DataError, Remedy

_NAIVE_ISO = re.compile(r"[12]\d{3}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?", re.ASCII)
_BARE_NUMBER = re.compile(r"\d+(?:[.,]\d+)?")
_SHORT_MONTH = re.compile(r"([a-z]+)\W+\d\d")
_WEEK_NAME = re.compile(r"week|woche|semaine|semana|周|^kw$", re.IGNORECASE)
_YEAR_AND_WEEK = re.compile(r"(\d{4})(?:[-/]|\.?(?=\d\d))(\d\d?)")
_YEAR_AND_QUARTER = re.compile(r"((?:19|20)\d\d)([1-4])")
_PACKED_TIME = re.compile(r"((?:19|20)\d\d[01]\d[0-3]\d)([0-2]\d)([0-5]\d)?([0-5]\d)?")
_LONGEST = 64  # characters in a date
_SAMPLE = 200  # cells that tell whether a column holds dates
_REGULAR = 0.5  # the share of its grid that a regular calendar fills
_NUMBERED = (  # the range of each way to count time, its seconds per unit, and its zero in Unix time
    (10_000, 80_000, 86_400, -25_569 * 86_400),  # spreadsheet serial numbers, 1927 to 2119
    (3e8, 5e9, 1, 0),
    (3e11, 5e12, 1e-3, 0),
)
# Whole numbers that spell a month, or a day with or without its hour, minute and second.
_WRITTEN_DATES = ((1900_01, 2200_12), *((1900_01_01 * 100**n, 2201_00_00 * 100**n) for n in range(4)))
_WRITTEN_QUARTERS = (1900_1, 2099_4)
_SHORT_DATES = {4: "%y%m", 6: "%y%m%d", 7: "%Y%j"}  # by their digits
_FEWEST_SHORT_DATES = 12  # fewer step numbers may all spell dates by chance
DATE_NAMES = ("date", "datetime", "timestamp")  # under which serial numbers and Unix times are dates
_DRIFT = pd.Timedelta(50, "ms")  # of times that were made by adding up fractions of a day
_ASK_FOR_FORMAT = Remedy(
    "The format is --date-format in the command, date_format= in read_table, and format= in pandas.to_datetime.",
    "date_format",
)


def looks_like_dates(column: pd.Series) -> bool:
    """Whether `column` holds dates or text that mostly spells them. Bare numbers do not count."""
    if _is_temporal(column):
        return True
    if is_numeric_dtype(column.dtype):
        return False
    sample = column.iloc[:: max(1, len(column) // _SAMPLE)].dropna()
    if sample.empty:
        sample = column.dropna().iloc[:_SAMPLE]
    texts = [text for value in sample if (text := str(value).strip())]
    return 2 * sum(map(spells_date, texts)) > len(texts)


def spells_date(text: str) -> bool:
    """Whether `text` is a date in some order of day and month, and not a bare number."""
    text = plain(text[:_LONGEST])
    return not _BARE_NUMBER.fullmatch(text) and any(read_day(split_time(text)[0]))


def numbers_are_dates(numbers: pd.Series) -> bool:
    """Whether a time column of numbers holds dates, such as 20240131, and does not count steps."""
    least, most = numbers.min(), numbers.max()
    if str(numbers.name).casefold() in DATE_NAMES and least >= _NUMBERED[0][0]:
        return True
    if _WRITTEN_QUARTERS[0] <= least and most <= _WRITTEN_QUARTERS[1]:
        return most - least > 4 and bool((numbers % 10).between(1, 4).all())
    return any(low <= least and most <= high for low, high in _WRITTEN_DATES)


def refuse_short_dates(name: object, numbers: np.ndarray, step: int) -> None:
    """As step numbers, 230131 and 230201 would be 70 steps apart."""
    spelling, span = _SHORT_DATES.get(len(str(numbers.min()))), np.ptp(numbers) // step + 1
    if spelling and len(numbers) >= _FEWEST_SHORT_DATES and span > 2 * len(numbers):
        dates = pd.to_datetime(numbers.astype(str), format=spelling, errors="coerce")
        if (dates.strftime(spelling) == numbers.astype(str)).all():
            raise DataError(
                f"Column {name!r} seems to hold dates, such as {numbers[0]} for {dates[0].date()}. Convert it to "
                f"dates, or read the file with date_format={spelling!r}."
            )


def parse_dates(column: pd.Series, date_format: str | None = None) -> pd.Series:
    """`column` as datetimes, with its index and name. Blanks become NaT; anything else unreadable is a DataError.

    Numbers are years, 20241 (a quarter), 202401, 20240131, spreadsheet serial numbers or Unix times, as their size
    says. In a column named for weeks, 202401 and 2024-01 are the first week.
    """
    dates = _as_datetimes(column) if _is_temporal(column) else None if date_format else iso_dates(column)
    return _without_drift(_read_distinct(column, date_format) if dates is None else dates)


def _without_drift(dates: pd.Series) -> pd.Series:
    """Round times that all miss a whole second narrowly, as 00:59:59.998 does, unless they miss it alike."""
    for part in (dates.iloc[:: len(dates) // _SAMPLE + 1], dates):
        utc = part if part.dt.tz is None else part.dt.tz_convert(None)
        drift = utc - utc.dt.round("s")
        if drift.nunique() < 2 or drift.abs().max() > _DRIFT or utc.max() - utc.min() <= 2 * _DRIFT:
            return dates
    return dates - drift


def _read_distinct(column: pd.Series, date_format: str | None) -> pd.Series:
    codes, uniques = pd.factorize(column)
    values = pd.Index(np.asarray(uniques), name=column.name)  # each distinct value is read once
    if not isinstance(values, pd.DatetimeIndex | pd.PeriodIndex):
        times = _read_values(values, date_format)
    else:
        times = pd.DatetimeIndex(_as_datetimes(values.to_series()))
    for unread in np.flatnonzero(times.isna()):
        if plain(str(values[unread])):
            raise _not_a_date(column, int(np.argmax(codes == unread)), date_format)
    return pd.Series(times.take(codes, allow_fill=True, fill_value=pd.NaT), index=column.index, name=column.name)


def iso_dates(column: pd.Series) -> pd.Series | None:
    """The quick way for text that is all like 2024-01-31 or all like 2024-01-31 09:30:00. None for other columns."""
    first = column.iloc[0] if len(column) and column.dtype != "category" else None
    if isinstance(first, str) and _NAIVE_ISO.fullmatch(first):
        with suppress(ValueError, TypeError):
            if isinstance(column.array, pd.arrays.ArrowExtensionArray):
                dates = _as_datetimes(column.astype("timestamp[us][pyarrow]"))
            else:
                dates = pd.to_datetime(column, format=guess_datetime_format(first) or "%Y-%m-%d").dt.as_unit("us")
            return dates if dates.min().year >= 1000 and dates.max().year < 3000 else None
    return None


def _not_a_date(column: pd.Series, row: int, date_format: str | None) -> DataError:
    problem = f"does not match the date format {date_format!r}" if date_format else "is not a date"
    return DataError(
        f"{str(column.iloc[row])[:_LONGEST]!r} in column {column.name!r} ({column.index.name or 'row'} "
        f"{column.index[row]}) {problem}. Correct it, or say how the dates are written.",
        _ASK_FOR_FORMAT,
    )


def _is_temporal(column: pd.Series) -> bool:
    return column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype)


def _as_datetimes(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if isinstance(column.dtype, pd.ArrowDtype):
        stamps = column.array.__arrow_array__().to_pandas(date_as_object=False).array
        return pd.Series(stamps, index=column.index, name=column.name, copy=False)
    return column


def _read_values(values: pd.Index, date_format: str | None) -> pd.DatetimeIndex:
    texts = [plain(str(value)[: _LONGEST + 1]) for value in values.tolist()]
    if is_numeric_dtype(values.dtype):
        texts = [text.removesuffix(".0") for text in texts]
    if date_format and infer_dtype(values) not in ("date", "datetime"):
        return _read_formatted(values, texts, date_format)
    texts = _unpacked(texts, values.name)
    if (counted := _read_counts(texts)) is not None:
        return counted
    _refuse_half_converted(values, texts)
    return _read_spelled(texts, values.name)


def _unpacked(texts: list[str], name: object) -> list[str]:
    """Weeks, quarters or times of day that are written as one number, spelled out."""

    def all_match(pattern: re.Pattern[str]) -> bool:
        return all(pattern.fullmatch(text) for text in texts if text)

    if _WEEK_NAME.search(str(name)) and all_match(_YEAR_AND_WEEK):
        return [_YEAR_AND_WEEK.sub(r"\1w\2", text) for text in texts]
    if all_match(_YEAR_AND_QUARTER):
        return [_YEAR_AND_QUARTER.sub(r"\1q\2", text) for text in texts]
    if all_match(_PACKED_TIME):
        return [_PACKED_TIME.sub(lambda found: "{} {}:{}:{}".format(*found.groups("00")), text) for text in texts]
    return texts


def _read_formatted(values: pd.Index, texts: list[str], date_format: str) -> pd.DatetimeIndex:
    """A format for the day alone serves for days with a time, too."""
    if "%" not in date_format:
        raise DataError(f"The date format {date_format!r} has no % codes. Write it like '%d/%m/%Y' or '%m/%d/%y'.")
    cells = [value if isinstance(value, date) else text for value, text in zip(values, texts, strict=True)]
    if (times := _strptime(cells, date_format)).hasnans and not re.search("%[HIaA]", date_format):
        days, clocks = np.array([split_time(text) for text in texts], dtype=object).T
        days = [cell if isinstance(cell, date) else day for cell, day in zip(cells, days, strict=True)]
        times = _with_times(_strptime(days, date_format).normalize().tz_localize(None).to_numpy(), clocks, values.name)
    iso = iso_dates(pd.Series(values.tolist())) if times.isna().all() else None  # one format serves several files
    return times if iso is None else pd.DatetimeIndex(iso)


def _strptime(cells: list[Any], pattern: str) -> pd.DatetimeIndex:
    """Lost leading zeros are put back, a week stands for its Monday, and two-digit years are read as elsewhere."""
    weekday = " 1" if re.search("%[UVW]", pattern) and not re.search("%[aAuw]", pattern) else ""
    full = pattern + weekday.replace("1", "%w")
    full = full.replace("%Y", "%G").replace("%w", "%u") if "%V" in pattern else full
    digits = len(pattern) + 2 * pattern.count("%Y") + pattern.count("%j") if pattern[:2] != "%Y" else 0

    def mended(text: str) -> str:
        if text.isdigit() and len(text) == digits - 1:
            text = f"0{text}"
        if "%y" in pattern and "%f" not in pattern:
            text = re.sub(r"(?<!\d)\d(?!\d)", r"0\g<0>", text)
        return (in_english(text, pattern) if "%b" in pattern.lower() else text) + weekday

    try:
        texts = [mended(cell) if isinstance(cell, str) else cell for cell in cells]
        times = pd.to_datetime(texts, format=full, errors="coerce", utc="%z" in pattern.lower()).as_unit("us")
    except (ValueError, re.error) as error:
        raise DataError(f"The date format {pattern!r} cannot be used: {error}.") from error
    return times.where(~(times.year > LAST_SHORT_YEAR), times - pd.DateOffset(years=100)) if "%y" in pattern else times


def _read_counts(texts: list[str]) -> pd.DatetimeIndex | None:
    """Times counted in days or seconds, or None if the texts are something else."""
    if not any(texts) or not all(_BARE_NUMBER.fullmatch(text) for text in texts if text):
        return None
    counts = np.array([float(text.replace(",", ".") or "nan") for text in texts])
    for lowest, highest, seconds, zero in _NUMBERED:
        if lowest <= np.nanmin(counts) and np.nanmax(counts) <= highest:
            return pd.to_datetime(np.round(counts * seconds + zero), unit="s").as_unit("us")
    return None


def _refuse_half_converted(values: pd.Index, texts: list[str]) -> None:
    """A spreadsheet that expects the other order converts the days up to the 12th, wrongly, and leaves the rest."""
    converted = [value for value in values if isinstance(value, date)] if values.dtype == object else []
    if converted and all(value.day <= 12 for value in converted):
        left = next((text for text in texts if len(set(read_day(split_time(text)[0]))) > 1), None)
        if left:
            raise DataError(
                f"Column {values.name!r} mixes date cells, none past the 12th, with text such as {left!r}, so a "
                "spreadsheet has probably swapped day and month in some rows. Read the original export instead."
            )


def _read_spelled(texts: list[str], name: object) -> pd.DatetimeIndex:
    parts = np.array([split_time(text) for text in texts], dtype=object).reshape(-1, 2)
    day_codes, day_texts = pd.factorize(parts[:, 0])
    _refuse_days_without_year(day_texts, name)
    readings = np.array([read_day(text) for text in day_texts], dtype="datetime64[D]").reshape(-1, len(ORDERS))
    return _with_times(_settle_order(readings.T, day_texts, name)[day_codes], parts[:, 1], name)


def _refuse_days_without_year(texts: NDArray[np.object_], name: object) -> None:
    """Jan-24 is a month, unless Jan-25 and Jan-26 come next."""
    months = [found[1] for text in texts[:3] if (found := _SHORT_MONTH.fullmatch(text))]
    if len(months) > len(set(months)):
        raise DataError(f"Column {name!r} has dates without a year, such as {texts[0]!r}. Add the year to them.")


def _settle_order(readings: NDArray[np.datetime64], texts: NDArray[np.object_], name: object) -> NDArray[np.datetime64]:
    """The one order of day, month and year that reads the column, or else that makes it a regular calendar."""
    unread = np.isnat(readings).sum(axis=1)
    best = [days for days, count in zip(readings, unread, strict=True) if count == unread.min()]
    distinct = list({days.tobytes(): days for days in best}.values())
    if len(distinct) == 1 or unread.min() > np.count_nonzero(texts == ""):
        return distinct[0]
    regular = [days for days in distinct if _filled_share(days) >= _REGULAR]
    if len(regular) == 1:
        return regular[0]
    at = np.argmax((distinct[0] != distinct[1]) & ~np.isnat(distinct[0]))
    mark = next(c for c in texts[at] if not c.isdigit()) + " " * (" " in texts[at])
    year = "%Y" if re.search(r"\d{4}", texts[at]) else "%y"
    orders = [order for order, count in zip(ORDERS, unread, strict=True) if count == unread.min()]
    formats = [repr(order.replace("/", mark).replace("%Y", year) + "." * texts[at].endswith(".")) for order in orders]
    raise DataError(
        f"The order of day and month in column {name!r} is ambiguous: {texts[at]!r} can be {distinct[0][at]} or "
        f"{distinct[1][at]}. Give the date format, {' or '.join(formats)}.",
        _ASK_FOR_FORMAT,
    )


def _filled_share(days: NDArray[np.datetime64]) -> float:
    """How much of the coarsest grid through `days`, of days or of months, they fill."""
    days = np.unique(days[~np.isnat(days)])
    months = days.astype("datetime64[M]")
    monthly = (
        len(np.unique(days - months)) == 1 or ((days + np.timedelta64(1, "D")).astype("datetime64[M]") > months).all()
    )
    gaps = np.diff(months if monthly else days).astype(np.int64)
    return len(days) / (gaps.sum() / np.gcd.reduce(gaps) + 1) if len(gaps) else 1.0


def _with_times(days: NDArray[np.datetime64], clocks: NDArray[np.object_], name: object) -> pd.DatetimeIndex:
    """Add the times of day. Where their offsets change with the clocks, days stay local and finer times become UTC."""
    codes, texts = pd.factorize(clocks)
    seconds, ahead = np.array([read_time_of_day(text) for text in texts]).reshape(-1, 2)[codes].T
    local = pd.DatetimeIndex(days + np.round(seconds * 1e6).astype("timedelta64[us]"))
    offsets = np.unique(ahead[local.notna()])
    if np.isnan(offsets).all():
        return local
    if np.isnan(offsets).any():
        raise DataError(f"Column {name!r} has times with and without a time zone. Give all of them one, or none.")
    if len(offsets) == 1:
        return local.tz_localize(timezone(timedelta(seconds=offsets[0])))
    if (local - local.normalize()).nunique() == 1:
        return local
    return (local - ahead.astype("timedelta64[s]")).tz_localize("UTC")
