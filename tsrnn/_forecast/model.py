"""A trained forecaster, and its forecasts in the user's units."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tsrnn._data.panel import Panel, ranges
from tsrnn._data.tables import listed
from tsrnn._engine.ensemble import Ensemble
from tsrnn._engine.kernels.losses import MIDDLE
from tsrnn._engine.learner import predict, thread_count
from tsrnn._engine.sampling import Pool
from tsrnn._errors import DataError
from tsrnn._features.window import ForecastSource
from tsrnn._forecast.calendar_regressors import CALENDAR
from tsrnn._forecast.preprocessing import Prepared, Preprocessor
from tsrnn._forecast.quantiles import Calibration, mean_of, point_of, quantiles_of, rate_of_rare
from tsrnn._forecast.settings import Settings

CELLS_AT_ONCE = 2_000_000  # rows read, or numbers forecast, in one go: bounds the memory of a large request
QUIET = 0.05  # of a window's scale: medians below it are those of intermittent demand
GRADIENT_WINDOWS = 128  # that the flow of the gradient is averaged over
_OWN_NAMES = ("forecast", "baseline", "history")  # the parts of every explanation


class Forecast(NamedTuple):
    point: np.ndarray  # W, K
    mean: np.ndarray  # W, K
    quantiles: np.ndarray  # W, K, Q


@dataclass(frozen=True, eq=False)
class Model:
    """Immutable, and without state for any one series, so it can forecast any panel with the same columns."""

    preprocessor: Preprocessor
    ensemble: Ensemble
    calibration: Calibration

    @property
    def settings(self) -> Settings:
        return self.preprocessor.settings

    @property
    def memory(self) -> int:
        return self.settings.memory

    @property
    def notes(self) -> tuple[str, ...]:
        """What the user gave that the model could not use."""
        idle = [
            encoder.name
            for encoder in (*self.preprocessor.effects.encoders, *self.preprocessor.past)
            if not encoder.width
        ]
        notes = [f"The covariate {name!r} never varies in the history, so it cannot be used." for name in idle]
        if unlearnt := self.preprocessor.effects.unlearnt_events():
            names = listed(unlearnt, 5)
            notes.append(f"The history shows no effect of these events, so they do not move the forecast: {names}.")
        return tuple(notes)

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
            excerpt = self._excerpt(panel, series[part], origins[part], horizon, horizon > self.settings.direct_horizon)
            found = self._forecast_prepared(
                self.preprocessor.prepare(excerpt[0]), *excerpt[1:], horizon, levels, n_jobs
            )
            result.point[part], result.mean[part], result.quantiles[part] = found
        return result

    def _parts(self, panel: Panel, series: np.ndarray, origins: np.ndarray, horizon: int) -> list[np.ndarray]:
        """The windows, in batches of bounded memory."""
        order = np.lexsort((origins, series))
        is_copied = np.diff(series[order], prepend=-1).astype(bool) | (horizon > self.settings.direct_horizon)
        cost = np.cumsum(
            is_copied * np.minimum(panel.lengths[series[order]], self.memory)
            + 8 * max(horizon, self.settings.direct_horizon)
        )
        return np.split(order, np.flatnonzero(np.diff(cost // CELLS_AT_ONCE)) + 1) if len(order) else []

    def _excerpt(
        self, panel: Panel, series: np.ndarray, origins: np.ndarray, horizon: int, apart: bool
    ) -> tuple[Panel, np.ndarray, np.ndarray]:
        """The rows that some windows need, and the windows' places in those. `apart` gives each its own copy."""
        chosen, places = (series, np.arange(len(series))) if apart else np.unique(series, return_inverse=True)
        first, last = np.full(len(chosen), np.iinfo(np.int64).max), np.zeros(len(chosen), np.int64)
        np.minimum.at(first, places, origins)
        np.maximum.at(last, places, origins)
        begin = np.maximum(first - self.memory, 0)
        block = self.settings.direct_horizon
        return panel.excerpt(chosen, begin, last + -(-horizon // block) * block), places, origins - begin[places]

    def _forecast_prepared(
        self,
        prepared: Prepared,
        series: np.ndarray,
        origins: np.ndarray,
        horizon: int,
        levels: tuple[float, ...],
        n_jobs: int | None,
    ) -> Forecast:
        settings = self.settings
        windows, never_negative = self.preprocessor.windows(prepared, series, origins, self.memory)
        knots = self._knots(prepared.source, windows, horizon, thread_count(n_jobs))
        if prepared.effect is not None:
            effect = prepared.effect[windows["origin"][:, None] + np.arange(horizon), None]
            knots = self.preprocessor.effects.restored(knots, effect)
        is_floored = never_negative if settings.non_negative == "auto" else np.full(len(windows), settings.non_negative)
        values = quantiles_of(knots, (0.5, *levels), is_floored)
        median = values[..., 0]
        mean = median.copy() if settings.loss == "squared" else mean_of(knots, is_floored)
        if (quiet := is_floored & (median.max(axis=1) < QUIET * windows["scale"])).any():
            stop = windows["origin"][quiet]
            first = np.maximum(stop - settings.geometry.span, windows["begin"][quiet])
            mean[quiet] = np.maximum(mean[quiet], rate_of_rare(prepared.panel.values, first, stop)[:, None])
        if not (np.isfinite(values).all() and np.isfinite(mean).all()):
            raise DataError("The forecast overflows. Check the latest values and the covariates for typing errors.")
        return Forecast(mean if settings.point == "mean" else median, mean, values[..., 1:])

    def run(
        self, source: ForecastSource, windows: np.ndarray, threads: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The networks' (W, K, Q) outputs, and the (W, K) baselines and units that turn them into values."""
        architecture = self.preprocessor.network.architecture
        found = predict(architecture, self.ensemble.weights, source, windows, 2 * architecture.horizon, threads)
        baselines, units = np.hsplit(windows["scale"][:, None] * found.exports, 2)
        return found.outputs[:, 0].astype(float), windows["centre"][:, None] + baselines, units

    def _knots(self, source: ForecastSource, windows: np.ndarray, horizon: int, threads: int) -> np.ndarray:
        """(W, horizon, knots): the calibrated quantiles at the network's own levels."""
        outputs, baselines, units = self.run(source, windows, threads)
        knots = baselines[..., None] + units[..., None] * self.calibration.knots(outputs)
        block = self.settings.direct_horizon
        if horizon <= block:
            return knots[:, :horizon]
        medians = self._continued(source, windows, knots[..., MIDDLE], horizon, threads)
        # Those later windows hold smooth forecasts, so their own widths would be too narrow.
        last = min(self.settings.season_length, block)
        distances = (knots - knots[..., MIDDLE, None])[:, -last:].mean(1, keepdims=True)
        growth = np.sqrt(np.arange(block + 1, horizon + 1) / (block - (last - 1) / 2))[:, None]
        return np.hstack([knots, medians[:, block:horizon, None] + distances * growth])

    def _continued(
        self, source: ForecastSource, windows: np.ndarray, first_medians: np.ndarray, horizon: int, threads: int
    ) -> np.ndarray:
        """Medians past the trained horizon: each block is forecast as if the medians before it had come true."""
        source = source._replace(values=source.values.copy(), past=source.past.copy())
        source.past[ranges(windows["origin"], windows["stop"] - windows["origin"])] = 0
        windows = windows.copy()
        floor = np.where(windows["non_negative"], 0, -np.inf)[:, None]
        block = self.settings.direct_horizon
        medians = [first_medians]
        for _ in range(block, horizon, block):
            source.values[windows["origin"][:, None] + np.arange(block)] = np.maximum(medians[-1], floor)
            windows["origin"] += block
            outputs, baselines, units = self.run(source, windows, threads)
            medians.append(baselines + units * point_of(outputs))
        return np.hstack(medians)

    def gradient_flow(self, panel: Panel) -> np.ndarray:
        """The norm of the loss gradient at the state 0, 1, 2, ... recurrent steps back, over full windows if any."""
        prepared = self.preprocessor.prepare(panel)
        table = self.preprocessor.series_table(prepared)
        skipped = np.maximum(np.minimum(self.settings.lookback, panel.lengths - 1), 0)
        windows = Pool(table, table["begin"] + skipped, panel.lengths - skipped).evenly(GRADIENT_WINDOWS)
        norms = self.ensemble.gradient_flow(self.preprocessor.network.architecture, prepared.source, windows)
        return norms[self.settings.geometry.ahead :]

    def explain(self, panel: Panel, series: np.ndarray, origins: np.ndarray, horizon: int) -> dict[str, np.ndarray]:
        """The forecast as a sum of parts: it is made again and again, with one more influence switched on each time.

        Only the rows being forecast are switched: the history stays as it was.
        """
        panel, series, origins = self._excerpt(panel, series, origins, horizon, apart=True)
        effects, coming = self.preprocessor.effects, panel.sliced(origins, panel.lengths)
        rows = ranges(panel.offsets[:-1] + origins, coming.lengths)
        covariates = [encoder.name for encoder in effects.encoders]
        moving = effects.owners(panel.sliced(origins, origins + horizon))
        order = list(dict.fromkeys([CALENDAR, *(name for name in moving if name not in covariates), *covariates]))
        whole_effect = effects.on(panel)

        def forecast_with(forecaster: "Model", active: list[str]) -> np.ndarray:
            known, effect = panel.known.copy(), whole_effect.copy()
            for j, encoder in enumerate(effects.encoders):
                if encoder.name not in active:
                    known[rows, j] = encoder.usual
            effect[rows] = effects.on(replace(coming, known=known[rows]), [*active, *covariates])
            prepared = self.preprocessor.prepare(replace(panel, known=known), effect)
            if CALENDAR not in active:
                prepared.source.calendar[:] = 0
            return forecaster._forecast_prepared(prepared, series, origins, horizon, (), None).point

        uncorrected = replace(self, ensemble=replace(self.ensemble, weights=np.zeros_like(self.ensemble.weights[:1])))
        baseline = forecast_with(uncorrected, [])
        forward = [forecast_with(self, order[:n]) for n in range(len(order) + 1)]
        backward = [forward[-1], *(forecast_with(self, order[n:]) for n in range(1, len(order))), forward[0]]
        # Both orders are averaged, so that two influences share what they do only together.
        parts = (np.diff(forward, axis=0) - np.diff(backward, axis=0)) / 2
        names = [f"{name} (effect)" if name in _OWN_NAMES else name for name in order]
        own = forward[-1], baseline, forward[0] - baseline
        return dict(zip([*_OWN_NAMES, *names], [*own, *parts], strict=True))
