import numpy as np
import pytest

from tsrnn._engine.kernels.sources import WINDOW_INDEX
from tsrnn._engine.sampling import Pool, by_recency, in_order, in_passes


@pytest.fixture
def pool():
    table = np.zeros(4, WINDOW_INDEX)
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
    windows = np.vstack([sample(7), sample(9)])
    follows = (np.diff(windows["origin"], axis=0) == 5) & (np.diff(windows["series"], axis=0) == 0)
    assert np.array_equal(windows["resumes"][1:], follows) and not windows["resumes"][0].any()
    assert set(windows["origin"].ravel()) == {5, 10, 42, 47, 52, 57, 62, 72}


def test_a_few_draws_cover_the_series_and_their_times_evenly():
    many = Pool(np.zeros(10, WINDOW_INDEX), 100 * np.arange(10), np.full(10, 100))
    origins = by_recency(many, 25, np.random.default_rng(0), recency=1)(40)["origin"]
    counts = np.bincount(origins.ravel() // 20)  # 20 are due in each; independent draws would stray by 10
    assert len(counts) == 50 and abs(counts - 20).max() <= 4
