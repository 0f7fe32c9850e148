"""The columns that are always tried: those of what the user named, and the broad shapes of the calendar."""

from collections.abc import Iterator

import numpy as np

from tsrnn._data.calendar import Calendar
from tsrnn._forecast.effects.calendar import (
    AFTER,
    BEFORE,
    BY_HOUR,
    DAY_OFF,
    DAY_TYPES,
    EVENT_CELLS,
    MONTH_TURNS,
    ON_WEEKDAY,
    REACH,
    harmonics,
)
from tsrnn._forecast.effects.fitted import CALENDAR
from tsrnn._forecast.effects.regressors import Design, Regressor
from tsrnn._forecast.effects.sample import Block

TIME_OF_YEAR, HOLIDAYS = "time of year", "holidays"  # owners
YEARS_FOR_A_SEASON = 1.5  # with less, most of the year has been seen only once
NEARLY_A_YEAR = 270  # days
_CELLS = np.eye(EVENT_CELLS)
_NEAR = _CELLS[:, [BEFORE + REACH - 2, BEFORE + REACH - 1, AFTER, AFTER + 1]]
_WEEK = _CELLS[:, [*range(AFTER - 6, AFTER - 2), *range(AFTER + 2, AFTER + 6)]]  # from three to six days away
_ON_WEEKDAY, _DAY_OFF, _BY_HOUR = np.hsplit(_CELLS, [ON_WEEKDAY, DAY_OFF, BY_HOUR])[1:]
_YEAR_TURNS = np.arange(366) / 366


def _ramp(first: int, distances: np.ndarray, length: int) -> np.ndarray:
    return _CELLS[:, first : first + REACH] @ np.maximum(1 - distances / length, 0)


_RAMPS = np.column_stack(
    [_ramp(BEFORE, np.arange(REACH)[::-1], length) for length in (4, 8, 14, 21)]
    + [_ramp(AFTER, np.arange(REACH), length) for length in (4, 10)]
)


def given_blocks(design: Design) -> Iterator[Block]:
    yield from event_blocks(design)
    yield from holiday_blocks(design)
    yield from covariate_blocks(design)


def broad_blocks(design: Design, season: int) -> Iterator[Block]:
    yield from calendar_blocks(design, season)
    yield from surrounding_blocks(design)


def covariate_blocks(design: Design) -> Iterator[Block]:
    """A slope or a level for each category, hinges, and a slope on the other of the linear and logarithmic scales."""
    for encoder in design.influences.known:
        regressor = Regressor("covariate", encoder.name)
        cells, hinges = np.eye(design.influences.size(regressor)), encoder.width + len(encoder.knots)
        parts = {"slope": cells[:, : encoder.width], "hinges": cells[:, encoder.width : hinges]}
        if encoder.knots and (encoder.logged or encoder.lowest > 0):
            parts["other scale"] = cells[:, -1:]
        is_slow = bool(encoder.knots) and design.is_slow(regressor)
        for part, basis in parts.items():
            if basis.size:
                block = Block(encoder.name, regressor, basis, f"{part}: {encoder.name}", part == "slope", is_given=True)
                yield block._replace(is_slow=is_slow)


def event_blocks(design: Design) -> Iterator[Block]:
    """For each event: the day, the days beside it, ramps towards it and away from it, and its shape within the day."""
    for name in design.event_names() if design.influences.events is not None else ():
        regressor = Regressor("event", name)
        day = _ON_WEEKDAY.sum(1, keepdims=True)
        yield Block(name, regressor, day, f"day: {name}", varies=True, is_given=True, is_sudden=True)
        for part, basis in {"near": _NEAR, "ramps": _RAMPS, "hours": _BY_HOUR}.items():
            yield Block(name, regressor, basis, f"{part}: {name}", is_sudden=True)


def holiday_blocks(design: Design) -> Iterator[Block]:
    """What all holidays share, then each one's own day."""
    if not design.influences.country:
        return
    weekend, every = design.days.weekend[:, None], Regressor("every holiday")
    shared = {"workday": _DAY_OFF @ ~weekend, "weekend": _DAY_OFF @ weekend, "near": _NEAR, "hours": _BY_HOUR}
    for part, basis in shared.items():
        yield Block(HOLIDAYS, every, basis, f"{part} of holidays", True, is_given=part == "workday", is_sudden=True)
    yield Block(HOLIDAYS, every, _DAY_OFF, "weekday of holidays", is_sudden=True)
    yield Block(CALENDAR, Regressor("day type"), np.eye(len(DAY_TYPES)), "day type", varies=True, is_sudden=True)
    day = np.hstack([_ON_WEEKDAY.sum(1, keepdims=True), _ON_WEEKDAY @ ~weekend])
    for kind in ("holiday", "regional holiday"):
        for name in _holidays_seen(design, kind):
            yield Block(name, Regressor(kind, name), day, f"day of each {kind}", varies=True, is_sudden=True)


