"""A forecasting window: its source, its sizes, and reading a vector of windows into scratch space."""

from typing import NamedTuple

import numpy as np

from tsrnn._engine.kernels.compiling import inline, inner
from tsrnn._engine.kernels.matmul import transpose
from tsrnn._engine.kernels.pointers import as_floats, fill
from tsrnn._engine.kernels.tiles import Leads, lead_at
from tsrnn._engine.kernels.vectors import LANES, Vectors, load_scaled, splat
from tsrnn._features.smoothers import SMOOTHER_ROWS


class Geometry(NamedTuple):
    """Lengths, in rows."""

    span: int  # that the baseline reads; at least the lookback
    lookback: int  # that the recurrence reads
    patch: int  # per recurrent step
    ahead: int  # recurrent steps past the origin, for a backward direction to start from
    short: int  # season, or 1
    long: int  # season, or 1
    year: int  # a whole number of seasons near a year, or 0 if last year is not consulted
    reach: int  # the lead at which smoothers are judged for the longer run
    memory: int  # that anything reads
    baseline: bool
    enriched: bool  # see `input_table.Available`
    own_scale: bool  # each window is scaled by itself, not as its index says


class ForecastSource(NamedTuple):
    """The arrays that forecasting windows are read from. Covariates are encoded."""

    values: np.ndarray  # rows
    weights: np.ndarray  # rows, or empty
    known: np.ndarray  # rows, n
    past: np.ndarray  # rows, n
    static: np.ndarray  # series, n
    calendar: np.ndarray  # times, n
    frequency: np.ndarray  # see `input_table.StepLength`
    starts: np.ndarray  # of the groups of inputs; see `input_table.arrange`
    geometry: Geometry


class Scratch(NamedTuple):
    """One vector of windows, a row per step. Values are centred and scaled, and NaN where missing."""

    exports: Vectors  # of the whole tile, so each row is W vectors: the K baselines, their K units, and the scatter
    y: Vectors
    adjusted: Vectors  # y without its seasons
    trend: Vectors  # this and the next three are reused by each stage
    cover: Vectors
    seasonal: Vectors
    spare: Vectors
    profiles: Vectors  # 2 seasons, PROFILE_ROWS, the longer season
    year: Vectors  # the leads, YEAR_ROWS
    rivals: Vectors  # K, RIVAL_ROWS
    phases: Vectors  # the short season, PHASE_ROWS
    lags: Vectors  # LAG_ROWS, reused by the autoregression and the analogues
    long_run: Vectors  # LONG_RUN_ROWS
    smoothers: Vectors  # SMOOTHER_ROWS
    facts: Vectors  # where zero lies, whether it is a floor, and the loss weight
    memory: Vectors  # y over the whole memory, if the network is enriched


PROFILE_ROWS, YEAR_ROWS = 3, 9
RIVAL_ROWS, PHASE_ROWS, LONG_RUN_ROWS = 4, 3, 8
MOST_LAGS = 26  # of the autoregression: a day of hours, and a little more
MOST_ANALOGUES = 28
LAG_ROWS = 2 * max(MOST_LAGS, MOST_ANALOGUES)
ZERO, FLOORED, IMPORTANCE, FACTS = range(4)
YEARS = 4  # that are consulted: enough to outvote an odd one, and older ones would weigh little
YEAR_MARGIN = 16  # seasons read around an earlier year's horizon: a quarter before it, and three for averages after
LONE = 3.0  # a value counts for at most this many ranges of the others beyond them, so that a typo sets no scale
FEWEST_TO_JUDGE = 20  # values, below which none is called lone
FINITE = 1e9  # keeps the squares of values and targets within float32
GUESSED_SPREAD = 0.3  # of the level, in a window too short to show how much it varies


@inline
def _line_length(g: Geometry, horizon: int) -> int:
    return max(g.span, horizon + (YEAR_MARGIN * g.short if g.year else 0)) + LANES


def scratch_rows(g: Geometry, horizon: int) -> int:
    """The rows that `open_scratch` divides up."""
    return (
        (2 * horizon + 1)
        + (YEAR_ROWS + RIVAL_ROWS) * horizon
        + PHASE_ROWS * g.short
        + LAG_ROWS
        + LONG_RUN_ROWS
        + 6 * _line_length(g, horizon)
        + 2 * PROFILE_ROWS * max(g.short, g.long)
        + SMOOTHER_ROWS
        + FACTS
        + (g.memory + LANES if g.enriched else 0)
    )


