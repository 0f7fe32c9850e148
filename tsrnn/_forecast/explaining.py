"""A forecast as a sum of parts: it is made again and again, with one more influence switched on each time."""

from dataclasses import replace

import numpy as np

from tsrnn._data.panel import Panel, ranges
from tsrnn._data.wall_clock import windows_on_wall_clock
from tsrnn._forecast.effects.fitted import CALENDAR, RowEffects
from tsrnn._forecast.model import Model

_OWN_NAMES = ("forecast", "baseline", "history")  # the parts of every explanation


def explain(model: Model, panel: Panel, series: np.ndarray, origins: np.ndarray, horizon: int) -> dict[str, np.ndarray]:
    """Only the rows being forecast are switched: the history stays as it was."""
    if model.wall_clock:
        panel, series, origins, steps = windows_on_wall_clock(panel, series, origins, horizon, model.memory)
        local = explain(replace(model, wall_clock=False), panel, series, origins, int(steps.max()) + 1)
        return {name: np.take_along_axis(part, steps, axis=1) for name, part in local.items()}
    prepared, series, origins = model.prepare(panel, series, origins, horizon, apart=True)
    panel, effects = prepared.panel, model.preprocessor.effects
    rows = ranges(panel.offsets[:-1] + origins, panel.lengths - origins)
    shown = ranges(panel.offsets[:-1] + origins, np.full(len(origins), horizon))
    covariates = [encoder.name for encoder in effects.influences.known]
    moving = (term.owner for term, effect in effects.parts(panel, by_holiday=True) if effect[shown].any())
    order = list(dict.fromkeys([CALENDAR, *(name for name in moving if name not in covariates), *covariates]))

    delayed: dict[str, np.ndarray] = {}  # what a covariate does later is a part of its own, whatever it does at once
    for term, effect in effects.parts(panel):
        if term.regressor.kind == "lags":
            delayed[term.owner] = delayed.get(term.owner, 0) + effect

    def forecast_with(forecaster: Model, active: list[str]) -> np.ndarray:
        known = panel.known.copy()
        for j, encoder in enumerate(effects.influences.known):
            if encoder.name not in active:
                known[rows, j] = encoder.usual
        switched, mixed = replace(panel, known=known), prepared.effects
        if mixed is not None:
            mixed = RowEffects(*map(np.copy, mixed))
            some = effects.on(switched, origins, {*active, *covariates} - set(delayed))
            some.size[:] += sum(effect for owner, effect in delayed.items() if owner in active)
            mixed.size[rows], mixed.discrete[rows] = some.size[rows], some.discrete[rows]
        inputs = model.preprocessor.prepare(switched, origins, mixed)
        if CALENDAR not in active:
            inputs.source.calendar[:] = 0
        return forecaster.forecast_prepared(inputs, series, origins, horizon, (), None).point

    uncorrected = replace(model, ensemble=replace(model.ensemble, weights=np.zeros_like(model.ensemble.weights[:1])))
    baseline = forecast_with(uncorrected, [])
    forward = [forecast_with(model, order[:n]) for n in range(len(order) + 1)]
    backward = [forward[-1], *(forecast_with(model, order[n:]) for n in range(1, len(order))), forward[0]]
    # Both orders are averaged, so that two influences share what they do only together.
    parts = (np.diff(forward, axis=0) - np.diff(backward, axis=0)) / 2
    names = [f"{name} (effect)" if name in _OWN_NAMES else name for name in order]
    own = forward[-1], baseline, forward[0] - baseline
    return dict(zip([*_OWN_NAMES, *names], [*own, *parts], strict=True))
