"""What a fitted forecaster shows of its model and its data."""

from typing import Any

import pandas as pd

from tsrnn._data.history import History
from tsrnn._data.roles import Names
from tsrnn._forecast.model import Model


def fitted_attributes(model: Model, history: History) -> dict[str, Any]:
    layout, columns = history.layout, history.layout.columns
    attributes = {f"{name}_": value for name, value in model.settings.resolved.items()}
    return attributes | {
        "history_": pd.DataFrame(model.ensemble.history),
        "data_notes_": [*history.notes, *model.notes],
        "freq_": layout.clock.calendar.freq,
        "time_col_": columns.time_label,
        "id_col_": _as_parameter(columns.ids),
        "target_col_": _as_parameter(columns.targets),
    }


def _as_parameter(names: Names) -> Any:
    return list(names) if len(names) > 1 else names[0] if names else None
