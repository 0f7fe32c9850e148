"""Fitting the effects of a panel: the shared coefficients on a sample of its series, then each series' own."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tsrnn._data.panel import Panel, ranges
from tsrnn._forecast.effects import blocks
from tsrnn._forecast.effects.calendar import harmonics
from tsrnn._forecast.effects.fitted import CLOSURE, STRAY_NEGATIVES, Effects, Scales, Term, scales_of, series_ids
from tsrnn._forecast.effects.noise import Noise, Residuals
from tsrnn._forecast.effects.own import own_coefficients
from tsrnn._forecast.effects.pooled import Fit, Posterior
from tsrnn._forecast.effects.regressors import Design, Influences, Regressor
from tsrnn._forecast.effects.sample import Block, Fitted, Population, Sample
from tsrnn._forecast.effects.search import Candidate, standing_out, wave_block
from tsrnn._forecast.settings import baseline_span
from tsrnn._regression import one_blas_thread

SAMPLE_CELLS = 50_000  # that the shared coefficients are fitted on; more change them little
MOST_TARGETS = 12  # with regressions of their own; more are taken as like series, side by side
FEWEST_ERRORS = 6  # one-step errors, below which nothing is fitted
CYCLES_FOR_A_SEASON = 1.5  # with fewer, taking the season out would leave too little
SHARED_SEASON_SPANS = 3  # times the rows that the baseline reads, for a season over all series to be worth fitting
SEARCH_ROUNDS = 3
UNMISTAKABLE = 2.5  # times the usual bar
MOST_REFITS, SETTLED = 5, 0.75  # the share of the errors that a refit must leave, for it to be the last
MOST_ZEROS = 0.02  # of the rows, for amounts to be tried: they cannot keep a closed day at zero
PRIOR_UNCERTAINTY, PRIOR_ROWS = 0.15, 2.0  # of a sudden effect as a share of its size, and the rows that this is worth


class Learnt(NamedTuple):
    effects: Effects
    hindsight: np.ndarray  # for each row, the part of its effect that a fit without its stretch of time lacks


class _Trial(NamedTuple):
    population: Population
    fit: Fit
    residuals: Residuals


@one_blas_thread()
def fit_effects(influences: Influences, panel: Panel, season: int, threads: int) -> Learnt:
    scales, parts = scales_of(panel, panel.lengths, season), list(_targets(panel))
    choices = _scales_to_try(influences, panel)
    relative = choices[0]
    trials = [
        _searched(Population(influences, part, scales.of(series), relative, season, threads))
        for _, series, part in parts
    ]
    if len(choices) > 1:
        as_amounts = [trial and _as_amounts(trial) for trial in trials]
        if _error(as_amounts) < _error(trials):
            relative, trials = False, as_amounts
    terms, uncertainties, hindsight = [], [0.0], np.zeros(len(panel.values))
    for (target, series, part), trial in zip(parts, trials, strict=True):
        if trial:
            fitted = _finished(trial)
            terms += _terms(fitted.coefficients, series, len(panel.starts), target)
            hindsight[ranges(panel.offsets[series], part.lengths)] = fitted.hindsight
            uncertainties.append(fitted.uncertainty)
    effects = _listed(
        Effects(influences, relative, tuple(terms), uncertainty=max(uncertainties), season=season), panel, scales
    )
    if blocks.is_yearly(panel.calendar, season) and len(parts) == 1 and trials[0]:
        effects = _with_shared_season(effects, panel, scales, trials[0])
    return Learnt(effects, hindsight)


def _targets(panel: Panel) -> Iterator[tuple[int, np.ndarray, Panel]]:
    """Each target's number, series and panel, or all series as one under -1."""
    if not 1 < len(panel.schema.targets) <= MOST_TARGETS:
        yield -1, np.arange(len(panel.starts)), panel
        return
    for number, target in enumerate(panel.schema.targets):
        if len(series := np.flatnonzero(panel.keys["target"].isin([target]))):
            yield number, series, panel.select(series)


