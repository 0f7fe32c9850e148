import csv
import datetime as dt
import gzip
import io
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tsrnn import DataError, datasets

EXAMPLES = {
    "bikes": datasets.load_bike_rentals(),
    "shop": datasets.load_online_retail(),
    "states": datasets.load_aus_retail().iloc[:1500],
}
GERMAN = str.maketrans(",.", ".,")
FULL_WIDTH = {code: code + 0xFEE0 for code in b"0123456789.-"}
TOO_FEW_LETTERS = pytest.mark.xfail(reason="chardet takes it for Windows-1251", strict=False)
quick = settings(derandomize=True, deadline=None, max_examples=150, database=None)


def rows_of(frame, number=str, date=lambda day: f"{day:%Y-%m-%d}", name=str, above=(), below=(), total=None):
    spell = [{"M": date, "O": str}.get(dtype.kind, number) for dtype in frame.dtypes]
    rows = [[how(cell) for how, cell in zip(spell, row, strict=True)] for row in frame.itertuples(index=False)]
    if total is not None:
        sums = [number(round(frame[c].sum().item(), 3)) if frame[c].dtype.kind in "if" else "" for c in frame]
        rows.append([total, *sums[1:]])
    return [*above, [name(column) for column in frame], *rows, *below]


def as_csv(frame, sep=",", encoding="utf-8", end="\n", first="", quoting=csv.QUOTE_MINIMAL, **spelling):
    text = io.StringIO()
    csv.writer(text, delimiter=sep, lineterminator=end, quoting=quoting).writerows(rows_of(frame, **spelling))
    return (first + text.getvalue()).encode(encoding)


def as_workbook(**sheets):
    content, book = io.BytesIO(), openpyxl.Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


def assert_same(got, expected):
    times = {name: "datetime64[us]" for name, dtype in expected.dtypes.items() if dtype.kind == "M"}
    pd.testing.assert_frame_equal(got.astype(times), expected.astype(times), check_exact=True)


WAYS = {
    "clean": {},
    "tabs in UTF-16": {"sep": "\t", "encoding": "utf-16", "end": "\r\n"},
    "UTF-16 without a mark": {"encoding": "utf-16-le"},
    "byte order mark": {"encoding": "utf-8-sig", "quoting": csv.QUOTE_ALL},
    "old Mac": {"end": "\r", "above": [["Sales"], []]},
    "decimal commas": {"sep": ";", "number": lambda x: str(x).replace(".", ",")},
    "quoted decimal commas": {"number": lambda x: str(x).replace(".", ",")},
    "thousands commas": {"number": "{:,}".format},
    "thousands points": {"sep": ";", "number": lambda x: f"{x:,}".translate(GERMAN)},
    "thousands spaces": {"sep": ";", "number": lambda x: f"{x:_}".translate(GERMAN).replace("_", "\u202f")},
    "pounds": {"number": "£{:,}".format, "encoding": "cp1252"},
    "euros": {"sep": ";", "number": lambda x: f"{x:,} €".translate(GERMAN), "encoding": "cp1252"},
    "full-width digits": {"number": lambda x: str(x).translate(FULL_WIDTH)},
    "sep line": {"sep": ";", "first": "sep=;\n"},
    "title": {"above": [["Sales, by day"], ["Exported", "2024-05-01"], []], "below": [[], ["Source: our till"]]},
    "totals": {"total": "Grand Total", "below": [[""] * 4, []]},
    "bare totals": {"total": ""},
    "Chinese": {"date": lambda d: f"{d.year}年{d.month}月{d.day}日", "encoding": "gbk", "total": "合计"},
    "spaces in names": {"name": " {}\u00a0".format},
    "day first": {"date": "{:%d.%m.%Y}".format},
    "month first": {"date": lambda d: f"{d.month}/{d.day}/{d:%y}"},
    "serial numbers": {"date": lambda d: (d - pd.Timestamp("1899-12-30")).days, "total": "Total"},
}


