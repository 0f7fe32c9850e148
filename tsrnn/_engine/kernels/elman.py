"""Elman's cell: s[t] = f(z), with z = W s[t-1] + U x[t] + b."""

from tsrnn._engine.kernels.activations import sigmoid, tanh
from tsrnn._engine.kernels.compiling import inner
from tsrnn._engine.kernels.plan import RELU, TANH
from tsrnn._engine.kernels.vectors import Vectors, maximum, where


@inner
def elman_forward(f: int, n: int, z: Vectors, s: Vectors) -> None:
    for j in range(n):
        s[j] = tanh(z[j]) if f == TANH else maximum(z[j], 0) if f == RELU else sigmoid(z[j])


@inner
def elman_backward(f: int, n: int, d_z: Vectors, s: Vectors, d_s: Vectors) -> None:
    for j in range(n):
        slope = 1 - s[j] * s[j] if f == TANH else where(s[j] > 0, 1, 0) if f == RELU else s[j] * (1 - s[j])
        d_z[j] = d_s[j] * slope
