"""Checks on a file's name, quick enough to run before any fit."""

from os import PathLike
from pathlib import Path


def check_report_path(path: str | PathLike[str]) -> Path:
    return _check(path, "A report", (".html", ".htm", ".pdf"))


def check_plot_path(path: str | PathLike[str]) -> Path:
    return _check(path, "A plot", (".png", ".svg", ".pdf", ".jpg", ".jpeg"))


def _check(path: str | PathLike[str], what: str, suffixes: tuple[str, ...]) -> Path:
    if not isinstance(path, str | PathLike):
        raise TypeError(f"path must be a file name such as 'forecast{suffixes[0]}', not {type(path).__name__}.")
    if Path(path).suffix.lower() not in suffixes:
        raise ValueError(f"{what}'s name must end in {', '.join(suffixes[:-1])} or {suffixes[-1]}, not {str(path)!r}.")
    return Path(path).expanduser()
