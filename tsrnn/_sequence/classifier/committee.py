"""Networks of different lookbacks, and the say that each has.

A long window can recall a distant cue, but it also makes every training row unique, and so easier to learn by heart.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from tsrnn._data.panel import ranges
from tsrnn._engine.ensemble import State, checked_array
from tsrnn._engine.hyperparameters import Hyperparameters
from tsrnn._engine.kernels.sequences import Sequences
from tsrnn._engine.learner import thread_count
from tsrnn._io.archive import prefixed, under
from tsrnn._sequence.network import Network, Shape, tails_of, train_network, windows_ending_at

LOOKBACKS = (3, 9, 27, 81)
JUDGED_ROWS, JUDGED_CELLS = 10_000, 1_000_000


@dataclass(frozen=True, eq=False)
class Committee:
    networks: tuple[Network, ...]
    shares: np.ndarray  # of each one's log probabilities; they add up to 1

    @classmethod
    def train(cls, hyperparameters: Hyperparameters, shape: Shape, source: Sequences, offsets: np.ndarray) -> Self:
        lengths = np.diff(offsets)
        lookbacks = (
            [hyperparameters.lookback]
            if hyperparameters.lookback
            else np.unique(np.minimum(LOOKBACKS, lengths.max())).tolist()
        )
        tails = tails_of(lengths, lookbacks[-1])
        plans = (_settled(hyperparameters, lookback, len(source.targets), shape) for lookback in lookbacks)
        networks, unfinished = zip(*(train_network(plan, shape, source, offsets, tails) for plan in plans), strict=True)
        rows = ranges(offsets[1:] - tails, tails)
        rows = rows[~np.isnan(source.targets[rows, 0])][-min(JUDGED_ROWS, JUDGED_CELLS // shape.classes) :]
        if len(networks) == 1 or not len(rows):
            return cls(networks, np.full(len(networks), 1 / len(networks)))
        windows, threads = windows_ending_at(rows, offsets), thread_count(hyperparameters.n_jobs)
        logs = np.stack([_logs(network, source, windows, threads) for network in unfinished], axis=-1)
        return cls(networks, _best_shares(logs, source.targets[rows, 0].astype(np.int64)))

    @property
    def longest(self) -> Network:
        return max(self.networks, key=lambda network: network.lookback)

    @property
    def classes(self) -> int:
        return self.networks[0].shape.classes

    def chances(self, source: Sequences, windows: np.ndarray, threads: int) -> np.ndarray:
        """(windows, classes), for the last row of each window."""
        members = zip(self.networks, self.shares, strict=True)
        return softmax(sum(share * _logs(each, source, windows, threads) for each, share in members if share), axis=1)

    def to_state(self) -> State:
        metas, arrays = [], {"shares": self.shares}
        for at, network in enumerate(self.networks):
            meta, own = network.to_state()
            metas.append(meta)
            arrays |= prefixed(str(at), own)
        return {"networks": metas}, arrays

    @classmethod
    def from_state(cls, meta: dict[str, Any], arrays: dict[str, np.ndarray], shape: Shape) -> Self:
        networks = [Network.from_state(each, under(str(at), arrays), shape) for at, each in enumerate(meta["networks"])]
        shares = checked_array(arrays["shares"], np.float64, len(networks))
        if shares.min() < 0 or not np.isclose(shares.sum(), 1):
            raise ValueError("the networks' shares do not add up")
        return cls(tuple(networks), shares)


def _logs(network: Network, source: Sequences, windows: np.ndarray, threads: int) -> np.ndarray:
    return np.log(network.answers(source, windows, 1, threads)[:, 0].astype(float) + 1e-12)


def _best_shares(logs: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The least cross-entropy of (rows, classes, networks) `logs`, drawn towards equal shares where rows are few."""
    rows, equal = np.arange(len(labels)), np.full(logs.shape[-1], 1 / logs.shape[-1])

    def loss_and_gradient(shares: np.ndarray) -> tuple[float, np.ndarray]:
        pooled = log_softmax(logs @ shares, axis=1)
        gradient = np.einsum("rc,rcn->n", np.exp(pooled), logs) - logs[rows, labels].sum(axis=0) + 4 * (shares - equal)
        return (2 * ((shares - equal) ** 2).sum() - pooled[rows, labels].sum()) / len(rows), gradient / len(rows)

    whole = {"type": "eq", "fun": lambda shares: shares.sum() - 1}
    shares = minimize(loss_and_gradient, equal, jac=True, bounds=[(0, 1)] * len(equal), constraints=whole, tol=1e-8).x
    shares = shares.round(2).clip(0)
    return shares / shares.sum()


def _settled(hyperparameters: Hyperparameters, lookback: int, rows: int, shape: Shape) -> Hyperparameters:
    """A batch has about as many rows whatever the lookback."""
    return hyperparameters.with_defaults(
        lookback=lookback,
        hidden_size=96 if shape.classes >= 16 and rows >= 10_000 else 48,
        batch_size=int(np.clip(640 // lookback, 32, 128)),
        max_steps=int(np.clip(8 * np.sqrt(rows), 300, 3_000)),
        learning_rate=0.02 if lookback < 20 else 0.01,
    )
