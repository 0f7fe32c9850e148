import numpy as np
import pytest
from numpy.testing import assert_allclose

from tsrnn._decomposition import GappySeries

RNG = np.random.default_rng(0)
VALUES, SEEN = RNG.normal(size=53), np.arange(53) % 6 != 2


def test_a_mean_is_that_of_the_seen_rows_nearby():
    distances = np.abs(np.arange(53)[:, None] - np.arange(53))
    expected = [np.mean(VALUES[SEEN & (distance <= 4)]) for distance in distances]
    series = GappySeries(SEEN, np.array([0, 53]), looks_ahead=True)
    assert_allclose(series.means(np.where(SEEN, VALUES, np.nan), 4), expected, atol=1e-12)


def test_a_gappy_series_splits_into_its_level_and_pattern():
    pattern = np.tile([3.0, -1, 0, 2, -4], 40)
    series = GappySeries(np.arange(200) % 13 > 1, np.array([0, 200]), looks_ahead=True)
    level, short, _ = series.decompose(np.where(series.seen, 10 + pattern, 0), (5, 1), 12)
    assert_allclose(level, 10, atol=0.2)
    assert_allclose(short, pattern, atol=0.3)


@pytest.mark.parametrize(("looks_ahead", "changed"), [(True, 30), (False, 20)])
def test_no_part_reads_the_next_series_nor_a_later_row_unless_allowed(looks_ahead, changed):
    series = GappySeries(SEEN, np.array([0, 30, 53]), looks_ahead)
    shifted = VALUES + 9 * (np.arange(53) >= changed)
    before, after = (np.array(series.decompose(values, (3, 6), 4)) for values in (VALUES, shifted))
    assert_allclose(after[:, :changed], before[:, :changed], atol=1e-6)
    assert np.abs(after - before)[:, changed:].max() > 5
