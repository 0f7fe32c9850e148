"""The two shapes of grid: steps of one length, and steps of whole months.

Both work on ticks: int64 microseconds since 1970, read from either a wall clock or UTC.
"""

from dataclasses import dataclass
from datetime import timezone, tzinfo
from functools import cached_property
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
MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
MONDAY_TO_FRIDAY = ((0, 5),)
WORKDAYS = "1111100"
LAST_DAY = 31
_UNITS = ((DAY, "D"), (HOUR, "h"), (MINUTE, "min"), (SECOND, "s"), (1000, "ms"), (1, "us"))

Runs = tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class EvenGrid:
    """Slots of one length, of which only some in each week may be open."""

    step: int
    phase: int  # from a Monday's midnight to the first slot
    open_runs: Runs = ()  # [first, stop) of the open slots of a week; none means always open
    closing: bool = False  # whether a step is named after its last day

    def __post_init__(self) -> None:
        if not (isinstance(self.step, int) and isinstance(self.phase, int) and 0 <= self.phase < self.step < 2**60):
            raise ValueError(f"A calendar cannot have step {self.step!r} and phase {self.phase!r}.")
        edges = [edge for first, stop in self.open_runs for edge in (first, stop)]
        ordered = all(isinstance(edge, int) for edge in edges) and edges == sorted(set(edges))
        if edges and not (ordered and can_close(self.step) and edges[0] >= 0 and edges[-1] <= WEEK // self.step):
            raise ValueError("The calendar's opening times do not fit in a week.")

    @cached_property
    def _open(self) -> Ints:
        return np.concatenate([np.arange(first, stop) for first, stop in self.open_runs])

    def floor(self, ticks: Ints) -> Ints:
        """The position of the last grid time at or before each tick."""
        slots = (ticks - (MONDAY + self.phase)) // self.step
        if not self.open_runs:
            return slots
        weeks, slots = np.divmod(slots, WEEK // self.step)
        return weeks * len(self._open) + np.searchsorted(self._open, slots, side="right") - 1

    def ticks(self, positions: Ints) -> Ints:
        if self.open_runs:
            weeks, ranks = np.divmod(positions, len(self._open))
            positions = weeks * (WEEK // self.step) + self._open[ranks]
        return positions * self.step + (MONDAY + self.phase)

    def spans(self, wall: Ints) -> tuple[Ints, Ints]:
        start = wall if self.step % DAY else wall // DAY * DAY
        if self.closing:
            start = start + (DAY - self.step)
        return start, start + self.step

    @property
    def step_days(self) -> float:
        return 7 / len(self._open) if self.open_runs else self.step / DAY

    @cached_property
    def seasons(self) -> tuple[int, ...]:
        if self.open_runs:
            per_day = set(np.bincount(self._open * self.step // DAY).tolist()) - {0}
            lengths = {len(self._open), *(per_day if len(per_day) == 1 else ())}
        elif self.step >= WEEK:
            lengths = {round(YEAR_DAYS * DAY / self.step)}
        else:
            cycles = (MINUTE, HOUR) if self.step <= SECOND else (HOUR, DAY) if self.step < MINUTE else (DAY, WEEK)
            lengths = {cycle // self.step for cycle in cycles if cycle % self.step == 0}
        return tuple(sorted(length for length in lengths if length > 1))

    @property
    def freq(self) -> str:
        if self.step % WEEK == 0:
            return _multiple(self.step // WEEK, f"W-{WEEKDAYS[self.phase // DAY % 7]}")
        if self.step == DAY and self.open_runs:
            return "B" if self.open_runs == MONDAY_TO_FRIDAY else "C"
        return next(_multiple(self.step // length, name) for length, name in _UNITS if self.step % length == 0)


@dataclass(frozen=True)
class MonthGrid:
    """One day in every few months, or two days in each.

    A day past the end of a month is its last. With a `weekmask`, the day moves to the nearest one allowed: back
    from the end of the month, forward from anywhere else. So the third Friday is the 15th with only Fridays allowed.
    """

    months: int
    phase: int  # the first month of the grid, counted from January 1970
    days: tuple[int, ...]
    time: int = 0  # of day
    weekmask: str | None = None

    def __post_init__(self) -> None:
        whole = all(isinstance(number, int) for number in (self.months, self.phase, self.time, *self.days))
        days = len(self.days) in (1, 2) and list(self.days) == sorted(set(self.days) & set(range(1, 32)))
        if not (whole and days and 0 <= self.phase < self.months <= 120_000 and 0 <= self.time < DAY):
            raise ValueError(f"{self} is not a possible calendar.")
        if self.weekmask not in (None, WORKDAYS, *map(only_on, range(7))):
            raise ValueError(f"{self.weekmask!r} is not a possible weekmask.")

    @property
    def closing(self) -> bool:
        return self.days[-1] >= 28

    def floor(self, ticks: Ints) -> Ints:
        """The position of the last grid time at or before each tick."""
        positions = ((month_number(ticks) - self.phase) // self.months + 1) * len(self.days) - 1
        for _ in self.days:
            positions -= self.ticks(positions) > ticks
        return positions

    def ticks(self, positions: Ints) -> Ints:
        periods, which = np.divmod(positions, len(self.days))
        months = periods * self.months + self.phase
        ticks = np.minimum(month_start(months) + np.take(self.days, which) * DAY, month_start(months + 1)) - DAY
        if self.weekmask:
            days = (ticks // DAY).view("datetime64[D]")
            days = np.busday_offset(days, 0, "backward" if self.closing else "forward", self.weekmask)
            ticks = days.view(np.int64) * DAY
        return ticks + self.time

    def spans(self, wall: Ints) -> tuple[Ints, Ints]:
        first = month_number(wall) - (self.months - 1 if self.closing else 0)
        start, end = month_start(first), month_start(first + self.months)
        if len(self.days) == 1:
            return start, end
        middle = start + (self.days[0] if self.closing else self.days[1] - 1) * DAY
        return np.where(wall < middle, start, middle), np.where(wall < middle, middle, end)

    @property
    def step_days(self) -> float:
        return YEAR_DAYS / 12 * self.months / len(self.days)

    @property
    def seasons(self) -> tuple[int, ...]:
        return (12 // self.months * len(self.days),) if self.months < 12 and 12 % self.months == 0 else ()

    @property
    def freq(self) -> str:
        side = "E" if self.closing else "S"
        if len(self.days) == 2:
            day = self.days[0 if self.closing else 1]
            return f"SM{side}" + ("" if day == 15 else f"-{day}")
        if self.weekmask and self.weekmask != WORKDAYS:
            week = "LWOM-" if self.closing else f"WOM-{self.days[0] // 7 + 1}"
            return _multiple(self.months, week + WEEKDAYS[self.weekmask.index("1")])
        business = "B" if self.weekmask else ""
        for length, letter in ((12, "Y"), (3, "Q")):
            if self.months % length == 0 and (length == 12 or self.months == 3):
                month = self.phase % length + (12 - length if self.closing else 0)
                return _multiple(self.months // length, f"{business}{letter}{side}-{MONTHS[month]}")
        return _multiple(self.months, f"{business}M{side}")


Grid = EvenGrid | MonthGrid


def can_close(step: int) -> bool:
    """Whether slots of this length recur at the same times each day, and a week of them is few enough to list."""
    return step >= SECOND and DAY % step == 0


def runs_of(is_open: NDArray[np.bool_]) -> Runs:
    """The runs of open slots; none if all are open."""
    edges = np.flatnonzero(np.diff(np.r_[False, is_open, False])).tolist()
    return () if is_open.all() else tuple(zip(edges[::2], edges[1::2], strict=True))


def only_on(weekday: int) -> str:
    """The weekmask that allows one weekday."""
    return f"{1 << 6 - weekday:07b}"


def _multiple(count: int, name: str) -> str:
    return name if count == 1 else f"{count}{name}"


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
