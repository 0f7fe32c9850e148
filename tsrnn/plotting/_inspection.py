"""The inside of a fitted model: what its forecast is made of, and how its training went."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from sklearn.utils.validation import check_is_fitted

from tsrnn._data.clock import Clock
from tsrnn._evaluation.dataset import fitted_actuals
from tsrnn._evaluation.estimators import last_step
from tsrnn._evaluation.rows import explained_rows
from tsrnn._wording import clock_times, percent
from tsrnn.plotting._selection import choose_newest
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
    step_axis,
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
        actuals = fitted_actuals(estimator)
        rows = explained_rows(estimator, actuals, future)
        return cls(summed_parts(actuals.clock, rows, choose_newest(actuals.panel, series))).plot(ax)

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


def summed_parts(clock: Clock, rows: pd.DataFrame, series: np.ndarray) -> pd.DataFrame:
    """The explained rows of some series, added up for each time."""
    totals = rows[np.isin(rows.index.get_level_values(0), series)].groupby(level=1).sum()
    return totals.set_axis(clock_times(clock, totals.index))


def largest_effects(parts: pd.DataFrame, most: int) -> pd.DataFrame:
    """The parts that move the forecast off its baseline, largest first, with the smallest merged to leave `most`."""
    effects = parts.drop(columns=["forecast", "baseline"])
    sizes = effects.abs().sum()
    effects = effects[sizes[sizes > 0].sort_values(ascending=False, kind="stable").index]
    if len(effects.columns) <= most:
        return effects
    others = effects.iloc[:, most - 1 :]
    return pd.concat([effects.iloc[:, : most - 1], others.sum(axis=1).rename(f"{others.shape[1]} others")], axis=1)


@dataclass(eq=False, repr=False)
class TrainingDisplay(Display):
    """Training and validation loss against the training step.

    Parameters
    ----------
    history : DataFrame
        With the columns `step`, `training_loss` and `validation_loss`, as in an estimator's `history_`.

    Examples
    --------
    >>> history = pd.DataFrame({"step": [50, 100], "training_loss": [0.4, 0.3], "validation_loss": [0.5, 0.4]})
    >>> display = TrainingDisplay(history).plot()
    """

    history: pd.DataFrame

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Axes | None = None) -> Self:
        """Draw the `history_` of a fitted estimator, or of the last step of a Pipeline."""
        check_is_fitted(estimator)
        return cls(last_step(estimator).history_).plot(ax)

    def _draw(self, ax: Axes) -> None:
        for column, colour, style in (("training_loss", BLUE, "-"), ("validation_loss", ORANGE, "--")):
            curve = self.history.set_index("step")[column].dropna()
            if len(curve):
                label, marker = column.removesuffix("_loss").capitalize(), "o" if len(curve) < 10 else None
                ax.plot(curve, color=colour, linestyle=style, marker=marker, markersize=3.5, label=label)
        ax.set(xlabel="Training step", ylabel="Loss")
        step_axis(ax.xaxis, 6)
        value_axis(ax.yaxis)
        if ax.lines:
            add_legend(ax)


@dataclass(eq=False, repr=False)
class GradientFlowDisplay(Display):
    """The size of the loss gradient against steps back in time: a line that plunges is a vanishing gradient.

    Draw several models on one `ax` to compare them.

    Parameters
    ----------
    norms : ndarray
        The gradient's norm at the state 0, 1, 2... recurrent steps back. Zeros, past a truncation, are not drawn.
    clipped : float, optional
        The share of training steps in which the gradient was clipped.
    name : str, default "Gradient"
        The line's label.

    Examples
    --------
    >>> display = GradientFlowDisplay(0.8 ** np.arange(20), clipped=0.05, name="RNN").plot()
    """

    norms: np.ndarray
    clipped: float | None = None
    name: str = "Gradient"

    @classmethod
    def from_estimator(cls, estimator: Any, *, name: str | None = None, ax: Axes | None = None) -> Self:
        """Measure the gradient of a fitted model on its own history. `name` is the cell's by default."""
        check_is_fitted(estimator)
        estimator = last_step(estimator)
        history = estimator.history_.dropna(subset="clipped")
        steps = np.diff(history["step"], prepend=0).clip(0)  # that each row sums up
        clipped = float(np.average(history["clipped"], weights=steps)) if steps.any() else None
        return cls(estimator.model_.gradient_flow(estimator.panel_), clipped, name or estimator.cell.upper()).plot(ax)

    def _draw(self, ax: Axes) -> None:
        norms, turn = np.asarray(self.norms, dtype=float), len(ax.lines) % 4
        label = self.name if self.clipped is None else f"{self.name}, clipped in {percent(self.clipped)} of steps"
        colour, style = (BLUE, ORANGE, GREEN, PURPLE)[turn], ("-", "--", "-.", ":")[turn]
        ax.plot(np.where(norms > 0, norms, np.nan), color=colour, linestyle=style, label=label)
        ax.set(xlabel="Recurrent steps back", ylabel="Norm of the gradient")
        if (norms > 0).any():
            ax.set_yscale("log")
        step_axis(ax.xaxis)
        add_legend(ax, columns=1)
