"""Fills numeric columns: a straight line, plus a regression for each column, plus one network's correction."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from tsrnn._data.panel import Panel
from tsrnn._engine.ensemble import State, checked_array
from tsrnn._engine.hyperparameters import Hyperparameters
from tsrnn._regression import MedianRegressions, normal_equations, one_blas_thread, solve_ridge
from tsrnn._sequence.hole_features import (
    CONTEXT,
    REGRESSORS,
    HoleFeatures,
    Seasons,
    end_to_end,
    hole_features,
    reciprocal,
    residual_signals,
    spikes,
)
from tsrnn._sequence.masking import HIDDEN_SHARE, answers_at, copy_count, hidden_runs, tiled, train_on_copies
from tsrnn._sequence.network import Network, Shape, as_source, time_features

N_INPUTS = len(REGRESSORS) + len(CONTEXT) + 1  # and the regression's guess; the time features follow
LOOKBACKS = (32, 96)  # the bounds on a window of two seasons: room for a hole and both its sides, yet quick
LONGEST_RUN = 7  # rows that training hides together, or a short season if that is longer
MOST_RELATED = 24  # signals for each column; more add little but time
RIDGE_PER_SIGNAL = 4  # in rows of evidence, since the signals were chosen for agreeing with those rows
PENALTIES = (1, 4, 16, 64, 256)  # on the slopes, in rows of evidence; cross-validation picks one
PRIOR_SLOPES = 0.5 * np.isin(REGRESSORS, ["short season", "long season"])  # noisy seasons are half believed
BLOCKS = 10  # of time, in two alternating folds: neighbouring rows are too alike to judge each other
CELLS_AT_ONCE, COLUMNS_AT_ONCE = 200_000, 500  # in the choice of related signals, to bound memory
ROWS_AT_ONCE = 1_000_000  # in filling, likewise


class RelatedSignals(NamedTuple):
    """For each column, a ridge regression of its residuals on the `residual_signals` most like them."""

    chosen: np.ndarray  # (columns, related) rows of the signals
    slopes: np.ndarray

    def predict(self, signals: np.ndarray) -> np.ndarray:
        result = np.zeros((len(self.chosen), signals.shape[1]), np.float32)
        for chosen, slopes in zip(self.chosen.T, self.slopes.T.astype(np.float32), strict=True):
            result += slopes[:, None] * signals[chosen]
        return result


@dataclass(frozen=True, eq=False)
class NumericFiller:
    """`values` and `covariates`, the columns that it fills and that it only reads, are (columns, N)."""

    seasons: Seasons
    related: RelatedSignals
    slopes: np.ndarray  # (columns, REGRESSORS)
    errors: np.ndarray  # (columns,) the regression's mean absolute error, in scales: the unit of the corrections
    network: Network

    @classmethod
    def train(
        cls, values: np.ndarray, covariates: np.ndarray, panel: Panel, seasons: Seasons, settings: Hyperparameters
    ) -> Self:
        ahead = settings.bidirectional
        values = _without_spikes(values, panel, seasons, ahead).values
        seen = ~np.isnan(values)
        signals = residual_signals(values, covariates, panel, seasons, ahead)
        features, targets = _examples(values, _out_of_fold(signals, seen), panel, seasons, settings)
        slopes, errors = _fit_slopes(features.regressors, targets)
        inputs, guesses = _network_inputs(features, slopes, time_features(panel))
        source = as_source(inputs, targets=(targets - guesses.reshape(targets.shape)) / errors[:, None])
        lookback = int(np.clip(2 * seasons.short, *LOOKBACKS))
        network = train_on_copies(settings, _shape(panel), source, tiled(panel.offsets, len(values)), lookback)
        return cls(seasons, _fit_related(signals, seen), slopes, errors, network)

    def fill(self, values: np.ndarray, covariates: np.ndarray, panel: Panel, threads: int) -> np.ndarray:
        """Guesses at the holes. One with no value to start from stays NaN."""
        ahead = self.network.settings.bidirectional
        times = time_features(panel)
        result, centres, spans = _without_spikes(values, panel, self.seasons, ahead)
        related = self.related.predict(residual_signals(result, covariates, panel, self.seasons, ahead))
        holed = np.flatnonzero(np.isnan(values).any(axis=1))
        for some in _batches(holed, ROWS_AT_ONCE // values.shape[1]):
            flat, series = end_to_end(result[some], panel.offsets, ahead)
            features = hole_features(flat, series, self.seasons, related[some].ravel())
            inputs, guesses = _network_inputs(features, self.slopes[some], times)
            holes = np.flatnonzero(~series.seen & series.anchored)
            columns, rows = some[holes // values.shape[1]], holes % values.shape[1]
            corrections = answers_at(self.network, as_source(inputs), series.offsets, holes, threads)
            departures = guesses[holes] + self.errors[columns] * corrections
            result[columns, rows] = features.line[holes] + features.scale[holes] * departures
        return centres + spans * result

    def to_state(self) -> State:
        meta, arrays = self.network.to_state()
        related = {"related": self.related.chosen, "related_slopes": self.related.slopes}
        return meta, arrays | related | {"slopes": self.slopes, "errors": self.errors}

    @classmethod
    def from_state(cls, meta: Any, arrays: Any, seasons: Seasons, columns: int, covariates: int, panel: Panel) -> Self:
        signals = 2 * columns + covariates
        chosen = checked_array(arrays["related"], np.int64, columns, min(signals - 1, MOST_RELATED))
        errors = checked_array(arrays["errors"], np.float64, columns)
        if chosen.min() < 0 or chosen.max() >= signals or errors.min() <= 0:
            raise ValueError("the regressions are not sound")
        related = RelatedSignals(chosen, checked_array(arrays["related_slopes"], np.float64, *chosen.shape))
        slopes = checked_array(arrays["slopes"], np.float64, columns, len(REGRESSORS))
        return cls(seasons, related, slopes, errors, Network.from_state(meta, arrays, _shape(panel)))


class _Normalised(NamedTuple):
    """Columns from 0 at each series' first value, and within 1 of it. No feature depends on this scale."""

    values: np.ndarray
    centres: np.ndarray
    spans: np.ndarray


