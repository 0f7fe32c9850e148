"""One training step (forward, backward, clipping, Adam) in PyTorch and in JAX, for the engine benchmark."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import torch

GATES = {"lstm": 4, "gru": 3, "rnn": 1}


def torch_step(
    cell: str, x: np.ndarray, y: np.ndarray, hidden: int, threads: int, clip: bool = True
) -> Callable[[], None]:
    """x is (batch, steps, inputs) and y is (batch, outputs)."""
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    layer = {"lstm": torch.nn.LSTM, "gru": torch.nn.GRU, "rnn": torch.nn.RNN}[cell](x.shape[2], hidden)
    head = torch.nn.Linear(hidden, y.shape[1])
    weights = [*layer.parameters(), *head.parameters()]
    optimizer, inputs, targets = (
        torch.optim.Adam(weights, 1e-4, fused=True),
        torch.tensor(x.swapaxes(0, 1).copy()),
        torch.tensor(y),
    )

    def step() -> None:
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(head(layer(inputs)[0][-1]), targets).backward()
        if clip:
            torch.nn.utils.clip_grad_norm_(weights, 1.0)
        optimizer.step()

    return step


def _jax_loss(cell: str, w: dict[str, Any], x: Any, y: Any) -> Any:
    def advance(state: tuple[Any, Any], from_input: Any) -> tuple[tuple[Any, Any], None]:
        h, c = state
        from_state = h @ w["state"]
        if cell == "lstm":
            i, f, g, o = jnp.split(from_input + from_state, 4, 1)
            c = jax.nn.sigmoid(f) * c + jax.nn.sigmoid(i) * jnp.tanh(g)
            return (jax.nn.sigmoid(o) * jnp.tanh(c), c), None
        if cell == "gru":
            (xr, xz, xn), (sr, sz, sn) = jnp.split(from_input, 3, 1), jnp.split(from_state, 3, 1)
            new = jnp.tanh(xn + jax.nn.sigmoid(xr + sr) * sn)
            return (new + jax.nn.sigmoid(xz + sz) * (h - new), c), None
        return (jnp.tanh(from_input + from_state), c), None

    start = jnp.zeros((x.shape[1], len(w["state"])))
    (h, _), _ = jax.lax.scan(advance, (start, start), x @ w["input"] + w["bias"])
    return ((h @ w["head"] - y) ** 2).mean()


def jax_step(cell: str, x: np.ndarray, y: np.ndarray, hidden: int) -> Callable[[], None]:
    rng, gates = np.random.default_rng(0), GATES[cell] * hidden
    shapes = {"input": (x.shape[2], gates), "state": (hidden, gates), "bias": (gates,), "head": (hidden, y.shape[1])}
    weights = {
        name: jnp.asarray(rng.uniform(-1, 1, shape) / hidden**0.5, jnp.float32) for name, shape in shapes.items()
    }
    inputs, targets = jnp.asarray(x.swapaxes(0, 1)), jnp.asarray(y)

    @jax.jit
    def update(w: Any, first: Any, second: Any, x: Any, y: Any) -> Any:
        gradient = jax.grad(_jax_loss, 1)(cell, w, x, y)
        clip = jnp.minimum(1, 1 / jnp.sqrt(sum((g**2).sum() for g in gradient.values())))
        first = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * clip * g, first, gradient)
        second = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * (clip * g) ** 2, second, gradient)
        return jax.tree.map(lambda p, m, v: p - 1e-4 * m / (jnp.sqrt(v) + 1e-8), w, first, second), first, second

    state = [(weights, *[jax.tree.map(jnp.zeros_like, weights)] * 2)]

    def step() -> None:
        state[0] = jax.block_until_ready(update(*state[0], inputs, targets))

    return step
