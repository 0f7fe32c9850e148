import re
import subprocess
import sys
from base64 import b64decode
from html import unescape
from io import BytesIO

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from pypdf import PdfReader
from simple_models import QUICK, WeekdayMean, one_shop, shops
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import tsrnn
from tsrnn import backtest, report
from tsrnn._report import html, make_review, save_plot, summary_text
from tsrnn._report.drawing import main_display
from tsrnn._report.outlook import Projection

NAMES = ["<script>alert(1)</script>", "$x^$", "=1+1"]


def network(**settings):
    return tsrnn.RNNForecaster(**{"horizon": 28, **QUICK, **settings})


def page_of(model, data, folder, **options):
    return report(model, data, folder / "report.html", **options).read_text(encoding="utf-8")


def summary(model, data, **options):
    """Without a backtest."""
    fields = vars(make_review(model, data, **options))
    return summary_text(Projection(*(fields[name] for name in Projection.__dataclass_fields__)))


def words(page):
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", re.sub(r"(?s)<(svg|style).*?</\1>", "", page))).split())


def figures(text, pattern):
    return [
        float(found.replace(",", "")) for found in re.search(pattern.replace("#", r"([-+]?[\d,.]*\d)"), text).groups()
    ]


def download(page, **options):
    return pd.read_csv(BytesIO(b64decode(re.search(r'download="[^"]*" href="[^,]*,([^"]*)"', page)[1])), **options)


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    """Three running shops, one with a spike, and one that has closed."""
    sales = shops([*NAMES, "closed"])
    sales = sales[(sales["shop"] != "closed") | (sales["date"] < "2024-05-20")].copy()
    sales.loc[(sales["shop"] == "=1+1") & (sales["date"] == "2023-08-15"), "sales"] = 77_777
    model = network(id_col="shop").fit(sales)
    page = page_of(model, sales, tmp_path_factory.mktemp("report"))
    return model, sales, page, words(page)


def running(frame):
    return frame[frame["shop"] != "closed"]


def test_the_total_adds_the_means_of_running_series_and_meets_last_year(case):
    model, sales, _, text = case
    total = running(model.forecast())["mean"].sum()
    then = running(sales).set_index("date").sort_index()["2023-07-01":"2023-07-28"]["sales"].sum()
    assert figures(text, "Expected total #") == pytest.approx([total], abs=0.5)
    assert figures(text, "Against last year #% It was #") == pytest.approx([100 * (total / then - 1), then], abs=0.5)
    assert "1 series has ended and is left out: closed." in text


def test_the_verdict_follows_from_the_default_backtests_rows(case):
    model, sales, _, text = case
    rows = running(backtest(model, sales).forecasts)
    ours, naive = ((rows[name] - rows["actual"]).abs() for name in ("forecast", "seasonal_naive"))
    gain, wins = 1 - ours.sum() / naive.sum(), ((ours - naive).groupby(rows["shop"]).sum() < 0).sum()
    held = ((rows["lower_80"] <= rows["actual"]) & (rows["actual"] <= rows["upper_80"])).mean()
    bias = rows["forecast"].sum() / rows["actual"].sum() - 1
    expected = {
        f"#% {'less' if gain > 0 else 'more'} error than repeating last week; better for # of 3": [
            100 * abs(gain),
            wins,
        ],
        "#% of # actual values fell inside": [100 * held, len(rows)],
        f"came #% {'above' if bias > 0 else 'below'} the actual total": [100 * abs(bias)],
        r"\(MAE\) # #": [ours.mean(), naive.mean()],
        r"\(WAPE\) #% #%": [100 * ours.sum() / rows["actual"].sum(), 100 * naive.sum() / rows["actual"].sum()],
    }
    for pattern, values in expected.items():
        assert figures(text, pattern) == pytest.approx(values, abs=0.5), pattern


def test_the_ranges_are_those_of_forecast_totals(case):
    model, sales, _, text = case
    bounds = ["lower_80", "upper_80", "lower_95", "upper_95"]
    whole, july = (model.forecast_totals(period, by=None).iloc[0] for period in (None, "MS"))
    assert figures(text, r"\(80%\) # to # The 95% range is # to #") == pytest.approx(list(whole[bounds]), abs=0.5)
    assert figures(text, "range Jul 2024 # # to #") == pytest.approx(list(july[["mean", *bounds[:2]]]), abs=0.5)
    review = make_review(model, sales)
    drawn = main_display(review, review.outlooks[0]).forecast
    np.testing.assert_allclose(drawn[bounds], model.forecast_totals(1, by=None)[bounds])


