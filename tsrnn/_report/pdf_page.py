"""A4 pages to write on from top to bottom, in inches from the top left corner."""

import re
from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import FancyBboxPatch

from tsrnn.plotting._style import INK, literal, text_width

WIDTH, HEIGHT, MARGIN = 8.27, 11.69, 0.65
INNER = WIDTH - 2 * MARGIN
BOTTOM = HEIGHT - 0.8
_BOLD = 1.14  # how much wider bold letters are
_WORDS = re.compile(r"[\u2e80-\uffff]\s*|[^\s\u2e80-\uffff]+\s*")  # Chinese may break after any letter


class Pages:
    def __init__(self) -> None:
        self.figures: list[Figure] = []
        self.turn()

    def turn(self) -> None:
        self.figure, self.top = Figure(figsize=(WIDTH, HEIGHT)), MARGIN
        self.figures.append(self.figure)

    def make_room(self, height: float) -> None:
        if self.top + height > BOTTOM and self.top > MARGIN:
            self.turn()

    def write(self, lines: list[str], left: float, top: float, size: float, color: str = INK, **style: Any) -> float:
        """Return the top of the next line."""
        for line in lines:
            baseline = 1 - (top + 0.72 * leading(size)) / HEIGHT
            self.figure.text(left / WIDTH, baseline, line, size=size, color=color, **literal(line), **style)
            top += leading(size)
        return top

    def rule(self, top: float, color: str) -> None:
        ends = [MARGIN / WIDTH, 1 - MARGIN / WIDTH]
        self.figure.add_artist(Line2D(ends, [1 - top / HEIGHT] * 2, color=color, linewidth=0.6))

    def box(self, left: float, top: float, width: float, height: float, fill: str, edge: str = "none") -> None:
        corner, shape = (left, HEIGHT - top - height), "round,pad=0,rounding_size=0.07"
        style: dict[str, Any] = {
            "facecolor": fill,
            "edgecolor": edge,
            "linewidth": 0.6,
            "transform": self.figure.dpi_scale_trans,
        }
        self.figure.add_artist(FancyBboxPatch(corner, width, height, shape, zorder=-1, **style))


def leading(size: float) -> float:
    return 1.45 * size / 72


def measure(text: str, size: float, bold: bool = False) -> float:
    return text_width(text, size * _BOLD if bold else size)


def wrap(text: str, width: float, size: float, bold: bool = False) -> list[str]:
    """Break between words, or within one that is wider than a line."""
    lines = []
    for paragraph in text.splitlines():
        lines.append("")
        for word in _WORDS.findall(paragraph):
            for piece in word if measure(word.rstrip(), size, bold) > width else [word]:
                if lines[-1] and measure((lines[-1] + piece).rstrip(), size, bold) > width:
                    lines.append("")
                lines[-1] += piece
    return [" ".join(line.split()) for line in lines]
