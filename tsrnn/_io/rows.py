"""The rows of a table that are not data: blanks, totals, footnotes and repeats of the header."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from tsrnn._data.dates import spells_date
from tsrnn._data.spellings import plain

_TOTAL = re.compile(
    r"\b(?:(?:sub|grand)?total(?:s|e|es)?|totaal|sum|summe|somme|suma|gesamt\w*|average)\b|[合总總小]\s?[计計]|汇总"
)
_LONGEST_FOOTER = 30  # rows
_NEARLY_ALL = 0.9  # of the dates have a total, or it is a name such as Total Care
_GLANCE = 2_000  # rows at either end of a table


def data_rows(table: pd.DataFrame, time: str | None) -> pd.DataFrame:
    """`table`, whose text is categorical, without its other rows. A row that has a date stays."""
    if time is None:
        return _without_last_total(table.dropna(how="all"))
    no_date = _where(table[time], _has_no_date, blank=True)
    if not no_date.any():
        return table
    undated = table[no_date]
    filled = undated.notna().sum(axis=1)
    footer = undated.index.isin(_footer(table, undated))
    other = (filled == 0) | (footer & (filled == 1)) | (undated[time] == time) | _labelled_total(undated)
    return _without(table, undated.index[other])


def without_bare_total(table: pd.DataFrame, time: str | None) -> pd.DataFrame:
    """`table`, now typed, without a last row that has no date and adds up the rows above."""
    if time is not None and len(table) > 1 and pd.isna(table[time].iloc[-1]):
        numbers = table.select_dtypes("number")
        if (np.isclose(numbers.iloc[:-1].sum(), numbers.iloc[-1], rtol=1e-3) & (numbers.iloc[-1] != 0)).any():
            return table.iloc[:-1]
    return table


def without_dated_totals(table: pd.DataFrame, labels: pd.DataFrame, time: str | None) -> pd.DataFrame:
    """`table`, now typed, without rows that `labels` calls totals, if they do add up the other rows of each date."""
    if time is None or not (_labelled_total(labels[:_GLANCE]).any() or _labelled_total(labels[-_GLANCE:]).any()):
        return table
    labelled, numbers = _labelled_total(labels), table.select_dtypes("number")
    totals, others = (numbers[rows].groupby(table[time][rows]).sum() for rows in (labelled, ~labelled))
    if 2 * labelled.sum() >= len(table) or len(totals) < _NEARLY_ALL * len(others):
        return table
    others = others.reindex(totals.index)
    levels = (totals.sum() / others.sum()).round()  # subtotals and a grand total each count every row once
    adds_up = np.isclose(totals, others * levels, rtol=1e-3).all(axis=0) & (levels >= 1)
    return table[~labelled] if adds_up.any() else table


def _has_no_date(cell: str) -> bool:
    """Text that begins with a digit is taken for a date, so that a mistyped one is reported and not dropped."""
    return bool(_TOTAL.search(cell.lower())) if cell[0].isdigit() else not spells_date(cell)


def _where(column: pd.Series, test: Callable[[str], object], blank: bool = False) -> np.ndarray:
    if column.dtype != "category":
        return column.isna().to_numpy() & blank
    passed = [isinstance(cell, str) and bool(test(cell)) for cell in column.cat.categories]
    return np.array([*passed, blank])[column.cat.codes.to_numpy()]


def _labelled_total(rows: pd.DataFrame) -> np.ndarray:
    labelled = np.zeros(len(rows), dtype=bool)
    for _, column in rows.select_dtypes("category").items():
        labelled |= _where(column.cat.remove_unused_categories(), lambda cell: _TOTAL.search(plain(cell)))
    return labelled


def _footer(table: pd.DataFrame, undated: pd.DataFrame) -> pd.Index:
    """The undated rows at the end that hold words."""
    tail = table.index[-_LONGEST_FOOTER:]
    last_dated = max(tail.difference(undated.index), default=0)
    rows = undated.loc[undated.index > last_dated].select_dtypes("category")
    wordy = [any(isinstance(cell, str) and not cell[0].isdigit() for cell in row) for row in rows.to_numpy(object)]
    return rows.index[np.array(wordy, dtype=bool)]


def _without_last_total(table: pd.DataFrame) -> pd.DataFrame:
    """With no dates to go by, a last row is a total if its first cell says so and no other row's does."""
    labelled = _labelled_total(table.iloc[:, :1])
    return _without(table, table.index[-1:]) if labelled[-1:].any() and labelled.sum() == 1 else table


def _without(table: pd.DataFrame, rows: pd.Index) -> pd.DataFrame:
    kept = table.drop(index=rows)
    for name in kept.select_dtypes("category"):
        kept[name] = kept[name].cat.remove_unused_categories()
    return kept
