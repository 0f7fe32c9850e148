"""RNNImputer, the public estimator of missing values, and how its guesses go back into the user's table."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
lazy import narwhals as nw

from tsrnn._data.encoding import describe
from tsrnn._data.panel import Covariate
from tsrnn._data.reading import as_fitted, open_table
from tsrnn._data.roles import Roles, as_list
from tsrnn._data.tables import Table, library_of, listed
from tsrnn._errors import DataError
from tsrnn._sequence.estimator import SequenceEstimator
from tsrnn._sequence.imputation import ImputationModel
from tsrnn._sequence.reading import grid_first, grid_later, settle_roles

FEW_LABELS, DISTINCT_SHARE = 20, 0.9  # text with more labels than both, such as order numbers, cannot be guessed

Fills = dict[int, tuple[np.ndarray, np.ndarray]]  # by the place of a column, its blank rows and what goes in them


class RNNImputer(OneToOneFeatureMixin, TransformerMixin, SequenceEstimator):
    """Fill the holes in series from both sides, with a bidirectional network. No other cell changes.

    A number is guessed from the values around it, the seasons, the other columns and the other series. A blank in a
    categorical column gets the likeliest label. Guesses read later rows, so in a backtest the imputer belongs inside
    each fold: put it in the Pipeline.

    Parameters
    ----------
    columns : label or list, optional
        The columns to fill. By default all but the time, the ids, other dates, and text that hardly ever repeats.
    time_col : label or False, optional
        The column or index level with the times. By default it is found as in `RNNForecaster`. Without one, or with
        False, the rows are steps in the order given.
    id_col : label or list, optional
        The columns that tell series apart in a long table.
    freq : str or DateOffset, optional
        The frequency of the times. By default it is inferred.
    season_length : int, optional
        The steps in the main season. By default it follows from the frequency, or else from the values.
    bidirectional : bool, default True
        With False, a guess reads no later row of the table being transformed.
    cell : {"lstm", "gru", "rnn"}, default "lstm"
        The recurrent cell. "rnn" is Elman's, with tanh.
    hidden_size, n_layers, n_models, learning_rate, max_steps, random_state, n_jobs, verbose
        As in `RNNForecaster`, for each network: one for all numeric columns and one for each categorical column.

    Attributes
    ----------
    freq_, season_length_
        The values in use, whether set or chosen.
    history_ : DataFrame
        The training of the first network, as in `RNNForecaster`.
    n_features_in_ : int
        The number of columns in `X`.
    feature_names_in_ : ndarray
        Their names, if all are strings.

    Examples
    --------
    >>> from tsrnn import RNNImputer
    >>> sales = pd.Series([10.0, 12, 14, 13, 20, 30, 5] * 20, index=pd.date_range("2024-01-01", periods=140))
    >>> sales["2024-03-01":"2024-03-03"] = np.nan
    >>> RNNImputer().fit_transform(sales)["2024-03-01":"2024-03-03"].round().tolist()
    [20.0, 30.0, 5.0]
    """

    _kind = "RNNImputer"
    _model_class = ImputationModel

    def __init__(
        self,
        *,
        columns: Any = None,
        time_col: Any = None,
        id_col: Any = None,
        freq: Any = None,
        season_length: int | None = None,
        bidirectional: bool = True,
        cell: str = "lstm",
        hidden_size: int | None = None,
        n_layers: int = 1,
        n_models: int | None = None,
        learning_rate: float | None = None,
        max_steps: int | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.columns = columns
        self.time_col = time_col
        self.id_col = id_col
        self.freq = freq
        self.season_length = season_length
        self.bidirectional = bidirectional
        self.cell = cell
        self.hidden_size = hidden_size
        self.n_layers = n_layers
        self.n_models = n_models
        self.learning_rate = learning_rate
        self.max_steps = max_steps
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn by hiding runs of the values in `X` and guessing them. `y` is not read."""
        settings = self._hyperparameters()
        table = _with_booleans_as_labels(_open(X))
        named = [] if self.columns is None else as_list(self.columns)
        columns = settle_roles(table, Roles(self.time_col, self.id_col, freq=self.freq))
        known = tuple(name for name in columns.known if name in named or not _is_free_text(table[name]))
        if lacking := [name for name in named if name not in known]:
            raise DataError(f"columns names {listed(lacking)}, but those that can be filled are {listed(known, 20)}.")
        history = grid_first(table, replace(columns, known=known), self.freq)
        wanted = [j for j, name in enumerate(known) if self.columns is None or name in named]
        if np.isnan(history.panel.known[:, wanted]).all():
            raise DataError("There is no number or repeated label to learn from in the columns to fill.")
        model = ImputationModel.train(history.panel, wanted, settings)
        return self._keep(model, history.recent(model.memory, 0))

    def transform(self, X: Any) -> Any:
        """A copy of `X`, of the same type, shape and order, with its blank cells filled.

        Dated rows that follow on from those of `fit` have those as their past. A column that had no value in `fit`
        is filled only where `X` gives it something to start from.
        """
        model = self._fitted()
        given = _open(X)
        table = as_fitted(given, self._history.layout, "RNNImputer")
        if table is not given and isinstance(X, pd.DataFrame) and not X.columns.equals(table.frame.columns):
            X = X.to_numpy()  # the fit had no names, so these would not match get_feature_names_out
        panel, rows = grid_later(table, self._history, model.memory)
        blank = np.zeros((len(table), len(panel.schema.known)), bool)
        for j in (*model.numeric, *model.labels):
            blank[:, j] = table[panel.schema.known[j].name].isna()
        guesses = model.fill(panel, blank.any(axis=0), self._threads())[rows]
        return _filled(X, _fills(np.where(blank, guesses, np.nan), panel.schema.known, table.frame.columns))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _open(X: Any) -> Table:
    table = open_table(_unmasked(X), None)
    if table.frame.columns.has_duplicates:
        twice = table.frame.columns[table.frame.columns.duplicated()][0]
        raise DataError(f"Several columns are called {twice!r}. Rename or drop all but one.")
    return table


