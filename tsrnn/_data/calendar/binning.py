"""Gathers arbitrary times, such as those of orders, into the periods of a frequency."""

from dataclasses import replace

import pandas as pd

from tsrnn._data.calendar.clock import (
    DAY,
    HOUR,
    MONDAY,
    WEEK,
    Times,
    as_index,
    month_number,
    utc_ticks,
    wall_ticks,
    weekday,
    zone_name,
)
from tsrnn._data.calendar.frequency import read_frequency
from tsrnn._data.calendar.grids import EvenGrid, MonthGrid
from tsrnn._data.calendar.mapping import Calendar
from tsrnn._data.calendar.opening import find_open_runs
from tsrnn._errors import DataError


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
        return Calendar(grid, zone)
    offset = int(wall[0] - utc_ticks(first)[0])
    return Calendar(replace(grid, phase=(origin - offset) % grid.step), zone, elapsed=True)


def bin_times(times: Times, freq: object) -> pd.DatetimeIndex:
    """The name of the period that holds each time. `freq` is a frequency, or a calendar to go on filling."""
    index = as_index(times)
    calendar = freq if isinstance(freq, Calendar) else bin_calendar(index, freq)
    return calendar.times(calendar.periods(index))
