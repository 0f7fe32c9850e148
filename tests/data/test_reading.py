import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from shops import one_shop, shops

from tsrnn import DataError
from tsrnn._data.frames import for_user, future_frame
from tsrnn._data.gridding import make_history
from tsrnn._data.reading import open_table, read_columns, read_history
from tsrnn._data.roles import Roles, find_columns, time_candidates
from tsrnn._data.state import dump_history, restore_history

SHOPS = shops(20)
STORES = {"id_col": "store", "target_col": "sales"}


def read(X, y=None, sample_weight=None, **roles):
    return read_history(X, y, Roles(**roles), sample_weight)


def notes(history):
    return " ".join(history.notes)


@pytest.mark.parametrize(
    "X, y, roles",
    [
        (SHOPS, None, STORES),
        (SHOPS.sample(frac=1, random_state=0), None, STORES),
        (SHOPS.set_index(["store", "date"]).sales, None, {}),
        (SHOPS.set_index(["date", "store"]).sales.rename_axis([None, None]), None, {}),
        (SHOPS.set_index("date"), None, STORES),
        (SHOPS.set_index("store"), None, STORES),
        (SHOPS.set_axis(["unique_id", "ds", "y", "price"], axis=1), None, {}),
        (SHOPS.set_axis([0, 1, 2, 3], axis=1), None, {"id_col": 0, "target_col": 2}),
        (SHOPS.pivot(index="date", columns="store", values="sales"), None, {"target_col": ["a", "b"]}),
        (SHOPS.pivot(index="date", columns="store"), None, {"target_col": [("sales", "a"), ("sales", "b")]}),
        (SHOPS.assign(chain=1), None, STORES | {"id_col": ["chain", "store"]}),
        (SHOPS.assign(date=SHOPS.date.dt.strftime("%d.%m.%Y")), None, STORES),
        (SHOPS.assign(date=SHOPS.date.dt.strftime("%Y%m%d").astype(int)), None, STORES),
        (SHOPS.assign(date=(SHOPS.date - pd.Timestamp("1899-12-30")).dt.days), None, STORES),
        (SHOPS.rename(columns={"date": "day"}), SHOPS.set_index("date").sales.rename_axis(None), {"id_col": "store"}),
        (SHOPS.assign(date=SHOPS.date.dt.date), None, STORES),
        (SHOPS.assign(date=SHOPS.date.dt.to_period("D")), None, STORES),
        (SHOPS.assign(sales=SHOPS.sales.map(Decimal)), None, STORES),
        (SHOPS.astype({"date": "category", "store": "category"}), None, STORES),
        (SHOPS.astype(object), None, STORES),
        (SHOPS.convert_dtypes(), None, STORES),
        (SHOPS.convert_dtypes(dtype_backend="pyarrow"), None, STORES),
        (pl.from_pandas(SHOPS), None, STORES),
        (pl.from_pandas(SHOPS).lazy(), None, STORES),
        (pl.from_pandas(SHOPS[["store", "date"]]), pl.Series(SHOPS.sales), {"id_col": "store"}),
        (SHOPS[["store", "date"]], SHOPS.sales.tolist(), {"id_col": "store"}),
        (SHOPS.set_index(["store", "date"], append=True).sales, None, {}),
        (None, SHOPS.set_index(["store", "date"]).sales, {}),
        (pd.MultiIndex.from_frame(SHOPS[["store", "date"]]), SHOPS.sales, {}),
        (SHOPS[["price"]].to_numpy(), SHOPS.set_index(["store", "date"]).sales, {}),
    ],
)
def test_every_form_of_a_table_gives_the_same_panel(X, y, roles):
    panel = read(X, y, **roles).observed
    assert_array_equal(panel.values, SHOPS.sales)
    assert panel.lengths.tolist() == [20, 20]
    assert list(panel.calendar.times(panel.starts)) == [pd.Timestamp("2024-01-01")] * 2


@pytest.mark.parametrize(
    "dates",
    [
        SHOPS.date.astype("datetime64[s]"),
        SHOPS.date.astype("datetime64[ns]"),
        SHOPS.date.dt.tz_localize("Asia/Tokyo"),
        SHOPS.date.dt.to_period("D"),
        SHOPS.date.dt.date,
        SHOPS.date.astype("timestamp[ms][pyarrow]"),
        SHOPS.date.astype("date32[pyarrow]"),
    ],
    ids=lambda dates: str(dates.dtype),
)
@pytest.mark.parametrize("id_dtype", [object, "string", "category"])
def test_results_join_to_the_users_own_rows(dates, id_dtype):
    frame = SHOPS.assign(date=dates).astype({"store": id_dtype})
    later = SHOPS.date > "2024-01-17"
    expected = frame.loc[later, ["store", "date"]].reset_index(drop=True)
    pd.testing.assert_frame_equal(future_frame(read(frame[~later], **STORES), 3), expected)


