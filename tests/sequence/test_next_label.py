import numpy as np
import pandas as pd
import pytest
import sources
from numpy.testing import assert_allclose

from tsrnn import RNNClassifier
from tsrnn.plotting import GradientFlowDisplay

LABELS, CHANCES = sources.markov(25_000)
TRAIN, TEST = LABELS[:20_000], LABELS[20_000:]


@pytest.fixture(scope="module")
def chain():
    return RNNClassifier().fit(TRAIN)


def test_log_loss_on_a_third_order_chain_is_within_three_percent_of_its_entropy(chain):
    found = chain.predict_proba(TEST)[np.arange(len(TEST)), TEST]
    assert 0.99 < np.log(found).mean() / np.log(CHANCES[20_000:]).mean() < 1.03


@pytest.mark.parametrize("cell", ["lstm", "gru"])
def test_a_cue_fifty_steps_back_is_recalled(cell):
    train, test = sources.cued(600), sources.cued(200, seed=1)
    assert np.mean(RNNClassifier(cell=cell).fit(train).predict(test)[50::51] == [each[0] for each in test]) > 0.95


@pytest.mark.parametrize("order", [1, 3, 6, 50])
def test_no_n_gram_model_recalls_that_cue(order):
    train, test = sources.cued(600), sources.cued(200, seed=1)
    guesses = np.array(list("?ABCDwxyz"))[sources.ngram_chances(train, test, order)[50::51].argmax(axis=1)]
    assert np.mean(guesses == [each[0] for each in test]) < 0.4


def test_an_answer_depends_on_no_label_from_its_own_row_on(chain):
    changed = np.r_[TEST[:100], (TEST[100:200] + 1) % 4]
    before, after = chain.predict_proba(TEST[:200]), chain.predict_proba(changed)
    assert_allclose(after[:101], before[:101], atol=1e-6)
    assert np.abs(after[101:] - before[101:]).max() > 0.3


def test_sequences_in_one_call_do_not_affect_each_other(chain):
    parts = [TEST[:1], TEST[1:8], TEST[8:150]]
    assert_allclose(chain.predict_proba(parts), np.vstack([chain.predict_proba(part) for part in parts]), atol=1e-6)


def test_a_row_after_a_blank_gets_the_mean_over_what_the_blank_could_be(chain):
    start = TEST[:30].tolist()
    *_, blank, after = chain.predict_proba([*start, None, 0])
    given = np.array([chain.predict_proba([*start, label, 0])[-1] for label in range(4)])
    assert_allclose(after, blank @ given, atol=0.03)


@pytest.mark.parametrize("temperature", [0.5, 1, 3])
def test_draws_follow_the_probabilities_at_their_temperature(chain, temperature):
    start = TEST[:12].tolist()
    tempered = chain.predict_proba([*start, 0])[-1] ** (1 / temperature)
    draws = chain.sample(1, temperature, history=[start] * 4_000)
    assert_allclose(np.bincount(draws[:, 0], minlength=4) / 4_000, tempered / tempered.sum(), atol=0.025)


def test_temperature_zero_feeds_back_the_likeliest_labels(chain):
    drawn = chain.sample(20, temperature=0)
    assert chain.predict(np.r_[TRAIN[-200:], drawn])[-20:].tolist() == drawn.tolist()


def test_draws_repeat_for_a_seed_and_differ_between_seeds(chain):
    assert chain.sample(50).tolist() == chain.sample(50).tolist() != chain.sample(50, random_state=1).tolist()


def test_known_covariates_count_in_their_row_and_past_ones_only_in_the_next():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"load": rng.normal(size=1_500), "shift": rng.choice(["day", "night"], 1_500)})
    frame["state"] = np.where(frame.load.shift(1) > 0, "hot ", "cool ") + frame["shift"]
    model = RNNClassifier(target_col="state", future_covariates="shift", past_covariates="load", lookback=4)
    assert model.fit(frame[:1_200]).score(frame[1_200:]) > 0.95
    frame["state"] = np.where(frame.load > 0, "hot", "cool")
    assert model.fit(frame[:1_200]).score(frame[1_200:]) < 0.6


def test_a_static_covariate_tells_what_a_new_sequence_starts_with():
    frame = pd.DataFrame({"user": np.repeat(np.arange(200), 3), "plan": np.repeat(["free", "paid"] * 100, 3)})
    frame["page"] = np.where(frame.plan == "free", "advert", "editor")
    model = RNNClassifier(id_col="user", target_col="page", static_covariates="plan").fit(frame)
    assert model.predict(pd.DataFrame({"user": [900, 901], "plan": ["paid", "free"]})).tolist() == ["editor", "advert"]


def test_the_gradient_stops_where_it_is_truncated():
    model = RNNClassifier(lookback=20, bptt_steps=6, max_steps=20, early_stopping=False).fit(TRAIN[:500])
    norms = GradientFlowDisplay.from_estimator(model).norms
    assert (norms > 0).tolist() == [True] * 6 + [False] * 14
