"""Forecasts of generated series whose right answer is known."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tsrnn import RNNForecaster
from tsrnn._engine.kernels.losses import LEVELS
from tsrnn._forecast.quantiles import Calibration, interpolation
from tsrnn.datasets import make_shop

WEEK = np.array([0.0, 4, 6, 3, 10, 20, -15])
TEXTBOOK = {"cell": "rnn", "head": "linear", "baseline": None, "patch_size": 1, "n_models": 1, "loss": "squared"}


def daily(values):
    return pd.Series(values, pd.date_range("2021-01-04", periods=len(values)), name="y")


def panel(values, freq="D"):
    count, length = values.shape
    dates = pd.date_range("2018-01-01", periods=length, freq=freq)
    return pd.DataFrame(
        {"unique_id": np.arange(count).repeat(length), "ds": np.tile(dates, count), "y": values.ravel()}
    )


@pytest.mark.parametrize("is_told, tolerance", [(True, 0.035), (False, 0.065)])
def test_the_shop_forecast_shows_the_dip_and_the_peak_whether_or_not_it_is_told_of_the_sale(is_told, tolerance):
    sales, events = make_shop()
    past, actual = sales[:-28], sales[-28:].set_index("date")["sales"]
    model = RNNForecaster(horizon=28, events=events if is_told else None).fit(past)
    found = model.forecast().set_index("date")["forecast"]
    usual = found["2024-11-18":].mean()
    assert found["2024-11-08":"2024-11-10"].mean() < 0.85 * usual and found["2024-11-11"] > 2 * usual
    assert (found - actual)["2024-11-04":"2024-11-14"].abs().mean() < tolerance * usual


@pytest.mark.parametrize(
    "hyperparameters",
    [
        {},
        {"max_steps": 0},
        {"cell": "gru", "n_layers": 2, "dropout": 0.1},
        {"bidirectional": True, "loss": "absolute"},
        {"stateful": True},
        {"stateful": True, "baseline": None, "scaling": "robust"},
        {"scaling": "minmax", "bptt_steps": 2},
        {"scaling": None, "head": "linear"},
        {**TEXTBOOK, "optimizer": "sgd", "epochs": 100},
    ],
    ids=str,
)
def test_every_kind_of_network_learns_a_weekly_pattern_also_past_its_horizon(hyperparameters):
    truth = 100 + np.resize(WEEK, 420)
    y = daily(truth[:400] + np.random.default_rng(0).standard_normal(400))
    found = RNNForecaster(horizon=7, **hyperparameters).fit(y).forecast(20)
    assert abs(found["forecast"] - truth[400:]).mean() < 1.5  # the mean alone is off by 7
    assert (np.diff(found[["lower_95", "lower_80", "forecast", "upper_80", "upper_95"]], axis=1) > 0).all()


@pytest.mark.parametrize("value", [0.0, -3.5, 1e12])
def test_a_constant_stays_constant(value):
    assert (RNNForecaster(horizon=5).fit(daily(np.full(60, value))).forecast().iloc[:, 1:] == value).all(axis=None)


def test_a_small_pattern_on_a_huge_level_survives():
    found = RNNForecaster(horizon=7).fit(daily(1e12 + np.resize(WEEK, 140))).forecast()["forecast"]
    np.testing.assert_allclose(found - 1e12, WEEK, atol=0.5)


def test_a_line_goes_on():
    found = RNNForecaster(horizon=12).fit(panel(100 + 2.0 * np.arange(60)[None], "MS")).forecast()["forecast"]
    np.testing.assert_allclose(found, 220 + 2 * np.arange(12), rtol=0.015)


def test_a_spike_is_ignored_and_a_shift_is_followed():
    noise = 100 + np.random.default_rng(0).standard_normal(300)
    spiked, shifted = noise + 500 * (np.arange(300) == 295), noise + 50 * (np.arange(300) >= 285)
    for y, level, tolerance in (spiked, 100, 0.015), (shifted, 150, 0.06):
        np.testing.assert_allclose(
            RNNForecaster(horizon=14).fit(daily(y)).forecast()["forecast"], level, rtol=tolerance
        )


@pytest.mark.parametrize("rate, tolerance", [(0.04, 0.08), (0.3, 0.2)])
def test_sparse_counts_have_a_median_of_zero_and_about_the_right_mean(rate, tolerance):
    sales = panel(np.random.default_rng(0).poisson(rate, (2_000, 60)), "MS")
    found = RNNForecaster(horizon=6, point="median").fit(sales).forecast()
    assert (found["forecast"] < 0.05).mean() > 0.95 and (found["lower_95"] == 0).mean() > 0.99
    assert found["mean"].mean() == pytest.approx(rate, rel=tolerance)


@pytest.mark.parametrize("loss", ["quantile", "squared"])
def test_intervals_of_random_walks_cover_what_they_say(loss):
    walks = 500 + np.random.default_rng(0).standard_normal((400, 130)).cumsum(axis=1)
    found = RNNForecaster(horizon=10, loss=loss, max_steps=200).fit(panel(walks[:, :120])).forecast(level=[60, 80, 95])
    for level in 60, 80, 95:
        inside = pd.Series(walks[:, 120:].ravel()).between(found[f"lower_{level}"], found[f"upper_{level}"])
        ideal = abs(walks[:, 120:] - walks[:, 119:120]) < stats.norm.ppf(0.5 + level / 200) * np.arange(1, 11) ** 0.5
        assert inside.mean() == pytest.approx(ideal.mean(), abs=0.05)


def test_only_a_series_that_was_never_negative_is_held_at_zero():
    falling = daily(np.linspace(60, 1, 120) + np.random.default_rng(0).random(120))
    lowest = [
        RNNForecaster(horizon=28, non_negative=rule).fit(falling).forecast()["lower_95"].min()
        for rule in ("auto", False)
    ]
    assert lowest[0] == 0 > lowest[1]
    assert RNNForecaster(horizon=28).fit(falling - 5).forecast()["forecast"].max() < 0


def test_a_moving_holiday_is_learnt_from_weekly_totals():
    easters = pd.to_datetime(["2018-04-01", "2019-04-21", "2020-04-12", "2021-04-04", "2022-04-17", "2023-04-09"])
    weeks = pd.date_range("2018-01-07", "2023-03-12", freq="W")
    y = pd.Series(100 + 80 * weeks.isin(easters) + np.random.default_rng(0).standard_normal(len(weeks)), weeks)
    found = RNNForecaster(horizon=8, country="DE").fit(y).forecast()
    np.testing.assert_allclose(found["forecast"], 100 + 80 * found.iloc[:, 0].isin(easters), rtol=0.08)


def test_a_holiday_on_a_day_that_is_closed_anyway_does_not_hide_the_closure():
    days = pd.date_range("2009-12-01", "2011-12-10")
    closed = (days.day_of_week == 5) | ((days.month == 12) & (days.day >= 24)) | ((days.month == 1) & (days.day <= 3))
    y = pd.Series(~closed * np.random.default_rng(0).gamma(20, 5, len(days)), days)
    found = RNNForecaster(horizon=21, country="GB").fit(y).forecast()
    christmas = found.iloc[:, 0].between("2011-12-25", "2011-12-29")
    assert found["forecast"][christmas].max() < 30 < 70 < found["forecast"][:5].min()


def test_an_event_of_one_series_leaves_the_others_alone():
    frame = panel(100 + np.random.default_rng(0).standard_normal((2, 200)))
    dates = pd.Timestamp("2018-01-01") + pd.to_timedelta([30, 75, 118, 160, 203], "D")
    frame.loc[(frame["unique_id"] == 1) & frame["ds"].isin(dates), "y"] += 100
    events = pd.DataFrame({"event": ["fair"] * 5 + ["opening"], "date": [*dates, dates[-1]], "unique_id": 1})
    model = RNNForecaster(horizon=7, events=events).fit(frame)
    np.testing.assert_allclose(model.forecast()["forecast"], 100 + 100 * (np.arange(14) == 10), rtol=0.05)
    assert any("'opening'" in note and "'fair'" not in note for note in model.data_notes_)


def test_a_past_covariate_that_leads_the_target_is_used():
    rng = np.random.default_rng(0)
    leads = rng.standard_normal(3001)
    frame = pd.DataFrame({"ds": pd.date_range("2015", periods=3000), "y": 50 + 5 * leads[:-1], "leads": leads[1:]})
    model = RNNForecaster(horizon=1, past_covariates=["leads"]).fit(frame[:2800])
    model.update(frame[2800:])
    assert abs(model.predict(frame[["ds"]][2800:]) - frame["y"][2800:]).mean() < 2  # 4 without it


def test_quantiles_between_the_knots_are_those_of_a_normal_and_the_tails_are_no_thinner():
    inner, outer = (0.05, 0.3, 0.5, 0.8), (0.001, 0.999)
    knots = stats.norm.ppf(LEVELS)
    np.testing.assert_allclose(knots @ interpolation(inner), stats.norm.ppf(inner), atol=1e-9)
    assert (abs(knots @ interpolation(outer)) > 3.09).all()


def test_calibration_stretches_by_what_the_errors_show_and_as_far_as_they_are_many():
    targets = 2 * np.random.default_rng(0).standard_normal((5000, 2))
    outputs = np.broadcast_to(stats.norm.ppf(LEVELS), (5000, 2, len(LEVELS)))
    many, few = (
        Calibration.fit(outputs, targets, targets - 99, count, pretrained=True).stretch[1] for count in (1e6, 2)
    )
    assert many == pytest.approx(2, rel=0.03) and 1 < few < 1.2


@pytest.mark.parametrize("days_back, tolerance", [(1, 0.15), (20, 0.02), (364, 0.035)])
def test_one_wild_typing_error_does_not_carry_into_the_forecast(days_back, tolerance):
    y = np.random.default_rng(0).normal(100, 3, 400)
    y[-days_back] = 1e6
    np.testing.assert_allclose(RNNForecaster(horizon=14).fit(daily(y)).forecast()["forecast"], 100, rtol=tolerance)


def test_three_equal_values_do_not_make_a_certainty():
    found = RNNForecaster(horizon=3).fit(daily([50.0] * 3)).forecast()
    assert (found["lower_95"] < 49).all() and (found["upper_95"] > 51).all()