@pytest.mark.parametrize("time", [pl.Date, pl.Datetime("ms"), pl.Datetime("us", "Europe/Paris")])
@pytest.mark.parametrize("store", [pl.String, pl.Categorical, pl.Enum(["a", "b", "c"])])
def test_polars_comes_back_as_polars_with_its_dtypes(time, store):
    frame = pl.from_pandas(SHOPS).with_columns(pl.col("date").cast(time), pl.col("store").cast(store))
    later = (SHOPS.date > "2024-01-17").to_numpy()
    history = read(frame.filter(~later), **STORES)
    result, expected = for_user(future_frame(history, 3), history.layout), frame.filter(later).select("store", "date")
    assert result.schema == expected.schema
    assert result.equals(expected)


def test_numbered_steps_go_on_in_their_own_stride():
    history = read(pd.DataFrame({"t": [10, 15, 25, 30], "v": [1.5, 2, 3, 4]}), time_col="t")
    assert_array_equal(history.panel.values, [1.5, 2, np.nan, 3, 4])
    assert future_frame(history, 2).t.tolist() == [35, 40]


def test_a_column_of_years_orders_the_rows():
    history = read(pd.DataFrame({"Year": [2023, 2022, 2021], "sales": [3.0, 2, 1]}))
    assert history.panel.values.tolist() == [1, 2, 3]
    assert future_frame(history, 1).Year.tolist() == [2024]


def test_times_past_the_end_of_nanoseconds_do_not_wrap_round():
    years = pd.Series(1.5, pd.date_range("2250", periods=10, freq="YS").as_unit("ns"))
    assert future_frame(read(years), 5).date.dt.year.tolist() == [2260, 2261, 2262, 2263, 2264]


def test_a_small_series_from_long_ago_is_no_mistyped_date():
    frame = pd.concat([shops(100, "abc"), shops(2, "z", start="1990-01-01")])
    assert read(frame, **STORES).panel.lengths.tolist() == [100, 100, 100, 2]


def test_an_integer_index_is_not_a_time():
    history = read(pd.Series([1.0, 2, 3], index=[30, 10, 20]))
    assert history.panel.values.tolist() == [1, 2, 3]
    assert future_frame(history, 1).step.tolist() == [3]


def test_a_column_that_is_not_named_is_not_used():
    history = read(SHOPS, **STORES)
    assert history.panel.known.size == history.panel.past.size == 0
    assert "Not used: 'price'" in notes(history)


@pytest.mark.parametrize("y", [SHOPS.sales, SHOPS.sales.to_numpy()])
def test_the_target_left_in_x_is_not_a_covariate(y):
    assert read(SHOPS, y, id_col="store").layout.columns.known == ("price",)


def test_covariates_keep_their_rows_and_labels_become_codes():
    frame = one_shop(4).assign(sky=["sun", None, "fog", "sun"], open=[True, False, None, True], region="north")
    roles = {"future_covariates": ["sky", "open"], "past_covariates": "price", "static_covariates": "region"}
    panel = read(frame[::-1], target_col="sales", **roles).panel
    assert panel.schema.known[0].categories == ("fog", "sun")
    assert_array_equal(panel.known, [[1, 1], [np.nan, 0], [0, np.nan], [1, 1]])
    assert_array_equal(panel.past[:, 0], frame.price)
    assert panel.static.tolist() == [[0]]


def test_absent_rows_are_missing_and_noted():
    history = read(SHOPS.drop([3, 4, 25]), **STORES)
    assert_array_equal(history.panel.values, SHOPS.sales.mask(SHOPS.index.isin([3, 4, 25])))
    assert "3 absent rows, taken as missing" in notes(history)


def test_zeros_fill_absent_rows_up_to_the_end_of_the_data_but_not_blanks():
    frame = SHOPS.assign(sales=SHOPS.sales.mask(SHOPS.index == 7))
    history = read(frame.drop([3, 18, 19]), gaps="zero", **STORES)
    assert_array_equal(history.panel.values, frame.sales.mask(frame.index.isin([3, 18, 19]), 0))


def test_counts_that_leave_out_their_zeros_need_a_word_on_gaps():
    frame = one_shop(200)[["date"]].assign(units=np.random.default_rng(0).poisson(1.5, 200))
    with pytest.raises(DataError, match=r"gaps='zero'.*gaps='missing'"):
        read(frame[frame.units > 0])
    assert np.isnan(read(frame[frame.units > 0], gaps="missing").panel.values).any()
    assert np.isnan(read(frame.drop(range(50, 120))).panel.values).sum() == 70  # it has zeros of its own


