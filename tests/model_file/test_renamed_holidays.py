"""`older_holidays` has files that release 0.1.0 saved under the holidays version in their names, and its forecasts."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import tsrnn
from tsrnn._data import holidays

FOLDER = Path(__file__).parent / "older_holidays"
LISTED = holidays._listed


@pytest.fixture
def rename(monkeypatch):
    """Acts as another version of the package, in which holidays have other names, or with None are gone."""

    def install(names):
        def listed(official):
            rows = {(day, names.get(name, name)) for day, name in LISTED(official)}
            return {(day, name) for day, name in rows if name}

        monkeypatch.setattr(holidays, "_listed", listed)
        holidays._holidays_of.cache_clear()
        holidays._regional_names.cache_clear()

    yield install
    install({})


def lost(model):
    return [note for note in model.data_notes_ if "no match" in note]


def assert_as_recorded(model, name):
    assert_allclose(model.forecast()["forecast"], pd.read_csv(FOLDER / f"{name}.csv")["forecast"], rtol=1e-3)
    assert not lost(model)


@pytest.mark.parametrize("name", ["india_0.105", "norway_0.90", "germany_hourly_0.90"])
def test_a_file_saved_under_an_older_package_forecasts_as_it_did(name, tmp_path):
    model = tsrnn.load(FOLDER / f"{name}.tsrnn")
    assert_as_recorded(model, name)
    model.save(tmp_path / "again.tsrnn")
    assert_as_recorded(tsrnn.load(tmp_path / "again.tsrnn"), name)


def test_the_history_alone_ties_names_of_format_1(rename):
    rename({name: f"Feast {i}" for i, name in enumerate(holidays.public_holidays("IN", 2024, 2024)["event"])})
    forecast = tsrnn.load(FOLDER / "india_0.105.tsrnn").forecast()["forecast"]
    assert_allclose(forecast, pd.read_csv(FOLDER / "india_0.105.csv")["forecast"], rtol=1e-3)


def test_a_holiday_of_format_1_that_is_gone_is_named_and_tied_to_no_other(rename, tmp_path):
    rename({name: None for name in holidays.public_holidays("IN", 2024, 2024)["event"] if "Diwali" in name})
    model = tsrnn.load(FOLDER / "india_0.105.tsrnn")
    assert "'Diwali (Deepavali)'" in lost(model)[0]
    assert model.forecast(365)["forecast"].max() < 200  # Diwali trebled the usual 100
    model.save(tmp_path / "again.tsrnn")
    rename({})
    assert_as_recorded(tsrnn.load(tmp_path / "again.tsrnn"), "india_0.105")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """Sales treble on a holiday of all Britain, and halve on one that only most of it keeps."""
    days = pd.date_range("2020-01-01", "2024-05-20")
    national, regional = holidays.public_holidays("GB", 2020, 2024), holidays.regional_holidays("GB", 2020, 2024)
    sales = 100 + np.random.default_rng(0).normal(size=len(days))
    sales[days.isin(national["date"][national["event"] == "Spring Bank Holiday"])] *= 3
    sales[days.isin(regional["date"][regional["event"] == "Late Summer Bank Holiday"])] /= 2
    model = tsrnn.RNNForecaster(100, country="GB", max_steps=0).fit(pd.Series(sales, days))
    model.save(path := tmp_path_factory.mktemp("holidays") / "model.tsrnn")
    assert_allclose(model.forecast()["forecast"][[6, 97]], [300, 50], rtol=0.15)
    return path, model.forecast()


@pytest.mark.parametrize(
    "names",
    [
        {"Spring Bank Holiday": "Whitsun", "Late Summer Bank Holiday": "August Holiday"},
        {"Spring Bank Holiday": "Christmas Day", "Christmas Day": "Spring Bank Holiday"},
    ],
)
def test_format_2_ties_holidays_by_their_dates(saved, rename, names):
    rename(names)
    model = tsrnn.load(saved[0])
    assert_frame_equal(model.forecast(), saved[1])
    assert model.explain()[names["Spring Bank Holiday"]][6] > 150
    assert not lost(model)


def test_a_holiday_that_is_gone_is_named_and_keeps_its_dates_in_the_file(saved, rename, tmp_path):
    rename({"Spring Bank Holiday": None})
    model = tsrnn.load(saved[0])
    assert "'Spring Bank Holiday'" in lost(model)[0]
    model.save(tmp_path / "again.tsrnn")
    rename({"Spring Bank Holiday": "Whitsun"})
    assert_frame_equal(tsrnn.load(tmp_path / "again.tsrnn").forecast(), saved[1])
