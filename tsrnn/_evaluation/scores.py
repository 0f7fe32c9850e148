"""The measures of `tsrnn.metrics`, for any number of groups of backtest rows in one pass."""

import numpy as np
import pandas as pd

from tsrnn.metrics import symmetric_errors


def levels_of(frame: pd.DataFrame) -> list[str]:
    """The interval levels that a frame has bounds for, spelled as in its column names, narrowest first."""
    spelled = [str(name).removeprefix("lower_") for name in frame.columns if str(name).startswith("lower_")]
    return sorted((level for level in spelled if f"upper_{level}" in frame.columns), key=float)


def inside(rows: pd.DataFrame, level: str) -> pd.Series:
    return rows["actual"].between(rows[f"lower_{level}"], rows[f"upper_{level}"])


def score_forecast(rows: pd.DataFrame, groups: np.ndarray) -> pd.DataFrame:
    """A row for each group number: the scores of the point forecast, and of the intervals if there are any."""
    scores = score_points(rows, "forecast", groups)
    levels = levels_of(rows)
    if not levels:
        return scores
    losses = []
    for level in levels:
        tail = (1 - float(level) / 100) / 2
        for side, quantile in (("lower", tail), ("upper", 1 - tail)):
            miss = rows["actual"] - rows[f"{side}_{level}"]
            losses.append(np.maximum(quantile * miss, (quantile - 1) * miss))
    terms = {"pinball": sum(losses) / len(losses), **{f"coverage_{level}": inside(rows, level) for level in levels}}
    return scores.join(pd.DataFrame(terms).groupby(groups).mean())


def score_points(rows: pd.DataFrame, column: str, groups: np.ndarray) -> pd.DataFrame:
    actual, predicted = rows["actual"].to_numpy(), rows[column].to_numpy()
    error = predicted - actual
    terms = {"error": error, "absolute": np.abs(error), "squared": error**2, "size": np.abs(actual)}
    terms["symmetric"] = symmetric_errors(actual, predicted)
    means = pd.DataFrame(terms).groupby(groups).mean()
    size = means["size"].where(means["size"] > 0)
    scaled = pd.Series(terms["absolute"] / rows["scale"].to_numpy())
    return pd.DataFrame(
        {
            "mae": means["absolute"],
            "rmse": np.sqrt(means["squared"]),
            "smape": means["symmetric"],
            "wape": means["absolute"] / size,
            "mase": scaled.groupby([groups, rows["series"].to_numpy()]).mean().groupby(level=0).mean(),
            "bias": means["error"] / size,
        }
    )
