"""The look of every figure, set on the axes and never on matplotlib's global settings."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Self

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.dates import DAILY, AutoDateLocator, ConciseDateFormatter, DateLocator, DayLocator
from matplotlib.font_manager import FontProperties, findfont, findSystemFonts, fontManager, get_font, get_font_names
from matplotlib.ft2font import FT2Font
from matplotlib.ticker import Formatter, MaxNLocator
lazy import matplotlib.pyplot as plt

from tsrnn._wording import short_numbers

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
BLUE, ORANGE, GREEN, PURPLE, SKY = "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9"
INK, MUTED, GREY, GRID = "#26303b", "#5d6875", "#9aa4af", "#e6e9ed"
SMALL = 9  # points
_MARK_SIZE = 8  # points, of the names of holidays and events
_LANE = 0.16  # inches, the height of a row of those names
_MAX_LANES = 3


class Display:
    """Holds what one figure shows. A subclass says how it is drawn."""

    _size = (5.2, 3.4)  # inches, of a figure that the display makes itself

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw on `ax`, or on a new figure, and return the display."""
        self.ax_ = new_axes(self._size) if ax is None else ax
        self.figure_ = self.ax_.figure
        dress(self.ax_)
        self._draw(self.ax_)
        return self

    def _draw(self, ax: Axes) -> None:
        raise NotImplementedError


class ShortNumbers(Formatter):
    """Tick labels such as 1.2M."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return short_numbers([x])[0]

    def format_ticks(self, values: list[float]) -> list[str]:
        return short_numbers(values) if len(values) else []


def new_axes(size: tuple[float, float]) -> Axes:
    return plt.subplots(figsize=size, layout="constrained")[1]


def dress(ax: Axes) -> None:
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.spines["bottom"].set_color(GREY)
    ax.tick_params(colors=GREY, labelcolor=MUTED, labelsize=SMALL, left=False, which="both")
    ax.grid(axis="y", color=GRID, linewidth=0.8)
    ax.set_axisbelow(True)
    for axis in (ax.xaxis, ax.yaxis):
        axis.label.set(color=MUTED, fontsize=SMALL)
        axis.get_offset_text().set(color=MUTED, fontsize=SMALL)


def literal(text: str) -> dict[str, Any]:
    """Settings under which a user's text shows as typed: no mathematics, and each letter in a font that has it."""
    families = list(mpl.rcParams["font.family"])
    for letter in dict.fromkeys(letter for letter in text if not letter.isascii()):
        fonts = (get_font(findfont(FontProperties(family=[family]))) for family in families)
        if not any(font.get_char_index(ord(letter)) for font in fonts):
            families += _fallback(ord(letter))
    return {"parse_math": False, "usetex": False, "fontfamily": families}


@cache
def _fallback(code: int) -> list[str]:
    """The family of the best font that has the letter, if any has."""
    for path in _font_files():
        with suppress(RuntimeError, OSError):  # a damaged font, or one of bitmaps
            font = FT2Font(path)
            if font.scalable and font.get_char_index(code):
                if font.family_name not in get_font_names():  # matplotlib lists fonts only on its first run
                    fontManager.addfont(path)
                return [font.family_name]
    return []


@cache
def _font_files() -> list[str]:
    """Chinese in its simplified forms comes first, then upright sans-serif fonts."""

    def rank(path: str) -> tuple[bool, bool, bool, str]:
        name = Path(path).name
        styled = bool(re.search("bold|italic|oblique|light|mono", name.lower()))
        return not re.search("SansCJK.*Regular|SansSC|msyh|PingFang", name), styled, "Sans" not in name, name

    paths = {*findSystemFonts(), *(font.fname for font in fontManager.ttflist)}
    return sorted((path for path in paths if "LastResort" not in path), key=rank)


def text_width(text: str, size: float) -> float:
    """In inches, at `size` points of matplotlib's own font, which is a wide one. It needs no renderer."""
    widths = _letter_widths()
    return sum(widths.get(letter, 1.0) for letter in text) * size / 72


@cache
def _letter_widths() -> dict[str, float]:
    """As shares of the font size. Chinese and other letters that are not listed are about square."""
    font = FT2Font(findfont("DejaVu Sans"))
    font.set_size(100, 72)
    codes = [code for code in font.get_charmap() if code < 0x500 or 0x2010 <= code < 0x2030]
    return {chr(code): font.load_char(code).linearHoriAdvance / 65536 / 100 for code in codes}


def shorten(text: str, length: int) -> str:
    """One line of about `length` Latin letters' width. The middle goes, as names often differ only at the end."""
    text = " ".join(text.split())
    keep = max(int(len(text) * length * text_width("n", 1) / (text_width(text, 1) or 1) + 0.01), 3)
    if len(text) <= keep:
        return text
    return f"{text[: keep // 2].rstrip()}\N{HORIZONTAL ELLIPSIS}{text[-((keep - 1) // 2) :].lstrip()}"


