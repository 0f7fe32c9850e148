"""The sheets that follow the forecast in an Excel result: totals, accuracy and notes."""

import numpy as np
import pandas as pd

from tsrnn import __version__
from tsrnn._cli.monitoring import Check
from tsrnn._evaluation.dataset import Actuals
from tsrnn._evaluation.scores import POINT_MEASURES, inside, mean_within, ratio, suited_errors
from tsrnn._evaluation.verdict import Finding
from tsrnn._io.sheets import PERCENT, Sheet, sheet_of
from tsrnn._report.outlook import Projection
from tsrnn._report.review import Review
from tsrnn._wording import period_label, period_names, series_names, target_name

_MEANINGS = {  # of columns, by the pattern of their names
    "mean": "The expected value. Means add up, over time and over series.",
    r"(?:lower|upper)_[\d.]+": "A range that holds the actual value so many times in 100. Ends do not add up.",
    r"q_[\d.]+": "A quantile: the actual value should be at or below it so many times in 100.",
    "unreconciled": "The forecast before it was made to add up.",
    "actual": "What has happened. In a total, it is what is booked so far, and the other columns include it.",
    "p_exceed": "The chance that the total ends above the budget.",
    "Error": "All misses, added up, as a share of the actual total (WAPE). Lower is better.",
    "Gain on a naive guess": "How much less error the model made than the naive guess. Minus is more.",
    "Bias": "How far the forecasts were above the actual total. Minus is too low.",
}


def totals_sheets(projection: Projection) -> dict[str, Sheet]:
    """The totals that were asked for; or else those of all series and of each, for the targets that add up."""
    if projection.asked:
        return {"Totals": sheet_of(projection.landing)}
    if not (summed := [outlook for outlook in projection.outlooks if outlook.how == "sum"]):
        return {}
    totals = projection.whole.assign(period="The whole forecast")
    if (landing := projection.landing) is not None:
        totals = pd.concat([totals, landing.assign(period=period_names(projection.actuals.clock, landing))])
    tables = {"Totals": totals[["period", *totals.columns[:-1]]]}
    if projection.panel.schema.id_columns:
        tables["Totals by series"] = projection.totals().drop(columns="actual")
    if len(summed) < len(projection.outlooks):
        names = [projection.panel.keys["target"].iloc[outlook.series[0]] for outlook in summed]
        tables = {name: table[table["target"].isin(names)] for name, table in tables.items()}
    return {name: sheet_of(table) for name, table in tables.items()}


def accuracy_sheets(projection: Projection, check: Check | None) -> dict[str, Sheet]:
    """That of the last forecast on the new rows, with their alerts; or that of the backtest."""
    if check is not None and len(check.rows):
        alerts = {"Alerts": Sheet(check.alerts)} if len(check.alerts) else {}
        return {"Accuracy": _accuracy(check.before, check.rows)} | alerts
    tested = projection.folds.of(np.flatnonzero(projection.running)) if isinstance(projection, Review) else None
    return {} if tested is None else {"Accuracy": _accuracy(tested.actuals, tested.rows)}


def _accuracy(actuals: Actuals, rows: pd.DataFrame) -> Sheet:
    """Forecast rows against their actual values: over all of them, in each fold, and for each series."""
    panel, tables = actuals.panel, []
    rows = rows.assign(target=pd.factorize(panel.keys.get("target", np.zeros(len(panel.keys))))[0][rows["series"]])
    for keys in (["target"], ["target", "fold"], ["series"]):
        if keys[-1] == "target" or (keys[-1] in rows and rows.groupby("target")[keys[-1]].nunique().max() > 1):
            tables.append(_scores(actuals, rows, keys))
    table = pd.concat(tables)
    if len(panel.schema.targets) == 1:
        table = table.drop(columns="Target")
    if not panel.schema.id_columns:
        table = table.drop(columns="Series")
    return Sheet(table, dict.fromkeys(table.loc[:, "Error":], PERCENT))


def _scores(actuals: Actuals, rows: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    groups, panel = rows.groupby(keys), actuals.panel
    series, spans = groups["series"].first().to_numpy(), groups["position"].agg(["min", "max"])
    periods = {span: period_label(actuals.clock, *span) for span in set(map(tuple, spans.to_numpy()))}
    mean, actual = mean_within(groups.ngroup().to_numpy()), rows["actual"].to_numpy()
    table = {
        "Target": [target_name(panel, one) for one in series],
        "Series": series_names(panel, series) if keys == ["series"] else "All series",
        "Period tested": [periods[tuple(span)] for span in spans.to_numpy()],
        "Average actual": mean(actual),
        "Average forecast": mean(rows["forecast"].to_numpy()),
        "Error": POINT_MEASURES["wape"](actual, rows["forecast"].to_numpy(), mean),
    }
    if "seasonal_naive" in rows:
        errors = suited_errors(rows.assign(group=groups.ngroup()), "group").to_numpy()
        table["Gain on a naive guess"] = 1 - ratio(errors[:, 0], errors[:, 1])
    table["Bias"] = POINT_MEASURES["bias"](actual, rows["forecast"].to_numpy(), mean)
    return pd.DataFrame(table | {"Inside the 80% range": mean(inside(rows, "80").to_numpy())})


def with_notes(sheets: dict[str, Sheet], findings: list[Finding], notes: list[str], point: str) -> dict[str, Sheet]:
    """Add a sheet with the summary, the notes on the data, and what the other sheets' columns mean."""
    lines = [(finding.question, ". ".join(filter(None, [finding.answer, finding.detail]))) for finding in findings]
    lines += [("Note", note) for note in notes]
    names = pd.Index([str(name) for sheet in sheets.values() for name in sheet.table.columns]).unique()
    middle = "The median: the actual value is as likely to be above it as below." if point == "median" else "The mean."
    for pattern, meaning in ({"forecast": middle} | _MEANINGS).items():
        if len(found := names[names.str.fullmatch(pattern)]):
            lines.append((f"Column {', '.join(found[:2])}", meaning))
    lines.append(("Made with", f"tsrnn {__version__}"))
    return sheets | {"Notes": Sheet(pd.DataFrame(lines, columns=["Topic", "Note"]))}
