"""Stand-ins for the values that a past covariate has yet to take, where its effect comes within the horizon."""

from dataclasses import replace

import numpy as np

from tsrnn._data.panel import Panel, ranges
from tsrnn._forecast.effects.fitted import Effects, RowEffects

CYCLES, FEWEST_ROWS = 6, 24  # that the stand-ins are judged from


def reads_the_past(effects: Effects) -> bool:
    return any(term.regressor.kind == "past lags" for term in effects.terms)


def with_stand_ins(effects: Effects, panel: Panel, origins: np.ndarray, season: int) -> tuple[Panel, RowEffects]:
    """From each series' origin on, a past covariate is its seasonal mean plus a fading share of its last departure."""
    season = season if CYCLES * season <= 500 else 1
    length = max(CYCLES, -(-FEWEST_ROWS // season)) * season
    coming = panel.lengths - origins
    series, leads = np.arange(len(origins)).repeat(coming), ranges(np.zeros_like(origins), coming)
    rows = panel.offsets[series] + origins[series] + leads
    recent = panel.sliced(origins - length, origins).past.reshape(len(origins), -1, season, panel.past.shape[1])
    counts = (~np.isnan(recent)).sum(1)
    means = np.nansum(recent, axis=1) / np.where(counts, counts, np.nan)  # S, season, covariates
    departures = np.nan_to_num(recent - means[:, None]).reshape(len(origins), length, -1)
    energy = (departures**2).sum(1) + 1e-300
    persistence = np.clip((departures[:, 1:] * departures[:, :-1]).sum(1) / energy, 0, 1)
    past = panel.past.copy()
    past[rows] = means[series, leads % season] + departures[series, -1] * persistence[series] ** (leads[:, None] + 1)
    past[:, [bool(encoder.levels) for encoder in effects.influences.past]] *= np.where(
        np.isin(np.arange(len(past)), rows), np.nan, 1
    )[:, None]
    filled = replace(panel, past=past)
    found = effects.on(filled, origins)
    # Had the covariates been one standard deviation higher, the effect would have moved by about its own.
    higher = past.copy()
    higher[rows] += np.sqrt(energy / length)[series]
    unknown = effects.on(replace(panel, past=higher), origins).size - found.size
    return filled, found._replace(deviation=np.hypot(found.deviation, unknown))
