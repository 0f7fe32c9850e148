import io

import numpy as np
import pandas as pd
import pytest

from tsrnn import DataError

MONTHS = pd.date_range("2023-07-01", periods=9, freq="MS")
NAMES = MONTHS.strftime("%b %Y")
VALUES = np.arange(27).reshape(3, 9) + 0.5
SKUS = ["001", "002", "003"]
LONG = {"SKU": np.repeat(SKUS, 9).tolist(), "date": list(MONTHS) * 3, "value": VALUES.ravel().tolist()}


def plan(names=NAMES):
    return pd.DataFrame(VALUES, pd.Index(SKUS, name="SKU"), names).reset_index()


@pytest.mark.parametrize(
    "spelling, options",
    [
        ("%b %Y", {}),
        ("%b-%y", {}),
        ("%Y%m", {}),
        ("%d.%m.%Y", {"date_format": "%d.%m.%Y"}),
        ("%m|%y", {"date_format": "%m|%y"}),
    ],
)
def test_periods_across_the_columns_become_rows(read, spelling, options):
    assert read(plan(MONTHS.strftime(spelling)).to_csv(index=False), **options).to_dict("list") == LONG


def test_a_workbook_and_parquet_may_be_wide_too(read):
    plan(MONTHS).to_excel(book := io.BytesIO(), index=False, startrow=2)
    assert read(book.getvalue()).to_dict("list") == LONG
    assert read(plan().to_parquet()).to_dict("list") == LONG


def test_totals_and_months_yet_to_come_are_left_out_and_labels_kept(read):
    sheet = plan().assign(**{"Apr 2024": None, "Total": VALUES.sum(axis=1), "Growth": "5%", "Owner": "Ann"})
    for at, name in ((7, "FY2023"), (7, "2023"), (4, "Q3 2023"), (1, "Region")):
        sheet.insert(at, name, "North" if at == 1 else 99)
    sheet.loc[3] = {"SKU": "Total", **sheet.select_dtypes("number").sum()}
    table = read(f"Plan\n\n{sheet.to_csv(index=False)}Figures in units\n")
    assert table.to_dict("list") == LONG | {"Region": ["North"] * 27, "Owner": ["Ann"] * 27}
    assert table.attrs["notes"][0].endswith("'Q3 2023', '2023', 'FY2023', 'Total', 'Growth'.")


@pytest.mark.parametrize("years", [",2023,,,,,,2024,,", "," + ",".join(MONTHS.strftime("%Y"))])
def test_years_may_stand_above_the_months(read, years):
    assert read(f"{years}\n{plan(MONTHS.strftime('%b')).to_csv(index=False)}").to_dict("list") == LONG


@pytest.mark.parametrize(
    "content, times",
    [
        ("Source,Bank\n\nLand,2019,2020,2021,\nA,1,2,3,\nB,4,5,6,\n", "2019-01 2020-01 2021-01 " * 2),
        ("Year,Jan,Feb,Mar,Annual\n2020,1,2,3,6\n2021,4,5,6,15\n", "2020-01 2020-02 2020-03 2021-01 2021-02 2021-03"),
        ("Year,Q1,Q2,Q3\n2020,1,2,3\n2021,4,5,6\n", "2020-01 2020-04 2020-07 2021-01 2021-04 2021-07"),
        ("Month,2019,2020,2021\nJan,1,2,3\nFeb,4,5,6\n", "2019-01 2020-01 2021-01 2019-02 2020-02 2021-02"),
        (
            "2020-01-31,2020-02-29,2020-03-31,2020-04-30,2020-05-31,2020-06-30\n1,2,3,4,5,6",
            "2020-01 2020-02 2020-03 2020-04 2020-05 2020-06",
        ),
    ],
)
def test_other_layouts_put_each_value_at_its_time(read, content, times):
    table = read(content)
    assert table.select_dtypes("datetime").squeeze().dt.strftime("%Y-%m").tolist() == times.split()
    assert table["value"].tolist() == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(
    "content",
    [
        "date,2021,2022,2023\n2024-01-01,1,2,3\n",
        "date,201001,201002,201003\n20240101,1,2,3\n",
        "person,Q1,Q2,Q3\nAnn,1,2,3\n",
        "item,2001,2050,2003\na,1,2,3\n",
        "a,b,c\n2001,2002,2003\n",
    ],
)
def test_names_that_only_resemble_periods_stay_columns(read, content):
    assert list(read(content)) == content.split()[0].split(",")


def test_time_col_names_the_new_column(read):
    assert list(read(plan().to_csv(index=False), time_col="Month")) == ["SKU", "Month", "value"]


def test_a_mistyped_period_is_reported(read):
    with pytest.raises(DataError, match=r"'Spt 2023'.*column 4"):
        read(plan().to_csv(index=False).replace("Sep", "Spt"))
