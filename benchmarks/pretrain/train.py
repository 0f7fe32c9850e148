"""Train the default network's starting weights on generated series.

python benchmarks/pretrain/train.py          # rewrites tsrnn/_forecast/pretrained.npz; a quarter of an hour on 2 cores
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from generate import Kind, generate, persist
from joblib import Parallel, delayed

from tsrnn._data.calendar import infer_calendar
from tsrnn._data.panel import Panel, Schema
from tsrnn._engine.kernels.sources import WINDOW_INDEX
from tsrnn._engine.learner import Learner, OptimizerSettings
from tsrnn._engine.training import learning_rates
from tsrnn._features.window import ForecastSource
from tsrnn._forecast.encoders import FARTHEST
from tsrnn._forecast.network import PRETRAINED_SIZES, NetworkSpec
from tsrnn._forecast.preprocessing import EFFECT_UNIT
from tsrnn._forecast.settings import MEMBERS, ForecastHyperparameters, choose_settings

BATCH, PEAK_RATE, STEPS_PER_DRAW, ROWS_PER_DRAW = 128, 2e-3, 30_000, 10_000_000
SPIKY, EMPHASIS = 10.0, 3.0  # the mean deviation over the median one, and the weight of such series
LAUNCHES = 5  # windows of each batch that hold only the first few rows of their series
TURNING_POINTS = 20  # and those that end where the level has just moved far: rare, but where forecasts go most wrong
# frequency, series length, shortest history, horizon, share of the steps
SYLLABUS = [
    ("YS", 60, 4, 8, 0.07),
    ("QS", 100, 4, 10, 0.09),
    ("MS", 240, 5, 18, 0.25),
    ("MS", 240, 12, 48, 0.03),
    ("W", 400, 8, 13, 0.06),
    ("W", 400, 26, 52, 0.05),
    ("D", 1800, 10, 28, 0.25),
    ("D", 1800, 60, 120, 0.03),
    ("B", 1300, 10, 20, 0.03),
    ("h", 1300, 48, 48, 0.10),
    ("30min", 2200, 96, 96, 0.01),
]
SEASONLESS = [("D", 400, 3, 14, 0.03), ("MS", 200, 3, 14, 0.03)]  # for undated rows and season_length=1


@dataclass
class Lesson:
    kind: Kind
    shortest: int
    share: float
    network: NetworkSpec
    source: ForecastSource

    @classmethod
    def of(
        cls, freq: str, length: int, shortest: int, horizon: int, share: float, season: int | None = None
    ) -> Lesson:
        calendar = infer_calendar(pd.date_range("2001", periods=length, freq=freq), np.zeros(length, int), freq)
        rows, none = np.zeros(length), np.zeros((0, 0), np.float32)
        panel = Panel(
            Schema(), calendar, pd.DataFrame(), np.zeros(1, int), np.array([0, length]), rows, none, none, none
        )
        settings = choose_settings(panel, ForecastHyperparameters(horizon=horizon, season_length=season))
        network = NetworkSpec(settings, known=["effects"], has_clock=False, keeps_years=True)
        source = network.source(
            rows, none.ravel(), np.zeros((length, 1), np.float32), none, none, np.zeros((1, 0), np.float32)
        )
        kind = Kind(calendar.step_days, () if season else calendar.seasons, length)
        return cls(kind, shortest, share, network, source)

    def draw(self, rng: np.random.Generator) -> None:
        count = int(ROWS_PER_DRAW * self.share / np.sqrt(self.kind.length * 400))
        self.series, effects = generate(self.kind, count, rng)
        # Errors count in units that a few huge values inflate, so such series, and first rushes, need more weight.
        distances = np.abs(self.series - np.nanmedian(self.series, axis=1, keepdims=True))
        typical = np.nanmedian(distances, axis=1, keepdims=True)
        is_spiky = (typical > 0) & (np.nanmean(distances, axis=1, keepdims=True) > SPIKY * typical)
        weights = np.where(is_spiky | (np.arange(self.kind.length) < 2 * self.shortest), EMPHASIS, 1)
        self.source = self.source._replace(weights=weights.astype(np.float32).ravel())
        self.turning_points = self._turning_points(rng)
        self.non_negative = ~(self.series < 0).any(axis=1)
        self.source = self.source._replace(
            values=self.series.ravel(),
            known=(effects.reshape(-1, 1) / EFFECT_UNIT).clip(-FARTHEST, FARTHEST).astype(np.float32),
        )

    def _turning_points(self, rng: np.random.Generator) -> np.ndarray:
        """Origins soon after a first zero or a sudden move. Only earlier values choose them, so they bias nothing."""
        y, season = np.nan_to_num(self.series), (*self.kind.seasons, 1)[0]
        changes = y - np.roll(y, season, axis=1)
        changes[:, :season] = 0
        fast, slow = (np.full((len(y), 1), 1 - 1 / steps) for steps in (3, 30))
        move = persist(changes * (1 - fast), fast) - persist(changes * (1 - slow), slow)
        usual, zeros = (np.roll(persist(x * (1 - slow), slow), 2, axis=1) for x in (np.abs(changes), 1.0 * (y == 0)))
        is_late = np.arange(self.kind.length) >= max(40, 2 * season)
        moved = np.flatnonzero((np.abs(move) > 3 * usual) & is_late)
        moved += rng.exponential(min(max(2 * season, 4), 14), len(moved)).astype(int).clip(0, 39)
        origins = 1 + np.append(moved, np.flatnonzero((self.series == 0) & (zeros < 0.005) & is_late))
        rows = origins % self.kind.length
        return origins[(rows > 40) & (rows <= self.kind.length - self.network.architecture.horizon)]

    def batch(self, rng: np.random.Generator) -> np.ndarray:
        windows, (count, length) = np.zeros((1, BATCH), WINDOW_INDEX), self.series.shape
        series, longest = rng.integers(count, size=BATCH), length - self.network.architecture.horizon
        history = (self.shortest + (longest - self.shortest) * rng.random(BATCH) ** 1.7).astype(int)
        windows["origin"] = series * length + rng.integers(history, longest + 1)
        history[:LAUNCHES] = 1 + 3 * self.shortest * rng.random(LAUNCHES) ** 1.5
        windows["origin"][0, :LAUNCHES] = series[:LAUNCHES] * length + history[:LAUNCHES]
        if len(self.turning_points) > 1_000:
            windows["origin"][0, -TURNING_POINTS:] = chosen = rng.choice(self.turning_points, TURNING_POINTS)
            series[-TURNING_POINTS:] = chosen // length
            history[-TURNING_POINTS:] = np.minimum(history[-TURNING_POINTS:] + 40, chosen % length)
        windows["begin"], windows["non_negative"] = windows["origin"] - history, self.non_negative[series]
        windows["end"] = windows["stop"] = (series + 1) * length
        windows["weight"] = 1e12  # at the cap: every window counts the same, in units of its own errors
        return windows


def all_lessons() -> list[Lesson]:
    return [Lesson.of(*row) for row in SYLLABUS] + [Lesson.of(*row, season=1) for row in SEASONLESS]


def train_member(seed: int, steps: int, rate: float, resume: bool) -> np.ndarray:
    rng, optimizer = np.random.default_rng([seed, steps]), OptimizerSettings(BATCH, weight_decay=0.02, clip_norm=8.0)
    lessons = all_lessons()
    shares, architecture = np.array([lesson.share for lesson in lessons]), lessons[0].network.architecture
    weights = lessons[0].network.starting_weights(seed, rng) if resume else architecture.initial_weights(rng)
    learners = [Learner(lesson.network.training_architecture, weights, optimizer) for lesson in lessons]
    for learner in learners:  # one network, with a workspace for each shape of window
        learner.weights, learner.optimizer = learners[0].weights, learners[0].optimizer
    rates, losses = learning_rates(rate, steps), np.zeros(steps)
    for step, which in enumerate(rng.choice(len(lessons), steps, p=shares / shares.sum())):
        if step % STEPS_PER_DRAW == 0:
            for lesson in lessons:
                lesson.draw(rng)
        lesson, learner = lessons[which], learners[which]
        learner.steps = step
        losses[step] = learner.learn(lesson.source, lesson.batch(rng), rates[step : step + 1])[0][0]
        if (step + 1) % (steps // 10) == 0:
            print(
                f"network {seed}, step {step + 1}: median loss {np.median(losses[step + 1 - steps // 10 : step]):.3f}",
                flush=True,
            )
    return learners[0].weights


def save(path: Path, network: NetworkSpec, weights: np.ndarray) -> None:
    names, layers = network.named(weights)
    arrays = {f"names/{part}": np.array(each) for part, each in names.items()}
    arrays |= {f"layers/{name}": stack for name, stack in layers.items()}
    np.savez(path, **arrays, **{name: getattr(network.settings, name) for name in PRETRAINED_SIZES})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=500_000)
    parser.add_argument("--rate", type=float, default=PEAK_RATE)
    parser.add_argument("--members", type=int, default=MEMBERS)
    parser.add_argument("--resume", action="store_true", help="go on from the shipped weights")
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[2] / "tsrnn/_forecast/pretrained.npz")
    args = parser.parse_args()
    jobs = (delayed(train_member)(seed, args.steps, args.rate, args.resume) for seed in range(args.members))
    members = Parallel(-1)(jobs)
    save(args.out, all_lessons()[0].network, np.array(members))


if __name__ == "__main__":
    main()
