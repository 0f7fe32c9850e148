"""Fills numeric columns: a straight line, plus a regression on the clues, plus one network's correction."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from tsrnn._data.panel import Panel
from tsrnn._engine.ensemble import State, checked_array
from tsrnn._engine.hyperparameters import Hyperparameters
from tsrnn._sequence.clock import clock_of, clock_width
from tsrnn._sequence.imputer.answers import answers_at, copies_of, trained
from tsrnn._sequence.imputer.clues import CLUES, CONTEXT, Evidence, Seasons, evidence, inverse, spikes
from tsrnn._sequence.imputer.holes import Holes, hidden_runs, repeated
from tsrnn._sequence.imputer.partners import Partners, partner_count, signals_of, unflattered
from tsrnn._sequence.imputer.regression import regression
from tsrnn._sequence.network import Network, Shape, as_source

ROWS_AT_ONCE = 1_000_000


class Scaled(NamedTuple):
    """Columns from 0 at each series' first value, and within 1 of it. Every clue is free of this scale."""

    values: np.ndarray  # (columns, rows)
    centres: np.ndarray
    scales: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, panel: Panel) -> "Scaled":
        firsts, rows = panel.offsets[:-1], np.arange(values.shape[1])
        first_seen = np.minimum.reduceat(np.where(np.isnan(values), rows[-1], rows), firsts, axis=1)
        centres = np.repeat(np.nan_to_num(np.take_along_axis(values, first_seen, axis=1)), panel.lengths, axis=1)
        spans = np.fmax.reduceat(np.abs(values - centres), firsts, axis=1)
        scales = np.repeat(np.where(spans > 0, spans, 1), panel.lengths, axis=1)
        return cls((values - centres) / scales, centres, scales)

    @classmethod
    def without_spikes(cls, values: np.ndarray, panel: Panel, seasons: Seasons, ahead: bool) -> "Scaled":
        scaled = cls.of(values, panel)
        holes = Holes(~np.isnan(values).ravel(), repeated(panel.offsets, len(values)), ahead)
        found = spikes(np.nan_to_num(scaled.values).ravel(), holes, seasons).reshape(values.shape)
        return cls.of(np.where(found, np.nan, values), panel) if found.any() else scaled


