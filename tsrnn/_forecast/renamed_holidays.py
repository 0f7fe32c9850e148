"""Ties the holidays of a saved model to those of the installed holidays package, which may have renamed them."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
lazy from scipy.optimize import linear_sum_assignment
lazy from sklearn.feature_extraction.text import TfidfVectorizer

from tsrnn._data.holidays import namesakes, public_holidays, regional_holidays
from tsrnn._data.panel import Panel, ranges
from tsrnn._forecast.effects.fitted import CLOSED, Effects, Term
from tsrnn._forecast.effects.regressors import Regressor
from tsrnn._forecast.model import Model

Dates = dict[Regressor, set[date]]
Ties = dict[Regressor, Regressor]

_KINDS = {"holiday": public_holidays, "regional holiday": regional_holidays}
_IN_LIEU = " (observed)"
_YEARS_BEFORE, _YEARS_AFTER = 7, 4  # of the history's end, whose dates are saved: a date meets every weekday in them
_YEARS_FITTED = 60  # before the history's end, in which a fit may have met a holiday that is no longer kept
_NAMESAKE_YEARS = 2022, 2024
_ENOUGH = 0.5  # a tie needs more than this share of dates in common, or without dates more than this evidence
_CHANCE_LIKENESS = 0.25  # is taken off, so that names as alike as Easter Sunday and Easter Monday are not enough
_MOST_SERIES = 100  # whose history is consulted
_NEARBY_WEEKS = (-3, -2, -1, 1, 2, 3)  # that show what a day would have been
_CLEAR = 3.0  # standard errors of an effect, at which the history counts half


def holidays_to_json(model: Model, panel: Panel) -> dict[str, Any]:
    """By kind and name, the dates of each holiday that has a term. A lost one keeps what its file had."""
    effects, saved = model.preprocessor.effects, {}
    if holidays := _holidays_with_terms(effects):
        year = _last_year(panel)
        today = _dates(effects, year - _YEARS_BEFORE, year + _YEARS_AFTER)
        saved = {_key(each): sorted(map(date.isoformat, today.get(each, ()))) for each in holidays}
    return saved | {_key(each): days for each, days in model.lost_holidays.items()}


def with_holidays_tied(model: Model, saved: dict[str, Any], panel: Panel) -> Model:
    """A holiday is tied by the dates in `saved`. One that has None or no entry there was saved in format 1."""
    effects = model.preprocessor.effects
    if not (holidays := _holidays_with_terms(effects)):
        return model
    year, stored = _last_year(panel), {each: saved.get(_key(each)) for each in holidays}
    dated = {each: set(map(date.fromisoformat, days)) for each, days in stored.items() if days}
    years = [year - _YEARS_BEFORE, year + _YEARS_AFTER, *(day.year for days in dated.values() for day in days)]
    today = _dates(effects, min(years), max(years))
    ties = {each: tie for each, days in dated.items() if (tie := _by_dates(each, days, today))}
    lost = [each for each in dated if each not in ties and each not in today]
    if undated := [each for each, days in stored.items() if days is None and each not in today]:
        kept = {_feast(each) for each in _dates(effects, year - _YEARS_FITTED, year + _YEARS_AFTER)}
        lost += (undated := [each for each in undated if _feast(each) not in kept])
        ties |= _guessed(undated, effects, today, panel) if undated else {}
    effects = replace(effects, terms=tuple(_renamed(t, ties.get(t.regressor, t.regressor)) for t in effects.terms))
    lost_holidays = {each: stored[each] for each in lost if each not in ties}
    return replace(model, preprocessor=replace(model.preprocessor, effects=effects), lost_holidays=lost_holidays)


def _holidays_with_terms(effects: Effects) -> list[Regressor]:
    return list(dict.fromkeys(term.regressor for term in effects.terms if term.regressor.kind in _KINDS))


def _key(holiday: Regressor) -> str:
    return f"{holiday.kind}: {holiday.name}"


def _feast(holiday: Regressor) -> Regressor:
    """The holiday itself, for a day off in lieu of it."""
    return holiday._replace(name=holiday.name.removesuffix(_IN_LIEU))


def _last_year(panel: Panel) -> int:
    return int(panel.calendar.times([panel.ends.max()])[0].year)


def _dates(effects: Effects, first_year: int, last_year: int) -> Dates:
    return {
        Regressor(kind, name): set(rows["date"].dt.date)
        for kind, listing in _KINDS.items()
        for name, rows in listing(str(effects.influences.country), first_year, last_year).groupby("event")
    }


def _renamed(term: Term, holiday: Regressor) -> Term:
    return term if holiday == term.regressor else term._replace(owner=holiday.name, regressor=holiday)


def _in_common(days: set[date], others: set[date]) -> float:
    """The share of the dates of either that both have, over the years that `days` span."""
    first, last = min(days).year, max(days).year
    others = {day for day in others if first <= day.year <= last}
    return len(days & others) / len(days | others)


def _by_dates(holiday: Regressor, days: set[date], today: Dates) -> Regressor | None:
    shares = {each: _in_common(days, others) for each, others in today.items()}
    matching = [each for each, share in shares.items() if share > _ENOUGH]
    return max(matching, key=lambda each: (shares[each], each.name == holiday.name), default=None)


def _guessed(lost: list[Regressor], effects: Effects, today: Dates, panel: Panel) -> Ties:
    """Pair names with the holidays that have no term, by like spelling, namesakes' dates and the history together."""
    old = list(dict.fromkeys(map(_feast, lost)))
    taken = {_feast(term.regressor) for term in effects.terms}
    if not (new := [each for each in today if each == _feast(each) and each not in taken]):
        return {}
    evidence = _likeness(old, new, today) + _namesakes(old, new, effects) + _support(old, new, effects, panel)
    pairs = zip(*linear_sum_assignment(np.maximum(evidence, _ENOUGH), maximize=True), strict=True)
    ties = {old[i]: new[j] for i, j in pairs if evidence[i, j] > _ENOUGH}
    return {
        each: tie._replace(name=tie.name + _IN_LIEU * (each != _feast(each)))
        for each in lost
        if (tie := ties.get(_feast(each)))
    }


