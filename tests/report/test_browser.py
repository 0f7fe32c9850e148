"""The example reports, and one made now with awkward names, in a real browser."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from simple_models import QUICK, shops

import tsrnn

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
EXAMPLES = sorted((Path(__file__).parents[2] / "reports").glob("*.html"))
NAMES = ["<script>alert(1)</script>", "$x$", "北京朝阳旗舰店", "a_very_long_name" * 6]
FAULTS = """() => {
  const faults = [], box = element => element.getBoundingClientRect();
  for (const element of document.querySelectorAll('html, .card, .table, pre'))
    if (element.scrollWidth > element.clientWidth + 1) faults.push('too wide: ' + element.textContent.slice(0, 80));
  for (const figure of document.querySelectorAll('figure')) {
    const shown = [...figure.querySelectorAll('svg')].filter(svg => box(svg).height > 100);
    if (shown.length != 1) { faults.push('charts shown: ' + shown.length); continue; }
    const frame = box(shown[0]), texts = [...shown[0].querySelectorAll('text')];
    if (texts.length < 3) faults.push('empty chart');
    texts.forEach((text, at) => {
      const a = box(text), slack = 2;
      if (a.left < frame.left - 1 || a.right > frame.right + 1 || a.top < frame.top - 1 || a.bottom > frame.bottom + 1)
        faults.push('clipped: ' + text.textContent);
      for (const other of texts.slice(at + 1)) {
        const b = box(other);
        if (a.left < b.right && b.left < a.right && a.top + slack < b.bottom && b.top + slack < a.bottom)
          faults.push('overlap: ' + text.textContent + ' / ' + other.textContent);
      }
    });
  }
  return faults;
}"""

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium on PATH")


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    events = pd.DataFrame({"event": NAMES, "date": pd.date_range("2024-06-20", periods=4, freq="5D")})
    model = tsrnn.RNNForecaster(horizon=14, id_col="shop", events=events, country="CN", **QUICK)
    sales = shops(NAMES).rename(columns={"sales": "销售额 </title><b>"})
    return tsrnn.report(model, sales, tmp_path_factory.mktemp("browser") / "awkward.html")


@pytest.mark.parametrize("width", [1280, 375])
@pytest.mark.parametrize("example", [*EXAMPLES, None], ids=lambda path: path.stem if path else "awkward")
def test_a_report_loads_alone_without_errors_overlap_or_clipping(browser, awkward, example, width):
    page, address, heard = browser.new_page(viewport={"width": width, "height": 800}), (example or awkward).as_uri(), []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda message: heard.append(str(message)))
    page.on("request", lambda request: heard.append(request.url))
    page.goto(address)
    assert heard == [address]
    assert page.evaluate(FAULTS) == []
    page.close()


def test_names_show_as_typed_and_the_button_downloads_the_forecast(browser, awkward):
    page = browser.new_page()
    page.goto(awkward.as_uri())
    assert page.inner_text("h1") == page.title() == "Forecast of 销售额 </title><b>"
    assert set(NAMES[:3]) <= set(page.locator(".summary svg.wide text").all_text_contents())
    with page.expect_download() as download:
        page.click(".download a")
    assert pd.read_csv(download.value.path()).groupby("shop").size().to_dict() == dict.fromkeys(NAMES, 14)
