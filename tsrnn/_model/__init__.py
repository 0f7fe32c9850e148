"""Joins series and networks: automatic settings, inputs, training, calibration and forecasting."""

from tsrnn._model.choices import Choices
from tsrnn._model.fitting import train
from tsrnn._model.model import Forecast, Model

__all__ = ["Choices", "Forecast", "Model", "train"]
