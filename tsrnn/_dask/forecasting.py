"""Forecasts each partition where it lies. Only the series that straddle partitions are moved."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask import delayed

from tsrnn._dask.marks import among, marks, rows_of
from tsrnn._data.frames import future_frame, interval_bounds, result_frame
from tsrnn._data.layout import Layout, read_values, require
from tsrnn._data.reading import read_other
from tsrnn._data.roles import Names
from tsrnn._data.tables import is_dask, read_input
from tsrnn._errors import DataError

_BUCKET = "_tsrnn_bucket"


@dataclass(frozen=True)
class Job:
    """What to make of each group of whole series."""

    answers: Any  # the forecaster's, into which each group is put as the history
    ask: Callable[[Any, Any], pd.DataFrame]  # takes those answers and the future
    empty: pd.DataFrame  # the result, without rows

    @property
    def layout(self) -> Layout:
        return self.answers.history.layout


def forecast_partitions(estimator: Any, history: Any, horizon: int | None, future: Any, level: Any) -> dd.DataFrame:
    """`estimator.forecast` for a Dask history, as a lazy frame."""
    answers = _light(estimator._answers())
    steps, fitted = answers.horizon(horizon), answers.history
    empty = _empty(history, fitted.layout, fitted.panel.keys, ["forecast", "mean", *interval_bounds(level)])
    job = Job(answers, lambda part, ahead: part.forecast(steps, ahead, level), empty)
    return _run(job, history, future if fitted.layout.columns.known else None)


def future_partitions(estimator: Any, history: Any, horizon: int | None) -> dd.DataFrame:
    """`estimator.future_frame` for a Dask history, as a lazy frame."""
    answers = _light(estimator._answers())
    steps, fitted = answers.horizon(horizon), answers.history
    empty = _empty(history, fitted.layout, fitted.keys, [])
    return _run(Job(answers, lambda part, _: future_frame(part.history, steps), empty), history, None)


def _light(answers: Any) -> Any:
    """To send to workers: without the stored rows, and on one thread, since Dask runs a task on each core."""
    return replace(answers, history=answers.history.recent(0, 0), n_jobs=answers.n_jobs or 1)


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
    history = read_other(_joined(part, guests, columns.ids), None, job.answers.history)
    try:
        history = history.without_lapsed(job.answers.model.memory)
    except DataError:  # all series here have lapsed, which says nothing of other parts
        return job.empty
    result = job.ask(replace(job.answers, history=history), _joined(future, guests_future, columns.ids))
    if guests is not None:
        result = result[among(marks(result, columns.ids), pd.unique(marks(part, columns.ids)))]
    dtypes = job.empty.dtypes.items()
    return result.astype({name: "category" if dtype == "category" else dtype for name, dtype in dtypes})


def _joined(part: Any, guests: pd.DataFrame | None, ids: Names) -> Any:
    if guests is None:
        return part
    return pd.concat([part[~among(marks(part, ids), pd.unique(marks(guests, ids)))], guests])
