"""The notes that say where a forecast has little to go on."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import betaln

from tsrnn._data.future import read_future
from tsrnn._data.history import History
from tsrnn._data.holidays import unknown_years
from tsrnn._data.keys import name_series
from tsrnn._data.panel import Panel, offsets_of, range_sums, ranges
from tsrnn._errors import first_of
from tsrnn._forecast.encoders import Encoder
from tsrnn._forecast.model import Model
from tsrnn._wording import count, number

_MOST_NAMED = 3  # series in a note
# A closing run of zeros is a stop if it is this long, this many times any earlier run, and less likely than this.
_FEWEST_ZEROS, _LONGER, _UNLIKELY = 3, 1.5, 1e-4
_FEWEST_VALUES = 10  # to judge a level and its noise by
_SHORT_SEASON = 24  # steps. Such a season must be seen twice; in a longer one, neighbouring steps vouch for each other
_FAR = 0.5  # of the range that a covariate was seen in, beyond either end of it


def series_notes(model: Model, history: History) -> list[str]:
    return [*_stopped_note(history), *_short_note(history, model.settings.season_length)]


def request_notes(model: Model, history: History, horizon: int, future: Any = None) -> list[str]:
    """On what a forecast is asked about. Without `future`, that is the future rows of the history."""
    return [*_covariate_notes(model, history, future), *_years_note(model, history, horizon)]


def _stopped_note(history: History) -> Iterator[str]:
    panel, series = history.panel, history.series
    last = panel.values[(panel.offsets[:-1] + history.origins - 1)[series]]
    series = series[~(np.abs(last) > 0)]
    stopped, since = _stops(panel.excerpt(series, np.zeros_like(series), history.origins[series]))
    if len(stopped):
        dates = [f" since {history.layout.clock.show(position)}" for position in since[:_MOST_NAMED]]
        subject, names = _subject(panel.keys, series[stopped], dates)
        yield (
            f"{subject} {'seems' if len(stopped) == 1 else 'seem'} to have stopped, with a far longer run of zeros "
            f"than ever before{names}. If the zeros are a closure or a stock-out, leave those values blank."
        )


def _stops(panel: Panel) -> tuple[np.ndarray, np.ndarray]:
    """The series that have stopped, and the position of the first zero of each. Zeros before a launch do not count."""
    seen = np.flatnonzero(~np.isnan(panel.values))
    sold = np.flatnonzero(panel.values[seen])  # from here on, rows are counted among those seen
    edges = np.searchsorted(seen, panel.offsets)
    sales = np.diff(np.searchsorted(sold, edges))
    series, bounds = np.flatnonzero(sales), offsets_of(sales[sales > 0])
    first, last = sold[bounds[:-1]], sold[bounds[1:] - 1]
    gaps = np.diff(sold, prepend=0) - 1
    gaps[bounds[:-1]] = 0
    longest, closing = np.maximum.reduceat(gaps, bounds[:-1]), edges[series + 1] - last - 1
    zeros, others = last - first + 1 - sales[series], sales[series]
    chance = np.exp(betaln(zeros + closing + 1, others + 1) - betaln(zeros + 1, others + 1))  # by Laplace's rule
    stopped = (closing >= _FEWEST_ZEROS) & (closing > _LONGER * longest) & (chance < _UNLIKELY)
    series = series[stopped]
    return series, panel.starts[series] + seen[last[stopped] + 1] - panel.offsets[series]


def _short_note(history: History, season: int) -> Iterator[str]:
    panel, series = history.panel, history.series
    needed, firsts = max(season * (2 if season <= _SHORT_SEASON else 1), _FEWEST_VALUES), panel.offsets[series]
    counts = history.origins[series]
    if (blank := np.isnan(panel.values)).any():
        counts = counts - range_sums(np.append(blank, False), firsts, firsts + counts).astype(int)
    if len(short := np.flatnonzero(counts < needed)):
        sizes = [f" with {count(each, 'value')}" for each in counts[short[:_MOST_NAMED]]]
        subject, names = _subject(panel.keys, series[short], sizes)
        yield (
            f"{subject} {'is' if len(short) == 1 else 'are'} too short to judge{names}. Below {needed:,} "
            "values, a forecast and its intervals are rough."
        )


def _covariate_notes(model: Model, history: History, future: Any) -> Iterator[str]:
    if not (encoders := model.preprocessor.effects.influences.known):
        return
    ids, known = _future_covariates(history, future)
    for encoder, values in zip(encoders, known.T, strict=True):
        distances = _distances(encoder, values)
        if (far := distances > _FAR).any():
            lowest, highest = map(np.exp if encoder.logged else float, (encoder.lowest, encoder.highest))
            names = first_of(_names(history.keys, which := np.unique(ids[far])), len(which), "; ")
            where = f" for {names}" if history.keys.shape[1] else ""
            yield (
                f"The future values of {encoder.name!r} go as far as {number(values[np.nanargmax(distances)])}, but "
                f"the model has seen only {number(lowest)} to {number(highest)}. So their effect is a guess{where}."
            )


def _future_covariates(history: History, future: Any) -> tuple[np.ndarray, np.ndarray]:
    """The id and the known covariates of each row after the history."""
    panel, width = history.panel, history.layout.width
    if future is not None:
        rows = read_future(history, future)[1]
        asked = (rows.positions >= history.firsts[rows.ids * width]) & history.live_ids[rows.ids]
        return rows.ids[asked], rows.known[asked]
    series = history.series
    counts = (panel.lengths - history.origins)[series]
    return series.repeat(counts) // width, panel.known[ranges(panel.offsets[series + 1] - counts, counts)]


def _distances(encoder: Encoder, values: np.ndarray) -> np.ndarray:
    """From the range seen, in widths of it. Labels have none, nor has a number that never varied."""
    if not encoder.deviation:
        return np.zeros(len(values))
    values = np.log(np.maximum(values, np.finfo(float).tiny)) if encoder.logged else values
    return np.maximum(encoder.lowest - values, values - encoder.highest) / (encoder.highest - encoder.lowest)


def _years_note(model: Model, history: History, horizon: int) -> Iterator[str]:
    if not (country := model.preprocessor.effects.influences.country):
        return
    ends = [history.panel.starts[history.series].min(), history.firsts[history.series].max() + horizon - 1]
    first, last = history.panel.calendar.times(ends).year.tolist()
    if years := unknown_years(country, first, last):
        runs = np.split(years, np.flatnonzero(np.diff(years) > 1) + 1)
        spans = " and ".join(f"{run[0]} to {run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
        yield (
            f"The holidays package lacks some or all of the holidays of {country} in {spans}, so those count as "
            "ordinary days. List any that matter among the events."
        )


def _subject(keys: pd.DataFrame, series: np.ndarray, details: Sequence[str]) -> tuple[str, str]:
    """A sentence's subject, and its end: the first few series, each with its detail."""
    if not keys.shape[1]:
        return "The series", f",{details[0]}"
    named = [name + detail for name, detail in zip(_names(keys, series), details, strict=True)]
    return count(len(series), "series"), f": {first_of(named, len(series), '; ')}"


def _names(keys: pd.DataFrame, rows: np.ndarray) -> list[str]:
    return [name_series(keys, row).removeprefix(" for ") for row in rows[:_MOST_NAMED]]
