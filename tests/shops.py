"""Small frames of shops' sales, and a forecaster that fits them in a moment."""

import numpy as np
import pandas as pd

import tsrnn


def shops(days=84, stores=("a", "b"), start="2024-01-01", freq="D"):
    """Columns store, date, sales and price. Sales have a weekly season and fall with the price."""
    rng = np.random.default_rng(0)
    frame = pd.MultiIndex.from_product(
        [list(stores), pd.date_range(start, periods=days, freq=freq)], names=["store", "date"]
    ).to_frame(index=False)
    which, step = np.divmod(np.arange(len(frame)), days)
    price = rng.uniform(1, 3, len(frame))
    sales = 100 + 50 * which + 10 * np.sin(2 * np.pi * step / 7) - 8 * price + rng.normal(size=len(frame))
    return frame.assign(sales=sales, price=price)


def one_shop(days=84, **options):
    return shops(days, ("a",), **options).drop(columns="store")


def quick(**parameters):
    return tsrnn.RNNForecaster(**{"horizon": 7, "max_steps": 30, "n_models": 1, "hidden_size": 8} | parameters)


def by_store(**parameters):
    return quick(**{"id_col": "store", "target_col": "sales"} | parameters)


def split(frame, last):
    """The rows before the last dates, and those on them."""
    later = frame.date.isin(np.unique(frame.date)[-last:])
    return frame[~later], frame[later]
