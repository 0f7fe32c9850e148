"""The table of the network's inputs. Each class is a group of them, and each field an input.

Names, widths and places in a tile all follow from this file. Weights are matched to inputs by name, so a field may
be added or moved, but **its meaning may not change under the same name**. `features.py` and `covariates.py` hold the
arithmetic.

Patch inputs feed the recurrence, a patch of rows at each step. Context features join its last state. Step features
belong to one horizon step: the head reads them, and can add any share of each to its forecast.

Sizes are in units of the baseline's errors, so that an input means the same for any series and frequency. A contrast
of a and b is (a - b) / (a + b).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic

from tsrnn._engine.kernels.compiling import inline
from tsrnn._engine.kernels.vectors import Vector
from tsrnn._features.smoothers import ALPHAS

PATCH, CONTEXT, STEP = "patch", "context", "step"


@dataclass(frozen=True)
class Available:
    """What decides which inputs one network has: conditions, then the labels that groups are repeated for."""

    baseline: bool
    described: bool  # whether patches come as `PatchShape`, and not as their values
    enriched: bool  # whether it has the inputs that only pretraining can teach it to use
    years: bool  # whether earlier years are consulted
    linear_head: bool  # it reads the state alone, so there are no context or step features
    rows: Sequence[str] = ()  # of a patch that is not described
    known: Sequence[str] = ()  # the encoded columns of the covariates known ahead
    past: Sequence[str] = ()
    static: Sequence[str] = ()
    calendar: Sequence[str] = ()  # fields of `Weekday` and `TimeOfDay`
    frequency: Sequence[str] = ()  # fields of `StepLength`
    smoothers: Sequence[str] = tuple(f"{alpha:g}" for alpha in ALPHAS)

    @property
    def anomalies(self) -> Sequence[str]:
        return self.known if self.enriched else ()

    @property
    def no_baseline(self) -> bool:
        return not self.baseline


class Group(NamedTuple):
    part: str
    name: str
    kind: Any
    when: str | None  # an attribute of `Available` that must be true
    each: str | None  # an attribute of `Available` with the labels to repeat for


TABLE: list[Group] = []


def inputs[Kind](part: str, name: str, when: str | None = None, each: str | None = None) -> Callable[[Kind], Kind]:
    """Enter a group in the table. Its inputs are named `name.field`, or `name[label].field` if it is repeated."""

    def enter(kind: Kind) -> Kind:
        TABLE.append(Group(part, name, kind, when, each))
        return kind

    return enter


@inputs(PATCH, "shape", when="described")
class PatchShape(NamedTuple):
    level: Vector  # the seasonally adjusted mean, against the baseline's level
    change: Vector  # of that mean since the patch before
    last: Vector  # the last adjusted value, against the mean
    peak: Vector  # how far the highest lies above the mean
    trough: Vector  # how far the lowest lies below it
    spread: Vector  # the mean absolute deviation, seasons included
    season: Vector  # what the seasons add to the mean
    zeros: Vector  # the share of rows on the floor of zero


@inputs(PATCH, "rows")
class PatchRows(NamedTuple):
    missing: Vector  # the share of rows without a value


@inputs(PATCH, "row", each="rows")
class PatchValue(NamedTuple):
    value: Vector  # centred and scaled


@inputs(PATCH, "known", each="known")
class PatchKnown(NamedTuple):
    mean: float  # over the patch


@inputs(PATCH, "past", each="past")
class PatchPast(NamedTuple):
    mean: float  # over the patch


@inputs(PATCH, "static", when="linear_head", each="static")
class PatchStatic(NamedTuple):
    value: float  # the same in every patch


@inputs(CONTEXT, "smoother", when="baseline", each="smoothers")
class SmootherErrors(NamedTuple):
    near_error: Vector  # one step ahead, in contrast with the best smoother's
    far_error: Vector  # the same, `reach` steps ahead


@inputs(CONTEXT, "noise", when="baseline")
class ErrorSize(NamedTuple):
    floored: Vector  # 1 if the series does not go below zero
    relative: Vector  # the log of the error over the level
    growth: Vector  # the far error in contrast with the near one


@inputs(CONTEXT, "seasons", when="baseline")
class Seasonality(NamedTuple):
    short_shrinkage: Vector  # the share of the short season's profile that the baseline keeps
    long_shrinkage: Vector  # the same for the long season
    short_size: Vector  # of the short season's profile, in contrast with the error
    long_size: Vector  # the same for the long season


@inputs(CONTEXT, "blend", when="baseline")
class BlendGains(NamedTuple):
    near_alpha: Vector  # the smoothers' mean gain, weighed as they are blended one step ahead
    far_alpha: Vector  # the same, `reach` steps ahead


@inputs(CONTEXT, "history", when="baseline")
class Coverage(NamedTuple):
    seen: Vector  # the log of the share of the span that has values
    shortness: Vector  # falls as one over their number
    missing_lately: Vector  # the share of missing rows, fading over `reach` rows
    zeros: Vector  # the share of values on the floor of zero


@inputs(CONTEXT, "trend", when="baseline")
class Trend(NamedTuple):
    slope: Vector  # of a line through the adjusted values, over `reach` rows
    explained: Vector  # that line's R squared


@inputs(CONTEXT, "changes", when="baseline")
class Volatility(NamedTuple):
    recent: Vector  # the size of recent changes from row to row, in contrast with their usual size
    skew: Vector  # of a smoother's errors, from -1 to 1
    tails: Vector  # their mean absolute size over their root mean square: low for heavy tails


@inputs(CONTEXT, "years", when="years")
class YearLikeness(NamedTuple):
    broad: Vector  # the correlation of the last seasons with the smoothed path of earlier years
    detail: Vector  # and with those years' departures from that path
    gap: Vector  # how far the level was from today's


@inputs(CONTEXT, "life", when="enriched")
class Life(NamedTuple):
    """Since the first value other than zero in the memory."""

    age: Vector  # the log of the rows seen
    zeros: Vector  # their share of zeros, before the present run of zeros
    idle: Vector  # the log of that run's length, in `reach` rows
    overdue: Vector  # that length in contrast with the longest run before it
    surprise: Vector  # how unlikely that length is, at that share of zeros
    sales: Vector  # falls with the number of values other than zero


@inputs(CONTEXT, "long_run", when="enriched")
class LongRun(NamedTuple):
    """The scatter is the root mean square change over a season in the memory, or the error if that is larger."""

    scatter: Vector  # in contrast with the error
    mean: Vector  # of the memory, against the span's median, in scatters
    trimmed_mean: Vector  # the same without the largest value
    span_mean: Vector  # the same for the span's adjusted values
    recent_mean: Vector  # and for the last 3 `reach` of those, against their own median
    level: Vector  # the way from the span's median to the baseline's level, in scatters


@inputs(CONTEXT, "memory", when="enriched")
class Memory(NamedTuple):
    first: Vector  # the first partial autocorrelation of the adjusted values
    second: Vector
    unexplained: Vector  # the log of the share of their variance that an autoregression leaves
    analogue: Vector  # the distance to the likest earlier origin, over the mean distance
    season: Vector  # the short season's profile at the last row
    phase_noise: Vector  # the residuals' size at that phase, in contrast with their mean size


@inputs(CONTEXT, "frequency", when="baseline", each="frequency")
class FrequencyColumn(NamedTuple):
    value: Vector  # see `StepLength`


@inputs(CONTEXT, "static", each="static")
class Static(NamedTuple):
    value: float  # a column of a static covariate


@inputs(STEP, "smoother", when="baseline", each="smoothers")
class SmootherCorrection(NamedTuple):
    """Each correction is what another simple forecast would add to the baseline, or 0 if it cannot be made."""

    level: Vector  # this smoother's level alone


@inputs(STEP, "trend", when="baseline")
class TrendCorrections(NamedTuple):
    mean: Vector  # the window's mean as the level
    line: Vector  # the fitted line's slope, hardly damped
    steady: Vector  # the mean change over the longer run, damped
    quick: Vector  # the mean change lately, strongly damped


@inputs(STEP, "season", when="baseline")
class SeasonCorrections(NamedTuple):
    unshrunk: Vector  # the part of the short season that shrinkage took away
    recent: Vector  # the short season from recent cycles
    smoothed: Vector  # the short season as the mean of the neighbouring phases
    amplitude: Vector  # the part of the short season that comes from growing with the level
    long: Vector  # the long season's whole profile
    long_recent: Vector  # the long season from recent cycles


@inputs(STEP, "lag", when="baseline")
class LagCorrections(NamedTuple):
    one: Vector  # the value at this phase in the last cycle
    two: Vector  # and in the cycle before
    median: Vector  # of the last three cycles
    grown: Vector  # the last cycle's, plus the growth from cycle to cycle
    long: Vector  # the value at this phase in the last long cycle
    echo: Vector  # the last residual, in phase with the season


@inputs(STEP, "year", when="years")
class YearCorrections(NamedTuple):
    path: Vector  # the level of the last three seasons, moved on as in earlier years
    slow_path: Vector  # the same, from the last thirteen seasons
    level: Vector  # the level as it was in earlier years
    season: Vector  # their departure from that level in the season around this step
    weekday: Vector  # on the same weekday
    date: Vector  # on the same date
    nearby: Vector  # on the same weekday in three seasons, against the season around it
    disagreement: Vector  # the standard deviation of `path` over the years


@inputs(STEP, "level", when="enriched")
class LevelCorrections(NamedTuple):
    """Adjusted values as the level."""

    second: Vector  # the last but one
    third: Vector
    mean: Vector  # of the last `reach` rows
    median: Vector  # of those
    slow_median: Vector  # of the last 3 `reach` rows
    span_median: Vector
    long_run: Vector  # the mean of the memory, without its largest value


@inputs(STEP, "raw", when="enriched")
class RawCorrections(NamedTuple):
    """The values as they are, for series whose season the baseline gets wrong."""

    last: Vector  # the last value, as far as there is no season
    zero: Vector  # zero, as far as the last value or this phase has been zero
    median: Vector  # at this phase, recent cycles weighing more
    mean: Vector  # the same
    long_median: Vector  # at this phase of the last three long cycles
    around: Vector  # the last cycle's adjusted values around this phase, against that cycle's mean
    change: Vector  # of the last value over one cycle
    long_change: Vector  # of the last cycle's mean over one long cycle
    amplitude: Vector  # how much larger the short season was in the last cycle


@inputs(STEP, "rival", when="enriched")
class RivalCorrections(NamedTuple):
    autoregression: Vector  # of the adjusted values, around their mean
    analogue: Vector  # what followed the earlier origins that looked most like this one
    shifted: Vector  # the same, moved to today's level
    scatter: Vector  # the standard deviation of what followed them
    zeros: Vector  # the share of zeros at this phase


@inputs(STEP, "lead")
class Lead(NamedTuple):
    log: Vector  # of the number of steps ahead
    inverse: Vector  # falls as one over that number


@inputs(STEP, "baseline", when="baseline")
class BaselineStep(NamedTuple):
    phase: Vector  # the cosine of the distance in the short season from the last row
    phase_noise: Vector  # the residuals' size at this phase, in contrast with their mean size
    years: Vector  # the weight of the earlier years that were seen
    to_floor: Vector  # the way down to a floor of zero, fading when it is long
    near_floor: Vector  # 2 on the floor, falling with the distance
    season: Vector  # the short season's profile here


@inputs(STEP, "plain", when="no_baseline")
class PlainStep(NamedTuple):
    position: Vector  # in the horizon, from 0 to below 1
    lag: Vector  # the value at this phase in the last cycle, centred and scaled


@inputs(STEP, "past", each="past")
class PastViews(NamedTuple):
    mean: float  # over the last 2 `reach` rows
    last: float  # the last value, against that mean
    before_last: float  # the value before it, against that mean
    seasonal: float  # the value at this phase in the last cycle, against that mean


@inputs(STEP, "known", each="known")
class KnownViews(NamedTuple):
    value: float  # at this step
    against_recent: float  # less its mean over the last 2 `reach` rows of history
    against_season: float  # less its value at this phase in the last cycle of history
    against_trailing: float  # less a fading mean of the steps just before


@inputs(STEP, "anomaly", each="anomalies")
class KnownAnomalies(NamedTuple):
    """An anomaly is a value less the mean at its phase in the last cycles of history."""

    here: float  # at this step
    last: float  # at the last row of history, fading with the lead
    against_long: float  # the value less that at this phase in the last long cycle


@inputs(STEP, "own", each="known")
class OwnEffect(NamedTuple):
    effect: float  # `against_recent` times this series' own slope; if enriched, less beyond the changes seen


@inputs(STEP, "calendar", each="calendar")
class CalendarColumn(NamedTuple):
    value: float  # see `Weekday` and `TimeOfDay`


class StepLength(NamedTuple):
    """How near the length of a step is to each of these, on a log scale. Neighbours add up to 1."""

    hour: float
    day: float
    week: float
    month: float
    quarter: float
    year: float
    seasonal: float  # 1 if there is a season at all


class Weekday(NamedTuple):
    """1 on that day, for steps of up to half a week. Tuesday to Thursday are alike."""

    monday: np.ndarray
    friday: np.ndarray
    saturday: np.ndarray
    sunday: np.ndarray


class TimeOfDay(NamedTuple):
    """Harmonics of the day, for steps shorter than one."""

    cos_1: np.ndarray
    cos_2: np.ndarray
    sin_1: np.ndarray
    sin_2: np.ndarray


def arrange(available: Available) -> tuple[dict[str, list[str]], np.ndarray]:
    """The names of each part's inputs, in order, and where each group of the table starts: -1 if it is absent."""
    names: dict[str, list[str]] = {PATCH: [], CONTEXT: [], STEP: []}
    starts = np.full(len(TABLE), -1, np.int64)
    for number, group in enumerate(TABLE):
        if (group.when and not getattr(available, group.when)) or (available.linear_head and group.part != PATCH):
            continue
        labels = [f"[{label}]" for label in getattr(available, group.each)] if group.each else [""]
        starts[number] = len(names[group.part]) if labels else -1
        names[group.part] += [f"{group.name}{label}.{field}" for label in labels for field in group.kind._fields]
    return names, starts


