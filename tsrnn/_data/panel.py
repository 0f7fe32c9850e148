"""Many series on one time grid, stored end to end."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    from tsrnn._data.calendar import Calendar
    from tsrnn._data.schema import Schema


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

    def select(self, series: ArrayLike) -> Panel:
        """The given series (positions, which may repeat, or a mask), in the given order."""
        chosen = np.arange(len(self.starts))[np.asarray(series)]
        lengths = self.lengths[chosen]
        return replace(
            self._rows(ranges(self.offsets[chosen], lengths), lengths),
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
        lengths, is_all = np.maximum(end - begin, 0), np.array_equal(series, np.arange(len(self.starts)))
        within = ranges(begin, lengths)
        outside = (within < 0) | (within >= np.repeat(self.lengths[series], lengths))
        within += np.repeat(self.offsets[series], lengths)
        return replace(
            self._rows(within, lengths, outside),
            keys=self.keys if is_all else self.keys.iloc[series].reset_index(drop=True),
            starts=self.starts[series] + begin,
            static=self.static[series],
        )

    def _rows(self, rows: np.ndarray, lengths: np.ndarray, blank: np.ndarray | None = None) -> Panel:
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
