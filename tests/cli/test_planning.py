"""The command's totals, checks of new rows and workbook, each against the library's own answer."""

import io
import shlex

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from shops import shops, split
from sklearn.base import clone

from tsrnn import RNNForecaster, backtest, load, read_table, reconcile
from tsrnn._cli import main

SALES = shops(134, (11, 12, 13)).assign(region=lambda rows: np.where(rows["store"] < 13, "north", "south"))
HISTORY, NEW = split(SALES, 7)
SETTINGS = {"horizon": 7, "max_steps": 20, "n_models": 1, "id_col": "store", "target_col": "sales"}
TASK = "sales.csv --horizon 7 --max-steps 20 --n-models 1 --id store --target sales --static-covariates region"


@pytest.fixture(scope="module")
def model():
    return RNNForecaster(**SETTINGS, static_covariates="region").fit(HISTORY)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, model):
    monkeypatch.chdir(tmp_path)
    HISTORY.to_csv("sales.csv", index=False)
    model.save("model.tsrnn")
    return tmp_path


def read_excel(path, **options):
    return pd.read_excel(path, engine="openpyxl", **options)


def run(line, code=0):
    result = CliRunner().invoke(main, shlex.split(line))
    assert result.exit_code == code, result.output
    return result


def piped(line):
    return pd.read_csv(io.StringIO(run(line).stdout))


def assert_same(table, expected):
    dates = dict.fromkeys(expected.select_dtypes(["datetime", "category"]), str)
    expected = expected.reset_index(drop=True).astype(dates)
    expected = expected.astype(dict.fromkeys(expected.select_dtypes(pd.Int64Dtype), float))
    pd.testing.assert_frame_equal(table.astype(dates), expected, check_dtype=False, rtol=1e-6)


@pytest.mark.parametrize(
    "line, arguments",
    [
        ("", {}),
        ("--period 3 --quantile 0.95 --level 50", {"period": 3, "quantiles": [0.95], "level": 50}),
        ("--period month --by Region", {"period": "MS", "by": "region"}),
        ("--period W --by all", {"period": "W", "by": None}),
        ("--period month --budget 12500", {"period": "MS", "by": None, "exceed": 12500}),
    ],
)
def test_totals_are_the_librarys(model, line, arguments):
    assert_same(piped(f"predict model.tsrnn --totals - {line}"), model.forecast_totals(**arguments))


def test_a_series_that_has_ended_keeps_what_it_booked(model):
    history = HISTORY[(HISTORY["store"] != 13) | (HISTORY["date"] < "2024-04-10")]
    model = clone(model).fit(history)
    model.save("model.tsrnn")
    table = piped("predict model.tsrnn --period year --by all --totals -")
    assert table["actual"].item() == pytest.approx(history["sales"].sum())
    assert_same(table, model.forecast_totals("YS", by=None))


def test_budgets_and_periods_may_be_files(model):
    days = pd.date_range("2024-04-29", periods=28)
    periods = pd.Series(np.repeat(["P5", "P6"], 14), days)
    budgets = pd.DataFrame({"region": ["north", "south"], "period": "P5", "budget": [3050, 2570]})
    periods.rename_axis("day").rename("fiscal").to_csv("periods.csv")
    budgets.rename(columns=str.title).to_csv("budget.csv", index=False)
    table = piped(f"forecast {TASK} --period periods.csv --budget budget.csv --totals -")
    assert_same(table, model.forecast_totals(periods, by="region", exceed=budgets))
    assert "would overwrite" in run("predict model.tsrnn --budget budget.csv --totals budget.csv", code=2).stderr


def test_a_budget_may_have_its_months_across_the_columns(model):
    budgets = model.forecast_totals("MS").set_index("store")["mean"].round()
    months = {
        f"{month:%b %Y}": budgets * (month.month == 5) + 1 for month in pd.date_range("2024", periods=12, freq="MS")
    }
    pd.DataFrame(months).to_excel("budget.xlsx")
    table = piped("predict model.tsrnn --period month --budget budget.xlsx --totals -")
    assert_same(table, model.forecast_totals("MS", exceed=budgets + 1))


