"""One step of each recurrent cell, forward and backward, on the n vectors of a tile's state."""

from tsrnn._engine.kernels.activations import sigmoid, tanh
from tsrnn._engine.kernels.compiling import inner
from tsrnn._engine.kernels.plan import RELU, TANH
from tsrnn._engine.kernels.vectors import Vectors, maximum, where

CELL_BLOCK = 4  # where the LSTM keeps c


@inner
def elman_forward(f: int, n: int, z: Vectors, s: Vectors) -> None:
    """Elman's cell: s[t] = f(z), with z = W s[t-1] + U x[t] + b."""
    for j in range(n):
        s[j] = tanh(z[j]) if f == TANH else maximum(z[j], 0) if f == RELU else sigmoid(z[j])


@inner
def elman_backward(f: int, n: int, d_z: Vectors, s: Vectors, d_s: Vectors) -> None:
    for j in range(n):
        slope = 1 - s[j] * s[j] if f == TANH else where(s[j] > 0, 1, 0) if f == RELU else s[j] * (1 - s[j])
        d_z[j] = d_s[j] * slope


@inner
def gru_forward(n: int, x: Vectors, s: Vectors, h_before: Vectors, h: Vectors) -> None:
    """`x` and `s` are the input's and the state's products: reset, update, new; n vectors each."""
    for j in range(2 * n):
        x[j] = sigmoid(x[j] + s[j])
    for j in range(n):
        reset, update = x[j], x[n + j]
        new = tanh(x[2 * n + j] + reset * s[2 * n + j])
        x[2 * n + j], h[j] = new, new + update * (h_before[j] - new)


@inner
def gru_backward(n: int, x: Vectors, s: Vectors, h_before: Vectors, d_h: Vectors, d_h_before: Vectors) -> None:
    """Overwrite both products with their gradients."""
    for j in range(n):
        reset, update, new, d = x[j], x[n + j], x[2 * n + j], d_h[j]
        d_new = d * (1 - update) * (1 - new * new)
        x[j] = s[j] = d_new * s[2 * n + j] * reset * (1 - reset)
        x[n + j] = s[n + j] = d * (h_before[j] - new) * update * (1 - update)
        x[2 * n + j], s[2 * n + j] = d_new, d_new * reset
        d_h_before[j] += d * update


@inner
def lstm_forward(n: int, z: Vectors, z_before: Vectors, h: Vectors) -> None:
    """A step keeps six blocks of n vectors: input, forget, candidate, output, c and tanh(c)."""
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
