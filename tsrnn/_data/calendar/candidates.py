"""The calendars that a set of times might lie on, likeliest first, with their closed days and hours."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsrnn._data.calendar.grids import (
    DAY,
    HOUR,
    LAST_DAY,
    MONDAY,
    WEEK,
    WORKDAYS,
    EvenGrid,
    Ints,
    MonthGrid,
    Runs,
    can_close,
    month_number,
    month_start,
    only_on,
    runs_of,
    utc_ticks,
    weekday,
)
from tsrnn._data.calendar.mapping import STRAY_SHARE, Calendar

SAMPLE = 100_000  # times or gaps, which are plenty to tell the commonest
_FRIDAY = 4
_FEWEST_WEEKS = 10  # among which a single row in a slot is a stray
_LATELY = 8  # weeks, in which two rows in a slot show that it has opened
_CHANCE = 0.01  # of taking random gaps for a closure

Rule = tuple[tuple[int, ...], str | None]  # days of the month, weekmask


@dataclass(frozen=True)
class Spacing:
    """The times of the rows and the gaps between them, from which a calendar is inferred."""

    index: pd.DatetimeIndex  # the distinct times, in order
    zone: str | None
    wall: Ints  # the same on the local clock
    gaps: Ints  # between neighbours in one series, on the local clock
    elapsed_gaps: Ints  # the same in elapsed time
    lenient: bool  # whether a few times may lie on closed days or hours


def commonest(values: Ints) -> int:
    """The most frequent value, and the least of them in a tie."""
    distinct, counts = np.unique(values[:: len(values) // SAMPLE + 1], return_counts=True)
    return int(distinct[counts.argmax()])


def even_calendars(seen: Spacing, step: int, open_runs: Runs | None) -> Iterator[Calendar]:
    """Grids with this step. As in pandas, hours count elapsed time and days follow the local clock, if both fit."""
    phase = commonest((seen.wall - MONDAY) % step)
    # A week named by a Friday, Saturday or Sunday is taken to end on it, and any other to start on it.
    grid = EvenGrid(step, phase, closing=step % WEEK == 0 and phase // DAY % 7 >= _FRIDAY)
    if seen.lenient and open_runs is None and (runs := find_open_runs(grid, seen.wall, strays=True)):
        yield Calendar(replace(grid, open_runs=runs), seen.zone)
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


def month_calendars(seen: Spacing, months: int, rules: list[Rule]) -> Iterator[Calendar]:
    """Grids with this many months to a step, one for each rule."""
    phase, time = commonest(month_number(seen.wall) % months), commonest(seen.wall % DAY)
    for days, weekmask in rules:
        yield Calendar(MonthGrid(months, phase, days, time, weekmask), seen.zone)


def day_rules(seen: Spacing) -> list[Rule]:
    """Month ends, one day of the month, and the last or first business day."""
    days = _days_of_month(seen)
    plain = dict.fromkeys((LAST_DAY, commonest(days), int(days.max())))
    return [*(((day,), None) for day in plain), ((LAST_DAY,), WORKDAYS), ((1,), WORKDAYS)]


def weekday_rules(seen: Spacing) -> list[Rule]:
    """The last Friday of the month, the second Tuesday, and their like."""
    weekmask = only_on(commonest(weekday(seen.wall)))
    week = min(commonest((_days_of_month(seen) - 1) // 7), 3)
    return [((LAST_DAY,), weekmask), ((7 * week + 1,), weekmask)]


def half_month_rules() -> list[Rule]:
    return [((1, 15), None), ((1, 16), None), ((15, LAST_DAY), None)]


def _days_of_month(seen: Spacing) -> Ints:
    return (seen.wall - month_start(month_number(seen.wall))) // DAY + 1


def find_open_runs(grid: EvenGrid, wall: Ints, *, strays: bool = False) -> Runs:
    """The slots of the week that are open, given the distinct times seen. None are listed if all are open.

    With `strays`, a slot is closed even if a row falls in it very seldom, unless it has lately begun to have rows.
    """
    if not can_close(grid.step):
        return ()
    per_week, per_day = WEEK // grid.step, DAY // grid.step
    slots = grid.floor(wall)
    first, last = slots.min(), slots.max()
    if len(slots) > last - first:
        return ()
    week = np.arange(per_week)
    seen = np.bincount(slots % per_week, minlength=per_week)
    due = (last - week) // per_week - (first - 1 - week) // per_week
    if strays:
        lately = np.bincount(slots[slots > last - _LATELY * per_week] % per_week, minlength=per_week)
        rare = (seen > 0) & (seen <= np.maximum(STRAY_SHARE * due, due >= _FEWEST_WEEKS)) & (lately < 2)
        if not rare.any():
            return ()
        seen[rare] = 0
    closed = np.zeros(per_week, bool)
    # A time of day, a whole weekday, a time on one weekday: each must have come round twice.
    for groups, size in ((week % per_day, 1), (week // per_day, per_day), (week, 1)):
        closed |= _never_seen(groups, seen, due * ~closed) & (_count(groups, due) >= 2 * size)[groups]
    weekend = week // per_day >= 5
    if not seen[weekend].any() and due[weekend].all() and (seen == due)[~closed & ~weekend].all():
        closed |= weekend  # one weekend is proof enough when nothing else is missing
    return runs_of(~closed)


def _never_seen(groups: Ints, seen: Ints, due: Ints) -> NDArray[np.bool_]:
    """The slots of those groups that lack every row, where that is too many to be chance."""
    seen, due = _count(groups, seen), _count(groups, due)
    present = seen > 0
    # Each group was picked for having one row, so only its further rows tell how often a row is missing.
    missing_rate = (due - seen)[present].sum() / max((due - 1)[present].sum(), 1)
    return (~present & (min(missing_rate, 1.0) ** due * np.count_nonzero(due) < _CHANCE))[groups]


def _count(groups: Ints, counts: Ints) -> Ints:
    return np.bincount(groups, counts).astype(np.int64)
