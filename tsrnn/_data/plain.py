"""Labels, dtypes and small frames as plain JSON values, and back without running anything."""

from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like, pandas_dtype
from pandas.tseries.frequencies import to_offset

from tsrnn._data.calendar.clock import zone_name

# The name of each kind of value in a file, its type, and the ways there and back. A subclass precedes its parent.
_KINDS: dict[str, tuple[Any, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "tuple": (tuple, lambda value: [*map(dump, value)], lambda state: tuple(map(restore, state))),
    "timestamp": (datetime, lambda value: value.isoformat(), pd.Timestamp),
    "date": (date, date.isoformat, date.fromisoformat),
    "time": (time, time.isoformat, time.fromisoformat),
    "timedelta": (timedelta, lambda value: pd.Timedelta(value).value, pd.Timedelta),
    "period": (pd.Period, lambda value: [value.ordinal, value.freqstr], lambda s: pd.Period(ordinal=s[0], freq=s[1])),
    "interval": (pd.Interval, lambda v: dump((v.left, v.right, v.closed)), lambda state: pd.Interval(*restore(state))),
    "offset": (pd.offsets.BaseOffset, lambda value: value.freqstr, to_offset),
    "decimal": (Decimal, str, Decimal),
    "uuid": (UUID, str, UUID),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "frame": (pd.DataFrame, lambda value: dump_frame(value), lambda state: restore_frame(state)),
}


def dump(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = pd.Timestamp(value) if isinstance(value, np.datetime64) else value.item()
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if np.isfinite(value) else {"float": str(value)}
    if value is pd.NA or value is pd.NaT:
        return None
    for kind, (cls, there, _) in _KINDS.items():
        if isinstance(value, cls):
            return {kind: there(value)}
    if is_list_like(value):
        return [*map(dump, value)]
    raise TypeError(f"{value!r} cannot be saved. Use text, numbers or dates for ids, categories and column names.")


def restore(state: Any) -> Any:
    if isinstance(state, list):
        return [*map(restore, state)]
    if not isinstance(state, dict):
        return state
    ((kind, inner),) = state.items()
    return float(inner) if kind == "float" else _KINDS[kind][2](inner)


def dump_dtype(dtype: Any) -> Any:
    if isinstance(dtype, pd.CategoricalDtype):
        return {"categories": _dump_column(dtype.categories), "ordered": bool(dtype.ordered)}
    if isinstance(dtype, pd.DatetimeTZDtype):
        return {"unit": dtype.unit, "zone": zone_name(dtype.tz)}
    if isinstance(dtype, pd.ArrowDtype) and str(dtype) == "string[pyarrow]":  # a name that pandas gives two dtypes
        return "utf8[pyarrow]"
    return None if dtype is None else str(dtype)


def restore_dtype(state: Any) -> Any:
    if isinstance(state, dict) and "categories" in state:
        return pd.CategoricalDtype(_restore_column(state["categories"]), bool(state["ordered"]))
    if isinstance(state, dict):
        return pd.DatetimeTZDtype(str(state["unit"]), str(state["zone"]))
    if state is None:
        return None
    if state == "str" or "dictionary<" in state:
        return pd.Series([""], dtype=str).dtype
    dtype = pandas_dtype(state)
    if isinstance(dtype, np.dtype) and dtype.kind not in "iufbMmO":
        raise TypeError(f"{state!r} is not the dtype of a column.")
    return dtype


def dump_frame(frame: pd.DataFrame) -> dict[str, Any]:
    return {"names": dump(list(frame.columns)), "columns": [_dump_column(column) for _, column in frame.items()]}


def restore_frame(state: dict[str, Any]) -> pd.DataFrame:
    columns = [_restore_column(column) for column in state["columns"]]
    if len({len(column) for column in columns}) > 1:
        raise ValueError("The columns of a frame differ in length.")
    return pd.DataFrame(dict(zip(restore(state["names"]), columns, strict=True)))


def _dump_column(column: pd.Series | pd.Index) -> dict[str, Any]:
    return {"dtype": dump_dtype(column.dtype), "values": [*map(dump, column.tolist())]}


def _restore_column(state: dict[str, Any]) -> pd.Series:
    return pd.Series([*map(restore, state["values"])], dtype=restore_dtype(state["dtype"]))
