"""From a panel to what the kernel reads: a source of encoded arrays, and an index for each window."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from pandas.api.indexers import BaseIndexer

from tsrnn._data.panel import Panel, mean_changes
from tsrnn._engine.kernels.sources import WINDOW_INDEX
from tsrnn._features.window import ForecastSource
from tsrnn._forecast.effects.fitted import Effects, RowEffects
from tsrnn._forecast.effects.fitting import Learnt, fit_effects
from tsrnn._forecast.effects.regressors import COVARIATE_KINDS, Influences, as_text
from tsrnn._forecast.encoders import FARTHEST, MOST_STATIC_LEVELS, Encoder, clock_columns, encode, fit_encoders
from tsrnn._forecast.network import NetworkSpec
from tsrnn._forecast.settings import Settings

SAMPLED_VALUES = 100_000  # that the typical value is taken from
ROWS_AT_ONCE = 500_000  # that effects are taken out of in training, which bounds the memory
EFFECT_UNIT = 0.25  # an effect of this share of the level reaches the network as 1: about a good promotion
LEAST_SEASONAL_CHANGE = 0.1  # of the change from row to row, so that a perfectly periodic series gets no huge weight


class Prepared(NamedTuple):
    """A panel, and the same with its effects taken out and its covariates encoded."""

    panel: Panel
    source: ForecastSource
    effects: RowEffects | None


@dataclass(frozen=True)
class Preprocessor:
    """What was learnt about the columns before any network was trained."""

    settings: Settings
    static: tuple[Encoder, ...]
    effects: Effects  # holds the encoders of the known and past covariates
    effect_unit: float  # in which the network is told the effects, as one more known covariate; 0 if it is not told
    typical: float  # stands in for a history that has no value at all
    unused: tuple[str, ...] = ()  # covariates that the network is not shown

    @classmethod
    def fit(cls, panel: Panel, settings: Settings, previous: Self | None = None) -> tuple[Self, Prepared]:
        """Also prepare the panel for training: each row loses the effects that were learnt without its fold.

        After a `previous` fit, the network keeps its columns and only the effects are learnt afresh.
        """
        if previous:
            known, past = previous.effects.influences.known, previous.effects.influences.past
        else:
            known, past = fit_encoders(panel.schema.known, panel.known), fit_encoders(panel.schema.past, panel.past)
        effects, hindsight = _fit_effects(panel, settings, known, past)
        fitted = (
            replace(previous, settings=settings, effects=effects) if previous else cls._new(panel, settings, effects)
        )
        if not effects.terms:
            return fitted, fitted.prepare(panel, panel.lengths)
        values, sizes = np.empty(len(panel.values)), np.empty(len(panel.values), np.float32)
        edges = np.flatnonzero(np.diff(panel.offsets[:-1] // ROWS_AT_ONCE)) + 1
        for series in np.split(np.arange(len(panel.starts)), edges):
            part, at = panel.select(series), slice(panel.offsets[series[0]], panel.offsets[series[-1] + 1])
            rows = effects.on(part, part.lengths)
            unseen = rows._replace(size=rows.size - hindsight[at], discrete=rows.discrete - hindsight[at])
            values[at], sizes[at] = effects.removed(part.values, unseen), unseen.size
        return fitted, Prepared(panel, fitted._source(panel, values, sizes), None)

    @classmethod
    def _new(cls, panel: Panel, settings: Settings, effects: Effects) -> Self:
        seen = panel.values[:: max(1, len(panel.values) // SAMPLED_VALUES) | 1]
        seen = seen[~np.isnan(seen)]
        static = fit_encoders(panel.schema.static, panel.static, MOST_STATIC_LEVELS)
        # In its few steps a pretrained network would learn only noise from a covariate that shows no effect.
        moving = {term.regressor.name for term in effects.terms if term.regressor.kind in COVARIATE_KINDS}
        covariates = (*effects.influences.known, *effects.influences.past) if settings.pretrained else ()
        unused = tuple(encoder.name for encoder in covariates if encoder.name not in moving)
        unit = EFFECT_UNIT if effects.terms else 0.0
        return cls(settings, static, effects, unit, float(np.median(seen)) if len(seen) else 0.0, unused)

    @cached_property
    def _shown(self) -> tuple[tuple[Encoder, ...], ...]:
        """The encoders of the known, past and static covariates. That of an unused one gives no column."""
        influences = self.effects.influences
        known, past = (
            tuple(Encoder(encoder.name, np.nan) if encoder.name in self.unused else encoder for encoder in encoders)
            for encoders in (influences.known, influences.past)
        )
        return known, past, self.static

    @cached_property
    def network(self) -> NetworkSpec:
        """Encoded columns are labelled by their number, which the encoders fix."""
        known, past, static = (
            [str(column) for column in range(sum(encoder.width for encoder in encoders))] for encoders in self._shown
        )
        return NetworkSpec(self.settings, known + ["effects"] * bool(self.effect_unit), past, static)

    def prepare(self, panel: Panel, seen: np.ndarray, effects: RowEffects | None = None) -> Prepared:
        """Nothing is learnt from a series after its first `seen` rows. `effects` replace the fitted ones."""
        if [table.shape[1] for table in (panel.known, panel.past, panel.static)] != [len(each) for each in self._shown]:
            raise ValueError("The data do not have the covariates that the model was fitted on.")
        values = np.require(panel.values, float, ["C", "W"])
        if not self.effects.terms:
            return Prepared(panel, self._source(panel, values, 0.0), None)
        effects = effects or self.effects.on(panel, seen)
        return Prepared(panel, self._source(panel, self.effects.removed(values, effects), effects.size), effects)

    def _source(self, panel: Panel, adjusted: np.ndarray, effects: np.ndarray | float) -> ForecastSource:
        known = encode(self._shown[0], panel.known, spare=bool(self.effect_unit))
        if self.effect_unit:
            known[:, -1] = np.clip(effects / self.effect_unit, -FARTHEST, FARTHEST)
        weights = np.zeros(0, np.float32) if panel.weights is None else panel.weights / (panel.weights.mean() or 1)
        clock = np.zeros((1, 0), np.float32)
        if self.settings.head != "linear":
            clock = clock_columns(panel.calendar, int(panel.starts.min()), int(panel.ends.max()))
        columns = known, encode(self._shown[1], panel.past), encode(self.static, panel.static), clock
        return self.network.source(adjusted, weights.astype(np.float32), *columns)

    def windows(
        self, prepared: Prepared, series: np.ndarray, origins: np.ndarray, memory: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Windows at `origins`, rows within their series, and whether each had no negative value in its `memory`."""
        panel = prepared.panel
        begin = panel.offsets[series]
        origin = begin + origins
        first = np.maximum(origin - memory, begin)
        negatives = np.flatnonzero(panel.values < 0)
        never_negative = np.searchsorted(negatives, first) == np.searchsorted(negatives, origin)
        zero_is_kept = self.effects.relative or not self.effects.terms
        windows = np.zeros(len(series), WINDOW_INDEX)
        windows["series"], windows["origin"], windows["begin"] = series, origin, begin
        windows["stop"] = windows["end"] = panel.offsets[series + 1]
        windows["clock"] = panel.starts[series] - panel.starts.min() - begin
        windows["non_negative"] = never_negative & (zero_is_kept and self.settings.non_negative is not False)
        scales = _scales(
            self.settings.scaling, prepared.source.values, first, origin, (self.typical, abs(self.typical))
        )
        windows["centre"], windows["scale"] = scales
        return windows, never_negative

    def series_table(self, prepared: Prepared) -> np.ndarray:
        """A window at the end of each series. Its errors count in units of its own typical change, as in MASE."""
        panel = prepared.panel
        table = self.windows(prepared, np.arange(len(panel.starts)), panel.lengths, len(panel.values))[0]
        typical = np.zeros(len(table))
        for lag in dict.fromkeys((1, self.settings.season_length)):  # over the season, if the series is long enough
            changes = mean_changes(prepared.source.values, panel.offsets, lag, panel.lengths[:, None])[:, 0]
            typical = np.where(np.isnan(changes), typical, np.maximum(changes, LEAST_SEASONAL_CHANGE * typical))
        table["weight"] = 1 / np.where(typical > 0, typical, np.inf)
        return table


