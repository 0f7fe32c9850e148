"""How forecast errors move together: a Gaussian copula of a few parameters and factors.

A row's normal score is a lasting part plus a passing part. The lasting part wanders over the steps like a random walk,
and the passing part is new at each step. Each is shared between series through common factors, and between those with
the same label, such as a region, through a factor for that label. Axes: W windows, K steps, P paths, R factors.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from tsrnn._data.keys import find_keys
from tsrnn._data.panel import Panel
from tsrnn._engine.ensemble import State, checked_array

MAX_LABELS = 1_000  # in a column that series can share errors by
MAX_DECAY, MAX_DELAY = 3.0, 100.0


@dataclass(frozen=True, eq=False)
class Dependence:
    """The arrays by series have a row for each of `keys`, and a last one for every other series."""

    decay: float  # the lasting parts at steps i < j, from 0, correlate as ((i + delay) / (j + delay)) ** decay
    delay: float
    keys: pd.DataFrame
    lasting: np.ndarray  # (series + 1,) the lasting part's share of the variance
    loadings: np.ndarray  # (series + 1, R)
    label_shares: np.ndarray  # (columns of `labels_of`,)
    drift: float  # above 0, a further share of the lasting part that all series have in common; below, they share less
    levels: pd.DataFrame | None = None  # further labels, for each series of the one panel that this serves

    def rows(self, panel: Panel) -> np.ndarray:
        """The row of each series of the panel."""
        return np.arange(len(self.keys)) if panel.keys.equals(self.keys) else find_keys(panel.keys, self.keys)

    def to_state(self, panel: Panel) -> State:
        """`panel` must hold each series of `keys`."""
        arrays = {"lasting": self.lasting, "loadings": self.loadings, "label_shares": self.label_shares}
        meta = {"decay": self.decay, "delay": self.delay, "drift": self.drift}
        return meta, arrays | {"series": find_keys(self.keys, panel.keys).astype(np.int64)}

    @classmethod
    def from_state(cls, meta: dict[str, Any], arrays: dict[str, np.ndarray], panel: Panel) -> Self:
        count, columns = arrays["series"].size, panel.keys.shape[1] + panel.static.shape[1]
        series = checked_array(arrays["series"], np.int64, count)
        found = cls(
            decay=float(meta["decay"]),
            delay=float(meta["delay"]),
            keys=panel.keys.iloc[series.clip(0, len(panel.keys) - 1)].reset_index(drop=True),
            lasting=checked_array(arrays["lasting"], np.float64, count + 1),
            loadings=checked_array(arrays["loadings"], np.float64, count + 1, arrays["loadings"].size // (count + 1)),
            label_shares=checked_array(arrays["label_shares"], np.float64, columns),
            drift=float(meta["drift"]),
        )
        shares = np.r_[found.lasting, found.label_shares, np.abs(found.loadings).ravel(), abs(found.drift)]
        is_sound = 0 <= found.decay <= MAX_DECAY and 1 <= found.delay <= MAX_DELAY
        if not (is_sound and ((shares >= 0) & (shares <= 1)).all() and 0 < count == len(np.unique(series))):
            raise ValueError("the dependence of its errors is out of range")
        return found


def labels_of(panel: Panel, levels: pd.DataFrame | None = None) -> np.ndarray:
    """(S, key and static columns): each series' label as a number, or -1 where it has none that others may share."""
    columns = [*(column for _, column in panel.keys.items()), *panel.static.T]
    columns += [] if levels is None else [column for _, column in levels.items()]
    labels = np.full((len(panel.starts), len(columns)), -1)
    for at, column in enumerate(columns):
        codes, distinct = pd.factorize(column)
        if 1 < len(distinct) <= min(MAX_LABELS, len(codes) - 1):
            labels[:, at] = codes
    return labels


def lasting_correlation(steps: int, decay: float, delay: float) -> np.ndarray:
    """(K, K) of the lasting part."""
    ages = np.arange(steps) + delay
    return (np.minimum.outer(ages, ages) / np.maximum.outer(ages, ages)) ** decay
