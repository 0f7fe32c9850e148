"""Generated series whose future can be read from their past, a function for each kind, and the judge of a forecast."""

from dataclasses import dataclass, field

import holidays
import numpy as np
import pandas as pd

from tsrnn import RNNForecaster

TOLERANCE = 0.15  # of a pattern's size
WEEK = np.array([0.9, 0.85, 0.95, 1.0, 1.1, 1.25, 0.95])


def long_frame(times, y, **covariates):
    """From arrays (T,) or (S, T)."""
    shape = np.atleast_2d(y).shape
    rows = pd.MultiIndex.from_product([range(shape[0]), times], names=["unique_id", "ds"]).to_frame(index=False)
    return rows.assign(**{name: np.broadcast_to(x, shape).ravel() for name, x in ({"y": y} | covariates).items()})


def fitted_effects(frame, **options):
    """The effects and the panel, without training a network."""
    model = RNNForecaster(horizon=1, max_steps=0, hidden_size=1, n_jobs=1, **options).fit(frame)
    return model.model_.preprocessor.effects, model.panel_


@dataclass
class Pattern:
    """Arrays are (T,) or (S, T), and their last `horizon` steps are held out."""

    times: pd.DatetimeIndex
    expected: np.ndarray
    observed: np.ndarray
    horizon: int
    size: float | np.ndarray  # what an error counts against
    shown: np.ndarray | bool = True  # the rows that show the pattern, which are judged apart from the others
    options: dict = field(default_factory=dict)
    covariates: dict = field(default_factory=dict)
    judged: int | None = None  # so many of the first series
    column: str = "forecast"

    def fitted(self):
        """A model of the history, and the covariates that it may know of the future."""
        frame = long_frame(self.times, self.observed, **self.covariates)
        known = self.options.get("future_covariates")
        is_past = frame["ds"] < self.times[-self.horizon]
        model = RNNForecaster(horizon=self.horizon, n_jobs=1, **self.options).fit(frame[is_past].dropna(subset="y"))
        return model, frame.loc[~is_past, ["unique_id", "ds", *known]] if known else None

    def faults(self):
        model, future = self.fitted()
        forecast, shape = model.forecast(future=future, level=[95]), np.atleast_2d(self.observed).shape
        found, lower, upper = (
            forecast[name].to_numpy().reshape(-1, self.horizon)[: self.judged]
            for name in (self.column, "lower_95", "upper_95")
        )
        expected, shown, size = (
            np.broadcast_to(x, shape)[: self.judged, -self.horizon :] for x in (self.expected, self.shown, self.size)
        )
        assert shown.any()
        for name, rows in ("shown", shown), ("other", ~shown):
            if rows.any() and (error := (abs(found - expected) / size)[rows].mean()) > TOLERANCE:
                yield f"{name} rows: {found[rows].mean():.4g} for {expected[rows].mean():.4g}, off by {error:.0%}"
        slack = 1e-6 * size
        held = ((lower - slack <= expected) & (expected <= upper + slack))[shown].mean()
        if self.column == "forecast" and held < 0.75:
            yield f"the 95% interval holds {held:.0%} of the expected values"


def timeline(count, freq="D", end="2025-06-20"):
    return pd.date_range(end=end, periods=count, freq=freq)


def ordinary(times):
    """About 60, with the season that suits the frequency."""
    step = (times[-1] - times[0]) / (len(times) - 1) / pd.Timedelta(days=1)
    if step > 5:
        return 60 * (1 + 0.2 * np.cos(2 * np.pi * times.day_of_year.to_numpy() / 365.25))
    return 60 * WEEK[times.day_of_week] * (1 - 0.4 * np.cos(times.hour.to_numpy() * np.pi / 12) * (step < 1))


def noisy(rng, expected, noise):
    """`noise` is a relative standard deviation, or "counts"."""
    return rng.poisson(expected) * 1.0 if noise == "counts" else expected * rng.lognormal(0, noise, expected.shape)