def test_a_series_without_values_is_left_out_and_noted():
    history = read(SHOPS.assign(sales=SHOPS.sales.where(SHOPS.store == "b")), **STORES)
    assert history.observed.keys.store.tolist() == ["b"]
    assert "store='a'" in notes(history)


def test_weights_follow_their_rows():
    weights = np.arange(1.0, 41.0)
    assert_array_equal(read(SHOPS[::-1], sample_weight=weights[::-1], **STORES).panel.weights, weights)


def put(column, row, value):
    cells = SHOPS[column].tolist()
    cells[row] = value
    return SHOPS.assign(**{column: cells})


@pytest.mark.parametrize(
    "frame, roles, message",
    [
        (SHOPS, {"id_col": "store"}, r"'sales', 'price' are all numeric.*target_col"),
        (SHOPS, {"target_col": "sales"}, r"20 dates appear more than once.*rows 0 and 20.*id_col='store'"),
        (pd.concat([SHOPS, SHOPS[5:6]]), STORES, r"2024-01-06 for store='a' \(rows 5 and 40\).*aggregate="),
        (SHOPS.assign(shipped=SHOPS.date), STORES, r"'date', 'shipped' all hold dates.*time_col"),
        (SHOPS, STORES | {"target_col": "Sales "}, "Did you mean 'sales'"),
        (SHOPS, STORES | {"future_covariates": "sales"}, "'sales'.*two roles"),
        (SHOPS, STORES | {"static_covariates": "price"}, "'price' changes over time for store='a'"),
        (SHOPS, STORES | {"freq": "MS"}, "contradicts"),
        (SHOPS, STORES | {"freq": "h", "aggregate": "sum"}, "24 steps apart.*contradicts"),
        (SHOPS.drop(columns="date"), STORES, "time column.*set_output"),
        (SHOPS.sales, {"freq": "D"}, "freq needs dates.*set_output"),
        (SHOPS.rename(columns={"price": "sales"}), STORES, "called 'sales'"),
        (SHOPS.rename(columns={"store": "mean"}), STORES | {"id_col": "mean"}, "column 'mean' of its own"),
        (put("sales", 9, np.inf), STORES, "'sales' has an infinite value in row 9"),
        (put("sales", 9, "n/a"), STORES, r"'sales' must hold numbers, but has 'n/a' \(first in row 9\)"),
        (put("price", 9, "n/a"), STORES | {"future_covariates": "price"}, "'price' must hold numbers"),
        (SHOPS.assign(n=[*map(str, range(39)), "ca. 9"]), STORES | {"past_covariates": "n"}, "'n' must.*'ca. 9'"),
        (put("store", 9, None), STORES, "'store' is blank.*row 9"),
        (put("date", 9, pd.NaT), STORES, "'date' is blank.*row 9"),
        (put("date", 9, pd.Timestamp("2042-01-10")), STORES, "2042-01-10.*mistyped"),
        (put("date", 9, pd.Timestamp("1900-01-01")), STORES, "1900-01-01.*mistyped"),
        (SHOPS.assign(sales=np.nan), STORES, "'sales' is blank"),
        (SHOPS[:0], STORES, "no rows"),
        ("sales.csv", {}, "read_table"),
    ],
)
def test_bad_data_is_refused_with_its_place_and_remedy(frame, roles, message):
    with pytest.raises(DataError, match=message):
        read(frame, **roles)


def test_x_and_y_whose_dates_come_in_different_orders_are_refused():
    frame = one_shop().set_index("date")
    with pytest.raises(DataError, match="another order"):
        read(frame[["price"]], frame.sales[::-1])


def test_a_grid_that_is_nearly_all_holes_is_refused():
    times = pd.date_range("2024-01-01", periods=500, freq="s").append(
        pd.date_range("2204-01-01", periods=500, freq="s")
    )
    with pytest.raises(DataError, match=r"2024-01-01 to 2204-01-01.*limit"):
        read(pd.Series(1.5, times))


CELL = st.tuples(st.sampled_from("abc"), st.integers(0, 25))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.dictionaries(CELL, st.floats(-1e12, 1e12), min_size=1), st.booleans())
def test_each_value_lands_on_its_own_id_and_date(cells, zeros):
    day = datetime.timedelta(days=1)
    rows = [(store, pd.Timestamp("2024-01-01") + step * day, value) for (store, step), value in cells.items()]
    try:
        history = read(
            pd.DataFrame(rows, columns=["unique_id", "ds", "y"]), freq="D", gaps="zero" if zeros else "missing"
        )
    except DataError as error:
        assert "contradicts" in str(error)
        return
    panel, found = history.panel, {}
    for at, store in enumerate(panel.keys.unique_id):
        dates = panel.calendar.times(np.arange(panel.starts[at], panel.ends[at]))
        found |= {(store, date): value for date, value in zip(dates, panel.select([at]).values, strict=True)}
    assert [found.pop((store, date)) for store, date, _ in rows] == list(cells.values())
    assert_array_equal(list(found.values()), 0 if zeros else np.nan)