def _likeness(old: list[Regressor], new: list[Regressor], every: Iterable[Regressor]) -> np.ndarray:
    """(old, new): how alike the names are. Letters that many share, as in "Day", count for little."""
    encoder = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 3), strip_accents="unicode")
    encoder.fit([each.name for each in (*old, *every)])
    before, after = (encoder.transform([each.name for each in group]) for group in (old, new))
    return np.maximum((before @ after.T).toarray() - _CHANCE_LIKENESS, 0)


def _namesakes(old: list[Regressor], new: list[Regressor], effects: Effects) -> np.ndarray:
    """(old, new): whether the old name is still that of a holiday with the new one's dates, somewhere."""
    names, today = [each.name for each in old], _dates(effects, *_NAMESAKE_YEARS)
    found = np.zeros((len(old), len(new)))
    for name, days in namesakes(str(effects.influences.country), names, *_NAMESAKE_YEARS):
        found[names.index(name), [len(days) > 1 and days == today.get(each) for each in new]] = 1
    return found


def _support(old: list[Regressor], new: list[Regressor], effects: Effects, panel: Panel) -> np.ndarray:
    """(old, new): 1 where the history clearly shows the old effect on the new dates, -1 where it clearly does not."""
    support, step_days = np.zeros((len(old), len(new))), panel.calendar.step_days
    if step_days > 7:  # a holiday cannot be told from the season of the year
        return support
    panel = panel.select(np.arange(len(panel.starts))[:: len(panel.starts) // _MOST_SERIES + 1])
    values = effects.removed(panel.values, effects.on(panel, panel.lengths))
    if effects.relative:
        sizes = pd.Series(np.abs(values)).groupby(np.arange(len(panel.starts)).repeat(panel.lengths)).transform("mean")
        values = np.log(np.maximum(values / sizes.where(sizes > 0).to_numpy(), np.exp(CLOSED)))
    departures = _departures(values, panel)
    noise = (_CLEAR * departures.std()) ** 2 / min(step_days, 1)  # the hours of a day err together
    for i, j in np.ndindex(support.shape):
        terms = tuple(_renamed(term, new[j]) for term in effects.terms if term.regressor == old[i])
        effect = replace(effects, terms=terms).on(panel, panel.lengths).size
        effect = np.maximum(effect, CLOSED) if effects.relative else effect
        expected = _departures(np.where(np.isnan(values), np.nan, effect), panel)
        if (energy := (expected**2).sum()) > 0:
            ratio = max((expected * departures).sum() / energy, 0)
            support[i, j] = (2 * (ratio if ratio < 1 else 1 / ratio) - 1) * energy / (energy + noise)
    return support


def _departures(values: np.ndarray, panel: Panel) -> pd.Series:
    """For each step, the mean over the series of how far it lies from the same time in the weeks around it."""
    week = max(round(7 / panel.calendar.step_days), 1)
    by_series = pd.Series(values).groupby(np.arange(len(panel.starts)).repeat(panel.lengths))
    usual = pd.concat([by_series.shift(weeks * week) for weeks in _NEARBY_WEEKS], axis=1).median(axis=1)
    return (values - usual).groupby(ranges(panel.starts, panel.lengths)).mean()
