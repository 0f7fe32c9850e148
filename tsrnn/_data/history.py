"""What is kept of the user's tables: their layout, their rows, and the history that a model forecasts from."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from tsrnn._data.clock import Clock
from tsrnn._data.keys import name_series
from tsrnn._data.panel import Covariate, Panel, Schema, first_true
from tsrnn._data.roles import Columns, Names, find_time
from tsrnn._data.tables import Table
from tsrnn._errors import DataError

FROM_THE_START = np.iinfo(np.int64).min
PER_ROW = ("ids", "positions", "values", "known", "past", "weights")


@dataclass(frozen=True, eq=False)
class Layout:
    """The form of the fit's table, by which later tables are read and results are written."""

    columns: Columns
    schema: Schema
    clock: Clock
    features: Names  # the columns of X, in order
    aggregate: str | None
    zeros: bool  # whether an absent row is a zero
    library: str
    days: Names  # see Table
    codes: tuple[float, ...] | None = ()  # that stand for a blank; with None, a likely one is refused

    @property
    def width(self) -> int:
        return self.schema.width

    @property
    def static(self) -> tuple[Covariate, ...]:
        """The static covariates that are columns of the user's."""
        return self.schema.static[: len(self.columns.static)]

    def named(self, table: Table) -> Table:
        """`table` under the fitted column names, where either came without names."""
        count, features = table.frame.shape[1], self.features
        numbered = features == tuple(range(len(features)))
        if count == len(features) and (table.bare or (numbered and not any(name in table for name in features))):
            return replace(table, frame=table.frame.set_axis(pd.Index(features, tupleize_cols=False), axis=1))
        return table

    def time_column(self, table: Table) -> pd.Series | None:
        """The fitted time column, or else the only dates in the table."""
        if self.columns.time is None:
            return None
        if self.columns.time in table:
            return table[self.columns.time]
        name = find_time(table, None) if self.clock.calendar.dated else None
        return None if name is None else table[name]


@dataclass(frozen=True, eq=False)
class Rows:
    """R rows as numbers, in the order given and not yet on a grid."""

    ids: np.ndarray  # (R,) int64, the number of each row's id
    positions: np.ndarray  # (R,) int64
    values: np.ndarray  # (R, width)
    known: np.ndarray  # (R, known covariates)
    past: np.ndarray  # (R, past covariates)
    weights: np.ndarray | None = None  # (R,)

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def observed(self) -> np.ndarray:
        """Which rows have a target."""
        return ~np.isnan(self.values).all(axis=1)

    def take(self, chosen: np.ndarray) -> Rows:
        arrays = {name: array for name in PER_ROW if (array := getattr(self, name)) is not None}
        return replace(self, **{name: array[chosen] for name, array in arrays.items()})

    def followed_by(self, other: Rows) -> Rows:
        """Weights serve one fit only, and are dropped."""
        return Rows(*(np.concatenate([getattr(self, name), getattr(other, name)]) for name in PER_ROW[:-1]))


@dataclass(frozen=True, eq=False)
class Reading:
    """A table beside its rows as numbers."""

    table: Table
    layout: Layout
    keys: pd.DataFrame  # a row for each id
    times: pd.Index | None
    rows: Rows
    static: np.ndarray  # (ids, static covariates)
    strays: np.ndarray  # the numbers of the rows on closed days or hours


@dataclass(frozen=True, eq=False)
class Log:
    """Rows with their exact times."""

    rows: Rows
    ticks: np.ndarray  # (R,) int64 microseconds on the local clock
    slack: tuple[float, float] | None = None  # the most ticks by which a whole period's rows miss its start and end

    def take(self, chosen: np.ndarray) -> Log:
        return Log(self.rows.take(chosen), self.ticks[chosen], self.slack)


@dataclass(frozen=True, eq=False)
class History:
    """The rows that a model knows, and the point in each series from which it forecasts."""

    layout: Layout
    keys: pd.DataFrame  # a row for each id
    panel: Panel  # every row given, with any trailing rows that hold the future's covariates
    origins: np.ndarray  # (S,) int64, each series' first row of the future; the same for the series of one id
    live: np.ndarray  # (S,) bool, whether the series has a value to forecast from
    earliest: np.ndarray  # (S,) int64, the first position whose fitted value the kept rows suffice for
    notes: tuple[str, ...] = ()
    tail: Log | None = None  # under `aggregate`, the rows of the last periods as they were given
    sampled: bool = False  # whether these are only some series, drawn from a Dask frame

    @cached_property
    def series(self) -> np.ndarray:
        """The series that can be forecast."""
        return np.flatnonzero(self.live)

    @property
    def firsts(self) -> np.ndarray:
        """The grid position of each series' first step of the future."""
        return self.panel.starts + self.origins

    @property
    def live_ids(self) -> np.ndarray:
        return np.asarray(self.live.reshape(-1, self.layout.width).any(axis=1))

    @cached_property
    def observed(self) -> Panel:
        """What there is to learn from: each live series from its first value up to its origin."""
        panel = self.panel
        begin = np.minimum(first_true(~np.isnan(panel.values), panel), self.origins)
        if begin.any() or (self.origins < panel.lengths).any():
            panel = panel.sliced(begin, self.origins)
        return panel if self.live.all() else panel.select(self.series)

    @cached_property
    def static(self) -> pd.DataFrame:
        """The static covariates of each series, as the user wrote them."""
        described = zip(self.layout.static, self.panel.static.T, strict=False)
        columns = {each.name: _decoded(pd.Series(column), each) for each, column in described}
        return pd.DataFrame(columns, index=pd.RangeIndex(len(self.live)))

    def steps_for(self, horizon: int) -> int:
        """The steps to forecast, so that each series has `horizon` that are not holidays of a custom calendar."""
        return self.panel.calendar.steps_for(self.firsts[self.series], horizon)

    def without_lapsed(self, memory: int) -> History:
        """Leave out the series without a value in their last `memory` rows: a model would not know their level."""
        panel, series = self.panel, self.series
        if not np.isnan(panel.values[(panel.offsets[:-1] + self.origins - 1)[series]]).any():
            return self
        live = self.live & (
            first_true(~np.isnan(panel.values), panel, np.maximum(self.origins - memory, 0)) < self.origins
        )
        if not len(lapsed := np.flatnonzero(self.live & ~live)):
            return self
        fault = f"no value in the last {memory:,} steps, first the one{name_series(panel.keys, int(lapsed[0]))}"
        if not live.any():
            raise DataError(f"The target is blank in the last {memory:,} steps of every series. Drop those rows.")
        return replace(
            self, live=live, notes=(*self.notes, f"{len(lapsed):,} series cannot be forecast, having {fault}.")
        )

    def recent(self, memory: int, fitted: int) -> History:
        """Only the rows that forecasts read, and the fitted values of the last `fitted` steps."""
        begin = np.maximum(self.origins - memory - fitted, 0)
        panel = replace(self.panel, weights=None).sliced(begin, self.panel.lengths)
        earliest = np.maximum(self.earliest, np.where(begin > 0, panel.starts + memory, FROM_THE_START))
        return replace(self, panel=panel, origins=self.origins - begin, earliest=earliest)


def _decoded(column: pd.Series, covariate: Covariate) -> pd.Series:
    if covariate.categories is not None:
        return column.map(dict(enumerate(covariate.categories)))
    return column.astype(np.int64) if (column % 1 == 0).all() and column.abs().max() < 2**53 else column
