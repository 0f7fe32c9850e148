"""Generated series that behave like business metrics: the only data that the starting weights ever see.

Each series draws its own mixture of growth, wandering level, shifts, seasons that drift, yearly peaks, spikes,
closures, counts and holes. Arrays are (series, time).
"""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Kind:
    step_days: float
    seasons: tuple[int, ...]
    length: int


class Dice:
    """Draws one value per series, as a column."""

    def __init__(self, rng: np.random.Generator, count: int, length: int) -> None:
        self.rng, self.count, self.length = rng, count, length

    def between(self, low: float, high: float) -> np.ndarray:
        return self.rng.uniform(low, high, (self.count, 1)).astype(np.float32)

    def scale(self, low: float, high: float) -> np.ndarray:
        return np.exp(self.between(np.log(low), np.log(high)))

    def chance(self, probability: float) -> np.ndarray:
        return self.between(0, 1) < probability

    def normal(self, *shape: int) -> np.ndarray:
        return self.rng.standard_normal((self.count, *(shape or (self.length,))), np.float32)

    def rare(self, rate: np.ndarray | float) -> np.ndarray:
        return self.rng.random((self.count, self.length), np.float32) < rate


def persist(shocks: np.ndarray, memory: np.ndarray) -> np.ndarray:
    """An autoregression along axis 1."""
    result, memory = np.ascontiguousarray(shocks.swapaxes(0, 1)), memory.reshape(-1, *[1] * (shocks.ndim - 2))
    for t in range(1, len(result)):
        result[t] += memory * result[t - 1]
    return result.swapaxes(0, 1)


def wave(dice: Dice, steps: np.ndarray, *shape: int) -> np.ndarray:
    """A stationary autoregression of variance 1 that forgets in about `steps`."""
    memory, shocks = np.exp(-1 / steps), dice.normal(*shape)
    shocks[:, 1:] *= np.sqrt(1 - memory**2).reshape(-1, *[1] * (shocks.ndim - 1))
    return persist(shocks, memory)


def trend(dice: Dice, kind: Kind, noise: np.ndarray, unrest: np.ndarray) -> np.ndarray:
    year = 365.25 / kind.step_days
    trend_size = (
        dice.scale(0.015, 0.15) * (1 + 3 * noise) * np.minimum(noise / 0.02, 1) ** 0.5 * (3 if year > 400 else 1)
    )  # change in a year
    growth = (dice.normal(1) * 0.6 + dice.between(0, 1.6) / (1 + 10 * noise)) * dice.chance(0.85)
    turning = wave(dice, year * dice.scale(0.3, 8)) * dice.scale(0.1, 1.1) * dice.chance(0.7)
    walk = dice.normal() * dice.scale(0.1, 1.3) * dice.chance(0.85) / np.sqrt(year)
    often = dice.scale(0.05, 1.0) / np.sqrt(max(year, 12) * 12) * dice.chance(0.4)
    shifts = dice.rare(often) * dice.normal() * np.maximum(trend_size, noise) * dice.scale(0.7, 3)
    oscillation = wave(dice, np.maximum(year * dice.scale(0.1, 1.0), 1))
    cycle = (
        persist(oscillation, np.exp(-1 / (year * dice.scale(0.3, 2)))) / year * dice.scale(0.3, 2.5) * dice.chance(0.35)
    )
    return (
        np.cumsum(trend_size * ((growth + turning * unrest) / year + walk * unrest) + shifts, axis=1)
        + trend_size * cycle
    )


def breaks(dice: Dice, kind: Kind, noise: np.ndarray) -> np.ndarray:
    """Changes that last, as after a new price, client or competitor."""
    often = dice.scale(0.4, 2.5) / min(dice.length, 500)
    size = np.minimum(noise * dice.scale(2, 14), 0.6) * dice.chance(0.4 if kind.step_days < 8 else 0.2)
    return np.cumsum(dice.rare(often) * np.sign(dice.normal()) * np.exp(0.3 * dice.normal()), axis=1) * size