def _with_booleans_as_labels(table: Table) -> Table:
    """Nothing between True and False can be filled in."""
    names = [name for name, each in table.frame.items() if each.dtype.kind in "bO" and infer_dtype(each) == "boolean"]
    return replace(table, frame=table.frame.astype(dict.fromkeys(names, "category"))) if names else table


def _is_free_text(column: pd.Series) -> bool:
    count = len(describe(column, column.name).categories or ()) if column.dtype.kind in "OU" else 0
    return count > max(FEW_LABELS, DISTINCT_SHARE * column.count())


def _fills(guesses: np.ndarray, covariates: tuple[Covariate, ...], names: pd.Index) -> Fills:
    """From `guesses` (rows, covariates), which are NaN in the cells to leave alone. `names` are the table's columns."""
    places = names.get_indexer(pd.Index([each.name for each in covariates], tupleize_cols=False))
    fills = {}
    for j in np.flatnonzero(~np.isnan(guesses).all(axis=0)):
        rows = np.flatnonzero(~np.isnan(guesses[:, j]))
        values = guesses[rows, j]
        if (labels := covariates[j].categories) is not None:
            values = pd.Index(labels, dtype=object, tupleize_cols=False).to_numpy()[values.astype(np.int64)]
        fills[int(places[j])] = rows, values
    return fills


def _filled(X: Any, fills: Fills) -> Any:
    """A copy of X, of its own type, in which no other cell has been touched."""
    if library_of(X) != "pandas":
        return _filled_native(X, fills)
    if isinstance(X, pd.Series):
        return _filled_column(X, *fills[0]) if fills else X.copy()
    if isinstance(X, pd.DataFrame | dict):
        frame = pd.DataFrame(X)
        columns = [each for _, each in frame.reset_index(drop=True).items()]
        for at, fill in fills.items():
            columns[at] = _filled_column(columns[at], *fill)
        return pd.concat(columns, axis=1).set_axis(frame.index).set_axis(frame.columns, axis=1)
    is_list = isinstance(X, list | tuple)
    array = np.array(_unmasked(X), dtype=object if is_list else None)
    for at, (rows, values) in fills.items():
        array.reshape(len(array), -1)[rows, at] = values
    is_numeric = is_list and infer_dtype(array.ravel()) in ("floating", "integer", "mixed-integer-float")
    return array.astype(float) if is_numeric else array


def _unmasked(X: Any) -> Any:
    return np.ma.filled(X.astype(float), np.nan) if isinstance(X, np.ma.MaskedArray) else X


def _filled_column(column: pd.Series, rows: np.ndarray, values: np.ndarray) -> pd.Series:
    if isinstance(column.dtype, pd.SparseDtype):
        return _filled_column(column.sparse.to_dense(), rows, values).astype(column.dtype)
    result = column.copy()
    if isinstance(column.dtype, pd.CategoricalDtype):
        result = result.cat.add_categories(pd.Index(values).unique().difference(column.cat.categories, sort=False))
    elif values.dtype == object:
        result = result.astype(object) if column.dtype.kind == "f" and isinstance(values[0], str | bool) else result
    elif column.dtype.kind in "iu":
        limits = np.iinfo(getattr(column.dtype, "numpy_dtype", column.dtype))
        values = values.round().clip(limits.min, limits.max)
    elif column.dtype.kind != "f":
        result = result.astype(object)
    result.iloc[rows] = pd.Series(values).astype(result.dtype).array
    return result


def _filled_native(X: Any, fills: Fills) -> Any:
    native = nw.from_native(X, allow_series=True)
    frame: Any = native.to_frame() if isinstance(native, nw.Series) else native.lazy().collect()
    for at, (rows, values) in fills.items():
        column = frame[:, at]
        values = values.round().astype(np.int64) if column.dtype.is_integer() else values
        spread = np.zeros(len(frame), np.int64)  # 0 takes the null
        spread[rows] = np.arange(1, len(rows) + 1)
        new = nw.new_series(column.name, [None, *values.tolist()], backend=frame.implementation)[spread]
        if column.dtype != nw.Unknown:
            new = column.zip_with(new.is_null(), new.cast(column.dtype))
        frame = frame.with_columns(new)
    return (frame[:, 0] if isinstance(native, nw.Series) else frame).to_native()
