"""The numberings of days, against pandas and the holidays package."""

from functools import cache

import holidays
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tsrnn._data.calendar import bin_calendar
from tsrnn._data.panel import Panel
from tsrnn._forecast.effects import calendar as cells
from tsrnn._forecast.effects.calendar import DAY_TYPES, MONTH_TURNS, NUMBERINGS
from tsrnn._forecast.effects.regressors import Design, Influences, Regressor

quick = settings(max_examples=20, deadline=None, derandomize=True, database=None)
starts = st.dates(pd.Timestamp("2018-01-01").date(), pd.Timestamp("2024-03-01").date()).map(pd.Timestamp)
countries = st.sampled_from([None, "US", "DE", "CN", "EG", "AU-VIC"])
DAY = pd.Timedelta(days=1)
EVENTS = pd.DataFrame({"event": "fair", "date": pd.date_range("2017", "2026", freq="97D")})


def design_of(times, country=None, calendar=None):
    calendar = calendar or bin_calendar(times, times.freqstr)
    first, count = calendar.periods(times)[:1], len(times)
    panel = Panel(None, calendar, pd.DataFrame(index=[0]), first, np.array([0, count]), np.zeros(count), *[None] * 3)
    return Design(Influences(country, EVENTS, (), ()), panel)


def table(design, kind, name=""):
    regressor = Regressor(kind, name)
    return design.columns(regressor, np.eye(design.influences.size(regressor)))


@cache
def official(country):
    """The holidays package's calendar, or one of weekends alone."""
    code, _, region = (country or "").partition("-")
    return holidays.country_holidays(code, region or None, range(2016, 2028)) if country else holidays.HolidayBase()


@cache
def working_days(country):
    return pd.DatetimeIndex([day for day in pd.date_range("2017", "2027") if official(country).is_working_day(day)])


def expected_cells(day, country):
    """The cells of one day in each numbering."""
    working = working_days(country)
    of_month = working[(working.year == day.year) & (working.month == day.month)]
    week, of_year, works = (day.day - 1) // 7, day.replace(year=2000).day_of_year - 1, day in of_month
    place = working.searchsorted(day)
    return {
        "day of month": [day.day - 1],
        "day from month end": [day.days_in_month - day.day],
        "working day": [(of_month < day).sum()] * works,
        "working day from month end": [(of_month > day).sum()] * works,
        "day of month or working day before": [*pd.date_range(day, working[place + 1] - DAY).day - 1] * works,
        "day of month or working day after": [*pd.date_range(working[place - 1] + DAY, day).day - 1] * works,
        "nth weekday": [7 * week + day.day_of_week],
        "last weekday": [day.day_of_week] * ((day + 7 * DAY).month != day.month),
        "day of year": [of_year],
        "day of quarter": [31 * ((day.month - 1) % 3) + day.day - 1],
        "day from quarter end": [day.days_in_month - day.day] * (day.month % 3 == 0),
        "weekday of year": [366 * day.day_of_week + of_year],
        "weekend of year": [of_year] * (day.day_of_week in official(country).weekend),
        "place in month": [31 * (day.days_in_month - 28) + day.day - 1],
        "weekday": [day.day_of_week],
    }


@quick
@given(starts, countries)
def test_each_day_has_the_cells_that_pandas_and_the_holidays_package_give_it(start, country):
    days = pd.date_range(start, periods=45)
    design, expected = design_of(days, country), [expected_cells(day, country) for day in days]
    assert {*expected[0], "day type"} == NUMBERINGS.keys()
    for kind in expected[0]:
        counts = [np.bincount(np.array(each[kind], int), minlength=NUMBERINGS[kind].size) for each in expected]
        np.testing.assert_array_equal(table(design, kind), counts, kind)
    np.testing.assert_allclose(table(design, "place in month") @ MONTH_TURNS, (days.day - 1) / days.days_in_month)


@pytest.mark.parametrize(
    ("country", "day", "kind"),
    [
        ("CN", "2024-02-04", "worked weekend"),
        ("DE", "2024-05-10", "bridge day"),
        ("US", "2024-08-31", "long weekend"),
        ("US", "2024-08-30", "eve of a long weekend"),
        ("US", "2024-09-02", None),  # the holiday itself
        ("US", "2024-09-07", None),
    ],
)
def test_days_beside_holidays_have_their_type(country, day, kind):
    found = table(design_of(pd.date_range(day, periods=3), country), "day type")[0]
    assert found.tolist() == [each == kind for each in DAY_TYPES]


