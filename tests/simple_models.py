"""Small data sets, and a forecaster simple enough to check by hand, for tests of backtests and reports."""

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

WEEK = np.array([0.8, 0.9, 1.0, 1.0, 1.2, 1.5, 0.6])
QUICK = {"max_steps": 10, "n_models": 1, "hidden_size": 8, "early_stopping": False}


def shops(names=("north", "south", "west"), days=500, seed=0):
    """Daily sales that end on 30 June 2024. Each shop is ten times the size of the one before, up to the fourth."""
    rng, dates = np.random.default_rng(seed), pd.date_range(end="2024-06-30", periods=days)
    frames = [
        pd.DataFrame(
            {
                "shop": name,
                "date": dates,
                "sales": 10.0 ** (2 + at % 4) * WEEK[dates.day_of_week] * rng.normal(1, 0.1, days),
            }
        )
        for at, name in enumerate(names)
    ]
    return pd.concat(frames, ignore_index=True)


def one_shop(days=500):
    return shops(["only"], days).drop(columns="shop")


class WeekdayMean(BaseEstimator):
    """Each weekday's mean, times `factor`. Its point forecast is 2% below its mean."""

    def __init__(self, horizon=7, id_col=None, factor=1.0, width=0.13):
        self.horizon, self.id_col, self.factor, self.width = horizon, id_col, factor, width

    def fit(self, X):
        self.seen_ = X.assign(shop=X[self.id_col] if self.id_col else "")
        return self

    def forecast(self, horizon):
        frames = []
        for name, rows in self.seen_.groupby("shop"):
            dates = pd.date_range(rows["date"].max(), periods=horizon + 1)[1:]
            means = rows.groupby(rows["date"].dt.day_of_week)["sales"].mean().reindex(dates.day_of_week)
            mean = self.factor * means.fillna(rows["sales"].mean()).to_numpy()
            bounds = {"lower_80": mean * (1 - self.width), "upper_80": mean * (1 + self.width)}
            frames.append(pd.DataFrame({"shop": name, "date": dates, "forecast": 0.98 * mean, "mean": mean, **bounds}))
        return pd.concat(frames, ignore_index=True)
