"""What a backtest says of a model, in plain words."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from tsrnn._evaluation.rows import levels_of
from tsrnn._evaluation.scores import POINT_MEASURES, are_means, bias_of_means, inside, suited_errors
from tsrnn._wording import count, number, percent

Tone = Literal["good", "fair", "bad", "plain"]
NOTABLE_GAIN = 0.02  # a smaller difference from the naive guess is called a tie
COVERAGE_SLACK = 0.10  # how far below its level an interval's coverage may fall and still have held
FEW_VALUES = 20  # with fewer, a standard error of the 80% interval's coverage is about as large as that slack
SMALL_BIAS = 0.02  # up to here a total is on target
LARGE_BIAS = 0.10  # from here on its bias is bad news
ROUNDING = 1e-6  # an error below this share of the values is float32's, not the model's


@dataclass(frozen=True)
class Finding:
    """An answer to one question: a few words, the sentence behind them, and whether it is good news."""

    question: str
    answer: str
    evidence: str
    tone: Tone = "plain"
    caveat: str = ""

    @property
    def detail(self) -> str:
        return f"{self.evidence} {self.caveat}".strip()

    def __str__(self) -> str:
        return f"{self.question}: {self.answer}. {self.detail}"


def verdict(rows: pd.DataFrame, naive: str, noun: str = "total") -> list[Finding]:
    """Accuracy against `naive`, whether the range held, and bias, from the backtest rows of one target."""
    return [_accuracy(rows, naive), *(_range(rows, level) for level in levels_of(rows)[:1]), _bias(rows, noun)]


def against(rows: pd.DataFrame, column: pd.Series) -> list[Finding]:
    """Accuracy against another forecast, over the rows for which it has a value."""
    column = column.loc[rows.index].dropna()
    name = f"the column {column.name!r}"
    return [_accuracy(rows.loc[column.index], name, column, f"Against {column.name}")] if len(column) else []


def _accuracy(
    rows: pd.DataFrame, naive: str, rival: pd.Series | None = None, question: str = "Against a naive guess"
) -> Finding:
    errors = suited_errors(rows, "series", rival)
    ours, theirs = suited_errors(rows, rival=rival).iloc[0]
    wins = (errors["forecast"] < errors["rival"]).sum()
    tally = f"; better for {wins:,} of {len(errors):,} series" if len(errors) > 1 else ""
    if theirs == 0:
        faultless = f"{naive[0].upper()}{naive[1:]} made no error"
        if ours <= ROUNDING * rows["actual"].abs().mean():
            return Finding(question, "No better", f"{faultless}, and neither did the model.", "fair")
        return Finding(question, "Worse", f"{faultless}; the model missed by {number(ours)} on average.", "bad")
    gain = 1 - ours / theirs
    measure = "error (RMSE)" if are_means(rows) else "error"
    detail = f"{percent(abs(gain))} {'less' if gain >= 0 else 'more'} {measure} than {naive}{tally}."
    caveat = "Treat this forecast with care." if gain <= -NOTABLE_GAIN else ""
    if len(rows) < FEW_VALUES:
        caveat = f"That rests on only {count(len(rows), 'value')}, so it may be luck."
    if abs(gain) < NOTABLE_GAIN:
        return Finding(question, "No better", detail, "fair", caveat)
    if gain < 0:
        return Finding(question, "Worse", detail, "bad", caveat)
    return Finding(question, "Better", detail, "good", caveat)


def _range(rows: pd.DataFrame, level: str) -> Finding:
    held, promised = float(inside(rows, level).mean()), float(level) / 100
    question = f"The {level}% range"
    detail = f"{percent(held)} of {count(len(rows), 'actual value')} fell inside it."
    if len(rows) < FEW_VALUES and held > promised - 2 * np.sqrt(promised * (1 - promised) / len(rows)):
        return Finding(question, "Too few values to tell", detail, "fair")
    if round(promised - held, 9) > COVERAGE_SLACK:
        return Finding(question, "Did not hold", f"Only {detail}", "bad", "Allow for wider swings.")
    wide = "It is wider than it needs to be." if held > promised + COVERAGE_SLACK else ""
    return Finding(question, "Held", detail, "good", wide)


def _bias(rows: pd.DataFrame, noun: str) -> Finding:
    question = "High or low"
    share = float(POINT_MEASURES["bias"](rows["actual"].to_numpy(), rows["forecast"].to_numpy(), np.mean))
    if np.isnan(share):
        return Finding(question, "Cannot tell", "Every actual value in the backtest was zero.")
    detail = f"Forecasts came {percent(abs(share))} {'above' if share > 0 else 'below'} the actual {noun}."
    if abs(share) < 0.0005:  # it would be written as 0.0%
        detail = f"Forecasts came within 0.1% of the actual {noun}."
    if abs(share) < SMALL_BIAS:
        return Finding(question, "On target", detail, "good")
    tone: Tone = "fair" if abs(share) < LARGE_BIAS else "bad"
    of_means, caveat = bias_of_means(rows), ""
    if abs(of_means) < abs(share) - SMALL_BIAS:
        side = "above" if of_means > 0 else "below"
        caveat = f"Medians do not add up: for totals use the means, which came {percent(abs(of_means))} {side}."
    return Finding(question, "Runs high" if share > 0 else "Runs low", detail, tone, caveat)
