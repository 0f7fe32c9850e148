"""Each refusal of an ambiguous file names an option. Here the option is taken from the message and followed."""

import io
import re
import shlex

import pandas as pd
import pytest
from click.testing import CliRunner

from tsrnn._cli import main

DAYS = pd.date_range("2024-01-01", periods=40)
MONTHS = pd.date_range("2023-01-01", periods=12, freq="MS")


def rows(header, row, times=DAYS):
    return "\n".join([header, *map(row.format, times)]).encode()


def two_sheets():
    with pd.ExcelWriter(content := io.BytesIO(), engine="openpyxl") as book:
        for name, sales in {"North East": 5, "South": 6}.items():
            pd.DataFrame({"date": DAYS, "sales": sales}).to_excel(book, sheet_name=name, index=False)
    return content.getvalue()


CASES = {  # the file, then the first date and the value of its forecast once the message's first advice is followed
    "decimal mark": (rows("date;sales", "{:%F};1.234"), "2024-02-10", 1.234),
    "decimal mark of prices": (rows("date,sales", "{:%F},1.200 €"), "2024-02-10", 1.2),
    "day and month": (rows("date,sales", "{:%d/%m/%Y},5", MONTHS), "2024-01-01", 5),
    "day and month, dotted": (rows("date,sales", "{:%d.%m.%Y},5", MONTHS), "2024-01-01", 5),
    "day and month, short year": (rows("date,sales", "{:%d-%m-%y},5", MONTHS), "2024-01-01", 5),
    "day and month, with a time": (rows("date,sales", "{:%d/%m/%Y} 00:00,5", MONTHS), "2024-01-01", 5),
    "dates as short numbers": (
        rows("period,sales", "{:%y%m%d},5", pd.date_range("2024", periods=400)),
        "2025-02-04",
        5,
    ),
    "sheet": (two_sheets(), "2024-02-10", 5),
    "encoding": (rows("date,sales,shop", "{:%F},5,a" + "\0" * 9), "2024-02-10", 5),
    "time column": (rows("ordered,sent,sales", "{0:%F},2025-{0:%m-%d},5"), "2024-02-10", 5),
    "target": (rows("date,net sales,units", "{:%F},5,6"), "2024-02-10", 5),
    "id": (rows("date,shop,sales", "{0:%F},a,5\n{0:%F},b,5"), "2024-02-10", 5),
    "id of a wide table": (b"item,2020,2021,2022,2023\na,5,5,5,5\nb,5,5,5,5", "2024-01-01", 5),
}


@pytest.mark.parametrize("case", CASES)
def test_the_remedy_works_when_followed(tmp_path, case):
    content, first, value = CASES[case]
    (path := tmp_path / "sales").write_bytes(content)
    line = ["forecast", str(path), "--horizon", "1", "--max-steps", "0"]
    refusal = CliRunner().invoke(main, line)
    said = re.sub(r"('%[^']*').*(--date-format)", r"\2 \1", refusal.stderr)  # it gives the formats before their option
    advice = re.search(r"--[a-z-]+ (?:'[^']*'|\.|\S*[^\s.,])", said)
    assert refusal.exit_code == 1 and advice, refusal.output
    result = CliRunner().invoke(main, line + shlex.split(advice[0]))
    assert result.exit_code == 0, result.output
    row = pd.read_csv(io.StringIO(result.stdout)).iloc[0]
    assert first in row.tolist() and row["forecast"] == pytest.approx(value, rel=0.01)