def test_the_month_and_the_year_under_way_count_what_is_booked(tmp_path):
    sales = one_shop().assign(date=pd.date_range(end="2024-12-20", periods=500))
    model, booked = network().fit(sales), sales.set_index("date")["sales"]
    text = words(page_of(model, sales, tmp_path))
    for label, period, since in (("range Dec 2024", "MS", "2024-12"), (r"\d 2024", "YS", "2024")):
        expected = [booked[since:].sum(), model.forecast_totals(period)["mean"][0]]
        assert figures(text, label + " # #") == pytest.approx(expected, abs=0.5)
    chance = model.forecast_totals("MS", exceed=3100)["p_exceed"][0]
    assert 0.02 < chance < 0.98
    assert f" {chance:.0%} Jan 2025" in words(page_of(model, sales, tmp_path, period="MS", exceed=3100))


def test_another_librarys_model_gets_no_range_for_a_sum(tmp_path):
    text = words(page_of(WeekdayMean(id_col="shop"), shops(), tmp_path))
    assert "Not known This model gives no sample paths" in text and "lands" not in text
    with pytest.raises(ValueError, match="need the sample paths"):
        report(WeekdayMean(), one_shop(), tmp_path / "report.html", period="MS")


def test_a_headline_says_what_the_forecast_column_adds_up_to():
    sales = one_shop()
    sales["sales"] *= np.random.default_rng(0).lognormal(0, 1, len(sales))
    model = network(point="median").fit(sales)
    assert f"the forecast column gives {model.forecast()['forecast'].sum():,.0f}." in summary(model, sales)


def test_the_holidays_of_a_custom_calendar_are_no_part_of_the_total(tmp_path):
    days = pd.offsets.CustomBusinessDay(holidays=["2024-07-04"])
    sales = shops(days=100)[lambda rows: rows["date"].dt.day_of_week < 5]
    model = network(horizon=10, id_col="shop", freq=days).fit(sales)
    page = page_of(model, sales, tmp_path)
    assert figures(words(page), "Expected total # Over # working") == pytest.approx(
        [model.forecast()["mean"].sum(), 10], abs=0.5
    )
    assert "2024-07-04" not in set(download(page)["date"])


def test_products_that_start_late_sold_nothing_last_year():
    sales = shops(["old", "new"])
    log = sales[(sales["shop"] == "old") | (sales["date"] > "2024")]
    then = log[log["date"].between("2023-07-01", "2023-07-28")]["sales"].sum()
    text = summary(network(id_col="shop", aggregate="sum", freq="D"), log)
    now, change, was = figures(text, r"(?s)Expected total: #.*Against last year: #%. It was #")
    assert [change, was] == pytest.approx([100 * (now / then - 1), then], abs=0.6)
    text = summary(network(id_col="shop"), log)  # here the first rows may only be missing
    change, was, now = figures(text, "like for like: #%. Only 50% .* were #, and are now #")
    assert [change, was] == pytest.approx([100 * (now / then - 1), then], abs=0.5)


@pytest.mark.parametrize(
    "months, name",
    [(11, "the last value."), (18, "last year (the last value, where there is none)."), (40, "last year.")],
)
def test_the_naive_guess_is_last_year_only_where_there_is_one(months, name):
    sales = pd.Series(np.arange(months) ** 1.5, pd.date_range("2020", periods=months, freq="MS"))
    assert f"than repeating {name}" in backtest(network(horizon=3, max_steps=0), sales).summary()


def test_a_rate_is_averaged_unless_the_user_says_otherwise(tmp_path):
    rates = shops(days=400).rename(columns={"sales": "fill_rate"})
    model = network(id_col="shop").fit(rates)
    text, whole = words(page_of(model, rates, tmp_path)), model.forecast_totals(by=None).iloc[0]
    expected = whole[["mean", "lower_80", "upper_80"]] / (3 * 28)
    assert figures(text, r"Expected average # .*? \(80%\) # to #") == pytest.approx(list(expected), abs=0.5)
    assert "Expected total" not in text and "actual average" in text and "lands" not in text
    assert f"Expected total: {whole['mean']:,.0f}." in summary(model, rates, summarize="sum")


def test_a_known_promotion_is_not_unusual(tmp_path):
    sales = one_shop(400).assign(promotion=lambda rows: (rows.index % 37 == 5) * 1.0)
    sales["sales"] *= 1 + 3 * sales["promotion"]
    sales.loc[300, "sales"] *= 4
    sales.loc[393:, "sales"] = np.nan
    text = words(page_of(network(horizon=7, target_col="sales", future_covariates="promotion"), sales, tmp_path))
    listed = re.findall(r"\d+ \w+ 20\d\d", re.search("Unusual past days(.*)What drives", text)[1])
    assert pd.Timestamp(listed[0]) == sales["date"][300]
    assert not sales["date"][sales["promotion"] > 0].isin(pd.to_datetime(listed)).any()


