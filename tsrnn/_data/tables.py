"""Whatever the user passes as a table, as pandas, and results back in the user's library."""

import sys
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
lazy import narwhals as nw
lazy from sklearn.utils import check_array

from tsrnn._data.dates import looks_like_dates
from tsrnn._errors import DataError, first_of

LIBRARIES = ("pandas", "polars", "pyarrow")


@dataclass(frozen=True, eq=False)
class Table:
    """X and y side by side. A name is looked up among the columns of X, then in the indexes of X and y."""

    frame: pd.DataFrame
    levels: dict[Hashable, pd.Series]  # of the index of X
    y_levels: dict[Hashable, pd.Series]
    y: pd.DataFrame | None
    library: str
    days: tuple[Hashable, ...]  # the columns that `library` holds as dates without a time of day
    bare: bool  # X came without column names

    def __len__(self) -> int:
        return len(self.frame)

    def __contains__(self, name: Hashable) -> bool:
        return name in self.frame.columns or name in self.levels or name in self.y_levels

    def __getitem__(self, name: Hashable) -> pd.Series:
        column = self.frame[name] if name in self.frame.columns else (self.y_levels | self.levels)[name]
        if isinstance(column, pd.DataFrame):
            raise DataError(f"{column.shape[1]} columns are called {name!r}. Rename or drop all but one.")
        return column


def read_input(X: Any, y: Any = None, *, flat: bool = False) -> Table:
    """`flat` lets X be a plain sequence of numbers."""
    library = library_of(X)
    targets = None if y is None else _as_targets(y)
    frame, bare = _as_frame(targets.index if X is None and targets is not None else X, flat)
    if targets is not None:
        _check_paired(frame.index, targets.index)
    y_levels = {} if targets is None or targets.index is frame.index else _levels(targets.index)
    return Table(
        frame, _levels(frame.index), y_levels, targets, library, _day_columns(X) if library != "pandas" else (), bare
    )


def library_of(X: Any) -> str:
    name = type(X).__module__.partition(".")[0]
    return name if name in LIBRARIES else "pandas"


def is_dask(X: Any) -> bool:
    """Without importing Dask."""
    return "dask" in sys.modules and type(X).__module__.startswith("dask") and hasattr(X, "npartitions")


def to_pandas(X: Any) -> Any:
    """A Polars or Arrow table or column as pandas. Anything else is returned as it is."""
    if library_of(X) == "pandas":
        return X
    native = nw.from_native(X, allow_series=True)
    if isinstance(native, nw.Series):
        return _pandas_column(native)
    eager = native.collect() if isinstance(native, nw.LazyFrame) else native
    return pd.DataFrame({column.name: _pandas_column(column) for column in eager.iter_columns()}, copy=False)


def to_library(frame: pd.DataFrame, library: str, days: Iterable[Hashable] = ()) -> Any:
    if library == "pandas":
        return frame
    columns = {str(name): _native_column(frame[name], library, name in days).to_native() for name in frame.columns}
    return nw.from_dict(columns, backend=library).to_native()  # type: ignore[arg-type]


def listed(names: Iterable[Any], most: int = 8) -> str:
    """Names for a message, cut short if there are many."""
    names = list(names)
    shown = [repr(name.item() if isinstance(name, np.generic) else name) for name in names[:most]]
    return first_of(shown, len(names))


def _check_paired(x: pd.Index, y: pd.Index) -> None:
    """Rows are paired by position, as in scikit-learn. Dates or ids in the indexes can show that to be wrong."""
    if len(x) != len(y):
        raise DataError(f"X has {len(x):,} rows and y has {len(y):,}. Pass one value of y for each row.")
    if x.dtype.kind in "MO" and type(x) is type(y) and x.nlevels == y.nlevels and not x.equals(y) and y.isin(x).all():
        raise DataError("The indexes of X and y have the same labels in another order. Pass y.loc[X.index].")


def _as_frame(X: Any, flat: bool) -> tuple[pd.DataFrame, bool]:
    X = to_pandas(X)
    if isinstance(X, pd.DataFrame):
        return X, False
    if isinstance(X, pd.Series):
        return X.to_frame("y" if X.name is None or X.name == "" else X.name), False
    if isinstance(X, pd.Index):
        return pd.DataFrame(index=X), False
    if is_dask(X):
        raise DataError("Only fit and forecast(history=...) take a Dask frame. Call compute() on it first.")
    if hasattr(X, "toarray"):
        raise DataError(
            "X is a sparse matrix, which is not supported. Pass categorical columns as they are, or give the encoder "
            'sparse_output=False and call set_output(transform="pandas").'
        )
    if isinstance(X, dict):
        return pd.DataFrame(X), False
    if isinstance(X, int):
        raise DataError(f"Expected a DataFrame, Series or array, not {X}. For the next {X} steps, call forecast({X}).")
    if X is None or isinstance(X, str) or hasattr(X, "__fspath__"):
        raise DataError(f"Expected a DataFrame, Series or array, not {X!r}. Read a file with tsrnn.read_table.")
    return _from_array(X, flat)


