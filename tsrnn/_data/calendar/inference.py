"""Finds the calendar that a column of times lies on, or says why there is none."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tsrnn._data.calendar.candidates import (
    SAMPLE,
    Spacing,
    commonest,
    day_rules,
    even_calendars,
    half_month_rules,
    month_calendars,
    weekday_rules,
)
from tsrnn._data.calendar.frequency import Frequency, read_frequency
from tsrnn._data.calendar.grids import (
    DAY,
    HOUR,
    LAST_DAY,
    WEEK,
    YEAR_DAYS,
    EvenGrid,
    Ints,
    MonthGrid,
    Times,
    as_index,
    from_utc,
    show,
    utc_ticks,
    wall_ticks,
    zone_name,
)
from tsrnn._data.calendar.mapping import Calendar
from tsrnn._errors import DataError, Remedy, first_of

_NEARLY_ALL = 0.9  # a calendar that holds this share of the times is the right one, and the rest are strays
_WIDEST_USUAL_GAP = 14  # in steps; sparser times are events, not a series with holes
_ENOUGH_TO_CONTRADICT = 5  # distinct times
_RETAIL_WEEKS = ((4, 6), (12, 17), (52, 53))  # the shortest and longest month, quarter and year
_CLOCK_CHANGES = 0.6  # the largest share of gaps that span one: quarters do so half the time
_COARSER = 1.5  # times the step of a given freq; business days are 1.4 days, and do not contradict 'D'
_AGGREGATE = Remedy(
    "To gather the rows into periods, pass aggregate='sum' or 'mean' with a freq such as 'D', 'W' or 'MS'.", "aggregate"
)


def infer_calendar(
    times: Times, series: ArrayLike | None = None, freq: object = None, *, lenient: bool = False
) -> Calendar:
    """The calendar of `times`, which may be in any order and have gaps. `series` holds an integer code per row.

    A `freq` fixes the length of a step and leaves to the data what it does not say, such as the day of the month.
    Closed days and hours are looked for only without a `freq`, or with 'C' or 'bh'. If `lenient`, the calendar need
    not hold the times that `Calendar.strays` marks.
    """
    index = as_index(times)
    if len(index) == 0:
        raise DataError("The data has no rows with a time.")
    seen = _spacing(index, None if series is None else np.asarray(series), lenient)
    return _infer(seen) if freq is None else replace(_obey(seen, freq), holidays=read_frequency(freq).holidays)


def _spacing(index: pd.DatetimeIndex, series: Ints | None, lenient: bool) -> Spacing:
    zone, ticks = zone_name(index.tz), utc_ticks(index)
    distinct = ticks if (ticks[1:] > ticks[:-1]).all() else np.sort(pd.unique(ticks))
    earlier, later = _neighbours(ticks, series) if series is not None and series.any() else (ticks[:0], ticks[:0])
    if len(earlier) == 0:
        earlier, later = distinct[:-1][-SAMPLE:], distinct[1:][-SAMPLE:]
    gaps = wall_ticks(from_utc(later, zone)) - wall_ticks(from_utc(earlier, zone))
    index = from_utc(distinct, zone)
    return Spacing(index, zone, wall_ticks(index), np.where(gaps > 0, gaps, later - earlier), later - earlier, lenient)


def _neighbours(ticks: Ints, series: Ints) -> tuple[Ints, Ints]:
    """Pairs of successive times in one series, from a sample of whole series."""
    if len(ticks) > SAMPLE:
        chosen = np.zeros(series.max() + 1, bool)
        chosen[:: len(ticks) // SAMPLE] = True
        rows = np.flatnonzero(chosen[series])
        ticks, series = ticks[rows], series[rows]
    order = np.lexsort((ticks, series))
    ticks, series = ticks[order], series[order]
    pairs = np.flatnonzero((series[1:] == series[:-1]) & (ticks[1:] > ticks[:-1]))
    return ticks[pairs], ticks[pairs + 1]


def _infer(seen: Spacing) -> Calendar:
    if len(seen.gaps) == 0:
        raise DataError(
            f"Every row has the time {show(seen.index[0])}, which does not tell how long a step is. "
            "Give more history, or pass freq."
        )
    calendar, share = _best(seen, _usual_calendars(seen))
    if share == 1 and _is_dense(seen, calendar):
        return calendar
    _refuse_retail_periods(seen)
    _refuse_foreign_clock(seen)
    if _NEARLY_ALL <= share < 1:
        raise DataError(
            f"The times follow freq {calendar.freq!r}, except for {_strays(seen, calendar)}. "
            "Correct or drop those rows.",
            _AGGREGATE,
        )
    monthly = np.mean((seen.gaps >= 28 * DAY) & (seen.gaps <= 31 * DAY)) >= _NEARLY_ALL
    for step in () if monthly else _finest_steps(seen):
        finer, share = _best(seen, even_calendars(seen, step, None))
        if share == 1 and _is_dense(seen, finer) and _has_neighbours(seen, finer):
            return finer
    first = ", ".join(show(time) for time in seen.index[:4])
    raise DataError(
        f"The times do not lie on one regular calendar: they begin {first}. They may be orders or readings, or "
        "series that are dated on different days. If they are a series with many gaps, pass freq.",
        _AGGREGATE,
    )


def _refuse_retail_periods(seen: Spacing) -> None:
    """Gathering such periods into months would put two in some months and none in others."""
    weeks, days = np.divmod(seen.gaps, WEEK)
    for shortest, longest in _RETAIL_WEEKS if len(weeks) > 2 and not days.any() else ():
        usual = (weeks >= shortest) & (weeks <= longest)
        if usual.mean() >= _NEARLY_ALL and len(lengths := np.unique(weeks[usual])) > 1:
            raise DataError(
                f"The times are {' or '.join(map(str, lengths))} weeks apart, as on a 4-4-5 or 52-53-week calendar, "
                "which is not supported. Give weekly rows, or date each period by the calendar month that it stands "
                "for, or number the periods 1, 2, 3, ... and set season_length to the number in a year."
            )


def _refuse_foreign_clock(seen: Spacing) -> None:
    """Local midnights kept in UTC would pass for a shop that opens for two hours a day."""
    slip = (seen.gaps + HOUR) % DAY - HOUR
    if (
        seen.gaps.min() >= DAY - HOUR
        and np.isin(slip, (-HOUR, 0, HOUR)).all()
        and 0 < np.mean(slip != 0) < _CLOCK_CHANGES
    ):
        raise DataError(
            "The times are whole days apart, but move by an hour now and then, as local times do that were stored in "
            "UTC. Give local dates, or convert the times to their own zone, as with tz_convert('Europe/Paris')."
        )


def _usual_calendars(seen: Spacing) -> Iterator[Calendar]:
    """The calendars whose step is the commonest gap."""
    short = np.quantile(seen.gaps, 0.1, method="lower")
    months = np.rint(seen.gaps / (YEAR_DAYS / 12 * DAY)).astype(np.int64)
    monthly = short >= 25 * DAY
    steps = dict.fromkeys((commonest(months[months > 0]), int(np.gcd.reduce(months)))) if monthly else {}
    for count in steps:
        yield from month_calendars(seen, count, day_rules(seen))
    if 12 * DAY <= short <= 17 * DAY and (seen.gaps % WEEK).any():
        yield from month_calendars(seen, 1, half_month_rules())
    for step in dict.fromkeys((commonest(seen.gaps), commonest(seen.elapsed_gaps))):
        yield from even_calendars(seen, step, None)
    for count in steps:
        yield from month_calendars(seen, count, weekday_rules(seen))


def _finest_steps(seen: Spacing) -> list[int]:
    """The longest steps that divide every gap, on either clock."""
    return sorted({int(np.gcd.reduce(seen.gaps)), int(np.gcd.reduce(seen.elapsed_gaps))}, reverse=True)


def _best(seen: Spacing, calendars: Iterable[Calendar]) -> tuple[Calendar, float]:
    """The first calendar that holds every time, or else the one that holds most, with its share of them."""
    best, most = Calendar(None), -1.0
    for calendar in calendars:
        positions, on_grid = calendar.locate(seen.index)
        on_grid[1:] &= ~(on_grid[:-1] & (positions[1:] == positions[:-1]))  # an hour that the clock shows twice
        if seen.lenient and not on_grid.all():
            on_grid |= calendar.strays(seen.index)
        if (share := float(on_grid.mean())) > most:
            best, most = calendar, share
        if most == 1:
            break
    return best, most


def _steps_apart(seen: Spacing, calendar: Calendar) -> Ints:
    return np.diff(pd.unique(calendar.locate(seen.index[-SAMPLE:])[0]))


def _is_dense(seen: Spacing, calendar: Calendar) -> bool:
    return bool(np.quantile(_steps_apart(seen, calendar), 0.5, method="lower") <= _WIDEST_USUAL_GAP)


def _has_neighbours(seen: Spacing, calendar: Calendar) -> bool:
    return bool(_steps_apart(seen, calendar).min() == 1)


def _strays(seen: Spacing, calendar: Calendar) -> str:
    strays = seen.index[~calendar.locate(seen.index)[1]]
    if len(strays) == 0:
        return "an hour that a clock change repeats"
    return first_of([show(time) for time in strays[:3]], len(strays))


def _obey(seen: Spacing, freq: object) -> Calendar:
    """The calendar of a given `freq`, unless the times contradict it."""
    wanted = read_frequency(freq)
    calendar, share = _best(seen, _wanted_calendars(seen, wanted))
    fits = share == 1 and _has_anchor(calendar, wanted)
    if fits and (len(seen.index) < _ENOUGH_TO_CONTRADICT or _has_neighbours(seen, calendar)):
        return calendar
    try:
        found = _infer(seen)
    except DataError:
        if fits:
            return calendar
        fault = f"{_strays(seen, calendar)} cannot be placed" if share < 1 else f"they follow {calendar.freq!r}"
        raise DataError(f"freq={freq!r} contradicts the times: {fault}. Correct either.", _AGGREGATE) from None
    if fits and found.step_days < _COARSER * calendar.step_days:
        return calendar
    fault = f" ({_strays(seen, calendar)} cannot be placed)" if share < 1 else ""
    raise DataError(
        f"freq={freq!r} contradicts the times, which follow freq {found.freq!r}{fault}. Leave freq out.", _AGGREGATE
    )


def _wanted_calendars(seen: Spacing, wanted: Frequency) -> Iterator[Calendar]:
    if wanted.step:
        return even_calendars(seen, wanted.step, wanted.open_runs)
    rules = [(wanted.days, wanted.weekmask)]
    if len(wanted.days) == 2:
        rules += half_month_rules()
    elif wanted.weekmask is None:
        rules += day_rules(seen)
    return month_calendars(seen, wanted.months, rules)


def _has_anchor(calendar: Calendar, wanted: Frequency) -> bool:
    """Whether the weekday, month or side of the month that the user named is the data's."""
    grid = calendar.grid
    if isinstance(grid, EvenGrid):
        return not wanted.anchored or calendar.elapsed or grid.phase // DAY % 7 == wanted.anchor
    assert isinstance(grid, MonthGrid)
    if {grid.days, wanted.days} == {(1,), (LAST_DAY,)}:
        return not wanted.sided
    return not wanted.anchored or (grid.phase - wanted.anchor) % wanted.unit == 0
