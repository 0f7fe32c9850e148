"""What a fit learns about the form of the user's tables, to read later ones and to write results."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tsrnn._data.cells import describe, number_block
from tsrnn._data.clock import Clock
from tsrnn._data.roles import KEEP_COLUMNS, Columns, Names, find_time
from tsrnn._data.schema import Covariate, Schema
from tsrnn._data.tables import Table, listed
from tsrnn._errors import DataError, Remedy


@dataclass(frozen=True, eq=False)
class Layout:
    columns: Columns
    schema: Schema
    clock: Clock
    features: Names  # the columns of X, in order
    aggregate: str | None
    zeros: bool  # whether an absent row is a zero
    library: str
    days: Names  # see Table

    @property
    def width(self) -> int:
        """How many series each id has."""
        return len(self.columns.targets)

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


def make_schema(table: Table, columns: Columns, values: np.ndarray) -> Schema:
    """Categories come from the rows that have a target: about any other, a model can learn nothing."""
    blank = np.isnan(values).all(axis=1) if columns.known or columns.past else np.False_

    def seen(name: Hashable) -> Covariate:
        return describe(table[name][~blank] if blank.any() else table[name], name)

    static = tuple(describe(table[name], name, codes=True) for name in columns.static)
    known, past = tuple(map(seen, columns.known)), tuple(map(seen, columns.past))
    return Schema.of(columns.ids, columns.targets, known, past, static)


def read_values(table: Table, targets: Names) -> np.ndarray:
    """The targets as (rows, targets), from y if there is one."""
    source = table.frame if table.y is None else table.y
    if table.y is not None and set(source.columns) != set(targets):
        if source.shape[1] != len(targets):
            raise DataError(f"y has {source.shape[1]} columns, but the model forecasts {listed(targets)}.")
        return number_block(source, targets)
    if not all(name in source.columns for name in targets):
        require(table, targets, "The data")
        return number_block(pd.DataFrame(dict(enumerate(table[name] for name in targets))), targets)
    chosen = source[list(targets)]
    if chosen.shape[1] > len(targets):
        twice = chosen.columns[chosen.columns.duplicated()].unique()
        raise DataError(f"Several columns are called {listed(twice)}. Rename or drop all but one.")
    return number_block(chosen, targets)


def require(table: Table, names: Names, subject: str, remedy: str | Remedy = "") -> None:
    if lacking := [name for name in names if name not in table]:
        remedy = KEEP_COLUMNS if table.bare else remedy or "Pass the columns that the model was fitted on."
        raise DataError(f"{subject} lacks the column{'s' * (len(lacking) > 1)} {listed(lacking, 20)}.", remedy)
