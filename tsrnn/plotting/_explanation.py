"""What a forecast is made of."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from tsrnn._data.clock import Clock
from tsrnn._evaluation.future import explained_rows
from tsrnn._evaluation.source import fitted_source
from tsrnn._wording import clock_times
from tsrnn.plotting._selection import choose
from tsrnn.plotting._style import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PURPLE,
    SKY,
    Display,
    add_legend,
    shorten,
    time_axis,
    value_axis,
)

_COLOURS = (BLUE, ORANGE, GREEN, PURPLE, SKY, GREY)


@dataclass(eq=False, repr=False)
class ExplanationDisplay(Display):
    """What each part adds to the baseline at each step, stacked. Beyond the five largest, parts are merged.

    Parameters
    ----------
    parts : DataFrame
        Indexed by time, with the columns of `explain()`: `forecast`, `baseline`, and one for each other part.

    Examples
    --------
    >>> from tsrnn import RNNForecaster, datasets
    >>> model = RNNForecaster(target_col="rentals", country="US").fit(datasets.load_bike_rentals())
    >>> display = ExplanationDisplay.from_estimator(model)
    """

    parts: pd.DataFrame
    _size = (9.0, 4.0)

    @classmethod
    def from_estimator(cls, estimator: Any, *, future: Any = None, series: Any = None, ax: Axes | None = None) -> Self:
        """Explain the forecast of one series or of a total, chosen as in `ForecastDisplay`."""
        source = fitted_source(estimator)
        chosen, ends = choose(source.panel, series), source.panel.ends
        running = chosen[ends[chosen] == ends[chosen].max()]
        return cls._of(source.clock, explained_rows(estimator, source, future), running).plot(ax)

    @classmethod
    def _of(cls, clock: Clock, rows: pd.DataFrame, series: np.ndarray) -> Self:
        totals = rows[np.isin(rows.index.get_level_values(0), series)].groupby(level=1).sum()
        return cls(totals.set_axis(clock_times(clock, totals.index)))

    def _draw(self, ax: Axes) -> None:
        effects, times = largest_effects(self.parts, len(_COLOURS)), self.parts.index
        above, below = effects.clip(lower=0).cumsum(axis=1), effects.clip(upper=0).cumsum(axis=1)
        ax.xaxis.update_units(times)
        places = np.asarray(ax.convert_xunits(times), dtype=float)
        gap = np.diff(places).min() if len(places) > 1 else 1.0
        edges = np.column_stack([places - 0.4 * gap, places + 0.4 * gap, places + 0.4 * gap]).ravel()
        drawn = np.tile([True, True, False], len(places))  # one shape a part, however long the horizon
        for at, (name, effect) in enumerate(effects.items()):
            far = np.where(effect > 0, above.iloc[:, at], below.iloc[:, at])
            style: dict[str, Any] = {"color": _COLOURS[at], "linewidth": 0, "label": shorten(str(name), 22).lstrip("_")}
            ax.fill_between(edges, (far - effect.to_numpy()).repeat(3), far.repeat(3), where=drawn, **style)
        ax.axhline(0, color=GREY, linewidth=1)
        ax.set_ylabel("Added to the baseline")
        value_axis(ax.yaxis)
        time_axis(ax, times)
        if len(effects.columns):
            add_legend(ax)


def largest_effects(parts: pd.DataFrame, most: int) -> pd.DataFrame:
    """The parts that move the forecast off its baseline, largest first, with the smallest merged to leave `most`."""
    effects = parts.drop(columns=["forecast", "baseline"])
    sizes = effects.abs().sum()
    effects = effects[sizes[sizes > 0].sort_values(ascending=False, kind="stable").index]
    if len(effects.columns) <= most:
        return effects
    others = effects.iloc[:, most - 1 :]
    return pd.concat([effects.iloc[:, : most - 1], others.sum(axis=1).rename(f"{others.shape[1]} others")], axis=1)
