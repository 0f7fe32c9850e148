"""Under `aggregate="sum"`, what is booked in the unfinished last period, and what that says of its total."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tsrnn._data.calendar.grids import DAY, WEEK
from tsrnn._data.history import History, Log
from tsrnn._data.keys import number_pairs

LASTING = 0.5  # the share of a period's forecast variance that is a change of pace, and so shows in its first rows
EVEN_ROWS = 25  # rows at random times in the period before that an even pace is worth; one each weekday is not random
LIKENESS = 0.5  # of one month's course to the next one's, whose weekdays and holidays fall otherwise


@dataclass(frozen=True, eq=False)
class Booked:
    position: int  # of the period under way
    amounts: np.ndarray  # (S,)
    elapsed: np.ndarray  # (S,) the share of a period's total that is usually booked by now

    @classmethod
    def of(cls, history: History) -> Self | None:
        """None unless the log stops part way through the first period to be forecast."""
        tail = history.tail
        if tail is None or history.layout.aggregate != "sum" or not len(tail.ticks):
            return None
        position = int(tail.rows.positions.max())
        if not (history.firsts == position).any():
            return None
        rows = tail.rows.take(tail.rows.positions == position)
        amounts = np.zeros((len(history.keys), history.layout.width))
        np.add.at(amounts, rows.ids, np.nan_to_num(rows.values))
        return cls(position, amounts.ravel(), _elapsed(history, tail, position).repeat(history.layout.width))

    def landing(self, series: np.ndarray, mean: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean (W,) and quantiles (W, Q) of the whole period: what is booked, plus a forecast of the rest.

        The pace so far moves that of the rest, by as much as it tells a lasting change from noise.
        """
        amounts, elapsed = self.amounts[series], self.elapsed[series]
        left = 1 - elapsed
        gain = LASTING * elapsed / (LASTING * elapsed + 1 - LASTING)
        landing = amounts + left * (mean + gain * (amounts / elapsed - mean))
        spread = np.sqrt(left**2 * LASTING * (1 - gain) + left * (1 - LASTING))
        return landing, landing[:, None] + spread[:, None] * (values - mean[:, None])


def _elapsed(history: History, tail: Log, position: int) -> np.ndarray:
    """For each id: by the clock, and by its rows of the period before, which show opening hours and closed days."""
    spans = history.panel.calendar.spans([position - 1, position])
    starts, ends = (edge.astype("datetime64[us]").view(np.int64) for edge in spans)
    lengths, ids = ends - starts, len(history.keys)
    last_day = 0 if (tail.ticks % DAY).any() else DAY  # a date without a time stands for the whole day
    by_clock = (tail.ticks.max() + last_day - starts[1]) / lengths[1]
    earlier = tail.take(tail.rows.positions == position - 1)
    owners, sizes = earlier.rows.ids, np.nansum(np.abs(earlier.rows.values), axis=1)
    is_due = earlier.ticks + last_day / 2 <= starts[0] + by_clock * lengths[0]
    totals = np.bincount(owners, sizes, ids)
    by_rows = np.bincount(owners, sizes * is_due, ids) / np.where(totals > 0, totals, 1)
    counts = np.bincount(owners, sizes > 0, ids)
    days = np.bincount(owners[number_pairs(owners, earlier.ticks // DAY)[1]], minlength=ids)
    regularity = np.minimum(days * DAY / (lengths[0] * 5 / 7), 1) * (lengths[0] > DAY)
    weights = counts / np.maximum(counts + EVEN_ROWS * np.square(1 - regularity), 1)
    weights *= 1 if lengths[0] <= WEEK else LIKENESS
    return np.clip(by_clock + weights * (by_rows - by_clock), 0.01, 0.99)
