"""What the command says of new rows and plans before it relies on them."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tsrnn._cli.outputs import preview
from tsrnn._data.future import with_future
from tsrnn._data.keys import find_keys
from tsrnn._data.panel import TARGET, Panel, ranges
from tsrnn._evaluation.dataset import Actuals, fitted_actuals
from tsrnn._evaluation.rows import frame_rows, rows_of
from tsrnn._evaluation.scores import POINT_MEASURES, inside, values_at
from tsrnn._evaluation.verdict import Finding
from tsrnn._forecast.estimator import RNNForecaster
from tsrnn._report.outlook import Outlook
from tsrnn._wording import count, number, numbers, percent, period_label

OTHER_UNITS = 30  # times the usual size: more than a sale or a season brings, and less than minutes for hours
_USUAL_ROWS = 64  # the latest of a series, which show its usual size


@dataclass(frozen=True, eq=False)
class Check:
    """The last forecast beside the values that are new to the model."""

    before: Actuals  # the history without them
    rows: pd.DataFrame  # forecast rows with `actual`
    alerts: pd.DataFrame  # as `monitor` gives them, the largest error first
    warnings: list[str]  # of other units

    def alert_lines(self) -> list[str]:
        if self.alerts.empty:
            return ["No alerts." if len(self.rows) else "None of the rows is new, so there is no forecast to check."]
        shown = self.alerts.filter(regex=r"^(?!mean$|(lower|upper)_80$)")
        return [
            f"{count(len(shown), 'alert')}, where a new value is far from its forecast.",
            preview(shown, "--out FILE.xlsx"),
        ]

    def finding(self, outlook: Outlook) -> list[Finding]:
        names = self.before.panel.keys.get(TARGET, pd.Series(outlook.name, self.before.panel.keys.index))
        if (rows := rows_of(self.rows, np.flatnonzero(names.astype(str) == outlook.name))).empty:
            return []
        actual, forecast = numbers(rows[["actual", "forecast"]].agg(outlook.how))
        miss = POINT_MEASURES["wape"](rows["actual"].to_numpy(), rows["forecast"].to_numpy(), np.mean)
        period = period_label(self.before.clock, *rows["position"].agg(["min", "max"]))
        detail = f"For {period}, {percent(inside(rows, '80').mean())} of {count(len(rows), 'new value')} fell inside "
        detail += "the 80% range." if np.isnan(miss) else f"the 80% range, and the average miss was {percent(miss)}."
        answer = f"{outlook.noun.capitalize()} of {forecast}, where the actual was {actual}"
        return [Finding(f"Last forecast of {outlook.name}", answer, detail)]


def checked_update(model: RNNForecaster, new_rows: pd.DataFrame, overlap: str) -> Check:
    """Add the rows to the model's history."""
    frame, before = model._answers().monitor(new_rows, None, overlap), fitted_actuals(model)
    frame = frame[frame["forecast"].notna()].reset_index(drop=True)
    rows = frame_rows(frame, model, before, 0).assign(actual=frame["actual"])
    is_new = rows["actual"] != values_at(before.panel, rows["series"].to_numpy(), rows["position"].to_numpy())
    alerts = frame[is_new & frame["alert"]].drop(columns="alert").sort_values("error", key=abs, ascending=False)
    model.update(new_rows, overlap=overlap)
    return Check(before, rows[is_new], alerts, _rows_in_other_units(before.panel, model.panel_))


def _rows_in_other_units(old: Panel, new: Panel) -> list[str]:
    """A warning for each target and covariate whose values since the `old` history are of another size."""
    moved, origins = find_keys(old.keys, new.keys), new.lengths.copy()
    origins[moved[moved >= 0]] = (old.ends - new.starts[moved])[moved >= 0]
    targets = new.keys[TARGET].to_numpy().repeat(new.lengths) if len(new.schema.targets) > 1 else None
    columns = {
        name: new.values if targets is None else np.where(targets == name, new.values, np.nan)
        for name in new.schema.targets
    }
    columns |= _numeric(new, "known") | _numeric(new, "past")
    return list(_warnings("the new rows", new, origins, columns))


def plan_in_other_units(model: RNNForecaster, future: pd.DataFrame | None, horizon: int) -> list[str]:
    """The same for the covariates of the steps to forecast."""
    answers = model._answers()
    if not answers.history.layout.columns.known:
        return []
    panel, origins = with_future(answers.history, future, horizon, answers.model.memory, horizon)
    return list(_warnings("the plan", panel, origins, _numeric(panel, "known")))


def compared_in_other_units(compared: pd.DataFrame, actual: pd.Series) -> list[str]:
    """The same for the columns that a backtest compares, by their totals."""
    sizes = {name: (column.abs().sum(), actual[column.notna()].abs().sum()) for name, column in compared.items()}
    factors = {name: ours / usual for name, (ours, usual) in sizes.items() if ours and usual}
    return [warning for name, factor in factors.items() for warning in _other_units(name, "the backtest", factor)]


def _other_units(name: Hashable, where: str, factor: float) -> list[str]:
    """A warning, if values that are `factor` times their usual size must be in other units."""
    if not abs(np.log(factor)) > np.log(OTHER_UNITS):
        return []
    size = number(float(f"{max(factor, 1 / factor):.1g}"))
    ratio = f"{size} times" if factor > 1 else f"1/{size} of"
    return [f"{name!r} in {where} is about {ratio} its usual size. Is it in other units, such as cents for dollars?"]


def _numeric(panel: Panel, kind: str) -> dict[Hashable, np.ndarray]:
    described = zip(getattr(panel.schema, kind), getattr(panel, kind).T, strict=True)
    return {covariate.name: column for covariate, column in described if covariate.categories is None}


def _warnings(where: str, panel: Panel, origins: np.ndarray, columns: dict[Hashable, np.ndarray]) -> Iterator[str]:
    """Most series must also leave the range of their own past, which a season's peak does not. Zeros have no size."""
    series, steps = np.repeat(np.arange(len(origins)), panel.lengths), ranges(-origins, panel.lengths)
    for name, column in columns.items():
        sizes = pd.Series(np.log(np.abs(np.where(column == 0, np.nan, column))))
        now = sizes.where(steps >= 0).groupby(series).median()
        usual = sizes.where((steps < 0) & (steps >= -_USUAL_ROWS)).groupby(series).median()
        past = sizes.where(steps < 0).groupby(series).agg(["min", "max"])
        change = (now - usual).dropna()
        if 2 * ((now < past["min"]) | (now > past["max"])).sum() > len(change) > 0:
            yield from _other_units(name, where, np.exp(change.median()))
