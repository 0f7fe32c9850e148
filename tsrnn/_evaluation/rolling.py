"""Rolling-origin evaluation: where to cut, and what the forecasts are held against."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import clone

from tsrnn._data.panel import Panel
from tsrnn._errors import DataError
from tsrnn._evaluation.folds import Folds, can_reuse
from tsrnn._evaluation.naive import naive_scale, seasonal_naive, values_at
from tsrnn._evaluation.result import Backtest
from tsrnn._evaluation.source import Data, Source, innermost, read_source
from tsrnn._limits import MAX_LOOKBACK, check_count, check_horizon

MAX_ROWS = 200_000_000  # of forecasts, over all folds
MIN_HISTORY = 2  # steps before the first cutoff
LEVELS = (80, 95)
_LARGEST = np.iinfo(np.int32).max


def backtest(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    horizon: int | None = None,
    n_folds: int = 3,
    step: int | None = None,
    refit: bool = True,
    window: int | None = None,
    level: float | Sequence[float] | None = LEVELS,
    n_jobs: int | None = None,
) -> Backtest:
    """Forecast the end of the history from earlier cutoffs, and compare with what happened.

    All series are cut at the same times, and the last fold ends with the data. `estimator` is copied, never
    changed, and what it has already learned is not used.

    Parameters
    ----------
    estimator : estimator
        An `RNNForecaster`, a Pipeline or search around one, a scikit-learn regressor, or any object with `fit` and
        `forecast(horizon)`.
    X, y
        The data, as for the estimator's `fit`.
    horizon : int, optional
        Steps to forecast from each cutoff. By default the estimator's, or a usual one for the frequency.
    n_folds : int, default 3
        The number of cutoffs.
    step : int, optional
        Steps between cutoffs. By default `horizon`, so that folds do not overlap.
    refit : bool, default True
        Train at every cutoff. If False, train at the first and let that model read the newer history.
    window : int, optional
        Train on only this many steps before the cutoff. By default on all of them.
    level : float or sequence of float, default (80, 95)
        The intervals to check, in percent.
    n_jobs : int, optional
        Folds to run at once, through joblib. By default one, as each fit uses every core.

    Returns
    -------
    Backtest

    Examples
    --------
    >>> from tsrnn import RNNForecaster, datasets
    >>> model = RNNForecaster(horizon=28, target_col="rentals")
    >>> result = backtest(model, datasets.load_bike_rentals())
    >>> result.scores().index.tolist()
    ['RNNForecaster', 'seasonal_naive']
    """
    if not isinstance(refit, bool | np.bool_):
        raise ValueError(f"refit must be True or False, not {refit!r}.")
    check_estimator(estimator)
    source, data = read_source(estimator, X, y)
    horizon = choose_horizon(estimator, source.panel, horizon)
    n_folds = check_count("n_folds", n_folds, 1, _LARGEST)
    step = horizon if step is None else check_count("step", step, 1, _LARGEST)
    span = np.inf if window is None else check_count("window", window, MIN_HISTORY, _LARGEST)
    folds = Folds(source, data, horizon, _levels(level), span)
    return run_folds(estimator, folds, choose_cutoffs(source.panel, horizon, n_folds, step), bool(refit), n_jobs)


def check_estimator(estimator: Any) -> None:
    if isinstance(estimator, type) or not hasattr(estimator, "fit"):
        raise TypeError(f"The first argument must be a model, such as RNNForecaster(), not {type(estimator).__name__}.")


def default_folds(source: Source, data: Data, horizon: int) -> Folds:
    return Folds(source, data, horizon, LEVELS, np.inf)


def run_folds(estimator: Any, folds: Folds, cutoffs: np.ndarray, refit: bool, n_jobs: int | None = None) -> Backtest:
    if not refit and len(cutoffs) > 1 and not can_reuse(estimator):
        raise ValueError(f"{type(estimator).__name__} cannot take in newer history without training. Use refit=True.")
    estimator = clone(estimator, safe=False)
    model, panel = innermost(estimator), folds.source.panel
    if getattr(model, "horizon", 0) is None:
        model.horizon = folds.horizon
    batches = cutoffs[:, None] if refit else [cutoffs]
    frames = Parallel(n_jobs)(delayed(folds.run)(estimator, batch) for batch in batches)
    season = choose_season(estimator, panel)
    rows = _beside_actuals(pd.concat(frames, ignore_index=True), panel, cutoffs, folds.horizon, season)
    return Backtest(type(model).__name__, folds.horizon, season, folds.source, rows)


def choose_horizon(estimator: Any, panel: Panel, horizon: int | None = None) -> int:
    own = getattr(innermost(estimator), "horizon", None)
    return check_horizon(next(h for h in (horizon, own, panel.calendar.default_horizon) if h is not None))


def choose_season(estimator: Any, panel: Panel) -> int:
    season = getattr(innermost(estimator), "season_length", None) or (*panel.calendar.seasons, 1)[0]
    return check_count("season_length", season, 1, MAX_LOOKBACK)


def observed_span(panel: Panel) -> tuple[int, int]:
    """The grid positions of the first and the last value of any series."""
    positions = np.arange(len(panel.values)) + np.repeat(panel.starts - panel.offsets[:-1], panel.lengths)
    seen = positions[~np.isnan(panel.values)]
    return int(seen.min()), int(seen.max())


def choose_cutoffs(panel: Panel, horizon: int, n_folds: int, step: int) -> np.ndarray:
    first, last = observed_span(panel)
    length, needed = last - first + 1, MIN_HISTORY + horizon + (n_folds - 1) * step
    if needed > length:
        fitting = (length - MIN_HISTORY - horizon) // step + 1
        remedy = f"Use n_folds={fitting} or fewer, or a shorter horizon." if fitting > 0 else "Use a shorter horizon."
        raise DataError(
            f"The history has {length:,} steps, too few for n_folds={n_folds:,} with horizon={horizon:,} and "
            f"step={step:,}, which need {needed:,}. {remedy}"
        )
    if (size := n_folds * horizon * len(panel.starts)) > MAX_ROWS:
        raise ValueError(f"The backtest would have {size:,} rows, past the limit of {MAX_ROWS:,}. Lower n_folds.")
    return last - horizon - step * np.arange(n_folds)[::-1]


def _levels(level: float | Sequence[float] | None) -> tuple[float, ...]:
    levels = np.unique(np.asarray([] if level is None else level, dtype=float))
    if not ((levels >= 1) & (levels < 100)).all():
        raise ValueError(f"level is in percent, at least 1 and below 100, such as (80, 95); not {level!r}.")
    return tuple(levels.tolist())


def _beside_actuals(made: pd.DataFrame, panel: Panel, cutoffs: np.ndarray, horizon: int, season: int) -> pd.DataFrame:
    """Keep the forecasts that have both a history and an actual value, and add what scores need."""
    series, position, cutoff = (made.pop(name).to_numpy(np.int64) for name in ("series", "position", "cutoff"))
    lead, actual = position - cutoff, values_at(panel, series, position)
    naive = seasonal_naive(panel, season, series, cutoff, lead)
    kept = np.flatnonzero((series >= 0) & (lead >= 1) & (lead <= horizon) & np.isfinite(actual + naive))
    if not len(kept):
        raise DataError("No series has values both before a cutoff and after it. Use a shorter horizon or more folds.")
    fold = np.searchsorted(cutoffs, cutoff)
    kept = kept[np.argsort(((fold * len(panel.starts) + series) * horizon + lead)[kept], kind="stable")]
    added = {"actual": actual, "seasonal_naive": naive, "series": series, "position": position, "lead": lead}
    columns = {name: column.to_numpy() for name, column in made.items()} | added | {"fold": fold + 1}
    rows = pd.DataFrame({name: values[kept] for name, values in columns.items()}, copy=False)
    if not np.isfinite(rows["forecast"]).all():
        raise DataError("The model gave a blank or infinite forecast, so it cannot be scored.")
    return rows.assign(scale=naive_scale(panel, season, cutoffs)[series[kept], fold[kept]])
