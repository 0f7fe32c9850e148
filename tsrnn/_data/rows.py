"""A table's rows as numbers, in the order given and not yet on a grid."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tsrnn._data.cells import encode, side_by_side
from tsrnn._data.keys import name_series
from tsrnn._data.layout import Layout
from tsrnn._data.schema import Covariate
from tsrnn._data.tables import Table
from tsrnn._errors import ROWS, DataError

PER_ROW = ("ids", "positions", "values", "known", "past", "weights")


@dataclass(frozen=True, eq=False)
class Rows:
    ids: np.ndarray  # (R,) int64, the number of each row's id
    positions: np.ndarray  # (R,) int64
    values: np.ndarray  # (R, targets)
    known: np.ndarray  # (R, known covariates)
    past: np.ndarray  # (R, past covariates)
    weights: np.ndarray | None = None  # (R,)

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def observed(self) -> np.ndarray:
        """Which rows have a target."""
        return ~np.isnan(self.values).all(axis=1)

    def take(self, chosen: np.ndarray) -> "Rows":
        arrays = {name: array for name in PER_ROW if (array := getattr(self, name)) is not None}
        return replace(self, **{name: array[chosen] for name, array in arrays.items()})

    def followed_by(self, other: "Rows") -> "Rows":
        """Weights serve one fit only, and are dropped."""
        return Rows(*(np.concatenate([getattr(self, name), getattr(other, name)]) for name in PER_ROW[:-1]))


def read_covariates(table: Table, covariates: tuple[Covariate, ...]) -> np.ndarray:
    return side_by_side([encode(table[covariate.name], covariate) for covariate in covariates], len(table))


def read_static(table: Table, layout: Layout, ids: np.ndarray, keys: pd.DataFrame) -> np.ndarray:
    """(ids, static covariates). A value may be given in any of a series' rows; a column left out is blank."""
    static = np.full((len(keys), len(layout.columns.static)), np.nan)
    for at, covariate in enumerate(layout.schema.static[: static.shape[1]]):
        if covariate.name not in table:
            continue
        column = encode(table[covariate.name], covariate)
        given = ~np.isnan(column)
        static[ids[given], at] = column[given]
        if (differs := given & (static[ids, at] != column)).any():
            raise DataError(
                f"The static covariate {covariate.name!r} changes over time{name_series(keys, ids[differs.argmax()])}. "
                "Name it in future_covariates or past_covariates instead."
            )
    return static


def read_weights(sample_weight: object, n_rows: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, dtype=np.float64)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise DataError(f"sample_weight has shape {weights.shape}. Pass one weight for each of the {n_rows:,} rows.")
    if (bad := ~np.isfinite(weights) | (weights < 0)).any():
        raise DataError(
            f"sample_weight is {weights[bad][0]} in {ROWS}. Pass finite weights of 0 or more.", rows=[bad.argmax()]
        )
    if not weights.any():
        raise DataError("sample_weight is zero in every row. At least one weight must be above zero.")
    return weights


def number_pairs(ids: np.ndarray, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A number for each row that is the same where id and position are, and the first row with each number."""
    steps, distinct = pd.factorize(positions)
    codes, pairs = pd.factorize(ids * len(distinct) + steps)
    first = np.empty(len(pairs), dtype=np.int64)
    first[codes[::-1]] = np.arange(len(codes))[::-1]
    return codes, first
