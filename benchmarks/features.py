"""Times each feature through Python, a Pipeline, the command and the report, on one series and on many.

    python benchmarks/features.py [series ...]

The data are three years of generated daily sales with a price, a promotion, holidays and a planner's forecast. Each
job runs once, after a warm-up. The command runs in this process, so add its start, which `interfaces.py` times.
"""

import sys
import tempfile
from collections.abc import Callable
from contextlib import chdir

import numpy as np
import pandas as pd
from click.testing import CliRunner
from interfaces import seconds
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import tsrnn
from tsrnn._cli import main as command

DAYS, HORIZON = 1_096, 28
ROLES = {"horizon": HORIZON, "country": "DE", "future_covariates": ["price", "promotion"]}


def make_shop(series: int) -> pd.DataFrame:
    rng, days = np.random.default_rng(0), pd.date_range("2021-03-01", periods=DAYS + HORIZON)
    shape = series, len(days)
    promotion, price = rng.random(shape) < 0.1, np.exp(0.1 * rng.standard_normal(shape)).round(2)
    calendar = 0.3 * (days.dayofweek == 5) + 0.2 * np.cos(days.dayofyear / 58.1) + 0.4 * (days.day == 1)
    level = rng.normal(2.5, 1, (series, 1)) + 0.01 * rng.standard_normal(shape).cumsum(1)
    expected = np.exp(level + calendar.to_numpy() + 0.5 * promotion) / price
    columns = {"y": rng.poisson(expected), "price": price, "promotion": 1 * promotion, "plan": expected.round()}
    keys = {"unique_id": np.repeat([f"item {at}" for at in range(series)], len(days)), "ds": np.tile(days, series)}
    return pd.DataFrame(keys | {name: column.ravel() for name, column in columns.items()})


def run(line: str) -> None:
    result = CliRunner().invoke(command, line.split())
    if result.exit_code:
        raise RuntimeError(result.output)


def jobs(series: int) -> dict[str, Callable[[], object]]:
    """In the order in which they must run. Files go to the working folder."""
    frame = make_shop(series)
    later = frame.groupby("unique_id").tail(HORIZON)
    history, future = frame.drop(later.index), later.drop(columns=["y", "plan"])
    after = future.assign(ds=future["ds"] + pd.Timedelta(days=HORIZON))
    for name, table in {"history": history, "new": later, "future": future, "after": after}.items():
        table.to_csv(f"{name}.csv", index=False)
    history.pivot(index="unique_id", columns="ds", values="y").to_excel("wide.xlsx")
    model = tsrnn.RNNForecaster(**ROLES)
    pipeline = make_pipeline(FunctionTransformer(pd.DataFrame.copy), tsrnn.RNNForecaster(**ROLES))
    task = f"history.csv --horizon {HORIZON} --country DE"
    known, planned = f"{task} --future-covariates price,promotion", f"{task} --future future.csv"
    return {
        "Python: `fit`": lambda: model.fit(history),
        "Python: `forecast` with `quantiles`": lambda: model.forecast(future=future, quantiles=[0.95]),
        "Python: `forecast` with `like`": lambda: model.forecast(future=future, like={"new item": "item 0"}),
        "Python: `explain`": lambda: model.explain(future),
        "Python: the first `forecast_totals`, by month": lambda: model.forecast_totals("MS", future=future, exceed=99),
        "Python: `sample_paths`": lambda: model.sample_paths(future=future),
        "Python: `monitor`": lambda: model.monitor(later),
        "Python: `anomalies`": model.anomalies,
        "Python: `save` and `load`": lambda: (model.save("model.tsrnn"), tsrnn.load("model.tsrnn")),
        "Python: `backtest` with `compare`": lambda: tsrnn.backtest(model, history, compare="plan").scores(),
        "Python: `read_table` of a wide workbook": lambda: tsrnn.read_table("wide.xlsx"),
        "Pipeline: `fit`": lambda: pipeline.fit(history),
        "Pipeline: `predict`": lambda: pipeline.predict(future),
        "Pipeline: `backtest` with `compare`": lambda: tsrnn.backtest(pipeline, history, compare="plan").scores(),
        "Command: `forecast`": lambda: run(f"forecast {planned} --out out.csv"),
        "Command: the same with `--budget`, to Excel": lambda: run(
            f"forecast {planned} --period month --budget 99 --out out.xlsx"
        ),
        "Command: `backtest --compare`": lambda: run(f"backtest {known} --compare plan"),
        "Command: `predict`, with alerts": lambda: run("predict model.tsrnn new.csv --future after.csv --out out.csv"),
        "Report: HTML": lambda: tsrnn.report(model, history, "report.html", future=future),
        "Report: PDF": lambda: tsrnn.report(model, history, "report.pdf", future=future),
        "Report: HTML of a Pipeline": lambda: tsrnn.report(pipeline, history, "report.html", future=future),
    }


def timed(series: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        return {name: seconds(job) for name, job in jobs(series).items()}


def main() -> None:
    sizes = [int(size) for size in sys.argv[1:]] or [1, 100, 1_000]
    timed(1)
    columns = [timed(size) for size in sizes]
    print("| Seconds, for so many series |", " | ".join(f"{size:,}" for size in sizes), "|")
    print("| --- |" + " --- |" * len(sizes))
    for name in columns[0]:
        print(f"| {name} |", " | ".join(f"{column[name]:.2f}" for column in columns), "|")


if __name__ == "__main__":
    main()
