import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from shops import quick

import tsrnn
from tsrnn import DataError
from tsrnn._data.reading import read_history, updated
from tsrnn._data.roles import Roles

TIMES = pd.Timestamp("2022") + pd.to_timedelta(np.arange(3000) * 864, "s")  # a hundred a day, for 30 days
TIMED, DATED = (pd.DataFrame({"t": times, "amount": 5.0}) for times in (TIMES, TIMES.normalize()))


def read(log, freq="D", aggregate="sum", **roles):
    return read_history(log, None, Roles(freq=freq, aggregate=aggregate, target_col="amount", **roles))


def order(time, amount=3.0):
    return pd.DataFrame({"t": [pd.Timestamp(time)], "amount": [amount]})


@pytest.mark.parametrize("amount", [3.0, 900.0])
@pytest.mark.parametrize(
    "log, freq, time",
    [
        (TIMED, "D", "2022-01-10 00:05"),
        (TIMED, "D", "2022-01-10 13:00"),
        (DATED, "D", "2022-01-10"),
        (DATED, "D", "2022-01-30"),
        (DATED, None, "2022-01-30"),
    ],
)
def test_a_late_order_is_refused_and_both_remedies_work(log, freq, time, amount):
    history, day = read(log, freq), pd.Timestamp(time).day - 1
    with pytest.raises(DataError, match=r"overlap='add'.*overlap='replace'"):
        updated(history, order(time, amount), None)
    for overlap, total in (("add", 500 + amount), ("replace", amount)):
        expected = np.where(np.arange(30) == day, total, 500)
        assert_allclose(updated(history, order(time, amount), None, overlap).panel.values, expected)


@pytest.mark.parametrize("log, freq", [(TIMED, "D"), (DATED, "D"), (DATED, None), (TIMED, "W"), (DATED, "W")])
@pytest.mark.parametrize("how", ["sum", "mean"])
def test_rows_that_are_sent_again_count_once(log, freq, how):
    assert_allclose(updated(read(log[:2000], freq, how), log, None).panel.values, read(log, freq, how).panel.values)


def test_the_last_day_may_be_sent_again_with_more_rows():
    history = updated(read(DATED), pd.concat([DATED[-100:], order("2022-01-30")]), None)
    assert history.panel.values[-1] == 503


def test_a_late_reading_or_a_blank_does_not_wipe_out_a_period():
    with pytest.raises(DataError, match=r"change the mean for 2022-01-10 from 5 to 3.*pass all of them"):
        updated(read(TIMED, aggregate="mean"), order("2022-01-10 13:00"), None, "add")
    with pytest.raises(DataError, match="from 500 to nan"):
        updated(read(TIMED), order("2022-01-10", np.nan), None)


def test_a_late_order_on_a_day_without_any_needs_no_word():
    history = updated(read(TIMED[TIMED.t.dt.day != 10]), order("2022-01-10 13:00"), None)
    assert history.panel.values[8:11].tolist() == [500, 3, 500]


def test_a_late_order_does_not_bring_back_an_incomplete_first_period():
    history = read(TIMED[50:])
    assert_allclose(updated(history, order("2022-01-01 13:00"), None, "add").panel.values, history.panel.values)


def test_an_order_older_than_a_loaded_model_holds_changes_nothing(tmp_path):
    log = pd.DataFrame({"t": pd.date_range("2018", periods=2500), "amount": 5.0})
    quick(aggregate="sum", freq="D", max_steps=0).fit(log).save(tmp_path / "m")
    model = tsrnn.load(tmp_path / "m")
    held = model.panel_.values
    assert len(held) < 2000
    assert_allclose(model.update(order("2018-06-01"), overlap="add").panel_.values, held)


def test_only_aggregated_rows_can_be_added_up():
    with pytest.raises(ValueError, match="Adding needs aggregate"):
        updated(read(DATED.drop_duplicates(), None, None), order("2022-01-10"), None, "add")


ORDERS = st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 25), st.integers(1, 4)), min_size=1, max_size=12)


@settings(derandomize=True, deadline=None, max_examples=80, database=None)
@given(st.lists(ORDERS, min_size=2, max_size=4), st.sampled_from(["D", None]))
def test_added_batches_equal_the_whole_log_and_no_other_update_lowers_a_total(batches, freq):
    batches[0] = batches[0] + [("a", day, 1) for day in range(15)]
    logs = [pd.DataFrame(rows, columns=["item", "t", "amount"]) for rows in batches]
    logs = [log.assign(t=pd.Timestamp("2022") + pd.to_timedelta(log.t, "D")) for log in logs]

    def totals(history):
        panel = history.panel
        parts = zip(panel.keys["item"], panel.starts, np.split(panel.values, panel.offsets[1:-1]), strict=True)
        return {(item, start + at): v for item, start, values in parts for at, v in enumerate(values) if v}

    history = read(logs[0], freq, id_col="item")
    for log in logs[1:]:
        try:
            after = totals(updated(history, log, None))
            assert all(after[cell] >= total for cell, total in totals(history).items())
        except DataError as error:
            assert "overlap='add'" in str(error)
        history = updated(history, log, None, "add")
    assert totals(history) == totals(read(pd.concat(logs), freq, id_col="item"))
