"""Columns of the user's data that hold other forecasts, such as a planner's own, to be scored beside the model."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tsrnn._data.aggregation import combine
from tsrnn._data.encoding import read_values
from tsrnn._data.keys import find_keys
from tsrnn._data.roles import absent, as_list
from tsrnn._data.tables import is_dask, library_of, listed, read_input
from tsrnn._errors import DataError
from tsrnn._evaluation.dataset import Dataset
from tsrnn._evaluation.estimators import roles_of
from tsrnn._evaluation.rolling import HeldOut

_ROLES = ("time_col", "id_col", "target_col", "future_covariates", "past_covariates", "static_covariates")


def split_compared(estimator: Any, X: Any, compare: Any) -> tuple[Any, pd.DataFrame]:
    """X without the columns of `compare`, so that no model can read them, and those columns as numbers."""
    if compare is None or is_dask(X) or not (names := list(dict.fromkeys(as_list(compare)))):
        return X, pd.DataFrame()
    table = read_input(X, flat=True)
    if lacking := [name for name in names if name not in table.frame.columns]:
        raise absent(table, lacking, "compare")
    roles = roles_of(estimator, table)
    for role in _ROLES:
        if both := [name for name in names if name in as_list(getattr(roles, role))]:
            raise DataError(f"{listed(both)} is in both compare and {role}. Leave it out of one, or compare a copy.")
    rest = table.frame.drop(columns=names) if library_of(X) == "pandas" else X.drop(names)
    return rest, pd.DataFrame(read_values(table, tuple(names)), columns=pd.Index(names, tupleize_cols=False))


def compared_rows(columns: pd.DataFrame, data: Dataset, result: HeldOut) -> pd.DataFrame:
    """The columns' values for the rows of a backtest. Under `aggregate` they are combined as the target is."""
    if columns.empty:
        return pd.DataFrame(index=result.rows.index)
    reading = data.reading
    if reading.layout.width > 1:
        raise DataError("compare needs a single target, which its columns forecast. Backtest one target at a time.")
    rows = replace(reading.rows, values=columns.to_numpy())
    rows = (
        combine(rows, reading.layout)
        if reading.layout.aggregate
        else rows.take(np.delete(np.arange(len(rows)), reading.strays))
    )
    keys = result.actuals.panel.keys
    if keys.shape[1] > reading.keys.shape[1]:  # the nodes of a hierarchy, which end with the series
        series = len(keys) - len(reading.keys) + rows.ids
    else:
        series = find_keys(reading.keys, keys)[rows.ids]
    given = pd.DataFrame(rows.values, pd.MultiIndex.from_arrays([series, rows.positions]), columns.columns)[series >= 0]
    found = given.reindex(pd.MultiIndex.from_frame(result.rows[["series", "position"]])).set_axis(result.rows.index)
    if blank := [name for name, column in found.items() if column.isna().all()]:
        raise DataError(f"compare names {listed(blank)}, which is blank in all the times tested: {result.extent}.")
    return found
