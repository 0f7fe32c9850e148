"""Under `aggregate="sum"`, what is booked in the unfinished last period, and what that says of its total."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tsrnn._data.history import History, Log

LASTING = 0.5  # the share of a period's forecast variance that is a change of pace, and so shows in its first rows
CLOCK_ROWS = 2  # the times in the period before that an even pace is worth, when judging how far a period has come


@dataclass(frozen=True, eq=False)
class Booked:
    position: int  # of the period under way
    amounts: np.ndarray  # (S,)
    elapsed: float  # the share of a period's total that is usually booked by now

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
        return cls(position, amounts.ravel(), _elapsed(history, tail, position))

    def landing(self, series: np.ndarray, mean: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean (W,) and quantiles (W, Q) of the whole period: what is booked, plus a forecast of the rest.

        The pace so far moves that of the rest, by as much as it tells a lasting change from noise.
        """
        amounts, left = self.amounts[series], 1 - self.elapsed
        gain = LASTING * self.elapsed / (LASTING * self.elapsed + 1 - LASTING)
        landing = amounts + left * (mean + gain * (amounts / self.elapsed - mean))
        spread = np.sqrt(left**2 * LASTING * (1 - gain) + left * (1 - LASTING))
        return landing, landing[:, None] + spread * (values - mean[:, None])


def _elapsed(history: History, tail: Log, position: int) -> float:
    """Mostly by the period before, which shows the opening hours and the closed days."""
    starts, ends = (
        edge.astype("datetime64[us]").view(np.int64) for edge in history.panel.calendar.spans([position - 1, position])
    )
    ticks = np.unique(tail.ticks)
    reached = ticks[-1] + (np.diff(ticks).min() if len(ticks) > 1 else 0) / 2
    by_clock = float(np.clip((reached - starts[1]) / (ends[1] - starts[1]), 0.01, 0.99))
    earlier = tail.take(tail.rows.positions == position - 1)
    sizes = np.nansum(np.abs(earlier.rows.values), axis=1)
    if not sizes.sum():
        return by_clock
    by_rows = sizes[earlier.ticks <= starts[0] + by_clock * (ends[0] - starts[0])].sum() / sizes.sum()
    count = len(np.unique(earlier.ticks))
    return float(np.clip((count * by_rows + CLOCK_ROWS * by_clock) / (count + CLOCK_ROWS), 0.01, 0.99))
