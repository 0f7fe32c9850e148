"""The imputer's model: one filler for the numeric columns together, and one for each column of labels."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from tsrnn._data.panel import Panel
from tsrnn._decomposition import LONG_CYCLES, SHORT_CYCLES
from tsrnn._engine.ensemble import State, checked_array
from tsrnn._engine.hyperparameters import Hyperparameters
from tsrnn._engine.kernels.sources import Sequences
from tsrnn._forecast.encoders import Encoder, encode, encoders_from_json, encoders_to_json, fit_encoders
from tsrnn._forecast.settings import seasons_of
from tsrnn._io.archive import prefixed, under
from tsrnn._limits import MAX_LOOKBACK, check_count
from tsrnn._sequence.hole_features import WIDE_REACHES, Seasons
from tsrnn._sequence.masking import answers_at, copy_count, hidden_runs, train_on_copies
from tsrnn._sequence.network import Network, Shape, as_source, time_features
from tsrnn._sequence.numeric import NumericFiller

MOST_CELLS = 600_000  # that training reads, so that its time is bounded
FEWEST_ROWS = 500  # that it reads however wide the table: over a year of days
VOTING_COLUMNS = 16  # that are searched for a season
MOST_LABELS = 1_000  # in one softmax; rarer ones are never filled in
LABEL_LOOKBACK, LONGEST_LABEL_RUN = 32, 3  # about a sentence, and no more blanks together than it can explain


@dataclass(frozen=True, eq=False)
class LabelFiller:
    """Fills `codes` (N,) with the likeliest label, given those around it and the `covariates` (N, F) of its row."""

    levels: np.ndarray  # the sorted codes that can be filled in
    network: Network

    @classmethod
    def train(cls, codes: np.ndarray, covariates: np.ndarray, offsets: np.ndarray, settings: Hyperparameters) -> Self:
        seen = ~np.isnan(codes)
        found, counts = np.unique(codes[seen], return_counts=True)
        levels = np.sort(found[np.argsort(-counts, kind="stable")[:MOST_LABELS]])
        copies = copy_count(len(codes))
        truth = np.tile(_classes(codes, levels), copies)
        hidden = hidden_runs(seen, copies, LONGEST_LABEL_RUN, settings.random_state)
        masked, targets = np.where(hidden, np.nan, truth), np.where(hidden, truth, np.nan)
        source = _label_source(masked, np.tile(covariates, (copies, 1)), targets)
        return cls(levels, train_on_copies(settings, _label_shape(covariates, levels), source, offsets, LABEL_LOOKBACK))

    def fill(self, codes: np.ndarray, covariates: np.ndarray, offsets: np.ndarray, threads: int) -> np.ndarray:
        holes = np.flatnonzero(np.isnan(codes))
        source = _label_source(_classes(codes, self.levels), covariates)
        result = codes.copy()
        result[holes] = self.levels[answers_at(self.network, source, offsets, holes, threads).astype(np.int64)]
        return result

    def to_state(self) -> State:
        meta, arrays = self.network.to_state()
        return meta, arrays | {"levels": self.levels}

    @classmethod
    def from_state(cls, meta: Any, arrays: Any, covariates: np.ndarray, categories: int) -> Self:
        levels = checked_array(arrays["levels"], np.float64, arrays["levels"].size)
        if not len(levels) or not np.isin(levels, np.arange(categories)).all():
            raise ValueError("the labels to fill in are not among the column's")
        return cls(levels, Network.from_state(meta, arrays, _label_shape(covariates, levels)))


@dataclass(frozen=True, eq=False)
class ImputationModel:
    """Columns are the panel's known covariates, and go by their places among them."""

    seasons: Seasons
    encoders: tuple[Encoder, ...]
    numeric: list[int]  # the numeric columns to fill
    medians: np.ndarray  # (numeric,)
    bounded: np.ndarray  # (2, numeric) whether a column was never negative, and whether it held only 0 and 1
    numbers: NumericFiller | None = None
    labels: dict[int, LabelFiller] = field(default_factory=dict)

    @classmethod
    def train(cls, panel: Panel, wanted: list[int], settings: Hyperparameters) -> Self:
        """`wanted` are the columns to fill. The others only inform."""
        known = panel.schema.known
        numeric = [j for j in wanted if known[j].categories is None]
        sample = _training_sample(panel)
        seasons = _commonest_seasons(sample, numeric or wanted, settings.season_length)
        model = cls(seasons, fit_encoders(known, panel.known), numeric, *_medians_and_bounds(panel.known[:, numeric]))
        for j in wanted:
            if known[j].categories and not np.isnan(codes := sample.known[:, j]).all():
                model.labels[j] = LabelFiller.train(codes, model._label_covariates(sample, j), sample.offsets, settings)
        if not numeric:
            return model
        values, covariates = sample.known.T[numeric], model._numeric_covariates(sample)
        return replace(model, numbers=NumericFiller.train(values, covariates, sample, seasons, settings))

    @property
    def memory(self) -> int:
        """The earlier rows that matter much to a guess."""
        short, long, year = self.seasons
        return max(SHORT_CYCLES * short, LONG_CYCLES * long, WIDE_REACHES * self.seasons.reach, year)

    def fill(self, panel: Panel, holed: np.ndarray, threads: int) -> np.ndarray:
        """The panel's known covariates, with guesses at least in the columns that `holed` marks."""
        result = panel.known.copy()
        if self.numbers and holed[self.numeric].any():
            guesses = self.numbers.fill(panel.known.T[self.numeric], self._numeric_covariates(panel), panel, threads)
            result[:, self.numeric] = self._within_bounds(guesses.T, panel)
        for j, filler in self.labels.items():
            if holed[j]:
                result[:, j] = filler.fill(panel.known[:, j], self._label_covariates(panel, j), panel.offsets, threads)
        return result

    def attributes(self, panel: Panel) -> dict[str, Any]:
        first = next(iter(self._fillers().values()), None)
        return {"season_length_": self.seasons.short, "history_": first and first.network.history}

    def to_state(self) -> State:
        fillers = {}
        arrays = {"median": self.medians, "bounded": self.bounded}
        for name, filler in self._fillers().items():
            fillers[name], own = filler.to_state()
            arrays |= prefixed(name, own)
        encoders = encoders_to_json(self.encoders)
        return {"seasons": self.seasons, "encoders": encoders, "numeric": self.numeric, "fillers": fillers}, arrays

    @classmethod
    def from_state(cls, meta: dict[str, Any], arrays: dict[str, np.ndarray], panel: Panel) -> Self:
        known = panel.schema.known
        seasons = Seasons(*(check_count("season", steps, 1, MAX_LOOKBACK) for steps in meta["seasons"]))
        numeric = [check_count("column", j, 0, len(known) - 1) for j in meta["numeric"]]
        bounded = checked_array(arrays["bounded"], np.bool_, 2, len(numeric))
        model = cls(seasons, encoders_from_json(meta["encoders"]), numeric, arrays["median"], bounded)
        if len(model.encoders) != len(known) or model.medians.shape != (len(set(numeric)),):
            raise ValueError("the model and the history have different columns")
        states = dict(meta["fillers"])
        if numeric:
            sizes = len(numeric), len(model._numeric_covariates(panel))
            numbers = NumericFiller.from_state(states.pop("numbers"), under("numbers", arrays), seasons, *sizes, panel)
            model = replace(model, numbers=numbers)
        for name, state in states.items():
            j = check_count("column", int(name), 0, len(known) - 1)
            covariates = model._label_covariates(panel, j)
            model.labels[j] = LabelFiller.from_state(
                state, under(name, arrays), covariates, len(known[j].categories or ())
            )
        return model

    def _fillers(self) -> dict[str, Any]:
        return ({"numbers": self.numbers} if self.numbers else {}) | {str(j): each for j, each in self.labels.items()}

    def _numeric_covariates(self, panel: Panel) -> np.ndarray:
        """(F, N): the columns other than `numeric`, encoded, and NaN where they are blank."""
        others = np.setdiff1d(np.arange(len(self.encoders)), self.numeric)
        encoders = [self.encoders[j] for j in others]
        blank = np.repeat(np.isnan(panel.known[:, others]), [encoder.width for encoder in encoders], axis=1)
        return np.where(blank, np.nan, encode(encoders, panel.known[:, others])).T

    def _label_covariates(self, panel: Panel, column: int) -> np.ndarray:
        """(N, F): every other column, encoded, and the time."""
        others = np.delete(np.arange(len(self.encoders)), column)
        return np.hstack([encode([self.encoders[j] for j in others], panel.known[:, others]), time_features(panel)])

    def _within_bounds(self, guesses: np.ndarray, panel: Panel) -> np.ndarray:
        """Guesses keep to their column's bounds for as long as the values of their series have."""
        given = panel.known[:, self.numeric]
        is_non_negative, is_flag = self.bounded
        strays = (is_non_negative & (given < 0)) | (is_flag & ~_is_flag_or_blank(given))
        so_far = np.cumsum(strays, axis=0)
        so_far -= np.repeat((so_far - strays)[panel.offsets[:-1]], panel.lengths, axis=0)
        guesses = np.where(np.isnan(guesses), self.medians, guesses)
        kept = np.where(is_flag, guesses.round().clip(max=1), guesses).clip(np.where(is_non_negative, 0, -np.inf))
        return np.where(so_far > 0, guesses, kept)


