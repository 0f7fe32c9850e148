"""The calendars that a set of times might lie on, likeliest first."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tsrnn._data.calendar.clock import DAY, HOUR, MONDAY, WEEK, Ints, month_number, month_start, utc_ticks, weekday
from tsrnn._data.calendar.grids import LAST_DAY, WORKDAYS, EvenGrid, MonthGrid, Runs, only_on
from tsrnn._data.calendar.mapping import Calendar
from tsrnn._data.calendar.opening import find_open_runs

SAMPLE = 100_000
_FRIDAY = 4

Rule = tuple[tuple[int, ...], str | None]  # days of the month, weekmask


@dataclass(frozen=True)
class Evidence:
    """What inference reads of the rows."""

    index: pd.DatetimeIndex  # the distinct times, in order
    zone: str | None
    wall: Ints  # the same on the local clock
    gaps: Ints  # between neighbours in one series, on the local clock
    elapsed_gaps: Ints  # the same in elapsed time


def commonest(values: Ints) -> int:
    """The most frequent value, and the least of them in a tie."""
    distinct, counts = np.unique(values[:: len(values) // SAMPLE + 1], return_counts=True)
    return int(distinct[counts.argmax()])


def even_calendars(seen: Evidence, step: int, open_runs: Runs | None) -> Iterator[Calendar]:
    """Grids with this step. As in pandas, hours count elapsed time and days follow the local clock, if both fit."""
    phase = commonest((seen.wall - MONDAY) % step)
    # A week named by a Friday, Saturday or Sunday is taken to end on it, and any other to start on it.
    grid = EvenGrid(step, phase, closing=step % WEEK == 0 and phase // DAY % 7 >= _FRIDAY)
    grid = replace(grid, open_runs=find_open_runs(grid, seen.wall) if open_runs is None else open_runs)
    local = Calendar(grid, seen.zone)
    if seen.zone is None:
        yield local
        return
    elapsed = Calendar(EvenGrid(step, commonest((utc_ticks(seen.index) - MONDAY) % step)), seen.zone, elapsed=True)
    if grid.open_runs:
        yield local
    if open_runs:
        return
    if step % DAY == 0:
        yield from (local, elapsed)
    else:
        yield from (elapsed, local) if step > HOUR else (elapsed,)


def month_calendars(seen: Evidence, months: int, rules: list[Rule]) -> Iterator[Calendar]:
    """Grids with this many months to a step, one for each rule."""
    phase, time = commonest(month_number(seen.wall) % months), commonest(seen.wall % DAY)
    for days, weekmask in rules:
        yield Calendar(MonthGrid(months, phase, days, time, weekmask), seen.zone)


def day_rules(seen: Evidence) -> list[Rule]:
    """Month ends, one day of the month, and the last or first business day."""
    days = _days_of_month(seen)
    plain = dict.fromkeys((LAST_DAY, commonest(days), int(days.max())))
    return [*(((day,), None) for day in plain), ((LAST_DAY,), WORKDAYS), ((1,), WORKDAYS)]


def weekday_rules(seen: Evidence) -> list[Rule]:
    """The last Friday of the month, the second Tuesday, and their like."""
    weekmask = only_on(commonest(weekday(seen.wall)))
    week = min(commonest((_days_of_month(seen) - 1) // 7), 3)
    return [((LAST_DAY,), weekmask), ((7 * week + 1,), weekmask)]


def half_month_rules() -> list[Rule]:
    return [((1, 15), None), ((1, 16), None), ((15, LAST_DAY), None)]


def _days_of_month(seen: Evidence) -> Ints:
    return (seen.wall - month_start(month_number(seen.wall))) // DAY + 1