def _scales_to_try(influences: Influences, panel: Panel) -> tuple[bool, ...]:
    """Amounts if most series go below zero. Otherwise factors, and amounts too where a covariate may act linearly."""
    negatives = np.diff(np.searchsorted(np.flatnonzero(panel.values < 0), panel.offsets))
    if (negatives <= STRAY_NEGATIVES * panel.lengths).mean() <= 0.5:
        return (False,)
    is_gradual = any(encoder.knots for encoder in (*influences.known, *influences.past))
    return (True, False) if is_gradual and (panel.values == 0).mean() <= MOST_ZEROS else (True,)


def _informative(sample: Sample, candidates: Iterable[Block]) -> list[Block]:
    return [block for block in candidates if sample.columns(block).any()]


def _settled(fit: Fit, residuals: Residuals) -> tuple[Fit, Residuals]:
    """A large effect first looks like outliers, which count for little. So refit while the errors fall."""
    for _ in range(MOST_REFITS if fit.blocks else 0):
        fit, before = Posterior(fit, residuals).fit(), residuals.deviations
        residuals = Residuals.of(residuals.sample, fit.fitted, residuals.noise)
        if np.median(residuals.deviations / before) > SETTLED:
            break
    return fit, residuals


def _searched(population: Population) -> _Trial | None:
    """Fit what is always tried, then add what stands out in the residuals until nothing does."""
    sample = population.evenly(SAMPLE_CELLS)
    has_season = sample.seen.sum(0).max() >= CYCLES_FOR_A_SEASON * population.season or population.season <= 7
    noise = Noise(population.season if has_season else 1)
    if noise.filter(sample.seen).weights.sum() < FEWEST_ERRORS:
        return None
    fit = Fit.of(_informative(sample, blocks.given_blocks(sample.design)))
    fit, residuals = _settled(fit, Residuals.of(sample, [], noise))
    # A sharp run of days, or a cycle, would be smeared over the many broad columns. So the clearest are found first.
    found = standing_out(fit, residuals, UNMISTAKABLE).clear
    fit = fit.joined(found + _informative(sample, blocks.broad_blocks(sample.design, noise.season)))
    for rounds_left in reversed(range(SEARCH_ROUNDS + 1)):
        fit, residuals = _settled(fit, residuals)
        found, doubtful = standing_out(fit, residuals) if rounds_left else ([], None)
        if found:
            fit = fit.joined(found)
        elif doubtful and (better := _proven(fit, residuals, doubtful)):
            fit, residuals = better
        else:
            break
    for at in (at for at, block in enumerate(fit.blocks) if block.regressor.kind == "wave"):
        fit, residuals = _tuned(fit, residuals, at)
    return _Trial(population, fit, residuals)


def _tuned(fit: Fit, residuals: Residuals, at: int) -> tuple[Fit, Residuals]:
    """Move a wave's period by one step of Gauss and Newton: a slightly wrong one leaves a phase that drifts."""
    period, steps = fit.blocks[at].regressor.period, residuals.sample.design.steps
    cosine, sine = fit.coefficients[at]
    quadrature = harmonics(steps / period, 1, 1) @ [sine, -cosine]
    columns = residuals.filtered(np.column_stack([quadrature * (steps - steps.mean()), quadrature]))
    weighted = columns.T * residuals.precision.sum(1)
    moments = columns.T @ (residuals.precision * residuals.values).sum(1)
    drift = np.linalg.solve(weighted @ columns + 1e-9 * np.eye(2), moments)[0] / (2 * np.pi)  # cycles in a step
    blocks, coefficients = fit.blocks.copy(), fit.coefficients.copy()
    blocks[at] = wave_block(1 / (1 / period + np.clip(drift * len(steps), -0.3, 0.3) / len(steps)))
    coefficients[at] = np.zeros(2)
    fit = fit._replace(blocks=blocks, coefficients=coefficients)
    return _settled(fit, Residuals.of(residuals.sample, fit.fitted, residuals.noise))


