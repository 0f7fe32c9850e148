"""Training a forecaster on a panel."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from tsrnn._data.panel import Panel
from tsrnn._data.wall_clock import follows_wall_clock, on_wall_clock
from tsrnn._engine.sampling import Pool, Sampler, by_recency, in_order, in_passes
from tsrnn._engine.training import TrainingData, train_ensemble
from tsrnn._forecast.model import Model
from tsrnn._forecast.network import GATHERED_STEPS, SAMPLED_STEPS
from tsrnn._forecast.preprocessing import Prepared, Preprocessor
from tsrnn._forecast.quantiles import Calibration, floors_of, is_sparse
from tsrnn._forecast.settings import MANY_SERIES, ForecastHyperparameters, Settings, choose_settings, length_share

CALIBRATION_WINDOWS, CALIBRATION_TARGETS = 1_024, 40_000  # at most
VALIDATION_BATCHES = 8  # of those, in fine-tuning: validation is repeated, and must cost less than the steps
VALIDATED_SHARE = 0.5  # of the steps of fine-tuning, which soon shows whether it helps
SPARSE_SHARE = 0.15  # of zeros in a panel, below which its means need no correction
SPARSE_TARGETS = 60_000  # that the correction is measured on
LATEST, AMPLE_SALES = (0.15, 0.5), 600  # the share of the history that it reads: less, if that holds so many sales
PRIOR_SALES = 25  # that no correction is worth
FEW_SERIES_MARGIN = 0.03  # the tails of a few series judge training only roughly
LONG_MARGIN = 0.12  # long series are tuned at a high rate, whose gains show only once it has fallen
HELD_OUT_HORIZONS = 100  # wanted over all series together, to calibrate the intervals on
DISTINCT_WINDOWS, FEWEST_WINDOWS = 20, 1_024  # that fine-tuning gathers for each horizon of rows, and in all
LEADS_PER_USE = 16  # a window with more is used more often, since each use samples other ones
RECENCY = 1.5  # how strongly training prefers recent windows
_TRAINING_SETTINGS = (  # that a warm start may change
    "point", "non_negative", "dropout", "optimizer", "momentum", "learning_rate", "weight_decay", "batch_size",
    "max_steps", "epochs", "early_stopping", "clip_norm", "country", "events", "random_state", "n_jobs", "verbose",
)  # fmt: skip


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
    if settings.epochs:
        return in_passes
    cycle = settings.season_length if settings.long_season > 1 else 1
    return partial(by_recency, recency=RECENCY, cycle=cycle)


def _tails(table: np.ndarray, settings: Settings) -> np.ndarray:
    """Rows held out at the end of each series: a horizon, or more where there are few series, and at most a third."""
    lengths, horizon = table["stop"] - table["begin"], settings.direct_horizon
    several = np.minimum(lengths // 6, HELD_OUT_HORIZONS * horizon // len(table))
    return np.minimum(np.maximum(horizon, several), lengths // 3) * (lengths >= 9)


def _held_out(table: np.ndarray, settings: Settings, tails: np.ndarray) -> np.ndarray:
    counts = np.maximum(tails - settings.direct_horizon + 1, 1) * (tails > 0) * (table["weight"] > 0)
    most = min(CALIBRATION_WINDOWS, max(CALIBRATION_TARGETS // settings.direct_horizon, 32))
    return Pool(table, table["stop"] - tails, counts).evenly(most)


def _calibrate(model: Model, prepared: Prepared, windows: np.ndarray) -> Calibration:
    """From the errors in held-out `windows` of a model that has not seen them."""
    direct_horizon, values = model.settings.direct_horizon, prepared.source.values
    outputs, baselines, units, _ = model.run(prepared.source, windows, model.settings.threads)
    units = np.where(units > 0, units, np.nan)
    rows = windows["origin"][:, None] + np.arange(direct_horizon)
    actual = np.where(rows < windows["stop"][:, None], values.take(rows, mode="clip"), np.nan)
    floors = np.where(windows["non_negative"][:, None], -baselines / units, -np.inf)
    # Errors close in time move together, and so do the series of a panel.
    n_series = max(len(np.unique(windows["series"])), 1)
    distinct = len(np.unique(rows[~np.isnan(actual)]))
    independent = distinct / np.sqrt(n_series * direct_horizon)
    return Calibration.fit(outputs, (actual - baselines) / units, floors, independent, model.settings.pretrained)


def _sparse_factor(model: Model, prepared: Prepared, pool: Pool) -> float:
    """What slow movers sold over their means, in the latest part of the history, as far as their sales are many."""
    horizon, values = model.settings.direct_horizon, prepared.source.values
    if not model.settings.enriched or not pool.size or (values == 0).mean() < SPARSE_SHARE:
        return 1.0
    counts = np.ceil(pool.counts * np.clip(AMPLE_SALES / (values > 0).sum().clip(1), *LATEST)).astype(np.int64)
    later = Pool(pool.table, pool.first + pool.counts - counts, counts)
    windows = later.evenly(max(SPARSE_TARGETS // horizon, 1))
    found = model.run(prepared.source, windows, model.settings.threads)
    floor, rows = floors_of(windows), windows["origin"][:, None] + np.arange(horizon)
    median, excess = found.median(floor), found.excess
    actual = np.where(rows < windows["stop"][:, None], values.take(rows, mode="clip"), np.nan)
    counted = is_sparse(median, median + excess, floor) & ~np.isnan(actual)
    sold, expected = actual[counted].sum(), np.maximum(median + excess, 0)[counted].sum()
    if not (sold > 0 and expected > 0):
        return 1.0
    distinct = values[np.unique(rows[counted])]
    sales = distinct.sum() ** 2 / (distinct**2).sum()  # their number, were they all of one size
    return float(np.clip(sold / expected, 0.5, 2) ** (sales / (sales + PRIOR_SALES)))


def _resumed(earlier: Settings, settings: Settings, chosen: ForecastHyperparameters) -> Settings:
    """The earlier network's shape, under the new training settings."""
    left_open = ForecastHyperparameters()
    for name in vars(chosen).keys() - set(_TRAINING_SETTINGS):
        value, default = getattr(chosen, name), getattr(left_open, name)
        is_automatic = value == default and (default is None or name == "scaling")
        if value != getattr(earlier, name) and not is_automatic:
            raise ValueError(f"warm_start=True cannot change {name} from {getattr(earlier, name)!r} to {value!r}.")
    return replace(earlier, **{name: getattr(settings, name) for name in _TRAINING_SETTINGS})


