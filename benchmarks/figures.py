"""Draws the figures of docs/how-it-works.md and prints their numbers: python benchmarks/figures.py [name ...]"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from scipy.signal import lfilter

from tsrnn import RNNForecaster, datasets
from tsrnn._engine.architecture import Architecture
from tsrnn._engine.learner import Learner, OptimizerSettings
from tsrnn._engine.sampling import Pool, in_passes
from tsrnn._sequence.network import as_source, series_windows
from tsrnn.plotting import GradientFlowDisplay
from tsrnn.plotting._style import BLUE, INK, ORANGE, add_legend, dress, time_axis, value_axis

FOLDER = Path(__file__).parents[1] / "docs" / "figures"
BARE = {"head": "linear", "baseline": None, "patch_size": 1, "n_models": 1, "loss": "squared"}


def axes(figure: Figure, count: int) -> list:
    made = figure.subplots(1, count, squeeze=False)[0]
    for ax in made:
        dress(ax)
    return list(made)


def vanishing(figure: Figure) -> None:
    (ax,), shop = axes(figure, 1), datasets.load_online_retail()
    for name, cell in {"Elman": "rnn", "LSTM": "lstm", "GRU": "gru"}.items():
        model = RNNForecaster(1, target_col="revenue", cell=cell, lookback=100, max_steps=500, **BARE).fit(shop)
        norms = GradientFlowDisplay.from_estimator(model, name=name, ax=ax).norms
        print(f"{name}: {norms[-1] / norms[0]:.0e} of the gradient is left after {len(norms) - 1} steps")


def training_run(clip_norm: float | None, seed: int, steps: int = 400) -> np.ndarray:
    """The loss and the gradient's norm at every step, for which `history_` is too coarse."""
    revenue = datasets.load_online_retail()["revenue"].to_numpy(float)
    scaled, net = (revenue - revenue.mean()) / revenue.std(), Architecture("relu", inputs=1, hidden=32, steps=100)
    source, rng = as_source(scaled[:-1, None], targets=scaled[1:]), np.random.default_rng(seed)
    pool = Pool(
        series_windows(np.array([0, len(scaled) - 1])), np.array([net.steps]), np.array([len(scaled) - net.steps])
    )
    learner = Learner(net, net.initial_weights(rng), OptimizerSettings(32, "sgd", momentum=0.9, clip_norm=clip_norm))
    run = np.array(learner.learn(source, in_passes(pool, 32, rng)(steps), np.full(steps, 0.1)))
    return np.where(np.isfinite(run), run, np.nan)


def exploding(figure: Figure) -> None:
    runs = {clip_norm: np.array([training_run(clip_norm, seed) for seed in range(20)]) for clip_norm in (1.0, None)}
    shown, (left, right) = np.isnan(runs[None][:, 0, -1]).argmax(), axes(figure, 2)
    for (clip_norm, found), colour in zip(runs.items(), (BLUE, ORANGE), strict=True):
        last = found[:, 0, -20:].mean(axis=1)
        print(
            f"{clip_norm=}: {np.isnan(last).sum()} of 20 overflow, the others' median loss is {np.nanmedian(last):.2f}"
        )
        for ax, values in zip((right, left), found[shown], strict=True):
            ax.semilogy(values, color=colour, linewidth=1, label=f"{clip_norm=}")
            if np.isnan(values[-1]):
                ax.axvline(np.isnan(values).argmax(), color=colour, linestyle=":", label="Overflow")
    left.set(xlabel="Training step", ylabel="Gradient norm before clipping")
    right.set(xlabel="Training step", ylabel="Loss")
    add_legend(left, columns=3)


def truncated_fit(series: pd.DataFrame, cut: int, bptt_steps: int, seed: int) -> tuple[float, float]:
    """The mean absolute error one step ahead after row `cut`, and the seconds that training took."""
    model = RNNForecaster(1, lookback=48, bptt_steps=bptt_steps, max_steps=3_000, early_stopping=False, **BARE)
    start, held_out = time.process_time(), series[cut:]
    model.set_params(random_state=seed, n_jobs=1).fit(series[:cut])
    seconds = time.process_time() - start
    return (model.update(held_out).predict(held_out) - held_out["y"]).abs().mean(), seconds


def truncation(figure: Figure) -> None:
    noise, depths = np.random.default_rng(0).normal(size=8_000), [1, 2, 4, 8, 16, 32, 48]
    left, right = axes(figure, 2)
    for lag, colour in ((16, BLUE), (2, ORANGE)):
        echo = pd.DataFrame({"ds": np.arange(len(noise)), "y": lfilter([1], [1, *np.zeros(lag - 1), -0.95], noise)})
        found = np.array([[truncated_fit(echo, 7_000, depth, seed) for seed in range(3)] for depth in depths])
        errors, seconds = np.median(found, axis=1).T
        left.plot(depths, errors, color=colour, marker="o", markersize=4, label=f"Echo after {lag} steps")
        print(f"lag {lag}: errors {errors.round(2)}, seconds {seconds.round(2)}")
    right.plot(depths, seconds, color=INK, marker="o", markersize=4)
    left.axhline(np.abs(noise[7_000:]).mean(), color=INK, linestyle=":", label="Noise")
    for ax, label in ((left, "Mean absolute error"), (right, "Seconds to fit")):
        ax.set(xscale="log", xlabel="bptt_steps", ylabel=label, ylim=(0, 1.05 * ax.get_ylim()[1]))
        ax.set_xticks(depths, list(map(str, depths)))
        ax.minorticks_off()
    add_legend(left, columns=3)


def textbook(figure: Figure) -> None:
    shop = datasets.load_online_retail()
    past, held_out = shop[:-90], shop[-90:]
    model = RNNForecaster(
        1, target_col="revenue", cell="rnn", optimizer="sgd", epochs=100, early_stopping=False, **BARE
    )
    predicted = model.fit(past).update(held_out).predict(held_out)
    (ax,) = axes(figure, 1)
    ax.plot(held_out["date"], held_out["revenue"], color=INK, linewidth=1, label="Actual")
    ax.plot(held_out["date"], predicted, color=BLUE, label="Predicted the day before")
    ax.set(ylabel="Daily revenue, £")
    time_axis(ax, pd.Index(held_out["date"]))
    value_axis(ax.yaxis)
    add_legend(ax)
    default = RNNForecaster(1, target_col="revenue").fit(past).update(held_out).predict(held_out)
    rivals = {
        "textbook": predicted,
        "default": default,
        "a week before": shop["revenue"].shift(7),
        "a day before": shop["revenue"].shift(1),
    }
    print({name: round((held_out["revenue"] - each).abs().mean()) for name, each in rivals.items()})


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    for draw in (vanishing, exploding, truncation, textbook):
        if draw.__name__ in sys.argv[1:] or not sys.argv[1:]:
            figure = Figure((7.5, 3.0), layout=ConstrainedLayoutEngine(wspace=0.08))
            draw(figure)
            figure.savefig(FOLDER / f"{draw.__name__}.png", dpi=100)


if __name__ == "__main__":
    main()
