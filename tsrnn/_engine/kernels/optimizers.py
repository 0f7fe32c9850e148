"""One update of the flat weight vector, with PyTorch's equations: SGD with momentum, or AdamW."""

import math
from typing import NamedTuple

import numpy as np

from tsrnn._engine.kernels.compiling import inner
from tsrnn._engine.kernels.pointers import add_to, as_vectors
from tsrnn._engine.kernels.vectors import LANES, splat, sqrt, total

FIRST_DECAY, SECOND_DECAY, EPSILON = 0.9, 0.999, 1e-8


class Optimizer(NamedTuple):
    adam: bool
    momentum: float
    weight_decay: float
    clip_norm: float
    averaging: float  # the newest weights' share in their running average
    moments: np.ndarray  # 4, weights: the first, the second, that average, and each weight's share of the rate


@inner
def update(optimizer: Optimizer, values: np.ndarray, gradients: np.ndarray, rate: float, step: int) -> float:
    """Sum the shards' gradients into the first, in order, and take update number `step`. Return the gradient's norm."""
    n = len(values) // LANES
    w, d_w, first = as_vectors(values), as_vectors(gradients), as_vectors(optimizer.moments)
    second, average, multiplier, squares = first + n, first + 2 * n, first + 3 * n, splat(0)
    for shard in range(1, len(gradients)):
        add_to(d_w + shard * n, d_w, n)
    for j in range(n):
        squares += d_w[j] * d_w[j]
    norm = math.sqrt(total(squares))
    clip, kept = min(1.0, optimizer.clip_norm / (norm + 1e-6)), 1 - rate * optimizer.weight_decay
    if optimizer.adam:
        stride, debias = rate / (1 - FIRST_DECAY ** float(step)), 1 / (1 - SECOND_DECAY ** float(step))
        for j in range(n):
            g = clip * d_w[j]
            first[j] = FIRST_DECAY * first[j] + (1 - FIRST_DECAY) * g
            second[j] = SECOND_DECAY * second[j] + (1 - SECOND_DECAY) * g * g
            w[j] = kept * w[j] - stride * multiplier[j] * first[j] / (sqrt(debias * second[j]) + EPSILON)
    else:
        for j in range(n):
            first[j] = optimizer.momentum * first[j] + clip * d_w[j]
            w[j] = kept * w[j] - rate * multiplier[j] * first[j]
    for j in range(n):
        average[j] += optimizer.averaging * (w[j] - average[j])
    return norm
