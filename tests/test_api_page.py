import re
import runpy
from pathlib import Path

import tsrnn

DOCS = Path(__file__).parents[1] / "docs"
PAGE = (DOCS / "api.md").read_text(encoding="utf-8")


def test_the_page_says_what_the_docstrings_say():
    current = runpy.run_path(str(DOCS / "make_api.py"))["render"]()
    assert PAGE.splitlines() == current.splitlines(), "Run `python docs/make_api.py`."


def test_every_public_name_has_an_entry():
    modules = [tsrnn, tsrnn.datasets, tsrnn.metrics, tsrnn.plotting]
    public = {f"{module.__name__}.{name}" for module in modules for name in module.__all__}
    assert set(re.findall(r"^### (.+)", PAGE, re.MULTILINE)) == public


def test_its_examples_are_left_to_the_doctests():
    assert set(re.findall(r"^```(\w+)", PAGE, re.MULTILINE)) == {"pycon"}
