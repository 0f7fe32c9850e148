import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from tsrnn import DataError, read_table
from tsrnn._cli import main

MONTHS = pd.date_range("2021-01-01", periods=30, freq="MS")
WEEKS = pd.date_range("2020-11-02", periods=30, freq="W-MON")
DAYS = pd.date_range("2023-12-20", periods=30)
QUARTERS = pd.date_range("2015-01-01", periods=30, freq="QS")
HOURS = pd.date_range("2024-02-28", periods=60, freq="h")
WRITERS = {"csv": "to_csv", "xlsx": "to_excel", "parquet": "to_parquet"}


def saved(frame, folder, kind="csv"):
    path = folder / f"table.{kind}"
    getattr(frame, WRITERS[kind])(path, index=False)
    return path


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize(
    "times, name, parts",
    [
        (MONTHS, "Month", {"Year": MONTHS.year, "Month": MONTHS.month}),
        (MONTHS, "month", {"month": MONTHS.month_name(), "year": MONTHS.year}),
        (MONTHS, "Monat", {"Jahr": MONTHS.year, "Monat": MONTHS.strftime("%m")}),
        (MONTHS, "月", {"年": [f"{day.year}年" for day in MONTHS], "月": [f"{day.month}月" for day in MONTHS]}),
        (QUARTERS, "Qtr", {"Year": QUARTERS.year, "Qtr": QUARTERS.quarter}),
        (QUARTERS, "Quarter", {"Year": QUARTERS.year, "Quarter": [f"Q{day.quarter}" for day in QUARTERS]}),
        (WEEKS, "Week No", {"Year": WEEKS.strftime("%G"), "Week No": WEEKS.strftime("%V")}),
        (DAYS, "day", {"year": DAYS.year, "month": DAYS.month, "day": DAYS.day}),
        (DAYS, "DOY", {"YEAR": DAYS.year, "DOY": DAYS.day_of_year}),
        (DAYS, "DY", {"YEAR": DAYS.year, "MO": DAYS.month, "DY": DAYS.day}),
        (HOURS, "Date Time", {"Date": HOURS.date, "Time": HOURS.time}),
        (HOURS, "Date Time", {"Date": HOURS.date, "Time": HOURS.strftime("%H.%M.%S")}),
        (HOURS, "Date Time", {"Date": HOURS.strftime("%d.%m.%Y"), "Time": HOURS.strftime("%I:%M %p")}),
        (HOURS, "date hour", {"date": HOURS.date, "hour": HOURS.hour}),
        (HOURS, "day hour", {"year": HOURS.year, "month": HOURS.month, "day": HOURS.day, "hour": HOURS.hour}),
    ],
)
def test_parts_of_a_date_become_one_column(tmp_path, kind, times, name, parts):
    frame = pd.DataFrame({**parts, "sales": np.arange(len(times)) + 0.5})[::-1]
    table = read_table(saved(frame, tmp_path, kind))
    assert table.to_dict("list") == {name: list(times[::-1]), "sales": list(frame["sales"])}


@pytest.mark.parametrize(
    "columns, options",
    [
        ({"date": MONTHS, "year": MONTHS.year, "month": MONTHS.month}, {}),
        ({"year": MONTHS.year, "month": MONTHS.month}, {"time_col": "year", "id_col": "month"}),
        ({"date": HOURS.date, "hour": HOURS.hour}, {"time_col": "date"}),
        ({"date": DAYS, "time": np.arange(30) + 0.5}, {}),
    ],
)
def test_parts_stay_apart_beside_whole_dates_or_in_another_role(tmp_path, columns, options):
    assert list(read_table(saved(pd.DataFrame(columns), tmp_path), **options)) == list(columns)


@pytest.mark.parametrize(
    "times, spelling",
    [
        (MONTHS, "{0.year};{0:%B}"),
        (MONTHS, "{0.year};{0.month}"),
        (QUARTERS, "{0.year};Q{0.quarter}"),
        (WEEKS, "{0:%G;%V}"),
        (DAYS, "{0.year};{0.month};{0.day}"),
    ],
)
def test_parts_without_names_are_known_by_their_cells(read, times, spelling):
    rows = "".join(f"{spelling.format(time)};64.5;+1.5\n" for time in times)
    table = read("Prices\n" + ";" * spelling.count(";") + f";Index;Change\n{rows}_____\nSource: the office")
    assert table.iloc[:, 0].tolist() == list(times) and list(table)[1:] == ["Index", "Change"]


def test_weeks_counted_within_a_month_are_not_weeks_of_the_year(tmp_path):
    frame = pd.DataFrame({"year": WEEKS.year, "month": WEEKS.month, "week": (WEEKS.day + 6) // 7})
    assert list(read_table(saved(frame, tmp_path))["month"]) == [day.replace(day=1) for day in WEEKS]


def test_a_fiscal_year_beside_calendar_months_is_refused(tmp_path):
    frame = pd.DataFrame({"Year": MONTHS.year - (MONTHS.month < 4), "Month": MONTHS.month_name(), "sales": 1})
    with pytest.raises(DataError, match="fiscal year"):
        read_table(saved(frame, tmp_path))


def test_a_row_without_its_time_of_day_is_named(tmp_path):
    frame = pd.DataFrame({"date": HOURS.date, "time": HOURS.strftime("%H:%M").where(HOURS[5] != HOURS), "sales": 1})
    with pytest.raises(DataError, match="no time of day in row 7"):
        read_table(saved(frame, tmp_path))


@pytest.mark.parametrize(
    "parts, following",
    [
        ({"Year": MONTHS.year, "Month": MONTHS.month}, "2023-07-01"),
        ({"Date": HOURS.date, "Time": HOURS.time}, "2024-03-01 12:00:00"),
    ],
)
def test_the_nightly_job_joins_one_new_row_as_the_fit_did(tmp_path, parts, following):
    frame, model = pd.DataFrame({**parts, "sales": 5.5}), str(tmp_path / "model.tsrnn")
    CliRunner().invoke(main, ["fit", str(saved(frame[:-1], tmp_path)), "--max-steps", "0", "--out", model])
    result = CliRunner().invoke(main, ["predict", model, str(saved(frame[-1:], tmp_path))])
    assert result.output.splitlines()[1].startswith(f"{following},")


def stores(names):
    rng = np.random.default_rng(0)
    weather = {"date": DAYS, "degrees": rng.integers(1, 30, 30)}
    return pd.concat(pd.DataFrame({**weather, "store": name, "sales": rng.integers(1, 99, 30)}) for name in names)


def test_totals_that_add_up_each_date_are_left_out(tmp_path):
    frame = stores("abcd")
    groups = {"North total": frame[:60], "South total": frame[60:], "Total": frame}
    totals = [rows.groupby("date", as_index=False)["sales"].sum().assign(store=name) for name, rows in groups.items()]
    expected = read_table(saved(frame, tmp_path))
    pd.testing.assert_frame_equal(read_table(saved(pd.concat([frame, *totals]), tmp_path)), expected)


@pytest.mark.parametrize("names", [["Total", "Esso", "Shell"], ["Total A", "Total B", "Esso", "Shell"]])
def test_a_store_that_is_only_called_total_stays(tmp_path, names):
    assert len(read_table(saved(stores(names), tmp_path))) == 30 * len(names)
