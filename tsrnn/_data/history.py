"""The rows that a model knows, and the point in each series from which it forecasts."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from tsrnn._data.keys import name_series
from tsrnn._data.layout import Layout
from tsrnn._data.panel import Panel
from tsrnn._data.periods import Log
from tsrnn._errors import DataError

FROM_THE_START = np.iinfo(np.int64).min


@dataclass(frozen=True, eq=False)
class History:
    layout: Layout
    keys: pd.DataFrame  # a row for each id
    panel: Panel  # every row given, with any trailing rows that hold the future's covariates
    origins: np.ndarray  # (S,) int64, each series' first row of the future; the same for the series of one id
    live: np.ndarray  # (S,) bool, whether the series has a value to forecast from
    earliest: np.ndarray  # (S,) int64, the first position whose fitted value the kept rows suffice for
    notes: tuple[str, ...] = ()
    tail: Log | None = None  # under `aggregate`, the rows of the last periods as they were given
    sampled: bool = False  # whether these are only some series, drawn from a Dask frame

    @cached_property
    def series(self) -> np.ndarray:
        """The series that can be forecast."""
        return np.flatnonzero(self.live)

    @property
    def live_ids(self) -> np.ndarray:
        return np.asarray(self.live.reshape(-1, self.layout.width).any(axis=1))

    @cached_property
    def observed(self) -> Panel:
        """What there is to learn from: each live series from its first value up to its origin."""
        panel = self.panel
        begin = np.minimum(first_true(~np.isnan(panel.values), panel), self.origins)
        if begin.any() or (self.origins < panel.lengths).any():
            panel = panel.sliced(begin, self.origins)
        return panel if self.live.all() else panel.select(self.series)

    def without_lapsed(self, memory: int) -> "History":
        """Leave out the series without a value in their last `memory` rows: a model would not know their level."""
        panel, series = self.panel, self.series
        if not np.isnan(panel.values[(panel.offsets[:-1] + self.origins - 1)[series]]).any():
            return self
        live = self.live & (
            first_true(~np.isnan(panel.values), panel, np.maximum(self.origins - memory, 0)) < self.origins
        )
        if not len(lapsed := np.flatnonzero(self.live & ~live)):
            return self
        fault = f"no value in the last {memory:,} steps, first the one{name_series(panel.keys, int(lapsed[0]))}"
        if not live.any():
            raise DataError(f"The target is blank in the last {memory:,} steps of every series. Drop those rows.")
        return replace(
            self, live=live, notes=(*self.notes, f"{len(lapsed):,} series cannot be forecast, having {fault}.")
        )

    def recent(self, memory: int, fitted: int) -> "History":
        """Only the rows that forecasts read, and the fitted values of the last `fitted` steps."""
        begin = np.maximum(self.origins - memory - fitted, 0)
        panel = replace(self.panel, weights=None).sliced(begin, self.panel.lengths)
        earliest = np.maximum(self.earliest, np.where(begin > 0, panel.starts + memory, FROM_THE_START))
        return replace(self, panel=panel, origins=self.origins - begin, earliest=earliest)


def find_origins(panel: Panel, at_least: np.ndarray | int = 0) -> np.ndarray:
    """After the last row, unless rows without a target but with known covariates end the series."""
    if not panel.known.size:
        return panel.lengths
    width = len(panel.schema.targets)
    after = np.maximum(after_last_true(~np.isnan(panel.values), panel), at_least)
    after = np.repeat(after.reshape(-1, width).max(axis=1), width)
    return first_true(~np.isnan(panel.known).all(axis=1), panel, after)


def first_true(marks: np.ndarray, panel: Panel, begin: np.ndarray | int = 0) -> np.ndarray:
    """In each series, the first marked row from `begin` on, or else the series' length."""
    starts = panel.offsets[:-1]
    if not np.any(begin) and panel.lengths.all() and marks[starts].all():
        return np.zeros_like(starts)
    marked = np.append(np.flatnonzero(marks), len(marks))
    return np.minimum(marked[np.searchsorted(marked, np.minimum(starts + begin, len(marks)))] - starts, panel.lengths)


def after_last_true(marks: np.ndarray, panel: Panel) -> np.ndarray:
    """In each series, the row after the last marked one, or else 0."""
    marked = np.append(-1, np.flatnonzero(marks))
    return np.maximum(marked[np.searchsorted(marked, panel.offsets[1:]) - 1] + 1 - panel.offsets[:-1], 0)
