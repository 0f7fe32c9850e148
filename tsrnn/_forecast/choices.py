"""What the user chose, checked. None leaves a choice to the data."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from tsrnn import _limits as limits

_OPTIONS: dict[str, tuple[Any, ...]] = {
    "point": ("median", "mean"),
    "non_negative": ("auto", True, False),
    "scaling": ("auto", "window", "standard", "minmax", "robust", None),
    "baseline": ("auto", None),
    "cell": ("lstm", "gru", "rnn"),
    "activation": ("tanh", "sigmoid", "relu"),
    "head": ("auto", "linear"),
    "loss": ("quantile", "squared", "absolute"),
    "optimizer": ("adam", "sgd"),
    **dict.fromkeys(("bidirectional", "early_stopping", "stateful"), (True, False)),
}
_COUNTS = {
    "horizon": (1, limits.MAX_HORIZON),
    "season_length": (1, limits.MAX_LOOKBACK),
    "lookback": (1, limits.MAX_LOOKBACK),
    "patch_size": (1, limits.MAX_LOOKBACK),
    "hidden_size": (1, limits.MAX_HIDDEN_SIZE),
    "n_layers": (1, limits.MAX_LAYERS),
    "n_models": (1, limits.MAX_MODELS),
    "batch_size": (1, limits.MAX_BATCH_SIZE),
    "max_steps": (0, limits.MAX_STEPS),
    "epochs": (0, limits.MAX_STEPS),
    "bptt_steps": (1, limits.MAX_LOOKBACK),
    "random_state": (0, 2**64),
}
_FRACTIONS, _POSITIVES = ("dropout", "momentum"), ("learning_rate", "clip_norm")


@dataclass(frozen=True)
class Choices:
    horizon: int | None = None
    season_length: int | None = None
    country: str | None = None
    events: pd.DataFrame | None = None
    point: str = "median"
    non_negative: str | bool = "auto"
    lookback: int | None = None
    patch_size: int | None = None
    scaling: str | None = "auto"
    baseline: str | None = "auto"
    cell: str = "lstm"
    activation: str = "tanh"
    hidden_size: int | None = None
    n_layers: int = 1
    bidirectional: bool = False
    dropout: float | None = None
    head: str = "auto"
    n_models: int | None = None
    loss: str = "quantile"
    optimizer: str = "adam"
    momentum: float = 0.0
    learning_rate: float | None = None
    weight_decay: float | None = None
    batch_size: int | None = None
    max_steps: int | None = None
    epochs: int | None = None
    early_stopping: bool = True
    clip_norm: float | None = 1.0
    bptt_steps: int | None = None
    stateful: bool = False
    random_state: int | None = 0
    n_jobs: int | None = None
    verbose: bool = False

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            object.__setattr__(self, name, checked(name, value))
        if self.max_steps is not None and self.epochs is not None:
            raise ValueError("Set max_steps or epochs, not both.")
        if self.stateful and self.bidirectional:
            raise ValueError(
                "stateful=True cannot be combined with bidirectional=True: a backward direction starts from the end "
                "of each chunk, so it has no state to carry forward, and it would read the values being forecast."
            )
        if self.stateful and self.scaling == "window":
            raise ValueError(
                "stateful=True cannot be combined with scaling='window': a carried state needs one scale for the "
                "whole series. Use 'auto', 'standard', 'minmax' or 'robust'."
            )
        if self.lookback and self.patch_size and self.patch_size > self.lookback:
            raise ValueError(f"patch_size={self.patch_size} is longer than lookback={self.lookback}.")


def checked(name: str, value: Any) -> Any:
    """The value as a plain Python one, or a ValueError that says what the parameter takes."""
    if name == "random_state" and isinstance(value, np.random.RandomState):
        return int(value.randint(2**31))
    value = value.item() if isinstance(value, np.generic) else value
    if name in _OPTIONS:
        if not isinstance(value, str | int | None) or value not in _OPTIONS[name]:
            raise ValueError(f"{name} must be one of {', '.join(map(repr, _OPTIONS[name]))}, not {value!r}.")
        return bool(value) if isinstance(value, int) else value
    if value is None and name not in ("n_layers", "momentum"):
        return None
    if name in _COUNTS:
        return limits.check_count(name, value, *_COUNTS[name])
    is_number = isinstance(value, Real) and np.isfinite(float(value))
    if name in _FRACTIONS and not (is_number and 0 <= value < 1):
        raise ValueError(f"{name} must be at least 0 and below 1, not {value!r}.")
    if name in _POSITIVES and not (is_number and value > 0):
        raise ValueError(f"{name} must be a positive number or None, not {value!r}.")
    if name == "weight_decay" and not (is_number and value >= 0):
        raise ValueError(f"weight_decay must be at least 0, not {value!r}.")
    if name == "n_jobs" and (not isinstance(value, Integral) or value == 0):
        raise ValueError(f"n_jobs must be a whole number other than 0, or None, not {value!r}.")
    return value
