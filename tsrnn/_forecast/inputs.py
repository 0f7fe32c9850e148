"""From a panel to what the kernel reads: a source of windows, and a pick for each window."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from tsrnn._data.calendar import Calendar
from tsrnn._data.panel import Panel
from tsrnn._engine.kernels.sources import WINDOW_INDEX
from tsrnn._features.window import ForecastSource
from tsrnn._forecast.calendar_regressors import clock_columns
from tsrnn._forecast.effects import Effects, as_text, is_relative
from tsrnn._forecast.encoders import MOST_STATIC_LEVELS, Encoder, encode, fit_encoders
from tsrnn._forecast.network import Widths, traits_of
from tsrnn._forecast.scaling import scales_of
from tsrnn._forecast.settings import Settings


class Prepared(NamedTuple):
    panel: Panel
    source: ForecastSource
    effect: np.ndarray | None  # on each row


@dataclass(frozen=True)
class Inputs:
    """What was learnt about the columns. None of it belongs to one series."""

    settings: Settings
    past: tuple[Encoder, ...]
    static: tuple[Encoder, ...]
    effects: Effects  # holds the encoders of the known covariates
    clock_width: int
    effect_unit: float  # in which the network is told the effects; 0 if it is not told
    typical: float  # stands in for a history that has no value at all

    @classmethod
    def fit(cls, panel: Panel, settings: Settings) -> Self:
        schema, seen = panel.schema, panel.values[:: max(1, len(panel.values) // 100_000) | 1]
        seen = seen[~np.isnan(seen)]
        relative = is_relative(panel)
        effects = _fit_effects(panel, settings, relative, fit_encoders(schema.known, panel.known))
        encoders = fit_encoders(schema.past, panel.past), fit_encoders(schema.static, panel.static, MOST_STATIC_LEVELS)
        typical = float(np.median(seen)) if len(seen) else 0.0
        unit = 0.0 if not effects.coefficients else 0.25 if relative else float(np.abs(seen - typical).mean()) or 1.0
        return cls(settings, *encoders, effects, _clock(panel.calendar, settings, 0, 1).shape[1], unit, typical)

    def refitted(self, panel: Panel, settings: Settings) -> Self:
        """The same columns for the network, with effects learnt afresh."""
        effects = _fit_effects(panel, settings, self.effects.relative, self.effects.encoders)
        return replace(self, settings=settings, effects=effects)

    @cached_property
    def widths(self) -> Widths:
        known, past, static = (
            sum(c.width for c in encoders) for encoders in (self.effects.encoders, self.past, self.static)
        )
        return Widths(known + bool(self.effect_unit), past, static, self.clock_width)

    @cached_property
    def _traits(self) -> np.ndarray:
        return traits_of(self.settings)

    def prepare(self, panel: Panel, effect: np.ndarray | None = None) -> Prepared:
        encoders = self.effects.encoders, self.past, self.static
        if [table.shape[1] for table in (panel.known, panel.past, panel.static)] != [len(each) for each in encoders]:
            raise ValueError("The data do not have the covariates that the model was fitted on.")
        values = np.require(panel.values, float, ["C", "W"])
        known = encode(self.effects.encoders, panel.known, spare=bool(self.effect_unit))
        weights = np.zeros(0, np.float32) if panel.weights is None else panel.weights / (panel.weights.mean() or 1)
        if has_effects := bool(self.effects.coefficients):
            effect = self.effects.on(panel) if effect is None else effect
            values = self.effects.removed(panel, effect)
            if self.effect_unit:
                known[:, -1] = np.clip(effect / self.effect_unit, -6, 6)
        clock = _clock(panel.calendar, self.settings, int(panel.starts.min()), int(panel.ends.max()))
        tables = known, encode(self.past, panel.past), encode(self.static, panel.static), clock
        if tuple(table.shape[1] for table in tables) != self.widths:
            raise ValueError("The data do not have the calendar that the model was fitted on.")
        source = ForecastSource(values, weights.astype(np.float32), *tables, self._traits, self.settings.geometry)
        return Prepared(panel, source, effect if has_effects else None)

    def windows(
        self, prepared: Prepared, series: np.ndarray, origins: np.ndarray, memory: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Windows at `origins`, rows within their series, and whether each had no negative value in its `memory`."""
        panel, windows = prepared.panel, np.zeros(len(series), WINDOW_INDEX)
        begin = panel.offsets[series]
        origin = begin + origins
        first = np.maximum(origin - memory, begin)
        windows["series"], windows["origin"], windows["begin"] = series, origin, begin
        windows["stop"] = windows["end"] = panel.offsets[series + 1]
        windows["clock"] = panel.starts[series] - panel.starts.min() - begin
        negatives = np.flatnonzero(panel.values < 0)
        never_negative = np.searchsorted(negatives, first) == np.searchsorted(negatives, origin)
        zero_is_kept = self.effects.relative or not self.effects.coefficients
        windows["non_negative"] = never_negative & (zero_is_kept and self.settings.non_negative is not False)
        fallback = self.typical, abs(self.typical)
        windows["centre"], windows["scale"] = scales_of(
            self.settings.scaling, prepared.source.values, first, origin, fallback
        )
        return windows, never_negative


def _fit_effects(panel: Panel, settings: Settings, relative: bool, encoders: tuple[Encoder, ...]) -> Effects:
    events = settings.events
    if events is not None:
        ids = as_text(events.iloc[:, 2:])
        events = events.iloc[:, :2].join(ids.set_axis(map(str, ids.columns), axis=1))
    effects = Effects(relative, settings.country, events, encoders)
    if not (settings.baseline or encoders or settings.country or events is not None):
        return effects
    return effects.fitted(panel, max(settings.season_length, settings.long_season))


def _clock(calendar: Calendar, settings: Settings, first: int, stop: int) -> np.ndarray:
    return clock_columns(calendar, first, stop) if settings.head == "auto" else np.zeros((1, 0), np.float32)
