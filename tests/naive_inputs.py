"""Every input of the forecasting network, by name, in plain float64 NumPy, as a witness. Imports nothing from tsrnn.

A window `w` has the whole `values` and encoded `known` and `past` columns of its series, its `static` row, the `times`
of its horizon, its `origin`, and whether it is `floored`. `g` holds the lengths, in rows.
"""

import numpy as np
from naive_baseline import (
    ALPHAS,
    TINY,
    baseline,
    contrast,
    damped,
    distance,
    fading_sums,
    filled,
    mean,
    moving_average,
    rows,
    soften,
    take,
)
from naive_enriched import anomalies, enriched

STEP_DAYS = {"hour": 1 / 24, "day": 1, "week": 7, "month": 30.4, "quarter": 91.3, "year": 365.2}


def value_range(x, g):
    """The lowest and highest value, after a lone outlier has been pulled in."""
    ordered = np.sort(x[np.isfinite(x)])
    low, high = ordered[[0, -1]]
    if len(ordered) >= max(20, 2 * g.short, 2 * g.long) and (margin := 3 * (ordered[-2] - ordered[1])):
        low, high = max(low, ordered[1] - margin), min(high, ordered[-2] + margin)
    return low, high


def own_scale(history, g):
    """The last value and the farthest distance from it."""
    seen = history[-g.span :][np.isfinite(history[-g.span :])]
    low, high = value_range(seen, g)
    centre = np.clip(seen[-1], low, high)
    if low == high and len(seen) >= 8 and g.enriched and len(history) > g.span:  # quiet lately: the memory sets it
        low, high = value_range(history[-g.memory :], g)
    return centre, max(high - centre, centre - low)


def earlier_years(history, b, g, horizon):
    """The weighted means over earlier years of each `year` input's raw value, their weight, and the likeness."""
    m, before, found, weights, likeness = g.short, 13 * g.short, [], [], []
    t, recent = before + np.arange(horizon), min(before, g.span)
    usual, lately = mean(b.adjusted[-recent:]), mean(b.adjusted[-3 * m :])
    for back in range(1, 5 if g.year else 1):
        slip = 5 * back // 4
        whole = (2 * slip + m - 1) // (2 * m) * m
        x = take(history, len(history) - back * g.year - whole - before + np.arange(16 * m + horizon))
        x = x.clip(-4, 4) if g.own_scale else x
        weekly = moving_average(x, m)[0]
        x = x - b.short.shrinkage * np.resize(b.short.slow, len(x)) * b.amplitude_at(weekly)
        level, usual_then = moving_average(x, 4 * m)[0], mean(x[before - recent : before])
        growth = filled(np.clip(b.amplitude_at(usual) / b.amplitude_at(usual_then), 0.3, 3), 1)
        path = lately + growth * (level[t] - mean(x[before - 3 * m : before]))
        nearby = (x[t - m] + x[t] + x[t + m]) / 3 - weekly[t]
        departures = np.array([weekly[t] - level[t], x[t] - level[t], x[t - slip + whole] - level[t], nearby])
        departures = np.clip(growth * filled(departures), -12 * b.near.error, 12 * b.near.error)
        found.append(filled(np.array([path, usual + growth * (level[t] - usual_then), level[t], *departures, path**2])))
        weights.append(0.8 ** (back - 1) * np.isfinite(path))
        ours, span = filled(b.adjusted[-recent:] - usual), slice(before - recent, before)
        theirs = filled(level[span] - usual_then), filled(x[span] - level[span])
        if np.isfinite(usual_then):
            correlations = [ours @ each / np.sqrt((ours @ ours) * (each @ each) + TINY) for each in theirs]
            likeness.append([*correlations, abs(usual - usual_then)])
    weight = sum(weights, np.zeros(horizon))
    sums = sum((each * w for each, w in zip(found, weights, strict=True)), np.zeros((8, horizon)))
    means = sums / np.where(weight > 0, weight, np.nan)
    means[-1] = np.sqrt(np.maximum(means[-1] - means[0] ** 2, 0))
    return means, weight, np.mean(likeness or [[0, 0, 0]], axis=0)


