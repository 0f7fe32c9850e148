"""RNNImputer: checks, delegates and stores."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags

from tsrnn._data.encoding import describe
from tsrnn._data.history import History
from tsrnn._data.roles import Roles, as_list
from tsrnn._data.tables import Table, listed
from tsrnn._errors import DataError
from tsrnn._sequence.columns import as_fitted, grid_first, grid_later, settle_roles, with_features
from tsrnn._sequence.estimator import StepwiseEstimator
from tsrnn._sequence.imputer.cells import filled, fills_of, is_free_text, open_cells, with_switches_as_labels
from tsrnn._sequence.imputer.model import Imputer


class RNNImputer(OneToOneFeatureMixin, TransformerMixin, StepwiseEstimator):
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

    _kind, _model_class = "RNNImputer", Imputer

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
        hyperparameters, history = self._hyperparameters(), self._read(with_switches_as_labels(open_cells(X)))
        model = Imputer.train(history.panel, self._wanted(history), hyperparameters)
        return self._keep(model, history.recent(model.memory, 0))

    def transform(self, X: Any) -> Any:
        """A copy of `X`, of the same type, shape and order, with its blank cells filled.

        Dated rows that follow on from those of `fit` have those as their past. A column that had no value in `fit`
        is filled only where `X` gives it something to start from.
        """
        model, history = self._fitted(), self._history
        given = open_cells(X)
        table = as_fitted(given, history.layout, "RNNImputer")
        if table is not given and isinstance(X, pd.DataFrame) and not X.columns.equals(table.frame.columns):
            X = X.to_numpy()  # the fit had no names, so these would not match get_feature_names_out
        panel, rows = grid_later(table, history, model.memory)
        covariates = list(panel.schema.known)
        blank = np.zeros((len(table), len(covariates)), bool)
        for j in model.columns:
            blank[:, j] = table[covariates[j].name].isna()
        guesses = model.fill(panel, blank.any(axis=0), self._threads())[rows]
        return filled(X, table.frame.columns, fills_of(blank, guesses, covariates))

    def _read(self, table: Table) -> History:
        columns = settle_roles(table, Roles(self.time_col, self.id_col, freq=self.freq))
        texts = (name for name in columns.known if table[name].dtype.kind in "OU" and name not in self._named())
        free = {name for name in texts if is_free_text(table[name], describe(table[name], name))}
        columns = replace(columns, known=tuple(name for name in columns.known if name not in free))
        if lacking := [name for name in self._named() if name not in columns.known]:
            raise DataError(
                f"columns names {listed(lacking)}, but those that can be filled are {listed(columns.known, 20)}."
            )
        history = with_features(grid_first(table, columns, self.freq), table)
        if np.isnan(history.panel.known[:, self._wanted(history)]).all():
            raise DataError("There is no number or repeated label to learn from in the columns to fill.")
        return history

    def _named(self) -> list[Any]:
        return [] if self.columns is None else as_list(self.columns)

    def _wanted(self, history: History) -> list[int]:
        named = set(self._named())
        return [j for j, name in enumerate(history.layout.columns.known) if self.columns is None or name in named]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
