"""Covariates and the clock as numbers, for the networks and for the regression of effects."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tsrnn._data.calendar import Calendar
from tsrnn._data.panel import Covariate
from tsrnn._features.input_table import TimeOfDay, Weekday

MOST_LEVELS, MOST_STATIC_LEVELS = 24, 100  # each is a column, so rarer categories count as unseen
SAMPLE = 200_000  # rows that the statistics are taken from: more would only cost time
WIDE = 20.0  # a positive covariate that spans a larger ratio is read as its logarithm
FARTHEST = 6.0  # standard deviations that a network is shown, so that one outlier cannot saturate it
KNOTS = [0.1, 0.3, 0.5, 0.7, 0.9]  # quantiles at which an effect may bend: each piece has rows enough to fit
WEEKDAY_STEPS, HOURLY_STEPS = 3.6, 0.9  # days: the longest steps that have a weekday, and a time of day


@dataclass(frozen=True)
class Encoder:
    """One covariate. A hole, or an unseen category, codes as zeros: the mean of the training rows."""

    name: str
    usual: float  # what an explanation compares with
    levels: tuple[float, ...] = ()  # of a categorical covariate, and their shares
    shares: tuple[float, ...] = ()
    mean: float = 0.0
    deviation: float = 0.0  # 0 for a covariate that never varied
    knots: tuple[float, ...] = ()  # where its effect may bend, in standard deviations
    lowest: float = 0.0
    highest: float = 0.0
    logged: bool = False  # the statistics are of the logarithm, so that ratios count alike at every level

    @classmethod
    def fit(cls, covariate: Covariate, column: np.ndarray, most_levels: int) -> Self:
        name, column = str(covariate.name), column[~np.isnan(column)]
        values, counts = np.unique(column[:: max(1, len(column) // SAMPLE) | 1], return_counts=True)
        if len(column) == 0 or column.min() == column.max():
            return cls(name, np.nan)
        if covariate.categories is not None:
            common = np.argsort(-counts, kind="stable")[:most_levels]
            return cls(
                name,
                float(values[common[0]]),
                tuple(values[common].tolist()),
                tuple((counts[common] / counts.sum()).tolist()),
            )
        if logged := bool(len(values) > 2 and 0 < WIDE * column.min() < column.max()):
            column, values = np.log(column), np.log(values)
        mean, deviation = float(column.mean()), float(column.std())
        is_switch = not logged and column.min() == 0 and (len(values) <= 2 or counts[0] > counts.sum() / 2)
        knots = np.unique(np.quantile(np.repeat(values, counts), KNOTS, method="lower"))
        inside = (knots[(knots > values[0]) & (knots < values[-1])] - mean) / deviation
        extremes = float(column.min()), float(column.max())
        usual = 0.0 if is_switch else float(np.exp(mean)) if logged else mean
        return cls(name, usual, (), (), mean, deviation, tuple(inside.tolist()), *extremes, logged)

    @property
    def width(self) -> int:
        return len(self.levels) or int(self.deviation > 0)

    def columns(self, values: np.ndarray) -> np.ndarray:
        if self.levels:
            hits = values[:, None] == np.array(self.levels)
            return np.where(hits.any(1, keepdims=True), hits - np.array(self.shares), 0)
        if not self.deviation:
            return np.zeros((len(values), 0))
        return self._standard(values, self.highest - self.lowest)

    def states(self, values: np.ndarray) -> np.ndarray:
        """Whether each row is at each level, or for a number at its lowest and at its highest."""
        return values[:, None] == np.array(self.levels or (() if self.logged else (self.lowest, self.highest)))

    def hinge_basis(self, values: np.ndarray) -> np.ndarray:
        """Hinges that open away from the mean, so that a hole still codes as zeros."""
        knots = np.array(self.knots)
        signs = np.where(knots < 0, -1, 1)
        seen = self._standard(values, 0.0) if self.knots else np.zeros((len(values), 1))
        return np.maximum(signs * (seen - knots), 0)

    def departures(self, values: np.ndarray, logged: bool) -> np.ndarray:
        """The distance from the usual value in about standard deviations, on a linear or a logarithmic scale."""
        if not self.deviation:
            return 1.0 * (np.isin(values, self.levels) & (values != self.usual))
        if logged and not (self.logged or self.lowest > 0):
            return np.zeros(len(values))
        lowest, highest = np.exp([self.lowest, self.highest]) if self.logged else (self.lowest, self.highest)
        deviation = self.deviation * self.usual if self.logged else self.deviation
        values = np.clip(values, lowest / WIDE if logged else 2 * lowest - highest, 2 * highest - lowest)
        return np.nan_to_num((self.usual * np.log(values / self.usual) if logged else values - self.usual) / deviation)

    def cells(self, values: np.ndarray) -> np.ndarray:
        """For the regression of effects: `columns`, hinges, `states`, and the scale that `columns` is not on."""
        other_scale = self.departures(values, not self.logged)[:, None]
        return np.hstack([self.columns(values), self.hinge_basis(values), self.states(values), other_scale])

    def _standard(self, values: np.ndarray, margin: float) -> np.ndarray:
        """Far outside the training range, nothing is known of a covariate's effect."""
        values = np.log(np.maximum(values, 1e-300)) if self.logged else values
        bounded = np.clip(values, self.lowest - margin, self.highest + margin)
        return np.nan_to_num((bounded - self.mean) / self.deviation)[:, None]


