"""What a series does without any effect: a drifting season, a drifting level and a passing deviation.

This is the airline model (Box and Jenkins) with one autoregressive term. Its filter turns a series into one-step
errors. Regressors go through the same filter, so an effect is credited only with what level and season cannot explain.
Arrays are (T, S) or (T, S, n).
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from scipy.ndimage import uniform_filter1d

from tsrnn._features.filtering import subtract_smoothed
from tsrnn._features.smoothers import DEVIATION
from tsrnn._forecast.effects.sample import Block, Fitted, Sample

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


class Pass(NamedTuple):
    phases: int
    gains: np.ndarray
    damping: float


class Filter(NamedTuple):
    passes: tuple[Pass, ...]
    weights: np.ndarray  # of each error: 0 for a hole, and low while little has gone before

    def __call__(self, x: np.ndarray, adjoint: bool = False) -> np.ndarray:
        errors = np.array(x, np.float32, order="C").reshape(*self.weights.shape, -1)
        for phases, gains, damping in self.passes[:: -1 if adjoint else 1]:
            states = np.zeros((phases, *errors.shape[1:]), np.float32)
            subtract_smoothed(errors, gains, np.float32(damping), states, adjoint)
        return errors.reshape(x.shape)


@dataclass(frozen=True)
class Noise:
    season: int
    season_gain: float = SEASON_GAINS[1]
    level_gain: float = LEVEL_GAINS[2]
    persistence: float = 0.0

    def filter(self, weights: np.ndarray) -> Filter:
        """A row moves the level and the season as far as its weight, from 0 to 1, allows."""
        passes, weights = [], weights.astype(np.float32)
        certainty = np.ones_like(weights)
        for phases, gain in [(self.season, self.season_gain)] * (self.season > 1) + [(1, self.level_gain)]:
            cycles = np.zeros((-(-len(weights) // phases) * phases, weights.shape[1]), np.float32)
            cycles[: len(weights)] = weights
            mass = cycles.reshape(-1, phases, weights.shape[1]).cumsum(0).reshape(cycles.shape)[: len(weights)] + 1e-9
            passes.append(Pass(phases, weights * np.maximum(gain, 1 / mass), 1.0))
            before = np.maximum(mass - weights, 0)
            certainty *= np.minimum(1.2 * before / (before + 1), 1)
            weights = weights * (before > 1e-4)  # the first of its phase has no error
        if self.persistence:
            passes.append(Pass(1, weights, self.persistence))
        return Filter(tuple(passes), weights * certainty)

    def fitted(self, x: np.ndarray, weights: np.ndarray) -> Self:
        """The gains that leave the least absolute error."""
        rows = max(SEARCHED_CELLS // 4, 12 * self.season)
        some = np.s_[-rows:, :: max(1, x[-rows:].size // SEARCHED_CELLS)]
        x, weights, best = x[some], weights[some], self
        if self.season > 1:
            trials = (type(self)(self.season, gain, self.level_gain) for gain in SEASON_GAINS)
            best = min((trial._scored(x, weights) for trial in trials), key=lambda pair: pair[0])[1]
        trials = (type(self)(self.season, best.season_gain, gain) for gain in LEVEL_GAINS)
        return min((trial._scored(x, weights) for trial in trials), key=lambda pair: pair[0])[1]

    def _scored(self, x: np.ndarray, weights: np.ndarray) -> tuple[float, Self]:
        """The mean log error under the best persistence, and the model with that persistence."""
        whiten = self.filter(weights)
        values, weights = _centred(whiten(x), whiten.weights) * (whiten.weights > 0), whiten.weights
        bounded = np.tanh(values / (3 * _mean(np.abs(values), weights) + LEAST_NOISE)) * weights
        correlation = (bounded[1:] * bounded[:-1]).sum() / ((bounded * bounded).sum() + 1e-30)
        persistence = float(np.clip(correlation, 0, MOST_PERSISTENCE if self.level_gain < 1 else 1))
        sizes = _mean(np.abs(values[1:] - persistence * values[:-1]), weights[1:])
        score = float(np.log(sizes + LEAST_NOISE) @ weights.sum(0))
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
            return result - np.einsum("ts,tsn->sn", self._shares, result)
        result = self._common_filter(columns)
        return result - self._common_shares @ result

    @cached_property
    def _common_filter(self) -> Filter:
        return self.noise.filter(_across_series(self.typical, self.sample.seen))

    @cached_property
    def _shares(self) -> np.ndarray:
        return self.filter.weights / (self.filter.weights.sum(0) + 1e-9)

    @cached_property
    def _common_shares(self) -> np.ndarray:
        return self._common_filter.weights[:, 0] / (self._common_filter.weights.sum() + 1e-9)

    @cached_property
    def folds(self) -> list[slice]:
        """Of about equal numbers of steps with a value."""
        steps = np.flatnonzero(self.precision.any(1))
        edges = [0, *steps[np.arange(1, FOLDS) * len(steps) // FOLDS].tolist(), len(self.precision)]
        return [slice(*pair) for pair in pairwise(edges)]

    def normal_equations(self, blocks: list[Block]) -> tuple[np.ndarray, np.ndarray]:
        """Each fold's Gram matrix (folds, p, p), and its columns' products with the errors (folds, p)."""
        parts = [self.sample.columns(block) for block in blocks]
        is_common = np.repeat([part.ndim == 2 for part in parts], [block.width for block in blocks])
        shape = self.precision.shape
        common = self.filtered(
            np.concatenate([np.zeros((shape[0], 0), np.float32), *(p for p in parts if p.ndim == 2)], -1)
        )
        own = self.filtered(np.concatenate([np.zeros((*shape, 0), np.float32), *(p for p in parts if p.ndim == 3)], -1))
        grams = np.empty((FOLDS, len(is_common), len(is_common)), np.float32)
        moments, n = np.empty((FOLDS, len(is_common))), common.shape[1]
        for gram, moment, rows in zip(grams, moments, self.folds, strict=True):
            precision, errors = self.precision[rows], self.values[rows]
            scaled = common[rows] * np.sqrt(precision.sum(1))[:, None]
            weighted = own[rows] * precision[..., None]
            flat = weighted.reshape(precision.size, own.shape[2])
            gram[:n, :n], gram[n:, n:] = scaled.T @ scaled, flat.T @ own[rows].reshape(flat.shape)
            gram[:n, n:] = common[rows].T @ weighted.sum(1)
            gram[n:, :n] = gram[:n, n:].T
            moment[:n], moment[n:] = (precision * errors).sum(1) @ common[rows], errors.ravel() @ flat
        order = np.argsort(np.argsort(~is_common, kind="stable"))
        if (np.diff(order) < 0).any():
            grams, moments = grams.take(order, 1).take(order, 2), moments[:, order]
        return grams, moments


def huber(errors: np.ndarray, deviation: np.ndarray | float) -> np.ndarray:
    return np.minimum(HUBER * deviation / (np.abs(errors) + 1e-12), 1)


def _mean(x: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.einsum("ts,ts->s", x, weights) / (weights.sum(0) + 1e-9)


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
