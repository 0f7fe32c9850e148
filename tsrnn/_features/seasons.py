"""A window's seasonal profile: robust, weighted towards recent cycles, and shrunk by how well it predicts."""

from typing import NamedTuple

from tsrnn._engine.kernels.compiling import inline, inner
from tsrnn._engine.kernels.pointers import fill
from tsrnn._engine.kernels.vectors import Vector, Vectors, clamp, known, maximum, minimum, splat, where
from tsrnn._features.averages import TINY, fit_line, moving_average, seen
from tsrnn._features.window import Scratch

SLOW, FAST = 0.88, 0.55  # what a cycle weighs against the next
OWN_SHARE = 0.02  # of a row in the profile that predicts it: it counts only where no other cycle was seen


class Amplitude(NamedTuple):
    """How the seasonal swing grows with the level: in proportion above a floor of zero, else not at all."""

    level: Vector
    rate: Vector


class Season(NamedTuple):
    slow: Vectors  # a row per phase; phase 0 is the origin's
    fast: Vectors
    spread: Vectors  # the residual's size at each phase, against its mean size
    shrinkage: Vector  # the share of the profile that carries over from cycle to cycle
    size: Vector  # of the profile


class _Fit(NamedTuple):
    agreement: Vector
    energy: Vector
    residual: Vector
    mass: Vector


@inline
def amplitude_at(amplitude: Amplitude, level: Vector) -> Vector:
    return clamp(1 + (level - amplitude.level) * amplitude.rate, 0.1, 10)


@inline
def _fit_phase(s: Scratch, last: int, m: int, amplitude: Amplitude, limit: Vector, profile: Vectors, fit: _Fit) -> _Fit:
    """Fit one phase, and leave in `s.seasonal` each row's season as the other cycles predict it."""
    slow, slow_mass, fast, fast_mass = splat(0), splat(TINY), splat(0), splat(TINY)
    slow_weight, fast_weight = splat(1), splat(1)
    for t in range(last, -1, -m):
        a, detrended = amplitude_at(amplitude, known(s.trend[t], 0)), s.adjusted[t] - s.trend[t]
        typical = minimum(limit / (known(abs(detrended - s.seasonal[t]), 0) + TINY), 1)  # Huber's weight
        w = seen(detrended) * s.cover[t] * s.cover[t] * typical
        s.spare[t], detrended = w * slow_weight, known(detrended, 0)
        slow, slow_mass = slow + w * slow_weight * a * detrended, slow_mass + w * slow_weight * a * a
        fast, fast_mass = fast + w * fast_weight * a * detrended, fast_mass + w * fast_weight * a * a
        slow_weight, fast_weight = slow_weight * SLOW, fast_weight * FAST
    agreement, energy, residual, mass = fit.agreement, fit.energy, splat(0), splat(0)
    for t in range(last, -1, -m):
        a, detrended, w = (
            amplitude_at(amplitude, known(s.trend[t], 0)),
            known(s.adjusted[t] - s.trend[t], 0),
            s.spare[t],
        )
        own = (1 - OWN_SHARE) * w * a
        others = maximum(slow_mass - own * a, TINY)
        s.seasonal[t] = predicted = a * (slow - own * detrended) / others
        w *= maximum(1 - OWN_SHARE * w * a * a / others, 0)
        agreement, energy = agreement + w * predicted * detrended, energy + w * predicted * predicted
        residual, mass = residual + w * abs(detrended - predicted), mass + w
    profile[0], profile[m], profile[2 * m] = slow / slow_mass, fast / fast_mass, where(mass > 0.1, residual / mass, -1)
    return _Fit(agreement, energy, fit.residual + residual, fit.mass + mass)


@inner
def remove_season(s: Scratch, n: int, m: int, amplitude: Amplitude, count: Vector, profiles: Vectors) -> Season:
    """Take the season of `m` rows out of `s.adjusted`, of which `count` rows were seen."""
    fill(profiles, 3 * m, 0.0)
    if m == 1:
        return Season(profiles, profiles + 1, profiles + 2, splat(0), splat(0))
    fill(s.seasonal, n, 0.0)
    slope, limit, shrinkage, noise = fit_line(s.adjusted, n, 1.0).slope, splat(1e6), splat(0), splat(0)
    for _ in range(2):  # the second round knows the outliers, and has a better trend at the ends
        for t in range(n):
            s.spare[t] = s.adjusted[t] - shrinkage * s.seasonal[t] - slope * (t - n)
        moving_average(s.spare, n, m, s.trend, s.cover)
        for t in range(n):
            s.trend[t] += slope * (t - n)
        fit = _Fit(splat(0), splat(0), splat(0), splat(TINY))
        for phase in range(m):
            fit = _fit_phase(s, n - m + phase, m, amplitude, limit, profiles + phase, fit)
        noise = fit.residual / fit.mass
        limit = where(fit.mass > 1, 1.5 * noise + 1e-6, 1e6)
        prior = 0.6 * clamp(4 * count / m - 3.5, 0, 1)  # with hardly two cycles to compare
        evidence = fit.mass / (fit.mass + 0.5)
        shrinkage = prior + evidence * (clamp(1.05 * fit.agreement / (fit.energy + TINY), 0, 1) - prior)
    for t in range(n):
        s.adjusted[t] -= shrinkage * s.seasonal[t]
    size = splat(0)
    for phase in range(m):
        spread = profiles[2 * m + phase]
        profiles[2 * m + phase] = where(spread < 0, 0, (spread - noise) / (spread + noise + 1e-6))
        size += abs(profiles[phase])
    return Season(profiles, profiles + m, profiles + 2 * m, shrinkage, size / m)
