import numpy as np
import pandas as pd
import pytest
import sources
from numpy.testing import assert_allclose

from tsrnn import RNNImputer
from tsrnn.datasets import load_bike_rentals, load_online_retail

DAYS = pd.date_range("2022-01-03", periods=700)
WEEKLY = pd.Series(
    np.tile([0.0, 1, 2, 1, 5, 9, -7], 100) + np.random.default_rng(0).normal(size=700).cumsum() * 0.7, DAYS
)
HIDDEN = sources.hide_runs(700, 7)


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def error(filled, truth, hidden=HIDDEN):
    return np.abs(np.asarray(filled - truth, float))[hidden].mean()


def hourly_load():
    hours = pd.date_range("2024-01-01", periods=24 * 120, freq="h")
    drift = pd.Series(np.random.default_rng(1).normal(size=len(hours))).ewm(span=30).mean().ewm(span=8).mean()
    shape = np.sin(2 * np.pi * hours.hour / 24) * np.where(hours.day_of_week < 5, 30, 12)
    return pd.Series(100 + shape + 60 * drift.to_numpy(), hours)


@pytest.mark.parametrize(("truth", "season"), [(WEEKLY, 7), (hourly_load(), 24)], ids=["daily", "hourly"])
def test_it_beats_interpolation_the_seasonal_fill_and_its_one_directional_self(truth, season):
    hidden = sources.hide_runs(len(truth), season)
    holed = truth.mask(hidden)
    both, one = (error(RNNImputer(bidirectional=b).fit_transform(holed), truth, hidden) for b in (True, False))
    assert both < 0.75 * error(holed.interpolate(), truth, hidden)
    assert both < error(sources.seasonal_fill(holed, season), truth, hidden)
    assert both < one


