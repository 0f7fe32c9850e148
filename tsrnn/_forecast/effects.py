"""The effects of covariates, holidays and events, as one regression over all series.

They are taken out of the history before the baseline and the network see it, and put back into the forecast. A sale
that happens once a year is far too rare for gradient descent, but easy for least squares.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from tsrnn._data.panel import Panel, ranges
from tsrnn._decomposition import seasonal_residuals
from tsrnn._forecast.calendar_regressors import Block, Steps, calendar_blocks, event_blocks, holiday_blocks
from tsrnn._forecast.encoders import Encoder
from tsrnn._regression import prewhiten, sparse_bayesian_fit

MOST_ROWS, MOST_ROWS_OF_ONE = 40_000, 20_000  # that the regression reads
MOST_TARGETS = 12  # with effects of their own; more are taken as like series, side by side
STRAY_NEGATIVES = 0.02  # of a series whose effects can still be factors
LARGEST = 6.0  # log effect
CLOSED = 0.2  # a day that effects shrink to less than this share says nothing about the level
_WHOLE = slice(None)


def _key(block: Block) -> str:
    """Columns with one key share their coefficients."""
    return block.kind if block.kind.startswith("shared") else f"{block.kind}: {block.owner}"


@dataclass(frozen=True)
class Effects:
    """Log factors if `relative`, as for data that are hardly ever negative; else amounts."""

    relative: bool
    country: str | None
    events: pd.DataFrame | None  # event, date, and ids as text, blank for every series
    encoders: tuple[Encoder, ...]
    coefficients: dict[str, np.ndarray] = field(default_factory=dict)

    def _audiences(self, panel: Panel) -> Iterator[tuple[np.ndarray | slice, pd.DataFrame | None]]:
        """All series with the events that they share, then each set of series with events of its own."""
        if self.events is None or self.events.shape[1] == 2:
            yield _WHOLE, self.events
            return
        ids = self.events.iloc[:, 2:].fillna("")
        yield _WHOLE, self.events[(ids == "").all(axis=1)]
        keys = as_text(panel.keys.set_axis(map(str, panel.keys.columns), axis=1)[ids.columns]).to_numpy()
        for wanted, rows in ids.groupby(list(ids.columns)):
            named = np.array(wanted) != ""
            series = np.flatnonzero((keys == np.array(wanted, object))[:, named].all(axis=1))
            if named.any() and len(series):
                yield series, self.events.loc[rows.index]

    def _blocks(self, panel: Panel) -> Iterator[tuple[Block, np.ndarray | slice, np.ndarray | slice]]:
        """Each block, the rows of the panel that it touches, and the block's row for each of those."""
        for j, encoder in enumerate(self.encoders):
            yield Block(encoder.name, "slope", encoder.columns(panel.known[:, j])), _WHOLE, _WHOLE
            yield Block(encoder.name, "hinges", encoder.hinge_basis(panel.known[:, j])), _WHOLE, _WHOLE
            if f"shut: {encoder.name}" in self.coefficients:
                yield Block(encoder.name, "shut", encoder.states(panel.known[:, j])), _WHOLE, _WHOLE
        if not panel.calendar.dated or not len(panel.values):
            return
        first = int(panel.starts.min())
        steps = Steps.of(panel.calendar, first, int(panel.ends.max()))
        for series, events in self._audiences(panel):
            times = ranges(panel.starts[series] - first, panel.lengths[series])
            rows = _WHOLE if series is _WHOLE else ranges(panel.offsets[:-1][series], panel.lengths[series])
            blocks = [] if events is None else list(event_blocks(steps, events))
            if series is _WHOLE:
                blocks += [*calendar_blocks(steps), *(holiday_blocks(steps, self.country) if self.country else ())]
            yield from ((block, rows, times) for block in blocks)

    def _by_target(self, panel: Panel) -> Iterator[tuple[Self, Panel, np.ndarray | slice]]:
        """Each target's own effects, series and rows."""
        for tag, part, rows in _targets(panel):
            own = {key.removeprefix(tag): beta for key, beta in self.coefficients.items() if key.startswith(tag)}
            yield replace(self, coefficients=own), part, rows

    def owners(self, panel: Panel) -> list[str]:
        """The holidays and events that move some row of the panel."""
        moving = (
            block.owner
            for own, part, _ in self._by_target(panel)
            for block, _, times in own._blocks(part)
            if own._effect(block)[times].any()
        )
        return list(dict.fromkeys(moving))

    def _effect(self, block: Block) -> np.ndarray:
        beta = self.coefficients.get(_key(block))
        return np.zeros(len(block.columns)) if beta is None else (block.columns * beta).sum(axis=1)

    def on(self, panel: Panel, only: Collection[str] | None = None) -> np.ndarray:
        """The effect on each row, of all owners or only of some."""
        result = np.zeros(len(panel.values))
        for own, part, rows in self._by_target(panel):
            result[rows] = own._on(part, only)
        return result

    def _on(self, panel: Panel, only: Collection[str] | None) -> np.ndarray:
        result = np.zeros(len(panel.values))
        for block, rows, times in self._blocks(panel):
            if _key(block) in self.coefficients and (only is None or block.owner in only):
                result[rows] += self._effect(block)[times]
        return result.clip(-LARGEST, LARGEST) if self.relative else result

    def removed(self, panel: Panel, effect: np.ndarray) -> np.ndarray:
        """A covariate of many values closes no day: it may just be at a low level in this series."""
        if not self.relative:
            return panel.values - effect
        closed = effect < np.log(CLOSED)
        if closed.any() and (gradual := [encoder.name for encoder in self.encoders if encoder.knots]):
            closed &= effect - self.on(panel, gradual) < np.log(CLOSED)
        return np.where(closed, np.nan, panel.values / np.exp(effect))

    def restored(self, values: np.ndarray, effect: np.ndarray) -> np.ndarray:
        return values * np.exp(effect) if self.relative else values + effect

    def unlearnt_events(self) -> list[str]:
        learnt = {key.partition(": ")[2] for key in self.coefficients}
        return [] if self.events is None else sorted(set(self.events["event"]) - learnt)

    def fitted(self, panel: Panel, season: int) -> Self:
        fits = ((tag, self._fitted(part, season)) for tag, part, _ in _targets(panel))
        return replace(self, coefficients={tag + key: beta for tag, fit in fits for key, beta in fit.items()})

    def _fitted(self, panel: Panel, season: int) -> dict[str, np.ndarray]:
        sample, shut = _sample_of(panel, season), {}
        for j, encoder in enumerate(self.encoders if self.relative else ()):
            states = encoder.states(sample.known[:, j])
            if (is_shut := _shuts(states, sample.values)).any():
                shut[f"shut: {encoder.name}"] = -3 * LARGEST * is_shut
                sample = replace(sample, values=np.where(states[:, is_shut].any(1), np.nan, sample.values))
        return self._regressed(sample, season) | shut

    def _regressed(self, sample: Panel, season: int) -> dict[str, np.ndarray]:
        design: dict[str, np.ndarray] = {}
        for block, rows, times in self._blocks(sample):
            if block.columns.any():
                design.setdefault(_key(block), np.zeros((len(sample.values), block.columns.shape[1])))
                design[_key(block)][rows] += block.columns[times]
        y, unit = self._response(sample)
        seen = ~np.isnan(y) & ~_always_closed(sample.values.reshape(len(y), -1, season)).reshape(y.shape)
        if not design or seen.sum() < 8:
            return {}
        table = np.hstack([np.nan_to_num(y).reshape(-1, 1), *design.values()]).reshape(*y.shape, -1)
        table = seasonal_residuals(table, seen, season if seen.sum(1).max() >= 2 * season else 1)
        noise = np.abs(table[:, :, 0]).sum(1) / np.maximum(seen.sum(1), 1)
        noise[noise < 1e-9] = 0  # rounding
        if not noise.any():
            return {}
        table /= np.maximum(noise / np.median(noise[noise > 0]), 0.5)[:, None, None]  # noisy series count for less
        if sample.weights is not None:
            table *= np.sqrt(sample.weights / sample.weights.mean()).reshape(*y.shape, 1)
        rows = prewhiten(table, seen)
        widths = [columns.shape[1] for columns in design.values()]
        groups = np.repeat(np.arange(len(design)), widths)
        variance_inflation = 4 * len(y) ** 0.3  # the series of a panel move together, too
        beta = sparse_bayesian_fit(rows[:, 1:], rows[:, 0], groups, np.ones(len(design)), variance_inflation)
        parts = np.split(beta.astype(np.float32) * np.float64(unit), np.cumsum(widths)[:-1])
        return {key: part for key, part in zip(design, parts, strict=True) if part.any()}

    def _response(self, sample: Panel) -> tuple[np.ndarray, float]:
        """(S, T) values on the scale where effects add up, and the unit of that scale."""
        y = sample.values.reshape(len(sample.starts), -1)
        if sample.weights is not None:
            y = np.where(sample.weights.reshape(y.shape) > 0, y, np.nan)
        count = np.maximum((~np.isnan(y)).sum(1, keepdims=True), 1)
        mean = np.nansum(y / count, axis=1, keepdims=True)
        if not self.relative:
            unit = float(np.nansum(np.abs(y - mean) / count.sum())) or 1.0
            return (y - mean) / unit, unit
        cushion = 0.01 + 0.5 * (y <= 0).sum(1, keepdims=True) / count  # keeps zeros from swamping the logarithm
        is_positive = (mean > 0) & ((y < 0).sum(1, keepdims=True) <= STRAY_NEGATIVES * y.shape[1])
        return np.log(np.maximum(y, 0) / np.where(is_positive, mean, np.nan) + cushion), 1.0


