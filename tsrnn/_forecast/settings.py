"""Every setting of a model, with what the user left open chosen from the data."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from tsrnn._data.panel import Panel
from tsrnn._features.window import YEAR_MARGIN, YEARS, Geometry
from tsrnn._forecast.choices import Choices, checked
from tsrnn._limits import MAX_LOOKBACK, MAX_STEPS, check_count

HIDDEN, MIXER, STEPS = 32, 64, 12  # the default network, whose starting weights ship with the package
LONGEST_SEASON = 2_100  # a week of five-minute steps
LONGEST_DIRECT = 1_024  # forecasts from one pass; the rest continue from those


@dataclass(frozen=True)
class Settings:
    horizon: int
    season_length: int
    long_season: int  # a multiple of season_length, or 1
    year_length: int  # see Geometry.year
    step_days: float  # 0 if undated
    memory: int
    point: str
    non_negative: str | bool
    lookback: int
    patch_size: int
    scaling: str | None
    baseline: str | None
    cell: str
    activation: str
    hidden_size: int
    n_layers: int
    bidirectional: bool
    dropout: float
    head: str
    n_models: int
    loss: str
    optimizer: str
    momentum: float
    learning_rate: float
    weight_decay: float
    batch_size: int
    max_steps: int
    epochs: int | None
    early_stopping: bool
    clip_norm: float | None
    bptt_steps: int | None
    stateful: bool
    pretrained: bool

    def __post_init__(self) -> None:
        """Settings may come from a file, and kernels trust them."""
        for name, value in vars(self).items():
            checked(name, value)
        check_count("long_season", self.long_season, 1, MAX_LOOKBACK)
        check_count("year_length", self.year_length, 0, MAX_LOOKBACK)
        check_count("memory", self.memory, self.geometry.span, 20 * MAX_LOOKBACK)
        if self.stateful and (self.bidirectional or self.scaling == "window" or not self.bptt_steps):
            raise ValueError("These settings of a stateful model contradict each other.")

    @property
    def slots(self) -> int:
        return self.horizon if self.head == "linear" else min(self.horizon, LONGEST_DIRECT)

    @cached_property
    def geometry(self) -> Geometry:
        short, long, baseline = self.season_length, self.long_season, self.baseline is not None
        span = max(self.lookback, baseline_span(short, long)) if baseline else self.lookback
        ahead = -(-self.slots // self.patch_size) if self.bidirectional else 0
        raw = 0 if baseline and self.scaling == "window" else self.patch_size  # else the patch is described
        sizes = span, self.lookback, self.patch_size, raw, ahead, short, long, self.year_length, reach_of(short)
        return Geometry(*sizes, self.memory if baseline else span, baseline, self.scaling == "window")


def baseline_span(short: int, long: int) -> int:
    return max(48, 4 * long, 24 * short if short <= 7 else 10 * short if short <= 24 else 4 * short)


def reach_of(season: int) -> int:
    return 4 if season < 4 else season if season <= 24 else max(8, min(season // 6, 24))


def patch_of(season: int) -> int:
    """About a tenth of the past that matters: a whole week or day, a third of a year of months."""
    return {1: 2, 2: 2, 3: 3, 4: 2, 12: 4, 52: 4, 53: 4}.get(season, season if season <= 48 else season // 4)


def _found_season(panel: Panel) -> int:
    """Without dates: the lag at which the changes of the longest series clearly repeat, or 1."""
    longest = int(panel.lengths.argmax())
    changes = np.diff(panel.values[panel.offsets[longest] : panel.offsets[longest + 1]][-4_000:])
    changes = np.nan_to_num(changes / (np.abs(np.nan_to_num(changes)).max(initial=0) or 1.0))
    if len(changes) < 12 or not changes.std():
        return 1
    spectrum = np.abs(np.fft.rfft(changes - changes.mean(), 2 * len(changes))) ** 2
    covariance = np.fft.irfft(spectrum)[: min(len(changes) // 3, 400) + 1]
    correlation = covariance / covariance[0]
    peaks = np.flatnonzero((correlation[2:-1] > correlation[1:-2]) & (correlation[2:-1] >= correlation[3:])) + 2
    strong = peaks[correlation[peaks] > max(0.25, 3.5 / np.sqrt(len(changes)), 0.8 * correlation[peaks].max(initial=0))]
    return int(strong[0]) if len(strong) else 1


def seasons_of(panel: Panel, chosen: int | None) -> dict[str, Any]:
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


def _window(panel: Panel, choices: Choices, seasons: dict[str, Any]) -> dict[str, Any]:
    short = seasons["season_length"]
    patch = choices.patch_size or min(patch_of(short), max((choices.lookback or MAX_LOOKBACK) // 4, 1))
    lookback = choices.lookback or min(max(STEPS * patch, min(STEPS * patch_of(short), 96 * patch)), MAX_LOOKBACK)
    scaling = choices.scaling if choices.scaling != "auto" else "standard" if choices.stateful else "window"
    years = YEARS * seasons["year_length"] + YEAR_MARGIN * short
    memory = max(lookback, baseline_span(short, seasons["long_season"]), years, 512)
    if scaling != "window":
        memory = max(memory, min(int(panel.lengths.max()), MAX_LOOKBACK))
    bptt_steps = choices.bptt_steps or (STEPS if choices.stateful else None)
    return {"patch_size": patch, "lookback": lookback, "scaling": scaling, "memory": memory, "bptt_steps": bptt_steps}


def _is_default_network(choices: Choices) -> bool:
    default, names = Choices(), ("cell", "n_layers", "bidirectional", "head", "loss", "baseline", "stateful")
    same = all(getattr(choices, name) == getattr(default, name) for name in names)
    trained = choices.max_steps != 0 and choices.epochs != 0
    return same and trained and choices.hidden_size in (None, HIDDEN) and choices.scaling in ("auto", "window")


def _training(panel: Panel, choices: Choices, windows_per_pick: int) -> dict[str, Any]:
    rows, pretrained = len(panel.values), _is_default_network(choices)
    batch = choices.batch_size or (32 if rows < 5_000 or choices.stateful else 128 if pretrained else 64)
    steps = int(np.clip(2.5 * np.sqrt(rows), 20, 2_000) if pretrained else np.clip(10 * np.sqrt(rows), 400, 4_000))
    steps = max(steps // 8, 200) if choices.stateful else steps  # each of its steps forecasts many times
    if choices.epochs is not None:
        steps = min(-(-choices.epochs * (rows - len(panel.starts)) // (batch * windows_per_pick)), MAX_STEPS)
    rate = 0.05 if choices.optimizer == "sgd" else 3e-3
    rate *= 0.6 * min(1.0, (rows / 100_000) ** 0.4) if pretrained else 1.0
    return {
        "batch_size": batch,
        "max_steps": steps if choices.max_steps is None else choices.max_steps,
        "learning_rate": choices.learning_rate or rate,
        "weight_decay": choices.weight_decay or 0.0,
        "dropout": choices.dropout or 0.0,
        "pretrained": pretrained,
    }


def choose_settings(panel: Panel, choices: Choices) -> Settings:
    seasons = seasons_of(panel, choices.season_length)
    window = _window(panel, choices, seasons)
    chosen = {
        "horizon": choices.horizon or panel.calendar.default_horizon,
        "hidden_size": choices.hidden_size or HIDDEN,
        "n_models": choices.n_models or 2,
        **seasons,
        **window,
        **_training(panel, choices, window["bptt_steps"] * window["patch_size"] if choices.stateful else 1),
    }
    given = {field.name: getattr(choices, field.name) for field in fields(Settings) if field.name not in chosen}
    return Settings(**given, **chosen)
