"""Forecasts every node of a hierarchy with one model, then makes the forecasts add up."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tsrnn._data.frames import check_size, for_user, interval_bounds, result_frame
from tsrnn._data.future import with_future
from tsrnn._data.gridding import make_history
from tsrnn._data.history import History, Reading
from tsrnn._data.panel import Panel, first_true, ranges, still_running
from tsrnn._data.reading import open_table, read_first
from tsrnn._data.roles import Names, absent
from tsrnn._data.tables import is_dask
from tsrnn._errors import DataError
from tsrnn._evaluation.estimators import roles_of
from tsrnn._evaluation.hierarchy import Hierarchy, build_hierarchy, level_columns, read_levels, with_sums
from tsrnn._evaluation.intervals import moved_bounds, offsets_of_sums
from tsrnn._evaluation.mint import mint, shrunk_covariance
from tsrnn._forecast.estimator import RNNForecaster
from tsrnn._forecast.fitting import train
from tsrnn._forecast.model import Model
from tsrnn._planning.estimation import estimate
from tsrnn._planning.forecaster import Forecaster, Windows
from tsrnn._planning.paths import Simulation

METHODS = ("mint", "bottom_up")
_LEADS = 3  # the steps ahead whose errors are pooled; see _past_errors
_ERROR_ORIGINS = (16, 120)  # the fewest that give a covariance, and the most that are still recent
_ERRORS_WANTED = 1_000_000  # over all nodes, which bounds the time and memory of a large hierarchy


class Reconciled(NamedTuple):
    """The forecasts of the nodes that are still running."""

    history: History
    hierarchy: Hierarchy
    steps: np.ndarray  # (K,) grid positions
    results: dict[str, np.ndarray]  # each (nodes, K)


def reconcile(
    estimator: RNNForecaster,
    X: Any,
    *,
    levels: Any,
    method: str = "mint",
    future: Any = None,
    intervals: Any = (80, 95),
) -> Any:
    """Forecast the series, their sums at each level and their total, so that all of them add up.

    One model with the estimator's settings learns from every level. `estimator` itself is not changed, and what it
    has already learned is not used.

    Parameters
    ----------
    estimator : RNNForecaster
        Gives the settings and the roles of the columns. It need not be fitted.
    X : DataFrame
        The series at the finest level, with the target inside.
    levels : list
        Each entry is a column, or a list of columns, to sum by: `["region", ["region", "product"]]`. The total and
        the series themselves are always included. If the estimator has no ids, these columns together are the id.
    method : {"mint", "bottom_up"}, default "mint"
        "mint" moves each forecast in proportion to its past errors, with a shrunk covariance. "bottom_up" adds up
        the finest series.
    future : DataFrame, optional
        The covariates known ahead for the finest series, as in `RNNForecaster.forecast`.
    intervals : float or sequence of floats, default (80, 95)
        In percent. A sum's interval comes from the sample paths of its series. Each is moved with its forecast.

    Returns
    -------
    DataFrame
        `level`; the level and id columns, blank where they are summed over; the time; `target` if there are several;
        `forecast`, which adds up; `unreconciled`, the mean before reconciling; `lower_L` and `upper_L`.

    Examples
    --------
    >>> from tsrnn import RNNForecaster, datasets, reconcile
    >>> model = RNNForecaster(horizon=12, target_col="turnover")
    >>> result = reconcile(model, datasets.load_aus_retail(), levels=["state", "industry"])
    >>> result["level"].unique().tolist()
    ['total', 'state', 'industry', 'state/industry']
    """
    found = reconciled(estimator, X, levels, method, future, intervals)
    return for_user(_frame(found), found.history.layout)


def reconciled(estimator: RNNForecaster, X: Any, levels: Any, method: str, future: Any, intervals: Any) -> Reconciled:
    check_call(estimator, X, method)
    bounds = interval_bounds(intervals)
    reading, history, everything = read_hierarchy(estimator, X, levels)
    hyperparameters = estimator._hyperparameters(reading.layout)
    horizon = hyperparameters.horizon or reading.layout.clock.calendar.default_horizon
    history, end = aligned(history, horizon)
    horizon = history.steps_for(horizon)
    check_size(len(everything.keys), horizon)
    bottom = with_future(history, future, horizon, int(history.origins.max()), horizon)[0]
    panel, hierarchy = _running(bottom, everything, history.live, end)
    model = train(panel.sliced(0, end - panel.starts), replace(hyperparameters, horizon=horizon))
    forecaster = Forecaster(model, history, hyperparameters.n_jobs, estimator.cap)
    windows = Windows(bottom, history.series, end - bottom.starts[history.series])
    _, means, quantiles = forecaster.forecast(windows, horizon, [*bounds.values()])
    base = np.vstack([_means_of_sums(forecaster, panel, hierarchy, end, means), means])
    floored = _floored(panel, hyperparameters.non_negative)
    if method == "mint":
        covariance = shrunk_covariance(_past_errors(model, panel, end - panel.starts, hyperparameters.n_jobs))
        moved = mint(base, hierarchy.sums, covariance, floored[-len(means) :])
        means = np.minimum(moved, forecaster.caps(windows)[:, None])
    forecast = np.vstack([hierarchy.sums @ means, means])
    results = {"forecast": forecast, "unreconciled": base}
    if bounds:
        dependence = estimate(forecaster, everything.keys.iloc[everything.sums.shape[0] :].drop(columns=[*bottom.keys]))
        simulation = Simulation(forecaster, dependence, windows, horizon, hyperparameters.random_state)
        of_sums = offsets_of_sums(simulation, hierarchy, np.array([*bounds.values()]))
        offsets = np.vstack([of_sums, quantiles - base[-len(means) :, :, None]])
        results |= moved_bounds(simulation, hierarchy, forecast, offsets, floored, bounds)
    return Reconciled(history, hierarchy, end + np.arange(horizon), results)


def read_hierarchy(estimator: RNNForecaster, X: Any, levels: Any) -> tuple[Reading, History, Hierarchy]:
    wanted = read_levels(levels)
    reading = _read(X, estimator, level_columns(wanted))
    hierarchy = build_hierarchy(reading, wanted)
    return reading, make_history(reading, ask_about_gaps=estimator.gaps == "auto"), hierarchy


def _means_of_sums(
    forecaster: Forecaster, panel: Panel, hierarchy: Hierarchy, end: int, means: np.ndarray
) -> np.ndarray:
    """Each sum's own forecast. In a period under way it is that of its series, which know what is booked."""
    sums = np.arange(hierarchy.sums.shape[0])
    found = forecaster.model.forecast(
        panel, sums, end - panel.starts[sums], means.shape[1], [], n_jobs=forecaster.n_jobs
    )
    if forecaster.booked is not None:
        found.mean[:, 0] = hierarchy.sums @ means[:, 0]
    return found.mean


