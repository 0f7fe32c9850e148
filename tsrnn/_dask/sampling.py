"""Draws the whole series that a model is trained on, fairly over all partitions."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from dask import delayed

from tsrnn._dask.marks import marks, rows_of
from tsrnn._data.roles import Names, find_columns
from tsrnn._data.tables import read_input
from tsrnn._errors import DataError

SAMPLE_ROWS = 500_000
SAMPLE_SERIES = 10_000
FEW_SERIES, ROWS_OF_FEW = 32, 5_000_000  # long series may take more rows, so that there are several
MAX_SERIES_ROWS = 20_000_000
_FAN_IN = 16


def fit_sample(estimator: Any, X: Any) -> pd.DataFrame:
    """The rows of a random sample of series. It depends on the ids and the seed, not on how `X` is partitioned."""
    ids = find_columns(read_input(_first_rows(X)), estimator._roles()).ids
    seed = np.uint64(_seed(estimator.random_state))
    draws = [delayed(_draw)(part, ids, seed) for part in X.to_delayed()]
    while len(draws) > 1:
        draws = [delayed(_merge)(draws[at : at + _FAN_IN], seed) for at in range(0, len(draws), _FAN_IN)]
    sizes = draws[0].compute()
    if sizes.iloc[0] > MAX_SERIES_ROWS:
        raise DataError(
            f"One series has {sizes.iloc[0]:,} rows, past the limit of {MAX_SERIES_ROWS:,} for a Dask frame. "
            "Name the columns that tell series apart in id_col, or pass fewer rows."
        )
    total = sizes.cumsum().to_numpy()
    count = max(np.sum(total <= SAMPLE_ROWS), np.sum(total[:FEW_SERIES] <= ROWS_OF_FEW), 1)
    return rows_of(X, ids, delayed(sizes.index[:count].to_numpy())).compute()


def _first_rows(X: Any) -> pd.DataFrame:
    for part in X.partitions:
        if len(head := part.map_partitions(pd.DataFrame.head, 1000, meta=X).compute()):
            return head
    raise DataError("The data has no rows. Pass at least one row for each series.")


def _seed(random_state: Any) -> int:
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    return int(np.random.default_rng(int(random_state) if isinstance(random_state, Integral) else None).integers(2**63))


def _draw(part: pd.DataFrame, ids: Names, seed: np.uint64) -> pd.Series:
    return _merge([pd.Series(marks(part, ids)).value_counts(sort=False)], seed)


def _merge(draws: list[pd.Series], seed: np.uint64) -> pd.Series:
    """The rows of each of the series whose lots come first. A series that is kept overall is kept in every part."""
    sizes = pd.concat(draws).groupby(level=0).sum()
    lots = pd.util.hash_array(sizes.index.to_numpy(np.uint64) ^ seed)
    return sizes.iloc[np.argsort(lots)[:SAMPLE_SERIES]]
