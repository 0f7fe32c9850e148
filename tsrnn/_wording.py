"""Numbers, times and names as a reader would write them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from tsrnn._data.calendar import Calendar
from tsrnn._data.clock import Clock
from tsrnn._data.panel import TARGET, Panel

NO_VALUE = "\N{EN DASH}"
_SUFFIXES = ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "K"))
_SLACK = 0.03  # how far a span may be from a unit and still bear its name: 52 weeks are a year
_UNITS = {"minute": 1 / 1440, "hour": 1 / 24, "day": 1, "week": 7, "month": 30.44, "quarter": 91.31, "year": 365.25}


def short_numbers(values: Sequence[float]) -> list[str]:
    """Such as 1.2M, with the fewest digits that place each value among the others. In full if that takes over five."""
    slack = np.diff(np.unique(np.asarray(values, dtype=float))).min(initial=np.inf) / 100
    for digits in (3, 4, 5):
        if all(abs(float(f"{value:.{digits}g}") - value) < slack for value in values):
            return [_short(value if abs(value) > slack or np.isinf(slack) else 0, digits) for value in values]
    return numbers(values)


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
    """In whole percent, but for a share under 10% or one that would round up to 100%."""
    if not np.isfinite(share):
        return NO_VALUE
    if decimals is None:
        decimals = 1 if 0 < abs(share) < 0.0995 or 0.995 <= abs(share) < 1 else 0
    return f"{share:{'+' if signed else ''}z,.{decimals}%}"


def chance(probability: float) -> str:
    """In whole percent, and never as a certainty."""
    return "under 1%" if probability < 0.01 else "over 99%" if probability > 0.99 else percent(probability, decimals=0)


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 or noun == 'series' else 's'}"


def step_name(calendar: Calendar) -> str:
    """What one step is called: day, month..., or just step."""
    if not calendar.dated:
        return "step"
    if 1.05 < calendar.step_days < 1.9:  # a week of four to six days
        return "working day"
    return next((name for name, days in _UNITS.items() if abs(calendar.step_days / days - 1) < _SLACK), "step")


def naive_name(calendar: Calendar, season: int) -> str:
    """Seasonal naive in plain words."""
    days = season * calendar.step_days if calendar.dated else 0
    for name, length in (("the day before", 1), ("last week", 7), ("last year", 365.25)):
        if abs(days / length - 1) < _SLACK:
            return f"repeating {name}"
    return "repeating the last value" if season == 1 else f"repeating the last {count(season, step_name(calendar))}"


def clock_times(clock: Clock, positions: Any) -> pd.Index:
    """Times as the local clock shows them, or the numbers of undated steps."""
    times = clock.times(np.asarray(positions, dtype=np.int64))
    return times.tz_localize(None) if clock.calendar.dated else times


def time_labels(clock: Clock, positions: Any, *, weekday: bool = False) -> list[str]:
    """Each step as exactly as the frequency needs: a year, its months, a day or a time of day."""
    calendar, times = clock.calendar, clock_times(clock, positions)
    if not calendar.dated:
        return [f"step {step}" for step in times]
    if calendar.step_days > 45:
        return [_months(*map(pd.Timestamp, span)) for span in zip(*calendar.spans(positions), strict=True)]
    if calendar.step_days > 29:
        return [f"{time:%b %Y}" for time in times]
    hour = "" if calendar.step_days >= 1 else " %H:%M" if calendar.step_days > 0.99 / 1440 else " %H:%M:%S"
    day = "%a " if weekday and calendar.step_days < 6 else ""
    return [f"{time:{day}{time.day} %b %Y{hour}}" for time in times]


def _months(start: pd.Timestamp, end: pd.Timestamp) -> str:
    last = end - pd.Timedelta(days=1)
    if start.year != last.year:
        return f"{start:%b %Y}\N{EN DASH}{last:%b %Y}"
    return str(start.year) if last.month - start.month == 11 else f"{start:%b}\N{EN DASH}{last:%b %Y}"


def period_label(clock: Clock, first: int, last: int) -> str:
    return " to ".join(dict.fromkeys(time_labels(clock, [first, last])))


def period_names(clock: Clock, totals: pd.DataFrame) -> list[str]:
    """For each `start` and `end`, the name of the whole day, month, quarter or year; or else `period_label`."""
    firsts, lasts = (clock.positions(clock.read(totals[name])) for name in ("start", "end"))
    return [_period_name(clock, first, last) for first, last in zip(firsts, lasts, strict=True)]


def _period_name(clock: Clock, first: int, last: int) -> str:
    if clock.calendar.dated and first < last:
        before, start, end, after = clock_times(clock, [first - 1, first, last, last + 1])
        for unit, form in (("D", f"{start.day} %b %Y"), ("M", "%b %Y"), ("Q", "Q%q %Y"), ("Y", "%Y")):
            period = start.to_period(unit)
            if before < period.start_time and end <= period.end_time < after:
                return str(period.strftime(form))
    return period_label(clock, first, last)


def series_names(panel: Panel, series: Any, *, with_target: bool = False) -> list[str]:
    """The ids of each series, joined; or its target's name where there are no ids."""
    columns = list(panel.keys.columns if with_target else panel.schema.id_columns)
    if not columns:
        return [target_name(panel, s) for s in series]
    return [
        " / ".join(map(str, filter(pd.notna, key))) for key in panel.keys[columns].iloc[series].itertuples(index=False)
    ]


def target_name(panel: Panel, series: int) -> str:
    targets = panel.schema.targets
    return str(panel.keys[TARGET].iloc[series] if len(targets) > 1 else targets[0])


def target_groups(panel: Panel) -> list[np.ndarray]:
    """The series of each target. An id lacks the series of a target that it has no value for."""
    if len(panel.schema.targets) == 1:
        return [np.arange(len(panel.starts))]
    groups = panel.keys.groupby(TARGET, sort=False).indices
    return [groups[target] for target in panel.schema.targets if target in groups]
