"""Runs the examples of the manual and of the docstrings."""

import doctest
import importlib
import re
import shlex
import shutil
import textwrap
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from click.testing import CliRunner

from tsrnn._cli import main

ROOT = Path(__file__).parents[1]
PAGES = {str(page.relative_to(ROOT)): page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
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


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_to_files(name):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", PAGES[name].read_text(encoding="utf-8")))
    targets = re.findall(r"\]\((?!\w+:|#)([^)#\s]+)", prose)
    assert [target for target in targets if not (PAGES[name].parent / target).exists()] == []
