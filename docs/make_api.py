"""Write the API reference from the docstrings of the public names.

python docs/make_api.py          # rewrites docs/api.md
"""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tsrnn

PAGE = Path(__file__).with_name("api.md")
MODULES = (tsrnn, tsrnn.metrics, tsrnn.plotting, tsrnn.datasets)
PREFACE = """\
# API reference

`python docs/make_api.py` writes this page from the docstrings; edit those. The estimators also have scikit-learn's
`get_params` and `set_params`. An example may assume `np`, `pd` and the name that it describes."""
SECTION = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.MULTILINE)
ENTRY = re.compile(r"^(\S.*)((?:\n +.*)*)", re.MULTILINE)
FIRST_COLUMNS = {"Parameters": "Parameter", "Attributes": "Attribute"}


def render() -> str:
    contents, entries = ["| Module | Names |", "| --- | --- |"], []
    for module in MODULES:
        paths = {name: f"{module.__name__}.{name}" for name in sorted(module.__all__)}
        links = (f"[`{name}`](#{path.replace('.', '').lower()}{_twin(name, paths)})" for name, path in paths.items())
        contents.append(f"| `{module.__name__}` | {', '.join(links)} |")
        entries += [f"## {module.__name__}", inspect.getdoc(module) or ""]
        for name, path in paths.items():
            entries += _describe(path, getattr(module, name), level=3)
    return "\n\n".join([PREFACE, "\n".join(contents), *filter(None, entries)]) + "\n"


def _twin(name: str, names: dict[str, str]) -> str:
    """Anchors have no case, so `backtest` after `Backtest` is numbered."""
    return "-1" if any(other < name and other.lower() == name.lower() for other in names) else ""


def _describe(path: str, thing: Any, level: int) -> Iterator[str]:
    yield f"{'#' * level} {path}"
    yield _call(path.rpartition(".")[2], thing)
    prose, *sections = SECTION.split(inspect.cleandoc(thing.__doc__ or ""))
    yield prose.strip()
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        yield _section(title, body.strip())
    if inspect.isclass(thing):
        for name in _methods(thing):
            yield from _describe(f"{thing.__name__}.{name}", getattr(thing, name), level + 1)


def _methods(cls: type) -> list[str]:
    """The public methods that tsrnn itself defines, in the order of the source."""
    names = dict.fromkeys(name for base in cls.__mro__ if base.__module__.startswith("tsrnn") for name in vars(base))
    members = {name: getattr(cls, name) for name in names if not name.startswith("_")}
    methods = {
        name: member for name, member in members.items() if inspect.isfunction(member) or inspect.ismethod(member)
    }
    return [name for name, method in methods.items() if method.__module__.startswith("tsrnn")]


def _call(name: str, thing: Any) -> str:
    """The signature without annotations. Empty for what users never call: errors, and the result of a backtest."""
    if inspect.isclass(thing) and (issubclass(thing, Exception) or thing is tsrnn.Backtest):
        return ""
    given = inspect.signature(thing).parameters.values()
    bare = [parameter.replace(annotation=parameter.empty) for parameter in given if parameter.name != "self"]
    return f"`{name}{inspect.Signature(bare)}`"


def _section(title: str, body: str) -> str:
    if title == "Examples":
        return f"```pycon\n{body}\n```"  # not `python`: they already run as doctests
    entries = [(head, " ".join(text.split())) for head, text in ENTRY.findall(body)]
    if title in FIRST_COLUMNS:
        rows = [(FIRST_COLUMNS[title], "Type", "Meaning"), ("---",) * 3]
        rows += [(f"`{head.partition(' : ')[0]}`", head.partition(" : ")[2], text) for head, text in entries]
        return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows)
    if title in ("Returns", "Yields", "Raises"):
        return f"**{title}** " + " ".join(f"{head}. {text}".strip() for head, text in entries)
    return f"**{title}**\n\n{body}"


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