@pytest.mark.parametrize("example", EXAMPLES)
@pytest.mark.parametrize("way", WAYS)
def test_an_example_saved_another_way_gives_the_clean_table(read, request, example, way):
    if (way, example) in {("pounds", "bikes"), ("pounds", "shop"), ("euros", "bikes")}:
        request.applymarker(TOO_FEW_LETTERS)
    assert_same(read(as_csv(EXAMPLES[example], **WAYS[way])), EXAMPLES[example])


@pytest.mark.parametrize("example", EXAMPLES)
def test_excel_parquet_and_gzip_give_the_clean_table(read, example):
    frame = EXAMPLES[example].iloc[:300]
    rows = rows_of(frame, number=lambda x: x, date=lambda day: day, above=[["Sales"], []], total="Total")
    assert_same(read(as_workbook(notes=[["Made by", "Ann"]], data=[["", *row] for row in rows])), frame)
    assert_same(read(frame.set_index(frame.columns[0]).to_parquet()), frame)
    assert_same(read(gzip.compress(as_csv(frame))), frame)


@pytest.mark.parametrize(
    "spelling", ["{:%b %Y}", "{:%b-%y}", "{:%Y-%m}", "{:%m/%Y}", "{:%Y%m}", "{0.year}年{0.month}月"]
)
def test_months_written_without_a_day_give_the_clean_table(read, spelling):
    assert_same(read(as_csv(EXAMPLES["states"], date=spelling.format)), EXAMPLES["states"])


@pytest.mark.parametrize(
    "day", ["1 Mrz 2024", "1 марта 2024", "март 2024", "1 marca 2024", "Mart 2024", "1. mars 2024"]
)
def test_month_names_may_be_in_other_languages(read, day):
    assert read(f"when;n\n{day};1\n")["when"].tolist() == [pd.Timestamp("2024-03-01")]


def column_of(read, cells, sep=",", name="value", **options):
    frame = pd.DataFrame({"date": pd.date_range("2024-01-01", periods=len(cells)), name: cells})
    return read(as_csv(frame, sep), **options)[name].tolist()


@pytest.mark.parametrize(
    "cells, expected",
    [
        (["(1,234.50)", "12-", "\u22123", "-$4", "$-5", "$ (6)", "$ -"], [-1234.5, -12, -3, -4, -5, -6, 0]),
        (["1,23,456.5", "1'234.5", ".5", "1e3"], [123456.5, 1234.5, 0.5, 1000]),
        (["12.5%", "0"], [0.125, 0]),
        (["1", "#DIV/0!", "#N/A", "n/a", "NA", "-", ""], [1, *[np.nan] * 6]),
        (["985", "1.349", "1.600"], [985, 1349, 1600]),
        (["985", "1.349", "1.6"], [985, 1.349, 1.6]),
        (["1,234", "5,678"], [1234, 5678]),
        ([" 1,200 ", " -   ", "-"], [1200, 0, np.nan]),
        (["1.5", ":", "..", "...", "\u2026", ".", "x", "/", "[c]", "n.d."], [1.5, *[np.nan] * 9]),
        (["985"] * 1500 + ["1.000"], [985] * 1500 + [1000]),
        (["TRUE", "false", ""], [1, 0, np.nan]),
    ],
)
def test_numbers_are_read_as_their_writer_meant(read, cells, expected):
    np.testing.assert_array_equal(column_of(read, cells), expected)


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "12", "7"],
        ["NA", "EU", "None"],
        ["NA", "NA"],
        ["85123", "85124", "85123A"],
        ["500 g", "1 kg"],
        ["$5", "€5"],
        ["90071992547409931", "90071992547409932"],
        ["ab", "AB"],
        ["12"] * 1500 + ["012"],
        ["12"] * 1500 + ["0x12"],
        ["12"] * 1500 + ["100000000000000001"],
        ["x", "x"],
    ],
)
def test_labels_stay_as_typed(read, cells):
    assert column_of(read, cells) == cells


@pytest.mark.parametrize(
    "cells",
    [
        ["1.1", "1.10"],
        ["1", "2", "NA"],
        ["1E3", "2E3"],
        ["1-2-2013", "13-2-2013"],
        ["True", "TRUE"],
        ["100000000000000001.0", "100000000000000002.0"],
        ["1234567890.12345678", "1234567890.12345679"],
    ],
)
def test_ids_stay_as_typed_even_if_they_spell_numbers_or_dates(read, cells):
    assert column_of(read, cells, name="product_id") == cells
    assert column_of(read, cells, name="Product", id_col="product") == cells


