"""The user's time column, to grid positions and back in its own dtype."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Any

import numpy as np
import pandas as pd

from tsrnn._data.calendar import Calendar, bin_calendar, infer_calendar
from tsrnn._data.calendar.grids import show
from tsrnn._data.dates import numbers_are_dates, parse_dates, refuse_short_dates
from tsrnn._errors import ROWS, DataError

_FIRST_YEAR = 1700  # under a freq, smaller numbers are not years


@dataclass(frozen=True, eq=False)
class Clock:
    """A calendar, and how the user writes its times. Where they are whole numbers, position p is `zero + p * step`."""

    calendar: Calendar
    dtype: Any = None  # of the time column in results; object stands for datetime.date
    binned: bool = False  # whether any time stands for the period that holds it
    zero: int = 0
    step: int = 1
    example: str | None = None  # a date as the user spelled it, which shows the order of day and month

    def read(self, column: pd.Series) -> pd.Index:
        """The times in a later table, read as those of the first were."""
        if self.example and column.dtype.kind == "O":
            with suppress(DataError):
                return read_times(pd.concat([column.astype(object), pd.Series([self.example])]))[:-1]
        return read_times(column, dated=True) if self.calendar.dated else _read_steps(column)

    def positions(self, times: pd.Index) -> np.ndarray:
        if not self.calendar.dated:
            positions, off = np.divmod(times.to_numpy(np.int64) - self.zero, self.step)
            if off.any():
                raise DataError(f"The time {times[np.argmax(off > 0)]} is off the grid, whose step is {self.step}.")
            return positions
        return self.calendar.periods(times) if self.binned else self.calendar.positions(times)

    def place(self, times: pd.Index, lenient: bool) -> tuple[np.ndarray, np.ndarray]:
        """Positions, and the numbers of the stray rows on closed days or hours. A stray gets the step before it."""
        try:
            return self.positions(times), np.empty(0, np.int64)
        except DataError:
            if not lenient or not (strays := self.calendar.strays(times)).any():
                raise
        positions = self.calendar.periods(times)
        positions[~strays] = self.positions(times[~strays])
        return positions, np.flatnonzero(strays)

    def times(self, positions: np.ndarray) -> pd.Index:
        return self.calendar.times(positions) if self.calendar.dated else pd.Index(self.zero + positions * self.step)

    def labels(self, positions: np.ndarray) -> Any:
        """The times at `positions`, as an array of the user's dtype."""
        times = self.times(positions)
        if self.dtype is None or times.dtype == self.dtype:
            return times.array
        if isinstance(self.dtype, pd.PeriodDtype):
            return times.to_period(self.dtype.freq).array
        if self.dtype == np.dtype(object):
            return times.date
        with suppress(pd.errors.OutOfBoundsDatetime):  # nanoseconds end in 2262
            return times.astype(self.dtype).array
        return times.array

    def show(self, position: int) -> str:
        """A time for a message."""
        time = self.times(np.array([position], dtype=np.int64))[0]
        return show(time) if self.calendar.dated else str(time)

    def writing_like(self, column: pd.Series, times: pd.Index) -> Clock:
        """The same grid, giving results in the dtype of `column`."""
        if self.calendar.zone and times.tz is None:  # local times, one of which may come twice
            return self
        return replace(self, dtype=_result_dtype(column, times, self.calendar, self.binned))


def read_times(column: pd.Series, dated: bool = False) -> pd.Index:
    """A DatetimeIndex, or an integer Index where the column numbers its steps and need not be `dated`."""
    if column.dtype.kind in "iuf" and not dated and not column.hasnans and not numbers_are_dates(column):
        return _read_steps(column)
    times = column if column.dtype.kind in "iuf" and column.hasnans else parse_dates(column)
    if len(blank := np.flatnonzero(times.isna().to_numpy())):
        raise DataError(
            f"The time column {column.name!r} is blank in {len(blank):,} of {len(column):,} rows, first in {ROWS}. "
            "Fill in the times, or drop those rows.",
            rows=[blank[0]],
        )
    return pd.DatetimeIndex(times)


def infer_clock(
    column: pd.Series, series: np.ndarray, freq: Any, aggregate: bool, lenient: bool
) -> tuple[Clock, pd.Index]:
    """The clock of a time column, and the times in it."""
    times = read_times(column)
    if not isinstance(times, pd.DatetimeIndex):
        if freq is None:
            zero = int(times.min())
            step = int(np.gcd.reduce(pd.unique(times.to_numpy()) - zero)) or 1
            refuse_short_dates(column.name, pd.unique(times.to_numpy()), step)
            return Clock(Calendar(None), zero=zero, step=step), times
        if times.min() < _FIRST_YEAR:
            raise DataError(f"freq needs dates, and column {column.name!r} holds plain numbers. Leave freq out.")
        times = read_times(column, dated=True)
    binned = aggregate and freq is not None
    calendar = bin_calendar(times, freq) if binned else infer_calendar(times, series, freq, lenient=lenient)
    return Clock(calendar, binned=binned, example=_example(column, times)).writing_like(column, times), times


def _read_steps(column: pd.Series) -> pd.Index:
    if column.dtype.kind not in "iuf":
        raise DataError(f"Column {column.name!r} must number its steps, as the data of the fit did.")
    counts = column.to_numpy(np.float64)
    if not (np.abs(counts) < 2.0**62).all() or (counts % 1).any():
        raise DataError(f"The time column {column.name!r} must hold dates, or a whole number in every row.")
    return pd.Index(column.to_numpy(np.int64))


def _result_dtype(column: pd.Series, times: pd.Index, calendar: Calendar, binned: bool) -> Any:
    if not calendar.dated:
        return None
    if isinstance(column.dtype, pd.PeriodDtype):
        return times.dtype if binned else column.dtype
    if column.dtype.kind == "M":
        return column.dtype
    first = column.iloc[0]
    plain_dates = isinstance(first, date) and not isinstance(first, datetime) and calendar.step_days >= 1
    return np.dtype(object) if plain_dates else times.dtype


def _example(column: pd.Series, times: pd.DatetimeIndex) -> str | None:
    first = column.iloc[0]
    if not isinstance(first, str) or first[:4].isdigit():
        return None
    telling = np.flatnonzero(times.day > 12)
    return str(column.iloc[telling[0]]) if len(telling) else None
