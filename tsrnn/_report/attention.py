"""What a reader should look at first: series that stand out, and past values that do."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tsrnn._evaluation.rows import levels_of, rows_of
from tsrnn._evaluation.scores import inside, suited_errors
from tsrnn._evaluation.verdict import ROUNDING
from tsrnn._report.blocks import Block, Chart, Charts, Text, TextTable
from tsrnn._report.drawing import main_display
from tsrnn._report.outlook import Outlook
from tsrnn._report.review import MAX_SEARCHED, Review
from tsrnn._wording import count, numbers, percent, series_names, time_labels
from tsrnn.plotting._selection import event_marks

_MAX_ROWS = 10  # as many as a reader will look into
_MAX_CHARTS = 6  # two rows of three
# One series has few held-out values, so these limits are wider than those of the verdict on all of them.
WORSE_BY = 0.10  # more error than the naive guess
COVERAGE = 0.5  # of the narrowest interval
CHANGE = 0.25  # on last year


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
    if review.anomalies is None:
        return []
    found = rows_of(review.anomalies, outlook.series)
    scope = f" in the {MAX_SEARCHED} largest series" if len(outlook.series) > MAX_SEARCHED else ""
    if found.empty:
        return [Text(f"No past value{scope} stands far from what the model expected.")]
    shown = found.sort_values("error", key=abs, ascending=False).drop_duplicates("position").head(_MAX_ROWS)
    values = numbers(shown[["actual", "forecast"]].to_numpy().T.ravel())
    columns = {"When": time_labels(review.actuals.clock, shown["position"])}
    if len(outlook.series) > 1:
        columns["Series"] = series_names(review.panel, shown["series"])
    if any(events := [_events_at(review, *where) for where in zip(shown["series"], shown["position"], strict=True)]):
        columns["Holiday or event"] = events
    table = TextTable(
        {**columns, "Actual": values[: len(shown)], "Expected": values[len(shown) :]}, tuple(range(len(columns)))
    )
    which = f"The {len(shown)} largest of {len(found):,} values" if len(found) > len(shown) else "Values"
    intro = (
        f"{which}{scope} that stand far from what the model expected, given the season and every input that it knows. "
        "If one is a mistake or a stock-out, leave it blank in the data; if it will come again, list it as an event."
    )
    return [Text(intro), table]


def _facts(review: Review, outlook: Outlook) -> pd.DataFrame:
    """For each series, the flags, the figures behind them, and the amount at stake over one horizon."""
    facts = outlook.by_series.copy()
    facts[["error", "naive_error", "held"]] = np.nan
    if (tested := review.folds.of(outlook.series)) is not None:
        rows = tested.rows
        errors = suited_errors(rows, "series") * (review.horizon if outlook.how == "sum" else 1)
        facts["error"], facts["naive_error"] = errors["forecast"], errors["rival"]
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
