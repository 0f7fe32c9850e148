"""The forecast itself: its parts, its table and its download."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from tsrnn._evaluation.estimators import (
    PanelForecaster,
)
from tsrnn._evaluation.rows import explained_rows, levels_of
from tsrnn._report.blocks import Block, Chart, Charts, Download, Text, TextTable
from tsrnn._report.outlook import Outlook
from tsrnn._report.review import Review
from tsrnn._wording import numbers, percent, series_names, step_name, time_labels
from tsrnn.plotting import ExplanationDisplay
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


def explanations(review: Review) -> Callable[[Review, Outlook], list[Block]]:
    """Explain all targets in one call, and return what describes each."""
    can_explain = isinstance(review.forecaster, PanelForecaster)
    rows = explained_rows(review.forecaster, review.actuals, review.forecaster_future) if can_explain else None
    return lambda _, outlook: [] if rows is None else _explanation(outlook, rows)


def _explanation(outlook: Outlook, rows: pd.DataFrame) -> list[Block]:
    panel = outlook.panel
    on_time = outlook.series[panel.ends[outlook.series] == outlook.span[0]]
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


def tables(review: Review, outlook: Outlook) -> list[Block]:
    blocks = _one_series(outlook) if len(outlook.series) == 1 else _totals(outlook)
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


def _totals(outlook: Outlook) -> list[Block]:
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
