"""The LSTM's gates. A step keeps six blocks of n vectors: input, forget, candidate, output, c and tanh(c)."""

from tsrnn._engine.kernels.activations import sigmoid, tanh
from tsrnn._engine.kernels.compiling import inner
from tsrnn._engine.kernels.vectors import Vectors, where

CELL_BLOCK = 4


@inner
def lstm_forward(n: int, z: Vectors, z_before: Vectors, h: Vectors) -> None:
    for j in range(n):
        i, f, g = sigmoid(z[j]), sigmoid(z[n + j]), tanh(z[2 * n + j])
        z[j], z[n + j], z[2 * n + j], z[4 * n + j] = i, f, g, f * z_before[4 * n + j] + i * g
    for j in range(n):  # a second loop keeps the chains of dependent instructions short
        o, squashed = sigmoid(z[3 * n + j]), tanh(z[4 * n + j])
        z[3 * n + j], z[5 * n + j], h[j] = o, squashed, o * squashed


@inner
def lstm_hold(n: int, z: Vectors, z_before: Vectors, present: Vectors, width: int) -> None:
    """In padded lanes, shut the input gate and open the forget gate: c and its gradient then pass unchanged."""
    for j in range(n):
        live = present[j & (width - 1)] > 0
        z[j], z[n + j] = where(live, z[j], 0), where(live, z[n + j], 1)
        z[4 * n + j] = where(live, z[4 * n + j], z_before[4 * n + j])


@inner
def lstm_backward(n: int, z: Vectors, z_before: Vectors, d_h: Vectors, d_cell: Vectors) -> None:
    """Overwrite the gates with the gradients of their pre-activations, and take `d_cell` one step back."""
    for j in range(n):
        i, f, g, o, squashed = z[j], z[n + j], z[2 * n + j], z[3 * n + j], z[5 * n + j]
        d_c = d_cell[j] + d_h[j] * o * (1 - squashed * squashed)
        z[j] = d_c * g * i * (1 - i)
        z[n + j] = d_c * z_before[4 * n + j] * f * (1 - f)
        z[2 * n + j] = d_c * i * (1 - g * g)
        z[3 * n + j] = d_h[j] * squashed * o * (1 - o)
        d_cell[j] = d_c * f
