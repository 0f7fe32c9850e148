from dataclasses import replace
from io import BytesIO

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from simple_models import QUICK, WeekdayMean, one_shop, shops

import tsrnn
from tsrnn import DataError, backtest, plotting
from tsrnn._wording import short_numbers

EVENTS = pd.DataFrame({"event": ["$x^$ sale", "elsewhere"], "date": "2024-07-03", "shop": ["north", "south"]})


@pytest.fixture
def ax():
    return Figure(figsize=(9, 4)).subplots()


@pytest.fixture(scope="module")
def model():
    return tsrnn.RNNForecaster(horizon=7, id_col="shop", country="US", events=EVENTS, **QUICK).fit(shops(days=100))


@pytest.fixture(scope="module")
def result():
    return backtest(WeekdayMean(), one_shop(100))


def line(ax, label):
    return next(line for line in ax.lines if line.get_label() == label).get_ydata()


def test_one_series_shows_its_history_forecast_bands_and_own_events(model, ax):
    display = plotting.ForecastDisplay.from_estimator(model, series="north", ax=ax)
    expected, band = model.forecast().query("shop == 'north'"), ax.collections[0].get_paths()[0].vertices[:, 1]
    assert_allclose(line(ax, "Forecast"), expected["forecast"])
    assert_allclose(line(ax, "Actual")[-20:], shops(days=100)["sales"][80:100])
    assert set(band) == {*expected["lower_80"], *expected["upper_80"]}
    assert {text.get_text() for text in ax.texts} >= {"$x^$ sale", "Independence Day"}
    assert "elsewhere" not in display.events.tolist()
    display.figure_.savefig(BytesIO())  # as mathematics, the event's name would not parse


def test_a_panel_shows_the_total_of_means_with_its_own_bands(model, ax):
    tested = backtest(WeekdayMean(id_col="shop"), shops(days=100))
    plotting.ForecastDisplay.from_estimator(model, backtest=tested, ax=ax)
    assert_allclose(line(ax, "Forecast"), model.forecast().groupby("date")["mean"].sum())
    assert_allclose(line(ax, "Backtest"), tested.forecasts.groupby("date")["mean"].sum())
    bounds = model.forecast_totals(1, by=None)[["lower_80", "upper_80"]].to_numpy()
    assert set(ax.collections[0].get_paths()[0].vertices[:, 1]) == set(bounds.ravel())


def test_an_unknown_series_is_refused(model, ax):
    with pytest.raises(DataError, match="No series matches"):
        plotting.ForecastDisplay.from_estimator(model, series="east", ax=ax)


def test_small_multiples_show_the_largest_series_first(model, ax):
    display = plotting.PanelDisplay.from_estimator(model, series=2, ax=ax)
    assert [one.get_title("left") for one in display.axes_] == ["west", "south"]


def test_overlapping_folds_show_the_latest_forecast(ax):
    result = backtest(WeekdayMean(), one_shop(100), step=2)
    result.plot(ax)
    assert_allclose(line(ax, "Backtest"), result.forecasts.sort_values("cutoff").groupby("date")["forecast"].last())


def test_the_scatter_has_a_point_for_each_row(result, ax):
    plotting.ScatterDisplay.from_backtest(result, ax=ax)
    assert_allclose(ax.lines[1].get_xydata(), result.forecasts[["actual", "forecast"]])


def test_error_by_lead_time_matches_the_scores(result, ax):
    plotting.LeadTimeDisplay.from_backtest(result, ax=ax)
    expected = result.scores("lead")["mae"].unstack()
    assert_allclose(line(ax, "Model"), expected["WeekdayMean"])
    assert_allclose(line(ax, "Naive guess"), expected["seasonal_naive"])


def test_residuals_and_their_autocorrelation_match_numpy(result, ax):
    residuals = (result.forecasts["actual"] - result.forecasts["forecast"]).to_numpy()
    plotting.ResidualDisplay.from_backtest(result, ax=ax)
    assert_allclose([segment[1, 1] for segment in ax.collections[0].get_segments()], residuals)
    products = np.correlate(residuals - residuals.mean(), residuals - residuals.mean(), "full")[20:]
    bars = plotting.AutocorrelationDisplay.from_backtest(result, ax=Figure().subplots()).ax_.containers[0]
    assert_allclose(bars.datavalues, products[1:11] / products[0])


def test_calibration_bars_are_the_shares_below_inside_and_above(result, ax):
    plotting.CalibrationDisplay.from_backtest(result, ax=ax)
    rows = result.forecasts
    sides = np.sign(rows["actual"] - rows["actual"].clip(rows["lower_80"], rows["upper_80"]))
    assert_allclose([bars.datavalues[0] for bars in ax.containers], [np.mean(sides == side) for side in (-1, 0, 1)])


def test_training_curves_are_the_history(model, ax):
    plotting.TrainingDisplay.from_estimator(model, ax=ax)
    assert_allclose(line(ax, "Training"), model.history_["training_loss"].dropna())


def test_gradient_flow_shows_the_norms_and_how_often_clipping_acted(ax):
    model = tsrnn.RNNForecaster(horizon=7, cell="rnn", clip_norm=1e-9, patch_size=1, **QUICK).fit(one_shop(100))
    plotting.GradientFlowDisplay.from_estimator(model, ax=ax)
    drawn, norms = line(ax, "RNN, clipped in 100% of steps"), model.model_.gradient_flow(model.panel_)
    assert_allclose(np.nan_to_num(drawn), norms)
    assert ax.get_yscale() == "log"


def test_explanations_stack_gains_up_and_losses_down(model, ax):
    parts = plotting.ExplanationDisplay.from_estimator(model, series="north", ax=ax).parts
    assert_allclose(parts["forecast"], model.forecast().query("shop == 'north'")["forecast"], rtol=1e-6)
    parts = pd.DataFrame({"forecast": [14.0], "baseline": 10.0, "a": 5.0, "b": -3.0, "c": 2.0, "idle": 0.0})
    shapes = plotting.ExplanationDisplay(parts).plot(Figure().subplots()).ax_.collections
    spans = {shape.get_label(): set(shape.get_paths()[0].vertices[:, 1]) for shape in shapes}
    assert spans == {"a": {0, 5}, "b": {-3, 0}, "c": {5, 7}}


def test_a_display_makes_its_own_figure_and_changes_no_setting(result):
    before = {name: value for name, value in matplotlib.rcParams.copy().items() if name != "backend"}
    display = replace(result.plot(Figure().subplots()), title="Again").plot()
    assert plt.fignum_exists(display.figure_.number)
    plt.close(display.figure_)
    assert {name: matplotlib.rcParams[name] for name in before} == before


@pytest.mark.parametrize(
    "values, labels",
    [
        ([0, 1_200_000, 2_400_000], ["0", "1.2M", "2.4M"]),
        ([-2500, 0, 2500], ["-2.5K", "0", "2.5K"]),
        ([10_000, 10_025, 10_050], ["10K", "10.025K", "10.05K"]),
        ([0.001, 0.0015], ["0.001", "0.0015"]),
        ([1e12, 1e12 + 10], ["1,000,000,000,000", "1,000,000,000,010"]),
    ],
)
def test_tick_labels_are_short_but_exact(values, labels):
    assert short_numbers(values) == labels
