"""Gathers a log, such as one of orders, into one row per period."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tsrnn._data.calendar.grids import show, wall_ticks
from tsrnn._data.clock import Clock
from tsrnn._data.encoding import side_by_side
from tsrnn._data.history import Layout, Log, Reading, Rows
from tsrnn._data.keys import number_pairs
from tsrnn._data.panel import Covariate
from tsrnn._data.tables import listed

OPEN_PERIODS = 2  # whose rows are kept, so that an update can add to them
_LONGEST_MONTH = 1.11  # over the shortest: by so much, the margins of whole periods differ
_USUAL_MARGINS = 1.9  # times the 90th percentile; under 2, so that one more day is seen to be lacking from a week


@dataclass(frozen=True, eq=False)
class PeriodRows:
    """The rows that go on the grid: one for each id and period, if they were aggregated."""

    rows: Rows
    notes: tuple[str, ...] = ()
    tail: Log | None = None
    end: int | None = None  # the position of an unfinished last period


def into_periods(reading: Reading, slack: tuple[float, float] | None = None) -> PeriodRows:
    """The rows combined as `aggregate` says. Without it, strays are left out; with it, they join the step before."""
    layout, strays = reading.layout, reading.strays
    if layout.aggregate is None and reading.times is not None and len(strays):
        times = listed(map(show, reading.times[strays].unique()), 3)
        note = f"Left out, being on days or hours that are otherwise closed: {len(strays):,} of the rows, at {times}."
        return PeriodRows(reading.rows.take(np.delete(np.arange(len(reading.rows)), strays)), (note,))
    if layout.aggregate is None:
        return PeriodRows(reading.rows)
    log = as_log(reading, slack)
    return _combined(reading.rows, layout) if log is None else gather(log, layout, continued=False)


def as_log(reading: Reading, slack: tuple[float, float] | None = None) -> Log | None:
    """The rows with their exact times, if those lie within periods."""
    clock, times = reading.layout.clock, reading.times
    if not clock.binned or times is None:
        return None
    return Log(reading.rows, wall_ticks(times if times.tz is None else times.tz_convert(clock.calendar.zone)), slack)


def _combined(rows: Rows, layout: Layout) -> PeriodRows:
    fewer = combine(rows, layout)
    return PeriodRows(fewer, (f"{len(rows):,} rows were combined into {len(fewer):,} by their {layout.aggregate}.",))


def gather(log: Log, layout: Layout, *, continued: bool) -> PeriodRows:
    """Leave out the periods that the log covers only in part. A `continued` log's first is not the data's."""
    combined = _combined(log.rows, layout)
    rows, notes, clock = combined.rows, combined.notes, layout.clock
    if not (observed := log.rows.observed).any():
        return combined
    periods, late, early = margins_of(log.take(observed), clock)
    slack = log.slack or _usual_slack(late, early)  # the fit's, so that it never depends on which series are sent
    tail = replace(log.take(observed & (log.rows.positions > periods[-1] - OPEN_PERIODS)), slack=slack)
    if not slack or (log.ticks == wall_ticks(clock.calendar.times(log.rows.positions))).all():  # a row for a period
        return PeriodRows(rows, notes, tail)
    if late[0] > slack[0] and layout.aggregate == "sum" and not continued and len(periods) > 2:
        rows = rows.take(rows.positions > periods[0])
        notes += (f"The first period, {clock.show(periods[0])}, is incomplete and was left out.",)
    if early[-1] <= slack[1]:
        return PeriodRows(rows, notes, tail)
    notes += (f"The last period, {clock.show(periods[-1])}, is unfinished: it was left out, and is forecast.",)
    unfinished = rows.positions >= periods[-1]
    rows.values[unfinished] = rows.past[unfinished] = np.nan
    return PeriodRows(rows if layout.columns.known else rows.take(~unfinished), notes, tail, int(periods[-1]))


def combine(rows: Rows, layout: Layout) -> Rows:
    """One row per id and position: targets by `aggregate`, numbers by their mean, labels by the commonest."""
    codes, first = number_pairs(rows.ids, rows.positions)

    def covariates(block: np.ndarray, described: tuple[Covariate, ...]) -> np.ndarray:
        columns = [
            _mean(column, codes) if covariate.categories is None else _commonest(column, codes, len(first))
            for column, covariate in zip(block.T, described, strict=False)
        ]
        return side_by_side(columns, len(first)).copy()

    groups = pd.DataFrame(rows.values, copy=False).groupby(codes)
    values = (groups.sum(min_count=1) if layout.aggregate == "sum" else groups.mean()).to_numpy(np.float64, copy=True)
    known, past = covariates(rows.known, layout.schema.known), covariates(rows.past, layout.schema.past)
    weights = None if rows.weights is None else _mean(rows.weights, codes)
    return Rows(rows.ids[first], rows.positions[first], values, known, past, weights)


def _mean(column: np.ndarray, codes: np.ndarray) -> np.ndarray:
    return pd.Series(column, copy=False).groupby(codes).mean().to_numpy()


def _commonest(column: np.ndarray, codes: np.ndarray, count: int) -> np.ndarray:
    """A tie goes to the first label, so that the order of rows plays no part."""
    tally = pd.DataFrame({"group": codes, "label": column}).value_counts(sort=False).reset_index(name="rows")
    best = tally.sort_values(["rows", "label"], ascending=[False, True]).drop_duplicates("group")
    return best.set_index("group")["label"].reindex(range(count)).to_numpy()


def margins_of(log: Log, clock: Clock) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The periods with rows; how long after its start each one's rows begin, and how long before its end they stop."""
    reach = pd.Series(log.ticks, copy=False).groupby(log.rows.positions).agg(["min", "max"])
    periods = reach.index.to_numpy()
    start, end = (edge.astype("datetime64[us]").view(np.int64) for edge in clock.calendar.spans(periods))
    return periods, reach["min"].to_numpy() - start, end - reach["max"].to_numpy()


def _usual_slack(late: np.ndarray, early: np.ndarray) -> tuple[float, float] | None:
    """The margins of the other periods show when the shop opens and closes, and how finely the log is dated."""
    if len(late) < 2:
        return None
    start, end = (
        float(min(_LONGEST_MONTH * margins.max(), _USUAL_MARGINS * np.quantile(margins, 0.9, method="higher")))
        for margins in (late[1:], early[:-1])
    )
    return start, end
