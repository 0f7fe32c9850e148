import io
import os
import re
import subprocess
import sys
from decimal import Decimal

import openpyxl
import pandas as pd
import pytest
from click.testing import CliRunner

from tsrnn import DataError, RNNForecaster, backtest, datasets, load, read_table
from tsrnn._cli import main, options

BIKES = datasets.load_bike_rentals()
SMALL = {"horizon": 7, "max_steps": 20, "n_models": 1}
QUICK = "--horizon 7 --max-steps 20 --n-models 1"
RENTALS = f"bikes.csv --target rentals {QUICK}"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    BIKES.to_csv("bikes.csv", index=False)
    return tmp_path


def run(line, code=0):
    result = CliRunner().invoke(main, line.split())
    assert result.exit_code == code, result.output
    return result


def piped(line, said=""):
    result = run(line)
    assert re.fullmatch(said, result.stderr, re.DOTALL), result.stderr
    return pd.read_csv(io.StringIO(result.stdout))


def assert_same(table, expected):
    dates = dict.fromkeys(expected.select_dtypes("datetime"), str)
    pd.testing.assert_frame_equal(table.astype(dates), expected.astype(dates), check_dtype=False, rtol=1e-12)


def fitted(history=BIKES, **parameters):
    return RNNForecaster(target_col="rentals", **SMALL, **parameters).fit(history)


def test_every_parameter_is_an_option():
    assert {option.name for option in options.MODEL} == set(RNNForecaster().get_params()) - {"warm_start"}


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "tsrnn", "forecast", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "--horizon" in result.stdout and "click" in imported
    assert not imported & {"numpy", "pandas", "numba", "sklearn", "matplotlib"}


def test_a_pipe_gets_the_library_s_forecast_and_nothing_else():
    table = piped(f"forecast {RENTALS} --cell gru --baseline none --clip-norm none --no-early-stopping --level 90")
    assert_same(table, fitted(cell="gru", baseline=None, clip_norm=None, early_stopping=False).forecast(level=90))


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_summary_in_place_of_csv():
    ours, theirs = os.openpty()
    command = [sys.executable, "-m", "tsrnn", "forecast", *RENTALS.split(), "--horizon", "12", "--quiet"]
    subprocess.run(command, stdout=theirs, check=True)
    shown = os.read(ours, 1 << 16).decode()
    os.close(ours)
    os.close(theirs)
    assert "2013-01-01 " in shown and "2 more rows" in shown and "date,forecast" not in shown


@pytest.mark.parametrize("name", ["out.csv", "out.TSV", "new/out.xlsx", "out.parquet"])
def test_each_kind_of_output_holds_the_forecast(name):
    assert f"Wrote {os.path.normpath(name)}." in run(f"forecast {RENTALS} --out {name}").stdout
    assert_same(read_table(name), fitted().forecast())


@pytest.mark.parametrize("name", ["-", "/dev/stdout"])
def test_standard_output_can_be_named(name):
    assert_same(piped(f"forecast {RENTALS} --out {name}"), fitted().forecast())


def test_plot_and_report_are_written_with_a_verdict(folder):
    result = run(f"forecast {RENTALS} --out f.csv --plot f.png --report f.html")
    assert (folder / "f.png").read_bytes().startswith(b"\x89PNG")
    assert "rentals" in (folder / "f.html").read_text(encoding="utf-8")
    assert f"Expected total: {fitted().forecast()['mean'].sum():,.0f}." in result.stdout
    assert "Against a naive guess" in result.stdout


def test_an_untidy_file_gives_the_clean_file_s_forecast(folder):
    untidy = BIKES.rename(columns=lambda name: f" {name.upper().replace('_', ' ')} ")
    text = untidy.to_csv(sep=";", decimal=",", date_format="%d.%m.%Y", index=False)
    (folder / "untidy.csv").write_text(f"Verleih für 2012\n\n{text}Summe;3292679\n", encoding="cp1252")
    asked = f"--target rentals --past-covariates working_day,wind {QUICK}"
    untidy = piped(
        f"forecast untidy.csv {asked}", said=r"Note: untidy.csv: The text was read as Windows-.*--encoding.\n"
    )
    clean = piped(f"forecast bikes.csv {asked}")
    assert untidy.rename(columns={"DATE": "date"}).equals(clean)


def test_ids_stay_as_typed_and_never_run_as_formulas():
    shops = pd.concat([BIKES[["date", "rentals"]].assign(shop=name) for name in ("007", "=1+1", "NA", "北京")])
    shops.to_csv("shops.csv", index=False)
    run(f"forecast shops.csv --id shop {QUICK} --out out.csv")
    assert set(pd.read_csv("out.csv", dtype=str, keep_default_na=False)["shop"]) == {"007", "'=1+1", "NA", "北京"}


