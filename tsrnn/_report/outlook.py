"""What a fitted model expects: its forecast for each target, beside last year, and the totals of that forecast."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tsrnn._data.clock import Clock
from tsrnn._data.panel import TARGET, Covariate, Panel, longest_delay, still_running
from tsrnn._errors import DataError
from tsrnn._evaluation.dataset import Actuals
from tsrnn._evaluation.estimators import answers_of, fitted_panel, gives_arrays, last_step, restricted
from tsrnn._evaluation.rows import future_rows, rows_of
from tsrnn._evaluation.scores import values_at
from tsrnn._planning.periods import Together
from tsrnn._report.additivity import sum_or_mean
from tsrnn._wording import clock_times, period_label, target_groups, target_name

_PERIODS = {"D": 1, "MS": 30.44, "QS": 91.31, "YS": 365.25}  # that a forecast may land in, with their days
_FEWEST_STEPS = 3  # in such a period
_MOST_PERIODS = 12


@dataclass(frozen=True, eq=False)
class Outlook:
    """One target's forecast over one period, for the series that are still running."""

    panel: Panel
    clock: Clock
    series: np.ndarray
    ended: np.ndarray
    rows: pd.DataFrame
    how: str  # "sum" or "mean": what sums the values up
    zeros: bool  # whether an absent row is a zero

    @property
    def noun(self) -> str:
        return "total" if self.how == "sum" else "average"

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
        return float(self.rows["mean"].agg(self.how))

    @cached_property
    def year_shift(self) -> int | None:
        return _steps_to_last_year(self.clock, *self.span)

    @cached_property
    def compared(self) -> pd.DataFrame:
        """The rows that have a value a year earlier, with that value as `last_year`."""
        if self.year_shift is None:
            return self.rows.iloc[:0].assign(last_year=0.0)
        series, then = self.rows["series"].to_numpy(), self.rows["position"].to_numpy() - self.year_shift
        values = values_at(self.panel, series, then)
        if self.zeros:  # a product sold nothing before its first order
            values[(then >= self.panel.starts.min()) & (then < self.panel.starts[series])] = 0
        return self.rows.assign(last_year=values).dropna()

    @cached_property
    def by_series(self) -> pd.DataFrame:
        """Expected and last year's totals, largest first. Last year's is blank unless it is complete."""
        ours, earlier = self.rows.groupby("series")["mean"], self.compared.groupby("series")["last_year"]
        table = pd.DataFrame({"expected": ours.agg(self.how), "last_year": earlier.agg(self.how)})
        table["last_year"] = table["last_year"].where(earlier.size().reindex(table.index) == ours.size())
        table["change"] = (table["expected"] - table["last_year"]) / table["last_year"].abs().replace(0, np.nan)
        return table.sort_values("expected", key=abs, ascending=False, kind="stable")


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


