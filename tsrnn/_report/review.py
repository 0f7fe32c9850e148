"""Everything that a report rests on, each part computed on first use: the forecast's total, and two backtests."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from tsrnn._data.clock import Clock
from tsrnn._data.panel import Covariate, Panel, last_values, still_running, usual_lag
from tsrnn._errors import DataError
from tsrnn._evaluation.dataset import Actuals, Dataset, read_dataset
from tsrnn._evaluation.estimators import (
    PanelForecaster,
    check_estimator,
    choose_horizon,
    choose_season,
    fitted_panel,
    innermost,
    last_step,
    needs_no_refit,
    restricted,
    transform,
    transformers,
)
from tsrnn._evaluation.folds import Folds
from tsrnn._evaluation.rolling import HeldOut, choose_cutoffs, observed_span, run_folds
from tsrnn._evaluation.rows import explained_rows, future_rows, rows_of
from tsrnn._evaluation.scores import values_at
from tsrnn._wording import clock_times, count, period_label, step_name, target_groups, target_name

MIN_ORIGINS = 20  # held-out totals that a range needs, so that four lie beyond it
RANGE_LEVEL = 0.8
N_FOLDS = 3  # as in `backtest`, so that its default call repeats the verdict
MAX_ORIGINS = 40  # more would overlap, and add little evidence
_ORIGIN_ROWS = 1_000_000  # past this many rows, no more origins are tried than a range needs
_FEWEST_TRAINING_STEPS = 8  # a fold that trains on fewer says nothing of the model


@dataclass(frozen=True, eq=False)
class Outlook:
    """One target's forecast over one period, for the series that are still running."""

    panel: Panel
    clock: Clock
    series: np.ndarray
    ended: np.ndarray
    rows: pd.DataFrame

    @property
    def name(self) -> str:
        return target_name(self.panel, self.series[0])

    @cached_property
    def span(self) -> tuple[int, int]:
        return int(self.rows["position"].min()), int(self.rows["position"].max())

    @property
    def period(self) -> str:
        return period_label(self.clock, *self.span)

    @property
    def total(self) -> float:
        return float(self.rows["mean"].sum())

    @cached_property
    def year_shift(self) -> int | None:
        return _steps_to_last_year(self.clock, *self.span)

    @cached_property
    def compared(self) -> pd.DataFrame:
        """The rows that have a value a year earlier, with that value as `last_year`."""
        if self.year_shift is None:
            return self.rows.iloc[:0].assign(last_year=0.0)
        series, positions = self.rows["series"].to_numpy(), self.rows["position"].to_numpy()
        return self.rows.assign(last_year=values_at(self.panel, series, positions - self.year_shift)).dropna()

    @cached_property
    def by_series(self) -> pd.DataFrame:
        """Expected and last year's totals, largest first. Last year's is blank unless it is complete."""
        ours, earlier = self.rows.groupby("series")["mean"], self.compared.groupby("series")["last_year"]
        table = pd.DataFrame({"expected": ours.sum(), "last_year": earlier.sum()})
        table["last_year"] = table["last_year"].where(earlier.size().reindex(table.index) == ours.size())
        table["change"] = (table["expected"] - table["last_year"]) / table["last_year"].abs().replace(0, np.nan)
        return table.sort_values("expected", key=abs, ascending=False, kind="stable")

    def total_range(self, held_out: pd.DataFrame) -> tuple[float, float] | None:
        """The total, give or take the miss that 80% of held-out totals stayed within. None with too few origins."""
        totals = held_out.groupby("fold")[["mean", "actual"]].sum()
        if len(totals) < MIN_ORIGINS:
            return None
        misses = (totals["actual"] - totals["mean"]).abs()
        signed = self.rows["mean"].min() < 0 or (self.panel.select(self.series).values < 0).any()
        if not signed and self.total > 0 and (totals["mean"] > 0).all():
            growth = self.total / totals["mean"]
            misses *= np.maximum(growth, np.sqrt(growth))  # misses grow with the total, but shrink as a count's do
        miss = float(np.quantile(misses, RANGE_LEVEL, method="higher"))
        return self.total - miss if signed else max(self.total - miss, 0.0), self.total + miss


