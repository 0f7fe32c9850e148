"""Whether `point="auto"` means the median or the mean."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from tsrnn._planning.forecaster import Forecaster, Windows

if TYPE_CHECKING:
    from tsrnn._forecast.model import Model

SHORTFALL = 0.15  # of the total: medians that miss more than this mislead whoever adds them up
FEWEST_SALES = 3  # values other than zero; a lone spike is no rate of demand
ERRATIC = 0.25  # the mean change from step to step, over the mean; smoother series are never skewed by so much
WINDOWS, ORIGINS = 512, 8  # that are forecast: over all series, and of one
STEPS = 56  # of the horizon, at most


def with_point(forecaster: Forecaster) -> Model:
    """The model, with its point settled if that was left open."""
    model = forecaster.model
    if model.settings.point != "auto":
        return model
    settings = replace(model.settings, point=_choose_point(forecaster))
    return replace(model, preprocessor=replace(model.preprocessor, settings=settings))


def _choose_point(forecaster: Forecaster) -> str:
    """The mean if, for any target that is never negative, the latest medians add up to far less than the means."""
    history, settings = forecaster.history, forecaster.model.settings
    if np.count_nonzero(np.nan_to_num(history.panel.values)) < FEWEST_SALES:
        return "median"
    steps, series = min(settings.horizon, STEPS), history.series
    if len(series) > WINDOWS:
        series = np.sort(np.random.default_rng(0).choice(series, WINDOWS, replace=False))
    if not _is_erratic(Windows(history.panel, series, history.origins[series]), history.layout.width):
        return "median"
    count = int(np.clip(WINDOWS // len(series), 1, ORIGINS))
    # The steps after the history may lack their covariates.
    back = steps * (np.arange(count) + bool(history.layout.columns.known))
    lengths = history.origins[series, None]
    origins = np.maximum(lengths - back, (2 * lengths + 2) // 3)
    windows = Windows(history.panel, np.repeat(series, count), origins.ravel())
    windows = windows.take(~np.isnan(windows.values(-1 - np.arange(STEPS))).all(axis=1))
    _, mean, medians = forecaster.of_the_past().forecast(windows, steps, [0.5])
    targets = windows.series % history.layout.width
    is_signed = np.bincount(targets, (np.minimum(medians[..., 0], mean) < 0).any(axis=1)) > 0
    of_medians, of_means = (np.bincount(targets, values.sum(axis=1)) for values in (medians[..., 0], mean))
    return "mean" if (~is_signed & (of_medians < (1 - SHORTFALL) * of_means)).any() else "median"


def _is_erratic(ends: Windows, width: int) -> bool:
    """Whether any target is. It spares smooth series the forecasts."""
    values = ends.values(-1 - np.arange(ORIGINS * STEPS))
    changes, sizes = np.abs(np.diff(values)), np.abs(values[:, 1:] + values[:, :-1]) / 2
    by_target = (np.bincount(ends.series % width, np.nansum(each, axis=1)) for each in (changes, ERRATIC * sizes))
    return bool(np.greater_equal(*by_target).any())
