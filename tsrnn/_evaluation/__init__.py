"""Forecasting a held-out past, scoring the result, and reconciling. It reads forecasts, never weights."""