def _fit_effects(panel: Panel, settings: Settings, known: tuple[Encoder, ...], past: tuple[Encoder, ...]) -> Learnt:
    events = settings.events
    if events is not None:
        ids = as_text(events.iloc[:, 2:])
        events = events.iloc[:, :2].join(ids.set_axis(map(str, ids.columns), axis=1))
    influences = Influences(settings.country, events, known, past)
    if not (settings.baseline or known or settings.country or events is not None):
        return Learnt(Effects(influences, relative=True), np.zeros(0))
    return fit_effects(influences, panel, max(settings.season_length, settings.long_season), settings.threads)


class _Ranges(BaseIndexer):
    """Lets pandas roll over any sorted ranges of rows."""

    def get_window_bounds(
        self, num_values: int = 0, min_periods: Any = None, center: Any = None, closed: Any = None, step: Any = None
    ) -> tuple[np.ndarray, np.ndarray]:
        return self.first, self.stop


def _scales(
    scaling: str | None, values: np.ndarray, first: np.ndarray, stop: np.ndarray, fallback: tuple[float, float]
) -> tuple[np.ndarray | float, np.ndarray | float]:
    """A centre and a scale from each range of rows. The kernel scales a "window" itself, unless it is empty."""
    if scaling is None or scaling == "window":
        return fallback if scaling else (0.0, 1.0)
    order, size = np.lexsort((stop, first)), max(len(values), len(first))
    bounds = {
        name: np.pad(rows[order], (0, size - len(rows)), constant_values=size)
        for name, rows in [("first", first), ("stop", stop)]
    }
    rolling = pd.Series(values).reindex(range(size)).rolling(_Ranges(**bounds), min_periods=1)
    if scaling == "standard":
        centre, scale = rolling.mean(), rolling.std(ddof=0)
    elif scaling == "minmax":
        centre = rolling.min()
        scale = rolling.max() - centre
    else:
        centre, scale = rolling.median(), rolling.quantile(0.75) - rolling.quantile(0.25)
        scale = scale.where(scale > 0, rolling.std(ddof=0))
    centre = centre.fillna(fallback[0])
    scale = scale.where(scale > 0, centre.abs().where(centre != 0, fallback[1] or 1.0))
    places = np.argsort(order)
    return centre.to_numpy()[places], scale.to_numpy()[places]
