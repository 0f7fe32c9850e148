"""Scores the classifier, the imputer and explain: python benchmarks/sequences.py [classifier] [imputer] [explain]

Every estimator has its defaults. Seconds are the processor's, over all threads.
"""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from tsrnn import RNNClassifier, RNNForecaster, RNNImputer, datasets

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import sources

SEEDS = range(5)
Rows = Iterator[dict[str, object]]


def timed_fit(estimator, data):
    start = time.process_time()
    return estimator.fit(data), time.process_time() - start


def classifier() -> Rows:
    RNNClassifier(max_steps=1).fit("ab")  # loads the kernel
    for seed in SEEDS:
        for length in (8_000, 20_000, 100_000):
            labels, chances = sources.markov(length + 10_000, seed=seed)
            (train, test), entropy = np.split(labels, [length]), -np.log(chances[length:]).mean()
            model, seconds = timed_fit(RNNClassifier(), train)
            rivals = {"RNN": model.predict_proba(test), "n-gram": sources.ngram_chances([train], [test], 3)}
            losses = {name: -np.log(found[np.arange(len(test)), test]).mean() for name, found in rivals.items()}
            excess = {name: 100 * (loss / entropy - 1) for name, loss in losses.items()}
            yield {"task": f"chain of {length:,}: % above entropy", **excess, "seconds": seconds}
        train, test = sources.cued(600, seed=seed), sources.cued(400, seed=seed + 100)
        model, seconds = timed_fit(RNNClassifier(), train)
        cues = [sequence[0] for sequence in test]

        def recalled(chances: np.ndarray, classes=model.classes_, cues=cues) -> float:
            return 100 * np.mean(classes[chances[50::51].argmax(axis=1)] == cues)

        ngram = max(recalled(sources.ngram_chances(train, test, order)) for order in (1, 3, 6, 50))
        yield {
            "task": "cue: % recalled",
            "RNN": recalled(model.predict_proba(test)),
            "n-gram": ngram,
            "seconds": seconds,
        }


def imputer() -> Rows:
    RNNImputer(max_steps=1).fit_transform([1.0, np.nan])
    shop, bikes, retail = datasets.load_online_retail(), datasets.load_bike_rentals(), datasets.load_aus_retail()
    tasks = {  # the table, its column, its ids, the season and the longest run
        "online retail": (shop[["date", "revenue"]], "revenue", [], 7, 7),
        "online retail, with orders and units": (shop, "revenue", [], 7, 7),
        "bike rentals": (bikes[["date", "rentals"]], "rentals", [], 7, 7),
        "bike rentals, with the weather": (bikes, "rentals", [], 7, 7),
        "Australian retail": (retail, "turnover", ["state", "industry"], 12, 6),
    }
    for name, (table, column, ids, season, longest) in tasks.items():
        for seed in SEEDS:
            hidden = sources.hide_runs(len(table), longest, seed=seed)
            holed = table.assign(**{column: table[column].mask(hidden)})
            series = holed.groupby(ids or np.zeros(len(table)), observed=True)[column]
            both, seconds = timed_fit(RNNImputer(columns=column, id_col=ids), holed)
            fills = {
                "interpolation": series.transform(lambda each: each.interpolate(limit_direction="both")),
                "seasonal fill": series.transform(sources.seasonal_fill, season),
                "one direction": RNNImputer(columns=column, id_col=ids, bidirectional=False).fit_transform(holed)[
                    column
                ],
                "RNNImputer": both.transform(holed)[column],
            }
            errors = {method: (fill - table[column])[hidden].abs().mean() for method, fill in fills.items()}
            yield {"task": name, **errors, "seconds": seconds}


def explain() -> Rows:
    for seed in range(10):
        past, future = sources.priced_shop(seed=seed)
        model = RNNForecaster(28, target_col="sales", future_covariates=["price", "promotion", "noise"]).fit(past)
        parts = model.explain(future)
        for name, share in sources.recovered(parts, past, future).items():
            yield {"task": f"{name}: % of the true effect", "value": 100 * share}
        yield {
            "task": "noise: % of the price's part",
            "value": 100 * parts.noise.abs().mean() / parts.price.abs().mean(),
        }


def main() -> None:
    for part in (classifier, imputer, explain):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            tasks = pd.DataFrame(part()).groupby("task", sort=False)
            table = tasks.mean() if part is imputer else tasks.agg(["mean", "min", "max"])
            print(f"{part.__name__}\n{table.round(1).to_string()}\n", flush=True)


if __name__ == "__main__":
    main()
