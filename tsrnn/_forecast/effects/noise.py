"""What a series does without any effect: a drifting season, a drifting level and a passing deviation.

This is the airline model (Box and Jenkins) with one autoregressive term. Its filter turns a series into one-step
errors. Regressors go through the same filter, so an effect is credited only with what level and season cannot explain.
Arrays are (T, S) or (T, S, n).
"""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from scipy.ndimage import uniform_filter1d

from tsrnn._features.filtering import subtract_smoothed
from tsrnn._features.smoothers import DEVIATION
from tsrnn._forecast.effects.equations import NormalEquations
from tsrnn._forecast.effects.sample import Fitted, Sample

SEASON_GAINS = (0.02, 0.15, 0.4)
LEVEL_GAINS = (0.005, 0.03, 0.1, 0.3, 0.6, 1.0)
MOST_PERSISTENCE = 0.9  # beyond this, a deviation is a change of level; or of slope, if the level follows at once
HUBER = 2.0  # standard deviations, past which an error counts for less
LENIENCE = 2.0  # times as far, before it also moves the level less: uneven gains leave traces in slow regressors
LEAST_NOISE = 1e-3  # so that exact data do not get endless weight
# A turbulent spell, such as a lockdown, counts for less: errors are judged against those of the half year around them.
UNREST_STEPS, USUAL_UNREST, MOST_UNREST = 180, 1.4, 5.0
FOLDS = 8  # consecutive stretches of time, each of which is left out in turn
SEARCHED_CELLS = 12_000  # that the gains are chosen on


class Filter(NamedTuple):
    """P passes of exponential smoothing, each of which leaves its errors to the next."""

    gains: np.ndarray  # (P, T, S)
    phases: np.ndarray
    dampings: np.ndarray
    weights: np.ndarray  # of each error: 0 for a hole, and low while little has gone before

    def __call__(self, x: np.ndarray, adjoint: bool = False) -> np.ndarray:
        errors = np.array(x, np.float32, order="C").reshape(*self.weights.shape, -1)
        passes = (each[::-1].copy() if adjoint else each for each in (self.gains, self.phases, self.dampings))
        states = np.zeros((len(self.phases), self.phases.max(), *errors.shape[1:]), np.float32)
        subtract_smoothed(errors, *passes, states, adjoint)
        return errors.reshape(x.shape)


