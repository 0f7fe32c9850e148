"""Joins series and networks: automatic settings, inputs, training, calibration and forecasting."""

from tsrnn._forecast.choices import Choices
from tsrnn._forecast.fitting import train
from tsrnn._forecast.model import Forecast, Model

__all__ = ["Choices", "Forecast", "Model", "train"]
