"""What each subcommand does: check the outputs, read, call the library, deliver."""

from contextlib import nullcontext
from typing import Any

import click
import numpy as np
import pandas as pd

from tsrnn import _backtest, _report
from tsrnn._cli import options as o
from tsrnn._cli import workbook
from tsrnn._cli.inputs import columns_of, file_row_numbers, read_later, read_like, read_task, totals_asked
from tsrnn._cli.monitoring import Check, checked_update, compared_in_other_units, plan_in_other_units
from tsrnn._cli.options import Options
from tsrnn._cli.outputs import Result, check_outputs, deliver, is_workbook, preview, say, widened, write_table
from tsrnn._data.frames import LEVELS
from tsrnn._data.tables import listed, to_pandas
from tsrnn._errors import DataError
from tsrnn._evaluation.dataset import fitted_actuals
from tsrnn._evaluation.estimators import notes_of
from tsrnn._evaluation.reconcile import reconcile
from tsrnn._evaluation.verdict import Finding
from tsrnn._forecast.estimator import RNNForecaster
from tsrnn._io.archive import load
from tsrnn._io.sheets import Sheet, check_sheet_size, sheet_of
from tsrnn._report.outlook import Projection
from tsrnn._report.review import Review
from tsrnn._report.summary import about_totals, first_screen, out_of_step

_NOT_KEPT = "The new rows are not kept in the model. Mend them or, if they are right, fit again."
_WITHOUT_LIKE = "Only the forecast table follows --like. The totals and the report do not."


def forecast(options: Options) -> None:
    check_outputs(options)
    model, table, future = read_task(options)
    if model.id_col and model.horizon and is_workbook(options["out"]) and not options["wide"]:
        check_sheet_size(len(table[model.id_col].drop_duplicates()) * model.horizon)
    if options["reconcile"]:
        _reconciled(model, table, future, options)
        return
    with file_row_numbers(table) as history:
        model.fit(history)
    projection = _projection(model, future, options)
    if options["plot"] or options["report"] or is_workbook(options["out"]):
        settings: dict[str, Any] = {"summarize": projection.summarize, "asked": projection.asked}
        projection = _report.make_review(model, history, future=projection.future, **settings)
    result = _result(projection, future, options)
    if isinstance(projection, Review) and options["plot"]:
        _report.save_plot(projection, options["plot"])
    if isinstance(projection, Review) and options["report"]:
        _report.save_report(projection, options["report"])
    deliver(result, options)


def backtest(options: Options) -> None:
    check_outputs(options)
    model, table, _ = read_task(options)
    compare, settings = columns_of(options, "compare", table), o.given(options, [*o.FOLDS, o.LEVEL])
    if options["reconcile"]:
        settings["reconcile"] = _levels(options, table)
    with file_row_numbers(table) as history:
        result = _backtest.backtest(model, history, compare=compare or None, **settings)
    scores = result.scores([key for text in options["by"] for key in text.split(",")]).reset_index()
    if options["plot"]:
        _report.save_plot(result, options["plot"])
    if options["forecasts"]:
        write_table({"Forecasts": Sheet(result.forecasts)}, options["forecasts"])
    warnings = compared_in_other_units(result.compared[compare], result.rows["actual"])
    lines = result.summary().splitlines()
    sheets = workbook.with_notes({"Scores": sheet_of(scores)}, [], [*warnings, *lines], "")
    deliver(Result(sheets, lines, warnings), options)


def fit(options: Options) -> None:
    check_outputs(options, tables=())
    model, table, _ = read_task(options)
    with file_row_numbers(table) as history:
        model.fit(history)
    model.save(options["out"])
    learned = f"Learned {len(model.panel_.keys):,} series, for a horizon of {model.horizon_:,}."
    say([learned, *_as_notes(_notes(model))], options)


def predict(options: Options) -> None:
    check_outputs(options)
    model = load(options["model"])
    if not isinstance(model, RNNForecaster):
        raise DataError(f"{options['model']} holds an {type(model).__name__}. Give a model made by `tsrnn fit`.")
    if options["future"] and not model.panel_.schema.known:
        raise DataError("The model has no covariates known ahead, so it cannot use --future. Fit it with them.")
    model.set_params(**o.given(options, [o.N_JOBS]))
    check = _add_rows(model, options) if options["file"] else None
    future = read_later(options, "future", model) if options["future"] else None
    deliver(_result(_projection(model, future, options), future, options, check), options)
    if options["update_model"] and not (check and check.warnings):
        model.save(options["model"])


def _add_rows(model: RNNForecaster, options: Options) -> Check:
    time, overlap = vars(model)["time_col_"], options["overlap"] or "auto"
    with file_row_numbers(read_later(options, "file", model)) as rows:
        if time in rows and not options["allow_gap"]:
            _refuse_gap(model, rows[time])
        return checked_update(model, rows, overlap)


