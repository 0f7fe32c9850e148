"""Forecast rows: the one form in which backtests, plots and reports hold any model's forecasts.

The columns are `forecast`, `mean` and any bounds, then `series` and `position` in the panel of the actual values.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tsrnn._data.frames import LEVELS
from tsrnn._data.keys import find_keys
from tsrnn._data.panel import TARGET, Panel
from tsrnn._data.roles import KEEP_COLUMNS
from tsrnn._data.tables import to_pandas
from tsrnn._errors import DataError
from tsrnn._evaluation.dataset import Actuals
from tsrnn._evaluation.estimators import answers_of, fitted_panel, gives_arrays, last_step, transform

if TYPE_CHECKING:
    from tsrnn._data.history import History
    from tsrnn._forecast.answers import ForecastArrays


def levels_of(rows: pd.DataFrame) -> list[str]:
    """The interval levels that have both bounds, spelled as in the column names, narrowest first."""
    spelled = [str(name).removeprefix("lower_") for name in rows.columns if str(name).startswith("lower_")]
    return sorted((level for level in spelled if f"upper_{level}" in rows.columns), key=float)


def bounds_of(rows: pd.DataFrame) -> list[str]:
    return [f"{side}_{level}" for level in levels_of(rows) for side in ("lower", "upper")]


def rows_of(rows: pd.DataFrame, series: np.ndarray) -> pd.DataFrame:
    return rows[np.isin(rows["series"], series)]


def future_rows(estimator: Any, actuals: Actuals, horizon: int, future: Any) -> pd.DataFrame:
    """A fitted model's forecast from the end of its history."""
    model, future = last_step(estimator), transform(estimator, future)
    if gives_arrays(model):
        answers = answers_of(model)
        arrays = answers.forecast_arrays(answers.history.steps_for(horizon), future, LEVELS)
        rows = array_rows(arrays, answers.history, actuals).drop(columns="cutoff")
        return rows[~actuals.panel.calendar.is_holiday(rows["position"].to_numpy())]
    result = model.forecast(horizon) if future is None else model.forecast(horizon, future=future)
    return frame_rows(result, model, actuals, int(actuals.panel.ends.max()) - 1)


def explained_rows(estimator: Any, actuals: Actuals, future: Any) -> pd.DataFrame:
    """The forecast and the parts that add up to it. Series and position are the index, as a part may have any name."""
    answers = answers_of(estimator)
    arrays = answers.explain_arrays(transform(estimator, future), answers.history.steps_for(answers.horizon(None)))
    places = _locate(arrays, answers.history, actuals)
    rows = _values(arrays).set_axis(pd.MultiIndex.from_arrays([places["series"], places["position"]]))
    return rows[~actuals.panel.calendar.is_holiday(places["position"])]


def array_rows(arrays: ForecastArrays, history: History, actuals: Actuals) -> pd.DataFrame:
    """Rows, with their `cutoff`, from the arrays of a model that holds `history`."""
    return _values(arrays).assign(**_locate(arrays, history, actuals))


def frame_rows(result: Any, model: Any, actuals: Actuals, cutoff: int) -> pd.DataFrame:
    """Rows from what a model's own `forecast` returned: a frame or, for one series, bare values."""
    frame, time = to_pandas(result), actuals.time_column
    if not isinstance(frame, pd.DataFrame):
        frame = pd.DataFrame({"forecast": np.ravel(frame)})
    if (fitted := fitted_panel(model)) is not None:
        frame = _renamed(frame.rename(columns={model.time_col_: time}), fitted, actuals.panel)
    if len(actuals.panel.starts) == 1 and time not in frame.columns:
        frame = frame.copy()
        frame[time] = actuals.clock.times(cutoff + 1 + np.arange(len(frame)))
    needed = [time, *actuals.panel.keys.columns, "forecast"]
    if not set(needed) <= set(frame.columns):
        raise DataError(f"forecast() must return the columns {needed}, not {list(frame)}.")
    values = frame.assign(mean=frame.get("mean", frame["forecast"]))[["forecast", "mean", *bounds_of(frame)]]
    codes, times = pd.factorize(actuals.clock.read(frame[time]))
    places = {"series": find_keys(frame, actuals.panel.keys), "position": _positions(times, actuals)[codes]}
    return values.astype(float).reset_index(drop=True).assign(**places)


def _values(arrays: ForecastArrays) -> pd.DataFrame:
    return pd.DataFrame({name: np.ravel(column).astype(float) for name, column in arrays.columns.items()}, copy=False)


def _locate(arrays: ForecastArrays, history: History, actuals: Actuals) -> dict[str, np.ndarray]:
    """The series, position and cutoff of each value. A model numbers series and steps by the data that it has seen."""
    series = find_keys(_renamed(history.panel.keys, history.panel, actuals.panel), actuals.panel.keys)[arrays.series]
    firsts, which = np.unique(arrays.firsts, return_inverse=True)
    steps = firsts[:, None] + np.arange(-1, arrays.horizon)  # the cutoff, then the horizon
    positions = _positions(history.layout.clock.times(steps.ravel()), actuals).reshape(steps.shape)[which]
    return {
        "series": series.repeat(arrays.horizon),
        "position": positions[:, 1:].ravel(),
        "cutoff": positions[:, 0].repeat(arrays.horizon),
    }


def _renamed(frame: pd.DataFrame, fitted: Panel, actual: Panel) -> pd.DataFrame:
    """With ids and targets under the user's names, which a ColumnTransformer may have changed."""
    if fitted.calendar.dated != actual.calendar.dated:
        raise DataError("The dates do not reach the model.", KEEP_COLUMNS)
    theirs, ours = fitted.schema, actual.schema
    frame = frame.rename(columns=dict(zip(theirs.id_columns, ours.id_columns, strict=True)))
    if len(ours.targets) > 1 and ours.targets != theirs.targets:
        frame[TARGET] = frame[TARGET].map(dict(zip(theirs.targets, ours.targets, strict=True)))
    return frame


def _positions(times: pd.Index, actuals: Actuals) -> np.ndarray:
    positions = actuals.clock.positions(times)
    if (actuals.clock.times(positions) != times).any():
        raise DataError("A fold's periods begin on other days than the data's. Use a window of whole periods of freq.")
    return positions
