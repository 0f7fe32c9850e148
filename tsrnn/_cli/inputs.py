"""The tables that the command is given, and the forecaster that its options describe."""

import sys
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from numbers import Integral
from pathlib import Path
from typing import Any

import click
import pandas as pd

from tsrnn._cli import options as o
from tsrnn._cli.options import Options
from tsrnn._cli.outputs import echo
from tsrnn._data.panel import TARGET
from tsrnn._data.roles import only_time, time_candidates
from tsrnn._data.spellings import name_key
from tsrnn._data.tables import listed
from tsrnn._errors import DataError
from tsrnn._forecast.estimator import RNNForecaster
from tsrnn._io.dtypes import ReadOptions
from tsrnn._io.formats import read_numbered

_COVARIATES = ("future_covariates", "past_covariates", "static_covariates")
_USUAL_NAMES = {"time_col": "ds", "id_col": "unique_id", "target_col": "y"}


def read(options: Options, which: str, time: Hashable, ids: Iterable[Hashable]) -> pd.DataFrame:
    """The file that option `which` names, indexed by its row numbers."""
    names = tuple(part for name in map(str, ids) for part in (name, *name.split(",")))
    reading: dict[str, Any] = o.given(options, o.READING) | ({} if which == "file" else {"sheet": None})
    reading["note"] = lambda text: echo(f"Note: {options[which]}: {o.with_flags(text)}", err=True)
    return read_numbered(options[which], ReadOptions(None if time is None else str(time), names, **reading))


def read_task(options: Options) -> tuple[RNNForecaster, pd.DataFrame, pd.DataFrame | None]:
    """The forecaster, not yet fitted, its history and its future covariates."""
    table = read(options, "file", options["time_col"], options["id_col"])
    parameters: dict[str, Any] = {"verbose": sys.stderr.isatty()}
    parameters |= {name: None if value == o.OFF else value for name, value in o.given(options, o.MODEL).items()}
    parameters |= _roles(options, table)
    time, ids = parameters.get("time_col"), parameters.get("id_col", ())
    if options["events"]:
        parameters["events"] = renamed(read(options, "events", "date", [*ids, "event"]), ids).reset_index(drop=True)
    future = renamed(read(options, "future", time, ids), table) if options.get("future") else None
    if future is not None and "future_covariates" not in parameters:
        parameters["future_covariates"] = _covariates_in(future, table, parameters)
    return RNNForecaster(**parameters), table, future


def read_later(options: Options, which: str, model: RNNForecaster) -> pd.DataFrame:
    """More rows for a fitted model, under the column names that it knows."""
    schema, time = model.panel_.schema, vars(model)["time_col_"]
    covariates = [covariate.name for covariate in (*schema.known, *schema.past, *schema.static)]
    table = read(options, which, time, schema.id_columns)
    return renamed(table, [time, *schema.id_columns, *schema.targets, *covariates])


def totals_asked(options: Options, model: RNNForecaster) -> dict[str, Any]:
    """The arguments of `forecast_totals`, if any option asks for totals."""
    period, budget, texts = options["period"], options["budget"], options["by"]
    if not (options["totals"] or texts) and period is None and budget is None:
        return {}
    schema, time = model.panel_.schema, vars(model)["time_col_"]
    groups = pd.DataFrame(columns=[*dict.fromkeys([*schema.id_columns, *(one.name for one in schema.static)])])
    if texts in (("all",), ("series",)) and texts[0] not in groups:
        by: Any = None if texts == ("all",) else "series"
    else:
        by = columns_of(options, "by", groups, "the set of id and static columns") or "series"
    if isinstance(period, Path):
        period = _read_periods(options)
    if isinstance(budget, Path):
        budget = renamed(read(options, "budget", None, groups), [time, *groups, "start", "period", "budget"])
        budget = budget.reset_index(drop=True)
    if not texts and budget is not None:  # the totals that the budget is for
        by = [name for name in groups if name in getattr(budget, "columns", ())] or None
    return {"period": period, "by": by, "exceed": budget} | o.given(options, [o.LEVEL, o.QUANTILES])


