"""Patterns that anyone can read from a series' past are in its forecast, under the defaults."""

import numpy as np
import pandas as pd
import patterns
import pytest
from patterns import timeline

from tsrnn import RNNForecaster
from tsrnn.datasets import load_aus_retail

YEARS = timeline(1100)


def sibling(kind):
    """A kind's arguments are given in the table, and its random generator in the test."""
    return lambda *arguments, **options: lambda rng: kind(rng, *arguments, **options)


scaled, only_on, holiday, event = map(
    sibling, (patterns.scaled_days, patterns.only_on, patterns.around_holiday, patterns.event)
)
wave, rota, delayed, response = map(sibling, (patterns.wave, patterns.rota, patterns.delayed, patterns.response))
few_differ, profits, life = map(sibling, (patterns.few_differ, patterns.profits, patterns.life))
newcomer, lumpy, untidy = map(sibling, (patterns.newcomer, patterns.lumpy, patterns.untidy))


def day(*numbers):
    return lambda times: times.day.isin(numbers)


def month(*numbers):
    return lambda times: times.month.isin(numbers)


def nth(n, weekday):
    return lambda times: (times.day_name() == weekday) & ((times.day - 1) // 7 == n - 1)


def dates(first, last):
    """From one date of the year to another, each as "month-day"."""
    return lambda times: (times.strftime("%m-%d") >= first) & (times.strftime("%m-%d") <= last)


def anchored(freq):
    return lambda times: times.isin(pd.date_range(times[0], times[-1], freq=freq))


def pay_day(times):
    return times.isin([pd.offsets.BDay().rollback(date) for date in times[times.day == 25]])


def black_friday(times):
    return dates("11-23", "11-29")(times) & (times.day_name() == "Friday")


def holidays_of(country, name="", by="D"):
    return lambda times: times.to_period(by).isin(patterns.holiday_dates(country, name).to_period(by))


SIBLINGS = {
    # The calendar repeats
    "doubled on the 15th for 39 months": scaled(timeline(1200), day(15), 2),
    "a day that once failed to come": scaled(timeline(430), lambda times: day(6)(times) & (times > "2024-05-31"), 3),
    "halved on the 28th": scaled(YEARS, day(28), 0.5),
    "the 31st": scaled(YEARS, day(31), 2),
    "twice a month": scaled(YEARS, day(1, 16), 2),
    "a day seen four times": scaled(timeline(150), day(10), 3),
    "a day in much noise": scaled(YEARS, day(10), 3, noise=0.2),
    "a day in counts": scaled(YEARS, day(10), 2, noise="counts"),
    "a day in a growing panel": scaled(timeline(600), day(10), 2, series=6, growth=1.5),
    "the first five days": scaled(YEARS, day(1, 2, 3, 4, 5), 1.6),
    "pay day or the working day before": scaled(YEARS, pay_day, 2),
    "the first working day": scaled(timeline(700, "B"), anchored("BMS"), 2),
    "the fourth Thursday": scaled(YEARS, nth(4, "Thursday"), 2),
    "closed on the first Sunday": scaled(YEARS, nth(1, "Sunday"), 0),
    "the first week of the month": scaled(timeline(170, "W"), day(*range(1, 8)), 1.5, horizon=10),
    "one date seen twice": scaled(timeline(800), dates("06-06", "06-06"), 4),
    "Black Friday without a country": scaled(timeline(1500, end="2024-12-08"), black_friday, 4, horizon=21),
    "a fortnight of the year": scaled(timeline(1200), dates("06-01", "06-14"), 2.5),
    "closed in August": scaled(timeline(1200, end="2025-08-20"), month(8), 0),
    "only on the second Tuesday": only_on(YEARS, nth(2, "Tuesday")),
    "only in December, monthly": only_on(timeline(48, "MS"), month(12), 12),
    "only in summer, weekly": only_on(timeline(230, "W", "2025-07-20"), month(6, 7, 8), 13),
    "only in summer, which ends": only_on(timeline(1300, end="2025-09-15"), month(6, 7, 8)),
    "only in the last quarter": only_on(timeline(28, "QS"), month(10), 4),
    # Cycles that the calendar does not know
    "a wave of ten days": wave(10, 400),
    "the moon": wave(29.53, 700),
    "the tide": wave(12.42, 1200, "h", 48),
    "a wave of 40 months": wave(40, 260, "MS", 18),
    "every other week": rota(7, 14, 400),
    "four days on and four off": rota(4, 8, 400),
    "one day in three weeks": rota(1, 21, 500),
    "every ninth day in a panel": rota(1, 9, 300, series=5),
    "every fourth week": rota(1, 4, 160, "W", 12),
    "every fifth hour": rota(1, 5, 900, "h", 24),
    "every fourth year": rota(1, 4, 48, "YS", 8),
    # Holidays and events
    "Cyber Monday": holiday("US", "Thanksgiving", [4], 3),
    "Ramadan in Turkey": holiday("TR", "Eid al-Fitr", range(-29, 0), 0.6, years=3),
    "Ramadan in Indonesia": holiday("ID", "Eid al-Fitr", range(-29, 0), 1.6),
    "carnival": holiday("DE", "Easter Monday", [-49], 2.5),
    "before Chinese New Year": holiday("CN", "Chinese New Year (Spring", range(-10, 0), 2),
    "closed over Easter": holiday("NL", "Easter Monday", [-2, -1, 0], 0),
    "a regional holiday under a bare country": holiday("DE-BY", "Corpus Christi", [0], 0.3, told="DE"),
    "closed on Japan's holidays": scaled(timeline(900, end="2025-05-10"), holidays_of("JP"), 0, country="JP"),
    "holidays by the hour": scaled(timeline(6000, "h", "2025-05-02"), holidays_of("PL"), 0.4, 48, country="PL"),
    "Easter by the month": scaled(
        timeline(150, "MS", "2024-12-01"), holidays_of("DE", "Good Friday", "M"), 1.5, 12, country="DE"
    ),
    "an event seen once": event(300, 1, 3),
    "an event that closes": event(500, 5, 0),
    "three days after an event": event(700, 6, 2, offsets=[3]),
    "the week after an event": event(200, 6, 0.5, "W", offsets=[1], horizon=8),
    "a monthly event": event(96, 4, 2, "MS", horizon=8),
    # Covariates
    "a delay of a week": delayed({7: 2}),
    "a delay of 55 days": delayed({55: 2}),
    "a promotion that pulls sales forward": delayed({0: 2, 1: -0.6, 2: -0.4}, flag=True),
    "a fading effect": delayed({lag: 1.5 * 0.6**lag for lag in range(12)}),
    "the delay of a smooth covariate": delayed({5: 6}, memory=0.85),
    "a delay of two months": delayed({2: 2}, 84, "MS", 6),
    "a delay of five hours": delayed({5: 2}, 900, "h", 24),
    "a delay in 90 days of history": delayed({3: 2}, 90),
    "a lead of three weeks": delayed({21: 2}, role="past"),
    "a lead of three months": delayed({3: 2}, 96, "MS", 3, "past"),
    "a lead in a panel": delayed({8: 2}, 200, horizon=7, role="past", series=6),
    "a price below any seen": response(lambda x: 5e3 / x**2, (4, 8), (2.5, 3)),
    "diminishing returns": response(lambda x: 20 * np.sqrt(x), (5, 50), (70, 90)),
    "a threshold": response(lambda x: 50 + 60 * (x > 20), (0, 30), (22, 30)),
    # Each series answers in its own way
    "one shop of twenty stays open": few_differ(1, 20, 1, 0),
    "two shops answer the other way": few_differ(2, 15, 0.5, 2),
    "two shops gain from an event": few_differ(2, 15, 3, 1, "event"),
    "two shops open on holidays": few_differ(2, 12, 1, 0, "DE", 800),
    "two shops lack the others' day": few_differ(2, 12, 1, 3, "calendar"),
    "two shops ignore a monthly promotion": few_differ(2, 15, 1, 2, count=72, freq="MS", share=0.1),
    "a small profit among large ones": profits(1e-3, day(1)),
    "a large profit among small ones": profits(1e3, nth(1, "Friday")),
    # Lives of products
    "stopped for four months": life([(40, 1), (4, 0)], "MS"),
    "stopped for eight weeks": life([(130, 1), (8, 0)], "W", 26),
    "stopped for a fortnight": life([(400, 1), (14, 0)], horizon=60),
    "stopped among the living": life([(50, 1), (6, 0)], "MS", series=2, alive=20),
    "the mean of a stopped product": life([(40, 1), (6, 0)], "MS", column="mean"),
    "up by a third for three weeks": life([(880, 1), (21, 1.33)], horizon=28, noise=0.04),
    "down by a third for a fortnight": life([(500, 1), (14, 0.67)], horizon=28, noise=0.04),
    "a last day that was not loaded": untidy(life([(400, 1)], noise=0.04), "last zero"),
    "launched three weeks ago": life([(700, 0), (21, 1)]),
    "back after a pause": life([(400, 1), (90, 0), (21, 1)]),
    "five months old among older ones": newcomer(5, "MS", 60, 12),
    "twelve weeks old among older ones": newcomer(12, "W", 200, 26),
    # The mean adds up
    "rare orders and nothing else": lumpy(0, 40, 0.04, 700),
    "rare weekly orders on a steady demand": lumpy(3, 200, 0.08, 250, "W", 8),
    # Untidy histories
    "a day among holes": untidy(scaled(YEARS, day(28), 0.5), "holes"),
    "a day after a run of zeros": untidy(scaled(YEARS, day(28), 0.5), "outage"),
    "a delay with a refund": untidy(delayed({2: 2}), "refund"),
    "a rota across a jump in level": untidy(rota(4, 8, 400), "jump"),
    "no pattern in a shop launched late, monthly": untidy(life([(72, 1)], "MS", noise=0.05), "late launch"),
}


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("name", SIBLINGS)
def test_the_forecast_continues_the_pattern(name, seed):
    assert list(SIBLINGS[name](np.random.default_rng(seed)).faults()) == []


@pytest.mark.xfail(reason="A third of a young shift is expected to fade, though this series has never had a spell.")
@pytest.mark.parametrize("stages, freq", [([(160, 1), (8, 0.5)], "W"), ([(56, 1), (4, 2)], "MS")])
def test_a_shift_of_a_few_weeks_or_months_lasts(stages, freq):
    assert list(patterns.life(np.random.default_rng(0), stages, freq, noise=0.04).faults()) == []


@pytest.mark.parametrize("country", [None, "AU", "AU-WA"])
def test_three_years_of_clothing_sales_give_a_leap_february_no_invented_effect(country):
    retail = load_aus_retail().query("state == 'Western Australia'")
    sales = retail[retail["industry"].str.startswith("Clothing")].set_index("month")["turnover"]
    february = RNNForecaster(horizon=12, country=country).fit(sales["2013":"2015"]).forecast().iloc[1]
    assert february["forecast"] == pytest.approx(sales["2016-02-01"], rel=0.07)
    assert february["lower_95"] < sales["2016-02-01"] < february["upper_95"]


@pytest.mark.parametrize("count, seed", [(430, 0), (430, 1), (930, 0)])
def test_a_running_total_from_zero_gets_no_invented_cycle(count, seed):
    total = np.random.default_rng(seed).poisson(10, count).cumsum() * 1.0
    found = RNNForecaster(horizon=30).fit(patterns.long_frame(timeline(count - 30), total[:-30])).forecast()
    np.testing.assert_allclose(found["forecast"], total[-30:], rtol=0.03)


@pytest.mark.parametrize("count, factor", [(60, 3), (60, 0), (42, 100)])
def test_one_odd_leap_february_says_little_of_the_length_of_a_month(count, factor):
    pattern = patterns.life(np.random.default_rng(0), [(count - 12, 1)], "MS", noise=0.04)
    pattern.observed[:, pattern.times == "2024-02-01"] *= factor
    assert list(pattern.faults()) == []


@pytest.mark.parametrize("season", [5, 7, 12])
def test_a_forecast_is_the_same_alone_as_beside_earlier_origins(season):
    y = 100 + 10 * np.sin(2 * np.pi * np.arange(2_000) / season) + np.random.default_rng(0).normal(0, 3, 2_000)
    fitted = RNNForecaster(horizon=14, season_length=season, max_steps=2).fit(y)
    alone, beside = (fitted.model_.forecast(fitted.panel_, [0] * len(at), at, 14, []) for at in ([1_900], [1_900, 90]))
    np.testing.assert_array_equal(alone.point[0], beside.point[0])


@pytest.mark.parametrize("count", [36, 60])
def test_an_event_without_any_effect_may_move_to_another_month(count):
    pattern = patterns.life(np.random.default_rng(0), [(count, 1)], "MS", noise=0.03)
    held = pattern.times[:-12][pattern.times[:-12].month == 9].append(pattern.times[-2:-1])
    pattern.options["events"] = pd.DataFrame({"event": "open day", "date": held})
    pattern.shown = pattern.times.month.isin([5, 9])
    assert list(pattern.faults()) == []


@pytest.mark.parametrize("series", [1, 6])
@pytest.mark.parametrize("seed", range(3))
def test_a_volatile_promoted_product_is_not_forecast_below_its_lowest_sales(series, seed):
    rng, shape = np.random.default_rng(seed), (series, 118)
    deal = 1.0 * (rng.random(shape) < 0.3)
    price = 3 - deal * rng.uniform(0.3, 1.2, shape)
    sales = 700 + 1500 * (3 / price) ** 4 * rng.lognormal(0, 0.7, shape)
    options, covariates = {"future_covariates": ["price", "deal"]}, {"price": price, "deal": deal}
    model, future = patterns.Pattern(timeline(118, "W"), sales, sales, 8, 1, True, options, covariates).fitted()
    assert model.forecast(future=future)["forecast"].min() > 700
