"""Whether a target's values add up, as sales do, or have only an average, as a rate or a price has."""

import re

import numpy as np

from tsrnn._data.panel import Panel, mean_changes

_QUALIFIERS = {
    "sum": r"total|sum",
    "mean": r"%|°|pct|percent\w*|per|average|avg|mean|median|rate|ratio|index",
}
_NOUNS = {
    "sum": r"sale|sold|revenue|turnover|income|profit|cost|spend|amount|unit|quantity|qty|volume|count|order|demand|"
    r"consumption|production|energy|visit|kwh|mwh",
    "mean": r"price|share|score|rating|yield|temp|temperature|humidity|pressure|speed|occupancy|utili[sz]ation|level|"
    r"balance|inventory|stock|headcount|population",
}
_SAMPLE = 200  # series, which is plenty for a majority
_CREEP = 0.03  # of its size: the most that a rate moves in a usual step. Amounts start anew at each, and move more.
_CARRY_OVER = 0.5  # of its standard deviation: the same. Values that owe nothing to the one before move by 1.13.


def sum_or_mean(name: str, panel: Panel, series: np.ndarray) -> str:
    """By the target's name, in which the last noun counts; or else by how most of its series behave."""
    words = re.findall(r"[a-z]+|[%°]", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    for patterns in (_QUALIFIERS, _NOUNS):
        if found := [how for word in words for how in patterns if re.fullmatch(f"(?:{patterns[how]})s?", word)]:
            return found[-1]
    sample = panel.select(series[:: -(-len(series) // _SAMPLE)])
    seen = sample.values[~np.isnan(sample.values)]
    if (seen == seen.round()).all():  # counts
        return "sum"
    if seen.min() >= 0 and seen.max() <= 1:  # shares
        return "mean"
    steps = mean_changes(sample.values, sample.offsets, 1, sample.lengths[:, None])[:, 0]
    each = np.split(sample.values, sample.offsets[1:-1])
    return "mean" if 2 * sum(map(_carries_over, each, steps, strict=False)) > len(each) else "sum"


def _carries_over(values: np.ndarray, step: float) -> bool:
    """A value is close to the one before it. A scale that crosses zero, like a thermometer's, has no size."""
    values = values[~np.isnan(values)]
    return len(values) > 1 and step < _CARRY_OVER * values.std() and (values.min() < 0 or step < _CREEP * values.mean())