def test_an_id_guarded_for_a_spreadsheet_loses_its_guard(read):
    assert read('date,shop\n2024-01-01,="007"\n')["shop"].tolist() == ["007"]


@pytest.mark.parametrize(
    "content, expected",
    [
        ("week,n\n202401,1\n202402,2\n", ["2024-01-01", "2024-01-08"]),
        ("Week,n\n2024-12,1\n2024-13,2\n", ["2024-03-18", "2024-03-25"]),
        ("month,n\n202401,1\n202402,2\n", ["2024-01-01", "2024-02-01"]),
        ("month,n\n2024.09,1\n2024.10,2\n", ["2024-09-01", "2024-10-01"]),
        ("year,n\n2023,1\n2024,2\nTotal,3\nAverage,1.5\n\n* provisional\n", ["2023-01-01", "2024-01-01"]),
        ("year,month,n\n2024,1,1\n2024,2,2\n", ["2024-01-01", "2024-02-01"]),
        ("time,n\n1000,1\n1001,2\n", ["1000", "1001"]),
        ("sales,n\n45000,1\n45001,2\n", ["45000", "45001"]),
    ],
)
def test_a_column_s_name_says_whether_its_numbers_are_dates(read, content, expected):
    assert read(content).iloc[:, 0].astype(str).tolist() == expected


def test_a_space_may_follow_each_separator(read):
    table = read('date, shop, n\n2024-01-01, "a, b", 1\n2024-01-02, "c", 2\n')
    assert table[["shop", "n"]].to_numpy().tolist() == [["a, b", 1], ["c", 2]]


def test_rows_may_lack_their_last_cells_or_have_empty_ones_to_spare(read):
    table = read("date,n,m\n" + "2024-01-01,1,2\n" * 1200 + "2024-01-02,3\n   \n2024-01-03,4,5,,\n2024-01-04,6,7\0")
    assert table[-3:].fillna(-1).to_numpy()[:, 1:].tolist() == [[3, -1], [4, 5], [6, 7]]


def test_a_rare_typo_joins_the_usual_spelling_with_a_note(read):
    shops = ["café"] * 30 + ["Café", " cafe\u0301", "café."]
    table = read(as_csv(pd.DataFrame({"date": pd.date_range("2024", periods=33), "shop": shops})))
    assert table["shop"].tolist() == ["café"] * 33
    assert table.attrs["notes"] == [f"In column 'shop', the rare {typo!r} was read as 'café'." for typo in shops[30::2]]


@pytest.mark.parametrize("options", [{}, {"id_col": "shop"}])
@pytest.mark.parametrize("others, days", [(["DELTA"], [5]), (["Delta."], [5]), (["DELTA", "delta"], [70, 70])])
def test_spellings_that_share_a_date_are_different_ids(read, options, others, days):
    dates = pd.Timestamp("2024") + pd.to_timedelta([*range(60), *days], "D")
    table = read(as_csv(pd.DataFrame({"date": dates, "shop": ["Delta"] * 60 + others, "n": 1})), **options)
    assert table["shop"].nunique() == 2 and not table.duplicated().any()
    assert "stays apart" in table.attrs["notes"][-1]


def test_a_typo_in_a_covariate_joins_though_other_series_share_its_date(read):
    rows = [f"2024-01-{day:02},{shop},mist\n" for day in range(1, 20) for shop in "ab"]
    table = read("".join(["date,shop,sky\n", *rows, "2024-01-01,c,Mist\n"]), id_col="shop")
    assert set(table["sky"]) == {"mist"}


@pytest.mark.parametrize("name, digits", [("id", "{}"), ("account", "{}"), ("id", "{}.50")])
def test_long_decimal_ids_in_parquet_keep_every_digit(read, name, digits):
    ids = [digits.format(10**17 + at) for at in range(3)]
    assert read(pd.DataFrame({name: map(Decimal, ids)}).to_parquet())[name].tolist() == ids


