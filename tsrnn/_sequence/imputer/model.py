"""Fills every column of a panel: one filler for the numeric columns together, and one for each column of labels."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from tsrnn._data.panel import Panel
from tsrnn._engine.ensemble import State, checked_array
from tsrnn._engine.hyperparameters import Hyperparameters
from tsrnn._forecast.encoders import Encoder, encode, encoders_from_json, encoders_to_json, fit_encoders
from tsrnn._forecast.settings import seasons_of
from tsrnn._io.archive import prefixed, under
from tsrnn._limits import MAX_LOOKBACK, check_count
from tsrnn._sequence.clock import clock_of
from tsrnn._sequence.imputer.clues import Seasons
from tsrnn._sequence.imputer.labels import LabelFiller
from tsrnn._sequence.imputer.numbers import NumberFiller

MOST_CELLS, FEWEST_ROWS = 600_000, 500  # that training reads


@dataclass(frozen=True, eq=False)
class Imputer:
    """Columns are the panel's known covariates, and go by their places among them."""

    seasons: Seasons
    encoders: tuple[Encoder, ...]
    numeric: list[int]  # the numeric columns to fill
    summary: np.ndarray  # (3, numeric): the median, and the bounds that a guess keeps to
    numbers: NumberFiller | None = None
    labels: dict[int, LabelFiller] = field(default_factory=dict)

    @classmethod
    def train(cls, panel: Panel, wanted: list[int], hyperparameters: Hyperparameters) -> Self:
        """`wanted` are the columns to fill. The others only inform."""
        known, sample = panel.schema.known, _sample_of(panel)
        numeric = [j for j in wanted if known[j].categories is None]
        seasons = _seasons_of(sample, numeric or wanted, hyperparameters.season_length)
        model = cls(seasons, fit_encoders(known, panel.known), numeric, _summary(panel.known[:, numeric]))
        labels = {
            j: LabelFiller.train(sample.known[:, j], model._beside(sample, j), sample.offsets, hyperparameters)
            for j in wanted
            if known[j].categories and not np.isnan(sample.known[:, j]).all()
        }
        if not numeric:
            return replace(model, labels=labels)
        numbers = NumberFiller.train(
            sample.known.T[numeric], model._informants(sample), sample, seasons, hyperparameters
        )
        return replace(model, numbers=numbers, labels=labels)

    @property
    def memory(self) -> int:
        """Earlier rows that matter much to a guess."""
        return max(8 * self.seasons.short, 5 * self.seasons.long, 4 * self.seasons.reach, self.seasons.year)

    @property
    def columns(self) -> list[int]:
        return [*self.numeric, *self.labels]

    def fill(self, panel: Panel, holed: np.ndarray, threads: int) -> np.ndarray:
        """The panel's known covariates, with guesses at least in the columns that `holed` marks."""
        result, given = panel.known.copy(), panel.known[:, self.numeric]
        if self.numbers and holed[self.numeric].any():
            guesses = self.numbers.fill(given.T.copy(), self._informants(panel), panel, threads).T
            result[:, self.numeric] = _bounded(guesses, given, self.summary, panel)
        for j, filler in self.labels.items():
            if holed[j]:
                result[:, j] = filler.fill(panel.known[:, j], self._beside(panel, j), panel.offsets, threads)
        return result

    def attributes(self, panel: Panel) -> dict[str, Any]:
        first = next(iter(self._fillers().values()), None)
        return {"season_length_": self.seasons.short, "history_": first and first.network.history}

    def to_state(self) -> State:
        fillers, arrays = {}, {"median": self.summary[0], "bounded": np.isfinite(self.summary[1:])}
        for name, filler in self._fillers().items():
            fillers[name], own = filler.to_state()
            arrays |= prefixed(name, own)
        encoders = encoders_to_json(self.encoders)
        return {"seasons": self.seasons, "codings": encoders, "numeric": self.numeric, "fillers": fillers}, arrays

    @classmethod
    def from_state(cls, meta: dict[str, Any], arrays: dict[str, np.ndarray], panel: Panel) -> Self:
        seasons = Seasons(*(check_count("season", steps, 1, MAX_LOOKBACK) for steps in meta["seasons"]))
        encoders, known, states = encoders_from_json(meta["codings"]), panel.schema.known, dict(meta["fillers"])
        numeric = [check_count("column", j, 0, len(known) - 1) for j in meta["numeric"]]
        if len(encoders) != len(known) or arrays["median"].shape != (len(set(numeric)),):
            raise ValueError("the model and the history have different columns")
        bounds = np.where(
            checked_array(arrays["bounded"], np.bool_, 2, len(numeric)), [[0], [1]], [[-np.inf], [np.inf]]
        )
        model = cls(seasons, encoders, numeric, np.vstack([arrays["median"], bounds]))
        if numeric:
            sizes = len(numeric), len(model._informants(panel))
            numbers = NumberFiller.from_state(states.pop("numbers"), under("numbers", arrays), seasons, *sizes, panel)
            model = replace(model, numbers=numbers)
        for name, state in states.items():
            j = check_count("column", int(name), 0, len(known) - 1)
            sizes = model._beside(panel, j).shape[1], len(known[j].categories or ())
            model.labels[j] = LabelFiller.from_state(state, under(name, arrays), *sizes)
        return model

    def _fillers(self) -> dict[str, Any]:
        return ({"numbers": self.numbers} if self.numbers else {}) | {str(j): each for j, each in self.labels.items()}

    def _informants(self, panel: Panel) -> np.ndarray:
        """The columns other than `numeric`, coded as covariates, and NaN where they are blank."""
        others = np.setdiff1d(np.arange(len(self.encoders)), self.numeric)
        encoders, given = [self.encoders[j] for j in others], panel.known[:, others]
        blank = np.repeat(np.isnan(given), [encoder.width for encoder in encoders], axis=1)
        return np.where(blank, np.nan, encode(encoders, given)).T

    def _beside(self, panel: Panel, column: int) -> np.ndarray:
        others = np.delete(np.arange(len(self.encoders)), column)
        return np.hstack([encode([self.encoders[j] for j in others], panel.known[:, others]), clock_of(panel)])


