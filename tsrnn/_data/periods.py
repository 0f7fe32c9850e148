"""Gathers a log, such as one of orders, into one row per period."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tsrnn._data.calendar.clock import wall_ticks
from tsrnn._data.cells import side_by_side
from tsrnn._data.clock import Clock
from tsrnn._data.layout import Layout
from tsrnn._data.rows import Rows, number_pairs
from tsrnn._data.schema import Covariate
from tsrnn._errors import DataError

_OPEN_PERIODS = 2  # whose rows are kept, so that an update can add to them


@dataclass(frozen=True, eq=False)
class Log:
    """Rows with their exact times."""

    rows: Rows
    ticks: np.ndarray  # (R,) int64 microseconds on the local clock
    slack: tuple[float, float] | None = None  # the most ticks by which a whole period's rows miss its start and end

    def take(self, chosen: np.ndarray) -> "Log":
        return Log(self.rows.take(chosen), self.ticks[chosen], self.slack)


@dataclass(frozen=True, eq=False)
class Periods:
    rows: Rows
    end: int | None  # the position of an unfinished last period
    tail: Log | None
    notes: list[str]


def local_ticks(times: pd.DatetimeIndex, clock: Clock) -> np.ndarray:
    return wall_ticks(times if times.tz is None else times.tz_convert(clock.calendar.zone))


def gather(log: Log, layout: Layout, *, continued: bool = False) -> Periods:
    """Combine the rows of each period. A `continued` log's first period is not the first of the data."""
    observed, clock = log.rows.observed, layout.clock
    rows = combine(log.rows, layout)
    notes = [f"{len(log.rows):,} rows were combined into {len(rows):,} by their {layout.aggregate}."]
    if not observed.any():
        return Periods(rows, None, None, notes)
    periods, late, early = _margins(log.take(observed), clock)
    slack = log.slack or _usual_slack(late, early)  # the fit's, so that it never depends on which series are sent
    tail = replace(log.take(observed & (log.rows.positions > periods[-1] - _OPEN_PERIODS)), slack=slack)
    if (log.ticks == wall_ticks(clock.calendar.times(log.rows.positions))).all():  # each row is a whole period
        return Periods(rows, None, tail, notes)
    if slack and late[0] > slack[0] and layout.aggregate == "sum" and not continued and len(periods) > 2:
        rows = rows.take(rows.positions > periods[0])
        notes.append(f"The first period, {clock.show(periods[0])}, is incomplete and was left out.")
    if not slack or early[-1] <= slack[1]:
        return Periods(rows, None, tail, notes)
    notes.append(f"The last period, {clock.show(periods[-1])}, is unfinished: it was left out, and is forecast.")
    unfinished = rows.positions >= periods[-1]
    rows.values[unfinished] = rows.past[unfinished] = np.nan
    return Periods(rows if layout.columns.known else rows.take(~unfinished), int(periods[-1]), tail, notes)


def continue_log(tail: Log, new: Log, clock: Clock) -> Log:
    """The kept rows of the last periods, then the new rows, which replace those of the same id and time."""
    if (older := new.rows.observed & (new.rows.positions <= tail.rows.positions.max() - _OPEN_PERIODS)).any():
        periods, late, _ = _margins(new.take(older), clock)
        if tail.slack and late[0] > tail.slack[0]:
            raise DataError(
                f"The new rows begin part way through the period {clock.show(periods[0])}, whose total they would "
                "replace. Pass all rows of that period, or none of them."
            )
    ticks = np.concatenate([tail.ticks, new.ticks])
    both = Log(tail.rows.followed_by(new.rows), ticks, tail.slack)
    codes, _ = number_pairs(both.rows.ids, ticks)
    kept = np.ones(len(ticks), dtype=bool)
    kept[: len(tail.ticks)] = ~np.isin(codes[: len(tail.ticks)], codes[len(tail.ticks) :])
    return both.take(kept)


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


def _margins(log: Log, clock: Clock) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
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
        float(min(1.11 * margins.max(), 1.9 * np.quantile(margins, 0.9, method="higher")))  # 31 days / 28 < 1.11
        for margins in (late[1:], early[:-1])
    )
    return start, end
