import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tsrnn import DataError
from tsrnn._data.frames import future_frame
from tsrnn._data.reading import read_history, read_other, updated
from tsrnn._data.roles import Roles


def orders(start="2024-01-01", end="2024-07-01", count=9000):
    """Orders between 9:00 and 18:00, in order of time."""
    rng = np.random.default_rng(0)
    days = pd.date_range(start, end, inclusive="left")
    times = days[rng.integers(len(days), size=count)] + pd.to_timedelta(rng.integers(9 * 3600, 18 * 3600, count), "s")
    return pd.DataFrame({"time": times.sort_values(), "amount": rng.uniform(1, 9, count)})


def read(log, freq, aggregate="sum", **roles):
    return read_history(log, None, Roles(freq=freq, aggregate=aggregate, target_col="amount", **roles))


def series(history):
    panel = history.observed
    return pd.Series(panel.values, panel.calendar.times(np.arange(panel.starts[0], panel.ends[0])))


def assert_same(history, expected):
    assert list(series(history).index) == list(expected.index)
    assert_allclose(series(history), expected)


@pytest.mark.parametrize("freq", ["D", "W", "MS", "ME", "QS"])
@pytest.mark.parametrize("how", ["sum", "mean"])
def test_a_log_is_gathered_as_pandas_resamples_it(freq, how):
    log = orders()
    assert_same(read(log.sample(frac=1, random_state=0), freq, how), log.resample(freq, on="time").amount.agg(how))


@pytest.mark.parametrize("freq, end", [("D", "2024-06-12 13:00"), ("W", "2024-06-16"), ("MS", "2024-06-30")])
def test_an_unfinished_last_period_is_left_out_noted_and_forecast(freq, end):
    log = orders().query("time < @end")
    history, expected = read(log, freq), log.resample(freq, on="time").amount.sum()
    assert_same(history, expected[:-1])
    assert any("unfinished" in note for note in history.notes)
    assert future_frame(history, 1).time[0] == expected.index[-1]


def test_an_incomplete_first_period_is_not_taken_for_a_slump():
    log = orders("2024-01-27")
    assert_same(read(log, "MS"), log.resample("MS", on="time").amount.sum()[1:])


def test_whole_quarters_of_monthly_rows_are_finished():
    months = pd.DataFrame({"time": pd.date_range("2022-01-01", periods=12, freq="MS"), "amount": 1.0})
    assert series(read(months, "QS")).tolist() == [3] * 4
    assert series(read(months[:-1], "QS")).tolist() == [3] * 3


def test_a_history_may_come_gathered_already():
    log = orders()
    months = log.resample("MS", on="time").amount.sum()
    assert_same(read_other(months, None, read(log, "MS")), months)


def test_days_without_orders_are_zeros_to_the_end_of_the_log():
    log = orders().assign(item="common")
    log.loc[[0, 500], "item"] = "rare"
    rare = read(log, "D", id_col="item").observed.select([1]).values
    assert len(rare) == 182
    assert np.count_nonzero(rare) == 2


def test_covariates_take_their_mean_or_their_commonest_label():
    log = pd.DataFrame({"time": pd.to_datetime(["2024-01-01"] * 3 + ["2024-01-02"]), "amount": 1.0})
    log = log.assign(price=[1, 2, 6, 4], sky=["sun", "fog", "sun", "fog"])
    panel = read(log, None, future_covariates=["price", "sky"]).panel
    assert panel.values.tolist() == [3, 1]
    assert panel.known.tolist() == [[3, 1], [4, 0]]


@pytest.mark.parametrize("freq", ["D", "W", "MS"])
@pytest.mark.parametrize("overlap", [0, 20])
def test_updates_that_split_a_period_lose_and_double_nothing(freq, overlap):
    log = orders()
    history = read(log[:6000], freq)
    for first in range(6000, 9000, 250):
        history = updated(history, log[first - overlap : first + 250], None)
    assert_same(history, log.resample(freq, on="time").amount.sum())


def test_the_whole_log_may_be_sent_again():
    log = orders()
    assert_same(updated(read(log[:6000], "W"), log, None), log.resample("W", on="time").amount.sum())


def test_a_part_of_an_old_period_does_not_replace_its_total():
    log = orders()
    with pytest.raises(DataError, match="part way through the period 2024-02-01"):
        updated(read(log, "MS"), log.query("time > '2024-02-20'"), None)
