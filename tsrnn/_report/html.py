"""A report as one HTML file, with no script and nothing to fetch."""

import re
import warnings
from base64 import b64encode
from io import BytesIO, StringIO
from itertools import count
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib.figure import Figure

from tsrnn._io import spreadsheet_safe
from tsrnn._report.blocks import Chart, Document, Download
from tsrnn._report.drawing import draw_chart, house_style

MAX_PLAIN_ROWS = 10_000  # a longer forecast is rounded and zipped
_SIZES = {"wide": (10.4, 3.3), "narrow": (3.9, 3.1), "half": (4.6, 2.8), "third": (3.4, 2.1)}  # inches


def write_html(document: Document) -> str:
    environment = Environment(
        loader=PackageLoader("tsrnn._report", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    numbering = count()
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["svg"] = lambda chart, size: _svg(chart, size, next(numbering))
    environment.filters["link"] = _link
    return environment.get_template("report.html").render(document=document)


def _svg(chart: Chart, size: str, number: int) -> Markup:
    """Text stays text, which matplotlib escapes and the browser sets in fonts of its own."""
    buffer = StringIO()
    with house_style(salt=f"chart {number}"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(figsize=_SIZES[size])
        draw_chart(figure, chart, 0, 0, *_SIZES[size])
        figure.savefig(buffer, format="svg", transparent=True)
    svg = buffer.getvalue()
    body = svg[svg.index("</metadata>") + len("</metadata>") :]
    body = re.sub(r'<g id="[^"]*">', "<g>", body)  # these ids would repeat from chart to chart
    body = re.sub(r"<(?:path|use|text) [^>]*>", lambda tag: _tidy(tag[0]), body)
    width, height = (72 * inches for inches in _SIZES[size])
    opening = Markup('<svg class="{}" viewBox="0 0 {:g} {:g}" role="img" aria-label="{}">')
    return opening.format(size, width, height, chart.title or "Chart over time") + Markup(body)


def _tidy(tag: str) -> str:
    """Two decimals of a point are finer than any screen."""
    return re.sub(r"(\.\d\d)\d+", r"\1", " ".join(tag.split()))


def _link(download: Download) -> dict[str, str]:
    frame, rows = spreadsheet_safe(download.frame), f"{len(download.frame):,} rows"
    if len(frame) <= MAX_PLAIN_ROWS:
        content = frame.to_csv(index=False, lineterminator="\n").encode("utf-8-sig")  # the mark tells Excel it is UTF-8
        return {"name": "forecast.csv", "href": _address("text/csv;charset=utf-8", content), "about": rows}
    frame[download.value_columns] = _rounded(frame[download.value_columns].to_numpy())
    buffer = BytesIO()
    with ZipFile(buffer, "w") as archive:
        text = frame.to_csv(index=False, lineterminator="\n")
        archive.writestr(ZipInfo("forecast.csv"), text.encode("utf-8-sig"), ZIP_DEFLATED)
    return {"name": "forecast.zip", "href": _address("application/zip", buffer.getvalue()), "about": f"{rows}, zipped"}


def _rounded(values: np.ndarray) -> np.ndarray:
    """To between a hundredth and a thousandth of the width of each row's widest range."""
    widths = np.ptp(values, axis=1, keepdims=True)
    factors = 10 ** np.clip(2 - np.floor(np.log10(np.where(widths > 0, widths, 1))), 0, 200)
    return np.where(widths > 0, np.round(values * factors) / factors, values)


def _address(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{b64encode(content).decode()}"
