"""How far back the gradient of a fitted forecaster reaches."""

import numpy as np

from tsrnn._data.panel import Panel
from tsrnn._engine.sampling import Pool
from tsrnn._forecast.fitting import series_table
from tsrnn._forecast.model import Model

WINDOWS = 128


def gradient_flow(model: Model, panel: Panel) -> np.ndarray:
    """The mean over windows with a full lookback, where there are such, and over the ensemble."""
    prepared = model.inputs.prepare(panel)
    table = series_table(model.inputs, prepared)
    skipped = np.maximum(np.minimum(model.settings.lookback, panel.lengths - 1), 0)
    windows = Pool(table, table["begin"] + skipped, panel.lengths - skipped).evenly(WINDOWS)
    return model.ensemble.gradient_flow(model.architecture, prepared.source, windows)[model.settings.geometry.ahead :]
