"""The baseline of one window in plain float64 NumPy, as a witness. Imports nothing from tsrnn.

`y` is the window's scaled history, oldest first, with NaN for holes. `zero` is where zero lies on that scale, or None
if it is no floor.
"""

from types import SimpleNamespace

import numpy as np

ALPHAS = [0.01, 0.04, 0.12, 0.3, 0.6, 1.0]
TINY, LEAST = 1e-12, 1e-5


def filled(x, otherwise=0.0):
    return np.where(np.isnan(x), otherwise, x)


def mean(x):
    return np.nanmean(x) if np.isfinite(x).any() else np.nan


def rows(x, first, stop):
    return x[max(first, 0) : max(stop, 0)]


def soften(x):
    return x / np.sqrt(1 + 0.5 * abs(x))


def contrast(a, b):
    return (a - b) / (a + b)


def take(x, places, outside=np.nan):
    places = np.asarray(places)
    return np.where((places >= 0) & (places < len(x)), x[places.clip(0, len(x) - 1)], outside)


def distance(x, centre):
    return filled(mean(abs(x - centre)))


def fading_sums(x, decay):
    """Of the values and of their weights, the last weighing 1."""
    weights = decay ** np.arange(len(x))[::-1] * np.isfinite(x)
    return weights @ filled(x), weights.sum()


