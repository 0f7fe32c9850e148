"""Scores reconciliation on Australian retail turnover: python benchmarks/hierarchy.py

Each of the last three years is forecast from the December before it. The figures are MASE, averaged over the series of
a level and over the years, with each series scaled by its seasonal naive error before the cutoff.
"""

import time

import numpy as np
import pandas as pd

from tsrnn import RNNForecaster, datasets, reconcile

KEYS = ["state", "industry"]
LEVELS = {"total": [], "state": ["state"], "industry": ["industry"], "state/industry": KEYS}


def by_month(frame: pd.DataFrame, column: str, keys: list[str]) -> pd.DataFrame:
    """A column for each series of a level."""
    return frame.pivot_table(column, "month", keys or None, aggfunc="sum", observed=True)


def scores(result: pd.DataFrame, past: pd.DataFrame, held_out: pd.DataFrame, column: str) -> dict[str, float]:
    found = {}
    for level, keys in LEVELS.items():
        scale = by_month(past, "turnover", keys).diff(12).abs().mean().to_numpy()
        forecast, actual = (
            by_month(result[result["level"] == level], column, keys),
            by_month(held_out, "turnover", keys),
        )
        found[level] = np.mean(np.abs(forecast.to_numpy() - actual.to_numpy()) / scale)
    return found


def coverage(result: pd.DataFrame, held_out: pd.DataFrame) -> float:
    """Of the 80% interval, averaged over the levels."""
    shares = []
    for level, keys in LEVELS.items():
        lower, upper = (by_month(result[result["level"] == level], f"{side}_80", keys) for side in ("lower", "upper"))
        actual = by_month(held_out, "turnover", keys).to_numpy()
        shares.append(np.mean((lower.to_numpy() <= actual) & (actual <= upper.to_numpy())))
    return float(np.mean(shares))


def main() -> None:
    retail, model, rows = datasets.load_aus_retail(), RNNForecaster(horizon=12, target_col="turnover"), []
    years = retail["month"].dt.year
    for year in sorted(years.unique())[-3:]:
        past, held_out = retail[years < year], retail[years == year]
        for method in ("bottom_up", "mint"):
            start = time.perf_counter()
            result = reconcile(model, past, levels=KEYS, method=method)
            extras = {"80% covers": coverage(result, held_out), "seconds": time.perf_counter() - start}
            if method == "bottom_up":
                rows.append({"method": "unreconciled", **scores(result, past, held_out, "unreconciled")})
            rows.append({"method": method, **scores(result, past, held_out, "forecast"), **extras})
    table = pd.DataFrame(rows).groupby("method", sort=False).mean()
    table.insert(len(LEVELS), "mean", table[list(LEVELS)].mean(axis=1))
    print(table.round(3).to_string(na_rep=""))


if __name__ == "__main__":
    main()
