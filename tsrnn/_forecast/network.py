"""The forecaster's network: its named inputs and outputs, its architecture, and the weights that it starts from.

Weights outside a running model, in a model file or shipped with the package, are `NamedWeights`. They are matched to
a network's inputs and outputs by name, and whatever they lack gets zeros, so it has no effect on the rest.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib.resources import files
from typing import NamedTuple

import numpy as np

import tsrnn._features.gathering  # noqa: F401  (tells the engine how to gather a ForecastSource)
from tsrnn._engine.architecture import Architecture
from tsrnn._engine.ensemble import checked_array
from tsrnn._engine.kernels.losses import LEVELS, MEAN
from tsrnn._engine.kernels.pointers import aligned
from tsrnn._engine.learner import predict
from tsrnn._features.input_table import CONTEXT, PATCH, STEP, Available, StepLength, arrange
from tsrnn._features.window import ForecastSource, scratch_rows
from tsrnn._forecast.encoders import clock_names
from tsrnn._forecast.quantiles import point_of
from tsrnn._forecast.settings import Settings

OUTPUTS = "outputs"
PRETRAINED_SIZES = ("hidden_size", "mixer_size", "n_layers")  # the settings that the shipped weights record
MEAN_RATE = 4.0  # times the learning rate, for the output for the mean: how skewed sales are differs most between data
SAMPLED_STEPS = 12  # of the horizon, in each training window: neighbouring steps err alike, so more windows teach more
GATHERED_STEPS = 48  # that those are drawn from, anew each time that a window is used
TUNED_PATCHES = 4  # that the gradient goes back, if pretraining has taught the recurrence all its inputs
FRESH_RATE = 3.0  # times the learning rate, for step features that pretraining never saw: they start from nothing
OWN_GATE = 1.5  # the starting gate of a covariate's effect in the series itself, so that it counts before any training
STILL = 1e-4  # of a window's scale: errors below it are rounding, in a window that has been constant
_STEP_DAYS = {"hour": 1 / 24, "day": 1, "week": 7, "month": 30.4, "quarter": 91.3, "year": 365.2}
_UNDATED_STEPS = {1: "month", 4: "quarter", 12: "month", 24: "hour", 52: "week"}  # by the season; otherwise a day

Names = Mapping[str, Sequence[str]]  # in order, under PATCH, CONTEXT, STEP and OUTPUTS


class NamedWeights(NamedTuple):
    names: Names
    layers: Mapping[str, np.ndarray]  # each (members, inputs + 1, outputs); the last row is the bias


class Outputs(NamedTuple):
    """A network's outputs are (value - baseline) / unit."""

    outputs: np.ndarray  # W, K, Q: its quantiles, or its one point
    baselines: np.ndarray  # W, K
    units: np.ndarray  # W, K
    excess: np.ndarray  # W, K: of the mean over the median, as a value

    @property
    def widths(self) -> np.ndarray:
        """Between the lowest and the highest quantile."""
        return self.units * (self.outputs[..., -1] - self.outputs[..., 0])

    def median(self, floor: np.ndarray) -> np.ndarray:
        return np.maximum(self.baselines + self.units * point_of(self.outputs), floor)

    def mean(self, floor: np.ndarray) -> np.ndarray:
        return np.maximum(self.median(floor) + self.excess, floor)


