"""The sections behind the first screen: where periods land, what drives the forecast, its tables, and its accuracy."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from tsrnn._evaluation.estimators import last_step
from tsrnn._evaluation.rolling import HeldOut
from tsrnn._evaluation.rows import levels_of
from tsrnn._evaluation.scores import are_means, bias_of_means, score_rows, suited_errors
from tsrnn._report.blocks import Block, Chart, Charts, Download, Text, TextTable
from tsrnn._report.outlook import Outlook
from tsrnn._report.review import Review
from tsrnn._report.summary import about_totals, bounds_of_all, judgement
from tsrnn._wording import (
    NO_VALUE,
    chance,
    numbers,
    percent,
    period_label,
    period_names,
    series_names,
    step_name,
    time_labels,
)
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
_MAX_TOTALS = 36
_MAX_PARTS = 10
_PARTS = {
    "baseline": "Baseline: the smoothed level, trend and season",
    "history": "History: what the network reads in recent values",
    "calendar": "Calendar: the place in the week, month and year",
    "time of year": "Time of year",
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


def landing(review: Review, outlook: Outlook) -> list[Block]:
    if review.landing is None or (outlook.how != "sum" and not review.asked):
        return []
    totals = review.of_target(review.landing, outlook)
    shown = totals.head(_MAX_TOTALS)
    columns = {str(name): [*map(str, shown[name])] for name in shown.columns[: shown.columns.get_loc("start")]}
    columns["Dates" if "period" in columns else "Period"] = period_names(outlook.clock, shown)
    n_labels, written = len(columns), _in_one_format(shown.loc[:, "actual":].drop(columns="p_exceed", errors="ignore"))
    if shown["actual"].any():
        columns["So far"] = list(written["actual"].where(shown["actual"] != 0, NO_VALUE))
    columns |= {"Expected": list(written["mean"]), **_ranges(written, 1)}
    if "p_exceed" in shown:
        columns["Chance of budget"] = [*map(chance, shown["p_exceed"])]
    intro = "Each period is forecast to its end." + " One under way includes what is booked." * ("So far" in columns)
    intro = " ".join([intro, *about_totals(review)])
    note = [Text(f"The first {len(shown)} of {len(totals):,} totals.", "note")] if len(shown) < len(totals) else []
    return [Text(intro), TextTable(dict(columns), tuple(range(n_labels))), *note]


def _in_one_format(values: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(np.reshape(numbers(values.to_numpy().ravel()), values.shape), values.index, values.columns)


def _ranges(written: pd.DataFrame, most: int | None = None) -> dict[str, list[str]]:
    levels = levels_of(written)[:most]
    return {f"{level}% range": list(written[f"lower_{level}"] + " to " + written[f"upper_{level}"]) for level in levels}


def explanation(review: Review, outlook: Outlook) -> list[Block]:
    if (rows := review.explained) is None:
        return []
    on_time = outlook.series[outlook.panel.ends[outlook.series] == outlook.span[0]]
    parts = summed_parts(outlook.clock, rows, on_time)
    display = ExplanationDisplay(parts if outlook.how == "sum" else parts / len(on_time))
    effects = largest_effects(display.parts, _MAX_PARTS)
    totals = pd.concat([display.parts["baseline"], effects, display.parts["forecast"]], axis=1).agg(outlook.how)
    written = numbers(totals)
    signed = [f"+{text}" if text[0] != "-" and 0 < at < len(written) - 1 else text for at, text in enumerate(written)]
    intro = "Each part is the change in the forecast as one more influence is switched on. It is not proof of a cause."
    if len(on_time) < len(outlook.series):
        intro += f" Only the {len(on_time):,} series with the newest data are counted."
    elif numbers([totals["forecast"]]) != numbers([outlook.total]):
        intro += f" The parts add up to the forecast column, and the expected {outlook.noun} is of the mean column."
    names = [_PARTS.get(name, str(name)) for name in totals.index]
    table = TextTable({"Part": names, f"{outlook.noun.capitalize()} over the period": signed})
    return [Text(intro), *([Charts([Chart("", "", display.plot)])] if len(effects.columns) else []), table]


def download(review: Review) -> list[Block]:
    rows = pd.concat([outlook.rows for outlook in review.outlooks]).sort_values(["series", "position"])
    frame = review.panel.keys.iloc[rows["series"]].reset_index(drop=True)
    frame[review.actuals.time_column] = review.actuals.clock.labels(rows["position"].to_numpy())
    values = rows.drop(columns=["series", "position"]).reset_index(drop=True)
    return [Download(pd.concat([frame, values], axis=1), list(values.columns))]


def forecast_tables(review: Review, outlook: Outlook) -> list[Block]:
    blocks = _one_series(outlook) if len(outlook.series) == 1 else _totals_by_step(review, outlook)
    if review.horizon > _MAX_STEPS:
        blocks.append(Text(f"The first {_MAX_STEPS} of {review.horizon:,} steps are shown.", "note"))
    return blocks if len(outlook.series) == 1 else [*_largest(outlook), *blocks]


def _one_series(outlook: Outlook) -> list[Block]:
    rows = outlook.rows.head(_MAX_STEPS).set_index("position").drop(columns="series")
    written = _in_one_format(rows)
    columns = {**_when(outlook, rows.index), "Forecast": list(written["forecast"]), "Mean": list(written["mean"])}
    advice = [Text("To add steps up, use the mean. The ends of ranges do not add up.")] if outlook.how == "sum" else []
    return [*advice, TextTable({**columns, **_ranges(written)})]


def _totals_by_step(review: Review, outlook: Outlook) -> list[Block]:
    totals = outlook.rows.groupby("position")[["mean"]].agg(outlook.how)
    if review.has_paths:
        totals = totals.join(bounds_of_all(review, outlook, review.by_step, len(outlook.series)).set_axis(totals.index))
    if len(outlook.compared) == len(outlook.rows):
        totals["last_year"] = outlook.compared.groupby("position")["last_year"].agg(outlook.how)
    written = _in_one_format(totals.head(_MAX_STEPS))
    columns = {**_when(outlook, written.index), "Expected": list(written["mean"]), **_ranges(written, 1)}
    if "last_year" in written:
        columns["Last year"] = list(written["last_year"])
    title = f"The {outlook.noun} of all series, by {step_name(outlook.panel.calendar)}"
    return [Text(title, "heading"), TextTable(dict(columns))]


def _largest(outlook: Outlook) -> list[Block]:
    shown = outlook.by_series.head(_MAX_SERIES)
    columns = {"Series": series_names(outlook.panel, shown.index), "Expected": numbers(shown["expected"])}
    if shown["last_year"].notna().any():
        columns["Last year"] = numbers(shown["last_year"])
        columns["Change"] = [percent(change, signed=True, decimals=1) for change in shown["change"]]
    title = f"The {len(shown)} largest series" if len(shown) < len(outlook.series) else "Each series"
    return [Text(f"{title}: {outlook.noun} over the whole period", "heading"), TextTable(dict(columns))]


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
    return [*blocks, _scores(tested.rows), _folds(outlook, tested.rows), _charts(review, outlook, tested)]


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
    if not are_means(rows):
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


def _folds(outlook: Outlook, rows: pd.DataFrame) -> TextTable:
    by_fold = rows.groupby("fold")
    spans = by_fold["position"].agg(["min", "max"])
    totals = by_fold[["forecast", "actual"]].agg(outlook.how)
    errors, measure = suited_errors(rows, "fold"), "RMSE" if are_means(rows) else "MAE"
    return TextTable(
        {
            "Period tested": [period_label(outlook.clock, *span) for span in spans.to_numpy()],
            f"Forecast {outlook.noun}": numbers(totals["forecast"]),
            f"Actual {outlook.noun}": numbers(totals["actual"]),
            f"Model {measure}": numbers(errors["forecast"]),
            f"Naive {measure}": numbers(errors["rival"]),
        }
    )