def _from_array(X: Any, flat: bool) -> tuple[pd.DataFrame, bool]:
    if isinstance(X, list | tuple):
        X = np.array(X, dtype=object)  # keeps numbers beside text as numbers
    array = np.asarray(X)
    if array.ndim == 1:
        column = pd.Series(array).infer_objects()
        if len(column) and looks_like_dates(column):
            return pd.DataFrame(index=pd.Index(column)), False
        if flat:
            return column.to_frame("y"), False
    array = check_array(array, dtype=None, ensure_all_finite=False, input_name="X")
    return pd.DataFrame(array, copy=False).infer_objects(), True


def _as_targets(y: Any) -> pd.DataFrame:
    y = to_pandas(y)
    if isinstance(y, pd.Series):
        return y.to_frame(None if y.name == "" else y.name)
    if isinstance(y, pd.DataFrame):
        return y
    array = np.asarray(y)
    if array.ndim not in (1, 2) or not array.size:
        raise DataError(f"y has shape {array.shape}. Pass one value for each row, or one column for each target.")
    array = array.reshape(len(array), -1)
    return pd.DataFrame(array, columns=pd.Index([None] * array.shape[1], dtype=object), copy=False)


def _levels(index: pd.Index) -> dict[Hashable, pd.Series]:
    """The levels of an index by name. An unnamed one is called `date` or `id`; a plain row number is left out."""
    if index.nlevels == 1 and index.name is None and index.dtype.kind in "iuf":
        return {}
    levels: dict[Hashable, pd.Series] = {}
    for at, name in enumerate(index.names):
        level = pd.Series(index.get_level_values(at).array, copy=False)
        if name is None and level.dtype.kind in "iu" and level.is_unique:
            continue
        if name is None:
            name = "date" if looks_like_dates(level) else "id"
        name = f"{name}_{at}" if name in levels else name
        levels[name] = level.rename(name)
    return levels


def _day_columns(X: Any) -> tuple[Hashable, ...]:
    native = nw.from_native(X, allow_series=True)
    schema = {native.name: native.dtype} if isinstance(native, nw.Series) else native.collect_schema()
    return tuple(name for name, dtype in schema.items() if dtype == nw.Date)


def _pandas_column(column: Any) -> pd.Series:
    """A column of any type, with long ids kept exact."""
    dtype = column.dtype
    if dtype == nw.Datetime and dtype.time_zone:
        utc = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy()
        return pd.Series(utc, name=column.name).dt.tz_localize("UTC").dt.tz_convert(dtype.time_zone)
    if dtype == nw.Enum:
        values = pd.Categorical(column.cast(nw.String).to_numpy(), list(dtype.categories), ordered=True)
    elif dtype == nw.Categorical:
        values = pd.Categorical(column.cast(nw.String).to_numpy())
    elif dtype == nw.Decimal and dtype.scale and _fits_floats(column, dtype.scale):
        values = column.cast(nw.Float64).to_numpy()
    elif (
        dtype.is_float()
        or dtype in (nw.Boolean, nw.String, nw.Date, nw.Datetime, nw.Duration)
        or _is_plain_integer(column)
    ):
        values = column.to_numpy()
    else:  # as Python objects, which any type can be, and in which long ids stay exact
        values = np.fromiter(column.to_list(), dtype=object, count=len(column))
    return pd.Series(values, name=column.name, copy=False)


def _is_plain_integer(column: Any) -> bool:
    """Whether NumPy can hold it exactly. Beside a null, that is as floats."""
    narrow = column.dtype.is_integer() and "128" not in str(column.dtype)
    return narrow and (not column.null_count() or _fits_floats(column, 0))


def _fits_floats(column: Any, decimals: int) -> bool:
    return max(abs(column.min() or 0), abs(column.max() or 0)) * 10**decimals < 2**53


def _native_column(column: pd.Series, library: Any, day: bool) -> Any:
    name, dtype = str(column.name), column.dtype
    if dtype.kind == "M" and column.dt.unit == "s":  # a unit that Polars lacks
        column = column.dt.as_unit("ms")
    if isinstance(dtype, pd.DatetimeTZDtype):
        utc = nw.new_series(name, column.dt.tz_convert(None).to_numpy(), backend=library)
        return utc.dt.replace_time_zone("UTC").dt.convert_time_zone(str(dtype.tz))
    values = column.to_numpy()
    native = nw.new_series(name, values.tolist() if values.dtype == object else values, backend=library)
    if isinstance(dtype, pd.CategoricalDtype) and library == "polars":
        return native.cast(nw.Enum(dtype.categories.tolist()) if dtype.ordered else nw.Categorical)
    return native.cast(nw.Date) if day else native
