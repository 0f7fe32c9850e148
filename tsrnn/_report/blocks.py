"""The parts of a report, which hold plain text and know nothing of HTML or PDF."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pandas as pd
from matplotlib.axes import Axes

from tsrnn._evaluation.verdict import Finding


@dataclass(frozen=True)
class Text:
    text: str
    style: str = "body"  # or heading, note, warning, code


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Cards:
    findings: Sequence[Finding]
    headline: bool = False


@dataclass(frozen=True)
class TextTable:
    columns: dict[str, Sequence[str]]
    text_columns: tuple[int, ...] = (0,)  # the others hold numbers

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*self.columns.values(), strict=True))


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    draw: Callable[[Axes], object]


@dataclass(frozen=True)
class Charts:
    charts: Sequence[Chart]
    columns: int = 1


@dataclass(frozen=True, eq=False)
class Download:
    frame: pd.DataFrame
    value_columns: list[str]


Block = Text | Bullets | Cards | TextTable | Charts | Download


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    summary: bool = False


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    sections: Sequence[Section]
    footer: str
