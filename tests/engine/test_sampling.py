import numpy as np
import pytest

from tsrnn._engine.kernels.sources import PICK
from tsrnn._engine.sampling import Pool, by_recency, in_order, in_passes


@pytest.fixture
def pool():
    table = np.zeros(4, PICK)
    table["series"] = np.arange(4)
    return Pool(table, np.array([1, 20, 40, 70]), np.array([10, 0, 23, 3]))


ORIGINS = [*range(1, 11), *range(40, 63), *range(70, 73)]


def test_each_pass_holds_every_window_once(pool):
    sample = in_passes(pool, 4, np.random.default_rng(0))
    for _ in range(3):
        assert sorted(sample(9)["origin"].ravel()) == ORIGINS


def test_recency_draws_every_window_and_no_other(pool):
    origins = by_recency(pool, 50, np.random.default_rng(0))(40)["origin"]
    assert sorted(set(origins.ravel())) == ORIGINS
    assert (origins == 62).sum() > 2 * (origins == 40).sum()


def test_a_state_is_resumed_only_by_the_next_chunk_of_its_series(pool):
    sample = in_order(pool, 3, np.random.default_rng(0), chunk=5)
    picks = np.vstack([sample(7), sample(9)])
    follows = (np.diff(picks["origin"], axis=0) == 5) & (np.diff(picks["series"], axis=0) == 0)
    assert np.array_equal(picks["resumes"][1:], follows) and not picks["resumes"][0].any()
    assert set(picks["origin"].ravel()) == {5, 10, 42, 47, 52, 57, 62, 72}
