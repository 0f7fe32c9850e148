"""Fitted effects: their size on each row of a panel, and taking them out of values and putting them back."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from tsrnn._data.panel import Panel, range_sums, ranges
from tsrnn._forecast.effects.regressors import COVARIATE_KINDS, Design, Influences, Regressor

CALENDAR = "calendar"  # the owner of effects that have no name of their own
LARGEST = 6.0  # log effect
CLOSURE = -3 * LARGEST  # the coefficient of a state in which a series is always zero; no other effect can undo it
SAYS_NOTHING = np.log(0.2)  # a row that effects shrink below this says nothing about the level
CLOSED = np.log(0.03)  # and below this it is forecast as zero
STRAY_NEGATIVES = 0.02  # the share of a series that may be negative without its logarithm needing room
INTERMITTENT = 0.3  # the share of zeros from which a series can rise from nothing
LIFTS_FROM = 2.0  # the factor above which it does; smaller effects leave its zeros alone
MOST_LIFTED = 8.0  # beyond this factor the rise is an amount, so that the few ordinary sales are not blown up
SAME_SCALE = 3.0  # the ratio of sizes within which a series with a known id is taken as the one fitted
SCALE_ROWS = 500  # the latest rows, from which a series' size is judged: as many as every model file keeps
WIDEST = 1.5  # log factor by which the uncertainty of effects can move a quantile


class Term(NamedTuple):
    """The effect of one regressor: `table` for every series, plus `basis` times the series' own coefficients."""

    owner: str  # its name in an explanation
    regressor: Regressor
    table: np.ndarray  # (cells,)
    basis: np.ndarray  # (cells, n)
    own: np.ndarray  # (listed series, n)
    is_sudden: bool = False  # whether it comes on a few rows, so that recent errors do not show its uncertainty
    target: int = -1  # the only target that it moves, or -1 for all


class Scales(NamedTuple):
    """For each series. Effects add to `y / unit`, or if they are relative to `log(y / unit + cushion)`."""

    unit: np.ndarray
    cushion: np.ndarray
    centre: np.ndarray  # the mean effect of covariates with many values, which is part of the series' level

    def of(self, series: np.ndarray) -> Scales:
        return Scales(*(scale[series] for scale in self))


class RowEffects(NamedTuple):
    """For each row, on the scale where effects add up."""

    size: np.ndarray
    discrete: np.ndarray  # without the covariates of many values, which neither close a day nor lift it from zero
    deviation: np.ndarray  # of `size`
    unit: np.ndarray
    cushion: np.ndarray

    def at(self, rows: np.ndarray) -> RowEffects:
        return RowEffects(*(array[rows] for array in self))


