"""Codes for a missing value, such as -999, among the numbers of a column."""

import re
from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from tsrnn._data.history import Layout, Rows
from tsrnn._data.panel import Panel
from tsrnn._errors import DataError

_UNMISTAKABLE = re.compile(r"-9{3,}(\.9+)?")  # even if it appears once
_LIKE_A_CODE = re.compile(r"-(9+(\.9+)?|(\d)\3{2,}|[1-9]000?)|9{3,}(\.9+)?")
_INTEGER_LIMITS = (-(2**31), -(2**15), 1 - 2**15, 2**15 - 1, 2**16 - 1, 2**31 - 1, 2**32 - 1)
_FAR = 3  # times as far from zero as any other value on its side; a price of 999 beside 799 is no code
_SPACINGS = 10  # between distinct values, that part a code from the nearest, unless their whole range does


def without_codes(rows: Rows, layout: Layout) -> Rows:
    """The rows with the user's codes blanked in the targets and the numeric covariates."""
    if not layout.codes:
        return rows
    codes = np.concatenate([layout.codes, np.array(layout.codes, np.float32)])
    blanked = {}
    for block, names in _numeric_names(layout).items():
        numbers, numeric = getattr(rows, block), np.array([name is not None for name in names], bool)
        blanked[block] = np.where(np.isin(numbers, codes) & numeric, np.nan, numbers)
    return replace(rows, **blanked)


def check_codes(rows: Rows, layout: Layout, stored: Panel | None = None) -> None:
    """Unless the user has named the codes, refuse a likely one. Later rows are judged beside the `stored` ones."""
    if layout.codes is not None:
        return
    for block, names in _numeric_names(layout).items():
        if not (given := getattr(rows, block)).size:
            continue
        for name, column, *extremes in zip(names, given.T, np.fmin.reduce(given), np.fmax.reduce(given), strict=True):
            for code in filter(_is_like_a_code, extremes if name is not None else ()):
                earlier = () if stored is None else _stored(stored, block, names.index(name))
                if _stands_apart(code, np.concatenate([column, earlier])):
                    raise _code_error(name, code, column)


def _code_error(name: Hashable, code: float, column: np.ndarray) -> DataError:
    return DataError(
        f"Column {name!r} has {_written(code)} in {np.count_nonzero(column == code):,} of {len(column):,} rows, far "
        "from its other values, like a code for a missing value. If it is one, blank those cells or fit with "
        f"missing_values={_written(code)}. If it is real, fit with missing_values=None."
    )


def _numeric_names(layout: Layout) -> dict[str, list[Hashable | None]]:
    """The name of each column in each block of the rows, or None where it holds labels."""
    covariates = {"known": layout.schema.known, "past": layout.schema.past}
    names = {block: [c.name if c.categories is None else None for c in each] for block, each in covariates.items()}
    return {"values": list(layout.schema.targets), **names}


def _stored(panel: Panel, block: str, at: int) -> np.ndarray:
    if block != "values":
        return getattr(panel, block)[:, at]
    return panel.values[np.repeat(np.arange(len(panel.starts)) % panel.schema.width == at, panel.lengths)]


def _written(code: float) -> str:
    """Without the noise in the last digits of a float32."""
    return f"{code:.0f}" if code % 1 == 0 else f"{code:.7g}"


def _is_like_a_code(value: float) -> bool:
    return value in _INTEGER_LIMITS or bool(_LIKE_A_CODE.fullmatch(_written(value)))


def _stands_apart(code: float, values: np.ndarray) -> bool:
    others = np.unique(values[(values != code) & ~np.isnan(values)])
    repeated = np.count_nonzero(values == code) > 1 or _UNMISTAKABLE.fullmatch(_written(code))
    if not repeated or not (others % code).any():  # sales and refunds of one item are multiples of its price
        return False
    nearest = others[0] if code < 0 else others[-1]
    gap = (code - nearest) * np.sign(code)
    return bool(nearest / code < 1 / _FAR and gap > np.ptp(others) * min(1, _SPACINGS / len(others)))