@pytest.mark.parametrize(
    "cells, date_format, expected",
    [
        ("1-01 1-02", "%y-%m", "2001-01-01 2001-02-01"),
        ("1022024 11022024", "%d%m%Y", "2024-02-01 2024-02-11"),
        ("912 1001", "%y%m", "2009-12-01 2010-01-01"),
        ("2024.09 2024.10", "%Y.%m", "2024-09-01 2024-10-01"),
        ("2024-01-02 2024-02-02", "%Y-%d-%m", "2024-02-01 2024-02-02"),
        ("24001 24032", "%y%j", "2024-01-01 2024-02-01"),
        ("2025/01 2025/02", "%G/%V", "2024-12-30 2025-01-06"),
    ],
)
def test_a_date_format_is_obeyed(read, cells, date_format, expected):
    table = read("n,when\n" + "".join(f"5,{cell}\n" for cell in cells.split()), date_format=date_format)
    assert table["when"].astype(str).tolist() == expected.split()


@pytest.mark.parametrize(
    "encoding, header, shop",
    [
        ("cp1251", "Дата;Город;Продажи", "Москва"),
        ("cp1252", "Datum;Stadt;Umsatz", "München"),
        ("gbk", "日期;城市;销量", "上海"),
    ],
)
def test_a_windows_code_page_is_found_and_named_in_a_note(read, encoding, header, shop):
    table = read((header + "".join(f"\n2024-01-{day};{shop};5" for day in range(10, 30))).encode(encoding))
    assert (list(table), set(table.iloc[:, 1])) == (header.split(";"), {shop})
    assert "The text was read as" in table.attrs["notes"][0]


def test_a_clean_file_has_no_notes(read):
    assert read("date,shop,n\n2024-01-01,Köln,1\n").attrs == {}


def test_a_stray_word_stays_among_the_numbers_for_the_forecaster_to_name(read):
    assert column_of(read, ["$1.5", "$2", "about 3"]) == [1.5, 2, "about 3"]


@pytest.mark.parametrize("encoding, name", [("cp1252", "Köln"), ("cp1252", "Café"), ("gbk", "北京"), ("utf-8", "é")])
@pytest.mark.parametrize("rows", [1, 400])
def test_one_foreign_word_among_digits_is_decoded(read, request, encoding, name, rows):
    if (encoding, rows) in {("cp1252", 1), ("gbk", 400)}:
        request.applymarker(TOO_FEW_LETTERS)
    frame = EXAMPLES["shop"].assign(shop=["a"] * (738 - rows) + [name] * rows)
    assert_same(read(as_csv(frame, encoding=encoding)), frame)


def test_options_settle_what_the_file_leaves_open(read):
    assert column_of(read, ["1.234", "2.345"], ";", decimal=",") == [1234, 2345]
    assert column_of(read, ["1.234", "2.345"], ";", decimal=".") == [1.234, 2.345]
    assert read("когда,n\n45322,1\n".encode("cp1251"), encoding="cp1251", time_col="Когда").iloc[0, 0].day == 31
    assert read("when,n\n01022024,1\n", date_format="%d%m%Y").iloc[0, 0] == pd.Timestamp("2024-02-01")


def test_parquet_keeps_its_types_but_reads_dates_and_decimals(read):
    frame = pd.DataFrame({"day": ["31.01.2024"], "shop": ["7"], "sales": [Decimal("1.5")]})
    assert read(frame.to_parquet()).iloc[0].tolist() == [pd.Timestamp("2024-01-31"), "7", 1.5]


def test_rows_that_are_not_data_are_left_out_and_all_others_kept(read):
    january = "date,shop,sales\n,,(EUR)\n2024-01-31,Total,1\n\nJan Total,,1\n"
    table = read(january + "date,shop,sales\n,b,2\n2024-02-01,a,4\n2024-02-02,a,5\n,Total,7\n")
    assert table["sales"].tolist() == [1, 2, 4, 5]
    assert table["date"].isna().tolist() == [False, True, False, False]


TWO_ROWS = "2024-01-01,1,2\n2024-01-02,3,4\n"
NORTH_AND_SOUTH = ["North A", "North B", "South A", "South B"]


