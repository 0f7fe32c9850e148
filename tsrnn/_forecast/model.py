"""A trained forecaster, and its forecasts in the user's units."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tsrnn._data.panel import Panel, ranges
from tsrnn._data.tables import listed
from tsrnn._data.wall_clock import LARGEST_CHANGE, on_wall_clock, windows_on_wall_clock
from tsrnn._engine.ensemble import Ensemble
from tsrnn._engine.kernels.losses import MIDDLE, NORMAL_QUANTILES
from tsrnn._engine.sampling import Pool
from tsrnn._engine.threads import thread_count
from tsrnn._errors import DataError
from tsrnn._features.window import ForecastSource
from tsrnn._forecast.coarse import Coarse
from tsrnn._forecast.effects.filling import reads_the_past, with_stand_ins
from tsrnn._forecast.effects.regressors import LONGEST_LAG, Regressor
from tsrnn._forecast.network import Outputs
from tsrnn._forecast.preprocessing import Prepared, Preprocessor
from tsrnn._forecast.quantiles import Calibration, floors_of, interpolated, is_sparse, mean_of, point_of, rate_of_rare
from tsrnn._forecast.settings import Settings

CELLS_AT_ONCE = 2_000_000  # rows read, or numbers forecast, in one go: bounds the memory of a large request
QUIET = 0.05  # of a window's scale: medians below it are those of intermittent demand
GRADIENT_WINDOWS = 128  # that the flow of the gradient is averaged over


class Forecast(NamedTuple):
    point: np.ndarray  # W, K
    mean: np.ndarray  # W, K
    quantiles: np.ndarray  # W, K, Q


@dataclass(frozen=True, eq=False)
class Model:
    """Immutable. It forecasts any panel with the same columns; a series that it has not seen gets shared effects."""

    preprocessor: Preprocessor
    ensemble: Ensemble
    calibration: Calibration
    wall_clock: bool = False  # whether it lays a panel of elapsed time on the local clock
    lost_holidays: dict[Regressor, list[str] | None] = field(default_factory=dict)  # with the dates in its file, if any
    blends: bool = True  # with its own forecasts at a coarser frequency

    @property
    def settings(self) -> Settings:
        return self.preprocessor.settings

    @property
    def memory(self) -> int:
        """The most rows of a series that a forecast depends on."""
        has_lags = any(term.regressor.kind.endswith("lags") for term in self.preprocessor.effects.terms)
        repeated = round(LARGEST_CHANGE / 24 / self.settings.step_days) if self.wall_clock else 0
        return self.settings.memory + LONGEST_LAG * has_lags + repeated

    @property
    def notes(self) -> tuple[str, ...]:
        """What the user gave that the model could not use."""
        effects = self.preprocessor.effects
        _, events, known, past = effects.influences
        idle = [encoder.name for encoder in (*known, *past) if not encoder.width]
        notes = [f"The covariate {name!r} never varies in the history, so it cannot be used." for name in idle]
        if unused := [name for name in self.preprocessor.unused if name not in idle]:
            notes.append(f"The history shows no effect of these covariates, so they are not used: {listed(unused, 5)}.")
        learnt = {term.regressor.name for term in effects.terms if term.regressor.kind == "event"}
        if events is not None and (unlearnt := sorted(set(events["event"]) - learnt)):
            names = listed(unlearnt, 5)
            notes.append(f"The history shows no effect of these events, so they do not move the forecast: {names}.")
        if self.lost_holidays:
            names = listed((holiday.name for holiday in self.lost_holidays), 5)
            notes.append(
                "The installed holidays package has no match for these holidays of the saved model, so their own "
                f"effects are lost: {names}. Fit the model again, with any that still count among its events."
            )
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
        if self.wall_clock and len(series):
            panel, series, origins, steps = windows_on_wall_clock(panel, series, origins, horizon, self.memory)
            local = replace(self, wall_clock=False)
            found = local.forecast(panel, series, origins, int(steps.max()) + 1, quantiles, n_jobs=n_jobs)
            return Forecast(*(part[np.arange(len(steps))[:, None], steps] for part in found))
        levels, shape = tuple(np.asarray(quantiles, float).ravel().tolist()), (len(series), horizon)
        result = Forecast(np.empty(shape), np.empty(shape), np.empty((*shape, len(levels))))
        for part in self._parts(panel, series, origins, horizon):
            prepared = self.prepare(panel, series[part], origins[part], horizon, self._needs_copies(horizon))
            found = self.forecast_prepared(*prepared, horizon, levels, n_jobs)
            result.point[part], result.mean[part], result.quantiles[part] = found
        return result

    def for_history(self, panel: Panel) -> Model:
        """The model for series that were passed in place of the stored ones."""
        effects = self.preprocessor.effects.for_history(panel)
        is_same = effects is self.preprocessor.effects
        return self if is_same else replace(self, preprocessor=replace(self.preprocessor, effects=effects))

    def rough(self, horizon: int) -> Model:
        """A quicker model for a first look: it forecasts only so many steps, and asks for no second opinion."""
        if not self.settings.enriched:  # other networks' inputs or weights may depend on the horizon
            return self
        preprocessor = replace(self.preprocessor, settings=replace(self.settings, horizon=horizon))
        return replace(self, preprocessor=preprocessor, blends=False)

    def _needs_copies(self, horizon: int) -> bool:
        """Whether each window needs rows of its own, because those after its origin are written to."""
        return horizon > self.settings.direct_horizon or reads_the_past(self.preprocessor.effects)

    def _parts(self, panel: Panel, series: np.ndarray, origins: np.ndarray, horizon: int) -> list[np.ndarray]:
        """The windows, in batches of bounded memory."""
        order = np.lexsort((origins, series))
        is_copied = np.diff(series[order], prepend=-1).astype(bool) | self._needs_copies(horizon)
        cost = np.cumsum(
            is_copied * np.minimum(panel.lengths[series[order]], self.memory)
            + 8 * max(horizon, self.settings.direct_horizon)
            + (self.memory // 4 if self._coarse else 0)
        )
        return np.split(order, np.flatnonzero(np.diff(cost // CELLS_AT_ONCE)) + 1) if len(order) else []

    def prepare(
        self, panel: Panel, series: np.ndarray, origins: np.ndarray, horizon: int, apart: bool
    ) -> tuple[Prepared, np.ndarray, np.ndarray]:
        """The rows that some windows need, and the windows' places in those. `apart` gives each its own copy."""
        chosen, places = (series, np.arange(len(series))) if apart else np.unique(series, return_inverse=True)
        first, last = np.full(len(chosen), np.iinfo(np.int64).max), np.zeros(len(chosen), np.int64)
        np.minimum.at(first, places, origins)
        np.maximum.at(last, places, origins)
        begin = np.maximum(first - self.memory, 0)
        block = self.settings.direct_horizon
        excerpt, effects = panel.excerpt(chosen, begin, last + -(-horizon // block) * block), None
        if reads_the_past(self.preprocessor.effects):
            season = self.settings.season_length
            excerpt, effects = with_stand_ins(self.preprocessor.effects, excerpt, first - begin, season)
        return self.preprocessor.prepare(excerpt, first - begin, effects), places, origins - begin[places]

    def forecast_prepared(
        self,
        prepared: Prepared,
        series: np.ndarray,
        origins: np.ndarray,
        horizon: int,
        levels: tuple[float, ...],
        n_jobs: int | None,
    ) -> Forecast:
        settings, effects = self.settings, self.preprocessor.effects
        windows, never_negative = self.preprocessor.windows(prepared, series, origins, self.memory)
        knots, mean = self._knots(prepared.source, windows, horizon, thread_count(n_jobs))
        if prepared.effects is not None:
            coming = prepared.effects.at(windows["origin"][:, None] + np.arange(horizon))
            if settings.enriched:  # below the floor a quantile means zero, and an effect may lift it from there
                knots = np.maximum(knots, floors_of(windows)[..., None])
            knots = effects.widened(effects.restored(knots, coming), NORMAL_QUANTILES, coming)
            mean = effects.restored(mean[..., None], coming)[..., 0]
        is_floored = never_negative if settings.non_negative == "auto" else np.full(len(windows), settings.non_negative)
        values = interpolated(knots, (0.5, *levels), is_floored)
        median = values[..., 0]
        if settings.enriched:
            mean = np.maximum(mean, np.where(is_floored, 0, -np.inf)[:, None])
        else:
            mean = self._implied_mean(prepared, windows, knots, median, is_floored)
        if not (np.isfinite(values).all() and np.isfinite(mean).all()):
            raise DataError("The forecast overflows. Check the latest values and the covariates for typing errors.")
        return Forecast(mean if settings.point == "mean" else median, mean, values[..., 1:])

    def _implied_mean(
        self, prepared: Prepared, windows: np.ndarray, knots: np.ndarray, median: np.ndarray, is_floored: np.ndarray
    ) -> np.ndarray:
        """Without an output for the mean: that of the quantiles, or the rate of sales too rare for them to see."""
        mean = median.copy() if self.settings.loss == "squared" else mean_of(knots, is_floored)
        if (quiet := is_floored & (median.max(axis=1) < QUIET * windows["scale"])).any():
            stop = windows["origin"][quiet]
            first = np.maximum(stop - self.settings.geometry.span, windows["begin"][quiet])
            mean[quiet] = np.maximum(mean[quiet], rate_of_rare(prepared.panel.values, first, stop)[:, None])
        return mean

    def run(self, source: ForecastSource, windows: np.ndarray, threads: int) -> Outputs:
        return self.preprocessor.network.run(self.ensemble.weights, source, windows, threads)

    @cached_property
    def _coarse(self) -> Coarse | None:
        return Coarse.of(self.preprocessor.network, self.ensemble.weights) if self.blends else None

    def _knots(
        self, source: ForecastSource, windows: np.ndarray, horizon: int, threads: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The calibrated quantiles at the network's own levels (W, horizon, knots), and its mean (W, horizon)."""
        found = self.run(source, windows, threads)
        if self._coarse:
            found = self._coarse.blended(found, source.values, windows, threads)
        outputs, baselines, units, excess = found
        knots = baselines[..., None] + units[..., None] * self.calibration.knots(outputs)
        block = self.settings.direct_horizon
        if horizon > block:
            medians = self._continued(source, windows, knots[..., MIDDLE], horizon, threads)
            # Those later windows hold smooth forecasts, so their own widths would be too narrow.
            last = min(self.settings.season_length, block)
            distances = (knots - knots[..., MIDDLE, None])[:, -last:].mean(1, keepdims=True)
            growth = np.sqrt(np.arange(block + 1, horizon + 1) / (block - (last - 1) / 2))[:, None]
            knots = np.hstack([knots, medians[:, block:horizon, None] + distances * growth])
            excess = np.hstack([excess, excess[:, block - last + np.arange(horizon - block) % last]])
        floor = floors_of(windows)
        mean = np.maximum(knots[..., MIDDLE], floor) + excess
        mean *= np.where(is_sparse(knots[..., MIDDLE], mean, floor), self.calibration.sparse_factor, 1)
        return knots[:, :horizon], mean[:, :horizon]

    def _continued(
        self, source: ForecastSource, windows: np.ndarray, first_medians: np.ndarray, horizon: int, threads: int
    ) -> np.ndarray:
        """Medians past the trained horizon: each block is forecast as if the medians before it had come true.

        Forecasts of nothing but forecasts would drift, so from there on the last year or season repeats.
        """
        source = source._replace(values=source.values.copy(), past=source.past.copy())
        source.past[ranges(windows["origin"], windows["stop"] - windows["origin"])] = 0
        windows = windows.copy()
        floor = floors_of(windows)
        block = self.settings.direct_horizon
        medians = [first_medians]
        g = self.settings.geometry
        period = g.year or max(g.short, g.long)
        for _ in range(block, min(horizon, max(g.span, 2 * period)), block):
            source.values[windows["origin"][:, None] + np.arange(block)] = np.maximum(medians[-1], floor)
            windows["origin"] += block
            outputs, baselines, units, _ = self.run(source, windows, threads)
            medians.append(baselines + units * point_of(outputs))
        found = np.hstack(medians)
        leads, made = np.arange(horizon), found.shape[1]
        return found[:, np.where(leads < made, leads, made - period + (leads - made) % period)]

    def gradient_flow(self, panel: Panel) -> np.ndarray:
        """The norm of the loss gradient at the state 0, 1, 2, ... recurrent steps back, over full windows if any."""
        panel = on_wall_clock(panel) if self.wall_clock else panel
        prepared = self.preprocessor.prepare(panel, panel.lengths)
        table = self.preprocessor.series_table(prepared)
        skipped = np.maximum(np.minimum(self.settings.lookback, panel.lengths - 1), 0)
        windows = Pool(table, table["begin"] + skipped, panel.lengths - skipped).evenly(GRADIENT_WINDOWS)
        norms = self.ensemble.gradient_flow(self.preprocessor.network.architecture, prepared.source, windows)
        return norms[self.settings.geometry.ahead :]