class _Coverage(NamedTuple):
    """What the rows' weights mean for a filter, whatever its gains."""

    weights: list[np.ndarray]  # before each pass, and after the last
    least_gains: list[np.ndarray]  # of each pass: until it has seen many rows, it takes their mean
    of_errors: np.ndarray  # see `Filter.weights`

    @classmethod
    def of(cls, seen: np.ndarray, season: int) -> Self:
        weights, least_gains, certainty = [seen.astype(np.float32)], [], np.ones(seen.shape, np.float32)
        for phases in [season] * (season > 1) + [1]:
            cycles = np.zeros((-(-len(seen) // phases) * phases, seen.shape[1]), np.float32)
            cycles[: len(seen)] = weights[-1]
            mass = cycles.reshape(-1, phases, seen.shape[1]).cumsum(0).reshape(cycles.shape)[: len(seen)] + 1e-9
            before = np.maximum(mass - weights[-1], 0)
            certainty *= np.minimum(1.2 * before / (before + 1), 1)
            least_gains.append(1 / mass)
            weights.append(weights[-1] * (before > 1e-4))  # the first of its phase has no error
        return cls(weights, least_gains, weights[-1] * certainty)


@dataclass(frozen=True)
class Noise:
    season: int
    season_gain: float = SEASON_GAINS[1]
    level_gain: float = LEVEL_GAINS[2]
    persistence: float = 0.0

    def filter(self, weights: np.ndarray) -> Filter:
        """A row moves the level and the season as far as its weight, from 0 to 1, allows."""
        return self._filter(_Coverage.of(weights, self.season))

    def _filter(self, coverage: _Coverage) -> Filter:
        pairs = [(self.season, self.season_gain)] * (self.season > 1) + [(1, self.level_gain)]
        gains = [
            weights * np.maximum(gain, least)
            for (_, gain), weights, least in zip(pairs, coverage.weights, coverage.least_gains, strict=False)
        ]
        phases, dampings = [phases for phases, _ in pairs], [1.0] * len(pairs)
        if self.persistence:
            gains, phases, dampings = [*gains, coverage.weights[-1]], [*phases, 1], [*dampings, self.persistence]
        return Filter(np.array(gains), np.array(phases), np.array(dampings, np.float32), coverage.of_errors)

    def fitted(self, x: np.ndarray, weights: np.ndarray) -> Self:
        """The gains that leave the least absolute error."""
        rows = max(SEARCHED_CELLS // 4, 12 * self.season)
        some = np.s_[-rows:, :: max(1, x[-rows:].size // SEARCHED_CELLS)]
        x, coverage = x[some], _Coverage.of(weights[some], self.season)
        scored = cache(lambda *gains: type(self)(self.season, *gains)._scored(x, coverage))
        season_gain = self.season_gain
        if self.season > 1:
            season_gain = min(SEASON_GAINS, key=lambda gain: scored(gain, self.level_gain)[0])
        return min((scored(season_gain, gain) for gain in LEVEL_GAINS), key=lambda pair: pair[0])[1]

    def _scored(self, x: np.ndarray, coverage: _Coverage) -> tuple[float, Self]:
        """The mean log error under the best persistence, and the model with that persistence."""
        whiten = self._filter(coverage)
        values, weights = _centred(whiten(x), whiten.weights) * (whiten.weights > 0), whiten.weights
        bounded = np.tanh(values / (3 * _mean(np.abs(values), weights) + LEAST_NOISE)) * weights
        correlation = (bounded[1:] * bounded[:-1]).sum() / ((bounded * bounded).sum() + 1e-30)
        persistence = float(np.clip(correlation, 0, MOST_PERSISTENCE if self.level_gain < 1 else 1))
        sizes = _mean(np.abs(values[1:] - persistence * values[:-1]), weights[1:])
        score = float(np.log(sizes + LEAST_NOISE) @ _total(weights))
        return score, type(self)(self.season, self.season_gain, self.level_gain, persistence)


@dataclass(frozen=True, eq=False)
class Residuals:
    """What is left of a sample after some effects, as one-step errors."""

    sample: Sample
    noise: Noise
    filter: Filter
    values: np.ndarray
    typical: np.ndarray  # how far each row could move the level: 0 for a hole, and low for an outlier
    weights: np.ndarray  # Huber's, times the filter's, and less in a turbulent spell
    deviations: np.ndarray  # (S,)

    @classmethod
    def of(cls, sample: Sample, fitted: Fitted, noise: Noise, for_own: bool = False) -> Residuals:
        """Filter twice: the first time finds the outliers, which then hardly move the level.

        For each series' own coefficients, the filter stays as it is and is the same as for the common columns.
        """
        left = (sample.response - sample.effect(fitted)).astype(np.float32)
        if not for_own:  # a slow effect must not make the level look still, and so become its own evidence
            slow = sample.effect([pair for pair in fitted if pair[0].is_slow])
            noise = noise.fitted(left + slow.astype(np.float32), sample.seen)
        plain = noise.filter(sample.seen)
        typical = _huber_weights(_centred(plain(left), plain.weights), plain.weights, noise.season)[0]
        typical = np.where(plain.weights > 0, np.minimum(LENIENCE * typical, 1), 1)  # a first cycle has no errors
        typical = _across_series(typical * sample.seen, sample.seen) + 1e-9 if for_own else typical
        robust = noise.filter(sample.seen * typical)
        values = _centred(robust(left), robust.weights)
        second, deviations, unrest = _huber_weights(values, plain.weights, noise.season)
        weights = robust.weights * np.minimum(second / typical, 1) / unrest**2
        return cls(sample, noise, robust, values, sample.seen * typical, weights, deviations)

    @cached_property
    def precision(self) -> np.ndarray:
        """The series of a panel move together, so together they say less than their number, and can all be outliers."""
        deviations = np.maximum(self.deviations, 0.5 * np.median(self.deviations[self.weights.any(0)]))
        precision = self.weights * self.sample.emphasis / deviations**2
        if precision.shape[1] > 1:
            total = precision.sum(1)
            common = (precision * self.values).sum(1) / np.sqrt(total + 1e-12)
            deviation = max(DEVIATION * np.abs(common[total > 0]).mean(), 1.0)
            precision *= (huber(common, deviation) / deviation**2)[:, None]
        return np.asarray(precision, np.float32)

    def filtered(self, columns: np.ndarray) -> np.ndarray:
        """Columns that are the same for every series go through one filter, with the series' mean weights."""
        if columns.ndim == 3:
            result = self.filter(columns)
            result -= np.einsum("ts,tsn->sn", self._shares, result)
        else:
            result = self._common_filter(columns)
            result -= self._common_shares @ result
        return result

    @cached_property
    def _common_filter(self) -> Filter:
        is_alone = self.typical.shape[1] == 1
        return self.filter if is_alone else self.noise.filter(_across_series(self.typical, self.sample.seen))

    @cached_property
    def _shares(self) -> np.ndarray:
        return self.filter.weights / (_total(self.filter.weights) + 1e-9)

    @cached_property
    def _common_shares(self) -> np.ndarray:
        return self._common_filter.weights[:, 0] / (self._common_filter.weights.sum() + 1e-9)

    @cached_property
    def folds(self) -> list[slice]:
        """Of about equal numbers of steps with a value."""
        steps = np.flatnonzero(self.precision.any(1))
        edges = [0, *steps[np.arange(1, FOLDS) * len(steps) // FOLDS].tolist(), len(self.precision)]
        return [slice(*pair) for pair in pairwise(edges)]

    @cached_property
    def equations(self) -> NormalEquations:
        # Through a twin, or the two would keep each other alive.
        return NormalEquations(self.sample, replace(self).filtered, self.precision, self.values)


def huber(errors: np.ndarray, deviation: np.ndarray | float) -> np.ndarray:
    return np.minimum(HUBER * deviation / (np.abs(errors) + 1e-12), 1)


def _mean(x: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return _total(x * weights) / (_total(weights) + 1e-9)


def _total(x: np.ndarray) -> np.ndarray:
    """Over time. A product adds up a few long columns far sooner than `sum` does."""
    return np.asarray(np.ones(len(x), x.dtype) @ x)


def _across_series(x: np.ndarray, seen: np.ndarray) -> np.ndarray:
    return np.asarray(x.sum(1, keepdims=True) / np.maximum(seen.sum(1, keepdims=True), 1))


def _centred(errors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A steady trend leaves errors of one sign."""
    return errors - _mean(errors, weights)


def _huber_weights(errors: np.ndarray, weights: np.ndarray, season: int) -> tuple[np.ndarray, ...]:
    """Also each series' standard deviation, and how many times that the errors are around each row."""
    sizes = np.abs(errors)
    deviations = DEVIATION * _mean(np.minimum(sizes, 5 * _mean(sizes, weights)), weights) + LEAST_NOISE
    width = max(UNREST_STEPS, 3 * season)
    bounded = np.minimum(DEVIATION * sizes / deviations, MOST_UNREST) * weights
    around, mass = (uniform_filter1d(x, width, axis=0, mode="constant") for x in (bounded, weights))
    unrest = np.maximum((around + 0.1) / (mass + 0.1) / USUAL_UNREST, 1)
    return huber(sizes, deviations * unrest), deviations, unrest
