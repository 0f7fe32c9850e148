"""The forecaster: a scikit-learn estimator over the data layer and the model."""

from tsrnn._forecaster.estimator import RNNForecaster

__all__ = ["RNNForecaster"]
