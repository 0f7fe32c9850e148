"""One fit and its forecasts, for each kind of estimator, as rows of series, position, cutoff and values."""

from dataclasses import dataclass
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from tsrnn._data.keys import find_keys
from tsrnn._data.panel import TARGET
from tsrnn._data.roles import KEEP_COLUMNS
from tsrnn._data.tables import read_input, to_pandas
from tsrnn._errors import DataError
from tsrnn._evaluation.scores import levels_of
from tsrnn._evaluation.source import Data, Source, innermost, last_step, take


@dataclass(frozen=True, eq=False)
class Folds:
    source: Source
    data: Data
    horizon: int
    levels: tuple[float, ...]
    window: float  # infinite where the history expands

    def run(self, estimator: Any, cutoffs: np.ndarray) -> pd.DataFrame:
        """Fit a copy of `estimator` at the first cutoff, and forecast from all of them."""
        start = cutoffs[0] - self.window
        model = self._fit(clone(estimator, safe=False), start, cutoffs[0])
        last, calendar = last_step(model), self.source.panel.calendar
        if is_batched(last) and last.freq_ not in (None, calendar.freq):  # as when a shop later opens at weekends
            estimator = clone(estimator)
            innermost(estimator).set_params(freq=calendar.freq)
            model = self._fit(estimator, start, cutoffs[0])
        if is_batched(last) and last.panel_.calendar.dated == calendar.dated:
            return self._batched(model, start, cutoffs)
        if len(cutoffs) > 1 and hasattr(innermost(model), "forecast"):
            raise DataError("refit=False needs the dates to reach the model.", KEEP_COLUMNS)
        ask = self._forecast if hasattr(model, "forecast") else self._predict
        return pd.concat([ask(model, cutoff) for cutoff in cutoffs], ignore_index=True)

    def _fit(self, model: Any, start: float, cutoff: int) -> Any:
        X, y = self.data.take(self.data.between(start, cutoff))
        try:
            model.fit(X) if y is None else model.fit(X, y)
        except DataError as error:
            raise error.within(f"In the backtest's fold up to {self.source.clock.show(cutoff)}") from error
        return getattr(model, "best_estimator_", model)

    def _batched(self, model: Any, start: float, cutoffs: np.ndarray) -> pd.DataFrame:
        data, steps = self.data, transformers(model)
        if not steps or (not data.unknown_ahead and all(map(_is_row_wise, steps))):
            X, y = data.take(data.between(start, np.inf)) if np.isfinite(start) else (data.X, data.y)
            return self._forecast_at(model, self._transform_history(model, X), y, cutoffs, start)
        frames = []
        for cutoff in cutoffs:  # a transformer may look ahead, so it gets the two sides of each cutoff apart
            before, after = data.between(start, cutoff), data.between(cutoff, np.inf)
            history = self._transform_history(model, take(data.X, before))
            X = _stack(history, transform(model, data.ahead(after, cutoff)))
            y = take(data.y, np.r_[before, after])
            frames.append(self._forecast_at(model, X, y, np.array([cutoff]), start))
        return pd.concat(frames, ignore_index=True)

    def _transform_history(self, model: Any, X: Any) -> Any:
        """Forecasts are matched with actual values by id and compared in their units, so neither may change."""
        if not transformers(model):
            return X
        changed, ours, theirs = transform(model, X), self.source.panel.schema, last_step(model).panel_.schema
        pairs = [*zip(ours.id_columns, theirs.id_columns, strict=False)]
        pairs += zip(ours.targets, theirs.targets, strict=False) if self.data.y is None else []
        before, after = read_input(X, flat=True), read_input(changed, flat=True)
        for old, new in pairs:
            if old in before and new in after and not _is_kept(before[old], after[new]):
                raise DataError(
                    f"The Pipeline changes the column {old!r}, so its forecasts cannot be compared with the data. Pass "
                    "ids and the target through unchanged; TransformedTargetRegressor transforms a target."
                )
        return changed

    def _forecast_at(self, model: Any, X: Any, y: Any, cutoffs: np.ndarray, start: float) -> pd.DataFrame:
        last, clock = last_step(model), self.source.clock
        skipped = 0 if self.data.timed else int(max(start + 1, 0))  # undated rows are numbered afresh in each fold
        frame = last._forecast_at(X, y, clock.times(cutoffs - skipped), self.horizon, self.levels)
        rows = locate(frame, last, self.source)
        cutoff = clock.positions(clock.read(frame["cutoff"].iloc[:: self.horizon])).repeat(self.horizon)
        return rows.assign(position=rows["position"] + skipped, cutoff=cutoff + skipped)

    def _forecast(self, model: Any, cutoff: int) -> pd.DataFrame:
        offered: dict[str, Any] = {"level": self.levels}
        if not hasattr(model, "panel_") or model.panel_.schema.known:
            later = self.data.table.frame.iloc[self.data.between(cutoff, cutoff + self.horizon)]
            offered["future"] = later.drop(columns=list(self.data.unknown_ahead))
        parameters = signature(model.forecast).parameters
        takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
        result = model.forecast(self.horizon, **{k: v for k, v in offered.items() if takes_any or k in parameters})
        return read_forecast(result, model, self.source, cutoff).assign(cutoff=cutoff)

    def _predict(self, model: Any, cutoff: int) -> pd.DataFrame:
        data, panel = self.data, self.source.panel
        rows, n_targets = data.between(cutoff, cutoff + self.horizon), len(panel.schema.targets)
        if not len(rows):
            return pd.DataFrame()
        X = data.ahead(rows, cutoff)
        values = {"forecast": np.ravel(model.predict(X))}
        values["mean"] = values["forecast"]
        for level in self.levels if is_batched(innermost(model)) else ():
            for side, quantile in (("lower", 0.5 - level / 200), ("upper", 0.5 + level / 200)):
                values[f"{side}_{level:g}"] = np.ravel(model.predict(X, quantiles=[quantile]))
        each = rows.repeat(n_targets)
        wanted = pd.DataFrame({name: data.table[name].iloc[each].array for name in panel.schema.id_columns}, index=each)
        if n_targets > 1:
            wanted[TARGET] = list(panel.schema.targets) * len(rows)
        keys = {"series": find_keys(wanted, panel.keys), "position": data.positions[each], "cutoff": cutoff}
        return pd.DataFrame(keys | values).drop_duplicates(["series", "position"])