def surrounding_blocks(design: Design) -> Iterator[Block]:
    """The days around each holiday. Seen only once, they cannot be told from whatever else happened then."""
    for name in _holidays_seen(design, "holiday") if has_years(design) else ():
        parts = {"near": _NEAR, "ramps": _RAMPS} | ({"week": _WEEK} if 0.9 < design.days.step_days < 3.6 else {})
        for part, basis in parts.items():
            yield Block(name, Regressor("holiday", name), basis, f"{part} of each holiday", is_sudden=True)


def _holidays_seen(design: Design, kind: str) -> list[str]:
    """What one holiday did is of use only when it comes again, and a regional one must show twice that it counts."""
    if not design.influences.country:
        return []
    days = design.days
    covered = slice(days.first[0], days.first[-1] + days.counts[-1])
    times = (1 if kind == "holiday" else 2) if covered.stop - covered.start > NEARLY_A_YEAR else np.inf
    return [name for name, marked in design.marks(kind).items() if marked[covered].sum() >= times]


def calendar_blocks(design: Design, season: int) -> Iterator[Block]:
    """The course of the month and of the year, or for months and quarters the count of each weekday."""
    if not design.panel.calendar.dated:
        return
    step_days = design.panel.calendar.step_days
    if 27 < step_days < 100:  # a day is worth about a day, however odd one leap February was
        yield Block(CALENDAR, Regressor("weekday"), 7 * np.eye(7) - 1, "weekdays", True, widest=0.2)
        yield Block(CALENDAR, Regressor("step length"), np.eye(1), "length", True, widest=0.7)
    if step_days < 15 and len(design.steps) * step_days > 90:
        yield Block(CALENDAR, Regressor("place in month"), harmonics(MONTH_TURNS, 1, 3), "month", True)
    if has_years(design) and step_days > 0.9 and season * step_days < 300:
        yield from (block._replace(is_slow=True) for block in year_blocks())


def year_blocks() -> Iterator[Block]:
    for first, last in (1, 1), (2, 4), (5, 12), (13, 26):
        yield Block(TIME_OF_YEAR, Regressor("day of year"), harmonics(_YEAR_TURNS, first, last), f"year from {first}")


def fine_blocks(design: Design) -> Iterator[Block]:
    """Many small effects of single days. They come last, so that those that stand out have been found and named."""
    if not (design.panel.calendar.dated and 0.9 < design.panel.calendar.step_days < 3.6):
        return
    if len(design.steps) > 90:
        yield Block(CALENDAR, Regressor("day of month"), np.eye(31), "days of the month", True)
        yield Block(CALENDAR, Regressor("day from month end"), np.eye(31)[:, :3], "last days of the month", True)
    if has_years(design):
        distances = np.abs((np.arange(366)[:, None] - np.arange(0, 366, 3) + 183) % 366 - 183)
        yield Block(TIME_OF_YEAR, Regressor("day of year"), np.maximum(1 - distances / 4, 0), "days of the year")
        yield Block(
            TIME_OF_YEAR, Regressor("weekend of year"), harmonics(_YEAR_TURNS, 1, 4), "weekends of the year", True
        )


def is_yearly(calendar: Calendar, season: int) -> bool:
    """Whether the baseline's own season is the year."""
    return calendar.dated and season > 1 and 350 < season * calendar.step_days < 380


def season_blocks(season: int) -> Iterator[Block]:
    """The year, for a season that is one. Months and quarters have a phase each, and weeks drift through the dates."""
    if season > 24:
        yield from year_blocks()
        return
    for first, last in (1, 1), (2, season // 2):
        yield Block(
            TIME_OF_YEAR,
            Regressor("cycle", "", season),
            harmonics(np.arange(season) / season, first, last),
            f"year from {first}",
        )


def has_years(design: Design) -> bool:
    return len(design.steps) * design.panel.calendar.step_days >= 365 * YEARS_FOR_A_SEASON
