"""How a network's training went."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from sklearn.utils.validation import check_is_fitted

from tsrnn._evaluation.source import last_step
from tsrnn._wording import percent
from tsrnn.plotting._style import BLUE, GREEN, ORANGE, PURPLE, Display, add_legend, step_axis, value_axis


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
