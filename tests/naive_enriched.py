"""The further inputs of the pretrained network in plain float64 NumPy, as a witness. Imports nothing from tsrnn.

The letters are those of `naive_inputs`, and `b` is what `naive_baseline.baseline` found. Corrections are returned as
distances on the window's scale.
"""

from types import SimpleNamespace

import numpy as np
from naive_baseline import TINY, contrast, distance, filled, mean, rows, soften, take


def weighted_mean(x, weights):
    return weights @ filled(x) / (weights @ np.isfinite(x)) if np.isfinite(x).any() else np.nan


def soft_median(x, fade=1.0):
    """Six rounds of Weiszfeld's method, from the mean. Each value weighs `fade` times the next."""
    weights, middle, softness = fade ** np.arange(len(x))[::-1], 0.0, 1e6
    for _ in range(6):
        gaps = abs(x - middle)
        middle, softness = weighted_mean(x, weights / filled(gaps + softness, 1)), 0.05 * weighted_mean(gaps, weights)
        softness += 1e-9
    return middle


def at_phase(y, season, phase, cycles):
    """The values at a phase in the last cycles, oldest first."""
    return take(y, len(y) + phase - season * np.arange(cycles, 0, -1))


def life(values, g):
    """`values` are the memory's, as they were given."""
    seen = values[np.isfinite(values)]
    sales = np.flatnonzero(seen)
    idle = len(seen) - 1 - sales[-1] if len(sales) else len(seen)
    longest = max(np.diff(sales) - 1, default=0)
    zeros = np.mean(seen[: len(seen) - idle] == 0) if len(sales) else 0
    return idle, {
        "life.age": 0.5 * np.log((len(seen) + 1) / g.span),
        "life.zeros": 2 * zeros,
        "life.idle": np.log(1 + 4 * idle / g.reach),
        "life.overdue": 1 + contrast(idle, longest + 1) if idle else 0,
        "life.surprise": np.log(1 - 0.3 * np.log(min(zeros + 0.5 / (len(sales) + 1), 1)) * idle),
        "life.sales": 4 / (len(sales) + 3),
    }


def long_run(x, g):
    """`x` is the memory on the window's scale. A lone value makes two changes, so the two largest do not count."""
    seen, changes = np.sort(x[np.isfinite(x)]), filled(x - x[np.maximum(np.arange(len(x)) - g.short, 0)])
    if len(seen) < 2:
        return SimpleNamespace(mean=0.0, trimmed=0.0, scatter=0.0)
    scatter = np.sqrt(np.sort(changes**2)[:-2].sum() / (2 * len(seen)))
    return SimpleNamespace(mean=seen.mean(), trimmed=seen[:-1].mean(), scatter=scatter)


