"""Fills a categorical column with the likeliest label, given the labels around it and the other columns."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tsrnn._engine.ensemble import State, checked_array
from tsrnn._engine.hyperparameters import Hyperparameters
from tsrnn._engine.kernels.sequences import Sequences
from tsrnn._sequence.imputer.answers import answers_at, copies_of, trained
from tsrnn._sequence.imputer.holes import hidden_runs
from tsrnn._sequence.network import Network, Shape, as_source

MOST_LABELS = 1_000  # rarer ones are never filled in
LOOKBACK, LONGEST_RUN = 32, 3


@dataclass(frozen=True, eq=False)
class LabelFiller:
    """`codes` is the column, NaN where it is blank; `beside` is (rows, n), all else that is known of each row."""

    levels: np.ndarray  # the sorted codes that can be filled in
    network: Network

    @classmethod
    def train(
        cls, codes: np.ndarray, beside: np.ndarray, offsets: np.ndarray, hyperparameters: Hyperparameters
    ) -> Self:
        seen, copies = ~np.isnan(codes), copies_of(len(codes))
        found, counts = np.unique(codes[seen], return_counts=True)
        levels = np.sort(found[np.argsort(-counts, kind="stable")[:MOST_LABELS]])
        truth = np.tile(_classes(codes, levels), copies)
        hidden = hidden_runs(seen, copies, LONGEST_RUN, np.random.default_rng(hyperparameters.random_state))
        source = _source(np.where(hidden, np.nan, truth), np.tile(beside, (copies, 1)), np.where(hidden, truth, np.nan))
        lookback = min(LOOKBACK, 2 * int(np.diff(offsets).max()))
        return cls(levels, trained(hyperparameters, _shape(beside.shape[1], levels), source, offsets, lookback))

    def fill(self, codes: np.ndarray, beside: np.ndarray, offsets: np.ndarray, threads: int) -> np.ndarray:
        rows, result = np.flatnonzero(np.isnan(codes)), codes.copy()
        likeliest = answers_at(self.network, _source(_classes(codes, self.levels), beside), offsets, rows, threads)
        result[rows] = self.levels[likeliest.astype(np.int64)]
        return result

    def to_state(self) -> State:
        meta, arrays = self.network.to_state()
        return meta, arrays | {"levels": self.levels}

    @classmethod
    def from_state(cls, meta: Any, arrays: Any, beside: int, categories: int) -> Self:
        levels = checked_array(arrays["levels"], np.float64, arrays["levels"].size)
        if not len(levels) or not np.isin(levels, np.arange(categories)).all():
            raise ValueError("the labels to fill in are not among the column's")
        return cls(levels, Network.from_state(meta, arrays, _shape(beside, levels)))


def _shape(beside: int, levels: np.ndarray) -> Shape:
    return Shape(beside + 1 + len(levels), len(levels))


def _classes(codes: np.ndarray, levels: np.ndarray) -> np.ndarray:
    places = np.minimum(np.searchsorted(levels, codes), len(levels) - 1)
    return np.where(levels[places] == codes, places, np.nan)


def _source(classes: np.ndarray, beside: np.ndarray, targets: np.ndarray | None = None) -> Sequences:
    """A blank is a label of its own, the first."""
    return as_source(beside, beside.shape[1] + np.nan_to_num(classes + 1)[:, None], targets)
