"""The user's own events: named days that move a metric."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from tsrnn._data.dates import parse_dates
from tsrnn._data.tables import to_pandas
from tsrnn._errors import DataError


def read_events(events: Any, id_columns: Sequence[Any] = ()) -> pd.DataFrame:
    """Check the user's events: a frame of `event`, `date` (local midnight) and those id columns that it has.

    A blank id means every series.
    """
    frame = to_pandas(events)
    if not isinstance(frame, pd.DataFrame):
        raise DataError(f"events must be a frame with the columns 'event' and 'date', not {type(events).__name__}.")
    frame = _named(frame, id_columns)
    frame = frame[frame["event"].notna() | frame["date"].notna()]
    dates = parse_dates(frame["date"])
    names = frame["event"].astype("string").str.strip().replace("", pd.NA)
    for column, blank in (("event", names.isna()), ("date", dates.isna())):
        if blank.any():
            raise DataError(f"Row {blank.idxmax()} of events has a blank {column!r}. Fill it in or drop the row.")
    days = dates.dt.tz_localize(None).to_numpy().astype("datetime64[D]").astype("datetime64[s]")
    frame = frame.assign(event=names.astype(str), date=days)
    for column in frame.columns[2:]:
        frame[column] = frame[column].mask(frame[column].astype(str).str.strip() == "")
    return frame.drop_duplicates().sort_values(["date", "event"], kind="stable", ignore_index=True)


def _named(frame: pd.DataFrame, id_columns: Sequence[Any]) -> pd.DataFrame:
    """The columns that count, whatever their letter case and spacing, with rows numbered from 0."""
    wanted = {str(name).strip().casefold(): name for name in (*id_columns, "event", "date")}
    frame = frame.reset_index(drop=not any(frame.index.names))
    frame = frame.rename(
        columns=lambda name: name if name in id_columns else wanted.get(str(name).strip().casefold(), name)
    )
    found = list(frame.columns)
    kept = ["event", "date", *(name for name in id_columns if name in found and name not in ("event", "date"))]
    for name in kept:
        if found.count(name) != 1:
            raise DataError(
                f"events needs exactly one column {name!r}, and has the columns {found}. It takes a row for each "
                "day of each event: the name under 'event' and the day under 'date'."
            )
    return frame[kept]