def _steps_to_last_year(clock: Clock, first: int, last: int) -> int | None:
    """Steps back to the same dates last year, or to the same weekdays if the period is under four weeks."""
    calendar = clock.calendar
    if not calendar.dated:
        return None
    shift = round(calendar.steps_per_year)
    if calendar.step_days < 6:
        days = (last + 1 - first) * calendar.step_days
        candidates = first - shift + np.arange(-shift // 30 - 2, shift // 30 + 3)
        back = pd.DateOffset(years=1) if days > 27.5 else pd.DateOffset(days=364)
        wanted = clock_times(clock, [first])[0] - back
        shift = first - int(candidates[np.argmax(clock_times(clock, candidates) >= wanted)])
    return shift if shift > last - first else None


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
class Review:
    """A model and its data, with the forecast and the two backtests that a report is written from."""

    model: Any  # fitted on all of the data
    actuals: Actuals
    data: Dataset
    horizon: int
    future: Any

    @property
    def panel(self) -> Panel:
        return self.actuals.panel

    @property
    def period(self) -> str:
        """The span of the history, in words."""
        return period_label(self.actuals.clock, self.panel.starts.min(), self.panel.ends.max() - 1)

    @cached_property
    def outlooks(self) -> list[Outlook]:
        """One for each target."""
        return [self._outlook(group) for group in target_groups(self.panel)]

    @cached_property
    def forecaster(self) -> Any:
        """The model's last step, without the series that have ended, so that they need no covariates."""
        return restricted(last_step(self.model), self._running)

    @cached_property
    def forecaster_future(self) -> Any:
        """`future` as it reaches the forecaster."""
        if self.future is None or not transformers(self.model):
            return self.future
        return transform(self.model, self.data.with_latest_values(self.future, int(self.panel.ends.max()) - 1))

    @cached_property
    def known(self) -> tuple[Covariate, ...]:
        """The covariates known ahead that the forecaster reads."""
        fitted = fitted_panel(self.model)
        return () if fitted is None else fitted.schema.known

    @cached_property
    def explained(self) -> pd.DataFrame | None:
        """The parts of the forecast, if the model can give them."""
        can_explain = isinstance(self.forecaster, PanelForecaster)
        return explained_rows(self.forecaster, self.actuals, self.forecaster_future) if can_explain else None

    def _outlook(self, group: np.ndarray) -> Outlook:
        running, ended = group[self._running[group]], group[~self._running[group]]
        start = self.panel.ends[group].max()
        lag = int(start - self.panel.ends[running].min())  # late series are forecast further, to cover the same period
        rows = rows_of(self._forecast_rows(self.horizon + lag) if lag else self._rows, running)
        wanted = rows["position"].between(start, start + self.horizon - 1)
        return Outlook(self.panel, self.actuals.clock, running, ended, rows[wanted])

    @cached_property
    def _rows(self) -> pd.DataFrame:
        return self._forecast_rows(self.horizon)

    def _forecast_rows(self, horizon: int) -> pd.DataFrame:
        return future_rows(self.forecaster, self.actuals, horizon, self.forecaster_future)

    @cached_property
    def _running(self) -> np.ndarray:
        can_catch_up = fitted_panel(self.model) is not None and not self.known
        return running_series(self.panel, self.horizon, can_catch_up)

    @cached_property
    def folds(self) -> Attempt:
        """The backtest behind the verdict: the default one, with fewer folds if the history is short."""
        length, least = self._lengths
        if (n_folds := min(N_FOLDS, (length - least) // self.horizon)) < 1:
            steps = count(length, step_name(self.panel.calendar))
            return Attempt(
                obstacle=f"There is too little history for a backtest: {steps}, where a horizon of {self.horizon:,} "
                f"needs {least + self.horizon:,}."
            )
        return self._try(n_folds, self.horizon, refit=True)

    @cached_property
    def origins(self) -> Attempt:
        """The backtest behind a total's range: one fit, and origins over the last third or half of the history."""
        length, least = self._lengths
        room = min(length // 2, length - least) - self.horizon + 1
        if room < MIN_ORIGINS:
            return Attempt(obstacle=f"the history has room for {max(room, 0)}")
        if self.folds.result is None:
            return Attempt(obstacle="there are none")
        if not needs_no_refit(self.model):
            return Attempt(obstacle="this model would have to be trained again for each")
        room = min(max(length // 3 - self.horizon + 1, MIN_ORIGINS), room)
        affordable = _ORIGIN_ROWS // (self.horizon * len(self.panel.starts))
        n_origins = int(np.clip(affordable, MIN_ORIGINS, min(MAX_ORIGINS, room)))
        return self._try(n_origins, min((room - 1) // (n_origins - 1), self.horizon), refit=False)

    @cached_property
    def _lengths(self) -> tuple[int, int]:
        """The steps of history, and the fewest that a fold should train on for its verdict to be fair."""
        first, last = observed_span(self.panel)
        length = last - first + 1
        two_seasons = min(2 * choose_season(self.model, self.panel), length // 2)
        return length, max(self.horizon, _FEWEST_TRAINING_STEPS, two_seasons)

    def _try(self, n_folds: int, step: int, refit: bool) -> Attempt:
        cutoffs = choose_cutoffs(self.panel, self.horizon, n_folds, step)
        try:
            result = run_folds(self.model, Folds(self.actuals, self.data, self.horizon), cutoffs, refit)
        except DataError as error:
            obstacle = "The backtest could not be run." if refit else "their backtest failed"
            return Attempt(obstacle=obstacle, cause=str(error))
        options = "" if refit else f", step={step}, refit=False"
        return Attempt(result, f"horizon={self.horizon}, n_folds={n_folds}{options}")


def running_series(panel: Panel, horizon: int, can_catch_up: bool) -> np.ndarray:
    """A mask of the series that have not ended. Late ones count if they can be forecast further, to catch up."""
    running = np.zeros(len(panel.starts), dtype=bool)
    for group in target_groups(panel):
        max_lag = usual_lag(panel, group, horizon) if can_catch_up else 0
        running[group] = still_running(panel, group, horizon, max_lag)
    return running


def make_review(estimator: Any, X: Any, y: Any = None, *, future: Any = None) -> Review:
    """Use `estimator` as it is if it was fitted on this very data; otherwise fit a copy."""
    check_estimator(estimator)
    model = innermost(estimator)
    if not hasattr(model, "forecast") or hasattr(estimator, "regressor"):
        raise TypeError(f"A report needs a model with forecast(), or a Pipeline that ends in one, not {estimator!r}.")
    actuals, data = read_dataset(estimator, X, y)
    if not _is_fitted_on(estimator, _history_alone(actuals.panel, estimator)):
        estimator = clone(estimator, safe=False)
        estimator.fit(data.X) if y is None else estimator.fit(data.X, data.y)
    actuals = replace(actuals, panel=_history_alone(actuals.panel, estimator))
    return Review(estimator, actuals, data, choose_horizon(last_step(estimator), actuals.panel), future)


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
