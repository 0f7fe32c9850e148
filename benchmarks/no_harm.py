"""Check that telling tsrnn more never costs much: the country, covariates of noise, or an event that never was.

python benchmarks/no_harm.py online_retail bike_rentals
python benchmarks/no_harm.py --suite FOLDER  # with tasks.json, and data/NAME.parquet for each of its tasks

Each figure is the MASE with the addition over the MASE without it. The exit status is 1 if one is past its limit.
"""

import argparse
import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import KEYS, ours
from accuracy_tasks import TASKS, Task

WORST = {"country": 1.03, "noise": 1.05, "event": 1.05}  # on any task
OVERALL = {"noise": 1.01, "event": 1.01}  # the geometric mean over the tasks
EVENT_SHARE = 0.03  # of the steps, or of the days if steps are shorter


@dataclass(frozen=True)
class SuiteTask(Task):
    """With the further fields that a tasks.json may have."""

    static: Sequence[str] = ()
    stride: int | None = None  # between the folds' cutoffs; by default the horizon
    alone: bool = False  # whether each series is fitted by itself

    def splits(self) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
        frame = self.load()[[*KEYS, "y", *self.known, *self.static]].sort_values(KEYS, ignore_index=True)
        for part in [series for _, series in frame.groupby("unique_id")] if self.alone else [frame]:
            steps_left = part.groupby("unique_id").cumcount(ascending=False)
            for fold in range(self.folds):
                block = (steps_left - fold * (self.stride or self.horizon)) // self.horizon
                yield part[block > 0], part[block == 0]


def read_tasks(suite: Path | None) -> dict[str, SuiteTask]:
    if suite is None:
        return {name: SuiteTask(**vars(task)) for name, task in TASKS.items()}
    return {
        name: SuiteTask(partial(pd.read_parquet, suite / "data" / f"{name}.parquet"), **fields)
        for name, fields in json.loads((suite / "tasks.json").read_text()).items()
    }


def mase_of(task: SuiteTask, events: pd.DataFrame | None = None) -> float:
    """Of the median, averaged over series and folds. A series that never changed has no unit, and does not count."""
    scores, choices = [], {"static_covariates": list(task.static), "events": events}
    for past, actual in task.splits():
        found = ours(past, actual[[*KEYS, *task.known]], task, **choices).set_index(KEYS)["forecast"]
        actual = actual.set_index(KEYS)["y"].dropna()
        unit = past.groupby("unique_id")["y"].diff(task.season).abs().groupby(past["unique_id"]).mean()
        scores.append((actual - found.loc[actual.index]).abs().groupby("unique_id").mean() / unit[unit > 0])
    return float(pd.concat(scores).mean())


def with_noise(task: SuiteTask, seed: int) -> SuiteTask:
    """Five covariates known ahead: white noise, a switch and a random walk for each series, and two that all share."""
    rng, frame = np.random.default_rng(seed), task.load().sort_values(KEYS, ignore_index=True)
    step, times = pd.factorize(frame["ds"], sort=True)
    noise = {
        "white_noise": rng.normal(size=len(frame)),
        "random_switch": 1.0 * (rng.random(len(frame)) < 0.1),
        "random_walk": pd.Series(rng.normal(size=len(frame))).groupby(frame["unique_id"]).cumsum(),
        "shared_noise": rng.normal(size=len(times))[step],
        "shared_walk": rng.normal(size=len(times)).cumsum()[step],
    }
    return replace(task, load=lambda: frame.assign(**noise), known=(*task.known, *noise))


def made_up_event(task: SuiteTask, seed: int) -> pd.DataFrame:
    """On random days, and on one in each held-out stretch that would lack it, so that an invented effect shows."""
    rng = np.random.default_rng(seed)
    days = task.load()["ds"].dt.normalize().drop_duplicates()
    chosen = set(days.sample(max(round(EVENT_SHARE * len(days)), 2), random_state=rng))
    for _, actual in task.splits():
        if not (held_out := actual["ds"].dt.normalize()).isin(chosen).any():
            chosen.add(held_out.sample(random_state=rng).iloc[0])
    return pd.DataFrame({"event": "made up", "date": sorted(chosen)})


def harm(task: SuiteTask, seed: int) -> dict[str, float]:
    """The task's own MASE, and the ratio for each addition. Noise and the event come on top of the country."""
    task = replace(task, load=cache(task.load))
    mase = mase_of(task)
    return {
        "mase": mase,
        "country": mase / mase_of(replace(task, country=None)) if task.country else np.nan,
        "noise": mase_of(with_noise(task, seed)) / mase,
        "event": mase_of(task, made_up_event(task, seed)) / mase,
    }


def misses(table: pd.DataFrame, overall: pd.Series) -> list[str]:
    found = [(kind, task, ratio, WORST[kind]) for kind in WORST for task, ratio in table[kind].items()]
    found += [(kind, "all tasks", overall[kind], limit) for kind, limit in OVERALL.items()]
    return [f"{kind} on {task}: {ratio:.3f} is past {limit}" for kind, task, ratio, limit in found if ratio > limit]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tasks", nargs="*")
    parser.add_argument("--suite", type=Path)
    parser.add_argument("--seed", type=int, default=0, help="of the noise and the event")
    args, results = parser.parse_args(), {}
    tasks = read_tasks(args.suite)
    if unknown := [name for name in args.tasks if name not in tasks]:
        parser.error(f"no task is called {unknown[0]}; choose from {', '.join(tasks)}")
    for name in args.tasks or tasks:
        results[name] = harm(tasks[name], args.seed)
        print(f"{name:20}", *(f"{kind} {value:.3f} " for kind, value in results[name].items()), flush=True)
    table = pd.DataFrame(results).T[list(WORST)]
    overall = np.exp(np.log(table).mean())
    print(f"{'geometric mean':20}", *(f"{kind} {value:.3f} " for kind, value in overall.items()))
    print(*(missed := misses(table, overall)) or ["Every figure is within its limit."], sep="\n")
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
