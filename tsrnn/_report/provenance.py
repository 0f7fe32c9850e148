"""Where the forecast came from: the data, the inputs, the settings and the versions."""

import platform
from importlib.metadata import version
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd

from tsrnn import __version__
from tsrnn._data.calendar.grids import show
from tsrnn._data.events import read_events
from tsrnn._data.tables import listed, read_input
from tsrnn._evaluation.estimators import answers_of, fitted_panel, last_step, notes_of
from tsrnn._report.blocks import Block, Bullets, Text, TextTable
from tsrnn._report.review import Review
from tsrnn._wording import NO_VALUE, count, step_name

_MAX_ROWS = 31  # a month of days is listed whole
_SAMPLE_ROWS = 12  # of a longer list
_MAX_COLUMNS = 6  # as many as fit across a page
_LIBRARIES = ("numba", "numpy", "pandas", "scikit-learn", "matplotlib", "holidays")


def data_notes(review: Review) -> list[Block]:
    panel, model = review.panel, last_step(review.model)
    missing = np.isnan(panel.values).sum()
    notes = [
        f"{count(len(review.data.table), 'row')} were read as {count(len(panel.starts), 'series')}, with a value each "
        f"{step_name(panel.calendar)}, {review.period}. Missing values: {f'{missing:,}' if missing else 'none'}."
    ]
    schema = (fitted_panel(model) or panel).schema
    static = schema.static[:-1] if len(schema.targets) > 1 else schema.static
    for kind, covariates in (("known ahead", schema.known), ("known afterwards", schema.past), ("fixed", static)):
        if covariates:
            notes.append(f"Inputs that are {kind}: {listed((covariate.name for covariate in covariates), 20)}.")
    if country := getattr(model, "country", None):
        notes.append(f"The public holidays of {country} were used.")
    return [Bullets([*notes, *notes_of(model, review.horizon, review.future)])]


def future_values(review: Review) -> list[Block]:
    blocks = [*_covariates(review), *_events(review)]
    return blocks or [Text("None. The forecast rests on the history and the calendar alone.")]


def settings(review: Review) -> list[Block]:
    data = "X" if review.data.y is None else "X, y"
    lines = [f"model = {_constructor(review.model)}", f"model.fit({data})"]
    if review.has_paths:
        future = "" if review.future is None else ", future=future"
        lines.append(f"model.forecast_totals(by=None{future})  # the range of the total")
    if review.folds.result is not None:
        lines.append(f"backtest(model, {data}, {review.folds.arguments})  # accuracy")
    blocks: list[Block] = [Text("\n".join(lines), "code")]
    if fitted_panel(review.model) is not None:
        resolved = answers_of(review.model).model.settings.resolved
        chosen = ", ".join(
            f"{name}={_cell(value)}" for name, value in sorted(resolved.items()) if isinstance(value, str | int | float)
        )
        blocks.append(Text(f"Settings as resolved: {chosen}.", "note"))
    versions = [
        f"tsrnn {__version__}",
        f"Python {platform.python_version()}",
        *(f"{n} {version(n)}" for n in _LIBRARIES),
    ]
    return [*blocks, Text(f"Versions: {', '.join(versions)}.", "note")]


def _covariates(review: Review) -> list[Block]:
    if not review.known:
        return []
    data = review.data
    table = data.table if review.future is None else read_input(review.given_future)
    keys = [name for name in (*review.panel.schema.id_columns, review.actuals.time_column) if name in table]
    names = [covariate.name for covariate in review.known]
    if not all(name in table for name in names):  # a Pipeline made them from the user's columns
        names = [name for name in table.frame.columns if name not in (*keys, *data.unknown_ahead)]
    given = pd.DataFrame({name: table[name].array for name in (*keys, *names)})
    if review.future is None:
        first, last = review.outlooks[0].span
        given = given.iloc[data.between(first - 1, last)]
    blocks: list[Block] = [Text("The forecast holds only as far as these values come true.")]
    if len(given) > _MAX_ROWS or len(names) > _MAX_COLUMNS:
        shown = names[:_MAX_ROWS]
        blocks.append(TextTable({"Input": [*map(str, shown)], "Values": [_extent(given[n]) for n in shown]}, (0, 1)))
    return [*blocks, *_listing(given[[*keys, *names[:_MAX_COLUMNS]]], len(keys))]


def _events(review: Review) -> list[Block]:
    model, calendar = last_step(review.model), review.panel.calendar
    if getattr(model, "events", None) is None:
        return []
    events = read_events(model.events, review.panel.schema.id_columns)
    starts, ends = calendar.spans(np.array(review.outlooks[0].span))
    coming = events[(events["date"] >= pd.Timestamp(starts[0]).normalize()) & (events["date"] < ends[-1])]
    text = f"The model was told of {count(len(events), 'event day')}, {len(coming):,} of them in the forecast period."
    return [Text(text), *(_listing(coming, coming.shape[1]) if len(coming) else [])]


def _listing(frame: pd.DataFrame, n_keys: int) -> list[Block]:
    shown = frame.head(_MAX_ROWS if len(frame) <= _MAX_ROWS else _SAMPLE_ROWS)
    columns: dict[str, Any] = {str(name): [*map(_cell, column)] for name, column in shown.items()}
    note = [Text(f"The first {len(shown)} of {len(frame):,} rows.", "note")] if len(shown) < len(frame) else []
    return [TextTable(columns, tuple(range(n_keys))), *note]


def _extent(column: pd.Series) -> str:
    seen, blank = column.dropna(), f"; {column.isna().sum():,} blank" if column.hasnans else ""
    if column.dtype.kind in "iuf" and len(seen):
        return f"{_cell(seen.min())} to {_cell(seen.max())}, {seen.mean():,.4g} on average{blank}"
    return (listed(seen.unique()) or "none") + blank


def _cell(value: Any) -> str:
    if pd.isna(value):
        return NO_VALUE
    if isinstance(value, pd.Timestamp):
        return show(value)
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _constructor(model: Any) -> str:
    """Like scikit-learn's repr, but never cut short, and with a name in place of a frame."""
    if isinstance(model, list | tuple) and any(
        hasattr(part, "get_params") or isinstance(part, tuple) for part in model
    ):
        inner = ", ".join(map(_constructor, model))
        return f"[{inner}]" if isinstance(model, list) else f"({inner})"
    if not hasattr(model, "get_params") or isinstance(model, type):
        return f"{type(model).__name__}(...)" if " at 0x" in repr(model) else repr(model)
    defaults = signature(type(model)).parameters
    given = [
        f"{name}={name if hasattr(value, 'columns') else _constructor(value)}"
        for name, value in model.get_params(deep=False).items()
        if name != "verbose" and (name not in defaults or repr(value) != repr(defaults[name].default))
    ]
    return f"{type(model).__name__}({', '.join(given)})"
