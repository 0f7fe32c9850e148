"""Figures of forecasts, backtests and training.

The classes follow scikit-learn's convention. A `from_...` method computes and draws; the constructor only stores;
`plot(ax)` draws again. Afterwards `ax_` and `figure_` hold what was drawn on.
"""

from tsrnn.plotting._diagnostics import (
    AutocorrelationDisplay,
    CalibrationDisplay,
    LeadTimeDisplay,
    ResidualDisplay,
    ScatterDisplay,
)
from tsrnn.plotting._forecast import BacktestDisplay, ForecastDisplay, PanelDisplay
from tsrnn.plotting._inspection import ExplanationDisplay, GradientFlowDisplay, TrainingDisplay

__all__ = [
    "AutocorrelationDisplay",
    "BacktestDisplay",
    "CalibrationDisplay",
    "ExplanationDisplay",
    "ForecastDisplay",
    "GradientFlowDisplay",
    "LeadTimeDisplay",
    "PanelDisplay",
    "ResidualDisplay",
    "ScatterDisplay",
    "TrainingDisplay",
]
