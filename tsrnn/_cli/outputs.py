"""Where the command's results go: files, a pipe or a terminal."""

import os
import sys
import tempfile
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np
import pandas as pd

from tsrnn import _report
from tsrnn._cli.options import Options
from tsrnn._io import atomic_path, spreadsheet_safe
from tsrnn._io.sheets import Sheet, sheet_of, write_sheets
from tsrnn._wording import chance

_INPUTS = ("file", "model", "future", "events", "budget", "period")
_TABLES = ("out", "forecasts", "totals")
_OUTPUTS = (*_TABLES, "plot", "report")
_SEPARATORS = {".csv": ",", ".txt": ",", "": ",", ".tsv": "\t"}
_STANDARD_OUTPUT = (Path("-"), Path("/dev/stdout"))
_ROWS_SHOWN = 10


@dataclass(frozen=True, eq=False)
class Result:
    """What a subcommand delivers."""

    sheets: Mapping[str, Sheet]  # the first is the table
    summary: Sequence[str]
    warnings: Sequence[str] = ()
    essentials: Sequence[str] = ()  # the lines of the summary that even a pipe's standard error gets
    totals: pd.DataFrame | None = None


def check_outputs(options: Options, tables: Iterable[str] = _TABLES) -> None:
    """Refuse, before any work, an output that would replace an input or another output, or cannot be written."""
    taken = [options[name] for name in _INPUTS if isinstance(options.get(name), Path)]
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


def is_workbook(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() == ".xlsx"


def widened(table: pd.DataFrame, time: Hashable, options: Options) -> pd.DataFrame:
    """Under --wide, with a column for each time: the forecast, and a row for each bound or quantile asked for."""
    if not options["wide"]:
        return table
    ids = [name for name in table.columns[: table.columns.get_loc("forecast")] if name != time]
    asked = "^forecast$" + "|^(lower|upper)_" * bool(options["level"]) + "|^q_"
    values = table.loc[:, "forecast":].filter(regex=asked)
    series = table.groupby(ids, sort=False, dropna=False).ngroup() if ids else np.zeros(len(table), int)
    steps, times = pd.factorize(table[time], sort=True)
    cells = np.full((series.max() + 1, values.shape[1], len(times)), np.nan)
    cells[series, :, steps] = values.to_numpy()
    keys = table[ids].iloc[np.unique(series, return_index=True)[1].repeat(values.shape[1])].reset_index(drop=True)
    if values.shape[1] > 1 or not ids:
        keys.insert(len(ids), "column", np.tile(values.columns, len(cells)), allow_duplicates=True)
    names = times if is_workbook(options["out"]) else times.astype(str)
    return pd.concat([keys, pd.DataFrame(cells.reshape(len(keys), -1), columns=names.astype(object))], axis=1)


def write_table(sheets: Mapping[str, Sheet], path: Path) -> None:
    """A workbook gets all sheets, and any other format the first."""
    table = _first_table(sheets)
    suffix = path.suffix.lower()
    if path in _STANDARD_OUTPUT:
        click.echo(_as_text(table, ",").encode(), nl=False)
        return
    with atomic_path(path) as temporary:
        if suffix == ".parquet":
            table.to_parquet(temporary, index=False)
        elif suffix == ".xlsx":
            write_sheets(sheets, temporary)
        else:
            text = _as_text(table, _SEPARATORS[suffix])
            temporary.write_bytes(text.encode("utf-8" if text.isascii() else "utf-8-sig"))  # Excel needs the mark


def _first_table(sheets: Mapping[str, Sheet]) -> pd.DataFrame:
    return next(iter(sheets.values())).table


def _as_text(table: pd.DataFrame, separator: str) -> str:
    return spreadsheet_safe(table).to_csv(sep=separator, index=False, lineterminator="\n")


def deliver(result: Result, options: Options) -> None:
    """Write the table to --out or a pipe, and the summary wherever it does not mix with a table."""
    is_taken = any(options.get(name) in _STANDARD_OUTPUT for name in _TABLES[1:])
    out = options["out"] or (None if is_taken or sys.stdout.isatty() else _STANDARD_OUTPUT[0])
    if result.warnings:
        echo("\n".join(f"Warning: {warning}" for warning in result.warnings), err=True)
    if out:
        write_table(result.sheets, out)
    if options.get("totals"):
        write_table({"Totals": sheet_of(result.totals)}, options["totals"])
    piped = is_taken or out in _STANDARD_OUTPUT
    if not piped or sys.stderr.isatty():
        first_rows = [] if out or piped else [preview(_first_table(result.sheets), "--out FILE"), ""]
        say([*first_rows, *result.summary], options, err=piped)
    elif result.essentials:
        echo("\n".join(result.essentials), err=True)


def say(lines: list[str], options: Options, err: bool = False) -> None:
    """Print `lines`, and which files were written."""
    paths = [str(options[name]) for name in _OUTPUTS if options.get(name) not in (None, *_STANDARD_OUTPUT)]
    echo("\n".join([*lines, *([f"Wrote {', '.join(paths)}."] if paths else [])]), err=err)


def echo(text: str, err: bool = False) -> None:
    """Print `text`, with an escape for each letter that the stream's code page lacks."""
    encoding = (sys.stderr if err else sys.stdout).encoding or "utf-8"
    click.echo(text.encode(encoding, "backslashreplace").decode(encoding), err=err)


def preview(table: pd.DataFrame, saver: str) -> str:
    formats = {"p_exceed": chance}
    shown = table.head(_ROWS_SHOWN).to_string(index=False, na_rep="", formatters=formats, float_format=_rounded)
    more = len(table) - _ROWS_SHOWN
    return shown + (f"\n... and {more:,} more rows; {saver} saves them all." if more > 0 else "")


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