@pytest.mark.parametrize(
    "content, names",
    [
        ("date,101,102\n2024-01-01,1,2\n2024-01-02,3,4\n", ["date", "101", "102"]),
        (",sales\n2024-01-01,1\n2024-01-02,3\n", ["Unnamed: 0", "sales"]),
        ("sales\n1\n3\n", ["sales"]),
        ("item,2023,2024\na,1,2\nb,3,4\n", ["item", "2023", "2024"]),
        ("Plan\n\nevent,shop\nsale,a\nfair,b\n", ["event", "shop"]),
        ("Date,Close,Volume\n,ABC,ABC\n" + TWO_ROWS, ["Date", "Close", "Volume"]),
        ("Price,Close,Volume\nTicker,ABC,ABC\nDate,,\n" + TWO_ROWS, ["Date", "Close", "Volume"]),
        ("Price,Close,Close\nTicker,A,B\nDate,,\n" + TWO_ROWS, ["Date", "Close A", "Close B"]),
        ("Price,Close\nTicker,A\nDate,\n2024-01-01,1\n2024-01-02,3\n", ["Date", "Close"]),
        ("Report,,\n,North,South\nDate,Sales,Sales\n" + TWO_ROWS, ["Date", "North Sales", "South Sales"]),
        ("Date,North,,South,\n,A,B,A,B\n2024-01-01,1,2,3,4\n2024-01-02,1,2,3,4", ["Date", *NORTH_AND_SOUTH]),
        ("Date,Rain,Wind\n,millimetres,knots\n" + TWO_ROWS, ["Date", "Rain", "Wind"]),
        ("Date,Rain,Wind\nUnit,millimetres,knots\n" + TWO_ROWS, ["Date", "Rain", "Wind"]),
        ("Date,Index,Change\n,2015=100,in (%)\n" + TWO_ROWS, ["Date", "Index", "Change"]),
        ("Exported,today\nSymbol,Date,Close\nA,2024-01-01,1\nA,2024-01-02,2\n", ["Symbol", "Date", "Close"]),
        ("Year,Rain\n,millimetres\n2023,1\n2024,2\n", ["Year", "Rain"]),
        ("Date,a,b\n,1,2\n2024-01-02,3,4\n", ["Date", "a", "b"]),
        ("When,How much\ndate,sales,\n2024-01-01,1,\n2024-01-02,3,\n", ["date", "sales"]),
    ],
)
def test_the_header_is_found(read, content, names):
    table = read(content)
    assert (list(table), len(table)) == (names, 2)


@pytest.mark.parametrize(
    "content, message",
    [
        ("", "empty"),
        ("date,sales\n", "no rows"),
        ("2024-01-01,1\n2024-01-02,2\n", "Row 1 holds data"),
        ("date,n,n\n2024-01-01,1,2\n", "2 columns are named 'n'"),
        ("date,n\n2024-01-01,1\n2024-01-02,1,234\n", "Row 3 has more cells"),
        ("Title\ndate,n\n" + "2024-01-01,1\n" * 1500 + "2024-01-02,1,234\n", "Row 1503 has more cells"),
        ('date,s,n\n2024-01-01,"a,1\n2024-01-02,b,2\n2024-01-03,c",3\n', "quote opens in row 2"),
        ('date,s,n\n2024-01-01,a,1\n2024-01-02,"b,2\n2024-01-03,c,3\n', "quote opens in row 3"),
        ('n,s\n1,a\n2,"b\n3,c\n', "quote opens in row 3"),
        ("date,n\n2024-02-30,1\n2024-03-01,2\n2024-03-02,2\n", r"'2024-02-30' in column 'date' \(row 2\)"),
        ("date,n\n2024-03-01,2\n2024-03-02,2\n2024-03-32,\n", "'2024-03-32'"),
        ("date,n\n01/02/2024,1\n01/03/2024,2\n", "--date-format"),
        ("date;n\n2024-01-01;1.234\n2024-01-02;2.345\n", "'1.234'.*decimal="),
        ("date;n\n2024-01-01;1.5\n2024-01-02;2,5\n", "'2,5'.*one way"),
        ("date,n\n2024-01-01,1.200 €\n2024-01-02,1.350 €\n", "'1.200'.*decimal="),
        ("<html><table>", "HTML"),
        ("a," * 200_000, "past the limit of 100,000"),
        (b"PK\x03\x04 cut short", "not a readable workbook"),
        (b"PAR1\x15 cut short", "not readable Parquet"),
        (gzip.compress(b"date,n\n" * 9)[:-9], "damaged"),
    ],
    ids=lambda value: ascii(value[:24]),
)
def test_a_file_without_one_reading_is_refused_with_the_cause(read, content, message):
    with pytest.raises(DataError, match=message):
        read(content)


