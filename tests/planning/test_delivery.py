"""What happens between the model and the user: the point, whole counts, the cap, and what is booked."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from shops import by_store, one_shop, quick, shops, split

import tsrnn
from tsrnn import DataError, RNNForecaster, datasets


def counts(rate):
    sales = shops(140, "abcd")
    return sales.assign(sales=np.random.default_rng(0).poisson(rate, len(sales)))


def default(**parameters):
    return RNNForecaster(**{"horizon": 7, "id_col": "store", "target_col": "sales", "max_steps": 30} | parameters)


@pytest.mark.parametrize("rate, point", [(0.3, "mean"), (40, "median")])
def test_the_point_is_the_mean_only_where_medians_fall_short(rate, point, tmp_path):
    model = default().fit(counts(rate))
    forecast = model.forecast(quantiles=[0.5])
    assert (model.point, model.point_) == ("auto", point)
    assert_array_equal(forecast["forecast"], forecast["mean" if point == "mean" else "q_50"])
    assert_array_equal(model.predict(model.future_frame()), forecast["forecast"])
    assert_allclose(model.explain().loc[:, "baseline":].sum(axis=1), forecast["forecast"], atol=1e-9)
    model.save(tmp_path / "model.tsrnn")
    assert tsrnn.load(tmp_path / "model.tsrnn").point_ == point


def test_values_around_zero_keep_the_median():
    assert default().fit(counts(0.3).assign(sales=lambda f: f.sales - 0.1)).point_ == "median"


def test_only_series_of_counts_get_whole_quantiles():
    sales = counts(3).assign(sales=lambda f: f.sales + 0.25 * (f.store == "a"))
    forecast = default().fit(sales).forecast(quantiles=[0.9, 0.975, 0.05]).set_index("store")
    assert list(forecast)[-3:] == ["q_90", "q_97.5", "q_5"] and forecast["q_90"].equals(forecast["upper_80"])
    is_whole = (forecast.loc[:, "lower_80":] % 1 == 0).all(axis=1).groupby("store").all()
    assert is_whole.tolist() == [False, True, True, True]


@pytest.mark.parametrize("cap", [100, "rooms"])
def test_nothing_passes_the_cap(cap, tmp_path):
    sales = shops(stores="a").assign(rooms=100, sales=lambda f: (f.sales + 12).clip(upper=100))
    default(cap=cap, static_covariates="rooms").fit(sales).save(tmp_path / "model.tsrnn")
    model = tsrnn.load(tmp_path / "model.tsrnn")
    forecast, paths = model.forecast(quantiles=[0.999]), model.sample_paths(4000)
    assert forecast.loc[:, "forecast":].max(axis=None) == paths.max() == 100
    assert_allclose(paths.mean(axis=0), forecast["mean"], atol=0.1)
    assert model.forecast_totals(2)["upper_95"].max() <= 200
    assert_allclose(model.explain().loc[:, "baseline":].sum(axis=1), forecast["forecast"])
    assert model.set_params(cap=None).forecast()["upper_95"].max() > 100


@pytest.mark.parametrize("cap", ["price", np.nan, True, [100]])
def test_a_bad_cap_is_refused(cap):
    with pytest.raises(ValueError, match="cap must be a number"):
        by_store(cap=cap).fit(shops())


def test_a_month_under_way_counts_what_is_booked_and_its_range_closes_in():
    orders, widths = datasets.load_online_retail(), []
    november = orders[orders.date.between("2011-11-01", "2011-11-30")]
    model = RNNForecaster(2, aggregate="sum", freq="MS", target_col="revenue").fit(orders[orders.date <= "2011-11-05"])
    for day in "2011-11-15", "2011-11-29":
        booked = november.revenue[november.date <= day].sum()
        model.update(november[november.date <= day])
        month, total = model.forecast().iloc[0], model.forecast_totals("MS").iloc[0]
        assert total.actual == pytest.approx(booked) and total["mean"] == pytest.approx(month["mean"])
        assert booked <= month.lower_95 < november.revenue.sum() < month.upper_95
        assert model.sample_paths()[:, 0].min() >= booked * (1 - 1e-12)
        assert model.predict(model.future_frame())[0] == month.forecast
        widths.append(month.upper_80 - month.lower_80)
    assert widths[1] < widths[0] / 2


def test_a_week_whose_open_days_are_over_has_little_left():
    sales = one_shop(150, freq="B").assign(sales=20.5)[:-1]  # up to a Thursday
    week = RNNForecaster(2, aggregate="sum", freq="W", target_col="sales").fit(sales).forecast().iloc[0]
    assert week["mean"] == pytest.approx(102.5, rel=0.02)


def test_a_plan_without_an_id_column_holds_for_all_of_its_values():
    sales = pd.concat([shops().assign(item="x"), shops().assign(item="y", price=lambda f: f.price[::-1].to_numpy())])
    past, future = split(sales, 7)
    model = by_store(id_col=["store", "item"], future_covariates="price").fit(past)
    for kept in ["item"], []:
        plan = future.drop_duplicates([*kept, "date"])[[*kept, "date", "price"]]
        expected = model.forecast(future=model.future_frame().merge(plan))
        pd.testing.assert_frame_equal(model.forecast(future=plan), expected)
    with pytest.raises(DataError, match="'store'"):
        model.forecast(future=future.drop(columns="store"))
    with pytest.raises(DataError, match="future lacks 14 of the rows"):
        model.forecast(future=future.query("store == 'a' and item == 'x'").drop(columns="store"))


def test_an_empty_list_of_quantiles_adds_nothing():
    model = quick(target_col="sales").fit(one_shop())
    pd.testing.assert_frame_equal(model.forecast(quantiles=[]), model.forecast())


def test_a_plan_by_static_covariate_goes_only_to_the_series_that_have_it():
    sales = shops(84, "abc").assign(region=lambda rows: np.where(rows["store"] == "a", "north", "south"))
    model = by_store(future_covariates="price", static_covariates="region").fit(sales)
    future = model.future_frame().merge(sales[["store", "region"]].drop_duplicates())
    future["price"] = np.where(future["region"] == "north", 1.0, 3.0)
    plan = future.drop(columns="store").drop_duplicates()
    pd.testing.assert_frame_equal(model.forecast(future=plan), model.forecast(future=future))
    with pytest.raises(DataError, match="future lacks 14 of the rows"):
        model.forecast(future=plan.query("region == 'north'"))
