"""Holidays and events along the top of a chart."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from tsrnn.plotting._style import MUTED, PURPLE, literal, shorten, text_width, width_of

_SIZE = 8  # points
_LANE = 0.16  # inches
_MAX_LANES = 3


def draw_marks(ax: Axes, marks: pd.Series) -> None:
    """A line for each, and as many names as fit, in the order given. The y axis grows to make room for them."""
    (left, right), width = ax.get_xlim(), width_of(ax)
    places = (np.asarray(ax.convert_xunits(marks.index), dtype=float) - left) / (right - left) * width
    labels = _place_labels(places, marks.to_list(), width)
    lane = _LANE * ax.figure.dpi / ax.bbox.height
    floor = max(1 - lane * (1 + max(label[2] for label in labels.values())), 0.5)
    bottom, top = ax.get_ylim()
    ax.set_ylim(bottom, bottom + (top - bottom) / floor)
    tops = [floor + lane * labels[at][2] if at in labels else floor for at in range(len(marks))]
    line: dict[str, Any] = {"color": PURPLE, "linewidth": 0.9, "alpha": 0.7, "linestyle": (0, (2, 2)), "zorder": 1}
    ax.vlines(marks.index, 0, tops, transform=ax.get_xaxis_transform(), gid="events", **line)
    ax.set_xlim(left, right)
    backing = {"facecolor": ax.get_facecolor(), "linewidth": 0, "pad": 0.5}
    for at, (text, middle, _) in labels.items():
        style = {"ha": "center", "va": "bottom", "size": _SIZE, "color": MUTED, "bbox": backing, **literal(text)}
        ax.text(middle / width, tops[at] + lane / 10, text, transform=ax.transAxes, **style)


def _place_labels(places: np.ndarray, names: list[str], width: float) -> dict[int, tuple[str, float, int]]:
    """For the marks that get a label: its text, its middle in inches, and its lane."""
    labels: dict[int, tuple[str, float, int]] = {}
    for at, (place, name) in enumerate(zip(places, names, strict=True)):
        text = shorten(name, 36 if width > 5 else 22)
        half = text_width(text, _SIZE) / 2
        middle = min(max(place, half), width - half)
        near = [
            (other, lane)
            for other, there, lane in labels.values()
            if abs(there - middle) < half + text_width(other, _SIZE) / 2 + 0.06
        ]
        free = sorted(set(range(_MAX_LANES)) - {lane for _, lane in near})
        if free and text not in [other for other, _ in near]:  # the days of one feast share a label
            labels[at] = (text, middle, free[0])
    return labels
