"""A trained forecaster, and its forecasts in the user's units."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tsrnn._data.panel import Panel, ranges
from tsrnn._data.tables import listed
from tsrnn._engine.architecture import Architecture
from tsrnn._engine.ensemble import Ensemble
from tsrnn._engine.kernels.losses import MIDDLE
from tsrnn._engine.learner import predict, thread_count
from tsrnn._errors import DataError
from tsrnn._features.window import ForecastSource
from tsrnn._forecast.inputs import Inputs, Prepared
from tsrnn._forecast.network import architecture_of
from tsrnn._forecast.quantiles import Calibration, mean_of, quantiles_of, rate_of_rare
from tsrnn._forecast.settings import Settings

CELLS_AT_ONCE = 2_000_000  # rows read, or numbers forecast, in one go: bounds the memory of a large request


class Forecast(NamedTuple):
    point: np.ndarray  # W, K
    mean: np.ndarray  # W, K
    quantiles: np.ndarray  # W, K, Q


@dataclass(frozen=True, eq=False)
class Model:
    inputs: Inputs
    ensemble: Ensemble
    calibration: Calibration

    @property
    def settings(self) -> Settings:
        return self.inputs.settings

    @property
    def memory(self) -> int:
        return self.settings.memory

    @property
    def notes(self) -> tuple[str, ...]:
        inputs = self.inputs
        idle = [encoder.name for encoder in (*inputs.effects.encoders, *inputs.past) if not encoder.width]
        notes = [f"The covariate {name!r} never varies in the history, so it cannot be used." for name in idle]
        if unlearnt := inputs.effects.unlearnt_events():
            names = listed(unlearnt, 5)
            notes.append(f"The history shows no effect of these events, so they do not move the forecast: {names}.")
        return tuple(notes)

    @cached_property
    def architecture(self) -> Architecture:
        return architecture_of(self.settings, self.inputs.widths)

    def forecast(
        self,
        panel: Panel,
        series: ArrayLike,
        origins: ArrayLike,
        horizon: int,
        quantiles: ArrayLike,
        *,
        n_jobs: int | None = None,
    ) -> Forecast:
        """Window w forecasts series[w] from its row origins[w] on, and reads no target from there on."""
        series, origins = np.asarray(series, np.int64), np.asarray(origins, np.int64)
        levels, shape = tuple(np.asarray(quantiles, float).ravel().tolist()), (len(series), horizon)
        result = Forecast(np.empty(shape), np.empty(shape), np.empty((*shape, len(levels))))
        for part in self._parts(panel, series, origins, horizon):
            excerpt = self.excerpt(panel, series[part], origins[part], horizon, horizon > self.settings.direct_horizon)
            found = self.forecast_prepared(self.inputs.prepare(excerpt[0]), *excerpt[1:], horizon, levels, n_jobs)
            result.point[part], result.mean[part], result.quantiles[part] = found
        return result

    def _parts(self, panel: Panel, series: np.ndarray, origins: np.ndarray, horizon: int) -> list[np.ndarray]:
        order = np.lexsort((origins, series))
        is_copied = np.diff(series[order], prepend=-1).astype(bool) | (horizon > self.settings.direct_horizon)
        cost = np.cumsum(
            is_copied * np.minimum(panel.lengths[series[order]], self.memory)
            + 8 * max(horizon, self.settings.direct_horizon)
        )
        return np.split(order, np.flatnonzero(np.diff(cost // CELLS_AT_ONCE)) + 1) if len(order) else []

    def excerpt(
        self, panel: Panel, series: np.ndarray, origins: np.ndarray, horizon: int, apart: bool
    ) -> tuple[Panel, np.ndarray, np.ndarray]:
        """The rows that some windows need, and the windows' places in those. `apart` gives each its own copy."""
        chosen, places = (series, np.arange(len(series))) if apart else np.unique(series, return_inverse=True)
        first, last = np.full(len(chosen), np.iinfo(np.int64).max), np.zeros(len(chosen), np.int64)
        np.minimum.at(first, places, origins)
        np.maximum.at(last, places, origins)
        begin, direct_horizon = np.maximum(first - self.memory, 0), self.settings.direct_horizon
        return (
            panel.excerpt(chosen, begin, last + -(-horizon // direct_horizon) * direct_horizon),
            places,
            origins - begin[places],
        )

    def forecast_prepared(
        self,
        prepared: Prepared,
        series: np.ndarray,
        origins: np.ndarray,
        horizon: int,
        levels: tuple[float, ...],
        n_jobs: int | None,
    ) -> Forecast:
        settings, (windows, never_negative) = self.settings, self.inputs.windows(prepared, series, origins, self.memory)
        knots = self._knots(prepared.source, windows, horizon, thread_count(n_jobs))
        if prepared.effect is not None:
            knots = self.inputs.effects.restored(
                knots, prepared.effect[windows["origin"][:, None] + np.arange(horizon), None]
            )
        is_floored = never_negative if settings.non_negative == "auto" else np.full(len(windows), settings.non_negative)
        values = quantiles_of(knots, (0.5, *levels), is_floored)
        median = values[..., 0]
        mean = median.copy() if settings.loss == "squared" else mean_of(knots, is_floored)
        if (quiet := is_floored & (median.max(axis=1) < 0.05 * windows["scale"])).any():
            stop = windows["origin"][quiet]
            first = np.maximum(stop - settings.geometry.span, windows["begin"][quiet])
            mean[quiet] = np.maximum(mean[quiet], rate_of_rare(prepared.panel.values, first, stop)[:, None])
        if not (np.isfinite(values).all() and np.isfinite(mean).all()):
            raise DataError("The forecast overflows. Check the latest values and the covariates for typing errors.")
        return Forecast(mean if settings.point == "mean" else median, mean, values[..., 1:])

    def _knots(self, source: ForecastSource, windows: np.ndarray, horizon: int, threads: int) -> np.ndarray:
        """(W, horizon, knots). Past the trained horizon, each block continues from the medians before it."""
        outputs, baselines, units = run_windows(self, source, windows, threads)
        knots, direct_horizon = (
            baselines[..., None] + units[..., None] * self.calibration.knots(outputs),
            self.settings.direct_horizon,
        )
        if horizon <= direct_horizon:
            return knots[:, :horizon]
        source, windows, medians = (
            source._replace(values=source.values.copy(), past=source.past.copy()),
            windows.copy(),
            [knots[..., MIDDLE]],
        )
        source.past[ranges(windows["origin"], windows["stop"] - windows["origin"])] = 0
        for _ in range(direct_horizon, horizon, direct_horizon):
            floor = np.where(windows["non_negative"], 0, -np.inf)[:, None]
            source.values[windows["origin"][:, None] + np.arange(direct_horizon)] = np.maximum(medians[-1], floor)
            windows["origin"] += direct_horizon
            outputs, baselines, units = run_windows(self, source, windows, threads)
            medians.append(baselines + units * outputs[..., outputs.shape[-1] // 2])
        # Those later windows hold smooth forecasts, so their own widths would be too narrow.
        distances, last = knots - medians[0][..., None], min(self.settings.season_length, direct_horizon)
        growth = np.sqrt(np.arange(direct_horizon + 1, horizon + 1) / (direct_horizon - (last - 1) / 2))[:, None]
        later = (
            np.hstack(medians)[:, direct_horizon:horizon, None] + distances[:, -last:].mean(1, keepdims=True) * growth
        )
        return np.hstack([knots, later])

    def gradient_flow(self, panel: Panel) -> np.ndarray:
        """The norm of the loss gradient at the state 0, 1, 2, ... recurrent steps back."""
        from tsrnn._forecast.gradient_flow import gradient_flow

        return gradient_flow(self, panel)

    def baseline_alone(self) -> "Model":
        return replace(self, ensemble=replace(self.ensemble, weights=np.zeros_like(self.ensemble.weights[:1])))


def run_windows(
    model: Model, source: ForecastSource, windows: np.ndarray, threads: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The networks' (W, K, Q) outputs, and the (W, K) baselines and units that turn them into values."""
    direct_horizon = model.settings.direct_horizon
    found = predict(model.architecture, model.ensemble.weights, source, windows, 2 * direct_horizon, threads)
    centre, scale = windows["centre"][:, None], windows["scale"][:, None]
    return (
        found.outputs[:, 0].astype(float),
        centre + scale * found.notes[:, :direct_horizon],
        scale * found.notes[:, direct_horizon:],
    )
