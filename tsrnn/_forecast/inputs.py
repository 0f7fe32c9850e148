"""From a panel to what the kernel reads: a source of windows, and a pick for each window."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from tsrnn._data.calendar import Calendar
from tsrnn._data.panel import Panel
from tsrnn._engine.kernels.sources import PICK
from tsrnn._features.window import Windows
from tsrnn._forecast.choices import Choices
from tsrnn._forecast.covariates import MOST_STATIC_LEVELS, Coding, encode, fit_codings
from tsrnn._forecast.effects import Effects, as_text, is_relative
from tsrnn._forecast.network import Widths, traits_of
from tsrnn._forecast.occasions import clock_columns
from tsrnn._forecast.scaling import scales_of
from tsrnn._forecast.settings import Settings


class Prepared(NamedTuple):
    panel: Panel
    source: Windows
    effect: np.ndarray | None  # on each row


@dataclass(frozen=True)
class Inputs:
    """What was learnt about the columns. None of it belongs to one series."""

    settings: Settings
    past: tuple[Coding, ...]
    static: tuple[Coding, ...]
    effects: Effects  # holds the codings of the known covariates
    clock_width: int
    effect_unit: float  # in which the network is told the effects; 0 if it is not told
    typical: float  # stands in for a history that has no value at all

    @classmethod
    def fit(cls, panel: Panel, settings: Settings, choices: Choices) -> Self:
        schema, seen = panel.schema, panel.values[:: max(1, len(panel.values) // 100_000) | 1]
        seen = seen[~np.isnan(seen)]
        relative = is_relative(panel)
        effects = _fit_effects(panel, settings, choices, relative, fit_codings(schema.known, panel.known))
        codings = fit_codings(schema.past, panel.past), fit_codings(schema.static, panel.static, MOST_STATIC_LEVELS)
        typical = float(np.median(seen)) if len(seen) else 0.0
        unit = 0.0 if not effects.coefficients else 0.25 if relative else float(np.abs(seen - typical).mean()) or 1.0
        return cls(settings, *codings, effects, _clock(panel.calendar, settings, 0, 1).shape[1], unit, typical)

    def refitted(self, panel: Panel, settings: Settings, choices: Choices) -> Self:
        """The same columns for the network, with effects learnt afresh."""
        effects = _fit_effects(panel, settings, choices, self.effects.relative, self.effects.codings)
        return replace(self, settings=settings, effects=effects)

    @cached_property
    def widths(self) -> Widths:
        known, past, static = (
            sum(c.width for c in codings) for codings in (self.effects.codings, self.past, self.static)
        )
        return Widths(known + bool(self.effect_unit), past, static, self.clock_width)

    @cached_property
    def _traits(self) -> np.ndarray:
        return traits_of(self.settings)

    def prepare(self, panel: Panel, effect: np.ndarray | None = None) -> Prepared:
        codings = self.effects.codings, self.past, self.static
        if [table.shape[1] for table in (panel.known, panel.past, panel.static)] != [len(each) for each in codings]:
            raise ValueError("The data do not have the covariates that the model was fitted on.")
        values = np.require(panel.values, float, ["C", "W"])
        known = encode(self.effects.codings, panel.known, spare=bool(self.effect_unit))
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
        source = Windows(values, weights.astype(np.float32), *tables, self._traits, self.settings.geometry)
        return Prepared(panel, source, effect if has_effects else None)

    def picks(
        self, prepared: Prepared, series: np.ndarray, origins: np.ndarray, memory: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Windows at `origins`, rows within their series, and whether each had no negative value in its `memory`."""
        panel, picks = prepared.panel, np.zeros(len(series), PICK)
        begin = panel.offsets[series]
        origin = begin + origins
        first = np.maximum(origin - memory, begin)
        picks["series"], picks["origin"], picks["begin"] = series, origin, begin
        picks["stop"] = picks["end"] = panel.offsets[series + 1]
        picks["clock"] = panel.starts[series] - panel.starts.min() - begin
        negatives = np.flatnonzero(panel.values < 0)
        never_negative = np.searchsorted(negatives, first) == np.searchsorted(negatives, origin)
        zero_is_kept = self.effects.relative or not self.effects.coefficients
        picks["non_negative"] = never_negative & (zero_is_kept and self.settings.non_negative is not False)
        fallback = self.typical, abs(self.typical)
        picks["centre"], picks["scale"] = scales_of(
            self.settings.scaling, prepared.source.values, first, origin, fallback
        )
        return picks, never_negative


def _fit_effects(
    panel: Panel, settings: Settings, choices: Choices, relative: bool, codings: tuple[Coding, ...]
) -> Effects:
    events = choices.events
    if events is not None:
        ids = as_text(events.iloc[:, 2:])
        events = events.iloc[:, :2].join(ids.set_axis(map(str, ids.columns), axis=1))
    effects = Effects(relative, choices.country, events, codings)
    if not (settings.baseline or codings or choices.country or events is not None):
        return effects
    return effects.fitted(panel, max(settings.season_length, settings.long_season))


def _clock(calendar: Calendar, settings: Settings, first: int, stop: int) -> np.ndarray:
    return clock_columns(calendar, first, stop) if settings.head == "auto" else np.zeros((1, 0), np.float32)
