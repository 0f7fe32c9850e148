import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from shops import one_shop, quick

import tsrnn
from tsrnn import DataError
from tsrnn._data.reading import read_history, read_other, updated
from tsrnn._data.roles import Roles

NOISE = np.random.default_rng(0).normal(size=200)


def series(values, *last):
    values = np.r_[values, last]
    return pd.Series(values, pd.date_range("2023", periods=len(values)))


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize(
    "values, code, count",
    [
        (27 + NOISE, -999, 3),
        (27 + NOISE, -9999, 1),
        (10 * NOISE, -99.9, 2),
        (np.abs(700 * NOISE).round(), -200, 5),
        (27 + NOISE, 9999, 2),
        (27 + NOISE, 999.9, 2),
        (1000 * NOISE, -32768, 2),
        (np.full(200, 27), -888, 2),
    ],
)
def test_a_likely_code_is_refused_and_both_remedies_work(values, code, count, dtype):
    data = series(values, *[code] * count).astype(dtype)
    with pytest.raises(DataError, match=rf"missing_values={code}\. .*missing_values=None"):
        read_history(data, None, Roles())
    assert_array_equal(
        read_history(data, None, Roles(missing_values=code)).panel.values, data.mask(data.index > data.index[199])
    )
    assert_array_equal(read_history(data, None, Roles(missing_values=None)).panel.values, data)


@pytest.mark.parametrize(
    "data",
    [
        series(1000 + NOISE, 0, 0, 0),  # closed days
        series(np.tile([749, 799], 50), 999, 999),  # prices
        series(np.tile([0, 999], 50)),
        series(np.tile([0, 200, 400], 50), -200, -200),  # refunds
        series(300 * NOISE, -999, -999),
        series(27 + NOISE, 999),
        series(np.arange(100) % 3, 500, 500),  # bulk orders
    ],
)
def test_real_extremes_are_values(data):
    assert_array_equal(read_history(data, None, Roles()).panel.values, data)


def test_a_code_is_found_in_covariates_updates_and_other_histories():
    frame, roles = one_shop(60), Roles(target_col="sales", past_covariates="price")
    with pytest.raises(DataError, match="'price' has -200"):
        read_history(frame.assign(price=frame.price.mask(frame.index > 56, -200)), None, roles)
    coded, history = frame.assign(sales=frame.sales.mask(frame.index > 56, -999)), read_history(frame[:57], None, roles)
    with pytest.raises(DataError, match="'sales' has -999"):
        updated(history, coded[57:], None)
    with pytest.raises(DataError, match="'sales' has -999"):
        read_other(coded, None, history)


def test_a_saved_model_goes_on_blanking_its_codes(tmp_path):
    frame = one_shop(67)
    model = quick(target_col="sales", future_covariates="price", missing_values=[-1, -999]).fit(frame[:59])
    model.save(tmp_path / "m")
    loaded = tsrnn.load(tmp_path / "m").update(frame[59:60].assign(sales=-1))
    model.update(frame[59:60].assign(sales=np.nan))
    coded, blank = (frame[60:].assign(price=price) for price in (-999, np.nan))
    pd.testing.assert_frame_equal(loaded.forecast(future=coded), model.forecast(future=blank))
