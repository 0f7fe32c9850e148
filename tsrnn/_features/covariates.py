"""The arithmetic of the inputs that come from covariates and the calendar, for one window and so for one lane.

Covariates arrive encoded: a hole, like a row outside the series, counts as 0, which is their mean.
"""

from typing import Any

import numpy as np

from tsrnn._engine.kernels.compiling import inline, inner
from tsrnn._engine.kernels.tiles import Leads, lead_at
from tsrnn._engine.kernels.vectors import LANES, Floats
from tsrnn._features import input_table as table
from tsrnn._features.input_table import Row, advance, put
from tsrnn._features.window import ForecastSource

OWN_ROWS = 200  # from which a series' own response to a covariate is judged: enough for a slope, yet recent
OWN_EVIDENCE = 5.0  # the squared t statistic below which that slope counts as chance
ANOMALY_CYCLES = 3  # with the last row's own, they fit in the shortest span
LARGEST_OWN_EFFECT = 20.0  # errors of the baseline


@inline
def _cell(columns: np.ndarray, window: Any, row: int, j: int) -> Any:
    return columns[np.uint64(row), np.uint64(j)] if window.begin <= row < window.stop else np.float32(0)


@inline
def _mean(columns: np.ndarray, window: Any, first: int, stop: int, j: int) -> Any:
    first, stop = max(first, window.begin), min(stop, window.stop)
    amount = np.float32(0)
    for row in range(first, stop):
        amount += columns[np.uint64(row), np.uint64(j)]
    return np.float32(amount / max(stop - first, 1))


@inline
def _phase_mean(source: ForecastSource, window: Any, row: int, j: int) -> Any:
    """Of a known covariate at that row and in the cycles before it."""
    amount = np.float32(0)
    for cycle in range(ANOMALY_CYCLES):
        amount += _cell(source.known, window, row - cycle * source.geometry.short, j)
    return amount * np.float32(1 / ANOMALY_CYCLES)


@inner
def describe_patch_covariates(
    source: ForecastSource, window: Any, first: int, known_stop: int, past_stop: int, row: Row
) -> None:
    """The patch that begins at the row `first`. Past the origin, only the covariates known ahead may be read."""
    for j in range(source.known.shape[1]):
        put(row, table.PatchKnown(mean=_mean(source.known, window, first, known_stop, j)), j)
    for j in range(source.past.shape[1]):
        put(row, table.PatchPast(mean=_mean(source.past, window, first, past_stop, j)), j)
    for j in range(source.static.shape[1]):
        put(row, table.PatchStatic(value=source.static[window.series, j]), j)


@inline
def describe_statics(source: ForecastSource, window: Any, row: Row) -> None:
    for j in range(source.static.shape[1]):
        put(row, table.Static(value=source.static[window.series, j]), j)


@inner
def describe_past(source: ForecastSource, window: Any, origin: int, leads: Leads, features: int, row: Row) -> None:
    """`row` is the first horizon step's, and each step has so many `features`."""
    g = source.geometry
    for j in range(source.past.shape[1]):
        mean = _mean(source.past, window, origin - min(2 * g.reach, g.span), origin, j)
        last = _cell(source.past, window, origin - 1, j) - mean
        before_last = _cell(source.past, window, origin - min(2, g.span), j) - mean
        for i in range(leads.size):
            k = lead_at(leads, i)
            seasonal = _cell(source.past, window, origin - min(g.short - k % g.short, g.span), j) - mean
            views = table.PastViews(mean=mean, last=last, before_last=before_last, seasonal=seasonal)
            put(advance(row, i * features), views, j)


@inner
def describe_known(
    source: ForecastSource, window: Any, origin: int, leads: Leads, features: int, row: Row, y: Floats, units: Floats
) -> None:
    """As `describe_past`. `y` is this lane of the window's values, and `units` of the baseline's errors."""
    g = source.geometry
    fading = np.float32(1 / max(g.short // 4, 1))
    for j in range(source.known.shape[1]):
        mean = _mean(source.known, window, origin - min(2 * g.reach, g.span), origin, j)
        trailing = _cell(source.known, window, origin - 1, j)
        slope, seen_change = _own_slope(source, origin, j, y)
        last = _cell(source.known, window, origin - 1, j) - _phase_mean(source, window, origin - 1 - g.short, j)
        passed = 0
        for i in range(leads.size):
            k = lead_at(leads, i)
            for ahead in range(origin + passed, origin + k):
                trailing += fading * (_cell(source.known, window, ahead, j) - trailing)
            passed = k
            value = _cell(source.known, window, origin + k, j)
            seasonal = _cell(source.known, window, origin - min(g.short - k % g.short, g.span), j)
            views = table.KnownViews(
                value=value,
                against_recent=value - mean,
                against_season=value - seasonal,
                against_trailing=value - trailing,
            )
            effect = slope * (value - mean) / units[i * row.stride]
            step = advance(row, i * features)
            put(step, views, j)
            if g.enriched:
                effect *= seen_change / (seen_change + (value - mean) ** 2)  # small changes say little of a large one
                here = value - _phase_mean(source, window, origin - g.short + k % g.short, j)
                long = value - _cell(source.known, window, origin - g.long + k % g.long, j)
                put(
                    step, table.KnownAnomalies(here=here, last=last * g.reach / (g.reach + 2 * k), against_long=long), j
                )
            put(step, table.OwnEffect(effect=min(max(effect, -LARGEST_OWN_EFFECT), LARGEST_OWN_EFFECT)), j)


@inline
def _own_slope(source: ForecastSource, origin: int, j: int, y: Floats) -> tuple[float, float]:
    """How this window's changes over a season follow covariate j's, and the sum of the squares of those.

    The slope is shrunk to zero unless they clearly do.
    """
    g = source.geometry
    xy, xx, yy, count = 0.0, 1e-9, 1e-12, 0
    for t in range(max(g.short, g.span - OWN_ROWS), g.span):
        dy = y[t * LANES] - y[(t - g.short) * LANES]
        if dy == dy:
            row = origin - g.span + t
            dx = source.known[np.uint64(row), np.uint64(j)] - source.known[np.uint64(row - g.short), np.uint64(j)]
            xy, xx, yy, count = xy + dx * dy, xx + dx * dx, yy + dy * dy, count + 1
    return xy / xx * max(1 - OWN_EVIDENCE * xx * yy / (count * xy * xy + 1e-30), 0.0), xx


@inline
def describe_calendar(source: ForecastSource, window: Any, origin: int, leads: Leads, features: int, row: Row) -> None:
    """As `describe_past`."""
    for i in range(leads.size):
        time = min(max(origin + lead_at(leads, i) + window.clock, 0), len(source.calendar) - 1)
        step = advance(row, i * features)
        for j in range(source.calendar.shape[1]):
            put(step, table.CalendarColumn(value=source.calendar[np.uint64(time), np.uint64(j)]), j)
