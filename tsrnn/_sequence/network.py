"""Networks that read a row and answer it at every step: their training, their answers and their place in a file."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from tsrnn._engine.architecture import Architecture
from tsrnn._engine.ensemble import Ensemble, State
from tsrnn._engine.hyperparameters import Hyperparameters
from tsrnn._engine.kernels.sequences import Sequences
from tsrnn._engine.kernels.sources import WINDOW_INDEX
from tsrnn._engine.learner import predict
from tsrnn._engine.sampling import Pool, in_passes
from tsrnn._engine.training import TrainingData, train_ensemble
from tsrnn._limits import MAX_WEIGHTS, check_count

HELD_OUT = 8  # one row in so many
VALIDATED_ROWS = 30_000


@dataclass(frozen=True)
class Shape:
    """Rows have `inputs` numbers. Answers are probabilities of `classes` labels, or a number if that is 0."""

    inputs: int
    classes: int


@dataclass(frozen=True, eq=False)
class Network:
    """An ensemble. `hyperparameters` has no setting left open."""

    hyperparameters: Hyperparameters
    shape: Shape
    ensemble: Ensemble

    @property
    def lookback(self) -> int:
        return int(self.hyperparameters.lookback or 0)

    @property
    def history(self) -> pd.DataFrame:
        return pd.DataFrame(self.ensemble.history)

    def answers(self, source: Sequences, windows: np.ndarray, origins: int, threads: int) -> np.ndarray:
        """(windows, reads, outputs), for the last `origins` rows of each window."""
        if source.numbers.shape[1] > self.shape.inputs:
            raise ValueError("The network was trained on other columns.")
        net = _architecture(self.hyperparameters, self.shape, origins)
        return predict(net, self.ensemble.weights, source, windows, threads=threads).outputs[:, :, 0]

    def gradient_flow(self, source: Sequences, windows: np.ndarray) -> np.ndarray:
        """The norm of the last row's loss gradient at the state 0, 1, 2, ... steps back."""
        net = _architecture(self.hyperparameters, self.shape, 1)
        return self.ensemble.gradient_flow(net, source, windows)

    def to_state(self) -> State:
        return vars(self.hyperparameters).copy(), self.ensemble.to_arrays()

    @classmethod
    def from_state(cls, meta: dict[str, Any], arrays: dict[str, np.ndarray], shape: Shape) -> Self:
        """`shape` follows from the file's columns, so weights that do not suit those are refused."""
        c = Hyperparameters(**meta)
        check_count("lookback", c.lookback, 1, MAX_WEIGHTS)
        return cls(c, shape, Ensemble.from_arrays(arrays, _architecture(c, shape), c.n_models))