def patch_shape(y, zero, b, first, stop):
    x, raw = rows(b.adjusted, first, stop), rows(y, first, stop)
    seen = x[np.isfinite(x)] if np.isfinite(x).any() else np.array([np.nan])
    sizes = {
        "level": 0.5 * (mean(x) - b.far.level),
        "change": mean(x) - mean(rows(b.adjusted, 2 * first - stop, first)),
        "last": seen[-1] - mean(x),
        "peak": seen.max() - mean(x),
        "trough": mean(x) - seen.min(),
        "spread": 0.5 * distance(raw, mean(raw)),
        "season": 0.5 * (mean(raw) - mean(x)),
    }
    shape = {f"shape.{name}": filled(soften(np.clip(0.7 * v / b.far.error, -30, 30))) for name, v in sizes.items()}
    return shape | {"shape.zeros": 0 if zero is None else (raw <= zero).mean()}


def patch(w, y, zero, b, g, centre, spread, stop):
    """The patch that ends before the row `stop` of y."""
    first = max(stop - g.patch, g.span - g.lookback)
    values = (take(y[first:], np.arange(stop - g.patch, stop) - first) - centre) / spread
    inputs = {"rows.missing": np.isnan(values).mean()}
    if b and g.own_scale:
        inputs |= patch_shape(y, zero, b, first, stop)
    else:
        inputs |= {f"row[{i}].value": filled(soften(value) if b else value) for i, value in enumerate(values)}
    for kind, columns in ("known", w.known), ("past", w.past):
        for label, x in columns.items():
            inputs[f"{kind}[{label}].mean"] = filled(mean(rows(x, w.origin - g.span + first, w.origin - g.span + stop)))
    return inputs | {f"static[{label}].value": value for label, value in w.static.items() if g.linear_head}


def context(y, origin_zero, floored, b, g, likeness):
    error, n = b.near.error, b.count + 1
    inputs = {
        "noise.floored": floored,
        "noise.relative": 0.5 * np.log(np.clip(error / (abs(b.far.level - origin_zero) + 1e-6), 2e-3, 5)) + 1,
        "noise.growth": 3 * contrast(b.far.error, error),
        "seasons.short_shrinkage": b.short.shrinkage,
        "seasons.long_shrinkage": b.long.shrinkage,
        "seasons.short_size": 2 * contrast(b.short.size, error),
        "seasons.long_size": 2 * contrast(b.long.size, error),
        "blend.near_alpha": b.near.alpha,
        "blend.far_alpha": b.far.alpha,
        "history.seen": np.log(n / g.span),
        "history.shortness": 3 / n,
        "history.missing_lately": 1 - fading_sums(y, 1 - 1 / g.reach)[1] / g.reach,
        "history.zeros": 3 * floored * (y <= origin_zero).sum() / n,
        "trend.slope": soften(b.line.slope * g.reach / b.far.error),
        "trend.explained": b.line.explained,
        "changes.recent": 3 * contrast(b.changes.recent_size, b.changes.size),
        "changes.skew": 2 * b.changes.skew,
        "changes.tails": min(b.changes.tails, 3),
        "years.broad": 3 * likeness[0],
        "years.detail": 3 * likeness[1],
        "years.gap": min(soften(likeness[2] / error), 4),
        "frequency[seasonal].value": g.short > 1,
    }
    for alpha, near, far in zip(ALPHAS, b.near.errors, b.far.errors, strict=True):
        inputs[f"smoother[{alpha:g}].near_error"] = soften(10 * contrast(near, error))
        inputs[f"smoother[{alpha:g}].far_error"] = soften(10 * contrast(far, b.far.error))
    place = np.interp(np.log(g.step_days), np.log([*STEP_DAYS.values()]), range(len(STEP_DAYS)))
    return inputs | {f"frequency[{name}].value": max(1 - abs(place - i), 0) for i, name in enumerate(STEP_DAYS)}


