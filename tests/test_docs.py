"""Runs the examples of the manual and of the docstrings."""

import doctest
import importlib
import re
import shlex
import shutil
import textwrap
from collections import Counter
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

from tsrnn._cli import main

ROOT = Path(__file__).parents[1]
PAGES = {str(page.relative_to(ROOT)): page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
LINKING_PAGES = [*PAGES, "CHANGELOG.md", "data/README.md", "reports/README.md"]
BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
COMMAND_PAGES = ("command.md", "planning.md")


def examples(page):
    """Each example's language and code, which blank lines before it keep at its place in the page."""
    text = page.read_text(encoding="utf-8")
    return [
        (block[2], "\n" * text.count("\n", 0, block.start(3)) + textwrap.dedent(block[3]))
        for block in BLOCK.finditer(text)
        if block[2] == "python" or (block[2] == "sh" and page.name in COMMAND_PAGES)
    ]


def without_blocks(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def links(page):
    """The file and the anchor of each link within the project."""
    prose = re.sub(r"`[^`\n]*`", "", without_blocks(page))
    found = re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", prose)
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", without_blocks(page), re.MULTILINE)
    counts = Counter(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)
    return {*counts, *(f"{name}-{repeat}" for name, count in counts.items() for repeat in range(1, count))}


def modules_with_examples():
    sources = (path for path in sorted(ROOT.glob("tsrnn/**/*.py")) if ">>> " in path.read_text(encoding="utf-8"))
    return [".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__") for path in sources]


@pytest.fixture
def like_a_checkout(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if examples(page)])
def test_the_examples_of_a_page_run(name, like_a_checkout):
    namespace = {"__name__": "__main__"}
    for language, code in examples(PAGES[name]):
        if language == "python":
            exec(compile(code, PAGES[name], "exec"), namespace)
            continue
        for line in code.replace("\\\n", " ").strip().splitlines():
            program, *arguments = shlex.split(line, comments=True)
            result = CliRunner().invoke(main, arguments)
            assert (program, result.exit_code) == ("tsrnn", 0), f"{line}\n{result.output}"


@pytest.mark.parametrize("name", modules_with_examples())
def test_docstring_examples_give_what_they_show(name, like_a_checkout):
    failed, attempted = doctest.testmod(
        importlib.import_module(name), verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS
    )
    assert attempted and not failed


def test_the_readme_shows_the_totals_that_its_example_gives():
    readme, namespace = PAGES["README.md"], {}
    exec(examples(readme)[0][1], namespace)
    lines = re.findall(r"^\| (?:start|\d{4}-).*", without_blocks(readme), re.MULTILINE)
    header, *rows = (line.strip("| ").replace(",", "").split(" | ") for line in lines)
    shown, found = pd.DataFrame(rows, columns=header), namespace["monthly"]
    assert header == list(found)
    assert shown[["start", "end"]].equals(found[["start", "end"]].astype(str))
    assert_allclose(shown.loc[:, "actual":].astype(float), found.loc[:, "actual":], rtol=0.05)  # processors differ


@pytest.mark.parametrize("name", LINKING_PAGES)
def test_links_lead_to_files_and_headings(name):
    found = links(ROOT / name)
    assert [file for file, _ in found if not file.exists()] == []
    assert [(file.name, anchor) for file, anchor in found if anchor and anchor not in anchors(file)] == []


def test_the_readme_lists_every_page():
    linked = {file for file, _ in links(PAGES["README.md"])}
    assert [page.name for page in ROOT.glob("docs/*.md") if page.resolve() not in linked] == []
