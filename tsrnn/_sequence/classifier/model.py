"""The probabilities of each row's label, given the rows before it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from tsrnn._data.panel import Panel
from tsrnn._engine.kernels.sequences import Sequences
from tsrnn._forecast.choices import Choices
from tsrnn._forecast.covariates import MOST_STATIC_LEVELS, Coding, encode, fit_codings
from tsrnn._forecast.state import State, codings_from_json, codings_to_json
from tsrnn._sequence.classifier.committee import Committee
from tsrnn._sequence.clock import clock_of, clock_width
from tsrnn._sequence.network import Shape, as_source, windows_ending_at

MANY_SEQUENCES = 30
_SHOWN = ("lookback", "hidden_size", "n_models", "batch_size", "max_steps", "learning_rate", "dropout", "weight_decay")
Codings = tuple[tuple[Coding, ...], ...]  # of the known, past and static covariates


@dataclass(frozen=True, eq=False)
class Classifier:
    codings: Codings
    marks_starts: bool  # whether there were enough sequences to learn what their first label means
    committee: Committee

    @classmethod
    def train(cls, panel: Panel, choices: Choices) -> Self:
        schema = panel.schema
        codings = (
            fit_codings(schema.known, panel.known),
            fit_codings(schema.past[1:], panel.past[:, 1:]),
            fit_codings(schema.static, panel.static, MOST_STATIC_LEVELS),
        )
        shape, marks_starts = _shape(codings, panel), len(panel.starts) >= MANY_SEQUENCES
        source = _source(codings, marks_starts, panel)
        return cls(codings, marks_starts, Committee.train(choices, shape, source, panel.offsets))

    @property
    def memory(self) -> int:
        """Earlier rows that an answer depends on. A window's first row holds the label before it."""
        return self.committee.longest.lookback + 1

    def source(self, panel: Panel) -> Sequences:
        return _source(self.codings, self.marks_starts, panel)

    def gradient_flow(self, panel: Panel) -> np.ndarray:
        """The norm of the loss gradient at the state 0, 1, 2, ... steps back, over the rows that have the most past."""
        rows = np.flatnonzero(~np.isnan(panel.past[:, 0]))
        picks = windows_ending_at(rows, panel.offsets)
        pasts = np.minimum(picks["origin"] - picks["begin"], self.committee.longest.lookback)
        picks = picks[pasts == pasts.max()]
        return self.committee.longest.gradient_flow(self.source(panel), picks[:: -(-len(picks) // 128)].copy())

    def attributes(self, panel: Panel) -> dict[str, Any]:
        classes = pd.Index(panel.schema.past[0].categories, tupleize_cols=False).to_numpy()
        settings = {f"{name}_": getattr(self.committee.longest.choices, name) for name in _SHOWN}
        return settings | {"classes_": classes, "history_": self.committee.longest.history, "panel_": panel}

    def to_state(self) -> State:
        meta, arrays = self.committee.to_state()
        codings = [*map(codings_to_json, self.codings)]
        return {"codings": codings, "marks_starts": self.marks_starts, "committee": meta}, arrays

    @classmethod
    def from_state(cls, meta: dict[str, Any], arrays: dict[str, np.ndarray], panel: Panel) -> Self:
        codings, schema = tuple(map(codings_from_json, meta["codings"])), panel.schema
        if [*map(len, codings)] != [len(schema.known), len(schema.past) - 1, len(schema.static)]:
            raise ValueError("the model and the history have different covariates")
        if not schema.past[0].categories:
            raise ValueError("there are no classes")
        return cls(
            codings, bool(meta["marks_starts"]), Committee.from_state(meta["committee"], arrays, _shape(codings, panel))
        )


def _shape(codings: Codings, panel: Panel) -> Shape:
    classes = len(panel.schema.past[0].categories or ())
    covariates = sum(coding.width for group in codings for coding in group)
    return Shape(covariates + clock_width(panel.calendar, int(panel.starts[0])) + 1 + classes, classes)


def _source(codings: Codings, marks_starts: bool, panel: Panel) -> Sequences:
    """A row's inputs are its known covariates and time, and the label and past covariates of the row before."""
    before = np.roll(panel.past, 1, axis=0)
    before[panel.offsets[:-1]] = np.nan
    static = np.repeat(encode(codings[2], panel.static), panel.lengths, axis=0)
    known, past = encode(codings[0], panel.known), encode(codings[1], before[:, 1:], spare=1)
    past[panel.offsets[:-1][panel.lengths > 1] + 1, -1] = marks_starts
    numbers = np.hstack([known, past, static, clock_of(panel)])
    return as_source(numbers, np.nan_to_num(numbers.shape[1] + before[:, :1], nan=-1), panel.past[:, 0])