def scaled_days(rng, times, days, factor, horizon=30, noise=0.05, series=1, growth=0.0, **options):
    """Ordinary sales, times a factor on some days: a mask, or a function of the times."""
    shown = np.asarray(days(times) if callable(days) else days)
    usual = np.geomspace(1, 30, series)[:, None] * ordinary(times) * np.exp(np.linspace(-growth, 0, len(times)))
    expected, size = usual * np.where(shown, factor, 1), usual * abs(factor - 1)
    return Pattern(times, expected, noisy(rng, expected, noise), horizon, size, shown, options)


def only_on(rng, times, days, horizon=30, column="forecast", **options):
    expected = 250.0 * days(times)
    return Pattern(times, expected, noisy(rng, expected, 0.05), horizon, 250, expected > 0, options, column=column)


def holiday_dates(country, name, last_year=2025):
    code, _, region = country.partition("-")
    known = holidays.country_holidays(code, region or None, range(2010, last_year + 1), language="en_US")
    return pd.DatetimeIndex(sorted(day for day in known if any(name in each for each in known.get_list(day))))


def around_holiday(rng, country, name, offsets, factor, years=4, freq="D", told=None, **more):
    """The history has so many of its comings, and the next is within the horizon."""
    dates = holiday_dates(country, name)
    dates = dates[np.diff(dates, prepend=dates[0] - pd.Timedelta(days=99)) > pd.Timedelta(days=20)]  # first days
    days = pd.DatetimeIndex([date + pd.Timedelta(days=offset) for date in dates for offset in offsets])
    times = pd.date_range(dates[-1 - years] - pd.Timedelta(days=70), days[-1] + pd.Timedelta(days=5), freq=freq)
    horizon = int((times > days[-len(offsets)] - pd.Timedelta(days=1 if freq == "h" else 8)).sum())
    return scaled_days(rng, times, times.normalize().isin(days), factor, horizon, country=told or country, **more)


def wave(rng, period, count, freq="D", horizon=30, noise=0.04, series=1):
    """Each series has its own phase."""
    times, phases = timeline(count, freq), rng.uniform(0, 2 * np.pi, (series, 1))
    expected = ordinary(times) * (1 + 0.35 * np.sin(2 * np.pi * np.arange(count) / period + phases))
    return Pattern(times, expected, noisy(rng, expected, noise), horizon, 0.35 * ordinary(times))


def rota(rng, on, period, count, freq="D", horizon=30, **more):
    """Twice as much for `on` steps in each period."""
    return scaled_days(rng, timeline(count, freq), (np.arange(count) + 3) % period < on, 2, horizon, **more)


