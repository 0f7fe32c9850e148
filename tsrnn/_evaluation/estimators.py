"""What evaluation asks of an estimator, and how it finds the model inside a Pipeline or a search."""

from collections.abc import Hashable
from dataclasses import fields
from typing import TYPE_CHECKING, Any, Protocol, Self, runtime_checkable

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline

from tsrnn._data.panel import Panel
from tsrnn._data.roles import Roles, as_list
from tsrnn._data.tables import Table
from tsrnn._limits import MAX_LOOKBACK, check_count, check_horizon

if TYPE_CHECKING:  # scoring another library's model need not load Numba
    from tsrnn._forecast.answers import Answers


@runtime_checkable
class PanelForecaster(Protocol):
    """A forecaster that holds its history as a panel and can answer in arrays. `RNNForecaster` is one.

    This is all that backtests, plots and reports use beyond the manual, and only this file calls it.
    """

    def _answers(self, other: Any = None) -> Answers:
        """The fitted model, on its own history or on `other`, a pair (X, y)."""

    def _only(self, running: np.ndarray) -> Self:
        """A copy that forecasts only the series of a mask."""

    def _notes(self, horizon: int | None, future: Any) -> list[str]:
        """`data_notes_` as it stands after such a forecast."""


def answers_of(estimator: Any, other: Any = None) -> Answers:
    """The answers of the fitted `PanelForecaster` that `estimator` is or ends in."""
    model = last_step(estimator)
    if not isinstance(model, PanelForecaster):
        raise TypeError(f"This needs an RNNForecaster, or a Pipeline that ends in one, not {type(model).__name__}.")
    return model._answers(other)


def fitted_panel(estimator: Any) -> Panel | None:
    """The history that `estimator` holds; None if it is not fitted, or does not end in a `PanelForecaster`."""
    try:
        return answers_of(estimator).history.observed if isinstance(last_step(estimator), PanelForecaster) else None
    except NotFittedError:
        return None


def notes_of(estimator: Any, horizon: int | None = None, future: Any = None) -> list[str]:
    """The fitted model's notes on its data and on such a forecast."""
    model = last_step(estimator)
    if isinstance(model, PanelForecaster):
        return model._notes(horizon, future)
    return [*map(str, getattr(model, "data_notes_", ()))]


def restricted(model: Any, series: np.ndarray) -> Any:
    """A forecaster for only the series of a mask, if the model can leave the others out; otherwise the model."""
    return model._only(series) if isinstance(model, PanelForecaster) and not series.all() else model


def gives_arrays(model: Any) -> bool:
    """Whether the model's arrays are its forecast. They are not where a subclass has changed `forecast`."""
    owner = next((cls for cls in type(model).__mro__ if {"forecast", "_answers"} & set(vars(cls))), object)
    return "_answers" in vars(owner)


def gives_means(estimator: Any) -> bool:
    """Whether a fitted estimator says that its point forecasts are means."""
    model = last_step(estimator)
    return getattr(last_step(getattr(model, "regressor_", model)), "point_", None) == "mean"


def needs_no_refit(estimator: Any) -> bool:
    """Whether one fit can serve later cutoffs: the model takes in newer history, or has no use for any."""
    if hasattr(estimator, "refit") and hasattr(estimator, "estimator"):  # a search
        return needs_no_refit(estimator.estimator)
    inner = innermost(estimator)
    return (gives_arrays(inner) and last_step(estimator) is inner) or not hasattr(inner, "forecast")


def check_estimator(estimator: Any) -> None:
    if isinstance(estimator, type) or not hasattr(estimator, "fit"):
        raise TypeError(f"The first argument must be a model, such as RNNForecaster(), not {type(estimator).__name__}.")


def last_step(estimator: Any) -> Any:
    """The model at the end of a Pipeline, or the best one of a fitted search."""
    estimator = getattr(estimator, "best_estimator_", estimator)
    return last_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def innermost(estimator: Any) -> Any:
    """The model inside any wrappers, fitted or not."""
    if isinstance(estimator, Pipeline):
        return innermost(estimator[-1])
    for name in ("estimator", "regressor"):
        if hasattr(inner := getattr(estimator, name, None), "fit"):
            return innermost(inner)
    return estimator


def transformers(estimator: Any) -> list[Any]:
    """The steps before `last_step`."""
    estimator = getattr(estimator, "best_estimator_", estimator)
    if not isinstance(estimator, Pipeline):
        return []
    return [*(step for _, step in estimator.steps[:-1] if hasattr(step, "transform")), *transformers(estimator[-1])]


def transform(estimator: Any, X: Any) -> Any:
    """X as it reaches `last_step`. None stays None."""
    for step in transformers(estimator) if X is not None else ():
        X = step.transform(X)
    return X


def choose_horizon(estimator: Any, panel: Panel, horizon: int | None = None) -> int:
    """The horizon given, or else the estimator's, or else the calendar's usual one."""
    own = getattr(innermost(estimator), "horizon", None)
    return check_horizon(next(h for h in (horizon, own, panel.calendar.default_horizon) if h is not None))


def choose_season(estimator: Any, panel: Panel) -> int:
    """The lag of seasonal naive and of MASE: the user's season, or else the calendar's shortest. Never a fitted one."""
    season = getattr(innermost(estimator), "season_length", None) or (*panel.calendar.seasons, 1)[0]
    return check_count("season_length", season, 1, MAX_LOOKBACK)


def roles_of(estimator: Any, table: Table) -> Roles:
    """The roles that the model is given, under the names that the columns have before any ColumnTransformer."""
    model = innermost(estimator)
    given: dict[str, Any] = {field.name: getattr(model, field.name, field.default) for field in fields(Roles)}
    if model is not estimator:
        for role in ("time_col", "id_col", "target_col", "past_covariates"):
            if given[role] is not None:
                names = [name if name in table else _unprefixed(name) for name in as_list(given[role])]
                given[role] = names[0] if len(names) == 1 else names
    return Roles(**given)


def _unprefixed(name: Hashable) -> Hashable:
    return name.rpartition("__")[2] if isinstance(name, str) else name
