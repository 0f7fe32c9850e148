"""Cross-validation folds cut by time."""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import BaseCrossValidator

from tsrnn._data.calendar import Calendar, bin_calendar, infer_calendar
from tsrnn._data.reading import row_times
from tsrnn._data.roles import Roles
from tsrnn._errors import DataError
from tsrnn._limits import MAX_HORIZON, check_count, check_horizon


class TimeSplit(BaseCrossValidator):
    """Forward-looking folds that cut every series at the same time.

    scikit-learn's `TimeSeriesSplit` counts rows, so it needs one series, in order and without gaps. This splitter
    counts steps of the calendar. The test periods follow each other up to the last time in the data, and each fold
    trains on all that comes before.

    Parameters
    ----------
    n_splits : int, default 3
        The number of folds.
    horizon : int, optional
        The steps in each test period. By default, a usual number for the frequency, as in `RNNForecaster`.
    gap : int, default 0
        The steps left out between training and test.
    time_col : hashable, optional
        The time column, needed only where there are several dates or the steps are numbered. Rows without any time
        are taken as consecutive steps.
    freq : str, optional
        Count in periods of this frequency, as for an order log that the forecaster aggregates.

    Examples
    --------
    >>> import pandas as pd
    >>> from tsrnn import TimeSplit
    >>> months = pd.date_range("2024-01-01", periods=4, freq="MS")
    >>> X = pd.DataFrame({"store": ["a"] * 4 + ["b"] * 4, "month": [*months, *months]})
    >>> for train, test in TimeSplit(n_splits=2, horizon=1).split(X):
    ...     print(train, test)
    [0 1 4 5] [2 6]
    [0 1 2 4 5 6] [3 7]
    """

    def __init__(
        self,
        n_splits: int = 3,
        horizon: int | None = None,
        gap: int = 0,
        *,
        time_col: Hashable | None = None,
        freq: Any = None,
    ) -> None:
        self.n_splits = check_count("n_splits", n_splits, 1, MAX_HORIZON)
        self.horizon = None if horizon is None else check_horizon(horizon)
        self.gap = check_count("gap", gap, 0, MAX_HORIZON)
        self.time_col = time_col
        self.freq = freq

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of folds. The arguments are ignored."""
        return self.n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the row numbers of each fold's training and test rows, earliest fold first.

        The times come from a column or the index of `X`, or else from the index of `y`. `groups` is ignored.
        """
        steps, usual_horizon = self._steps(X, y)
        horizon = self.horizon or usual_horizon
        span, held_out = int(steps.max()) + 1, self.n_splits * horizon
        if span <= held_out + self.gap:
            raise DataError(
                f"{self.n_splits} folds of {horizon} steps and a gap of {self.gap} leave nothing to train on: "
                f"the data spans {span:,} steps. Lower n_splits, horizon or gap."
            )
        for fold, first in enumerate(range(span - held_out, span, horizon), 1):
            test = np.flatnonzero((steps >= first) & (steps < first + horizon))
            if len(test) == 0:
                raise DataError(f"Fold {fold} falls in a gap of the data and has no rows. Use a longer horizon.")
            yield np.flatnonzero(steps < first - self.gap), test

    def _steps(self, X: Any, y: Any) -> tuple[np.ndarray, int]:
        """The step of each row, counted from the earliest, and the calendar's usual horizon."""
        times = row_times(X, y, Roles(time_col=self.time_col))
        if isinstance(times, pd.DatetimeIndex):
            calendar = infer_calendar(times) if self.freq is None else bin_calendar(times, self.freq)
            positions = calendar.positions(times) if self.freq is None else calendar.periods(times)
            return positions - positions.min(), calendar.default_horizon
        if self.freq is not None:
            raise DataError("freq needs dates, and the data has none. Pass time_col, or leave freq out.")
        numbers = np.arange(np.shape(X)[0]) if times is None else times.to_numpy() - times.min()
        return numbers // max(np.gcd.reduce(numbers), 1), Calendar(None).default_horizon