def _projection(model: RNNForecaster, future: pd.DataFrame | None, options: Options) -> Projection:
    horizon, summarize = options["horizon"] or model.horizon_, options["summarize"] or "auto"
    rows = None if future is None else future.reset_index(drop=True)
    return Projection(model, fitted_actuals(model), horizon, rows, summarize, totals_asked(options, model))


def _result(
    projection: Projection, future: pd.DataFrame | None, options: Options, check: Check | None = None
) -> Result:
    """The forecast and all that is said of it, so that nothing can fail once the first file is written."""
    with file_row_numbers(future) if future is not None else nullcontext():
        table = widened(_forecast_table(projection, options), projection.actuals.time_column, options)
        warnings = plan_in_other_units(projection.forecaster, projection.future, projection.horizon)
        totals = projection.landing if projection.asked else None
    notes = about_totals(projection) + _notes(projection.model, projection.horizon, projection.future)
    lagging = [line for outlook in projection.outlooks for line in out_of_step(outlook)]
    about_like = [_WITHOUT_LIKE] * bool(options["like"])
    notes += about_like
    fared, alerts = [], []
    if check is not None:
        fared = [finding for outlook in projection.outlooks for finding in check.finding(outlook)]
        alerts = check.alert_lines()
        warnings += check.warnings + [_NOT_KEPT] * bool(check.warnings and options["update_model"])
    summary = [*map(str, fared), *alerts, _report.summary_text(projection)]
    summary += [] if totals is None else ["Totals:", preview(totals, "--totals FILE")]
    sheets = {"Forecast": Sheet(table, n_keys=len(projection.panel.keys.columns))}
    if is_workbook(options["out"]):
        sheets |= workbook.totals_sheets(projection) | workbook.accuracy_sheets(projection, check)
        findings = [*(Finding("Warning", text, "") for text in warnings), *fared, *first_screen(projection)]
        sheets = workbook.with_notes(sheets, findings, [*alerts[:1], *lagging, *notes], projection.model.point_)
    essentials = [*(alerts if len(alerts) > 1 else []), *lagging, *about_like * (totals is not None)]
    return Result(sheets, [*summary, *_as_notes(notes)], warnings, essentials, totals)


def _forecast_table(projection: Projection, options: Options) -> pd.DataFrame:
    """The rows that a report totals: the running series, over one period."""
    settings = o.given(options, [o.LEVEL, o.QUANTILES]) | {"like": read_like(options, projection.panel.keys)}
    table = to_pandas(projection.forecaster.forecast(projection.steps, future=projection.future, **settings))
    if projection.steps == projection.horizon:
        return table
    positions = projection.actuals.clock.positions(projection.actuals.clock.read(table[projection.actuals.time_column]))
    return table[np.isin(positions, projection.outlooks[0].rows["position"].unique())]


def _reconciled(model: RNNForecaster, table: pd.DataFrame, future: pd.DataFrame | None, options: Options) -> None:
    """Its table holds the totals, and comes from a model of its own, which nothing else could describe."""
    for name in ("plot", "report", "totals", "period", "by", "budget", "quantiles", "like"):
        if options[name] not in (None, ()):
            raise click.UsageError(f"--reconcile cannot be combined with --{name}. Run the command once for each.")
    with file_row_numbers(table) as history:
        rows = None if future is None else future.reset_index(drop=True)
        intervals = options["level"] or LEVELS
        result = reconcile(model, history, levels=_levels(options, table), future=rows, intervals=intervals)
    lines = [f"The forecasts add up over the levels {listed(result['level'].unique())}. A blank id stands for all."]
    sheets = {"Forecast": Sheet(widened(result, model.time_col, options))}
    deliver(Result(workbook.with_notes(sheets, [], lines, "mean"), lines), options)


def _levels(options: Options, table: pd.DataFrame) -> list[list[Any]]:
    return [columns_of({"reconcile": text}, "reconcile", table) for text in options["reconcile"]]


def _refuse_gap(model: RNNForecaster, times: pd.Series) -> None:
    """A nightly job that gives only the last night's rows to the same old model would leave an ever longer hole."""
    calendar, due = model.panel_.calendar, model.panel_.ends.max()
    if calendar.dated and times.dtype.kind == "M":
        first = pd.DatetimeIndex([times.min()])
        first = first.tz_convert(calendar.zone) if first.tz else first.tz_localize(calendar.zone, True, "shift_forward")
        if calendar.locate(first)[0][0] > due:
            raise DataError(
                f"The model's history goes on at {calendar.times([due]).astype(str)[0]}, but the new rows begin at "
                f"{first.astype(str)[0]}. Give all rows since then, or keep each run's rows with --update-model. If "
                "there are none to give, pass --allow-gap."
            )


def _notes(model: RNNForecaster, horizon: int | None = None, future: Any = None) -> list[str]:
    known = [covariate.name for covariate in model.panel_.schema.known]
    notes = [*([f"Known ahead: {listed(known)}."] if known else []), *notes_of(model, horizon, future)]
    return [*map(o.with_flags, notes)]


def _as_notes(notes: list[str]) -> list[str]:
    return [f"Note: {note}" for note in notes]
