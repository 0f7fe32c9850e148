"""What a reader should look at first: series that stand out, and past values that do."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tsrnn._data.panel import Panel
from tsrnn._decomposition import decompose, moving_median
from tsrnn._evaluation.estimators import choose_season
from tsrnn._evaluation.rows import levels_of
from tsrnn._evaluation.scores import absolute_errors, inside
from tsrnn._evaluation.verdict import ROUNDING
from tsrnn._report.blocks import Block, Chart, Charts, Text, TextTable
from tsrnn._report.drawing import main_display
from tsrnn._report.review import Outlook, Review
from tsrnn._wording import count, numbers, percent, series_names, time_labels
from tsrnn.plotting._selection import event_marks

_MAX_ROWS = 10  # as many as a reader will look into
_MAX_CHARTS = 6  # two rows of three
# One series has few held-out values, so these limits are wider than those of the verdict on all of them.
WORSE_BY = 0.10  # more error than the naive guess
COVERAGE = 0.5  # of the narrowest interval
CHANGE = 0.25  # on last year
THRESHOLD = 5  # robust standard deviations from what is typical, which noise all but never reaches
MAX_SERIES = 200  # searched for unusual values; with _MAX_VALUES it keeps a large panel's report quick
_MAX_VALUES = 400_000
_REACH, _CYCLES = 7, 3  # the rows, and the seasons, either side of a value that say what is typical


def series_to_watch(review: Review, outlook: Outlook) -> list[Block]:
    if len(outlook.series) == 1:
        return []
    facts = _facts(review, outlook)
    flagged = facts[facts[["worse", "missed", "changed", "untested"]].any(axis=1)]
    rules = (
        f"over {WORSE_BY:.0%} more error than a naive guess, under {COVERAGE:.0%} of actual values in range, a change "
        f"of over {CHANGE:.0%} on last year, or too little history to be tested"
    )
    if flagged.empty:
        return [Text(f"No series stands out for {rules}. These are the largest."), _charts(review, outlook, facts)]
    shown = flagged.sort_values("stake", ascending=False, kind="stable").head(_MAX_ROWS)
    order = "These have the most at stake." if len(flagged) > len(shown) else "The most is at stake in the first."
    columns = {
        "Series": series_names(review.panel, shown.index),
        "Expected": numbers(shown["expected"]),
        "Why": [_reasons(row) for _, row in shown.iterrows()],
    }
    verb = "stands" if len(flagged) == 1 else "stand"
    intro = f"{len(flagged):,} of {count(len(facts), 'series')} {verb} out for {rules}."
    return [
        Text(f"{intro} {order}" if len(shown) > 1 else intro),
        TextTable(dict(columns), (0, 2)),
        _charts(review, outlook, shown),
    ]


def unusual_past(review: Review, outlook: Outlook) -> list[Block]:
    panel, largest = review.panel, outlook.by_series.index.to_numpy()
    found = unusual_values(panel, largest, choose_season(review.model, panel))
    scope = f" in the {MAX_SERIES} largest series" if len(largest) > MAX_SERIES else ""
    if found.empty:
        return [Text(f"No past value{scope} stands far from those around it.")]
    shown = found.head(_MAX_ROWS)
    values = numbers(shown[["actual", "typical"]].to_numpy().T.ravel())
    columns = {"When": time_labels(review.actuals.clock, shown["position"])}
    if len(largest) > 1:
        columns["Series"] = series_names(panel, shown["series"])
    if any(events := [_events_at(review, *where) for where in zip(shown["series"], shown["position"], strict=True)]):
        columns["Holiday or event"] = events
    table = TextTable(
        {**columns, "Actual": values[: len(shown)], "Typical": values[len(shown) :]}, tuple(range(len(columns)))
    )
    which = f"The {len(shown)} largest of {len(found):,} values" if len(found) > len(shown) else "Values"
    intro = (
        f"{which}{scope} that stand far from what was typical for their time and season. If one is a mistake or a "
        "stock-out, leave it blank in the data; if it will come again, list it as an event."
    )
    return [Text(intro), table]


def _facts(review: Review, outlook: Outlook) -> pd.DataFrame:
    """For each series, the flags, the figures behind them, and the amount at stake over one horizon."""
    facts = outlook.by_series.copy()
    facts[["error", "naive_error", "held"]] = np.nan
    if (tested := review.folds.of(outlook.series)) is not None:
        rows = tested.rows
        errors = absolute_errors(rows).groupby(rows["series"]).mean() * review.horizon
        facts["error"], facts["naive_error"] = errors["forecast"], errors["seasonal_naive"]
        for level in levels_of(rows)[:1]:
            facts["held"] = inside(rows, level).groupby(rows["series"]).mean()
    erring = facts["error"] > ROUNDING * facts["expected"].abs()
    facts["worse"] = erring & (facts["error"] > (1 + WORSE_BY) * facts["naive_error"])
    facts["missed"] = erring & (facts["held"] < COVERAGE)
    facts["changed"] = facts["change"].abs() > CHANGE
    facts["untested"] = facts["error"].isna() & (tested is not None)
    amounts = {
        "worse": facts["error"] - facts["naive_error"],
        "missed": facts["error"],
        "changed": (facts["expected"] - facts["last_year"]).abs(),
        "untested": facts["expected"].abs() * CHANGE,
    }
    return facts.assign(stake=pd.DataFrame(amounts).where(facts[list(amounts)]).max(axis=1))


def _reasons(row: pd.Series) -> str:
    excess = percent(row["error"] / row["naive_error"] - 1) if row["naive_error"] > 0 else "some"
    reasons = {
        "changed": f"{percent(abs(row['change']))} {'above' if row['change'] > 0 else 'below'} last year",
        "worse": f"{excess} more error than a naive guess",
        "missed": f"range held {percent(row['held'])} of the time",
        "untested": "too little history to be tested",
    }
    text = "; ".join(reason for flag, reason in reasons.items() if row[flag])
    return text[0].upper() + text[1:]


def _charts(review: Review, outlook: Outlook, facts: pd.DataFrame) -> Charts:
    series = facts.index.to_numpy()[:_MAX_CHARTS]
    displays = [
        replace(main_display(review, outlook, one), events=None, title="", legend=False) for one in series[:, None]
    ]
    names = series_names(review.panel, series)
    return Charts([Chart(name, "", display.plot) for name, display in zip(names, displays, strict=True)], 3)


def _events_at(review: Review, series: int, position: int) -> str:
    marks = event_marks(review.model, review.actuals, np.array([series]), position, position)
    return ", ".join(marks.unique())


def unusual_values(panel: Panel, series: np.ndarray, season: int) -> pd.DataFrame:
    """Series, position, actual and typical for the oddest value at each time, the largest gap first."""
    chosen = panel.select(series[:MAX_SERIES])
    end = chosen.ends.max()
    start = max(chosen.starts.min(), end - _MAX_VALUES // len(chosen.starts))
    actual = chosen.sliced(start - chosen.starts, end - chosen.starts).values.reshape(len(chosen.starts), -1).T
    lowest = np.fmin.reduce(actual)
    logged = lowest > 0  # a positive series swings in proportion to its level
    values = pd.DataFrame(np.log(actual, out=actual.copy(), where=logged))
    longest = max((s for s in (*panel.calendar.seasons, season) if 3 * s <= len(values)), default=1)
    typical = _typical(values.to_numpy(), longest)
    gaps = (values - typical).abs()
    spread = np.maximum(gaps.quantile(0.8) / 1.28, gaps.mean() * 1.25)  # each is 1 for standard normal noise
    steps, columns = np.nonzero((gaps > THRESHOLD * spread + 1e-12 * values.abs()).to_numpy())
    usual = typical[steps, columns]
    usual = np.exp(usual, out=usual.copy(), where=logged[columns])
    usual = np.where(lowest[columns] < 0, usual, np.maximum(usual, 0))
    found = {"series": series[columns], "position": start + steps, "actual": actual[steps, columns], "typical": usual}
    order = np.argsort(-np.abs(found["actual"] - usual), kind="stable")
    return pd.DataFrame(found).iloc[order].drop_duplicates("position")


def _typical(values: np.ndarray, season: int) -> np.ndarray:
    """The level around each value, plus what that point of the season adds in the seasons around it."""
    seen = ~np.isnan(values)
    level, seasonal = decompose(values, seen, season, moving_median, max(season // 2, _REACH), _CYCLES)
    if season == 1:
        return level
    return moving_median(values - seasonal, seen, _REACH if season < 12 else _REACH // 2) + seasonal
