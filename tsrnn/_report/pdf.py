"""A report as a PDF, laid out and drawn by matplotlib."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import FancyBboxPatch

from tsrnn._report.blocks import Block, Bullets, Cards, Charts, Document, Download, Text, TextTable
from tsrnn._report.drawing import draw_chart, house_style
from tsrnn.plotting._style import BLUE, GREY, GRID, INK, MUTED, literal, shorten, text_width

WIDTH, HEIGHT = 8.27, 11.69  # A4; all lengths are in inches, and sizes of text in points
MARGIN = 0.65
INNER = WIDTH - 2 * MARGIN
BOTTOM = HEIGHT - 0.8
_BOLD = 1.14  # how much wider bold letters are
_WORDS = re.compile(r"[\u2e80-\uffff]\s*|[^\s\u2e80-\uffff]+\s*")  # Chinese may break after any letter
_NAVY, _PALE = "#12344d", "#bfd2e0"
_TONES = {"good": "#00785a", "fair": "#946200", "bad": "#b8420a", "plain": INK}
_STYLES = {  # size, colour, weight, fill
    "title": (19, INK, "bold", None),
    "section": (12.5, INK, "bold", None),
    "target": (11, BLUE, "bold", None),
    "heading": (9, INK, "bold", None),
    "body": (8.5, INK, "normal", None),
    "note": (7.5, MUTED, "normal", None),
    "warning": (8, "#5f4300", "normal", "#fdf3dc"),
    "code": (8, INK, "normal", "#f4f6f8"),
}
_CHART_HEIGHTS = (3.0, 2.25, 1.7)  # for one, two and three in a row
_GAP = 0.12  # between blocks
_PAD = 0.13  # inside a box
_CELL = 8  # the size of text in a table
_LINES_PER_PAGE = 50


class Pages:
    """Pages to write on from top to bottom, measured from the top left corner."""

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


def write_pdf(document: Document, path: Path) -> None:
    with house_style(), PdfPages(path, metadata={"Title": document.title, "CreationDate": None}) as file:
        pages = Pages()
        _flow(pages, [Text(document.title, "title"), Text(document.subtitle, "body")])
        for section in document.sections:
            pages.top += 0.18 if section.title else 0
            _flow(pages, [Text(section.title, "section"), *section.blocks] if section.title else section.blocks)
        for number, figure in enumerate(pages.figures, 1):
            pages.figure = figure
            pages.write([document.footer], MARGIN, HEIGHT - 0.55, 7, MUTED)
            pages.write([f"{number} of {len(pages.figures)}"], WIDTH - MARGIN, HEIGHT - 0.55, 7, MUTED, ha="right")
            file.savefig(figure)


def _flow(pages: Pages, blocks: Sequence[Block]) -> None:
    for at, block in enumerate(blocks):
        pages.make_room(_least_height(blocks[at:]))
        match block:
            case Text():
                _text(pages, block)
            case Bullets():
                _bullets(pages, block)
            case Cards():
                _cards(pages, block)
            case TextTable():
                _table(pages, block)
            case Charts():
                _charts(pages, block)
            case Download():
                _text(pages, Text(f"The HTML report holds all {len(block.frame):,} rows as a CSV file.", "note"))
        pages.top += _GAP


def _least_height(blocks: Sequence[Block]) -> float:
    """The room that keeps a heading or an introduction on the page of what follows it."""
    match blocks[0]:
        case Text(text, style):
            size = _STYLES[style][0]
            own = len(wrap(text, INNER - 2 * _PAD, size)) * leading(size) + 2 * _GAP
            return min(own + (_least_height(blocks[1:]) if blocks[1:] and style != "note" else 0), 6)
        case TextTable() as table:
            return 0.215 * (1 + (len(table.rows) if len(table.rows) <= 12 else 5))
        case Charts(_, columns):
            return _CHART_HEIGHTS[columns - 1] + 0.5
        case Cards():
            return 1.3 + (_least_height(blocks[1:]) if blocks[1:] else 0)
    return 0.3 + (_least_height(blocks[1:]) if blocks[1:] else 0)


def _text(pages: Pages, block: Text) -> None:
    size, colour, weight, fill = _STYLES[block.style]
    pad = _PAD if fill else 0
    lines = wrap(block.text, INNER - 2 * pad, size, weight == "bold")
    for start in range(0, len(lines), _LINES_PER_PAGE):
        part = lines[start : start + _LINES_PER_PAGE]
        height = len(part) * leading(size) + pad
        pages.make_room(height)
        if fill:
            pages.box(MARGIN, pages.top, INNER, height, fill)
        pages.write(part, MARGIN + pad, pages.top + pad / 2, size, colour, weight=weight)
        pages.top += height - (0.06 if weight == "bold" else 0)


def _bullets(pages: Pages, block: Bullets) -> None:
    for item in block.items:
        lines = wrap(item, INNER - 0.16, 8.5)
        pages.make_room(len(lines) * leading(8.5))
        pages.write(["\N{BULLET}"], MARGIN, pages.top, 8.5)
        pages.top = pages.write(lines, MARGIN + 0.16, pages.top, 8.5) + 0.04


def _cards(pages: Pages, block: Cards) -> None:
    width = (INNER + _GAP) / len(block.findings) - _GAP
    room, faint, answer_size = width - 2 * _PAD, _PALE if block.headline else MUTED, 19 if block.headline else 12
    details = [wrap(finding.detail, room, 7.5) for finding in block.findings]
    height = 2 * _PAD + leading(7.5) * (1 + max(map(len, details))) + leading(answer_size)
    if block.headline:
        pages.box(MARGIN, pages.top, INNER, height, _NAVY)
    for at, (finding, detail) in enumerate(zip(block.findings, details, strict=True)):
        left = MARGIN + at * (width + _GAP)
        if not block.headline:
            pages.box(left, pages.top, width, height, "#fff7f2" if finding.tone == "bad" else "white", GRID)
        top = pages.write([finding.question], left + _PAD, pages.top + _PAD, 7.5, faint)
        size = min(answer_size if at == 0 else 12, room / measure(finding.answer, 1, bold=True))
        colour, sink = "white" if block.headline else _TONES[finding.tone], 0.72 * leading(answer_size - size)
        pages.write([finding.answer], left + _PAD, top + sink, size, colour, weight="bold")
        pages.write(detail, left + _PAD, top + leading(answer_size), 7.5, faint)
    pages.top += height


def _table(pages: Pages, table: TextTable) -> None:
    widths, header = _column_widths(table), tuple(table.columns)
    for at, row in enumerate(table.rows):
        cells = [wrap(cell, width, _CELL)[:8] for cell, width in zip(row, widths, strict=True)]
        if full := pages.top + max(map(len, cells)) * leading(_CELL) + 0.06 > BOTTOM:
            pages.turn()
        if full or at == 0:
            _row(pages, table, [wrap(name, w, _CELL)[:3] for name, w in zip(header, widths, strict=True)], widths, True)
        _row(pages, table, cells, widths, False)
    pages.top += 0.06


def _column_widths(table: TextTable) -> np.ndarray:
    """Share out spare room evenly. If there is too little, narrow the widest columns."""
    wanted = np.array([max(measure(t, _CELL) for t in (name, *cells)) + 0.01 for name, cells in table.columns.items()])
    room = INNER - 2 * _GAP * (len(wanted) - 1)
    if wanted.sum() <= room:
        return wanted + (room - wanted.sum()) / len(wanted)
    ordered = np.sort(wanted)
    limits = (room - ordered.cumsum() + ordered) / np.arange(len(wanted), 0, -1)
    return np.minimum(wanted, limits[np.argmax(ordered > limits)])


def _row(pages: Pages, table: TextTable, cells: list[list[str]], widths: np.ndarray, header: bool) -> None:
    left = MARGIN
    for at, (lines, width) in enumerate(zip(cells, widths, strict=True)):
        side, edge = ("left", left) if at in table.text_columns else ("right", left + width)
        pages.write(lines, edge, pages.top + 0.025, _CELL, MUTED if header else INK, ha=side)
        left += width + 2 * _GAP
    pages.top += max(map(len, cells)) * leading(_CELL) + 0.05
    pages.rule(pages.top, GREY if header else GRID)


def _charts(pages: Pages, block: Charts) -> None:
    width, height = (INNER + _GAP) / block.columns - _GAP, _CHART_HEIGHTS[block.columns - 1]
    for start in range(0, len(block.charts), block.columns):
        row = block.charts[start : start + block.columns]
        titles = [wrap(shorten(chart.title, int(32 * width)), width, 8, bold=True) for chart in row]
        captions = [wrap(chart.caption, width, 7.5) for chart in row]
        above, below = max(map(len, titles)) * leading(8), max(map(len, captions)) * leading(7.5)
        pages.make_room(above + height + below)
        for at, chart in enumerate(row):
            left, bottom = MARGIN + at * (width + _GAP), pages.top + above + height
            pages.write(titles[at], left, pages.top, 8, weight="bold")
            draw_chart(pages.figure, chart, left, HEIGHT - bottom, width, height)
            pages.write(captions[at], left, bottom, 7.5, MUTED)
        pages.top += above + height + below + _GAP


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
