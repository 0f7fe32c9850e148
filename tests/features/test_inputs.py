"""The baseline and every input of the network, as the kernel leaves them on the tape, against the witness."""

from collections import defaultdict
from functools import cache
from itertools import combinations
from types import SimpleNamespace

import naive_inputs
import numpy as np
import pandas as pd
import pytest
from cases import taped
from hypothesis import given, settings
from hypothesis import strategies as st

from tsrnn import RNNForecaster
from tsrnn._engine.learner import Learner, OptimizerSettings, predict
from tsrnn._features.input_table import TABLE

COVARIATES = {"future_covariates": ["price", "offer"], "past_covariates": "visits", "static_covariates": "size"}
PRETRAINED = {"max_steps": 1, "hidden_size": None}  # only that network has the enriched inputs
# frequency, rows, level, and the forecaster's parameters
CASES = {
    "daily": ("D", 1600, 100, {}),
    "daily with covariates": ("D", 800, 100, COVARIATES),
    "hourly": ("h", 900, 50, COVARIATES),
    "intermittent": ("D", 500, 0.7, {}),
    "weekly, below zero": ("W", 260, 100, {"non_negative": False}),
    "monthly": ("MS", 150, 500, {"lookback": 22}),
    "quarterly": ("QS", 60, 500, {}),
    "yearly": ("YS", 60, 500, {}),
    "scaled by the series": ("D", 500, 100, {"scaling": "standard"}),
    "no baseline": ("D", 300, 100, {"baseline": None, **COVARIATES}),
    "linear head": ("D", 300, 100, {"head": "linear", **COVARIATES}),
    "enriched daily": ("D", 1600, 100, PRETRAINED | COVARIATES),
    "enriched hourly": ("h", 900, 50, PRETRAINED | COVARIATES),
    "enriched intermittent": ("D", 500, 0.4, PRETRAINED),
    "enriched weekly, below zero": ("W", 260, 2, PRETRAINED | {"non_negative": False}),
    "enriched monthly": ("MS", 150, 500, PRETRAINED),
    "enriched yearly": ("YS", 60, 500, PRETRAINED),
}
HORIZON = 10
TOLERANCE = 5e-4  # float32 against float64, through a blend that takes errors to the 25th power


@cache
def fitted(case):
    """Two series with a trend, seasons, holes, a spike, and opposite responses to the price that grow with time."""
    freq, rows, level, parameters = CASES[case]
    rng, times = np.random.default_rng(0), pd.date_range("1990", periods=rows, freq=freq)
    frame = pd.MultiIndex.from_product([[0, 1], times], names=["unique_id", "ds"]).to_frame(index=False)
    clock, n = frame.ds.dt, len(frame)
    frame = frame.assign(
        price=rng.normal(size=n),
        offer=1.0 * (rng.random(n) < 0.3),
        visits=rng.normal(size=n),
        size=frame.unique_id + 3.0,
    )
    seasons = np.sin(clock.day_of_year / 58.1) + 0.6 * (clock.day_of_week >= 5) + np.sin(clock.hour / 3.82)
    growth = np.tile(np.linspace(0, 1.5, rows) ** 2, 2)  # so that fitted effects leave some for a window's own slope
    logs = (
        0.3 * seasons
        + 0.2 * frame.price * (frame.unique_id - 0.7) * growth
        + rng.normal(0, 0.4 / rows**0.5, n).cumsum()
    )
    logs += 0.2 * frame.offer * (1 + frame.unique_id)
    frame["y"] = np.where(
        (rng.random(n) < 0.04) & frame.ds.isin(times[1:-1]), np.nan, rng.poisson(level * np.exp(logs))
    )
    frame.loc[rows - 25, "y"] = 30 * level
    model = RNNForecaster(horizon=HORIZON, **{"max_steps": 0, "hidden_size": 1} | parameters).fit(frame)
    return model.model_.preprocessor, model.model_.preprocessor.prepare(model.panel_, model.panel_.lengths), times