def test_the_network_learns_what_the_regression_cannot(rng):
    steps = np.arange(4_000)
    truth = pd.Series(((steps + rng.integers(2, size=4_000).cumsum()) // 9 % 2) * 10.0)  # a square wave that drifts
    hidden = sources.hide_runs(4_000, 7)
    trained, untrained = (RNNImputer(max_steps=n, season_length=1).fit_transform(truth.mask(hidden)) for n in (None, 0))
    assert error(trained, truth, hidden) < 0.7 * error(untrained, truth, hidden)


@pytest.mark.parametrize(("centre", "scale"), [(1e12, 1), (-5, 1e-9), (-1e100, 1e99)])
def test_guesses_follow_a_change_of_units(centre, scale):
    imputer = RNNImputer(max_steps=0)
    expected = imputer.fit_transform(WEEKLY.mask(HIDDEN))
    assert_allclose((imputer.fit_transform(centre + scale * WEEKLY.mask(HIDDEN)) - centre) / scale, expected, atol=0.02)


@pytest.mark.parametrize("truth", [np.full(700, 7.25), 3 + 0.5 * np.arange(700)], ids=["constant", "straight"])
def test_plain_series_are_filled_exactly(truth):
    assert_allclose(RNNImputer().fit_transform(pd.Series(truth, DAYS).mask(HIDDEN)), truth, atol=0.01)


@pytest.mark.parametrize("spike", [-999, 1e15])
def test_a_mistyped_value_spoils_no_guess_and_is_left_as_it_is(spike):
    holed, row = WEEKLY.mask(HIDDEN), np.flatnonzero(~HIDDEN & np.roll(HIDDEN, -1))[8]  # right before a hole
    clean = RNNImputer().fit_transform(holed)
    holed.iloc[row] = spike
    filled = RNNImputer().fit_transform(holed)
    assert filled.iloc[row] == spike
    assert error(filled, WEEKLY) < 1.2 * error(clean, WEEKLY)


def test_the_season_of_undated_rows_is_found():
    assert RNNImputer(max_steps=0).fit(WEEKLY.mask(HIDDEN).to_numpy()).season_length_ == 7


def test_it_beats_both_plain_fills_on_real_rentals_with_their_weather():
    bikes = load_bike_rentals()
    errors = np.zeros(3)
    for seed in range(5):  # the masks of the manual's table; one alone hides too few days to judge by
        hidden = sources.hide_runs(len(bikes), 7, seed=seed)
        holed = bikes.rentals.mask(hidden)
        filled = RNNImputer(columns="rentals").fit_transform(bikes.assign(rentals=holed)).rentals
        fills = filled, holed.interpolate(limit_direction="both"), sources.seasonal_fill(holed, 7)
        errors += [error(each, bikes.rentals, hidden) for each in fills]
    assert errors[0] < 0.8 * errors[1:].min()


def test_another_column_sharpens_the_guess():
    shop = load_online_retail().set_index("date").astype(float)
    hidden = sources.hide_runs(len(shop), 7)
    holed = shop.assign(revenue=shop.revenue.mask(hidden))
    alone, together = (RNNImputer().fit_transform(each).revenue for each in (holed[["revenue"]], holed))
    assert error(together, shop.revenue, hidden) < 0.7 * error(alone, shop.revenue, hidden)


def test_columns_that_agree_by_chance_do_no_harm():
    walks = pd.DataFrame(np.random.default_rng(2).normal(size=(150, 300)).cumsum(axis=0), DAYS[:150])
    hidden = sources.hide_runs(walks.size, 7).reshape(300, 150).T
    best = walks.mask(hidden).interpolate(limit_direction="both")  # for a random walk
    assert error(RNNImputer(max_steps=50).fit_transform(walks.mask(hidden)), walks, hidden) < 1.1 * error(
        best, walks, hidden
    )


def test_other_series_sharpen_the_guess(rng):
    common = rng.normal(size=700)
    wide = pd.DataFrame(
        {name: size * (common + 0.1 * rng.normal(size=700)) for name, size in [("a", 1), ("b", 90)]}, DAYS
    )
    long = wide.assign(a=wide.a.mask(HIDDEN)).rename_axis("date").reset_index().melt("date", var_name="store")
    assert error(RNNImputer(id_col="store").fit_transform(long).value[:700].to_numpy(), wide.a) < 0.35


def test_the_one_directional_imputer_reads_no_later_row():
    frame = pd.DataFrame({"a": WEEKLY, "b": WEEKLY**2, "c": np.where(WEEKLY > 0, "up", "down")}).mask(
        np.column_stack([sources.hide_runs(700, 7, seed=seed) for seed in range(3)])
    )
    imputer = RNNImputer(bidirectional=False, max_steps=40, n_models=1).fit(frame)
    whole = imputer.transform(frame)
    for end in np.flatnonzero(frame.isna().any(axis=1))[::20] + 1:
        pd.testing.assert_frame_equal(imputer.transform(frame[:end]), whole[:end], rtol=1e-4, atol=1e-4)


def test_a_blank_in_a_sentence_is_filled_from_both_sides(rng):
    sentences = ["the cat drinks milk .", "the dog chews bones .", "the hen lays eggs ."]
    words = " ".join(rng.choice(sentences, 150)).split()
    blanked = ["the", None, "lays", "eggs", ".", "the", "cat", None, "milk", ".", "the", None, "chews", "bones", "."]
    filled = RNNImputer().fit(words).transform(blanked)
    assert " ".join(filled) == "the hen lays eggs . the cat drinks milk . the dog chews bones ."


def test_a_label_is_guessed_from_the_numbers_in_its_row(rng):
    frame = pd.DataFrame({"rain": rng.normal(size=700)}, DAYS)
    sky = pd.Series(np.where(frame.rain > 0, "wet", "dry"), DAYS)
    assert (RNNImputer(columns="sky").fit_transform(frame.assign(sky=sky.mask(HIDDEN))).sky == sky)[HIDDEN].mean() > 0.9


def test_absent_rows_count_as_time_that_passed(rng):
    kept = WEEKLY.mask(HIDDEN)[rng.random(700) > 0.2]
    imputer = RNNImputer(max_steps=30).fit(kept)
    assert_allclose(imputer.transform(kept), imputer.transform(kept.asfreq("D"))[kept.index], atol=1e-5)


def test_rows_that_follow_the_fit_have_it_as_their_past():
    week = pd.Series(np.nan, DAYS[-7:])
    filled = RNNImputer().fit(WEEKLY[:-7]).transform(week)
    assert np.abs(filled - WEEKLY[-7:]).mean() < 2.5
    assert np.corrcoef(filled, WEEKLY[-7:])[0, 1] > 0.95  # the weekly pattern, which no flat guess has


def test_values_of_the_fit_are_not_copied_into_the_holes(rng):
    noise = pd.Series(rng.normal(size=700), DAYS)
    assert error(RNNImputer().fit(noise).transform(noise.mask(HIDDEN)), noise) > 0.6


def test_counts_stay_non_negative_and_flags_stay_flags():
    frame = pd.DataFrame({"sold": WEEKLY.sub(WEEKLY.median()).clip(0), "open": (DAYS.day_of_week < 6) * 1.0})
    filled = RNNImputer().fit_transform(frame.mask(np.column_stack([HIDDEN, HIDDEN])))
    assert filled.sold.min() == 0
    assert filled.open.tolist() == frame.open.tolist()