@inline
def open_scratch(exports: Vectors, g: Geometry, horizon: int, width: int) -> Scratch:
    start, n = exports + (2 * horizon + 1) * width, _line_length(g, horizon)
    year = start + (6 * n + 2 * PROFILE_ROWS * max(g.short, g.long))
    lines = exports, start, start + n, start + 2 * n, start + 3 * n, start + 4 * n, start + 5 * n
    rivals = year + YEAR_ROWS * horizon
    phases = rivals + RIVAL_ROWS * horizon
    lags = phases + PHASE_ROWS * g.short
    long_run = lags + LAG_ROWS
    smoothers = long_run + LONG_RUN_ROWS
    facts = smoothers + SMOOTHER_ROWS
    return Scratch(*lines, start + 6 * n, year, rivals, phases, lags, long_run, smoothers, facts, facts + FACTS)


@inline
def _range_of(values: np.ndarray, first: int, stop: int, g: Geometry) -> tuple[float, float, int]:
    """The lowest and highest value, and how many there are. A lone one far beyond all the others is pulled in."""
    low, next_low, high, next_high, seen = np.inf, np.inf, -np.inf, -np.inf, 0
    for row in range(first, stop):
        value = values[np.uint64(row)]
        if next_low <= value <= next_high:  # most are, and need no more work
            seen += 1
        elif value == value:
            next_low, next_high = min(next_low, max(low, value)), max(next_high, min(high, value))
            low, high, seen = min(low, value), max(high, value), seen + 1
    margin = LONE * (next_high - next_low)
    if margin > 0 and seen >= max(FEWEST_TO_JUDGE, 2 * g.short, 2 * g.long):
        return max(low, next_low - margin), min(high, next_high + margin), seen
    return low, high, seen


@inner
def choose_scales(source: ForecastSource, windows: np.ndarray) -> None:
    """Centre each window on its last value and scale it by its range, in float64, so that 1e12 +- 10 survives.

    A constant history gets the scale 0. One with no value at all keeps its index's centre and scale.
    """
    g = source.geometry
    for window in windows:
        last, first = min(window.origin, window.stop) - 1, max(window.begin, window.origin - g.memory)
        while last >= first and np.isnan(source.values[last]):
            last -= 1
        if last >= first:
            low, high, seen = _range_of(source.values, min(max(first, window.origin - g.span), last), last + 1, g)
            centre = min(max(source.values[last], low), high)
            distance = max(high - centre, centre - low)
            if distance == 0 and seen >= 8 and g.enriched:  # quiet lately: earlier values give the mean its scale
                low, high, _ = _range_of(source.values, first, last + 1, g)
                distance = max(high - centre, centre - low)
            too_few = seen <= 2 or (distance == 0 and seen < 8)  # to tell how much the series varies
            window.centre, window.scale = centre, max(distance, GUESSED_SPREAD * abs(centre)) if too_few else distance


@inner
def read_values(
    source: ForecastSource, windows: np.ndarray, offset: int, count: int, limit: int, target: Vectors
) -> None:
    """Read `count` values from `offset` rows after each origin, but none from `limit` rows after it on.

    It writes whole squares of LANES rows, so `target` needs that much room to spare.
    """
    for t in range(0, count, LANES):
        for lane in range(len(windows)):
            window = windows[lane]
            stop, gain = min(window.origin + limit, window.stop), 1 / window.scale if window.scale > 0 else 0.0
            first = window.origin + offset + t
            target[t + lane] = load_scaled(source.values, first, window.begin, stop, window.centre, gain)
        for lane in range(len(windows), LANES):
            target[t + lane] = splat(np.nan)
        transpose(target + t, 1, LANES, target + t, 1)


@inner
def read_weights(source: ForecastSource, windows: np.ndarray, shift: int, leads: Leads, target: Vectors) -> None:
    """Each target's own weight: 0 past the end of what may be scored."""
    fill(target, leads.size, 0.0)
    for j in range(leads.size):
        for lane in range(len(windows)):
            row = windows[lane].origin + shift + lead_at(leads, j)
            if windows[lane].begin <= row < windows[lane].end:
                as_floats(target)[j * LANES + lane] = source.weights[row] if len(source.weights) else 1.0


@inline
def read_facts(windows: np.ndarray, s: Scratch) -> None:
    fill(s.facts, FACTS, 0.0)
    for lane in range(len(windows)):
        window, facts = windows[lane], as_floats(s.facts) + lane
        facts[ZERO] = (0 - window.centre) * (1 / window.scale) if window.scale > 0 else -1e6
        facts[FLOORED * LANES] = window.non_negative
        facts[IMPORTANCE * LANES] = window.weight * window.scale
