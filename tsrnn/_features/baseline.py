"""The baseline forecast of a window: its seasons, plus a blend of smoothers with a damped drift.

It reads only rows before the origin.
"""

import math
from typing import NamedTuple

from tsrnn._engine.kernels.activations import exp, log
from tsrnn._engine.kernels.compiling import inline, inner
from tsrnn._engine.kernels.pointers import copy, fill
from tsrnn._engine.kernels.vectors import Vector, Vectors, clamp, known, maximum, minimum, splat, where
from tsrnn._features.smoothers import (
    DEVIATION,
    LEAST_ERROR,
    N_ALPHAS,
    TINY,
    Blend,
    Changes,
    Line,
    blend,
    describe_changes,
    fit_line,
    judge_smoothers,
    mean_distance,
    mean_of,
    moving_average,
    seen,
    smooth,
)
from tsrnn._features.window import FLOORED, PROFILE_ROWS, ZERO, Geometry, Scratch

SLOW, FAST = 0.88, 0.55  # what a cycle weighs against the next: a memory of about eight cycles, and of two
OWN_SHARE = 0.02  # of a row in the profile that predicts it: it counts only where no other cycle was seen
HUBER = 1.5  # mean residuals, beyond which a row weighs less in the profile
PRIOR_SHRINKAGE = 0.6  # the share of a profile to keep when there is no second cycle to check it against
PROPORTIONAL = 0.85  # how nearly seasons grow in proportion to the level: most do, some do not
DRIFT_SHARE = 0.6  # of a clear slope that carries on, since trends tend to flatten
DRIFT_DAMPING = 0.1  # the rate at which that drift fades, in one `reach`
EVIDENCE_PER_ROW, MOST_EVIDENCE = 0.6, 25.0  # how sharply the blend favours the best smoother; it never takes all
LEAST_WIDENING, MOST_WIDENING = 0.02, 0.7  # powers of the lead: white noise has 0 and a random walk 0.5


class Amplitude(NamedTuple):
    """How the seasonal amplitude grows with the level: in proportion above a floor of zero, else not at all."""

    level: Vector
    rate: Vector


class Season(NamedTuple):
    """A seasonal profile: robust, weighted towards recent cycles, and shrunk by how well it predicts."""

    slow: Vectors  # a row per phase; phase 0 is the origin's
    fast: Vectors
    spread: Vectors  # the residual's size at each phase, against its mean size
    shrinkage: Vector  # the share of the profile that carries over from cycle to cycle
    size: Vector  # of the profile


class _Fit(NamedTuple):
    """Weighted sums over rows, of predicted times actual season, predicted squared, the residual's size, and 1."""

    agreement: Vector
    energy: Vector
    residual: Vector
    mass: Vector


class Analysis(NamedTuple):
    """All that the baseline finds in a window."""

    amplitude: Amplitude
    short: Season
    long: Season
    line: Line
    drift: Vector  # in a row
    changes: Changes
    near: Blend  # the smoothers as judged one step ahead
    far: Blend  # and `reach` steps ahead
    widening: Vector  # errors grow as the lead to this power
    levels: Vectors  # of each smoother
    near_errors: Vectors
    far_errors: Vectors
    count: Vector  # of values seen
    growth: Vector  # of the mean, from the last cycle but one to the last
    residual: Vector  # the last adjusted value, against the last `reach`


class StepForecast(NamedTuple):
    """The baseline at one horizon step."""

    level: Vector
    path: Vector  # the level with its drift
    amplitude: Vector  # of the seasons there
    value: Vector
    unit: Vector  # the size of error to expect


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
        a = amplitude_at(amplitude, known(s.trend[t], 0))
        detrended = known(s.adjusted[t] - s.trend[t], 0)
        w = s.spare[t]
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
        limit = where(fit.mass > 1, HUBER * noise + 1e-6, 1e6)
        prior = PRIOR_SHRINKAGE * clamp(4 * count / m - 3.5, 0, 1)  # with hardly two cycles to compare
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


@inner
def analyse(g: Geometry, s: Scratch) -> Analysis:
    """Take the seasons out of `s.y`, leaving `s.adjusted`, and judge each smoother on that."""
    n = g.span
    decay = 1 - 2 / max(n, 8)
    count = splat(0)
    for t in range(n):
        count += seen(s.y[t])
    level = fit_line(s.y, n, decay).mean
    amplitude = Amplitude(level, where(s.facts[FLOORED] > 0, PROPORTIONAL / maximum(level - s.facts[ZERO], 1e-3), 0))
    copy(s.y, s.adjusted, n)
    short = remove_season(s, n, g.short, amplitude, count, s.profiles)
    long = remove_season(s, n, g.long, amplitude, count, s.profiles + PROFILE_ROWS * g.short)
    line = fit_line(s.adjusted, n, decay)
    drift = DRIFT_SHARE * line.slope * line.explained * count / (count + 4)
    smooth(s.adjusted, n, 0.5, mean_distance(s.adjusted, 0, n, line.mean), s.trend)
    changes = describe_changes(s.adjusted, s.trend, n, g.reach, decay)
    # With too few values to show its noise, or too few to believe it constant, a window expects half its range.
    prior = where(count > where(changes.size > 2 * LEAST_ERROR, 2.5, 7.5), changes.size, 0.5)
    levels, near_errors, far_errors = s.smoothers, s.smoothers + N_ALPHAS, s.smoothers + 2 * N_ALPHAS
    judge_smoothers(s.adjusted, n, g.reach, drift, decay, prior, s.smoothers)
    evidence = minimum(EVIDENCE_PER_ROW * count, MOST_EVIDENCE)
    near, far = blend(levels, near_errors, evidence), blend(levels, far_errors, evidence)
    widening = clamp(log(far.error / near.error) / math.log(g.reach), LEAST_WIDENING, MOST_WIDENING)
    growth = mean_of(s.y, n - g.short, n) - mean_of(s.y, n - 2 * g.short, n - g.short)
    residual = s.adjusted[n - 1] - mean_of(s.adjusted, n - g.reach, n)
    return Analysis(
        amplitude, short, long, line, drift, changes, near, far, widening, levels, near_errors, far_errors, count,
        growth, residual,
    )  # fmt: skip


@inline
def damped(lead: int, rate: float) -> float:
    """The steps that a slope is worth by `lead` if it fades at `rate`."""
    return lead / (1 + rate * lead)


@inline
def project(g: Geometry, s: Scratch, a: Analysis, k: int) -> StepForecast:
    """The forecast k + 1 steps ahead."""
    level = a.near.level + (a.far.level - a.near.level) * min(2 * k / (k + g.reach), 1.0)
    path = level + a.drift * damped(k + 1, DRIFT_DAMPING / g.reach)
    amplitude = amplitude_at(a.amplitude, path)
    value = path + amplitude * (
        a.short.shrinkage * a.short.slow[k % g.short] + a.long.shrinkage * a.long.slow[k % g.long]
    )
    value = where(s.facts[FLOORED] > 0, maximum(value, s.facts[ZERO]), value)
    return StepForecast(level, path, amplitude, value, DEVIATION * a.near.error * exp(a.widening * log(splat(k + 1))))
