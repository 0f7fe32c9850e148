import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import TimeSeriesSplit, cross_val_score

from tsrnn import DataError, TimeSplit

DAYS = pd.date_range("2024-01-01", periods=40)


def as_lists(folds):
    return [(train.tolist(), test.tolist()) for train, test in folds]


@pytest.mark.parametrize("gap", [0, 3])
@pytest.mark.parametrize(
    "X",
    [
        pd.DataFrame({"day": DAYS}),
        pd.DataFrame({"day": DAYS.strftime("%d.%m.%Y")}),
        pd.DataFrame(index=pd.bdate_range("2024-01-01", periods=40)),
        pd.Series(1.0, pd.period_range("2020-01", periods=40, freq="M")),
        pd.DataFrame({"ds": np.arange(40) * 5 + 2}),
        pl.DataFrame({"day": DAYS.to_numpy()}),
        np.zeros((40, 2)),
    ],
)
def test_one_ordered_series_is_cut_as_scikit_learn_cuts_it(X, gap):
    expected = TimeSeriesSplit(3, test_size=5, gap=gap).split(np.zeros(40))
    assert as_lists(TimeSplit(3, 5, gap).split(X)) == as_lists(expected)


def test_a_shuffled_ragged_panel_with_holes_is_cut_at_the_same_dates():
    panel = pd.concat([pd.DataFrame({"store": "a", "day": DAYS}), pd.DataFrame({"store": "b", "day": DAYS[9:36]})])
    panel = panel[panel["day"] != "2024-02-06"].sample(frac=1, random_state=0)
    folds = list(TimeSplit(2, 7, gap=2).split(panel))
    expected = [("2024-01-24", "2024-01-27", "2024-02-02"), ("2024-01-31", "2024-02-03", "2024-02-09")]
    for (train, test), (cutoff, first, last) in zip(folds, expected, strict=True):
        assert np.array_equal(train, np.flatnonzero(panel["day"] <= cutoff))
        assert np.array_equal(test, np.flatnonzero(panel["day"].between(first, last)))


def test_times_may_come_from_the_index_of_y():
    y = pd.Series(0.0, pd.MultiIndex.from_product([["a", "b"], DAYS]))
    assert next(TimeSplit(1, 2).split(np.zeros((80, 1)), y))[1].tolist() == [38, 39, 78, 79]


def test_an_order_log_is_cut_between_whole_periods():
    log = pd.DataFrame({"at": DAYS[0] + pd.to_timedelta(np.random.default_rng(0).uniform(0, 91, 500), "D")})
    train, test = next(TimeSplit(1, 1, freq="MS").split(log))
    assert np.array_equal(test, np.flatnonzero(log["at"].dt.month == 3))
    assert len(train) + len(test) == 500


def test_the_horizon_defaults_to_the_calendars():
    months = pd.DataFrame(index=pd.date_range("2020-01-01", periods=60, freq="MS"))
    assert [len(test) for _, test in TimeSplit().split(months)] == [12, 12, 12]


def test_scikit_learn_scores_the_folds():
    X, y = pd.DataFrame({"day": DAYS, "shipped": DAYS[::-1]}), np.arange(40.0)
    cv = TimeSplit(2, 10, time_col="day")
    assert cross_val_score(DummyRegressor(), X, y, cv=cv, scoring="neg_mean_absolute_error").tolist() == [-15, -20]


@pytest.mark.parametrize(
    ("splitter", "days", "message"),
    [(TimeSplit(4, 10), DAYS, "spans 40 steps"), (TimeSplit(2, 3), DAYS.delete([34, 35, 36]), "Fold 1 falls in a gap")],
)
def test_an_empty_fold_is_refused(splitter, days, message):
    with pytest.raises(DataError, match=message):
        list(splitter.split(pd.DataFrame({"day": days})))


@pytest.mark.parametrize("bad", [{"n_splits": 0}, {"horizon": 2.5}, {"gap": -1}])
def test_bad_counts_are_refused_by_name(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        TimeSplit(**bad)
