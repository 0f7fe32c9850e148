"""The training loop, for every kind of estimator.

The first part of the schedule leaves out each series' tail and validates on it. The last part goes on from the
best weights so far and sees every row, while the learning rate falls to zero.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tsrnn._engine.architecture import Architecture
from tsrnn._engine.cores import run_together
from tsrnn._engine.engine import PRODUCTS_PER_CALL, Descent, Learner
from tsrnn._engine.kernels.pointers import aligned
from tsrnn._engine.progress import progress
from tsrnn._engine.sampling import Pool, Sampler
from tsrnn._errors import DivergenceError

VALIDATED_SHARE, WARM_UP = 0.65, 0.05
CHECKS, PATIENCE = 20, 4  # rows of history in a whole schedule; checks without a gain before stopping
EXPLOSION = 1e4  # a loss this many times the first has diverged
HISTORY_COLUMNS = ("step", "training_loss", "validation_loss", "gradient_norm", "clipped")


@dataclass(frozen=True)
class Schedule:
    steps: int
    learning_rate: float
    early_stopping: bool = True


@dataclass(frozen=True)
class Course:
    """What to learn from."""

    source: Any
    everything: Pool
    sampler: Callable[[Pool, int, np.random.Generator], Sampler]
    early: Pool | None = None  # without the tails
    validate: Callable[[np.ndarray], float] | None = None  # the loss of some networks on the tails


class Trained(NamedTuple):
    networks: np.ndarray
    validated: np.ndarray  # the networks as they were before they saw the tails
    history: np.ndarray  # rows of HISTORY_COLUMNS


def learning_rates(peak: float, steps: int) -> np.ndarray:
    """A short ramp up, then half a cosine down."""
    done = (np.arange(steps) + 0.5) / max(steps, 1)
    return peak * np.minimum(done / WARM_UP, 1) * 0.5 * (1 + np.cos(np.pi * done))


def stacked(networks: Any) -> np.ndarray:
    result = aligned(len(networks), len(networks[0]))
    result[:] = networks
    return result


class _Ensemble:
    """Networks that take the same steps side by side, each on batches of its own."""

    def __init__(
        self, learners: list[Learner], course: Course, rng: np.random.Generator, threads: int, tick: Any
    ) -> None:
        self.learners, self.course, self.rng, self.threads, self.tick = learners, course, rng, threads, tick
        self.samplers: list[Sampler] = []
        self.history: list[list[float]] = []
        self.losses: list[float] = []

    def study(self, pool: Pool) -> None:
        batch = self.learners[0].descent.batch_size
        self.samplers = [self.course.sampler(pool, batch, rng) for rng in self.rng.spawn(len(self.learners))]

    def advance(self, rates: np.ndarray) -> None:
        """Take a step for each rate, and add a row to the history."""
        leader, lanes = self.learners[0], min(self.threads, len(self.learners))
        cost = 3 * leader.architecture.products * leader.descent.batch_size * -(-len(self.learners) // lanes)
        at_once, measured = max(1, int(PRODUCTS_PER_CALL / cost)), np.zeros((len(self.learners), 2, len(rates)))

        def run(lane: int, part: slice) -> None:
            for i in range(lane, len(self.learners), lanes):
                picks = self.samplers[i](len(rates[part]))
                measured[i, :, part] = self.learners[i].learn(
                    self.course.source, picks, rates[part], self.threads // lanes
                )

        for first in range(0, len(rates), at_once):
            part = slice(first, first + at_once)
            run_together([partial(run, lane, part) for lane in range(lanes)])
            self._check(measured[:, :, part])
            self.tick(len(rates[part]))
        losses, norms = measured[:, 0], measured[:, 1]
        self.history.append(
            [leader.steps, losses.mean(), np.nan, norms.mean(), (norms > leader.optimizer.clip_norm).mean()]
        )

    def _check(self, measured: np.ndarray) -> None:
        """A lone spike in the data makes one huge loss; divergence makes a run of them."""
        self.losses += measured[:, 0].max(axis=0).tolist()
        finite = np.isfinite(measured).all() and all(np.isfinite(each.weights).all() for each in self.learners)
        if not finite or (len(self.losses) > 5 and min(self.losses[-5:]) > EXPLOSION * max(self.losses[0], 1)):
            raise DivergenceError(
                f"Training diverged within {self.learners[0].steps:,} steps. Lower learning_rate, set clip_norm "
                "(1.0 is the default), leave scaling on, or use cell='lstm' or 'gru'."
            )


def _validated_part(ensemble: _Ensemble, rates: np.ndarray, every: int, stops: bool) -> tuple[np.ndarray, int]:
    """Train without the tails. Return the weights to go on from, and the steps that made them."""
    validate, learners = ensemble.course.validate, ensemble.learners
    assert validate is not None and ensemble.course.early is not None
    ensemble.study(ensemble.course.early)
    best, best_steps = stacked([learner.weights for learner in learners]), 0
    least = validate(best)
    for first in range(0, len(rates), every):
        ensemble.advance(rates[first : first + every])
        averaged = stacked([learner.average for learner in learners])
        ensemble.history[-1][2] = loss = validate(averaged)
        if loss < least or not stops:
            best, best_steps, least = averaged, learners[0].steps, loss
        elif learners[0].steps >= best_steps + PATIENCE * every:
            break
    if best_steps < len(rates):
        for learner, weights in zip(learners, best, strict=True):
            learner.weights[:] = weights
    return best, best_steps


def train_networks(
    architecture: Architecture,
    initial: list[np.ndarray],
    descent: Descent,
    schedule: Schedule,
    course: Course,
    rng: np.random.Generator,
    threads: int,
    verbose: bool,
) -> Trained:
    rates, every = learning_rates(schedule.learning_rate, schedule.steps), max(1, -(-schedule.steps // CHECKS))
    descent = replace(descent, averaging=min(2 / every, 1.0))
    learners = [Learner(architecture, weights, descent, int(rng.integers(2**31))) for weights in initial]
    rates = rates if course.everything.size else rates[:0]
    validated, cut = None, int(VALIDATED_SHARE * len(rates))
    with progress(len(rates), verbose) as tick:
        ensemble = _Ensemble(learners, course, rng, threads, tick)
        if cut and course.early is not None and course.early.size:
            validated, used = _validated_part(ensemble, rates[:cut], every, schedule.early_stopping)
            # After an early stop the last part shrinks in proportion.
            remaining = max(round((len(rates) - cut) * max(used, every / 2) / cut), 1)
            rates = np.interp(np.linspace(cut, len(rates) - 1, remaining), np.arange(len(rates)), rates)
        if len(rates):
            ensemble.study(course.everything)
        for first in range(0, len(rates), every):
            ensemble.advance(rates[first : first + every])
    networks = stacked([learner.weights for learner in learners])
    history = np.array(ensemble.history, float).reshape(-1, len(HISTORY_COLUMNS))
    return Trained(networks, networks if validated is None else validated, history)
