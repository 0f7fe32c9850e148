"""What happened after the same date in earlier years, for data whose season is much shorter than a year."""

from typing import NamedTuple

import numpy as np

from tsrnn._engine.kernels.compiling import inline, inner
from tsrnn._engine.kernels.pointers import fill
from tsrnn._engine.kernels.tiles import Leads, lead_at
from tsrnn._engine.kernels.vectors import Vector, Vectors, clamp, known, maximum, splat, sqrt
from tsrnn._features.baseline import Analysis, amplitude_at
from tsrnn._features.smoothers import TINY, mean_of, moving_average, seen
from tsrnn._features.window import YEAR_MARGIN, YEAR_ROWS, YEARS, ForecastSource, Scratch, read_values

FADE = 0.8  # what a year weighs against the next, as habits change
BEFORE = YEAR_MARGIN - 3  # seasons read before the origin's date
WILDEST = 4.0  # ranges of the window; a wilder value would spill into the weeks around it
LEAST_GROWTH, MOST_GROWTH = 0.3, 3.0  # since an earlier year; beyond these it is another business
LARGEST_DEPARTURE = 12.0  # errors of the baseline, so that one year's accident cannot outvote the others
# Rows of `Scratch.year` for each horizon step. `input_table.YearCorrections` says what they mean.
PATH, SLOW_PATH, LEVEL, SEASON, WEEKDAY, DATE, NEARBY, DISAGREEMENT, WEIGHT = range(YEAR_ROWS)


class Likeness(NamedTuple):
    """How closely the last seasons have followed earlier years."""

    broad: Vector
    detail: Vector
    gap: Vector


@inline
def _correlate(s: Scratch, now: Vectors, before: int, count: int, usual: Vector, usual_then: Vector) -> Likeness:
    broad, detail, ours, broad_size, detail_size = splat(0), splat(0), splat(0), splat(0), splat(0)
    for t in range(before - count, before):
        a, b, c = known(now[t] - usual, 0), known(s.seasonal[t] - usual_then, 0), known(s.spare[t] - s.seasonal[t], 0)
        broad, detail, ours = broad + a * b, detail + a * c, ours + a * a
        broad_size, detail_size = broad_size + b * b, detail_size + c * c
    gap = known(abs(usual - usual_then), 0)
    return Likeness(broad / sqrt(ours * broad_size + TINY), detail / sqrt(ours * detail_size + TINY), gap)


@inner
def recall_years(
    source: ForecastSource, windows: np.ndarray, shift: int, leads: Leads, s: Scratch, a: Analysis
) -> Likeness:
    """Fill `s.year` with means over the earlier years."""
    g = source.geometry
    m, before, n = g.short, BEFORE * g.short, YEAR_MARGIN * g.short + leads.horizon
    fill(s.year, YEAR_ROWS * leads.size, 0.0)
    limit = LARGEST_DEPARTURE * a.near.error
    recent = min(before, g.span)
    usual, lately = mean_of(s.adjusted, g.span - recent, g.span), mean_of(s.adjusted, g.span - 3 * m, g.span)
    broad, detail, gap, weight, years = splat(0), splat(0), splat(0), 1.0, splat(TINY)
    for back in range(1, YEARS + 1 if g.year else 1):
        drift = (5 * back) // 4  # rows from the same weekday to the same date
        whole = (2 * drift + m - 1) // (2 * m) * m
        read_values(source, windows, shift - back * g.year - whole - before, n, shift, s.spare)
        for t in range(n if g.own_scale else 0):
            s.spare[t] = clamp(s.spare[t], -WILDEST, WILDEST)
        moving_average(s.spare, n, m, s.trend, s.cover)
        for t in range(n):
            s.spare[t] -= a.short.shrinkage * a.short.slow[t % m] * amplitude_at(a.amplitude, s.trend[t])
        moving_average(s.spare, n, 4 * m, s.seasonal, s.cover)
        usual_then, then = mean_of(s.spare, before - recent, before), mean_of(s.spare, before - 3 * m, before)
        growth = amplitude_at(a.amplitude, usual) / amplitude_at(a.amplitude, usual_then)
        growth = known(clamp(growth, LEAST_GROWTH, MOST_GROWTH), 1)
        for k in range(leads.size):
            t, row = before + lead_at(leads, k), s.year + k * YEAR_ROWS
            level, nearby = s.seasonal[t], (s.spare[t - m] + s.spare[t] + s.spare[t + m]) * (1 / 3)
            path = lately + growth * (level - then)
            w, path = weight * seen(path), known(path, 0)
            row[PATH] += w * path
            row[SLOW_PATH] += w * known(usual + growth * (level - usual_then), 0)
            row[LEVEL] += w * known(level, 0)
            departures = s.trend[t] - level, s.spare[t] - level, s.spare[t - drift + whole] - level, nearby - s.trend[t]
            for j in range(len(departures)):
                row[SEASON + j] += w * clamp(growth * known(departures[j], 0), -limit, limit)
            row[DISAGREEMENT] += w * path * path
            row[WEIGHT] += w
        like = _correlate(s, s.adjusted + (g.span - before), before, recent, usual, usual_then)
        broad, detail, gap = broad + like.broad, detail + like.detail, gap + like.gap
        weight, years = weight * FADE, years + seen(usual_then)
    for k in range(leads.size):
        row = s.year + k * YEAR_ROWS
        for j in range(WEIGHT):
            row[j] /= row[WEIGHT]  # NaN where no year was seen
        row[DISAGREEMENT] = sqrt(maximum(row[DISAGREEMENT] - row[PATH] * row[PATH], 0))
    return Likeness(broad / years, detail / years, gap / years)