@dataclass(frozen=True)
class NetworkSpec:
    """One forecaster's network, given its settings and the labels of its covariates' encoded columns."""

    settings: Settings
    known: Sequence[str] = ()
    past: Sequence[str] = ()
    static: Sequence[str] = ()
    has_clock: bool = True  # pretraining has none, so that one network serves every frequency
    keeps_years: bool = False  # their inputs, even at a frequency at which they are always zero

    @cached_property
    def available(self) -> Available:
        g, linear_head = self.settings.geometry, self.settings.head == "linear"
        described = g.baseline and g.own_scale
        return Available(
            baseline=g.baseline,
            described=described,
            enriched=g.enriched,
            years=g.baseline and (g.year > 0 or self.keeps_years),
            linear_head=linear_head,
            rows=[] if described else [str(row) for row in range(g.patch)],
            known=self.known,
            past=self.past,
            static=self.static,
            calendar=clock_names(self.settings.step_days) if self.has_clock and not linear_head else (),
            frequency=StepLength._fields,
        )

    @cached_property
    def _arranged(self) -> tuple[dict[str, list[str]], np.ndarray]:
        return arrange(self.available)

    @property
    def names(self) -> Names:
        outputs = [f"quantile {level}" for level in LEVELS] if self.settings.loss == "quantile" else ["point"]
        return self._arranged[0] | {OUTPUTS: outputs + ["mean"] * self.settings.enriched}

    @cached_property
    def architecture(self) -> Architecture:
        """For forecasting."""
        g = self.settings.geometry
        return self._architecture(steps=-(-g.lookback // g.patch) + g.ahead, origins=1)

    @cached_property
    def training_architecture(self) -> Architecture:
        """With the same weights. A stateful network trains on chunks, and forecasts from each of their steps."""
        chunk = self.settings.bptt_steps
        if chunk and self.settings.stateful:
            return self._architecture(steps=chunk, origins=chunk)
        if not self.settings.pretrained:
            return self.architecture
        net = self.architecture
        net = replace(net, gathered=min(net.horizon, GATHERED_STEPS), sampled=min(net.horizon, SAMPLED_STEPS))
        only_tunes = self.has_clock and set(self.names[PATCH]) <= set(_pretrained()[1].names[PATCH])
        return replace(net, truncation=TUNED_PATCHES) if only_tunes and not chunk else net

    def _architecture(self, steps: int, origins: int) -> Architecture:
        settings, names = self.settings, self.names
        return settings.architecture(
            inputs=len(names[PATCH]),
            steps=steps,
            origins=origins,
            horizon=settings.direct_horizon,
            outputs=len(names[OUTPUTS]),
            loss=settings.loss,
            context_features=len(names[CONTEXT]),
            step_features=len(names[STEP]),
            mixer=0 if settings.head == "linear" else settings.mixer_size,
            scratch=scratch_rows(settings.geometry, settings.direct_horizon),
        )

    def source(self, values: np.ndarray, weights: np.ndarray, *columns: np.ndarray) -> ForecastSource:
        """`columns` are the known, past, static and calendar tables. Kernels check nothing, so their widths are."""
        labels = self.known, self.past, self.static, self.available.calendar
        if [table.shape[1] for table in columns] != [len(each) for each in labels]:
            raise ValueError("The data do not have the covariates and the calendar that the model was fitted on.")
        known, past, static, calendar = columns
        starts, geometry = self._arranged[1], self.settings.geometry
        return ForecastSource(values, weights, known, past, static, calendar, self._frequency, starts, geometry)

    def run(self, weights: np.ndarray, source: ForecastSource, windows: np.ndarray, threads: int) -> Outputs:
        horizon = self.architecture.horizon
        found = predict(self.architecture, weights, source, windows, 2 * horizon + 1, threads)
        baselines, units, scatters = np.hsplit(windows["scale"][:, None] * found.exports, [horizon, 2 * horizon])
        outputs, excess = found.outputs[:, 0].astype(float), np.zeros_like(units)
        if self.settings.enriched:
            units = np.where(units > STILL * windows["scale"][:, None], units, 0)
            outputs, excess = outputs[..., :MEAN], outputs[..., MEAN] * np.maximum(scatters, units)
        return Outputs(outputs, windows["centre"][:, None] + baselines, units, excess)

    @cached_property
    def _frequency(self) -> np.ndarray:
        season = self.settings.season_length
        days = self.settings.step_days or _STEP_DAYS[_UNDATED_STEPS.get(season, "day")]
        logs = np.log([*_STEP_DAYS.values()])
        nearness = {
            name: np.interp(np.log(days), logs, logs == own) for name, own in zip(_STEP_DAYS, logs, strict=True)
        }
        return np.array(StepLength(**nearness, seasonal=season > 1), np.float32)

    def named(self, weights: np.ndarray) -> NamedWeights:
        """From a row of flat weights for each member."""
        members = [self.architecture.views(member) for member in weights]
        return NamedWeights(self.names, {layer: np.stack([each[layer] for each in members]) for layer in members[0]})

    def matched(self, given: NamedWeights, members: int) -> np.ndarray:
        """A row of flat weights for each member. Those of inputs that this network lacks are left out."""
        weights = aligned(members, self.architecture.size)
        theirs = self._labels(given.names)
        for layer, (rows, columns) in self._labels(self.names).items():
            stack = checked_array(given.layers[layer], np.float32, members, *map(len, theirs[layer]))
            padded = np.pad(stack, ((0, 0), (0, 1), (0, 1)))  # the place -1 holds zeros
            places = np.ix_(_places(rows, theirs[layer][0]), _places(columns, theirs[layer][1]))
            for member, matrix in zip(weights, padded, strict=True):
                self.architecture.views(member)[layer][:] = matrix[places]
        return weights

    def _labels(self, names: Names) -> dict[str, tuple[list[Hashable], list[Hashable]]]:
        """The rows and the columns of each layer, were these the network's names. Hidden units go by number."""
        net = self.architecture
        rows: dict[str, Sequence[Hashable]] = {f"input_0_{d}": names[PATCH] for d in range(net.directions)}
        rows |= {"context": [*range(net.directions * net.hidden), *names[CONTEXT]], "step": names[STEP]}
        outputs: list[Hashable] = [(k, name) for k in range(1 if net.mixer else net.horizon) for name in names[OUTPUTS]]
        outputs += [("gate", name) for name in names[STEP]]
        return {
            layer: ([*rows.get(layer, range(inputs)), "bias"], outputs if layer == "output" else [*range(width)])
            for layer, (inputs, width) in net.shapes.items()
        }

    def starting_weights(self, member: int, rng: np.random.Generator) -> np.ndarray:
        if not self.settings.pretrained:
            return self.architecture.initial_weights(rng)
        sizes, shipped = _pretrained()
        if sizes != {name: getattr(self.settings, name) for name in PRETRAINED_SIZES}:
            raise ValueError(f"The starting weights have {sizes}. Run benchmarks/pretrain/train.py for other sizes.")
        weights = self.matched(shipped, len(shipped.layers["output"]))
        weights = weights[member % len(weights)]
        is_own = np.array([name.startswith("own[") for name in self.names[STEP]])
        self._gates(weights)[-1, is_own & self._fresh] = OWN_GATE
        return weights

    def rate_multipliers(self) -> np.ndarray | float:
        """Pretrained weights move slowly, lest they forget. Those of fresh step features move faster."""
        if not self.settings.pretrained:
            return 1.0
        multipliers = np.ones(self.architecture.size, np.float32)
        self.architecture.views(multipliers)["step"][:-1][self._fresh] = FRESH_RATE
        self._gates(multipliers)[:, self._fresh] = FRESH_RATE
        self.architecture.views(multipliers)["output"][:, self.architecture.outputs - 1] = MEAN_RATE
        return multipliers

    @property
    def _fresh(self) -> np.ndarray:
        """Whether each step feature is one that the shipped weights lack."""
        return _places(self.names[STEP], _pretrained()[1].names[STEP]) < 0

    def _gates(self, weights: np.ndarray) -> np.ndarray:
        return self.architecture.views(weights)["output"][:, self.architecture.outputs :]


def _places(labels: Sequence[Hashable], among: Sequence[Hashable]) -> np.ndarray:
    places = {label: place for place, label in enumerate(among)}
    return np.array([places.get(label, -1) for label in labels], np.int64)


@cache
def _pretrained() -> tuple[dict[str, int], NamedWeights]:
    """The sizes and the weights of a few networks, trained on generated series by `benchmarks/pretrain`."""
    with files("tsrnn._forecast").joinpath("pretrained.npz").open("rb") as file, np.load(file) as arrays:
        names = {part: arrays[f"names/{part}"].tolist() for part in (PATCH, CONTEXT, STEP, OUTPUTS)}
        layers = {name.removeprefix("layers/"): arrays[name] for name in arrays if name.startswith("layers/")}
        return {name: int(arrays[name]) for name in PRETRAINED_SIZES}, NamedWeights(names, layers)
