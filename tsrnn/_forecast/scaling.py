"""A centre and a scale for each series, when windows do not scale themselves."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api.indexers import BaseIndexer


class _Ranges(BaseIndexer):
    def get_window_bounds(
        self, num_values: int = 0, min_periods: Any = None, center: Any = None, closed: Any = None, step: Any = None
    ) -> tuple[np.ndarray, np.ndarray]:
        return self.first, self.stop


def scales_of(
    scaling: str | None, values: np.ndarray, first: np.ndarray, stop: np.ndarray, fallback: tuple[float, float]
) -> tuple[np.ndarray | float, np.ndarray | float]:
    """From the values in each range of rows. The kernel scales a "window" itself, unless it is empty."""
    if scaling is None or scaling == "window":
        return fallback if scaling else (0.0, 1.0)
    order, size = np.lexsort((stop, first)), max(len(values), len(first))
    bounds = {
        name: np.pad(rows[order], (0, size - len(rows)), constant_values=size)
        for name, rows in [("first", first), ("stop", stop)]
    }
    rolling = pd.Series(values).reindex(range(size)).rolling(_Ranges(**bounds), min_periods=1)
    if scaling == "standard":
        centre, scale = rolling.mean(), rolling.std(ddof=0)
    elif scaling == "minmax":
        centre = rolling.min()
        scale = rolling.max() - centre
    else:
        centre, scale = rolling.median(), rolling.quantile(0.75) - rolling.quantile(0.25)
        scale = scale.where(scale > 0, rolling.std(ddof=0))
    centre = centre.fillna(fallback[0])
    scale = scale.where(scale > 0, centre.abs().where(centre != 0, fallback[1] or 1.0))
    places = np.argsort(order)
    return centre.to_numpy()[places], scale.to_numpy()[places]
