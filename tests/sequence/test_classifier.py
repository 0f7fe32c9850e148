import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import TimeSeriesSplit, cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import tsrnn
from tsrnn import DataError, RNNClassifier
from tsrnn._io.archive import read_archive, write_archive

CYCLE = list("abcbd" * 30)
DATES = pd.date_range("2024-01-01", periods=150)
MACHINES = pd.DataFrame(
    {"machine": ["m"] * 150 + ["n"] * 150, "date": [*DATES, *DATES], "state": CYCLE + CYCLE[1:] + ["a"]}
)
ORDERED = dict.fromkeys(
    ("check_methods_sample_order_invariance", "check_methods_subset_invariance"), "rows are consecutive steps"
)


def quick(**parameters):
    return RNNClassifier(**{"lookback": 6, "hidden_size": 16, "max_steps": 150, "n_models": 1} | parameters)


@pytest.fixture(scope="module")
def machines():
    return quick(id_col="machine").fit(MACHINES)


@parametrize_with_checks([quick(lookback=2)], expected_failed_checks=lambda _: ORDERED)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_every_parameter_is_documented():
    assert [name for name in RNNClassifier().get_params() if name not in RNNClassifier.__doc__] == []


@pytest.mark.parametrize(
    "form",
    [
        "".join,
        tuple,
        np.array,
        pd.Series,
        pd.Categorical,
        lambda labels: pd.Series(labels, dtype="category", name="state"),
        lambda labels: pd.DataFrame({"state": labels, "unused": np.arange(len(labels))}),
        lambda labels: pl.Series("state", labels),
        lambda labels: pl.DataFrame({"state": labels}),
        lambda labels: [labels],
        lambda labels: np.array([labels]),
        lambda labels: pd.Series([labels]),
    ],
)
def test_every_form_of_a_sequence_gives_the_same_model(form):
    model, expected = quick().fit(form(CYCLE)), quick().fit(CYCLE).predict_proba(CYCLE[:20])
    assert model.classes_.tolist() == list("abcd")
    assert_allclose(model.predict_proba(form(CYCLE[:20])), expected, atol=1e-6)
    assert_allclose(model.predict_proba(CYCLE[:20]), expected, atol=1e-6)
    assert "".join(model.sample(7, temperature=0)) == "abcbdab"


@pytest.mark.parametrize(
    "labels", [[3, -1, 20240131], [True, False], [1.0, 2.0], ["May", "June"], ["2024-01", "2024-02"]]
)
def test_labels_come_back_as_they_were_given(labels):
    drawn = quick().fit(labels * 40).sample(len(labels), temperature=0).tolist()
    assert drawn == labels and type(drawn[0]) is type(labels[0])


def test_a_list_of_strings_is_one_sequence_of_words():
    assert quick().fit(["to", "be", "or", "not"] * 30).sample(2, temperature=0).tolist() == ["to", "be"]


def test_each_sequence_of_a_long_frame_is_continued(machines):
    assert ["".join(row) for row in machines.sample(4, temperature=0)] == ["abcb", "bcbd"]


def test_dated_rows_are_answered_in_the_order_given_and_after_their_history(machines):
    future = pd.DataFrame({"machine": ["n", "m", "m"], "date": DATES[-1] + pd.to_timedelta([1, 13, 1], "D")})
    assert machines.predict(future).tolist() == ["b", "c", "a"]
    shuffled = MACHINES.sample(frac=1, random_state=0)
    assert_allclose(machines.predict_proba(shuffled), machines.predict_proba(MACHINES)[shuffled.index], atol=1e-6)
    assert_allclose(machines.predict_proba(MACHINES[-9:]), machines.predict_proba(MACHINES)[-9:], atol=1e-6)


def test_rows_inside_the_history_are_answered_from_its_labels(machines):
    assert_allclose(machines.predict_proba(MACHINES.drop(columns="state")), machines.predict_proba(MACHINES), atol=1e-6)


def test_undated_sequences_may_be_interleaved():
    mixed = MACHINES.sort_values("date", kind="stable").drop(columns="date")
    assert ["".join(row) for row in quick(id_col="machine").fit(mixed).sample(3, temperature=0)] == ["abc", "bcb"]


def test_cross_validation_continues_each_folds_history():
    scores = cross_val_score(quick(), pd.DataFrame(index=DATES), pd.Series(CYCLE, DATES), cv=TimeSeriesSplit(2))
    assert scores.min() > 0.9


