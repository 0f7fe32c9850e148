"""Numbers, times and names as a reader would write them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from tsrnn._series.calendar import Calendar
from tsrnn._series.panel import Panel
from tsrnn._series.schema import TARGET

NO_VALUE = "\N{EN DASH}"
_SUFFIXES = ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "K"))
_UNITS = {"minute": 1 / 1440, "hour": 1 / 24, "day": 1, "week": 7, "month": 30.44, "quarter": 91.31, "year": 365.25}


def short_numbers(values: Sequence[float]) -> list[str]:
    """Such as 1.2M, with the fewest digits, from three up, that keep different values apart."""
    gaps = np.diff(np.unique(values))
    needed = np.floor(np.log10(np.abs(values).max())) - np.floor(np.log10(gaps.min())) + 1 if len(gaps) else 0
    if needed > 5:
        return numbers(values)
    return [_short(value, max(3, int(needed))) for value in values]


def _short(value: float, digits: int) -> str:
    value = float(f"{value:.{digits}g}") + 0.0  # adding zero turns -0 into 0
    size, suffix = next((pair for pair in _SUFFIXES if abs(value) >= pair[0]), (1, ""))
    return f"{value / size:g}{suffix}"


def numbers(values: Any) -> list[str]:
    """In full, with separators, and with the same decimals throughout: enough to show how the values differ."""
    values = np.asarray(values, dtype=float)
    finite = values[np.isfinite(values)]
    spread = (np.ptp(finite) * 10 or np.inf) if len(finite) else np.inf
    size = min(spread, np.median(np.abs(finite[finite != 0])) if finite.any() else 100)
    decimals = 0 if (finite == finite.round()).all() else int(np.clip(2 - np.floor(np.log10(size)), 0, 12))
    return [f"{value:z,.{decimals}f}" if np.isfinite(value) else NO_VALUE for value in values]


def number(value: float) -> str:
    return numbers([value])[0]


def percent(share: float, *, signed: bool = False, decimals: int | None = None) -> str:
    if not np.isfinite(share):
        return NO_VALUE
    if decimals is None:
        decimals = 1 if 0 < abs(share) < 0.0995 or 0.995 <= abs(share) < 1 else 0
    return f"{share:{'+' if signed else ''}z,.{decimals}%}"


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 or noun == 'series' else 's'}"


def step_name(calendar: Calendar) -> str:
    """What one step is called: day, month..., or just step."""
    if not calendar.dated:
        return "step"
    if 1.05 < calendar.step_days < 1.9:
        return "working day"
    return next((name for name, days in _UNITS.items() if abs(calendar.step_days / days - 1) < 0.03), "step")


def naive_name(calendar: Calendar, season: int) -> str:
    """Seasonal naive in plain words."""
    days = season * calendar.step_days if calendar.dated else 0
    for name, length in (("the day before", 1), ("last week", 7), ("last year", 365.25)):
        if abs(days / length - 1) < 0.03:
            return f"repeating {name}"
    return "repeating the last value" if season == 1 else f"repeating the last {count(season, step_name(calendar))}"


def clock_times(calendar: Calendar, positions: Any) -> pd.Index:
    """Times as the local clock shows them, or row numbers for undated data."""
    positions = np.asarray(positions, dtype=np.int64)
    return calendar.times(positions).tz_localize(None) if calendar.dated else pd.Index(positions)


def time_labels(calendar: Calendar, positions: Any, *, weekday: bool = False) -> list[str]:
    times = clock_times(calendar, positions)
    if not calendar.dated:
        return [f"row {row:,}" for row in times]
    if calendar.step_days > 27:
        return [f"{time:%b %Y}" for time in times]
    clock = "" if calendar.step_days >= 1 else " %H:%M" if calendar.step_days > 0.99 / 1440 else " %H:%M:%S"
    day = "%a " if weekday and calendar.step_days < 6 else ""
    return [f"{time:{day}{time.day} %b %Y{clock}}" for time in times]


def period_label(calendar: Calendar, first: int, last: int) -> str:
    return " to ".join(dict.fromkeys(time_labels(calendar, [first, last])))


def series_names(panel: Panel, series: Any, *, with_target: bool = False) -> list[str]:
    """The ids of each series, joined; or its target's name where there are no ids."""
    columns = list(panel.keys.columns if with_target else panel.schema.id_columns)
    if not columns:
        return [target_name(panel, s) for s in series]
    return [" / ".join(map(str, key)) for key in panel.keys[columns].iloc[series].itertuples(index=False)]


def target_name(panel: Panel, series: int) -> str:
    targets = panel.schema.targets
    return str(panel.keys[TARGET].iloc[series] if len(targets) > 1 else targets[0])


def target_groups(panel: Panel) -> list[np.ndarray]:
    """The series of each target."""
    n_targets = len(panel.schema.targets)
    return [np.arange(first, len(panel.starts), n_targets) for first in range(n_targets)]