@pytest.mark.parametrize(
    "X, y, roles",
    [
        (pd.DataFrame({"period": ["FY24 P3", "FY24 P2", "FY24 P1"], "sales": [3.0, 2, 1]}), None, {}),
        (pd.DataFrame({"store": list("aabb"), "sales": [1.0, 2, 8, 9]}), None, {}),
        (pd.DataFrame({"week": [3, 2, 1], "sales": [3.0, 2, 1]}), None, {"target_col": "sales"}),
        (pd.Series([1.0, 2, 8, 9], pd.MultiIndex.from_product([["a", "b"], [1, 2]])), None, {}),
        (np.ones((4, 1)), pd.Series([1.0, 2, 8, 9], pd.MultiIndex.from_product([["a", "b"], [1, 2]])), {}),
    ],
)
def test_undated_rows_are_refused_beside_labels_that_may_order_them(X, y, roles):
    with pytest.raises(DataError, match=r"No dates were found.*time_col"):
        read(X, y, **roles)


def test_undated_rows_keep_their_order_beside_labels_that_agree():
    frame = pd.DataFrame({"week": [1, 2, 3], "store": "a", "price": [2, 1, 2], "sales": [3.0, 2, 1]})
    assert_array_equal(read(frame, target_col="sales").panel.values, [3, 2, 1])


def test_a_month_is_not_offered_as_the_id_of_a_year():
    frame = pd.DataFrame({"year": np.repeat([2021, 2022, 2023], 12), "month": np.tile(range(1, 13), 3), "y": 1.5})
    with pytest.raises(DataError, match="'year', 'month' each hold a part of the time"):
        read(frame)


def test_dates_across_the_columns_are_refused_with_the_remedy():
    with pytest.raises(DataError, match="melt"):
        read(SHOPS.pivot(index="store", columns="date", values="sales"))


@pytest.mark.parametrize("name", ["date", "quarter"])
def test_numbers_such_as_20241_are_quarters(name):
    quarters = pd.date_range("2021-01-01", periods=10, freq="QS")
    history = read(pd.DataFrame({name: 10 * quarters.year + quarters.quarter, "y": 1.5}), time_col=name)
    assert list(history.layout.clock.times(history.panel.starts[0] + np.arange(10))) == list(quarters)
    assert len(history.panel.values) == 10


@pytest.mark.parametrize("name", ["date", "hour"])
@pytest.mark.parametrize("spelling", ["%Y%m%d%H", "%Y%m%d%H%M", "%Y%m%d%H%M%S"])
def test_numbers_that_spell_a_day_and_its_hour_are_not_unix_times(name, spelling):
    hours = pd.date_range("2023-12-30", periods=100, freq="h")
    history = read(pd.DataFrame({name: hours.strftime(spelling).astype("int64"), "y": 1.5}), time_col=name)
    assert list(history.layout.clock.times(history.panel.starts[0] + np.arange(100))) == list(hours)


@pytest.mark.parametrize("freq, spelling", [("MS", "%y%m"), ("D", "%y%m%d"), ("D", "%Y%j")])
def test_short_dates_are_not_taken_for_step_numbers(freq, spelling):
    numbers = pd.date_range("2022-11-01", periods=100, freq=freq).strftime(spelling).astype("int64")
    with pytest.raises(DataError, match=f"date_format='{spelling}'"):
        read(pd.DataFrame({"when": numbers, "y": 1.5}), time_col="when")


@pytest.mark.parametrize("time_col, lengths", [(None, [20, 20]), (False, [19, 20])])
def test_rows_without_a_target_go_on_the_grid_or_keep_their_order(time_col, lengths):
    frame = SHOPS.drop(index=3).assign(sky="sun")
    table, roles = open_table(frame, None), Roles(time_col, "store", future_covariates=["price", "sky"])
    history = make_history(read_columns(table, find_columns(table, roles, targets=False), roles))
    panel = history.panel
    assert (panel.schema.targets, panel.lengths.tolist()) == ((), lengths)
    assert_array_equal(panel.known[~np.isnan(panel.values), 0], frame.price)
    assert_array_equal(restore_history(*dump_history(history)).panel.known, panel.known)


@pytest.mark.parametrize(
    "columns, expected",
    [({"sold": "2024-01-31", "week": 5}, ["sold"]), ({"Order Date": 45000, "n": 1}, ["Order Date"]), ({"n": 1}, [])],
)
def test_dates_come_before_names_as_candidates_for_the_time(columns, expected):
    assert time_candidates(pd.DataFrame([columns])) == expected