def check_call(estimator: Any, X: Any, method: str) -> None:
    if not isinstance(estimator, RNNForecaster):
        raise TypeError(f"reconcile takes an RNNForecaster, not {type(estimator).__name__}.")
    if method not in METHODS:
        raise ValueError(f"method must be 'mint' or 'bottom_up', not {method!r}.")
    if is_dask(X):
        raise DataError("reconcile needs all series in one process. Call compute() on the Dask frame first.")


def _read(X: Any, estimator: RNNForecaster, names: Names) -> Reading:
    """If nothing else tells the series apart, the level columns in `names` do."""
    table = open_table(X, None)
    roles = roles_of(estimator, table)
    if lacking := [name for name in names if name not in table]:
        raise absent(table, lacking, "levels")
    if roles.id_col is None and "unique_id" not in table and len(table.levels) < 2:
        roles = replace(roles, id_col=list(names))
    reading = read_first(X, None, roles)
    if not reading.layout.columns.ids:
        raise DataError("reconcile needs several series. Name the columns that tell them apart in levels or id_col.")
    return reading


def aligned(history: History, horizon: int) -> tuple[History, int]:
    """Give all series one origin. One that stopped more than a horizon before it has ended; a later one is late."""
    panel = history.panel
    end = int(history.firsts[history.live].max())
    running = history.live.copy()
    running[history.series] = still_running(panel, history.series, horizon)
    origins = np.where(running, end - panel.starts, history.origins)
    panel = panel.sliced(0, np.maximum(panel.lengths, origins))
    return replace(history, panel=panel, origins=origins, live=running), end