@dataclass(frozen=True, eq=False)
class Projection:
    """A fitted model's forecast, each part computed on first use. It needs no data but the model's own history."""

    model: Any
    actuals: Actuals
    horizon: int
    future: Any  # as it reaches the forecaster
    summarize: str
    asked: Mapping[str, Any]  # the arguments of `forecast_totals`, if the user asked for certain totals

    @property
    def panel(self) -> Panel:
        return self.actuals.panel

    @cached_property
    def outlooks(self) -> list[Outlook]:
        """One for each target."""
        return [self._outlook(group) for group in target_groups(self.panel)]

    @cached_property
    def forecaster(self) -> Any:
        """The model's last step, without the series that have ended, so that they need no covariates."""
        return restricted(last_step(self.model), self.running)

    @cached_property
    def known(self) -> tuple[Covariate, ...]:
        """The covariates known ahead that the forecaster reads."""
        fitted = fitted_panel(self.model)
        return () if fitted is None else fitted.schema.known

    @cached_property
    def running(self) -> np.ndarray:
        """A mask of the series that have not ended. Late ones count if they can be forecast further, to catch up."""
        can_catch_up = fitted_panel(self.model) is not None and not self.known
        running = np.zeros(len(self.panel.starts), dtype=bool)
        for group in target_groups(self.panel):
            max_lag = longest_delay(self.panel, group, self.horizon) if can_catch_up else 0
            running[group] = still_running(self.panel, group, self.horizon, max_lag)
        return running

    @property
    def has_paths(self) -> bool:
        """Whether sums have ranges. Another library's model does not say how its errors move together."""
        return gives_arrays(self.forecaster)

    def totals(self, period: Any = None, **arguments: Any) -> pd.DataFrame:
        return answers_of(self.forecaster).totals(period, future=self.future, **{"horizon": self.horizon} | arguments)

    @property
    def whole(self) -> pd.DataFrame:
        """The total of all series over the horizon."""
        return self._of_all[:: self.horizon + 1]

    @property
    def by_step(self) -> pd.DataFrame:
        return self._of_all.drop(self.whole.index)

    @cached_property
    def _of_all(self) -> pd.DataFrame:
        return self.totals(Together(None, 1), by=None)

    @cached_property
    def landing(self) -> pd.DataFrame | None:
        """The totals that were asked for; or else of all series, by the shortest period that suits the horizon."""
        if self.asked:
            return self.totals(**self.asked)
        calendar = self.panel.calendar
        if not (self.has_paths and calendar.dated and any(outlook.how == "sum" for outlook in self.outlooks)):
            return None
        shortest = calendar.step_days * max(_FEWEST_STEPS, self.horizon / _MOST_PERIODS) * 0.99
        if (period := next((name for name, days in _PERIODS.items() if days >= shortest), None)) is None:
            return None
        first, last = self.outlooks[0].span
        before, start, after = clock_times(self.actuals.clock, [first - 1, first, last + 1]).year
        tables = []
        with suppress(DataError):  # a loaded model may lack the start of the period under way
            tables.append(self.totals(period, by=None))
        if period in ("MS", "QS") and before == start < after:  # the year under way ends within the horizon
            with suppress(DataError):
                tables.append(self.totals("YS", by=None, horizon=1))
        return pd.concat(tables, ignore_index=True) if tables else None

    def of_target(self, totals: pd.DataFrame, outlook: Outlook) -> pd.DataFrame:
        """One target's rows of some totals. A Pipeline may have renamed it."""
        if len(targets := self.panel.schema.targets) == 1:
            return totals
        at = targets.index(self.panel.keys[TARGET].iloc[outlook.series[0]])
        return totals[totals[TARGET] == answers_of(self.model).history.layout.schema.targets[at]].drop(columns=TARGET)

    def _outlook(self, group: np.ndarray) -> Outlook:
        running, ended = group[self.running[group]], group[~self.running[group]]
        start, calendar = self.panel.ends[group].max(), self.panel.calendar
        rows = rows_of(self._rows, running)
        wanted = rows["position"].between(start, start + calendar.steps_for(np.array([start]), self.horizon) - 1)
        zeros = fitted_panel(self.model) is not None and answers_of(self.model).history.layout.zeros
        return Outlook(self.panel, self.actuals.clock, running, ended, rows[wanted], self._how(running), zeros)

    def _how(self, series: np.ndarray) -> str:
        if self.summarize != "auto":
            return self.summarize
        stated = getattr(last_step(self.model), "aggregate", None)
        return stated or sum_or_mean(target_name(self.panel, series[0]), self.panel, series)

    @property
    def steps(self) -> int:
        """How far to forecast, so that late series cover the same period as the others."""
        ends = self.panel.ends
        return self.horizon + int(max(np.ptp(ends[group[self.running[group]]]) for group in target_groups(self.panel)))

    @cached_property
    def _rows(self) -> pd.DataFrame:
        return future_rows(self.forecaster, self.actuals, self.steps, self.future)
