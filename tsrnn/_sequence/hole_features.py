"""What the imputer knows of a missing number: features of how far it lies from the straight line across its hole.

Features are in units of the local scale, the mean absolute change from row to row nearby. Their order is that of the
saved slopes and weights, so a change to it needs a migration.
"""

from typing import NamedTuple

import numpy as np

from tsrnn._data.panel import Panel, ranges
from tsrnn._decomposition import GappySeries
from tsrnn._sequence.masking import tiled

SHORTEST_REACH = 12  # rows either side; fewer make a noisy level
SCALE_REACHES = 3  # the scale is noisier than the level, so it is measured over a wider span
WIDE_REACHES = 4  # for the widest mean, which a long hole falls back on
FLAT = 1e-8  # changes below this share of a series' range are rounding
SPIKE = 25  # times the mean change: past any sale or holiday, and short of a slipped decimal point
FEWEST_MOVES = 8  # with fewer changes nearby, as in intermittent demand, every sale would pass for a spike
SLOPE_DECAY = 0.7  # the share of its slope that a smooth series keeps for each step into a hole
LARGEST_RESIDUAL = 10.0  # scales, so that no one row decides which columns are related


class Seasons(NamedTuple):
    """In steps; 1 where there is no such season."""

    short: int
    long: int
    year: int

    @property
    def reach(self) -> int:
        """The rows either side that set the level."""
        return max(2 * self.short, self.long, SHORTEST_REACH)


# For the regression and the network: how far something known departs from its own straight line across the hole.
REGRESSORS = (
    "short season",
    "long season",
    "short lag",  # the residuals one short season away,
    "long lag",  # one long season away,
    "year lag",  # and a year away
    "related",  # the residual that related columns and series predict
    "near mean",  # seasonally adjusted means over a few rows,
    "season mean",  # over a season either side,
    "wide mean",  # and over several times the level's reach
    "level",
    "related residual",  # with no line taken from it
    "slope before",  # the slope at each edge, carried into the hole
    "slope after",
)
# For the network alone. The residual is that of the line, and later of the regression's guess.
CONTEXT = ("residual", "seasonal", "short lag", "long lag", "year lag", "related", "is hole", "gap before", "gap after")


class HoleFeatures(NamedTuple):
    line: np.ndarray  # (N,)
    scale: np.ndarray  # (N,) 0 where nothing changes
    regressors: np.ndarray  # (N, REGRESSORS) float32
    context: np.ndarray  # (N, CONTEXT) float32


class _Components(NamedTuple):
    level: np.ndarray
    short: np.ndarray
    long: np.ndarray
    residuals: np.ndarray  # interpolated across holes
    scale: np.ndarray


def hole_features(values: np.ndarray, series: GappySeries, seasons: Seasons, related: np.ndarray) -> HoleFeatures:
    """`related` is the residual that other columns and series predict for each row, in scales."""
    level, short, long, residuals, scale = _components(values, series, seasons)
    lags = {
        f"{name} lag": series.phase_means(residuals, np.ones(len(scale)), season, 1)
        for name, season in seasons._asdict().items()
    }
    adjusted = values - short - long
    line, adjusted_line = series.interpolate(values), series.interpolate(adjusted)
    patterns = {"short season": short, "long season": long, **lags, "related": related * scale}
    reaches = {"near mean": 2, "season mean": max(seasons.short, 6), "wide mean": WIDE_REACHES * seasons.reach}
    regressors = {
        **{name: series.interpolation_error(pattern) for name, pattern in patterns.items()},
        **{name: series.means(adjusted, reach) - adjusted_line for name, reach in reaches.items()},
        "level": level - adjusted_line,
        "related residual": related * scale,
        **_edge_slopes(adjusted_line, series),
    }
    per_scale = reciprocal(scale)
    context = {
        "residual": (line - level - short - long) * per_scale,
        "seasonal": (short + long) * per_scale,
        **{name: lag * per_scale for name, lag in lags.items()},
        "related": related,
        "is hole": ~series.seen,
        "gap before": np.log1p(np.abs(series.rows - series.anchors[0])) / 2,
        "gap after": np.log1p(np.abs(series.rows - series.anchors[1])) / 2,
    }
    scaled = np.array([regressors[name] for name in REGRESSORS], np.float32) * per_scale.astype(np.float32)
    return HoleFeatures(line, scale, scaled.T, np.array([context[name] for name in CONTEXT], np.float32).T)


