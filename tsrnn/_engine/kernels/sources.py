"""How a batch reaches the tape. Each kind of source registers the function that gathers it."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numba.extending import overload

from tsrnn._engine.kernels.compiling import INNER_FLAGS
from tsrnn._engine.kernels.plan import Plan, Tape

F = TypeVar("F", bound=Callable[..., None])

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


def gathers(kind: type) -> Callable[[F], F]:
    def register(function: F) -> F:
        _GATHERERS[kind] = function
        return function

    return register


def gather(source: Any, windows: np.ndarray, plan: Plan, tape: Tape) -> None:
    """Fill the tape's inputs, targets and weights, a lane per window. Lanes beyond the windows get no weight."""
    raise TypeError("Only compiled code can gather.")


@overload(gather, jit_options=INNER_FLAGS | {"forceinline": False}, strict=False)
def _gatherer_of(source: Any, windows: Any, plan: Any, tape: Any) -> Callable[..., None]:
    return _GATHERERS[source.instance_class]
