"""How a batch of windows becomes tiles. Each kind of source registers the function that gathers it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tsrnn._engine.kernels.compiling import entry
from tsrnn._engine.kernels.linking import declare
from tsrnn._engine.kernels.plan import Plan
from tsrnn._engine.kernels.pointers import add_lanes, as_floats, as_vectors, fill
from tsrnn._engine.kernels.threads import NO_DENORMALS, increment, swap_float_mode
from tsrnn._engine.kernels.tiles import Leads, Tile, open_tile, sample_leads
from tsrnn._engine.kernels.vectors import LANES, Vectors

# Says where one window lies, so that windows are never copied out in Python.
# All rows count from the start of the source's arrays.
WINDOW_INDEX = np.dtype(
    [
        ("origin", np.int64),  # the first row to forecast, at the last origin
        ("begin", np.int64),  # rows before this are padding
        ("end", np.int64),  # targets from here on are not scored
        ("stop", np.int64),  # the series' rows stop here
        ("clock", np.int64),  # added to a row, gives its row in the calendar table
        ("series", np.int32),
        ("resumes", np.bool_),  # starts from the state that this place in the batch ended with
        ("non_negative", np.bool_),
        ("centre", np.float64),
        ("scale", np.float64),
        ("weight", np.float64),
    ],
    align=True,
)
_GATHERERS: dict[type, Callable[..., None]] = {}


def gathers[F: Callable[..., None]](kind: type) -> Callable[[F], F]:
    def register(function: F) -> F:
        _GATHERERS[kind] = function
        return function

    return register


def gather(source: Any, windows: np.ndarray, plan: Plan, tile: Tile, leads: Leads, scratch: Vectors) -> None:
    """Fill the tile's inputs, targets and weights, a lane per window. Lanes beyond the windows get no weight."""
    raise TypeError("Only compiled code can gather.")


declare(gather, lambda source, *_: _GATHERERS[source.instance_class], is_inlined=False)


@entry
def gather_tiles(
    source: Any,
    plan: Plan,
    windows: np.ndarray,
    batches_before: int,
    tiles: np.ndarray,
    offsets: np.ndarray,
    exports: np.ndarray,
    claimed: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Fill `tiles` (batches, tiles, floats) from `windows` (batches, batch). Threads share `claimed`."""
    lanes = plan.width * LANES
    count = -(-windows.shape[1] // lanes)
    mode = swap_float_mode(NO_DENORMALS)
    while True:
        ticket = increment(claimed, 0) - 1
        if ticket >= len(windows) * count:
            break
        batch, number = ticket // count, ticket % count
        some, tile = windows[batch][number * lanes : (number + 1) * lanes], open_tile(tiles[batch, number], offsets)
        leads = sample_leads(plan, plan.gathered, plan.horizon, batches_before + batch, number)
        gather(source, some, plan, tile, leads, as_vectors(scratch))
        add_lanes(as_vectors(scratch), lanes, exports, number * lanes, 1.0)
        for lane in range(len(some)):
            as_floats(tile.resumes)[lane] = some[lane].resumes
    swap_float_mode(mode)


class Sequences(NamedTuple):
    """A source with a ready row for each recurrent step. A window is the `steps` rows before its origin."""

    numbers: np.ndarray  # rows, n: the first n inputs
    labels: np.ndarray  # rows, m: inputs to set to 1, or -1 for none
    targets: np.ndarray  # rows, K: NaN where there is no loss


@gathers(Sequences)
def _gather_sequences(
    source: Sequences, windows: np.ndarray, plan: Plan, tile: Tile, leads: Leads, scratch: Vectors
) -> None:
    lanes, unread = plan.width * LANES, plan.steps - plan.origins
    fill(tile.inputs, plan.steps * plan.inputs * plan.width, 0.0)
    for field in tile.targets, tile.weights:
        fill(field, plan.origins * plan.horizon * plan.width, 0.0)
    fill(tile.floors, plan.origins * plan.horizon * plan.width, -np.inf)
    fill(tile.present, plan.steps * plan.width, 0.0)
    for lane in range(len(windows)):
        window = windows[lane]
        first = window.origin - plan.steps
        for row in range(max(first, window.begin), min(window.origin, window.stop)):
            t = row - first
            inputs = as_floats(tile.inputs) + (t * plan.inputs * lanes + lane)
            as_floats(tile.present)[t * lanes + lane] = 1
            for j in range(source.numbers.shape[1]):
                inputs[j * lanes] = source.numbers[np.uint64(row), np.uint64(j)]
            for j in range(source.labels.shape[1]):
                if source.labels[row, j] >= 0:
                    inputs[source.labels[row, j] * lanes] = 1
            for k in range(plan.horizon if t >= unread and row < window.end else 0):
                if not np.isnan(source.targets[row, k]):
                    at = ((t - unread) * plan.horizon + k) * lanes + lane
                    as_floats(tile.targets)[at], as_floats(tile.weights)[at] = source.targets[row, k], window.weight
