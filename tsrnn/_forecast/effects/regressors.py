"""Everything that can have an effect, as a table of cells for each row of a panel."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from tsrnn._data.panel import Panel, ranges
from tsrnn._forecast.effects.calendar import (
    BY_HOUR,
    DAY_HARMONICS,
    NUMBERINGS,
    OCCASION_CELLS,
    Cells,
    Days,
    harmonics,
)
from tsrnn._forecast.encoders import Encoder

LONGEST_LAG = 60  # steps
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
        occasions = dict.fromkeys(("holiday", "regional holiday", "every holiday", "event"), int(OCCASION_CELLS))
        return (occasions | {"step length": 1, "wave": 2, "cycle": int(regressor.period)})[regressor.kind]


@dataclass(frozen=True, eq=False)
class Design:
    """The regressors over one panel. Most are the same for every series, and have a row for each step."""

    influences: Influences
    panel: Panel
    _cells: dict[Regressor, csr_array | np.ndarray] = field(default_factory=dict)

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
        if self.is_common(regressor) or regressor.kind == "covariate":
            return self.cells(regressor) @ basis
        if regressor.kind == "event":
            return self._event_columns(regressor.name, basis)
        spaced = np.zeros(len(self.panel.values) + LONGEST_LAG * len(self.panel.starts))
        spaced[self._spaced_rows] = self.cells(regressor)
        return np.column_stack([np.convolve(spaced, kernel)[self._spaced_rows] for kernel in basis.T])

    def cells(self, regressor: Regressor) -> csr_array | np.ndarray:
        if regressor not in self._cells:
            self._cells[regressor] = self._new_cells(regressor)
        return self._cells[regressor]

    def _new_cells(self, regressor: Regressor) -> csr_array | np.ndarray:
        kind, name, period, _ = regressor
        if kind == "covariate":
            j, encoder = self.influences.encoder(regressor)
            return encoder.cells(self.panel.known[:, j])
        if kind in COVARIATE_KINDS:  # one column, which `columns` shifts
            j, encoder = self.influences.encoder(regressor)
            table = self.panel.past if kind == "past lags" else self.panel.known
            return encoder.departures(table[:, j], regressor.logged)
        if kind == "wave":
            return harmonics(self.steps / period, 1, 1)
        if kind == "cycle":
            entries = np.ones(len(self.steps)), self.steps % int(period), np.arange(len(self.steps) + 1)
            return csr_array(entries, shape=(len(self.steps), int(period)))
        if kind == "step length":
            return (self.days.counts / self.days.step_days - 1)[:, None]
        if kind in NUMBERINGS:
            return self._averaged([NUMBERINGS[kind].cells(self.days)], NUMBERINGS[kind].size)
        if kind == "every holiday":
            return self._occasions(list(self.days.holidays.values()))
        marks = self.marks(kind)
        return self._occasions([marks[name]] if name in marks else [])

    def marks(self, kind: str) -> dict[str, np.ndarray]:
        """The days of each holiday, regional holiday or event for all series."""
        if kind == "event":
            return self._audiences[0][1]
        return self.days.holidays if kind == "holiday" else self.days.regional_holidays

    def event_names(self) -> list[str]:
        return sorted({name for _, marks in self._audiences for name in marks})

    def _averaged(self, parts: Sequence[Cells], size: int) -> csr_array:
        days, cells, values = map(np.concatenate, zip(Cells.of(np.zeros(0, int)), *parts, strict=True))
        return self.days.averaging @ csr_array((values, (days, cells)), shape=(len(self.days.dates), size))

    def _occasions(self, marks: list[np.ndarray]) -> csr_array:
        days = self.days
        cells = self._averaged([days.occasion(marked) for marked in marks], OCCASION_CELLS)
        if days.step_days > 0.9 or not marks:
            return cells
        count = np.sum(marks, axis=0)[days.first]
        steps = np.flatnonzero(count)
        shape = count[steps, None] * harmonics(days.time_of_day[steps], 1, DAY_HARMONICS)
        places = steps.repeat(shape.shape[1]), np.tile(np.arange(BY_HOUR, OCCASION_CELLS), len(steps))
        return cells + csr_array((shape.ravel(), places), shape=cells.shape)

    def _event_columns(self, name: str, basis: np.ndarray) -> np.ndarray:
        result, panel = np.zeros((len(self.panel.values), basis.shape[1])), self.panel
        for series, marks in self._audiences:
            if name in marks:
                rows = ranges(panel.offsets[series], panel.lengths[series])
                result[rows] += (self._occasions([marks[name]]) @ basis)[self.step_of_row[rows]]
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
