"""The answers on a report's first screen, which a terminal and a workbook show too."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from tsrnn._errors import first_of
from tsrnn._evaluation.verdict import SMALL_BIAS, Finding, verdict
from tsrnn._report.outlook import Outlook, Projection
from tsrnn._report.review import Review
from tsrnn._wording import count, number, numbers, percent, period_label, series_names, step_name

MAX_TARGETS = 6  # that are described in full
_MAX_NAMES = 12  # of ended or late series: about two lines


def summary_text(projection: Projection) -> str:
    """The first screen as text; of a mere projection, only what takes no further work."""
    paragraphs = []
    for outlook in projection.outlooks[:MAX_TARGETS]:
        findings = [expected(outlook), last_year(outlook)]
        if isinstance(projection, Review):
            findings = [*headline(projection, outlook), *judgement(projection, outlook)]
        paragraphs.append("\n  ".join([outlook.name, *map(str, findings), *out_of_step(outlook)]))
    if (more := len(projection.outlooks) - MAX_TARGETS) > 0:
        paragraphs.append(f"and {count(more, 'more target')}")
    return "\n".join(paragraphs)


def first_screen(projection: Projection) -> Iterator[Finding]:
    """Each target's name, then every answer that there is for it."""
    for outlook in projection.outlooks:
        verdicts = judgement(projection, outlook) if isinstance(projection, Review) else []
        yield from [Finding("Forecast of", outlook.name, ""), *headline(projection, outlook), *verdicts]


def headline(projection: Projection, outlook: Outlook) -> list[Finding]:
    return [expected(outlook), likely_range(projection, outlook), last_year(outlook)]


def expected(outlook: Outlook) -> Finding:
    steps = count(outlook.rows["position"].nunique(), step_name(outlook.panel.calendar))
    across = f" and {count(len(outlook.series), 'series')}" if len(outlook.series) > 1 else ""
    delivered, caveat = outlook.rows["forecast"].agg(outlook.how), ""
    if abs(delivered - outlook.total) > SMALL_BIAS * abs(outlook.total) and number(delivered) != number(outlook.total):
        caveat = f"That is from the means; the forecast column gives {number(delivered)}."
    detail = f"Over {steps}{across}, {outlook.period}."
    return Finding(f"Expected {outlook.noun}", number(outlook.total), detail, caveat=caveat)


def likely_range(projection: Projection, outlook: Outlook) -> Finding:
    question = f"Likely range of the {outlook.noun} (80%)"
    if not projection.has_paths:
        return Finding(question, "Not known", "This model gives no sample paths, and ranges do not add up.")
    bounds = bounds_of_all(projection, outlook, projection.whole, len(outlook.rows)).iloc[0]
    low, high, lowest, highest = numbers(bounds)
    return Finding(question, f"{low} to {high}", f"The 95% range is {lowest} to {highest}.")


def bounds_of_all(projection: Projection, outlook: Outlook, totals: pd.DataFrame, n_values: int) -> pd.DataFrame:
    """One target's bounds from totals of `n_values` each: as they are, or for their average."""
    bounds = projection.of_target(totals, outlook)[["lower_80", "upper_80", "lower_95", "upper_95"]]
    return bounds / (1 if outlook.how == "sum" else n_values)


def last_year(outlook: Outlook) -> Finding:
    question = "Against last year"
    compared, shift = outlook.compared, outlook.year_shift
    if shift is None or compared.empty:
        reason = "The history does not hold the same period last year."
        return Finding(question, "No comparison", reason if outlook.panel.calendar.dated else "The data has no dates.")
    now, then = compared[["mean", "last_year"]].agg(outlook.how)
    period = period_label(outlook.clock, *(position - shift for position in outlook.span))
    detail = f"It was {number(then)} for {period}."
    if len(compared) < len(outlook.rows):
        question += ", like for like"
        share = percent(len(compared) / len(outlook.rows))
        detail = f"Only {share} of values are known for {period}. Those were {number(then)}, and are now {number(now)}."
    if then > 0 and outlook.how == "sum":
        return Finding(question, percent((now - then) / then, signed=True), detail)
    return Finding(question, "+" * int(now > then) + numbers([now - then, then])[0], detail)


def judgement(review: Review, outlook: Outlook) -> list[Finding]:
    """The backtest's verdict on one target, accuracy first."""
    if (tested := review.folds.of(outlook.series)) is not None:
        return verdict(tested.rows, tested.naive_name, outlook.noun)
    reason = review.folds.obstacle or "These series have too little history for a backtest."
    caveat = f"{review.folds.cause} Treat this forecast with care.".strip()
    return [Finding("Accuracy", "Not tested", reason, "fair", caveat)]


def about_totals(projection: Projection) -> list[str]:
    """What the reader of the totals that were asked for cannot see in them."""
    budget = projection.asked.get("exceed")
    lines = [f"The budget is {number(budget)}."] if isinstance(budget, int | float) else []
    if projection.asked and any(outlook.how == "mean" for outlook in projection.outlooks):
        lines.append("The totals that were asked for are sums, not averages.")
    return lines


def out_of_step(outlook: Outlook) -> list[str]:
    """A sentence on the series that have ended, and one on those that are late, if there are any."""
    ends = outlook.panel.ends[outlook.series]
    late = outlook.series[ends < ends.max()]
    return [
        *_naming(outlook, outlook.ended, "has ended and is left out", "have ended and are left out"),
        *_naming(outlook, late, "is late and is forecast further", "are late and are forecast further"),
    ]


def _naming(outlook: Outlook, series: np.ndarray, of_one: str, of_several: str) -> list[str]:
    if not (names := series_names(outlook.panel, series[:_MAX_NAMES])):
        return []
    predicate = of_one if len(series) == 1 else of_several
    return [f"{count(len(series), 'series')} {predicate}: {first_of(names, len(series), '; ')}."]