def corrections(y, b, g, k, years):
    m, slow, removed = g.short, b.short.slow[k % g.short], 1.1 - b.short.shrinkage
    one, two, three = (take(y, g.span - cycles * m + k % m) for cycles in (1, 2, 3))
    # Without the second lag it is the first, and without the third the larger of the two.
    median = np.median([one, filled(two, one), filled(three, np.inf)], axis=0)
    neighbours = (b.short.slow[(k + 1) % m] + b.short.slow[(k - 1) % m]) / 2
    raw = {f"smoother[{alpha:g}].level": level - b.level for alpha, level in zip(ALPHAS, b.levels, strict=True)}
    raw |= {
        "trend.mean": b.line.mean - b.level,
        "trend.line": b.line.slope * damped(k + 1, 0.05 / g.reach),
        "trend.steady": b.changes.steady * damped(k + 1, 0.2 / g.reach),
        "trend.quick": b.changes.quick * damped(k + 1, 1 / g.reach),
        "season.unshrunk": b.amplitude * slow * removed,
        "season.recent": b.amplitude * (b.short.fast[k % m] - slow),
        "season.smoothed": b.amplitude * (neighbours - slow) * removed,
        "season.amplitude": (b.amplitude - 1) * slow,
        "season.long": b.amplitude * b.long.slow[k % g.long],
        "season.long_recent": b.amplitude * (b.long.fast - b.long.slow)[k % g.long],
        "lag.one": one - b.value,
        "lag.two": two - b.value,
        "lag.median": median - b.value,
        "lag.grown": one + (mean(y[-m:]) - mean(y[-2 * m : -m])) * (1 + k // m) - b.value,
        "lag.long": (take(y, g.span - g.long + k % g.long) - b.value) * (g.long > 1),
        "lag.echo": (b.adjusted[-1] - mean(b.adjusted[-g.reach :])) * np.cos(2 * np.pi * (k + 1) / m),
        "year.path": years[0] - b.path,
        "year.slow_path": years[1] - b.path,
        "year.level": years[2] - b.path,
        "year.season": years[3],
        "year.weekday": years[4],
        "year.date": years[5],
        "year.nearby": years[6],
        "year.disagreement": years[7],
    }
    return {name: filled(np.clip(value / b.unit, -30, 30)) for name, value in raw.items()}


def baseline_steps(zero, b, g, k, year_weight):
    to_floor = 1e3 if zero is None else (b.value - zero) / b.unit
    return {
        "baseline.phase": np.cos(2 * np.pi * (k + 1) / g.short),
        "baseline.phase_noise": 3 * (b.short.spread[k % g.short] + b.long.spread[k % g.long]),
        "baseline.years": year_weight,
        "baseline.to_floor": -to_floor * np.exp(-0.5 * to_floor),
        "baseline.near_floor": 2 / (1 + to_floor),
        "baseline.season": soften(0.3 * b.amplitude * b.short.slow[k % g.short] / b.unit),
    }


def own_effect(x, y, g, change):
    dx, dy = ((each[g.short :] - each[: -g.short])[-200:] for each in (x, y))
    dx, dy = dx[np.isfinite(dy)], dy[np.isfinite(dy)]
    t_squared = len(dy) * (dx @ dy) ** 2 / ((dx @ dx + 1e-9) * (dy @ dy + 1e-12))
    slope = dx @ dy / (dx @ dx) * (1 - 5 / t_squared) if t_squared > 5 else 0
    return slope * change / (1 + g.enriched * change**2 / (dx @ dx + 1e-9))


def covariate_steps(w, y, g, k, unit):
    inputs, recent = {}, (w.origin - min(2 * g.reach, g.span), w.origin)
    last_cycle = w.origin - np.minimum(g.short - k % g.short, g.span)
    for label, x in w.past.items():
        usual = rows(x, *recent).mean()
        inputs[f"past[{label}].mean"] = usual
        for view, places in ("last", w.origin - 1), ("before_last", w.origin - 2), ("seasonal", last_cycle):
            inputs[f"past[{label}].{view}"] = take(x, places, 0) - usual
    for label, x in w.known.items():
        ahead, trailing = take(x, w.origin + k, 0), [x[w.origin - 1]]
        for value in ahead[:-1]:
            trailing.append(trailing[-1] + (value - trailing[-1]) / max(g.short // 4, 1))
        change = ahead - rows(x, *recent).mean()
        effect = own_effect(take(x, np.arange(-g.span, 0) + w.origin), y, g, change)
        inputs[f"known[{label}].value"] = ahead
        inputs[f"known[{label}].against_recent"] = change
        inputs[f"known[{label}].against_season"] = ahead - take(x, last_cycle, 0)
        inputs[f"known[{label}].against_trailing"] = ahead - trailing
        inputs[f"own[{label}].effect"] = np.clip(effect / unit, -20, 20)
    return inputs


def calendar_steps(times, step_days):
    columns = {day.lower(): times.day_name() == day for day in ("Monday", "Friday", "Saturday", "Sunday")}
    turns = 2 * np.pi * times.hour.to_numpy() / 24
    if step_days < 1:
        columns |= {f"{wave.__name__}_{n}": wave(n * turns) for wave in (np.cos, np.sin) for n in (1, 2)}
    return {f"calendar[{name}].value": column for name, column in columns.items() if step_days < 4}


def inputs(w, g, scale=None):
    """Patch inputs (T,), context features, step features (K,), and the baseline, unit and scatter as values."""
    centre, scale = scale or own_scale(w.values[: w.origin], g)
    history, k, origin_zero = (w.values[: w.origin] - centre) / scale, np.arange(len(w.times)), -centre / scale
    y, zero = take(history, np.arange(-g.span, 0) + w.origin), origin_zero if w.floored else None
    middle, spread = 0, 1
    if g.own_scale:
        y = y.clip(-1, 1)
        middle = mean(y[-g.lookback :])
        spread = max(1.25 * distance(y[-g.lookback :], middle), 1e-3)
    b = baseline(y, zero, g, len(k)) if g.baseline else None
    value, unit = (b.value, b.unit) if b else (middle, spread)
    patches = [patch(w, y, zero, b, g, middle, spread, stop) for stop in range(g.span, g.span - g.lookback, -g.patch)]
    whole = {f"static[{label}].value": value for label, value in w.static.items()}
    steps = {"lead.log": 0.7 * np.log(k + 1) - 1.5, "lead.inverse": 2 / (k + 1)}
    steps |= covariate_steps(w, y, g, k, unit) | calendar_steps(w.times, g.step_days)
    if b:
        years, year_weight, likeness = earlier_years(history, b, g, len(k))
        whole |= context(y, origin_zero, w.floored, b, g, likeness)
        steps |= corrections(y, b, g, k, years) | baseline_steps(zero, b, g, k, year_weight)
    else:
        steps["plain.position"] = k / len(k)
        steps["plain.lag"] = filled(np.clip((take(y, g.span - g.short + k % g.short) - middle) / spread, -30, 30))
    scatter = 0
    if g.enriched:
        more_context, more_steps, scatter = enriched(w, y, b, g, centre, scale)
        whole |= more_context
        steps |= more_steps | anomalies(w, g, k)
    return {
        "patch": {name: [each[name] for each in patches[::-1]] for name in patches[0]},
        "context": {} if g.linear_head else whole,
        "step": {} if g.linear_head else steps,
        "baseline": {"value": centre + scale * value, "unit": scale * unit, "scatter": scale * scatter},
    }
