"""Forecasts each partition where it lies. Only the series that straddle partitions are moved."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask import delayed

from tsrnn._dask.marks import among, marks, rows_of
from tsrnn._errors import DataError
from tsrnn._series.frames import future_frame, interval_bounds, result_frame
from tsrnn._series.layout import Layout, read_values, require
from tsrnn._series.roles import Names
from tsrnn._series.tables import is_dask, read_input

_BUCKET = "_tsrnn_bucket"


@dataclass(frozen=True)
class Job:
    """What to make of each group of whole series."""

    answer: Callable[..., pd.DataFrame]  # takes history= and future=
    layout: Layout
    empty: pd.DataFrame  # the result, without rows


def forecast_partitions(estimator: Any, history: Any, horizon: int | None, future: Any, level: Any) -> dd.DataFrame:
    """`estimator.forecast` for a Dask history, as a lazy frame."""
    horizon, layout = estimator._answers().horizon(horizon), estimator._history.layout
    empty = _empty(history, layout, estimator._history.panel.keys, ["forecast", "mean", *interval_bounds(level)])
    answer = partial(_light(estimator)._forecast_frame, horizon, level=level)
    return _run(Job(answer, layout, empty), history, future if layout.columns.known else None)


def future_partitions(estimator: Any, history: Any, horizon: int | None) -> dd.DataFrame:
    """`estimator.future_frame` for a Dask history, as a lazy frame."""
    horizon, layout = estimator._answers().horizon(horizon), estimator._history.layout
    empty = _empty(history, layout, estimator._history.keys, [])
    return _run(Job(partial(_future_rows, _light(estimator), horizon), layout, empty), history, None)


def _future_rows(estimator: Any, horizon: int, history: pd.DataFrame, future: None) -> pd.DataFrame:
    return future_frame(estimator._answers(history).history, horizon)


def _light(estimator: Any) -> Any:
    """A copy to send to workers: without the stored rows, and on one thread, since Dask runs a task on each core."""
    light = copy(estimator)
    light._history, light.n_jobs = estimator._history.recent(0, 0), estimator.n_jobs or 1
    return light


def _empty(history: dd.DataFrame, layout: Layout, keys: pd.DataFrame, results: list[str]) -> pd.DataFrame:
    table, columns = read_input(dd.utils.make_meta(history)), layout.columns
    time = () if columns.time is None else (columns.time,)
    require(table, (*columns.ids, *time, *columns.known, *columns.past, *columns.static), "The data")
    none = np.empty(0, np.int64)
    empty = result_frame(layout, keys, none, none, dict.fromkeys(results, np.empty(0)))
    dated = [name for name in time if table[name].dtype.kind == "M"]
    return empty.astype({name: table[name].dtype for name in (*columns.ids, *dated)})


def _run(job: Job, history: dd.DataFrame, future: Any) -> dd.DataFrame:
    ids, lazy_future = job.layout.columns.ids, is_dask(future)
    frames = [history, future] if lazy_future else [history]
    census = delayed(pd.concat)([delayed(_census)(part, job.layout) for part in history.to_delayed()])
    if not ids:
        groups = [[frame.repartition(npartitions=1) for frame in frames]]
    elif lazy_future:
        groups = [[_by_series(frame, ids, history.npartitions) for frame in frames]]
    else:
        split = delayed(_straddling)(census)
        moved = _by_series(rows_of(history, ids, split), ids, history.npartitions)
        groups = [[rows_of(history, ids, split, inside=False)], [moved]]
    guests = [None, None]
    if ids and _shares_ends(job.layout):
        outermost = delayed(_outermost)(census)
        for at, frame in enumerate(frames):
            guests[at] = rows_of(frame, ids, outermost).repartition(npartitions=1).to_delayed()[0]
    shipped, given = delayed(job, traverse=False), None if lazy_future else delayed(future, traverse=False)
    results = []
    for group in groups:
        futures = group[1].to_delayed() if lazy_future else [given] * group[0].npartitions
        for part, ahead in zip(group[0].to_delayed(), futures, strict=True):
            results.append(delayed(_answer)(shipped, part, ahead, *guests))
    return dd.from_delayed(results, job.empty, verify_meta=False)


def _shares_ends(layout: Layout) -> bool:
    """Whether the first and last times of all the data decide where each series' zeros and whole periods end."""
    return layout.zeros or layout.aggregate is not None


def _census(part: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """A row for each series in the part, by mark, with the first and last time of a value if those matter."""
    found = marks(part, layout.columns.ids)
    if not (len(part) and _shares_ends(layout)):
        return pd.DataFrame(index=pd.unique(found))
    table = read_input(part)
    times = pd.Series(layout.clock.read(table[layout.columns.time]))
    seen = ~np.isnan(read_values(table, layout.columns.targets)).all(axis=1)
    return times.where(seen).groupby(found).agg(["min", "max"])


def _straddling(census: pd.DataFrame) -> np.ndarray:
    return census.index[census.index.duplicated()].unique().to_numpy(np.uint64)


def _outermost(census: pd.DataFrame) -> np.ndarray:
    if census.empty or census["max"].isna().all():
        raise DataError("The data has no row with a value of the target.")
    return np.array([census["min"].idxmin(), census["max"].idxmax()], np.uint64)


def _by_series(frame: dd.DataFrame, ids: Names, count: int) -> dd.DataFrame:
    """The rows in `count` partitions, each series whole in the one that its mark decides."""
    mark = partial(_with_bucket, ids=ids)
    bucketed = frame.map_partitions(mark, meta=mark(dd.utils.make_meta(frame)), enforce_metadata=False)
    return bucketed.shuffle(_BUCKET, npartitions=count).drop(columns=_BUCKET)


def _with_bucket(part: pd.DataFrame, ids: Names) -> pd.DataFrame:
    return part.assign(**{_BUCKET: marks(part, ids)})


def _answer(job: Job, part: pd.DataFrame, future: Any, guests: Any, guests_future: Any) -> pd.DataFrame:
    """The guests are the series that begin first and end last. They show a part where all the data does so."""
    columns = job.layout.columns
    if not len(part) or np.isnan(read_values(read_input(part), columns.targets)).all():
        return job.empty
    result = job.answer(history=_joined(part, guests, columns.ids), future=_joined(future, guests_future, columns.ids))
    if guests is not None:
        result = result[among(marks(result, columns.ids), pd.unique(marks(part, columns.ids)))]
    dtypes = job.empty.dtypes.items()
    return result.astype({name: "category" if dtype == "category" else dtype for name, dtype in dtypes})


def _joined(part: Any, guests: pd.DataFrame | None, ids: Names) -> Any:
    if guests is None:
        return part
    return pd.concat([part[~among(marks(part, ids), pd.unique(marks(guests, ids)))], guests])
