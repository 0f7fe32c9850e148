"""Measures of forecast error, and scorers that make them the aim of a scikit-learn search.

Each measure takes the actual values first and skips those that are missing. Shares are fractions: 0.1 is 10%.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tsrnn._data.panel import mean_changes
from tsrnn._data.tables import read_input
from tsrnn._errors import DataError
from tsrnn._evaluation.estimators import answers_of, choose_season, transform
from tsrnn._evaluation.scores import POINT_MEASURES, is_covered, mase_by_group, mase_scales, pinball_losses, ratio
from tsrnn._limits import MAX_LOOKBACK, check_count

__all__ = ["bias", "coverage", "get_scorer", "mae", "mase", "pinball_loss", "rmse", "smape", "wape"]


def mae(y_true: ArrayLike, y_pred: ArrayLike) -> float:
    """Mean absolute error, in the target's units.

    Examples
    --------
    >>> mae([10, 20], [12, 16])
    3.0
    """
    return _measure("mae", y_true, y_pred)


def rmse(y_true: ArrayLike, y_pred: ArrayLike) -> float:
    """Root mean squared error, in the target's units.

    Examples
    --------
    >>> rmse([10, 20], [11, 13])
    5.0
    """
    return _measure("rmse", y_true, y_pred)


def smape(y_true: ArrayLike, y_pred: ArrayLike) -> float:
    """Symmetric mean absolute percentage error, from 0 to 2. Zero forecast for zero is no error.

    Examples
    --------
    >>> smape([10, 0], [30, 0])
    0.5
    """
    return _measure("smape", y_true, y_pred)


def wape(y_true: ArrayLike, y_pred: ArrayLike) -> float:
    """The sum of absolute errors over the sum of absolute actual values; NaN if those are all zero.

    Examples
    --------
    >>> wape([10, 20], [12, 16])
    0.2
    """
    return _measure("wape", y_true, y_pred)


def bias(y_true: ArrayLike, y_pred: ArrayLike) -> float:
    """The sum of errors over the sum of absolute actual values: positive where forecasts run high.

    Examples
    --------
    >>> bias([10, 20], [12, 21])
    0.1
    """
    return _measure("bias", y_true, y_pred)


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
    # The columns of a table of histories are pooled, as those of y_true are.
    steps = season * int(np.prod(history.shape[1:]))
    scale = mean_changes(history.ravel(), np.array([0, history.size]), steps, np.array([[history.size]]))
    return float(ratio(mae(y_true, y_pred), scale[0, 0]))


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
    if not ((levels >= 0) & (levels <= 1)).all():
        raise ValueError(f"quantiles takes numbers from 0 to 1, such as [0.1, 0.9], not {quantiles!r}.")
    actual, *columns = _observed(y_true, *predicted.reshape(-1, len(levels)).T)
    losses = [pinball_losses(actual, column, quantile) for quantile, column in zip(levels, columns, strict=True)]
    return float(np.mean(losses))


def coverage(y_true: ArrayLike, lower: ArrayLike, upper: ArrayLike) -> float:
    """The share of actual values inside their interval, bounds included.

    Examples
    --------
    >>> coverage([10, 20], lower=[8, 14], upper=[12, 18])
    0.5
    """
    return float(np.mean(is_covered(*_observed(y_true, lower, upper))))


def get_scorer(name: str) -> _Scorer:
    """Return a value for `scoring=` in `GridSearchCV` or `cross_val_score`. Greater is better, and 0 is best.

    The scorers skip blank targets, and find the target inside `X` where there is no `y`.

    Parameters
    ----------
    name : {"mae", "rmse", "smape", "wape", "mase", "bias", "pinball", "coverage"}
        The score is minus that measure. "bias" takes its size, "pinball" the nine deciles, and "coverage" the
        distance of the 80% interval's coverage from 0.8. "mase" is as in `backtest`: the mean over the series.

    Examples
    --------
    >>> from sklearn.dummy import DummyRegressor
    >>> model = DummyRegressor().fit([[0], [1]], [10, 20])
    >>> get_scorer("wape")(model, [[2]], [20])
    -0.25
    """
    names = [*POINT_MEASURES, "mase", "pinball", "coverage"]
    if name not in names:
        raise ValueError(f"There is no scorer {name!r}. Choose from {', '.join(names)}.")
    return _Scorer(name)


_DECILES = [tenth / 10 for tenth in range(1, 10)]


@dataclass(frozen=True)
class _Scorer:
    """A class and not a closure, so that a search can be pickled."""

    name: str

    def __call__(self, estimator: Any, X: Any, y: Any = None) -> float:
        if y is None:
            y = X if len(X.shape) == 1 else X[list(answers_of(estimator).history.panel.schema.targets)]
        if self.name == "pinball":
            return -pinball_loss(y, estimator.predict(X, quantiles=_DECILES), _DECILES)
        if self.name == "coverage":
            bounds = estimator.predict(X, quantiles=[0.1, 0.9])
            return -abs(coverage(y, bounds[..., 0], bounds[..., 1]) - 0.8)
        if self.name == "mase":
            return -_panel_mase(estimator, X, y)
        return -abs(_measure(self.name, y, estimator.predict(X)))


def _panel_mase(estimator: Any, X: Any, y: Any) -> float:
    """MASE as a backtest gives it, with the scales from the history that the model holds."""
    answers, predicted = answers_of(estimator), estimator.predict(X)
    panel = answers.history.panel
    actual, predicted, series = _observed(y, predicted, answers.series_of(read_input(transform(estimator, X))))
    series = series.astype(np.int64)
    scales = mase_scales(panel, choose_season(estimator, panel), panel.ends.max(keepdims=True))[series, 0]
    return float(mase_by_group(predicted - actual, scales, series, np.zeros_like(series))[0])


def _measure(name: str, y_true: ArrayLike, y_pred: ArrayLike) -> float:
    actual, predicted = _observed(y_true, y_pred)
    return float(POINT_MEASURES[name](actual, predicted, np.mean))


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
