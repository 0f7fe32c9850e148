"""Measures of forecast error, and scorers that make them the aim of a scikit-learn search.

Each measure takes the actual values first and skips those that are missing. Shares are fractions: 0.1 is 10%.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import mean_absolute_error, mean_pinball_loss, root_mean_squared_error
from sklearn.pipeline import Pipeline

from tsrnn._errors import DataError
from tsrnn._limits import MAX_LOOKBACK, check_count

__all__ = ["bias", "coverage", "get_scorer", "mae", "mase", "pinball_loss", "rmse", "smape", "wape"]


def mae(y_true: ArrayLike, y_pred: ArrayLike) -> float:
    """Mean absolute error, in the target's units.

    Examples
    --------
    >>> mae([10, 20], [12, 16])
    3.0
    """
    return float(mean_absolute_error(*_observed(y_true, y_pred)))


def rmse(y_true: ArrayLike, y_pred: ArrayLike) -> float:
    """Root mean squared error, in the target's units.

    Examples
    --------
    >>> rmse([10, 20], [11, 13])
    5.0
    """
    return float(root_mean_squared_error(*_observed(y_true, y_pred)))


def smape(y_true: ArrayLike, y_pred: ArrayLike) -> float:
    """Symmetric mean absolute percentage error, from 0 to 2. Zero forecast for zero is no error.

    Examples
    --------
    >>> smape([10, 0], [30, 0])
    0.5
    """
    return float(symmetric_errors(*_observed(y_true, y_pred)).mean())


def wape(y_true: ArrayLike, y_pred: ArrayLike) -> float:
    """The sum of absolute errors over the sum of absolute actual values; NaN if those are all zero.

    Examples
    --------
    >>> wape([10, 20], [12, 16])
    0.2
    """
    actual, predicted = _observed(y_true, y_pred)
    return _ratio(np.abs(predicted - actual).sum(), np.abs(actual).sum())


def bias(y_true: ArrayLike, y_pred: ArrayLike) -> float:
    """The sum of errors over the sum of absolute actual values: positive where forecasts run high.

    Examples
    --------
    >>> bias([10, 20], [12, 21])
    0.1
    """
    actual, predicted = _observed(y_true, y_pred)
    return _ratio((predicted - actual).sum(), np.abs(actual).sum())


def mase(y_true: ArrayLike, y_pred: ArrayLike, y_train: ArrayLike, season_length: int = 1) -> float:
    """Mean absolute error over that of seasonal naive within the history; NaN if the history never changes.

    Parameters
    ----------
    y_true, y_pred : array-like
        Actual and forecast values.
    y_train : array-like
        The history of the series, a value for every step, oldest first.
    season_length : int, default 1
        The steps in one season.

    Examples
    --------
    >>> mase([10, 20], [12, 16], y_train=[8, 14, 10, 16], season_length=2)
    1.5
    """
    season = check_count("season_length", season_length, 1, MAX_LOOKBACK)
    history = np.asarray(y_train, dtype=float)
    return _scaled(mae(y_true, y_pred), history[season:] - history[:-season])


def pinball_loss(y_true: ArrayLike, y_pred: ArrayLike, quantiles: ArrayLike = 0.5) -> float:
    """Pinball loss, averaged over `quantiles`. With several, they are the last axis of `y_pred`.

    Examples
    --------
    >>> pinball_loss([10], [[6, 18]], quantiles=[0.25, 0.75])
    1.5
    """
    levels, predicted = np.atleast_1d(quantiles), np.asarray(y_pred, dtype=float)
    if predicted.size != np.size(y_true) * len(levels):
        raise DataError(f"y_pred has shape {predicted.shape}, but needs {len(levels)} quantiles for each actual value.")
    columns = predicted.reshape(-1, len(levels)).T
    losses = [mean_pinball_loss(*_observed(y_true, c), alpha=float(q)) for q, c in zip(levels, columns, strict=True)]
    return float(np.mean(losses))


def coverage(y_true: ArrayLike, lower: ArrayLike, upper: ArrayLike) -> float:
    """The share of actual values inside their interval, bounds included.

    Examples
    --------
    >>> coverage([10, 20], lower=[8, 14], upper=[12, 18])
    0.5
    """
    actual, low, high = _observed(y_true, lower, upper)
    return float(np.mean((low <= actual) & (actual <= high)))


def get_scorer(name: str) -> "_Scorer":
    """Return a value for `scoring=` in `GridSearchCV` or `cross_val_score`. Greater is better, and 0 is best.

    The scorers skip blank targets, and find the target inside `X` where there is no `y`.

    Parameters
    ----------
    name : {"mae", "rmse", "smape", "wape", "mase", "bias", "pinball", "coverage"}
        The score is minus that measure. "bias" takes its size, "pinball" the nine deciles, and "coverage" the
        distance of the 80% interval's coverage from 0.8. "mase" pools the history of all series.

    Examples
    --------
    >>> from sklearn.dummy import DummyRegressor
    >>> model = DummyRegressor().fit([[0], [1]], [10, 20])
    >>> get_scorer("wape")(model, [[2]], [20])
    -0.25
    """
    names = [*_POINT_MEASURES, "mase", "pinball", "coverage"]
    if name not in names:
        raise ValueError(f"There is no scorer {name!r}. Choose from {', '.join(names)}.")
    return _Scorer(name)


_POINT_MEASURES = {"mae": mae, "rmse": rmse, "smape": smape, "wape": wape, "bias": bias}
_DECILES = [tenth / 10 for tenth in range(1, 10)]


@dataclass(frozen=True)
class _Scorer:
    name: str

    def __call__(self, estimator: Any, X: Any, y: Any = None) -> float:
        forecaster = estimator[-1] if isinstance(estimator, Pipeline) else estimator
        if y is None:
            y = X if len(X.shape) == 1 else X[list(forecaster.panel_.schema.targets)]
        if self.name == "pinball":
            return -pinball_loss(y, estimator.predict(X, quantiles=_DECILES), _DECILES)
        if self.name == "coverage":
            bounds = estimator.predict(X, quantiles=[0.1, 0.9])
            return -abs(coverage(y, bounds[..., 0], bounds[..., 1]) - 0.8)
        if self.name == "mase":
            panel, season = forecaster.panel_, forecaster.season_length_ or 1
            changes = panel.values - panel.sliced(-season, panel.lengths - season).values
            return -_scaled(mae(y, estimator.predict(X)), changes)
        return -abs(_POINT_MEASURES[self.name](y, estimator.predict(X)))


def _observed(y_true: ArrayLike, *forecasts: ArrayLike) -> list[np.ndarray]:
    """Flat float arrays, without the places where the actual value is missing."""
    actual, *others = (np.asarray(values, dtype=float).ravel() for values in (y_true, *forecasts))
    seen = ~np.isnan(actual)
    if not seen.any():
        raise DataError("There is no actual value to score against: y_true is empty or all blank.")
    for other in others:
        if other.size != actual.size:
            raise DataError(f"There are {actual.size} actual values but {other.size} forecasts. Pass one for each.")
        if not np.isfinite(other[seen]).all():
            raise DataError("A forecast is blank or infinite where there is an actual value. Fill it or drop the row.")
    return [values[seen] for values in (actual, *others)]


def symmetric_errors(actual: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    size = np.abs(actual) + np.abs(predicted)
    return 2 * np.abs(predicted - actual) / np.where(size > 0, size, 1.0)


def _scaled(error: float, changes: np.ndarray) -> float:
    return _ratio(error * np.isfinite(changes).sum(), np.nansum(np.abs(changes)))


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else np.nan
