import matplotlib
import pytest
from fontTools.ttLib import TTFont
from matplotlib import font_manager
from pypdf import PdfReader
from simple_models import WeekdayMean, one_shop, shops

from tsrnn import report
from tsrnn.plotting import _style

NAME = "ยอดขาย बिक्री"  # sales, in Thai and in Hindi


def fonts_in(path):
    pages = PdfReader(path).pages
    return {font["/BaseFont"].rpartition("+")[2] for page in pages for font in page["/Resources"]["/Font"].values()}


@pytest.fixture
def new_font(tmp_path, monkeypatch):
    """The machine's only system font, unknown to matplotlib, which has the letters of NAME."""
    font, path = TTFont(font_manager.findfont("cmss10")), str(tmp_path / "font.ttf")
    for table in font["cmap"].tables:
        table.cmap |= dict.fromkeys(map(ord, NAME), "a") if table.isUnicode() else {}
    for record in font["name"].names:
        record.string = "Newcomer"
    font.save(path)
    bundled = [font for font in font_manager.fontManager.ttflist if font.fname.startswith(matplotlib.get_data_path())]
    monkeypatch.setattr(font_manager.fontManager, "ttflist", bundled)
    monkeypatch.setattr(_style, "findSystemFonts", lambda: [path])
    for cached in (_style._font_files, _style._fallback):
        monkeypatch.setattr(_style, cached.__name__, cached.__wrapped__)


def test_a_pdf_is_set_in_the_user_s_font(tmp_path):
    with matplotlib.rc_context({"font.family": "serif"}):
        path = report(WeekdayMean(), one_shop(), tmp_path / "report.pdf")
    assert {name.partition("-")[0] for name in fonts_in(path)} == {"DejaVuSerif"}


@pytest.mark.filterwarnings("error:Glyph")
def test_letters_that_the_font_lacks_come_from_one_that_has_them(tmp_path, new_font):
    path = report(WeekdayMean(id_col="shop"), shops([NAME, "north"]), tmp_path / "report.pdf")
    assert "Newcomer" in fonts_in(path)
