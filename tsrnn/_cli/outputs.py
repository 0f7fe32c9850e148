"""Where the command's results go: files, a pipe or a terminal."""

import os
import sys
from collections.abc import Callable, Iterable
from importlib.util import find_spec
from pathlib import Path

import click
import pandas as pd

from tsrnn import _report
from tsrnn._cli.options import Options
from tsrnn._io import atomic_path, spreadsheet_safe

_INPUTS = ("file", "model", "future", "events")
_OUTPUTS = ("out", "forecasts", "plot", "report")
_SEPARATORS = {".csv": ",", ".txt": ",", "": ",", ".tsv": "\t"}
_ENGINES = {".xlsx": "openpyxl", ".parquet": "pyarrow"}
_STANDARD_OUTPUT = (Path("-"), Path("/dev/stdout"))
_ROWS_SHOWN = 10


def check_outputs(options: Options, tables: Iterable[str] = ("out", "forecasts")) -> None:
    """Refuse, before any work, an output that would replace an input or another output, or cannot be written."""
    taken = [options[name] for name in _INPUTS if options.get(name)]
    for name in _OUTPUTS:
        if path := options.get(name):
            if any(_same_file(path.expanduser(), other.expanduser()) for other in taken):
                raise click.UsageError(f"--{name} would overwrite {path}, which this command uses. Name another file.")
            _check_folder(path)
            if name in tables:
                _check_table_suffix(path)
            elif path in _STANDARD_OUTPUT:
                raise click.UsageError(f"--{name} needs the name of a file here, not standard output.")
            taken.append(path)
    if options.get("plot"):
        _report.check_plot_path(options["plot"])
    if options.get("report"):
        _report.check_report_path(options["report"])


def _same_file(one: Path, other: Path) -> bool:
    return one.samefile(other) if one.exists() and other.exists() else one.resolve() == other.resolve()


def _check_folder(path: Path) -> None:
    if path not in _STANDARD_OUTPUT and not path.exists():
        folder = next(parent for parent in path.expanduser().resolve().parents if parent.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise click.UsageError(f"{path} cannot be written, since {folder} is not a writable folder.")


def _check_table_suffix(path: Path) -> None:
    suffix = path.suffix.lower()
    if suffix not in _SEPARATORS | _ENGINES:
        raise click.UsageError(f"{path} cannot hold a table. End its name in .csv, .tsv, .xlsx or .parquet.")
    if suffix in _ENGINES and not find_spec(_ENGINES[suffix]):
        raise click.UsageError(f"Writing {suffix} files needs another package: pip install {_ENGINES[suffix]}")


def write_table(table: pd.DataFrame, path: Path) -> None:
    suffix = path.suffix.lower()
    if path in _STANDARD_OUTPUT:
        click.echo(_as_text(table, ",").encode(), nl=False)
        return
    with atomic_path(path) as temporary:
        if suffix == ".parquet":
            table.to_parquet(temporary, index=False)
        elif suffix == ".xlsx":
            zoned = dict.fromkeys(table.select_dtypes("datetimetz"), str)  # a workbook has no time zones
            spreadsheet_safe(table).astype(zoned).to_excel(temporary, index=False, engine="openpyxl")
        else:
            text = _as_text(table, _SEPARATORS[suffix])
            temporary.write_bytes(text.encode("utf-8" if text.isascii() else "utf-8-sig"))  # Excel needs the mark


def _as_text(table: pd.DataFrame, separator: str) -> str:
    return spreadsheet_safe(table).to_csv(sep=separator, index=False, lineterminator="\n")


def deliver(table: pd.DataFrame, summary: Callable[[], list[str]], options: Options) -> None:
    """Write the table to --out or a pipe, and the summary wherever it does not mix with the table."""
    taken = sys.stdout.isatty() or options.get("forecasts") in _STANDARD_OUTPUT
    out = options["out"] or (None if taken else _STANDARD_OUTPUT[0])
    if out:
        write_table(table, out)
    piped = out in _STANDARD_OUTPUT or options.get("forecasts") in _STANDARD_OUTPUT
    if not piped or sys.stderr.isatty():
        say([*([] if out else [_preview(table), ""]), *summary()], options, err=piped)


def say(lines: list[str], options: Options, err: bool = False) -> None:
    """Print `lines`, and which files were written."""
    paths = [str(options[name]) for name in _OUTPUTS if options.get(name) not in (None, *_STANDARD_OUTPUT)]
    click.echo("\n".join([*lines, *([f"Wrote {', '.join(paths)}."] if paths else [])]), err=err)


def _preview(table: pd.DataFrame) -> str:
    shown = table.head(_ROWS_SHOWN).to_string(index=False, na_rep="", float_format=_rounded)
    more = len(table) - _ROWS_SHOWN
    return shown + (f"\n... and {more:,} more rows; --out FILE saves them all." if more > 0 else "")


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
