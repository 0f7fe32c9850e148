import datetime as dt

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tsrnn import DataError
from tsrnn._data.dates import looks_like_dates, parse_dates

quick = settings(derandomize=True, deadline=None, max_examples=150, database=None)


def parsed(values, date_format=None):
    return parse_dates(pd.Series(values, name="when"), date_format).tolist()


@pytest.mark.parametrize(
    "expected, spellings",
    [
        ("2024-01-31", ["2024-01-31", " 2024/1/31 ", "2024.01.31", "31.01.2024", "31/01/2024", "1/31/2024", "1/31/24"]),
        ("2024-01-31", ["31 Jan 2024", "31-JAN-24", "January 31st, 2024", "Wed, 31 Jan 2024", "31. Januar 2024"]),
        ("2024-01-05", ["2024年1月5日", "\uff12\uff10\uff12\uff14-01-05", "2024-W01-5", dt.date(2024, 1, 5)]),
        ("2024-03-01", ["Mar 2024", "March 2024", "Mar-24", "2024-03", "03/2024", "2024M03", "2024年3月", "März 2024"]),
        ("1949-03-01", ["Mar-49"]),
        ("2024-04-01", ["2024 Q2", "2024Q2", "Q2 2024", "2024-q2", "2Q24", "2024年第2季度", pd.Period("2024Q2")]),
        ("2024-02-05", ["2024-W06", "2024W06", "KW 6/2024"]),
        ("2019-12-30", ["2020-W01"]),
        ("2024-01-31 13:05", ["2024-01-31T13:05", "31.01.2024 13:05:00", "1/31/2024 1:05 PM", "2024年1月31日13:05"]),
        ("2024-01-31 00:30", ["1/31/2024 12:30 am"]),
        ("2024-01-31 12:00Z", ["2024-01-31T12:00:00Z", "2024-01-31 17:30+05:30", "2024-01-31T07:00:00.000-0500"]),
    ],
)
def test_each_spelling_gives_its_date(expected, spellings):
    for spelling in spellings:
        assert looks_like_dates(pd.Series([spelling])), spelling
        assert parsed([spelling]) == [pd.Timestamp(expected)], spelling


@pytest.mark.parametrize(
    "number, expected",
    [
        (2024, "2024-01-01"),
        (202403, "2024-03-01"),
        (20240131.0, "2024-01-31"),
        (45322, "2024-01-31"),
        ("45322,5", "2024-01-31 12:00"),
        (45322.0416666667, "2024-01-31 01:00"),
        (1706659200, "2024-01-31"),
        (1706659200000, "2024-01-31"),
    ],
)
def test_numbers_are_read_by_their_size_but_never_look_like_dates(number, expected):
    assert parsed([number]) == [pd.Timestamp(expected)]
    assert not looks_like_dates(pd.Series([number]))


@pytest.mark.parametrize("dtype", [object, "string", "string[pyarrow]", "category"])
def test_blanks_index_and_name_survive(dtype):
    column = pd.Series(["2024-01-02", None, "2024-01-01", " "], index=[9, 7, 7, 1], name="when", dtype=dtype)
    expected = pd.Series(["2024-01-02", None, "2024-01-01", None], column.index, "datetime64[us]", "when")
    pd.testing.assert_series_equal(parse_dates(column), expected)
    pd.testing.assert_series_equal(parse_dates(column.iloc[:3]), expected.iloc[:3])


