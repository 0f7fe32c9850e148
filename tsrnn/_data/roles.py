"""Which column plays which part."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_list_like

from tsrnn._data.clock import DATE_NAMES, read_times
from tsrnn._data.dates import looks_like_dates
from tsrnn._data.schema import TARGET
from tsrnn._data.tables import Table, listed, read_input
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

    def __post_init__(self) -> None:
        for name, allowed in (("aggregate", (None, "sum", "mean")), ("gaps", ("auto", "missing", "zero"))):
            if (value := getattr(self, name)) not in allowed:
                raise ValueError(f"{name} must be one of {listed(allowed)}, not {value!r}.")
        if not isinstance(self.time_col, Hashable):
            raise ValueError(f"time_col must name one column, not {self.time_col!r}.")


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


def find_columns(table: Table, roles: Roles) -> Columns:
    time = find_time(table, roles.time_col)
    ids = _find_ids(table, roles.id_col, time)
    known, past, static = (
        _present(table, getattr(roles, role), role)
        for role in ("future_covariates", "past_covariates", "static_covariates")
    )
    taken = {time, *ids, *known, *past, *static}
    if table.y is None:
        targets = _present(table, roles.target_col, "target_col") or _only_target(table, taken)
        _check_one_role_each(time, ids, targets, known, past, static)
    else:
        targets = _names_of_y(table.y, _names(table, roles.target_col))
        taken.update(_copies_of_y(table, targets))
        if roles.future_covariates is None:
            known = tuple(name for name in table.frame.columns if name not in taken)
        _check_one_role_each(time, ids, (), known, past, static)
    columns = Columns(time, ids, targets, known, past, static)
    _check_result_names(columns)
    return columns


def find_time(table: Table, time_col: Hashable | None) -> Hashable | None:
    if time_col is not None:
        if time_col not in table:
            raise absent(table, [time_col], "time_col")
        return time_col
    if "ds" in table:
        return "ds"
    dates = _date_levels(table.levels) or _date_columns(table) or _date_levels(table.y_levels) or _named_as_time(table)
    if len(dates) > 1:
        raise DataError(f"Columns {listed(dates)} all hold dates. Say which is the time, as in time_col={dates[0]!r}.")
    return dates[0] if dates else None


def row_times(X: Any, y: Any, roles: Roles) -> pd.Index | None:
    """The time of each row as given, or None where the rows are undated."""
    table = read_input(X, y, flat=y is None)
    time = find_time(table, roles.time_col)
    return None if time is None else read_times(table[time])


def absent(table: Table, names: Iterable[Hashable], role: str) -> DataError:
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


def _date_levels(levels: dict[Hashable, pd.Series]) -> list[Hashable]:
    return [name for name, level in levels.items() if looks_like_dates(level)]


def _named_as_time(table: Table) -> list[Hashable]:
    """A column such as `date` that holds 20240131. Beside a separate y, `year` is more likely a feature."""
    names = DATE_NAMES if table.y is not None else (*DATE_NAMES, "year")
    return [name for name in table.frame.columns if str(name).casefold() in names]


def _date_columns(table: Table) -> list[Hashable]:
    return [
        name
        for at, (name, dtype) in enumerate(table.frame.dtypes.items())
        if dtype.kind not in "iufb" and looks_like_dates(table.frame.iloc[:, at])
    ]


def _find_ids(table: Table, id_col: Any, time: Hashable | None) -> Names:
    if time is None and (id_col is not None or "unique_id" in table):
        raise DataError("Several series need a time column, and the data has no dates. Pass time_col.", KEEP_COLUMNS)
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


def _copies_of_y(table: Table, targets: Names) -> list[Hashable]:
    """The target's own column, left in X, would pass for a covariate that is known ahead."""
    assert table.y is not None
    names = [name for name in table.frame.columns if isinstance(name, str)]
    if table.y.columns[0] is not None:
        return [name for name in names if name.rpartition("__")[2] in targets or name in targets]
    ys = [y for y in table.y.to_numpy().T if y.dtype.kind in "iuf"]
    return [
        name
        for name in names
        if name in targets
        or (
            table[name].dtype.kind in "iuf"
            and any(np.array_equal(table[name].to_numpy(float, na_value=np.nan), y, equal_nan=True) for y in ys)
        )
    ]


def _check_one_role_each(time: Hashable, ids: Names, targets: Names, known: Names, past: Names, static: Names) -> None:
    """An id may serve as a static covariate too."""
    names = [time, *ids, *targets, *known, *past, *(name for name in static if name not in ids)]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise DataError(f"Column {listed(twice)} appears twice, or in two roles. Give each column one name and role.")


def _check_result_names(columns: Columns) -> None:
    reserved = {"forecast", "mean", *([TARGET] if len(columns.targets) > 1 else [])}
    for name in (columns.time, *columns.ids):
        if name in reserved:
            raise DataError(f"The forecast has a column {name!r} of its own. Rename that time or id column.")
