"""The subcommands. Their work is imported only when one runs, so that help comes at once."""

from contextlib import nullcontext
from typing import Any

import click

from tsrnn import __version__
from tsrnn._cli import options as o
from tsrnn._cli.messages import one_message

_FILE = click.Argument(["file"], type=o.INPUT)


class _Group(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        with nullcontext() if ctx.params["traceback"] else one_message():
            return super().invoke(ctx)


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(__version__, prog_name="tsrnn")
@click.option("--traceback", is_flag=True, help="On an error, show where in the code it arose.")
def main(traceback: bool) -> None:
    """Forecast business metrics from a CSV, Excel or Parquet file.

    \b
    Example:
      tsrnn forecast sales.csv --target revenue --horizon 28 --out forecast.csv --report report.html
    """


@main.command(cls=o.Command, params=[_FILE, o.OUT, o.PLOT, o.REPORT, o.FUTURE, o.LEVEL, *o.MODEL, *o.READING])
def forecast(**options: Any) -> None:
    """Learn from FILE and forecast its next steps.

    Without --out, a terminal gets a summary and a pipe gets the forecast as CSV.
    """
    from tsrnn._cli import jobs

    jobs.forecast(options)


@main.command(cls=o.Command, params=[_FILE, o.OUT, *o.SCORES, o.PLOT, *o.FOLDS, o.LEVEL, *o.MODEL, *o.READING])
def backtest(**options: Any) -> None:
    """Score forecasts of the end of FILE, beside a naive guess.

    Without --out, a terminal gets a summary and a pipe gets the scores as CSV.
    """
    from tsrnn._cli import jobs

    jobs.backtest(options)


@main.command(cls=o.Command, params=[_FILE, o.MODEL_OUT, *o.MODEL, *o.READING])
def fit(**options: Any) -> None:
    """Learn from FILE and save the model, for predict."""
    from tsrnn._cli import jobs

    jobs.fit(options)


@main.command(
    cls=o.Command,
    params=[
        click.Argument(["model"], type=o.INPUT),
        click.Argument(["file"], type=o.INPUT, required=False),
        *[o.OUT, *o.NIGHTLY, o.HORIZON, o.FUTURE, o.LEVEL, *o.READING, o.N_JOBS],
    ],
)
def predict(**options: Any) -> None:
    """Forecast with a saved MODEL, after adding the new rows in FILE.

    Nothing is trained. Without --out, a terminal gets a summary and a pipe gets the forecast as CSV.
    """
    from tsrnn._cli import jobs

    jobs.predict(options)