def profile(dice: Dice, m: int, cycles: int) -> np.ndarray:
    """A shape of m steps and variance about 1, from smooth to jagged, that drifts from cycle to cycle."""
    harmonics = np.arange(1, min(m // 2, 26) + 1)
    angles = 2 * np.pi * harmonics[:, None] * np.arange(m) / m
    basis = np.vstack([np.cos(angles), np.sin(angles)]).astype(np.float32)
    sizes = np.tile(harmonics, 2) ** -dice.between(0 if m <= 12 else 0.6, 2.0).astype(np.float32)
    sizes *= np.sqrt(2 / (sizes**2).sum(1, keepdims=True))
    peak = np.roll(np.eye(m, dtype=np.float32), 1, 1)[dice.rng.integers(m, size=dice.count)]
    peak = peak + np.roll(peak, 1, 1) * dice.chance(0.8 if m == 7 else 0.3) * dice.between(0.3, 1)
    peaked = dice.chance(0.5 if m <= 12 else 0.3 if m == 52 else 0)
    fixed = (dice.normal(len(basis)) * sizes) @ basis * np.where(peaked, 0.5, 1)
    fixed = fixed + peaked * peak * dice.between(1, 4) * np.where(dice.chance(0.6 if m == 7 else 0.2), -1, 1)
    drift = (wave(dice, dice.scale(1.5, 40), cycles, len(basis)) * sizes[:, None]) @ basis
    strength = np.exp(wave(dice, dice.scale(2, 30), cycles) * dice.scale(0.02, 0.3))[:, :, None]
    shape = (fixed[:, None] + drift * dice.scale(0.03, 0.7)[:, None]) * strength
    return (shape - shape.mean(2, keepdims=True)).reshape(dice.count, -1)


def repeat_yearly(dice: Dice, year: float) -> np.ndarray:
    """For daily data: a broad yearly shape, and bumps that come back on the same date or the same weekday."""
    t, years = np.arange(dice.length), int(dice.length / year) + 2
    broad = profile(dice, 73, years)
    place = t * (73 / year)
    result = broad[:, place.astype(int)] * (1 - place % 1) + broad[:, place.astype(int) + 1] * (place % 1)
    result, week = result * dice.scale(0.25, 1.4), round(year / 52.18)
    for _ in range(5):
        centre = dice.between(0, 1) * year
        which = np.round((t - centre) / year)
        date = centre + which * year
        date = np.where(
            dice.chance(0.4), np.round(date / week) * week + np.floor(dice.between(0, week)), np.round(date)
        )
        height = np.take_along_axis(1 + 0.3 * dice.normal(years + 2), which.astype(int) + 1, 1)
        reach = np.where(t < date, dice.scale(0.3, 15), dice.scale(0.3, 6))
        bump = np.exp(-(np.minimum(np.abs(t - date) / reach, 9) ** dice.between(1, 3)))
        result += bump * height * 2.5 * dice.normal(1) * dice.chance(0.45)
    return result.astype(np.float32)


def seasons(dice: Dice, kind: Kind, noise: np.ndarray) -> np.ndarray:
    result = np.zeros((dice.count, dice.length), np.float32)
    for rank, m in enumerate(kind.seasons):
        size = np.minimum(noise * (dice.scale(1.0, 25) if m in (24, 48) else dice.scale(0.3, 6)), 0.7)
        shape = profile(dice, m, -(-dice.length // m))[:, : dice.length]
        if rank:  # a weekend has a day's shape of its own
            day = kind.seasons[0]
            weekend = (np.arange(dice.length) // day + np.floor(dice.between(0, 7))) % 7 >= 5
            own = profile(dice, day, -(-dice.length // day))[:, : dice.length] + 1.5 * dice.normal(1)
            shape, size = 0.15 * shape + weekend * own, result.std(1, keepdims=True) * dice.scale(0.08, 0.8)
        result += size * shape * dice.chance(0.7 if m in (4, 12, 52) or rank else 0.92)
    if 0.9 < kind.step_days < 2:
        yearly = repeat_yearly(dice, 365.25 / kind.step_days) * dice.chance(0.8)
        result += np.minimum(noise * dice.scale(0.4, 3.5), 0.5) * yearly
        for m in kind.seasons:  # the week has another shape in the high season
            other = profile(dice, m, -(-dice.length // m))[:, : dice.length]
            result += noise * other * np.tanh(yearly) * dice.between(0, 1) * dice.chance(0.4)
    return result


def disturbances(dice: Dice, kind: Kind) -> np.ndarray:
    """In units of the series' noise: shocks of changing size, passing moods, and spikes that fade."""
    fine = kind.step_days < 8
    shocks = dice.normal() * np.exp(dice.normal() * dice.between(0, 0.45))
    shocks *= np.exp(wave(dice, dice.scale(5, 100)) * dice.between(0, 0.5) * dice.chance(0.5))
    memory = dice.between(-0.2, 0.7) * dice.chance(0.7) if kind.step_days > 0.5 else 1 - dice.scale(0.03, 0.8)
    shocks = persist(shocks, memory) * np.sqrt(1 - memory**2)
    mood = (
        wave(dice, dice.scale(3, 60) / min(kind.step_days * 4, 1))
        * dice.scale(0.2, 1.5)
        * dice.chance(0.6 if fine else 0.2)
    )
    signs = np.where(dice.rare(dice.between(0, 1) ** 2), -1, 1)
    spikes = dice.rare(dice.scale(0.003, 0.06)) * signs * np.abs(dice.normal()) * dice.scale(2, 7)
    return shocks + mood + persist(spikes * dice.chance(0.6 if fine else 0.35), dice.between(0, 0.8) * dice.chance(0.5))


def episodes(dice: Dice, kind: Kind, noise: np.ndarray) -> np.ndarray:
    """Spells at another level, such as a campaign, a stock-out or a lockdown, after which the series comes back."""
    lasting, t = dice.scale(3, 60 if kind.step_days < 8 else 12), np.arange(dice.length)
    started = np.maximum.accumulate(np.where(dice.rare(dice.scale(0.02, 0.2) / lasting), t, 0), axis=1)
    length, depth = (np.take_along_axis(dice.normal(), started, 1) for _ in range(2))
    spell = (started > 0) * (t - started < lasting * np.exp(1.2 * length)) * (depth + dice.between(-1.2, 1))
    memory = dice.between(0, 0.85) * dice.chance(0.5)
    size = np.minimum(noise * dice.scale(1.5, 10), 1.5) * dice.chance(0.35 if kind.step_days < 8 else 0.12)
    return persist(spell * (1 - memory), memory) * size


def mishaps(dice: Dice, kind: Kind) -> np.ndarray:
    """Storms, outages and bursts of attention, which last a few days and leave no trace. Of size about 1."""
    t, fine = np.arange(dice.length), kind.step_days < 2
    lasting = max(1 / kind.step_days, 2) if fine else 1.2
    started = np.maximum.accumulate(np.where(dice.rare(dice.scale(0.006, 0.04) / lasting), t, 0), axis=1)
    length, depth = (np.take_along_axis(dice.normal(), started, 1) for _ in range(2))
    spell = (started > 0) * (t - started < lasting * np.exp(0.6 * length)) * (depth + dice.between(-1, 0.7))
    return spell * (1 + 0.3 * dice.normal()) * dice.chance(0.6 if fine else 0.25)


def weather(dice: Dice, kind: Kind, noise: np.ndarray) -> np.ndarray:
    """Spells of a few days, or a hard winter, that act more at some phases of the season than at others."""
    if not kind.seasons:
        return np.zeros(1, np.float32)
    m = kind.seasons[0]
    spell = wave(dice, np.maximum(dice.scale(1, 6) / kind.step_days, dice.scale(0.3, 1.5)))
    if kind.step_days < 0.5:
        memory = np.exp(-kind.step_days / dice.scale(0.05, 0.6))
        spell = persist(spell * (1 - memory), memory)
    spell = np.where(dice.chance(0.5), np.logaddexp(0, 2 * spell + dice.normal(1)) / 1.2, spell)
    shape = profile(dice, m, 1)[:, np.arange(dice.length) % m]
    exposure = np.maximum(1 + dice.between(0, 0.8) * shape, 0)
    size = noise * (dice.scale(0.7, 10) if kind.step_days < 0.5 else dice.scale(0.4, 2))
    response = spell * exposure + dice.between(0, 1) * np.minimum(size, 0.3) / size * spell * shape
    return np.minimum(size, 0.3) * response * dice.chance(0.65 if kind.step_days < 0.5 else 0.2)


def promotions(dice: Dice, kind: Kind) -> np.ndarray:
    """1 in short spells, which come at random or by a rota."""
    t, lasting = np.arange(dice.length), np.ceil(dice.scale(0.5, 10 if kind.step_days < 2 else 3))
    started = np.maximum.accumulate(np.where(dice.rare(dice.scale(0.03, 0.4) / lasting), t, -99), axis=1)
    rota = (t + np.floor(dice.between(0, 60))) % np.round(lasting * dice.scale(2, 6)) < lasting
    return np.where(dice.chance(0.25), rota, t - started < lasting).astype(np.float32)


def estimated_effects(dice: Dice, kind: Kind, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Log effects as a regression would estimate them, and what it would get wrong: from nothing to all of it."""
    holidays = persist(dice.rare(dice.scale(0.01, 0.06)) * (dice.normal() + dice.normal(1)), dice.between(0, 0.6))
    parts = (
        holidays * dice.scale(1, 8) * dice.chance(0.6),
        promotions(dice, kind) * (1 + 0.3 * wave(dice, dice.scale(1, 9))) * dice.scale(0.7, 6) * dice.chance(0.3),
        wave(dice, dice.scale(0.5, 5) / min(kind.step_days, 1)) * dice.scale(0.3, 3) * dice.chance(0.4),
        wave(dice, dice.scale(10, 100)) * dice.scale(0.5, 3) * dice.chance(0.4),
    )
    parts = [np.clip(part * noise, -1.5, 1.5) for part in parts]
    bias = dice.normal(1) * dice.scale(0.05, 0.6) - 0.05
    errors = (
        part * (bias + 0.15 * dice.normal(1) + wave(dice, dice.scale(0.5, 100)) * dice.scale(0.05, 0.5))
        for part in parts
    )
    is_told = dice.chance(0.45)
    return sum(parts) * is_told, sum(errors) * is_told


def lives(dice: Dice, kind: Kind) -> np.ndarray:
    """Factors for launches, with or without a first rush, for gaps in supply, and for ends, sudden or fading."""
    t, life = np.arange(dice.length, dtype=np.float32), min(dice.length, 600) * dice.scale(0.1, 1.0)
    age = (t + dice.between(0, 1) * 2 * life) % np.round(life * dice.between(1.3, 2.2))
    settling = dice.scale(0.4, 20 if kind.step_days < 8 else 5)
    launch = 1 + np.where(dice.chance(0.4), dice.scale(0.5, 9), -dice.between(0, 1)) * np.exp(-age / settling)
    end = np.clip((life - age) / np.where(dice.chance(0.35), life * dice.scale(0.03, 0.5), 0.01), 0, 1)
    share = 0.1 if kind.step_days < 40 else 0.02
    factor = np.where(dice.chance(share if kind.step_days > 0.5 else 0.02), launch * end, 1)
    rush = np.where(dice.chance(0.65), dice.scale(0.5, 20), -dice.between(0.2, 0.95))  # or a first period cut short
    factor = factor * (1 + rush * np.exp(-t / dice.scale(0.15, 2)) * dice.chance(0.4 if kind.step_days < 100 else 0.1))
    for m in kind.seasons[:1] if kind.step_days > 2 else ():  # sold in one part of the year alone
        in_season = (t + np.floor(dice.between(0, m))) % m < np.ceil(m * dice.scale(0.05, 0.7))
        factor = np.where(dice.chance(0.02), in_season, factor)
    return factor


def counts(dice: Dice, kind: Kind, rate: np.ndarray) -> np.ndarray:
    """Orders that come singly or in lumps, or that stay for some steps, as guests and subscribers do."""
    rate = rate * np.exp(dice.normal() * dice.between(0, 0.9) * dice.chance(0.6))
    orders = dice.rng.poisson(np.minimum(rate * dice.scale(0.02, 30), 1e9)).astype(np.float32)
    orders *= np.where(
        dice.chance(0.35), np.ceil(np.exp(dice.normal() * dice.between(0.2, 1.2) + dice.between(0, 2))), 1
    )
    staying = persist(orders, dice.between(0.2, 0.8))
    return np.where(dice.chance(0.15), np.floor(staying + 0.4), orders)


def blanks(dice: Dice, kind: Kind) -> np.ndarray:
    """0 for a lone row that was never loaded, and 1 for the others."""
    return ~(dice.rare(dice.scale(0.5, 3) / min(dice.length, 400)) & dice.chance(0.3 if kind.step_days < 2 else 0.03))


def observe(dice: Dice, kind: Kind, signal: np.ndarray) -> np.ndarray:
    """From the log scale to what a business records."""
    signal = (signal - signal.mean(1, keepdims=True)).clip(-8, 8)
    power = dice.between(0, 1) * dice.chance(0.5) / np.maximum(-signal.min(1, keepdims=True), 1) + 1e-3
    y = np.maximum(1 + power * signal, 0).astype(float) ** (1 / power)
    y *= lives(dice, kind)
    counted = dice.chance(0.2 if kind.step_days < 40 else 0.03)[:, 0]
    y[counted] = counts(Dice(dice.rng, counted.sum(), dice.length), kind, y[counted])
    large = dice.rare(dice.scale(0.004, 0.06)) * dice.scale(4, 500) * np.exp(dice.normal() * dice.between(0, 0.7))
    y += large * y.mean(1, keepdims=True) * dice.chance(0.02 if kind.step_days < 40 else 0)
    if kind.seasons and kind.step_days < 2:
        phase = (np.arange(dice.length) + np.floor(dice.between(0, 7))) % kind.seasons[0]
        y *= ~((phase < dice.between(0.1, 0.25) * kind.seasons[0] // 1 + dice.chance(0.5)) & dice.chance(0.12))
    closed = persist(dice.rare(dice.scale(0.002, 0.02)).astype(np.float32), dice.between(0, 0.9)) > 0.4
    y *= ~(closed & dice.chance(0.15 if kind.step_days < 8 else 0.02)) * blanks(dice, kind)
    y = np.where(dice.chance(0.07), y - np.median(y, axis=1, keepdims=True) * dice.between(0.7, 1.3), y)
    y *= ~((np.arange(dice.length) < dice.between(0, 0.8) * dice.length) & dice.chance(0.03))  # before a launch
    holes = persist(dice.rare(dice.scale(0.003, 0.1)).astype(np.float32), dice.between(0, 0.9)) > 0.4
    holes &= dice.chance(0.15)
    for m in kind.seasons[:1] if kind.step_days < 2 else ():  # nothing is recorded while it is shut
        holes |= (
            (np.arange(dice.length) + np.floor(dice.between(0, m))) % m < m * dice.between(0.1, 0.65 if m > 7 else 0.3)
        ) & dice.chance(0.07)
    return np.where(holes, np.nan, y)


def clockwork(dice: Dice, kind: Kind) -> np.ndarray:
    """A straight line, fixed seasons and plain noise, down to almost none: a contract, a tariff, a textbook."""
    t = np.arange(dice.length)
    y = dice.normal() * dice.scale(0.003, 3.0) + t * dice.normal(1) * dice.scale(0.002, 0.3) * dice.chance(0.55)
    for rank, m in enumerate(kind.seasons):
        y += profile(dice, m, 1)[:, t % m] * dice.chance(0.4 if rank else 0.8)
    period = np.where(dice.chance(0.6), max(365.25 / kind.step_days, 6), dice.scale(10, 100))
    y += np.sin(2 * np.pi * (t / period + dice.between(0, 1))) * dice.scale(0.3, 4) * dice.chance(0.3)
    y = y - y.min(axis=1, keepdims=True) + dice.scale(1, 100)
    shifts = dice.rare(dice.scale(0.5, 3) / min(dice.length, 500)) * dice.normal() * dice.scale(0.2, 1.2)
    y *= np.exp(np.cumsum(shifts, axis=1) * dice.chance(0.3) + dice.normal() * dice.scale(0.01, 0.1) * dice.chance(0.4))
    y *= np.exp(mishaps(dice, kind) * dice.scale(0.1, 0.8) * dice.chance(0.5))
    for m in kind.seasons[:1]:  # only on some days of the week, or in some months
        on = dice.rng.random((dice.count, m)) < dice.between(0, 0.6)
        on[:, 0] = True
        y *= np.where(dice.chance(0.12), on[:, (t + dice.rng.integers(m)) % m], 1)
    y += dice.rare(dice.scale(0.004, 0.06)) * dice.scale(4, 500) * y * dice.chance(0.08)
    return np.where(dice.chance(0.15), y - 30, y * lives(dice, kind) * blanks(dice, kind))


def generate(kind: Kind, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Series with their estimated effects taken out, and those effects."""
    dice, plain = Dice(rng, count - count // 9, kind.length), Dice(rng, count // 9, kind.length)
    is_daily = 0.5 < kind.step_days < 2
    noise = dice.scale(*((0.025, 0.5) if is_daily else (0.004, 0.2) if kind.step_days > 40 else (0.006, 0.4)))
    calm_for = np.clip(365.25 / kind.step_days * dice.scale(0.5, 6), 8, 300)
    unrest = np.exp(wave(dice, calm_for) * dice.between(0.2, 0.8) * dice.chance(0.6))  # calm and turbulent times
    signal = trend(dice, kind, noise, unrest) + seasons(dice, kind, noise) + episodes(dice, kind, noise)
    signal += noise * np.sqrt(unrest) * disturbances(dice, kind)
    signal += weather(dice, kind, noise) + promotions(dice, kind) * np.minimum(
        noise * dice.scale(1, 6), 1.5
    ) * dice.chance(0.08)
    signal += mishaps(dice, kind) * np.minimum(noise * dice.scale(2, 10), 1.2) + breaks(dice, kind, noise)
    effects, errors = estimated_effects(dice, kind, noise)
    plain_effects, plain_errors = estimated_effects(plain, kind, plain.scale(0.01, 0.3))
    values = observe(dice, kind, signal + errors), clockwork(plain, kind) * np.exp(0.05 * plain_errors)
    return np.vstack(values), np.vstack([effects, plain_effects])
