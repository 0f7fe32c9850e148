import os
import pickle
import time
from functools import partial

import dask
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from sklearn.model_selection import GridSearchCV

from tsrnn import DataError, RNNForecaster, TimeSplit, _dask, backtest
from tsrnn._data.roles import Roles
from tsrnn.plotting import ForecastDisplay

DAYS = pd.date_range("2024-01-01", periods=67)


def model(**parameters):
    return RNNForecaster(**{"horizon": 7, "max_steps": 5, "n_models": 1} | parameters)


def make_sales(count=24, days=DAYS[:-7]):
    frame = pd.MultiIndex.from_product([range(count), days], names=["unique_id", "ds"]).to_frame(index=False)
    rng = np.random.default_rng(0)
    return frame.assign(y=1.0 + frame["unique_id"] + rng.poisson(3 + frame["ds"].dt.day_of_week))


def assert_same(lazy, expected, keys=("unique_id", "ds")):
    assert isinstance(lazy, dd.DataFrame)
    found = lazy.compute()
    assert [str(dtype) for dtype in lazy.dtypes] == [str(dtype) for dtype in found.dtypes]
    if "target" in found:  # Dask chooses the dtype of text
        expected = expected.astype({"target": found["target"].dtype})
    pd.testing.assert_frame_equal(*(f.sort_values(list(keys), ignore_index=True) for f in (found, expected)))


@pytest.fixture(scope="module")
def fitted():
    return model().fit(make_sales())


