"""The calendar: a grid, read on the clock of a time zone."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from tsrnn._data.calendar.grids import (
    DAY,
    YEAR_DAYS,
    EvenGrid,
    Grid,
    Ints,
    MonthGrid,
    Times,
    as_index,
    from_utc,
    from_wall,
    show,
    utc_ticks,
    wall_ticks,
)
from tsrnn._errors import DataError, Remedy

_MANY = 4096  # from here on, it pays to convert each distinct time once
STRAY_SHARE = 0.02  # of the times, that may lie on closed days or hours: one Saturday in ten weeks
_UNDATED_HORIZON = 10
_LAST_YEAR, _LAST_ZONED_YEAR = 250_000, 9_999  # that ticks can count, and that time zones know


@dataclass(frozen=True)
class Calendar:
    """Maps times to consecutive whole numbers, their positions, and back. Without a grid, rows have no dates."""

    grid: Grid | None
    zone: str | None = None
    elapsed: bool = False  # steps keep their length across a clock change, not their time of day
    holidays: tuple[int, ...] = ()  # days since 1970. They keep their steps, and so the week its length, but no values

    @property
    def dated(self) -> bool:
        return self.grid is not None

    @property
    def freq(self) -> str | None:
        """The nearest pandas alias. It does not tell the day of the month or the opening times."""
        return self.grid.freq if self.grid else None

    @property
    def step_days(self) -> float:
        """The mean length of a step, closed times included. An undated row counts as a day."""
        return self.grid.step_days if self.grid else 1.0

    @property
    def steps_per_year(self) -> float:
        return YEAR_DAYS / self.step_days

    @property
    def seasons(self) -> tuple[int, ...]:
        """The usual cycles in whole steps, shortest first."""
        return self.grid.seasons if self.grid else ()

    @property
    def default_horizon(self) -> int:
        """A day of hours or minutes, four weeks of days, a quarter of weeks, a year of months, at least three steps."""
        if self.grid is None:
            return _UNDATED_HORIZON
        if isinstance(self.grid, EvenGrid) and self.grid.step < DAY:
            steps = self.seasons[0] if self.seasons else round(1 / self.step_days)
            return min(max(steps, 3), 1440)
        days = 28 if self.step_days < 7 or self.freq == "C" else 91 if self.step_days < 15 else YEAR_DAYS
        return max(round(days / self.step_days), 3)

    def positions(self, times: Times) -> Ints:
        """The position of each time. Times without a zone are read on the calendar's own clock."""
        index = self._in_zone(as_index(times))
        positions, on_grid = self.locate(index)
        if not on_grid.all():
            first = int(on_grid.argmin())
            before, after = self.times(positions[first] + np.arange(2))
            raise DataError(
                f"{show(index[first])} is not on the calendar of the data (freq {self.freq!r}), which goes from "
                f"{show(before)} straight to {show(after)}. Correct or drop the {(~on_grid).sum():,} row(s) with "
                "such times.",
                Remedy("future_frame() lists the times to be forecast.", "future_frame"),
            )
        return positions

    def periods(self, times: Times) -> Ints:
        """The position of the step whose span holds each time. A closed time goes to the step before it."""
        index, grid = self._in_zone(as_index(times)), self._grid
        if self.elapsed:
            return grid.floor(utc_ticks(index))
        wall = wall_ticks(index)
        if isinstance(grid, EvenGrid) and grid.step % DAY:
            return grid.floor(wall)
        codes, days = pd.factorize(wall // DAY * DAY)
        positions = grid.floor(days + (DAY - 1))
        following = grid.spans(grid.ticks(positions + 1))[0]
        positions += days >= following
        while (closed := self.is_holiday(positions)).any():
            positions -= closed
        return positions[codes]

    def strays(self, times: Times) -> NDArray[np.bool_]:
        """Which times fall on a closed day or hour, if so few do that they are slips. Otherwise none are marked."""
        if not (isinstance(self.grid, EvenGrid) and self.grid.open_runs):
            return np.zeros(len(times), bool)
        codes, ticks = pd.factorize(utc_ticks(self._in_zone(as_index(times))))
        index, always_open = from_utc(ticks, self.zone), replace(self, grid=replace(self.grid, open_runs=()))
        closed = ~self.locate(index)[1] & always_open.locate(index)[1]
        return closed[codes] & (closed.sum() <= STRAY_SHARE * len(closed))

    def is_holiday(self, positions: Ints) -> NDArray[np.bool_]:
        if not self.holidays:
            return np.zeros(positions.shape, bool)
        return np.isin(wall_ticks(self.times(positions)) // DAY, self.holidays).reshape(positions.shape)

    def steps_for(self, firsts: Ints, horizon: int) -> int:
        """How many steps from each of `firsts` hold at least `horizon` that are not holidays."""
        steps, firsts = horizon, np.unique(firsts)
        while self.holidays and (short := horizon - self._working(firsts, steps).sum(axis=1).min()) > 0:
            steps += int(short)
        return steps

    def working_steps(self, firsts: Ints, steps: int) -> NDArray[np.bool_]:
        """(firsts, steps): the steps to report. They are not holidays, and equally many from each of `firsts`."""
        if not self.holidays:
            return np.ones((len(firsts), steps), bool)
        distinct, which = np.unique(firsts, return_inverse=True)
        working = self._working(distinct, steps)
        return (working & (working.cumsum(axis=1) <= working.sum(axis=1).min(initial=steps)))[which]

    def locate(self, index: pd.DatetimeIndex) -> tuple[Ints, NDArray[np.bool_]]:
        """For times in the calendar's zone: the last position at or before each, and whether the time is exactly it."""
        if len(index) > _MANY and not index.is_monotonic_increasing:
            codes, distinct = pd.factorize(utc_ticks(index))
            positions, on_grid = self._locate(from_utc(distinct, self.zone))
            return positions[codes], on_grid[codes]
        return self._locate(index)

    def times(self, positions: ArrayLike) -> pd.DatetimeIndex:
        """The time of each position, in the calendar's zone."""
        steps = np.asarray(positions, np.int64).ravel()
        last_year = _LAST_ZONED_YEAR if self.zone else _LAST_YEAR
        if len(steps) and 1970 + (steps.max() + 1.0) / self.steps_per_year > last_year:
            raise DataError(f"The times would run past the year {last_year}. Shorten the horizon.")
        if len(steps) > _MANY and np.ptp(steps) < len(steps) // 2:
            first = steps.min()
            return self.times(np.arange(first, steps.max() + 1))[steps - first]
        return (from_utc if self.elapsed else from_wall)(self._grid.ticks(steps), self.zone)

    def spans(self, positions: ArrayLike) -> tuple[NDArray[np.datetime64], NDArray[np.datetime64]]:
        """The period [start, end) that each step covers, on the local clock."""
        steps = np.asarray(positions, np.int64)
        wall = wall_ticks(self.times(steps)) if self.elapsed else self._grid.ticks(steps.ravel())
        start, end = (
            edge.view("datetime64[us]").astype("datetime64[s]").reshape(steps.shape) for edge in self._grid.spans(wall)
        )
        return start, end

    def to_json(self) -> dict[str, Any]:
        kind = {EvenGrid: "even", MonthGrid: "months"}.get(type(self.grid), "rows")
        return asdict(self) | {"kind": kind}

    @classmethod
    def from_json(cls, state: dict[str, Any]) -> Self:
        """Rebuild a calendar. An unsound state raises ValueError, KeyError or TypeError."""
        fields, zone = state["grid"], state["zone"]
        if state["kind"] == "rows":
            return cls(None)
        if zone is not None:
            pd.DatetimeTZDtype(tz=str(zone))  # refuses an unknown zone
            zone = str(zone)
        if state["kind"] == "even":
            runs = tuple((first, stop) for first, stop in fields["open_runs"])
            holidays = tuple(map(int, state["holidays"]))
            return cls(EvenGrid(**{**fields, "open_runs": runs}), zone, bool(state["elapsed"]), holidays)
        if state["kind"] == "months":
            return cls(MonthGrid(**{**fields, "days": tuple(fields["days"])}), zone)
        raise ValueError(f"{state['kind']!r} is not a kind of calendar.")

    @property
    def _grid(self) -> Grid:
        if self.grid is None:
            raise DataError("The model was fitted on rows without dates. Fit it on dated rows to work with dates.")
        return self.grid

    def _working(self, firsts: Ints, steps: int) -> NDArray[np.bool_]:
        return ~self.is_holiday(firsts[:, None] + np.arange(steps))

    def _locate(self, index: pd.DatetimeIndex) -> tuple[Ints, NDArray[np.bool_]]:
        ticks = utc_ticks(index) if self.elapsed else wall_ticks(index)
        positions = self._grid.floor(ticks)
        on_grid = self._grid.ticks(positions) == ticks
        if self.zone and not self.elapsed and not on_grid.all():  # the clock may have skipped a step's usual time
            on_grid[~on_grid] = utc_ticks(self.times(positions[~on_grid])) == utc_ticks(index)[~on_grid]
        return positions, on_grid

    def _in_zone(self, index: pd.DatetimeIndex) -> pd.DatetimeIndex:
        if index.tz is None:
            return index if self.zone is None else from_wall(utc_ticks(index), self.zone)
        if self.zone is None and self.dated:
            raise DataError(
                f"These times are in the zone {index.tz}, but the model's history has no time zone. "
                "Drop the zone with tz_localize(None)."
            )
        return index.tz_convert(self.zone)
