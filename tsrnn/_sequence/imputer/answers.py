"""A network's settings for filling holes, and its answers at the holes."""

import numpy as np

from tsrnn._engine.hyperparameters import Hyperparameters
from tsrnn._engine.kernels.sequences import Sequences
from tsrnn._sequence.imputer.holes import repeated
from tsrnn._sequence.network import Network, Shape, tails_of, train_network, windows_ending_at

TRAINING_ROWS, MOST_COPIES = 400_000, 40  # in all copies together
_OUTPUTS_AT_ONCE = 20_000_000


def copies_of(rows: int) -> int:
    return int(np.clip(TRAINING_ROWS // rows, 1, MOST_COPIES))


def trained(
    hyperparameters: Hyperparameters, shape: Shape, source: Sequences, offsets: np.ndarray, lookback: int
) -> Network:
    """`source` holds the sequences between `offsets` several times over, with other runs hidden each time."""
    rows, copies = int(offsets[-1]), len(source.targets) // int(offsets[-1])
    hyperparameters = hyperparameters.with_defaults(
        lookback=lookback,
        hidden_size=24 if shape.classes < 16 else 64,
        batch_size=32,
        max_steps=int(np.clip(6 * np.sqrt(rows), 300 if shape.classes else 50, 2_000)),
        learning_rate=0.02 if shape.classes else 0.01,
        weight_decay=0.1,
    )
    tails = np.tile(tails_of(np.diff(offsets), lookback), copies)
    return train_network(hyperparameters, shape, source, repeated(offsets, copies), tails)[0]


def answers_at(network: Network, source: Sequences, offsets: np.ndarray, rows: np.ndarray, threads: int) -> np.ndarray:
    """The number, or the likeliest class, in each of the sorted `rows`.

    Windows overlap by half, and each answers for its middle, or for its end if it only looks back.
    """
    steps, windows = network.lookback, windows_ending_at(rows, offsets)
    stride = max(steps // 2, 1)
    margin = (steps - stride) // 2 * network.hyperparameters.bidirectional
    windows["origin"] = windows["begin"] + ((rows - windows["begin"]) // stride + 1) * stride + margin
    is_new = (np.diff(windows["origin"], prepend=-1) != 0) | (np.diff(windows["series"], prepend=-1) != 0)
    which, places, windows = np.cumsum(is_new) - 1, rows - windows["origin"] + steps, windows[is_new]
    result, at_once = np.zeros(len(rows)), max(_OUTPUTS_AT_ONCE // (steps * max(network.shape.classes, 1)), 1)
    for first in range(0, len(windows), at_once):
        part = slice(*np.searchsorted(which, [first, first + at_once]))
        found = network.answers(source, windows[first : first + at_once], steps, threads)[
            which[part] - first, places[part]
        ]
        result[part] = found.argmax(axis=1) if network.shape.classes else found[:, 0]
    return result