def test_a_spike_heads_the_unusual_days(case):
    assert "Actual Expected 15 Aug 2023 =1+1 77,777" in case[3]


def test_names_stay_text_in_the_page_and_the_download(case):
    model, _, page, text = case
    assert "<script" not in page
    assert all(name in text for name in NAMES)
    table, expected = download(page), running(model.forecast())
    assert set(table["shop"]) == {NAMES[0], NAMES[1], "'=1+1"}
    np.testing.assert_allclose(table.iloc[:, 2:], expected.iloc[:, 2:])


def test_a_bad_model_gets_the_bad_verdict_and_its_series_are_listed(tmp_path):
    text = words(page_of(WeekdayMean(id_col="shop", factor=1.6), shops(), tmp_path))
    assert re.search(r"Worse \d+% more error than repeating last week; better for 0 of 3 series", text)
    assert "Did not hold" in text and "Runs high" in text
    assert re.search(r"3 of 3 series stand out .* Why west [\d,]+ \d+% above last year; \d+% more error", text)


def test_a_short_history_is_said_to_be_too_short(tmp_path):
    text = words(page_of(network(), one_shop(40), tmp_path))
    assert "too little history for a backtest" in text
    assert "error than" not in text and "MAE" not in text


@pytest.mark.parametrize("trailing", [False, True])
def test_a_series_that_has_ended_needs_no_future_covariates(trailing, tmp_path):
    sales = shops(["open", "closed"], days=37).assign(price=np.linspace(1, 2, 74))
    past, future = sales.drop([*range(30, 37), *range(55, 74)]), sales[30:37].drop(columns="sales")
    model = network(horizon=7, id_col="shop", target_col="sales", future_covariates="price")
    data, options = (pd.concat([past, future]), {}) if trailing else (past, {"future": future})
    page = page_of(model.fit(data), data, tmp_path, **options)
    assert download(page)["shop"].tolist() == ["open"] * 7
    assert "left out: closed" in page and len(model.panel_.keys) == 2


def test_an_id_that_lacks_one_target_does_not_mix_up_the_totals():
    sales = shops(days=60).assign(orders=lambda frame: frame["sales"] / 1000)
    sales.loc[sales["shop"] == "north", "orders"] = np.nan
    model = network(id_col="shop", target_col=["sales", "orders"]).fit(sales)
    totals = {outlook.name: outlook.total for outlook in make_review(model, sales).outlooks}
    assert totals == pytest.approx(model.forecast().groupby("target")["mean"].sum().to_dict())


def test_numbered_steps_keep_the_users_numbers():
    years = pd.DataFrame({"week": np.arange(101, 141), "sales": np.arange(40.0)})
    assert "step 141 to step 143" in summary(network(horizon=3, time_col="week"), years)


def test_each_target_has_a_summary_of_its_own():
    sales = one_shop().assign(orders=lambda frame: frame["sales"] * 1000)
    model = network(target_col=["sales", "orders"]).fit(sales)
    text, totals = (
        summary(model, sales),
        model.forecast().groupby("target")["mean"].sum(),
    )
    for name, total in totals.items():
        assert figures(text, name + r"\s+Expected total: #") == pytest.approx([total], abs=0.5)


def test_series_that_lag_a_day_behind_one_other_are_forecast_for_the_same_period():
    sales = shops(days=60).drop([59, 119])
    outlook = make_review(network(id_col="shop"), sales).outlooks[0]
    assert (len(outlook.ended), len(outlook.rows), outlook.period) == (0, 3 * 28, "1 Jul 2024 to 28 Jul 2024")


@pytest.mark.parametrize(
    "times, horizon, period",
    [
        (pd.date_range(end="2024-06-30", periods=400), 3, "3 Jul 2023 to 5 Jul 2023"),  # Monday to Wednesday again
        (pd.date_range(end="2024-02-19", periods=400), 30, "20 Feb 2023 to 21 Mar 2023"),
        (pd.bdate_range(end="2024-06-28", periods=400), 5, "3 Jul 2023 to 7 Jul 2023"),
        (pd.date_range(end="2024-06-30", periods=80, freq="W"), 2, "9 Jul 2023 to 16 Jul 2023"),
        (pd.date_range(end="2025-01-31", periods=40, freq="ME"), 2, "Feb 2024 to Mar 2024"),
        (pd.date_range(end="2024-10-01", periods=20, freq="QS"), 1, "Jan\N{EN DASH}Mar 2024"),
    ],
)
def test_last_year_is_the_matching_period(times, horizon, period):
    sales = pd.Series(np.arange(len(times)) + 1.0, times)
    assert f"for {period}." in summary(network(horizon=horizon, max_steps=0), sales)


