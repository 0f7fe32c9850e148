"""The sections behind the first screen: what drives the forecast, its tables, and its accuracy."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from tsrnn._evaluation.estimators import last_step
from tsrnn._evaluation.rolling import HeldOut
from tsrnn._evaluation.rows import levels_of
from tsrnn._evaluation.scores import absolute_errors, bias_of_means, score_rows
from tsrnn._report.blocks import Block, Chart, Charts, Download, Text, TextTable
from tsrnn._report.review import Outlook, Review
from tsrnn._report.summary import judgement
from tsrnn._wording import NO_VALUE, numbers, percent, period_label, series_names, step_name, time_labels
from tsrnn.plotting import (
    AutocorrelationDisplay,
    CalibrationDisplay,
    ExplanationDisplay,
    LeadTimeDisplay,
    ResidualDisplay,
    ScatterDisplay,
    TrainingDisplay,
)
from tsrnn.plotting._inspection import largest_effects, summed_parts

_MAX_STEPS = 62  # two months of days; the download has the rest
_MAX_SERIES = 10
_MAX_PARTS = 10
_PARTS = {
    "baseline": "Baseline: the smoothed level, trend and season",
    "history": "History: what the network reads in recent values",
    "calendar": "Calendar: the place in the week, month and year",
    "forecast": "Forecast",
}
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


def explanation(review: Review, outlook: Outlook) -> list[Block]:
    if (rows := review.explained) is None:
        return []
    on_time = outlook.series[outlook.panel.ends[outlook.series] == outlook.span[0]]
    display = ExplanationDisplay(summed_parts(outlook.clock, rows, on_time))
    effects = largest_effects(display.parts, _MAX_PARTS)
    totals = pd.concat([display.parts["baseline"], effects, display.parts["forecast"]], axis=1).sum()
    written = numbers(totals)
    signed = [f"+{text}" if text[0] != "-" and 0 < at < len(written) - 1 else text for at, text in enumerate(written)]
    intro = "Each part is the change in the forecast as one more influence is switched on. It is not proof of a cause."
    if len(on_time) < len(outlook.series):
        intro += f" Only the {len(on_time):,} series with the newest data are counted."
    elif numbers([totals["forecast"]]) != numbers([outlook.total]):
        intro += " The parts add up to the point forecasts, so their sum differs from the expected total of the means."
    table = TextTable({"Part": [_PARTS.get(name, str(name)) for name in totals.index], "Over the period": signed})
    return [Text(intro), *([Charts([Chart("", "", display.plot)])] if len(effects.columns) else []), table]


def download(review: Review) -> list[Block]:
    rows = pd.concat([outlook.rows for outlook in review.outlooks]).sort_values(["series", "position"])
    frame = review.panel.keys.iloc[rows["series"]].reset_index(drop=True)
    frame[review.actuals.time_column] = review.actuals.clock.labels(rows["position"].to_numpy())
    values = rows.drop(columns=["series", "position"]).reset_index(drop=True)
    return [Download(pd.concat([frame, values], axis=1), list(values.columns))]


def forecast_tables(review: Review, outlook: Outlook) -> list[Block]:
    blocks = _one_series(outlook) if len(outlook.series) == 1 else _totals_by_step(outlook)
    if review.horizon > _MAX_STEPS:
        blocks.append(Text(f"The first {_MAX_STEPS} of {review.horizon:,} steps are shown.", "note"))
    return blocks if len(outlook.series) == 1 else [*_largest(outlook), *blocks]


def _one_series(outlook: Outlook) -> list[Block]:
    rows = outlook.rows.head(_MAX_STEPS).set_index("position").drop(columns="series")
    written = pd.DataFrame(np.reshape(numbers(rows.to_numpy().ravel()), rows.shape), columns=rows.columns)
    columns = {**_when(outlook, rows.index), "Forecast": list(written["forecast"]), "Mean": list(written["mean"])}
    for level in levels_of(rows):
        columns[f"{level}% range"] = list(written[f"lower_{level}"] + " to " + written[f"upper_{level}"])
    return [
        Text("To add steps up, use the mean. Forecasts and the ends of ranges do not add up."),
        TextTable(dict(columns)),
    ]


def _totals_by_step(outlook: Outlook) -> list[Block]:
    totals = outlook.rows.groupby("position")["mean"].sum().head(_MAX_STEPS)
    columns = {**_when(outlook, totals.index), "Expected": numbers(totals)}
    if len(outlook.compared) == len(outlook.rows):
        columns["Last year"] = numbers(outlook.compared.groupby("position")["last_year"].sum().head(_MAX_STEPS))
    return [Text(f"All series, by {step_name(outlook.panel.calendar)}", "heading"), TextTable(dict(columns))]


def _largest(outlook: Outlook) -> list[Block]:
    shown = outlook.by_series.head(_MAX_SERIES)
    columns = {"Series": series_names(outlook.panel, shown.index), "Expected": numbers(shown["expected"])}
    if shown["last_year"].notna().any():
        columns["Last year"] = numbers(shown["last_year"])
        columns["Change"] = [percent(change, signed=True, decimals=1) for change in shown["change"]]
    title = f"The {len(shown)} largest series" if len(shown) < len(outlook.series) else "Each series"
    return [Text(f"{title}, over the whole period", "heading"), TextTable(dict(columns))]


def _when(outlook: Outlook, positions: pd.Index) -> dict[str, list[str]]:
    return {"When": time_labels(outlook.clock, positions, weekday=True)}


def accuracy(review: Review, outlook: Outlook) -> list[Block]:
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
