"""RNNForecaster: checks, delegates and stores."""

import os
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags
lazy from sklearn.metrics import r2_score

from tsrnn._data.encoding import read_values
from tsrnn._data.frames import for_user, future_frame
from tsrnn._data.history import History
from tsrnn._data.panel import Panel
from tsrnn._data.reading import as_fitted, read_history, read_other, updated
from tsrnn._data.tables import Table, is_dask, read_input
from tsrnn._engine.hyperparameters import Hyperparameters
from tsrnn._errors import DataError
from tsrnn._fitted import refuse_scorer_without_y, require_fitted, restore_saved, save_fitted, swap_fitted
from tsrnn._forecast.answers import Answers
from tsrnn._forecast.fitting import train
from tsrnn._forecast.model import Model
from tsrnn._forecast.notes import request_notes
from tsrnn._forecast.parameters import ForecasterParameters, fitted_attributes
from tsrnn._forecast.planning import PlanningMethods
from tsrnn._forecast.renamed_holidays import holidays_to_json, with_holidays_tied
from tsrnn._forecast.state import model_from_state, model_to_state
from tsrnn._io.archive import Arrays, prefixed, under
from tsrnn._planning.dependence import Dependence
from tsrnn._planning.estimation import Deferred
from tsrnn._planning.forecaster import Forecaster, check_cap
from tsrnn._planning.point import with_point
lazy from tsrnn._dask import fit_sample


