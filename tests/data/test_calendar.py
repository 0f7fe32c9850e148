import json
from datetime import timedelta, timezone

import numpy as np
import pandas as pd
import pytest
from dateutil import tz
from hypothesis import given, settings
from hypothesis import strategies as st

from tsrnn import DataError
from tsrnn._data.calendar import Calendar, bin_calendar, infer_calendar
from tsrnn._data.calendar.grids import zone_name

quick = settings(max_examples=120, deadline=None, derandomize=True, database=None)

ALIASES = [
    *("s", "10s", "min", "15min", "45min", "7min", "h", "2h", "6h", "D", "2D", "10D", "B"),
    *("W-MON", "W-THU", "W-SUN", "2W-FRI", "4W-SAT", "13W-SAT", "SMS", "SME", "MS", "ME", "2MS", "6ME", "BMS", "BME"),
    *("WOM-3FRI", "QS-JAN", "QS-FEB", "QE-NOV", "QE-DEC", "BQE-DEC", "YS-JAN", "YS-APR", "YE-JUN"),
]
ZONES = [None, "UTC", "Europe/Berlin", "America/New_York", "Australia/Sydney", "Asia/Kolkata"]
days = st.dates(pd.Timestamp("1990-01-01").date(), pd.Timestamp("2030-01-01").date())


def bin_times(times, freq):
    calendar = freq if isinstance(freq, Calendar) else bin_calendar(times, freq)
    return calendar.times(calendar.periods(times))


def continued(history, steps, freq=None, series=None):
    calendar = infer_calendar(history, series, freq)
    calendar = Calendar.from_json(json.loads(json.dumps(calendar.to_json())))
    return list(calendar.times(calendar.positions(history).max() + 1 + np.arange(steps)))


def opening_hours(zone=None, freq="h", saturday_until=17):
    every = pd.date_range("2023-02-27", "2023-04-30", freq=freq, tz=zone)
    until = np.where(every.day_of_week == 5, saturday_until, 17)
    return every[(every.day_of_week < 6) & (every.hour >= 9) & (every.hour < until)]


@pytest.mark.parametrize("alias", ALIASES)
@settings(quick, max_examples=8)
@given(start=days, zone=st.sampled_from(ZONES), holes=st.sets(st.integers(1, 58), max_size=6), told=st.booleans())
def test_any_pandas_range_is_continued_despite_gaps_and_disorder(alias, start, zone, holes, told):
    whole = pd.date_range(start, periods=70, freq=alias, tz=zone)
    kept = np.random.default_rng(0).permutation(np.setdiff1d(np.arange(60), list(holes)))
    calendar = infer_calendar(whole[kept], None, alias if told else None)
    assert calendar.freq == alias
    assert np.array_equal(calendar.positions(whole), calendar.positions(whole[:1]) + np.arange(70))
    assert continued(whole[kept], 10, alias if told else None) == list(whole[60:])


@quick
@given(start=days, day=st.integers(1, 31), months=st.sampled_from([1, 2, 3, 6]))
def test_any_day_of_the_month_is_kept(start, day, months):
    firsts = pd.date_range(start, periods=40, freq=f"{months}MS")
    whole = pd.DatetimeIndex([first.replace(day=min(day, first.days_in_month)) for first in firsts])
    assert continued(whole[:30], 10) == list(whole[30:])


@quick
@given(
    start=days, closed=st.sets(st.integers(0, 6), min_size=1, max_size=5), holes=st.sets(st.integers(1, 30), max_size=2)
)
def test_closed_weekdays_are_skipped(start, closed, holes):
    every = pd.date_range(start, periods=210)
    whole = every[~every.day_of_week.isin(closed)]
    assert continued(whole[:-9].delete(list(holes)), 9) == list(whole[-9:])


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
@pytest.mark.parametrize(("freq", "until", "seasons"), [("h", 17, (8, 48)), ("15min", 17, (32, 192)), ("h", 13, (44,))])
def test_opening_hours_are_kept_across_a_clock_change(zone, freq, until, seasons):
    whole = opening_hours(zone, freq, until)
    for cut in (whole.searchsorted(pd.Timestamp(day, tz=zone)) for day in ("2023-03-22", "2023-04-12")):
        history = whole[:cut].delete([20])
        assert continued(history, len(whole) - cut) == list(whole[cut:])
        assert infer_calendar(history).seasons == seasons


