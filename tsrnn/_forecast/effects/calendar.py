"""The calendar as regressors: each way of numbering the days, and the days around each holiday or event.

A regressor is first a row of cells for each day, then averaged over the days that a step covers. So one definition
serves hourly, daily, weekly and monthly data.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from tsrnn._data.calendar import Calendar
from tsrnn._data.holidays import public_holidays, regional_holidays, weekend_of, working_weekends
from tsrnn._data.panel import offsets_of, ranges

REACH = 62  # days before and after a holiday or event that it can move
DAY_HARMONICS = 4  # of a holiday's own shape within the day
# The cells of a holiday or event. A day counts once under its weekday, and once more as its share of a day off,
# which holidays on one date divide.
BEFORE, AFTER, ON_WEEKDAY, DAY_OFF, BY_HOUR, EVENT_CELLS = np.cumsum([0, REACH, REACH, 7, 7, 2 * DAY_HARMONICS])
DAY_TYPES = ("worked weekend", "bridge day", "long weekend", "eve of a long weekend")
_DAY = np.timedelta64(1, "D")
_MONTH_STARTS = np.cumsum([0, 31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30])  # in a leap year
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_ORDINALS = ("first", "second", "third", "fourth", "fifth")


def harmonics(turns: np.ndarray, first: int, last: int) -> np.ndarray:
    """The cosines, then the sines."""
    angles = 2 * np.pi * turns[:, None] * np.arange(first, last + 1)
    return np.hstack([np.cos(angles), np.sin(angles)])


@dataclass(frozen=True, eq=False)
class Days:
    """The days under consecutive steps of a calendar, with a margin of whole months."""

    dates: np.ndarray  # datetime64[D]
    first: np.ndarray  # of each step, in `dates`
    counts: np.ndarray
    time_of_day: np.ndarray  # of each step, from 0 to 1
    step_days: float
    country: str | None

    @classmethod
    def of(cls, calendar: Calendar, first: int, stop: int, country: str | None) -> Days:
        start, end = calendar.spans(np.arange(first, stop))
        firsts = start.astype("datetime64[D]")
        lasts = (end - np.timedelta64(1, "s")).astype("datetime64[D]")
        months = np.array([firsts[0] - REACH * _DAY, lasts[-1] + (REACH + 31) * _DAY], "datetime64[M]")
        dates = np.arange(*months.astype("datetime64[D]"))
        time_of_day = (start - firsts) / np.timedelta64(1, "D")
        places, counts = (firsts - dates[0]).astype(int), (lasts - firsts).astype(int) + 1
        return cls(dates, places, counts, time_of_day, calendar.step_days, country)

    @cached_property
    def averaging(self) -> csr_array:
        """(steps, days)"""
        entries = np.repeat(1 / self.counts, self.counts), ranges(self.first, self.counts), offsets_of(self.counts)
        return csr_array(entries, shape=(len(self.first), len(self.dates)))

    @cached_property
    def weekday(self) -> np.ndarray:
        return (self.dates.astype(np.int64) + 3) % 7

    @cached_property
    def month(self) -> np.ndarray:
        return self.dates.astype("datetime64[M]")

    @cached_property
    def since(self) -> np.ndarray:
        """Days since the first of the month."""
        return (self.dates - self.month).astype(int)

    @cached_property
    def until(self) -> np.ndarray:
        """Days until the last of the month."""
        return ((self.month + np.timedelta64(1, "M")).astype("datetime64[D]") - self.dates).astype(int) - 1

    @cached_property
    def of_year(self) -> np.ndarray:
        return _MONTH_STARTS[self.month.astype(int) % 12] + self.since

    @cached_property
    def weekend(self) -> np.ndarray:
        """(7,) whether each weekday is off."""
        return np.isin(np.arange(7), weekend_of(self.country) if self.country else (5, 6))

    @cached_property
    def holidays(self) -> dict[str, np.ndarray]:
        return self.marks(public_holidays(self.country, *self._years)) if self.country else {}

    @cached_property
    def regional_holidays(self) -> dict[str, np.ndarray]:
        return self.marks(regional_holidays(self.country, *self._years)) if self.country else {}

    @cached_property
    def holiday_count(self) -> np.ndarray:
        return sum(self.holidays.values(), np.zeros(len(self.dates), int))

    @cached_property
    def worked_weekend(self) -> np.ndarray:
        worked = working_weekends(self.country, *self._years).to_numpy() if self.country else self.dates[:0]
        return np.isin(self.dates, worked.astype("datetime64[D]"))

    @cached_property
    def working(self) -> np.ndarray:
        return self.worked_weekend | ~(self.weekend[self.weekday] | (self.holiday_count > 0))

    @property
    def _years(self) -> list[int]:
        return list((self.dates[[0, -1]].astype("datetime64[Y]").astype(int) + 1970).tolist())

    def marks(self, events: pd.DataFrame) -> dict[str, np.ndarray]:
        """For each name, whether each day is one of its dates."""
        places = (events["date"].to_numpy().astype("datetime64[D]") - self.dates[0]).astype(int)
        inside = (places >= 0) & (places < len(self.dates))
        names, codes = np.unique(events["event"].to_numpy()[inside], return_inverse=True)
        marked = np.zeros((len(names), len(self.dates)), bool)
        marked[codes, places[inside]] = True
        return dict(zip(names, marked, strict=True))

    def working_rank(self, backwards: bool) -> np.ndarray:
        """Each working day's place among those of its month, and -1 for the others."""
        total, days = np.append(0, np.cumsum(self.working)), np.arange(len(self.dates))
        rank = total[days + self.until + 1] - total[days + 1] if backwards else total[days] - total[days - self.since]
        return np.where(self.working, rank, -1)

    def nearest_working(self, backwards: bool) -> np.ndarray:
        """For each day, the working day on or before it, or on or after it."""
        days, working = np.arange(len(self.dates)), np.flatnonzero(self.working)
        places = np.searchsorted(working, days, "right") - 1 if backwards else np.searchsorted(working, days)
        return working.take(places, mode="clip")

    def day_types(self) -> np.ndarray:
        """Each day's place in DAY_TYPES, or -1."""
        off, weekend = ~self.working, self.weekend[self.weekday]
        run = np.cumsum(off != np.roll(off, 1))
        long = off & (np.bincount(run)[run] > self.weekend.sum())
        bridge = self.working & np.roll(off, 1) & np.roll(off, -1)
        kinds = self.worked_weekend, bridge, long & weekend & (self.holiday_count == 0), ~off & np.roll(long, -1)
        return np.select(kinds, range(len(DAY_TYPES)), -1)

    def event_cells(self, marked: np.ndarray) -> Cells:
        """The cells of a holiday or event. The days before and after count from the ends of each run of its days."""
        padded, offsets, on = np.pad(marked, 1), np.arange(REACH), np.flatnonzero(marked)
        before = np.flatnonzero(marked & ~padded[:-2])[:, None] + (offsets - REACH)
        after = np.flatnonzero(marked & ~padded[2:])[:, None] + (offsets + 1)
        days = np.concatenate([before.ravel(), after.ravel()])
        cells = np.concatenate([np.tile(BEFORE + offsets, len(before)), np.tile(AFTER + offsets, len(after))])
        kept = (days >= 0) & (days < len(marked)) & ~marked.take(days, mode="clip")
        return Cells(
            np.concatenate([days[kept], on, on]),
            np.concatenate([cells[kept], ON_WEEKDAY + self.weekday[on], DAY_OFF + self.weekday[on]]),
            np.concatenate([np.ones(kept.sum() + len(on)), 1 / np.maximum(self.holiday_count[on], 1)]),
        )


