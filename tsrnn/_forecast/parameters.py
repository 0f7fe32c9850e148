"""The forecaster's parameters, sorted into what the data layer and the model each need, and its fitted attributes."""

from dataclasses import fields
from typing import Any

import pandas as pd
from sklearn.base import BaseEstimator

from tsrnn._data.diagnostics import ended_note
from tsrnn._data.events import read_events
from tsrnn._data.history import History, Layout
from tsrnn._data.roles import Names, Roles, undated_error
from tsrnn._forecast.model import Model
from tsrnn._forecast.notes import request_notes, series_notes
from tsrnn._forecast.settings import ForecastHyperparameters
from tsrnn._planning.forecaster import check_cap


class ForecasterParameters(BaseEstimator):
    """`RNNForecaster` documents them."""

    def __init__(
        self,
        horizon: int | None = None,
        *,
        freq: Any = None,
        season_length: Any = None,
        country: str | None = None,
        events: Any = None,
        point: str = "auto",
        non_negative: bool | str = "auto",
        cap: Any = None,
        time_col: Any = None,
        id_col: Any = None,
        target_col: Any = None,
        future_covariates: Any = None,
        past_covariates: Any = None,
        static_covariates: Any = None,
        aggregate: str | None = None,
        gaps: str = "auto",
        missing_values: Any = "auto",
        lookback: int | None = None,
        patch_size: int | None = None,
        scaling: str | None = "auto",
        baseline: str | None = "auto",
        cell: str = "lstm",
        activation: str = "tanh",
        hidden_size: int | None = None,
        n_layers: int = 1,
        bidirectional: bool = False,
        dropout: float | None = None,
        head: str = "auto",
        n_models: int | None = None,
        loss: str = "quantile",
        optimizer: str = "adam",
        momentum: float = 0.0,
        learning_rate: float | None = None,
        weight_decay: float | None = None,
        batch_size: int | None = None,
        max_steps: int | None = None,
        epochs: int | None = None,
        early_stopping: bool = True,
        clip_norm: float | None = 1.0,
        bptt_steps: int | None = None,
        stateful: bool = False,
        warm_start: bool = False,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.horizon = horizon
        self.freq = freq
        self.season_length = season_length
        self.country = country
        self.events = events
        self.point = point
        self.non_negative = non_negative
        self.cap = cap
        self.time_col = time_col
        self.id_col = id_col
        self.target_col = target_col
        self.future_covariates = future_covariates
        self.past_covariates = past_covariates
        self.static_covariates = static_covariates
        self.aggregate = aggregate
        self.gaps = gaps
        self.missing_values = missing_values
        self.lookback = lookback
        self.patch_size = patch_size
        self.scaling = scaling
        self.baseline = baseline
        self.cell = cell
        self.activation = activation
        self.hidden_size = hidden_size
        self.n_layers = n_layers
        self.bidirectional = bidirectional
        self.dropout = dropout
        self.head = head
        self.n_models = n_models
        self.loss = loss
        self.optimizer = optimizer
        self.momentum = momentum
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.batch_size = batch_size
        self.max_steps = max_steps
        self.epochs = epochs
        self.early_stopping = early_stopping
        self.clip_norm = clip_norm
        self.bptt_steps = bptt_steps
        self.stateful = stateful
        self.warm_start = warm_start
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _roles(self) -> Roles:
        return Roles(**{field.name: getattr(self, field.name) for field in fields(Roles)})

    def _hyperparameters(self, layout: Layout) -> ForecastHyperparameters:
        chosen = vars(self)
        check_cap(self.cap, layout)
        for name in ("country", "events"):
            if chosen[name] is not None and not layout.clock.calendar.dated:
                raise undated_error(name)
        return ForecastHyperparameters.of(chosen | {"events": self._events(layout)})

    def _events(self, layout: Layout) -> Any:
        return None if self.events is None else read_events(self.events, layout.columns.ids)


def fitted_attributes(model: Model, history: History) -> dict[str, Any]:
    layout, columns = history.layout, history.layout.columns
    attributes = {f"{name}_": value for name, value in model.settings.resolved.items()}
    horizon = model.settings.horizon
    notes = (*history.notes, *ended_note(history, horizon), *series_notes(model, history), *model.notes)
    return attributes | {
        "history_": pd.DataFrame(model.ensemble.history),
        "_lasting_notes": notes,
        "data_notes_": [*notes, *request_notes(model, history, horizon)],
        "freq_": layout.clock.calendar.freq,
        "time_col_": columns.time_label,
        "id_col_": _as_parameter(columns.ids),
        "target_col_": _as_parameter(columns.targets),
    }


def _as_parameter(names: Names) -> Any:
    return list(names) if len(names) > 1 else names[0] if names else None
