"""Covariates, calendar columns and loss weights on their way to the tape, a lane at a time."""

from typing import Any

import numpy as np

from tsrnn._engine.kernels.compiling import inline, inner
from tsrnn._engine.kernels.pointers import as_floats, fill
from tsrnn._engine.kernels.vectors import LANES, Floats, Vectors
from tsrnn._features.window import VIEWS, ForecastSource

OWN_ROWS = 200  # from which a series' own response to a covariate is judged


@inner
def average_rows(table: np.ndarray, windows: np.ndarray, first: int, stop: int, target: Vectors, width: int) -> None:
    """The mean of each column over rows first to stop, counted from each origin. A hole counts as 0, the mean."""
    for lane in range(len(windows) if table.shape[1] else 0):
        window = windows[lane]
        begin, end = max(window.origin + first, window.begin), min(window.origin + stop, window.stop)
        for j in range(table.shape[1]):
            amount = np.float32(0)
            for row in range(begin, end):
                amount += table[np.uint64(row), np.uint64(j)]
            as_floats(target)[j * width * LANES + lane] = amount / max(end - begin, 1)


@inner
def read_statics(source: ForecastSource, windows: np.ndarray, target: Vectors, width: int) -> None:
    for lane in range(len(windows)):
        for j in range(source.static.shape[1]):
            as_floats(target)[j * width * LANES + lane] = source.static[windows[lane].series, j]


@inline
def _cell(table: np.ndarray, window: Any, row: int, j: int) -> np.float32:
    return table[np.uint64(row), np.uint64(j)] if window.begin <= row < window.stop else np.float32(0)


@inner
def read_slots(
    source: ForecastSource,
    windows: np.ndarray,
    shift: int,
    horizon: int,
    recent: Vectors,
    step_features: Vectors,
    step: int,
    width: int,
) -> None:
    """For each forecast: the known covariates, room for `read_own_effects`, then the calendar.

    A covariate comes as it is, and against its `recent` mean, its value in the last season, and the rows just before.
    """
    g, n, lanes = source.geometry, source.known.shape[1], width * LANES
    fading = np.float32(1 / max(g.short // 4, 1))
    for lane in range(len(windows)):
        window = windows[lane]
        origin, inputs = window.origin + shift, as_floats(step_features) + lane
        for j in range(n):
            mean, trailing = as_floats(recent)[j * LANES + lane], _cell(source.known, window, origin - 1, j)
            for k in range(horizon):
                value, at = _cell(source.known, window, origin + k, j), inputs + (k * step * LANES + VIEWS * j * lanes)
                seasonal = _cell(source.known, window, origin - min(g.short - k % g.short, g.span), j)
                at[0], at[lanes], at[2 * lanes], at[3 * lanes] = value, value - mean, value - seasonal, value - trailing
                trailing += fading * (value - trailing)
        for k in range(horizon):
            time = min(max(origin + k + window.clock, 0), len(source.calendar) - 1)
            for j in range(source.calendar.shape[1]):
                inputs[k * step * LANES + ((VIEWS + 1) * n + j) * lanes] = source.calendar[
                    np.uint64(time), np.uint64(j)
                ]


@inner
def read_past(
    source: ForecastSource,
    windows: np.ndarray,
    shift: int,
    horizon: int,
    recent: Vectors,
    step_features: Vectors,
    step: int,
    width: int,
) -> None:
    """For each past covariate: its `recent` mean, and from that its last two values and last season's."""
    g, lanes = source.geometry, width * LANES
    for lane in range(len(windows)):
        window, origin = windows[lane], windows[lane].origin + shift
        for j in range(source.past.shape[1]):
            mean = as_floats(recent)[j * LANES + lane]
            for k in range(horizon):
                at, backs = (
                    as_floats(step_features + k * step) + (VIEWS * j * lanes + lane),
                    (1, 2, g.short - k % g.short),
                )
                at[0] = mean
                for view in range(len(backs)):
                    at[(1 + view) * lanes] = _cell(source.past, window, origin - min(backs[view], g.span), j) - mean


@inline
def _own_slope(source: ForecastSource, window: Any, origin: int, j: int, y: Floats) -> float:
    """How this window's changes over a season follow covariate j's, shrunk to zero unless they clearly do."""
    g, xy, xx, yy, count = source.geometry, 0.0, 1e-9, 1e-12, 0
    for t in range(max(g.short, g.span - OWN_ROWS), g.span):
        row, dy = origin - g.span + t, y[t * LANES] - y[(t - g.short) * LANES]
        if dy == dy:
            dx = source.known[np.uint64(row), np.uint64(j)] - source.known[np.uint64(row - g.short), np.uint64(j)]
            xy, xx, yy, count = xy + dx * dy, xx + dx * dx, yy + dy * dy, count + 1
    return xy / xx * max(1 - 5 * xx * yy / (count * xy * xy + 1e-30), 0.0)


@inner
def read_own_effects(
    source: ForecastSource,
    windows: np.ndarray,
    shift: int,
    horizon: int,
    y: Vectors,
    units: Vectors,
    step_features: Vectors,
    step: int,
    width: int,
) -> None:
    """For each forecast and known covariate: its effect in this series alone, beyond what all series share.

    `step_features` follow those of `read_slots`, which hold each covariate's distance from its recent mean.
    """
    n, lanes = source.known.shape[1], width * LANES
    for lane in range(len(windows)):
        for j in range(n):
            slope = _own_slope(source, windows[lane], windows[lane].origin + shift, j, as_floats(y) + lane)
            for k in range(horizon):
                at = as_floats(step_features + k * step) + lane
                effect = slope * at[(VIEWS * (j - n) + 1) * lanes] / as_floats(units)[k * lanes + lane]
                at[j * lanes] = min(max(effect, -20.0), 20.0)


@inner
def read_weights(source: ForecastSource, windows: np.ndarray, shift: int, horizon: int, target: Vectors) -> None:
    """Each target's own weight: 0 past the end of what may be scored."""
    fill(target, horizon, 0.0)
    for lane in range(len(windows)):
        first = windows[lane].origin + shift
        for row in range(max(first, windows[lane].begin), min(first + horizon, windows[lane].end)):
            as_floats(target)[(row - first) * LANES + lane] = source.weights[row] if len(source.weights) else 1.0
