"""A forecast as a sum of parts: it is made again and again, with one more influence switched on each time."""

from dataclasses import replace

import numpy as np

from tsrnn._data.panel import Panel, ranges
from tsrnn._forecast.calendar_regressors import CALENDAR
from tsrnn._forecast.model import Model

_OWN_NAMES = ("forecast", "baseline", "history")


def explain(model: Model, panel: Panel, series: np.ndarray, origins: np.ndarray, horizon: int) -> dict[str, np.ndarray]:
    """Only the rows being forecast are switched: the history stays as it was."""
    panel, series, origins = model.excerpt(panel, series, origins, horizon, apart=True)
    effects, coming = model.preprocessor.effects, panel.sliced(origins, panel.lengths)
    rows = ranges(panel.offsets[:-1] + origins, coming.lengths)
    covariates = [encoder.name for encoder in effects.encoders]
    moving = effects.owners(panel.sliced(origins, origins + horizon))
    order = list(dict.fromkeys([CALENDAR, *(name for name in moving if name not in covariates), *covariates]))
    whole_effect = effects.on(panel)

    def forecast_with(forecaster: Model, active: list[str]) -> np.ndarray:
        known, effect = panel.known.copy(), whole_effect.copy()
        for j, encoder in enumerate(effects.encoders):
            if encoder.name not in active:
                known[rows, j] = encoder.usual
        effect[rows] = effects.on(replace(coming, known=known[rows]), [*active, *covariates])
        prepared = model.preprocessor.prepare(replace(panel, known=known), effect)
        if CALENDAR not in active:
            prepared.source.calendar[:] = 0
        return forecaster.forecast_prepared(prepared, series, origins, horizon, (), None).point

    baseline = forecast_with(model.baseline_alone(), [])
    forward = [forecast_with(model, order[:n]) for n in range(len(order) + 1)]
    backward = [forward[-1], *(forecast_with(model, order[n:]) for n in range(1, len(order))), forward[0]]
    # Both orders are averaged, so that two influences share what they do only together.
    parts = (np.diff(forward, axis=0) - np.diff(backward, axis=0)) / 2
    names = [f"{name} (effect)" if name in _OWN_NAMES else name for name in order]
    own = forward[-1], baseline, forward[0] - baseline
    return dict(zip([*_OWN_NAMES, *names], [*own, *parts], strict=True))
