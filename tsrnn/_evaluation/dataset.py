"""The user's data, read once so that it can be cut at any time."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from tsrnn._data.clock import Clock
from tsrnn._data.gridding import make_history
from tsrnn._data.history import History, Reading
from tsrnn._data.panel import Panel
from tsrnn._data.reading import read_first
from tsrnn._data.roles import Roles, as_list
from tsrnn._data.tables import Table, is_dask, library_of, read_input, to_library, to_pandas
from tsrnn._errors import DataError
from tsrnn._evaluation.estimators import PanelForecaster, answers_of, roles_of

_RESERVED = ("forecast", "mean", "cutoff", "actual", "seasonal_naive")


@dataclass(frozen=True, eq=False)
class Actuals:
    """The actual values, and how the user writes ids and times."""

    panel: Panel
    clock: Clock
    time_column: Hashable
    library: str
    days: tuple[Hashable, ...]  # the columns that `library` holds as plain dates
    static: pd.DataFrame = field(default_factory=pd.DataFrame)  # the static covariates of each series, as given

    def native(self, frame: pd.DataFrame) -> Any:
        """`frame` in the library that the data came in."""
        if self.library != "pandas":  # Polars and Arrow take only None for a blank id, as of a sum
            blank = [name for name in self.panel.keys if name in frame and self.panel.keys[name].hasnans]
            frame = frame.assign(
                **{name: frame[name].astype(object).where(frame[name].notna(), None) for name in blank}
            )
        return to_library(frame, self.library, [*self.days, *(["cutoff"] if self.time_column in self.days else [])])


@dataclass(frozen=True, eq=False)
class Dataset:
    """X and y as given, with the grid position of each row."""

    X: Any
    y: Any
    table: Table
    positions: np.ndarray
    timed: bool  # if not, positions are row numbers
    unknown_ahead: tuple[Hashable, ...]  # the columns of X that hold targets and past covariates
    reading: Reading

    def between(self, after: float, until: float) -> np.ndarray:
        """The numbers of the rows after one position, up to and including another."""
        return np.flatnonzero((self.positions > after) & (self.positions <= until))

    def take(self, rows: np.ndarray) -> tuple[Any, Any]:
        return take(self.X, rows), take(self.y, rows)

    def ahead(self, rows: np.ndarray, cutoff: int) -> Any:
        """Later rows of X as they were known at the cutoff."""
        return self.with_latest_values(take(self.X, rows), cutoff)

    def with_latest_values(self, later: Any, cutoff: int) -> Any:
        """Give each column that is not known ahead its latest value, for transformers that expect it and refuse NaN."""
        if not self.unknown_ahead or self.table.bare or len(later.shape) == 1:
            return later
        rows = self.between(-np.inf, cutoff)
        past = self.table.frame[list(self.unknown_ahead)].iloc[rows[np.argsort(self.positions[rows], kind="stable")]]
        frame, latest = to_pandas(later).copy(), past.ffill().iloc[np.full(len(later), -1)]
        for name, column in latest.items():
            frame[name] = column.array
        columns = [name for name in self.table.frame.columns if name in frame.columns]
        return to_library(frame[columns], library_of(later), self.table.days)


def read_dataset(estimator: Any, X: Any, y: Any) -> tuple[Actuals, Dataset]:
    """Read X and y as `estimator` would."""
    if is_dask(X):
        raise DataError("A backtest needs its data in memory. Choose some of the series and call compute() on them.")
    X, y = (_indexable(part) for part in (X, y))
    table = read_input(X, y, flat=y is None)
    roles = roles_of(estimator, table)
    # Behind a transformer, or in another library's model, the columns of X may serve any purpose.
    bare = replace(roles, future_covariates=[], past_covariates=None, static_covariates=None)
    reading = read_first(X, y, roles if isinstance(estimator, PanelForecaster) else bare)
    history = make_history(reading, ask_about_gaps=roles.gaps == "auto")
    columns, clock = history.layout.columns, history.layout.clock
    if clash := [name for name in (columns.time, *columns.ids) if name in _RESERVED]:
        raise DataError(f"A backtest has a column {clash[0]!r} of its own. Rename that time or id column.")
    past = [] if roles.past_covariates is None else as_list(roles.past_covariates)
    targets = [name for at, name in enumerate(columns.targets) if _holds_target(table, name, at)]
    unknown = tuple(name for name in (*targets, *past) if name in table.frame.columns)
    actuals = Actuals(
        history.observed, clock, columns.time_label, table.library, table.days, _static(reading, history, roles)
    )
    return actuals, Dataset(X, y, table, reading.rows.positions, columns.time is not None, unknown, reading)


def fitted_actuals(estimator: Any) -> Actuals:
    """The history that a fitted model holds."""
    history = answers_of(estimator).history
    if history.sampled:
        raise DataError("This model holds only a sample of a Dask frame. For this, fit it on data in memory.")
    return Actuals(history.observed, history.layout.clock, history.layout.columns.time_label, "pandas", ())


def take(data: Any, rows: np.ndarray) -> Any:
    if data is None:
        return None
    if library_of(data) == "pyarrow":
        return data.take(rows)
    return data.iloc[rows] if hasattr(data, "iloc") else data[rows]


def _static(reading: Reading, history: History, roles: Roles) -> pd.DataFrame:
    names = [] if roles.static_covariates is None else as_list(roles.static_covariates)
    columns = {name: reading.table[name].array for name in names if name in reading.table}
    if not columns:
        return pd.DataFrame()
    return pd.DataFrame(columns).groupby(reading.rows.ids).first().take(history.series // history.layout.width)


def _holds_target(table: Table, name: Hashable, at: int) -> bool:
    """Beside a y, a column of the target's name is taken for the target only if it has the same values."""
    if table.y is None or name not in table.frame.columns:
        return table.y is None
    in_X, in_y = (column.reset_index(drop=True).astype(object) for column in (table[name], table.y.iloc[:, at]))
    return in_X.equals(in_y)


def _indexable(data: Any) -> Any:
    if isinstance(data, dict):
        return pd.DataFrame(data)
    if isinstance(data, list | tuple | range):
        return np.array(data, dtype=object)
    if hasattr(data, "tocsr"):
        return data.tocsr()
    return data.collect() if library_of(data) == "polars" and hasattr(data, "collect") else data