def _normalised(values: np.ndarray, panel: Panel) -> _Normalised:
    firsts, rows = panel.offsets[:-1], np.arange(values.shape[1])
    first_seen = np.minimum.reduceat(np.where(np.isnan(values), rows[-1], rows), firsts, axis=1)
    centres = np.repeat(np.nan_to_num(np.take_along_axis(values, first_seen, axis=1)), panel.lengths, axis=1)
    spans = np.fmax.reduceat(np.abs(values - centres), firsts, axis=1)
    spans = np.repeat(np.where(spans > 0, spans, 1), panel.lengths, axis=1)
    return _Normalised((values - centres) / spans, centres, spans)


def _without_spikes(values: np.ndarray, panel: Panel, seasons: Seasons, looks_ahead: bool) -> _Normalised:
    whole = _normalised(values, panel)
    found = spikes(*end_to_end(whole.values, panel.offsets, looks_ahead), seasons).reshape(values.shape)
    return _normalised(np.where(found, np.nan, values), panel) if found.any() else whole


def _examples(
    values: np.ndarray, related: np.ndarray, panel: Panel, seasons: Seasons, settings: Hyperparameters
) -> tuple[HoleFeatures, np.ndarray]:
    """The features of copies with runs hidden, and (copies, columns, N) targets, which are NaN outside those runs."""
    copies = copy_count(values.size)
    longest = max(min(max(seasons.short, LONGEST_RUN), int(np.median(panel.lengths)) // 4), 1)
    hidden = hidden_runs(~np.isnan(values).ravel(), copies, longest, settings.random_state)
    truth = np.tile(values.ravel(), copies)
    masked, series = end_to_end(np.where(hidden, np.nan, truth), panel.offsets, settings.bidirectional)
    features = hole_features(masked, series, seasons, np.tile(related.ravel(), copies))
    scored = hidden & (features.scale > 0) & series.anchored
    targets = np.where(scored, (truth - features.line) * reciprocal(features.scale), np.nan)
    return features, targets.reshape(copies, *values.shape)


@one_blas_thread()
def _fit_related(signals: np.ndarray, seen: np.ndarray) -> RelatedSignals:
    count = len(seen)
    width = min(len(signals) - 1, MOST_RELATED)
    norms = np.maximum(np.linalg.norm(signals, axis=1), 1e-6)
    result = RelatedSignals(np.empty((count, width), np.int64), np.empty((count, width)))
    for own in _batches(np.arange(count), min(COLUMNS_AT_ONCE, CELLS_AT_ONCE // seen.shape[1])):
        likeness = np.abs((signals[own] * seen[own]) @ signals.T) / norms
        likeness[:, -count:] = -1  # other series help little through another column,
        likeness[np.arange(len(own)), own - count] = np.inf  # but most through the same one
        likeness[np.arange(len(own)), own] = -2
        result.chosen[own] = np.argsort(-likeness, axis=1, kind="stable")[:, :width]
        x = signals[result.chosen[own]].astype(float).swapaxes(1, 2)
        gram, moments = normal_equations(x, signals[own], seen[own])
        shrinkage = RIDGE_PER_SIGNAL * width / np.maximum(seen[own].sum(axis=1, keepdims=True), 1) + 1e-3
        result.slopes[own] = solve_ridge(gram, moments, shrinkage * gram.diagonal(axis1=1, axis2=2) + 1e-6, 0)
    return result


def _out_of_fold(signals: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """What related signals predict for rows that they were not chosen on: among many, some agree by chance."""
    odd = _in_odd_block(np.arange(seen.shape[1]), seen.shape[1])
    result = np.zeros(seen.shape, np.float32)
    for fold in (odd, ~odd) if odd.any() else ():
        result[:, fold] = _fit_related(signals[:, ~fold], seen[:, ~fold]).predict(signals[:, fold])
    return result


def _fit_slopes(regressors: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's slopes, shrunk towards those of all columns together, and its mean absolute error."""
    copies, columns, length = targets.shape
    rows = np.arange(targets.size).reshape(targets.shape).swapaxes(0, 1).reshape(columns, -1)
    blank = np.isnan(targets.ravel()[rows])
    scored_first = np.argsort(blank, axis=1, kind="stable")[:, : max(np.count_nonzero(~blank, axis=1).max(), 1)]
    rows = np.take_along_axis(rows, scored_first, axis=1)
    y = targets.ravel()[rows]
    each = MedianRegressions(regressors[rows].astype(float), np.nan_to_num(y), ~np.isnan(y))
    pooled = MedianRegressions(*(part.reshape(1, -1, *part.shape[2:]) for part in each))
    repeats = max(1, copies * HIDDEN_SHARE)  # the times that one value is a target
    prior = pooled.fit(PRIOR_SLOPES, repeats, rounds=6) if columns > 1 else PRIOR_SLOPES
    odd = _in_odd_block(rows % length, length)
    folds = [each._replace(counted=each.counted & fold) for fold in (odd, ~odd)]

    def out_of_fold_error(penalty: float) -> float:
        return sum(test.errors(train.fit(prior, penalty, rounds=3)).sum() for train, test in (folds, folds[::-1]))

    slopes = each.fit(prior, min((penalty * repeats for penalty in PENALTIES), key=out_of_fold_error), rounds=8)
    return slopes, each.mean_errors(slopes)


def _in_odd_block(rows: np.ndarray, length: int) -> np.ndarray:
    return rows * BLOCKS // length % 2 > 0


def _batches(items: np.ndarray, size: int) -> list[np.ndarray]:
    return np.array_split(items, max(-(-len(items) // max(size, 1)), 1))


def _network_inputs(features: HoleFeatures, slopes: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The network's inputs, and the regression's guesses in scales."""
    repeats = len(features.line) // len(times)
    column = np.repeat(np.arange(repeats) % len(slopes), len(times))
    guesses = np.zeros(len(column), np.float32)
    for regressor, slope in zip(features.regressors.T, slopes.T.astype(np.float32), strict=True):
        guesses += regressor * slope[column]
    features.context[:, CONTEXT.index("residual")] += guesses
    inputs = np.empty((len(column), N_INPUTS + times.shape[1]), np.float32)  # in rows, for kernels
    np.concatenate([features.regressors, features.context, guesses[:, None], np.tile(times, (repeats, 1))], 1, inputs)
    return np.arcsinh(inputs, out=inputs), guesses


def _shape(panel: Panel) -> Shape:
    return Shape(N_INPUTS + time_features(panel.select([0]).sliced(0, 1)).shape[1], 0)
