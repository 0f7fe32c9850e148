"""How the imputer's networks learn and answer: runs of rows are hidden in copies of the data, and guessed."""

import numpy as np

from tsrnn._data.panel import ranges
from tsrnn._engine.hyperparameters import Hyperparameters
from tsrnn._engine.kernels.sources import Sequences
from tsrnn._sequence.network import MANY_CLASSES, Network, Shape, held_out_tails, train_network, windows_ending_at

HIDDEN_SHARE = 0.2  # enough targets in each window, while most of their neighbours stay in view
TRAINING_ROWS = 400_000  # in all copies together, to bound time and memory
MOST_COPIES = 40  # by then each value has been hidden about eight times
OUTPUTS_AT_ONCE = 20_000_000  # to bound memory


def copy_count(rows: int) -> int:
    return int(np.clip(TRAINING_ROWS // rows, 1, MOST_COPIES))


def tiled(offsets: np.ndarray, copies: int) -> np.ndarray:
    """The offsets of the same series so many times over."""
    return np.append(offsets[:-1] + offsets[-1] * np.arange(copies)[:, None], copies * offsets[-1])


def hidden_runs(seen: np.ndarray, copies: int, longest: int, seed: int | None) -> np.ndarray:
    """A mask over `copies` of the rows. Runs have up to `longest` rows, but a third are as long as the real holes."""
    rng = np.random.default_rng(seed)
    size = copies * len(seen)
    edges = np.flatnonzero(np.diff(~seen, prepend=False, append=False))
    real = np.minimum(edges[1::2] - edges[::2], 4 * longest)
    lengths = np.ceil(longest * (1 - rng.random(size // 4 + 1)) ** 1.5).astype(np.int64)  # short ones are commoner
    if len(real):
        lengths[::3] = rng.choice(real, len(lengths[::3]))
    lengths = lengths[: np.searchsorted(np.cumsum(lengths), HIDDEN_SHARE * size) + 1]
    hidden = np.zeros(size, bool)
    hidden[ranges(rng.integers(size, size=len(lengths)), lengths) % size] = True
    return hidden


def train_on_copies(
    settings: Hyperparameters, shape: Shape, source: Sequences, offsets: np.ndarray, lookback: int
) -> Network:
    """`source` holds the sequences between `offsets` several times over, with other runs hidden each time."""
    lengths = np.diff(offsets)
    copies = len(source.targets) // lengths.sum()
    lookback = min(lookback, 2 * int(lengths.max()))
    fewest_steps = 300 if shape.classes else 50  # labels are learnt from nothing; numbers only need a correction
    settings = settings.with_defaults(
        lookback=lookback,
        hidden_size=24 if shape.classes < MANY_CLASSES else 64,
        batch_size=32,
        max_steps=int(np.clip(6 * np.sqrt(lengths.sum()), fewest_steps, 2_000)),
        learning_rate=0.02 if shape.classes else 0.01,
        weight_decay=0.1,  # the copies repeat each row, which invites learning it by heart
    )
    tails = np.tile(held_out_tails(lengths, lookback), copies)
    return train_network(settings, shape, source, tiled(offsets, copies), tails)[0]


def answers_at(network: Network, source: Sequences, offsets: np.ndarray, rows: np.ndarray, threads: int) -> np.ndarray:
    """The number, or the likeliest class, in each of the sorted `rows`.

    Windows overlap by half, and each answers for its middle, or for its end if it only looks back.
    """
    steps = network.lookback
    stride = max(steps // 2, 1)
    margin = (steps - stride) // 2 * network.settings.bidirectional
    windows = windows_ending_at(rows, offsets)
    windows["origin"] = windows["begin"] + ((rows - windows["begin"]) // stride + 1) * stride + margin
    places = rows - windows["origin"] + steps
    is_new = (np.diff(windows["origin"], prepend=-1) != 0) | (np.diff(windows["series"], prepend=-1) != 0)
    windows, which = windows[is_new], np.cumsum(is_new) - 1
    at_once = max(OUTPUTS_AT_ONCE // (steps * max(network.shape.classes, 1)), 1)
    result = np.zeros(len(rows))
    for first in range(0, len(windows), at_once):
        part = slice(*np.searchsorted(which, [first, first + at_once]))
        outputs = network.outputs(source, windows[first : first + at_once], steps, threads)
        found = outputs[which[part] - first, places[part]]
        result[part] = found.argmax(axis=1) if network.shape.classes else found[:, 0]
    return result
