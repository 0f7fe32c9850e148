"""The user's table as columns to fill, and the same table with its blank cells filled."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from tsrnn._data.panel import Covariate
from tsrnn._data.reading import open_table
from tsrnn._data.tables import Table, library_of
from tsrnn._errors import DataError

Fills = dict[Hashable, tuple[np.ndarray, np.ndarray]]  # for each column, the blank rows and what goes in them


def open_cells(X: Any) -> Table:
    table = open_table(_unmasked(X), None)
    if table.frame.columns.has_duplicates:
        twice = table.frame.columns[table.frame.columns.duplicated()][0]
        raise DataError(f"Several columns are called {twice!r}. Rename or drop all but one.")
    return table


def with_switches_as_labels(table: Table) -> Table:
    """True and False are labels here: nothing between them can be filled in."""
    frame = table.frame
    names = [
        name for name, dtype in frame.dtypes.items() if dtype.kind in "bO" and infer_dtype(frame[name]) == "boolean"
    ]
    return replace(table, frame=frame.astype(dict.fromkeys(names, "category"))) if names else table


def is_free_text(column: pd.Series, covariate: Covariate) -> bool:
    """Order numbers and comments: labels that hardly ever repeat cannot be guessed."""
    count = len(covariate.categories or ())
    return count > 20 and count > 0.9 * column.count()


def fills_of(blank: np.ndarray, guesses: np.ndarray, covariates: list[Covariate]) -> Fills:
    """`blank` and `guesses` have a column for each covariate."""
    fills: Fills = {}
    blank = blank & ~np.isnan(guesses)
    for j in np.flatnonzero(blank.any(axis=0)):
        rows, covariate = np.flatnonzero(blank[:, j]), covariates[j]
        values = guesses[rows, j]
        if covariate.categories is not None:
            values = pd.Index(covariate.categories, dtype=object, tupleize_cols=False).to_numpy()[
                values.astype(np.int64)
            ]
        fills[covariate.name] = rows, values
    return fills


def filled(X: Any, names: pd.Index, fills: Fills) -> Any:
    """A copy of X, of its own type, in which no other cell has been touched. `names` are those of its columns."""
    places = dict(zip(names.get_indexer(pd.Index(list(fills), tupleize_cols=False)), fills.values(), strict=True))
    if library_of(X) != "pandas":
        return _filled_native(X, places)
    if isinstance(X, pd.Series):
        return _filled_column(X, *places[0]) if places else X.copy()
    if isinstance(X, pd.DataFrame | dict):
        frame = pd.DataFrame(X)
        columns = {
            at: _filled_column(each, *places[at]) if at in places else each
            for at, (_, each) in enumerate(frame.items())
        }
        result = pd.concat([each.reset_index(drop=True) for each in columns.values()], axis=1)
        return result.set_axis(frame.index).set_axis(frame.columns, axis=1)
    array = np.array(_unmasked(X), dtype=object if isinstance(X, list | tuple) else None)
    for at, (rows, values) in places.items():
        array.reshape(len(array), -1)[rows, at] = values
    is_numeric = isinstance(X, list | tuple) and infer_dtype(array.ravel()) in (
        "floating",
        "integer",
        "mixed-integer-float",
    )
    return array.astype(float) if is_numeric else array


def _unmasked(X: Any) -> Any:
    return np.ma.filled(X.astype(float), np.nan) if isinstance(X, np.ma.MaskedArray) else X


def _filled_column(column: pd.Series, rows: np.ndarray, values: np.ndarray) -> pd.Series:
    if isinstance(column.dtype, pd.SparseDtype):
        return _filled_column(column.sparse.to_dense(), rows, values).astype(column.dtype)
    result = column.copy()
    if isinstance(column.dtype, pd.CategoricalDtype):
        result = result.cat.add_categories(pd.Index(values).unique().difference(column.cat.categories, sort=False))
    elif values.dtype == object:
        result = result.astype(object) if column.dtype.kind == "f" and isinstance(values[0], str | bool) else result
    elif column.dtype.kind in "iu":
        limits = np.iinfo(getattr(column.dtype, "numpy_dtype", column.dtype))
        values = values.round().clip(limits.min, limits.max)
    elif column.dtype.kind != "f":
        result = result.astype(object)
    result.iloc[rows] = pd.Series(values).astype(result.dtype).array
    return result


def _filled_native(X: Any, places: dict[int, tuple[np.ndarray, np.ndarray]]) -> Any:
    import narwhals as nw

    native = nw.from_native(X, allow_series=True)
    frame: Any = native.to_frame() if isinstance(native, nw.Series) else native.lazy().collect()
    for at, (rows, values) in places.items():
        column, spread = frame[:, int(at)], np.zeros(len(frame), np.int64)
        values = values.round().astype(np.int64) if column.dtype.is_integer() else values
        spread[rows] = np.arange(1, len(rows) + 1)
        new = nw.new_series(column.name, [None, *values.tolist()], backend=frame.implementation)[spread]
        if column.dtype != nw.Unknown:
            new = column.zip_with(new.is_null(), new.cast(column.dtype))
        frame = frame.with_columns(new)
    return (frame[:, 0] if isinstance(native, nw.Series) else frame).to_native()