class Cells(NamedTuple):
    """The entries of a sparse matrix (days, cells)."""

    days: np.ndarray
    cells: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, cells: np.ndarray, days: np.ndarray | None = None) -> Cells:
        """One cell for each day, or -1 for none. `days` moves each to another day."""
        kept = np.flatnonzero(cells >= 0)
        return cls(kept if days is None else days[kept], cells[kept], np.ones(len(kept)))


class Numbering(NamedTuple):
    """A way to give each day a cell."""

    size: int
    cells: Callable[[Days], Cells]
    name: Callable[[int], str] | None = None  # of a cell, if cells are searched for ones that stand out
    runs: Sequence[int] = (1,)  # the numbers of neighbouring cells that may stand out together
    period_days: float = 30.4
    share: float = 1.0  # of its periods in which a cell comes
    custom: Callable[[int], float] = lambda cell: 0.0  # how usual a run from that cell is, which settles ties


def _date(cell: int) -> str:
    day = pd.Timestamp(2000, 1, 1) + pd.Timedelta(days=cell)
    return f"{day.day} {day.month_name()}"


def _custom(cell: int) -> float:
    """Yearly days are mostly the nth or last such weekday of a month, or Black Friday or Cyber Monday."""
    weekday, date = divmod(cell, 366)
    month = np.searchsorted(_MONTH_STARTS, date, "right") - 1
    day = date - _MONTH_STARTS[month] + 1
    if (_WEEKDAYS[weekday], month + 1, day) in {("Friday", 11, 23), ("Monday", 11, 26)}:
        return 2.0
    return float(day % 7 == 1 or date + 7 in {*_MONTH_STARTS, 366})


