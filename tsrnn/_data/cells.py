"""The cells of a column as numbers or as codes of labels."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from tsrnn._data.schema import Covariate
from tsrnn._data.tables import listed
from tsrnn._errors import ROWS, DataError, Remedy

_NUMERIC = ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty")
_MOST_NUMBERS_AS_LABELS = 20
_STRAY_WORDS = 0.1  # of the distinct values


def numbers(column: pd.Series, name: Hashable) -> np.ndarray:
    """The column as float64, NaN where it is blank. The result may share memory with the column."""
    if column.dtype.kind == "c":
        raise DataError(f"Complex data not supported: column {name!r} must hold real numbers.")
    if column.dtype.kind in "Mm" or isinstance(column.dtype, pd.PeriodDtype):
        raise DataError(f"Column {name!r} holds dates or durations. Turn them into numbers, or leave the column out.")
    if column.dtype.kind not in "iufb":
        column = _parsed(column.astype(object), name)
    values = column.to_numpy(np.float64, na_value=np.nan)
    _refuse_infinite(values[:, None], [name])
    return values


def number_block(frame: pd.DataFrame, names: Sequence[Hashable]) -> np.ndarray:
    """All columns of `frame` as (rows, columns), in one step where they are plain numbers."""
    if frame.shape[1] > 1 and all(dtype.kind in "iufb" for dtype in set(frame.dtypes)):
        values = frame.to_numpy(np.float64, na_value=np.nan)
        _refuse_infinite(values, names)
        return values
    return side_by_side([numbers(frame.iloc[:, at], name) for at, name in enumerate(names)], len(frame))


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


def factorize(column: pd.Series, name: Hashable) -> tuple[np.ndarray, pd.Index]:
    """Each cell's position among the sorted distinct values, or -1 where it is blank."""
    try:
        return pd.factorize(column, sort=True)
    except TypeError as error:
        raise TypeError(f"Each argument must be a string or a number, unlike in column {name!r}: {error}") from error


def respelled(labels: pd.Index, known: pd.Index) -> pd.Index:
    """`labels` as `known` spells them, where one has text and the other numbers: a file's 7 is another's "007"."""
    if _is_text(labels) == _is_text(known):
        return labels
    spelling = pd.Series(known.astype(object), index=pd.to_numeric(known.astype(object), errors="coerce"))
    spelling = spelling[spelling.index.notna() & ~spelling.index.duplicated(keep=False)]
    pairs = zip(labels, pd.to_numeric(labels.astype(object), errors="coerce").tolist(), strict=True)
    lookup = spelling.to_dict()
    return pd.Index([lookup.get(number, label) for label, number in pairs], dtype=object, tupleize_cols=False)


def _is_text(labels: pd.Index) -> bool:
    return len(labels) > 0 and isinstance(labels[0], str)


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


def _refuse_infinite(values: np.ndarray, names: Sequence[Hashable]) -> None:
    if (infinite := np.isinf(values)).any():
        row, column = np.argwhere(infinite)[0]
        raise DataError(
            f"Column {names[column]!r} has an infinite value in {ROWS}. Correct it, or make it NaN to skip it.",
            rows=[row],
        )