def _proven(fit: Fit, residuals: Residuals, candidate: Candidate) -> tuple[Fit, Residuals] | None:
    """The fit with a candidate, if it raises the likelihood unmistakably once the noise has been fitted anew."""
    trial, after = _settled(fit.joined([candidate.block]), residuals)
    ratio = 2 * (residuals.filter.weights.sum(0) * np.log(residuals.deviations / after.deviations)).mean()
    return (trial, after) if ratio > UNMISTAKABLE * candidate.bar else None


def _as_amounts(trial: _Trial) -> _Trial:
    """The same columns, fitted to the values and not to their logarithms."""
    population, sample = replace(trial.population, relative=False), trial.residuals.sample
    sample = replace(sample, response=population.sample(sample.series).response)
    return _Trial(population, *_settled(trial.fit, Residuals.of(sample, trial.fit.fitted, trial.residuals.noise)))


def _error(trials: list[_Trial | None]) -> float:
    """The mean log of the series' absolute one-step errors, in their own units, with a penalty for bending to fit."""
    logs = [np.zeros(1)]
    for population, fit, residuals in filter(None, trials):
        errors, counted = residuals.values, residuals.filter.weights > 0
        if population.relative:
            errors = np.nan_to_num(residuals.sample.levels) * np.expm1(-errors.clip(-10, 10))
        sizes = (np.abs(errors) * counted).sum(0) / np.maximum(counted.sum(0), 1)
        logs.append(np.log(sizes[counted.any(0)] + 1e-6) + 0.5 * fit.degrees / counted.sum())
    return float(np.concatenate(logs).sum() / max(sum(map(len, logs)) - 1, 1))


class _Finished(NamedTuple):
    coefficients: Fitted
    hindsight: np.ndarray | float
    uncertainty: float


def _finished(trial: _Trial) -> _Finished:
    """Add the fine blocks, keep what holds out of sample, and let each series depart from that."""
    population, fit, residuals = trial
    sample = residuals.sample
    fit = fit.joined(_informative(sample, blocks.fine_blocks(sample.design)))
    if not fit.blocks:
        return _Finished(sample.closures, 0.0, 0.0)
    validated = list(zip(fit.blocks, Posterior(fit, residuals).cross_validated(), strict=True))
    shared = [(block, beta[0]) for block, beta in validated]
    own = own_coefficients(population, shared, residuals)
    hindsight = _hindsight(population, validated, residuals.folds)
    return _Finished([*sample.closures, *shared, *own], hindsight, _uncertainty(residuals, shared))


def _uncertainty(residuals: Residuals, shared: Fitted) -> float:
    """How much larger the errors are on the rows of sudden effects, as a share of those effects."""
    sudden = residuals.sample.effect([pair for pair in shared if pair[0].is_sudden])
    weights = np.minimum((sudden / residuals.deviations) ** 2 / 4, 1) ** 2 * residuals.sample.seen
    if not weights.any():
        return PRIOR_UNCERTAINTY
    excess = np.minimum(residuals.values**2 - residuals.deviations**2, 4 * sudden**2)
    found = max((weights * excess).sum() / (weights * sudden**2).sum(), 0)
    rows = weights.max(1).sum()
    return float(np.sqrt((rows * found + PRIOR_ROWS * PRIOR_UNCERTAINTY**2) / (rows + PRIOR_ROWS)))


