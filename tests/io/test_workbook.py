import datetime as dt
import io
import re
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from tsrnn import DataError

DAYS = [dt.datetime(2024, 1, day) for day in range(1, 7)]
SAMPLES = Path(__file__).with_name("workbooks")  # written with xlwt and pyxlsbwriter; the dates are bare serials


def workbook(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


def saved(book):
    book.save(content := io.BytesIO())
    return content.getvalue()


def with_sheet(book, name, sales, state="visible"):
    sheet = book.create_sheet(name)
    sheet.sheet_state = state
    for row in (["date", "sales"], *([day, sales] for day in DAYS)):
        sheet.append(row)
    return book


@pytest.mark.parametrize("name", ["1900.xls", "1904.xls", "1900.xlsb", "1904.xlsb"])
def test_binary_workbooks_are_read_in_their_date_system(read, name):
    table = read((SAMPLES / name).read_bytes(), time_col="serial")
    assert table.to_dict("list") == {"serial": DAYS, "shop": ["007"] * 6, "sales": [1.5] * 6}


def test_an_opendocument_sheet_is_read(read):
    frame = pd.DataFrame({"date": DAYS, "shop": "007", "sales": 1.5, "open": True})
    frame.to_excel(content := io.BytesIO(), index=False, engine="odf", startrow=2, startcol=1)
    assert read(content.getvalue()).to_dict("list") == frame.to_dict("list")


@pytest.mark.parametrize("cells", [DAYS, range(43830, 43836), range(20240101, 20240107)])
def test_a_1904_workbook_gives_the_dates_that_it_shows(read, cells):
    book = workbook(["date", "sales"], *([cell, 43830] for cell in cells))
    book.epoch = CALENDAR_MAC_1904
    assert read(saved(book)).to_dict("list") == {"date": DAYS, "sales": [43830] * 6}


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_read_only_by_name(read, state):
    book = saved(with_sheet(workbook(["step", "sales"], [1, 100], [2, 100]), "cache", -1, state))
    assert set(read(book)["sales"]) == {100}
    assert set(read(book, sheet="cache")["sales"]) == {-1}


def test_several_sheets_with_tables_ask_which(read):
    book = saved(with_sheet(with_sheet(workbook(), "North", 1), "South", 2))
    with pytest.raises(DataError, match=r"'North', 'South'.*sheet='North'"):
        read(book)
    assert [read(book, sheet=sheet)["sales"][0] for sheet in ("North", "south", 2)] == [1, 2, 2]
    with pytest.raises(DataError, match="no sheet 'East'"):
        read(book, sheet="East")


def test_merged_labels_cover_their_rows_and_a_merged_amount_counts_once(read):
    rows = [[2023 + at // 3, at % 3 + 1, "AB"[at // 3], 7 + at // 3, 100, at] for at in range(6)]
    book = workbook(["Sales"], ["Year", "Month", "shop", "store id", "budget", "sales"], *rows)
    book.active.merge_cells("A1:F1")
    for column in "ACDE":
        book.active.merge_cells(f"{column}3:{column}5")
        book.active.merge_cells(f"{column}6:{column}8")
    table = read(saved(book))
    assert table["Month"].dt.year.tolist() == [2023] * 3 + [2024] * 3
    assert (table["shop"].tolist(), table["store id"].tolist()) == (list("AAABBB"), [7, 7, 7, 8, 8, 8])
    assert table["budget"].sum() == 200


def with_results(book, result, kind=b""):
    """The workbook with `result` stored for each formula."""
    source, content = zipfile.ZipFile(io.BytesIO(saved(book))), io.BytesIO()
    with zipfile.ZipFile(content, "w") as target:
        for name in source.namelist():
            formulas = rb"(><f>[^<]*</f>)(?:<v ?/>|<v></v>)"
            target.writestr(name, re.sub(formulas, kind + rb"\1" + result, source.read(name)))
    return content.getvalue()


@pytest.mark.parametrize("result", [b"", b"<v/>", b"<v>0</v>"])
def test_formulas_without_stored_values_are_named(read, result):
    book = workbook(["date", "units", "sales"], *([day, 1, "=2*B2"] for day in DAYS))
    with pytest.raises(DataError, match="Cell C2 holds a formula without a stored value, one of 6"):
        read(with_results(book, result))
    assert read(with_results(book, b"<v>2</v>"))["sales"].tolist() == [2] * 6


@pytest.mark.parametrize("result", [b"<v></v>", b"<v/>"])
def test_a_formula_whose_result_is_empty_text_is_a_blank(read, result):
    book = workbook(["date", "sales"], *([day, 1] for day in DAYS[:5]), [DAYS[5], '=IF(1,"")'])
    assert read(with_results(book, result, b' t="str"'))["sales"].count() == 5


def test_a_total_needs_no_stored_value(read):
    book = workbook(["date", "sales"], *([day, 1] for day in DAYS), ["Total", "=SUM(B2:B7)"])
    assert read(saved(book))["sales"].tolist() == [1] * 6


def test_ids_that_the_sheet_has_rounded_are_refused(read):
    with pytest.raises(DataError, match="'id' are so long"):
        read(saved(workbook(["date", "id"], *([day, 10**17 + at] for at, day in enumerate(DAYS)))))


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(st.sampled_from(["1904.xls", "1904.xlsb", "xlsx"]), st.floats(0, 1, exclude_max=True), st.binary(max_size=4))
def test_a_damaged_workbook_gives_a_table_or_a_data_error(read, name, place, junk):
    content = saved(with_sheet(workbook(), "a", "=1")) if name == "xlsx" else (SAMPLES / name).read_bytes()
    at = int(place * len(content))
    try:
        assert not read(content[:at] + junk + content[at + len(junk) :] if junk else content[:at]).empty
    except DataError as error:
        assert str(error).endswith(".")
