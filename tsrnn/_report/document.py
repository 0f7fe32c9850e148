"""The order of a report, and its first screen."""

from collections.abc import Callable
from dataclasses import replace

from tsrnn import __version__
from tsrnn._report import attention, details, provenance
from tsrnn._report.blocks import Block, Cards, Chart, Charts, Document, Section, Text, TextTable
from tsrnn._report.drawing import main_display
from tsrnn._report.outlook import Outlook
from tsrnn._report.review import Review
from tsrnn._report.summary import MAX_TARGETS, expected, headline, judgement, last_year, out_of_step
from tsrnn._wording import count, step_name
from tsrnn.plotting._style import shorten

_MAX_OVERVIEW = 100  # targets in one table: about two pages


def build_document(review: Review) -> Document:
    outlooks, panel = review.outlooks[:MAX_TARGETS], review.panel
    several = len(review.outlooks) > 1
    sections = [
        *(Section(outlook.name if several else "", _first_screen(review, outlook), True) for outlook in outlooks),
        Section("All targets", _overview(review)),
        Section("Where each period lands", _for_each(review, details.landing)),
        Section("Series that need attention", _for_each(review, attention.series_to_watch)),
        Section(f"Unusual past {step_name(panel.calendar)}s", _for_each(review, attention.unusual_past)),
        Section("What drives the forecast", _for_each(review, details.explanation)),
        Section("Accuracy in detail", _for_each(review, details.accuracy)),
        Section("The forecast", [*details.download(review), *_for_each(review, details.forecast_tables)]),
        Section("What was done to the data", provenance.data_notes(review)),
        Section("Values given for the future", provenance.future_values(review)),
        Section("Settings and versions", provenance.settings(review)),
    ]
    names = ", ".join(outlook.name for outlook in outlooks) if len(review.outlooks) <= 3 else ""
    title = f"Forecast of {shorten(names, 80) or count(len(review.outlooks), 'target')}"
    subtitle = f"{outlooks[0].period} \N{MIDDLE DOT} based on {review.period}"
    return Document(title, subtitle, [s for s in sections if s.blocks], f"Made with tsrnn {__version__}")


def _first_screen(review: Review, outlook: Outlook) -> list[Block]:
    display = main_display(review, outlook)
    result = review.folds.result
    caption = []
    if result is not None:
        caption.append(f"The backtest is {result.extent}, each by a model that saw only the data before it.")
    if len(outlook.series) > 1:
        caption.append(f"The chart shows the {outlook.noun} of all series.")
    if (tested := review.folds.of(outlook.series)) is not None:
        rows = tested.rows
        if new := len(outlook.series) - rows.loc[rows["fold"] == rows["fold"].min(), "series"].nunique():
            caption.append(f"The backtest's line starts without {count(new, 'series')} that had no values to test.")
    if display.events is not None and len(display.events):
        caption.append("Dashed lines mark holidays and events.")
    chart = Chart("", " ".join(caption), replace(display, title="").plot)
    blocks: list[Block] = [Cards(headline(review, outlook), True), Cards(judgement(review, outlook)), Charts([chart])]
    return blocks + [Text(text, "warning") for text in out_of_step(outlook)]


def _overview(review: Review) -> list[Block]:
    if len(review.outlooks) <= MAX_TARGETS:
        return []
    listed = review.outlooks[:_MAX_OVERVIEW]
    columns = {
        "Target": [outlook.name for outlook in listed],
        "Expected": [f"{expected(outlook).answer} ({outlook.noun})" for outlook in listed],
        "Against last year": [last_year(outlook).answer for outlook in listed],
        "Against naive": [judgement(review, outlook)[0].answer for outlook in listed],
    }
    note = f"The first {MAX_TARGETS} of {len(review.outlooks):,} targets are shown in full, and {len(listed)} here."
    return [Text(note), TextTable(dict(columns))]


def _for_each(review: Review, describe: Callable[[Review, Outlook], list[Block]]) -> list[Block]:
    blocks: list[Block] = []
    for outlook in review.outlooks[:MAX_TARGETS]:
        if part := describe(review, outlook):
            blocks += [Text(outlook.name, "target"), *part] if len(review.outlooks) > 1 else part
    return blocks
