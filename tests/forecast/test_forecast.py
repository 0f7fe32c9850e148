import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from shops import by_store, one_shop, quick, shops, split

from tsrnn import DataError

FRAME = shops(91)
PAST, NEXT = split(FRAME, 7)
FUTURE = NEXT.drop(columns="sales")
NUMBERS = ["forecast", "mean", "lower_80", "upper_80", "lower_95", "upper_95"]


def at_usual_price(rows):
    return rows.sales + 8 * (rows.price - 2)


@pytest.fixture(scope="module")
def plain():
    return by_store().fit(PAST)


@pytest.fixture(scope="module")
def priced():
    return by_store(future_covariates="price", max_steps=200).fit(PAST)


def test_a_forecast_has_the_users_columns_and_ordered_intervals(plain):
    forecast = plain.forecast()
    assert forecast.columns.tolist() == ["store", "date", *NUMBERS]
    assert_frame_equal(forecast[["store", "date"]], NEXT[["store", "date"]].reset_index(drop=True))
    assert (np.diff(forecast[["lower_95", "lower_80", "forecast", "upper_80", "upper_95"]]) >= 0).all()
    assert abs(forecast.forecast - at_usual_price(NEXT).to_numpy()).mean() < 2.5  # a flat mean is off by 6.5


def test_what_was_left_to_the_model_shows_afterwards(plain):
    assert (plain.freq_, plain.season_length_, plain.horizon_) == ("D", 7, 7)
    assert (plain.time_col_, plain.id_col_, plain.target_col_) == ("date", "store", "sales")
    assert plain.lookback is None and plain.lookback_ >= 7


def test_any_horizon_and_level_can_be_asked_for(plain):
    forecast = plain.forecast(30, level=99.5)
    assert forecast.columns.tolist()[4:] == ["lower_99.5", "upper_99.5"]
    assert len(forecast) == 60 and forecast.notna().all(axis=None)
    assert plain.forecast(level=None).columns.tolist() == ["store", "date", "forecast", "mean"]