def test_a_few_days_of_opening_hours_close_the_nights_only():
    whole = opening_hours()[:40]
    assert continued(whole[:24], 16) == list(whole[24:])


def test_the_last_thursday_of_each_month_is_kept():
    whole = pd.date_range("2020-01-01", periods=40, freq=pd.offsets.LastWeekOfMonth(weekday=3))
    assert continued(whole[:30], 10) == list(whole[30:])


def test_one_weekend_shows_business_days():
    whole = pd.bdate_range("2024-01-01", periods=15)
    assert continued(whole[:9], 6) == list(whole[9:])


def test_readings_at_uneven_hours_of_each_day_are_a_calendar():
    every = pd.date_range("2024-01-01", periods=24 * 20, freq="h")
    whole = every[every.hour.isin([8, 13, 19])]
    assert continued(whole[:-5], 5) == list(whole[-5:])


def test_random_gaps_are_seldom_taken_for_closed_days():
    rng, every = np.random.default_rng(0), pd.date_range("2024-01-01", periods=35)
    found = [infer_calendar(every[rng.random(35) < 0.6]).freq for _ in range(300)]
    assert found.count("D") >= 294


def test_a_given_daily_freq_means_every_day():
    history = pd.bdate_range("2024-01-01", periods=30)
    assert continued(history, 1, "D") == [pd.Timestamp("2024-02-10")]
    assert continued(history, 1, "C") == [pd.Timestamp("2024-02-12")]


@pytest.mark.parametrize("zone", ["America/Sao_Paulo", "America/Havana"])
def test_days_survive_a_midnight_that_is_skipped_or_repeated(zone):
    naive = pd.date_range("2017-01-01", periods=500)
    whole = naive.tz_localize(zone, nonexistent="shift_forward", ambiguous=np.ones(500, bool))
    assert continued(whole[:330], 170) == list(whole[330:])


def test_utc_midnights_shown_in_another_zone_stay_24_hours_apart():
    whole = pd.date_range("2023-01-01", periods=400, tz="UTC").tz_convert("Europe/Berlin")
    assert continued(whole[:200], 200) == list(whole[200:])


def test_shifts_that_follow_the_local_clock_go_on_doing_so():
    whole = pd.date_range("2023-03-01 06:00", periods=900, freq="8h").tz_localize("Europe/Berlin")
    assert continued(whole[:200], 700) == list(whole[200:])


@pytest.mark.parametrize("zone", [timezone(timedelta(hours=-3, minutes=-30)), "Europe/Paris", tz.tzutc()])
def test_every_kind_of_zone_survives_saving(zone):
    whole = pd.date_range("2023-03-01", periods=50).tz_localize(zone)
    assert [time.isoformat() for time in continued(whole[:10], 40)] == [time.isoformat() for time in whole[10:]]


def test_a_zone_from_dateutil_is_known_by_its_name():
    assert zone_name(tz.gettz("Europe/Paris")) == "Europe/Paris"


@pytest.mark.parametrize("first", ["1500", "1670", "2255", "9000"])
@pytest.mark.parametrize("unit", ["Y", "M", "D", "h"])
def test_times_outside_the_nanosecond_range_work(first, unit):
    whole = (np.datetime64(first, unit) + np.arange(30)).astype("datetime64[s]")
    assert continued(pd.DatetimeIndex(whole[:5]), 25) == list(pd.DatetimeIndex(whole[5:]))


