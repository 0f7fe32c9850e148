"""Everything that can have an effect, as a table of cells for each row of a panel."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tsrnn._data.panel import Panel, ranges
from tsrnn._forecast.effects.calendar import (
    BY_HOUR,
    DAY_HARMONICS,
    DAY_OFF,
    EVENT_CELLS,
    NUMBERINGS,
    ON_WEEKDAY,
    Cells,
    Days,
    harmonics,
)
from tsrnn._forecast.encoders import Encoder

LONGEST_LAG = 60  # steps
SLOW_STRETCHES = 30  # a covariate is slow if it keeps half its correlation over one in so many of the steps
COVARIATE_KINDS = ("covariate", "lags", "past lags")


class Regressor(NamedTuple):
    """A kind is one of NUMBERINGS or COVARIATE_KINDS, "holiday", "regional holiday", "every holiday", "event",
    "step length", "cycle" (a cell for each phase) or "wave" (a cosine and a sine)."""

    kind: str
    name: str = ""  # of the holiday, event or covariate
    period: float = 0.0  # in steps
    logged: bool = False  # whether lags are of the covariate's logarithm


class Influences(NamedTuple):
    """What the user has said may have an effect."""

    country: str | None
    events: pd.DataFrame | None  # event, date, and ids as text, blank for every series
    known: tuple[Encoder, ...]
    past: tuple[Encoder, ...]

    def encoder(self, regressor: Regressor) -> tuple[int, Encoder]:
        encoders = self.past if regressor.kind == "past lags" else self.known
        j = [encoder.name for encoder in encoders].index(regressor.name)
        return j, encoders[j]

    def size(self, regressor: Regressor) -> int:
        """The number of its cells."""
        if regressor.kind in NUMBERINGS:
            return NUMBERINGS[regressor.kind].size
        if regressor.kind in COVARIATE_KINDS:
            encoder = self.encoder(regressor)[1]
            return encoder.cells(np.zeros(0)).shape[1] if regressor.kind == "covariate" else LONGEST_LAG + 1
        events = dict.fromkeys(("holiday", "regional holiday", "every holiday", "event"), int(EVENT_CELLS))
        return (events | {"step length": 1, "wave": 2, "cycle": int(regressor.period)})[regressor.kind]


@dataclass(frozen=True, eq=False)
class Design:
    """The regressors over one panel. Most are the same for every series, and have a row for each step."""

    influences: Influences
    panel: Panel
    _made: dict[Regressor, Any] = field(default_factory=dict)

    @cached_property
    def steps(self) -> np.ndarray:
        return np.arange(self.panel.starts.min(), self.panel.ends.max())

    @cached_property
    def step_of_row(self) -> np.ndarray:
        return ranges(self.panel.starts - self.steps[0], self.panel.lengths)

    @cached_property
    def days(self) -> Days:
        return Days.of(self.panel.calendar, self.steps[0], self.steps[-1] + 1, self.influences.country)

    def is_common(self, regressor: Regressor) -> bool:
        """Whether it is the same for every series."""
        if regressor.kind == "event":
            return not any(regressor.name in marks for _, marks in self._audiences[1:])
        return regressor.kind not in COVARIATE_KINDS

    def columns(self, regressor: Regressor, basis: np.ndarray) -> np.ndarray:
        """Its cells times `basis` (cells, n): a row for each step if it is common, else for each row of the panel."""
        kind, name, period, _ = regressor
        if kind == "covariate":
            return self.covariate(regressor) @ basis
        if kind in COVARIATE_KINDS:
            spaced = np.zeros(len(self.panel.values) + LONGEST_LAG * len(self.panel.starts))
            spaced[self._spaced_rows] = self.covariate(regressor)
            kernels = (np.trim_zeros(kernel, "b") if kernel.any() else kernel[:1] for kernel in basis.T)
            return np.column_stack([np.convolve(spaced, kernel)[self._spaced_rows] for kernel in kernels])
        if kind == "wave":
            return harmonics(self.steps / period, 1, 1) @ basis
        if kind == "cycle":
            return basis[self.steps % int(period)]
        if kind == "step length":
            return (self.days.counts / self.days.step_days - 1)[:, None] * basis
        if not self.is_common(regressor):
            return self._event_columns(name, basis)
        return self._over_steps(self.by_day(regressor), basis, has_hours=kind not in NUMBERINGS)

    def covariate(self, regressor: Regressor) -> np.ndarray:
        """The cells of a covariate, or the one column that its lags shift."""
        if regressor not in self._made:
            j, encoder = self.influences.encoder(regressor)
            values = (self.panel.past if regressor.kind == "past lags" else self.panel.known)[:, j]
            is_lagged = regressor.kind != "covariate"
            self._made[regressor] = encoder.departures(values, regressor.logged) if is_lagged else encoder.cells(values)
        return self._made[regressor]

    def is_slow(self, regressor: Regressor) -> bool:
        """Whether a covariate wanders so slowly that any level could seem to follow it. For series of one length."""
        kind = "past lags" if regressor.kind == "past lags" else "lags"
        x = self.covariate(Regressor(kind, regressor.name)).reshape(len(self.panel.starts), -1)
        x, lag = x - x.mean(1, keepdims=True), max(x.shape[1] // SLOW_STRETCHES, 1)
        return bool(((x[:, lag:] - x[:, :-lag]) ** 2).mean() < (x**2).mean())

    def by_day(self, regressor: Regressor) -> Cells:
        """The cells of a numbering, a holiday or an event that all series have."""
        if regressor not in self._made:
            kind, days = regressor.kind, self.days
            if kind in NUMBERINGS:
                parts = [NUMBERINGS[kind].cells(days)]
            elif kind == "every holiday":
                parts = [days.event_cells(marked) for marked in days.holidays.values()]
            else:
                marks = self.marks(kind)
                parts = [days.event_cells(marks[regressor.name])] if regressor.name in marks else []
            self._made[regressor] = Cells(*map(np.concatenate, zip(Cells.of(np.zeros(0, int)), *parts, strict=True)))
        return self._made[regressor]

    def marks(self, kind: str) -> dict[str, np.ndarray]:
        """The days of each holiday, regional holiday or event for all series."""
        if kind == "event":
            return self._audiences[0][1]
        return self.days.holidays if kind == "holiday" else self.days.regional_holidays

    def event_names(self) -> list[str]:
        return sorted({name for _, marks in self._audiences for name in marks})

    def _over_steps(self, entries: Cells, basis: np.ndarray, has_hours: bool) -> np.ndarray:
        """The mean over each step's days. Below a day, a holiday or an event also has a shape by the hour."""
        days = self.days
        used = np.asarray(basis.any(axis=1))[entries.cells]
        places, weighted = entries.days[used], basis[entries.cells[used]] * entries.values[used, None]
        cells = (places[:, None] * basis.shape[1] + np.arange(basis.shape[1])).ravel()
        by_day = np.bincount(cells, weighted.ravel(), len(days.dates) * basis.shape[1]).reshape(len(days.dates), -1)
        result = by_day.take(days.first, 0) if days.counts.max() == 1 else days.averaging @ by_day
        if has_hours and days.step_days < 0.9 and basis[BY_HOUR:].any():
            is_own_day = (entries.cells >= ON_WEEKDAY) & (entries.cells < DAY_OFF)
            count = np.bincount(entries.days[is_own_day], minlength=len(days.dates))[days.first]
            steps = np.flatnonzero(count)
            result = result.astype(float, copy=False)
            result[steps] += count[steps, None] * harmonics(days.time_of_day[steps], 1, DAY_HARMONICS) @ basis[BY_HOUR:]
        return result

    def _event_columns(self, name: str, basis: np.ndarray) -> np.ndarray:
        result, panel = np.zeros((len(self.panel.values), basis.shape[1])), self.panel
        for series, marks in self._audiences:
            if name in marks:
                rows = ranges(panel.offsets[series], panel.lengths[series])
                by_step = self._over_steps(self.days.event_cells(marks[name]), basis, True)
                result[rows] += by_step[self.step_of_row[rows]]
        return result

    @cached_property
    def _spaced_rows(self) -> np.ndarray:
        """The rows' places when the series lie so far apart that no lag reaches from one to the next."""
        return ranges(self.panel.offsets[:-1] + LONGEST_LAG * np.arange(len(self.panel.starts)), self.panel.lengths)

    @cached_property
    def _audiences(self) -> list[tuple[np.ndarray, dict[str, np.ndarray]]]:
        """All series with the events that they share, then each set of series with events of its own."""
        events, everyone = self.influences.events, np.arange(len(self.panel.starts))
        if events is None:
            return [(everyone, {})]
        is_shared = (events.iloc[:, 2:].to_numpy() == "").all(axis=1)
        own = ((series, self.days.marks(rows)) for series, rows in _by_audience(events[~is_shared], self.panel.keys))
        return [(everyone, self.days.marks(events[is_shared])), *own]


def _by_audience(events: pd.DataFrame, keys: pd.DataFrame) -> Iterator[tuple[np.ndarray, pd.DataFrame]]:
    if not len(events):
        return
    ids = list(events.columns[2:])
    texts = as_text(keys.set_axis(map(str, keys.columns), axis=1)[ids]).to_numpy()
    for wanted, rows in events.groupby(ids):
        named = np.array(wanted) != ""
        if len(series := np.flatnonzero((texts == np.array(wanted, object))[:, named].all(axis=1))):
            yield series, rows


def as_text(ids: pd.DataFrame) -> pd.DataFrame:
    """Ids in a form that matches whether 7 was stored as an integer, a float or text."""
    return ids.astype("string").replace(r"\.0$", "", regex=True).fillna("").astype(object)