@dataclass(frozen=True, eq=False)
class Effects:
    """Log factors if `relative`, else amounts."""

    influences: Influences
    relative: bool
    terms: tuple[Term, ...] = ()
    series: tuple[str, ...] = ()  # the ids that have scales and coefficients of their own; if none has, units are 1
    scales: Scales = field(default_factory=lambda: Scales(*np.zeros((3, 0))))
    uncertainty: float = 0.0  # the standard deviation of a sudden effect, as a share of its size
    season: int = 1  # whose phases may be closed

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self.series, dtype=object)

    def places(self, panel: Panel) -> np.ndarray:
        """Each series' place in `series`, or -1."""
        return self._index.get_indexer(series_ids(panel)) if self.series else np.full(len(panel.starts), -1)

    def for_history(self, panel: Panel) -> Effects:
        """For a history from elsewhere, in which a known id may stand for a series of quite another size."""
        places = self.places(panel)
        if not (listed := places >= 0).any():
            return self
        ratios = scales_of(panel, panel.lengths, 1).unit[listed] / self.scales.unit[places[listed]]
        strangers = set(places[listed][np.abs(np.log(ratios)) > np.log(SAME_SCALE)].tolist())
        if not strangers:
            return self
        return replace(self, series=tuple(f"\0{i}" if i in strangers else name for i, name in enumerate(self.series)))

    def parts(self, panel: Panel, by_holiday: bool = False) -> Iterator[tuple[Term, np.ndarray]]:
        """Each term and its effect on every row. `by_holiday` credits what all holidays share to each of them."""
        design, places = Design(self.influences, panel), self.places(panel)
        for term in self.terms:
            each = [term]
            if by_holiday and term.regressor.kind == "every holiday":
                each = [
                    term._replace(owner=name, regressor=Regressor("holiday", name)) for name in design.days.holidays
                ]
            yield from ((one, _effect_of(one, design, places)) for one in each)

    def is_gradual(self, term: Term) -> bool:
        """Whether it is of a covariate with many values, and no closure."""
        is_covariate = term.regressor.kind in COVARIATE_KINDS and term.table.min() > CLOSURE
        return is_covariate and bool(self.influences.encoder(term.regressor)[1].knots)

    def on(self, panel: Panel, seen: np.ndarray, only: Collection[str] | None = None) -> RowEffects:
        """Of all owners or only of some. A series that is not listed is sized by its first `seen` rows."""
        discrete, gradual, sudden = np.zeros((3, len(panel.values)))
        for term, effect in self.parts(panel, only is not None):
            if only is None or term.owner in only:
                (gradual if self.is_gradual(term) else discrete)[:] += effect
                if term.is_sudden:
                    sudden += effect
        unit, cushion, centre = (scale.repeat(panel.lengths) for scale in self._scales(panel, seen, gradual))
        size = discrete + gradual - centre
        size = size.clip(-LARGEST, LARGEST) if self.relative else size
        return RowEffects(size, discrete, self.uncertainty * np.abs(sudden), unit, cushion)

    def _scales(self, panel: Panel, seen: np.ndarray, gradual: np.ndarray) -> Scales:
        places = self.places(panel)
        listed = places >= 0
        scales = Scales(np.ones(len(places)), *np.zeros((2, len(places))))
        if self.series and not listed.all():
            scales = scales_of(panel, seen, self.season, gradual)
        for scale, stored in zip(scales, self.scales, strict=True):
            scale[listed] = stored[places[listed]]
        return scales

    def _affine(self, effects: RowEffects) -> tuple[np.ndarray, np.ndarray]:
        """An adjusted value times the first, plus the second, is the value."""
        if not self.relative:
            return np.ones_like(effects.size), effects.size * effects.unit
        factor = np.exp(effects.size)
        if not effects.cushion.any():
            return factor, effects.cushion
        lift = np.clip(np.exp(np.minimum(effects.discrete, effects.size)) / LIFTS_FROM - 1, 0, 1)
        lift[effects.cushion > 1] = 1  # such a cushion makes room for negative values, and always counts
        amount = effects.unit * effects.cushion * lift * (factor - 1)
        return np.where(
            (lift > 0) & (effects.cushion > 0) & (effects.cushion < 1), np.minimum(factor, MOST_LIFTED), factor
        ), amount

    def removed(self, values: np.ndarray, effects: RowEffects) -> np.ndarray:
        factor, amount = self._affine(effects)
        adjusted = (values - amount) / factor
        if not self.relative:
            return adjusted
        adjusted = np.where((effects.cushion < 1) & (values >= 0), np.maximum(adjusted, 0), adjusted)
        return np.where(effects.discrete < SAYS_NOTHING, np.nan, adjusted)

    def restored(self, values: np.ndarray, effects: RowEffects) -> np.ndarray:
        """`values` have one more axis than the effects."""
        factor, amount = self._affine(effects)
        is_open = (effects.discrete >= CLOSED) | (effects.cushion > 1) if self.relative else True
        return values * (factor * is_open)[..., None] + (amount * is_open)[..., None]

    def widened(self, quantiles: np.ndarray, scores: np.ndarray, effects: RowEffects) -> np.ndarray:
        """Restored quantiles (..., Q) at the normal `scores`, with what is uncertain about the effects added."""
        if not effects.deviation.any():
            return quantiles
        middle, reach = quantiles[..., len(scores) // 2, None], effects.deviation[..., None] * scores
        extra = middle * np.expm1(reach.clip(-WIDEST, WIDEST)) if self.relative else reach * effects.unit[..., None]
        return middle + np.sign(scores) * np.hypot(quantiles - middle, extra)


def _effect_of(term: Term, design: Design, places: np.ndarray) -> np.ndarray:
    panel, listed = design.panel, places >= 0
    columns = design.columns(term.regressor, np.column_stack([term.table, term.basis]))
    rows = design.step_of_row if design.is_common(term.regressor) else slice(None)
    effect = columns[:, 0][rows]
    for j in range(term.basis.shape[1] if listed.any() else 0):
        effect = effect + columns[:, 1 + j][rows] * (term.own[places, j] * listed).repeat(panel.lengths)
    if term.target < 0:
        return effect
    return effect * panel.keys["target"].isin([panel.schema.targets[term.target]]).to_numpy().repeat(panel.lengths)


def series_ids(panel: Panel) -> list[str]:
    if not panel.keys.shape[1]:
        return [""] * len(panel.starts)
    columns = ([str(key).removesuffix(".0") for key in column.tolist()] for _, column in panel.keys.items())
    return ["\t".join(row) for row in zip(*columns, strict=True)]


def closed_phases(values: np.ndarray, cells: np.ndarray, count: int, season: int) -> np.ndarray:
    """(count, season): phases that are nearly always zero, in series that seldom are at some other phase.

    `cells` holds each value's series times the season, plus its phase.
    """
    zeros, rows = (np.bincount(cells, x, count * season).reshape(count, -1) for x in (values == 0, ~np.isnan(values)))
    is_open = ((zeros < INTERMITTENT * rows) & (rows >= 3)).any(axis=1, keepdims=True)
    return np.asarray((zeros > 0.9 * rows) & (rows >= 8) & is_open)


def scales_of(panel: Panel, seen: np.ndarray, season: int, gradual: np.ndarray | None = None) -> Scales:
    """From the latest of each series' first `seen` rows. `gradual` is the effect whose mean is the centre."""
    stop = panel.offsets[:-1] + np.minimum(seen, panel.lengths)
    first, values = np.maximum(stop - SCALE_ROWS, panel.offsets[:-1]), np.append(panel.values, np.nan)
    is_seen = ~np.isnan(values)

    def mean(x: np.ndarray, first: np.ndarray = first, stop: np.ndarray = stop) -> np.ndarray:
        return range_sums(x, first, stop) / np.maximum(range_sums(is_seen, first, stop), 1)

    unit = mean(np.where(is_seen, np.abs(values), 0))
    unit[unit == 0] = 1
    cushion = np.zeros(len(unit))
    if (values == 0).any():  # zeros before a launch or after an end do not make a series intermittent
        sold = np.concatenate([[-1], np.flatnonzero(values > 0), [len(values) - 1]])
        begin = np.minimum(sold[np.searchsorted(sold, panel.offsets[:-1])], stop)
        zeros = mean(values == 0, begin, np.maximum(sold[np.searchsorted(sold, stop) - 1], begin))
        cushion = np.where(zeros > INTERMITTENT, 0.5 * zeros, 0)
        if season > 1 and len(sparse := np.flatnonzero(cushion)):  # nothing may lift the hours at which a shop is shut
            counts = (stop - panel.offsets[:-1])[sparse]
            rows = ranges(panel.offsets[sparse], counts)
            cells = np.arange(len(sparse)).repeat(counts) * season + rows % season
            cushion[sparse] *= ~closed_phases(values[rows], cells, len(sparse), season).any(axis=1)
    if (values < 0).any() and len(negative := np.flatnonzero(mean(values < 0) > STRAY_NEGATIVES)):
        counts = (stop - first)[negative]
        lowest = np.fmin.reduceat(values[ranges(first[negative], counts)], np.cumsum(counts) - counts)
        cushion[negative] = 1 - lowest / unit[negative]
    return Scales(unit, cushion, np.zeros(len(unit)) if gradual is None else mean(np.append(gradual, 0) * is_seen))
