"""Times what users call, from one small forecast to 100,000 series.

    python benchmarks/interfaces.py                        every job, as a Markdown table
    python benchmarks/interfaces.py panel update --scale 0.1

Each job runs in a process of its own, after a warm-up. neuralforecast and darts get rows where they are installed.
Peak memory is that of the whole process, input and imports included. Needs Linux or macOS.
"""

import argparse
import os
import platform
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from interface_peers import installed_peers

import tsrnn

Row = tuple[str, str, str]  # job, measured, target
MB = 1e6


@dataclass(frozen=True)
class Run:
    scale: float
    repeats: int
    folder: Path

    def size(self, full: int, least: int = 1) -> int:
        return max(round(full * self.scale), least)

    def median(self, job: Callable[[], object], repeats: int = 0) -> float:
        return statistics.median(seconds(job) for _ in range(repeats or self.repeats))

    def command(self, *arguments: str) -> float:
        launch = partial(subprocess.run, arguments, check=True, capture_output=True, cwd=self.folder)
        launch()
        return self.median(launch)


def seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def make_sales(series: int, steps: int, freq: str = "D", covariates: int = 0) -> pd.DataFrame:
    """Seasonal series of different sizes, with noise."""
    rng = np.random.default_rng(0)
    y = rng.standard_normal((series, steps))
    y += 20 + 3 * np.sin(2 * np.pi * np.arange(steps) / {"D": 7, "MS": 12, "h": 24, "15min": 96, "min": 1440}[freq])
    y *= rng.lognormal(size=(series, 1))
    times = pd.date_range("2010-01-01", periods=steps, freq=freq).to_numpy()
    columns = {"unique_id": np.repeat(np.arange(series), steps), "ds": np.tile(times, series), "y": y.ravel()}
    return pd.DataFrame(columns | {f"x{at}": rng.standard_normal(y.size) for at in range(covariates)}, copy=False)


def fit_and_forecast(frame: pd.DataFrame, **parameters: Any) -> None:
    tsrnn.RNNForecaster(**parameters).fit(frame).forecast()


def warm_up(**parameters: Any) -> None:
    fit_and_forecast(make_sales(2, 200), max_steps=5, **parameters)


def forecast(run: Run) -> Iterator[Row]:
    frame = make_sales(1, 730)
    ours = run.median(tsrnn.RNNForecaster(horizon=28).fit(frame).forecast, 200)
    yield "`forecast()` for one series, frame out", f"{ours * 1e3:.2f} ms", "2 ms"
    for name, peer in installed_peers().items():
        theirs = run.median(peer.fit(frame, 28, run.folder), 50)
        yield f"The same in {name}", f"{theirs * 1e3:.1f} ms, {theirs / ours:.1f}x as long", "5x"


def startup(run: Run) -> Iterator[Row]:
    frame = make_sales(1, 730)
    tsrnn.RNNForecaster(horizon=28).fit(frame).save(run.folder / "model.tsrnn")
    taken = run.command(sys.executable, "-c", "import tsrnn; tsrnn.load('model.tsrnn').forecast()")
    yield "New process: import, load, forecast", f"{taken:.2f} s", "2.5 s"
    for name, peer in installed_peers().items():
        peer.fit(frame, 28, run.folder)
        yield f"The same in {name}", f"{run.command(sys.executable, '-c', peer.load_and_forecast):.1f} s", ""


def usage(run: Run) -> Iterator[Row]:
    taken = run.command(sys.executable, "-c", "from tsrnn._cli import main; main()", "--help")
    yield "`tsrnn --help`", f"{taken:.2f} s", "0.3 s"


def panel(run: Run) -> Iterator[Row]:
    warm_up()
    count = run.size(100_000)
    frame = make_sales(count, 120, "MS")
    taken = run.median(lambda: fit_and_forecast(frame, horizon=12))
    allowed = 4 * frame.memory_usage(deep=True).sum() / MB + 500
    measured = f"{taken:.1f} s, {peak_bytes() / MB:,.0f} MB"
    yield f"Fit and forecast {count:,} series of 120 months", measured, f"60 s, {allowed:,.0f} MB"


def long(run: Run) -> Iterator[Row]:
    frame = make_sales(1, run.size(2_000_000, 5000), "min")
    for name, stateful in (("windowed", False), ("stateful", True)):
        warm_up(stateful=stateful)
        taken = run.median(partial(fit_and_forecast, frame, horizon=60, stateful=stateful))
        yield f"Fit and forecast one series of {len(frame):,} points, {name}", f"{taken:.1f} s", "30 s"


def cost(run: Run, rows: int, series: int, horizon: int, covariates: int) -> tuple[float, int]:
    warm_up()
    frame = make_sales(series, rows + horizon, "h", covariates)
    future = frame.groupby("unique_id").tail(horizon)
    frame = frame.drop(future.index)
    model = tsrnn.RNNForecaster(horizon=horizon, future_covariates=list(frame.columns[3:]))
    return run.median(lambda: model.fit(frame).forecast(future=future)), peak_bytes()


def cost_of_paths(run: Run, n_paths: int) -> tuple[float, int]:
    model = tsrnn.RNNForecaster(horizon=28).fit(make_sales(run.size(100, 2), 730))
    model.sample_paths(2)
    return run.median(partial(model.sample_paths, n_paths)), peak_bytes()


