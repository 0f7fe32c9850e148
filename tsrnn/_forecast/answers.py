"""Puts the user's questions to a model, and frames what it answers."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tsrnn._data.frames import LEVELS, check_size, interval_bounds, quantile_columns, read_quantiles, window_frame
from tsrnn._data.future import read_asked, windows_at, windows_for_rows, with_future
from tsrnn._data.history import History
from tsrnn._data.keys import find_keys, unite_keys
from tsrnn._data.tables import Table
from tsrnn._forecast.explaining import explain
from tsrnn._forecast.model import Model
from tsrnn._limits import MAX_HORIZON, MAX_PATH_VALUES, check_count, check_horizon
from tsrnn._planning.analogues import forecast_like, read_like
from tsrnn._planning.estimation import Deferred
from tsrnn._planning.forecaster import Delivered, Forecaster, Windows
from tsrnn._planning.monitoring import anomaly_frame, monitor
from tsrnn._planning.paths import Simulation
from tsrnn._planning.totals import forecast_totals
lazy from tsrnn._dask import forecast_partitions, future_partitions


@dataclass(frozen=True, eq=False)
class ForecastArrays:
    """W forecasts of K steps each, before ids and times are put beside them."""

    series: np.ndarray  # (W,) in the panel of the history
    firsts: np.ndarray  # (W,) the grid position of each forecast's first step
    horizon: int
    columns: dict[Hashable, np.ndarray]  # each (W, K)


@dataclass(frozen=True)
class Answers:
    forecaster: Forecaster
    dependence: Deferred
    random_state: Any

    @property
    def model(self) -> Model:
        return self.forecaster.model

    @property
    def history(self) -> History:
        return self.forecaster.history

    def suited(self) -> Answers:
        """For forecasts from the end of a history that was passed in place of the stored one."""
        model = self.model.for_history(self.history.observed)
        return replace(self, forecaster=replace(self.forecaster, model=model))

    def forecast(
        self, horizon: int | None, future: Any, level: Any, quantiles: Any = None, like: Any = None
    ) -> pd.DataFrame:
        steps, columns = self._steps(horizon), quantile_columns(level, quantiles)
        if like is not None:
            return self._forecast_like(steps, future, columns, like)
        return self._frame(_arrays(self.forecaster, self._ahead(future, steps), steps, columns))

    def forecast_arrays(self, horizon: int | None, future: Any, level: Any) -> ForecastArrays:
        horizon = self.horizon(horizon)
        return _arrays(self.forecaster, self._ahead(future, horizon), horizon, interval_bounds(level))

    def forecast_arrays_at(self, cutoffs: Any, horizon: int, level: Any) -> ForecastArrays:
        """Forecasts from just after each cutoff, of the series that have begun and not ended by then."""
        windows = Windows(self.history.panel, *windows_at(self.history, cutoffs))
        check_size(len(windows.series), horizon)
        return _arrays(self.forecaster.of_the_past(), windows, horizon, interval_bounds(level))

    def paths(self, n_paths: int, horizon: int | None, future: Any) -> np.ndarray:
        steps = self._steps(horizon)
        windows = self._ahead(future, steps)
        n_paths = check_count("n_paths", n_paths, 1, MAX_PATH_VALUES)
        if (size := n_paths * steps * len(windows.series)) > MAX_PATH_VALUES:
            raise ValueError(
                f"The paths would hold {size:,} values, past the limit of {MAX_PATH_VALUES:,}. Lower n_paths, or use "
                "forecast_totals, which never holds them all."
            )
        simulation = Simulation(self.forecaster, self.dependence.get(), windows, steps, self.random_state)
        return simulation.paths(n_paths, windows.panel.calendar.working_steps(windows.firsts, steps))

    def totals(
        self,
        period: Any = None,
        by: Any = "series",
        future: Any = None,
        level: Any = LEVELS,
        quantiles: Any = None,
        exceed: Any = None,
        horizon: int | None = None,
    ) -> pd.DataFrame:
        """`forecast_totals`, always as pandas, and for any horizon."""
        return forecast_totals(
            replace(self.forecaster, plain=False),
            self.dependence.get(),
            self._ahead(future, self._steps(horizon), margin=MAX_HORIZON),
            horizon=self.horizon(horizon),
            period=period,
            by=by,
            quantiles=quantile_columns(level, quantiles),
            exceed=exceed,
            random_state=self.random_state,
        )

    def monitor(self, X: Any, y: Any, overlap: str) -> pd.DataFrame:
        return monitor(self.forecaster, X, y, interval_bounds(LEVELS), overlap)

    def anomalies(self) -> pd.DataFrame:
        return anomaly_frame(self.forecaster, interval_bounds(LEVELS))

    def forecast_partitions(self, frame: Any, horizon: int | None, future: Any, level: Any, quantiles: Any) -> Any:
        """`forecast` for the series of a Dask frame, as a lazy frame."""
        steps = self.horizon(horizon)
        # What workers are sent holds no rows, and runs on one thread, since Dask runs a task on each core.
        light = replace(self.forecaster, history=self.history.recent(0, 0), n_jobs=self.forecaster.n_jobs or 1)

        def forecast(history: History, ahead: Any) -> pd.DataFrame:
            forecaster = replace(light, history=history)
            return Answers(forecaster, Deferred(forecaster), None).forecast(steps, ahead, level, quantiles)

        columns = ["forecast", "mean", *quantile_columns(level, quantiles)]
        return forecast_partitions(frame, future, light.history, self.model.memory, columns, forecast)

    def future_partitions(self, frame: Any, horizon: int | None) -> Any:
        """The ids and times to be forecast for the series of a Dask frame, as a lazy frame."""
        return future_partitions(frame, self.history.recent(0, 0), self.model.memory, self.horizon(horizon))

    def explain(self, future: Any) -> pd.DataFrame:
        return self._frame(self.explain_arrays(future, self._steps(None)))

    def explain_arrays(self, future: Any, horizon: int | None = None) -> ForecastArrays:
        horizon = self.horizon(horizon)
        panel, series, origins = windows = self._ahead(future, horizon)
        parts = explain(self.model, panel, series, origins, horizon)
        delivered = self.forecaster.forecast(windows, horizon).point
        is_limited = self.forecaster.cap is not None or self.forecaster.booked is not None
        name = "limits" if is_limited else "history"  # which takes up the rounding of counts
        parts |= {"forecast": delivered, name: parts.get(name, 0) + (delivered - parts["forecast"])}
        taken = {*panel.keys.columns, self.history.layout.columns.time_label}  # an id may be a static covariate too
        named: dict[Hashable, np.ndarray] = {
            f"{name} (effect)" if name in taken else name: part for name, part in parts.items()
        }
        return ForecastArrays(series, panel.starts[series] + origins, horizon, named)

    def predict(self, table: Table, quantiles: Any) -> np.ndarray:
        width, wanted = self.history.layout.width, read_quantiles(quantiles)
        result = np.full((len(table) * width, 1 if wanted is None else len(wanted)), np.nan)
        for asked in windows_for_rows(self.history, table, self.model.memory):
            horizon = int(asked.leads.max()) + 1
            check_size(len(asked.series), horizon)
            windows = Windows(asked.panel, asked.series, asked.origins)
            point, _, bounds = self.forecaster.forecast(windows, horizon, () if wanted is None else wanted)
            result[asked.places] = (point[..., None] if wanted is None else bounds)[asked.which, asked.leads]
        last_axis = result.shape[1:] if np.ndim(quantiles) else ()
        return result.reshape(len(table), *([width] if width > 1 else []), *last_axis)

    def series_of(self, table: Table) -> np.ndarray:
        """The series of each value that `predict` gives, as (rows, targets)."""
        layout = self.history.layout
        ids = read_asked(layout.named(table), self.history, "X", 0).ids
        return ids[:, None] * layout.width + np.arange(layout.width)

    def horizon(self, horizon: int | None) -> int:
        return self.model.settings.horizon if horizon is None else check_horizon(horizon)

    def _steps(self, horizon: int | None) -> int:
        check_size(len(self.history.series), self.horizon(horizon))
        return self.history.steps_for(self.horizon(horizon))

    def _ahead(self, future: Any, horizon: int, margin: int = 0, history: History | None = None) -> Windows:
        """A window from the end of each series, with the covariates of the horizon and up to `margin` steps more."""
        history = history or self.history
        check_size(len(history.series), horizon)
        panel, origins = with_future(history, future, horizon, self.model.memory, margin or self.model.settings.horizon)
        return Windows(panel, history.series, origins[history.series])

    def _forecast_like(self, steps: int, future: Any, columns: dict[str, float], like: Any) -> pd.DataFrame:
        """The new series take their places among the others, in the order of their ids."""
        history, levels = self.history, np.array([*columns.values()])
        analogues = read_like(like, history)
        is_new = np.repeat(find_keys(history.keys, analogues.keys) >= 0, history.layout.width)
        windows = self._ahead(future, steps, history=replace(history, live=history.live & ~is_new))
        new_keys, firsts, found = forecast_like(self.forecaster, windows, analogues, future, steps, levels)
        keys, old, new = unite_keys(history.panel.keys, new_keys)
        series = np.r_[old[windows.series], new]
        order = np.argsort(series)
        both = zip(self.forecaster.forecast(windows, steps, levels), found, strict=True)
        results = _columns(Delivered(*(np.concatenate(pair)[order] for pair in both)), columns)
        history = replace(history, panel=replace(history.panel, keys=keys))
        return window_frame(history, series[order], np.r_[windows.firsts, firsts][order], steps, results)

    def _frame(self, arrays: ForecastArrays) -> pd.DataFrame:
        return window_frame(self.history, arrays.series, arrays.firsts, arrays.horizon, arrays.columns)


def _arrays(forecaster: Forecaster, windows: Windows, horizon: int, columns: dict[str, float]) -> ForecastArrays:
    found = forecaster.forecast(windows, horizon, [*columns.values()])
    return ForecastArrays(windows.series, windows.firsts, horizon, _columns(found, columns))


def _columns(found: Delivered, names: Iterable[str]) -> dict[Hashable, np.ndarray]:
    columns: dict[Hashable, np.ndarray] = {"forecast": found.point, "mean": found.mean}
    return columns | {name: found.quantiles[..., at] for at, name in enumerate(names)}