@pytest.mark.parametrize("ids", [[10**17 + 1, 10**17 + 2], [Decimal(10**17 + 1), Decimal(10**17 + 2)], ["a", "A"]])
def test_ids_stay_apart_in_a_workbook(ids):
    pd.concat([BIKES[["date", "rentals"]].assign(shop=name) for name in ids]).to_parquet("shops.parquet")
    run(f"forecast shops.parquet --id shop {QUICK} --out out.xlsx")
    assert {cell.value for cell in openpyxl.load_workbook("out.xlsx").active["A"][1:]} == set(map(str, ids))


def shops(**days_short):
    return pd.concat(
        BIKES[: len(BIKES) - short][["date", "rentals"]].assign(shop=name) for name, short in days_short.items()
    )


@pytest.mark.parametrize(
    "history", [shops(a=0, b=0, shut=300), shops(a=0, b=2, c=2, shut=300)], ids=["on time", "late"]
)
def test_file_summary_and_report_agree_about_a_series_that_has_ended(folder, history):
    history.to_csv("shops.csv", index=False)
    said = run(f"forecast shops.csv --id shop {QUICK} --out out.csv --report report.html").stdout
    table, left_out = read_table("out.csv"), "1 series has ended and is left out: shut."
    assert table.groupby("shop")["date"].agg(list).to_dict() == {
        shop: list(pd.date_range("2013-01-01", periods=7)) for shop in set(history["shop"]) - {"shut"}
    }
    for text in (said, (folder / "report.html").read_text(encoding="utf-8")):
        assert left_out in text and f"{table['mean'].sum():,.0f}" in text
    run(f"fit shops.csv --id shop {QUICK} --out model.tsrnn")
    assert_same(piped("predict model.tsrnn", said=left_out + "\n(2 series are late.*)?"), table)


def test_a_series_that_has_ended_needs_no_future_covariates():
    shops(a=0, shut=300).assign(price=lambda rows: rows.index % 3).to_csv("shops.csv", index=False)
    pd.DataFrame({"date": pd.date_range("2013", periods=7), "shop": "a", "price": 1}).to_csv("plan.csv", index=False)
    assert set(piped(f"forecast shops.csv --id shop {QUICK} --future plan.csv", said=".*: shut.\n")["shop"]) == {"a"}


def test_a_summary_survives_a_code_page_that_lacks_its_letters():
    BIKES[["date", "rentals"]].rename(columns={"rentals": "销量"}).to_csv("in.csv", index=False)
    result = CliRunner(charset="cp1252").invoke(main, f"forecast in.csv {QUICK} --out out.csv".split())
    assert result.exit_code == 0 and result.stdout.startswith(r"\u9500\u91cf")


def test_a_forecast_too_long_for_a_sheet_is_refused_before_the_fit(monkeypatch):
    monkeypatch.setattr(RNNForecaster, "fit", None)
    shops(**dict.fromkeys("abcdefghijk", 0)).to_csv("shops.csv", index=False)
    assert "not 1,100,000" in run("forecast shops.csv --id shop --horizon 100000 --out out.xlsx", code=1).stderr


def test_future_and_events_reach_the_model():
    plan = BIKES[-7:][["date", "working_day", "weather"]]
    events = pd.DataFrame({"event": "fair", "date": pd.to_datetime(["2011-12-27", "2012-06-13", "2012-12-27"])})
    BIKES[:-7].to_csv("bikes.csv", index=False)
    plan.rename(columns=str.title).to_csv("plan.csv", index=False)
    events.to_csv("events.csv", index=False)
    model = fitted(BIKES[:-7], future_covariates=["working_day", "weather"], events=events)
    assert_same(piped(f"forecast {RENTALS} --future plan.csv --events events.csv"), model.forecast(future=plan))


def test_backtest_gives_the_library_s_scores_and_rows(folder):
    expected = backtest(RNNForecaster(target_col="rentals", **SMALL), BIKES, n_folds=2, step=3, refit=False)
    scores = piped(f"backtest {RENTALS} --n-folds 2 --step 3 --no-refit --by fold --forecasts rows.csv --plot b.svg")
    assert_same(scores, expected.scores("fold").reset_index())
    assert_same(read_table("rows.csv"), expected.forecasts)
    assert "<svg" in (folder / "b.svg").read_text(encoding="utf-8")


