"""Which series a row belongs to."""

import re
from collections import defaultdict
from collections.abc import Hashable
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from tsrnn._data.tables import Table
from tsrnn._errors import ROWS, DataError

_NUMBER = re.compile(r"[-+]?\d+(?:\.\d+)?")


def read_keys(table: Table | pd.DataFrame, ids: tuple[Hashable, ...]) -> tuple[np.ndarray, pd.DataFrame]:
    """The number of each row's id, and the distinct ids in sorted order, with their dtypes."""
    if not ids:
        return np.zeros(len(table), dtype=np.int64), pd.DataFrame(index=pd.RangeIndex(1))
    codes, count = _codes(table, ids[0])
    for name in ids[1:]:
        inner, size = _codes(table, name)
        codes, distinct = pd.factorize(codes * size + inner, sort=True)
        count = len(distinct)
    example = np.empty(count, dtype=np.int64)
    example[codes] = np.arange(len(codes))
    return codes, pd.DataFrame({name: table[name].take(example).reset_index(drop=True) for name in ids})


def find_keys(wanted: pd.DataFrame, keys: pd.DataFrame) -> np.ndarray:
    """The row of `keys` that equals each row of `wanted`, or -1."""
    if keys.columns.empty or not len(wanted):
        return np.zeros(len(wanted), dtype=np.int64)
    keys, wanted = _comparable(keys, _spelled_like(wanted, keys))
    return _as_index(keys).get_indexer(_as_index(wanted))


def unite_keys(old: pd.DataFrame, new: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """The sorted keys of both, in the dtypes of `old` if those can hold them, and where the rows of each went."""
    found = find_keys(new, old)
    if (found >= 0).all():
        return old, np.arange(len(old)), found
    new = _spelled_like(new, old)
    both = pd.DataFrame({name: _joined(old[name], new[name]) for name in old.columns})
    codes, keys = read_keys(both, tuple(old.columns))
    return keys, codes[: len(old)], codes[len(old) :]


def name_series(keys: pd.DataFrame, row: int) -> str:
    """For a message: " for store='a'", or nothing where there is one series."""
    parts = [f"{name}={keys[name].iloc[[row]].tolist()[0]!r}" for name in keys.columns]
    return f" for {', '.join(parts)}" if parts else ""


def _codes(table: Table | pd.DataFrame, name: Hashable) -> tuple[np.ndarray, int]:
    codes, labels = factorize(table[name], name)
    if len(blank := np.flatnonzero(codes < 0)):
        raise DataError(
            f"The id column {name!r} is blank in {len(blank):,} of {len(codes):,} rows, first in {ROWS}. "
            "Fill in the ids, or drop those rows.",
            rows=[blank[0]],
        )
    return codes, len(labels)


def _as_index(keys: pd.DataFrame) -> pd.Index:
    levels = [pd.Index(column, dtype=column.dtype, tupleize_cols=False) for _, column in keys.items()]
    if len(levels) == 1:
        return levels[0]
    codes, labels = zip(*(level.factorize() for level in levels), strict=True)  # from_arrays would infer floats
    return pd.MultiIndex(labels, codes, verify_integrity=False)


def _comparable(one: pd.DataFrame, other: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Numbers of two dtypes as Python's, which compare exactly. pandas would compare them as floats."""
    unlike = [name for name in one if one[name].dtype != other[name].dtype and one[name].dtype.kind != "M"]
    exact = dict.fromkeys(unlike, object)
    return one.astype(exact), other.astype(exact)


def _spelled_like(keys: pd.DataFrame, model: pd.DataFrame) -> pd.DataFrame:
    columns = {name: keys[name].reset_index(drop=True) for name in model.columns}
    for name, column in columns.items():
        if isinstance(column.iloc[0], str) != isinstance(model[name].iloc[0], str):
            codes, labels = pd.factorize(column, use_na_sentinel=False)
            spelled = respelled(labels, pd.Index(model[name].unique()))
            columns[name] = pd.Series(spelled.take(codes), dtype=object)
    return pd.DataFrame(columns)


def _joined(old: pd.Series, new: pd.Series) -> pd.Series:
    if isinstance(old.dtype, pd.CategoricalDtype):
        labels = pd.Index(new.astype(object).unique())
        old = old.cat.add_categories(labels.difference(old.cat.categories, sort=False).tolist())
        return pd.concat([old, new.astype(object).astype(old.dtype)], ignore_index=True)
    if isinstance(old.iloc[0], str):
        new = new.astype(str).astype(old.dtype)
    elif new.dtype != old.dtype and old.dtype.kind != "M":
        both = pd.concat([old.astype(object), new.astype(object)], ignore_index=True)
        with suppress(ValueError, TypeError, OverflowError):
            if (narrowed := both.astype(old.dtype)).tolist() == both.tolist():
                return narrowed
        return both
    return pd.concat([old, new], ignore_index=True)


def factorize(column: pd.Series, name: Hashable) -> tuple[np.ndarray, pd.Index]:
    """Each cell's position among the sorted distinct values, or -1 where it is blank."""
    try:
        return pd.factorize(column, sort=True)
    except TypeError as error:
        raise TypeError(f"Each argument must be a string or a number, unlike in column {name!r}: {error}") from error


def respelled(labels: pd.Index, known: pd.Index) -> pd.Index:
    """Distinct `labels` as `known` spells them, where one has text and the other numbers: 7 may stand for "007".

    A number that either spells in two ways is left alone, since those are two labels.
    """
    if _is_text(labels) == _is_text(known):
        return labels
    ours, theirs = _by_number(labels), _by_number(known)
    lookup = {label: theirs[number] for number, label in ours.items() if number in theirs}
    return pd.Index([lookup.get(label, label) for label in labels.tolist()], dtype=object, tupleize_cols=False)


def respellings(keys: pd.DataFrame, model: pd.DataFrame) -> list[str]:
    """For a note: the ids of `keys` that are taken for differently spelled ones of `model`."""
    spelled = _spelled_like(keys, model)
    pairs = (pair for name in model for pair in zip(keys[name].tolist(), spelled[name].tolist(), strict=True))
    return list(dict.fromkeys(f"{given!r} as {known!r}" for given, known in pairs if given != known))


def _by_number(labels: pd.Index) -> dict[Decimal, Any]:
    """The labels that are the only ones to spell their numbers."""
    spellings = defaultdict(list)
    for label in labels.tolist():
        if _NUMBER.fullmatch(text := str(label).strip()):
            spellings[Decimal(text)].append(label)
    return {number: found[0] for number, found in spellings.items() if len(found) == 1}


def _is_text(labels: pd.Index) -> bool:
    return len(labels) > 0 and isinstance(labels[0], str)


def number_pairs(ids: np.ndarray, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A number for each row that is the same where id and position are, and the first row with each number."""
    steps, distinct = pd.factorize(positions)
    codes, pairs = pd.factorize(ids * len(distinct) + steps)
    first = np.empty(len(pairs), dtype=np.int64)
    first[codes[::-1]] = np.arange(len(codes))[::-1]
    return codes, first
