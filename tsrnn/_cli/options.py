"""The command's options. One that is not given is not passed on, so the library's defaults are the only ones."""

import re
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from tsrnn._limits import MAX_HORIZON

Options = dict[str, Any]  # the value of each option and argument, by its parameter's name

INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT = click.Path(dir_okay=False, path_type=Path)
OFF = "none"  # stands for the None that turns a parameter off
_PERIODS = {"day": "D", "week": "W", "month": "MS", "quarter": "QS", "year": "YS"}


class Option(click.Option):
    """An option under a heading of the help."""

    def __init__(self, heading: str, *names: str, **settings: Any) -> None:
        if not settings.get("required"):
            settings["default"] = () if settings.get("multiple") else None
        super().__init__(names, **settings)
        self.heading = heading


class Command(click.Command):
    """A subcommand whose help groups the options by heading."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                sections.setdefault(getattr(parameter, "heading", "Running"), []).append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)


def _choice(heading: str, name: str, choices: str, help: str) -> Option:
    return Option(heading, name, type=click.Choice(choices.split(), case_sensitive=False), help=help)


def _count(heading: str, name: str, help: str) -> Option:
    return Option(heading, name, type=int, metavar="N", help=help)


def _real(name: str, help: str) -> Option:
    return Option("Training", name, type=float, metavar="X", help=help)


def _columns(*names: str, help: str) -> Option:
    return Option("Columns", *names, multiple=True, metavar="COLUMN", help=help)


def _numbers(text: str) -> list[float]:
    return [float(part) for part in text.split(",")]


def _period(text: str) -> int | str | Path:
    if text.isdecimal():
        return int(text)
    return Path(INPUT(text)) if "." in text else _PERIODS.get(text.lower(), text)


def _number_or(convert: Callable[[str], Any]) -> Callable[[str], Any]:
    def read(text: str) -> Any:
        try:
            return float(text)
        except ValueError:
            return convert(text)

    return read


def _or_off(convert: Callable[[str], Any]) -> Callable[[str], Any]:
    return lambda text: OFF if text.lower() == OFF else convert(text)


HORIZON = Option(
    "Task", "--horizon", type=click.IntRange(1, MAX_HORIZON), metavar="N", help="Steps to forecast, such as 28 days."
)
LEVEL = Option(
    "Task",
    "--level",
    type=click.FloatRange(1, 100, max_open=True),
    multiple=True,
    metavar="PERCENT",
    help="An interval to give; repeat it for several. By default 80 and 95.",
)
QUANTILES = Option(
    "Task",
    "--quantile",
    "--quantiles",
    "quantiles",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    multiple=True,
    metavar="SHARE",
    help="A quantile to add: 0.95 gives the column q_95. Repeat it for several.",
)
FUTURE = Option("Task", "--future", type=INPUT, help="The covariates known ahead, for the steps to forecast.")
TASK = [
    Option("Task", "--country", metavar="CODE", help="Whose public holidays to learn, such as US or AU-VIC."),
    Option("Task", "--events", type=INPUT, help="Your own events, past and future, in the columns event and date."),
    Option("Task", "--freq", metavar="CODE", help="A pandas frequency such as D, W-MON or MS. By default inferred."),
    _count("Task", "--season-length", "Steps in the main season."),
    _choice("Task", "--point", "auto median mean", "What the forecast column gives."),
    Option(
        "Task",
        "--cap",
        type=_number_or(str),
        metavar="X|COLUMN",
        help="The highest possible value, or a static covariate that has it.",
    ),
    Option("Task", "--non-negative/--allow-negative", help="Stop forecasts at zero. By default as the data do."),
]
COLUMNS = [
    _columns("--target", "--target-col", "target_col", help="What to forecast. Repeat it, or use commas, for several."),
    Option("Columns", "--time", "--time-col", "time_col", metavar="COLUMN", help="By default the only date column."),
    _columns("--id", "--id-col", "id_col", help="What tells series apart, such as the store."),
    _columns("--future-covariates", help="Known ahead, such as a planned price. By default the columns of --future."),
    _columns("--past-covariates", help="Known only up to now, such as visitors."),
    _columns("--static-covariates", help="One value for each series, such as its region."),
    _choice("Columns", "--aggregate", "sum mean", "Combine the rows of each period of --freq."),
    _choice("Columns", "--gaps", "auto missing zero", "What an absent row means."),
    Option(
        "Columns",
        "--missing-values",
        type=_or_off(_numbers),
        metavar=f"X,Y|{OFF}",
        help="Codes for a blank, such as -999.",
    ),
]
READING = [
    Option("Reading", "--date-format", metavar="FORMAT", help="How dates are written, such as %d/%m/%Y."),
    _choice("Reading", "--decimal", ". ,", "The decimal mark."),
    Option("Reading", "--encoding", metavar="NAME", help="The encoding of text files, such as cp1251."),
    Option("Reading", "--sheet", metavar="NAME", help="The sheet of FILE, if it is a workbook."),
]
NETWORK = [
    _count("Network", "--lookback", "Past steps that the network reads."),
    _count("Network", "--patch-size", "Steps that make one recurrent step."),
    _choice("Network", "--scaling", f"auto window standard minmax robust {OFF}", "How values are scaled."),
    _choice("Network", "--baseline", f"auto {OFF}", "Whether the network corrects a Holt-Winters path."),
    _choice("Network", "--cell", "lstm gru rnn", "The recurrent cell."),
    _choice("Network", "--activation", "tanh sigmoid relu", "The activation of --cell rnn."),
    _count("Network", "--hidden-size", "The size of the recurrent state."),
    _count("Network", "--n-layers", "Stacked recurrent layers."),
    Option("Network", "--bidirectional", is_flag=True, help="Also read the lookback backwards."),
    _choice("Network", "--head", "auto linear", "How the state becomes a forecast."),
    _count("Network", "--n-models", "Networks whose forecasts are averaged."),
]
TRAINING = [
    _choice("Training", "--loss", "quantile squared absolute", "What training minimises."),
    _choice("Training", "--optimizer", "adam sgd", "AdamW, or gradient descent."),
    _real("--momentum", "The momentum of --optimizer sgd."),
    _real("--learning-rate", "The peak learning rate."),
    _real("--weight-decay", "The pull of the weights towards zero."),
    _real("--dropout", "The share of units dropped."),
    _count("Training", "--batch-size", "Windows in one step."),
    _count("Training", "--max-steps", "The most steps. With 0 the baseline forecasts alone."),
    _count("Training", "--epochs", "Passes over all windows, in place of --max-steps."),
    Option("Training", "--early-stopping/--no-early-stopping", help="Let held-out errors decide when to stop."),
    Option("Training", "--clip-norm", type=_or_off(float), metavar=f"X|{OFF}", help="The largest norm of a gradient."),
    _count("Training", "--bptt-steps", "Recurrent steps that the gradient goes back."),
    Option("Training", "--stateful", is_flag=True, help="Carry the state through each series."),
    Option("Training", "--random-state", type=_or_off(int), metavar=f"N|{OFF}", help="The seed."),
]
N_JOBS = _count("Running", "--n-jobs", "Threads. By default all cores.")
VERBOSE = Option("Running", "--verbose/--quiet", help="Show progress. By default on a terminal.")
MODEL = [HORIZON, *TASK, *COLUMNS, *NETWORK, *TRAINING, N_JOBS, VERBOSE]  # the parameters of RNNForecaster

OUT = Option("Results", "--out", type=OUTPUT, help="The table, as .csv, .tsv, .xlsx or .parquet.")
PLOT = Option("Results", "--plot", type=OUTPUT, help="A picture with predicted against actual, as .png, .svg or .pdf.")
REPORT = Option("Results", "--report", type=OUTPUT, help="A report with a backtest, as .html or .pdf.")
MODEL_OUT = Option("Results", "--out", type=OUTPUT, required=True, help="The model file to write.")
PERIOD = Option(
    "Totals",
    "--period",
    type=_period,
    metavar="N|NAME|FILE",
    help="N steps; week, month, quarter, year or a pandas frequency; or a file of dates and their periods. By "
    "default the horizon.",
)
BUDGET = Option(
    "Totals",
    "--budget",
    type=_number_or(INPUT),
    metavar="X|FILE",
    help="Adds the chance that a total ends above it.",
)
PLANNING = [
    QUANTILES,
    Option("Task", "--like", multiple=True, metavar="NEW=OLD", help="Forecast a new id after one that it is like."),
    Option("Results", "--wide", is_flag=True, help="Put the times across the columns."),
    _choice("Results", "--summarize", "auto sum mean", "Give totals, or averages as of a rate. By default as suits."),
    Option("Totals", "--totals", type=OUTPUT, help="A table of totals with their ranges. A workbook has them anyway."),
    PERIOD,
    Option("Totals", "--by", multiple=True, metavar="KEY", help="series, as by default; all; or id or static columns."),
    BUDGET,
]
RECONCILE = Option(
    "Task", "--reconcile", multiple=True, metavar="COLUMNS", help="Forecast sums by these too, so that all add up."
)
FOLDS = [
    _count("Folds", "--n-folds", "The number of cutoffs. By default 3."),
    _count("Folds", "--step", "Steps between cutoffs. By default the horizon."),
    _count("Folds", "--window", "Train on only this many steps before each cutoff."),
    Option("Folds", "--refit/--no-refit", help="Train at every cutoff, as by default, or only at the first."),
]
SCORES = [
    _columns("--compare", help="Another forecast to score, such as your own plan."),
    Option("Results", "--by", multiple=True, metavar="KEY", help="Split scores by series, fold, lead or a column."),
    Option("Results", "--forecasts", type=OUTPUT, help="A table of each held-out forecast beside its actual value."),
]
NIGHTLY = [
    Option("Results", "--update-model", is_flag=True, help="Keep the new rows in MODEL, for the next run."),
    Option("Task", "--allow-gap", is_flag=True, help="Accept new rows that do not follow on from the model's."),
    _choice("Task", "--overlap", "auto add replace", "What new rows do to the aggregated periods that they fall in."),
]

_BY_PARAMETER = {str(option.name): option for option in (*MODEL, *FOLDS, *READING, *NIGHTLY, FUTURE, LEVEL, PERIOD)}
_BY_PARAMETER["exceed"] = BUDGET
_QUOTED = r"'[^']*'|\"[^\"]*\""
_PARAMETER = re.compile(  # quoted text is matched first, so that the user's own words stay as they are
    rf"(?<!\w)(?:{_QUOTED})|(?<![\w/.-])(?P<name>{'|'.join(_BY_PARAMETER)})\b(?![/\\]|\.\w)"
    rf"(?P<equals>=(?P<value>{_QUOTED}|\[[^]]*\]|[\w.,+-]*\w)?)?"
)


def given(options: Options, among: list[Option]) -> dict[str, Any]:
    """The values of those of `among` that the user set, by parameter name."""
    values = {str(option.name): options.get(str(option.name)) for option in among}
    return {name: value for name, value in values.items() if value not in (None, ())}


def with_flags(message: str) -> str:
    """`message` with each Python parameter, such as id_col='shop', spelled as its option: --id shop."""
    return _PARAMETER.sub(_as_flag, message)


def _as_flag(found: re.Match[str]) -> str:
    name, value = found["name"], found["value"]
    is_word = name and "_" not in name and name != "exceed"  # as "horizon" and "country" are
    if not name or (is_word and not found["equals"]):
        return found[0]
    flag = _BY_PARAMETER[name].opts[0]
    if value == "False":
        return next(iter(_BY_PARAMETER[name].secondary_opts), f"no {flag}")
    if value in (None, "True"):
        return flag
    texts = [shlex.quote(text[1:-1]) for text in re.findall(_QUOTED, value)]
    return " ".join(f"{flag} {text}" for text in texts or [value.replace("None", OFF)])
