"""The seasonal naive forecast, and its error within the history, for many origins at once."""

import numpy as np
import pandas as pd

from tsrnn._series.panel import Panel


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


def naive_scale(panel: Panel, season: int, series: np.ndarray, cutoffs: np.ndarray) -> np.ndarray:
    """MASE's divisor: the mean absolute change over one season, up to the cutoff. NaN if unknown or zero."""
    changes = np.abs(panel.values - panel.sliced(-season, panel.lengths - season).values)
    owner = np.repeat(np.arange(len(panel.starts)), panel.lengths)
    # Summed within each series, so that a huge series cannot round a small one away.
    running = pd.DataFrame({"sum": np.nan_to_num(changes), "count": np.isfinite(changes)}).groupby(owner).cumsum()
    last = panel.offsets[series] + cutoffs - panel.starts[series]
    total, n = running["sum"].to_numpy()[last], running["count"].to_numpy()[last]
    return np.where(total > 0, total / np.maximum(n, 1), np.nan)
