"""The answers on a report's first screen, which a terminal shows too."""

import numpy as np

from tsrnn._data.panel import Panel
from tsrnn._errors import first_of
from tsrnn._evaluation.verdict import Finding, verdict
from tsrnn._report.review import MIN_ORIGINS, RANGE_LEVEL, Outlook, Review
from tsrnn._wording import count, number, numbers, percent, period_label, series_names, step_name

MAX_TARGETS = 6  # that are described in full
_MAX_NAMES = 12  # of ended series: about two lines


def summary_text(review: Review, *, backtest: bool = True) -> str:
    """The first screen as text. Without `backtest`, only what needs no further fit."""
    paragraphs = []
    for outlook in review.outlooks[:MAX_TARGETS]:
        findings = [expected(outlook), last_year(outlook)]
        if backtest:
            findings = [*headline(review, outlook), *judgement(review, outlook)]
        lines = [*map(str, findings), *([ended(outlook.panel, outlook.ended)] if len(outlook.ended) else [])]
        paragraphs.append("\n  ".join([outlook.name, *lines]))
    if (more := len(review.outlooks) - MAX_TARGETS) > 0:
        paragraphs.append(f"and {count(more, 'more target')}")
    return "\n".join(paragraphs)


def headline(review: Review, outlook: Outlook) -> list[Finding]:
    return [expected(outlook), likely_range(review, outlook), last_year(outlook)]


def expected(outlook: Outlook) -> Finding:
    first, last = outlook.span
    steps = count(last + 1 - first, step_name(outlook.panel.calendar))
    across = f" and {count(len(outlook.series), 'series')}" if len(outlook.series) > 1 else ""
    return Finding("Expected total", number(outlook.total), f"Over {steps}{across}, {outlook.period}.")


def likely_range(review: Review, outlook: Outlook) -> Finding:
    question = f"Likely range of the total ({RANGE_LEVEL:.0%})"
    tested = review.origins.of(outlook.series)
    origins = 0 if tested is None else tested.rows["fold"].nunique()
    bounds = None if tested is None else outlook.total_range(tested.rows)
    if bounds is None:
        reason = review.origins.obstacle or f"these series have {origins}"
        detail = f"Too few past forecasts: a range needs {MIN_ORIGINS} or more held-out totals, and {reason}."
        return Finding(question, "Not known", detail)
    detail = f"From the misses of {origins} past forecasts of the total."
    return Finding(question, " to ".join(numbers(bounds)), detail)


def last_year(outlook: Outlook) -> Finding:
    question = "Against last year"
    compared, shift = outlook.compared, outlook.year_shift
    if shift is None or compared.empty:
        reason = "The history does not hold the same period last year."
        return Finding(question, "No comparison", reason if outlook.panel.calendar.dated else "The data has no dates.")
    now, then = compared["mean"].sum(), compared["last_year"].sum()
    period = period_label(outlook.clock, *(position - shift for position in outlook.span))
    detail = f"It was {number(then)} for {period}."
    if len(compared) < len(outlook.rows):
        share = percent(len(compared) / len(outlook.rows))
        detail = f"{number(now)} against {number(then)} for {period}, over the {share} of values known for then."
    change = percent((now - then) / then, signed=True) if then > 0 else "+" * int(now > then) + number(now - then)
    return Finding(question, change, detail)


def judgement(review: Review, outlook: Outlook) -> list[Finding]:
    """The backtest's verdict on one target, accuracy first."""
    if (tested := review.folds.of(outlook.series)) is not None:
        return verdict(tested.rows, tested.naive_name)
    reason = review.folds.obstacle or "These series have too little history for a backtest."
    caveat = f"{review.folds.cause} Treat this forecast with care.".strip()
    return [Finding("Accuracy", "Not tested", reason, "fair", caveat)]


def ended(panel: Panel, series: np.ndarray) -> str:
    names = series_names(panel, series[:_MAX_NAMES])
    verbs = "has ended and is" if len(names) == 1 else "have ended and are"
    return f"{count(len(series), 'series')} {verbs} left out: {first_of(names, len(series), '; ')}."