@pytest.mark.parametrize("spelling", ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%y/%m/%d"])
def test_the_order_that_gives_a_regular_calendar_wins(spelling):
    months = pd.date_range("2009-01-01", periods=30, freq="MS").delete(7)
    assert parsed(months.strftime(spelling)) == months.tolist()


def test_two_regular_readings_ask_for_the_format():
    one_year = pd.date_range("2024-01-01", periods=12, freq="MS")
    with pytest.raises(DataError, match=r"'when' is ambiguous.*--date-format"):
        parsed(one_year.strftime("%d/%m/%Y"))
    assert parsed(one_year.strftime("%d/%m/%Y"), "%d/%m/%Y") == one_year.tolist()


@pytest.mark.parametrize(
    "values, message",
    [
        (["2024-02-28", "2024-02-30"], r"'2024-02-30' in column 'when' \(row 1\)"),
        (["2024-02-28", "soon"], "'soon'"),
        (["2024-02-28", "0224-03-01"], "'0224-03-01'"),
        (["13/01/2024", "14/01/2024", "01/15/2024"], "'01/15/2024'"),
        (["Jan-01", "Jan-02", "Jan-03"], "without a year"),
        (["2024-01-01 10:00Z", "2024-01-01 11:00"], "with and without a time zone"),
        ([dt.datetime(2024, 12, 1), "13/01/2024"], "swapped day and month"),
        ([1, 2, 3], "is not a date"),
    ],
)
def test_what_cannot_be_read_is_named(values, message):
    with pytest.raises(DataError, match=message):
        parsed(values)


def test_a_format_is_obeyed_or_refused():
    assert parsed(["2024-01-02"], "%d/%m/%Y") == [pd.Timestamp("2024-01-02")]
    with pytest.raises(DataError, match="does not match the date format"):
        parsed(["13/01/2024"], "%m/%d/%Y")
    with pytest.raises(DataError, match="no % codes"):
        parsed(["13/01/2024"], "dd/mm/yyyy")


def test_offsets_that_follow_the_clocks_keep_days_local_and_hours_exact():
    days, hours = (pd.date_range("2023-10-28", periods=50, freq=freq, tz="Europe/Berlin") for freq in "Dh")
    assert parsed([day.isoformat() for day in days]) == days.tz_localize(None).tolist()
    assert parsed([hour.isoformat() for hour in hours]) == hours.tolist()


@quick
@given(
    st.dates(dt.date(1990, 1, 1), dt.date(2025, 1, 1)),
    st.integers(1, 60),
    st.sampled_from(["D", "B", "7D", "MS", "ME", "QS", "6h"]),
    st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m-%d-%y", "%y/%m/%d", "%d %b %Y", "%Y/%m/%d"]),
)
def test_a_regular_calendar_is_read_rightly_or_refused(start, periods, freq, spelling):
    times = pd.date_range(start, periods=periods, freq=freq)
    try:
        assert parsed(times.strftime(spelling + " %H:%M")) == times.tolist()
    except DataError as error:
        assert "ambiguous" in str(error) and "%b" not in spelling and not spelling.startswith("%Y")


@quick
@given(st.lists(st.text("0123456789-/.: TZ+WQ年月janpm", max_size=22) | st.floats() | st.integers() | st.none()))
def test_any_column_gives_dates_or_a_data_error(values):
    try:
        assert parse_dates(pd.Series(values, dtype=object)).dtype.kind == "M"
    except DataError as error:
        assert "olumn" in str(error)


@pytest.mark.parametrize(
    "text, expected",
    [
        ("2024-060", "2024-02-29"),
        ("2024366", "2024-12-31"),
        ("2023-D5", "2023-01-05"),
        ("31/01/2024 18.05.07", "2024-01-31 18:05:07"),
        ("31.01.2024 8.05", "2024-01-31 08:05"),
        ("31.01.2024, 18.05 Uhr", "2024-01-31 18:05"),
        ("2024-01-31T18.05.07.5", "2024-01-31 18:05:07.5"),
        ("31/01/2024 18h05", "2024-01-31 18:05"),
        ("31. 01.2024", "2024-01-31"),
        ("Wednesday, 31.01.2024", "2024-01-31"),
    ],
)
def test_days_of_the_year_and_dotted_times_are_read(text, expected):
    assert parsed([text]) == [pd.Timestamp(expected)]


@pytest.mark.parametrize(
    "value, date_format, expected",
    [
        ("1-02", "%y-%m", "2001-02-01"),
        (10124, "%d%m%y", "2024-01-01"),
        (1122024, "%d%m%Y", "2024-12-01"),
        ("01/02/60", "%d/%m/%y", "1960-02-01"),
        ("01/02/2024 13:05", "%m/%d/%Y", "2024-01-02 13:05"),
        ("13.05 01/02/2024", "%H.%M %d/%m/%Y", "2024-02-01 13:05"),
        ("24 März 03", "%y %b %d", "2024-03-03"),
        ("2020-01", "%Y-%V", "2019-12-30"),
        ("2023-01", "%Y-%W", "2023-01-02"),
        ("2024-03-02", "%Y-%d-%m", "2024-02-03"),
        (2024060, "%Y%j", "2024-02-29"),
    ],
)
def test_a_given_format_decides(value, date_format, expected):
    assert parsed([value], date_format) == [pd.Timestamp(expected)]


@pytest.mark.parametrize(
    "form", [pd.Series, lambda times: pd.Series(times.astype(str)), lambda times: pd.Series(times, dtype=object)]
)
def test_drift_in_added_up_hours_is_rounded_away_but_real_fractions_are_not(form):
    hours = pd.date_range("2024", periods=500, freq="h")
    drift = pd.to_timedelta(range(1, 501), "us") * 9
    assert parse_dates(form(hours - drift)).tolist() == hours.tolist()
    for exact in (hours + pd.Timedelta(20, "ms"), hours[0] + drift, hours[0] + 1000 * drift):
        assert parse_dates(form(exact)).tolist() == exact.tolist()
