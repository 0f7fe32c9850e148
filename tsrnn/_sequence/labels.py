"""Finds the labels in whatever the user passes, and puts them on the grid as the first past covariate."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_list_like
from sklearn.utils import column_or_1d

from tsrnn._data.history import History, Layout
from tsrnn._data.panel import Panel
from tsrnn._data.reading import as_fitted
from tsrnn._data.roles import Roles, absent
from tsrnn._data.tables import Table, listed, read_input, to_pandas
from tsrnn._errors import DataError
from tsrnn._sequence.reading import grid_first, grid_later, settle_roles

MAX_CLASSES = 5_000  # each costs a row of weights, and a probability in every row predicted
LABEL, SEQUENCE = "label", "sequence"  # the columns of plain sequences
_NUMBER = "(sequence)"  # stands in for the ids of a model that is asked about plain sequences
_Y = "(y)"  # labels that came apart from X


def read_labelled(X: Any, y: Any, roles: Roles) -> History:
    """The history of a fit. Beside labels inside a table, only the covariates that are named are read."""
    X = X if y is not None else _as_lists(X)
    table = _open_labels(X, y)
    name = _Y if y is not None else _label_column(table, roles)
    labels = _checked_labels(table[name] if y is None else _labels_of_y(table), name)
    if y is None:
        plain = roles.id_col is None and _is_plain(X) and SEQUENCE in table
        named = [] if roles.future_covariates is None else roles.future_covariates
        roles = replace(roles, future_covariates=named, id_col=SEQUENCE if plain else roles.id_col)
    copies = [name] if table.y is None else [table.y.columns[0], roles.target_col]  # they would give the answer away
    rest = replace(table, frame=table.frame.drop(columns=[each for each in copies if each in table.frame.columns]))
    columns = settle_roles(rest, roles)
    history = grid_first(_with_column(rest, name, labels), replace(columns, past=(name, *columns.past)), roles.freq)
    return replace(history, layout=replace(history.layout, features=tuple(table.frame.columns)))


def read_asked(X: Any, y: Any, fitted: History, memory: int) -> tuple[Panel, np.ndarray]:
    """Rows without labels follow on from the history, and their past covariates are not read."""
    table = _asked_table(X, y, fitted.layout)
    past = fitted.layout.columns.past
    if past[0] in table:
        return grid_later(table, _for_plain_sequences(fitted) if _NUMBER in table else fitted, memory)
    unread = [name for name in past if name in table.frame.columns]
    return grid_later(replace(table, frame=table.frame.drop(columns=unread)), fitted, memory, continues=True)


def labels_given(X: Any, y: Any, layout: Layout) -> pd.Series:
    table = _asked_table(X, y, layout)
    name = layout.columns.past[0]
    if name not in table:
        raise DataError("There are no labels to score against. Pass y, or a table that holds them.")
    return table[name]


def as_pair(history: Any) -> tuple[Any, Any]:
    """X and y. Any other tuple is a sequence of labels."""
    is_pair = isinstance(history, tuple) and len(history) == 2 and isinstance(history[0], pd.DataFrame | np.ndarray)
    return history if is_pair else (history, None)


def _asked_table(X: Any, y: Any, layout: Layout) -> Table:
    """With the labels, if there are any, under the name that they had in the fit."""
    name = layout.columns.past[0]
    has_features = name == _Y and bool(layout.features)  # then an array holds those, not labels
    if y is None and not has_features and _is_plain(X := _as_lists(X)):
        table = _open_labels(X, None)
        numbers = table.frame.get(SEQUENCE, pd.Series(np.zeros(len(table), np.int64)))
        return _with_column(_with_column(table, name, table.frame[LABEL]), _NUMBER, numbers)
    table = _open_labels(X, y, flat=False)
    if y is None and isinstance(to_pandas(X), pd.Series) and table.frame.columns[0] not in layout.features:
        return _with_column(table, name, table.frame.iloc[:, 0])
    table = as_fitted(table, layout, "RNNClassifier") if name == _Y or table.bare else table
    return table if y is None else _with_column(table, name, _labels_of_y(table))


def _as_lists(X: Any) -> Any:
    """A Series of lists, or an array of several columns, has a sequence in each row."""
    if isinstance(X, int):
        raise DataError(f"Expected labels or a table, not {X}. For the next {X} labels, call sample({X}).")
    if isinstance(X, np.ndarray) and X.ndim == 2:
        return X[:, 0] if X.shape[1] == 1 else list(X)
    return list(X) if isinstance(X, range) or (isinstance(X, pd.Series) and len(X) and is_list_like(X.iloc[0])) else X


def _is_plain(X: Any) -> bool:
    return isinstance(X, str | list | tuple | pd.Categorical) or (isinstance(X, np.ndarray) and X.ndim == 1)


def _open_labels(X: Any, y: Any, flat: bool = True) -> Table:
    """Without y, a string, a list or a flat array is one sequence, and a list of lists is several."""
    table = read_input(_sequences(X) if y is None and flat and _is_plain(X) else X, None if y is None else _as_y(y))
    if not len(table):
        raise DataError("The data has no rows. Pass at least one label.")
    return table


def _as_y(y: Any) -> Any:
    if isinstance(y, str) or (isinstance(y, list | tuple) and not any(map(is_list_like, y[:1]))):
        return pd.Series(list(y))  # NumPy would turn a blank beside text into "nan"
    y = to_pandas(y)
    return y if isinstance(y, pd.Series | pd.DataFrame) else column_or_1d(np.asarray(y), warn=True)


def _sequences(X: Any) -> pd.DataFrame:
    if isinstance(X, str) or not len(X) or not is_list_like(X[0]):
        return pd.DataFrame({LABEL: pd.Series(list(X) if isinstance(X, str) else X)})
    if not all(map(is_list_like, X)):
        raise DataError("The list holds both labels and sequences. Pass a list of labels, or a list of such lists.")
    if 0 in (lengths := [len(sequence) for sequence in X]):
        raise DataError(f"Sequence {lengths.index(0)} is empty. Leave it out, or give it a blank label: [None].")
    numbers = np.repeat(np.arange(len(X)), lengths)
    return pd.DataFrame({SEQUENCE: numbers, LABEL: pd.Series([label for sequence in X for label in sequence])})


def _for_plain_sequences(fitted: History) -> History:
    """The history, ready to read sequences that are numbered in place of its own ids."""
    layout = replace(fitted.layout, columns=replace(fitted.layout.columns, ids=(_NUMBER,)))
    return replace(fitted, layout=layout, keys=pd.DataFrame({_NUMBER: [-1]}))


def _with_column(table: Table, name: Hashable, column: pd.Series) -> Table:
    frame = table.frame.copy(deep=False)
    frame[name] = column.array
    return replace(table, frame=frame)


def _labels_of_y(table: Table) -> pd.Series:
    assert table.y is not None
    if table.y.shape[1] > 1:
        raise DataError(f"y has {table.y.shape[1]} columns. Pass one column of labels.")
    return table.y.iloc[:, 0]


def _label_column(table: Table, roles: Roles) -> Hashable:
    if roles.target_col is not None:
        if is_list_like(roles.target_col) or roles.target_col not in table:
            raise absent(table, [roles.target_col], "target_col")
        return roles.target_col
    if table.frame.shape[1] == 1 or tuple(table.frame.columns) == (SEQUENCE, LABEL):
        return table.frame.columns[-1]
    named = settle_roles(table, replace(roles, future_covariates=roles.future_covariates or [])).known
    free = [name for name in settle_roles(table, replace(roles, future_covariates=None)).known if name not in named]
    text = [name for name in free if table[name].dtype.kind not in "iuf"]
    found = ["y"] if "y" in free else text or free
    if len(found) != 1:
        raise DataError(
            f"Say which of the columns {listed(found or table.frame.columns)} holds the labels: target_col."
        )
    return found[0]


def _checked_labels(labels: pd.Series, name: Hashable) -> pd.Series:
    """As a categorical, so that whole numbers and booleans are labels too."""
    where = "y" if name == _Y else f"column {name!r}"
    if infer_dtype(labels) in ("floating", "mixed-integer-float", "complex"):
        values = labels.dropna().to_numpy()
        if values.dtype.kind == "c" or not np.isfinite(values.astype(float)).all() or (values % 1 != 0).any():
            raise DataError(
                f"Unknown label type: {where} holds continuous values. Forecast numbers with RNNForecaster, or cut "
                "them into classes with pandas.cut."
            )
    if not (count := labels.nunique()):
        raise DataError(f"There are no labels to learn from: {where} is blank (NaN) in every row.")
    if count > MAX_CLASSES:
        raise DataError(
            f"There are {count:,} different labels in {where}, past the limit of {MAX_CLASSES:,}. Merge the rare ones."
        )
    return labels.astype("category")
