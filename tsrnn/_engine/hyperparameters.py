"""The settings of a network and of its training that every estimator has, each with its default and its check."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from numbers import Integral, Real
from typing import Any, Self

import numpy as np

from tsrnn import _limits as limits
from tsrnn._engine.architecture import Architecture
from tsrnn._engine.learner import OptimizerSettings
from tsrnn._engine.threads import thread_count


def _checked_field(default: Any, check: Callable[[str, Any], Any]) -> Any:
    return field(default=default, metadata={"check": check})


def one_of(*options: Any) -> Any:
    """A field that takes one of a few values. The first is its default."""

    def check(name: str, value: Any) -> Any:
        if not isinstance(value, str | int | None) or value not in options:
            raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}.")
        return bool(value) if isinstance(value, int) else value

    return _checked_field(options[0], check)


def count(lowest: int, highest: int, default: int | None = None) -> Any:
    """A field that takes a whole number."""
    return _checked_field(default, lambda name, value: limits.check_count(name, value, lowest, highest))


def _number(wording: str, is_allowed: Callable[[Any], bool], default: float | None = None) -> Any:
    def check(name: str, value: Any) -> Any:
        if not (isinstance(value, Real) and np.isfinite(float(value)) and is_allowed(value)):
            raise ValueError(f"{name} must be {wording}, not {value!r}.")
        return value

    return _checked_field(default, check)


@dataclass(frozen=True)
class Hyperparameters:
    """What the user chose, as plain Python values. None leaves a setting open, to be filled in before training.

    `RNNForecaster` documents each.
    """

    lookback: int = count(1, limits.MAX_LOOKBACK)
    season_length: int = count(1, limits.MAX_LOOKBACK)
    cell: str = one_of("lstm", "gru", "rnn")
    activation: str = one_of("tanh", "sigmoid", "relu")
    hidden_size: int = count(1, limits.MAX_HIDDEN_SIZE)
    n_layers: int = count(1, limits.MAX_LAYERS, default=1)
    bidirectional: bool = one_of(False, True)
    dropout: float = _number("at least 0 and below 1", lambda x: 0 <= x < 1)
    n_models: int = count(1, limits.MAX_MODELS)
    optimizer: str = one_of("adam", "sgd")
    momentum: float = _number("at least 0 and below 1", lambda x: 0 <= x < 1, default=0.0)
    learning_rate: float = _number("a positive number or None", lambda x: x > 0)
    weight_decay: float = _number("at least 0", lambda x: x >= 0)
    batch_size: int = count(1, limits.MAX_BATCH_SIZE)
    max_steps: int = count(0, limits.MAX_STEPS)
    epochs: int | None = count(0, limits.MAX_STEPS)
    early_stopping: bool = one_of(True, False)
    clip_norm: float | None = _number("a positive number or None", lambda x: x > 0, default=1.0)
    bptt_steps: int | None = count(1, limits.MAX_LOOKBACK)
    stateful: bool = one_of(False, True)
    random_state: int | None = count(0, 2**64, default=0)
    n_jobs: int | None = _number("a whole number other than 0, or None", lambda x: isinstance(x, Integral) and x != 0)
    verbose: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.random_state, np.random.RandomState):
            object.__setattr__(self, "random_state", self.random_state.randint(2**31))
        for each in fields(self):
            value = getattr(self, each.name)
            value = value.item() if isinstance(value, np.generic) else value
            is_open = value is None and (each.default is None or each.name in ("clip_norm", "random_state"))
            if "check" in each.metadata and not is_open:
                value = each.metadata["check"](each.name, value)
            object.__setattr__(self, each.name, value)

    @classmethod
    def of(cls, parameters: dict[str, Any]) -> Self:
        """Those of an estimator's parameters that are fields of this class."""
        return cls(**{each.name: parameters[each.name] for each in fields(cls) if each.name in parameters})

    def with_defaults(self, **defaults: Any) -> Self:
        """`defaults` wherever the user left a setting open."""
        defaults = {"n_models": 2, "dropout": 0.0, "weight_decay": 0.0} | defaults
        return replace(self, **{name: value for name, value in defaults.items() if getattr(self, name) is None})

    @property
    def threads(self) -> int:
        return thread_count(self.n_jobs)

    def architecture(self, **sizes: Any) -> Architecture:
        """The recurrent layers that these settings ask for. `sizes` are the other fields of an `Architecture`."""
        return Architecture(
            cell=self.activation if self.cell == "rnn" else self.cell,
            hidden=self.hidden_size,
            layers=self.n_layers,
            directions=1 + self.bidirectional,
            truncation=self.bptt_steps,
            **sizes,
        )

    def optimizer_settings(self) -> OptimizerSettings:
        return OptimizerSettings(
            batch_size=self.batch_size,
            optimizer=self.optimizer,
            momentum=self.momentum,
            weight_decay=self.weight_decay,
            clip_norm=self.clip_norm,
            dropout=self.dropout,
            stateful=self.stateful,
        )