def test_quantiles_new_series_and_a_cap(model):
    table = piped("predict model.tsrnn --quantile 0.95 --like 20=11 --like 20=12")
    assert_same(table, model.forecast(quantiles=[0.95], like={20: [11, 12]}))
    assert piped(f"forecast {TASK} --cap 150")["upper_95"].max() == 150


def test_wide_puts_the_times_across(model):
    expected = model.forecast(quantiles=[0.9])
    table = piped("predict model.tsrnn --wide")
    assert list(table.columns) == ["store", *expected["date"].unique().astype(str)]
    np.testing.assert_allclose(table.set_index("store"), expected["forecast"].to_numpy().reshape(3, 7))
    run("predict model.tsrnn --wide --quantile 0.9 --out wide.xlsx")
    table = read_excel("wide.xlsx").set_index(["store", "column"])
    assert list(table.columns) == list(expected["date"].unique())
    np.testing.assert_allclose(table.loc[12, "q_90"], expected["q_90"][7:14])


def test_the_workbook_holds_the_forecast_totals_accuracy_and_notes(model):
    run(f"forecast {TASK} --out out.xlsx")
    book, tested = read_excel("out.xlsx", sheet_name=None), backtest(model, HISTORY)
    assert list(book) == ["Forecast", "Totals", "Totals by series", "Accuracy", "Notes"]
    assert_same(book["Forecast"], model.forecast())
    assert book["Totals"]["period"].tolist() == ["The whole forecast", "May 2024"]
    totals = pd.concat([model.forecast_totals(period, by=None) for period in (None, "MS")])
    assert_same(book["Totals"].drop(columns="period"), totals)
    assert_same(book["Totals by series"], model.forecast_totals().drop(columns="actual"))
    scores = pd.concat([tested.scores(by).reset_index() for by in (None, "fold", "series")])
    ours, naive = scores[::2], scores[1::2]
    expected = [ours["wape"], 1 - ours["mae"] / naive["mae"].to_numpy(), ours["bias"], ours["coverage_80"]]
    np.testing.assert_allclose(book["Accuracy"].loc[:, "Error":], np.transpose(expected), atol=1e-6)
    notes = book["Notes"].set_index("Topic")["Note"]
    assert notes["Against a naive guess"] in tested.summary()


def test_a_price_is_not_totalled():
    line = "forecast sales.csv --horizon 7 --max-steps 0 --id store --target price --out out.xlsx"
    assert "Expected average" in run(line).stdout
    assert "Totals" not in read_excel("out.xlsx", sheet_name=None)
    said = run(f"{line} --period 7 --budget 40").stdout
    assert "The budget is 40." in said and "are sums, not averages" in said
    assert "Expected total" in run(f"{line} --summarize sum").stdout


def test_predict_first_says_how_the_last_forecast_fared(model):
    new = NEW.assign(sales=NEW["sales"].mask(NEW.index == NEW.index[9], 900))
    pd.concat([HISTORY, new]).to_csv("all.csv", index=False)
    lines = run("predict model.tsrnn all.csv --out out.xlsx").stdout.splitlines()
    totals = f"{model.forecast()['forecast'].sum():,.0f}, where the actual was {new['sales'].sum():,.0f}."
    assert lines[0].startswith(f"Last forecast of sales: Total of {totals}") and "of 21 new values" in lines[0]
    assert "alert" in lines[1] and lines[3].split()[:2] == ["12", "2024-05-09"]
    assert read_table("out.xlsx", sheet="Alerts")["actual"][0] == 900
    assert "2024-05-09" in run("predict model.tsrnn all.csv").stderr
    assert "None of the rows is new" in run("predict model.tsrnn sales.csv --out out.csv").stdout


@pytest.mark.parametrize("factor, words", [(100, "about 100 times"), (0.001, "about 1/1,000 of"), (4, "")])
def test_rows_in_other_units_are_called_out_and_not_kept(factor, words):
    NEW.assign(sales=NEW["sales"] * factor).to_csv("new.csv", index=False)
    said = run("predict model.tsrnn new.csv --update-model --out out.csv").stderr
    assert f"'sales' in the new rows is {words} its usual size" in said if words else said == ""
    assert (load("model.tsrnn").forecast()["date"][0] == NEW["date"].min()) == bool(words)


