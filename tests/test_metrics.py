import numpy as np
import pytest
from simple_models import QUICK, one_shop
from sklearn.model_selection import TimeSeriesSplit, cross_val_score

import tsrnn
from tsrnn import DataError, metrics

ACTUAL, PREDICTED = [10, 20, np.nan, 0], [12, 16, 99, 0]


@pytest.mark.parametrize(
    "name, expected",
    [("mae", 2), ("rmse", (20 / 3) ** 0.5), ("smape", (4 / 22 + 8 / 36) / 3), ("wape", 0.2), ("bias", -2 / 30)],
)
def test_measures_match_hand_sums_and_skip_missing_actuals(name, expected):
    assert getattr(metrics, name)(ACTUAL, PREDICTED) == pytest.approx(expected)


def test_mase_divides_by_the_seasonal_changes_that_are_known():
    assert metrics.mase(ACTUAL, PREDICTED, [1, 5, 2, np.nan, 9, 7], season_length=2) == pytest.approx(2 / 4)


def test_pinball_loss_charges_each_side_by_its_quantile():
    assert metrics.pinball_loss([10], [14], 0.9) == pytest.approx(0.4)
    assert metrics.pinball_loss([10, 10], [[6, 8], [6, 8]], [0.1, 0.9]) == pytest.approx((0.4 + 1.8) / 2)


def test_coverage_includes_the_bounds():
    assert metrics.coverage([0, 5, 9], [0, 0, 0], [0, 5, 8]) == pytest.approx(2 / 3)


def test_shares_of_nothing_are_undefined():
    assert np.isnan([metrics.wape([0], [1]), metrics.bias([0], [1]), metrics.mase([1], [2], [3, 3, 3])]).all()


@pytest.mark.parametrize(
    "actual, predicted, message",
    [([1, 2], [1], "2 actual values but 1"), ([np.nan], [1], "no actual value"), ([1], [np.nan], "blank or infinite")],
)
def test_unusable_input_is_refused(actual, predicted, message):
    with pytest.raises(DataError, match=message):
        metrics.wape(actual, predicted)


def test_scorers_agree_with_the_measures_of_the_forecast():
    sales = one_shop(100)
    past, later = sales[:93], sales[93:]
    model = tsrnn.RNNForecaster(horizon=7, season_length=7, **QUICK).fit(past)
    forecast, actual = model.forecast(), later["sales"].to_numpy()
    miss = np.abs(forecast["forecast"] - actual).mean()
    held = np.mean((forecast["lower_80"] <= actual) & (actual <= forecast["upper_80"]))
    expected = {"mae": miss, "mase": miss / past["sales"].diff(7).abs().mean(), "coverage": abs(held - 0.8)}
    for name, value in expected.items():
        assert metrics.get_scorer(name)(model, later) == pytest.approx(-value)


def test_a_scorer_drives_cross_validation_without_y():
    model, cv = tsrnn.RNNForecaster(horizon=7, **QUICK), TimeSeriesSplit(2, test_size=7)
    scores = cross_val_score(model, one_shop(100), cv=cv, scoring=metrics.get_scorer("pinball"), error_score="raise")
    assert ((scores > -30) & (scores < 0)).all()


def test_an_unknown_scorer_lists_the_known_ones():
    with pytest.raises(ValueError, match="mae, rmse"):
        metrics.get_scorer("mape")
