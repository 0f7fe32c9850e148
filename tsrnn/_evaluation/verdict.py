"""What a backtest says of a model, in plain words."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from tsrnn._evaluation.scores import inside, levels_of
from tsrnn._wording import count, number, percent
from tsrnn.metrics import bias

Tone = Literal["good", "fair", "bad", "plain"]
NOTABLE_GAIN = 0.02  # a smaller difference from the naive guess is called a tie
COVERAGE_SLACK = 0.10  # how far below its level an interval's coverage may fall and still have held
FEW_VALUES = 20
SMALL_BIAS, LARGE_BIAS = 0.02, 0.10


@dataclass(frozen=True)
class Finding:
    """An answer to one question: a few words, the sentence behind them, and whether it is good news."""

    question: str
    answer: str
    detail: str
    tone: Tone = "plain"

    def __str__(self) -> str:
        return f"{self.question}: {self.answer}. {self.detail}"


def verdict(rows: pd.DataFrame, naive: str) -> list[Finding]:
    """Accuracy against `naive`, whether the range held, and bias, from the backtest rows of one target."""
    return [_accuracy(rows, naive), *(_range(rows, level) for level in levels_of(rows)[:1]), _bias(rows)]


def absolute_errors(rows: pd.DataFrame) -> pd.DataFrame:
    """The summed absolute errors of `forecast` and `seasonal_naive` for each series."""
    return rows[["forecast", "seasonal_naive"]].sub(rows["actual"], axis=0).abs().groupby(rows["series"]).sum()


def _accuracy(rows: pd.DataFrame, naive: str) -> Finding:
    errors = absolute_errors(rows)
    ours, theirs = errors["forecast"].sum(), errors["seasonal_naive"].sum()
    wins = (errors["forecast"] < errors["seasonal_naive"]).sum()
    tally = f"; better for {wins:,} of {len(errors):,} series" if len(errors) > 1 else ""
    question, guess = "Against a naive guess", naive.capitalize()
    if theirs == 0:
        if ours <= 1e-6 * rows["actual"].abs().sum():
            return Finding(question, "No better", f"{guess} made no error, and neither did the model.", "fair")
        miss = number(ours / len(rows))
        return Finding(question, "Worse", f"{guess} made no error; the model missed by {miss} on average.", "bad")
    gain = 1 - ours / theirs
    detail = f"{percent(abs(gain))} {'less' if gain >= 0 else 'more'} error than {naive}{tally}."
    if len(rows) < FEW_VALUES:
        detail += f" That rests on only {count(len(rows), 'value')}, so it may be luck."
    elif gain <= -NOTABLE_GAIN:
        detail += " Treat this forecast with care."
    if abs(gain) < NOTABLE_GAIN:
        return Finding(question, "No better", detail, "fair")
    if gain < 0:
        return Finding(question, "Worse", detail, "bad")
    return Finding(question, "Better", detail, "good")


def _range(rows: pd.DataFrame, level: str) -> Finding:
    held, promised = float(inside(rows, level).mean()), float(level) / 100
    question = f"The {level}% range"
    detail = f"{percent(held)} of {count(len(rows), 'actual value')} fell inside it."
    if len(rows) < FEW_VALUES and held > promised - 2 * np.sqrt(promised * (1 - promised) / len(rows)):
        return Finding(question, "Too few values to tell", detail, "fair")
    if round(promised - held, 9) > COVERAGE_SLACK:
        return Finding(question, "Did not hold", f"Only {detail} Allow for wider swings.", "bad")
    wide = " It is wider than it needs to be." if held > promised + COVERAGE_SLACK else ""
    return Finding(question, "Held", detail + wide, "good")


def _bias(rows: pd.DataFrame) -> Finding:
    share, question = bias(rows["actual"], rows["mean"]), "High or low"
    if np.isnan(share):
        return Finding(question, "Cannot tell", "Every actual value in the backtest was zero.")
    detail = f"Forecasts came {percent(abs(share))} {'above' if share > 0 else 'below'} the actual total."
    if abs(share) < 0.0005:
        detail = "Forecasts came within 0.1% of the actual total."
    if abs(share) < SMALL_BIAS:
        return Finding(question, "On target", detail, "good")
    tone: Tone = "fair" if abs(share) < LARGE_BIAS else "bad"
    return Finding(question, "Runs high" if share > 0 else "Runs low", detail, tone)