def width_of(ax: Axes) -> float:
    """In inches."""
    return ax.bbox.width / ax.figure.dpi


def set_title(ax: Axes, text: str, size: float = 10.5) -> None:
    legend = ax.get_legend()
    pad = 5 + (legend.get_window_extent().height * 72 / ax.figure.dpi if legend else 0)
    length = int(width_of(ax) * 112 / size)
    parts = text.rsplit(" / ", 1) if shorten(text, length) != text else [text]  # several ids may take two lines
    text = "\n".join(shorten(part, length) for part in parts)
    ax.set_title(text, loc="left", color=INK, fontsize=size, pad=pad, y=1, **literal(text))


def add_legend(ax: Axes, handles: Sequence[Any] | None = None, columns: int | None = None) -> None:
    """Above the axes, where it hides no data."""
    handles = ax.get_legend_handles_labels()[0] if handles is None else handles
    columns = columns or _legend_columns([str(handle.get_label()) for handle in handles], width_of(ax) + 0.35)
    spacing: dict[str, Any] = {
        "handlelength": 1.2,
        "handletextpad": 0.45,
        "columnspacing": 1.0,
        "borderaxespad": 0,
        "borderpad": 0.3,
    }
    place: dict[str, Any] = {"loc": "lower right", "bbox_to_anchor": (1, 1), "ncols": columns}
    legend = ax.legend(handles=handles, frameon=False, fontsize=SMALL, labelcolor=MUTED, **place, **spacing)
    for text in legend.get_texts():
        text.set(**literal(text.get_text()))


def _legend_columns(labels: list[str], room: float) -> int:
    """As many as fit in `room` inches."""
    widths = np.array([text_width(label, SMALL) + 2.65 * SMALL / 72 for label in labels])  # with handle and spacing
    fitting = (n for n in range(len(labels), 1, -1) if sum(map(max, np.array_split(widths, n))) <= room)
    return next(fitting, 1)


def value_axis(axis: Axis, ticks: int = 5) -> None:
    axis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 2.5, 5, 10], min_n_ticks=3))
    axis.set_major_formatter(ShortNumbers())


def step_axis(axis: Axis, ticks: int = 8) -> None:
    axis.set_major_locator(MaxNLocator(ticks, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    axis.set_major_formatter(ShortNumbers())


def time_axis(ax: Axes, times: pd.Index) -> None:
    ticks = int(min(max(width_of(ax) * 1.5, 5), 12))
    ax.margins(x=0.01)
    if not isinstance(times, pd.DatetimeIndex):
        step_axis(ax.xaxis, ticks - 1)
        return
    locator = _date_locator(np.ptp(ax.get_xlim()), ticks)
    formats, zeros = ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%S.%f"], ["", "%Y", "%d %b", "%d %b", "%H:%M", "%H:%M"]
    offsets = ["", "%Y", "%Y", "%d %b %Y", "%d %b %Y", "%d %b %Y %H:%M"]
    ax.xaxis.set_major_locator(locator)
    ax.xaxis.set_major_formatter(ConciseDateFormatter(locator, "UTC", formats, offsets, zeros))


def _date_locator(days: float, ticks: int) -> DateLocator:
    """Days are spaced evenly, as the automatic choice puts the 29th beside the 1st."""
    intervals = [interval for interval in (1, 2, 4, 7, 14) if days / interval <= ticks]
    if days > 3 and intervals and days < 85:
        return DayLocator(interval=intervals[0], tz="UTC")
    locator = AutoDateLocator("UTC", minticks=2, maxticks=ticks)
    locator.intervald[DAILY] = [1, 7, 14, 31]
    return locator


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
        style = {"ha": "center", "va": "bottom", "size": _MARK_SIZE, "color": MUTED, "bbox": backing, **literal(text)}
        ax.text(middle / width, tops[at] + lane / 10, text, transform=ax.transAxes, **style)


def _place_labels(places: np.ndarray, names: list[str], width: float) -> dict[int, tuple[str, float, int]]:
    """For the marks that get a label: its text, its middle in inches, and its lane."""
    labels: dict[int, tuple[str, float, int]] = {}
    for at, (place, name) in enumerate(zip(places, names, strict=True)):
        text = shorten(name, 36 if width > 5 else 22)
        half = text_width(text, _MARK_SIZE) / 2
        middle = min(max(place, half), width - half)
        near = [
            (other, lane)
            for other, there, lane in labels.values()
            if abs(there - middle) < half + text_width(other, _MARK_SIZE) / 2 + 0.06
        ]
        free = sorted(set(range(_MAX_LANES)) - {lane for _, lane in near})
        if free and text not in [other for other, _ in near]:  # the days of one feast share a label
            labels[at] = (text, middle, free[0])
    return labels
