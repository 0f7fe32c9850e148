"""The folds of a backtest of reconciled forecasts, in which every node of the hierarchy is a series."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from tsrnn._errors import DataError
from tsrnn._evaluation.dataset import Actuals, Dataset, read_dataset
from tsrnn._evaluation.estimators import choose_horizon
from tsrnn._evaluation.folds import Folds
from tsrnn._evaluation.hierarchy import Hierarchy, with_sums
from tsrnn._evaluation.reconcile import aligned, check_call, read_hierarchy, reconciled


@dataclass(frozen=True, eq=False, kw_only=True)
class HierarchyFolds(Folds):
    hierarchy: Any  # as the `levels` of `reconcile`
    method: str

    def run(self, estimator: Any, cutoffs: np.ndarray) -> pd.DataFrame:
        """Reconcile at the one cutoff."""
        (cutoff,), data, clock = cutoffs, self.data, self.actuals.clock
        columns = data.reading.layout.columns
        estimator = clone(estimator).set_params(horizon=self.horizon, id_col=list(columns.ids))
        X, _ = data.take(data.between(cutoff - self.window, cutoff))
        future = data.take(data.between(cutoff, cutoff + 2 * self.horizon))[0] if columns.known else None
        try:
            history, hierarchy, steps, results = reconciled(
                estimator, X, self.hierarchy, self.method, future, self.levels
            )
        except DataError as error:
            raise error.within(f"In the backtest's fold up to {clock.show(cutoff)}") from error
        numbered = self.actuals.panel.keys.set_axis(range(self.actuals.panel.keys.shape[1]), axis=1).astype(object)
        nodes = _node_keys(hierarchy).set_axis(numbered.columns, axis=1).astype(object)
        series = nodes.merge(numbered.reset_index(), how="left")["index"].fillna(-1).to_numpy(np.int64)
        positions = clock.positions(history.layout.clock.times(steps))
        values = {name: result.ravel() for name, result in results.items()}
        places = {"series": series.repeat(len(steps)), "position": np.tile(positions, len(series)), "cutoff": cutoff}
        return pd.DataFrame({"forecast": values["forecast"], "mean": values["forecast"]} | values | places).assign(
            is_mean=True
        )


def read_nodes(
    estimator: Any, X: Any, y: Any, levels: Any, method: str, horizon: int | None
) -> tuple[Actuals, Dataset]:
    """As `read_dataset`, with the sums before the series."""
    check_call(estimator, X, method)
    if y is not None:
        raise DataError("A backtest with reconcile needs the target inside X. Name it with target_col, and pass no y.")
    reading, history, hierarchy = read_hierarchy(estimator, X, levels)
    actuals, data = read_dataset(clone(estimator).set_params(id_col=list(reading.layout.columns.ids)), X, None)
    history, _ = aligned(history, choose_horizon(estimator, actuals.panel, horizon))
    panel, keys = with_sums(history.panel.sliced(0, history.origins), hierarchy, history.live), _node_keys(hierarchy)
    ids = tuple(keys.columns[: -1 if history.layout.width > 1 else None])
    panel = replace(panel, keys=keys, schema=replace(panel.schema, id_columns=ids))
    return replace(actuals, panel=panel, static=pd.DataFrame()), data


def _node_keys(hierarchy: Hierarchy) -> pd.DataFrame:
    keys = hierarchy.keys.reset_index(drop=True)
    return pd.concat([pd.DataFrame({"level": hierarchy.levels}), keys], axis=1)
