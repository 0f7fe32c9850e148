"""A History or a label as JSON values and arrays. Restoring checks every shape, since kernels trust them."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import fields
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from importlib.util import find_spec
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import is_hashable, is_list_like, pandas_dtype
from pandas.tseries.frequencies import to_offset

from tsrnn._data.calendar import Calendar
from tsrnn._data.calendar.grids import zone_name
from tsrnn._data.clock import Clock
from tsrnn._data.gridding import per_series
from tsrnn._data.history import PER_ROW, History, Layout, Log, Rows
from tsrnn._data.panel import Covariate, Panel, Schema, offsets_of
from tsrnn._data.roles import Columns, Roles
from tsrnn._data.tables import LIBRARIES

Arrays = Mapping[str, np.ndarray]
_GROUPS = ("known", "past", "static")
_CUSTOM = {"C": pd.offsets.CustomBusinessDay, "cbh": pd.offsets.CustomBusinessHour}
_FURTHEST = 2**62  # position

# The name of each kind of value in a file, its type, and the ways there and back. A subclass precedes its parent.
_KINDS: dict[str, tuple[Any, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "tuple": (tuple, lambda value: [*map(dump, value)], lambda state: tuple(map(restore, state))),
    "frozenset": (frozenset, lambda value: [*map(dump, value)], lambda state: frozenset(map(restore, state))),
    "range": (range, lambda value: [value.start, value.stop, value.step], lambda state: range(*state)),
    "timestamp": (datetime, lambda value: value.isoformat(), pd.Timestamp),
    "date": (date, date.isoformat, date.fromisoformat),
    "time": (time, time.isoformat, time.fromisoformat),
    "timedelta": (timedelta, lambda value: pd.Timedelta(value).value, pd.Timedelta),
    "period": (pd.Period, lambda value: [value.ordinal, value.freqstr], lambda s: pd.Period(ordinal=s[0], freq=s[1])),
    "interval": (pd.Interval, lambda v: dump((v.left, v.right, v.closed)), lambda state: pd.Interval(*restore(state))),
    "offset": (pd.offsets.BaseOffset, lambda value: _dump_offset(value), lambda state: _restore_offset(state)),
    "decimal": (Decimal, str, Decimal),
    "uuid": (UUID, str, UUID),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "frame": (pd.DataFrame, lambda value: dump_frame(value), lambda state: restore_frame(state)),
}


def dump_history(history: History) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    panel, layout, tail = history.panel, history.layout, history.tail
    meta = {
        "layout": _dump_layout(layout),
        "keys": dump_frame(history.keys),
        "notes": list(history.notes),
        "slack": tail and tail.slack,
        "sampled": history.sampled,
    }
    by_id = {"starts": panel.starts, "lengths": panel.lengths, "origins": history.origins, "earliest": history.earliest}
    by_id["static"] = panel.static[:, : len(layout.static)]
    arrays = {name: array[:: layout.width] for name, array in by_id.items()}
    arrays |= {"live": history.live, "values": panel.values, "known": panel.known, "past": panel.past}
    if tail:
        arrays |= {"log_ticks": tail.ticks} | {f"log_{name}": getattr(tail.rows, name) for name in PER_ROW[:-1]}
    return meta, arrays


def restore_history(meta: dict[str, Any], arrays: Arrays) -> History:
    """An unsound state raises ValueError, KeyError or TypeError."""
    layout = _restore_layout(meta["layout"])
    keys = restore_frame(meta["keys"]) if layout.columns.ids else pd.DataFrame(index=pd.RangeIndex(1))
    _insist(tuple(keys.columns) == layout.columns.ids and len(keys) > 0, "ids")
    starts, lengths, origins, earliest = (
        np.repeat(_checked(arrays, name, np.int64, len(keys)), layout.width)
        for name in ("starts", "lengths", "origins", "earliest")
    )
    size = arrays["values"].size
    _insist(((origins >= 0) & (origins <= lengths) & (lengths <= size)).all() and lengths.sum() == size, "lengths")
    _insist((np.abs(starts.astype(np.float64)) < _FURTHEST).all(), "starts")
    layout.clock.labels(np.array([starts.min(), (starts + lengths).max()]))  # refuses times out of range
    schema = layout.schema
    own_static = _covariates(arrays, "static", len(keys), layout.static)
    series_keys, static = per_series(layout, keys, own_static)
    known, past = _covariates(arrays, "known", size, schema.known), _covariates(arrays, "past", size, schema.past)
    values = _checked(arrays, "values", np.float64, size)
    panel = Panel(schema, layout.clock.calendar, series_keys, starts, offsets_of(lengths), values, known, past, static)
    live = _checked(arrays, "live", np.bool_, len(starts)).view(np.uint8) > 0
    _insist(live.any(), "series")
    tail = _restore_log(meta["slack"], arrays, layout, len(keys)) if "log_ticks" in arrays else None
    notes = tuple(map(str, meta["notes"]))
    return History(layout, keys, panel, origins, live, earliest, notes, tail, bool(meta["sampled"]))


def _dump_layout(layout: Layout) -> dict[str, Any]:
    clock = layout.clock
    return {
        "columns": {field.name: dump(getattr(layout.columns, field.name)) for field in fields(Columns)},
        "categories": {group: [dump(each.categories) for each in getattr(layout.schema, group)] for group in _GROUPS},
        "calendar": clock.calendar.to_json(),
        "time_dtype": dump_dtype(clock.dtype),
        "clock": {"binned": clock.binned, "zero": clock.zero, "step": clock.step, "example": clock.example},
        "features": dump(layout.features),
        "aggregate": layout.aggregate,
        "zeros": layout.zeros,
        "library": layout.library,
        "days": dump(layout.days),
        "codes": layout.codes,
    }


def _restore_layout(state: dict[str, Any]) -> Layout:
    columns = Columns(**{name: restore(names) for name, names in state["columns"].items()})
    features, days = restore(state["features"]), restore(state["days"])
    groups = (columns.ids, columns.targets, columns.known, columns.past, columns.static, features, days)
    _insist(all(isinstance(names, tuple) for names in groups), "columns")
    hash((columns, features, days))
    categories = {group: restore(state["categories"][group]) for group in _GROUPS}
    if len(columns.targets) > 1:
        _insist(categories["static"].pop() == columns.targets, "targets")
    known, past, static = (
        tuple(Covariate(*pair) for pair in zip(getattr(columns, group), categories[group], strict=True))
        for group in _GROUPS
    )
    for labels in (each.categories for each in (*known, *past, *static)):
        _insist(labels is None or (isinstance(labels, tuple) and len(set(labels)) == len(labels)), "categories")
    schema = Schema.of(columns.ids, columns.targets, known, past, static)
    _insist(state["library"] in LIBRARIES, "library")
    library = state["library"] if find_spec(state["library"]) else "pandas"
    codes = None if state["codes"] is None else tuple(map(float, state["codes"]))
    aggregate = Roles(aggregate=state["aggregate"]).aggregate
    return Layout(
        columns, schema, _restore_clock(state), features, aggregate, bool(state["zeros"]), library, days, codes
    )


def _restore_clock(state: dict[str, Any]) -> Clock:
    clock = Clock(Calendar.from_json(state["calendar"]), restore_dtype(state["time_dtype"]), **state["clock"])
    whole = all(type(number) is int and abs(number) < _FURTHEST for number in (clock.zero, clock.step))
    _insist(whole and clock.step > 0 and isinstance(clock.example, str | None), "times")
    return clock


def _restore_log(slack: Any, arrays: Arrays, layout: Layout, n_ids: int) -> Log:
    size = arrays["log_ticks"].size
    ticks, ids, positions = (_checked(arrays, f"log_{name}", np.int64, size) for name in ("ticks", "ids", "positions"))
    _insist(size > 0 and ids.min() >= 0 and ids.max() < n_ids, "last rows")
    values = _checked(arrays, "log_values", np.float64, size, layout.width)
    known = _covariates(arrays, "log_known", size, layout.schema.known)
    past = _covariates(arrays, "log_past", size, layout.schema.past)
    start, end = map(float, slack or (0, 0))
    return Log(Rows(ids, positions, values, known, past), ticks, (start, end) if slack else None)


def _checked(arrays: Arrays, name: str, dtype: type, *shape: int) -> np.ndarray:
    array = arrays[name]
    if array.dtype != dtype or array.shape != shape:
        raise ValueError(f"The array {name!r} is {array.dtype} of shape {array.shape}, not of shape {shape}.")
    _insist(not np.isinf(array).any(), name)
    return array


def _covariates(arrays: Arrays, name: str, size: int, covariates: tuple[Covariate, ...]) -> np.ndarray:
    block = _checked(arrays, name, np.float64, size, len(covariates))
    for column, covariate in zip(block.T, covariates, strict=True):
        if covariate.categories is not None:
            _insist(not ((column < 0) | (column >= len(covariate.categories)) | (column % 1 > 0)).any(), "categories")
    return block


def _insist(holds: Any, what: str) -> None:
    if not holds:
        raise ValueError(f"The history's {what} are not sound.")


def dump(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = pd.array([value])[0] if value.dtype.kind in "Mm" else value.item()
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if np.isfinite(value) else {"float": str(value)}
    if value is pd.NA or value is pd.NaT:
        return None
    for kind, (cls, there, _) in _KINDS.items():
        if isinstance(value, cls):
            return {kind: there(value)}
    if is_list_like(value) and not is_hashable(value):  # a list cannot be a label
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
    if isinstance(dtype, pd.SparseDtype):
        return dump_dtype(dtype.subtype)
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
    if state.startswith(("dictionary<values=string", "dictionary<values=large_string")):
        return pandas_dtype("str")
    if state.endswith("[pyarrow]"):
        return _arrow_dtype(state)
    dtype = pandas_dtype(state)
    if isinstance(dtype, np.dtype) and dtype.kind not in "iufbMmO":
        raise TypeError(f"{state!r} is not the dtype of a column.")
    return dtype


def _arrow_dtype(name: str) -> Any:
    """pandas cannot rebuild every Arrow type from its name. Python objects hold the values of the others."""
    with suppress(TypeError, ValueError, NotImplementedError):
        if found := re.match(r"(decimal\d+)\((\d+), (-?\d+)\)", name):
            return pd.ArrowDtype(getattr(pa, found[1])(int(found[2]), int(found[3])))
        return pandas_dtype(name)
    return np.dtype(object)


def _dump_offset(offset: pd.DateOffset) -> Any:
    """The name of a custom business day or hour leaves out its calendar."""
    if offset.rule_code not in _CUSTOM:
        return offset.freqstr
    return [offset.rule_code, offset.n, dump(offset.weekmask), [*map(str, offset.calendar.holidays)]]


def _restore_offset(state: Any) -> pd.DateOffset:
    if isinstance(state, str):
        return to_offset(state)
    name, n, weekmask, holidays = state
    return _CUSTOM[name](n, weekmask=restore(weekmask), holidays=holidays)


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
