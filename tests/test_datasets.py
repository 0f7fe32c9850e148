import pandas as pd
import pytest

from tsrnn import datasets


@pytest.mark.parametrize(
    "load, shape",
    [
        (datasets.load_bike_rentals, (731, 8)),
        (datasets.load_online_retail, (738, 4)),
        (datasets.load_aus_retail, (7392, 4)),
    ],
)
def test_each_example_loads_with_its_dates(load, shape):
    frame = load()
    assert frame.shape == shape
    assert frame.dtypes.iloc[0].kind == "M"


def test_the_seed_decides_the_shop():
    assert datasets.make_shop(1)[0].equals(datasets.make_shop(1)[0])
    assert not datasets.make_shop(1)[0].equals(datasets.make_shop(2)[0])


def test_each_sale_has_a_dip_before_it_and_a_peak():
    frame, events = datasets.make_shop()
    sales = frame.set_index("date")["sales"]
    past = events["date"][events["date"] <= sales.index[-1]]
    assert len(past) == 8 < len(events)
    for day in past:
        relative = sales / sales.shift(14)
        assert relative[day - pd.Timedelta(days=3) : day - pd.Timedelta(days=1)].mean() < 0.9
        assert relative[day] > 2
