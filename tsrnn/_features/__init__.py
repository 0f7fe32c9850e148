"""The inputs of the forecasting network, compiled: the baseline, the seasons and all that follows from them."""
