"""Generated data of each frequency, and the record of the default model's forecasts for them.

After a change that is meant to move forecasts, rewrite the record: python tests/forecast/record_forecasts.py
"""

from pathlib import Path

import numpy as np
import pandas as pd

import tsrnn

RECORD = Path(__file__).with_name("forecasts.csv")
# frequency, rows, series, horizon, level
KINDS = {
    "daily": ("D", 1500, 2, 14, 200),
    "hourly": ("h", 1200, 1, 24, 80),
    "weekly": ("W", 230, 2, 8, 900),
    "monthly": ("MS", 96, 3, 6, 4000),
    "intermittent": ("D", 800, 3, 7, 0.4),
}
CASES = [f"{kind} {variant}" for kind in KINDS for variant in ("alone", "with covariates", "with holidays")]


def sales(kind):
    """Counts with growth, three seasons, a price effect, a Christmas peak and a few holes."""
    freq, rows, n_series, horizon, level = KINDS[kind]
    rng, times = np.random.default_rng(0), pd.date_range(end="2024-12-31", periods=rows + horizon, freq=freq)
    frame = pd.MultiIndex.from_product([range(n_series), times], names=["unique_id", "ds"]).to_frame(index=False)
    clock, n = frame.ds.dt, len(frame)
    frame["price"] = rng.uniform(1, 3, n)
    frame["offer"] = rng.choice(["none", "coupon", "poster"], n, p=[0.8, 0.1, 0.1])
    frame["region"] = np.where(frame.unique_id % 2, "north", "south")
    seasons = 0.3 * np.sin(clock.day_of_year / 58.1) + 0.2 * (clock.day_of_week >= 5) + 0.5 * np.sin(clock.hour / 3.82)
    christmas = (clock.month == 12) & clock.day.between(20, 25)
    drivers = 0.25 * (frame.offer == "coupon") - 0.15 * frame.price + 0.5 * christmas
    growth = 0.3 * (frame.index % len(times)) / len(times) + 0.4 * frame.unique_id
    frame["y"] = rng.poisson(level * np.exp(seasons + drivers + growth + rng.normal(0, 0.05, n))).astype(float)
    frame["visits"] = 3 * frame.y + rng.normal(size=n)
    frame.loc[rng.random(n) < 0.01, "y"] = np.nan
    is_future = frame.ds >= times[rows]
    return frame[~is_future], frame.loc[is_future, ["unique_id", "ds", "price", "offer"]]


def forecast(case):
    kind, _, variant = case.partition(" ")
    past, future = sales(kind)
    model = tsrnn.RNNForecaster(horizon=KINDS[kind][3], country="US" if variant == "with holidays" else None)
    if variant != "with covariates":
        return model.fit(past).forecast().loc[:, "forecast":]
    model.set_params(future_covariates=["price", "offer"], past_covariates="visits", static_covariates="region")
    return model.fit(past).forecast(future=future).loc[:, "forecast":]


if __name__ == "__main__":
    record = pd.concat({case: forecast(case) for case in CASES}, names=["case", "row"])
    record.to_csv(RECORD, float_format="%.7g")