def residual_signals(
    values: np.ndarray, covariates: np.ndarray, panel: Panel, seasons: Seasons, looks_ahead: bool
) -> np.ndarray:
    """(signals, N): the residuals of `values`, then of `covariates`, then each column's mean over the other series."""
    columns = np.vstack([values, covariates])
    if len(columns) == 1 and len(panel.starts) == 1:
        return np.zeros((2, values.shape[1]), np.float32)
    parts = _components(*end_to_end(columns, panel.offsets, looks_ahead), seasons)
    per_scale = reciprocal(parts.scale)
    per_scale[values.size :] = 1  # covariates come standardised
    own = (parts.residuals * per_scale).clip(-LARGEST_RESIDUAL, LARGEST_RESIDUAL).astype(np.float32)
    own = own.reshape(columns.shape)
    return np.vstack([own, _mean_of_other_series(own[: len(values)], ~np.isnan(values), panel)])


def end_to_end(columns: np.ndarray, offsets: np.ndarray, looks_ahead: bool) -> tuple[np.ndarray, GappySeries]:
    """The rows of (..., N) `columns` end to end, with 0 for NaN, and which of them were seen."""
    flat = columns.ravel()
    return np.nan_to_num(flat), GappySeries(~np.isnan(flat), tiled(offsets, len(flat) // offsets[-1]), looks_ahead)


def spikes(values: np.ndarray, series: GappySeries, seasons: Seasons) -> np.ndarray:
    """The rows that leap far beyond every other change nearby. In a mean, one would spoil each guess around it."""
    changes, measured = _changes(values, series)
    following = np.append((changes * measured)[1:], 0) * (series.rows + 1 < series.stop)
    sums, counts, moves = (
        series.sums(each * measured, SCALE_REACHES * seasons.reach) for each in (changes, 1, changes > 0)
    )
    is_far = changes * counts > SPIKE * (sums - changes - following)
    return measured & is_far & (moves >= FEWEST_MOVES) & (changes > 100 * FLAT)


def reciprocal(scale: np.ndarray) -> np.ndarray:
    return np.divide(1, scale, out=np.zeros_like(scale), where=scale > 0)


def _components(values: np.ndarray, series: GappySeries, seasons: Seasons) -> _Components:
    level, short, long = series.decompose(values, (seasons.short, seasons.long), seasons.reach)
    changes, measured = _changes(values, series)
    scale = series.means(changes, SCALE_REACHES * seasons.reach, measured)
    residuals = series.interpolate(values - short - long - level)
    return _Components(level, short, long, residuals, np.where(scale > FLAT, scale, 0))


def _changes(values: np.ndarray, series: GappySeries) -> tuple[np.ndarray, np.ndarray]:
    """The size of each step of the interpolated values, and the seen rows that have a step before them."""
    line = series.interpolate(values)
    earlier = np.maximum(series.rows - 1, series.begin)
    return np.abs(line - line[earlier]), series.seen & (earlier < series.rows) & series.anchored[earlier]


def _edge_slopes(line: np.ndarray, series: GappySeries) -> dict[str, np.ndarray]:
    before, after = series.anchors
    chord = (line[after] - line[before]) / np.maximum(after - before, 1)
    entering = line[before] - line[np.maximum(before - 1, series.begin)] - chord
    leaving = line[np.minimum(after + 1, series.stop - 1)] - line[after] - chord
    into, out_of = (1 - SLOPE_DECAY ** np.maximum(gap, 0) for gap in (series.rows - before, after - series.rows))
    return {
        "slope before": entering * into * (1 - series.fraction),
        "slope after": leaving * out_of * np.where(after > before, series.fraction, 1),
    }


def _mean_of_other_series(residuals: np.ndarray, seen: np.ndarray, panel: Panel) -> np.ndarray:
    """At the same time, and shrunk towards 0 as if by one more series."""
    if len(panel.starts) == 1 or not panel.calendar.dated:
        return np.zeros_like(residuals)
    times = np.unique(ranges(panel.starts, panel.lengths), return_inverse=True)[1]
    cells = times + (times.max() + 1) * np.arange(len(residuals))[:, None]
    sums, counts = (np.bincount(cells.ravel(), each.ravel())[cells] - each for each in (residuals * seen, seen))
    return (sums / (counts + 1)).astype(np.float32)
