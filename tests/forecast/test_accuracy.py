"""A guard on the default model's accuracy on the example data: it may not get worse unnoticed."""

import pytest

from tsrnn import RNNForecaster, backtest, datasets

PARAMETERS = {
    "bike_rentals": {"horizon": 28, "target_col": "rentals", "future_covariates": ["temperature", "weather"]},
    "online_retail": {"horizon": 28, "target_col": "revenue", "country": "GB"},
    "aus_retail": {"horizon": 12, "target_col": "turnover", "id_col": ["state", "industry"]},
}


# The limits lie about 2% above what the model scores. Lower them when it improves.
@pytest.mark.parametrize(
    "name, folds, mase, pinball",
    [("bike_rentals", 4, 0.96, 151), ("online_retail", 4, 0.865, 1865), ("aus_retail", 2, 0.622, 2.0)],
)
def test_the_default_model_keeps_its_accuracy_on_real_data(name, folds, mase, pinball):
    result = backtest(RNNForecaster(**PARAMETERS[name]), getattr(datasets, f"load_{name}")(), n_folds=folds)
    scores = result.scores().loc["RNNForecaster"]
    assert scores["mase"] < mase and scores["pinball"] < pinball
