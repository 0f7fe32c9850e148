import subprocess
import sys

import pandas as pd
import polars as pl
import pytest

from tsrnn import DataError
from tsrnn._data.events import read_events
from tsrnn._data.holidays import public_holidays, working_weekends


def dates_of(frame, event):
    return frame.loc[frame["event"] == event, "date"].dt.strftime("%Y-%m-%d").tolist()


def test_a_moving_holiday_keeps_its_name():
    assert dates_of(public_holidays("US", 2022, 2024), "Labor Day") == ["2022-09-05", "2023-09-04", "2024-09-02"]


def test_a_day_in_lieu_does_not_move_the_feast():
    found = public_holidays("US", 2022, 2022)
    assert dates_of(found, "Christmas Day") == ["2022-12-25"]
    assert dates_of(found, "Christmas Day (observed)") == ["2022-12-26"]


@pytest.mark.parametrize(
    ("country", "expected"),
    [("US", ["2024-03-31"]), ("GB", ["2024-03-31"]), ("AU-VIC", ["2024-03-31"]), ("GR", ["2024-05-05"]),
     ("RU", ["2024-05-05"]), ("CN", []), ("SA", [])],
)  # fmt: skip
def test_easter_sunday_follows_the_local_rite(country, expected):
    assert dates_of(public_holidays(country, 2024, 2024), "Easter Sunday") == expected


def test_spring_festival_and_its_swapped_days():
    found = public_holidays("CN", 2023, 2024)
    assert {"2023-01-22", "2024-02-10"} <= set(
        found[found["event"].str.contains("Spring Festival")]["date"].astype(str)
    )
    assert "2024-02-15" in dates_of(found, "Day off")
    worked = working_weekends("CN", 2024, 2024)
    assert {"2024-02-04", "2024-02-18"} <= set(worked.astype(str))
    assert set(worked.year) == {2024}
    assert working_weekends("US", 2024, 2024).empty


@pytest.mark.parametrize("country", ["CN", "RU", "TR", "ID", "AE", "MY", "VN", "HU"])
def test_names_hold_no_dates_or_estimates(country):
    assert not public_holidays(country, 2018, 2034)["event"].str.contains(r"\d\d/\d\d|estimated").any()


@pytest.mark.parametrize("spelling", ["AU-VIC", "au-vic", " Au_Vic ", "AUS-VIC", "Australia-Victoria"])
def test_a_subdivision_adds_its_own_holidays(spelling):
    assert dates_of(public_holidays(spelling, 2023, 2023), "Melbourne Cup Day") == ["2023-11-07"]
    assert dates_of(public_holidays("AU", 2023, 2023), "Melbourne Cup Day") == []


def test_names_are_english_in_any_locale(monkeypatch):
    monkeypatch.setenv("LANGUAGE", "th")
    code = "from tsrnn._data.holidays import *\nfor c in 'DE', 'US': print(*public_holidays(c, 2024, 2024).event)"
    names = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "German Unity Day" in names
    assert "Thanksgiving" in names


def test_years_without_known_holidays_give_none():
    assert public_holidays("US", 1200, 1300).empty
    assert public_holidays("US", 2099, 200_000)["date"].dt.year.max() == 2100


@pytest.mark.parametrize(
    ("country", "hint"), [("XX", "ISO code"), ("Germny", "'DE'"), ("AU-XYZ", "VIC"), (["US"], "one code")]
)
def test_an_unknown_country_says_what_would_do(country, hint):
    with pytest.raises(DataError, match=hint):
        public_holidays(country, 2024, 2024)


def test_events_are_tidied_and_the_callers_frame_is_left_alone():
    given = pd.DataFrame(
        {"Event ": ["sale ", "fair", "sale", None],
         "DATE": ["2024-11-11 09:30", "2024-05-01 00:00", "2024-11-11 10:00", None],
         "store": ["", "b", None, None], "note": "unused"}
    )  # fmt: skip
    before = given.copy()
    found = read_events(given, ("store", "product"))
    assert list(found.columns) == ["event", "date", "store"]
    assert found["event"].tolist() == ["fair", "sale"]
    assert found["date"].tolist() == [pd.Timestamp("2024-05-01"), pd.Timestamp("2024-11-11")]
    assert found["store"].isna().tolist() == [False, True]
    pd.testing.assert_frame_equal(given, before)


def test_an_event_keeps_its_local_day():
    given = pd.DataFrame({"event": ["sale"]}, pd.DatetimeIndex(["2024-11-11 01:00"], tz="Asia/Shanghai", name="date"))
    assert read_events(given)["date"].tolist() == [pd.Timestamp("2024-11-11")]


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("rows", [0, 1])
def test_events_come_from_pandas_or_polars_and_may_be_none(library, rows):
    found = read_events(library.DataFrame({"event": ["sale"], "date": ["2024-11-11"]}).head(rows))
    assert dates_of(found, "sale") == ["2024-11-11"][:rows]


@pytest.mark.parametrize(
    ("events", "message"),
    [
        (["2024-11-11"], "must be a frame"),
        (pd.DataFrame({"holiday": ["a"], "ds": ["2024-11-11"]}), "one column 'event'.*'holiday', 'ds'"),
        (pd.DataFrame({"event": ["a", "b"], "date": ["2024-11-11", None]}), "Row 1 of events has a blank 'date'"),
        (pd.DataFrame({"event": [" "], "date": ["2024-11-11"]}), "Row 0 of events has a blank 'event'"),
        (pd.DataFrame({"event": ["a"], "date": ["soon"]}), "soon"),
    ],
)
def test_bad_events_are_refused_with_the_place(events, message):
    with pytest.raises(DataError, match=message):
        read_events(events)
