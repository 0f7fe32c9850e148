"""Many series on one time grid, stored end to end."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tsrnn._data.calendar import Calendar

TARGET = "target"  # the key column, and the static covariate, that tells several targets apart


@dataclass(frozen=True)
class Covariate:
    """An input column. A categorical one is stored as positions in `categories`; a numeric one has None."""

    name: Hashable
    categories: tuple[Any, ...] | None = None


@dataclass(frozen=True)
class Schema:
    """The columns that a model was fitted on, in the order of the panel's arrays.

    With several targets, the last static covariate is the target's name. Without any, each id is one series, whose
    values are 0 in the rows that were given.
    """

    id_columns: tuple[Hashable, ...] = ()
    targets: tuple[Hashable, ...] = ("y",)
    known: tuple[Covariate, ...] = ()
    past: tuple[Covariate, ...] = ()
    static: tuple[Covariate, ...] = ()

    @property
    def width(self) -> int:
        """How many series each id has."""
        return max(len(self.targets), 1)

    @classmethod
    def of(cls, ids: tuple[Hashable, ...], targets: tuple[Hashable, ...], *groups: tuple[Covariate, ...]) -> Schema:
        """From the known, past and static covariates that are columns of the user's."""
        known, past, static = groups
        return cls(ids, targets, known, past, (*static, Covariate(TARGET, targets)) if len(targets) > 1 else static)


