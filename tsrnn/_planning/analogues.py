"""Forecasts of series with little or no history, after the series that they are like."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from tsrnn._data.future import read_asked
from tsrnn._data.gridding import per_series
from tsrnn._data.history import History
from tsrnn._data.keys import find_keys, name_series
from tsrnn._data.panel import Panel, ranges
from tsrnn._data.tables import listed, read_input
from tsrnn._errors import DataError
from tsrnn._planning.forecaster import Delivered, Forecaster, Windows

SIZE_DEVIATION = 0.5  # of a new series' log size from that of the one it is like, before any of its values
LATEST = 28  # values of the old series that stand for it at times when it has none, as after it was replaced


class Analogues(NamedTuple):
    """M pairs of a new id and an id that it is like."""

    keys: pd.DataFrame  # a row for each new id
    new: np.ndarray  # (M,) rows of `keys`
    old: np.ndarray  # (M,) ids of the history


def read_like(like: Any, history: History) -> Analogues:
    ids = list(history.layout.columns.ids)
    if not ids:
        raise DataError("like needs several series. Fit on a panel, with id_col naming the column of products.")
    if not isinstance(like, Mapping) or not like:
        raise ValueError(f"like must map each new id to one that it is like, or to a list of them, not {like!r}.")
    olds = [
        list(old) if isinstance(old, list | set | np.ndarray | pd.Series | pd.Index) else [old] for old in like.values()
    ]
    if not all(olds):
        raise ValueError("like has an empty list. Give each new id at least one that it is like.")
    pairs = pd.concat([_pairs(new, old, history) for new, each in zip(like, olds, strict=True) for old in each])
    new, old = (pairs[side].reset_index(drop=True) for side in ("new", "old"))
    found = find_keys(old, history.keys)
    if (absent := ~np.append(history.live_ids, False)[found]).any():
        raise DataError(f"like names a series that has no recent history{name_series(old, int(absent.argmax()))}.")
    keys = new.drop_duplicates().reset_index(drop=True)
    return Analogues(keys, find_keys(new, keys), found)


def _pairs(new: Hashable, old: Hashable, history: History) -> pd.DataFrame:
    """Whole ids. One label, where there are several id columns, stands for all series that have it."""
    keys, ids = history.keys, list(history.keys.columns)
    if len(ids) == 1 or all(isinstance(one, tuple) and len(one) == len(ids) for one in (new, old)):
        news, olds = (pd.DataFrame([one if len(ids) > 1 else (one,)], columns=ids) for one in (new, old))
    else:
        holding = [name for name in ids if not isinstance(old, tuple) and keys[name].isin([old]).any()]
        if len(holding) != 1 or isinstance(new, tuple):
            raise DataError(
                f"like cannot tell which series {old!r} is. Give each id as a tuple of {listed(ids)}, in that order."
            )
        olds = keys[keys[holding[0]].isin([old]) & history.live_ids]
        news = olds.copy()
        news[holding[0]] = new
    return pd.concat({"new": news, "old": olds}, axis=1)


def forecast_like(
    forecaster: Forecaster, windows: Windows, analogues: Analogues, future: Any, horizon: int, quantiles: np.ndarray
) -> tuple[pd.DataFrame, np.ndarray, Delivered]:
    """The keys, first positions and forecasts of the new series. `windows` are those of the history's own ends.

    Each pair is forecast as the old series with the new one's values and covariates laid over its own, and at the new
    one's size. A new series' pairs are then averaged.
    """
    history, width = forecaster.history, forecaster.history.layout.width
    new, old = ((ids[:, None] * width + np.arange(width)).ravel() for ids in (analogues.new, analogues.old))
    stored = find_keys(analogues.keys, history.keys)
    own = np.repeat(stored, width)[new]
    own = np.where(own >= 0, own * width + new % width, -1)
    own[~history.live[own]] = -1
    firsts = np.where(own >= 0, history.firsts[own], windows.firsts.max(initial=history.firsts[old].max()))
    borrowed, sizes, deviations = _borrowed(windows.panel, old, own, firsts, forecaster.model.memory, horizon)
    if future is not None and history.layout.columns.known:
        _write_future(borrowed, history, analogues, future)
    plain = replace(forecaster.of_the_past(), cap=None, plain=True)
    pairs = Windows(borrowed, np.arange(len(new)), firsts - borrowed.starts)
    _, means, values = plain.forecast(pairs, horizon, np.r_[0.5, quantiles])
    mean, values = _averaged(new, sizes[:, None] * means, sizes[:, None, None] * values, deviations, quantiles)
    examples = np.unique(new, return_index=True)[1]
    stand_ins = Windows(windows.panel, old[examples], np.minimum(history.origins, windows.panel.lengths)[old[examples]])
    keys = per_series(history.layout, analogues.keys, np.empty((len(analogues.keys), 0)))[0]
    return keys, firsts[examples], forecaster.limited(stand_ins, mean, values)


def _borrowed(
    panel: Panel, old: np.ndarray, own: np.ndarray, firsts: np.ndarray, memory: int, horizon: int
) -> tuple[Panel, np.ndarray, np.ndarray]:
    """A series for each pair, in the old one's units; the new one's size in those; and the deviation of its log."""
    begin = np.maximum(np.minimum(firsts, panel.ends[old]) - memory, np.minimum(panel.starts[old], firsts - 1))
    theirs, ours = (
        panel.excerpt(series, begin - panel.starts[series], firsts + horizon - panel.starts[series])
        for series in (old, own)
    )
    pair = np.repeat(np.arange(len(old)), theirs.lengths)
    past = ranges(begin, theirs.lengths) < firsts[pair]
    given = past & (own[pair] >= 0) & ~np.isnan(ours.values)
    before, after = np.where(past, theirs.values, np.nan), np.where(given, ours.values, np.nan)
    if (blank := np.bincount(pair, ~np.isnan(before)) == 0).any():
        raise DataError(f"like names a series without earlier values{name_series(theirs.keys, int(blank.argmax()))}.")
    sizes, deviations = _sizes(pair, before, after)
    known = np.where((own[pair, None] >= 0) & ~np.isnan(ours.known), ours.known, theirs.known)
    return replace(theirs, values=np.where(given, after / sizes[pair], before), known=known), sizes, deviations


def _sizes(pair: np.ndarray, old: np.ndarray, new: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each new series over the old one at the same times, drawn towards 1 as far as noise could explain it."""
    frame = pd.DataFrame({"old": np.abs(old), "pair": pair}).dropna()
    usual = frame.groupby("pair").tail(LATEST).groupby("pair")["old"].mean().to_numpy()
    noise = (frame.groupby("pair")["old"].diff() ** 2 / 2).groupby(frame["pair"]).mean().fillna(0).to_numpy()
    level = frame.groupby("pair")["old"].mean().to_numpy()
    prior = (
        np.divide(noise, np.square(level * SIZE_DEVIATION), out=np.ones(len(level)), where=level > 0) + 0.01
    )  # values
    given = ~np.isnan(new)
    ours = np.bincount(pair, np.nan_to_num(np.abs(new))) + prior * usual
    theirs = np.bincount(pair, np.where(np.isnan(old), usual[pair], np.abs(old)) * given) + prior * usual
    sizes = np.divide(ours, theirs, out=np.ones(len(ours)), where=ours * theirs > 0)
    return sizes, SIZE_DEVIATION / np.sqrt(1 + np.bincount(pair, given) / prior)


