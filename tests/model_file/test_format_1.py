"""Files that release 0.1.0 saved, each beside the answers that it gave. They are never remade."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tsrnn

FOLDER = Path(__file__).parent / "format_1"
FORECASTERS = sorted({path.stem for path in FOLDER.glob("*.tsrnn")} - {"classifier", "imputer"})


@pytest.fixture(params=["as released", "saved again"])
def load(request, tmp_path):
    def load(name):
        model = tsrnn.load(FOLDER / f"{name}.tsrnn")
        if request.param == "saved again":
            model.save(tmp_path / "again.tsrnn")
            model = tsrnn.load(tmp_path / "again.tsrnn")
        return model

    return load


def dated(name):
    return pd.read_csv(FOLDER / f"{name}.csv", index_col="date", parse_dates=True)


@pytest.mark.parametrize("name", FORECASTERS)
def test_a_forecaster_gives_its_recorded_forecast(name, load):
    then, now = pd.read_csv(FOLDER / f"{name}.csv"), load(name).forecast()
    assert list(now.columns) == list(then.columns)
    width = (then.upper_80 - then.lower_80).mean()
    assert_allclose(now.loc[:, "forecast":], then.loc[:, "forecast":], rtol=0, atol=1e-3 * width)


def test_the_classifier_gives_its_recorded_probabilities(load):
    then = dated("classifier")
    assert_allclose(load("classifier").predict_proba(then[[]]), then, atol=1e-4)


def test_the_imputer_fills_as_recorded(load):
    then = dated("imputer")
    assert_allclose(np.asarray(load("imputer").transform(then.drop(columns="filled")))[:, 0], then.filled, rtol=1e-4)
