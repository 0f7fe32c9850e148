"""The error of a naive forecast within the history, which is the scale of MASE."""

import numpy as np

from tsrnn._data.panel import range_sums


def mean_changes(values: np.ndarray, offsets: np.ndarray, lag: int, lengths: np.ndarray) -> np.ndarray:
    """The mean absolute change over `lag` rows within the first `lengths` rows of each series; NaN if none is known.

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
