"""Training a forecaster on a panel."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from tsrnn._data.panel import Panel, mean_changes
from tsrnn._engine.cores import thread_count
from tsrnn._engine.engine import Descent, predict
from tsrnn._engine.sampling import Pool, Sampler, by_recency, in_order, in_passes
from tsrnn._engine.training import Course, Schedule, train_networks
from tsrnn._forecast.choices import Choices
from tsrnn._forecast.inputs import Inputs, Prepared
from tsrnn._forecast.model import Model, run_windows
from tsrnn._forecast.network import architecture_of, paces_of, starting_weights
from tsrnn._forecast.quantiles import Calibration
from tsrnn._forecast.settings import Settings, choose_settings
from tsrnn._limits import check_weights

VALIDATION_WINDOWS, VALIDATION_TARGETS = 1_024, 40_000
_TRAINING_SETTINGS = (
    "point", "non_negative", "dropout", "optimizer", "momentum", "learning_rate", "weight_decay", "batch_size",
    "max_steps", "epochs", "early_stopping", "clip_norm",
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
    table = inputs.picks(prepared, np.arange(len(panel.starts)), panel.lengths, len(panel.values))[0]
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
    lengths, horizon = table["stop"] - table["begin"], settings.slots
    several = np.minimum(lengths // 6, 100 * horizon // len(table))
    return np.minimum(np.maximum(horizon, several), lengths // 3) * (lengths >= 9)


def _held_out(table: np.ndarray, settings: Settings, tails: np.ndarray) -> np.ndarray:
    counts = np.maximum(tails - settings.slots + 1, 1) * (tails > 0) * (table["weight"] > 0)
    most = min(VALIDATION_WINDOWS, max(VALIDATION_TARGETS // settings.slots, 32))
    return Pool(table, table["stop"] - tails, counts).evenly(most)


def _calibrate(model: Model, prepared: Prepared, picks: np.ndarray, threads: int) -> Calibration:
    slots, values = model.settings.slots, prepared.source.values
    outputs, baselines, units = run_windows(model, prepared.source, picks, threads)
    rows, units = picks["origin"][:, None] + np.arange(slots), np.where(units > 0, units, np.nan)
    actual = np.where(rows < picks["stop"][:, None], values.take(rows, mode="clip"), np.nan)
    floors = np.where(picks["non_negative"][:, None], -baselines / units, -np.inf)
    # Errors close in time move together, and so do the series of a panel.
    n_series = max(len(np.unique(picks["series"])), 1)
    distinct = len(np.unique(rows[~np.isnan(actual)]))
    independent = distinct / np.sqrt(n_series * slots)
    return Calibration.fit(outputs, (actual - baselines) / units, floors, independent, model.settings.pretrained)


def _resumed(earlier: Settings, settings: Settings, choices: Choices) -> Settings:
    """The earlier network's shape, under the new training settings."""
    left_open = Choices()
    for name in vars(choices).keys() & vars(earlier).keys() - set(_TRAINING_SETTINGS):
        value, default = getattr(choices, name), getattr(left_open, name)
        is_automatic = value == default and (default is None or name == "scaling")
        if value != getattr(earlier, name) and not is_automatic:
            raise ValueError(f"warm_start=True cannot change {name} from {getattr(earlier, name)!r} to {value!r}.")
    return replace(earlier, **{name: getattr(settings, name) for name in _TRAINING_SETTINGS})


def train(panel: Panel, choices: Choices, previous: Model | None = None) -> Model:
    rng, threads = np.random.default_rng(choices.random_state), thread_count(choices.n_jobs)
    s = choose_settings(panel, choices)
    s = _resumed(previous.settings, s, choices) if previous else s
    inputs = previous.inputs.refitted(panel, s, choices) if previous else Inputs.fit(panel, s, choices)
    prepared = inputs.prepare(panel)
    trainee, judged = (architecture_of(s, inputs.widths, training) for training in (True, False))
    check_weights(trainee.size * s.n_models)
    table = series_table(inputs, prepared)
    tails = _tails(table, s)
    held_out = _held_out(table, s, tails)

    def validate(networks: np.ndarray) -> float:
        return predict(judged, networks, prepared.source, held_out, threads=threads).loss

    early = _pool(table, s, table["stop"] - tails) if len(held_out) else None
    course = Course(prepared.source, _pool(table, s, table["stop"]), _sampler(s), early, validate)
    descent = Descent(
        s.batch_size,
        s.optimizer,
        s.momentum,
        s.weight_decay,
        s.clip_norm,
        s.dropout,
        s.stateful,
        paces=paces_of(s, trainee),
    )
    initial = list(previous.networks) if previous else starting_weights(s, trainee, inputs.widths, rng)
    schedule = Schedule(s.max_steps, s.learning_rate, s.early_stopping)
    trained = train_networks(trainee, initial, descent, schedule, course, rng, threads, choices.verbose)
    unfinished = Model(inputs, trained.validated, Calibration(np.ones(0), np.ones(0)), trained.history)
    return replace(
        unfinished, networks=trained.networks, calibration=_calibrate(unfinished, prepared, held_out, threads)
    )
