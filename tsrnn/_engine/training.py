"""The training loop, for every kind of estimator.

The first part of the schedule leaves out each series' tail and validates on it. The last part goes on from the
best weights so far and sees every row, while the learning rate falls to zero.
"""

import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
lazy from tqdm import tqdm

from tsrnn._engine.architecture import Architecture
from tsrnn._engine.batches import MOST_BYTES, PRODUCTS_PER_CALL, Batches, Feed
from tsrnn._engine.ensemble import HISTORY_COLUMNS, Ensemble, stacked
from tsrnn._engine.hyperparameters import Hyperparameters
from tsrnn._engine.kernels.compiling import is_cold
from tsrnn._engine.kernels.passes import work
from tsrnn._engine.learner import Learner, Predictor, windows_at_once
from tsrnn._engine.sampling import Pool, Sampler
from tsrnn._engine.threads import run_together
from tsrnn._errors import DivergenceError
from tsrnn._limits import check_weights

WARM_UP = 0.05  # of the steps, while Adam's moments settle
CHECKS = 20  # rows of history in a long schedule; each costs a pass over the validation windows
FEWEST_BETWEEN = 8  # steps from one check to the next, or the checks would cost more than the steps
PATIENCE = 4  # checks without a gain before stopping, so that one noisy check does not end training
EXPLOSION = 1e4  # a loss this many times the first has diverged


@dataclass(frozen=True)
class TrainingData:
    """The windows to learn from, and those to validate on."""

    source: Any
    sampler: Callable[[Pool, int, np.random.Generator], Sampler]
    everything: Pool
    before_tails: Pool
    held_out: np.ndarray  # windows in the tails; with none, there is no validation
    validation_architecture: Architecture  # takes the same weights, but may forecast from other origins
    stopping_margin: float = 0.0  # the share by which the validation loss must pass its least to count as no gain
    validated_share: float = 0.65  # of the steps; the rest are enough to learn the tails too, at a falling rate
    reuse: float = 1.0  # the steps that each member takes on a gathered batch


