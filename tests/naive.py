"""The networks and losses in plain float64 NumPy, as a witness. Imports nothing from tsrnn.

Everything is analytic in the weights, so a complex step gives exact derivatives; dropping the imaginary part
stops a gradient.
"""

from statistics import NormalDist

import numpy as np

LEVELS = np.array([0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975])
EMPHASIS = np.array([0.5, 0.5, 0.25, 1.0, 0.25, 0.5, 0.5])


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def relu(x):
    return np.where(x.real > 0, x, 0)


def affine(matrix, x):
    return x @ matrix[:-1] + matrix[-1]


def step(cell, from_input, from_state, h, c):
    if cell == "lstm":
        i, f, g, o = np.split(from_input + from_state, 4, axis=1)
        c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
        return sigmoid(o) * np.tanh(c), c
    if cell == "gru":
        (xr, xz, xn), (sr, sz, sn) = np.split(from_input, 3, axis=1), np.split(from_state, 3, axis=1)
        z = sigmoid(xz + sz)
        return (1 - z) * np.tanh(xn + sigmoid(xr + sr) * sn) + z * h, c
    return {"tanh": np.tanh, "sigmoid": sigmoid, "relu": relu}[cell](from_input + from_state), c


def sweep(net, input_matrix, state_matrix, x, present):
    h = c = np.zeros((x.shape[1], net.hidden))
    states = []
    for t in range(len(x)):
        if (len(x) - t) % (net.truncation or len(x)) == 0:
            h, c = h.real, c.real
        new_h, new_c = step(net.cell, affine(input_matrix, x[t]), affine(state_matrix, h), h, c)
        h, c = np.where(present[t, :, None], new_h, h), np.where(present[t, :, None], new_c, c)
        states.append(h)
    return np.array(states)


def summaries(net, weights, x, present):
    """(origins, B, D * H) from x of shape (T, B, F)."""
    for layer in range(net.layers):
        both = []
        for direction, order in enumerate([1, -1][: net.directions]):
            matrices = weights[f"input_{layer}_{direction}"], weights[f"state_{layer}_{direction}"]
            both.append(sweep(net, *matrices, x[::order], present[::order])[::order])
        x = np.concatenate(both, axis=2)
    return np.concatenate([both[0][-net.origins :], *(back[: net.origins] for back in both[1:])], axis=2)


def head(net, weights, summary, features=None):
    """(origins, B, K, Q); `features` has shape (origins, B, K, step features)."""
    if not net.mixer:
        return affine(weights["output"], summary).reshape(*summary.shape[:2], net.horizon, net.outputs)
    shared = affine(weights["shared"], relu(affine(weights["context"], summary)))
    softened = features / np.sqrt(1 + 0.5 * abs(features))
    raw = affine(weights["output"], relu(shared[:, :, None] + affine(weights["step"], softened)))
    gated = 0.25 * (raw[..., net.outputs :] * features).sum(-1, keepdims=True)
    return raw[..., : net.outputs] + gated * (np.arange(net.outputs) == (3 if net.loss == "quantile" else 0))


def finish(loss, raw):
    if loss == "softmax":
        return np.exp(raw) / np.exp(raw).sum(-1, keepdims=True)
    if loss != "quantile":
        return raw
    gaps = np.diff([NormalDist().inv_cdf(level) for level in LEVELS])
    ramps = (raw + np.sqrt(raw**2 + 4)) / 2
    below = np.cumsum((ramps[..., :3] * gaps[:3])[..., ::-1], -1)[..., ::-1]
    above = np.cumsum(ramps[..., 4:7] * gaps[3:], -1)
    return raw[..., 3:4] + np.concatenate([-below, 0 * raw[..., :1], above], -1)


def mean_loss(loss, outputs, targets, weights, floors=-np.inf):
    error = outputs - targets[..., None]
    if loss == "softmax":
        each = -np.log(np.take_along_axis(outputs, targets[..., None].astype(int), -1))
    elif loss == "quantile":
        above_floor = (targets > floors)[..., None]
        each = EMPHASIS * error * np.where(error.real > 0, 1 - LEVELS, -LEVELS * above_floor)
    else:
        each = error**2 if loss == "squared" else error * np.sign(error.real)
    return (each.sum(-1) * weights).mean()


def loss_of_the_mean(raw, targets, weights, floors, scatters):
    """Huber's loss of the eighth output: the way from the median, which it cannot move, to the target, in scatters."""
    error = raw[..., 7] - (targets - np.maximum(raw[..., 3].real, floors)) / scatters
    each = np.where(abs(error.real) < 16, error**2 / 2, 16 * (error * np.sign(error.real) - 8))
    return 0.25 * (each * weights).mean()


def gradient(function, weights):
    """The derivative of function(weights) for every entry of a dict of matrices."""
    result = {name: np.zeros(matrix.shape) for name, matrix in weights.items()}
    for name, matrix in weights.items():
        for index in np.ndindex(matrix.shape):
            nudged = matrix.astype(complex)
            nudged[index] += 1e-30j
            result[name][index] = function(weights | {name: nudged}).imag * 1e30
    return result


def slope(function, weights, direction):
    """The derivative along one direction, for networks too large to take entry by entry."""
    return function({name: matrix + 1e-30j * direction[name] for name, matrix in weights.items()}).imag * 1e30
