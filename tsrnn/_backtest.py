"""`backtest`, and what it returns. They stand above `plotting`, so that a result can draw itself."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tsrnn._data.frames import LEVELS, interval_bounds
from tsrnn._evaluation.comparison import compared_rows, split_compared
from tsrnn._evaluation.dataset import read_dataset
from tsrnn._evaluation.estimators import check_estimator, choose_horizon
from tsrnn._evaluation.folds import Folds
from tsrnn._evaluation.rolling import MIN_HISTORY, HeldOut, choose_cutoffs, run_folds
from tsrnn._evaluation.scores import score_rows
from tsrnn._evaluation.verdict import against, verdict
from tsrnn._limits import check_count
from tsrnn._wording import target_name
lazy from tsrnn._evaluation.hierarchy_folds import HierarchyFolds, read_nodes
lazy from tsrnn.plotting import BacktestDisplay

_LARGEST = np.iinfo(np.int32).max  # for counts that only the length of the history limits
_BOOKKEEPING = ["series", "position", "fold", "lead", "scale", "is_mean"]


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
    compare: Any = None,
    reconcile: Any = None,
    method: str = "mint",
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
    compare : label or list, optional
        Columns of `X` that hold other forecasts, such as a planner's own. Each is scored as another model, over the
        rows in which it has a value, and is never shown to the estimator.
    reconcile : list, optional
        Test the forecasts of `tsrnn.reconcile` with these `levels`. Every sum is then a series too, `scores` can be
        split by "level", and the forecasts before reconciling are scored as "unreconciled".
    method : {"mint", "bottom_up"}, default "mint"
        That of `reconcile`.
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
    X, compared = split_compared(estimator, X, compare)
    if reconcile is None:
        actuals, data = read_dataset(estimator, X, y)
    elif not refit:
        raise ValueError("reconcile trains at every cutoff. Leave refit=True.")
    else:
        actuals, data = read_nodes(estimator, X, y, reconcile, method, horizon)
    horizon = choose_horizon(estimator, actuals.panel, horizon)
    n_folds = check_count("n_folds", n_folds, 1, _LARGEST)
    step = horizon if step is None else check_count("step", step, 1, _LARGEST)
    span = np.inf if window is None else check_count("window", window, MIN_HISTORY, _LARGEST)
    levels = np.unique(np.asarray(level, dtype=float)).tolist() if interval_bounds(level) else []
    folds = Folds(actuals, data, horizon, tuple(levels), span)
    if reconcile is not None:
        folds = HierarchyFolds(**vars(folds), hierarchy=reconcile, method=method)
    cutoffs = choose_cutoffs(actuals.panel, horizon, n_folds, step)
    result = run_folds(estimator, folds, cutoffs, bool(refit), n_jobs)
    compared = compared_rows(compared, data, result)
    if reconcile is not None:
        compared.insert(0, "unreconciled", result.rows.pop("unreconciled"))
    return Backtest(**vars(replace(result, compared=compared)))


class Backtest(HeldOut):
    """Forecasts of a held-out past, beside what happened. Made by `backtest`.

    Attributes
    ----------
    forecasts : DataFrame
        The forecast frame plus `cutoff` (the last time the model could see), `actual`, `seasonal_naive` and any
        compared columns. It has a row for each forecast that has an actual value to be compared with.
    horizon : int
        The steps forecast from each cutoff.
    season_length : int
        The steps that seasonal naive repeats.
    name : str
        The model's label in `scores`.
    """

    @cached_property
    def forecasts(self) -> Any:
        rows = self.rows
        keys = self._keys([*self.actuals.panel.keys.columns, self.actuals.time_column])
        values = rows.drop(columns=_BOOKKEEPING)
        compared = self.compared.rename(
            columns=lambda name: f"{name} (compared)" if name in [*values, "cutoff"] else name
        )
        return self.actuals.native(pd.concat([keys, values, compared, self._keys(["cutoff"])], axis=1))

    def scores(self, by: Hashable | Sequence[Hashable] | None = None) -> pd.DataFrame:
        """Score the model beside seasonal naive and any compared columns.

        Parameters
        ----------
        by : str or list of str, optional
            "series", "fold", "lead", "cutoff", "target", the time column, an id column or a static covariate. By
            default all rows are pooled.

        Returns
        -------
        DataFrame
            A row for each model, within each group. The columns are mae, rmse, smape, wape, mase, bias and,
            where there are intervals, pinball and a coverage_L for each level.
        """
        keys = self._keys(self._key_names(by))
        groups = np.zeros(len(keys), dtype=np.int64)
        if len(keys.columns):
            groups = keys.groupby(list(keys.columns), dropna=False).ngroup().to_numpy()
        scored = [score_rows(self.rows, column, groups) for column in ("forecast", "seasonal_naive")]
        scored += [score_rows(self.rows.assign(other=column), "other", groups) for _, column in self.compared.items()]
        table = pd.concat(scored).sort_index(kind="stable")
        labels = keys.iloc[np.unique(groups, return_index=True)[1].repeat(len(scored))].reset_index(drop=True)
        models = pd.Series([self.name, "seasonal_naive", *self.compared] * len(scored[0]), name="model")
        return table.set_index([*(labels[name] for name in labels.columns), models])

    def summary(self) -> str:
        """Say in a few lines whether the model beat seasonal naive, its range held, and it ran high or low."""
        lines = [f"Backtest: {self.extent}."]
        panel = self.actuals.panel
        for rows in self.by_target:
            prefix = f"{target_name(panel, rows['series'].iloc[0])}: " if len(panel.schema.targets) > 1 else ""
            findings = verdict(rows, self.naive_name)
            findings[1:1] = [finding for _, column in self.compared.items() for finding in against(rows, column)]
            lines += [f"{prefix}{finding}" for finding in findings]
        return "\n".join(lines)

    def plot(self, ax: Any = None, *, series: Any = None) -> BacktestDisplay:
        """Draw predicted against actual over time; see `tsrnn.plotting.BacktestDisplay`."""
        return BacktestDisplay.from_backtest(self, series=series, ax=ax)

    def __repr__(self) -> str:
        return f"<Backtest of {self.name}: {self.extent}>"

    def _key_names(self, by: Hashable | Sequence[Hashable] | None) -> list[Hashable]:
        ids = list(self.actuals.panel.keys.columns)
        allowed = [*ids, *self.actuals.static, self.actuals.time_column, "series", "fold", "lead", "cutoff", "target"]
        names: list[Hashable] = []
        for name in [] if by is None else by if isinstance(by, list | tuple) else [by]:
            if name not in allowed:
                raise ValueError(f"Scores cannot be split by {name!r}. Choose from {list(dict.fromkeys(allowed))}.")
            names += ids if name == "series" and ids and name not in ids else [name]
        return list(dict.fromkeys(names))

    def _keys(self, names: list[Hashable]) -> pd.DataFrame:
        return pd.DataFrame({name: self._key(name) for name in names}, index=self.rows.index)

    def _key(self, name: Hashable) -> Any:
        rows, panel = self.rows, self.actuals.panel
        if name in panel.keys.columns:
            return panel.keys[name].array.take(rows["series"].to_numpy())
        if name in self.actuals.static:
            return self.actuals.static[name].array.take(rows["series"].to_numpy())
        if name == self.actuals.time_column:
            return self.actuals.clock.labels(rows["position"].to_numpy())
        if name == "cutoff":
            return self.actuals.clock.labels((rows["position"] - rows["lead"]).to_numpy())
        return target_name(panel, 0) if name in ("series", "target") else rows[name]
