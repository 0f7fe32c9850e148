"""A model's forecasts as they are delivered: after what is booked, under the cap, and whole for counts."""

from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tsrnn._data.history import History, Layout
from tsrnn._data.keys import find_keys
from tsrnn._data.panel import Panel
from tsrnn._data.tables import listed
from tsrnn._planning.booked import Booked
from tsrnn._planning.marginals import LEVELS, Marginals, round_counts

if TYPE_CHECKING:
    from tsrnn._forecast.model import Model

COUNT_ROWS, _ROWS_AT_ONCE = 128, 16  # a series is of counts if this many of its latest values are whole


class Windows(NamedTuple):
    """Window w forecasts `series[w]` of the panel from its row `origins[w]` on."""

    panel: Panel
    series: np.ndarray
    origins: np.ndarray

    @property
    def firsts(self) -> np.ndarray:
        """The grid position of each window's first step."""
        return self.panel.starts[self.series] + self.origins

    def take(self, chosen: np.ndarray | slice) -> Windows:
        return Windows(self.panel, self.series[chosen], self.origins[chosen])

    def values(self, steps: np.ndarray) -> np.ndarray:
        """(W, steps): the panel's values at those steps from each origin; NaN outside the series."""
        offsets = self.panel.offsets
        first, stop = offsets[self.series, None], offsets[self.series + 1, None]
        rows = first + self.origins[:, None] + steps
        return np.where((rows >= first) & (rows < stop), self.panel.values.take(rows, mode="clip"), np.nan)


class Delivered(NamedTuple):
    point: np.ndarray  # W, K
    mean: np.ndarray  # W, K
    quantiles: np.ndarray  # W, K, Q


@dataclass(frozen=True, eq=False)
class Forecaster:
    model: Model
    history: History
    n_jobs: int | None = None
    cap: Any = None  # a number, or the name of a static covariate
    plain: bool = False  # whether counts and what is booked are ignored, as the saved model once did

    @cached_property
    def booked(self) -> Booked | None:
        return None if self.plain else Booked.of(self.history)

    def forecast(self, windows: Windows, horizon: int, quantiles: Any = ()) -> Delivered:
        """`quantiles` may come in any order."""
        is_limited = self.cap is not None or self.booked is not None
        wanted = np.r_[0.5, np.asarray(quantiles, float)]
        mean, values = self._ask(windows, horizon, np.r_[wanted, LEVELS] if is_limited else wanted)
        if is_limited:
            marginals, values = self._marginals(windows, mean, values)
            mean, values = marginals.matched().limited_mean(), marginals.limited(values)
        else:
            round_counts(values, self.counts(windows))
        return self._delivered(mean, values)

    def limited(self, windows: Windows, mean: np.ndarray, values: np.ndarray) -> Delivered:
        """Forecasts made another way, under the limits of these windows. The first of the `values` is the median."""
        caps, whole = self.caps(windows), self.counts(windows)
        values = Marginals(values, mean, np.full(mean.shape, -np.inf), caps, whole).limited(values)
        return self._delivered(np.minimum(mean, caps[:, None]), values)

    def marginals(self, windows: Windows, horizon: int) -> Marginals:
        return self._marginals(windows, *self._ask(windows, horizon, LEVELS))[0]

    def _delivered(self, mean: np.ndarray, values: np.ndarray) -> Delivered:
        return Delivered(mean if self.model.settings.point == "mean" else values[..., 0], mean, values[..., 1:])

    def _ask(self, windows: Windows, horizon: int, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        ordered, back = np.unique(levels, return_inverse=True)
        found = self.model.forecast(*windows, horizon, ordered, n_jobs=self.n_jobs)
        return found.mean, found.quantiles if np.array_equal(ordered, levels) else found.quantiles[..., back]

    def _marginals(self, windows: Windows, mean: np.ndarray, values: np.ndarray) -> tuple[Marginals, np.ndarray]:
        """From the model's mean and quantiles, of which the last are the knots. Gives the others too."""
        floor = np.full(mean.shape, -np.inf)
        if self.booked is not None and len(at := np.flatnonzero(windows.firsts == self.booked.position)):
            series = windows.series[at]
            if windows.panel.keys is not self.history.panel.keys:
                series = find_keys(windows.panel.keys.iloc[series], self.history.panel.keys)
            floor[at, 0] = np.where(values[at, 0].min(axis=1) >= 0, self.booked.amounts[series], -np.inf)
            mean[at, 0], values[at, 0] = self.booked.landing(series, mean[at, 0], values[at, 0])
        others, knots = np.split(values, [-len(LEVELS)], axis=-1)
        whole = self.counts(windows) & (np.floor(floor[:, 0]) == floor[:, 0])
        return Marginals(knots, mean, floor, self.caps(windows), whole), others

    def caps(self, windows: Windows) -> np.ndarray:
        if self.cap is None or isinstance(self.cap, Real):
            return np.full(len(windows.series), np.inf if self.cap is None else float(self.cap))
        column = windows.panel.static[windows.series, self.history.layout.columns.static.index(self.cap)]
        return np.where(np.isnan(column), np.inf, column)

    def counts(self, windows: Windows) -> np.ndarray:
        """(W,): whether all the latest values before each origin are whole numbers."""
        whole = np.full(len(windows.series), not self.plain)
        for back in range(0, min(COUNT_ROWS, int(windows.origins.max(initial=0))), _ROWS_AT_ONCE):
            if not len(left := np.flatnonzero(whole)):
                break
            values = windows.take(left).values(-1 - back - np.arange(_ROWS_AT_ONCE))
            whole[left] = ~(np.floor(values) < values).any(axis=1)
        return whole

    def of_the_past(self) -> Forecaster:
        """For origins inside the history, from which nothing booked later may be seen."""
        return replace(self, history=replace(self.history, tail=None))


def check_cap(cap: Any, layout: Layout) -> None:
    numeric = [covariate.name for covariate in layout.static if covariate.categories is None]
    is_number = isinstance(cap, Real) and not isinstance(cap, bool) and float(cap) > -np.inf
    if not (cap is None or is_number or (isinstance(cap, str) and cap in numeric)):
        choices = f" ({listed(numeric)})" if numeric else ""
        raise ValueError(f"cap must be a number, or the name of a numeric static covariate{choices}, not {cap!r}.")
