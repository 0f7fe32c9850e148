"""The total expected over the horizon, its range, and the same period last year."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from tsrnn._data.clock import Clock
from tsrnn._data.panel import Panel
from tsrnn._evaluation.scores import values_at
from tsrnn._wording import clock_times, period_label, target_name

MIN_ORIGINS = 20  # held-out totals that a range needs, so that four lie beyond it
RANGE_LEVEL = 0.8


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
        return _year_shift(self.clock, *self.span)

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


def _year_shift(clock: Clock, first: int, last: int) -> int | None:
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
