"""A table's columns as numbers: targets as floats, and covariates as floats or as codes of labels."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from tsrnn._data.keys import factorize, name_series, respelled
from tsrnn._data.panel import Covariate, Schema
from tsrnn._data.roles import Columns, Names, require
from tsrnn._data.tables import Table, listed
from tsrnn._errors import ROWS, DataError, Remedy

_NUMERIC = ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty")
_MOST_NUMBERS_AS_LABELS = 20  # so few distinct texts are labels, even if they spell numbers
_STRAY_WORDS = 0.1  # the most, of the distinct values, in a column that is still one of numbers


def read_values(table: Table, targets: Names) -> np.ndarray:
    """The targets as (rows, width), from y if there is one."""
    source = table.frame if table.y is None else table.y
    if not targets:
        return np.zeros((len(table), 1))
    if table.y is not None and set(source.columns) != set(targets):
        if source.shape[1] != len(targets):
            raise DataError(f"y has {source.shape[1]} columns, but the model forecasts {listed(targets)}.")
    elif all(name in source.columns for name in targets) and source.columns.is_unique:
        source = source[list(targets)]
    else:
        require(table, targets, "The data")
        source = pd.DataFrame(dict(enumerate(table[name] for name in targets)))
    if len(targets) > 1 and all(dtype.kind in "iufb" for dtype in set(source.dtypes)):  # a wide frame, in one step
        return _finite(source.to_numpy(np.float64, na_value=np.nan), targets)
    return side_by_side([numbers(source.iloc[:, at], name) for at, name in enumerate(targets)], len(source))


def make_schema(table: Table, columns: Columns, values: np.ndarray) -> Schema:
    """Categories come from the rows that have a target: about any other, a model can learn nothing."""
    blank = np.isnan(values).all(axis=1) if columns.known or columns.past else np.False_

    def seen(name: Hashable) -> Covariate:
        return describe(table[name][~blank] if blank.any() else table[name], name)

    static = tuple(describe(table[name], name, codes=True) for name in columns.static)
    known, past = tuple(map(seen, columns.known)), tuple(map(seen, columns.past))
    return Schema.of(columns.ids, columns.targets, known, past, static)


def read_covariates(table: Table, covariates: tuple[Covariate, ...]) -> np.ndarray:
    """(rows, covariates). A column that the table lacks is blank."""
    columns = [
        encode(table[each.name], each) if each.name in table else np.full(len(table), np.nan) for each in covariates
    ]
    return side_by_side(columns, len(table))


def read_static(table: Table, covariates: tuple[Covariate, ...], ids: np.ndarray, keys: pd.DataFrame) -> np.ndarray:
    """(ids, covariates). A value may be given in any of a series' rows."""
    static = np.full((len(keys), len(covariates)), np.nan)
    for at, covariate in enumerate(covariates):
        column = read_covariates(table, (covariate,))[:, 0]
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


def without_weightless(values: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray | None]:
    """Blank the targets of weight 0. Such rows then have the mean weight of the others, so as not to shift it."""
    if weights is None:
        return values, None
    counts = weights > 0
    values = np.where(counts[:, None], values, np.nan)
    return values, np.where(counts, weights, weights[counts].mean()) if np.ptp(weights[counts]) else None


def numbers(column: pd.Series, name: Hashable) -> np.ndarray:
    """The column as float64, NaN where it is blank. The result may share memory with the column."""
    if column.dtype.kind == "c":
        raise DataError(f"Complex data not supported: column {name!r} must hold real numbers.")
    if column.dtype.kind in "Mm" or isinstance(column.dtype, pd.PeriodDtype):
        raise DataError(f"Column {name!r} holds dates or durations. Turn them into numbers, or leave the column out.")
    if column.dtype.kind not in "iufb":
        column = _parsed(column.astype(object), name)
    return _finite(column.to_numpy(np.float64, na_value=np.nan)[:, None], [name])[:, 0]


def side_by_side(columns: list[np.ndarray], n_rows: int) -> np.ndarray:
    if len(columns) == 1:
        return columns[0][:, None]
    return np.stack(columns, axis=1) if columns else np.empty((n_rows, 0))


def describe(column: pd.Series, name: Hashable, *, codes: bool = False) -> Covariate:
    """Text and categoricals are labels; numbers and booleans are numbers. `codes` expects labels of digits."""
    if column.dtype.kind in "iufbcMm" or isinstance(column.dtype, pd.PeriodDtype):
        return Covariate(name)
    categorical = isinstance(column.dtype, pd.CategoricalDtype)
    if not categorical and infer_dtype(column) in _NUMERIC:
        return Covariate(name)
    labels = pd.Index(factorize(column, name)[1].tolist(), dtype=object, tupleize_cols=False)
    if not categorical and len(labels) > _MOST_NUMBERS_AS_LABELS and _are_numbers(labels, codes):
        return Covariate(name)
    return Covariate(name, tuple(labels))


def encode(column: pd.Series, covariate: Covariate) -> np.ndarray:
    """A covariate as float64. A label outside its categories is NaN, like a blank."""
    if covariate.categories is None:
        return numbers(column, covariate.name)
    codes, labels = factorize(column, covariate.name)
    known = pd.Index(covariate.categories, tupleize_cols=False)
    found = known.astype(object).get_indexer(respelled(labels, known).astype(object))
    return np.append(np.where(found < 0, np.nan, found), np.nan)[codes]


def _are_numbers(labels: pd.Index, codes: bool) -> bool:
    """Numbers that a stray word has turned into text. Codes, such as postcodes, have no fractions."""
    parsed = pd.to_numeric(labels, errors="coerce").to_numpy(float)
    return bool((parsed % 1 > 0).mean() > 0.5 or (not codes and 0 < np.isnan(parsed).mean() <= _STRAY_WORDS))


def _parsed(column: pd.Series, name: Hashable) -> pd.Series:
    parsed = pd.to_numeric(column, errors="coerce")
    failed = np.flatnonzero(parsed.isna().to_numpy() & column.notna().to_numpy())
    bad = failed[(column.iloc[failed].astype(str).str.strip() != "").to_numpy()]
    if len(bad):
        raise DataError(
            f"Column {name!r} must hold numbers, but has {listed(column.iloc[bad].astype(str).unique(), 3)} (first in "
            f"{ROWS}). Correct or blank those cells.",
            Remedy(
                "tsrnn.read_table reads numbers such as '1.234,50 €'. "
                "For a covariate of labels, use astype('category').",
                "read_table",
            ),
            rows=[bad[0]],
        )
    return parsed


def _finite(values: np.ndarray, names: Sequence[Hashable]) -> np.ndarray:
    if (infinite := np.isinf(values)).any():
        row, column = np.argwhere(infinite)[0]
        raise DataError(
            f"Column {names[column]!r} has an infinite value in {ROWS}. Correct it, or make it NaN to skip it.",
            rows=[row],
        )
    return values