def growth(run: Run) -> Iterator[Row]:
    sizes = {"rows": run.size(2000, 500), "series": run.size(100, 2), "horizon": 24, "covariates": 2}
    base_time, base_memory = in_new_process(cost, run, *sizes.values())
    for name, size in sizes.items():
        taken, memory = in_new_process(cost, run, *(sizes | {name: 10 * size}).values())
        measured = f"{taken / base_time:.1f}x the time, {memory / base_memory:.1f}x the memory"
        yield f"Ten times the {name} ({size:,} to {10 * size:,})", measured, "12x each"
    (base_time, base_memory), (taken, memory) = (in_new_process(cost_of_paths, run, size) for size in (1000, 10_000))
    measured = f"{taken / base_time:.1f}x the time, {memory / base_memory:.1f}x the memory"
    yield "Ten times the paths (1,000 to 10,000)", measured, "12x each"


def fine(run: Run) -> Iterator[Row]:
    warm_up()
    for name, steps, freq, horizon in ("quarter hours", 70_000, "15min", 720), ("minutes", 43_200, "min", 1440):
        taken = run.median(partial(fit_and_forecast, make_sales(1, steps, freq), horizon=horizon))
        yield f"Fit and forecast one series of {steps:,} {name}, at a horizon of {horizon:,}", f"{taken:.1f} s", "5 s"


def backtest(run: Run) -> Iterator[Row]:
    warm_up()
    origins = run.size(1000)
    frame, model = make_sales(1, 730 + origins + 27), tsrnn.RNNForecaster(horizon=28)
    whole = partial(tsrnn.backtest, model, frame, n_folds=origins, step=1, refit=False)
    taken = statistics.median(seconds_beyond_fits(whole) for _ in range(run.repeats))
    yield f"`backtest(refit=False)` over {origins:,} origins, beyond the fit", f"{taken:.2f} s", "1 s"


def update(run: Run) -> Iterator[Row]:
    count = run.size(100_000)
    frame = make_sales(count, 120 + run.repeats, "MS")
    months = frame["ds"].unique()[120:]
    model = tsrnn.RNNForecaster(horizon=12, max_steps=5).fit(frame[frame["ds"] < months[0]])
    taken = statistics.median(seconds(partial(model.update, frame[frame["ds"] == month])) for month in months)
    yield f"`update` with one row for each of {count:,} series", f"{taken:.3f} s", "2 s"


def report(run: Run) -> Iterator[Row]:
    count = run.size(5000, 2)
    frame, model = make_sales(count, 120, "MS"), tsrnn.RNNForecaster(horizon=12, max_steps=20)
    tsrnn.report(model, frame[:240], run.folder / "report.html")
    whole = partial(tsrnn.report, model, frame, run.folder / "report.html")
    taken = statistics.median(seconds_beyond_fits(whole) for _ in range(run.repeats))
    yield f"Report for {count:,} series, beyond its fits", f"{taken:.1f} s", "10 s"


def seconds_beyond_fits(job: Callable[[], object]) -> float:
    fit, fits = tsrnn.RNNForecaster.fit, []

    def timed_fit(model: Any, *arguments: Any, **keywords: Any) -> Any:
        fits.append(seconds(partial(fit, model, *arguments, **keywords)))
        return model

    tsrnn.RNNForecaster.fit = timed_fit
    try:
        return seconds(job) - sum(fits)
    finally:
        tsrnn.RNNForecaster.fit = fit


def read(run: Run) -> Iterator[Row]:
    block, path = (
        make_sales(200, 1000, covariates=2).round(dict.fromkeys(["y", "x0", "x1"], 3)),
        run.folder / "sales.csv",
    )
    while not path.exists() or path.stat().st_size < run.size(10**9):
        block["unique_id"] += 200
        named = block.assign(unique_id="store " + block["unique_id"].astype(str))
        named.to_csv(path, mode="a", header=not path.exists(), index=False)
    tsrnn.read_table(path)
    ours, theirs = run.median(lambda: tsrnn.read_table(path)), run.median(lambda: pd.read_csv(path))
    measured = f"{ours:.1f} s, {ours / theirs:.2f}x `pandas.read_csv`"
    yield f"`read_table` on a clean {path.stat().st_size / 1e9:.2g} GB CSV", measured, "1.2x"


JOBS = {
    job.__name__: job for job in (forecast, startup, usage, panel, long, fine, growth, backtest, update, report, read)
}


def rows_of(name: str, scale: float, repeats: int) -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        return list(JOBS[name](Run(scale, repeats, Path(folder))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"any of: {', '.join(JOBS)}")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the size of the large inputs")
    parser.add_argument("--repeats", type=int, default=3, help="runs to take the median of")
    arguments = parser.parse_args()
    if unknown := set(arguments.jobs) - set(JOBS):
        parser.error(f"no such job: {', '.join(sorted(unknown))}")
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}, pandas {pd.__version__}")
    print("\n| Job | Measured | Target at full size |\n| --- | --- | --- |")
    for name in arguments.jobs or JOBS:
        for row in in_new_process(rows_of, name, arguments.scale, arguments.repeats):
            print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
