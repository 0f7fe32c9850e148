"""Where the command's results go: files, a pipe or a terminal."""

import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import click
import pandas as pd

from tsrnn import _report
from tsrnn._cli.options import Options
from tsrnn._io import atomic_path, spreadsheet_safe

_INPUTS = ("file", "model", "future", "events")
_OUTPUTS = ("out", "forecasts", "plot", "report")
_SEPARATORS = {".csv": ",", ".txt": ",", "": ",", ".tsv": "\t"}
_STANDARD_OUTPUT = (Path("-"), Path("/dev/stdout"))
_ROWS_SHOWN = 10
_SHEET_ROWS = 1_048_575  # below the header
_SHEET_DIGITS = 15  # of a number, past which a spreadsheet rounds it
_CONTROL = re.compile(r"[\0-\x08\x0b\x0c\x0e-\x1f]")  # characters that a workbook stores as _x0001_


def check_outputs(options: Options, tables: Iterable[str] = ("out", "forecasts")) -> None:
    """Refuse, before any work, an output that would replace an input or another output, or cannot be written."""
    taken = [options[name] for name in _INPUTS if options.get(name)]
    for name in _OUTPUTS:
        if path := options.get(name):
            if any(_same_file(path.expanduser(), other.expanduser()) for other in taken):
                raise click.UsageError(f"--{name} would overwrite {path}, which this command uses. Name another file.")
            if name in tables and path.suffix.lower() not in (*_SEPARATORS, ".xlsx", ".parquet"):
                raise click.UsageError(f"{path} cannot hold a table. End its name in .csv, .tsv, .xlsx or .parquet.")
            if path not in _STANDARD_OUTPUT:
                _check_writable(path)
            elif name not in tables:
                raise click.UsageError(f"--{name} needs the name of a file here, not standard output.")
            taken.append(path)
    if options.get("update_model"):
        _check_writable(options["model"])
    if options.get("plot"):
        _report.check_plot_path(options["plot"])
    if options.get("report"):
        _report.check_report_path(options["report"])


def _same_file(one: Path, other: Path) -> bool:
    if os.path.exists(one) and os.path.exists(other):
        return one.samefile(other)
    return one.resolve() == other.resolve()


def _check_writable(path: Path) -> None:
    """Rehearse the write in a temporary folder. Permission bits do not tell of a lock, or of a name that is refused."""
    try:
        target = path.expanduser().resolve()
        if target.is_file():
            target.open("r+b").close()
        elif target.exists():  # a pipe or a device
            return
        folder = next(parent for parent in target.parents if parent.exists())
        with tempfile.TemporaryDirectory(prefix=".tsrnn-", dir=folder) as rehearsal:
            Path(rehearsal, target.relative_to(folder)).mkdir(parents=True)
    except OSError as error:
        raise click.UsageError(
            f"{path} cannot be written: {error.strerror}. Close it if a program has it open, or name another file."
        ) from error


def check_rows(rows: int, path: Path) -> None:
    if path.suffix.lower() == ".xlsx" and rows > _SHEET_ROWS:
        raise click.UsageError(f"A sheet holds {_SHEET_ROWS:,} rows, not {rows:,}. Write .csv or .parquet instead.")


def write_table(table: pd.DataFrame, path: Path) -> None:
    suffix = path.suffix.lower()
    if path in _STANDARD_OUTPUT:
        click.echo(_as_text(table, ",").encode(), nl=False)
        return
    with atomic_path(path) as temporary:
        if suffix == ".parquet":
            table.to_parquet(temporary, index=False)
        elif suffix == ".xlsx":
            check_rows(len(table), path)
            for_sheet(table).to_excel(temporary, index=False, engine="openpyxl")
        else:
            text = _as_text(table, _SEPARATORS[suffix])
            temporary.write_bytes(text.encode("utf-8" if text.isascii() else "utf-8-sig"))  # Excel needs the mark


def for_sheet(table: pd.DataFrame) -> pd.DataFrame:
    """`table` with what a workbook would run, round or refuse as text: formulas, long ids and time zones."""
    table = spreadsheet_safe(table).astype(dict.fromkeys(table.select_dtypes("datetimetz"), str))
    for name in table.select_dtypes(exclude=["floating", "datetime", "bool"]):
        cells = table[name].astype(object)
        if any(len(str(cell)) > _SHEET_DIGITS or _CONTROL.search(str(cell)) for cell in cells.unique()):
            table[name] = cells.map(_escaped, na_action="ignore")
    return table


def _escaped(cell: object) -> str:
    return _CONTROL.sub(lambda found: f"_x{ord(found[0]):04X}_", str(cell))


def _as_text(table: pd.DataFrame, separator: str) -> str:
    return spreadsheet_safe(table).to_csv(sep=separator, index=False, lineterminator="\n")


def deliver(
    table: pd.DataFrame, summary: Callable[[], list[str]], options: Options, left_out: Sequence[str] = ()
) -> None:
    """Write the table to --out or a pipe, and the summary wherever it does not mix with the table.

    Where no summary is shown, standard error is still told what the table has `left_out`.
    """
    taken = sys.stdout.isatty() or options.get("forecasts") in _STANDARD_OUTPUT
    out = options["out"] or (None if taken else _STANDARD_OUTPUT[0])
    if out:
        write_table(table, out)
    piped = out in _STANDARD_OUTPUT or options.get("forecasts") in _STANDARD_OUTPUT
    if not piped or sys.stderr.isatty():
        say([*([] if out else [_preview(table), ""]), *summary()], options, err=piped)
    elif left_out:
        echo("\n".join(left_out), err=True)


def say(lines: list[str], options: Options, err: bool = False) -> None:
    """Print `lines`, and which files were written."""
    paths = [str(options[name]) for name in _OUTPUTS if options.get(name) not in (None, *_STANDARD_OUTPUT)]
    echo("\n".join([*lines, *([f"Wrote {', '.join(paths)}."] if paths else [])]), err=err)


def echo(text: str, err: bool = False) -> None:
    """Print `text`, with an escape for each letter that the stream's code page lacks."""
    encoding = (sys.stderr if err else sys.stdout).encoding or "utf-8"
    click.echo(text.encode(encoding, "backslashreplace").decode(encoding), err=err)


def _preview(table: pd.DataFrame) -> str:
    shown = table.head(_ROWS_SHOWN).to_string(index=False, na_rep="", float_format=_rounded)
    more = len(table) - _ROWS_SHOWN
    return shown + (f"\n... and {more:,} more rows; --out FILE saves them all." if more > 0 else "")


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
