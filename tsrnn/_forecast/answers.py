"""Puts the user's questions to a model, and frames what it answers."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tsrnn._data.frames import check_size, interval_bounds, window_frame
from tsrnn._data.future import read_asked, windows_at, windows_for_rows, with_future
from tsrnn._data.history import History
from tsrnn._data.panel import Panel
from tsrnn._data.tables import Table
from tsrnn._forecast.model import Model
from tsrnn._limits import check_horizon


@dataclass(frozen=True, eq=False)
class ForecastArrays:
    """W forecasts of K steps each, before ids and times are put beside them."""

    series: np.ndarray  # (W,) in the panel of the history
    firsts: np.ndarray  # (W,) the grid position of each forecast's first step
    horizon: int
    columns: dict[Hashable, np.ndarray]  # each (W, K)


@dataclass(frozen=True)
class Answers:
    model: Model
    history: History
    n_jobs: int | None

    def forecast(self, horizon: int | None, future: Any, level: Any) -> pd.DataFrame:
        return self._frame(self.forecast_arrays(self._steps(horizon), future, level))

    def forecast_arrays(self, horizon: int | None, future: Any, level: Any) -> ForecastArrays:
        horizon = self.horizon(horizon)
        panel, origins = self._ahead(future, horizon)
        return self._arrays(panel, self.history.series, origins, horizon, level)

    def forecast_arrays_at(self, cutoffs: Any, horizon: int, level: Any) -> ForecastArrays:
        """Forecasts from just after each cutoff, of the series that have begun and not ended by then."""
        series, origins = windows_at(self.history, cutoffs)
        check_size(len(series), horizon)
        return self._arrays(self.history.panel, series, origins, horizon, level)

    def forecast_partitions(self, frame: Any, horizon: int | None, future: Any, level: Any) -> Any:
        """`forecast` for the series of a Dask frame, as a lazy frame."""
        from tsrnn._dask import forecast_partitions

        steps = self.horizon(horizon)
        # What workers are sent holds no rows, and runs on one thread, since Dask runs a task on each core.
        light = replace(self, history=self.history.recent(0, 0), n_jobs=self.n_jobs or 1)
        return forecast_partitions(
            frame,
            future,
            light.history,
            self.model.memory,
            level,
            lambda history, ahead: replace(light, history=history).forecast(steps, ahead, level),
        )

    def future_partitions(self, frame: Any, horizon: int | None) -> Any:
        """The ids and times to be forecast for the series of a Dask frame, as a lazy frame."""
        from tsrnn._dask import future_partitions

        return future_partitions(frame, self.history.recent(0, 0), self.model.memory, self.horizon(horizon))

    def explain(self, future: Any) -> pd.DataFrame:
        return self._frame(self.explain_arrays(future, self._steps(None)))

    def explain_arrays(self, future: Any, horizon: int | None = None) -> ForecastArrays:
        horizon, series = self.horizon(horizon), self.history.series
        panel, origins = self._ahead(future, horizon)
        parts = self.model.explain(panel, series, origins, horizon)
        taken = {*panel.keys.columns, self.history.layout.columns.time_label}  # an id may be a static covariate too
        named: dict[Hashable, np.ndarray] = {
            f"{name} (effect)" if name in taken else name: part for name, part in parts.items()
        }
        return ForecastArrays(series, panel.starts[series] + origins, horizon, named)

    def predict(self, table: Table, quantiles: Any) -> np.ndarray:
        width, wanted = self.history.layout.width, _read_quantiles(quantiles)
        result = np.full((len(table) * width, 1 if wanted is None else len(wanted)), np.nan)
        for asked in windows_for_rows(self.history, table, self.model.memory):
            horizon = int(asked.leads.max()) + 1
            check_size(len(asked.series), horizon)
            point, _, bounds = self._ask(asked.panel, asked.series, asked.origins, horizon, wanted)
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

    def _ahead(self, future: Any, horizon: int) -> tuple[Panel, np.ndarray]:
        check_size(len(self.history.series), horizon)
        panel, origins = with_future(self.history, future, horizon, self.model.memory, self.model.settings.horizon)
        return panel, origins[self.history.series]

    def _arrays(
        self, panel: Panel, series: np.ndarray, origins: np.ndarray, horizon: int, level: Any
    ) -> ForecastArrays:
        names = interval_bounds(level)
        point, mean, bounds = self._ask(panel, series, origins, horizon, np.array([*names.values()]))
        columns: dict[Hashable, np.ndarray] = {"forecast": point, "mean": mean}
        columns |= {name: bounds[..., at] for at, name in enumerate(names)}
        return ForecastArrays(series, panel.starts[series] + origins, horizon, columns)

    def _frame(self, arrays: ForecastArrays) -> pd.DataFrame:
        return window_frame(self.history, arrays.series, arrays.firsts, arrays.horizon, arrays.columns)

    def _ask(
        self, panel: Panel, series: np.ndarray, origins: np.ndarray, horizon: int, quantiles: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        ordered, back = np.unique([] if quantiles is None else quantiles, return_inverse=True)
        forecast = self.model.forecast(panel, series, origins, horizon, ordered, n_jobs=self.n_jobs)
        return forecast.point, forecast.mean, forecast.quantiles[..., back]


def _read_quantiles(quantiles: Any) -> np.ndarray | None:
    if quantiles is None:
        return None
    wanted = np.atleast_1d(quantiles)
    if wanted.ndim > 1 or not wanted.size or wanted.dtype.kind != "f" or not ((wanted > 0) & (wanted < 1)).all():
        raise ValueError(f"quantiles takes numbers between 0 and 1, such as [0.1, 0.9], not {quantiles!r}.")
    return wanted.astype(np.float64)
