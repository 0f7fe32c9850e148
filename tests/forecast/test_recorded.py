"""The default model's forecasts move only when a change means them to."""

import runpy
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

RECORDER = runpy.run_path(str(Path(__file__).with_name("record_forecasts.py")))


@pytest.mark.parametrize("case", RECORDER["CASES"])
def test_the_forecast_is_the_recorded_one(case):
    then = pd.read_csv(RECORDER["RECORD"], index_col=["case", "row"]).loc[case]
    width = (then.upper_80 - then.lower_80).mean()
    assert_allclose(RECORDER["forecast"](case), then, rtol=0, atol=2e-3 * width)  # other processors round otherwise