def train_network(
    hyperparameters: Hyperparameters, shape: Shape, source: Sequences, offsets: np.ndarray, tails: np.ndarray
) -> tuple[Network, Network]:
    """The network, and the same as it was before it saw the last `tails` rows of each sequence."""
    c = hyperparameters
    rng, table = np.random.default_rng(c.random_state), series_table(offsets)
    net, judged = (
        _architecture(c, shape, origins) for origins in (None, None if c.bidirectional else -(-c.lookback // 4))
    )
    everything, early = (_pool(table, ends, net.steps) for ends in (table["stop"], table["stop"] - tails))
    data = TrainingData(source, in_passes, everything, early, _held_out(table, tails, judged.origins), judged)
    trained, validated = train_ensemble(net, lambda _: _initial_weights(net, source.targets, rng), c, data, rng)
    return Network(c, shape, trained), Network(c, shape, validated)


def series_table(offsets: np.ndarray) -> np.ndarray:
    """A pick for each sequence, whose origin is still to be set."""
    table = np.zeros(len(offsets) - 1, WINDOW_INDEX)
    table["begin"], table["end"], table["stop"], table["weight"] = offsets[:-1], offsets[1:], offsets[1:], 1
    table["series"] = np.arange(len(table))
    return table


def windows_ending_at(rows: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    windows = series_table(offsets)[np.searchsorted(offsets, rows, side="right") - 1]
    windows["origin"] = rows + 1
    return windows


def as_source(numbers: np.ndarray, labels: np.ndarray | None = None, targets: np.ndarray | None = None) -> Sequences:
    """In the one form that the kernel is compiled for."""
    labels = np.zeros((len(numbers), 0)) if labels is None else labels
    targets = np.full(len(numbers), np.nan, np.float32) if targets is None else targets
    given = (numbers, np.float32), (labels, np.int32), (targets.reshape(-1, 1), np.float32)
    return Sequences(*(np.require(array, dtype, ["C", "W"]) for array, dtype in given))


def _architecture(c: Hyperparameters, shape: Shape, origins: int | None = None) -> Architecture:
    return c.architecture(
        inputs=shape.inputs,
        steps=c.lookback,
        outputs=shape.classes or 1,
        loss="softmax" if shape.classes else "absolute",
        origins=origins or c.lookback,
    )


def _initial_weights(net: Architecture, targets: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For labels, training starts from their frequencies and from units that can already hold one for long."""
    weights = net.initial_weights(rng)
    views = net.views(weights)
    if net.loss == "softmax":
        counts = np.bincount(targets[~np.isnan(targets)].astype(np.int64), minlength=net.outputs) + 0.5
        views["output"][-1] = np.log(counts / counts.mean())
        for direction in range(net.directions if net.cell in ("lstm", "gru") else 0):
            _make_latches(net, views[f"input_0_{direction}"], views[f"state_0_{direction}"], rng)
    return weights


def _make_latches(net: Architecture, from_input: np.ndarray, from_state: np.ndarray, rng: np.random.Generator) -> None:
    """Half of the units each write when one input is on, and otherwise hold for up to several windows.

    Gradient descent rarely finds such a unit before it has learnt the noise by heart.
    """
    from_input[:-1] *= 3  # few inputs are on at once
    from_state[:-1] *= 0.3
    units = np.arange(net.hidden // 2)
    triggers, hold = rng.permutation(net.inputs)[units % net.inputs], np.log(rng.uniform(2, 6 * net.steps, len(units)))
    from_state[:-1, np.arange(from_state.shape[1]) % net.hidden < len(units)] = 0
    # The second gate, forget or update, keeps the state. The LSTM's first lets the input in.
    for gate, sign in ((1, 1), (0, -1))[: 1 + (net.cell == "lstm")]:
        columns = gate * net.hidden + units
        from_input[:, columns], from_state[-1, columns] = 0, sign * hold
        from_input[triggers, columns] = -2 * sign * hold


def tails_of(lengths: np.ndarray, steps: int) -> np.ndarray:
    """Rows held out at the end of each sequence. Of many short ones, some go whole: their ends may be what matters."""
    short = lengths < 2 * steps
    if np.count_nonzero(short) < HELD_OUT:
        return lengths // HELD_OUT
    return np.where(short, lengths * (np.cumsum(short) % HELD_OUT == 0), lengths // HELD_OUT)


def _pool(table: np.ndarray, ends: np.ndarray, steps: int) -> Pool:
    """Windows that end by `ends`. A sequence shorter than a window is one, whole."""
    table, lengths = table.copy(), ends - table["begin"]
    table["end"], first = ends, np.minimum(lengths, steps)
    return Pool(table, table["begin"] + first, (lengths - first + 1) * (lengths > 0))


def _held_out(table: np.ndarray, tails: np.ndarray, origins: int) -> np.ndarray:
    """Windows whose read rows tile the tails."""
    firsts = table["stop"] - tails
    windows = Pool(table, np.zeros_like(tails), -(-tails // origins)).evenly(max(VALIDATED_ROWS // origins, 32))
    windows["origin"] = firsts[windows["series"]] + (windows["origin"] + 1) * origins
    return windows