def _is_flag_or_blank(values: np.ndarray) -> np.ndarray:
    return (values == 0) | (values == 1) | np.isnan(values)


def _medians_and_bounds(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    empty = np.isnan(values).all(axis=0)
    medians = np.where(empty, np.nan, np.nanmedian(np.where(empty, 0, values), axis=0))
    return medians, np.array([~(values < 0).any(axis=0), _is_flag_or_blank(values).all(axis=0)])


def _training_sample(panel: Panel) -> Panel:
    """Of a large panel, the latest rows of evenly spread series, and of at least eight if they fit."""
    most = max(MOST_CELLS // panel.known.shape[1], FEWEST_ROWS)
    if len(panel.known) <= most:
        return panel
    count = min(max(int(most / panel.lengths.mean()), min(8, most // FEWEST_ROWS)), len(panel.starts))
    some = panel.select(np.arange(count) * len(panel.starts) // count)
    return some.sliced(np.maximum(some.lengths - 2 * most // count, 0), some.lengths)


def _commonest_seasons(panel: Panel, columns: list[int], chosen: int | None) -> Seasons:
    """Those of the calendar or, without dates, the commonest among the first columns."""
    found = [seasons_of(replace(panel, values=panel.known[:, j]), chosen) for j in columns[:VOTING_COLUMNS]]
    seasonal = [each for each in found if each["season_length"] > 1] or found
    best = max(seasonal, key=seasonal.count)
    return Seasons(best["season_length"], best["long_season"], best["year_length"] or 1)


def _label_shape(covariates: np.ndarray, levels: np.ndarray) -> Shape:
    return Shape(covariates.shape[1] + 1 + len(levels), len(levels))


def _classes(codes: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """The place of each code among the `levels`, or NaN."""
    places = np.minimum(np.searchsorted(levels, codes), len(levels) - 1)
    return np.where(levels[places] == codes, places, np.nan)


def _label_source(classes: np.ndarray, covariates: np.ndarray, targets: np.ndarray | None = None) -> Sequences:
    """A blank is a label of its own, the first."""
    return as_source(covariates, covariates.shape[1] + np.nan_to_num(classes + 1)[:, None], targets)
