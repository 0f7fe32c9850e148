"""The forecaster's methods for planning: paths, totals and alerts."""

from typing import Any

import numpy as np

from tsrnn._data.frames import for_user
from tsrnn._forecast.answers import Answers


class PlanningMethods:
    """Part of `RNNForecaster`."""

    def sample_paths(self, n_paths: int = 1000, horizon: int | None = None, *, future: Any = None) -> np.ndarray:
        """Possible futures, in which steps and series move together as the model's past errors did.

        Parameters
        ----------
        n_paths : int, default 1000
            The number of futures. They are seeded by `random_state`.
        horizon, future
            As in `forecast`.

        Returns
        -------
        ndarray of shape (n_paths, rows of `forecast()`)
            Each column has the distribution of that row, and averages to its `mean`.
        """
        return self._whole("sample_paths").paths(n_paths, horizon, future)

    def forecast_totals(
        self,
        period: Any = None,
        *,
        by: Any = "series",
        future: Any = None,
        level: Any = (80, 95),
        quantiles: Any = None,
        exceed: Any = None,
    ) -> Any:
        """Forecast sums over time and over series, with intervals that allow for errors that move together.

        A period under way includes what is booked. A period that the horizon only touches is forecast to its end.

        Parameters
        ----------
        period : int, str or Series, optional
            Blocks of so many steps; a pandas frequency such as "MS"; or a Series from dates to labels, such as 4-4-5
            periods. By default the horizon.
        by : "series", None, label or list, default "series"
            A total for each series, for all together, or for each value of some id or static columns. Several targets
            are always kept apart.
        future, level, quantiles
            As in `forecast`. Covariates that are not given for the steps past the horizon are taken as unknown.
        exceed : float or DataFrame, optional
            A budget for every total, or a frame of them: any of the `by` columns, a date within each period (or its
            label, as `period`), and one column of amounts.

        Returns
        -------
        DataFrame
            The `by` columns; `period` if it has labels; `start` and `end`, the first and last step; `actual`, which is
            booked already; then, for the whole period, `forecast`, `mean`, the bounds, any `q_*`, and `p_exceed`.

        Examples
        --------
        >>> from tsrnn import RNNForecaster, datasets
        >>> model = RNNForecaster(horizon=14, target_col="rentals").fit(datasets.load_bike_rentals())
        >>> model.forecast_totals("MS", level=None, quantiles=[0.95], exceed=100_000).columns.tolist()
        ['start', 'end', 'actual', 'forecast', 'mean', 'q_95', 'p_exceed']
        """
        answers = self._whole("forecast_totals")
        return _for_user(answers.totals(period, by, future, level, quantiles, exceed), answers)

    def monitor(self, X: Any, y: Any = None, *, overlap: str = "auto") -> Any:
        """Hold new rows against the forecast that the model gives before it has seen them. Nothing is changed.

        Parameters
        ----------
        X, y, overlap
            As for `update`. A row inside the history is held against the forecast of one step before. A series that
            the model does not know has blank forecasts.

        Returns
        -------
        DataFrame
            The columns of `forecast()`, then `actual`, `error` (actual less forecast) and `alert`, which one
            ordinary row in several hundred raises.
        """
        answers = self._whole("monitor")
        return _for_user(answers.monitor(X, y, overlap), answers)

    def anomalies(self) -> Any:
        """Every value of the history that would have raised an alert, once holidays, events and covariates are counted.

        Returns
        -------
        DataFrame
            The columns of `forecast()`, from one step before, then `actual` and `error`.
        """
        answers = self._whole("anomalies")
        return _for_user(answers.anomalies(), answers)

    def _whole(self, call: str) -> Answers:
        raise NotImplementedError


def _for_user(frame: Any, answers: Answers) -> Any:
    return for_user(frame, answers.history.layout)