def test_nanosecond_history_is_continued_past_2262():
    history = pd.date_range("2000-01-01", periods=10, freq="YS").as_unit("ns")
    assert continued(history, 1000)[-1].year == 3009


@pytest.mark.parametrize(("alias", "zone"), [("10YS", None), ("MS", "Europe/Berlin")])
def test_times_too_late_to_hold_are_refused(alias, zone):
    with pytest.raises(DataError, match="Shorten the horizon"):
        continued(pd.date_range("2000-01-01", periods=10, freq=alias, tz=zone), 100_000)


@quick
@given(
    offsets=st.lists(st.integers(0, 400), min_size=1, max_size=25),
    unit=st.sampled_from(["s", "min", "30min", "h", "24h", "168h", "730h"]),
    zone=st.sampled_from(ZONES),
    freq=st.sampled_from([None, None, None, "h", "D", "B", "C", "W", "MS", "Q"]),
)
def test_any_times_give_a_calendar_that_holds_them_or_a_data_error(offsets, unit, zone, freq):
    step = pd.Timedelta(unit if unit[0].isdigit() else f"1{unit}")
    times = pd.DatetimeIndex([pd.Timestamp("2023-10-25", tz=zone) + step * offset for offset in offsets])
    try:
        calendar = infer_calendar(times, np.arange(len(times)) % 2, freq)
    except DataError:
        return
    assert list(calendar.times(calendar.positions(times))) == list(times)


@pytest.mark.parametrize(
    ("actual", "given_freq"),
    [
        *[("D", "MS"), ("D", "W"), ("D", "B"), ("h", "D"), ("MS", "D"), ("W-MON", "D"), ("D", "h"), ("MS", "QS")],
        *[("QS", "MS"), ("W-SUN", "W-MON"), ("ME", "MS"), ("MS", "ME"), ("QS-FEB", "QS-JAN"), ("YE-JUN", "YE-DEC")],
    ],
)
@pytest.mark.parametrize("periods", [6, 30])
def test_a_contradicting_freq_is_refused(actual, given_freq, periods):
    with pytest.raises(DataError, match=f"freq='{given_freq}' contradicts the times, which follow freq '{actual}"):
        infer_calendar(pd.date_range("2020-01-01", periods=periods, freq=actual), None, given_freq)


@pytest.mark.parametrize(
    ("actual", "spelling"),
    [("MS", "M"), ("ME", "m"), ("QS-FEB", "Q"), ("YS-JAN", "A"), ("h", "H"), ("5min", "5T"), ("W-WED", "weekly"),
     ("W-MON", "7D"), ("QS-JAN", "3MS"), ("h", pd.Timedelta(hours=1)), ("ME", pd.offsets.MonthEnd()), ("ms", "ms")],
)  # fmt: skip
def test_freq_may_be_spelt_in_any_usual_way(actual, spelling):
    assert infer_calendar(pd.date_range("2020-01-01", periods=30, freq=actual), None, spelling).freq == actual


@pytest.mark.parametrize("freq", ["fortnight", "", "0D", "-1D", 7, "ns", "2B", "99999999999999D", "9999999MS"])
def test_an_unknown_freq_lists_good_ones(freq):
    with pytest.raises(DataError, match="Use one such as"):
        infer_calendar(pd.date_range("2020-01-01", periods=30), None, freq)


@pytest.mark.parametrize(("alias", "shift"), [("W-FRI", "-1D"), ("MS", "1D"), ("D", "10h"), ("h", "7min")])
def test_a_stray_time_is_named_rather_than_making_the_grid_finer(alias, shift):
    times = list(pd.date_range("2020-01-01", periods=40, freq=alias))
    times[17] += pd.Timedelta(shift)
    with pytest.raises(DataError, match=f"freq '{alias}', except for {times[17]:%Y-%m-%d}"):
        infer_calendar(times)


