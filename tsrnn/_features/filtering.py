"""Exponential smoothing of many columns at once, for the regression of effects."""

import numpy as np

from tsrnn._engine.kernels.compiling import entry


@entry
def subtract_smoothed(x: np.ndarray, gains: np.ndarray, damping: float, states: np.ndarray, adjoint: bool) -> None:
    """Replace x (T, S, n) with its errors against the smoothed values of the same phase.

    `gains` is (T, S), and `states` (phases, S, n) starts as zeros. `adjoint` applies the transposed operator.
    """
    for i in range(len(x)):
        t = len(x) - 1 - i if adjoint else i
        phase = t % len(states)
        for s in range(x.shape[1]):
            read = gains[t, s] if adjoint else np.float32(1)
            write = np.float32(1) if adjoint else gains[t, s]
            for j in range(x.shape[2]):
                error = x[t, s, j] - read * states[phase, s, j]
                states[phase, s, j] = damping * (states[phase, s, j] + write * error)
                x[t, s, j] = error