def test_a_model_fitted_on_older_data_is_copied_and_fitted_again():
    sales = one_shop(90)
    old = network().fit(sales[:60])
    assert "1 Jul 2024 to 28 Jul 2024" in summary(old, sales)
    assert old.forecast()["date"].iloc[0] == sales["date"][60]
    assert make_review(old, sales[:60]).model is old


def test_a_pipeline_reports_the_future_values_as_the_user_gave_them(tmp_path):
    sales = one_shop(60).assign(price=np.tile([1.5, 2.5, 2.0], 20))
    future = pd.DataFrame({"date": pd.date_range("2024-07-01", periods=7), "price": 1.234})
    scale = ColumnTransformer([("scale", StandardScaler(), ["price"])], remainder="passthrough")
    pipe = make_pipeline(scale.set_output(transform="pandas"), network(horizon=7))
    page = page_of(pipe, sales[["date", "price"]], tmp_path, y=sales["sales"], future=future)
    expected = pipe.fit(sales[["date", "price"]], sales["sales"]).predict(future)
    np.testing.assert_allclose(download(page)["forecast"], expected, rtol=1e-6)
    assert "date price 2024-07-01 1.234" in words(page)
    assert "The backtest used the real values" in page


def test_a_pipeline_s_future_needs_no_past_covariates(tmp_path):
    sales = one_shop(60).assign(price=np.tile([1.5, 2.5, 2.0], 20), visits=np.arange(60.0))
    future = pd.DataFrame({"date": pd.date_range(sales["date"].max(), periods=8)[1:], "price": 1.5})
    scale = ColumnTransformer(
        [("scale", StandardScaler(), ["price", "visits"])], remainder="passthrough", verbose_feature_names_out=False
    )
    pipe = make_pipeline(scale.set_output(transform="pandas"), network(horizon=7, past_covariates=["visits"]))
    X, y = sales[["date", "price", "visits"]], sales["sales"]
    page = page_of(pipe, X, tmp_path, y=y, future=future)
    expected = pipe.fit(X, y).predict(future.assign(visits=0.0))
    np.testing.assert_allclose(download(page)["forecast"], expected, rtol=1e-6)


def test_a_long_download_is_zipped_and_keeps_the_digits_that_matter(tmp_path, monkeypatch):
    monkeypatch.setattr(html, "MAX_PLAIN_ROWS", 5)
    model, sales = WeekdayMean(), one_shop(10)
    table = download(page_of(model, sales, tmp_path), compression="zip")
    np.testing.assert_allclose(table["mean"], model.fit(sales).forecast(7)["mean"], rtol=0.002)


def test_the_pdf_holds_the_same_answers_and_leaves_matplotlib_as_it_was(case, tmp_path):
    model, sales, _, text = case
    figures = plt.get_fignums()
    with matplotlib.rc_context({"font.size": 30, "svg.fonttype": "path"}):
        pages = PdfReader(report(model, sales, tmp_path / "new" / "report.pdf")).pages
        assert (matplotlib.rcParams["font.size"], plt.get_fignums()) == (30, figures)
    printed = "".join("".join(page.extract_text() for page in pages).split())
    assert re.search(r"Expected total (\S+)", text)[1] in printed
    assert all(name in printed for name in NAMES)


@pytest.mark.parametrize(
    "days, title",
    [(500, r"Held out: \d+% more error than repeating last week"), (10, r"sales\. There is too little history.* 15")],
)
def test_a_pictures_title_gives_the_verdict_without_its_caveat(days, title, tmp_path):
    save_plot(make_review(WeekdayMean(factor=1.6), one_shop(days)), tmp_path / "plot.svg")
    assert re.search(title + "</text>", (tmp_path / "plot.svg").read_text(encoding="utf-8"))


def test_a_summary_does_not_wait_for_matplotlib():
    code = "import sys, tsrnn._report, tsrnn._backtest; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_wrong_suffix_is_refused_before_the_data_is_read(tmp_path):
    with pytest.raises(ValueError, match=r"\.html, \.htm or \.pdf"):
        report(network(), None, tmp_path / "report.csv")