def _running(bottom: Panel, hierarchy: Hierarchy, running: np.ndarray, end: int) -> tuple[Panel, Hierarchy]:
    """The nodes to forecast, each from its first value. Ended series stay in the history of their sums."""
    panel = with_sums(bottom, hierarchy, running)
    filled = hierarchy.sums @ running > 0
    nodes = np.flatnonzero(np.concatenate([filled, running]))
    panel = panel.select(nodes)
    begin = np.minimum(first_true(~np.isnan(panel.values), panel), end - panel.starts)
    sums = hierarchy.sums[np.flatnonzero(filled)][:, np.flatnonzero(running)]
    return panel.sliced(begin, panel.lengths), Hierarchy(hierarchy.keys.take(nodes), hierarchy.levels[nodes], sums)


def _floored(panel: Panel, non_negative: bool | str) -> np.ndarray:
    """Which nodes may not go below zero."""
    if non_negative != "auto":
        return np.full(len(panel.starts), bool(non_negative))
    return first_true(panel.values < 0, panel) == panel.lengths


def _past_errors(model: Model, panel: Panel, origins: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """(N, T) from the latest origins, leaving out each node's first season; NaN where there is none.

    Errors a few steps ahead are pooled. Those one step ahead are mostly each series' own noise, and hide the drift that
    series share, so that their sum would be trusted too much.
    """
    leads = min(model.settings.horizon, _LEADS)
    most = int(np.clip(_ERRORS_WANTED // len(origins), *_ERROR_ORIGINS))
    warm_up = np.clip(origins // 4, 1, max((*panel.calendar.seasons, 1)[0], 2))
    counts = np.clip(origins - warm_up, 0, most)
    nodes, rows = np.repeat(np.arange(len(origins)), counts), ranges(origins - counts, counts)
    fitted = model.forecast(panel, nodes, rows, leads, np.empty(0), n_jobs=n_jobs).mean
    blocks = []
    for lead in range(leads):
        past = rows + lead < origins[nodes]
        node, row = nodes[past], rows[past] + lead
        blocks.append(np.full((len(origins), max(counts.max() - lead, 0)), np.nan))
        blocks[-1][node, row - origins[node]] = panel.values[panel.offsets[node] + row] - fitted[past, lead]
    return np.hstack(blocks)


def _frame(found: Reconciled) -> pd.DataFrame:
    history, hierarchy, steps, results = found
    keys, layout = hierarchy.keys, history.layout
    working = ~layout.clock.calendar.is_holiday(steps)
    steps = steps[working]
    nodes, positions = np.repeat(np.arange(len(keys)), len(steps)), np.tile(steps, len(keys))
    if layout.library != "pandas":  # Polars and Arrow take only None for a blank
        keys = keys.astype(object).where(keys.notna(), None)
    labels = tuple(keys.columns[: -1 if layout.width > 1 else None])
    layout = replace(layout, columns=replace(layout.columns, ids=labels))
    flat: dict[Hashable, np.ndarray] = {name: result[:, working].ravel() for name, result in results.items()}
    frame = result_frame(layout, keys, nodes, positions, {"level": hierarchy.levels[nodes], **flat})
    return frame[["level", *frame.columns.drop("level")]]
