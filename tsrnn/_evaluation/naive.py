"""The seasonal naive forecast, and its error within the history, for many origins at once."""

import numpy as np

from tsrnn._data.panel import Panel, ranges


def values_at(panel: Panel, series: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """The value of each series at each grid position; NaN outside the series."""
    rows = positions - panel.starts[series]
    inside = (rows >= 0) & (rows < panel.lengths[series])
    return np.where(inside, panel.values.take(panel.offsets[series] + rows, mode="clip"), np.nan)


def seasonal_naive(panel: Panel, season: int, series: np.ndarray, cutoffs: np.ndarray, leads: np.ndarray) -> np.ndarray:
    """The latest value up to the cutoff at the same point of the season, or else the latest of all, or else NaN."""
    first = panel.offsets[series]
    last = first + cutoffs - panel.starts[series]
    wanted = last - (-leads % season)
    found = np.where(wanted >= first, _latest_seen(panel.values, season).take(wanted, mode="clip"), -1)
    found = np.where(found >= first, found, _latest_seen(panel.values, 1).take(last, mode="clip"))
    return np.where((found >= first) & (last >= first), panel.values[found], np.nan)


def _latest_seen(values: np.ndarray, stride: int) -> np.ndarray:
    """For each row, the latest row with a value among it and those a multiple of `stride` before; -1 if none."""
    rows = np.full(-(-len(values) // stride) * stride, -1)
    rows[: len(values)] = np.where(np.isnan(values), -1, np.arange(len(values)))
    return np.maximum.accumulate(rows.reshape(-1, stride)).ravel()


def naive_scale(panel: Panel, season: int, cutoffs: np.ndarray) -> np.ndarray:
    """MASE's divisor, (S, cutoffs): the mean absolute change over one season so far. NaN if unknown or zero."""
    changes = np.abs(panel.values - np.roll(panel.values, season))
    changes[ranges(panel.offsets[:-1], np.minimum(panel.lengths, season))] = np.nan  # these reach into another series
    stops = panel.offsets[:-1, None] + np.clip(cutoffs + 1 - panel.starts[:, None], 0, panel.lengths[:, None])
    pieces = np.diff(np.column_stack([panel.offsets[:-1], stops, panel.offsets[1:]]))  # rows between cutoffs
    piece, known = np.repeat(np.arange(pieces.size), pieces.ravel()), np.isfinite(changes)
    total, count = (
        np.bincount(piece, weights, pieces.size).reshape(pieces.shape).cumsum(axis=1)[:, :-1]
        for weights in (np.where(known, changes, 0), known)
    )
    return np.where(total > 0, total / np.maximum(count, 1), np.nan)
