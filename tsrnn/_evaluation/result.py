"""What a backtest found."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tsrnn._evaluation.scores import score_forecast, score_points
from tsrnn._evaluation.verdict import verdict
from tsrnn._wording import count, naive_name, period_label, step_name, target_groups, target_name

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from tsrnn._data.panel import Panel
    from tsrnn._evaluation.source import Source
    from tsrnn.plotting import BacktestDisplay

_BOOKKEEPING = ["series", "position", "fold", "lead", "scale"]


@dataclass(frozen=True, eq=False, repr=False)
class Backtest:
    """Forecasts of a held-out past, beside what happened. Made by `backtest`.

    Attributes
    ----------
    forecasts : DataFrame
        The forecast frame plus `cutoff` (the last time the model could see), `actual` and `seasonal_naive`.
        It has a row for each forecast that has an actual value to be compared with.
    horizon : int
        The steps forecast from each cutoff.
    season_length : int
        The steps that seasonal naive repeats.
    name : str
        The model's label in `scores`.
    """

    name: str
    horizon: int
    season_length: int
    _source: Source
    _rows: pd.DataFrame  # _BOOKKEEPING and the value columns, sorted by fold, series and lead

    @cached_property
    def forecasts(self) -> Any:
        rows = self._rows
        keys = self._keys([*self._panel.keys.columns, self._source.time_column])
        return self._source.native(pd.concat([keys, rows.drop(columns=_BOOKKEEPING), self._keys(["cutoff"])], axis=1))

    def scores(self, by: Hashable | Sequence[Hashable] | None = None) -> pd.DataFrame:
        """Score the model beside seasonal naive.

        Parameters
        ----------
        by : str or list of str, optional
            "series", "fold", "lead", "cutoff", "target", an id column or the time column. By default all rows
            are pooled.

        Returns
        -------
        DataFrame
            A row for each model, within each group. The columns are mae, rmse, smape, wape, mase, bias and,
            where there are intervals, pinball and a coverage_L for each level.
        """
        keys = self._keys(self._key_names(by))
        groups = np.zeros(len(keys), dtype=np.int64)
        if len(keys.columns):
            groups = keys.groupby(list(keys.columns), observed=True, dropna=False).ngroup().to_numpy()
        ours, naive = score_forecast(self._rows, groups), score_points(self._rows, "seasonal_naive", groups)
        table = pd.concat([ours, naive]).sort_index(kind="stable")
        labels = keys.iloc[np.unique(groups, return_index=True)[1].repeat(2)].reset_index(drop=True)
        models = pd.Series([self.name, "seasonal_naive"] * len(ours), name="model")
        return table.set_index([*(labels[name] for name in labels.columns), models])

    def summary(self) -> str:
        """Say in a few lines whether the model beat seasonal naive, its range held, and it ran high or low."""
        lines = [f"Backtest: {self._extent()}."]
        for series, rows in self._by_target():
            prefix = f"{target_name(self._panel, series[0])}: " if len(self._panel.schema.targets) > 1 else ""
            lines += [f"{prefix}{finding}" for finding in verdict(rows, self._naive_name())]
        return "\n".join(lines)

    def plot(self, ax: Axes | None = None, *, series: Any = None) -> BacktestDisplay:
        """Draw predicted against actual over time; see `tsrnn.plotting.BacktestDisplay`."""
        from tsrnn.plotting import BacktestDisplay

        return BacktestDisplay.from_backtest(self, series=series, ax=ax)

    def __repr__(self) -> str:
        return f"<Backtest of {self.name}: {self._extent()}>"

    @property
    def _panel(self) -> Panel:
        return self._source.panel

    def _rows_of(self, series: np.ndarray) -> pd.DataFrame:
        return self._rows[np.isin(self._rows["series"], series)]

    def _by_target(self) -> Iterator[tuple[np.ndarray, pd.DataFrame]]:
        pairs = ((series, self._rows_of(series)) for series in target_groups(self._panel))
        return ((series, rows) for series, rows in pairs if len(rows))

    def _naive_name(self) -> str:
        return naive_name(self._panel.calendar, self.season_length)

    def _extent(self) -> str:
        calendar, positions = self._panel.calendar, self._rows["position"]
        folds, steps = count(self._rows["fold"].nunique(), "forecast"), count(self.horizon, step_name(calendar))
        return f"{folds} of {steps}, {period_label(self._source.clock, positions.min(), positions.max())}"

    def _key_names(self, by: Hashable | Sequence[Hashable] | None) -> list[Hashable]:
        ids = list(self._panel.keys.columns)
        allowed = [*ids, self._source.time_column, "series", "fold", "lead", "cutoff", "target"]
        names: list[Hashable] = []
        for name in [] if by is None else by if isinstance(by, list | tuple) else [by]:
            if name not in allowed:
                raise ValueError(f"Scores cannot be split by {name!r}. Choose from {list(dict.fromkeys(allowed))}.")
            names += ids if name == "series" and ids and name not in ids else [name]
        return list(dict.fromkeys(names))

    def _keys(self, names: list[Hashable]) -> pd.DataFrame:
        return pd.DataFrame({name: self._key(name) for name in names}, index=self._rows.index)

    def _key(self, name: Hashable) -> Any:
        rows, panel = self._rows, self._panel
        if name in panel.keys.columns:
            return panel.keys[name].array.take(rows["series"].to_numpy())
        if name == self._source.time_column:
            return self._source.clock.labels(rows["position"].to_numpy())
        if name == "cutoff":
            return self._source.clock.labels((rows["position"] - rows["lead"]).to_numpy())
        return target_name(panel, 0) if name in ("series", "target") else rows[name]
