"""Values that lie far from their forecast: among new rows, and in the history."""

from dataclasses import replace

import numpy as np

from tsrnn._data.panel import first_true, ranges
from tsrnn._planning.forecaster import Forecaster, Windows
from tsrnn._planning.marginals import LOWER_80, LOWER_95, SCORES, SIDE, UPPER_80, UPPER_95, Marginals

# In half-widths of the 95% interval. Real errors have heavy tails: about one in 200 passes the fence, while nine in ten
# of those that are ten times the usual size do.
FENCE = 2.2
INTERMITTENT_FENCE = 1.8  # its interval is already stretched by the rare large orders
USUAL_ROWS, USUAL_ORDER = 256, 0.7  # in intermittent demand, this share of the largest of so many values is no surprise
RAREST = 100  # times the mean, which is the most that such an order can be: a closed day has none
# The other new rows of a series show how large its errors are now. They can move the fence within these limits.
NARROWEST, WIDEST, MODEL_ROWS = 0.25, 1.3, 2  # and the model's own opinion is worth this many rows
NORMAL_ERROR = 0.39  # the mean size of a normal error, in half-widths, if none counts for more than one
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
    middle, is_whole = marginals.knots[..., SIDE], marginals.whole[:, None]
    below, above = middle - marginals.knots[..., LOWER_95], marginals.knots[..., UPPER_95] - middle
    errors = np.abs(actual - middle)
    bound = np.where(actual > middle, above, below)
    fence = np.maximum(FENCE * _usual_sizes(marginals, bound, errors), bound)
    is_intermittent = (below == middle) & (middle <= np.maximum(marginals.mean, (middle + above) / 2) / 2)
    if len(at := np.flatnonzero(is_intermittent.any(axis=1))):
        largest = np.fmax.reduce(windows.take(at).values(-1 - np.arange(USUAL_ROWS)), axis=1)[:, None]
        order = np.fmin(USUAL_ORDER * largest, RAREST * marginals.mean[at])
        fence[at] = np.where(is_intermittent[at], np.maximum(INTERMITTENT_FENCE * above[at], order), fence[at])
    return errors / np.maximum(fence, np.maximum(ROUNDING * np.abs(middle), np.where(is_whole, 1.5, 1e-100)))


def _usual_sizes(marginals: Marginals, bound: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """(W, K): the distance to each row's `bound`, steadied by the 80% interval and by the window's other rows."""
    inner = (marginals.knots[..., UPPER_80] - marginals.knots[..., LOWER_80]) / 2 * SCORES[UPPER_95] / SCORES[UPPER_80]
    sizes = np.sqrt(bound * inner)
    seen = ~np.isnan(errors)
    average = (sizes * seen).sum(axis=1, keepdims=True) / np.maximum(seen.sum(axis=1, keepdims=True), 1)
    sizes = np.maximum(np.sqrt(sizes * average), 0.7 * sizes)  # a row that is known to be uncertain stays so
    is_ordinary = errors < FENCE * sizes
    relative = np.divide(np.minimum(errors, sizes), NORMAL_ERROR * sizes, out=np.zeros_like(sizes), where=is_ordinary)
    others, count = (each.sum(axis=1, keepdims=True) - each for each in (relative, is_ordinary))
    return sizes * np.clip((others + MODEL_ROWS) / (count + MODEL_ROWS), NARROWEST, WIDEST)


def anomalies(forecaster: Forecaster) -> tuple[Windows, np.ndarray]:
    """The values of the history that were far from their forecast of one step before, with a window for each.

    An outlier misleads the next forecasts. So each is judged again without the others, and so is the value after it.
    """
    history, forecaster = forecaster.history, forecaster.of_the_past()
    windows = _suspects(forecaster)
    actual = windows.values(np.arange(1))
    found = np.flatnonzero(severities(forecaster, windows, actual)[:, 0] > 1)
    values, rows = history.panel.values.copy(), history.panel.offsets[windows.series] + windows.origins
    values[rows[found]] = np.nan
    again = np.union1d(found, np.flatnonzero(np.isin(rows, rows[found] + 1)))
    windows, actual = windows.take(again)._replace(panel=replace(history.panel, values=values)), actual[again]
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
    rough = replace(forecaster, model=forecaster.model.rough(stride))
    which, steps = np.nonzero(severities(rough, windows, actual) > SCREEN if stride > 1 else ~np.isnan(actual))
    return Windows(panel, windows.series[which], windows.origins[which] + steps)
