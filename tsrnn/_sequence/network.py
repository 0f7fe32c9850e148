"""Networks that read a row and answer it at every step: their inputs, their training and their place in a file."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from tsrnn._data.panel import Panel, ranges
from tsrnn._engine.architecture import Architecture
from tsrnn._engine.ensemble import Ensemble, State
from tsrnn._engine.hyperparameters import Hyperparameters
from tsrnn._engine.kernels.sources import WINDOW_INDEX, Sequences
from tsrnn._engine.learner import predict
from tsrnn._engine.sampling import Pool, in_passes
from tsrnn._engine.training import TrainingData, train_ensemble
from tsrnn._forecast.encoders import clock_columns
from tsrnn._limits import MAX_LOOKBACK, check_count

HELD_OUT = 8  # one row in so many: enough to stop on, and little to go without
VALIDATED_ROWS = 30_000  # at most, so that validating costs less than training
MANY_CLASSES = 16  # from here on, a network needs a larger state to tell its labels apart
LATCH_WINDOWS = 6  # the longest time constant of a latch, so that it still holds most of a cue one window later
YEAR = 365.2425 * 86_400  # seconds


class Shape(NamedTuple):
    """Rows have `inputs` numbers. Outputs are the probabilities of `classes` labels, or a number if that is 0."""

    inputs: int
    classes: int

    def architecture(self, settings: Hyperparameters, origins: int) -> Architecture:
        """With outputs at the last `origins` rows of a window."""
        loss = "softmax" if self.classes else "absolute"
        outputs = max(self.classes, 1)
        return settings.architecture(
            inputs=self.inputs, steps=settings.lookback, outputs=outputs, loss=loss, origins=origins
        )


@dataclass(frozen=True, eq=False)
class Network:
    """Trained weights, with the settings and the shape that they suit."""

    settings: Hyperparameters
    shape: Shape
    ensemble: Ensemble

    @property
    def lookback(self) -> int:
        return self.settings.lookback

    @property
    def history(self) -> pd.DataFrame:
        return pd.DataFrame(self.ensemble.history)

    def outputs(self, source: Sequences, windows: np.ndarray, origins: int, threads: int) -> np.ndarray:
        """(windows, origins, outputs), for the last `origins` rows of each window."""
        if source.numbers.shape[1] > self.shape.inputs:
            raise ValueError("The network was trained on other columns.")
        net = self.shape.architecture(self.settings, origins)
        return predict(net, self.ensemble.weights, source, windows, threads=threads).outputs[:, :, 0]

    def to_state(self) -> State:
        return vars(self.settings).copy(), self.ensemble.to_arrays()

    @classmethod
    def from_state(cls, meta: dict[str, Any], arrays: dict[str, np.ndarray], shape: Shape) -> Self:
        """`shape` follows from the file's columns, so weights that do not suit those are refused."""
        settings = Hyperparameters(**meta)
        check_count("lookback", settings.lookback, 1, MAX_LOOKBACK)
        return cls(settings, shape, Ensemble.from_arrays(arrays, shape.architecture(settings, 1), settings.n_models))


