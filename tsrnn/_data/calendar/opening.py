"""Tells closed days and hours from rows that happen to be missing."""

import numpy as np
from numpy.typing import NDArray

from tsrnn._data.calendar.clock import DAY, WEEK, Ints
from tsrnn._data.calendar.grids import EvenGrid, Runs, can_close

_CHANCE = 0.01  # of taking random gaps for a closure


def find_open_runs(grid: EvenGrid, wall: Ints) -> Runs:
    """The slots of the week that are open, given the distinct times seen. None are listed if all are open."""
    if not can_close(grid.step):
        return ()
    per_week, per_day = WEEK // grid.step, DAY // grid.step
    slots = grid.floor(wall)
    first, last = slots.min(), slots.max()
    if len(slots) > last - first:
        return ()
    week = np.arange(per_week)
    seen = np.bincount(slots % per_week, minlength=per_week)
    due = (last - week) // per_week - (first - 1 - week) // per_week
    closed = np.zeros(per_week, bool)
    # A time of day, a whole weekday, a time on one weekday: each must have come round twice.
    for groups, size in ((week % per_day, 1), (week // per_day, per_day), (week, 1)):
        closed |= _never_seen(groups, seen, due * ~closed) & (_count(groups, due) >= 2 * size)[groups]
    weekend = week // per_day >= 5
    if not seen[weekend].any() and due[weekend].all() and (seen == due)[~closed & ~weekend].all():
        closed |= weekend  # one weekend is proof enough when nothing else is missing
    edges = np.flatnonzero(np.diff(np.r_[True, closed, True])).tolist()
    return tuple(zip(edges[::2], edges[1::2], strict=True)) if closed.any() else ()


def _never_seen(groups: Ints, seen: Ints, due: Ints) -> NDArray[np.bool_]:
    """The slots of those groups that lack every row, where that is too many to be chance."""
    seen, due = _count(groups, seen), _count(groups, due)
    present = seen > 0
    # Each group was picked for having one row, so only its further rows tell how often a row is missing.
    missing_rate = (due - seen)[present].sum() / max((due - 1)[present].sum(), 1)
    return (~present & (min(missing_rate, 1.0) ** due * np.count_nonzero(due) < _CHANCE))[groups]


def _count(groups: Ints, counts: Ints) -> Ints:
    return np.bincount(groups, counts).astype(np.int64)
