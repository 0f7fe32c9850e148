"""Training a forecaster on a panel."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from tsrnn._data.panel import Panel, mean_changes
from tsrnn._engine.sampling import Pool, Sampler, by_recency, in_order, in_passes
from tsrnn._engine.training import TrainingData, train_ensemble
from tsrnn._forecast.inputs import Inputs, Prepared
from tsrnn._forecast.model import Model, run_windows
from tsrnn._forecast.network import architecture_of, rate_multipliers_of, starting_weights
from tsrnn._forecast.quantiles import Calibration
from tsrnn._forecast.settings import ForecastHyperparameters, Settings, choose_settings

VALIDATION_WINDOWS, VALIDATION_TARGETS = 1_024, 40_000
_TRAINING_SETTINGS = (
    "point", "non_negative", "dropout", "optimizer", "momentum", "learning_rate", "weight_decay", "batch_size",
    "max_steps", "epochs", "early_stopping", "clip_norm", "country", "events", "random_state", "n_jobs", "verbose",
)  # fmt: skip


def typical_changes(values: np.ndarray, offsets: np.ndarray, lag: int) -> np.ndarray:
    """Each series' mean absolute change over `lag` rows, or over one row if it is too short for that."""
    result = np.zeros(len(offsets) - 1)
    for step in dict.fromkeys((1, lag)):
        changes = mean_changes(values, offsets, step, np.diff(offsets)[:, None])[:, 0]
        result = np.where(np.isnan(changes), result, np.maximum(changes, 0.1 * result))
    return result


def series_table(inputs: Inputs, prepared: Prepared) -> np.ndarray:
    """A pick for each series. Its errors count in units of its own typical change, as in MASE."""
    panel = prepared.panel
    table = inputs.windows(prepared, np.arange(len(panel.starts)), panel.lengths, len(panel.values))[0]
    changes = typical_changes(prepared.source.values, panel.offsets, inputs.settings.season_length)
    table["weight"] = 1 / np.where(changes > 0, changes, np.inf)
    return table


def _pool(table: np.ndarray, settings: Settings, ends: np.ndarray) -> Pool:
    """Windows whose targets end at `ends`, from when there is enough history to resemble the window that counts."""
    table, lengths = table.copy(), ends - table["begin"]
    table["end"] = ends
    every_window = settings.epochs is not None or settings.stateful
    warm_up = 1 if every_window else np.maximum(np.minimum(lengths // 3, settings.geometry.span // 2), 1)
    return Pool(table, table["begin"] + warm_up, np.maximum(lengths - warm_up, 0) * (table["weight"] > 0))


def _sampler(settings: Settings) -> Callable[[Pool, int, np.random.Generator], Sampler]:
    if settings.stateful and settings.bptt_steps:
        return partial(in_order, chunk=settings.bptt_steps * settings.patch_size, phases=settings.patch_size)
    return in_passes if settings.epochs else partial(by_recency, lean=2.5 if settings.pretrained else 1.5)


def _tails(table: np.ndarray, settings: Settings) -> np.ndarray:
    """Rows held out at the end of each series: a horizon, or more where there are few series, and at most a third."""
    lengths, horizon = table["stop"] - table["begin"], settings.direct_horizon
    several = np.minimum(lengths // 6, 100 * horizon // len(table))
    return np.minimum(np.maximum(horizon, several), lengths // 3) * (lengths >= 9)


def _held_out(table: np.ndarray, settings: Settings, tails: np.ndarray) -> np.ndarray:
    counts = np.maximum(tails - settings.direct_horizon + 1, 1) * (tails > 0) * (table["weight"] > 0)
    most = min(VALIDATION_WINDOWS, max(VALIDATION_TARGETS // settings.direct_horizon, 32))
    return Pool(table, table["stop"] - tails, counts).evenly(most)


def _calibrate(model: Model, prepared: Prepared, windows: np.ndarray, threads: int) -> Calibration:
    direct_horizon, values = model.settings.direct_horizon, prepared.source.values
    outputs, baselines, units = run_windows(model, prepared.source, windows, threads)
    rows, units = windows["origin"][:, None] + np.arange(direct_horizon), np.where(units > 0, units, np.nan)
    actual = np.where(rows < windows["stop"][:, None], values.take(rows, mode="clip"), np.nan)
    floors = np.where(windows["non_negative"][:, None], -baselines / units, -np.inf)
    # Errors close in time move together, and so do the series of a panel.
    n_series = max(len(np.unique(windows["series"])), 1)
    distinct = len(np.unique(rows[~np.isnan(actual)]))
    independent = distinct / np.sqrt(n_series * direct_horizon)
    return Calibration.fit(outputs, (actual - baselines) / units, floors, independent, model.settings.pretrained)


def _resumed(earlier: Settings, settings: Settings, chosen: ForecastHyperparameters) -> Settings:
    """The earlier network's shape, under the new training settings."""
    left_open = ForecastHyperparameters()
    for name in vars(chosen).keys() - set(_TRAINING_SETTINGS):
        value, default = getattr(chosen, name), getattr(left_open, name)
        is_automatic = value == default and (default is None or name == "scaling")
        if value != getattr(earlier, name) and not is_automatic:
            raise ValueError(f"warm_start=True cannot change {name} from {getattr(earlier, name)!r} to {value!r}.")
    return replace(earlier, **{name: getattr(settings, name) for name in _TRAINING_SETTINGS})


def _training_data(inputs: Inputs, prepared: Prepared) -> TrainingData:
    settings, table = inputs.settings, series_table(inputs, prepared)
    tails = _tails(table, settings)
    return TrainingData(
        source=prepared.source,
        sampler=_sampler(settings),
        everything=_pool(table, settings, table["stop"]),
        before_tails=_pool(table, settings, table["stop"] - tails),
        held_out=_held_out(table, settings, tails),
        validation_architecture=architecture_of(settings, inputs.widths),
    )


def train(panel: Panel, chosen: ForecastHyperparameters, previous: Model | None = None) -> Model:
    """Fit the effects, train the networks and calibrate them. With a `previous` model, go on from its weights."""
    rng = np.random.default_rng(chosen.random_state)
    settings = choose_settings(panel, chosen)
    settings = _resumed(previous.settings, settings, chosen) if previous else settings
    inputs = previous.inputs.refitted(panel, settings) if previous else Inputs.fit(panel, settings)
    prepared = inputs.prepare(panel)
    architecture = architecture_of(settings, inputs.widths, training=True)
    data = _training_data(inputs, prepared)

    def initial(member: int) -> np.ndarray:
        if previous:
            return previous.ensemble.weights[member]
        return starting_weights(settings, architecture, inputs.widths, rng, member)

    multipliers = rate_multipliers_of(settings, architecture)
    trained, validated = train_ensemble(architecture, initial, settings, data, rng, multipliers)
    uncalibrated = Model(inputs, validated, Calibration(np.ones(0), np.ones(0)))
    return Model(inputs, trained, _calibrate(uncalibrated, prepared, data.held_out, settings.threads))
