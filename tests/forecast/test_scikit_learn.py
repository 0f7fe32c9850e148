import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from joblib import Parallel, delayed
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from shops import by_store, one_shop, quick, shops, split
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.inspection import permutation_importance
from sklearn.metrics import mean_absolute_error, r2_score
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from tsrnn import DataError, RNNForecaster, TimeSplit
from tsrnn._engine.threads import thread_count

FRAME = one_shop(140)
X, Y = FRAME[["date", "price"]], FRAME.sales
ORDERED = {
    "check_methods_sample_order_invariance": "undated rows are consecutive steps",
    "check_methods_subset_invariance": "undated rows are consecutive steps",
    "check_sample_weight_equivalence_on_dense_data": "a repeated row is a further step, not a heavier one",
}
if sklearn.__version__.startswith("1.6."):  # which runs this check even where the tags rule out sparse input
    ORDERED["check_sample_weight_equivalence_on_sparse_data"] = "sparse input is refused"


@parametrize_with_checks([quick(horizon=None)], expected_failed_checks=lambda _: ORDERED)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_every_parameter_is_documented():
    documented = [line.split(" : ")[0].strip() for line in RNNForecaster.__doc__.splitlines() if " : " in line]
    assert set(RNNForecaster().get_params()) <= set(documented)


@pytest.mark.parametrize("method", ["forecast", "future_frame", "explain"])
def test_an_unfitted_model_says_so(method):
    with pytest.raises(NotFittedError):
        getattr(quick(), method)()


def scaled(**options):
    return make_column_transformer((StandardScaler(), ["price"]), **options)


def test_quantiles_pass_through_a_pipeline():
    encoder = scaled(remainder="passthrough").set_output(transform="pandas")
    pipe = make_pipeline(encoder, quick()).fit(X[:-7], Y[:-7])
    forecast = pipe[-1].forecast(future=pipe[0].transform(X[-7:]))
    assert_allclose(pipe.predict(X[-7:], quantiles=[0.1, 0.9]), forecast[["lower_80", "upper_80"]], rtol=1e-6)


@pytest.mark.parametrize(
    "encoder, message",
    [
        (scaled(), "set_output"),
        (scaled().set_output(transform="pandas"), 'remainder="passthrough"'),
        (scaled(remainder="passthrough").set_output(transform="pandas"), "'remainder__date'.*verbose_feature_names"),
    ],
)
def test_a_transformer_that_loses_a_column_gets_the_remedy(encoder, message):
    with pytest.raises(DataError, match=message):
        make_pipeline(encoder, quick(time_col="date")).fit(X, Y)


def test_a_panel_refuses_rows_whose_dates_a_transformer_stripped():
    frame = shops().set_index(["store", "date"])
    pipe = make_pipeline(StandardScaler(), quick()).fit(frame[["price"]], frame.sales)
    assert pipe[-1].future_frame().store.unique().tolist() == ["a", "b"]
    with pytest.raises(DataError, match="set_output"):
        pipe.predict(frame[["price"]])


def test_a_transformed_target_comes_back_in_its_own_units():
    model = TransformedTargetRegressor(quick(), func=np.log, inverse_func=np.exp).fit(X[:-7], Y[:-7])
    assert_allclose(model.predict(X[-7:]), np.exp(quick().fit(X[:-7], np.log(Y[:-7])).predict(X[-7:])))


def test_a_gap_in_cross_validation_lengthens_the_lead():
    folds = TimeSeriesSplit(2, test_size=4, gap=3)
    scores = cross_val_score(quick(), X[["date"]], Y, cv=folds, scoring="neg_mean_absolute_error")
    forecast = quick().fit(FRAME[["date", "sales"]][:-7]).forecast().forecast
    assert -scores[-1] == pytest.approx(mean_absolute_error(Y[-4:], forecast[-4:]))


def test_a_parallel_search_on_a_panel_scores_as_a_serial_one():
    search = GridSearchCV(by_store(), {"lookback": [7, 14]}, cv=TimeSplit(2, 7), error_score="raise")
    serial = clone(search).fit(shops()).cv_results_["mean_test_score"]
    assert_allclose(search.set_params(n_jobs=2).fit(shops()).cv_results_["mean_test_score"], serial)


def test_workers_of_a_search_share_the_cores():
    threads = Parallel(2)(delayed(thread_count)(None) for _ in range(2))
    assert sum(threads) <= max(2, thread_count(None))


def test_score_skips_blank_targets():
    past, later = split(shops(), 7)
    model = by_store().fit(past)
    expected = r2_score(later.sales[1:], model.predict(later)[1:])
    assert model.score(later.assign(sales=later.sales[1:])) == pytest.approx(expected)


def test_permutation_importance_finds_the_covariate_that_matters():
    frame = X.assign(noise=np.random.default_rng(1).normal(size=len(X)))
    model = quick(max_steps=300).fit(frame[:-14], Y[:-14])
    _, price, noise = permutation_importance(model, frame[-14:], Y[-14:], random_state=0).importances_mean
    assert price > 3 * abs(noise)


def test_a_pickled_model_forecasts_the_same():
    model = by_store().fit(shops())
    assert_frame_equal(pickle.loads(pickle.dumps(model)).forecast(), model.forecast(), check_exact=True)


def test_weights_reach_training():
    def forecast(weights):
        return quick(early_stopping=False).fit(X[:-7], Y[:-7], sample_weight=weights).predict(X[-7:])

    assert not np.allclose(forecast(0.01 + (np.arange(133) > 100)), forecast(0.01 + (np.arange(133) < 100)), rtol=1e-6)


def test_a_warm_start_goes_on_from_the_fitted_weights():
    model = quick(early_stopping=False).fit(X[:-7], Y[:-7])
    first = model.predict(X[-7:])
    assert_allclose(model.fit(X[:-7], Y[:-7]).predict(X[-7:]), first)
    assert not np.allclose(model.set_params(warm_start=True).fit(X[:-7], Y[:-7]).predict(X[-7:]), first, rtol=1e-6)
    with pytest.raises(DataError, match=r"warm_start.*'price'"):
        model.fit(X[["date"]], Y)


def test_a_refit_forgets_the_names_of_the_last_one():
    model = quick().fit(X, Y)
    assert model.feature_names_in_.tolist() == ["date", "price"]
    assert not hasattr(model.fit(pd.DatetimeIndex(X.date), Y), "feature_names_in_")


@pytest.mark.parametrize("scoring", ["neg_mean_absolute_error", ["r2", "neg_max_error"], None])
def test_a_search_without_y_ranks_by_the_model_s_own_score_or_is_refused(scoring):
    frame = pd.DataFrame({"date": pd.date_range("2024", periods=70), "y": np.arange(70.0) % 7 / 2})
    model, cv = RNNForecaster(max_steps=0), TimeSplit(2, horizon=7)
    search = GridSearchCV(model, {"horizon": [7, 8]}, cv=cv, scoring=scoring, refit=False)
    if scoring is None:
        assert search.fit(frame).best_score_ > 0.9
    else:
        with pytest.raises(ValueError, match="A named scorer needs y"):
            search.fit(frame)
