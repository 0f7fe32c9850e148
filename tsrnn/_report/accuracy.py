"""The backtest in detail."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from tsrnn._evaluation.estimators import (
    last_step,
)
from tsrnn._evaluation.rolling import HeldOut
from tsrnn._evaluation.rows import levels_of
from tsrnn._evaluation.scores import absolute_errors, bias_of_means, score_rows
from tsrnn._report.blocks import Block, Chart, Charts, Text, TextTable
from tsrnn._report.outlook import Outlook
from tsrnn._report.review import Review
from tsrnn._report.summary import judgement
from tsrnn._wording import NO_VALUE, numbers, percent, period_label
from tsrnn.plotting import (
    AutocorrelationDisplay,
    CalibrationDisplay,
    LeadTimeDisplay,
    ResidualDisplay,
    ScatterDisplay,
    TrainingDisplay,
)

_MEASURES = {
    "mae": "Average miss (MAE)",
    "rmse": "Average miss, large ones counting more (RMSE)",
    "wape": "Misses as a share of the actual total (WAPE)",
    "smape": "Average percentage miss (sMAPE)",
    "mase": "Miss against the naive guess's in the history (MASE)",
    "bias": "Bias of the point forecast (plus is too high)",
}
_CHARTS = (
    (ScatterDisplay, "Forecast against actual", "Points above the line were forecast too high."),
    (LeadTimeDisplay, "Error by lead time", "Lower is better."),
    (CalibrationDisplay, "Did the ranges hold?", "The middle part should end at the two marks."),
    (ResidualDisplay, "Misses over time", "A long run on one side means that the level moved."),
    (AutocorrelationDisplay, "Do misses repeat?", "A peak at the length of the season is a missed pattern."),
)


def in_detail(review: Review, outlook: Outlook) -> list[Block]:
    if (tested := review.folds.of(outlook.series)) is None:
        return [Text(judgement(review, outlook)[0].detail)]
    intro = (
        f"Every figure here is out of sample. The model was trained afresh for each of {tested.extent}, on only the "
        f"data before it. The naive guess is {tested.naive_name}."
    )
    blocks: list[Block] = [Text(intro)]
    if review.known:
        caveat = "The backtest used the real values of the inputs known ahead. If yours are guesses, expect more error."
        blocks.append(Text(caveat, "warning"))
    return [*blocks, _scores(tested.rows), _folds(review, tested.rows), _charts(review, outlook, tested)]


def _charts(review: Review, outlook: Outlook, tested: HeldOut) -> Charts:
    target = {"target": review.panel.keys["target"].iloc[outlook.series[0]]} if len(review.outlooks) > 1 else None
    charts = [
        Chart(title, caption, partial(_draw, display, tested, target))
        for display, title, caption in _CHARTS
        if levels_of(tested.rows) or display is not CalibrationDisplay
    ]
    history = getattr(last_step(review.model), "history_", ())
    if len(history) > 1 and outlook is review.outlooks[0]:
        caption = "The network's loss as it learned; not a measure of accuracy."
        charts.append(Chart("Training", caption, TrainingDisplay(history).plot))
    return Charts(charts, 2)


def _draw(display: Any, result: HeldOut, series: Any, ax: Axes) -> None:
    display.from_backtest(result, series=series, ax=ax)


def _scores(rows: pd.DataFrame) -> TextTable:
    ours, naive = score_rows(rows, "forecast").iloc[0], score_rows(rows, "seasonal_naive").iloc[0]
    lines = [(label, *_written(name, [ours[name], naive[name]])) for name, label in _MEASURES.items()]
    of_means = [bias_of_means(rows), naive["bias"]]
    lines.append(("Bias of the means, which totals add up", *_written("bias", of_means)))
    for level in levels_of(rows):
        lines.append(
            (f"Actual values inside the {level}% range", percent(ours[f"coverage_{level}"], decimals=1), NO_VALUE)
        )
    return TextTable(dict(zip(("Measure", "Model", "Naive guess"), zip(*lines, strict=True), strict=True)))


def _written(measure: str, values: list[float]) -> list[str]:
    if measure in ("mae", "rmse"):
        return numbers(values)
    if measure == "mase":
        return [f"{value:,.2f}" if np.isfinite(value) else NO_VALUE for value in values]
    return [percent(value, signed=measure == "bias", decimals=1) for value in values]


def _folds(review: Review, rows: pd.DataFrame) -> TextTable:
    by_fold = rows.groupby("fold")
    spans = by_fold["position"].agg(["min", "max"])
    totals = by_fold[["mean", "actual"]].sum()
    errors = absolute_errors(rows).groupby(rows["fold"]).mean()
    return TextTable(
        {
            "Period tested": [period_label(review.actuals.clock, *span) for span in spans.to_numpy()],
            "Expected total": numbers(totals["mean"]),
            "Actual total": numbers(totals["actual"]),
            "Model MAE": numbers(errors["forecast"]),
            "Naive MAE": numbers(errors["seasonal_naive"]),
        }
    )
