"""Answers past the last known label, by drawing the labels in between."""

from collections.abc import Iterator

import numpy as np

from tsrnn._data.panel import Panel, after_last_true, offsets_of, ranges
from tsrnn._engine.kernels.sequences import Sequences
from tsrnn._sequence.classifier.committee import Committee
from tsrnn._sequence.classifier.model import Classifier
from tsrnn._sequence.network import as_source, series_table, windows_ending_at

PATHS = 64  # averaged where labels are unknown
CELLS_AT_ONCE = 4_000_000


def probabilities(model: Classifier, panel: Panel, rows: np.ndarray, threads: int) -> np.ndarray:
    """(rows, classes). A row that follows unknown labels gets the mean over paths drawn through them."""
    committee, source, offsets = model.committee, model.source(panel), panel.offsets
    everything = np.arange(len(source.labels))
    is_informed = source.labels[:, 0] >= 0
    is_informed[offsets[:-1]] = True
    firsts = np.maximum.accumulate(np.where(is_informed, everything, 0))[rows]  # of the blank run that each is in
    result, direct = np.empty((len(rows), committee.classes)), firsts == rows
    result[direct] = committee.chances(source, windows_ending_at(rows[direct], offsets), threads)
    runs, which = np.unique(firsts[~direct], return_inverse=True)
    leads, lengths = (rows - firsts)[~direct], np.zeros(len(runs), np.int64)
    np.maximum.at(lengths, which, leads + 1)
    result[~direct] = _means(committee, source, offsets, runs, lengths, threads)[offsets_of(lengths)[which] + leads]
    return result / result.sum(axis=1, keepdims=True)


def continued(
    model: Classifier, panel: Panel, count: int, temperature: float, rng: np.random.Generator, threads: int
) -> np.ndarray:
    """(sequences, count) codes, drawn for the rows after each sequence's last label."""
    origins = after_last_true(~np.isnan(panel.past[:, 0]), panel)
    panel = panel.sliced(np.maximum(origins - model.memory, 0), origins + count)
    firsts, lengths = panel.offsets[1:] - count, np.full(len(origins), count)
    draws = (rng.random(len(lengths)) for _ in range(count))
    walk = _walk(model.committee, model.source(panel), panel.offsets, firsts, lengths, temperature, draws, threads)
    return np.stack([codes for _, codes in walk], axis=1)


def _means(
    committee: Committee, source: Sequences, offsets: np.ndarray, firsts: np.ndarray, lengths: np.ndarray, threads: int
) -> np.ndarray:
    """For the rows of each run, end to end. Every run has the same draws, so none depends on the others."""
    places, means = offsets_of(lengths), np.empty((lengths.sum(), committee.classes))
    order = np.argsort(-lengths, kind="stable")
    costs = np.cumsum((lengths[order] + committee.longest.lookback) * (source.numbers.shape[1] + 2) + committee.classes)
    for runs in np.split(order, np.flatnonzero(np.diff(costs * PATHS // CELLS_AT_ONCE)) + 1) if len(order) else ():
        rng = np.random.default_rng(0)
        draws = (np.tile((rng.permutation(PATHS) + rng.random()) / PATHS, len(runs)) for _ in range(lengths[runs[0]]))
        copies = np.repeat(runs, PATHS)
        walk = _walk(committee, source, offsets, firsts[copies], lengths[copies], 1.0, draws, threads)
        for lead, (chances, _) in enumerate(walk):
            found = chances.reshape(-1, PATHS, chances.shape[1]).mean(axis=1)
            means[places[runs[: len(found)]] + lead] = found
    return means


def _walk(
    committee: Committee,
    source: Sequences,
    offsets: np.ndarray,
    firsts: np.ndarray,
    lengths: np.ndarray,
    temperature: float,
    draws: Iterator[np.ndarray],
    threads: int,
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Take each path a row further for each draw, feeding back its label. The longest paths come first."""
    before = np.minimum(firsts - windows_ending_at(firsts, offsets)["begin"], committee.longest.lookback)
    rows = ranges(firsts - before, before + lengths)
    own, windows = as_source(source.numbers[rows], source.labels[rows]), series_table(offsets_of(before + lengths))
    windows["origin"] = windows["begin"] + before + 1
    for uniform in draws:
        chances = committee.chances(own, windows, threads)
        codes = _drawn(chances, temperature, uniform[: len(windows)])
        yield chances, codes
        windows = windows[windows["origin"] < windows["stop"]]
        own.labels[windows["origin"], 0] = own.numbers.shape[1] + codes[: len(windows)]
        windows["origin"] += 1


def _drawn(chances: np.ndarray, temperature: float, uniform: np.ndarray) -> np.ndarray:
    if temperature == 0:
        return chances.argmax(axis=1)
    mass = np.cumsum((chances / chances.max(axis=1, keepdims=True)) ** (1 / temperature), axis=1)
    return np.count_nonzero(mass[:, :-1] <= uniform[:, None] * mass[:, -1:], axis=1)