@pytest.fixture(scope="module")
def cluster(fitted):
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard": False}}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as local,
        Client(local, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def client(cluster):
    with dask.config.set(scheduler=cluster), cluster.as_current():
        yield cluster


@pytest.mark.parametrize("order", ["by series", "by time", "shuffled"])
def test_series_that_straddle_partitions_get_the_forecast_of_one_process(client, fitted, order):
    sales = make_sales()
    rows = {"by series": sales, "by time": sales.sort_values("ds"), "shuffled": sales.sample(frac=1, random_state=0)}
    lazy = dd.from_pandas(rows[order].reset_index(drop=True), npartitions=5)
    assert_same(fitted.forecast(history=lazy), fitted.forecast())


def test_a_frame_that_fits_in_the_sample_gives_the_model_of_one_process(client, fitted):
    estimator = model().fit(dd.from_pandas(make_sales(), npartitions=5))
    assert_same(estimator.forecast(3, level=50), fitted.forecast(3, level=50))
    assert_same(estimator.future_frame(), fitted.future_frame())


def made_on_a_worker(number, client_pid):
    assert os.getpid() != client_pid
    return make_sales(40).assign(unique_id=lambda f: f["unique_id"] + 40 * number)


def test_the_client_gets_only_a_bounded_sample_drawn_over_all_partitions(client, monkeypatch):
    monkeypatch.setattr(_dask, "SAMPLE_ROWS", 60 * 50)
    lazy = dd.from_map(made_on_a_worker, range(5), client_pid=os.getpid(), meta=make_sales().head(0))
    estimator = model().fit(lazy)
    assert estimator.panel_.lengths.tolist() == [60] * 50
    assert set(estimator.panel_.keys["unique_id"] // 40) == set(range(5))
    assert len(estimator.forecast()) == 200 * 7
    with pytest.raises(DataError, match="history="):
        pickle.loads(pickle.dumps(estimator)).forecast()


def fatal_once(part, flag, client_pid):
    """Ends the worker that first gets the last rows, after the other partitions have had time to be done."""
    if (part["unique_id"] == 23).any() and os.getpid() != client_pid and not flag.exists():
        flag.touch()
        time.sleep(0.3)
        os._exit(1)
    return part


@pytest.mark.parametrize("stage", ["reading", "forecasting"])
def test_forecasts_are_the_same_when_a_worker_dies_half_way(client, fitted, tmp_path, stage):
    fatal = partial(fatal_once, flag=tmp_path / "died", client_pid=os.getpid())
    lazy = dd.from_pandas(make_sales(), npartitions=7)
    if stage == "reading":
        result = fitted.forecast(history=lazy.map_partitions(fatal, meta=lazy))
    else:
        result = fitted.forecast(history=lazy)
        result = result.map_partitions(fatal, meta=result)
    assert_same(result, fitted.forecast())
    assert (tmp_path / "died").exists()
    client.wait_for_workers(2)


def test_backtests_and_searches_run_on_the_cluster_through_joblib(client):
    sales = make_sales(4)
    X, y = sales.drop(columns="y"), sales["y"]
    search = GridSearchCV(model(), {"cell": ["lstm", "gru"]}, cv=TimeSplit(2, 7), refit=False, error_score="raise")
    expected = backtest(model(), sales, n_folds=2).forecasts, search.fit(X, y).cv_results_["mean_test_score"]

    def tasks_run():
        return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    with joblib.parallel_config(backend="dask", client=client, n_jobs=-1):
        before = tasks_run()
        pd.testing.assert_frame_equal(backtest(model(), sales, n_folds=2).forecasts, expected[0])
        between = tasks_run()
        assert np.array_equal(search.fit(X, y).cv_results_["mean_test_score"], expected[1])
    assert before < between < tasks_run()


def test_the_sample_follows_the_seed_and_not_the_partitions(monkeypatch):
    monkeypatch.setattr(_dask, "SAMPLE_SERIES", 6)
    sales = make_sales()
    by_time = dd.from_pandas(sales.sort_values("ds", ignore_index=True), npartitions=20)
    ids = [
        sorted(_dask.fit_sample(lazy, Roles(), seed)["unique_id"])
        for seed, lazy in ((0, by_time), (0, dd.from_pandas(sales, npartitions=3)), (1, by_time))
    ]
    assert len(ids[0]) == 6 * 60
    assert ids[0] == ids[1] != ids[2]


def test_a_sample_is_not_drawn_as_if_it_were_all_the_series():
    estimator = model().fit(dd.from_pandas(make_sales(), npartitions=2))
    with pytest.raises(DataError, match="only a sample"):
        ForecastDisplay.from_estimator(estimator)


def test_nothing_is_computed_until_asked(fitted):
    def refuse(*_, **__):
        raise AssertionError("computed")

    with dask.config.set(scheduler=refuse):
        result = fitted.forecast(history=dd.from_pandas(make_sales(), npartitions=3))
    assert list(result.columns) == list(fitted.forecast().columns)


@pytest.mark.parametrize("lazy_future", [False, True])
@pytest.mark.parametrize("gaps", ["auto", "zero"])
def test_covariates_known_ahead_come_from_either_kind_of_frame(client, lazy_future, gaps):
    sales = make_sales(days=DAYS).assign(price=lambda f: f["y"] % 4)
    past, future = sales[sales["ds"] < DAYS[-7]], sales[sales["ds"] >= DAYS[-7]].drop(columns="y")
    estimator = model(future_covariates="price", gaps=gaps).fit(past)
    given = dd.from_pandas(future.sort_values("ds", ignore_index=True), npartitions=2) if lazy_future else future
    result = estimator.forecast(history=dd.from_pandas(past, npartitions=5), future=given)
    assert_same(result, estimator.forecast(future=future))


@pytest.mark.parametrize("parameters", [{"gaps": "zero"}, {"aggregate": "sum", "freq": "W", "horizon": 2}])
def test_a_partition_of_quiet_series_runs_to_the_end_of_all_the_data(parameters):
    sales = make_sales()
    sales = sales[(sales["unique_id"] >= 12) | sales["ds"].between(DAYS[9], DAYS[45])]
    estimator = model(**parameters).fit(sales)
    assert_same(estimator.forecast(history=dd.from_pandas(sales, npartitions=6)), estimator.forecast())


@pytest.mark.parametrize("index", [None, "store", "ds"])
def test_files_with_text_ids_empty_partitions_and_several_targets(tmp_path, index):
    sales = make_sales().rename(columns={"unique_id": "store"}).assign(orders=lambda f: f["y"] // 2)
    sales.assign(store="s" + sales["store"].astype(str), kind=sales["store"] % 2).to_csv(
        tmp_path / "s.csv", index=False
    )
    lazy = dd.read_csv(tmp_path / "s.csv", blocksize=8000)
    lazy = lazy[~lazy["store"].isin([f"s{number}" for number in range(8)])]
    lazy = lazy if index is None else lazy.set_index(index)
    estimator = model(id_col=["kind", "store"], target_col=["y", "orders"]).fit(lazy)
    assert_same(estimator.forecast(), estimator.forecast(history=lazy.compute()), ("store", "target", "ds"))


def test_one_series_and_categorical_ids(fitted):
    one = make_sales(1).drop(columns="unique_id")
    assert_same(model().fit(dd.from_pandas(one, npartitions=3)).forecast(), model().fit(one).forecast(), ["ds"])
    sales = make_sales().astype({"unique_id": "category"})
    assert_same(fitted.forecast(history=dd.from_pandas(sales, npartitions=5)), fitted.forecast(history=sales))


def test_faults_are_refused_with_their_cause(fitted, monkeypatch):
    lazy = dd.from_pandas(make_sales(), npartitions=3)
    with pytest.raises(DataError, match="lacks the column 'ds'"):
        fitted.forecast(history=lazy.drop(columns="ds"))
    with pytest.raises(DataError, match="more than once"):
        fitted.forecast(history=dd.concat([lazy, lazy.partitions[0]])).compute()
    with pytest.raises(DataError, match="no rows"):
        model().fit(lazy[lazy["y"] < 0])
    monkeypatch.setattr(_dask, "MAX_SERIES_ROWS", 59)
    with pytest.raises(DataError, match="One series has 60 rows"):
        model().fit(lazy)


@pytest.mark.parametrize("first_blank", [0, 3])
def test_a_partition_whose_series_have_no_recent_value_is_left_out(first_blank):
    days = pd.date_range("2020-01-01", periods=1500)
    sales = make_sales(4, days)
    sales.loc[(sales["unique_id"] < 2) & (sales["ds"] >= days[first_blank]), "y"] = np.nan
    estimator = model().fit(sales)
    assert_same(estimator.forecast(history=dd.from_pandas(sales, npartitions=2)), estimator.forecast())