def _hindsight(population: Population, validated: Fitted, folds: list[slice]) -> np.ndarray | float:
    """Of the effects of the calendar. Those of covariates rest on every row, and hardly change with one fold."""
    design, steps = Design(population.influences, population.panel), population.steps
    changing = [(block, beta) for block, beta in validated if beta.any() and design.is_common(block.regressor)]
    if not changing:
        return 0.0
    fold = np.searchsorted([*(steps.start + rows.start for rows in folds), steps.stop], design.steps, "right") - 1
    by_step = np.zeros(len(design.steps))
    tables: dict[Regressor, np.ndarray] = {}
    for block, beta in changing:
        changes = np.vstack([beta[0] - beta[1:], np.zeros(block.width)])  # the last row is for steps in no fold
        tables[block.regressor] = tables.get(block.regressor, 0) + block.basis @ changes.T
    for regressor, table in tables.items():
        by_step += design.columns(regressor, table)[np.arange(len(fold)), fold]
    return by_step[design.step_of_row]


def _terms(fitted: Fitted, series: np.ndarray, count: int, target: int) -> list[Term]:
    """One term for all blocks of a regressor. `series` are the places of the own coefficients among `count`."""
    terms: dict[tuple[object, ...], Term] = {}
    for block, beta in fitted:
        if not beta.any():
            continue
        cells, key = len(block.basis), (block.owner, block.regressor, block.is_sudden, beta.min() == CLOSURE)
        empty = np.zeros(cells), np.zeros((cells, 0)), np.zeros((count, 0), np.float32)
        term = terms.get(key) or Term(block.owner, block.regressor, *empty, block.is_sudden, target)
        if beta.ndim == 1:
            terms[key] = term._replace(table=term.table + block.basis @ beta)
        else:
            used = beta.any(0)
            own = np.zeros((count, used.sum()), np.float32)
            own[series] = beta[:, used]
            terms[key] = term._replace(
                basis=np.hstack([term.basis, block.basis[:, used]]), own=np.hstack([term.own, own])
            )
    return list(terms.values())


def _listed(effects: Effects, panel: Panel, scales: Scales) -> Effects:
    """With each series' id and scales, if any series needs its own."""
    gradual = tuple(term for term in effects.terms if effects.is_gradual(term))
    has_own = gradual or any(term.own.size for term in effects.terms)
    if not effects.terms or not (has_own or scales.cushion.any() or not effects.relative):
        return effects
    effects = replace(effects, series=tuple(series_ids(panel)), scales=scales)
    parts = (effect for _, effect in replace(effects, terms=gradual).parts(panel))
    return (
        replace(
            effects, scales=scales_of(panel, panel.lengths, effects.season, sum(parts, np.zeros(len(panel.values))))
        )
        if gradual
        else effects
    )


def _with_shared_season(effects: Effects, panel: Panel, scales: Scales, trial: _Trial) -> Effects:
    """The year's course over all series and all years, where that is much more than the baseline sees of one series.

    If it forecasts worse than each series' own season does, it goes only to the series too short to have one.
    """
    season, sample = trial.population.season, trial.residuals.sample
    if sample.seen.sum() < SHARED_SEASON_SPANS * baseline_span(season, 1) or trial.residuals.noise.season == 1:
        return effects
    sample = replace(sample, response=sample.response - sample.effect(trial.fit.fitted))
    fit, residuals = _settled(Fit.of(list(blocks.season_blocks(season))), Residuals.of(sample, [], Noise(1)))
    shared = [
        (block, beta[0]) for block, beta in zip(fit.blocks, Posterior(fit, residuals).cross_validated(), strict=True)
    ]
    terms = _terms(shared, np.zeros(0, int), len(panel.starts), -1)
    counted = trial.residuals.filter.weights
    errors = [(np.abs(each.values) * counted).sum(0) + 1e-6 for each in (residuals, trial.residuals)]
    if np.log(errors[0] / errors[1]).mean() > 0:
        has_own = panel.lengths >= CYCLES_FOR_A_SEASON * season
        terms = [
            term._replace(table=0 * term.table, basis=term.table[:, None], own=(~has_own[:, None]).astype(np.float32))
            for term in terms
        ] * (not has_own.all())
    return _listed(replace(effects, terms=(*effects.terms, *terms)), panel, scales)
