"""Dask frames that no one process could hold: a sample of series to train on, and forecasts for all of them.

Each partition is forecast where it lies. Only the series that straddle partitions are moved.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask import delayed

from tsrnn._data.encoding import read_values
from tsrnn._data.frames import future_frame, result_frame
from tsrnn._data.history import History, Layout
from tsrnn._data.keys import read_keys
from tsrnn._data.reading import read_other
from tsrnn._data.roles import Names, Roles, find_columns, require
from tsrnn._data.tables import is_dask, read_input
from tsrnn._errors import DataError

SAMPLE_ROWS = 500_000  # a sample that any client holds with ease
SAMPLE_SERIES = 10_000
FEW_SERIES = 32  # long series may take up to ROWS_OF_FEW, so that there are this many
ROWS_OF_FEW = 5_000_000
MAX_SERIES_ROWS = 20_000_000  # a series is held whole by one worker
_FAN_IN = 16  # draws that one task merges, so that none holds those of every partition
_HEAD_ROWS = 1_000  # read to find the id columns
_BUCKET = "_tsrnn_bucket"  # the column that a shuffle goes by


def fit_sample(X: Any, roles: Roles, random_state: Any) -> pd.DataFrame:
    """The rows of a random sample of series. It depends on the ids and the seed, not on how `X` is partitioned."""
    ids = find_columns(read_input(_first_rows(X)), roles).ids
    seed = np.uint64(_seed(random_state))
    draws = [delayed(_draw)(part, ids, seed) for part in X.to_delayed()]
    while len(draws) > 1:
        draws = [delayed(_merge)(draws[at : at + _FAN_IN], seed) for at in range(0, len(draws), _FAN_IN)]
    sizes = draws[0].compute()
    if sizes.iloc[0] > MAX_SERIES_ROWS:
        raise DataError(
            f"One series has {sizes.iloc[0]:,} rows, past the limit of {MAX_SERIES_ROWS:,} for a Dask frame. "
            "Name the columns that tell series apart in id_col, or pass fewer rows."
        )
    total = sizes.cumsum().to_numpy()
    count = max(np.sum(total <= SAMPLE_ROWS), np.sum(total[:FEW_SERIES] <= ROWS_OF_FEW), 1)
    return rows_of(X, ids, delayed(sizes.index[:count].to_numpy())).compute()


def _first_rows(X: Any) -> pd.DataFrame:
    for part in X.partitions:
        if len(head := part.map_partitions(pd.DataFrame.head, _HEAD_ROWS, meta=X).compute()):
            return head
    raise DataError("The data has no rows. Pass at least one row for each series.")


def _seed(random_state: Any) -> int:
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    return int(np.random.default_rng(int(random_state) if isinstance(random_state, Integral) else None).integers(2**63))


def _draw(part: pd.DataFrame, ids: Names, seed: np.uint64) -> pd.Series:
    return _merge([pd.Series(id_hashes(part, ids)).value_counts(sort=False)], seed)


def _merge(draws: list[pd.Series], seed: np.uint64) -> pd.Series:
    """The rows of each of the series whose lots come first. A series that is kept overall is kept in every part."""
    sizes = pd.concat(draws).groupby(level=0).sum()
    lots = pd.util.hash_array(sizes.index.to_numpy(np.uint64) ^ seed)
    return sizes.iloc[np.argsort(lots)[:SAMPLE_SERIES]]


@dataclass(frozen=True)
class PartitionJob:
    """What to make of each group of whole series."""

    fitted: History  # without rows; it says how a partition is read
    memory: int  # the most steps of history that the model reads
    answer: Callable[[History, Any], pd.DataFrame]  # from a group's history and its future
    empty: pd.DataFrame  # the result, without rows


def forecast_partitions(
    frame: dd.DataFrame,
    future: Any,
    fitted: History,
    memory: int,
    columns: list[str],
    forecast: Callable[..., pd.DataFrame],
) -> dd.DataFrame:
    """Lazily, `forecast(history, future)` for each group of whole series in `frame`."""
    empty = _empty(frame, fitted.layout, fitted.panel.keys, columns)
    return _run(PartitionJob(fitted, memory, forecast, empty), frame, future if fitted.layout.columns.known else None)


def future_partitions(frame: dd.DataFrame, fitted: History, memory: int, horizon: int) -> dd.DataFrame:
    """Lazily, the ids and times to be forecast."""
    empty = _empty(frame, fitted.layout, fitted.keys, [])
    return _run(PartitionJob(fitted, memory, lambda history, _: future_frame(history, horizon), empty), frame, None)


def _empty(history: dd.DataFrame, layout: Layout, keys: pd.DataFrame, results: list[str]) -> pd.DataFrame:
    table, columns = read_input(dd.utils.make_meta(history)), layout.columns
    time = () if columns.time is None else (columns.time,)
    require(table, (*columns.ids, *time, *columns.known, *columns.past, *columns.static), "The data")
    none = np.empty(0, np.int64)
    empty = result_frame(layout, keys, none, none, dict.fromkeys(results, np.empty(0)))
    dated = [name for name in time if table[name].dtype.kind == "M"]
    return empty.astype({name: table[name].dtype for name in (*columns.ids, *dated)})


def _run(job: PartitionJob, history: dd.DataFrame, future: Any) -> dd.DataFrame:
    ids, lazy_future = job.fitted.layout.columns.ids, is_dask(future)
    frames = [history, future] if lazy_future else [history]
    extents = delayed(pd.concat)([delayed(_extents)(part, job.fitted.layout) for part in history.to_delayed()])
    if not ids:
        groups = [[frame.repartition(npartitions=1) for frame in frames]]
    elif lazy_future:
        groups = [[_by_series(frame, ids, history.npartitions) for frame in frames]]
    else:
        split = delayed(_straddling)(extents)
        moved = _by_series(rows_of(history, ids, split), ids, history.npartitions)
        groups = [[rows_of(history, ids, split, inside=False)], [moved]]
    outermost = [None, None]
    if ids and _shares_ends(job.fitted.layout):
        chosen = delayed(_outermost)(extents)
        for at, frame in enumerate(frames):
            outermost[at] = rows_of(frame, ids, chosen).repartition(npartitions=1).to_delayed()[0]
    shipped, given = delayed(job, traverse=False), None if lazy_future else delayed(future, traverse=False)
    results = []
    for group in groups:
        futures = group[1].to_delayed() if lazy_future else [given] * group[0].npartitions
        for part, ahead in zip(group[0].to_delayed(), futures, strict=True):
            results.append(delayed(_answer)(shipped, part, ahead, *outermost))
    return dd.from_delayed(results, job.empty, verify_meta=False)


def _shares_ends(layout: Layout) -> bool:
    """Whether the first and last times of all the data decide where each series' zeros and whole periods end."""
    return layout.zeros or layout.aggregate is not None


