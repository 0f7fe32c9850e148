"""Random networks and batches, in the engine's form and in the witness's."""

from dataclasses import dataclass

import naive
import numpy as np

from tsrnn._engine.architecture import Architecture
from tsrnn._engine.kernels.plan import Tape
from tsrnn._engine.kernels.pointers import aligned
from tsrnn._engine.kernels.sources import WINDOW_INDEX, Sequences
from tsrnn._engine.kernels.vectors import LANES
from tsrnn._engine.learner import Learner, OptimizerSettings, predict


@dataclass
class Case:
    net: Architecture
    weights: np.ndarray
    x: np.ndarray  # B, T, F
    y: np.ndarray  # B, T, K
    lengths: np.ndarray

    @classmethod
    def random(cls, net, batch, seed=0, ragged=False):
        rng = np.random.default_rng(seed)
        weights = aligned(net.size)
        for matrix in net.views(weights).values():
            matrix[:] = rng.standard_normal(matrix.shape) / np.sqrt(len(matrix))
        x = rng.standard_normal((batch, net.steps, net.inputs), np.float32)
        shape = batch, net.steps, net.horizon
        y = rng.integers(net.outputs, size=shape) if net.loss == "softmax" else rng.standard_normal(shape)
        lengths = rng.integers(1, net.steps + 1, batch) if ragged else np.full(batch, net.steps)
        return cls(net, weights, x, y.astype(np.float32), lengths)

    @property
    def source(self):
        rows = len(self.x) * self.net.steps
        return Sequences(self.x.reshape(rows, -1), np.zeros((rows, 0), np.int32), self.y.reshape(rows, -1))

    @property
    def windows(self):
        windows = np.zeros(len(self.x), WINDOW_INDEX)
        windows["origin"] = windows["end"] = windows["stop"] = np.arange(1, len(windows) + 1) * self.net.steps
        windows["begin"], windows["weight"] = windows["origin"] - self.lengths, 1
        return windows

    @property
    def matrices(self):
        return {name: matrix.astype(float) for name, matrix in self.net.views(self.weights).items()}

    @property
    def present(self):
        return np.arange(self.net.steps)[::-1, None] < self.lengths

    def outputs(self):
        return predict(self.net, self.weights[None], self.source, self.windows).outputs.swapaxes(0, 1)

    def train(self, rates, threads=1, **settings):
        learner = Learner(self.net, self.weights, OptimizerSettings(len(self.x), **settings))
        losses, _ = learner.learn(self.source, np.tile(self.windows, (len(rates), 1)), np.array(rates, float), threads)
        return learner, losses

    def gradient(self, **settings):
        return self.net.views(self.train([0.0], **settings)[0].gradients[0])

    def naive_outputs(self, matrices):
        summary = naive.summaries(self.net, matrices, self.x.swapaxes(0, 1).astype(float), self.present)
        return naive.finish(self.net.loss, naive.head(self.net, matrices, summary))

    def naive_loss(self, matrices):
        read = slice(-self.net.origins, None)
        targets, weights = self.y.swapaxes(0, 1)[read], self.present[read, :, None]
        return naive.mean_loss(self.net.loss, self.naive_outputs(matrices), targets, weights)


def taped(learner, name, *shape):
    """(*shape, lanes): a field of the tape, as the learner's last tile left it."""
    at, space = Tape._fields.index(name), learner.workspace
    return space.tapes[0][space.offsets[at] * LANES : space.offsets[at + 1] * LANES].reshape(*shape, -1).astype(float)


def assert_close(actual, expected, tolerance=1e-5):
    """Relative to the largest entry; dicts of matrices are compared as one vector."""
    if isinstance(expected, dict):
        actual, expected = (np.concatenate([each[name].ravel() for name in expected]) for each in (actual, expected))
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * abs(expected).max())
