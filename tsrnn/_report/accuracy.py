"""The backtest in detail."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from tsrnn._evaluation.result import Backtest
from tsrnn._evaluation.scores import levels_of, score_forecast, score_points
from tsrnn._evaluation.source import last_step
from tsrnn._report.blocks import Block, Chart, Charts, Table, Text
from tsrnn._report.evidence import Review
from tsrnn._report.outlook import Outlook
from tsrnn._report.summary import judgement
from tsrnn._wording import NO_VALUE, numbers, percent, period_label
from tsrnn.metrics import bias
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
    result, rows = review.folds.result, review.folds.rows_of(outlook.series)
    if result is None or rows is None:
        return [Text(judgement(review, outlook)[0].detail)]
    ours = replace(result, _rows=rows)
    target = {"target": review.panel.keys["target"].iloc[outlook.series[0]]} if len(review.outlooks) > 1 else None
    charts = [
        Chart(title, caption, partial(_draw, display, ours, target))
        for display, title, caption in _CHARTS
        if levels_of(rows) or display is not CalibrationDisplay
    ]
    intro = (
        f"Every figure here is out of sample. The model was trained afresh for each of {ours._extent()}, on only the "
        f"data before it. The naive guess is {ours._naive_name()}."
    )
    blocks: list[Block] = [Text(intro), _scores(rows), _folds(review, rows)]
    fitted = getattr(last_step(review.model), "panel_", None)
    if fitted is not None and fitted.schema.known:
        caveat = "The backtest used the real values of the inputs known ahead. If yours are guesses, expect more error."
        blocks.insert(1, Text(caveat, "warning"))
    history = getattr(last_step(review.model), "history_", ())
    if len(history) > 1 and outlook is review.outlooks[0]:
        charts.append(
            Chart(
                "Training",
                "The network's loss as it learned; not a measure of accuracy.",
                TrainingDisplay(history).plot,
            )
        )
    return [*blocks, Charts(charts, 2)]


def _draw(display: Any, result: Backtest, series: Any, ax: Axes) -> None:
    display.from_backtest(result, series=series, ax=ax)


def _scores(rows: pd.DataFrame) -> Table:
    together = np.zeros(len(rows), dtype=int)
    ours, naive = score_forecast(rows, together).iloc[0], score_points(rows, "seasonal_naive", together).iloc[0]
    lines = [(label, *_written(name, [ours[name], naive[name]])) for name, label in _MEASURES.items()]
    of_means = [bias(rows["actual"], rows["mean"]), naive["bias"]]
    lines.append(("Bias of the means, which totals add up", *_written("bias", of_means)))
    for level in levels_of(rows):
        lines.append(
            (f"Actual values inside the {level}% range", percent(ours[f"coverage_{level}"], decimals=1), NO_VALUE)
        )
    return Table(dict(zip(("Measure", "Model", "Naive guess"), zip(*lines, strict=True), strict=True)))


def _written(measure: str, values: list[float]) -> list[str]:
    if measure in ("mae", "rmse"):
        return numbers(values)
    if measure == "mase":
        return [f"{value:,.2f}" if np.isfinite(value) else NO_VALUE for value in values]
    return [percent(value, signed=measure == "bias", decimals=1) for value in values]


def _folds(review: Review, rows: pd.DataFrame) -> Table:
    folds, by_fold = rows["fold"].to_numpy(), rows.groupby("fold")
    spans, totals = by_fold["position"].agg(["min", "max"]), by_fold[["mean", "actual"]].sum()
    return Table(
        {
            "Period tested": [period_label(review.source.clock, *span) for span in spans.to_numpy()],
            "Expected total": numbers(totals["mean"]),
            "Actual total": numbers(totals["actual"]),
            "Model MAE": numbers(score_points(rows, "forecast", folds)["mae"]),
            "Naive MAE": numbers(score_points(rows, "seasonal_naive", folds)["mae"]),
        }
    )
