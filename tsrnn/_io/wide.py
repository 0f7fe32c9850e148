"""A table with its periods across the columns, as a long table."""

import re

import numpy as np
import pandas as pd

from tsrnn._data.dates import looks_like_dates, parse_dates
from tsrnn._data.spellings import date_part, suggests_time
from tsrnn._data.tables import listed
from tsrnn._io.dtypes import ReadOptions
from tsrnn._io.structure import FEWEST_PERIODS, distinct_names, kind_of, period_columns, says_total

_LONGER_PERIOD = re.compile(r"\b(?:fy|cy|ytd|[hq]\d)|^\d{4}$", re.IGNORECASE)


def unpivot(table: pd.DataFrame, options: ReadOptions) -> pd.DataFrame:
    """A row for each label and period, with the column `value`. Any other table is returned as it is."""
    unit, found = period_columns(list(table))
    if not found and options.date_format:
        unit, found = "date", [at for at, name in enumerate(table) if options.reads_dates(pd.Series([name]))]
    if len(found) < FEWEST_PERIODS or not _is_wide(table.iloc[:, : found[0]], unit, options):
        return table
    labels, periods = _split_columns(table, found, options)
    filled = np.column_stack([(table[name].notna() & (table[name] != "")).to_numpy(bool) for name in periods])
    if not len(used := np.flatnonzero(filled.any(axis=0))):
        return table[:0]
    periods = periods.iloc[used[0] : used[-1] + 1]  # the months that a year has yet to fill are not history
    table = table[filled.any(axis=1)]
    values = pd.concat([table[name] for name in periods]).array
    times = parse_dates(periods.rename(unit), options.date_format) if unit == "date" else periods
    row, period = np.divmod(np.arange(len(values)), len(periods))
    columns = [table[name].array.take(row) for name in labels]
    columns += [times.array.take(period), values.take(period * len(table) + row)]
    time = options.time_col if options.time_col and not any(map(options.is_time, labels)) else unit
    return pd.DataFrame(dict(zip(distinct_names([*labels, time, "value"]), columns, strict=True)), table.index[row])


def _is_wide(left: pd.DataFrame, unit: str, options: ReadOptions) -> bool:
    """False if the columns `left` of the periods hold the times, or lack the year that months or quarters need."""
    if unit == "date":
        timed = [name for name in left if options.is_time(name) or name == left.columns[0]]
        return not any(
            looks_like_dates(left[name]) or (suggests_time(name) and options.reads_dates(left[name])) for name in timed
        )
    has_year = any(date_part(name) == "year" or name == "Unnamed: 0" for name in left)
    return (unit == "year" or has_year) and not any(looks_like_dates(left[name]) for name in left)


def _split_columns(table: pd.DataFrame, found: list[int], options: ReadOptions) -> tuple[list[str], pd.Series]:
    """The labels, and the periods by column number. A mistyped period is kept, to be reported; totals are not."""
    names = pd.Series(table.columns, pd.RangeIndex(1, table.shape[1] + 1, name="column"))
    span = names.iloc[found[0] : found[-1] + 1]
    periods = span[span.isin(names.iloc[found]) | ~(span.map(says_total) | span.str.contains(_LONGER_PERIOD))]
    labels = [name for name in names.iloc[: found[0]] if not says_total(name)]
    for name in names.iloc[found[-1] + 1 :]:
        if options.is_id(name) or table[name].dropna().astype(str).map(kind_of).eq("text").mean() > 0.5:
            labels.append(name)
    if len(others := names[~names.isin([*labels, *periods])]):
        options.note(f"The periods run across the columns. Left out beside them: {listed(others)}.")
    return labels, periods
