"""Draws from the copula of `dependence`. Axes: W windows, K steps, P paths."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tsrnn._data.panel import Panel
from tsrnn._planning.dependence import Dependence, labels_of

POOL = 16_384  # paths of noise that the series of a large panel draw their own from


class ScoreSampler:
    """Draws the normal scores of any batch of a panel's series, around common factors that are drawn once.

    The second half of the paths mirrors the first, which halves the cost and steadies their average.
    """

    def __init__(
        self, dependence: Dependence, panel: Panel, steps: int, n_paths: int, rng: np.random.Generator
    ) -> None:
        self.dependence, self.n_paths = dependence, n_paths
        self.shape = (steps, -(-n_paths // 2))
        self.rows = dependence.rows(panel)
        self.ages = ((np.arange(steps) / dependence.delay + 1) ** dependence.decay)[:, None]
        self.pools: list[np.ndarray] = []
        factors = dependence.loadings.shape[1]
        self.common = np.concatenate([self._lasting(factors + 1, rng), self._passing(factors, rng)])
        used = np.flatnonzero(dependence.label_shares)
        self.labels = (
            labels_of(panel, dependence.levels)[:, used] if len(used) else np.empty((len(self.rows), 0), np.int64)
        )
        self.label_shares = dependence.label_shares[used]
        counts = self.labels.max(axis=0) + 2
        self.by_label = [(self._lasting(count, rng), self._passing(count, rng)) for count in counts]

    def reuse_noise(self, rng: np.random.Generator) -> None:
        """Let each series take its own noise from a random place in a pool, with a random sign.

        New normal numbers cost more than all else. Two series seldom meet, and the signs cancel that in a sum.
        """
        steps, width = self.shape
        self.shape = (steps, POOL + width)
        pools = self._lasting(1, rng)[0], self._passing(1, rng)[0]
        self.pools = [sliding_window_view(pool, width, axis=1).swapaxes(0, 1) for pool in pools]
        self.shape = (steps, width)

    def draw(self, series: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """(W, K, P) float32."""
        dependence, rows, labels = self.dependence, self.rows[series], self.labels[series]
        lasting, loadings = dependence.lasting[rows, None], dependence.loadings[rows]
        label_shares = self.label_shares * (labels >= 0)
        shared = np.square(loadings).sum(axis=1, keepdims=True) + label_shares.sum(axis=1, keepdims=True)
        passing = (1 - lasting) / np.maximum(shared, 1)
        drifting = lasting * max(dependence.drift, 0)
        sharing = lasting * (1 - abs(dependence.drift)) / np.maximum(shared, 1)
        weights = np.hstack([np.sqrt(drifting), np.sqrt(sharing) * loadings, np.sqrt(passing) * loadings])
        scores = np.tensordot(weights.astype(np.float32), self.common, 1)

        def add(variance: np.ndarray, noise: np.ndarray, signs: np.ndarray | int = 1) -> None:
            noise *= (signs * np.sqrt(np.maximum(variance, 0))).astype(np.float32).reshape(-1, 1, 1)
            np.add(scores, noise, out=scores)

        for (lasts, passes), label, share in zip(self.by_label, labels.T, label_shares.T, strict=True):
            add(sharing[:, 0] * share, lasts[label])
            add(passing[:, 0] * share, passes[label])
        own = lasting - drifting - sharing * shared, 1 - lasting - passing * shared
        for at, (variance, fresh) in enumerate(zip(own, (self._lasting, self._passing), strict=True)):
            if self.pools:
                places, signs = np.divmod(rng.integers(2 * POOL, size=len(series)), 2)
                add(variance, self.pools[at][places], 2 * signs[:, None] - 1)
            else:
                add(variance, fresh(len(series), rng))
        return np.concatenate([scores, -scores[..., : self.n_paths - self.shape[1]]], axis=-1)

    def _passing(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return rng.standard_normal((count, *self.shape), np.float32)

    def _lasting(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """A random walk whose variance grows as the square of `ages`, scaled back to one."""
        walk = self._passing(count, rng)
        walk *= np.sqrt(np.diff(np.square(self.ages), axis=0, prepend=0)).astype(np.float32)
        np.cumsum(walk, axis=1, out=walk)
        walk /= self.ages.astype(np.float32)
        return walk
