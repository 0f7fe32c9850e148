"""Everything that a report rests on: the fit, its forecast and two backtests, each made on first use."""

from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from tsrnn._data.panel import Panel, last_values, still_running, usual_lag
from tsrnn._errors import DataError
from tsrnn._evaluation.folds import can_reuse, transform, transformers
from tsrnn._evaluation.future import future_rows
from tsrnn._evaluation.result import Backtest
from tsrnn._evaluation.rolling import (
    check_estimator,
    choose_cutoffs,
    choose_horizon,
    choose_season,
    default_folds,
    observed_span,
    run_folds,
)
from tsrnn._evaluation.source import Data, Source, innermost, last_step, read_source
from tsrnn._report.outlook import MIN_ORIGINS, Outlook
from tsrnn._report.summary import summary_text
from tsrnn._wording import count, step_name, target_groups

N_FOLDS = 3
MAX_ORIGINS = 40
_ORIGIN_ROWS = 1_000_000  # past this many rows, no more origins are tried than a range needs


@dataclass(frozen=True)
class Trial:
    """A backtest and the arguments that repeat it, or the reason why there is none."""

    result: Backtest | None = None
    arguments: str = ""
    obstacle: str = ""

    def rows_of(self, series: np.ndarray) -> pd.DataFrame | None:
        rows = None if self.result is None else self.result._rows_of(series)
        return None if rows is None or rows.empty else rows


