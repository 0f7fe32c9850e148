"""From a model's forecasts to what planners ask: sample paths, totals, alerts and new series."""