def autoregression(x, centre, g, horizon):
    """Burg's partial autocorrelations, from residuals that are worked out afresh at each order, and the forecast."""
    n, limit, values = len(x), 6 * distance(x, centre), []
    for value in x:
        values.append(0.95 * (values or [0])[-1] if np.isnan(value) else np.clip(value - centre, -limit, limit))
    weights = np.isfinite(x) * np.exp(-2) * (1 + 2 / n) ** np.arange(1, n + 1)
    polynomial, partials = np.ones(1), []
    for lag in range(min(max(2 * g.short + 2, 6), 26, n // 2)):
        polynomial, w = np.append(polynomial, 0), weights[lag + 1 :]
        forward, backward = (np.convolve(values, each, "valid") for each in (polynomial, polynomial[::-1]))
        partial = 2 * w @ (forward * backward) / (w @ (forward**2 + backward**2) + TINY)
        score = partial**2 * max(np.isfinite(x).sum() - lag, 0)
        partials.append(partial * score / (score + 3))
        polynomial = polynomial - partials[-1] * polynomial[::-1]
    for _ in range(horizon):
        values.append(-polynomial[1:] @ values[: -len(polynomial) : -1])
    return np.array(partials), centre + np.array(values[n:])


def analogues(y, g, k):
    """The least relative distance to an earlier origin, and what followed those origins."""
    n, recent = len(y), max(g.reach // 3, 1)
    origins = n - g.short * np.arange(1, min((n - g.reach) // g.short, 28) + 1)
    fading = (1 - 2 / g.reach) ** np.arange(g.reach)[::-1]
    distances = np.array([weighted_mean(abs(y[then - g.reach : then] - y[-g.reach :]), fading) for then in origins])
    shifts = filled(np.array([mean(y[-recent:]) - mean(y[then - recent : then]) for then in origins]))
    relative = filled(distances / (mean(distances) + TINY), 3)
    weights = np.exp(-4 * np.minimum(relative, 6) - 0.03 * np.arange(len(origins)))
    weights *= np.where((g.long > 1) & ((n - origins) % g.long == 0), 3, 1)
    followed = take(y, k[:, None] + origins)
    plain = np.array([weighted_mean(each, weights) for each in followed])
    return SimpleNamespace(
        least=min(relative.min(), 1),
        plain=plain,
        shifted=np.array([weighted_mean(each + shifts, weights) for each in followed]),
        scatter=np.sqrt([weighted_mean(each**2, weights) for each in followed - plain[:, None]]),
    )


def level_corrections(b, g, far):
    levels = {
        "second": b.adjusted[-2],
        "third": b.adjusted[-3],
        "mean": mean(b.adjusted[-g.reach :]),
        "median": soft_median(b.adjusted[-g.reach :]),
        "slow_median": soft_median(b.adjusted[-3 * g.reach :]),
        "span_median": soft_median(b.adjusted, 1 - 1 / g.span),
        "long_run": far.trimmed,
    }
    return {f"level.{name}": level - b.level for name, level in levels.items()}, SimpleNamespace(**levels)


def raw_corrections(y, b, g, k):
    m, fading, width = g.short, 0.85 ** np.arange(12)[::-1], max(g.short // 10, 1)
    cycle, phases = b.adjusted[-m:], [at_phase(y, m, step % m, 12) for step in k]
    seen, profile = y[-m:][np.isfinite(y[-m:])], b.short.slow * np.isfinite(cycle)
    long = np.array([soft_median(at_phase(y, g.long, step % g.long, 3), 0.9) for step in k])
    around = np.array([mean(rows(b.adjusted, t - width, t + width + 1)) for t in g.span - m + k % m])
    amplitude = filled(cycle - mean(cycle)) @ profile / (profile @ profile + TINY + b.near.error**2)
    return {
        "raw.median": np.array([soft_median(each, 0.85) for each in phases]) - b.value,
        "raw.mean": np.array([weighted_mean(each, fading) for each in phases]) - b.value,
        "raw.last": (seen[-1] if len(seen) else np.nan) - b.value,
        "raw.long_median": (long - b.value) * (g.long > 1),
        "raw.around": around - mean(cycle),
        "raw.change": y[-1] - y[-1 - m],
        "raw.long_change": (mean(y[-m:]) - mean(y[-g.long - m : -g.long])) * (g.long > 1),
        "raw.amplitude": amplitude * b.short.slow[k % m],
    }


def long_run_context(y, b, g, far, levels):
    error = 1.25 * b.far.error
    gaps = {
        "mean": far.mean - soft_median(y),
        "trimmed_mean": far.trimmed - soft_median(y),
        "span_mean": mean(b.adjusted) - levels.span_median,
        "recent_mean": mean(b.adjusted[-3 * g.reach :]) - levels.slow_median,
        "level": b.far.level - levels.span_median,
    }
    unit = max(far.scatter, error) / 3
    inputs = {f"long_run.{name}": soften(filled(np.clip(gap / unit, -30, 30))) for name, gap in gaps.items()}
    return inputs | {"long_run.scatter": 2 * contrast(far.scatter, error)}


def enriched(w, y, b, g, centre, scale):
    """The context features, the step features, and the scatter on the window's scale."""
    k, memory, zero = np.arange(len(w.times)), w.values[: w.origin][-g.memory :], -centre / scale
    memory = memory[min(np.flatnonzero(filled(memory)), default=len(memory) - 1) :]
    (idle, context), far = life(memory, g), long_run((memory - centre) / scale, g)
    (partials, regressed), like = autoregression(b.adjusted, b.line.mean, g, len(k)), analogues(y, g, k)
    gaps, levels = level_corrections(b, g, far)
    context |= long_run_context(y, b, g, far, levels) | {
        "memory.first": partials[0],
        "memory.second": 2 * partials[1],
        "memory.unexplained": 0.5 * np.log(max(np.prod(1 - partials**2), 1e-4)),
        "memory.analogue": 2 * like.least - 1,
        "memory.season": soften(0.3 * np.clip(b.short.slow[-1] / b.far.error, -100, 100)),
        "memory.phase_noise": 3 * b.short.spread[-1],
    }
    gaps |= raw_corrections(y, b, g, k) | {
        "raw.zero": zero - b.value,
        "rival.autoregression": regressed - b.path,
        "rival.analogue": like.plain - b.value,
        "rival.shifted": like.shifted - b.value,
        "rival.scatter": like.scatter,
    }
    steps = {name: filled(np.clip(gap / b.unit, -30, 30)) for name, gap in gaps.items()}
    is_zero, fading = np.where(np.isnan(y), np.nan, w.floored & (y <= zero)), 0.85 ** np.arange(12)[::-1]
    zeros = filled(np.array([weighted_mean(at_phase(is_zero, g.short, step % g.short, 12), fading) for step in k]))
    steps["raw.last"] *= 1 - b.short.shrinkage**2
    steps["raw.zero"] *= w.floored * np.minimum(idle + zeros, 1)
    steps |= {name: soften(steps[name]) for name in ("level.long_run", "rival.scatter")}
    return context, steps | {"rival.zeros": 2 * zeros}, far.scatter


def anomalies(w, g, k):
    inputs = {}
    for label, x in w.known.items():

        def usual(row, x=x):
            return np.mean([take(x, row - cycle * g.short, 0) for cycle in range(3)], axis=0)

        ahead, last = take(x, w.origin + k, 0), x[w.origin - 1] - usual(w.origin - 1 - g.short)
        inputs[f"anomaly[{label}].here"] = ahead - usual(w.origin - g.short + k % g.short)
        inputs[f"anomaly[{label}].last"] = last / (1 + 2 * k / g.reach)
        inputs[f"anomaly[{label}].against_long"] = ahead - take(x, w.origin - g.long + k % g.long, 0)
    return inputs
