"""The classifier's model: the probabilities of each row's label, from an ensemble of several lookbacks.

A long window can recall a distant cue, but it also makes every training row unique, and so easier to learn by heart.
Held-out rows decide the weight of each. The labels are the panel's first past covariate.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from tsrnn._data.panel import Panel, after_last_true, offsets_of, ranges
from tsrnn._engine.ensemble import State, checked_array
from tsrnn._engine.hyperparameters import Hyperparameters
from tsrnn._engine.kernels.sources import Sequences
from tsrnn._forecast.encoders import (
    MOST_STATIC_LEVELS,
    Encoder,
    encode,
    encoders_from_json,
    encoders_to_json,
    fit_encoders,
)
from tsrnn._io.archive import prefixed, under
from tsrnn._sequence.network import (
    MANY_CLASSES,
    Network,
    Shape,
    as_source,
    held_out_tails,
    series_windows,
    time_features,
    train_network,
    windows_ending_at,
)

LOOKBACKS = (3, 9, 27, 81)  # so that one is within a factor of three of any memory up to the last
MANY_SEQUENCES = 30  # enough to learn what the first label of a sequence means
WEIGHING_ROWS, WEIGHING_CELLS = 10_000, 1_000_000  # ample for four weights, and a bound on memory
EQUAL_WEIGHTS_PENALTY = 2  # in nats, so that it matters only where few rows are held out
PATHS = 64  # drawn through unknown labels; being stratified, they give a probability to about 0.02
CELLS_AT_ONCE = 4_000_000  # in those paths, to bound memory
GRADIENT_WINDOWS = 128  # enough for a smooth plot
_SHOWN = ("lookback", "hidden_size", "n_models", "batch_size", "max_steps", "learning_rate", "dropout", "weight_decay")

Encoders = tuple[tuple[Encoder, ...], ...]  # of the known, past and static covariates


@dataclass(frozen=True, eq=False)
class NextLabelModel:
    encoders: Encoders
    marks_starts: bool  # whether an input flags the first label of each sequence
    networks: tuple[Network, ...]
    weights: np.ndarray  # of each network's log probabilities; they add up to 1

    @classmethod
    def train(cls, panel: Panel, settings: Hyperparameters) -> Self:
        encoders = (
            fit_encoders(panel.schema.known, panel.known),
            fit_encoders(panel.schema.past[1:], panel.past[:, 1:]),
            fit_encoders(panel.schema.static, panel.static, MOST_STATIC_LEVELS),
        )
        marks_starts = len(panel.starts) >= MANY_SEQUENCES
        source = _source(encoders, marks_starts, panel)
        return cls(encoders, marks_starts, *_train_ensemble(settings, _shape(encoders, panel), source, panel))

    @property
    def longest(self) -> Network:
        return max(self.networks, key=lambda network: network.lookback)

    @property
    def memory(self) -> int:
        """The earlier rows that an answer depends on. A window's first row holds the label before it."""
        return self.longest.lookback + 1

    def probabilities(self, panel: Panel, rows: np.ndarray, threads: int) -> np.ndarray:
        """(rows, classes). A row that follows unknown labels gets the mean over paths drawn through them."""
        source = _source(self.encoders, self.marks_starts, panel)
        follows_label = source.labels[:, 0] >= 0
        follows_label[panel.offsets[:-1]] = True
        firsts = np.maximum.accumulate(np.where(follows_label, np.arange(len(follows_label)), 0))[rows]  # of blank runs
        direct = firsts == rows
        result = np.empty((len(rows), self.longest.shape.classes))
        result[direct] = self._pooled(source, windows_ending_at(rows[direct], panel.offsets), threads)
        runs, which = np.unique(firsts[~direct], return_inverse=True)
        leads = (rows - firsts)[~direct]
        lengths = np.zeros(len(runs), np.int64)
        np.maximum.at(lengths, which, leads + 1)
        means = self._path_means(source, windows_ending_at(runs, panel.offsets), lengths, threads)
        result[~direct] = means[offsets_of(lengths)[which] + leads]
        return result / result.sum(axis=1, keepdims=True)

    def sample(self, panel: Panel, n: int, temperature: float, rng: np.random.Generator, threads: int) -> np.ndarray:
        """(sequences, n) codes, drawn for the rows after each sequence's last label."""
        origins = after_last_true(~np.isnan(panel.past[:, 0]), panel)
        panel = panel.sliced(np.maximum(origins - self.memory, 0), origins + n)
        source = _source(self.encoders, self.marks_starts, panel)
        starts = windows_ending_at(panel.offsets[1:] - n, panel.offsets)
        draws = (rng.random(len(starts)) for _ in range(n))
        walk = self._walk(source, starts, np.full(len(starts), n), temperature, draws, threads)
        return np.stack([codes for _, codes in walk], axis=1)

    def gradient_flow(self, panel: Panel) -> np.ndarray:
        """The norm of the loss gradient at the state 0, 1, 2, ... steps back, over the rows that have the most past."""
        windows = windows_ending_at(np.flatnonzero(~np.isnan(panel.past[:, 0])), panel.offsets)
        pasts = np.minimum(windows["origin"] - windows["begin"], self.longest.lookback)
        windows = windows[pasts == pasts.max()]
        windows = windows[:: -(-len(windows) // GRADIENT_WINDOWS)].copy()
        net = self.longest.shape.architecture(self.longest.settings, 1)
        return self.longest.ensemble.gradient_flow(net, _source(self.encoders, self.marks_starts, panel), windows)

    def attributes(self, panel: Panel) -> dict[str, Any]:
        classes = pd.Index(panel.schema.past[0].categories, tupleize_cols=False).to_numpy()
        settings = {f"{name}_": getattr(self.longest.settings, name) for name in _SHOWN}
        return settings | {"classes_": classes, "history_": self.longest.history, "panel_": panel}

    def to_state(self) -> State:
        networks = []
        arrays = {"ensemble_weights": self.weights}
        for at, network in enumerate(self.networks):
            meta, own = network.to_state()
            networks.append(meta)
            arrays |= prefixed(str(at), own)
        encoders = [*map(encoders_to_json, self.encoders)]
        return {"encoders": encoders, "marks_starts": self.marks_starts, "networks": networks}, arrays

    @classmethod
    def from_state(cls, meta: dict[str, Any], arrays: dict[str, np.ndarray], panel: Panel) -> Self:
        encoders = tuple(map(encoders_from_json, meta["encoders"]))
        if [*map(len, encoders)] != [panel.known.shape[1], panel.past.shape[1] - 1, panel.static.shape[1]]:
            raise ValueError("the model and the history have different covariates")
        shape = _shape(encoders, panel)
        weights = checked_array(arrays["ensemble_weights"], np.float64, len(meta["networks"]))
        if not shape.classes or weights.min() < 0 or not np.isclose(weights.sum(), 1):
            raise ValueError("there are no classes, or the ensemble's weights do not add up")
        networks = (Network.from_state(each, under(str(at), arrays), shape) for at, each in enumerate(meta["networks"]))
        return cls(encoders, bool(meta["marks_starts"]), tuple(networks), weights)

    def _pooled(self, source: Sequences, windows: np.ndarray, threads: int) -> np.ndarray:
        """(windows, classes): the ensemble's probabilities for the last row of each window."""
        members = zip(self.networks, self.weights, strict=True)
        return softmax(sum(weight * _logs(each, source, windows, threads) for each, weight in members if weight), 1)

    def _path_means(self, source: Sequences, starts: np.ndarray, lengths: np.ndarray, threads: int) -> np.ndarray:
        """For the rows of each blank run, end to end. Every run has the same draws, so none depends on the others."""
        classes = self.longest.shape.classes
        places = offsets_of(lengths)
        means = np.empty((places[-1], classes))
        order = np.argsort(-lengths, kind="stable")
        cells = PATHS * np.cumsum((lengths[order] + self.longest.lookback) * (source.numbers.shape[1] + 2) + classes)
        for runs in np.split(order, np.flatnonzero(np.diff(cells // CELLS_AT_ONCE)) + 1) if len(order) else ():
            rng = np.random.default_rng(0)
            strata = ((rng.permutation(PATHS) + rng.random()) / PATHS for _ in range(lengths[runs[0]]))
            draws = (np.tile(each, len(runs)) for each in strata)
            paths = np.repeat(runs, PATHS)
            for lead, (found, _) in enumerate(self._walk(source, starts[paths], lengths[paths], 1.0, draws, threads)):
                means[places[runs[: len(found) // PATHS]] + lead] = found.reshape(-1, PATHS, classes).mean(axis=1)
        return means

    def _walk(
        self,
        source: Sequences,
        starts: np.ndarray,
        lengths: np.ndarray,
        temperature: float,
        draws: Iterator[np.ndarray],
        threads: int,
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Probabilities and drawn codes, as each path goes on from its window in `starts`. The longest come first."""
        firsts = starts["origin"] - 1
        before = np.minimum(firsts - starts["begin"], self.longest.lookback)
        rows = ranges(firsts - before, before + lengths)
        paths = as_source(source.numbers[rows], source.labels[rows])
        windows = series_windows(offsets_of(before + lengths))
        windows["origin"] = windows["begin"] + before + 1
        for uniform in draws:
            probabilities = self._pooled(paths, windows, threads)
            codes = _draw(probabilities, temperature, uniform[: len(windows)])
            yield probabilities, codes
            windows = windows[windows["origin"] < windows["stop"]]
            paths.labels[windows["origin"], 0] = paths.numbers.shape[1] + codes[: len(windows)]
            windows["origin"] += 1


def _shape(encoders: Encoders, panel: Panel) -> Shape:
    classes = len(panel.schema.past[0].categories or ())
    return Shape(_source(encoders, False, panel.select([0]).sliced(0, 1)).numbers.shape[1] + classes, classes)


def _source(encoders: Encoders, marks_starts: bool, panel: Panel) -> Sequences:
    """A row's inputs are its known covariates and time, and the label and past covariates of the row before."""
    before = np.roll(panel.past, 1, axis=0)
    before[panel.offsets[:-1]] = np.nan
    past = encode(encoders[1], before[:, 1:], spare=1)
    past[panel.offsets[:-1][panel.lengths > 1] + 1, -1] = marks_starts
    static = np.repeat(encode(encoders[2], panel.static), panel.lengths, axis=0)
    numbers = np.hstack([encode(encoders[0], panel.known), past, static, time_features(panel)])
    return as_source(numbers, np.nan_to_num(numbers.shape[1] + before[:, :1], nan=-1), panel.past[:, 0])


def _train_ensemble(
    settings: Hyperparameters, shape: Shape, source: Sequences, panel: Panel
) -> tuple[tuple[Network, ...], np.ndarray]:
    """A network for each lookback, and their weights, judged before the networks saw the held-out rows."""
    lookbacks = np.unique(settings.lookback or np.minimum(LOOKBACKS, panel.lengths.max())).tolist()
    tails = held_out_tails(panel.lengths, lookbacks[-1])
    plans = (_with_defaults(settings, lookback, len(source.targets), shape.classes) for lookback in lookbacks)
    trained = (train_network(plan, shape, source, panel.offsets, tails) for plan in plans)
    networks, validated = zip(*trained, strict=True)
    rows = ranges(panel.offsets[1:] - tails, tails)
    rows = rows[~np.isnan(source.targets[rows, 0])][-min(WEIGHING_ROWS, WEIGHING_CELLS // shape.classes) :]
    if len(networks) == 1 or not len(rows):
        return networks, np.full(len(networks), 1 / len(networks))
    windows = windows_ending_at(rows, panel.offsets)
    logs = np.stack([_logs(network, source, windows, settings.threads) for network in validated], axis=-1)
    return networks, _stacking_weights(logs, source.targets[rows, 0].astype(np.int64))


def _with_defaults(settings: Hyperparameters, lookback: int, rows: int, classes: int) -> Hyperparameters:
    return settings.with_defaults(
        lookback=lookback,
        hidden_size=96 if classes >= MANY_CLASSES and rows >= 10_000 else 48,
        batch_size=int(np.clip(640 // lookback, 32, 128)),  # about as many rows whatever the lookback
        max_steps=int(np.clip(8 * np.sqrt(rows), 300, 3_000)),
        learning_rate=0.02 if lookback < 20 else 0.01,  # gradients through long windows are less steady
    )


def _stacking_weights(logs: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The weights with the least cross-entropy for `logs` (rows, classes, networks), shrunk towards equal ones."""
    rows = np.arange(len(labels))
    equal = np.full(logs.shape[-1], 1 / logs.shape[-1])

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        pooled = log_softmax(logs @ weights, axis=1)
        loss = EQUAL_WEIGHTS_PENALTY * ((weights - equal) ** 2).sum() - pooled[rows, labels].sum()
        d_weights = np.einsum("rc,rcn->n", np.exp(pooled), logs) - logs[rows, labels].sum(axis=0)
        return loss / len(rows), (d_weights + 2 * EQUAL_WEIGHTS_PENALTY * (weights - equal)) / len(rows)

    add_up = {"type": "eq", "fun": lambda weights: weights.sum() - 1}
    best = minimize(loss_and_gradient, equal, jac=True, bounds=[(0, 1)] * len(equal), constraints=add_up, tol=1e-8).x
    best = best.round(2).clip(0)  # a network of no weight is never run
    return best / best.sum()


def _logs(network: Network, source: Sequences, windows: np.ndarray, threads: int) -> np.ndarray:
    return np.log(network.outputs(source, windows, 1, threads)[:, 0].astype(float) + 1e-12)


def _draw(probabilities: np.ndarray, temperature: float, uniform: np.ndarray) -> np.ndarray:
    if temperature == 0:
        return probabilities.argmax(axis=1)
    mass = np.cumsum((probabilities / probabilities.max(axis=1, keepdims=True)) ** (1 / temperature), axis=1)
    return np.count_nonzero(mass[:, :-1] <= uniform[:, None] * mass[:, -1:], axis=1)
