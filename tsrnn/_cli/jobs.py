"""What each subcommand does: check the outputs, read, call the library, deliver."""

from contextlib import nullcontext

import numpy as np
import pandas as pd

from tsrnn import _backtest, _report
from tsrnn._cli import options as o
from tsrnn._cli.inputs import file_row_numbers, read_later, read_task
from tsrnn._cli.options import Options
from tsrnn._cli.outputs import check_outputs, check_rows, deliver, say, write_table
from tsrnn._data.tables import listed
from tsrnn._errors import DataError
from tsrnn._forecast.estimator import RNNForecaster
from tsrnn._io.archive import load
from tsrnn._report.review import running_series
from tsrnn._report.summary import ended
from tsrnn._wording import target_groups


def forecast(options: Options) -> None:
    check_outputs(options)
    model, table, future = read_task(options)
    if model.id_col and model.horizon and options["out"]:
        check_rows(len(table[model.id_col].drop_duplicates()) * model.horizon, options["out"])
    with file_row_numbers(table) as history:
        model.fit(history)
    result, left_out = _forecast_of(model, future, options)
    review = _report.make_review(model, history, future=future)
    if options["plot"]:
        _report.save_plot(review, options["plot"])
    if options["report"]:
        _report.save_report(review, options["report"])
    tested = bool(options["plot"] or options["report"])
    deliver(result, lambda: [_report.summary_text(review, backtest=tested), *_notes(model)], options, left_out)


def backtest(options: Options) -> None:
    check_outputs(options)
    model, table, _ = read_task(options)
    with file_row_numbers(table) as history:
        result = _backtest.backtest(model, history, **o.given(options, [*o.FOLDS, o.LEVEL]))
    scores = result.scores([key for text in options["by"] for key in text.split(",")]).reset_index()
    if options["plot"]:
        _report.save_plot(result, options["plot"])
    if options["forecasts"]:
        write_table(result.forecasts, options["forecasts"])
    deliver(scores, lambda: [result.summary()], options)


def fit(options: Options) -> None:
    check_outputs(options, tables=())
    model, table, _ = read_task(options)
    with file_row_numbers(table) as history:
        model.fit(history)
    model.save(options["out"])
    say([f"Learned {len(model.panel_.keys):,} series, for a horizon of {model.horizon_:,}.", *_notes(model)], options)


def predict(options: Options) -> None:
    check_outputs(options)
    model = load(options["model"])
    if not isinstance(model, RNNForecaster):
        raise DataError(f"{options['model']} holds an {type(model).__name__}. Give a model made by `tsrnn fit`.")
    if options["future"] and not model.panel_.schema.known:
        raise DataError("The model has no covariates known ahead, so it cannot use --future. Fit it with them.")
    model.set_params(**o.given(options, [o.N_JOBS]))
    time = vars(model)["time_col_"]
    if options["file"]:
        with file_row_numbers(read_later(options, "file", model)) as rows:
            if time in rows and not options["allow_gap"]:
                _refuse_gap(model, rows[time])
            model.update(rows, overlap=options["overlap"] or "auto")
    future = read_later(options, "future", model) if options["future"] else None
    result, left_out = _forecast_of(model, future, options)
    times = result[time].agg(["min", "max"]).astype(str)
    summary = [f"Forecast from {times['min']} to {times['max']}.", *left_out, *_notes(model)]
    deliver(result, lambda: summary, options, left_out)
    if options["update_model"]:
        model.save(options["model"])


def _forecast_of(model: RNNForecaster, future: pd.DataFrame | None, options: Options) -> tuple[pd.DataFrame, list[str]]:
    """The rows that a report totals: the running series, over one period. Also a line on any series that have ended."""
    panel, horizon = model.panel_, options["horizon"] or model.horizon_
    running = running_series(panel, horizon, can_catch_up=not panel.schema.known)
    lags = np.zeros_like(panel.ends)
    for group in target_groups(panel):
        lags[group] = panel.ends[group].max() - panel.ends[group]
    steps = horizon + int(lags[running].max())
    with file_row_numbers(future) if future is not None else nullcontext() as rows:
        result = model._only(running)._forecast_frame(steps, rows, **o.given(options, [o.LEVEL]))
    leads = (np.arange(steps) - lags[running, None]).ravel()
    left_out = [] if running.all() else [ended(panel, np.flatnonzero(~running))]
    return result[(leads >= 0) & (leads < horizon)], left_out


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


def _notes(model: RNNForecaster) -> list[str]:
    known = [covariate.name for covariate in model.panel_.schema.known]
    notes = [*([f"Known ahead: {listed(known)}."] if known else []), *vars(model)["data_notes_"]]
    return [f"Note: {o.with_flags(note)}" for note in notes]