@dataclass(frozen=True, eq=False)
class NumberFiller:
    """Its arrays of values are (columns, rows of the panel). `informants` are columns that it does not fill."""

    seasons: Seasons
    partners: Partners
    slopes: np.ndarray  # (columns, CLUES)
    spreads: np.ndarray  # (columns,) the regression's usual error, in units
    network: Network

    @classmethod
    def train(
        cls,
        values: np.ndarray,
        informants: np.ndarray,
        panel: Panel,
        seasons: Seasons,
        hyperparameters: Hyperparameters,
    ) -> Self:
        ahead, copies = hyperparameters.bidirectional, copies_of(values.size)
        scaled = Scaled.without_spikes(values, panel, seasons, ahead).values
        signals, seen = signals_of(scaled, informants, panel, seasons, ahead), ~np.isnan(scaled)
        partners, offsets = Partners.fit(signals, seen), repeated(panel.offsets, len(values))
        longest = max(min(max(seasons.short, 7), int(np.median(panel.lengths)) // 4), 1)
        hidden = hidden_runs(seen.ravel(), copies, longest, np.random.default_rng(hyperparameters.random_state))
        truth, others = np.tile(scaled.ravel(), copies), np.tile(unflattered(signals, seen).ravel(), copies)
        holes = Holes(~np.isnan(truth) & ~hidden, repeated(offsets, copies), ahead)
        found = evidence(np.where(holes.seen, truth, 0), holes, seasons, others)
        scored = hidden & (found.unit > 0) & holes.seen[holes.anchors[0]]
        targets = np.where(scored, (truth - found.line) * inverse(found.unit), np.nan).reshape(copies, *values.shape)
        slopes, spreads = regression(found.clues, targets)
        inputs, guesses = _inputs(found, slopes, spreads, clock_of(panel))
        source = as_source(inputs, targets=(targets - guesses.reshape(targets.shape)) / spreads[:, None])
        lookback = min(int(np.clip(2 * seasons.short, 32, 96)), 2 * int(panel.lengths.max()))
        network = trained(hyperparameters, Shape(inputs.shape[1], 0), source, offsets, lookback)
        return cls(seasons, partners, slopes, spreads, network)

    def fill(self, values: np.ndarray, informants: np.ndarray, panel: Panel, threads: int) -> np.ndarray:
        """Guesses at the holes. One with no value to start from stays NaN."""
        ahead, clock = self.network.hyperparameters.bidirectional, clock_of(panel)
        scaled = Scaled.without_spikes(values, panel, self.seasons, ahead)
        others, result = (
            self.partners.say(signals_of(scaled.values, informants, panel, self.seasons, ahead)),
            scaled.values,
        )
        holed = np.flatnonzero(np.isnan(values).any(axis=1))
        for some in np.array_split(holed, min(-(-len(holed) * values.shape[1] // ROWS_AT_ONCE), len(holed)) or 1):
            flat = result[some].ravel()
            holes = Holes(~np.isnan(flat), repeated(panel.offsets, len(some)), ahead)
            found = evidence(np.nan_to_num(flat), holes, self.seasons, others[some].ravel())
            inputs, guesses = _inputs(found, self.slopes[some], self.spreads[some], clock)
            rows = np.flatnonzero(~holes.seen & holes.seen[holes.anchors[0]])
            corrections = answers_at(self.network, as_source(inputs), holes.offsets, rows, threads)
            corrections *= self.spreads[some][rows // values.shape[1]]
            flat[rows] = found.line[rows] + found.unit[rows] * (guesses[rows] + corrections)
            result[some] = flat.reshape(len(some), -1)
        return scaled.centres + scaled.scales * result

    def to_state(self) -> State:
        meta, arrays = self.network.to_state()
        partners = {"partners": self.partners.chosen, "partner_slopes": self.partners.slopes}
        return meta, arrays | partners | {"slopes": self.slopes, "spreads": self.spreads}

    @classmethod
    def from_state(cls, meta: Any, arrays: Any, seasons: Seasons, columns: int, informants: int, panel: Panel) -> Self:
        signals = 2 * columns + informants
        chosen = checked_array(arrays["partners"], np.int64, columns, partner_count(signals))
        spreads = checked_array(arrays["spreads"], np.float64, columns)
        if chosen.min() < 0 or chosen.max() >= signals or spreads.min() <= 0:
            raise ValueError("the regressions are not sound")
        partners = Partners(chosen, checked_array(arrays["partner_slopes"], np.float64, *chosen.shape))
        shape = Shape(CLUES + CONTEXT + 1 + clock_width(panel.calendar, int(panel.starts[0])), 0)
        slopes = checked_array(arrays["slopes"], np.float64, columns, CLUES)
        return cls(seasons, partners, slopes, spreads, Network.from_state(meta, arrays, shape))


def _inputs(
    found: Evidence, slopes: np.ndarray, spreads: np.ndarray, clock: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The network's inputs, and the regression's guesses in units."""
    repeats = len(found.line) // len(clock)
    column = np.repeat(np.arange(repeats) % len(slopes), len(clock))
    guesses = np.zeros(len(column), np.float32)
    for clue, slope in zip(found.clues.T, slopes.T.astype(np.float32), strict=True):
        guesses += clue * slope[column]
    found.context[:, 0] += guesses
    inputs = np.empty((len(column), CLUES + CONTEXT + 1 + clock.shape[1]), np.float32)
    inputs[:, :CLUES], inputs[:, CLUES : CLUES + CONTEXT] = found.clues, found.context
    inputs[:, CLUES + CONTEXT], inputs[:, CLUES + CONTEXT + 1 :] = guesses, np.tile(clock, (repeats, 1))
    return np.arcsinh(inputs, out=inputs), guesses
