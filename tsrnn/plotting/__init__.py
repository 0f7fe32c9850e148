"""Figures of forecasts, backtests and training.

The classes follow scikit-learn's convention. A `from_...` method computes and draws; the constructor only stores;
`plot(ax)` draws again. Afterwards `ax_` and `figure_` hold what was drawn on.
"""

from tsrnn.plotting._accuracy import CalibrationDisplay, LeadTimeDisplay, ScatterDisplay
from tsrnn.plotting._explanation import ExplanationDisplay
from tsrnn.plotting._forecast import BacktestDisplay, ForecastDisplay
from tsrnn.plotting._panel import PanelDisplay
from tsrnn.plotting._residuals import AutocorrelationDisplay, ResidualDisplay
from tsrnn.plotting._training import GradientFlowDisplay, TrainingDisplay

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