def event(rng, count, times_seen, factor, freq="D", offsets=(0,), horizon=14, **more):
    """On irregular steps, the last within the horizon. Its effect comes `offsets` steps after it."""
    times, gap = timeline(count, freq), (count - horizon) // times_seen
    steps = np.append(gap * np.arange(times_seen) + rng.integers(gap // 5, gap - gap // 5, times_seen), count - 6)
    days = np.isin(np.arange(count), steps[:, None] + np.array(offsets))
    events = pd.DataFrame({"event": "open day", "date": times[steps]})
    return scaled_days(rng, times, days, factor, horizon, events=events, **more)


def delayed(rng, weights, count=600, freq="D", horizon=14, role="future", memory=0.0, series=1, noise=0.03, flag=False):
    """A covariate adds to sales, with a weight for each lag. Each of its values keeps `memory` of the one before."""
    times, shape = timeline(count, freq), (series, count + 70)
    x = 40.0 * (rng.random(shape) < 0.2) if flag else rng.uniform(0, 40, shape)
    x = pd.DataFrame(x.T).ewm(alpha=1 - memory).mean().to_numpy().T
    effect = sum(weight * x[:, 70 - lag : 70 - lag + count] for lag, weight in weights.items())
    expected, options = ordinary(times) + effect, {f"{role}_covariates": ["x"]}
    size = 2 * effect.std() * np.sqrt(2)  # from trough to peak, were it a wave
    return Pattern(times, expected, noisy(rng, expected, noise), horizon, size, True, options, {"x": x[:, 70:]})


def response(rng, curve, seen, planned, count=400, freq="D", horizon=7):
    """Sales are a curve of a covariate that has been within one range, and is planned within another."""
    times, x = timeline(count, freq), np.append(rng.uniform(*seen, count - horizon), rng.uniform(*planned, horizon))
    expected, options = curve(x), {"future_covariates": ["x"]}
    return Pattern(times, expected, noisy(rng, expected, 0.03), horizon, abs(expected), True, options, {"x": x})


def few_differ(rng, few, series, theirs, others, given="covariate", count=500, freq="D", share=0.05, noise=0.05):
    """The first few series have one factor on some days, and the others another."""
    times = timeline(count, freq, "2025-01-03")
    days = (rng.random(count) < share) | (np.arange(count) == count - 4)
    options = {"future_covariates": ["x"]}
    if given == "event":
        options = {"events": pd.DataFrame({"event": "match", "date": times[days]})}
    elif given == "calendar":
        days, options = np.asarray(times.day == 27), {}
    elif given != "covariate":
        days, options = times.isin(holiday_dates(given, "")), {"country": given}
    usual = rng.lognormal(0, 0.5, (series, 1)) * ordinary(times)
    expected = usual * np.where(days, np.where(np.arange(series) < few, theirs, others)[:, None], 1)
    covariates, size = {"x": days * 1.0} if given == "covariate" else {}, usual * abs(theirs - others)
    return Pattern(times, expected, noisy(rng, expected, noise), 12, size, days, options, covariates, few)


def profits(rng, ratio, days, series=8):
    """They go below zero, and the first series is `ratio` times the size of the others."""
    times, sizes = timeline(500), np.append(ratio, np.ones(series - 1))[:, None] * 100
    expected, shown = sizes * (1 - 9.0 * days(times)), np.asarray(days(times))
    return Pattern(times, expected, rng.normal(expected, 1.5 * sizes), 31, 9 * sizes, shown, judged=1)


def life(rng, stages, freq="D", horizon=12, series=1, noise=0.08, alive=0, column="forecast"):
    """`stages` are (steps, share of the ordinary sales), and the last goes on. `alive` more series sell throughout."""
    shares = np.concatenate([*(np.full(steps, share) for steps, share in stages), np.full(horizon, stages[-1][1])])
    times = timeline(len(shares), freq)
    expected = ordinary(times) * np.vstack([np.tile(shares, (series, 1)), np.ones((alive, len(times)))])
    size = ordinary(times) * (stages[-1][1] or 0.5 * shares.max())
    return Pattern(times, expected, noisy(rng, expected, noise), horizon, size, judged=series, column=column)


def newcomer(rng, steps_seen, freq, count, horizon, series=20):
    """Two series are too young to show the year that the others share."""
    times = timeline(count, freq)
    sizes = rng.lognormal(4, 0.5, (series, 1))
    expected = sizes * (1 + 0.4 * np.sin(2 * np.pi * times.day_of_year.to_numpy() / 365.25 + 1))
    observed = noisy(rng, expected, 0.04)
    observed[:2, : -steps_seen - horizon] = np.nan
    return Pattern(times, expected, observed, horizon, 0.8 * sizes, judged=2)


def lumpy(rng, usual, order, chance, count, freq="D", horizon=14, series=30):
    """Rare large orders on top of a steady demand. The mean is judged, against twice itself."""
    times, mean = timeline(count, freq), usual + order * chance
    observed = rng.poisson(usual, (series, count)) + order * (rng.random((series, count)) < chance) * 1.0
    return Pattern(times, np.full(count, mean), observed, horizon, 2 * mean, column="mean")


def untidy(rng, make, how):
    """Another pattern, with something in its history that says nothing about the future."""
    pattern = make(rng)
    pattern.observed = np.atleast_2d(pattern.observed).copy()
    count = len(pattern.times) - pattern.horizon
    rows, factor = {
        "holes": (1 + np.flatnonzero(rng.random(count - 2) < 0.25), np.nan),
        "typos": (rng.integers(0, count - 10, 4), 100),
        "last zero": (count - 1, 0),
        "refund": (count // 2, -0.5),
        "outage": (slice(count // 2, count // 2 + count // 12), 0),
        "lockdown": (slice(count // 2, count // 2 + count // 8), 0.2),
        "late launch": (slice(count // 2), 0),
        "jump": (slice(2 * count // 3), 0.3),
    }[how]
    pattern.observed[:, rows] *= factor
    return pattern
