import warnings

import numpy as np
import pandas as pd
import pytest
from shops import by_store, one_shop, quick, shops, split

import tsrnn

DAYS = pd.date_range("2021-01-01", "2023-11-20")


def notes(model, word):
    return [note for note in model.data_notes_ if word in note]


def fitted(values, **options):
    return quick(max_steps=0, **options).fit(pd.Series(values, DAYS[-len(values) :], dtype=float))


def test_series_that_have_stopped_are_named_with_their_first_zero(tmp_path):
    frame = shops(stores="abcdef")
    frame.loc[(frame.store > "a") & (frame.date >= "2024-03-10"), "sales"] = 0
    frame.loc[frame.date.isin(pd.to_datetime(["2024-03-10", "2024-03-24"])) & (frame.store == "c"), "sales"] = np.nan
    model = by_store(max_steps=0).fit(frame)
    model.save(tmp_path / "model.tsrnn")
    (note,) = notes(tsrnn.load(tmp_path / "model.tsrnn"), "stopped")
    assert note.startswith("5 series seem to have stopped")
    assert "store='b' since 2024-03-10; store='c' since 2024-03-11; store='d' since 2024-03-10; and 2 more." in note
    assert not notes(model.update(shops(1, "abcdef", start="2024-03-25")), "stopped")


@pytest.mark.parametrize(
    "values, has_stopped",
    [
        (np.r_[np.zeros(300), np.full(60, 5), np.zeros(10)], True),
        (np.r_[np.tile([0, 0, 0, 2], 100), np.zeros(60)], True),
        (np.r_[np.tile([0, 0, 0, 2], 100), np.zeros(10)], False),
        (np.r_[np.full(400, 5), 0, 0], False),
        (50 * (DAYS.month == 12), False),
        (np.zeros(100), False),
    ],
    ids=["launched late", "slow mover gone", "slow mover", "two days shut", "every December", "never sold"],
)
def test_a_stop_is_judged_by_the_series_own_past(values, has_stopped):
    assert bool(notes(fitted(values), "The series seems to have stopped")) == has_stopped


def test_a_series_is_too_short_until_it_has_two_weeks_of_values():
    frame = shops()
    frame.loc[(frame.store == "b") & (frame.date < "2024-03-12"), "sales"] = np.nan
    model = by_store(max_steps=0).fit(frame)
    assert "1 series is too short to judge: store='b' with 13 values." in notes(model, "too short")[0]
    assert not notes(model.update(shops(1, start="2024-03-25")), "too short")


def test_the_note_on_far_covariates_is_that_of_the_latest_forecast():
    past, later = split(shops(), 7)
    model = by_store(future_covariates="price", max_steps=0).fit(past)
    before = model.data_notes_
    for price in 30, -50:
        model.forecast(future=later.assign(price=later.price.mask(later.store == "b", price)))
        (note,) = notes(model, "a guess")
        assert f"'price' go as far as {price}," in note
        assert note.endswith("for store='b'.")
    model.forecast(future=later.assign(price=3.5))
    assert model.data_notes_ == before


def test_far_covariates_in_the_future_rows_of_fit_and_update_are_noted():
    past, later = split(one_shop(), 7)
    plan = later.assign(sales=np.nan, price=200.0)
    model = quick(target_col="sales", future_covariates="price", max_steps=0).fit(pd.concat([past, plan]))
    assert notes(model, "go as far as 200,")
    assert not notes(model.update(plan.assign(price=2.0)), "a guess")
    assert notes(model.update(plan), "go as far as 200,")


def test_the_report_has_the_note_on_its_own_future(tmp_path):
    past, later = split(one_shop(), 7)
    model = quick(target_col="sales", future_covariates="price", max_steps=0).fit(past)
    tsrnn.report(model, past, path=tmp_path / "report.html", future=later.drop(columns="sales").assign(price=200.0))
    assert "go as far as 200," in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_years_without_known_holidays_are_noted_and_nothing_warns():
    sales = pd.Series(100.0, pd.date_range("2097-01-01", "2099-12-01", freq="MS"))
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        assert notes(quick(country="IN", max_steps=0).fit(sales), "holidays of IN in 2097 to 2100,")
    model = quick(country="US", max_steps=0).fit(sales)
    assert not notes(model, "holidays package")
    model.forecast(36)
    assert notes(model, "holidays of US in 2101 to 2102,")