@pytest.mark.parametrize("unit", ["s", "min"])
def test_an_order_log_is_pointed_to_aggregate(unit):
    offsets = np.random.default_rng(0).integers(0, 100_000, 900)
    with pytest.raises(DataError, match="aggregate='sum'"):
        infer_calendar(pd.Timestamp("2024-01-01") + pd.to_timedelta(offsets, unit))


@pytest.mark.parametrize(("one", "other"), [("W-SUN", "W-MON"), ("MS", "ME")])
def test_series_dated_on_different_days_are_refused(one, other):
    times = pd.date_range("2020-01-01", periods=40, freq=one).append(
        pd.date_range("2020-01-01", periods=40, freq=other)
    )
    with pytest.raises(DataError, match="different days"):
        infer_calendar(times, np.repeat([0, 1], 40))


def test_a_single_time_needs_a_freq():
    with pytest.raises(DataError, match="pass freq"):
        infer_calendar(pd.to_datetime(["2024-01-31"] * 2), [0, 1])
    assert continued(pd.to_datetime(["2024-01-31"]), 1, "M") == [pd.Timestamp("2024-02-29")]


def test_a_large_shuffled_panel_gets_the_positions_of_a_small_one():
    months = pd.date_range("2010-01-31", periods=120, freq="ME", tz="Europe/Berlin")
    rows = np.random.default_rng(0).permutation(120 * 2000)
    calendar = infer_calendar(months[rows % 120], rows // 120)
    positions = calendar.positions(months[rows % 120])
    assert np.array_equal(positions - positions.min(), rows % 120)
    assert (calendar.times(positions) == months[rows % 120]).all()


def test_a_time_off_the_grid_is_refused_with_its_neighbours():
    calendar = infer_calendar(pd.bdate_range("2024-01-01", periods=30))
    with pytest.raises(DataError, match=r"2024-02-10 is not on.*from 2024-02-09 straight to 2024-02-12"):
        calendar.positions(pd.to_datetime(["2024-02-09", "2024-02-10"]))


def test_later_times_are_read_in_the_zone_of_the_history():
    history = pd.date_range("2024-01-01", periods=30, tz="Asia/Tokyo")
    calendar = infer_calendar(history)
    for same in (history.tz_convert("UTC"), history.tz_localize(None)):
        assert np.array_equal(calendar.positions(same), calendar.positions(history))
    with pytest.raises(DataError, match="no time zone"):
        infer_calendar(history.tz_localize(None)).positions(history)


@pytest.mark.parametrize(
    ("alias", "seasons", "horizon", "per_year"),
    [("15min", (96, 672), 96, 35064), ("h", (24, 168), 24, 8766), ("D", (7,), 28, 365), ("B", (5,), 20, 261),
     ("W", (52,), 13, 52), ("SMS", (24,), 24, 24), ("MS", (12,), 12, 12), ("QE", (4,), 4, 4), ("YS", (), 3, 1)],
)  # fmt: skip
def test_seasons_and_horizon_follow_the_frequency(alias, seasons, horizon, per_year):
    calendar = infer_calendar(pd.date_range("2020-01-01", periods=30, freq=alias))
    assert (calendar.seasons, calendar.default_horizon, round(calendar.steps_per_year)) == (seasons, horizon, per_year)


@pytest.mark.parametrize(
    ("first", "alias", "start", "end"),
    [
        ("2024-03-31 01:00", "h", "2024-03-31T01", "2024-03-31T02"),
        ("2024-03-05 17:00", "D", "2024-03-05", "2024-03-06"),
        ("2024-03-08", "B", "2024-03-08", "2024-03-09"),
        ("2024-03-04", "W-MON", "2024-03-04", "2024-03-11"),
        ("2024-03-10", "W-SUN", "2024-03-04", "2024-03-11"),
        ("2024-02-29", "ME", "2024-02-01", "2024-03-01"),
        ("2024-02-29", "QE-NOV", "2023-12-01", "2024-03-01"),
        ("2024-04-01", "YS-APR", "2024-04-01", "2025-04-01"),
    ],
)
def test_a_step_spans_its_period_on_the_local_clock(first, alias, start, end):
    times = pd.date_range(first, periods=30, freq=alias, tz="Europe/Berlin")
    calendar = infer_calendar(times)
    starts, ends = calendar.spans(calendar.positions(times))
    assert (starts[0], ends[0]) == (np.datetime64(start), np.datetime64(end))


@pytest.mark.parametrize(
    "alias", ["15min", "h", "6h", "D", "3D", "B", "W", "W-MON", "MS", "ME", "QS", "QE-NOV", "YS", "YE"]
)
@settings(quick, max_examples=8)
@given(start=days, zone=st.sampled_from(ZONES))
def test_bins_are_those_of_resample(alias, start, zone):
    zone = None if alias in ("6h", "3D") else zone  # pandas lets these drift at a clock change
    seconds = np.sort(np.random.default_rng(0).integers(0, 86_400 * (9 if alias[-1] in "nh" else 400), 200))
    times = pd.Timestamp(start, tz=zone) + pd.to_timedelta(seconds, "s")
    expected = pd.Series(1, times).resample(alias).sum()
    labels = bin_times(times, alias)
    assert labels.value_counts().to_dict() == expected[expected > 0].to_dict()
    assert (bin_times(labels, alias) == labels).all()
    if alias != "B":
        calendar = bin_calendar(times, alias)
        starts, ends = calendar.spans(calendar.periods(times))
        assert ((starts <= times.tz_localize(None)) & (times.tz_localize(None) < ends)).all()


def test_a_kept_calendar_bins_later_rows_into_the_same_fortnights():
    times = pd.date_range("2024-01-01", periods=60)
    assert list(bin_times(times[8:], bin_calendar(times, "2W"))) == list(bin_times(times, "2W")[8:])


def test_undated_rows_have_no_seasons_and_refuse_dates():
    calendar = Calendar.from_json(Calendar(None).to_json())
    assert (calendar.dated, calendar.freq, calendar.seasons) == (False, None, ())
    with pytest.raises(DataError, match="without dates"):
        calendar.positions(pd.to_datetime(["2024-01-01"]))


@pytest.mark.parametrize(
    ("alias", "change"),
    [("B", {"step": 0}), ("B", {"step": 1}), ("B", {"phase": 0.5}), ("B", {"open_runs": [[0, 10**12]]}),
     ("B", {"open_runs": [[3, 3]]}), ("MS", {"months": 0}), ("MS", {"days": []}), ("MS", {"days": [40]}),
     ("MS", {"weekmask": "0000000"}), ("MS", {"weekmask": "Mon"}), ("MS", {"colour": 1})],
)  # fmt: skip
def test_an_unsound_saved_calendar_is_refused(alias, change):
    state = infer_calendar(pd.date_range("2020-01-01", periods=30, freq=alias)).to_json()
    with pytest.raises((ValueError, TypeError)):
        Calendar.from_json({**state, "grid": state["grid"] | change})


@pytest.mark.parametrize("weeks", [[4, 4, 5] * 12, [4] * 30 + [5] + [4] * 9, [13] * 11 + [14, 13], [52] * 9 + [53]])
def test_retail_periods_are_refused_by_name(weeks):
    with pytest.raises(DataError, match="4-4-5"):
        infer_calendar(pd.Timestamp("2015-01-31") + pd.to_timedelta(7 * np.cumsum(weeks), "D"))


@pytest.mark.parametrize("freq", ["D", "B", "W", "MS"])
@pytest.mark.parametrize("zone", ["UTC", None])
def test_local_days_stored_in_utc_do_not_pass_for_opening_hours(freq, zone):
    with pytest.raises(DataError, match="tz_convert"):
        infer_calendar(pd.date_range("2022-01-01", "2024-01-01", freq=freq, tz="Europe/Berlin").tz_convert(zone))