def _write_future(borrowed: Panel, history: History, analogues: Analogues, future: Any) -> None:
    """Give each pair the covariates that `future` has for its new id, in a panel that is still being built."""
    table, width = history.layout.named(read_input(future)), history.layout.width
    if not all(name in table for name in history.layout.columns.ids):
        return
    rows = read_asked(table, replace(history, keys=analogues.keys), "future", 0)
    given = pd.DataFrame({"new": rows.ids}).reset_index(names="row")
    found = given.merge(pd.DataFrame({"new": analogues.new}).reset_index(names="pair"))
    row, pair = found["row"].to_numpy(), found["pair"].to_numpy()
    inside = (rows.positions[row] >= borrowed.starts[pair * width]) & (
        rows.positions[row] < borrowed.ends[pair * width]
    )
    borrowed.known[borrowed.places(pair[inside], rows.positions[row[inside]])] = rows.known[row[inside], None]


def _averaged(
    new: np.ndarray, means: np.ndarray, values: np.ndarray, deviations: np.ndarray, quantiles: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Over each new series' pairs. Intervals widen by how far those disagree, and by its uncertain size."""

    def average(array: np.ndarray) -> np.ndarray:
        return pd.DataFrame(array.reshape(len(new), -1)).groupby(new).mean().to_numpy().reshape(-1, *array.shape[1:])

    averaged = average(values)
    median = averaged[..., :1]
    variance, squares = average(np.square(values[..., :1] - median[new])), np.square(median)
    disagreement = np.log1p(np.divide(variance, squares, out=np.zeros_like(variance), where=squares > variance / 100))
    deviation = np.sqrt(np.square(average(deviations))[:, None, None] + disagreement)
    scores = ndtri(np.r_[0.5, quantiles])
    widths = np.square(averaged - median) + squares * np.square(np.expm1(deviation * scores))
    floor = np.where(averaged.min(axis=(1, 2), keepdims=True) >= 0, 0, -np.inf)
    return average(means), np.maximum(median + np.sign(scores) * np.sqrt(widths), floor)
