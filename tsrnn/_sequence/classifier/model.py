"""The probabilities of each row's label, given the rows before it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from tsrnn._data.panel import Panel
from tsrnn._engine.ensemble import State
from tsrnn._engine.hyperparameters import Hyperparameters
from tsrnn._engine.kernels.sequences import Sequences
from tsrnn._forecast.encoders import (
    MOST_STATIC_LEVELS,
    Encoder,
    encode,
    encoders_from_json,
    encoders_to_json,
    fit_encoders,
)
from tsrnn._sequence.classifier.committee import Committee
from tsrnn._sequence.clock import clock_of, clock_width
from tsrnn._sequence.network import Shape, as_source, windows_ending_at

MANY_SEQUENCES = 30
_SHOWN = ("lookback", "hidden_size", "n_models", "batch_size", "max_steps", "learning_rate", "dropout", "weight_decay")
Encoders = tuple[tuple[Encoder, ...], ...]  # of the known, past and static covariates


@dataclass(frozen=True, eq=False)
class Classifier:
    encoders: Encoders
    marks_starts: bool  # whether there were enough sequences to learn what their first label means
    committee: Committee

    @classmethod
    def train(cls, panel: Panel, hyperparameters: Hyperparameters) -> Self:
        schema = panel.schema
        encoders = (
            fit_encoders(schema.known, panel.known),
            fit_encoders(schema.past[1:], panel.past[:, 1:]),
            fit_encoders(schema.static, panel.static, MOST_STATIC_LEVELS),
        )
        shape, marks_starts = _shape(encoders, panel), len(panel.starts) >= MANY_SEQUENCES
        source = _source(encoders, marks_starts, panel)
        return cls(encoders, marks_starts, Committee.train(hyperparameters, shape, source, panel.offsets))

    @property
    def memory(self) -> int:
        """Earlier rows that an answer depends on. A window's first row holds the label before it."""
        return self.committee.longest.lookback + 1

    def source(self, panel: Panel) -> Sequences:
        return _source(self.encoders, self.marks_starts, panel)

    def gradient_flow(self, panel: Panel) -> np.ndarray:
        """The norm of the loss gradient at the state 0, 1, 2, ... steps back, over the rows that have the most past."""
        rows = np.flatnonzero(~np.isnan(panel.past[:, 0]))
        windows = windows_ending_at(rows, panel.offsets)
        pasts = np.minimum(windows["origin"] - windows["begin"], self.committee.longest.lookback)
        windows = windows[pasts == pasts.max()]
        return self.committee.longest.gradient_flow(self.source(panel), windows[:: -(-len(windows) // 128)].copy())

    def attributes(self, panel: Panel) -> dict[str, Any]:
        classes = pd.Index(panel.schema.past[0].categories, tupleize_cols=False).to_numpy()
        settings = {f"{name}_": getattr(self.committee.longest.hyperparameters, name) for name in _SHOWN}
        return settings | {"classes_": classes, "history_": self.committee.longest.history, "panel_": panel}

    def to_state(self) -> State:
        meta, arrays = self.committee.to_state()
        encoders = [*map(encoders_to_json, self.encoders)]
        return {"codings": encoders, "marks_starts": self.marks_starts, "committee": meta}, arrays

    @classmethod
    def from_state(cls, meta: dict[str, Any], arrays: dict[str, np.ndarray], panel: Panel) -> Self:
        encoders, schema = tuple(map(encoders_from_json, meta["codings"])), panel.schema
        if [*map(len, encoders)] != [len(schema.known), len(schema.past) - 1, len(schema.static)]:
            raise ValueError("the model and the history have different covariates")
        if not schema.past[0].categories:
            raise ValueError("there are no classes")
        return cls(
            encoders,
            bool(meta["marks_starts"]),
            Committee.from_state(meta["committee"], arrays, _shape(encoders, panel)),
        )


def _shape(encoders: Encoders, panel: Panel) -> Shape:
    classes = len(panel.schema.past[0].categories or ())
    covariates = sum(encoder.width for group in encoders for encoder in group)
    return Shape(covariates + clock_width(panel.calendar, int(panel.starts[0])) + 1 + classes, classes)


def _source(encoders: Encoders, marks_starts: bool, panel: Panel) -> Sequences:
    """A row's inputs are its known covariates and time, and the label and past covariates of the row before."""
    before = np.roll(panel.past, 1, axis=0)
    before[panel.offsets[:-1]] = np.nan
    static = np.repeat(encode(encoders[2], panel.static), panel.lengths, axis=0)
    known, past = encode(encoders[0], panel.known), encode(encoders[1], before[:, 1:], spare=1)
    past[panel.offsets[:-1][panel.lengths > 1] + 1, -1] = marks_starts
    numbers = np.hstack([known, past, static, clock_of(panel)])
    return as_source(numbers, np.nan_to_num(numbers.shape[1] + before[:, :1], nan=-1), panel.past[:, 0])
