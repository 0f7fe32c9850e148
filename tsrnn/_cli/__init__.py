"""The `tsrnn` command: its subcommands, and each error as one message."""

from typing import Any

import click

from tsrnn import __version__
from tsrnn._cli import options as o
from tsrnn._errors import DataError, Means
lazy import tsrnn._cli.jobs as jobs

__all__ = ["main"]

_FILE = click.Argument(["file"], type=o.INPUT)
_MODEL_AND_ROWS = [click.Argument(["model"], type=o.INPUT), click.Argument(["file"], type=o.INPUT, required=False)]
_PIPES = "\n\nWithout --out, a terminal gets a summary and a pipe gets the table as CSV."
_REMEDIES: dict[Means, str] = {  # in place of advice that only Python can follow
    "date_format": "The option for that is --date-format.",
    "date_parts": "Leave out time_col to have them joined, or join them in the file.",
    "future": "Give --future a file with a row for each step; an empty cell is taken as unknown.",
    "future_frame": "",
    "pipeline": "",
    "read_table": "",
    "targets": "Repeat it to forecast several.",
}


class _Group(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.Abort, click.exceptions.Exit, BrokenPipeError):
            raise
        except Exception as error:
            if ctx.params["traceback"]:
                raise
            raise click.ClickException(_message(error)) from error


def _message(error: Exception) -> str:
    if isinstance(error, OSError):
        place = f"{error.filename}: " if error.filename else ""
        return f"{place}{error.strerror or error}."
    if isinstance(error, MemoryError):
        return "Out of memory. Use fewer series, or a shorter horizon."
    if isinstance(error, ValueError):
        return o.with_flags(str(error.advising(_REMEDIES) if isinstance(error, DataError) else error))
    return f"Unexpected {type(error).__name__}: {error}. `tsrnn --traceback ...` shows where it arose."


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(__version__, prog_name="tsrnn")
@click.option("--traceback", is_flag=True, help="On an error, show where in the code it arose.")
def main(traceback: bool) -> None:
    """Forecast business metrics from a CSV, Excel or Parquet file.

    \b
    Example:
      tsrnn forecast sales.csv --target revenue --horizon 28 --out forecast.csv --report report.html
    """


def _add_subcommand(name: str, help: str, params: list[click.Parameter]) -> None:
    """Its work is the function `name` in jobs.py, imported only when it runs, so that help comes at once."""

    def run(**options: Any) -> None:
        getattr(jobs, name)(options)

    main.add_command(o.Command(name, callback=run, params=params, help=help))


_add_subcommand(
    "forecast",
    "Learn from FILE and forecast its next steps." + _PIPES,
    [_FILE, o.OUT, o.PLOT, o.REPORT, o.FUTURE, o.LEVEL, *o.PLANNING, o.RECONCILE, *o.MODEL, *o.READING],
)
_add_subcommand(
    "backtest",
    "Score forecasts of the end of FILE, beside seasonal naive." + _PIPES,
    [_FILE, o.OUT, *o.SCORES, o.PLOT, *o.FOLDS, o.LEVEL, o.RECONCILE, *o.MODEL, *o.READING],
)
_add_subcommand("fit", "Learn from FILE and save the model, for predict.", [_FILE, o.MODEL_OUT, *o.MODEL, *o.READING])
_add_subcommand(
    "predict",
    "Check a saved MODEL against the new rows in FILE, add them, and forecast. Nothing is trained." + _PIPES,
    [*_MODEL_AND_ROWS, o.OUT, *o.NIGHTLY, o.HORIZON, o.FUTURE, o.LEVEL, *o.PLANNING, *o.READING, o.N_JOBS],
)