def _stopping_margin(panel: Panel) -> float:
    """The share by which fine-tuning must get worse to stop early."""
    return FEW_SERIES_MARGIN * (len(panel.starts) < MANY_SERIES[-1]) + LONG_MARGIN * length_share(panel)


def _reuse(settings: Settings, windows: int) -> float:
    """Neighbouring windows share most of their targets, so a sample of them, used again and again, teaches as much."""
    if settings.epochs:
        return 1.0
    leads = min(settings.direct_horizon, GATHERED_STEPS)
    distinct = max(DISTINCT_WINDOWS * windows / max(leads, SAMPLED_STEPS), FEWEST_WINDOWS)
    return max(settings.max_steps * settings.batch_size / distinct, leads / LEADS_PER_USE, 1.0)


def _training_data(preprocessor: Preprocessor, prepared: Prepared) -> tuple[TrainingData, np.ndarray]:
    """And the windows to calibrate on."""
    settings, network = preprocessor.settings, preprocessor.network
    table = preprocessor.series_table(prepared)
    tails = _tails(table, settings)
    held_out = _held_out(table, settings, tails)
    everything, before_tails = (_pool(table, settings, table["stop"] - rows) for rows in (0, tails))
    data = TrainingData(prepared.source, _sampler(settings), everything, before_tails, held_out, network.architecture)
    if settings.pretrained:
        count = min(len(held_out), VALIDATION_BATCHES * settings.batch_size)
        data = replace(
            data,
            held_out=held_out[np.arange(count) * len(held_out) // max(count, 1)],
            validation_architecture=replace(network.training_architecture, gathered=None),
            stopping_margin=_stopping_margin(prepared.panel),
            validated_share=VALIDATED_SHARE,
            reuse=_reuse(settings, everything.size),
        )
    return data, held_out


def train(panel: Panel, chosen: ForecastHyperparameters, previous: Model | None = None) -> Model:
    """Fit the effects, train the networks and calibrate them. With a `previous` model, go on from its weights."""
    rng = np.random.default_rng(chosen.random_state)
    settings = choose_settings(panel, chosen)
    settings = _resumed(previous.settings, settings, chosen) if previous else settings
    wall_clock = follows_wall_clock(panel, max(settings.season_length, settings.long_season))
    panel = on_wall_clock(panel) if wall_clock else panel
    preprocessor, prepared = Preprocessor.fit(panel, settings, previous.preprocessor if previous else None)
    network = preprocessor.network
    data, held_out = _training_data(preprocessor, prepared)

    def initial(member: int) -> np.ndarray:
        return previous.ensemble.weights[member] if previous else network.starting_weights(member, rng)

    architecture = network.training_architecture
    trained, validated = train_ensemble(architecture, initial, settings, data, rng, network.rate_multipliers())
    uncalibrated = Model(preprocessor, validated, Calibration(np.ones(0), np.ones(0)))
    model = Model(preprocessor, trained, _calibrate(uncalibrated, prepared, held_out))
    factor = _sparse_factor(model, prepared, data.everything)
    return replace(model, calibration=replace(model.calibration, sparse_factor=factor), wall_clock=wall_clock)
