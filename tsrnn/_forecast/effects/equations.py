"""The normal equations of blocks of columns against one set of errors. They grow as blocks are added."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from tsrnn._engine.threads import run_together
from tsrnn._forecast.effects.sample import Block, Fitted, Sample, Stack

SHARED_PRODUCTS = 2e7  # multiplications, from which two threads share a product


class _Whitened(NamedTuple):
    """Filtered columns, times the root of each row's precision. The last m of the n differ between the series."""

    by_step: np.ndarray  # (T, n): as they meet a column that is the same for every series
    own: np.ndarray  # (T, S, m)

    @property
    def n_common(self) -> int:
        return int(self.by_step.shape[1] - self.own.shape[2])

    def times(self, other: _Whitened, rows: slice) -> np.ndarray:
        products = self.by_step[rows].T @ other.by_step[rows]
        if self.own.size and other.own.size:
            ours, theirs = (each.own[rows].reshape(-1, each.own.shape[2]) for each in (self, other))
            products[self.n_common :, other.n_common :] = ours.T @ theirs
        return products


class NormalEquations:
    """`filtered` and `precision` (T, S) are those that gave the `errors`."""

    def __init__(
        self, sample: Sample, filtered: Callable[[np.ndarray], np.ndarray], precision: np.ndarray, errors: np.ndarray
    ) -> None:
        self.sample = sample
        self.filtered = filtered
        self.roots = np.sqrt(precision)
        self.step_roots = np.sqrt(precision.sum(1, keepdims=True))
        self.errors = self._weighted(np.zeros((len(errors), 0), np.float32), errors[..., None].copy())
        self.parts: list[_Whitened] = []
        self.places: dict[int, np.ndarray] = {}  # of each block's columns, by its id
        self.gram, self.moment = np.zeros((0, 0), np.float32), np.zeros(0)

    def of(self, blocks: list[Block]) -> tuple[np.ndarray, np.ndarray]:
        """The Gram matrix (p, p), and the columns' products with the errors (p,)."""
        if new := [block for block in blocks if id(block) not in self.places]:
            self._add(new)
        at = np.concatenate([np.zeros(0, int), *(self.places[id(block)] for block in blocks)])
        return self.gram.take(at, 0).take(at, 1).astype(float), self.moment[at]

    def by_fold(self, blocks: list[Block], folds: list[slice], restored: Fitted) -> tuple[np.ndarray, np.ndarray]:
        """The same for each fold, with the effects of some other blocks `restored` to the errors."""
        stack = self.sample.stacked(blocks)
        columns, targets = self._whitened(stack), [self.errors]
        if restored:
            targets.append(self._whitened(self.sample.stacked_effect(restored)))
        grams = np.array([columns.times(columns, rows) for rows in folds])
        moments = np.array([sum(columns.times(each, rows).sum(1) for each in targets) for rows in folds], float)
        return grams.take(stack.places, 1).take(stack.places, 2).astype(float), moments[:, stack.places]

    def _add(self, blocks: list[Block]) -> None:
        stack, n = self.sample.stacked(blocks), len(self.moment)
        edges = np.cumsum([block.width for block in blocks])[:-1]
        self.places |= zip(map(id, blocks), np.split(n + stack.places, edges), strict=True)
        self.parts.append(new := self._whitened(stack))
        products = np.hstack([self._product(new, part) for part in self.parts])
        self.gram = np.block([[self.gram, products[:, :n].T], [products]])
        self.moment = np.append(self.moment, self._product(new, self.errors))

    def _whitened(self, stack: Stack) -> _Whitened:
        return self._weighted(*(self.filtered(each) if each.size else each for each in (stack.common, stack.own)))

    def _weighted(self, common: np.ndarray, own: np.ndarray) -> _Whitened:
        """In place."""
        common *= self.step_roots
        own *= self.roots[..., None]
        if own.size:
            common = np.hstack([common, ((self.roots / (self.step_roots + 1e-30))[:, None] @ own)[:, 0]])
        return _Whitened(common, own)

    def _product(self, a: _Whitened, b: _Whitened) -> np.ndarray:
        """A large one is summed from two halves of the steps, with any number of threads, so that it rounds alike."""
        if a.by_step.size * b.by_step.shape[1] + a.own.size * b.own.shape[2] < SHARED_PRODUCTS:
            return a.times(b, slice(None))
        middle = len(a.by_step) // 2
        halves = [partial(a.times, b, rows) for rows in (slice(middle), slice(middle, None))]
        return np.add(*(run_together(halves) if self.sample.threads > 1 else (half() for half in halves)))
