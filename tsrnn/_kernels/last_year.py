"""What happened after the same date in earlier years, for data whose season is much shorter than a year."""

import numpy as np

from tsrnn._kernels.averages import TINY, mean_of, moving_average, seen
from tsrnn._kernels.compiling import inner
from tsrnn._kernels.pointers import fill
from tsrnn._kernels.seasons import Season, Swing, amplitude
from tsrnn._kernels.vectors import Vector, clamp, known, maximum, splat, sqrt
from tsrnn._kernels.window import YEAR_MARGIN, YEAR_ROWS, Scratch, Windows, read_values

YEARS, FADE = 3, 0.75
BEFORE = YEAR_MARGIN - 3  # seasons


@inner
def recall_years(
    source: Windows, picks: np.ndarray, shift: int, horizon: int, s: Scratch, season: Season, swing: Swing
) -> tuple[Vector, Vector]:
    """Fill `s.year`, and return how closely the last weeks have followed earlier years, broadly and in detail.

    For each forecast: the broad path from today's level, the week's departure from that, the day's departure on the
    same weekday and on the same date, how much the years disagree, and how many there were.
    """
    g = source.geometry
    m, before, n = g.short, BEFORE * g.short, YEAR_MARGIN * g.short + horizon
    fill(s.year, YEAR_ROWS * horizon, 0.0)
    recent = min(before, g.span)
    usual = mean_of(s.adjusted, g.span - recent, g.span)
    broad, detail, weight, years = splat(0), splat(0), 1.0, splat(TINY)
    for back in range(1, YEARS + 1 if g.year else 1):
        extra = (5 * back) // 4  # rows from the same weekday to the same date
        whole = extra // m * m + (m if 2 * (extra % m) > m else 0)
        offset = shift - back * g.year - whole - before
        read_values(source, picks, offset, n, shift, s.spare)
        moving_average(s.spare, n, m, s.trend, s.cover)
        for t in range(n):
            s.spare[t] -= season.trust * season.slow[t % m] * amplitude(swing, s.trend[t])
        moving_average(s.spare, n, 4 * m, s.seasonal, s.cover)
        then, usual_then = mean_of(s.spare, before - 3 * m, before), mean_of(s.spare, before - recent, before)
        growth = known(clamp(amplitude(swing, usual) / amplitude(swing, usual_then), 0.3, 3), 1)
        for k in range(horizon):
            t, row = before + k, s.year + k * YEAR_ROWS
            path = growth * (s.seasonal[t] - then)
            w, path = weight * seen(path), known(path, 0)
            row[0] += w * path
            row[1] += w * growth * known(s.trend[t] - s.seasonal[t], 0)
            row[2] += w * growth * known(s.spare[t] - s.seasonal[t], 0)
            row[3] += w * growth * known(s.spare[t - extra + whole] - s.seasonal[t], 0)
            row[4] += w * path * path
            row[5] += w
        both, ours, theirs, both_detail, theirs_detail = splat(0), splat(TINY), splat(TINY), splat(0), splat(TINY)
        for t in range(1, recent + 1):
            a = known(s.adjusted[g.span - t] - usual, 0)
            b, c = known(s.seasonal[before - t] - usual_then, 0), known(s.spare[before - t] - s.seasonal[before - t], 0)
            both, ours, theirs = both + a * b, ours + a * a, theirs + b * b
            both_detail, theirs_detail = both_detail + a * c, theirs_detail + c * c
        broad, detail = (
            broad + both / sqrt(ours * theirs + TINY),
            detail + both_detail / sqrt(ours * theirs_detail + TINY),
        )
        weight, years = weight * FADE, years + seen(then)
    for k in range(horizon):
        row = s.year + k * YEAR_ROWS
        share = 1 / (row[5] + TINY)
        row[0], row[1], row[2], row[3] = row[0] * share, row[1] * share, row[2] * share, row[3] * share
        row[4] = sqrt(maximum(row[4] * share - row[0] * row[0], 0))
    return broad / years, detail / years
