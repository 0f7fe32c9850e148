"""Every setting of a forecaster, with what the user left open chosen from the data."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tsrnn._data.panel import Panel
from tsrnn._engine.hyperparameters import Hyperparameters, count, one_of
from tsrnn._features.window import YEAR_MARGIN, YEARS, Geometry
from tsrnn._limits import MAX_HIDDEN_SIZE, MAX_HORIZON, MAX_LOOKBACK, MAX_STEPS, check_count

# The default network, whose starting weights ship with the package. Five times its size gains under 1%.
HIDDEN_SIZE = 32
MIXER_SIZE = 64
MEMBERS = 2  # the second gains about 1%, and trains on the second core
PATCHES = 12  # recurrent steps in the default lookback: a quarter of weeks, or four years of months
LONGEST_SEASON = 2_100  # a week of five-minute steps
LONGEST_DIRECT = 1_024  # forecasts from one pass; the rest continue from those
LEAST_MEMORY = 512  # rows kept even where the baseline reads fewer, to tell whether a series ever goes below zero
SEARCHED_ROWS, LONGEST_FOUND_SEASON = 4_000, 400  # in undated data: ten cycles of a year of days
# Training grows with the root of the number of rows: (steps per root, fewest, most). Fine-tuning needs far fewer.
FINE_TUNING_STEPS, SCRATCH_STEPS = (1.5, 20, 2_000), (10, 400, 4_000)
LEARNING_RATES = {"adam": 3e-3, "sgd": 0.05}
# Fine-tuning takes this share of the rate, and less below so many rows, lest little data undo the pretraining.
FINE_TUNING_RATE = 0.8
AMPLE_ROWS = 100_000
DROPOUT = 0.35  # where fine-tuning goes far enough to learn single episodes by heart: for long series, or many
# Series of thousands of rows, such as years of hours, have more to teach than pretraining knows.
LONG_SERIES = 3_000, 8_000
SUB_DAILY_SHARE = 0.5  # of that allowance, for shorter series of hours or minutes
LONG_TRAINING = 1.0, 5.0  # times the steps, and the rate
LONG_AND_UNFAMILIAR = 4.0, 2.3  # with covariates or with steps under an hour, of which pretraining knows little
FEW_ROWS = 5_000  # below which small batches are used, since large ones would repeat the same windows
# Fine-tuning on few series learns as much from small batches, far sooner. Many series differ, and need large ones.
MANY_SERIES = 50, 250  # from which batches double
_OF_ONE_FIT = ("country", "events", "random_state", "n_jobs", "verbose")  # a forecast reads none of these here


@dataclass(frozen=True)
class ForecastHyperparameters(Hyperparameters):
    """What the user of a forecaster chose."""

    horizon: int = count(1, MAX_HORIZON)
    country: str | None = None
    events: pd.DataFrame | None = None
    point: str = one_of("auto", "median", "mean")
    non_negative: str | bool = one_of("auto", True, False)
    patch_size: int = count(1, MAX_LOOKBACK)
    scaling: str | None = one_of("auto", "window", "standard", "minmax", "robust", None)
    baseline: str | None = one_of("auto", None)
    head: str = one_of("auto", "linear")
    loss: str = one_of("quantile", "squared", "absolute")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.stateful and self.bidirectional:
            raise ValueError(
                "stateful=True cannot be combined with bidirectional=True: a backward direction starts from the end "
                "of each chunk, so it has no state to carry forward, and it would read the values being forecast."
            )
        if self.stateful and self.scaling == "window":
            raise ValueError(
                "stateful=True cannot be combined with scaling='window': a carried state needs one scale for the "
                "whole series. Use 'auto', 'standard', 'minmax' or 'robust'."
            )
        if self.lookback and self.patch_size and self.patch_size > self.lookback:
            raise ValueError(f"patch_size={self.patch_size} is longer than lookback={self.lookback}.")


@dataclass(frozen=True, kw_only=True)
class Settings(ForecastHyperparameters):
    """The hyperparameters with none left open, and what follows from the data."""

    long_season: int = count(1, MAX_LOOKBACK, default=1)  # a multiple of season_length, or 1
    year_length: int = count(0, MAX_LOOKBACK, default=0)  # see Geometry.year
    mixer_size: int = count(1, MAX_HIDDEN_SIZE, default=MIXER_SIZE)  # hidden units of the per-step head
    step_days: float  # 0 if undated
    memory: int  # the most rows of a series that a forecast reads
    pretrained: bool  # whether training started from the shipped weights
    enriched: bool  # whether the network has the further inputs, and the output for the mean, that those weights have

    def __post_init__(self) -> None:
        """Settings may come from a file, and kernels check nothing."""
        super().__post_init__()
        check_count("memory", self.memory, self.geometry.span, 20 * MAX_LOOKBACK)
        if self.stateful and not self.bptt_steps:
            raise ValueError("A stateful model needs bptt_steps.")

    @property
    def resolved(self) -> dict[str, Any]:
        """The settings that describe the fitted model, by name."""
        return {each.name: getattr(self, each.name) for each in fields(self) if each.name not in _OF_ONE_FIT}

    @property
    def direct_horizon(self) -> int:
        """The steps that one pass of the network forecasts."""
        return self.horizon if self.head == "linear" else min(self.horizon, LONGEST_DIRECT)

    @cached_property
    def geometry(self) -> Geometry:
        baseline = self.baseline is not None
        span = max(self.lookback, baseline_span(self.season_length, self.long_season) if baseline else 0)
        return Geometry(
            span=span,
            lookback=self.lookback,
            patch=self.patch_size,
            ahead=-(-self.direct_horizon // self.patch_size) if self.bidirectional else 0,
            short=self.season_length,
            long=self.long_season,
            year=self.year_length,
            reach=reach_of(self.season_length),
            memory=self.memory if baseline else span,
            baseline=baseline,
            enriched=self.enriched,
            own_scale=self.scaling == "window",
        )


def baseline_span(short: int, long: int) -> int:
    """The rows that the baseline reads: many cycles of a short season, whose few phases are cheap, and four of any."""
    return max(48, 4 * long, 24 * short if short <= 7 else 10 * short if short <= 24 else 4 * short)


def reach_of(season: int) -> int:
    """The lead at which smoothers are judged for the longer run: about a season, within 4 to 24 steps."""
    return 4 if season < 4 else season if season <= 24 else max(8, min(season // 6, 24))


def patch_of(season: int) -> int:
    """About a tenth of the past that matters: a whole week or day, a third of a year of months."""
    return {1: 2, 2: 2, 3: 3, 4: 2, 12: 4, 52: 4, 53: 4}.get(season, season if season <= 48 else season // 4)


def _found_season(panel: Panel) -> int:
    """Without dates: the lag at which the changes of the longest series clearly repeat, or 1."""
    longest = int(panel.lengths.argmax())
    changes = np.diff(panel.values[panel.offsets[longest] : panel.offsets[longest + 1]][-SEARCHED_ROWS:])
    changes = np.nan_to_num(changes / (np.abs(np.nan_to_num(changes)).max(initial=0) or 1.0))
    if len(changes) < 12 or not changes.std():
        return 1
    spectrum = np.abs(np.fft.rfft(changes - changes.mean(), 2 * len(changes))) ** 2
    covariance = np.fft.irfft(spectrum)[: min(len(changes) // 3, LONGEST_FOUND_SEASON) + 1]
    correlation = covariance / covariance[0]
    peaks = np.flatnonzero((correlation[2:-1] > correlation[1:-2]) & (correlation[2:-1] >= correlation[3:])) + 2
    strong = peaks[correlation[peaks] > max(0.25, 3.5 / np.sqrt(len(changes)), 0.8 * correlation[peaks].max(initial=0))]
    return int(strong[0]) if len(strong) else 1


def seasons_of(panel: Panel, chosen: int | None) -> dict[str, Any]:
    """The short season, a long one that it divides, and for days the whole number of seasons nearest a year."""
    calendar = panel.calendar
    usual = [season for season in calendar.seasons if season <= LONGEST_SEASON]
    short = chosen or (usual[0] if usual else 1 if calendar.dated else _found_season(panel))
    long = next((season for season in usual if season > short > 1 and season % short == 0), 1)
    daily = calendar.dated and 0.9 < calendar.step_days < 3.6 and short <= 7
    year = round(364 / calendar.step_days / short) * short if daily else 0
    return {
        "season_length": short,
        "long_season": long,
        "year_length": year,
        "step_days": calendar.step_days * calendar.dated,
    }


def _window(panel: Panel, chosen: ForecastHyperparameters, seasons: dict[str, Any]) -> dict[str, Any]:
    short = seasons["season_length"]
    patch = chosen.patch_size or min(patch_of(short), max((chosen.lookback or MAX_LOOKBACK) // 4, 1))
    lookback = chosen.lookback or min(max(PATCHES * patch, min(PATCHES * patch_of(short), 96 * patch)), MAX_LOOKBACK)
    scaling = chosen.scaling if chosen.scaling != "auto" else "standard" if chosen.stateful else "window"
    years = YEARS * seasons["year_length"] + YEAR_MARGIN * short
    memory = max(lookback, baseline_span(short, seasons["long_season"]), years, LEAST_MEMORY)
    if scaling != "window":
        memory = max(memory, min(int(panel.lengths.max()), MAX_LOOKBACK))
    bptt_steps = chosen.bptt_steps or (PATCHES if chosen.stateful else None)
    return {"patch_size": patch, "lookback": lookback, "scaling": scaling, "memory": memory, "bptt_steps": bptt_steps}


def _is_default_network(chosen: ForecastHyperparameters) -> bool:
    default, names = (
        ForecastHyperparameters(),
        ("cell", "n_layers", "bidirectional", "head", "loss", "baseline", "stateful"),
    )
    same = all(getattr(chosen, name) == getattr(default, name) for name in names)
    trained = chosen.max_steps != 0 and chosen.epochs != 0
    return same and trained and chosen.hidden_size in (None, HIDDEN_SIZE) and chosen.scaling in ("auto", "window")


def length_share(panel: Panel) -> float:
    """From 0 for series of ordinary length to 1 for long ones."""
    least = SUB_DAILY_SHARE * (panel.calendar.dated and panel.calendar.step_days < 0.9)
    return float(np.interp(np.log(max(panel.lengths.mean(), 1)), np.log(LONG_SERIES), (least, 1)))


def _training(panel: Panel, chosen: ForecastHyperparameters, origins_per_window: int) -> dict[str, Any]:
    rows, pretrained = len(panel.values), _is_default_network(chosen)
    doublings = int(np.searchsorted(MANY_SERIES, len(panel.starts), "right")) if pretrained else 1
    batch = chosen.batch_size or (32 if rows < FEW_ROWS or chosen.stateful else 32 << doublings)
    per_root, fewest, most = FINE_TUNING_STEPS if pretrained else SCRATCH_STEPS
    steps = int(np.clip(per_root * np.sqrt(rows), fewest, most))
    length = length_share(panel) * pretrained
    # Neighbouring minutes say much the same, so what the data can teach follows their hours, not their rows.
    fineness = min(24 * panel.calendar.step_days, 1) ** 0.35 if panel.calendar.dated and pretrained else 1
    is_unfamiliar = panel.schema.known or panel.schema.past or fineness < 0.99
    long_steps, long_rate = LONG_AND_UNFAMILIAR if is_unfamiliar else LONG_TRAINING
    steps = min(int(steps * max(long_steps**length / 2**doublings, 1) * fineness), most)
    steps = max(steps // 8, 200) if chosen.stateful else steps  # each of its steps forecasts many times
    if chosen.epochs is not None:
        steps = min(-(-chosen.epochs * (rows - len(panel.starts)) // (batch * origins_per_window)), MAX_STEPS)
    rate = LEARNING_RATES[chosen.optimizer]
    rate *= FINE_TUNING_RATE * min(1.0, (rows / AMPLE_ROWS) ** 0.5) * long_rate**length if pretrained else 1.0
    return {
        "batch_size": batch,
        "max_steps": steps,
        "learning_rate": rate,
        "dropout": DROPOUT * max(length, doublings / len(MANY_SERIES)) * pretrained,
    }


def choose_settings(panel: Panel, chosen: ForecastHyperparameters) -> Settings:
    if chosen.max_steps is not None and chosen.epochs is not None:
        raise ValueError("Set max_steps or epochs, not both.")
    seasons = seasons_of(panel, chosen.season_length)
    window = _window(panel, chosen, seasons)
    training = _training(panel, chosen, window["bptt_steps"] * window["patch_size"] if chosen.stateful else 1)
    filled = chosen.with_defaults(
        horizon=panel.calendar.default_horizon, hidden_size=HIDDEN_SIZE, n_models=MEMBERS, **training
    )
    pretrained = _is_default_network(chosen)
    return Settings(**vars(filled) | seasons | window, pretrained=pretrained, enriched=pretrained)