def test_a_target_left_in_x_and_future_values_of_past_covariates_are_not_read():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"heat": rng.normal(size=600)})
    X["state"] = np.where(X.heat.shift(1) > 0, "hot", "cool")
    model = quick(past_covariates="heat").fit(X[:400], X.state[:400])
    assert model.score(X[400:], X.state[400:]) < 0.65
    assert np.mean(model.predict(X[400:], X.state[400:]) == X.state[400:]) > 0.9


def test_an_unseen_label_counts_as_a_blank_and_as_a_miss():
    model = quick().fit(CYCLE)
    assert_array_equal(model.predict_proba(list("abcZd")), model.predict_proba([*"abc", None, "d"]))
    whole = model.score(CYCLE[:20])
    assert whole >= 0.9
    assert model.score([*CYCLE[:19], "Z"]) == pytest.approx(whole - 1 / 20)


def test_uneven_times_are_refused_until_the_rows_are_taken_in_order():
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.random.default_rng(0).uniform(1, 900, 150).cumsum(), "s")
    log = pd.DataFrame({"time": times, "state": CYCLE})
    with pytest.raises(DataError, match="time_col=False"):
        quick().fit(log)
    assert quick(time_col=False, target_col="state").fit(log).sample(2, temperature=0).tolist() == ["a", "b"]


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([], "no rows"),
        ([None, None], "blank"),
        ([0.5, 1.5], "continuous values.*RNNForecaster"),
        (np.arange(6_000), "past the limit of 5,000"),
        ([["a"], []], "Sequence 1 is empty"),
        ([["a"], "b"], "both labels and sequences"),
        (pd.DataFrame({"a": CYCLE, "b": CYCLE}), "'a', 'b'.*target_col"),
        (MACHINES[["date", "state"]], "more than once"),
        (MACHINES.assign(state="a").rename(columns={"state": "y"}), "id_col='machine'"),
    ],
)
def test_bad_data_is_refused_and_leaves_the_model_whole(X, message):
    model = quick().fit(CYCLE)
    with pytest.raises(DataError, match=message):
        model.fit(X)
    assert model.sample(1, temperature=0).tolist() == ["a"]


@pytest.mark.parametrize("arguments", [{"n": 0}, {"n": 10**9}, {"temperature": -1}, {"temperature": np.nan}])
def test_bad_arguments_of_sample_are_named(machines, arguments):
    with pytest.raises(ValueError, match=f"^{next(iter(arguments))}"):
        machines.sample(**arguments)


def test_an_unfitted_model_says_so():
    with pytest.raises(NotFittedError):
        RNNClassifier().sample(3)


@pytest.mark.parametrize("labels", [["a"], ["a", "a", "a"], ["a", "b"]])
def test_the_shortest_sequences_can_be_fitted(labels):
    model = RNNClassifier().fit(labels)
    assert set(model.sample(5)) <= set(labels)
    assert_allclose(model.predict_proba(labels).sum(axis=1), 1)


def test_threads_do_not_change_the_result():
    one, two = (quick(n_jobs=n, n_models=2).fit(CYCLE).predict_proba(CYCLE) for n in (1, 2))
    assert_array_equal(one, two)


def test_saved_and_pickled_models_answer_alike(tmp_path):
    frame = MACHINES.assign(load=np.arange(300) % 7, site=MACHINES.machine)
    roles = {"id_col": "machine", "target_col": "state", "future_covariates": "load", "static_covariates": "site"}
    model = quick(lookback=None, **roles).fit(frame)
    model.save(tmp_path / "model.tsrnn")
    for copy in (tsrnn.load(tmp_path / "model.tsrnn"), pickle.loads(pickle.dumps(model))):
        assert copy.get_params() == model.get_params()
        assert_array_equal(copy.predict_proba(frame), model.predict_proba(frame))
        assert_array_equal(copy.sample(9), model.sample(9))


@pytest.mark.parametrize(("name", "value"), [("hidden_size", 64), ("lookback", None), ("n_models", 2), ("cell", "x")])
def test_a_file_whose_settings_do_not_suit_its_weights_is_refused(machines, tmp_path, name, value):
    machines.save(path := tmp_path / "model.tsrnn")
    kind, meta, arrays = read_archive(path)
    meta["model"]["networks"][0][name] = value
    write_archive(path, kind, meta, arrays)
    with pytest.raises(DataError, match="damaged"):
        tsrnn.load(path)


def test_the_labels_are_never_suggested_as_ids():
    frame = pd.DataFrame({"date": DATES.repeat(2), "state": ["up", "down"] * 150})
    with pytest.raises(DataError, match="time_col=False") as raised:
        RNNClassifier().fit(frame)
    assert "id_col" not in str(raised.value)
