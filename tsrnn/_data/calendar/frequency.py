"""What a `freq` says about the grid, and the calendar whose periods it names."""

import re
from dataclasses import dataclass, replace

import pandas as pd
from pandas import offsets
from pandas.tseries.frequencies import to_offset

from tsrnn._data.calendar.candidates import find_open_runs
from tsrnn._data.calendar.grids import (
    DAY,
    HOUR,
    LAST_DAY,
    MONDAY,
    MONDAY_TO_FRIDAY,
    WEEK,
    WORKDAYS,
    EvenGrid,
    MonthGrid,
    Runs,
    Times,
    as_index,
    month_number,
    only_on,
    runs_of,
    utc_ticks,
    wall_ticks,
    weekday,
    zone_name,
)
from tsrnn._data.calendar.mapping import Calendar
from tsrnn._errors import DataError

# Spellings that pandas has dropped, or keeps for periods only.
_SPELLINGS = {
    **{"M": "ME", "Q": "QE", "Y": "YE", "A": "YE", "AS": "YS", "SM": "SME"},
    **{"BM": "BME", "BQ": "BQE", "BY": "BYE", "BA": "BYE", "BAS": "BYS"},
    **{"H": "h", "BH": "bh", "T": "min", "MIN": "min", "S": "s", "L": "ms", "US": "us", "NS": "ns"},
    **{"HOURLY": "h", "DAILY": "D", "WEEKLY": "W", "MONTHLY": "MS", "QUARTERLY": "QS", "YEARLY": "YS"},
}
_SIDELESS = ("M", "Q", "Y", "A", "MONTHLY", "QUARTERLY", "YEARLY")
_MONTHS_IN = {"M": 1, "Q": 3, "Y": 12}


@dataclass(frozen=True)
class Frequency:
    """The length of a step, in ticks or in months, and where pandas would put it."""

    step: int = 0
    months: int = 0
    unit: int = 1  # the week, quarter or year that has the anchor, in the same measure
    days: tuple[int, ...] = ()  # of the month
    weekmask: str | None = None
    anchor: int = 0  # the weekday, or the month from January as 0
    anchored: bool = False  # whether the user named the anchor
    sided: bool = True  # whether the user chose between the start and the end of the month
    open_runs: Runs | None = ()  # None leaves the opening times to the data
    holidays: tuple[int, ...] = ()  # of a custom business calendar, in days since 1970


def read_frequency(freq: object) -> Frequency:
    """Read a pandas alias, old or new, an offset or a timedelta."""
    parts = re.fullmatch(r"\s*(\d*)\s*([A-Za-z]+)(-\w+)?\s*", freq) if isinstance(freq, str) else None
    count, name, suffix = parts.groups("") if parts else ("", "", "")
    name = name if name == "ms" else name.upper()
    try:
        offset = to_offset(count + _SPELLINGS.get(name, name) + suffix.upper() if parts else freq)
        if offset.n < 1 or (offset.n > 10_000 and not isinstance(offset, offsets.Tick)):
            raise ValueError("the step is out of range")
        return _describe(offset, anchored=bool(suffix) or not parts, sided=name not in _SIDELESS)
    except (ValueError, TypeError, OverflowError, AttributeError, NotImplementedError) as error:
        raise DataError(
            f"freq={freq!r} is not a frequency that tsrnn knows. Use one such as '15min', 'h', 'D', 'B', 'W', "
            "'W-MON', 'MS', 'ME', 'QS' or 'YS', or leave it out."
        ) from error


def _describe(offset: pd.DateOffset, anchored: bool, sided: bool) -> Frequency:
    code = offset.rule_code.partition("-")[0]
    if code == "W":
        anchored = anchored and offset.weekday is not None
        return Frequency(offset.n * WEEK, unit=WEEK, anchor=offset.weekday or 0, anchored=anchored)
    holidays = tuple(offset.calendar.holidays.astype(int).tolist()) if code in ("C", "cbh") else ()
    if code == "B" and offset.n == 1:
        return Frequency(DAY, open_runs=MONDAY_TO_FRIDAY)
    if code == "C" and offset.n == 1:  # the alias alone does not name the open days
        return Frequency(DAY, open_runs=runs_of(offset.calendar.weekmask) if anchored else None, holidays=holidays)
    if code in ("bh", "cbh"):
        return Frequency(offset.n * HOUR, open_runs=None, holidays=holidays)
    if code in ("SMS", "SME") and offset.n == 1:
        return Frequency(months=1, days=(1, offset.day_of_month) if code == "SMS" else (offset.day_of_month, LAST_DAY))
    if code in ("WOM", "LWOM"):
        day = 7 * offset.week + 1 if code == "WOM" else LAST_DAY
        return Frequency(months=offset.n, days=(day,), weekmask=only_on(offset.weekday))
    if parts := re.fullmatch(r"(B?)([MQY])([SE])", code):
        month = getattr(offset, "startingMonth", None) or getattr(offset, "month", 1)
        return Frequency(
            months=offset.n * _MONTHS_IN[parts[2]],
            unit=_MONTHS_IN[parts[2]],
            days=(1 if parts[3] == "S" else LAST_DAY,),
            weekmask=WORKDAYS if parts[1] else None,
            anchor=month - 1,
            anchored=anchored and parts[2] != "M",
            sided=sided,
        )
    step = offset.n * DAY if isinstance(offset, offsets.Day) else offset.nanos // 1000
    if not 0 < step < 2**60:
        raise ValueError("the step is out of range")
    return Frequency(step)


def bin_calendar(times: Times, freq: object) -> Calendar:
    """The calendar whose spans are the periods of `freq`, named as `DataFrame.resample` names them."""
    index, wanted = as_index(times), read_frequency(freq)
    if len(index) == 0:
        raise DataError("The data has no rows with a time.")
    zone, first = zone_name(index.tz), index[[index.argmin()]]
    wall = wall_ticks(first)
    if wanted.months:
        month, cycle = int(month_number(wall)[0]), wanted.unit
        month += (wanted.anchor - month) % cycle if wanted.days[-1] >= 28 else -((month - wanted.anchor) % cycle)
        return Calendar(MonthGrid(wanted.months, month % wanted.months, wanted.days, 0, wanted.weekmask), zone)
    origin = int(wall[0]) // DAY * DAY - MONDAY
    if wanted.unit == WEEK:
        origin += int(wanted.anchor - weekday(wall)[0]) % 7 * DAY
    grid = EvenGrid(wanted.step, origin % wanted.step, wanted.open_runs or (), closing=wanted.unit == WEEK)
    if wanted.open_runs is None:
        grid = replace(grid, open_runs=find_open_runs(grid, grid.ticks(pd.unique(grid.floor(wall_ticks(index))))))
    if zone is None or grid.step > HOUR or grid.open_runs:
        return Calendar(grid, zone, holidays=wanted.holidays)
    offset = int(wall[0] - utc_ticks(first)[0])
    return Calendar(replace(grid, phase=(origin - offset) % grid.step), zone, elapsed=True)