def train_network(
    settings: Hyperparameters, shape: Shape, source: Sequences, offsets: np.ndarray, tails: np.ndarray
) -> tuple[Network, Network]:
    """The network, and the same as it was before it saw the last `tails` rows of each sequence."""
    rng = np.random.default_rng(settings.random_state)
    net = shape.architecture(settings, settings.lookback)
    # In one direction, only the last quarter of a window has about as much past as a real prediction.
    validating = net if settings.bidirectional else shape.architecture(settings, -(-settings.lookback // 4))
    everything, before_tails = (_pool(offsets, ends, net.steps) for ends in (offsets[1:], offsets[1:] - tails))
    held_out = _held_out_windows(offsets, tails, validating.origins)
    data = TrainingData(source, in_passes, everything, before_tails, held_out, validating)
    trained, validated = train_ensemble(net, lambda _: _initial_weights(net, source.targets, rng), settings, data, rng)
    return Network(settings, shape, trained), Network(settings, shape, validated)


def held_out_tails(lengths: np.ndarray, lookback: int) -> np.ndarray:
    """Rows held out at the end of each sequence. Of many short ones, some go whole: their ends may be what matters."""
    short = lengths < 2 * lookback
    if np.count_nonzero(short) < HELD_OUT:
        return lengths // HELD_OUT
    return np.where(short, lengths * (np.cumsum(short) % HELD_OUT == 0), lengths // HELD_OUT)


def series_windows(offsets: np.ndarray) -> np.ndarray:
    """A window in each sequence, whose origin is still to be set."""
    windows = np.zeros(len(offsets) - 1, WINDOW_INDEX)
    windows["series"] = np.arange(len(windows))
    windows["begin"] = offsets[:-1]
    windows["end"] = windows["stop"] = offsets[1:]
    windows["weight"] = 1
    return windows


def windows_ending_at(rows: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    windows = series_windows(offsets)[np.searchsorted(offsets, rows, side="right") - 1]
    windows["origin"] = rows + 1
    return windows


def as_source(numbers: np.ndarray, labels: np.ndarray | None = None, targets: np.ndarray | None = None) -> Sequences:
    """Rows in the one form that the kernel is compiled for. `labels` are the inputs that are on, or -1."""
    labels = np.zeros((len(numbers), 0)) if labels is None else labels
    targets = np.full(len(numbers), np.nan, np.float32) if targets is None else targets
    given = (numbers, np.float32), (labels, np.int32), (targets.reshape(-1, 1), np.float32)
    return Sequences(*(np.require(array, dtype, ["C", "W"]) for array, dtype in given))


def time_features(panel: Panel) -> np.ndarray:
    """For each row the weekday and hour, or for longer steps the time of year. Undated rows get no column."""
    if not panel.calendar.dated:
        return np.zeros((panel.offsets[-1], 0), np.float32)
    first, stop = int(panel.starts.min()), int(panel.ends.max())
    table = clock_columns(panel.calendar, first, stop)
    if not table.shape[1]:
        years = panel.calendar.spans(np.arange(first, stop))[0].astype(np.int64) / YEAR
        angles = 2 * np.pi * np.outer(years, [1, 2])
        table = np.hstack([np.sin(angles), np.cos(angles)]).astype(np.float32)
    return table[ranges(panel.starts - first, panel.lengths)]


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
    from_input[:-1] *= 3  # few inputs are on at once,
    from_state[:-1] *= 0.3  # and they should outweigh the state
    units = np.arange(net.hidden // 2)
    triggers = rng.permutation(net.inputs)[units % net.inputs]
    hold = np.log(rng.uniform(2, LATCH_WINDOWS * net.steps, len(units)))
    from_state[:-1, np.arange(from_state.shape[1]) % net.hidden < len(units)] = 0
    # The second gate, forget or update, keeps the state. The LSTM's first lets the input in.
    for gate, sign in ((1, 1), (0, -1))[: 1 + (net.cell == "lstm")]:
        columns = gate * net.hidden + units
        from_state[-1, columns] = sign * hold
        from_input[:, columns] = 0
        from_input[triggers, columns] = -2 * sign * hold


def _pool(offsets: np.ndarray, ends: np.ndarray, steps: int) -> Pool:
    """The windows that end by `ends`. A sequence shorter than a window is one, whole."""
    windows = series_windows(offsets)
    windows["end"] = ends
    lengths = ends - offsets[:-1]
    first = np.minimum(lengths, steps)
    return Pool(windows, offsets[:-1] + first, (lengths - first + 1) * (lengths > 0))


def _held_out_windows(offsets: np.ndarray, tails: np.ndarray, origins: int) -> np.ndarray:
    """Windows whose last `origins` rows tile the tails."""
    tiles = Pool(series_windows(offsets), np.zeros_like(tails), -(-tails // origins))
    windows = tiles.evenly(max(VALIDATED_ROWS // origins, 32))
    windows["origin"] = (offsets[1:] - tails)[windows["series"]] + (windows["origin"] + 1) * origins
    return windows
