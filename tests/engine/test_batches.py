"""Gathered batches serve several steps and several networks."""

import numpy as np
import pytest
from cases import Case, assert_close

from tsrnn._engine.architecture import Architecture
from tsrnn._engine.batches import Batches, Feed, window_bytes
from tsrnn._engine.learner import Learner, OptimizerSettings, Predictor, predict

NET = Architecture("lstm", inputs=3, hidden=5, steps=4)
BATCH = 7


def batches_of(case):
    return case.windows.reshape(-1, BATCH)


def test_steps_on_gathered_batches_are_those_on_their_windows():
    case, order, rates = Case.random(NET, 5 * BATCH), np.array([3, 0, 3, 4, 1]), np.full(5, 0.01)
    direct, replaying = (Learner(NET, case.weights, OptimizerSettings(BATCH)) for _ in range(2))
    batches = Batches(NET, BATCH, 5, most_bytes=1 << 20)
    batches.gather(case.source, batches_of(case), threads=2)
    losses, _ = direct.learn(case.source, batches_of(case)[order], rates)
    assert (replaying.learn_from(batches, order, rates, 1)[0] == losses).all()
    assert (replaying.weights == direct.weights).all()
    assert len(set(losses)) == 5


@pytest.mark.parametrize(("steps", "reuse", "capacity"), [(12, 1, 20), (12, 3, 20), (13, 2.5, 2), (1, 9, 1)])
def test_a_feed_gives_every_member_its_steps_and_each_batch_about_equally_often(steps, reuse, capacity):
    case, drawn = Case.random(NET, 20 * BATCH), []

    def sampler(count):
        drawn.extend(range(len(drawn), len(drawn) + count))
        return batches_of(case)[drawn[-count:]]

    batches = Batches(NET, BATCH, capacity, most_bytes=1 << 20)
    feed = Feed(batches, case.source, sampler, steps, reuse, [np.random.default_rng(0), None])
    taken, first = np.zeros((2, 0), int), 0
    while taken.shape[1] < steps:
        before = len(drawn)
        orders = feed.take(3, threads=1)
        first = before if len(drawn) > before else first
        taken = np.hstack([taken, first + orders])
    assert taken.shape == (2, steps)
    assert len(drawn) == np.ceil(steps / reuse)
    for member in taken:
        assert set(member) == set(drawn)
        assert np.bincount(member).max() <= np.ceil(reuse)
    assert list(dict.fromkeys(taken[1])) == drawn  # without a generator, as a carried state needs them


def test_the_room_for_batches_keeps_to_its_bytes():
    size = 32 * window_bytes(NET)
    assert [Batches(NET, 32, 9, most).capacity for most in (0, 3 * size, 99 * size)] == [1, 3, 9]
    assert all(Batches(NET, batch, 999, 9 * size).tiles.nbytes <= 9 * size for batch in (1, 7, 33, 65))


def test_a_batch_too_large_to_gather_is_refused():
    with pytest.raises(ValueError, match="Lower batch_size"):
        Batches(Architecture("lstm", inputs=500, hidden=1, steps=1_000), 65_536)


@pytest.mark.parametrize("at_once", [32, 100])
def test_a_predictor_asked_again_answers_for_the_new_weights(at_once):
    case, other = Case.random(NET, 100), Case.random(NET, 100, seed=1)
    predictor = Predictor(NET, case.source, case.windows, at_once, threads=1)
    for weights in case.weights, other.weights:
        expected, found = predict(NET, weights[None], case.source, case.windows), predictor.predict(weights[None])
        assert_close(found.outputs, expected.outputs)
        assert found.loss == pytest.approx(expected.loss)
