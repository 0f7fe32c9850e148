"""Turns normal scores into values, for sample paths."""

import numpy as np

from tsrnn._engine.kernels.compiling import plain_entry


@plain_entry
def interpolate_rows(knots: np.ndarray, spacing: float, scores: np.ndarray, values: np.ndarray) -> None:
    """Fill `values` (rows, P) from lines through each row's knots, `spacing` apart around a score of 0."""
    last, density = knots.shape[1] - 1, 1 / spacing
    for row in range(len(knots)):
        for p in range(scores.shape[1]):
            place = min(max(0.0, scores[row, p] * density + last / 2), last)
            left = np.uint64(min(int(place), last - 1))
            lower, upper = knots[row, left], knots[row, left + np.uint64(1)]
            values[row, p] = lower + (upper - lower) * (place - left)