def _nth_weekday(cell: int) -> str:
    return f"{_ORDINALS[cell // 7 % 5]} {_WEEKDAYS[cell % 7]}"


def _day_of_quarter(cell: int) -> str:
    return f"day {cell % 31 + 1} of the quarter's {_ORDINALS[cell // 31]} month"


def _from_end(what: str, period: str = "month") -> Callable[[int], str]:
    return lambda cell: f"{what} {cell + 1} from the end of the {period}" if cell else f"last {what} of the {period}"


NUMBERINGS = {
    "day of month": Numbering(31, lambda d: Cells.of(d.since), lambda c: f"day {c + 1} of the month", range(1, 13)),
    "day from month end": Numbering(31, lambda d: Cells.of(d.until), _from_end("day"), range(1, 8)),
    "working day": Numbering(
        31, lambda d: Cells.of(d.working_rank(False)), lambda c: f"working day {c + 1} of the month", range(1, 6)
    ),
    "working day from month end": Numbering(
        31, lambda d: Cells.of(d.working_rank(True)), _from_end("working day"), range(1, 6)
    ),
    "day of month or working day before": Numbering(
        31, lambda d: Cells.of(d.since, d.nearest_working(True)), lambda c: f"day {c + 1} or the working day before"
    ),
    "day of month or working day after": Numbering(
        31, lambda d: Cells.of(d.since, d.nearest_working(False)), lambda c: f"day {c + 1} or the working day after"
    ),
    "nth weekday": Numbering(
        35, lambda d: Cells.of(d.since // 7 * 7 + d.weekday), lambda c: f"{_nth_weekday(c)} of the month"
    ),
    "last weekday": Numbering(
        7, lambda d: Cells.of(np.where(d.until < 7, d.weekday, -1)), lambda c: f"last {_WEEKDAYS[c]} of the month"
    ),
    "day of quarter": Numbering(
        93, lambda d: Cells.of(d.month.astype(int) % 3 * 31 + d.since), _day_of_quarter, range(1, 15), 91.3
    ),
    "day from quarter end": Numbering(
        31,
        lambda d: Cells.of(np.where(d.month.astype(int) % 3 == 2, d.until, -1)),
        _from_end("day", "quarter"),
        range(1, 15),
        91.3,
    ),
    "day of year": Numbering(366, lambda d: Cells.of(d.of_year), _date, range(1, 184), 365.25),
    # A run of seven dates holds one such weekday, as Black Friday is the Friday from 23 to 29 November.
    "weekday of year": Numbering(
        7 * 366,
        lambda d: Cells.of(d.weekday * 366 + d.of_year),
        lambda c: f"{_date(c % 366)} ({_WEEKDAYS[c // 366]}s)",
        (7, 14, 30, 61, 92, 122),
        365.25,
        share=1 / 7,
        custom=_custom,
    ),
    "weekend of year": Numbering(366, lambda d: Cells.of(np.where(d.weekend[d.weekday], d.of_year, -1))),
    "place in month": Numbering(4 * 31, lambda d: Cells.of((d.since + d.until - 27) * 31 + d.since)),
    "weekday": Numbering(7, lambda d: Cells.of(d.weekday)),
    "day type": Numbering(len(DAY_TYPES), lambda d: Cells.of(d.day_types())),
}
MONTH_TURNS = (np.arange(31) / np.arange(28, 32)[:, None]).ravel()  # how far through its month each "place" is
