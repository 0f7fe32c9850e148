"""Everything that a report rests on, each part computed on first use: the forecast, and a backtest."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from tsrnn._data.panel import Panel, last_values
from tsrnn._data.tables import to_pandas
from tsrnn._errors import DataError
from tsrnn._evaluation.dataset import Dataset, read_dataset
from tsrnn._evaluation.estimators import (
    PanelForecaster,
    check_estimator,
    choose_horizon,
    choose_season,
    fitted_panel,
    gives_arrays,
    innermost,
    last_step,
    restricted,
    transform,
    transformers,
)
from tsrnn._evaluation.folds import Folds
from tsrnn._evaluation.rolling import HeldOut, choose_cutoffs, observed_span, run_folds
from tsrnn._evaluation.rows import explained_rows, frame_rows, rows_of
from tsrnn._report.outlook import Projection
from tsrnn._wording import count, period_label, step_name

N_FOLDS = 3  # as in `backtest`, so that its default call repeats the verdict
MAX_SEARCHED = 200  # series, for unusual values; it keeps a large panel's report quick
_FEWEST_TRAINING_STEPS = 8  # a fold that trains on fewer says nothing of the model


@dataclass(frozen=True)
class Attempt:
    """A backtest and the arguments that repeat it, or the reason why there is none."""

    result: HeldOut | None = None
    arguments: str = ""
    obstacle: str = ""
    cause: str = ""  # the message of the error behind the obstacle

    def of(self, series: np.ndarray) -> HeldOut | None:
        """The backtest of only those series, if it has rows for any."""
        if self.result is None or (rows := rows_of(self.result.rows, series)).empty:
            return None
        return replace(self.result, rows=rows)


@dataclass(frozen=True, eq=False)
class Review(Projection):
    """A forecast with the data that it came from, and the backtest that a report is written from."""

    data: Dataset
    given_future: Any  # as the user gave it

    @property
    def period(self) -> str:
        """The span of the history, in words."""
        return period_label(self.actuals.clock, self.panel.starts.min(), self.panel.ends.max() - 1)

    @cached_property
    def explained(self) -> pd.DataFrame | None:
        """The parts of the forecast, if the model can give them."""
        can_explain = isinstance(self.forecaster, PanelForecaster)
        return explained_rows(self.forecaster, self.actuals, self.future) if can_explain else None

    @cached_property
    def anomalies(self) -> pd.DataFrame | None:
        """The unusual past values of each target's largest series, as forecast rows, if the model can find them."""
        if not self.has_paths:
            return None
        largest = np.zeros_like(self.running)
        for outlook in self.outlooks:
            largest[outlook.by_series.index[:MAX_SEARCHED]] = True
        model = restricted(last_step(self.model), largest)
        found = to_pandas(model.anomalies())
        rows = frame_rows(found, model, self.actuals, 0)
        return rows.assign(actual=found["actual"].to_numpy(), error=found["error"].to_numpy())

    @cached_property
    def folds(self) -> Attempt:
        """The backtest behind the verdict: the default one, with fewer folds if the history is short."""
        first, last = observed_span(self.panel)
        length = last - first + 1
        two_seasons = min(2 * choose_season(self.model, self.panel), length // 2)
        least = max(self.horizon, _FEWEST_TRAINING_STEPS, two_seasons)  # to train on, for the verdict to be fair
        if (n_folds := min(N_FOLDS, (length - least) // self.horizon)) < 1:
            steps = count(length, step_name(self.panel.calendar))
            return Attempt(
                obstacle=f"There is too little history for a backtest: {steps}, where a horizon of {self.horizon:,} "
                f"needs {least + self.horizon:,}."
            )
        cutoffs = choose_cutoffs(self.panel, self.horizon, n_folds, self.horizon)
        try:
            result = run_folds(self.model, Folds(self.actuals, self.data, self.horizon), cutoffs, refit=True)
        except DataError as error:
            return Attempt(obstacle="The backtest could not be run.", cause=str(error))
        return Attempt(result, f"horizon={self.horizon}, n_folds={n_folds}")


def make_review(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    future: Any = None,
    summarize: str = "auto",
    asked: Mapping[str, Any] | None = None,
) -> Review:
    """Use `estimator` as it is if it was fitted on this very data; otherwise fit a copy."""
    _check(estimator, summarize, bool(asked))
    actuals, data = read_dataset(estimator, X, y)
    if not _is_fitted_on(estimator, _history_alone(actuals.panel, estimator)):
        estimator = clone(estimator, safe=False)
        estimator.fit(data.X) if y is None else estimator.fit(data.X, data.y)
    actuals = replace(actuals, panel=_history_alone(actuals.panel, estimator))
    horizon, transformed = choose_horizon(last_step(estimator), actuals.panel), future
    if future is not None and transformers(estimator):
        transformed = transform(estimator, data.with_latest_values(future, int(actuals.panel.ends.max()) - 1))
    return Review(estimator, actuals, horizon, transformed, summarize, asked or {}, data, future)


def _check(estimator: Any, summarize: str, needs_paths: bool) -> None:
    check_estimator(estimator)
    model = innermost(estimator)
    if not hasattr(model, "forecast") or hasattr(estimator, "regressor"):
        raise TypeError(f"A report needs a model with forecast(), or a Pipeline that ends in one, not {estimator!r}.")
    if summarize not in ("auto", "sum", "mean"):
        raise ValueError(f"summarize must be 'auto', 'sum' or 'mean', not {summarize!r}.")
    if needs_paths and not gives_arrays(model):
        raise ValueError(f"period and exceed need the sample paths of an RNNForecaster, not {type(model).__name__}.")


def _history_alone(panel: Panel, estimator: Any) -> Panel:
    """Without the trailing blank rows that the model at the end of a Pipeline took for the future."""
    fitted = fitted_panel(estimator)
    if fitted is None or isinstance(estimator, PanelForecaster) or len(fitted.starts) != len(panel.starts):
        return panel
    return panel.sliced(0, np.clip(fitted.ends, last_values(panel) + 1, panel.ends) - panel.starts)


def _is_fitted_on(estimator: Any, panel: Panel) -> bool:
    fitted = fitted_panel(estimator)
    if fitted is None or fitted.calendar != panel.calendar or not np.array_equal(fitted.keys, panel.keys):
        return False
    arrays = ["starts", "offsets", "values"]
    if isinstance(estimator, PanelForecaster):  # a transformer would have changed the covariates
        arrays += ["known", "past", "static"]
    return all(np.array_equal(getattr(fitted, name), getattr(panel, name), equal_nan=True) for name in arrays)
