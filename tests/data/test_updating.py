import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from shops import one_shop, shops

from tsrnn import DataError
from tsrnn._data.reading import read_history, updated
from tsrnn._data.roles import Roles

STORES = Roles(id_col="store", target_col="sales")
CELLS = st.dictionaries(st.tuples(st.sampled_from("abcd"), st.integers(0, 12)), st.integers(1, 99), min_size=1)


def frame_of(cells):
    rows = [(store, pd.Timestamp(2024, 1, 1 + day), v, v / 2, v / 4, store * 2) for (store, day), v in cells.items()]
    return pd.DataFrame(rows, columns=["store", "date", "sales", "units", "price", "region"])


@settings(derandomize=True, deadline=None, max_examples=80)
@given(CELLS, CELLS, st.sampled_from(["missing", "zero"]), st.sampled_from(["sales", ["sales", "units"]]))
def test_an_update_equals_reading_everything_at_once(old, new, gaps, targets):
    old |= {("b", day): 1 for day in range(3, 8)}
    roles = Roles(id_col="store", target_col=targets, future_covariates="price", gaps=gaps, freq="D")
    before = read_history(frame_of(old), None, roles)
    values = before.panel.values.copy()
    after, expected = updated(before, frame_of(new), None), read_history(frame_of(old | new), None, roles)
    pd.testing.assert_frame_equal(after.panel.keys, expected.panel.keys)
    for name in ("starts", "offsets", "values", "known", "static"):
        assert_array_equal(getattr(after.panel, name), getattr(expected.panel, name))
    assert_array_equal(after.origins, expected.origins)
    assert_array_equal(before.panel.values, values)


def test_a_new_category_of_id_keeps_the_column_categorical():
    history = read_history(shops(9).astype({"store": "category"}), None, STORES)
    keys = updated(history, shops(9, ["A"]), None).keys
    assert keys.store.dtype == "category"
    assert keys.store.tolist() == ["a", "b", "A"]


@pytest.mark.parametrize("stored, given", [(["007", "x1"], 7), ([7, 8], "7")])
def test_an_id_read_as_text_once_and_as_a_number_once_is_one_series(stored, given):
    history = updated(read_history(shops(9, stored), None, STORES), shops(10, [given])[-1:], None)
    assert history.keys.store.tolist() == stored
    assert history.panel.lengths.tolist() == [10, 9]


def test_one_new_date_is_read_in_the_order_of_day_and_month_of_the_fit():
    frame = one_shop(32).assign(date=lambda frame: frame.date.dt.strftime("%d/%m/%Y"))
    history = updated(read_history(frame[:31], None, Roles(target_col="sales")), frame[31:], None)
    assert_array_equal(history.panel.values, frame.sales)


def test_actuals_use_up_the_stored_future():
    frame = one_shop(30)
    roles = Roles(target_col="sales", future_covariates="price")
    history = read_history(frame.assign(sales=frame.sales[:20]), None, roles)
    after = updated(history, frame[20:23], None)
    assert (history.origins[0], after.origins[0], after.panel.lengths[0]) == (20, 23, 30)


def test_undated_values_follow_the_last_row():
    history = updated(read_history(np.array([1.0, 2]), None, Roles()), [3.0, 4], None)
    assert history.panel.values.tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    "rows, message",
    [
        (shops(1, start="2204-01-01"), "2204-01-01.*mistyped"),
        (pd.concat([shops(1)] * 2), "more than once"),
        (shops(1).drop(columns="sales"), "lacks the column 'sales'"),
        (shops(1).drop(columns="date"), "lacks the column 'date'"),
        (shops(1, start="2024-01-10 12:00"), "not on the calendar"),
    ],
)
def test_bad_new_rows_are_refused(rows, message):
    with pytest.raises(DataError, match=message):
        updated(read_history(shops(9), None, STORES), rows, None)