def is_batched(model: Any) -> bool:
    """Whether `_forecast_at` speaks for the model. It does not where a subclass has changed `forecast`."""
    owner = next((cls for cls in type(model).__mro__ if {"forecast", "_forecast_at"} & set(vars(cls))), object)
    return "_forecast_at" in vars(owner)


def can_reuse(estimator: Any) -> bool:
    """Whether one fit can serve later cutoffs: the model takes in newer history, or has no use for any."""
    inner = innermost(estimator)
    if hasattr(estimator, "refit") and hasattr(estimator, "estimator"):  # a search
        return can_reuse(estimator.estimator)
    return (is_batched(inner) and last_step(estimator) is inner) or not hasattr(inner, "forecast")


def transformers(model: Any) -> list[Any]:
    model = getattr(model, "best_estimator_", model)
    if not isinstance(model, Pipeline):
        return []
    return [*(step for _, step in model.steps[:-1] if hasattr(step, "transform")), *transformers(model[-1])]


def transform(model: Any, X: Any) -> Any:
    for step in transformers(model):
        X = step.transform(X)
    return X


def read_forecast(result: Any, model: Any, source: Source, cutoff: int) -> pd.DataFrame:
    """Locate what `forecast` returned. For one series, another library's may be bare values."""
    result = to_pandas(result)
    if hasattr(model, "panel_"):
        return locate(result, model, source)
    if not isinstance(result, pd.DataFrame):
        result = pd.DataFrame({"forecast": np.ravel(result)})
    needed = [*source.panel.keys.columns, "forecast"]
    if len(source.panel.starts) == 1 and source.time_column not in result.columns:
        result = result.copy()
        result[source.time_column] = source.clock.times(cutoff + 1 + np.arange(len(result)))
    if not {*needed, source.time_column} <= set(result.columns):
        raise DataError(f"forecast() must return the columns {[source.time_column, *needed]}, not {list(result)}.")
    return locate(result, model, source)


def locate(frame: pd.DataFrame, model: Any, source: Source) -> pd.DataFrame:
    """The values of a forecast frame, with its keys and times as series and grid positions."""
    if hasattr(model, "panel_"):  # a ColumnTransformer may have renamed the columns
        ours, theirs = source.panel.schema, model.panel_.schema
        if model.panel_.calendar.dated != source.panel.calendar.dated:
            raise DataError("The dates do not reach the model.", KEEP_COLUMNS)
        names = dict(zip(theirs.id_columns, ours.id_columns, strict=True)) | {model.time_col_: source.time_column}
        frame = frame.rename(columns=names)
        if len(ours.targets) > 1 and ours.targets != theirs.targets:
            frame["target"] = frame["target"].map(dict(zip(theirs.targets, ours.targets, strict=True)))
    bounds = [f"{side}_{level}" for level in levels_of(frame) for side in ("lower", "upper")]
    values = frame.assign(mean=frame.get("mean", frame["forecast"]))[["forecast", "mean", *bounds]]
    codes, times = pd.factorize(source.clock.read(frame[source.time_column]))
    distinct = source.clock.positions(times)
    if (source.clock.times(distinct) != times).any():
        raise DataError("A fold's periods begin on other days than the data's. Use a window of whole periods of freq.")
    positions = distinct[codes]
    return values.astype(float).reset_index(drop=True).assign(series=source.find_series(frame), position=positions)


def _is_row_wise(step: Any) -> bool:
    """scikit-learn's own transformers treat each row alone once fitted, unless they run the user's function."""
    parts = [step, *step.get_params().values()] if hasattr(step, "get_params") else [step]
    return all(
        type(part).__module__.startswith("sklearn.") and getattr(part, "func", None) is None
        for part in parts
        if hasattr(part, "fit")
    )


def _is_kept(old: pd.Series, new: pd.Series) -> bool:
    seen = old.notna().to_numpy()
    return len(old) == len(new) and bool((old.to_numpy()[seen] == new.to_numpy()[seen]).all())


def _stack(upper: Any, lower: Any) -> Any:
    parts = [part.toarray() if hasattr(part, "toarray") else to_pandas(part) for part in (upper, lower)]
    if isinstance(parts[0], pd.Index):
        return parts[0].append(parts[1])
    return pd.concat(parts) if hasattr(parts[0], "iloc") else np.concatenate(parts)
