"""Which series add up to which, and the history of those sums."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like
from scipy import sparse

from tsrnn._data.history import Reading
from tsrnn._data.keys import name_series, read_keys
from tsrnn._data.panel import TARGET, Covariate, Panel, after_last_true, offsets_of, ranges
from tsrnn._data.roles import Names, as_list
from tsrnn._errors import DataError

TOTAL = "total"
_MOST_GUESSED = 0.05  # share of a sum that may rest on values carried over holes

Adder = Callable[[np.ndarray], np.ndarray]  # from a column of the bottom series to that of the sums


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """A sums over B bottom series. The nodes are the sums, then the series."""

    keys: pd.DataFrame  # (A + B rows) the level and id columns, blank where summed over, and any `target`
    levels: pd.Categorical  # (A + B,) the name of each node's level
    sums: sparse.csr_array  # (A, B) ones


def read_levels(levels: Any) -> list[Names]:
    """The columns of each level, the total first."""
    found = [tuple(dict.fromkeys(entry)) if is_list_like(entry) else (entry,) for entry in as_list(levels)]
    if levels is None or not all(isinstance(name, Hashable) for level in found for name in level):
        raise ValueError(f"levels must list columns or lists of them, as ['state', ['state', 'city']], not {levels!r}.")
    distinct = {frozenset(level): level for level in [(), *found]}
    return list(distinct.values())


def build_hierarchy(reading: Reading, levels: list[Names]) -> Hierarchy:
    columns, width = reading.layout.columns, reading.layout.width
    labels = _labels(reading, level_columns(levels))
    bottom, groups, rows = columns.ids, {}, []
    for level in levels:
        codes, keys = read_keys(labels, level)
        if level and len(keys) == len(labels):  # it tells all series apart, so it is the bottom
            bottom = level
        else:
            groups[level] = keys
            rows.append(sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes))))))
    frames = [*groups.values(), labels]
    keys = pd.concat(frames, ignore_index=True)[labels.columns].astype(labels.dtypes)
    keys = keys.take(np.repeat(keys.index, width)).reset_index(drop=True)
    if width > 1:
        keys[TARGET] = list(columns.targets) * (len(keys) // width)
    titles = pd.Index(["/".join(map(str, level)) or TOTAL for level in (*groups, bottom)])
    level_of = pd.Categorical(titles.repeat([len(frame) * width for frame in frames]), titles.unique())
    return Hierarchy(keys, level_of, sparse.kron(sparse.vstack(rows), sparse.eye_array(width), format="csr"))


def level_columns(levels: list[Names]) -> Names:
    return tuple(dict.fromkeys(name for level in levels for name in level))


def _labels(reading: Reading, names: Names) -> pd.DataFrame:
    """The value of each level and id column for each id, in dtypes that can hold a blank."""
    table, codes, keys = reading.table, reading.rows.ids, reading.keys
    example = np.empty(len(keys), np.int64)
    example[codes] = np.arange(len(codes))
    for name in (name for name in names if name not in keys):
        groups = read_keys(table, (name,))[0]
        if len(moved := np.flatnonzero(groups != groups[example][codes])):
            raise DataError(
                f"Column {name!r} has several values{name_series(keys, codes[moved[0]])}, so it cannot be a level. "
                "Add it to id_col, or give each series one value."
            )
    columns = {name: table[name].take(example).reset_index(drop=True) for name in (*names, *keys.columns)}
    return pd.DataFrame({name: c.convert_dtypes() if c.dtype.kind in "iub" else c for name, c in columns.items()})


def with_sums(panel: Panel, hierarchy: Hierarchy, running: np.ndarray) -> Panel:
    """The panel of every node. A series counts as zero before its first value, and after its last unless `running`."""
    panel = panel.sliced(0, np.where(running, panel.lengths, after_last_true(~np.isnan(panel.values), panel)))
    sums, schema = hierarchy.sums, panel.schema
    first, stop = panel.starts.min(), panel.ends.max()
    steps = ranges(panel.starts - first, panel.lengths)
    starts = np.minimum.reduceat(panel.starts[sums.indices], sums.indptr[:-1])
    kept = np.arange(first, stop) >= starts[:, None]  # (A, T)

    def add_rows(column: np.ndarray) -> np.ndarray:
        by_series = sparse.csr_array((column.astype(float), steps, panel.offsets), (len(panel.starts), stop - first))
        return (sums @ by_series).toarray()[kept]

    def stacked(block: np.ndarray, described: tuple[Covariate, ...], add: Adder, count: int) -> np.ndarray:
        above = np.empty((count, len(described)))
        for at, covariate in enumerate(described):
            above[:, at] = _typical(block[:, at], covariate, add)
        return np.concatenate([above, block])

    values = _summed_values(panel, add_rows)
    return Panel(
        schema,
        panel.calendar,
        hierarchy.keys[list(panel.keys.columns)],
        np.concatenate([starts, panel.starts]),
        offsets_of(np.concatenate([stop - starts, panel.lengths])),
        np.concatenate([values, panel.values]),
        stacked(panel.known, schema.known, add_rows, len(values)),
        stacked(panel.past, schema.past, add_rows, len(values)),
        stacked(panel.static, schema.static, lambda column: sums @ column, len(starts)),
    )


def _summed_values(panel: Panel, add: Adder) -> np.ndarray:
    """A hole would show as a dip in every sum above it: a small one gets the value before it, a large one blanks."""
    missing = np.isnan(panel.values)
    if not missing.any():
        return add(panel.values)
    series = np.repeat(np.arange(len(panel.starts)), panel.lengths)
    filled = pd.Series(panel.values).groupby(series).ffill().fillna(0).to_numpy()
    guessed = add(np.abs(filled) * missing) > _MOST_GUESSED * add(np.abs(filled))
    return np.where(guessed | (add(~missing) == 0), np.nan, add(filled))


def _typical(column: np.ndarray, covariate: Covariate, add: Adder) -> np.ndarray:
    """The members' mean, or their category if they all have the same."""
    present = ~np.isnan(column)
    values, count = np.where(present, column, 0), add(present)
    mean = add(values) / np.where(count > 0, count, np.nan)
    return mean if covariate.categories is None else np.where(add(values**2) == count * mean**2, mean, np.nan)