def _read_periods(options: Options) -> pd.Series:
    table = read(options, "period", None, ["period"])
    if table.shape[1] != 2:
        raise DataError(f"The file of --period has {listed(table.columns)}. Give it each date, then its period's name.")
    return table.set_index(table.columns[0]).iloc[:, 0]


def read_like(options: Options, keys: pd.DataFrame) -> dict[Any, list[Any]] | None:
    """Each NEW=OLD, with ids of the type that the model's have."""
    ids = keys.drop(columns=TARGET, errors="ignore")
    labels = {str(label): label for _, column in ids.items() for label in column.unique()} if options["like"] else {}
    like: dict[Any, list[Any]] = {}
    for text in options["like"]:
        new, equals, old = text.partition("=")
        if not (new and equals and old):
            raise click.UsageError(f"--like takes NEW=OLD, such as new_sku=old_sku, not {text!r}.")
        found = labels.get(old, old)
        is_number = isinstance(found, Integral) and new.isdecimal()
        like.setdefault(int(new) if is_number else labels.get(new, new), []).append(found)
    return like or None


def columns_of(options: Options, role: str, table: pd.DataFrame, place: str = "the file") -> list[Hashable]:
    """The columns that an option names, as the table spells them."""
    texts = (options[role],) if isinstance(options[role], str) else options[role] or ()
    names = [name for text in texts for name in ([text] if _column_named(text, table) else text.split(","))]
    if lacking := [name for name in names if not _column_named(name, table)]:
        flag = role if "_" in role else f"--{role}"
        raise DataError(f"{flag} names {listed(lacking)}, which {place} lacks. It has {listed(table.columns, 20)}.")
    return [_column_named(name, table) for name in names]


def renamed(table: pd.DataFrame, names: Iterable[Hashable]) -> pd.DataFrame:
    """`table` with those of its columns that are one of `names`, in another case or spacing, named exactly so."""
    found = {column: name for name in names if (column := _column_named(name, table)) is not None}
    return table.rename(columns={column: name for column, name in found.items() if name not in table})


@contextmanager
def file_row_numbers(table: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Give `table` to the library, and let its errors count rows as the file does."""
    try:
        yield table.reset_index(drop=True)
    except DataError as error:
        raise error.renumbered(table.index) from error


def _column_named(name: Hashable, table: pd.DataFrame) -> Hashable | None:
    alike = [name] if name in table else [column for column in table if name_key(column) == name_key(name)]
    return alike[0] if len(alike) == 1 else None


def _roles(options: Options, table: pd.DataFrame) -> dict[str, Any]:
    """The columns that the options name, as the file spells them."""
    roles: dict[str, Any] = {}
    for role in (*_USUAL_NAMES, *_COVARIATES):
        if names := columns_of(options, role, table):
            roles[role] = names
        elif role in _USUAL_NAMES and (usual := _column_named(_USUAL_NAMES[role], table)):
            roles[role] = [usual]
    free = table.drop(columns=[name for names in roles.values() for name in names])
    read_as_dates = free.select_dtypes(["datetime", "datetimetz"])
    time = only_time(roles.pop("time_col", None) or time_candidates(read_as_dates) or time_candidates(free))
    return roles | ({"time_col": time} if time else {})


def _covariates_in(future: pd.DataFrame, table: pd.DataFrame, parameters: dict[str, Any]) -> list[Hashable]:
    """A column whose future the user has filled in is known ahead."""
    roles = ("id_col", "target_col", *_COVARIATES)
    taken = {parameters.get("time_col"), *(name for role in roles for name in parameters.get(role, ()))}
    names = [name for name in future if name in table and name not in taken and future[name].notna().any()]
    if not names:
        raise DataError(f"The file of --future has {listed(future.columns)}, but no covariate that the history has.")
    return names
