"""Rows on closed days, custom business calendars, and rows that are dated a year late."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from shops import quick

import tsrnn
from tsrnn import DataError
from tsrnn._data.frames import future_frame
from tsrnn._data.reading import read_history, updated
from tsrnn._data.roles import Roles

WEEKDAYS = pd.bdate_range("2021-01-04", "2022-12-30")
OFFSET = pd.offsets.CustomBusinessDay(holidays=["2022-07-04", "2022-11-24", "2022-12-23", "2022-12-26"])
WORKED = pd.date_range("2021-01-04", "2022-12-30", freq=OFFSET)


def read(times, **roles):
    return read_history(pd.Series(1.5, times), None, Roles(**roles))


@pytest.mark.parametrize(
    "times, strays, freq",
    [
        (WEEKDAYS, ["2021-03-06"], None),
        (WEEKDAYS, ["2021-03-06"], "B"),
        (WEEKDAYS, ["2021-03-06"], "C"),
        (WEEKDAYS, ["2021-03-06", "2021-03-07", "2022-05-07"], None),
        (WEEKDAYS, ["2022-12-31"], None),
        (WEEKDAYS[:75], ["2021-03-06"], None),
        (WEEKDAYS.tz_localize("Europe/Paris"), ["2021-03-06"], None),
        (pd.bdate_range("2021-01-04", periods=300, freq="C", weekmask="1111110"), ["2021-03-07"], None),
        (pd.date_range("2021-01-04 09:00", periods=800, freq="bh"), ["2021-02-03 22:00"], None),
    ],
)
def test_a_stray_row_does_not_open_a_closed_day_or_hour(times, strays, freq):
    history, clean = read(times.union(pd.DatetimeIndex(strays, tz=times.tz)), freq=freq), read(times)
    assert_array_equal(history.panel.values, clean.panel.values)
    assert future_frame(history, 20).date.tolist() == future_frame(clean, 20).date.tolist()
    assert any("Left out" in note and strays[0] in note for note in history.notes)


@pytest.mark.parametrize(
    "saturdays", [["2022-12-17", "2022-12-24"], pd.date_range("2021-01-09", periods=20, freq="4W-SAT")]
)
def test_saturdays_that_have_begun_or_recur_are_open(saturdays):
    times = WEEKDAYS.union(pd.DatetimeIndex(saturdays))
    assert np.isfinite(read(times).panel.values).sum() == len(times)


def test_under_aggregate_a_stray_joins_the_day_before():
    values = read(WEEKDAYS.union(pd.DatetimeIndex(["2021-01-09"])), aggregate="sum").panel.values
    assert values[3:6].tolist() == [1.5, 3, 1.5]


def test_an_update_does_not_drop_a_new_saturday_unseen():
    with pytest.raises(DataError, match="2023-01-07 is not on the calendar"):
        updated(read(WEEKDAYS), pd.Series(1.5, pd.date_range("2023-01-02", periods=6)), None)


def test_repeats_are_named_by_their_own_rows_beside_a_stray():
    with pytest.raises(DataError, match=r"rows 1 and 521\)"):
        read(pd.DatetimeIndex(["2021-01-09", *WEEKDAYS, WEEKDAYS[0]]))


def test_a_backtest_and_fitted_values_pass_over_a_stray():
    data = pd.Series(15.0, WEEKDAYS.union(pd.DatetimeIndex(["2022-12-17"])))
    rows = tsrnn.backtest(quick(max_steps=0), data, n_folds=3, refit=False).forecasts
    assert rows.date.unique().tolist() == WEEKDAYS[-21:].tolist()
    assert_allclose(quick(max_steps=0).fit(data).predict(data.index[100:]), 15, rtol=1e-3)


@pytest.mark.parametrize("roles", [{"freq": OFFSET}, {}, {"freq": OFFSET, "gaps": "zero"}])
def test_custom_holidays_are_skipped_and_the_weekdays_keep_their_pattern(roles, tmp_path):
    data = pd.Series(100.0 + 20 * WORKED.day_of_week, WORKED)
    model = quick(**roles).fit(data[:-7])
    model.save(tmp_path / "m")
    loaded = tsrnn.load(tmp_path / "m")
    assert loaded.freq == model.freq
    assert not any("Gaps" in note for note in model.data_notes_)
    for frame in (model.forecast(), loaded.forecast(), model.explain(), model.future_frame()):
        assert frame.date.tolist() == WORKED[-7:].tolist()
    assert_allclose(loaded.forecast().forecast, data[-7:], atol=3)


def test_each_series_gets_a_whole_horizon_and_needs_covariates_for_working_days_only():
    frame = pd.concat(
        pd.DataFrame({"id": id, "t": WORKED[:-end], "y": 5.5, "x": 1.0}) for id, end in (("a", 7), ("b", 20))
    )
    model = quick(freq=OFFSET, id_col="id", future_covariates="x", max_steps=0).fit(frame)
    result = model.forecast(future=model.future_frame().assign(x=1.0))
    assert result.t.tolist() == [*WORKED[-7:], *WORKED[-20:-13]]


def test_a_hierarchy_skips_custom_holidays():
    frame = pd.concat(pd.DataFrame({"id": id, "t": WORKED[:-7], "y": 5.5}) for id in "ab")
    result = tsrnn.reconcile(quick(freq=OFFSET, max_steps=0), frame, levels=["id"])
    assert result.t.tolist() == WORKED[-7:].tolist() * 3


def test_a_given_weekmask_is_obeyed():
    offset = pd.offsets.CustomBusinessDay(weekmask="Sun Mon Tue Wed Thu")
    days = pd.date_range("2024-01-07", periods=10, freq=offset)
    assert future_frame(read(days[:3], freq=offset), 7).date.tolist() == days[3:].tolist()


def a_year_late(times, row):
    return times.where(np.arange(len(times)) != len(times) + row, times + pd.DateOffset(years=1))


@pytest.mark.parametrize(
    "freq, row", [("D", -1), ("D", -40), ("D", -300), ("MS", -1), ("MS", -4), ("h", -5), ("B", -4)]
)
def test_a_row_a_year_late_is_refused_and_both_remedies_work(freq, row):
    times = pd.date_range(end="2023-12-01", periods=500, freq=freq)
    typed = a_year_late(times, row)
    with pytest.raises(DataError, match=rf"\(row {500 + row}\).*mistyped for {times[row]:%Y-%m}"):
        read(typed)
    assert len(read(typed.delete(row)).panel.values) == 500 - (row == -1)
    filled = pd.Series(1.5, typed).reindex(pd.date_range(times[0], typed.max(), freq=freq))
    assert np.isfinite(read_history(filled, None, Roles()).panel.values).sum() == 500


def test_a_year_late_is_found_in_a_log_and_in_an_update():
    with pytest.raises(DataError, match="mistyped"):
        read(a_year_late(pd.date_range("2022", periods=5000, freq="3h"), -100), aggregate="sum", freq="D")
    days = pd.date_range("2022", periods=500)
    with pytest.raises(DataError, match="mistyped"):
        updated(read(days[:-7]), pd.Series(1.5, a_year_late(days[-7:], -3)), None)


def test_reopening_after_a_closure_is_no_mistyped_year():
    days = pd.date_range("2022", periods=800)
    assert len(read(days.delete(range(600, 799))).panel.values) == 800
    assert len(updated(read(days[:600]), pd.Series(1.5, days[-1:]), None).panel.values) == 800
