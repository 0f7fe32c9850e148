"""The periods that totals are taken over, as ranges of grid positions. Axes: G groups, N periods."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tsrnn._data.calendar import bin_calendar
from tsrnn._data.clock import Clock
from tsrnn._errors import DataError
from tsrnn._limits import MAX_HORIZON, check_count

_FORMS = "None, a number of steps, a frequency such as 'MS', or a Series from dates to labels"


class Periods(NamedTuple):
    """A group with fewer periods than others has empty ones at the end."""

    starts: np.ndarray  # (G, N)
    stops: np.ndarray  # (G, N)
    labels: np.ndarray | None = None  # (G, N) the user's own


class Together(NamedTuple):
    """Two kinds of period whose totals are taken from one run of the paths."""

    first: Any
    second: Any


def find_periods(period: Any, clock: Clock, firsts: np.ndarray, horizon: int) -> Periods:
    """The periods that the `horizon` steps from each of `firsts` touch."""
    if isinstance(period, Together):
        one, other = (find_periods(kind, clock, firsts, horizon) for kind in period)
        return Periods(np.hstack([one.starts, other.starts]), np.hstack([one.stops, other.stops]))
    distinct, which = np.unique(firsts, return_inverse=True)
    if period is None or isinstance(period, Integral):
        size = horizon if period is None else check_count("period", period, 1, MAX_HORIZON)
        edges = _working_edges(clock, distinct, size * np.arange(-(-horizon // size) + 1))[which]
        return Periods(edges[:, :-1], edges[:, 1:])
    ends = _working_edges(clock, distinct, np.array([horizon]))[:, 0]
    if isinstance(period, dict | pd.Series):
        runs = _labelled(pd.Series(period), clock)
    else:
        runs = _of_frequency(period, clock, int(distinct[0]), int(ends[-1]))
    low, high = np.searchsorted(runs.stops, distinct, "right"), np.searchsorted(runs.starts, ends)
    if not (high > low).any():
        raise DataError(
            f"period has no label for the times to be forecast, {clock.show(distinct[-1])} to "
            f"{clock.show(ends[-1] - 1)}. Extend it to the end of the period that holds the last of them."
        )
    at = (low[:, None] + np.arange((high - low).max()))[which]
    starts, stops = runs.starts.take(at, mode="clip"), runs.stops.take(at, mode="clip")
    labels = None if runs.labels is None else runs.labels.take(at, mode="clip")
    return Periods(starts, np.where(at < high[which, None], stops, starts), labels)


def _working_edges(clock: Clock, firsts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """(firsts, counts): the position after so many steps, not counting the holidays of a custom calendar."""
    calendar = clock.calendar
    if not calendar.holidays:
        return firsts[:, None] + counts
    steps = calendar.steps_for(firsts, int(counts[-1]) + 1)
    worked = np.cumsum(~calendar.is_holiday(firsts[:, None] + np.arange(steps)), axis=1)
    return firsts[:, None] + np.array([np.searchsorted(row, counts + 1) for row in worked])


def _of_frequency(freq: Any, clock: Clock, first: int, end: int) -> Periods:
    """A step belongs to the period that holds its time."""
    if isinstance(freq, float) or pd.api.types.is_list_like(freq):
        raise ValueError(f"period must be {_FORMS}, not {freq!r}.")
    if not clock.calendar.dated:
        raise DataError(f"period={freq!r} needs dates, and the data has none. Pass a number of steps.")
    try:
        coarse = bin_calendar(clock.times(np.array([first])), freq)
    except DataError as error:
        raise ValueError(f"period must be {_FORMS}, not {freq!r}.") from error
    steps = coarse.step_days / clock.calendar.step_days
    if steps < 0.7:  # not 1: a business day counts for 1.4 days
        raise DataError(
            f"period={freq!r} is shorter than a step of the data (freq {clock.calendar.freq!r}). Use a longer one."
        )
    reach = 2 * check_count("The steps in a period", round(steps), 1, MAX_HORIZON) + 2
    positions = np.arange(first - reach, end + reach)
    starts, stops = _runs(positions, coarse.periods(clock.times(positions)))
    return Periods(positions[starts], positions[stops - 1] + 1)


def _labelled(labels: pd.Series, clock: Clock) -> Periods:
    """Each run of steps with one label is a period. A date without a time of day labels all steps of that day."""
    labels = labels.dropna()
    if labels.empty:
        raise DataError("period has no labels. Give each date the name of its period.")
    times, calendar = clock.read(labels.index.to_series(name="period")), clock.calendar
    if times.has_duplicates:
        raise DataError(f"period has several labels for {times[times.duplicated()][0]}. Keep one for each date.")
    by_day = calendar.dated and (times == times.normalize()).all()
    if calendar.dated:
        first, last = calendar.periods(pd.DatetimeIndex([times.min(), times.max() + pd.Timedelta(days=int(by_day))]))
    else:
        first, last = (int(time - clock.zero) // clock.step for time in (times.min(), times.max()))
    positions = np.arange(first, first + check_count("The steps in period", last - first + 1, 1, 100 * MAX_HORIZON))
    steps = clock.times(positions)
    if calendar.dated and (by_day or times.tz is None):
        steps, times = steps.tz_localize(None), times.tz_localize(None)
    rows = times.get_indexer(steps.normalize() if by_day else steps)
    positions, rows = positions[rows >= 0], rows[rows >= 0]
    if len(labels) > 1 and not (np.diff(positions) == 1).any():
        raise DataError(
            "period must give a label for every date, not only for the first of each period. "
            "Fill it in, as with period.asfreq('D', method='ffill')."
        )
    codes = pd.factorize(labels)[0][rows]
    starts, stops = _runs(positions - np.cumsum(_skipped_holidays(clock, positions)), codes)
    return Periods(positions[starts], positions[stops - 1] + 1, labels.to_numpy()[rows[starts]])


def _skipped_holidays(clock: Clock, positions: np.ndarray) -> np.ndarray:
    """How many holidays of a custom calendar lie between each position and the one before. They need no label."""
    if not len(positions):
        return positions
    every = np.arange(positions[0], positions[-1] + 1)
    skipped = np.cumsum(clock.calendar.is_holiday(every) & ~np.isin(every, positions))
    return np.diff(skipped[positions - positions[0]], prepend=0)


def _runs(positions: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each run of consecutive positions with one code begins, and ends."""
    breaks = np.flatnonzero((np.diff(codes) != 0) | (np.diff(positions) != 1)) + 1
    return np.r_[0, breaks][: len(codes)], np.r_[breaks, len(codes)][: len(codes)]
