"""Reports and pictures as files."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from os import PathLike
from pathlib import Path

from matplotlib.figure import Figure

from tsrnn._evaluation.result import Backtest
from tsrnn._io import atomic_path
from tsrnn._report.document import build_document
from tsrnn._report.drawing import house_style, main_display
from tsrnn._report.evidence import Review
from tsrnn._report.paths import check_plot_path, check_report_path
from tsrnn._report.summary import MAX_TARGETS, judgement
from tsrnn.plotting import BacktestDisplay
from tsrnn.plotting._style import Display


def save_report(review: Review, path: str | PathLike[str]) -> Path:
    path = check_report_path(path)
    document = build_document(review)
    with atomic_path(path) as temporary:
        if path.suffix.lower() == ".pdf":
            from tsrnn._report.pdf import write_pdf

            write_pdf(document, temporary)
        else:
            from tsrnn._report.html import write_html

            temporary.write_text(write_html(document), encoding="utf-8")
    return path


def save_review_plot(review: Review, path: str | PathLike[str]) -> Path:
    path = check_plot_path(path)
    displays: list[Display] = []
    for outlook in review.outlooks[:MAX_TARGETS]:
        display, rows = main_display(review, outlook), review.folds.rows_of(outlook.series)
        detail = judgement(review, outlook)[0].detail.partition(". ")[0].removesuffix(".")
        if review.folds.result is None or rows is None:
            displays.append(replace(display, title=f"Forecast of {display.title}. {detail}"))
        else:
            tested = BacktestDisplay._of(review.folds.result, rows)
            displays += [
                replace(display, title=f"Forecast of {display.title}"),
                replace(tested, title=f"Held out: {detail}"),
            ]
    return _save_stack(displays, path)


def save_backtest_plot(result: Backtest, path: str | PathLike[str]) -> Path:
    displays = [BacktestDisplay._of(result, rows) for _, rows in islice(result._by_target(), MAX_TARGETS)]
    return _save_stack(displays, check_plot_path(path))


def _save_stack(displays: Sequence[Display], path: Path) -> Path:
    with house_style(), atomic_path(path) as temporary:
        figure = Figure(figsize=(10, 0.4 + 3.3 * len(displays)), layout="constrained")
        for display, ax in zip(displays, figure.subplots(len(displays), squeeze=False).flat, strict=True):
            display.plot(ax)
        figure.savefig(temporary, dpi=150)
    return path
