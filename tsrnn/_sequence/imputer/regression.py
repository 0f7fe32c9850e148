"""How far each column follows each clue: least absolute error, drawn towards the slopes of all columns together."""

from typing import NamedTuple

import numpy as np

from tsrnn._sequence.imputer.clues import CLUES

USUAL_SLOPES = np.array([0.5, 0.5, *np.zeros(CLUES - 2)])
PULLS = (1, 4, 16, 64, 256)  # in rows of evidence


class _Rows(NamedTuple):
    """For each column, its rows that have a target, padded to a common length."""

    x: np.ndarray  # (columns, rows, CLUES)
    y: np.ndarray
    scored: np.ndarray

    def errors(self, slopes: np.ndarray) -> np.ndarray:
        return np.abs(self.y - (self.x @ slopes[..., None])[..., 0]) * self.scored

    def spreads(self, slopes: np.ndarray) -> np.ndarray:
        return self.errors(slopes).sum(axis=1) / np.maximum(self.scored.sum(axis=1), 1) + 1e-4

    def improved(self, slopes: np.ndarray, prior: np.ndarray, pull: float) -> np.ndarray:
        """One round of reweighted least squares."""
        weights = self.scored / np.maximum(self.errors(slopes), 0.2 * self.spreads(slopes)[:, None])
        weighted = (self.x * weights[..., None]).swapaxes(1, 2)
        gram = weighted @ self.x
        ridge = pull + 1e-9 * np.trace(gram, axis1=1, axis2=2)[:, None, None]
        moments = weighted @ self.y[..., None] + ridge * prior[..., None]
        return np.linalg.solve(gram + ridge * np.eye(CLUES), moments)[..., 0]

    def fitted(self, prior: np.ndarray, pull: float, rounds: int) -> np.ndarray:
        slopes = prior
        for _ in range(rounds):
            slopes = self.improved(slopes, prior, pull)
        return slopes


def regression(clues: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's slopes and usual error. Targets are (copies, columns, rows), and mostly NaN."""
    (rows, is_odd), repeats = _scored_rows(clues, targets), max(1, len(targets) / 5)  # times that a value is hidden
    together = _Rows(*(part.reshape(1, -1, *part.shape[2:]) for part in rows))
    prior = together.fitted(USUAL_SLOPES, repeats, 6) if len(rows.y) > 1 else USUAL_SLOPES
    odd, even = (rows._replace(scored=rows.scored & half) for half in (is_odd, ~is_odd))

    def held_out_error(pull: float) -> float:
        return sum(test.errors(train.fitted(prior, pull, 3)).sum() for train, test in ((odd, even), (even, odd)))

    slopes = rows.fitted(prior, min((pull * repeats for pull in PULLS), key=held_out_error), 8)
    return slopes, rows.spreads(slopes)


def _scored_rows(clues: np.ndarray, targets: np.ndarray) -> tuple[_Rows, np.ndarray]:
    """The rows, and which of them lie in the odd tenths of their column."""
    _, columns, length = targets.shape
    rows = np.arange(targets.size).reshape(targets.shape).swapaxes(0, 1).reshape(columns, -1)
    blank = np.isnan(targets.ravel()[rows])
    order = np.argsort(blank, axis=1, kind="stable")[:, : max(np.count_nonzero(~blank, axis=1).max(), 1)]
    rows = np.take_along_axis(rows, order, axis=1)
    y = targets.ravel()[rows]
    return _Rows(clues[rows].astype(float), np.nan_to_num(y), ~np.isnan(y)), rows % length * 10 // length % 2 > 0