@dataclass(frozen=True, eq=False)
class Review:
    model: Any  # fitted on all of the data
    source: Source
    data: Data
    horizon: int
    future: Any

    @property
    def panel(self) -> Panel:
        return self.source.panel

    @cached_property
    def outlooks(self) -> list[Outlook]:
        """One for each target."""
        panel, (model, future), outlooks = self.panel, self.asking, []
        rows = future_rows(model, self.source, self.horizon, future)
        for group in target_groups(panel):
            running, start, ours = group[self._running[group]], panel.ends[group].max(), rows
            if lag := start - panel.ends[running].min():
                ours = future_rows(model, self.source, self.horizon + int(lag), future)
            wanted = np.isin(ours["series"], running) & ours["position"].between(start, start + self.horizon - 1)
            outlooks.append(Outlook(panel, self.source.clock, running, group[~self._running[group]], ours[wanted]))
        return outlooks

    @cached_property
    def asking(self) -> tuple[Any, Any]:
        """The forecaster and its `future`. It forgets the series that have ended, so they need no covariates."""
        model = last_step(self.model)
        if hasattr(model, "_only") and not self._running.all():
            model = model._only(self._running)
        if self.future is None or not transformers(self.model):
            return model, self.future
        return model, transform(self.model, self.data.disguise(self.future, int(self.panel.ends.max()) - 1))

    @cached_property
    def _running(self) -> np.ndarray:
        fitted, running = getattr(last_step(self.model), "panel_", None), np.zeros(len(self.panel.starts), dtype=bool)
        for group in target_groups(self.panel):
            can_catch_up = fitted is not None and not fitted.schema.known
            max_lag = usual_lag(self.panel, group, self.horizon) if can_catch_up else 0
            running[group] = still_running(self.panel, group, self.horizon, max_lag)
        return running

    @cached_property
    def folds(self) -> Trial:
        """The backtest behind the verdict: the default one, with fewer folds if the history is short."""
        length, least = self._lengths
        if (n_folds := min(N_FOLDS, (length - least) // self.horizon)) < 1:
            steps = count(length, step_name(self.panel.calendar))
            return Trial(
                obstacle=f"There is too little history for a backtest: {steps}, where a horizon of {self.horizon:,} "
                f"needs {least + self.horizon:,}."
            )
        return self._try(n_folds, self.horizon, refit=True)

    @cached_property
    def origins(self) -> Trial:
        """The backtest behind a total's range: one fit, and origins over the last third or half of the history."""
        length, least = self._lengths
        room = min(length // 2, length - least) - self.horizon + 1
        if room < MIN_ORIGINS or self.folds.result is None:
            return Trial(
                obstacle=f"the history has room for {max(room, 0)}" if room < MIN_ORIGINS else "there are none"
            )
        if not can_reuse(self.model):
            return Trial(obstacle="this model would have to be trained again for each")
        room = min(max(length // 3 - self.horizon + 1, MIN_ORIGINS), room)
        affordable = _ORIGIN_ROWS // (self.horizon * len(self.panel.starts))
        n_origins = int(np.clip(affordable, MIN_ORIGINS, min(MAX_ORIGINS, room)))
        return self._try(n_origins, min((room - 1) // (n_origins - 1), self.horizon), refit=False)

    def summary(self, *, backtest: bool = True) -> str:
        """The report's first screen as text. Without `backtest`, only what needs no further fit."""
        return summary_text(self, backtest)

    def save(self, path: str | PathLike[str]) -> Path:
        """Write the report, as HTML or PDF by the suffix."""
        from tsrnn._report.saving import save_report

        return save_report(self, path)

    def save_plot(self, path: str | PathLike[str]) -> Path:
        """Write a picture of the forecast, and of predicted against actual on the held-out tail."""
        from tsrnn._report.saving import save_review_plot

        return save_review_plot(self, path)

    @cached_property
    def _lengths(self) -> tuple[int, int]:
        """The steps of history, and the fewest that a fold should train on for its verdict to be fair."""
        first, last = observed_span(self.panel)
        length = last - first + 1
        return length, max(self.horizon, 8, min(2 * choose_season(self.model, self.panel), length // 2))

    def _try(self, n_folds: int, step: int, refit: bool) -> Trial:
        cutoffs = choose_cutoffs(self.panel, self.horizon, n_folds, step)
        try:
            result = run_folds(self.model, default_folds(self.source, self.data, self.horizon), cutoffs, refit)
        except DataError as error:
            return Trial(obstacle=f"The backtest could not be run. {error}" if refit else "their backtest failed")
        options = "" if refit else f", step={step}, refit=False"
        return Trial(result, f"horizon={self.horizon}, n_folds={n_folds}{options}")


def review(estimator: Any, X: Any, y: Any = None, *, future: Any = None) -> Review:
    """Use `estimator` as it is if it was fitted on this very data; otherwise fit a copy."""
    check_estimator(estimator)
    model = innermost(estimator)
    if not hasattr(model, "forecast") or hasattr(estimator, "regressor"):
        raise TypeError(f"A report needs a model with forecast(), or a Pipeline that ends in one, not {estimator!r}.")
    source, data = read_source(estimator, X, y)
    if not _is_fitted_on(estimator, _history_alone(source.panel, estimator)):
        estimator = clone(estimator, safe=False)
        estimator.fit(data.X) if y is None else estimator.fit(data.X, data.y)
    source = replace(source, panel=_history_alone(source.panel, estimator))
    return Review(estimator, source, data, choose_horizon(last_step(estimator), source.panel), future)


def _history_alone(panel: Panel, estimator: Any) -> Panel:
    """Without the trailing blank rows that the model at the end of a Pipeline took for the future."""
    fitted = getattr(last_step(estimator), "panel_", None)
    if fitted is None or hasattr(estimator, "panel_") or len(fitted.starts) != len(panel.starts):
        return panel
    return panel.sliced(0, np.clip(fitted.ends, last_values(panel) + 1, panel.ends) - panel.starts)


def _is_fitted_on(estimator: Any, panel: Panel) -> bool:
    fitted = getattr(last_step(estimator), "panel_", None)
    if fitted is None or fitted.calendar != panel.calendar or not np.array_equal(fitted.keys, panel.keys):
        return False
    arrays = ["starts", "offsets", "values", *(["known", "past", "static"] if hasattr(estimator, "panel_") else [])]
    return all(np.array_equal(getattr(fitted, name), getattr(panel, name), equal_nan=True) for name in arrays)
