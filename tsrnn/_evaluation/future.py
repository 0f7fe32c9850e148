"""A fitted model's forecast of the real future, in the same form as a backtest's rows."""

from typing import Any

import pandas as pd

from tsrnn._data.tables import to_pandas
from tsrnn._evaluation.folds import locate, read_forecast, transform
from tsrnn._evaluation.source import Source, last_step


def future_rows(model: Any, source: Source, horizon: int, future: Any) -> pd.DataFrame:
    """Series, position, forecast, mean and bounds."""
    last = last_step(model)
    result = last.forecast(horizon, **_given(model, future))
    return read_forecast(result, last, source, int(source.panel.ends.max()) - 1)


def explained_rows(model: Any, source: Source, future: Any) -> pd.DataFrame:
    """The forecast and the parts that add up to it, indexed by series and position."""
    last = last_step(model)
    frame = to_pandas(last.explain(**_given(model, future)))
    where = locate(frame[[*last.panel_.keys.columns, last.time_col_, "forecast"]], last, source)
    parts = frame.drop(columns=[*last.panel_.keys.columns, last.time_col_])
    return parts.set_axis(pd.MultiIndex.from_frame(where[["series", "position"]]))


def _given(model: Any, future: Any) -> dict[str, Any]:
    return {} if future is None else {"future": transform(model, future)}