@pytest.mark.parametrize(
    ("kind", "day", "name"),
    [
        ("day of month", "2024-03-15", "day 15 of the month"),
        ("day from month end", "2024-02-29", "last day of the month"),
        ("day from month end", "2024-02-28", "day 2 from the end of the month"),
        ("working day", "2024-06-04", "working day 2 of the month"),
        ("working day from month end", "2024-08-30", "last working day of the month"),
        ("nth weekday", "2024-05-14", "second Tuesday of the month"),
        ("last weekday", "2024-05-31", "last Friday of the month"),
        ("day of year", "2023-03-01", "1 March"),
        ("weekday of year", "2024-11-28", "28 November (Thursdays)"),
        ("day of quarter", "2024-05-15", "day 15 of the quarter's second month"),
        ("day from quarter end", "2024-06-30", "last day of the quarter"),
    ],
)
def test_a_cell_is_named_after_its_day(kind, day, name):
    assert NUMBERINGS[kind].name(table(design_of(pd.date_range(day, periods=3)), kind)[0].argmax()) == name


@quick
@given(starts)
def test_a_day_counts_its_distance_from_each_coming_of_a_holiday(start):
    days, dates = pd.date_range(start, periods=300), pd.DatetimeIndex(official("US").get_named("Thanksgiving"))
    distances = (days.to_numpy()[:, None] - dates.to_numpy()) // DAY
    found = table(design_of(days, "US"), "holiday", "Thanksgiving Day")
    offsets = [*range(-cells.REACH, 0), *range(1, cells.REACH + 1)]
    np.testing.assert_array_equal(found[:, : cells.ON_WEEKDAY], (distances[..., None] == offsets).sum(1))
    np.testing.assert_array_equal(found[:, cells.ON_WEEKDAY + 3], (distances == 0).any(1))


@quick
@given(starts, countries.filter(bool))
def test_a_day_off_counts_once_however_many_holidays_fall_on_it(start, country):
    days = pd.date_range(start, periods=370)
    days_off = table(design_of(days, country), "every holiday")[:, cells.DAY_OFF : cells.BY_HOUR].sum(1)
    is_easter = days.isin(pd.date_range("2017", "2027", freq=pd.offsets.Easter())) & (country not in ("CN", "EG"))
    is_checked = (days.day_of_week != 6) | (country != "EG")  # Egypt keeps the Orthodox Easter
    expected = np.array([day in official(country) for day in days]) | is_easter
    np.testing.assert_allclose(days_off[is_checked], expected[is_checked])


KINDS = [*((kind, "") for kind in NUMBERINGS), ("every holiday", ""), ("event", "fair")]


@quick
@given(starts, countries, st.sampled_from(["W-SUN", "W-WED", "MS", "QS"]))
def test_a_long_step_is_the_mean_of_its_days(start, country, freq):
    design = design_of(pd.date_range(start, periods=4, freq=freq), country)
    first, stop = design.panel.calendar.spans(design.steps)
    days = pd.date_range(first[0], stop[-1], inclusive="left")
    daily, steps = design_of(days, country), np.searchsorted(stop, days, "right")
    for kind in KINDS:
        expected = pd.DataFrame(table(daily, *kind)).groupby(steps).mean()
        np.testing.assert_allclose(table(design, *kind), expected, atol=1e-12, err_msg=kind[0])


@settings(quick, max_examples=50)
@given(starts, countries, st.sampled_from(["h", "D", "B", "W-SUN", "MS"]), st.integers(0, 20), st.integers(1, 4))
def test_the_cells_of_a_step_do_not_depend_on_the_range_asked_for(start, country, freq, skipped, count):
    times = pd.date_range(start, periods=24 if freq == "MS" else 90, freq=freq)
    part, whole = slice(skipped, skipped + count), design_of(times, country)
    for kind in [*KINDS, ("step length", "")]:
        alone = table(design_of(times[part], country, whole.panel.calendar), *kind)
        np.testing.assert_allclose(alone, table(whole, *kind)[part], atol=1e-12, err_msg=kind[0])