def _summary(values: np.ndarray) -> np.ndarray:
    """A column that was never negative stays so, and one of zeros and ones stays one."""
    blank = np.isnan(values)
    median = np.where(blank.all(axis=0), np.nan, np.nanmedian(np.where(blank.all(axis=0), 0, values), axis=0))
    is_flag = ((values == 0) | (values == 1) | blank).all(axis=0)
    return np.array([median, np.where((values < 0).any(axis=0), -np.inf, 0), np.where(is_flag, 1, np.inf)])


def _bounded(guesses: np.ndarray, given: np.ndarray, summary: np.ndarray, panel: Panel) -> np.ndarray:
    """Guesses keep to their column's bounds for as long as the values of their series have."""
    median, lowest, highest = summary
    guesses, is_flag = np.where(np.isnan(guesses), median, guesses), highest < np.inf
    strays = (given < lowest) | (is_flag & (given != 0) & (given != 1) & ~np.isnan(given))
    so_far = np.cumsum(strays, axis=0)
    so_far -= np.repeat((so_far - strays)[panel.offsets[:-1]], panel.lengths, axis=0)
    return np.where(so_far > 0, guesses, np.where(is_flag, guesses.round(), guesses).clip(lowest, highest))


def _sample_of(panel: Panel) -> Panel:
    """Of a large panel, the latest rows of evenly spread series."""
    most = max(MOST_CELLS // panel.known.shape[1], FEWEST_ROWS)
    if len(panel.values) <= most:
        return panel
    count = min(max(int(most / panel.lengths.mean()), min(8, most // FEWEST_ROWS)), len(panel.starts))
    some = panel.select(np.arange(count) * len(panel.starts) // count)
    return some.sliced(np.maximum(some.lengths - 2 * most // count, 0), some.lengths)


def _seasons_of(panel: Panel, columns: list[int], chosen: int | None) -> Seasons:
    """Without dates, the commonest season among the first columns."""
    found = [seasons_of(replace(panel, values=panel.known[:, j]), chosen) for j in columns[:16]]
    seasonal = [each for each in found if each["season_length"] > 1] or found
    best = max(seasonal, key=seasonal.count)
    return Seasons(best["season_length"], best["long_season"], best["year_length"] or 1)