def train_ensemble(
    architecture: Architecture,
    initial_weights: Callable[[int], np.ndarray],
    hyperparameters: Hyperparameters,
    data: TrainingData,
    rng: np.random.Generator,
    rate_multipliers: np.ndarray | float = 1.0,
) -> tuple[Ensemble, Ensemble]:
    """The trained networks, and the same as they were before they saw the tails.

    `initial_weights` is asked for each member by its number. `hyperparameters` has no setting left open.
    """
    check_weights(architecture.size * hyperparameters.n_models)
    initial = [initial_weights(member) for member in range(hyperparameters.n_models)]
    every = max(FEWEST_BETWEEN, -(-hyperparameters.max_steps // CHECKS))
    settings = hyperparameters.optimizer_settings()
    settings = replace(settings, averaging=2 / every, rate_multipliers=rate_multipliers)
    learners = [Learner(architecture, weights, settings, int(rng.integers(2**31))) for weights in initial]
    rates = learning_rates(hyperparameters.learning_rate, hyperparameters.max_steps if data.everything.size else 0)
    validated = None
    cut = int(data.validated_share * len(rates))
    with _progress(len(rates), hyperparameters.verbose) as tick:
        trainer = _Trainer(learners, data, rng, hyperparameters.threads, tick)
        if cut and len(data.held_out) and data.before_tails.size:
            validated, used = trainer.train_before_tails(rates[:cut], every, hyperparameters.early_stopping)
            # After an early stop the last part shrinks in proportion.
            remaining = max(round((len(rates) - cut) * min(max(used, every / 2) / cut, 1)), 1)
            rates = np.interp(np.linspace(cut, len(rates) - 1, remaining), np.arange(len(rates)), rates)
        if len(rates):
            trainer.train_on_everything(rates, every)
    curve = np.array(trainer.history, float).reshape(-1, len(HISTORY_COLUMNS))
    trained = Ensemble(stacked([learner.weights for learner in learners]), curve)
    return trained, trained if validated is None else Ensemble(validated, curve)


def learning_rates(peak: float, steps: int) -> np.ndarray:
    """A short ramp up, then half a cosine down."""
    done = (np.arange(steps) + 0.5) / max(steps, 1)
    return peak * np.minimum(done / WARM_UP, 1) * 0.5 * (1 + np.cos(np.pi * done))


class _Trainer:
    """Networks that take the same steps side by side, on the same batches, each in an order of its own."""

    def __init__(
        self, learners: list[Learner], data: TrainingData, rng: np.random.Generator, threads: int, tick: Any
    ) -> None:
        self.learners = learners
        self.data = data
        self.rng = rng
        self.threads = threads
        self.tick = tick
        self.batches: Batches | None = None  # the room for them, which both parts of the schedule use
        self.history: list[list[float]] = []
        self.losses: list[float] = []

    def train_before_tails(self, rates: np.ndarray, every: int, stops_early: bool) -> tuple[np.ndarray, int]:
        """Validate after `every` steps. Return the weights to go on from, and the steps that made them."""
        feed, data = self._feed(self.data.before_tails, len(rates)), self.data
        net = data.validation_architecture
        at_once = 2 * windows_at_once(net, len(self.learners), MOST_BYTES // 2)  # the threads must not change the loss
        validator = Predictor(net, data.source, data.held_out, at_once, self.threads)
        best, best_steps = stacked([learner.weights for learner in self.learners]), 0
        least = validator.predict(best).loss
        for first in range(0, len(rates), every):
            self._advance(feed, rates[first : first + every])
            averaged = stacked([learner.average for learner in self.learners])
            self.history[-1][2] = loss = validator.predict(averaged).loss
            if loss < least * (1 + self.data.stopping_margin) or not stops_early:
                best, best_steps, least = averaged, self.learners[0].steps, min(loss, least)
            elif self.learners[0].steps >= best_steps + PATIENCE * every:
                break
        if best_steps < len(rates):
            for learner, weights in zip(self.learners, best, strict=True):
                learner.weights[:] = weights
        return best, best_steps

    def train_on_everything(self, rates: np.ndarray, every: int) -> None:
        feed = self._feed(self.data.everything, len(rates))
        for first in range(0, len(rates), every):
            self._advance(feed, rates[first : first + every])

    def _feed(self, pool: Pool, steps: int) -> Feed:
        leader, data = self.learners[0], self.data
        batch = leader.settings.batch_size
        self.batches = self.batches or Batches(leader.architecture, batch, math.ceil(steps / data.reuse), MOST_BYTES)
        sampling, *shuffling = self.rng.spawn(1 + len(self.learners))
        rngs = [None if leader.settings.stateful else rng for rng in shuffling]
        return Feed(self.batches, data.source, data.sampler(pool, batch, sampling), steps, data.reuse, rngs)

    def _advance(self, feed: Feed, rates: np.ndarray) -> None:
        """Take a step for each rate, and add a row to the history."""
        leader = self.learners[0]
        teams = min(self.threads, len(self.learners))
        cost = 3 * leader.architecture.products * leader.settings.batch_size * -(-len(self.learners) // teams)
        at_once = max(1, int(PRODUCTS_PER_CALL / cost))
        measured = np.zeros((len(self.learners), 2, len(rates)))  # each step's loss and gradient norm

        def run(team: int, orders: np.ndarray, part: slice) -> None:
            for i in range(team, len(self.learners), teams):
                learner, threads = self.learners[i], self.threads // teams
                measured[i, :, part] = learner.learn_from(feed.batches, orders[i], rates[part], threads)

        part = slice(0, 0)
        while part.stop < len(rates):
            orders = feed.take(min(at_once, len(rates) - part.stop), self.threads)
            part = slice(part.stop, part.stop + orders.shape[1])
            run_together([partial(run, team, orders, part) for team in range(teams)])
            self._check(measured[:, :, part])
            self.tick(orders.shape[1])
        losses, norms = measured[:, 0], measured[:, 1]
        clipped = (norms > leader.optimizer.clip_norm).mean()
        self.history.append([leader.steps, losses.mean(), np.nan, norms.mean(), clipped])

    def _check(self, measured: np.ndarray) -> None:
        """A lone spike in the data makes one huge loss; divergence makes a run of them."""
        self.losses += measured[:, 0].max(axis=0).tolist()
        finite = np.isfinite(measured).all() and all(np.isfinite(each.weights).all() for each in self.learners)
        if not finite or (len(self.losses) > 5 and min(self.losses[-5:]) > EXPLOSION * max(self.losses[0], 1)):
            raise DivergenceError(
                f"Training diverged within {self.learners[0].steps:,} steps. Lower learning_rate, set clip_norm "
                "(1.0 is the default), leave scaling on, or use cell='lstm' or 'gru'."
            )


@contextmanager
def _progress(total: int, verbose: bool) -> Iterator[Callable[[int], object]]:
    """A function to call with the steps just taken. It moves a progress bar, for those who ask for one."""
    if not verbose:
        yield lambda steps: None
        return
    if is_cold(work):
        notice = "First run: compiling the network for this processor, about 7 s. It is kept for later runs."
        print(notice, file=sys.stderr)
    with tqdm(total=total, desc="Training", unit="step", leave=False) as bar:
        yield bar.update
