"""Covariates, calendar columns and loss weights on their way to the tape, a lane at a time."""

import numpy as np

from tsrnn._kernels.compiling import inner
from tsrnn._kernels.pointers import as_floats, fill
from tsrnn._kernels.vectors import LANES, Vectors
from tsrnn._kernels.window import Windows


@inner
def average_rows(table: np.ndarray, picks: np.ndarray, first: int, stop: int, target: Vectors, width: int) -> None:
    """The mean of each column over rows first to stop, counted from each origin. A hole counts as 0, the mean."""
    for lane in range(len(picks) if table.shape[1] else 0):
        pick = picks[lane]
        begin, end = max(pick.origin + first, pick.begin), min(pick.origin + stop, pick.stop)
        for j in range(table.shape[1]):
            amount = np.float32(0)
            for row in range(begin, end):
                amount += table[np.uint64(row), np.uint64(j)]
            as_floats(target)[j * width * LANES + lane] = amount / max(end - begin, 1)


@inner
def read_statics(source: Windows, picks: np.ndarray, target: Vectors, width: int) -> None:
    for lane in range(len(picks)):
        for j in range(source.static.shape[1]):
            as_floats(target)[j * width * LANES + lane] = source.static[picks[lane].series, j]


@inner
def read_slots(
    source: Windows, picks: np.ndarray, shift: int, horizon: int, recent: Vectors, slots: Vectors, step: int, width: int
) -> None:
    """For each forecast: the known covariates, their distance from their `recent` means, and the calendar."""
    n, lanes = source.known.shape[1], width * LANES
    for lane in range(len(picks)):
        pick = picks[lane]
        for k in range(horizon):
            row, inputs = pick.origin + shift + k, as_floats(slots + k * step) + lane
            for j in range(n):
                value = source.known[np.uint64(row), np.uint64(j)] if pick.begin <= row < pick.stop else np.float32(0)
                inputs[j * lanes], inputs[(n + j) * lanes] = value, value - as_floats(recent)[j * LANES + lane]
            time = min(max(row + pick.clock, 0), len(source.calendar) - 1)
            for j in range(source.calendar.shape[1]):
                inputs[(2 * n + j) * lanes] = source.calendar[np.uint64(time), np.uint64(j)]


@inner
def read_weights(source: Windows, picks: np.ndarray, shift: int, horizon: int, target: Vectors) -> None:
    """Each target's own weight: 0 past the end of what may be scored."""
    fill(target, horizon, 0.0)
    for lane in range(len(picks)):
        first = picks[lane].origin + shift
        for row in range(max(first, picks[lane].begin), min(first + horizon, picks[lane].end)):
            as_floats(target)[(row - first) * LANES + lane] = source.weights[row] if len(source.weights) else 1.0
