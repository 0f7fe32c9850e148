"""Holidays, events and the calendar as columns of a regression: a row per step of the time grid.

Each column is first a value per day, then averaged over the days that a step covers. So one definition serves
hourly, daily, weekly and monthly data.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from tsrnn._data.calendar import Calendar
from tsrnn._data.holidays import public_holidays, working_weekends
from tsrnn._data.panel import range_sums

BEFORE, AFTER = 21, 10  # days around a holiday or event that it can move
_OFFSETS = np.arange(-BEFORE, AFTER + 1)
_AROUND = np.column_stack(
    [offset == _OFFSETS for offset in (-2, -1, 1, 2)]
    + [np.where(_OFFSETS < 0, np.maximum(1 + (_OFFSETS + 1) / length, 0), 0) for length in (4, 8, 14, BEFORE)]
    + [np.where(_OFFSETS > 0, np.maximum(1 - (_OFFSETS - 1) / length, 0), 0) for length in (4, AFTER)]
)
CALENDAR = "calendar"


class Block(NamedTuple):
    """Columns whose coefficients share a prior."""

    owner: str  # whose effect they are, in an explanation
    kind: str
    columns: np.ndarray


@dataclass(frozen=True)
class Steps:
    """Consecutive steps of a calendar, as ranges of days."""

    days: np.ndarray  # datetime64[D], with a margin
    first: np.ndarray  # of each step, in `days`
    stop: np.ndarray
    time_of_day: np.ndarray  # 0 to 1
    step_days: float

    @classmethod
    def of(cls, calendar: Calendar, first: int, stop: int) -> "Steps":
        start, end = calendar.spans(np.arange(first, stop))
        first_days, last_days = start.astype("datetime64[D]"), (end - np.timedelta64(1, "s")).astype("datetime64[D]")
        days = np.arange(first_days[0] - AFTER - BEFORE, last_days[-1] + AFTER + BEFORE + 1)
        edges = (first_days - days[0]).astype(int), (last_days - days[0]).astype(int) + 1
        return cls(days, *edges, (start - first_days) / np.timedelta64(1, "D"), calendar.step_days)

    @property
    def weekdays(self) -> np.ndarray:
        return (self.days.astype(np.int64) + 3) % 7

    def average(self, by_day: np.ndarray) -> np.ndarray:
        """Summed in order within each step, so that a step's value does not depend on the range asked for."""
        return range_sums(by_day, self.first, self.stop) / (self.stop - self.first)[:, None]

    def marks(self, dates: np.ndarray) -> np.ndarray:
        return np.isin(self.days, dates.astype("datetime64[D]"))

    def around(self, marked: np.ndarray) -> np.ndarray:
        """The run-up and the aftermath of each run of marked days."""
        result, padded = np.zeros((len(self.days) + len(_OFFSETS), _AROUND.shape[1])), np.pad(marked, 1)
        for side, edges in (_OFFSETS < 0, marked & ~padded[:-2]), (_OFFSETS > 0, marked & ~padded[2:]):
            for day in np.flatnonzero(edges):
                result[day : day + len(_OFFSETS)] += _AROUND * side[:, None]
        return result[BEFORE : BEFORE + len(self.days)] * ~marked[:, None]


def _harmonics(turns: np.ndarray, count: int) -> np.ndarray:
    angles = 2 * np.pi * turns[:, None] * np.arange(1, count + 1)
    return np.hstack([np.cos(angles), np.sin(angles)])


def calendar_blocks(steps: Steps) -> Iterator[Block]:
    """The turn of the month for days and weeks; the count of each weekday for months and quarters."""
    if 0.9 < steps.step_days < 15:
        months = steps.days.astype("datetime64[M]")
        since, until = (
            (steps.days - months).astype(int),
            ((months + 1).astype("datetime64[D]") - steps.days).astype(int),
        )
        yield Block(CALENDAR, "month", steps.average(_harmonics(since / (since + until), 3)))
        yield Block(CALENDAR, "turn", steps.average(np.column_stack([since == 0, since == 1, until == 1, until == 2])))
    elif 27 < steps.step_days < 100:
        shares = steps.average(steps.weekdays[:, None] == np.arange(7)) - 1 / 7
        yield Block(CALENDAR, "weekdays", 7 * shares)
        yield Block(CALENDAR, "length", ((steps.stop - steps.first) / steps.step_days - 1)[:, None])


def event_blocks(steps: Steps, events: pd.DataFrame, is_holiday: bool = False) -> Iterator[Block]:
    """For each name: the day itself and the days around it. Holidays also get the columns that they all share."""
    dates, names, weekend = events["date"].to_numpy(), events["event"].to_numpy(), steps.weekdays[:, None] >= 5
    for name in sorted(set(names)):
        marked = steps.marks(dates[names == name])
        day, around = steps.average(marked[:, None]), steps.average(steps.around(marked))
        label = "holiday" if is_holiday else "event"
        yield Block(name, f"{label} day", day)
        yield Block(name, f"{label} around", around)
        if is_holiday:
            on_weekend = steps.average(marked[:, None] & weekend)
            by_hour = day * _harmonics(steps.time_of_day, 3 * (steps.step_days < 0.9))
            yield Block(name, "shared day", np.hstack([day - on_weekend, on_weekend]))
            yield Block(name, "shared around", np.hstack([around[:, :4], by_hour]))


def holiday_blocks(steps: Steps, country: str) -> Iterator[Block]:
    years = (steps.days[[0, -1]].astype("datetime64[Y]").astype(int) + 1970).tolist()
    yield from event_blocks(steps, public_holidays(country, *years), is_holiday=True)
    worked = steps.marks(working_weekends(country, *years).to_numpy())
    yield Block(CALENDAR, "worked weekend", steps.average(worked[:, None]))
