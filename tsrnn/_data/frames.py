"""Results as frames, beside the user's own id and time columns."""

from collections.abc import Hashable, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from tsrnn._data.history import History, Layout
from tsrnn._data.tables import to_library
from tsrnn._errors import DataError

LEVELS = (80, 95)  # percent, of the intervals that are given by default
MAX_FORECAST_ROWS = 100_000_000


def result_frame(
    layout: Layout, keys: pd.DataFrame, series: np.ndarray, positions: np.ndarray, results: Mapping[Hashable, Any]
) -> pd.DataFrame:
    """The id, time and target of each (series, position), then `results`, which has a value for each."""
    labels = {name: _taken(keys[name], series) for name in keys.columns}
    columns = {name: labels.pop(name) for name in layout.columns.ids}
    columns[layout.columns.time_label] = layout.clock.labels(positions)
    columns |= labels
    if clash := [name for name in results if name in columns]:
        raise DataError(f"The result has a column {clash[0]!r} of its own. Rename that time or id column.")
    return pd.DataFrame(columns | dict(results), copy=False)


def window_frame(
    history: History, series: np.ndarray, firsts: np.ndarray, horizon: int, results: Mapping[Hashable, np.ndarray]
) -> pd.DataFrame:
    """A row for each working step of each window, which begins at the position in `firsts`. Results are (W, K)."""
    wanted = history.panel.calendar.working_steps(firsts, horizon)
    positions = (firsts[:, None] + np.arange(horizon))[wanted]
    flat = {name: np.asarray(result, dtype=np.float64)[wanted] for name, result in results.items()}
    return result_frame(history.layout, history.panel.keys, np.repeat(series, wanted.sum(axis=1)), positions, flat)


def future_frame(history: History, horizon: int) -> pd.DataFrame:
    """One row for each id and step, however many targets there are."""
    width = history.layout.width
    ids = np.flatnonzero(history.live_ids)
    check_size(len(ids), horizon)
    firsts, steps = history.firsts[ids * width], history.steps_for(horizon)
    positions = (firsts[:, None] + np.arange(steps))[history.panel.calendar.working_steps(firsts, steps)]
    return result_frame(history.layout, history.keys, np.repeat(ids, horizon), positions, {})


def for_user(frame: pd.DataFrame, layout: Layout) -> Any:
    """In the library that the data came in."""
    whole_days = layout.clock.calendar.step_days >= 1
    days = [name for name in layout.days if whole_days or name in layout.columns.ids]
    bounds = [name for name in ("start", "end") if name in frame and frame[name].dtype.kind == "M"]  # of a total
    return to_library(frame, layout.library, days + bounds * (layout.columns.time in days))


def interval_bounds(level: Any) -> dict[str, float]:
    """The name and the quantile of each bound."""
    bounds = {}
    for percent in () if level is None else [level] if np.ndim(level) == 0 else level:
        if isinstance(percent, bool) or not isinstance(percent, Real) or not 1 <= float(percent) < 100:
            raise ValueError(f"level takes percentages from 1 to below 100, such as (80, 95), not {percent!r}.")
        bounds[f"lower_{float(percent):.12g}"] = (100 - float(percent)) / 200
        bounds[f"upper_{float(percent):.12g}"] = (100 + float(percent)) / 200
    return bounds


def read_quantiles(quantiles: Any) -> np.ndarray | None:
    if quantiles is None:
        return None
    wanted = np.atleast_1d(quantiles)
    if wanted.ndim > 1 or not wanted.size or wanted.dtype.kind != "f" or not ((wanted > 0) & (wanted < 1)).all():
        raise ValueError(f"quantiles takes numbers between 0 and 1, such as [0.1, 0.9], not {quantiles!r}.")
    return wanted.astype(np.float64)


def quantile_columns(level: Any, quantiles: Any) -> dict[str, float]:
    """The name and the quantile of each bound, and then of each column such as `q_95`."""
    wanted = read_quantiles(quantiles if np.size(quantiles) else None)
    return interval_bounds(level) | {
        f"q_{100 * each:.7g}": each for each in ([] if wanted is None else wanted.tolist())
    }


def check_size(windows: int, horizon: int) -> None:
    if windows * horizon > MAX_FORECAST_ROWS:
        raise ValueError(
            f"{windows:,} series at a horizon of {horizon:,} are past the limit of {MAX_FORECAST_ROWS:,} rows in one "
            "forecast. Shorten the horizon, or forecast some series at a time with history=."
        )


def _taken(column: pd.Series, series: np.ndarray) -> Any:
    taken = column.array.take(series)
    return pd.Series(taken, dtype=object) if column.dtype == object else taken  # pandas would infer another dtype
