"""A source whose rows are ready to read: a row per recurrent step, with that step's targets."""

from typing import NamedTuple

import numpy as np

from tsrnn._engine.kernels.plan import Plan, Tape
from tsrnn._engine.kernels.pointers import as_floats, fill
from tsrnn._engine.kernels.sources import gathers
from tsrnn._engine.kernels.vectors import LANES


class Sequences(NamedTuple):
    """A window is the `steps` rows before its origin."""

    numbers: np.ndarray  # rows, n: the first n inputs
    labels: np.ndarray  # rows, m: inputs to set to 1, or -1 for none
    targets: np.ndarray  # rows, K: NaN where there is no loss


@gathers(Sequences)
def _gather(source: Sequences, windows: np.ndarray, plan: Plan, tape: Tape) -> None:
    lanes, unread = plan.width * LANES, plan.steps - plan.origins
    fill(tape.inputs, plan.steps * plan.inputs * plan.width, 0.0)
    for field in tape.targets, tape.weights:
        fill(field, plan.origins * plan.horizon * plan.width, 0.0)
    fill(tape.floors, plan.origins * plan.horizon * plan.width, -np.inf)
    fill(tape.present, plan.steps * plan.width, 0.0)
    for lane in range(len(windows)):
        window = windows[lane]
        first = window.origin - plan.steps
        for row in range(max(first, window.begin), min(window.origin, window.stop)):
            t = row - first
            inputs = as_floats(tape.inputs) + (t * plan.inputs * lanes + lane)
            as_floats(tape.present)[t * lanes + lane] = 1
            for j in range(source.numbers.shape[1]):
                inputs[j * lanes] = source.numbers[row, j]
            for j in range(source.labels.shape[1]):
                if source.labels[row, j] >= 0:
                    inputs[source.labels[row, j] * lanes] = 1
            for k in range(plan.horizon if t >= unread and row < window.end else 0):
                if not np.isnan(source.targets[row, k]):
                    at = ((t - unread) * plan.horizon + k) * lanes + lane
                    as_floats(tape.targets)[at], as_floats(tape.weights)[at] = source.targets[row, k], window.weight
