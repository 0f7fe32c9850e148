"""Which column plays which part."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_list_like

from tsrnn._data.dates import DATE_NAMES, looks_like_dates
from tsrnn._data.panel import TARGET
from tsrnn._data.spellings import suggests_time
from tsrnn._data.tables import Table, listed
from tsrnn._errors import DataError, Remedy

Names = tuple[Hashable, ...]
KEEP_COLUMNS = Remedy(
    'In a Pipeline, keep the columns and their names: call set_output(transform="pandas"), and give a '
    'ColumnTransformer remainder="passthrough" and verbose_feature_names_out=False.',
    "pipeline",
)
_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal")


@dataclass(frozen=True)
class Roles:
    """What the user said about the data. The fields are the estimator's parameters of the same names."""

    time_col: Any = None
    id_col: Any = None
    target_col: Any = None
    future_covariates: Any = None
    past_covariates: Any = None
    static_covariates: Any = None
    aggregate: str | None = None
    gaps: str = "auto"
    freq: Any = None
    missing_values: Any = "auto"

    def __post_init__(self) -> None:
        for name, allowed in (("aggregate", (None, "sum", "mean")), ("gaps", ("auto", "missing", "zero"))):
            if (value := getattr(self, name)) not in allowed:
                raise ValueError(f"{name} must be one of {listed(allowed)}, not {value!r}.")
        if not isinstance(self.time_col, Hashable):
            raise ValueError(f"time_col must name one column, not {self.time_col!r}.")

    @property
    def codes(self) -> tuple[float, ...] | None:
        """The numbers that stand for a blank, or None if that is left open."""
        given = [] if self.missing_values is None else as_list(self.missing_values)
        if given == ["auto"]:
            return None
        if not all(isinstance(code, Real) for code in given):
            raise ValueError(f"missing_values takes numbers such as -999, 'auto' or None, not {self.missing_values!r}.")
        return tuple(float(code) for code in given if math.isfinite(code))


@dataclass(frozen=True)
class Columns:
    """The roles, settled for one table."""

    time: Hashable | None  # None where the rows are undated
    ids: Names
    targets: Names
    known: Names
    past: Names
    static: Names

    @property
    def time_label(self) -> Hashable:
        """The name of the time column in results."""
        return "step" if self.time is None else self.time

    @property
    def inputs(self) -> Names:
        """Every column with a role, but for the targets."""
        return (self.time, *self.ids, *self.known, *self.past, *self.static)


def find_columns(table: Table, roles: Roles, *, targets: bool = True) -> Columns:
    """Beside a y, or without `targets`, every column without another role is a future covariate unless some are named.

    Without `targets`, `time_col=False` takes the rows of each id in their order.
    """
    time = None if roles.time_col is False and not targets else find_time(table, roles.time_col)
    if targets and time is None and (roles.id_col is not None or "unique_id" in table):
        raise DataError("Several series need a time column, and the data has no dates. Pass time_col.", KEEP_COLUMNS)
    ids = _find_ids(table, roles.id_col, time)
    known, past, static = (
        _present(table, getattr(roles, role), role)
        for role in ("future_covariates", "past_covariates", "static_covariates")
    )
    taken = {time, *ids, *known, *past, *static}
    inside: Names = ()
    apart: Names = ()
    if targets and table.y is not None:
        apart = _names_of_y(table.y, _names(table, roles.target_col))
        taken.update(_copies_of_y(table, table.y, apart))
    elif targets:
        inside = _present(table, roles.target_col, "target_col") or _only_target(table, taken)
    if not inside and roles.future_covariates is None:
        known = tuple(name for name in table.frame.columns if name not in taken)
    columns = Columns(time, ids, inside or apart, known, past, static)
    _check_names(columns, inside)
    return columns


def find_time(table: Table, time_col: Hashable | None) -> Hashable | None:
    """The time column or index level, or None where the rows are undated."""
    if time_col is not None:
        return _present(table, [time_col], "time_col")[0]
    if "ds" in table:
        return "ds"
    names = DATE_NAMES if table.y is not None else (*DATE_NAMES, "year")  # beside a y, `year` is more likely a feature
    found = _dated(table.levels) or _dated(table.frame) or _dated(table.y_levels)
    return only_time(found or time_candidates(table.frame, lambda name: str(name).casefold() in names))


def time_candidates(frame: pd.DataFrame, named_so: Callable[[Hashable], bool] = suggests_time) -> list[Hashable]:
    """The columns that hold dates, or else those whose names say that their numbers are times."""
    return _dated(frame) or [name for name in frame.columns if named_so(name)]


def only_time(names: list[Hashable]) -> Hashable | None:
    if len(names) > 1:
        raise DataError(f"Columns {listed(names)} all hold dates. Say which is the time, as in time_col={names[0]!r}.")
    return names[0] if names else None


def _dated(columns: pd.DataFrame | dict[Hashable, pd.Series]) -> list[Hashable]:
    if isinstance(columns, pd.DataFrame):  # a wide frame has thousands of columns of numbers
        columns = columns.loc[:, [dtype.kind not in "iufb" for dtype in columns.dtypes]]
    return [name for name, column in columns.items() if looks_like_dates(column)]