def moving_average(x, width):
    """A centred mean, and the share of its values that were there."""
    sums, counts = (np.convolve(a, np.ones(width))[width // 2 :][: len(x)] for a in (filled(x), np.isfinite(x)))
    return sums / np.where(counts > 0, counts, np.nan), counts / width


def line(x, decay):
    t = np.arange(1 - len(x), 1)
    w = decay**-t * np.isfinite(x)
    level = w @ filled(x) / (w.sum() + TINY)
    dt, dx = t - w @ t / (w.sum() + TINY), filled(x) - level
    covariance = w @ (dt * dx)
    slope = covariance / (w @ dt**2 + 1)
    explained = slope * covariance / max(w @ dx**2, slope * covariance + TINY)
    return SimpleNamespace(mean=level, slope=slope, explained=explained)


def season(x, m, amplitude):
    """The profile of m phases, of which the first is the origin's, and x without it."""
    if m == 1:
        return SimpleNamespace(slow=np.zeros(1), fast=np.zeros(1), spread=np.zeros(1), shrinkage=0.0, size=0.0), x
    t = np.arange(-len(x), 0)
    phase, age = t % m, (-t - 1) // m
    ramp, predicted, limit, shrinkage = line(x, 1.0).slope * t, np.zeros(len(x)), 1e6, 0.0

    def by_phase(values):
        return np.bincount(phase, values, m)

    for _ in range(2):
        trend, cover = moving_average(x - shrinkage * predicted - ramp, m)
        a, detrended = amplitude(filled(trend + ramp)), x - trend - ramp
        robust = np.isfinite(detrended) * cover**2 * np.minimum(limit / (filled(abs(detrended - predicted)) + TINY), 1)
        d, w = filled(detrended), robust * 0.88**age
        slow, fast = (by_phase(v * a * d) / (by_phase(v * a * a) + TINY) for v in (w, robust * 0.55**age))
        others = np.maximum(by_phase(w * a * a)[phase] + TINY - 0.98 * w * a * a, TINY)
        predicted = a * (by_phase(w * a * d)[phase] - 0.98 * w * a * d) / others
        w = w * np.maximum(1 - 0.02 * w * a * a / others, 0)
        noise = w @ abs(d - predicted) / (w.sum() + TINY)
        limit = 1.5 * noise + 1e-6 if w.sum() > 1 else 1e6
        prior = 0.6 * np.clip(4 * np.isfinite(x).sum() / m - 3.5, 0, 1)
        found = np.clip(1.05 * w @ (predicted * d) / (w @ predicted**2 + TINY), 0, 1)
        shrinkage = prior + w.sum() / (w.sum() + 0.5) * (found - prior)
    own = by_phase(w * abs(d - predicted)) / np.maximum(by_phase(w), TINY)
    spread = np.where(by_phase(w) > 0.1, (own - noise) / (own + noise + 1e-6), 0)
    profile = SimpleNamespace(slow=slow, fast=fast, spread=spread, shrinkage=shrinkage, size=abs(slow).mean())
    return profile, x - shrinkage * predicted


def smooth(x, alpha, drift, typical):
    level, count, levels = np.nan, 0, []
    for value in x:
        level = value if np.isnan(level) else level + drift
        if not np.isnan(value):
            count += 1
            bound = 3 / (1.001 - alpha) * typical
            error = min(max(value - level, -bound), bound)
            level += max(1 / count, alpha) * error
            typical += 0.1 * (abs(error) + LEAST - typical)
        levels.append(level)
    return np.array(levels)


def changes(x, reach, decay, centre):
    levels = smooth(x, 0.5, 0, distance(x, centre))
    (total, mass), recent = fading_sums(abs(np.diff(x)), decay), fading_sums(abs(np.diff(x)), 1 - 1 / reach)
    size, errors = total / (mass + TINY) + LEAST, filled(x[1:] - levels[:-1])
    steps, kept = filled(np.clip(np.diff(levels), -2 * size, 2 * size)), 1 - 0.4 / reach
    return SimpleNamespace(
        size=size,
        recent_size=recent[0] / (recent[1] + TINY) + LEAST,
        quick=1.5 / reach * fading_sums(steps, 1 - 1.5 / reach)[0],
        steady=fading_sums(steps, kept)[0] / (fading_sums(x[1:], kept)[1] + kept ** len(steps)),
        skew=errors @ abs(errors) / (errors @ errors + TINY),
        tails=abs(errors).sum() / np.sqrt(errors @ errors * mass + TINY),
    )


def blend(x, paths, lead, drift, decay, prior):
    sums = np.array([fading_sums(abs(x[lead:] - path[:-lead] - lead * drift), decay) for path in paths])
    errors = (sums[:, 0] + prior * np.sqrt(lead)) / (sums[:, 1] + 1) + LEAST
    w = (errors / errors.min()) ** -min(0.6 * np.isfinite(x).sum(), 25)
    level, alpha = np.average(filled(paths[:, -1]), weights=w), np.average(ALPHAS, weights=w)
    return SimpleNamespace(level=level, alpha=alpha, errors=errors, error=errors.min())


def damped(leads, rate):
    return leads / (1 + rate * leads)


def baseline(y, zero, g, horizon):
    """What the baseline finds, and for each horizon step its `value` and the `unit` of its errors."""
    b, decay = SimpleNamespace(count=np.isfinite(y).sum()), 1 - 2 / max(len(y), 8)
    usual = line(y, decay).mean
    rate = 0 if zero is None else 0.85 / max(usual - zero, 1e-3)
    b.amplitude_at = lambda level: np.clip(1 + (level - usual) * rate, 0.1, 10)
    b.short, adjusted = season(y, g.short, b.amplitude_at)
    b.long, b.adjusted = season(adjusted, g.long, b.amplitude_at)
    b.line = line(b.adjusted, decay)
    drift = 0.6 * b.line.slope * b.line.explained * b.count / (b.count + 4)
    b.changes = changes(b.adjusted, g.reach, decay, b.line.mean)
    prior = b.changes.size if b.count > (2 if b.changes.size > 2 * LEAST else 7) else 0.5
    paths = np.array([smooth(b.adjusted, alpha, drift, prior) for alpha in ALPHAS])
    b.levels = filled(paths[:, -1])
    b.near, b.far = (blend(b.adjusted, paths, lead, drift, decay, prior) for lead in (1, g.reach))
    k = np.arange(horizon)
    b.level = b.near.level + (b.far.level - b.near.level) * np.minimum(2 * k / (k + g.reach), 1)
    b.path = b.level + drift * damped(k + 1, 0.1 / g.reach)
    b.amplitude = b.amplitude_at(b.path)
    seasons = b.short.shrinkage * b.short.slow[k % g.short] + b.long.shrinkage * b.long.slow[k % g.long]
    b.value = np.maximum(b.path + b.amplitude * seasons, -np.inf if zero is None else zero)
    widening = np.clip(np.log(b.far.error / b.near.error) / np.log(g.reach), 0.02, 0.7)
    b.unit = 1.25 * b.near.error * (k + 1.0) ** widening
    return b