@pytest.mark.parametrize("options", [{"level": 0.8}, {"level": [100]}, {"horizon": 0}, {"horizon": 10**9}])
def test_impossible_requests_name_the_argument(plain, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        plain.forecast(**options)


def test_multiplying_the_target_multiplies_the_forecast(priced):
    larger = by_store(future_covariates="price", max_steps=200).fit(PAST.assign(sales=PAST.sales * 1000))
    assert_allclose(larger.forecast(future=FUTURE)[NUMBERS], 1000 * priced.forecast(future=FUTURE)[NUMBERS], rtol=1e-3)


def test_shuffling_rows_changes_nothing():
    frame = FRAME.assign(sky=np.resize(["sun", "fog", "rain"], len(FRAME)), sales=PAST.sales)
    model = by_store(future_covariates=["price", "sky"])
    expected = model.fit(frame).forecast()
    assert_frame_equal(model.fit(frame.sample(frac=1, random_state=1)).forecast(), expected, check_exact=True)


def test_nothing_after_a_cutoff_changes_its_forecast():
    frame = FRAME.assign(visits=FRAME.sales * 3)
    model = by_store(future_covariates="price", past_covariates="visits").fit(split(frame, 21)[0])
    cutoff = pd.Timestamp("2024-03-15")
    later = frame.date > cutoff
    spoilt = frame.assign(sales=frame.sales.mask(later, -1e6), visits=frame.visits.mask(later, 0))
    clean, changed = (model._answers(data).forecast_arrays_at([cutoff], 7, (80, 95)) for data in (frame, spoilt))
    alone = model.forecast(history=frame[~later], future=spoilt[later])
    assert list(clean.columns) == list(alone.columns[2:])
    for name, values in clean.columns.items():
        assert (changed.columns[name] == values).all()
        assert_allclose(values.ravel(), alone[name], rtol=1e-6)


def test_past_covariates_in_future_rows_are_never_read():
    frame = FRAME.assign(visits=FRAME.sales * 3, sales=PAST.sales)
    model = by_store(future_covariates="price", past_covariates="visits")
    expected = model.fit(frame).forecast()
    blanked = frame.assign(visits=frame.visits.where(frame.sales.notna()))
    assert_frame_equal(model.fit(blanked).forecast(), expected, check_exact=True)
    assert_allclose(model.predict(NEXT.assign(visits=1e6)), expected.forecast, rtol=1e-6)


def test_trailing_rows_with_covariates_are_the_future(priced):
    model = by_store(future_covariates="price", max_steps=200).fit(pd.concat([PAST, FUTURE]))
    assert_frame_equal(model.forecast(), priced.forecast(future=FUTURE))
    cheap = FUTURE.assign(price=1.0)
    assert_frame_equal(model.forecast(future=cheap), priced.forecast(future=cheap))
    with pytest.raises(DataError, match=r"for 8 steps, but the data has them for 7.*future_frame"):
        model.forecast(8)


def test_blank_last_days_are_a_closure_if_the_future_begins_after_them(priced):
    closed = PAST.assign(sales=PAST.sales.where(PAST.date < "2024-03-23"))
    assert priced.forecast(history=closed, future=FUTURE).date.min() == FUTURE.date.min()


def test_the_future_frame_is_what_forecast_needs(priced):
    future = priced.future_frame()
    assert future.columns.tolist() == ["store", "date"]
    cheap, dear = (priced.forecast(future=future.assign(price=price)).forecast.mean() for price in (1.2, 2.8))
    assert dear - cheap == pytest.approx(-8 * 1.6, rel=0.15)
    assert priced.forecast(future=future.assign(price=np.nan)).notna().all(axis=None)


@pytest.mark.parametrize(
    "future, message",
    [
        (None, "future values of 'price'.*future_frame"),
        (FUTURE.drop(columns="price"), "lacks the column 'price'.*future_frame"),
        (FUTURE.drop(columns="date"), "lacks the time column 'date'.*future_frame"),
        (FUTURE[:-2], "lacks 2 of the rows.*2024-03-30 for store='b'; 2024-03-31 for store='b'.*future_frame"),
        (FUTURE[:0], "lacks 14 of the rows"),
        (pd.concat([FUTURE, FUTURE[:1]]), "more than once"),
    ],
)
def test_a_future_that_falls_short_is_refused(priced, future, message):
    with pytest.raises(DataError, match=message):
        priced.forecast(future=future)


def test_an_unseen_category_counts_as_unknown():
    model = by_store(future_covariates="sky").fit(PAST.assign(sky=np.resize(["sun", "fog"], len(PAST))))
    assert_frame_equal(model.forecast(future=FUTURE.assign(sky="hail")), model.forecast(future=FUTURE.assign(sky=None)))


def test_history_serves_unseen_series_and_each_stands_alone(priced):
    past, future = (part.assign(store=part.store.str.upper()) for part in (PAST, FUTURE))
    both = priced.forecast(history=past, future=future)
    assert abs(both.forecast - NEXT.sales.to_numpy()).mean() < 2  # the shared effect of price; 4 without any
    alone = priced.forecast(history=past[past.store == "B"], future=future)
    assert_frame_equal(alone, both[7:].reset_index(drop=True), check_exact=True)


@pytest.mark.parametrize("freq", ["W", "MS"])
def test_a_history_of_another_frequency_is_refused(plain, freq):
    with pytest.raises(DataError, match="steps apart"):
        plain.forecast(history=shops(30, freq=freq))


def test_a_series_blank_for_years_is_not_given_the_level_of_another():
    frame = shops(3000)
    lapsed = frame.assign(sales=frame.sales.mask((frame.store == "a") & (frame.date > "2024-06")))
    model = by_store().fit(lapsed)
    assert set(model.forecast().store) == set(model.forecast(history=lapsed).store) == {"b"}
    assert any("store='a'" in note for note in model.data_notes_)
    assert set(model.update(split(frame, 3)[1]).forecast().store) == {"a", "b"}
    with pytest.raises(DataError, match="blank in the last"):
        model.forecast(history=lapsed[lapsed.store == "a"])


def test_an_update_forecasts_as_the_longer_history_does():
    model = by_store().fit(PAST)
    expected = model.forecast(history=FRAME)
    assert_frame_equal(model.update(NEXT).forecast(), expected, check_exact=True)


def test_a_failed_fit_or_update_leaves_the_model_whole():
    model = by_store().fit(PAST)
    expected = model.forecast()
    for call in (model.fit, model.update):
        with pytest.raises(DataError):
            call(pd.concat([NEXT, NEXT]))
    with pytest.raises(ValueError, match="cell"):
        model.set_params(cell="transformer").fit(FRAME)
    assert_frame_equal(model.forecast(), expected)


def test_the_callers_frame_is_neither_changed_nor_shared():
    frame = one_shop()
    before = frame.copy()
    model = quick(target_col="sales").fit(frame)
    expected = model.forecast()
    assert_frame_equal(frame, before)
    frame.loc[:, "sales"] = 0.0
    assert_frame_equal(model.forecast(), expected)


def test_several_targets_get_a_column_and_an_axis():
    model = by_store(target_col=["sales", "price"]).fit(PAST)
    forecast = model.forecast()
    assert forecast.columns.tolist()[:3] == ["store", "date", "target"]
    wide = forecast.pivot(index=["store", "date"], columns="target", values="forecast")
    assert_allclose(model.predict(NEXT), wide[["sales", "price"]], rtol=1e-6)
    assert model.predict(NEXT, quantiles=[0.1, 0.5, 0.9]).shape == (14, 2, 3)
    assert len(model.future_frame()) == 14
    assert set(model.forecast(history=PAST.drop(columns="price")).target) == {"sales"}


def test_polars_in_gives_polars_out(priced):
    model = by_store(future_covariates="price", max_steps=200).fit(pl.from_pandas(PAST))
    future = model.future_frame().with_columns(price=pl.Series(FUTURE.price))
    assert_array_equal(model.forecast(future=future).select(NUMBERS), priced.forecast(future=FUTURE)[NUMBERS])
    assert isinstance(model.explain(future), pl.DataFrame)


def test_an_explanation_sits_beside_the_ids_and_adds_up(priced):
    parts = priced.explain(FUTURE)
    assert_frame_equal(parts.iloc[:, :3], priced.forecast(future=FUTURE).iloc[:, :3], rtol=1e-6)
    assert_allclose(parts.iloc[:, 3:].sum(axis=1), parts.forecast)


def test_row_i_of_predict_answers_row_i(priced):
    forecast, order = priced.forecast(future=FUTURE), np.random.default_rng(0).permutation(14).repeat(2)
    assert_allclose(priced.predict(FUTURE.iloc[order]), forecast.forecast[order], rtol=1e-6)
    bounds = priced.predict(FUTURE, quantiles=[0.9, 0.1])
    assert_allclose(bounds, forecast[["upper_80", "lower_80"]], rtol=1e-6)
    assert priced.predict(FUTURE[:0]).shape == (0,)


def test_a_row_gets_its_own_lead_time_and_rows_not_given_are_unknown(priced):
    last = (FUTURE.date == FUTURE.date.max()).to_numpy()
    masked = priced.forecast(future=FUTURE.assign(price=FUTURE.price.where(last)))
    assert_allclose(priced.predict(FUTURE[last]), masked.forecast[last], rtol=1e-6)


def test_one_date_at_several_prices_gets_an_answer_for_each(priced):
    rows = FUTURE.iloc[[0, 0, 0, 0]].assign(price=[1.0, 3.0, 2.0, 1.0])
    answers = priced.predict(rows)
    assert_allclose(answers, [priced.predict(rows[at : at + 1])[0] for at in range(4)], rtol=1e-6)
    assert answers[1] < answers[2] < answers[0] == answers[3]


def test_a_row_inside_the_history_gets_its_one_step_fitted_value(plain):
    before, last = split(PAST, 1)
    assert_allclose(plain.predict(last), plain.forecast(1, history=before).forecast, rtol=1e-6)
    errors = abs(plain.predict(PAST) - at_usual_price(PAST))
    assert np.isfinite(errors).all() and errors[PAST.date > "2024-02"].mean() < 3  # a flat mean is off by 6.5


def test_undated_rows_continue_a_single_series():
    past, later = split(one_shop(91).set_index("date", drop=False), 7)
    model = quick().fit(past[["price"]].to_numpy(), past.sales)
    forecast = model.forecast(future=later[["price"]].to_numpy())
    assert forecast.date.tolist() == later.date.tolist()
    assert_allclose(model.predict(later[["price"]].to_numpy()), forecast.forecast, rtol=1e-6)


def test_undated_rows_follow_the_last_row_of_a_fold_even_if_its_target_is_blank():
    past, later = split(one_shop(91).set_index("date", drop=False), 7)
    model = quick().fit(past[["price"]], past.sales.where(past.date < "2024-03-23"))
    assert_array_equal(model.predict(later[["price"]].to_numpy()), model.predict(later[["price"]]))


@pytest.mark.parametrize(
    "rows, message",
    [
        (FUTURE.assign(store="z"), "no recent history for store='z'"),
        (FUTURE.assign(date=pd.Timestamp("2020-01-01")), "2020-01-01.*before the history"),
        (FUTURE.assign(date=np.datetime64("2420-01-01", "s")), "limit.*horizon"),
        (FUTURE[["price"]], "set_output"),
    ],
)
def test_rows_that_cannot_be_answered_are_refused(priced, rows, message):
    with pytest.raises(DataError, match=message):
        priced.predict(rows)


@pytest.mark.parametrize("name, value", [("country", "US"), ("freq", "D"), ("id_col", 0), ("events", pd.DataFrame())])
def test_undated_input_refuses_what_needs_dates(name, value):
    with pytest.raises(DataError, match=r'set_output\(transform="pandas"\)'):
        quick(**{name: value}).fit(PAST[["price"]].to_numpy(), PAST.sales.to_numpy())
