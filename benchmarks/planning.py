"""Scores totals, service levels and alerts, and times totals for a large panel: python benchmarks/planning.py [series]

Real series come from data/. Each is forecast from several cutoffs at its end, after a fit at each. "Independent" is the
same sample paths with each column shuffled by itself; "summed bounds" adds up the bounds of the single steps.
"""

import sys
import time
import tracemalloc
from collections.abc import Iterator

import numpy as np
import pandas as pd

from tsrnn import RNNForecaster, datasets

LEAD_TIME, SERVICE = 14, 0.95


def real_folds() -> Iterator[tuple[str, RNNForecaster, pd.DataFrame]]:
    """A name, a fitted model and the rows that follow its history, for each cutoff."""
    retail = {"horizon": 6, "id_col": ["state", "industry"], "target_col": "turnover"}
    for name, frame, settings, count in (
        ("retail", datasets.load_aus_retail(), retail, 12),
        ("bikes", datasets.load_bike_rentals(), {"horizon": 14, "target_col": "rentals", "country": "US"}, 24),
        ("shop", datasets.load_online_retail(), {"horizon": 14, "target_col": "revenue", "country": "GB"}, 24),
    ):
        times = frame.select_dtypes("datetime").iloc[:, 0]
        steps_left = times.rank(method="dense", ascending=False)
        for fold in range(1, count + 1):
            cut = fold * settings["horizon"]
            model = RNNForecaster(**settings).fit(frame[steps_left > cut])
            yield name, model, frame[steps_left.between(cut - settings["horizon"] + 1, cut)]


def score_fold(model: RNNForecaster, later: pd.DataFrame) -> dict[str, float]:
    rows, paths = model.monitor(later), model.sample_paths()
    actual = rows["actual"].to_numpy().reshape(-1, model.horizon_).sum(axis=1)
    each, whole = model.forecast_totals(), model.forecast_totals(by=None).iloc[0]
    shuffled = np.random.default_rng(0).permuted(paths, axis=0).reshape(len(paths), len(actual), -1).sum(axis=2)
    low, high = np.quantile(shuffled, [0.1, 0.9], axis=0)
    least, most = np.quantile(shuffled.sum(axis=1), [0.1, 0.9])
    return {
        "each series": np.mean((each["lower_80"] <= actual) & (actual <= each["upper_80"])),
        "each, independent": np.mean((low <= actual) & (actual <= high)),
        "all series": whole["lower_80"] <= actual.sum() <= whole["upper_80"],
        "all, independent": least <= actual.sum() <= most,
        "alerts": rows["alert"].mean(),
    }


def demand(n_series: int, days: int) -> pd.DataFrame:
    """Daily counts from slow to fast, whose level drifts, with a shock each day for each of 20 regions."""
    rng, regions = np.random.default_rng(0), np.arange(n_series) % 20
    logs = rng.normal(0, 1, (n_series, 1)) + rng.normal(0, 0.02, (n_series, days)).cumsum(axis=1)
    sales = rng.poisson(np.exp(logs + rng.normal(0, 0.1, (20, days))[regions]))
    times = pd.date_range(end="2024-06-10", periods=days)
    frame = pd.MultiIndex.from_product([range(n_series), times], names=["unique_id", "ds"]).to_frame(index=False)
    return frame.assign(region=regions.repeat(days), y=sales.ravel())


def service() -> pd.DataFrame:
    sales = demand(2_000, 400)
    is_later = sales["ds"] > sales["ds"].max() - pd.Timedelta(days=LEAD_TIME)
    model, sold = RNNForecaster(LEAD_TIME).fit(sales[~is_later]), sales[is_later].groupby("unique_id")["y"].sum()
    totals = model.forecast_totals(LEAD_TIME, quantiles=[SERVICE]).set_index("unique_id")
    summed = model.forecast(quantiles=[SERVICE]).groupby("unique_id")["q_95"].sum()
    levels = pd.DataFrame({"forecast_totals": totals["q_95"], "summed bounds": summed})
    return pd.DataFrame(
        {"service": levels.ge(sold, axis=0).mean(), "safety stock": levels.mean() - totals["mean"].mean()}
    )


def timing(n_series: int) -> str:
    model = RNNForecaster(28, static_covariates="region", max_steps=200).fit(demand(n_series, 120))
    seconds = []
    for _ in range(2 if n_series > 1_000 else 20):
        start = time.perf_counter()
        model.forecast_totals("MS", by="region")
        seconds.append(time.perf_counter() - start)
    tracemalloc.start()
    model.forecast_totals("MS", by="region")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{n_series:,} series: {seconds[0]:.3f} s at first, then {np.median(seconds[1:]):.3f} s; {peak / 1e6:.0f} MB"


def main() -> None:
    scores = pd.DataFrame([{"data": name, **score_fold(model, later)} for name, model, later in real_folds()])
    print("The share of totals inside their 80% interval, and of rows that raise an alert")
    print(scores.groupby("data", sort=False).mean().round(3).to_string())
    print(f"\nAn order-up-to level for {LEAD_TIME} days at {SERVICE:.0%}\n{service().round(3).to_string()}")
    print("\nTotals by month and region")
    for n_series in 1, int(sys.argv[1]) if len(sys.argv) > 1 else 100_000:
        print(timing(n_series))


if __name__ == "__main__":
    main()
