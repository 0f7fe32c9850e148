"""Exponential smoothing of many columns at once, for the regression of effects."""

import numpy as np

from tsrnn._engine.kernels.compiling import plain_entry


@plain_entry
def subtract_smoothed(
    x: np.ndarray, gains: np.ndarray, phases: np.ndarray, dampings: np.ndarray, states: np.ndarray, adjoint: bool
) -> None:
    """Replace x (T, S, n) with its errors against the smoothed values of the same phase, in each of P passes.

    `gains` is (P, T, S), and `states` (P, phases, S, n) starts as zeros. `adjoint` transposes each pass.
    """
    one = np.float32(1)
    for i in range(len(x)):
        t = len(x) - 1 - i if adjoint else i
        for p in range(len(gains)):
            phase, damping = t % phases[p], dampings[p]
            for s in range(x.shape[1]):
                read, write = (gains[p, t, s], one) if adjoint else (one, gains[p, t, s])
                if x.shape[2] == 1:  # spares a lone column the start of a vectorised loop
                    x[t, s, 0] = error = x[t, s, 0] - read * states[p, phase, s, 0]
                    states[p, phase, s, 0] = damping * (states[p, phase, s, 0] + write * error)
                    continue
                row, state = x[t, s], states[p, phase, s]
                for j in range(len(row)):
                    row[j] = error = row[j] - read * state[j]
                    state[j] = damping * (state[j] + write * error)