def fit_encoders(
    covariates: Sequence[Covariate], table: np.ndarray, most_levels: int = MOST_LEVELS
) -> tuple[Encoder, ...]:
    return tuple(Encoder.fit(covariate, table[:, j], most_levels) for j, covariate in enumerate(covariates))


def encode(encoders: Sequence[Encoder], table: np.ndarray, spare: int = 0) -> np.ndarray:
    """Float32 columns for the network, and `spare` more of zeros."""
    result, at = np.zeros((len(table), sum(encoder.width for encoder in encoders) + spare), np.float32), 0
    for j, encoder in enumerate(encoders):
        result[:, at : at + encoder.width] = encoder.columns(table[:, j]).clip(-FARTHEST, FARTHEST)
        at += encoder.width
    return result


def clock_names(step_days: float) -> tuple[str, ...]:
    """The columns of `clock_columns` for steps of this length, which is 0 without dates."""
    return Weekday._fields * (0 < step_days <= WEEKDAY_STEPS) + TimeOfDay._fields * (0 < step_days < HOURLY_STEPS)


def clock_columns(calendar: Calendar, first: int, stop: int) -> np.ndarray:
    """What a network is told of the time of each step: the weekend, and below a day the hour."""
    if not (names := clock_names(calendar.step_days * calendar.dated)):
        return np.zeros((1, 0), np.float32)
    days, seconds = np.divmod(calendar.spans(np.arange(first, stop))[0].astype(np.int64), 86_400)
    weekday = (days + 3) % 7
    columns = Weekday(monday=weekday == 0, friday=weekday == 4, saturday=weekday == 5, sunday=weekday == 6)._asdict()
    if len(names) > len(columns):
        angle = 2 * np.pi * (seconds / 86_400)
        harmonics = TimeOfDay(
            cos_1=np.cos(angle), cos_2=np.cos(2 * angle), sin_1=np.sin(angle), sin_2=np.sin(2 * angle)
        )
        columns |= harmonics._asdict()
    return np.column_stack([columns[name] for name in names]).astype(np.float32)


_SAVED_LISTS, _SAVED_NUMBERS = ("levels", "shares", "knots"), ("mean", "deviation", "lowest", "highest")


def encoders_to_json(encoders: tuple[Encoder, ...]) -> list[dict[str, Any]]:
    """For the model file, whose schema the keys are."""
    keys = "name", "logged", *_SAVED_LISTS, *_SAVED_NUMBERS
    return [
        {key: getattr(encoder, key) for key in keys} | {"usual": None if np.isnan(encoder.usual) else encoder.usual}
        for encoder in encoders
    ]


def encoders_from_json(stored: list[dict[str, Any]]) -> tuple[Encoder, ...]:
    def read(entry: dict[str, Any]) -> Encoder:
        lists: dict[str, Any] = {name: tuple(map(float, entry[name])) for name in _SAVED_LISTS}
        numbers: dict[str, Any] = {name: float(entry[name]) for name in _SAVED_NUMBERS}
        numbers["logged"] = bool(entry["logged"])
        if len(lists["levels"]) != len(lists["shares"]):
            raise ValueError("a covariate's levels and shares differ in number")
        return Encoder(
            str(entry["name"]), np.nan if entry["usual"] is None else float(entry["usual"]), **lists, **numbers
        )

    return tuple(map(read, stored))
