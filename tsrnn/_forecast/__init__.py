"""The forecaster: its settings, the network's inputs, training, calibration and forecasts."""
