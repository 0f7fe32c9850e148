import numpy as np
import pandas as pd
import pytest

from tsrnn import RNNForecaster, datasets
from tsrnn._evaluation.dataset import read_dataset
from tsrnn._report.additivity import sum_or_mean

BIKES = datasets.load_bike_rentals()
WALK = np.cumsum(np.random.default_rng(0).normal(size=len(BIKES)))


def judged(name, values):
    panel = read_dataset(RNNForecaster(), pd.Series(np.asarray(values), BIKES["date"]), None)[0].panel
    return sum_or_mean(name, panel, np.arange(1))


@pytest.mark.parametrize(
    "names, how",
    [
        (["Unemployment rate", "unitPrice", "sales_price", "price per unit", "Temp (°C)", "margin %", "stock"], "mean"),
        (["revenue", "full-price sales", "total_price", "crates", "corporate", "shares sold", "销售额"], "sum"),
    ],
)
def test_a_name_tells_whatever_the_values(names, how):
    assert {name: judged(name, BIKES["rentals"]) for name in names} == dict.fromkeys(names, how)


@pytest.mark.parametrize(
    "values, how",
    [
        (BIKES["rentals"] * 1.37, "sum"),
        (BIKES["rentals"].diff().fillna(0) * 1.37, "sum"),  # like a profit
        (np.full(len(BIKES), 2.5), "sum"),
        (BIKES["humidity"], "mean"),
        (BIKES["temperature"] * 47 - 8, "mean"),
        ((5 + WALK / 20).round(1), "mean"),
    ],
)
def test_without_a_name_the_values_tell(values, how):
    assert judged("y", values) == how
