"""Generated data whose truth is known, and simple rivals. Imports nothing from tsrnn."""

from collections import Counter, defaultdict

import numpy as np
import pandas as pd


def markov(length, symbols=4, order=3, seed=0):
    """A chain with random transitions, and the true probability of each of its labels."""
    rng = np.random.default_rng(seed)
    table = rng.dirichlet(np.full(symbols, 0.5), symbols**order)
    mass, state, labels, chances = table.cumsum(axis=1), 0, [], []
    for draw in rng.random(length):
        label = min(int(np.searchsorted(mass[state], draw)), symbols - 1)
        labels.append(label)
        chances.append(table[state, label])
        state = (state * symbols + label) % symbols**order
    return np.array(labels), np.array(chances)


def cued(count, distance=50, seed=0):
    """Sequences of a cue, noise, a question mark, and the cue again `distance` steps after it came."""
    rng = np.random.default_rng(seed)
    cues, noise = rng.choice(list("ABCD"), count), rng.choice(list("wxyz"), (count, distance - 2))
    return [[cue, *between, "?", cue] for cue, between in zip(cues.tolist(), noise.tolist(), strict=True)]


def ngram_chances(train, test, order):
    """For each row of the test sequences, its probabilities given `order` labels, from counts plus a half."""
    classes, counts = sorted({label for sequence in train for label in sequence}), defaultdict(Counter)

    def contexts(sequences):
        return ((tuple(each[max(t - order, 0) : t]), each[t]) for each in sequences for t in range(len(each)))

    for context, label in contexts(train):
        counts[context][label] += 1
    table = np.array([[counts[context][label] + 0.5 for label in classes] for context, _ in contexts(test)])
    return table / table.sum(axis=1, keepdims=True)


def hide_runs(count, longest, share=0.1, seed=0):
    """A mask of runs of 1 to `longest` rows that hides about `share` of them. No two runs touch."""
    rng, hidden, at = np.random.default_rng(seed), np.zeros(count, bool), 0
    while (at := at + 1 + rng.geometric(share / (1 - share) / ((longest + 1) / 2))) < count - longest - 1:
        length = rng.integers(1, longest + 1)
        hidden[at : at + length], at = True, at + length
    return hidden


def seasonal_fill(series, season):
    """Interpolation between the nearest values at the same place in the season."""
    return series.groupby(np.arange(len(series)) % season).transform(lambda s: s.interpolate(limit_direction="both"))


def priced_shop(days=730, horizon=28, seed=0):
    """Daily sales that fall 40 for each unit of price and rise 30 in a promotion. `noise` has no effect."""
    rng, count = np.random.default_rng(seed), days + horizon
    frame = pd.DataFrame({"date": pd.date_range("2022-01-03", periods=count)})
    frame["price"] = np.repeat(rng.uniform(4, 6, count), 5)[:count].round(2)
    frame["promotion"], frame["noise"] = (rng.random(count) < 0.15).astype(int), rng.normal(size=count)
    usual = 300 + 25 * np.sin(2 * np.pi * np.arange(count) / 7) + np.cumsum(rng.normal(0, 0.5, count))
    frame["sales"] = usual - 40 * (frame.price - 5) + 30 * frame.promotion + rng.normal(0, 8, count)
    return frame[:days], frame[days:].drop(columns="sales")


def recovered(parts, past, future):
    """The share of each true effect in `priced_shop` that an explanation's parts show, by least squares."""
    true = {"price": -40 * (future.price - past.price.mean()), "promotion": 30 * future.promotion}
    return {name: parts[name].to_numpy() @ each.to_numpy() / (each @ each) for name, each in true.items()}