def absent(table: Table, names: Iterable[Hashable], role: str) -> DataError:
    """The error for a parameter that names columns which the table lacks."""
    if table.bare:
        return DataError(f"{role} names {listed(names)}, but X is an array without column names.", KEEP_COLUMNS)
    names, present = list(names), [*table.frame.columns, *(table.levels | table.y_levels)]
    wanted = str(names[0]).strip().casefold()
    alike = [name for name in present if str(name).rpartition("__")[2].strip().casefold() == wanted]
    hint = f" Did you mean {alike[0]!r}?" if alike else ""
    return DataError(
        f"{role} names {listed(names)}, which the data lacks. It has {listed(present, 20) or 'no columns'}.{hint}",
        KEEP_COLUMNS,
    )


def require(table: Table, names: Names, subject: str, remedy: str | Remedy = "") -> None:
    if lacking := [name for name in names if name not in table]:
        remedy = KEEP_COLUMNS if table.bare else remedy or "Pass the columns that the model was fitted on."
        raise DataError(f"{subject} lacks the column{'s' * (len(lacking) > 1)} {listed(lacking, 20)}.", remedy)


def undated_error(parameter: str) -> DataError:
    return DataError(f"{parameter} needs dates, and the data has none. Pass time_col.", KEEP_COLUMNS)


def as_list(names: Any) -> list[Any]:
    """One name or several, as a list."""
    return list(names) if is_list_like(names) else [names]


def _names(table: Table, given: Any) -> Names:
    if given is None:
        return ()
    if not is_list_like(given) or (isinstance(given, tuple) and given in table):
        return (given,)
    return tuple(sorted(given, key=str) if isinstance(given, set | frozenset) else given)


def _present(table: Table, given: Any, role: str) -> Names:
    names = _names(table, given)
    if lacking := [name for name in names if name not in table]:
        raise absent(table, lacking, role)
    return names


def _find_ids(table: Table, id_col: Any, time: Hashable | None) -> Names:
    if id_col is not None:
        return _present(table, id_col, "id_col")
    if "unique_id" in table:
        return ("unique_id",)
    levels = table.levels if time in table.levels else table.y_levels
    return tuple(name for name in levels if name != time) if time in levels else ()


def _only_target(table: Table, taken: set[Hashable]) -> Names:
    free = {name: dtype for name, dtype in table.frame.dtypes.items() if name not in taken}
    if "y" in free or len(free) == 1:
        return ("y",) if "y" in free else tuple(free)
    numeric = [
        name
        for name, dtype in free.items()
        if dtype.kind in "iuf" or (dtype.kind == "O" and infer_dtype(table[name]) in _NUMBERS)
    ]
    if len(numeric) == 1:
        return (numeric[0],)
    if numeric and looks_like_dates(pd.Series(numeric, dtype=object)):
        raise DataError(
            f"The dates run across the columns, from {numeric[0]} to {numeric[-1]}. Give a row for each date instead: "
            "transpose the table, or unpivot it as DataFrame.melt does."
        )
    if numeric:
        raise DataError(
            f"Columns {listed(numeric, 20)} are all numeric. Say which to forecast, as in target_col={numeric[0]!r}.",
            Remedy("Give a list to forecast several.", "targets"),
        )
    raise DataError(f"There is no numeric column to forecast among {listed(table.frame.columns)}. Pass target_col.")


def _names_of_y(y: pd.DataFrame, given: Names) -> Names:
    count = y.shape[1]
    if given and len(given) != count:
        raise DataError(
            f"target_col names {len(given)} columns and y has {count}. Leave target_col out when passing y."
        )
    if given and set(given) != set(y.columns):
        return given
    if not count or (y.columns[0] is not None and y.columns.has_duplicates):
        raise DataError(f"y needs at least one column, each with a name of its own, not {list(y.columns)}.")
    if y.columns[0] is not None:
        return tuple(y.columns)
    return ("y",) if count == 1 else tuple(f"y{at}" for at in range(count))


def _copies_of_y(table: Table, y: pd.DataFrame, targets: Names) -> list[Hashable]:
    """The target's own column, left in X, would pass for a covariate that is known ahead."""
    names = [name for name in table.frame.columns if isinstance(name, str)]
    if y.columns[0] is not None:
        return [name for name in names if name.rpartition("__")[2] in targets or name in targets]
    ys = [values for values in y.to_numpy().T if values.dtype.kind in "iuf"]
    return [
        name
        for name in names
        if name in targets
        or (
            table[name].dtype.kind in "iuf"
            and any(np.array_equal(table[name].to_numpy(float, na_value=np.nan), each, equal_nan=True) for each in ys)
        )
    ]


def _check_names(columns: Columns, targets: Names) -> None:
    """Refuse a column in two roles, but for an id that is a static covariate, and one named as a result is."""
    keys = (columns.time, *columns.ids)
    static = (name for name in columns.static if name not in columns.ids)
    counts = Counter([*keys, *targets, *columns.known, *columns.past, *static])
    if twice := [name for name, count in counts.items() if count > 1]:
        raise DataError(f"Column {listed(twice)} appears twice, or in two roles. Give each column one name and role.")
    reserved = {"forecast", "mean", *([TARGET] if len(columns.targets) > 1 else [])}
    if clash := [name for name in keys if name in reserved]:
        raise DataError(f"The forecast has a column {clash[0]!r} of its own. Rename that time or id column.")
