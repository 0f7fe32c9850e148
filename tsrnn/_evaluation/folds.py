"""One fit and its forecasts, for each kind of estimator, as forecast rows with their cutoff."""

from dataclasses import dataclass
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from tsrnn._data.frames import LEVELS, interval_bounds
from tsrnn._data.keys import find_keys
from tsrnn._data.panel import TARGET
from tsrnn._data.roles import KEEP_COLUMNS
from tsrnn._data.tables import read_input, to_pandas
from tsrnn._errors import DataError
from tsrnn._evaluation.dataset import Actuals, Dataset, take
from tsrnn._evaluation.estimators import (
    answers_of,
    fitted_panel,
    gives_arrays,
    gives_means,
    innermost,
    last_step,
    transform,
    transformers,
)
from tsrnn._evaluation.rows import array_rows, frame_rows


@dataclass(frozen=True, eq=False)
class Folds:
    """What the folds of one backtest have in common."""

    actuals: Actuals
    data: Dataset
    horizon: int
    levels: tuple[float, ...] = LEVELS
    window: float = np.inf  # the steps to train on; infinite where the history expands

    def run(self, estimator: Any, cutoffs: np.ndarray) -> pd.DataFrame:
        """Fit a copy of `estimator` at the first cutoff, and forecast from all of them."""
        start = cutoffs[0] - self.window
        calendar = self.actuals.panel.calendar
        model = self._fit(clone(estimator, safe=False), start, cutoffs[0])
        if gives_arrays(last_step(model)):
            seen = answers_of(model).history.panel.calendar
            if seen.freq not in (None, calendar.freq):  # as when a shop later opens at weekends
                estimator = clone(estimator)
                innermost(estimator).set_params(freq=calendar.freq)
                model = self._fit(estimator, start, cutoffs[0])
            if seen.dated == calendar.dated:
                return self._batched(model, start, cutoffs).assign(is_mean=gives_means(model))
        if len(cutoffs) > 1 and hasattr(innermost(model), "forecast"):
            raise DataError("refit=False needs the dates to reach the model.", KEEP_COLUMNS)
        ask = self._forecast if hasattr(model, "forecast") else self._predict
        return pd.concat([ask(model, cutoff) for cutoff in cutoffs], ignore_index=True).assign(
            is_mean=gives_means(model)
        )

    def _fit(self, model: Any, start: float, cutoff: int) -> Any:
        X, y = self.data.take(self.data.between(start, cutoff))
        try:
            model.fit(X) if y is None else model.fit(X, y)
        except DataError as error:
            raise error.within(f"In the backtest's fold up to {self.actuals.clock.show(cutoff)}") from error
        return getattr(model, "best_estimator_", model)

    def _batched(self, model: Any, start: float, cutoffs: np.ndarray) -> pd.DataFrame:
        """Forecast from all cutoffs in one call, unless a transformer could carry later values back."""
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
        changed = transform(model, X)
        ours, theirs = self.actuals.panel.schema, answers_of(model).history.panel.schema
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
        """The model's arrays from each cutoff, with X and y as its history."""
        skipped = 0 if self.data.timed else int(max(start + 1, 0))  # undated rows are numbered afresh in each fold
        answers = answers_of(model, (X, y))
        arrays = answers.forecast_arrays_at(self.actuals.clock.times(cutoffs - skipped), self.horizon, self.levels)
        rows = array_rows(arrays, answers.history, self.actuals)
        return rows.assign(position=rows["position"] + skipped, cutoff=rows["cutoff"] + skipped)

    def _forecast(self, model: Any, cutoff: int) -> pd.DataFrame:
        """Through the model's own `forecast`, which gets `level` and `future` if it takes them."""
        offered: dict[str, Any] = {"level": self.levels}
        if (fitted := fitted_panel(model)) is None or fitted.schema.known:
            later = self.data.table.frame.iloc[self.data.between(cutoff, cutoff + self.horizon)]
            offered["future"] = later.drop(columns=list(self.data.unknown_ahead))
        parameters = signature(model.forecast).parameters
        takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
        result = model.forecast(self.horizon, **{k: v for k, v in offered.items() if takes_any or k in parameters})
        return frame_rows(result, model, self.actuals, cutoff).assign(cutoff=cutoff)

    def _predict(self, model: Any, cutoff: int) -> pd.DataFrame:
        """Through `predict` on the held-out rows."""
        data, panel = self.data, self.actuals.panel
        rows = data.between(cutoff, cutoff + self.horizon)
        n_targets = len(panel.schema.targets)
        if not len(rows):
            return pd.DataFrame()
        X = data.ahead(rows, cutoff)
        values = {"forecast": np.ravel(model.predict(X))}
        values["mean"] = values["forecast"]
        for name, quantile in interval_bounds(self.levels if gives_arrays(innermost(model)) else None).items():
            values[name] = np.ravel(model.predict(X, quantiles=[quantile]))
        each = rows.repeat(n_targets)
        wanted = pd.DataFrame({name: data.table[name].iloc[each].array for name in panel.schema.id_columns}, index=each)
        if n_targets > 1:
            wanted[TARGET] = list(panel.schema.targets) * len(rows)
        keys = {"series": find_keys(wanted, panel.keys), "position": data.positions[each], "cutoff": cutoff}
        return pd.DataFrame(keys | values).drop_duplicates(["series", "position"])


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