class Row(NamedTuple):
    """Where the inputs of one patch, context or horizon step go in a tile."""

    first: Any  # a pointer to vectors, or to one lane's floats
    stride: int  # from one input to the next
    starts: Any  # a pointer to the starts that `arrange` gives


@inline
def advance(row: Row, inputs: int) -> Row:
    """The row that begins so many inputs later."""
    return Row(row.first + inputs * row.stride, row.stride, row.starts)


@intrinsic
def put(typing: Any, row: Any, group: Any, repeat: Any = 0) -> Any:
    """Write a group of inputs to its place in a `Row`, unless this network lacks that group."""
    number = [entry.kind for entry in TABLE].index(group.instance_class)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        first, stride, starts = (builder.extract_value(arguments[0], field) for field in range(3))
        whole = stride.type
        start = builder.load(builder.gep(starts, [whole(number)]))
        with builder.if_then(builder.icmp_signed(">=", start, whole(0)), likely=True):
            start = builder.add(start, builder.mul(arguments[2], whole(len(group))))
            for j, kind in enumerate(group):
                value = context.cast(builder, builder.extract_value(arguments[1], j), kind, row[0].dtype)
                builder.store(value, builder.gep(first, [builder.mul(builder.add(start, whole(j)), stride)]))

    return types.void(row, group, types.int64), lower
