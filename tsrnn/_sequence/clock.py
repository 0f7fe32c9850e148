"""What a network is told of the time of each row."""

import numpy as np

from tsrnn._data.calendar import Calendar
from tsrnn._data.panel import Panel, ranges
from tsrnn._forecast.calendar_regressors import clock_columns

_YEAR = 365.2425 * 86_400  # seconds


def clock_of(panel: Panel) -> np.ndarray:
    """For each row the weekday and hour, or for longer steps the time of year. Undated rows get no column."""
    if not panel.calendar.dated:
        return np.zeros((len(panel.values), 0), np.float32)
    first = int(panel.starts.min())
    return _table(panel.calendar, first, int(panel.ends.max()))[ranges(panel.starts - first, panel.lengths)]


def clock_width(calendar: Calendar, position: int) -> int:
    return _table(calendar, position, position + 1).shape[1] if calendar.dated else 0


def _table(calendar: Calendar, first: int, stop: int) -> np.ndarray:
    within_week = clock_columns(calendar, first, stop)
    if within_week.shape[1]:
        return within_week
    turns = calendar.spans(np.arange(first, stop))[0].astype(np.int64)[:, None] / _YEAR * np.array([1, 2])
    return np.hstack([np.sin(2 * np.pi * turns), np.cos(2 * np.pi * turns)]).astype(np.float32)
