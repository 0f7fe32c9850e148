"""Clues to how far a hidden value lies from the straight line across its hole.

Each is the amount by which something known there, such as the seasonal pattern, departs from its own straight line.
"""

from typing import NamedTuple

import numpy as np

from tsrnn._sequence.imputer.holes import Holes

CLUES, CONTEXT = 13, 9  # columns
_LEAP = 25  # times the mean change
_FLAT = 1e-8  # changes below this share of a series' range are rounding


class Seasons(NamedTuple):
    """In steps; 1 where there is no such season."""

    short: int
    long: int
    year: int

    @property
    def reach(self) -> int:
        """Rows either side that set the level."""
        return max(2 * self.short, self.long, 12)


class Evidence(NamedTuple):
    line: np.ndarray  # (rows,)
    unit: np.ndarray  # (rows,) the usual change from row to row nearby; 0 where nothing changes
    clues: np.ndarray  # (rows, CLUES) in units
    context: np.ndarray  # (rows, CONTEXT) for the network; the first is the line's distance from the usual value


class Parts(NamedTuple):
    level: np.ndarray
    short: np.ndarray
    long: np.ndarray
    rest: np.ndarray  # a straight line across holes
    unit: np.ndarray


def spikes(values: np.ndarray, holes: Holes, seasons: Seasons) -> np.ndarray:
    """The rows that leap far beyond every other change nearby. In a mean, one would spoil each guess around it."""
    changes, changed = _changes(holes.between(values), holes)
    following = np.append(changes[1:], 0) * (holes.rows + 1 < holes.stop) * np.append(changed[1:], False)
    sums, counts, moves = (holes.sums(each * changed, 3 * seasons.reach) for each in (changes, 1, changes > 0))
    return changed & (moves >= 8) & (changes > 1e-6) & (changes * counts > _LEAP * (sums - changes - following))


def _changes(line: np.ndarray, holes: Holes) -> tuple[np.ndarray, np.ndarray]:
    """The size of each step of the line, and the seen rows that have a step before them."""
    earlier = np.maximum(holes.rows - 1, holes.begin)
    changed = holes.seen & (earlier < holes.rows) & holes.seen[holes.anchors[0][earlier]]
    return np.abs(line - line[earlier]), changed


def split(values: np.ndarray, holes: Holes, seasons: Seasons) -> Parts:
    """The seasons are found twice, the second time with the holes filled from the first."""
    line, weights = holes.between(values), holes.seen.astype(np.float32)
    level, short, long = holes.around(values, seasons.reach), np.zeros(len(line)), np.zeros(len(line))
    filled = line
    for _ in range(2 if seasons.short > 1 else 0):
        short = holes.at_lags(filled - level, weights, seasons.short, 8)
        if seasons.long > 1:
            long = holes.at_lags(filled - level - short, weights, seasons.long, 5)
        filled, weights = line + holes.departure(short + long), np.maximum(weights, 0.5)
        level = holes.around(values - short - long, seasons.reach)
    changes, changed = _changes(line, holes)
    unit = holes.around(changes, 3 * seasons.reach, changed)
    return Parts(level, short, long, holes.between(values - short - long - level), np.where(unit > _FLAT, unit, 0))


def evidence(values: np.ndarray, holes: Holes, seasons: Seasons, others: np.ndarray) -> Evidence:
    """`others` is what the other columns and series say of each row's rest, in units."""
    level, short, long, rest, unit = split(values, holes, seasons)
    per_unit, ones = inverse(unit), np.ones(len(unit), np.float32)
    echoes = [holes.at_lags(rest, ones, season, 1) if season > 1 else 0 * ones for season in seasons]
    plain = values - short - long
    straight = holes.between(plain)
    clues = [
        *map(holes.departure, (short, long, *echoes, others * unit)),
        *(holes.around(plain, reach) - straight for reach in (2, max(seasons.short, 6), 4 * seasons.reach)),
        level - straight,
        others * unit,
        *_bends(straight, holes),
    ]
    line, distances = holes.between(values), (np.abs(holes.rows - anchor) for anchor in holes.anchors)
    context = [*(each * per_unit for each in (line - level - short - long, short + long, *echoes)), others, ~holes.seen]
    context += [np.log1p(distance) / 2 for distance in distances]
    return Evidence(line, unit, _columns(clues) * per_unit[:, None].astype(np.float32), _columns(context))


def inverse(unit: np.ndarray) -> np.ndarray:
    return np.divide(1, unit, out=np.zeros_like(unit), where=unit > 0)


def _bends(straight: np.ndarray, holes: Holes) -> list[np.ndarray]:
    """A smooth series keeps its slope for a while into the hole, from either side."""
    before, after = holes.anchors
    chord = (straight[after] - straight[before]) / np.maximum(after - before, 1)
    entering = straight[before] - straight[np.maximum(before - 1, holes.begin)] - chord
    leaving = straight[np.minimum(after + 1, holes.stop - 1)] - straight[after] - chord
    into, out_of = (1 - 0.7 ** np.maximum(distance, 0) for distance in (holes.rows - before, after - holes.rows))
    return [entering * into * (1 - holes.way), leaving * out_of * np.where(after > before, holes.way, 1)]


def _columns(columns: list[np.ndarray]) -> np.ndarray:
    return np.array(columns, np.float32).T
