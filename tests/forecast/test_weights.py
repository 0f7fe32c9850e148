import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from shops import by_store, shops

import tsrnn

FRAME = shops(120)
DAY = FRAME.groupby("store").cumcount()


@pytest.mark.parametrize("hidden", [DAY.between(60, 80), DAY >= 110, DAY < 30], ids=["middle", "last", "first"])
@pytest.mark.parametrize(
    "options",
    [{}, {"future_covariates": "price", "country": "US", "hidden_size": None}, {"aggregate": "sum", "freq": "D"}],
    ids=["plain", "effects", "sums"],
)
def test_a_period_of_weight_zero_counts_for_as_little_as_a_blank_one(hidden, options, tmp_path):
    wild = FRAME.assign(sales=FRAME.sales.mask(hidden, 1e9))
    weighted = by_store(**options).fit(wild, sample_weight=np.where(hidden, 0, 2.5))
    blank = by_store(**options).fit(FRAME.assign(sales=FRAME.sales.mask(hidden)))
    weighted.save(tmp_path / "model.tsrnn")
    future = blank.future_frame().assign(price=2.0)
    for model in weighted, tsrnn.load(tmp_path / "model.tsrnn"):
        assert_frame_equal(model.forecast(future=future), blank.forecast(future=future))
    assert wild.sales.max() == 1e9  # the user's table is as it was


def test_among_unequal_weights_a_value_of_weight_zero_plays_no_part():
    hidden = DAY % 10 == 9
    weights = np.where(hidden, 0, 1 + DAY)
    first, second = (
        by_store().fit(FRAME.assign(sales=FRAME.sales.mask(hidden, value)), sample_weight=weights).forecast()
        for value in (1e9, np.nan)
    )
    assert_frame_equal(first, second)
