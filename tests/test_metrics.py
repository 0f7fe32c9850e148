import numpy as np
import pytest
from simple_models import QUICK, one_shop, shops
from sklearn.compose import ColumnTransformer
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import tsrnn
from tsrnn import DataError, TimeSplit, backtest, metrics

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
    sales, model = one_shop(100), tsrnn.RNNForecaster(horizon=7, **QUICK)
    scores = cross_val_score(model, sales, cv=TimeSeriesSplit(2, test_size=7), scoring=metrics.get_scorer("pinball"))
    deciles = np.arange(1, 10) / 10
    misses = sales[["sales"]][93:].to_numpy() - model.fit(sales[:93]).predict(sales[93:], quantiles=deciles)
    assert scores[1] == pytest.approx(-np.mean(misses * (deciles - (misses < 0))))


def uneven_shops():
    """Shops of very different sizes: one opens late, one never changes, and one has blanks among the held-out rows."""
    sales = shops(["full", "late", "flat", "holes"], days=90).assign(price=np.tile([1.0, 2.0, 4.0], 120))
    sales.loc[sales["shop"] == "flat", "sales"] = 5.0
    sales.loc[[300, 350, 357, 358], "sales"] = np.nan
    return sales.drop(range(90, 130)).sample(frac=1, random_state=0)


def assert_scorer_agrees_with_backtest(name, model, X, y=None):
    searched = cross_val_score(model, X, y, cv=TimeSplit(2, 7), scoring=metrics.get_scorer(name), error_score="raise")
    reported = backtest(model, X, y, n_folds=2).scores("fold")[name].xs("RNNForecaster", level="model")
    assert -searched == pytest.approx(reported.abs().to_numpy(), rel=1e-5)


@pytest.mark.parametrize("name", ["mae", "rmse", "smape", "wape", "bias", "mase"])
def test_a_search_optimises_the_number_that_a_backtest_reports(name):
    model = tsrnn.RNNForecaster(horizon=7, id_col="shop", target_col="sales", **QUICK)
    assert_scorer_agrees_with_backtest(name, model, uneven_shops())


@pytest.mark.parametrize("settings", [{"target_col": ["sales", "price"]}, {"target_col": "sales", "season_length": 5}])
def test_the_two_agree_on_mase_for_several_targets_and_for_a_season_that_is_set(settings):
    model = tsrnn.RNNForecaster(horizon=7, id_col="shop", **QUICK, **settings)
    assert_scorer_agrees_with_backtest("mase", model, uneven_shops())


def test_the_two_agree_on_mase_behind_a_transformer_that_renames_the_ids():
    sales = uneven_shops()
    scale = ColumnTransformer([("scale", StandardScaler(), ["price"])], remainder="passthrough")
    model = tsrnn.RNNForecaster(horizon=7, id_col="remainder__shop", **QUICK)
    pipe = make_pipeline(scale.set_output(transform="pandas"), model)
    assert_scorer_agrees_with_backtest("mase", pipe, sales.drop(columns="sales"), sales["sales"])


def test_mase_is_refused_for_a_model_that_holds_no_history():
    with pytest.raises(TypeError, match="needs an RNNForecaster"):
        metrics.get_scorer("mase")(DummyRegressor().fit([[0]], [1]), [[1]], [2])


def test_an_unknown_scorer_lists_the_known_ones():
    with pytest.raises(ValueError, match="mae, rmse"):
        metrics.get_scorer("mape")