def on_the_tape(preprocessor, source, window):
    net, names = preprocessor.network.architecture, preprocessor.network.names
    learner = Learner(net, np.zeros(net.size), OptimizerSettings(1))
    learner.learn(source, window[None], np.zeros(1))
    parts = {
        "patch": taped(learner, "inputs", net.steps, net.inputs)[..., 0].T,
        "context": taped(learner, "summary", net.hidden + net.context_features)[net.hidden :, 0],
        "step": taped(learner, "step_features", HORIZON, net.step_features)[..., 0].T if net.mixer else [],
    }
    found = {part: dict(zip(names[part], values, strict=True)) for part, values in parts.items()}
    exports = predict(net, learner.weights[None], source, window, 2 * HORIZON + 1).exports[0] * window["scale"]
    value, unit, scatter = np.split(exports, [HORIZON, 2 * HORIZON])
    return found | {"baseline": {"value": window["centre"] + value, "unit": unit, "scatter": scatter}}


def witnessed(preprocessor, prepared, times, series, origin, window):
    source, network, chosen = prepared.source, preprocessor.network, preprocessor.settings
    rows = slice(*prepared.panel.offsets[series : series + 2])
    w = SimpleNamespace(
        values=source.values[rows],
        known=dict(zip(network.known, source.known[rows].T.astype(float), strict=True)),
        past=dict(zip(network.past, source.past[rows].T.astype(float), strict=True)),
        static=dict(zip(network.static, source.static[series], strict=True)),
        times=times[origin : origin + HORIZON],
        origin=origin,
        floored=chosen.non_negative is not False,
    )
    g = SimpleNamespace(**source.geometry._asdict(), step_days=chosen.step_days, linear_head=chosen.head == "linear")
    return naive_inputs.inputs(w, g, None if g.own_scale else (window["centre"][0], window["scale"][0]))


@cache
def compared(case):
    """What the kernel found and what the witness expects, for windows with a short and with a long history."""
    preprocessor, prepared, times = fitted(case)
    pairs = []
    for series, share in (0, 0.04), (1, 0.3), (0, 0.7), (0, 1), (1, 1):
        origin = max(int(share * len(times)) - HORIZON, 11)
        window = preprocessor.windows(prepared, np.array([series]), np.array([origin]), 10**6)[0]
        expected = witnessed(preprocessor, prepared, times, series, origin, window)
        pairs.append((on_the_tape(preprocessor, prepared.source, window), expected))
    return pairs


def are_close(a, b, tolerance=TOLERANCE):
    return np.allclose(a, b, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("part", ["baseline", "patch", "context", "step"])
@pytest.mark.parametrize("case", CASES)
def test_each_input_has_the_meaning_of_its_name(case, part):
    wrong = set()
    for found, expected in compared(case):
        left_out = expected[part].keys() - found[part].keys()
        assert found[part].keys() <= expected[part].keys()
        assert all(name.startswith("year") and not np.any(expected[part][name]) for name in left_out)
        wrong |= {name for name, values in found[part].items() if not are_close(values, expected[part][name])}
    assert not wrong, " ".join(sorted(wrong))


@pytest.mark.parametrize("part", ["patch", "context", "step"])
def test_the_cases_reach_every_input_and_would_notice_any_two_swapped(part):
    windows = [found[part] for case in CASES for found, _ in compared(case)]
    noticed = defaultdict(bool)
    for window in windows:
        for a, b in combinations([*window, "zero"], 2):
            noticed[a, b] = noticed[a, b] or not are_close(window[a], window.get(b, 0), 5 * TOLERANCE)
    assert [pair for pair, differs in noticed.items() if not differs] == []
    groups = {name.partition(".")[0].partition("[")[0] for window in windows for name in window}
    assert groups == {group.name for group in TABLE if group.part == part}


def test_names_are_unique():
    for case in CASES:
        assert all(len(set(names)) == len(names) for names in fitted(case)[0].network.names.values())


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.sampled_from(list(CASES)), st.floats(0, 1), st.floats(allow_infinity=False, width=32))
def test_no_input_depends_on_a_target_or_past_covariate_from_the_origin_on(case, share, junk):
    preprocessor, prepared, times = fitted(case)
    origin = max(int(share * len(times)), 1)
    spoilt = prepared.source._replace(values=prepared.source.values.copy(), past=prepared.source.past.copy())
    spoilt.values[origin:] = spoilt.past[origin:] = junk
    window = preprocessor.windows(prepared, np.array([0]), np.array([origin]), 10**6)[0]
    np.testing.assert_equal(*(on_the_tape(preprocessor, source, window.copy()) for source in (prepared.source, spoilt)))
