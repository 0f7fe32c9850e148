"""Networks that read a row and answer it at every step: their training, their answers and their place in a file."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from tsrnn._engine.architecture import Architecture
from tsrnn._engine.cores import thread_count
from tsrnn._engine.engine import Descent, predict, state_gradient_norms
from tsrnn._engine.kernels.sequences import Sequences
from tsrnn._engine.kernels.sources import PICK
from tsrnn._engine.sampling import Pool, in_passes
from tsrnn._engine.training import HISTORY_COLUMNS, Course, Schedule, stacked, train_networks
from tsrnn._forecast.choices import Choices
from tsrnn._forecast.state import checked_array
from tsrnn._limits import MAX_WEIGHTS, check_count, check_weights

HELD_OUT = 8  # one row in so many
VALIDATED_ROWS = 30_000


@dataclass(frozen=True)
class Shape:
    """Rows have `inputs` numbers. Answers are probabilities of `classes` labels, or a number if that is 0."""

    inputs: int
    classes: int


@dataclass(frozen=True, eq=False)
class Network:
    """An ensemble. `choices` has no setting left open."""

    choices: Choices
    shape: Shape
    weights: np.ndarray  # members, weights
    curve: np.ndarray  # rows of HISTORY_COLUMNS

    @property
    def lookback(self) -> int:
        return int(self.choices.lookback or 0)

    @property
    def history(self) -> pd.DataFrame:
        return pd.DataFrame(self.curve, columns=list(HISTORY_COLUMNS)).astype({"step": int})

    def answers(self, source: Sequences, picks: np.ndarray, reads: int, threads: int) -> np.ndarray:
        """(picks, reads, outputs), for the last `reads` rows of each window."""
        if source.numbers.shape[1] > self.shape.inputs:
            raise ValueError("The network was trained on other columns.")
        net = _architecture(self.choices, self.shape, reads)
        return predict(net, self.weights, source, picks, threads=threads).outputs[:, :, 0]

    def gradient_flow(self, source: Sequences, picks: np.ndarray) -> np.ndarray:
        """The norm of the last row's loss gradient at the state 0, 1, 2, ... steps back."""
        net = _architecture(self.choices, self.shape, 1)
        return np.mean([state_gradient_norms(net, weights, source, picks) for weights in self.weights], axis=0)[::-1]

    def to_state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return vars(self.choices).copy(), {"weights": self.weights, "history": self.curve}

    @classmethod
    def from_state(cls, meta: dict[str, Any], arrays: dict[str, np.ndarray], shape: Shape) -> Self:
        """`shape` follows from the file's columns, so weights that do not suit those are refused."""
        c: Any = Choices(**meta)
        check_count("lookback", c.lookback, 1, MAX_WEIGHTS)
        weights = stacked(checked_array(arrays["weights"], np.float32, c.n_models, _architecture(c, shape).size))
        return cls(c, shape, weights, arrays["history"].astype(float).reshape(-1, len(HISTORY_COLUMNS)))


def train_network(
    choices: Choices, shape: Shape, source: Sequences, offsets: np.ndarray, tails: np.ndarray
) -> tuple[Network, Network]:
    """The network, and the same as it was before it saw the last `tails` rows of each sequence."""
    c: Any = choices
    rng, threads, table = np.random.default_rng(c.random_state), thread_count(c.n_jobs), series_table(offsets)
    net, judged = (_architecture(c, shape, reads) for reads in (None, None if c.bidirectional else -(-c.lookback // 4)))
    held_out = _held_out(table, tails, judged.reads)

    def validate(networks: np.ndarray) -> float:
        return predict(judged, networks, source, held_out, threads=threads).loss

    early = _pool(table, table["stop"] - tails, net.steps) if len(held_out) else None
    course = Course(source, _pool(table, table["stop"], net.steps), in_passes, early, validate)
    descent = Descent(c.batch_size, weight_decay=c.weight_decay, clip_norm=c.clip_norm, dropout=c.dropout)
    check_weights(net.size * c.n_models)
    initial = [_initial_weights(net, source.targets, rng) for _ in range(c.n_models)]
    schedule = Schedule(c.max_steps, c.learning_rate, c.early_stopping)
    trained = train_networks(net, initial, descent, schedule, course, rng, threads, c.verbose)
    return Network(c, shape, trained.networks, trained.history), Network(c, shape, trained.validated, trained.history)


def settled(choices: Choices, **defaults: Any) -> Choices:
    """`defaults` wherever the user left a setting open."""
    defaults = {"n_models": 2, "dropout": 0.0, "weight_decay": 0.0} | defaults
    return replace(choices, **{name: value for name, value in defaults.items() if getattr(choices, name) is None})


def series_table(offsets: np.ndarray) -> np.ndarray:
    """A pick for each sequence, whose origin is still to be set."""
    table = np.zeros(len(offsets) - 1, PICK)
    table["begin"], table["end"], table["stop"], table["weight"] = offsets[:-1], offsets[1:], offsets[1:], 1
    table["series"] = np.arange(len(table))
    return table


def windows_ending_at(rows: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    picks = series_table(offsets)[np.searchsorted(offsets, rows, side="right") - 1]
    picks["origin"] = rows + 1
    return picks


def as_source(numbers: np.ndarray, labels: np.ndarray | None = None, targets: np.ndarray | None = None) -> Sequences:
    """In the one form that the kernel is compiled for."""
    labels = np.zeros((len(numbers), 0)) if labels is None else labels
    targets = np.full(len(numbers), np.nan, np.float32) if targets is None else targets
    given = (numbers, np.float32), (labels, np.int32), (targets.reshape(-1, 1), np.float32)
    return Sequences(*(np.require(array, dtype, ["C", "W"]) for array, dtype in given))


def _architecture(c: Any, shape: Shape, reads: int | None = None) -> Architecture:
    return Architecture(
        cell=c.activation if c.cell == "rnn" else c.cell,
        inputs=shape.inputs,
        hidden=c.hidden_size,
        steps=c.lookback,
        outputs=shape.classes or 1,
        loss="softmax" if shape.classes else "absolute",
        layers=c.n_layers,
        directions=1 + c.bidirectional,
        reads=reads or c.lookback,
        truncation=c.bptt_steps,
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


def _held_out(table: np.ndarray, tails: np.ndarray, reads: int) -> np.ndarray:
    """Windows whose read rows tile the tails."""
    firsts = table["stop"] - tails
    picks = Pool(table, np.zeros_like(tails), -(-tails // reads)).evenly(max(VALIDATED_ROWS // reads, 32))
    picks["origin"] = firsts[picks["series"]] + (picks["origin"] + 1) * reads
    return picks