@pytest.mark.parametrize("factor", [1, 100])
def test_a_plan_in_other_units_is_called_out(factor):
    NEW[:7].assign(price=2.1 * factor)[["date", "price"]].to_csv("plan.csv", index=False)
    assert ("'price' in the plan is about 100 times" in run(f"forecast {TASK} --future plan.csv").stderr) == (
        factor > 1
    )
    HISTORY.assign(plan=HISTORY["sales"] * 1.1 * factor).to_csv("sales.csv", index=False)
    result = run(f"backtest {TASK} --n-folds 1 --compare Plan --by region")
    assert ("'plan' in the backtest is about 100 times" in result.stderr) == (factor > 1)
    scores = pd.read_csv(io.StringIO(result.stdout)).set_index(["region", "model"])
    assert scores.loc[("south", "plan"), "bias"] == pytest.approx(1.1 * factor - 1)


def test_reconcile_gives_the_librarys_table(model):
    assert_same(piped(f"forecast {TASK} --reconcile region"), reconcile(model, HISTORY, levels=["region"]))
    scores = backtest(model, HISTORY, n_folds=1, reconcile=["region"]).scores("level").reset_index()
    assert_same(piped(f"backtest {TASK} --n-folds 1 --reconcile region --by level"), scores)
    run(f"forecast {TASK} --reconcile region --wide --out out.xlsx")
    sums = read_excel("out.xlsx").groupby("level").sum().iloc[:, -7:]
    np.testing.assert_allclose(sums, sums.loc[["total"] * 3].astype(float))


@pytest.mark.parametrize(
    "line, words",
    [
        ("predict model.tsrnn --like 20", "NEW=OLD"),
        ("predict model.tsrnn --like 20=99", "99"),
        ("predict model.tsrnn --by colour", "--by names 'colour'"),
        ("predict model.tsrnn --period fortnightly", "'fortnightly'"),
        ("predict model.tsrnn --period absent.csv", "does not exist"),
        ("predict model.tsrnn --budget 1,5", "does not exist"),
        ("predict model.tsrnn --budget sales.csv", "No row of --budget"),
        ("predict model.tsrnn --quantile 95", "0<x<1"),
        (f"forecast {TASK} --reconcile region --report r.html", "cannot be combined"),
    ],
)
def test_a_wrong_option_is_one_message_and_writes_nothing(folder, line, words):
    result = CliRunner().invoke(main, f"{line} --out out.xlsx".split())
    assert result.exit_code and words in result.stderr and "Unexpected" not in result.stderr
    assert not (folder / "out.xlsx").exists()


def test_a_series_that_is_one_step_behind_stays_in_the_table_and_the_totals(model):
    model = clone(model).fit(HISTORY[:-1])
    model.save("model.tsrnn")
    result = run("predict model.tsrnn --period month --by all --totals totals.csv")
    assert result.stderr == "1 series is late and is forecast further: 13.\n"
    expected = model.forecast(8)
    assert_same(pd.read_csv(io.StringIO(result.stdout)), expected[expected["date"].isin(NEW["date"])])
    assert_same(pd.read_csv("totals.csv"), model.forecast_totals("MS", by=None))


def test_even_a_pipe_is_told_that_totals_leave_out_new_series():
    assert "--like" in run("predict model.tsrnn --like 20=11 --totals totals.csv").stderr


def test_a_budget_by_month_asks_for_totals_by_month(model):
    pd.DataFrame({"month": ["2024-05", "2024-06"], "budget": 9000}).to_csv("budget.csv", index=False)
    assert "Pass --period MS" in run("predict model.tsrnn --budget budget.csv --horizon 30", code=1).stderr
    assert piped("predict model.tsrnn --budget budget.csv --period MS --totals -")["p_exceed"].item() == 1
