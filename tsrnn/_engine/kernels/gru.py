"""The GRU's gates. `x` and `s` are the input's and the state's products: reset, update, new; n vectors each."""

from tsrnn._engine.kernels.activations import sigmoid, tanh
from tsrnn._engine.kernels.compiling import inner
from tsrnn._engine.kernels.vectors import Vectors


@inner
def gru_forward(n: int, x: Vectors, s: Vectors, h_before: Vectors, h: Vectors) -> None:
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
