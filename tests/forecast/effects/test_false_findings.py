"""Series without any effect: how often one is found all the same."""

from itertools import product

import numpy as np
import pytest
from patterns import fitted_effects, long_frame, ordinary, timeline

from tsrnn._forecast.effects.blocks import TIME_OF_YEAR

SEEDS, MOST_FINDINGS = 20, 3  # a test at the 5% level passes this 98 times in 100
ROWS = {"h": 24 * 60, "D": 900, "W": 210, "MS": 72}
LOGS = {
    "noise": lambda rng, rows: rng.normal(0, 0.1, rows),
    "random walk": lambda rng, rows: rng.normal(0, 0.03, rows).cumsum(),
}


def findings(freq, kind, with_country):
    """The seeds on which anything is found. Weeks and months do have a time of year."""
    times, found = timeline(ROWS[freq], freq), {}
    for seed in range(SEEDS):
        y = ordinary(times) * np.exp(LOGS[kind](np.random.default_rng(seed), len(times)))
        effects, _ = fitted_effects(
            long_frame(times, y), country=["US", "DE", "CN"][seed % 3] if with_country else None
        )
        if owners := {term.owner for term in effects.terms} - ({TIME_OF_YEAR} if freq in ("W", "MS") else set()):
            found[seed] = owners
    return found


@pytest.mark.parametrize(
    ("freq", "kind", "with_country"),
    [*product(ROWS, LOGS, [False]), *product(ROWS, ["noise"], [True]), *product(["W", "MS"], ["random walk"], [True])],
)
def test_effects_are_seldom_found_where_there_are_none(freq, kind, with_country):
    found = findings(freq, kind, with_country)
    assert len(found) <= MOST_FINDINGS, found
