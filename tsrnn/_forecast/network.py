"""The forecaster's network for given settings, and the weights that it starts from."""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from tsrnn._engine.architecture import Architecture
from tsrnn._engine.kernels.losses import LEVELS
from tsrnn._features.features import PATCH_INPUTS, SIDE_INPUTS, SLOT_INPUTS
from tsrnn._features.gathering import PLAIN_SLOT_INPUTS
from tsrnn._features.window import VIEWS, scratch_rows
from tsrnn._forecast.settings import Settings

STEP_LENGTHS = np.log([1 / 24, 1, 7, 30.4, 91.3, 365.2])
TRAITS = len(STEP_LENGTHS) + 1
FRESH_RATE, OWN_GATE = 8.0, 1.5


class Widths(NamedTuple):
    """Columns of each of the source's tables."""

    known: int = 0
    past: int = 0
    static: int = 0
    calendar: int = 0

    @property
    def covariate_inputs(self) -> int:
        """Of each forecast."""
        return VIEWS * (self.past + self.known) + self.known


def traits_of(settings: Settings) -> np.ndarray:
    """How near the step is to an hour, day, week, month, quarter and year, and whether there is a season."""
    corners = np.eye(len(STEP_LENGTHS))
    days = settings.step_days or {1: 30.4, 4: 91.3, 12: 30.4, 24: 1 / 24, 52: 7}.get(settings.season_length, 1)
    nearness = [np.interp(np.log(days), STEP_LENGTHS, corner) for corner in corners]
    return np.array([*nearness, settings.season_length > 1], np.float32)


def architecture_of(settings: Settings, widths: Widths, training: bool = False) -> Architecture:
    g, per_step = settings.geometry, settings.head == "auto"
    chunk = settings.bptt_steps if training and settings.stateful else None
    described = PATCH_INPUTS if g.baseline and g.own_scale else 0
    slot_inputs = (SLOT_INPUTS if g.baseline else PLAIN_SLOT_INPUTS) + widths.covariate_inputs + widths.calendar
    return settings.architecture(
        inputs=described + 1 + g.raw + widths.known + widths.past + (0 if per_step else widths.static),
        steps=chunk or -(-g.lookback // g.patch) + g.ahead,
        horizon=settings.direct_horizon,
        outputs=len(LEVELS) if settings.loss == "quantile" else 1,
        loss=settings.loss,
        origins=chunk or 1,
        context_features=(SIDE_INPUTS + TRAITS) * g.baseline + widths.static if per_step else 0,
        step_features=slot_inputs if per_step else 0,
        mixer=settings.mixer_size if per_step else 0,
        scratch=scratch_rows(g, settings.direct_horizon, max(widths.past, widths.known)),
    )


def transplant(matrices: dict[str, np.ndarray], architecture: Architecture) -> np.ndarray:
    """Weights that compute what `matrices` do. Further inputs, which always come last, start with no say."""
    weights = np.zeros(architecture.size, np.float32)
    for name, target in architecture.views(weights).items():
        given = matrices[name]
        rows, columns = len(given) - 1, given.shape[1]
        target[:rows, :columns], target[-1, :columns] = given[:-1], given[-1]
    return weights


@cache
def _pretrained() -> dict[str, np.ndarray]:
    """Each layer of a few networks, trained on generated series by `benchmarks/pretrain`."""
    with files("tsrnn._forecast").joinpath("pretrained.npz").open("rb") as file, np.load(file) as arrays:
        return dict(arrays)


def rate_multipliers_of(settings: Settings, architecture: Architecture) -> np.ndarray | float:
    """Pretrained weights move slowly, lest they forget. Those for covariates and the calendar start from nothing."""
    if not settings.pretrained:
        return 1.0
    rate_multipliers = np.ones(architecture.size, np.float32)
    layers = architecture.views(rate_multipliers)
    layers["step"][SLOT_INPUTS:-1] = layers["output"][:, len(LEVELS) + SLOT_INPUTS :] = FRESH_RATE
    return rate_multipliers


def starting_weights(
    settings: Settings, architecture: Architecture, widths: Widths, rng: np.random.Generator, member: int
) -> np.ndarray:
    if not settings.pretrained:
        return architecture.initial_weights(rng)
    layers = {name.replace("local", "step"): stack[member % len(stack)] for name, stack in _pretrained().items()}
    weights = transplant(layers, architecture)
    gates = architecture.views(weights)["output"][-1, len(LEVELS) + SLOT_INPUTS :]
    gates[widths.covariate_inputs - widths.known :][: widths.known] = OWN_GATE  # counts from the start
    return weights
