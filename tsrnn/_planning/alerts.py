"""Values that lie far from their forecast: among new rows, and in the history."""

from dataclasses import replace

import numpy as np

from tsrnn._data.panel import first_true, ranges
from tsrnn._planning.forecaster import Forecaster, Windows
from tsrnn._planning.marginals import LOWER_95, SIDE, UPPER_95

FENCE = 2.6  # times the distance from the median to a bound of the 95% interval; real errors pass it once in 500
USUAL_ROWS = 64  # before the origin, whose largest value is no surprise in intermittent demand
ROUNDING = 1e-4  # of a value: a series that has been constant may move this much
WARM_UP = 8  # rows, or a season if that is more, before a series' values can be judged
SCREENED_ROWS, SCREEN_STEPS, SCREEN = 20_000, 7, 0.5  # a longer history is first forecast several steps at a time
_CELLS_AT_ONCE = 500_000


def severities(forecaster: Forecaster, windows: Windows, actual: np.ndarray) -> np.ndarray:
    """(W, K): each error over the largest that is ordinary on its side, so above 1 is an alert. NaN without a value."""
    result, size = np.empty(actual.shape), max(_CELLS_AT_ONCE // (actual.shape[1] + 8), 1)
    for first in range(0, len(actual), size):
        part = slice(first, first + size)
        result[part] = _severities(forecaster, windows.take(part), actual[part])
    return result


def _severities(forecaster: Forecaster, windows: Windows, actual: np.ndarray) -> np.ndarray:
    marginals = forecaster.marginals(windows, actual.shape[1])
    lower, middle, upper = (marginals.knots[..., at] for at in (LOWER_95, SIDE, UPPER_95))
    recent = windows.values(-1 - np.arange(USUAL_ROWS))
    largest = np.fmax.reduce(recent, axis=1)[:, None]
    is_intermittent = (lower == 0) & (middle <= np.maximum(marginals.mean, upper / 2) / 2)
    above = np.where(is_intermittent, np.fmax(FENCE * (upper - middle), largest - middle), FENCE * (upper - middle))
    ordinary = np.where(actual > middle, above, FENCE * (middle - lower))
    least = np.maximum(ROUNDING * np.abs(middle), np.where(marginals.whole, 1.5, 1e-12)[:, None])
    return np.abs(actual - middle) / np.maximum(ordinary, least)


def anomalies(forecaster: Forecaster) -> tuple[Windows, np.ndarray]:
    """The values of the history that were far from their forecast of one step before, with a window for each.

    One that only looks odd because an outlier before it misled the forecast is left out.
    """
    history, forecaster = forecaster.history, forecaster.of_the_past()
    windows = _suspects(forecaster)
    actual = windows.values(np.arange(1))
    found = np.flatnonzero(severities(forecaster, windows, actual)[:, 0] > 1)
    windows, actual = windows.take(found), actual[found]
    values = history.panel.values.copy()
    values[history.panel.offsets[windows.series] + windows.origins] = np.nan
    windows = windows._replace(panel=replace(history.panel, values=values))
    confirmed = severities(forecaster, windows, actual)[:, 0] > 1
    return windows.take(confirmed), actual[confirmed, 0]


def _suspects(forecaster: Forecaster) -> Windows:
    """A window for each value that can be judged, less those that a quicker look shows to be ordinary."""
    history, settings = forecaster.history, forecaster.model.settings
    panel, series = history.panel, history.series
    begin = first_true(~np.isnan(panel.values), panel)[series] + max(WARM_UP, settings.season_length + 1)
    lengths = np.maximum(history.origins[series] - begin, 0)
    stride = min(SCREEN_STEPS, settings.direct_horizon) if lengths.sum() > SCREENED_ROWS else 1
    counts = -(-lengths // stride)
    windows = Windows(panel, np.repeat(series, counts), np.repeat(begin, counts) + stride * ranges(0 * counts, counts))
    actual = windows.values(np.arange(stride))
    which, steps = np.nonzero(severities(forecaster, windows, actual) > SCREEN if stride > 1 else ~np.isnan(actual))
    return Windows(panel, windows.series[which], windows.origins[which] + steps)
