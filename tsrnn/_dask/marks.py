"""A mark is a 64-bit hash of an id, the same in every partition and process."""

from typing import Any

import numpy as np
import pandas as pd

from tsrnn._data.keys import read_keys
from tsrnn._data.roles import Names
from tsrnn._data.tables import read_input


def marks(part: pd.DataFrame, ids: Names) -> np.ndarray:
    """The mark of each row. Ids are hashed as text, so that their dtype plays no part."""
    if not ids or not len(part):
        return np.zeros(len(part), np.uint64)
    codes, keys = read_keys(read_input(part), ids)
    return pd.util.hash_pandas_object(keys.astype(str), index=False).to_numpy()[codes]


def among(found: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    return pd.Series(found).isin(chosen).to_numpy()


def rows_of(frame: Any, ids: Names, chosen: Any, inside: bool = True) -> Any:
    """Lazily, the rows of a Dask frame whose marks are, or are not, among `chosen`, which may be delayed."""
    return frame.map_partitions(_rows_of, chosen, ids=ids, inside=inside, meta=frame, enforce_metadata=False)


def _rows_of(part: pd.DataFrame, chosen: np.ndarray, ids: Names, inside: bool) -> pd.DataFrame:
    return part[among(marks(part, ids), chosen) == inside]
