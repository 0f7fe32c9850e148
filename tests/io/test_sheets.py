from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

from tsrnn import DataError, read_table
from tsrnn._io.sheets import Sheet, sheet_of, write_sheets

AWKWARD = [
    "=1+1",
    "{=A1}",
    "+44 20",
    "007",
    "1e5",
    "http://a.example",
    "<r>x</r>",
    "<r><t>",
    "a\x01b",
    "_x0041_",
    "北京",
]


def written(table, folder):
    write_sheets({"First": sheet_of(table)}, folder / "out.xlsx")
    return openpyxl.load_workbook(folder / "out.xlsx").active


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.lists(st.text(st.characters(exclude_categories=["Cs", "Cn", "Cc"]), min_size=1), max_size=5))
def test_text_stays_the_same_text(tmp_path_factory, texts):
    folder = tmp_path_factory.mktemp("sheets")
    sheet = written(pd.DataFrame({"=name": AWKWARD + texts}), folder)
    assert {cell.data_type for cell in sheet["A"]} == {"s"} and not any(cell.hyperlink for cell in sheet["A"])
    stored = CalamineWorkbook.from_path(folder / "out.xlsx").get_sheet_by_index(0, load_merged_cells=False).to_python()
    assert stored == [[text] for text in ["=name", *AWKWARD, *texts]]


def test_dates_and_numbers_are_real_and_formatted(tmp_path):
    table = pd.DataFrame(
        {
            "day": pd.to_datetime(["2024-02-29", None]),
            "hour": pd.to_datetime(["2024-02-29 23:00", "2024-03-01 00:00"]),
            "store": [1001, 1002],
            "code": [10**17 + 1, 5],
            "forecast": [12.3456789, np.nan],
            "mean": [1234567.891, 20.5],
            "p_exceed": [0.25, 1.0],
        }
    )
    sheet = written(table, tmp_path)
    assert [(cell.value, cell.number_format) for cell in sheet[2]] == [
        (datetime(2024, 2, 29), "yyyy-mm-dd"),
        (datetime(2024, 2, 29, 23), "yyyy-mm-dd hh:mm"),
        (1001, "0"),
        ("100000000000000001", "@"),
        (12.3456789, "#,##0.0"),
        (1234567.891, "#,##0.0"),
        (0.25, "0.0%"),
    ]
    assert sheet["A3"].value is sheet["E3"].value is None
    assert sheet.freeze_panes == "A2" and sheet.column_dimensions["F"].width > len("1,234,567.9")


@pytest.mark.parametrize(
    "times", [pd.date_range("2024-10-27", periods=4, freq="h", tz="Europe/London"), pd.date_range("1850", periods=2)]
)
def test_times_that_a_sheet_cannot_hold_are_text(times, tmp_path):
    assert [cell.value for cell in written(pd.DataFrame({"time": times}), tmp_path)["A"][1:]] == [*map(str, times)]


def test_a_result_is_read_from_its_first_sheet(tmp_path):
    table = pd.DataFrame({"date": pd.date_range("2024", periods=9), "forecast": 1.5})
    write_sheets({"Forecast": Sheet(table[:1]), "Totals": Sheet(table)}, tmp_path / "out.xlsx")
    assert len(read_table(tmp_path / "out.xlsx")) == 1


def test_a_row_is_as_high_as_its_wrapped_text(tmp_path):
    sheet = written(pd.DataFrame({"Note": ["word " * 40, "short"]}), tmp_path)
    assert sheet["A2"].alignment.wrap_text and sheet.row_dimensions[2].height == 45


def test_too_many_columns_are_refused(tmp_path):
    with pytest.raises(DataError, match="16,384 columns"):
        written(pd.DataFrame(np.zeros((1, 20_000))), tmp_path)
