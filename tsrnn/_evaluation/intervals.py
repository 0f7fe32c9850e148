"""The prediction intervals of reconciled forecasts."""

from dataclasses import replace

import numpy as np

from tsrnn._evaluation.hierarchy import Hierarchy
from tsrnn._planning.paths import Simulation, quantiles_of


def offsets_of_sums(simulation: Simulation, hierarchy: Hierarchy, levels: np.ndarray) -> np.ndarray:
    """(sums, K, levels): how far each quantile of a sum's paths lies from their mean."""
    sums, steps = hierarchy.sums, simulation.steps
    groups = np.repeat(np.arange(sums.shape[0]), np.diff(sums.indptr))
    each_step = np.broadcast_to(np.arange(steps), (len(groups), steps))
    batches = replace(simulation, windows=simulation.windows.take(sums.indices)).sums(groups, each_step, each_step + 1)
    return np.vstack([quantiles_of(paths, levels) - mean[..., None] for _, paths, mean in batches])


def moved_bounds(
    simulation: Simulation,
    hierarchy: Hierarchy,
    forecast: np.ndarray,
    offsets: np.ndarray,
    floored: np.ndarray,
    bounds: dict[str, float],
) -> dict[str, np.ndarray]:
    """Each bound moves with its forecast, stays on its side of it and within the limits, and is whole for counts."""
    whole, caps = simulation.forecaster.counts(simulation.windows), simulation.forecaster.caps(simulation.windows)
    whole, caps = np.r_[hierarchy.sums @ ~whole == 0, whole][:, None], np.r_[hierarchy.sums @ caps, caps][:, None]
    floor = np.where(floored[:, None] & (forecast >= 0), 0, -np.inf)
    found = {}
    for (name, level), offset in zip(bounds.items(), np.moveaxis(offsets, -1, 0), strict=True):
        keep, outwards = (np.minimum, np.floor) if level < 0.5 else (np.maximum, np.ceil)
        rounded = keep(np.rint(forecast + offset), outwards(forecast))
        found[name] = np.clip(np.where(whole, rounded, keep(forecast + offset, forecast)), floor, caps)
    return found
