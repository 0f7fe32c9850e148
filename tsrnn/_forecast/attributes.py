"""What a fitted forecaster shows of its model and its data."""

from dataclasses import fields
from typing import Any

from tsrnn._data.history import History
from tsrnn._data.roles import Names
from tsrnn._forecast import Model


def fitted_attributes(model: Model, history: History) -> dict[str, Any]:
    layout, columns = history.layout, history.layout.columns
    attributes = {f"{field.name}_": getattr(model.settings, field.name) for field in fields(model.settings)}
    return attributes | {
        "history_": model.history,
        "data_notes_": [*history.notes, *model.notes],
        "freq_": layout.clock.calendar.freq,
        "time_col_": columns.time_label,
        "id_col_": _as_parameter(columns.ids),
        "target_col_": _as_parameter(columns.targets),
    }


def _as_parameter(names: Names) -> Any:
    return list(names) if len(names) > 1 else names[0] if names else None
