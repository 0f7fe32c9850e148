"""Fitting and forecasting on a Dask frame that no single process could hold."""

from tsrnn._dask.forecasting import forecast_partitions, future_partitions
from tsrnn._dask.sampling import fit_sample

__all__ = ["fit_sample", "forecast_partitions", "future_partitions"]