def _extents(part: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """A row for each series in the part, by hash, with the first and last time of a value if those matter."""
    found = id_hashes(part, layout.columns.ids)
    if not (len(part) and _shares_ends(layout)):
        return pd.DataFrame(index=pd.unique(found))
    table = read_input(part)
    times = pd.Series(layout.clock.read(table[layout.columns.time]))
    seen = ~np.isnan(read_values(table, layout.columns.targets)).all(axis=1)
    return times.where(seen).groupby(found).agg(["min", "max"])


def _straddling(extents: pd.DataFrame) -> np.ndarray:
    return extents.index[extents.index.duplicated()].unique().to_numpy(np.uint64)


def _outermost(extents: pd.DataFrame) -> np.ndarray:
    if extents.empty or extents["max"].isna().all():
        raise DataError("The data has no row with a value of the target.")
    return np.array([extents["min"].idxmin(), extents["max"].idxmax()], np.uint64)


def _by_series(frame: dd.DataFrame, ids: Names, count: int) -> dd.DataFrame:
    """The rows in `count` partitions, each series whole in the one that its hash decides."""
    add_bucket = partial(_with_bucket, ids=ids)
    bucketed = frame.map_partitions(add_bucket, meta=add_bucket(dd.utils.make_meta(frame)), enforce_metadata=False)
    return bucketed.shuffle(_BUCKET, npartitions=count).drop(columns=_BUCKET)


def _with_bucket(part: pd.DataFrame, ids: Names) -> pd.DataFrame:
    return part.assign(**{_BUCKET: id_hashes(part, ids)})


def _answer(job: PartitionJob, part: pd.DataFrame, future: Any, outermost: Any, outermost_future: Any) -> pd.DataFrame:
    """`outermost` holds the series that begin first and end last, which show a part the span of all the data."""
    columns = job.fitted.layout.columns
    if not len(part) or np.isnan(read_values(read_input(part), columns.targets)).all():
        return job.empty
    history = read_other(_joined(part, outermost, columns.ids), None, job.fitted)
    try:
        history = history.without_lapsed(job.memory)
    except DataError:  # all series here have lapsed, which says nothing of other parts
        return job.empty
    result = job.answer(history, _joined(future, outermost_future, columns.ids))
    if outermost is not None:
        result = result[among(id_hashes(result, columns.ids), pd.unique(id_hashes(part, columns.ids)))]
    dtypes = job.empty.dtypes.items()
    return result.astype({name: "category" if dtype == "category" else dtype for name, dtype in dtypes})


def _joined(part: Any, outermost: pd.DataFrame | None, ids: Names) -> Any:
    if outermost is None:
        return part
    return pd.concat([part[~among(id_hashes(part, ids), pd.unique(id_hashes(outermost, ids)))], outermost])


def id_hashes(part: pd.DataFrame, ids: Names) -> np.ndarray:
    """A 64-bit hash of each row's id, the same in every process. Ids are hashed as text, whatever their dtype."""
    if not ids or not len(part):
        return np.zeros(len(part), np.uint64)
    codes, keys = read_keys(read_input(part), ids)
    return pd.util.hash_pandas_object(keys.astype(str), index=False).to_numpy()[codes]


def among(found: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    return pd.Series(found).isin(chosen).to_numpy()


def rows_of(frame: Any, ids: Names, chosen: Any, inside: bool = True) -> Any:
    """Lazily, the rows of a Dask frame whose id hashes are, or are not, among `chosen`, which may be delayed."""
    return frame.map_partitions(_rows_of, chosen, ids=ids, inside=inside, meta=frame, enforce_metadata=False)


def _rows_of(part: pd.DataFrame, chosen: np.ndarray, ids: Names, inside: bool) -> pd.DataFrame:
    return part[among(id_hashes(part, ids), chosen) == inside]
