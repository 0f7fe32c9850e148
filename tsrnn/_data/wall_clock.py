"""Series on a grid of elapsed time, laid on the local wall clock, where a daily season stays put at a clock change."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from tsrnn._data.calendar import Calendar
from tsrnn._data.calendar.grids import DAY, HOUR, MONDAY, WEEK, EvenGrid, wall_ticks
from tsrnn._data.panel import Panel, ranges

LARGEST_CHANGE = 2  # hours by which a zone moves its clocks for the summer
_ANCHOR = pd.DatetimeIndex(["2020-01-01"])  # any fixed time, so that every panel of a calendar gets the same grid
_DAYS_AHEAD = 366  # in which a zone that moves its clocks does so
_WEEKS_BEFORE = 3  # of a change, that show the usual week
_MOST_SERIES, _MOST_CHANGES = 100, 8  # that are judged: more would only cost time
_CONFIDENCE = 0.95


def steps_per_hour(calendar: Calendar) -> int:
    """Of a grid of elapsed time that a clock change moves by whole steps; 0 for any other."""
    grid = calendar.grid
    return HOUR // grid.step if calendar.elapsed and isinstance(grid, EvenGrid) and not HOUR % grid.step else 0


@dataclass(frozen=True, eq=False)
class WallClock:
    """Maps a range of positions to local positions. A skipped time is a blank row; a repeated one shares a row."""

    calendar: Calendar  # of the local positions
    first: int
    local: np.ndarray  # of each position from `first` on

    @classmethod
    def of(cls, calendar: Calendar, first: int, stop: int) -> Self:
        margin, step = 2 * LARGEST_CHANGE * steps_per_hour(calendar), HOUR // steps_per_hour(calendar)
        anchor = wall_ticks(calendar.times(calendar.periods(_ANCHOR)))[0]
        grid = EvenGrid(step, int(anchor - MONDAY) % step)
        times = calendar.times(np.arange(first - margin, stop + margin))
        return cls(Calendar(grid), first - margin, grid.floor(wall_ticks(times)))

    def at(self, positions: np.ndarray) -> np.ndarray:
        return self.local[positions - self.first]

    def earliest_from(self, positions: np.ndarray) -> np.ndarray:
        """The least local position from each of these on. The rows before it hold only earlier values."""
        return self._earliest[positions - self.first]

    def excerpt(self, panel: Panel, series: np.ndarray, firsts: np.ndarray) -> Panel:
        """Those series from the positions `firsts` on. A shared row holds what was given the first time."""
        starts = self.earliest_from(firsts)
        stops = np.maximum.accumulate(self.local)[panel.ends[series] - 1 - self.first] + 1
        lengths = np.maximum(stops - starts, 0)
        wanted, (shown, showings) = ranges(starts, lengths), np.unique(self.local, return_index=True)
        found = np.searchsorted(shown, wanted)
        rows = self.first + showings[found] - panel.starts[series].repeat(lengths)
        blank = (shown[found] != wanted) | (rows < 0) | (rows >= panel.lengths[series].repeat(lengths))
        moved = panel.take_rows(rows + panel.offsets[series].repeat(lengths), lengths, blank)
        keys = panel.keys.iloc[series].reset_index(drop=True)
        return replace(moved, calendar=self.calendar, keys=keys, starts=starts, static=panel.static[series])

    @cached_property
    def _earliest(self) -> np.ndarray:
        return np.minimum.accumulate(self.local[::-1])[::-1]


def on_wall_clock(panel: Panel) -> Panel:
    clock = WallClock.of(panel.calendar, panel.starts.min(), panel.ends.max())
    return clock.excerpt(panel, np.arange(len(panel.starts)), panel.starts)


def windows_on_wall_clock(
    panel: Panel, series: np.ndarray, origins: np.ndarray, horizon: int, memory: int
) -> tuple[Panel, np.ndarray, np.ndarray, np.ndarray]:
    """The windows' panel, series and origins, and (W, horizon) the step there that answers each step here."""
    chosen, places = np.unique(series, return_inverse=True)
    firsts, begins = panel.starts[series] + origins, panel.ends[chosen]
    np.minimum.at(begins, places, firsts - np.minimum(origins, memory))
    clock = WallClock.of(panel.calendar, begins.min(), max(panel.ends[chosen].max(), firsts.max() + horizon))
    local, local_firsts = clock.excerpt(panel, chosen, begins), clock.earliest_from(firsts)
    steps = clock.at(firsts[:, None] + np.arange(horizon)) - local_firsts[:, None]
    return local, places, local_firsts - local.starts[places], steps


def follows_wall_clock(panel: Panel, season: int) -> bool:
    """Whether a season of whole days moves with the clocks. It does, unless the days after changes show otherwise."""
    calendar, day = panel.calendar, steps_per_hour(panel.calendar) * DAY // HOUR
    if not day or season % day:
        return False
    clock = WallClock.of(calendar, panel.starts.min(), panel.ends.max() + _DAYS_AHEAD * day)
    shifts = np.diff(clock.local) - 1
    changes = np.flatnonzero(shifts)
    if not len(changes):
        return False
    seen = changes[clock.first + changes < panel.ends.max()][-_MOST_CHANGES:]
    votes = np.concatenate([[], *(_votes(panel, clock.first + at + 1, shifts[at], day) for at in seen)])
    if (n := len(votes)) < 2:
        return True
    return not votes.mean() > stdtrit(n - 1, _CONFIDENCE) * votes.std(ddof=1) / np.sqrt(n)


def _votes(panel: Panel, change: int, shift: int, day: int) -> np.ndarray:
    """For each day of the week after a change: 1 if it repeats earlier weeks in elapsed time, -1 if on the clock."""
    series = np.flatnonzero((panel.starts < change) & (panel.ends > change))
    series, week = series[:: len(series) // _MOST_SERIES + 1], day * WEEK // DAY
    origins = change - panel.starts[series]
    values = panel.excerpt(series, origins - _WEEKS_BEFORE * week, origins + week).values
    before, after = np.split(values.reshape(len(series), _WEEKS_BEFORE + 1, week), [_WEEKS_BEFORE], axis=1)
    elapsed = _mean(before, axis=1)
    wall = np.roll(elapsed, -shift, axis=1)
    gain = ((after[:, 0] - wall) ** 2 - (after[:, 0] - elapsed) ** 2).reshape(-1, WEEK // DAY, day)
    apart = _mean(((elapsed - wall) ** 2).reshape(gain.shape), axis=2)
    votes = _mean(np.clip(_mean(gain, axis=2) / np.where(apart > 0, apart, np.nan), -1, 1), axis=0)
    return votes[~np.isnan(votes)]


def _mean(values: np.ndarray, axis: int) -> np.ndarray:
    """Of those that are not NaN, and without a warning where all are."""
    counts = (~np.isnan(values)).sum(axis)
    return np.nansum(values, axis) / np.where(counts, counts, np.nan)
