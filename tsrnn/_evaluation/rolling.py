"""Rolling-origin evaluation: where to cut, for a backtest and for scikit-learn, and what forecasts are held against."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.model_selection import BaseCrossValidator

from tsrnn._data.calendar import Calendar, bin_calendar, infer_calendar
from tsrnn._data.panel import Panel, ranges
from tsrnn._data.reading import row_times
from tsrnn._data.roles import Roles
from tsrnn._errors import DataError
from tsrnn._evaluation.dataset import Actuals
from tsrnn._evaluation.estimators import choose_season, innermost, needs_no_refit
from tsrnn._evaluation.folds import Folds
from tsrnn._evaluation.rows import rows_of
from tsrnn._evaluation.scores import mase_scales, seasonal_naive, values_at
from tsrnn._limits import MAX_HORIZON, check_count, check_horizon
from tsrnn._wording import count, naive_name, period_label, step_name, target_groups

MAX_ROWS = 200_000_000  # of forecasts, over all folds; at about 100 bytes each, more than a laptop holds
MIN_HISTORY = 2  # steps before the first cutoff: the fewest that show a frequency
_NEARLY_ALL = 0.95  # of a backtest's rows; the rest do not change what its naive guess is called


@dataclass(frozen=True, eq=False, repr=False)
class HeldOut:
    """Forecasts from past cutoffs, beside what happened. Plots and reports read it; `Backtest` adds the methods."""

    name: str
    horizon: int
    season_length: int
    actuals: Actuals
    rows: pd.DataFrame  # forecast rows with actual, seasonal_naive, is_mean, fold, lead and scale, by fold
    compared: pd.DataFrame = field(default_factory=pd.DataFrame)  # other forecasts, with the index of the rows

    @property
    def by_target(self) -> list[pd.DataFrame]:
        """The rows of each target that has any."""
        return [rows for series in target_groups(self.actuals.panel) if len(rows := rows_of(self.rows, series))]

    @property
    def naive_name(self) -> str:
        """What seasonal naive came to: it repeats the last value where the history is shorter than a season."""
        panel, leads = self.actuals.panel, self.rows["lead"].to_numpy()
        repeated = self.rows["position"].to_numpy() - leads - (-leads % self.season_length)
        seasonal = repeated >= panel.starts[self.rows["series"].to_numpy()]
        name = naive_name(panel.calendar, self.season_length if seasonal.any() else 1)
        return f"{name} (the last value, where there is none)" if 0 < seasonal.mean() < _NEARLY_ALL else name

    @property
    def extent(self) -> str:
        """Such as "3 forecasts of 7 days, 10 Jun 2024 to 30 Jun 2024"."""
        folds = count(self.rows["fold"].nunique(), "forecast")
        steps = count(self.horizon, step_name(self.actuals.panel.calendar))
        return f"{folds} of {steps}, {period_label(self.actuals.clock, *self.rows['position'].agg(['min', 'max']))}"


def run_folds(estimator: Any, folds: Folds, cutoffs: np.ndarray, refit: bool, n_jobs: int | None = None) -> HeldOut:
    """Forecast from each cutoff, after a fit at each or, without `refit`, at the first."""
    if not refit and len(cutoffs) > 1 and not needs_no_refit(estimator):
        raise ValueError(f"{type(estimator).__name__} cannot take in newer history without training. Use refit=True.")
    estimator = clone(estimator, safe=False)
    model, panel = innermost(estimator), folds.actuals.panel
    if getattr(model, "horizon", 0) is None:
        model.horizon = folds.horizon
    batches = cutoffs[:, None] if refit else [cutoffs]
    frames = Parallel(n_jobs)(delayed(folds.run)(estimator, batch) for batch in batches)
    season = choose_season(estimator, panel)
    rows = _beside_actuals(pd.concat(frames, ignore_index=True), panel, cutoffs, folds.horizon, season)
    return HeldOut(type(model).__name__, folds.horizon, season, folds.actuals, rows)


def observed_span(panel: Panel) -> tuple[int, int]:
    """The grid positions of the first and the last value of any series."""
    seen = ranges(panel.starts, panel.lengths)[~np.isnan(panel.values)]
    return int(seen.min()), int(seen.max())


def choose_cutoffs(panel: Panel, horizon: int, n_folds: int, step: int) -> np.ndarray:
    """Ascending grid positions, `step` apart, of which the last is a horizon before the last value."""
    first, last = observed_span(panel)
    length = last - first + 1
    needed = MIN_HISTORY + horizon + (n_folds - 1) * step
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


def _beside_actuals(made: pd.DataFrame, panel: Panel, cutoffs: np.ndarray, horizon: int, season: int) -> pd.DataFrame:
    """Keep the forecasts that have both a history and an actual value, and add what scores need."""
    series, position, cutoff = (made.pop(name).to_numpy(np.int64) for name in ("series", "position", "cutoff"))
    lead = position - cutoff
    actual = values_at(panel, series, position)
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
    return rows.assign(scale=mase_scales(panel, season, cutoffs)[series[kept], fold[kept]])


class TimeSplit(BaseCrossValidator):
    """Forward-looking folds that cut every series at the same time.

    scikit-learn's `TimeSeriesSplit` counts rows, so it needs one series, in order and without gaps. This splitter
    counts steps of the calendar. The test periods follow each other up to the last time in the data, and each fold
    trains on all that comes before.

    Parameters
    ----------
    n_splits : int, default 3
        The number of folds.
    horizon : int, optional
        The steps in each test period. By default, a usual number for the frequency, as in `RNNForecaster`.
    gap : int, default 0
        The steps left out between training and test.
    time_col : hashable, optional
        The time column, needed only where there are several dates or the steps are numbered. Rows without any time
        are taken as consecutive steps.
    freq : str, optional
        Count in periods of this frequency, as for an order log that the forecaster aggregates.

    Examples
    --------
    >>> import pandas as pd
    >>> from tsrnn import TimeSplit
    >>> months = pd.date_range("2024-01-01", periods=4, freq="MS")
    >>> X = pd.DataFrame({"store": ["a"] * 4 + ["b"] * 4, "month": [*months, *months]})
    >>> for train, test in TimeSplit(n_splits=2, horizon=1).split(X):
    ...     print(train, test)
    [0 1 4 5] [2 6]
    [0 1 2 4 5 6] [3 7]
    """

    def __init__(
        self,
        n_splits: int = 3,
        horizon: int | None = None,
        gap: int = 0,
        *,
        time_col: Hashable | None = None,
        freq: Any = None,
    ) -> None:
        self.n_splits = check_count("n_splits", n_splits, 1, MAX_HORIZON)
        self.horizon = None if horizon is None else check_horizon(horizon)
        self.gap = check_count("gap", gap, 0, MAX_HORIZON)
        self.time_col = time_col
        self.freq = freq

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of folds. The arguments are ignored."""
        return self.n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the row numbers of each fold's training and test rows, earliest fold first.

        The times come from a column or the index of `X`, or else from the index of `y`. `groups` is ignored.
        """
        steps, usual_horizon = self._steps(X, y)
        horizon = self.horizon or usual_horizon
        span, held_out = int(steps.max()) + 1, self.n_splits * horizon
        if span <= held_out + self.gap:
            raise DataError(
                f"{self.n_splits} folds of {horizon} steps and a gap of {self.gap} leave nothing to train on: "
                f"the data spans {span:,} steps. Lower n_splits, horizon or gap."
            )
        for fold, first in enumerate(range(span - held_out, span, horizon), 1):
            test = np.flatnonzero((steps >= first) & (steps < first + horizon))
            if len(test) == 0:
                raise DataError(f"Fold {fold} falls in a gap of the data and has no rows. Use a longer horizon.")
            yield np.flatnonzero(steps < first - self.gap), test

    def _steps(self, X: Any, y: Any) -> tuple[np.ndarray, int]:
        """The step of each row, counted from the earliest, and the calendar's usual horizon."""
        times = row_times(X, y, Roles(time_col=self.time_col))
        if isinstance(times, pd.DatetimeIndex):
            calendar = infer_calendar(times) if self.freq is None else bin_calendar(times, self.freq)
            positions = calendar.positions(times) if self.freq is None else calendar.periods(times)
            return positions - positions.min(), calendar.default_horizon
        if self.freq is not None:
            raise DataError("freq needs dates, and the data has none. Pass time_col, or leave freq out.")
        numbers = np.arange(np.shape(X)[0]) if times is None else times.to_numpy() - times.min()
        return numbers // max(np.gcd.reduce(numbers), 1), Calendar(None).default_horizon