def _targets(panel: Panel) -> Iterator[tuple[str, Panel, np.ndarray | slice]]:
    """The prefix of each target's coefficients, its series and its rows. Each target gets a regression of its own."""
    if not 1 < len(panel.schema.targets) <= MOST_TARGETS:
        yield "", panel, _WHOLE
        return
    for number, target in enumerate(panel.schema.targets):
        if len(series := np.flatnonzero(panel.keys["target"].isin([target]))):
            yield f"{number}/", panel.select(series), ranges(panel.offsets[series], panel.lengths[series])


def _shuts(states: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The states of a covariate in which a series that is otherwise hardly ever zero always is."""
    zero, seen = values == 0, ~np.isnan(values)
    zeros, counts = states[zero].sum(0), states[seen].sum(0)
    others = seen.sum() - counts
    return (counts >= 5) & (zeros >= 0.98 * counts) & (others >= 3) & (zero.sum() - zeros < 0.3 * others)


def _always_closed(cycles: np.ndarray) -> np.ndarray:
    """(S, cycles, season): phases that are nearly always zero, and so cannot show an effect."""
    zeros, seen = (cycles == 0).sum(1, keepdims=True), (~np.isnan(cycles)).sum(1, keepdims=True)
    return np.broadcast_to((zeros > 0.9 * seen) & (seen >= 8) & (cycles.shape[2] > 1), cycles.shape)


def is_relative(panel: Panel) -> bool:
    """Whether most series are hardly ever negative."""
    negatives = np.diff(np.searchsorted(np.flatnonzero(panel.values < 0), panel.offsets))
    return bool((negatives <= STRAY_NEGATIVES * panel.lengths).mean() > 0.5)


def as_text(ids: pd.DataFrame) -> pd.DataFrame:
    """Ids in a form that matches whether 7 was stored as an integer, a float or text."""
    return ids.astype("string").replace(r"\.0$", "", regex=True).fillna("").astype(object)


def _sample_of(panel: Panel, season: int) -> Panel:
    """The latest rows of evenly spread series, all of one length that is a multiple of the season."""
    length = -(-min(int(np.quantile(panel.lengths, 0.75, method="higher")), MOST_ROWS_OF_ONE) // season) * season
    count = min(len(panel.starts), max(MOST_ROWS // length, 8))
    series = (np.arange(count) * len(panel.starts)) // count
    return panel.excerpt(series, panel.lengths[series] - length, panel.lengths[series])