@dataclass(frozen=True, eq=False)
class Panel:
    """S series with N rows in all. The rows of a series are consecutive steps of the calendar.

    Each pair of an id and a target is a series of its own, and the targets of one id are neighbours.
    NaN marks a missing value or an unseen category. The arrays are C-contiguous and never changed.
    """

    schema: Schema
    calendar: Calendar
    keys: pd.DataFrame  # (S rows) the id columns, and `target` where there are several
    starts: np.ndarray  # (S,) int64, the grid position of each series' first row
    offsets: np.ndarray  # (S + 1,) int64, series s is rows offsets[s]:offsets[s + 1]
    values: np.ndarray  # (N,) float64
    known: np.ndarray  # (N, len(schema.known)) float64
    past: np.ndarray  # (N, len(schema.past)) float64
    static: np.ndarray  # (S, len(schema.static)) float64
    weights: np.ndarray | None = None  # (N,) float64

    @property
    def lengths(self) -> np.ndarray:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def ends(self) -> np.ndarray:
        """The grid position after each series' last row."""
        return self.starts + self.lengths

    def places(self, ids: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """(R, width): the panel's rows for R pairs of an id and a grid position."""
        found = (self.offsets[:-1] - self.starts).reshape(-1, self.schema.width)[ids]
        found += positions[:, None]
        return found

    def select(self, series: ArrayLike) -> Panel:
        """The given series (positions, which may repeat, or a mask), in the given order."""
        chosen = np.arange(len(self.starts))[np.asarray(series)]
        lengths = self.lengths[chosen]
        return replace(
            self.take_rows(ranges(self.offsets[chosen], lengths), lengths),
            keys=self.keys.iloc[chosen].reset_index(drop=True),
            starts=self.starts[chosen],
            static=self.static[chosen],
        )

    def sliced(self, begin: ArrayLike, end: ArrayLike) -> Panel:
        """Rows `begin:end` of each series, counted from its first row. Rows outside the series are blank."""
        first = np.zeros_like(self.starts) + np.asarray(begin, dtype=np.int64)
        return self.excerpt(np.arange(len(first)), first, np.asarray(end, dtype=np.int64))

    def excerpt(self, series: np.ndarray, begin: np.ndarray, end: np.ndarray) -> Panel:
        """`sliced` for only some series, without copying the rows of the others."""
        lengths = np.maximum(end - begin, 0)
        is_all = np.array_equal(series, np.arange(len(self.starts)))
        within = ranges(begin, lengths)
        outside = (within < 0) | (within >= np.repeat(self.lengths[series], lengths))
        within += np.repeat(self.offsets[series], lengths)
        return replace(
            self.take_rows(within, lengths, outside),
            keys=self.keys if is_all else self.keys.iloc[series].reset_index(drop=True),
            starts=self.starts[series] + begin,
            static=self.static[series],
        )

    def take_rows(self, rows: np.ndarray, lengths: np.ndarray, blank: np.ndarray | None = None) -> Panel:
        """Those rows as series of those lengths. The caller replaces what the panel holds for each series."""

        def take(array: np.ndarray, fill: float = np.nan) -> np.ndarray:
            if not array.size:
                return np.full((len(rows), *array.shape[1:]), fill)
            taken = array.take(rows, axis=0, mode="clip")
            if blank is not None:
                taken[blank] = fill
            return taken

        return replace(
            self,
            offsets=offsets_of(lengths),
            values=take(self.values),
            known=take(self.known),
            past=take(self.past),
            weights=None if self.weights is None else take(self.weights, 1.0),
        )


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    offsets = np.zeros(len(lengths) + 1, dtype=np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def ranges(firsts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """`arange(first, first + length)` for each pair, end to end."""
    offsets = offsets_of(lengths)
    joined = np.repeat(firsts - offsets[:-1], lengths)
    joined += np.arange(offsets[-1])
    return joined


def range_sums(rows: np.ndarray, firsts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """`rows[first:stop].sum(axis=0)` for each pair, whatever lies outside it. Every stop must be below `len(rows)`."""
    sums = np.add.reduceat(rows, np.column_stack([firsts, stops]).ravel(), axis=0, dtype=float)[::2]
    sums[firsts >= stops] = 0
    return sums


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


def last_values(panel: Panel) -> np.ndarray:
    """The grid position of each series' last value; the one before its start if it has none."""
    return panel.starts + after_last_true(~np.isnan(panel.values), panel) - 1


def still_running(panel: Panel, series: np.ndarray, horizon: int, max_lag: float = np.inf) -> np.ndarray:
    """Which of `series` have not ended.

    One has ended if its last value is more than `horizon` steps older than the newest, or if its rows stop more than
    `max_lag` steps before the last row of any. That is how far the caller can forecast a late series to catch up.
    """
    ends, latest = panel.ends[series], last_values(panel)[series]
    running = ends.max() - ends <= max_lag
    return running & (latest >= latest[running].max() - horizon)


def longest_delay(panel: Panel, series: np.ndarray, horizon: int) -> int:
    """The steps by which one of `series` may lag the newest and be only late.

    That is a quarter of the horizon, and at least a step; or up to half of it, if most of them lag as much.
    """
    usual = int(np.quantile(panel.ends[series].max() - panel.ends[series], 0.5, method="lower"))
    return max(usual if usual <= horizon // 2 else 0, horizon // 4, 1)


def mean_changes(values: np.ndarray, offsets: np.ndarray, lag: int, lengths: np.ndarray) -> np.ndarray:
    """The scale of MASE: the mean absolute change over `lag` rows in the first `lengths` rows of each series, or NaN.

    `lengths` and the result are (S, C), for C cutoffs in ascending order.
    """
    changes = np.full(len(values) + 1, np.nan)
    np.subtract(values[lag:], values[:-lag], out=changes[: max(len(values) - lag, 0)])
    seen = ~np.isnan(changes)
    np.abs(np.nan_to_num(changes, copy=False), out=changes)
    stops = offsets[:-1, None] + np.maximum(lengths - lag, 0)
    firsts = np.column_stack([offsets[:-1], stops[:, :-1]])  # each row is summed once, however many cutoffs follow it

    def running_sums(rows: np.ndarray) -> np.ndarray:
        return range_sums(rows, firsts.ravel(), stops.ravel()).reshape(stops.shape).cumsum(axis=1)

    counts = running_sums(seen)
    return running_sums(changes) / np.where(counts > 0, counts, np.nan)