@pytest.mark.parametrize(
    "encoding, last",
    [("utf-8", "7"), ("utf-8-sig", "007"), ("utf-8", "Köln"), pytest.param("cp1252", "Köln", marks=TOO_FEW_LETTERS)],
)
def test_a_large_file_is_read_as_a_small_one(read, encoding, last):
    rows = 250_000
    content = "date,shop,sales\n" + "2024-01-01,12,10.5\n" * rows + f"2024-01-02,{last},#N/A\n"
    table = read(content.encode(encoding))
    assert table["shop"].astype(str).value_counts().to_dict() == {"12": rows, last: 1}
    assert (table["sales"].sum(), table["date"].max().day) == (10.5 * rows, 2)


@quick
@given(
    st.lists(st.tuples(st.integers(-(10**8), 10**8), st.integers(0, 5000)), min_size=1, max_size=20),
    st.sampled_from([1, 10, 100, 1000]),
    st.sampled_from(["007", "NA", "a;b", 'say "hi", Bob', "x|y"]),
    st.sampled_from(list(WAYS)),
)
def test_a_table_is_read_rightly_if_need_be_with_the_option_that_the_error_names(read, numbers, divisor, label, way):
    amounts, counts = np.array(numbers).T
    days = pd.date_range(dt.date(2024, 1, 10), periods=len(numbers))
    frame = pd.DataFrame({"date": days, "shop": label, "amount": amounts / divisor + 0.5, "count": counts + 1})
    frame["amount"] = frame["amount"].round(3)
    try:
        table = read(as_csv(frame, **WAYS[way]))
    except DataError as error:
        assert "ambiguous" in str(error)
        decimal = "," if "," in WAYS[way].get("number", str)(0.5) else "."
        date_format = {"day first": "%d.%m.%Y", "month first": "%m/%d/%y"}.get(way)
        table = read(as_csv(frame, **WAYS[way]), decimal=decimal, date_format=date_format)
    assert table.to_dict("list") == frame.to_dict("list")


PIECES = [*',,;\t|\n\n\n\r" -.(%$\0', "é", "1", "007", "1,5", "1.234", "1e999", "9" * 20, "2024-01-31", "1/2/24"]
PIECES += ["date", "Total", "NA", "#N/A", "sep=", "true", "inf", "\uff11", "\u00b2", "45322", "id"]
PIECES += [",2021,2022,2023", ",Jan,Feb,Mar", ",Q1 2024,Q2 2024,Q3 2024", "year", "Ticker", "2024"]


@quick
@given(st.binary(max_size=200) | st.lists(st.sampled_from(PIECES), max_size=60).map("".join))
def test_any_content_gives_a_table_or_a_data_error(read, content):
    try:
        table = read(content)
    except DataError as error:
        assert str(error).endswith(".")
    else:
        assert table.columns.is_unique and not table.empty


def test_first_rows_without_numbers_are_kept_in_a_table_without_dates(read):
    assert len(read("shop,town,n\na,b,\n" + "a,b,1\n" * 5)) == 6


@pytest.mark.parametrize("separator", ";\t|")
@pytest.mark.parametrize("clock", ["%H:%M", "%H.%M"])
def test_times_of_day_beside_decimal_commas_do_not_hide_the_separator(read, separator, clock):
    times = pd.date_range("2024-01-13", periods=48, freq="h")
    rows = [["Zeit", "Filiale", "Wert"], *([f"{time:%d.%m.%Y {clock}}", "Berlin", "1,5"] for time in times)]
    table = read("\n".join(map(separator.join, rows)).encode())
    assert table.to_dict("list") == {"Zeit": list(times), "Filiale": ["Berlin"] * 48, "Wert": [1.5] * 48}