class RNNForecaster(RegressorMixin, PlanningMethods, ForecasterParameters):
    """Forecast one series or many with a recurrent network. Every parameter has a default that works.

    `fit(frame)` finds the target inside the frame and uses only the columns named. `fit(X, y)` has scikit-learn's
    meaning: each column of `X` other than the time and the ids is a covariate known ahead.

    Parameters
    ----------
    horizon : int, optional
        The steps to train for and to forecast. By default a usual span for the frequency, such as 28 days or
        12 months.
    freq : str or DateOffset, optional
        A pandas frequency such as "D", "W-MON" or "MS". By default it is inferred; one that contradicts the times
        is refused. With `aggregate`, the periods to gather rows into.
    season_length : int, optional
        The steps in the main season. By default it follows from the frequency and the data.
    country : str, optional
        Whose public holidays to learn: an ISO code such as "US", or a subdivision such as "AU-VIC".
    events : DataFrame, optional
        Your own events, past and future, in the columns `event` and `date`. Id columns limit a row to those series.
    point : {"auto", "median", "mean"}, default "auto"
        What the `forecast` column and `predict` give. Medians have the least absolute error; means add up. "auto" is
        the mean where medians would fall well short of the total, as for slow movers; `point_` shows the choice.
    non_negative : "auto" or bool, default "auto"
        Whether forecasts and bounds stop at zero. "auto" stops them for a series with no negative value in the
        history that the model reads, its last `memory_` steps.
    cap : float or label, optional
        The highest possible value, such as 100 for occupancy, or the static covariate that holds each series' own.
        Forecasts, bounds and paths stay under it.
    time_col : label, optional
        The column or index level with the times: dates, periods, date strings or step numbers. By default `ds`, a
        date index, or the only date column.
    id_col : label or list, optional
        The columns that tell series apart. By default `unique_id`, or the other levels of a MultiIndex with dates.
    target_col : label or list, optional
        The columns to forecast. By default `y`, or the only numeric column.
    future_covariates : label or list, optional
        Numeric or categorical columns that are known ahead, such as a planned price. In `fit(X, y)` the default is
        every column without another role.
    past_covariates : label or list, optional
        Columns known only up to the present, such as the number of visitors. Their future values are never read.
    static_covariates : label or list, optional
        Columns with one value for each series, such as a store's region.
    aggregate : {None, "sum", "mean"}, default None
        How to combine the rows of one period of `freq`, or of one time if there is no `freq`. An unfinished last
        period is not learnt from; what is booked in it counts towards its forecast. With None, repeated
        times are refused.
    gaps : {"auto", "missing", "zero"}, default "auto"
        What an absent row means. "auto" is zero under `aggregate="sum"` and missing otherwise, but refuses counts
        that have many absent rows and never a zero.
    missing_values : "auto", number, list or None, default "auto"
        Codes such as -999 that stand for a blank in the targets and in numeric covariates. "auto" takes none, but
        refuses a likely code that lies far from all other values. With None, every number is a value.
    lookback : int, optional
        The past steps that the network reads. By default it follows from the season.
    patch_size : int, optional
        The steps that make one recurrent step. With 1 the network steps over single points.
    scaling : {"auto", "window", "standard", "minmax", "robust", None}, default "auto"
        How values are centred and scaled: by each window's own history; by the series' mean and deviation, range,
        or median and quartiles; or not at all.
    baseline : {"auto", None}, default "auto"
        Whether the network corrects a seasonal, exponentially smoothed forecast, or forecasts alone.
    cell : {"lstm", "gru", "rnn"}, default "lstm"
        The recurrent cell. "rnn" is Elman's.
    activation : {"tanh", "sigmoid", "relu"}, default "tanh"
        The activation of `cell="rnn"`.
    hidden_size : int, optional
        The size of the recurrent state. By default 32.
    n_layers : int, default 1
        The number of stacked recurrent layers.
    bidirectional : bool, default False
        Whether the lookback is also read backwards. No direction reads a future target.
    dropout : float, optional
        The share of units dropped in training, from 0 to below 1. By default some, for long or many series.
    head : {"auto", "linear"}, default "auto"
        "auto" gives each step of the horizon its own lags and covariates. "linear" is V s, of the last state alone.
    n_models : int, optional
        The number of networks whose forecasts are averaged. By default 2.
    loss : {"quantile", "squared", "absolute"}, default "quantile"
        What training minimises.
    optimizer : {"adam", "sgd"}, default "adam"
        AdamW, or gradient descent.
    momentum : float, default 0.0
        The momentum of `optimizer="sgd"`.
    learning_rate : float, optional
        The peak of the learning rate's schedule.
    weight_decay : float, optional
        The pull of the weights towards zero.
    batch_size : int, optional
        The windows in one training step.
    max_steps : int, optional
        The most training steps. With 0 the baseline forecasts alone. By default it follows from the data.
    epochs : int, optional
        Passes over all windows, in place of `max_steps`.
    early_stopping : bool, default True
        Whether the latest part of the history decides when to stop. The final model still learns from it.
    clip_norm : float or None, default 1.0
        The largest norm of a gradient. None turns clipping off.
    bptt_steps : int, optional
        How many recurrent steps the gradient goes back. None, which `bptt_steps_` then shows too, means all of them;
        or 4 in fine-tuning the default network, unless it reads covariates that vary in time.
    stateful : bool, default False
        Whether each series is consumed in order, in chunks of `bptt_steps`, with the state carried over.
    warm_start : bool, default False
        Whether `fit` goes on from the fitted weights. The data must have the same columns, and replaces the history.
    random_state : int, RandomState or None, default 0
        With an int, the same call gives the same forecast at any `n_jobs`.
    n_jobs : int, optional
        The number of threads. By default all cores that the process may use, or its share in a parallel search.
    verbose : bool, default False
        Whether to show a progress bar.

    Attributes
    ----------
    horizon_, freq_, season_length_, lookback_, patch_size_, hidden_size_, n_models_, batch_size_, max_steps_
        The values in use, whether set or chosen. So too for every other setting left to the model.
    memory_ : int
        The most steps of a series' history that a forecast reads.
    time_col_, id_col_, target_col_
        The columns in those roles; a list where there are several. Undated rows are numbered in a column `step`.
    data_notes_ : list of str
        What was found in the data and done about it, and where the latest forecast has little to go on.
    history_ : DataFrame
        By training step: the training and validation loss, the gradient's norm, and how often it was clipped.
    n_features_in_ : int
        The number of columns in `X`.
    feature_names_in_ : ndarray
        Their names, if all are strings.

    Examples
    --------
    >>> from tsrnn import RNNForecaster
    >>> from tsrnn.datasets import load_bike_rentals
    >>> model = RNNForecaster(horizon=14, target_col="rentals").fit(load_bike_rentals())
    >>> model.forecast().columns.tolist()
    ['date', 'forecast', 'mean', 'lower_80', 'upper_80', 'lower_95', 'upper_95']
    """

    model_: Model
    horizon_: int
    _history: History
    _dependence: Deferred
    _plain: bool
    _lasting_notes: tuple[str, ...]

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from the data, and keep it as the history to forecast from.

        A fit that fails or is interrupted leaves the previous model whole.

        Parameters
        ----------
        X : DataFrame, Series, index or array
            From pandas, Polars or Dask. Trailing rows with a blank target that carry covariates known ahead are
            the future.
        y : Series, DataFrame or array, optional
            The targets, if they are not inside `X`. Where `X` has no dates, they are taken from the index of `y`.
        sample_weight : array, optional
            For each row, how much an error on it counts in training. With 0, its target is taken as blank.
        """
        refuse_scorer_without_y()
        lazy = X if is_dask(X) else None
        if lazy is not None:
            if y is not None or sample_weight is not None:
                raise DataError("A Dask frame takes neither y nor sample_weight. Name its target with target_col.")
            X = fit_sample(lazy, self._roles(), self.random_state)
        warm = self.warm_start and hasattr(self, "model_")
        history = read_history(X, y, self._roles(), sample_weight, self._history.layout if warm else None)
        model = train(history.observed, self._hyperparameters(history.layout), self.model_ if warm else None)
        history = replace(history, sampled=lazy is not None).without_lapsed(model.memory)
        return self._keep(with_point(Forecaster(model, history, self.n_jobs)), history, lazy=lazy)

    def forecast(
        self,
        horizon: int | None = None,
        *,
        future: Any = None,
        history: Any = None,
        level: Any = (80, 95),
        quantiles: Any = None,
        like: Any = None,
    ) -> Any:
        """Forecast each series from its last row on.

        Parameters
        ----------
        horizon : int, optional
            The steps to forecast, which may be more than the model was trained for.
        future : DataFrame, optional
            The covariates known ahead, for the rows of `future_frame`. Empty cells are taken as unknown. An id column
            that is left out means the same plan for all of its values.
        history : DataFrame, Series or (X, y), optional
            Series to forecast in place of the stored ones, seen in training or not.
        level : float or sequence of floats, default (80, 95)
            The intervals, in percent.
        quantiles : sequence of floats, optional
            Further columns: 0.95 gives `q_95`. Quantiles and bounds of counts are whole numbers.
        like : dict, optional
            From the id of a series with little or no history to that of one that it is like, or a list of them. With
            several id columns, use tuples, or the labels of one column for all series that have them.

        Returns
        -------
        DataFrame
            The id and time columns, `target` if there are several, `forecast`, `mean`, `lower_L` and `upper_L`
            for each level, and any `q_*`. It is of the library that the data came in.
        """
        history = vars(self).get("_lazy_history") if history is None else history
        if is_dask(history):
            if like is not None:
                raise DataError("like needs its series in memory. Pass them, computed, as forecast(history=...).")
            return self._answers().forecast_partitions(history, horizon, future, level, quantiles)
        answers = self._whole("forecast()") if history is None else self._answers(history).suited()
        result = answers.forecast(horizon, future, level, quantiles, like)
        self.data_notes_ = self._notes(horizon, future, answers)
        return for_user(result, answers.history.layout)

    def predict(self, X: Any, quantiles: Any = None) -> np.ndarray:
        """Answer each row of `X`, in its order.

        A dated row after the history gets the forecast for its own lead time, and one inside it the fitted value
        from one step before. Undated rows continue from the end of the history.

        Parameters
        ----------
        X : DataFrame, index or array
            The ids, times and covariates known ahead. Targets and past covariates in it are not read.
        quantiles : sequence of floats, optional
            Quantiles to give in place of the point forecast, on a last axis.

        Returns
        -------
        ndarray of shape (rows,) or (rows, targets)
        """
        return self._answers().predict(self._table(X), quantiles)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The R² of `predict(X)` over the rows that have every target. Without `y`, the targets are inside `X`."""
        actual = read_values(self._table(X, y), self._history.layout.columns.targets)
        predicted = self.predict(X).reshape(actual.shape)
        seen = ~np.isnan(actual + predicted).any(axis=1)
        weights = None if sample_weight is None else np.asarray(sample_weight)[seen]
        return float(r2_score(actual[seen], predicted[seen], sample_weight=weights))

    def future_frame(self, horizon: int | None = None) -> Any:
        """The ids and times to be forecast. Add the covariates, and pass it to `forecast` as `future`."""
        if (lazy := vars(self).get("_lazy_history")) is not None:
            return self._answers().future_partitions(lazy, horizon)
        horizon = self._whole("future_frame").horizon(horizon)
        return for_user(future_frame(self._history, horizon), self._history.layout)

    def update(self, X: Any, y: Any = None, *, overlap: str = "auto") -> Self:
        """Add rows to the history without training. A repeated time replaces the old row; a new id starts a series.

        Under `aggregate`, `overlap` says what new rows do where they meet stored ones: "add" to them, or "replace"
        them. "auto" counts rows that are sent again once, and refuses those that would lose what is stored.
        """
        history = self._whole("update").history
        return self._keep(self.model_, updated(history, X, y, overlap), self._dependence)

    def explain(self, future: Any = None) -> Any:
        """The forecast, and its split into columns that add up to it.

        They are `baseline`, `history`, `calendar`, and one for each holiday, event and covariate; and `limits`, for
        what a `cap` or the amount booked changes. `future` is as in `forecast`.
        """
        result = self._whole("explain").explain(future)
        self.data_notes_ = self._notes(None, future)
        return for_user(result, self._history.layout)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file for `tsrnn.load`, whole or not at all. It holds each series' recent history."""
        model, history = self._answers().model, self._history
        parameters = self.get_params(deep=False) | {"events": self._events(history.layout)}
        model_meta, model_arrays = model_to_state(model)
        dependence_meta, dependence_arrays = self._dependence.get().to_state(history.panel)
        planning = {"dependence": dependence_meta, "plain": self._plain}
        meta = {"model": model_meta, "holidays": holidays_to_json(model, history.panel), "planning": planning}
        arrays = prefixed("model", model_arrays) | prefixed("dependence", dependence_arrays)
        recent = history.recent(model.memory, model.settings.horizon)
        save_fitted(path, "RNNForecaster", parameters, recent, meta, arrays)

    @property
    def panel_(self) -> Panel:
        """The history as the model learns from it."""
        return self._answers().history.observed

    @classmethod
    def _from_archive(cls, meta: dict[str, Any], arrays: Arrays) -> Self:
        estimator, history = restore_saved(cls, meta, arrays)
        model = model_from_state(meta["model"], under("model", arrays))
        model = with_holidays_tied(model, meta["holidays"], history.panel)
        first, n_jobs = history.series[:1], Hyperparameters(n_jobs=estimator.n_jobs).n_jobs
        model.forecast(history.panel, first, history.origins[first], 1, [], n_jobs=n_jobs)  # the two must fit together
        check_cap(estimator.cap, history.layout)
        planning, dependence = meta["planning"], None
        if planning["dependence"] is not None:
            dependence = Deferred(
                Dependence.from_state(planning["dependence"], under("dependence", arrays), history.panel)
            )
        return estimator._keep(model, history, dependence, plain=bool(planning["plain"]))

    def _only(self, running: np.ndarray) -> Self:
        """A copy that forecasts only some series. `running` is a mask over those of `panel_`."""
        narrowed, live = copy(self), self._history.live.copy()
        live[live] = running
        narrowed._history = replace(self._history, live=live)
        return narrowed

    def _answers(self, other: Any = None) -> Answers:
        require_fitted(self)
        model, history = self.model_, self._history
        if other is not None:
            X, y = other if isinstance(other, tuple) and len(other) == 2 else (other, None)
            history = read_other(X, y, history).without_lapsed(model.memory)
        check_cap(self.cap, history.layout)
        forecaster = Forecaster(model, history, self.n_jobs, self.cap, self._plain)
        return Answers(forecaster, self._dependence, self.random_state)

    def _notes(self, horizon: int | None, future: Any, answers: Answers | None = None) -> list[str]:
        """`data_notes_` as it stands after such a forecast."""
        answers = answers or self._answers()
        return [*self._lasting_notes, *request_notes(answers.model, answers.history, answers.horizon(horizon), future)]

    def _whole(self, call: str) -> Answers:
        answers = self._answers()
        if answers.history.sampled:
            raise DataError(
                f"{call} needs every series, and this model holds only a sample of the Dask frame that it was fitted "
                "on. Pass the data to forecast(history=...)."
            )
        return answers

    def _table(self, X: Any, y: Any = None) -> Table:
        layout, table = self._answers().history.layout, read_input(X, y)
        return as_fitted(table, layout, type(self).__name__) if layout.columns.known else layout.named(table)

    def _keep(
        self, model: Model, history: History, dependence: Deferred | None = None, lazy: Any = None, plain: bool = False
    ) -> Self:
        history = history.without_lapsed(model.memory)
        dependence = dependence or Deferred(Forecaster(model, history, self.n_jobs))
        private = {"_lazy_history": lazy, "_dependence": dependence, "_plain": plain}
        swap_fitted(self, model, history, fitted_attributes(model, history) | private)
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_lazy_history"}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.required, tags.target_tags.multi_output = False, True
        tags.regressor_tags.poor_score = True  # undated rows are the future, never the rows that were fitted
        return tags
