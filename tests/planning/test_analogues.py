"""`forecast(like=...)`."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from shops import by_store, shops, split

from tsrnn import DataError

SALES = shops(140, "abc")


def of(forecast, store, column="forecast"):
    return forecast.loc[forecast.store == store, column].to_numpy()


def test_a_series_without_history_is_the_average_of_those_it_is_like_with_wider_intervals():
    model = by_store().fit(SALES)
    plain, found = model.forecast(), model.forecast(like={"aa": "a", "z": ["a", "c"]})
    assert found.store.unique().tolist() == ["a", "aa", "b", "c", "z"]
    pd.testing.assert_frame_equal(found[found.store.isin([*"abc"])].reset_index(drop=True), plain)
    assert_allclose(of(found, "aa"), of(plain, "a"))
    assert_allclose(of(found, "z"), (of(plain, "a") + of(plain, "c")) / 2)
    assert (of(found, "z", "lower_80") < of(plain, "a")).all() and (of(found, "z", "upper_80") > of(plain, "c")).all()
    assert (of(found, "z", "lower_95") > 0).all()


def test_a_few_values_set_the_size_and_the_other_series_gives_the_season():
    new = SALES.query("store == 'a'").tail(4).assign(store="new", sales=lambda f: f.sales / 5)
    found = by_store(max_steps=0).fit(pd.concat([SALES, new])).forecast(like={"new": "a"})
    assert_allclose(of(found, "new"), of(found, "a") / 5, rtol=0.05)


def test_a_successor_takes_over_from_a_series_that_has_ended():
    sales = SALES[(SALES.store != "a") | (SALES.date < SALES.date.max() - pd.Timedelta(days=20))]
    found = by_store(max_steps=0).fit(sales).forecast(like={"new": "a"})
    assert (of(found, "new", "date") == of(found, "b", "date")).all()
    assert of(found, "new").mean() == pytest.approx(84, rel=0.1)


def test_a_new_series_follows_its_own_plan_or_else_the_other_s():
    past, future = split(SALES, 7)
    model = by_store(future_covariates="price", max_steps=0).fit(past)
    dearer = future.query("store == 'a'").assign(store="dear", price=lambda f: f.price + 1)
    found = model.forecast(future=pd.concat([future, dearer]), like={"dear": "a", "same": "a"})
    assert_allclose(of(found, "same"), of(found, "a"))
    assert -10 < (of(found, "dear") - of(found, "a")).mean() < -3


def test_one_label_stands_for_the_product_in_every_store_and_for_every_target():
    sales = pl.from_pandas(pd.concat([SALES.assign(item=7), SALES.assign(item=8)]))
    model = by_store(id_col=["store", "item"], target_col=["sales", "price"]).fit(sales)
    found = model.forecast(like={9: 7})
    assert found.filter(item=9).drop("item")[:, :5].equals(found.filter(item=7).drop("item")[:, :5])
    assert len(model.forecast(like={("d", 7): ("a", 7)})) == len(model.forecast()) + 2 * 7


@pytest.mark.parametrize(
    "like, error, message",
    [({"new": "q"}, DataError, "store='q'"), ({"new": []}, ValueError, "empty list"), ("a", ValueError, "must map")],
)
def test_a_bad_like_is_refused(like, error, message):
    with pytest.raises(error, match=message):
        by_store().fit(SALES).forecast(like=like)


def test_counts_stay_whole_and_under_the_cap():
    found = by_store(cap=90).fit(SALES.assign(sales=np.round(SALES.sales / 2))).forecast(like={"new": ["b", "c"]})
    assert (of(found, "new", "lower_80") % 1 == 0).all() and of(found, "new", "upper_95").max() == 90
