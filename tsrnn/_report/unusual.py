"""Past values that stand far from those around them."""

import numpy as np
import pandas as pd

from tsrnn._data.panel import Panel
from tsrnn._decomposition import decompose, moving_median

THRESHOLD = 5  # robust standard deviations
MAX_SERIES = 200
_MAX_VALUES = 400_000
_REACH, _CYCLES = 7, 3  # the rows, and the seasons, either side of a value that say what is typical


def unusual_values(panel: Panel, series: np.ndarray, season: int) -> pd.DataFrame:
    """Series, position, actual and typical for the oddest value at each time, the largest gap first."""
    chosen = panel.select(series[:MAX_SERIES])
    end = chosen.ends.max()
    start = max(chosen.starts.min(), end - _MAX_VALUES // len(chosen.starts))
    actual = chosen.sliced(start - chosen.starts, end - chosen.starts).values.reshape(len(chosen.starts), -1).T
    lowest = np.fmin.reduce(actual)
    logged = lowest > 0  # a positive series swings in proportion to its level
    values = pd.DataFrame(np.log(actual, out=actual.copy(), where=logged))
    longest = max((s for s in (*panel.calendar.seasons, season) if 3 * s <= len(values)), default=1)
    typical = _typical(values.to_numpy(), longest)
    gaps = (values - typical).abs()
    spread = np.maximum(gaps.quantile(0.8) / 1.28, gaps.mean() * 1.25)  # each is 1 for standard normal noise
    steps, columns = np.nonzero((gaps > THRESHOLD * spread + 1e-12 * values.abs()).to_numpy())
    usual = typical[steps, columns]
    usual = np.exp(usual, out=usual.copy(), where=logged[columns])
    usual = np.where(lowest[columns] < 0, usual, np.maximum(usual, 0))
    found = {"series": series[columns], "position": start + steps, "actual": actual[steps, columns], "typical": usual}
    order = np.argsort(-np.abs(found["actual"] - usual), kind="stable")
    return pd.DataFrame(found).iloc[order].drop_duplicates("position")


def _typical(values: np.ndarray, season: int) -> np.ndarray:
    """The level around each value, plus what that point of the season adds in the seasons around it."""
    seen = ~np.isnan(values)
    level, seasonal = decompose(values, seen, season, moving_median, max(season // 2, _REACH), _CYCLES)
    if season == 1:
        return level
    return moving_median(values - seasonal, seen, _REACH if season < 12 else _REACH // 2) + seasonal
