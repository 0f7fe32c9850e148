"""The one definition of each measure of error, and the seasonal naive forecast that a model is held against.

A measure takes `mean`, the way to average: over everything for `tsrnn.metrics`, or within groups for a backtest.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from tsrnn._data.frames import interval_bounds
from tsrnn._data.panel import Panel, mean_changes
from tsrnn._evaluation.rows import levels_of

Mean = Callable[[np.ndarray], Any]

POINT_MEASURES: dict[str, Callable[[np.ndarray, np.ndarray, Mean], Any]] = {
    "mae": lambda actual, predicted, mean: mean(abs(predicted - actual)),
    "rmse": lambda actual, predicted, mean: np.sqrt(mean((predicted - actual) ** 2)),
    "smape": lambda actual, predicted, mean: mean(_symmetric_errors(actual, predicted)),
    "wape": lambda actual, predicted, mean: ratio(mean(abs(predicted - actual)), mean(abs(actual))),
    "bias": lambda actual, predicted, mean: ratio(mean(predicted - actual), mean(abs(actual))),
}


def pinball_losses(actual: np.ndarray, predicted: np.ndarray, quantile: float) -> np.ndarray:
    return np.maximum(quantile * (actual - predicted), (1 - quantile) * (predicted - actual))


def is_covered(actual: Any, lower: Any, upper: Any) -> Any:
    return (lower <= actual) & (actual <= upper)


def mase_by_group(errors: np.ndarray, scales: np.ndarray, series: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Absolute errors over their scales, averaged within each series and then across those that have a scale."""
    n_series = series.max() + 1
    pairs, distinct = pd.factorize(groups * n_series + series)
    by_series = mean_within(pairs)(ratio(abs(errors), scales))
    return mean_within(distinct // n_series)(by_series)


def mase_scales(panel: Panel, season: int, cutoffs: np.ndarray) -> np.ndarray:
    """(S, cutoffs): each series' mean absolute change over one season, up to each cutoff."""
    lengths = np.clip(cutoffs + 1 - panel.starts[:, None], 0, panel.lengths[:, None])
    return mean_changes(panel.values, panel.offsets, season, lengths)


def score_rows(rows: pd.DataFrame, column: str, groups: np.ndarray | None = None) -> pd.DataFrame:
    """Score a column of backtest rows, within groups numbered from 0. The intervals count towards `forecast`."""
    groups = np.zeros(len(rows), np.int64) if groups is None else groups
    mean = mean_within(groups)
    actual, predicted = rows["actual"].to_numpy(), rows[column].to_numpy()
    actual = np.where(np.isnan(predicted), np.nan, actual)  # a compared column may have blanks
    scores = {name: measure(actual, predicted, mean) for name, measure in POINT_MEASURES.items()}
    scores["mase"] = mase_by_group(predicted - actual, rows["scale"].to_numpy(), rows["series"].to_numpy(), groups)
    scores["bias"] = scores.pop("bias")  # it follows the sizes of error
    if column == "forecast" and (levels := levels_of(rows)):
        losses = []
        for level in levels:
            for side, quantile in zip(("lower", "upper"), interval_bounds(float(level)).values(), strict=True):
                losses.append(mean(pinball_losses(actual, rows[f"{side}_{level}"].to_numpy(), quantile)))
        scores["pinball"] = np.mean(losses, axis=0)
        scores |= {f"coverage_{level}": mean(inside(rows, level).to_numpy()) for level in levels}
    return pd.DataFrame(scores)


def inside(rows: pd.DataFrame, level: str) -> pd.Series:
    """Whether each actual value of a backtest fell inside its interval."""
    return is_covered(rows["actual"], rows[f"lower_{level}"], rows[f"upper_{level}"])


def are_means(rows: pd.DataFrame) -> bool:
    """Whether the `forecast` column of a backtest holds means. Each fold's model settles that for itself."""
    return bool(rows["is_mean"].mean() >= 0.5)


def suited_errors(rows: pd.DataFrame, by: str | None = None, rival: pd.Series | None = None) -> pd.DataFrame:
    """The error of `forecast` and of seasonal naive or another `rival`, for each value of a column.

    It is the RMSE for means and the MAE for medians, since each is the best forecast only by its own measure.
    """
    rival = rows["seasonal_naive"] if rival is None else rival
    power = 2 if are_means(rows) else 1
    errors = pd.DataFrame({"forecast": rows["forecast"], "rival": rival}).sub(rows["actual"], axis=0).abs()
    return (errors**power).groupby(rows[by] if by else np.zeros(len(rows))).mean() ** (1 / power)


def bias_of_means(rows: pd.DataFrame) -> float:
    """The bias of the `mean` column of a backtest, which is that of its totals."""
    return float(POINT_MEASURES["bias"](rows["actual"].to_numpy(), rows["mean"].to_numpy(), np.mean))


def mean_within(groups: np.ndarray) -> Mean:
    """A function that gives, for each group number, the mean of its values that are not NaN."""
    sizes = np.bincount(groups)

    def mean(values: np.ndarray) -> np.ndarray:
        if (missing := np.isnan(values)).any():
            return ratio(np.bincount(groups, np.where(missing, 0, values)), np.bincount(groups, ~missing))
        return values.mean(keepdims=True) if len(sizes) == 1 else np.bincount(groups, values) / sizes

    return mean


def ratio(part: Any, whole: Any) -> Any:
    """NaN where `whole` is zero."""
    return part / np.where(whole > 0, whole, np.nan)


def _symmetric_errors(actual: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    size = abs(actual) + abs(predicted)
    return 2 * abs(predicted - actual) / np.where(size > 0, size, 1.0)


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
