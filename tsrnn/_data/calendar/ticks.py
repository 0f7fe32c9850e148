"""Times as ticks: int64 microseconds since 1970, read from either a wall clock or UTC."""

from datetime import timezone, tzinfo
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsrnn._errors import ROWS, DataError

Ints = NDArray[np.int64]
Times = Any  # whatever pandas.DatetimeIndex accepts

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY
MONDAY = 4 * DAY  # the first of 1970
YEAR_DAYS = 365.25
WEEKDAYS = ("MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN")


def as_index(times: Times) -> pd.DatetimeIndex:
    index = times if isinstance(times, pd.DatetimeIndex) else pd.DatetimeIndex(times)
    if index.hasnans:
        raise DataError(f"The time in {ROWS} is blank. Fill it in or drop the row.", rows=[index.isna().argmax()])
    return index


def utc_ticks(index: pd.DatetimeIndex) -> Ints:
    """Ticks that count elapsed time. Times without a zone are taken as they stand."""
    return index.asi8.view(f"datetime64[{index.unit}]").astype("datetime64[us]", copy=False).view(np.int64)


def wall_ticks(index: pd.DatetimeIndex) -> Ints:
    """Ticks as the local clock shows them."""
    return utc_ticks(index if index.tz is None else index.tz_localize(None))


def from_utc(ticks: Ints, zone: str | None) -> pd.DatetimeIndex:
    index = pd.DatetimeIndex(ticks.view("datetime64[us]"))
    return index if zone is None else index.tz_localize("UTC").tz_convert(zone)


def from_wall(ticks: Ints, zone: str | None) -> pd.DatetimeIndex:
    """A time that the clock shows twice is its first showing; one that it skips is the end of the skip."""
    index = from_utc(ticks, None)
    if zone is None:
        return index
    return index.tz_localize(zone, ambiguous=np.ones(len(index), bool), nonexistent="shift_forward")


def zone_name(zone: tzinfo | None) -> str | None:
    """A name from which pandas rebuilds the zone, whether it came from zoneinfo, pytz or dateutil."""
    if zone is None:
        return None
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):
        return name
    if (offset := zone.utcoffset(None)) is not None:
        return str(timezone(offset))
    if name := getattr(zone, "_filename", "").rpartition("zoneinfo/")[2]:
        return name
    raise DataError(f"The time zone {zone!r} has no name. Convert the times with tz_convert('Europe/Paris') or so.")


def weekday(ticks: Ints) -> Ints:
    """Monday is 0."""
    return (ticks - MONDAY) // DAY % 7


def month_number(ticks: Ints) -> Ints:
    """January 1970 is 0."""
    return ticks.view("datetime64[us]").astype("datetime64[M]").view(np.int64)


def month_start(months: Ints) -> Ints:
    return months.view("datetime64[M]").astype("datetime64[us]").view(np.int64)


def show(time: pd.Timestamp) -> str:
    """A time as a message quotes it: midnight is left out."""
    text = str(time)
    return text.partition(" ")[0] if " 00:00:00" in text and not time.microsecond else text
