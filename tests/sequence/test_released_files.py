"""Files that release 0.1.0 saved, each beside its answers then. They pin the order and the meaning of every input."""

from pathlib import Path

import pandas as pd
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import tsrnn

FOLDER = Path(__file__).parent / "format_1"


def test_an_hourly_imputer_of_numbers_and_labels_fills_as_it_did():
    then = pd.read_csv(FOLDER / "hourly_imputer.csv", parse_dates=["time"])
    given = then[["time", "load", "heat", "mode"]]
    expected = given.fillna({name: then[f"{name}_filled"] for name in given.columns[1:]})
    assert_frame_equal(tsrnn.load(FOLDER / "hourly_imputer.tsrnn").transform(given), expected, rtol=0, atol=1e-3)


def test_an_undated_classifier_with_every_kind_of_covariate_predicts_as_it_did():
    then = pd.read_csv(FOLDER / "undated_classifier.csv")
    model = tsrnn.load(FOLDER / "undated_classifier.tsrnn")
    assert_allclose(model.predict_proba(then.loc[:, :"page"]), then[model.classes_], atol=1e-4)