def test_the_nightly_job_adds_rows_and_refuses_a_hole(folder):
    for name, rows in {"bikes": BIKES[:-2], "monday": BIKES[-2:-1], "tuesday": BIKES[-1:]}.items():
        rows.rename(columns=str.upper if name == "monday" else str).to_csv(f"{name}.csv", index=False)
    run(f"fit {RENTALS} --out model.tsrnn")
    saved = (folder / "model.tsrnn").read_bytes()
    assert piped("predict model.tsrnn monday.csv --horizon 1")["date"].tolist() == ["2012-12-31"]
    assert (folder / "model.tsrnn").read_bytes() == saved
    assert "goes on at 2012-12-30" in run("predict model.tsrnn tuesday.csv", code=1).stderr
    assert piped("predict model.tsrnn tuesday.csv --allow-gap")["date"][0] == "2013-01-01"
    expected = load("model.tsrnn").update(BIKES[-2:]).forecast()
    run("predict model.tsrnn monday.csv --update-model")
    assert_same(piped("predict model.tsrnn tuesday.csv"), expected)


@pytest.mark.parametrize(
    "line",
    [
        f"forecast {RENTALS} --out bikes.csv",
        f"forecast {RENTALS} --out sub/../bikes.csv",
        f"forecast {RENTALS} --out linked.csv",
        f"forecast {RENTALS} --plot a.pdf --report a.pdf",
        f"backtest {RENTALS} --forecasts bikes.csv",
        f"fit {RENTALS} --out bikes.csv",
        "predict bikes.csv --out bikes.csv",
    ],
)
def test_no_output_overwrites_an_input_or_another_output(folder, line):
    before = (folder / "bikes.csv").read_bytes()
    os.link("bikes.csv", "linked.csv")
    assert "would overwrite" in run(line, code=2).stderr
    assert (folder / "bikes.csv").read_bytes() == before


@pytest.mark.parametrize(
    "line, code, words",
    [
        ("forecast bikes.csv", 1, "as in --target rentals"),
        ("forecast bikes.csv --target sales", 1, "--target names 'sales', which the file lacks"),
        (f"forecast {RENTALS} --future-covariates wind", 1, "--future"),
        (f"forecast {RENTALS} --hidden-size 0", 1, "--hidden-size"),
        (f"forecast {RENTALS} --report r.docx", 1, ".html"),
        (f"forecast {RENTALS} --out f.json", 2, ".csv"),
        (f"forecast {RENTALS} --out bikes.csv/f.csv", 2, "cannot be written"),
        (f"forecast {RENTALS} --out {'f' * 300}.csv", 2, "cannot be written"),
        (f"forecast {RENTALS} --report new/{'f' * 300}/r.html", 2, "cannot be written"),
        ("forecast bikes.csv --horizon 1000000000", 2, "100000"),
        ("forecast absent.csv", 2, "does not exist"),
        ("fit bikes.csv", 2, "--out"),
        (f"fit {RENTALS} --out -", 2, "name of a file"),
        ("predict bikes.csv", 1, "bikes.csv"),
    ],
)
def test_an_error_is_one_message_and_writes_nothing(folder, line, code, words):
    result = run(line, code)
    assert words in result.stderr.splitlines()[-1] and result.stdout == ""
    assert not any(word in result.stderr for word in ("Unexpected", "Pipeline", "_col", "future_frame"))
    assert os.listdir(folder) == ["bikes.csv"]


def test_the_traceback_is_there_on_request():
    assert isinstance(run("--traceback forecast bikes.csv", code=1).exception, DataError)


@pytest.mark.parametrize(
    "text, words",
    [
        ("Title\n\nday,n\n2024-01-01,1\n2024-01-02,few\n2024-01-03,3\n", "'few' (first in row 5)"),
        ("day,shop,n\n2024-01-01,a,1\n2024-01-01,b,2\n2024-01-02,a,1\n2024-01-02,b,2\n", "(rows 2 and 3)"),
        ("date,n\nfirst of May,1\nsecond of May,2\n", "'first of May'"),
    ],
)
def test_errors_point_into_the_file(folder, text, words):
    (folder / "bad.csv").write_text(text)
    assert words in run("forecast bad.csv --target n", code=1).stderr


@pytest.mark.parametrize(
    "message, expected",
    [
        ("pass id_col=['state', 'shop name'].", "pass --id state --id 'shop name'."),
        ("Use n_folds=2, refit=False or a shorter horizon.", "Use --n-folds 2, --no-refit or a shorter horizon."),
        ("my/time_col.csv has 'id_col'; set time_col.", "my/time_col.csv has 'id_col'; set --time."),
    ],
)
def test_parameters_are_named_as_options(message, expected):
    assert options.with_flags(message) == expected
