"""Finds what stands out in a large dictionary: runs of days in any numbering or around any holiday, cycles and lags.

Every candidate is scored roughly against the residuals, and the best few exactly. One is taken only if it clears a bar
that rises with the number of its rivals, and comes back alike in separate stretches of time.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from tsrnn._forecast.effects.calendar import DAY_OFF, EVENT_CELLS, NUMBERINGS, ON_WEEKDAY, REACH, Cells, Numbering
from tsrnn._forecast.effects.noise import Residuals
from tsrnn._forecast.effects.pooled import Fit
from tsrnn._forecast.effects.regressors import LONGEST_LAG, Regressor
from tsrnn._forecast.effects.sample import Block

BAR = 11.0  # squared standard scores, on top of twice the log of the number of rivals
SHORTLIST = 6  # from each regressor
MOST_AT_ONCE, MOST_CANDIDATES = 8, 60
PROMISING = 0.6  # of the bar, which a rough score must reach for the candidate to be scored exactly
SEEN_SHARE = 0.8  # of a run's days, on average, for it to count as seen so many times
FOLDS_TO_FORGIVE = 6  # an effect seen in so many stretches of time may have failed to come in one
LEAST_SHARE = 0.02  # of the evidence, for a stretch of time to have seen an effect and not only its echo
USUAL_VARIATION = 0.15  # of a true effect from one coming to the next
LEAST_CYCLES = 4  # that a period must have been seen for
LONGEST_ROTA = 91  # steps; a longer cycle must be smooth
PADDING, PERIODOGRAM_SERIES = 4, 16  # the periodogram's frequencies for each natural one, and the series it averages
SEASONAL_BAND = 0.11  # of the season's frequency, either side of its harmonics
SLOW_BAR = 8.0  # more for waves and slow covariates, since a wandering level resembles both by chance
USUAL_HOLIDAYS = 12  # a run around one has the runs around the others as rivals
WEEKLY_NUMBERINGS = ("day of month", "day from month end", "day of year")  # that still mean something for weeks
HALF_LIVES = (0.7, 2, 5, 12)  # steps, of the fading sums of a covariate
# The cells of a holiday on one axis of days: before it, its own days, after it.
_AROUND = Numbering(2 * REACH + 1, lambda days: Cells.of(days.weekday[:0]), None, range(1, REACH + 1), 365.25)
_OFFSETS = np.zeros((EVENT_CELLS, 2 * REACH + 1))
_OFFSETS[np.arange(ON_WEEKDAY), np.delete(np.arange(2 * REACH + 1), REACH)] = _OFFSETS[ON_WEEKDAY:DAY_OFF, REACH] = 1


class Candidate(NamedTuple):
    block: Block
    bar: float
    promise: float = np.inf  # its rough score over the bar


def _bar(rivals: float) -> float:
    return BAR + 2 * float(np.log(rivals))


def _found(owner: str, regressor: Regressor, basis: np.ndarray, label: object, is_sudden: bool) -> Block:
    return Block(owner, regressor, basis.reshape(len(basis), -1), f"{regressor} {label}", True, False, is_sudden)


def wave_block(period: float) -> Block:
    return _found(f"cycle of {period:.3g} steps", Regressor("wave", "", period), np.eye(2), "", False)


@dataclass(frozen=True, eq=False)
class Search:
    residuals: Residuals

    @cached_property
    def gradient(self) -> np.ndarray:
        """(T, S): its product with any column is that of the filtered column with the weighted errors."""
        return self.residuals.filter(self.residuals.precision * self.residuals.values, adjoint=True)

    @cached_property
    def _by_day(self) -> np.ndarray:
        """(3, days): the gradient and the precision summed over the series, and the share of the day that was seen."""
        residuals, days = self.residuals, self.residuals.sample.design.days
        by_step = self.gradient.sum(1), residuals.precision.sum(1), residuals.sample.seen.any(1) * days.step_days
        return np.array(by_step) @ days.averaging

    @cached_property
    def _energies(self) -> np.ndarray:
        """For runs of 1, 2, ... days: the energy of one after the filter, over its sum before."""
        noise, step_days = self.residuals.noise, self.residuals.sample.design.panel.calendar.step_days
        lengths = np.array([1, 2, 4, 8, 16, 48, 183]) / step_days
        steps = np.arange(-50, min(int(2 * lengths[-1]), 5_000) + 50)[:, None]
        runs = np.clip(np.minimum(lengths, 2_500) - steps, 0, 1) * (steps >= 0)
        filtered = type(noise)(1, 0, noise.level_gain, noise.persistence).filter(np.ones((len(steps), 1)))(runs)
        ratios = (filtered**2).sum(0) / runs.sum(0)
        return np.exp(np.interp(np.log(np.arange(1, 184) / step_days), np.log(lengths), np.log(ratios)))

    def candidates(self) -> Iterator[Candidate]:
        if (count := int(self.residuals.sample.seen.any(1).sum())) >= 6 * LEAST_CYCLES:
            yield from self._rotas(count)
            yield from self._waves(count)
        yield from self._lags()
        design = self.residuals.sample.design
        if not design.panel.calendar.dated or (step_days := design.panel.calendar.step_days) > 15:
            return
        for kind, numbering in NUMBERINGS.items():
            is_seen = len(design.steps) * step_days > (_times(numbering) - 1) * numbering.period_days
            if numbering.name and is_seen and (step_days < 3.6 or kind in WEEKLY_NUMBERINGS):
                yield from self._runs(Regressor(kind), numbering, None)
        for kind in ("holiday", "regional holiday", "event") if design.influences.country else ("event",):
            for name in design.marks(kind):
                yield from self._runs(Regressor(kind, name), _AROUND, _OFFSETS)

    def _runs(self, regressor: Regressor, numbering: Numbering, axis: np.ndarray | None) -> Iterator[Candidate]:
        """The runs of neighbouring cells that stand out most. `axis` lays the regressor's cells in the numbering's."""
        design, lengths, size = self.residuals.sample.design, np.array(numbering.runs), numbering.size
        entries, cells = design.by_day(regressor), design.influences.size(regressor)
        sums = np.array([np.bincount(entries.cells, x[entries.days] * entries.values, cells) for x in self._by_day])
        sums = sums if axis is None else sums @ axis
        beyond = sums[:, : lengths.max()] * (1 if regressor.kind == "day of year" else np.nan)  # the year wraps round
        totals = np.cumsum(np.hstack([np.zeros((3, 1)), sums, beyond]), axis=1)
        gradient, precision, days = (_later(each, size, lengths) - each[:size, None] for each in totals)
        if numbering.share == 1:  # the faster the level follows a run, the more only its two edges show
            noise, edges = self.residuals.noise, np.append(sums[1], sums[1, : lengths.max() + 1])
            following = (1 - (1 - noise.level_gain) * (1 - noise.persistence)) ** 2
            precision *= 1 - following
            precision += (edges[:size, None] + _later(edges, size, lengths)) * (following / 2 * lengths)
        precision *= self._energies[lengths - 1 if numbering.share == 1 else 0]  # else the days are not neighbours
        is_seen = days > SEEN_SHARE * _times(numbering) * numbering.share * lengths
        if numbering.share < 1:  # each weekday has a year of cells of its own
            is_seen &= np.arange(size)[:, None] % 366 + lengths <= 366
        scores = np.where(is_seen, gradient**2 / (precision + 1e-9), 0)  # by first cell and length
        bar = _bar(size * (1 + np.log(len(lengths))) * (1 if axis is None else USUAL_HOLIDAYS) / numbering.share**2)
        ranked = _best(scores.ravel(), PROMISING * bar), _best(scores[:, 0], PROMISING * bar) * len(lengths)
        for first, which in (divmod(at, len(lengths)) for at in sorted({*ranked[0], *ranked[1]})):
            run, last = 1.0 * ((np.arange(size) - first) % size < lengths[which]), (first + lengths[which] - 1) % size
            owner = regressor.name or _run_name(numbering, first, last)
            block = _found(owner, regressor, run if axis is None else axis @ run, (first, last), True)
            yield Candidate(block, bar - numbering.custom(first), scores[first, which] / bar)

    def _rotas(self, count: int) -> Iterator[Candidate]:
        """Fold the errors over each whole period: one phase may stand out, or all may have a value of their own."""
        steps, periods = self.residuals.sample.design.steps, range(2, min(LONGEST_ROTA, count // LEAST_CYCLES) + 1)
        gradient, precision = self.gradient.sum(1), self.residuals.precision.sum(1)
        unit = (gradient**2).sum() / precision.sum() + 1e-300
        padded, scores = np.pad([gradient, precision], ((0, 0), (LONGEST_ROTA, LONGEST_ROTA))).astype(float), []
        for period in periods:
            cycles = padded[:, LONGEST_ROTA - steps[0] % period :]
            cycles = cycles[:, : cycles.shape[1] // period * period].reshape(2, -1, period)
            amount, mass = np.ones(cycles.shape[1]) @ cycles
            scores.append(amount**2 / (unit * mass + 1e-300))
        bar = _bar(sum(periods))
        for at in _best(np.array([each.max() for each in scores]), PROMISING * bar)[:3]:
            regressor, phase = Regressor("cycle", "", periods[at]), int(scores[at].argmax())
            basis = np.eye(periods[at])[phase]
            yield Candidate(_found(f"cycle of {periods[at]} steps", regressor, basis, phase, True), bar)
        for at in _best(np.array([each.sum() - 2 * len(each) for each in scores]), PROMISING * bar)[:2]:
            block = _found(
                f"cycle of {periods[at]} steps", Regressor("cycle", "", periods[at]), np.eye(periods[at]), "", False
            )
            yield Candidate(block, bar + 2 * periods[at])

    def _waves(self, count: int) -> Iterator[Candidate]:
        """Periods around the clearest peak of the periodogram."""
        residuals = self.residuals
        scaled = (residuals.values * residuals.weights / residuals.deviations)[:, :PERIODOGRAM_SERIES]
        size = fft.next_fast_len(PADDING * len(scaled))
        power = (np.abs(fft.rfft(scaled, size, axis=0)) ** 2).mean(1)
        width = max(len(power) // 24, 10 * PADDING)
        middles = np.arange(width // 2, len(power), width)
        medians = [np.median(power[max(middle - width, 0) : middle + width]) for middle in middles]
        ratios = power / (np.interp(np.arange(len(power)), middles, medians) + 1e-12)
        ratios[: LEAST_CYCLES * size // count] = 0
        turns = np.arange(len(ratios)) / size * residuals.noise.season  # a drifting season has peaks beside its own
        ratios[(np.abs(turns - turns.round()) < SEASONAL_BAND) & (turns > 0.6)] = 0
        peak = int(ratios.argmax())
        if ratios[peak] > (np.log(count) + 5) / np.log(2) / np.sqrt(scaled.shape[1]) + 1:  # past the highest of noise
            for period in size / (peak + np.linspace(-1.5, 1.5, 13)):
                yield from [Candidate(wave_block(period), _bar(count) + SLOW_BAR)] * int(period > 2.1)

    def _lags(self) -> Iterator[Candidate]:
        design = self.residuals.sample.design
        count = len(self.gradient)
        lags, longest = np.arange(LONGEST_LAG + 1), min(LONGEST_LAG, count // 5)
        for kind, encoders in ("lags", design.influences.known), ("past lags", design.influences.past):
            for encoder in encoders if longest else ():
                is_slow = design.is_slow(Regressor(kind, encoder.name))
                bar = _bar(longest) + SLOW_BAR * is_slow
                for logged in (False, True) if encoder.logged else (False,):
                    regressor = Regressor(kind, encoder.name, logged=logged)
                    x = design.covariate(regressor).reshape(-1, count).T.astype(np.float32, order="C")
                    energy = (self.residuals.filtered(x[..., None])[..., 0] ** 2 * self.residuals.precision).sum()
                    scores = np.array([np.vdot(x[:-lag], self.gradient[lag:]) for lag in lags[1 : longest + 1]]) ** 2
                    for lag in 1 + np.argsort(-scores)[:3]:
                        if scores[lag - 1] > PROMISING * bar * energy:
                            owner = f"{encoder.name}, {lag} step{'s' * int(lag > 1)} before"
                            block = _found(owner, regressor, 1.0 * (lags == lag), lag, False)
                            yield Candidate(block._replace(is_slow=is_slow), bar)
                    for life in HALF_LIVES:
                        if 3 * life <= longest:
                            kernel = 0.5 ** (lags / life) * (lags > 0)
                            block = _found(f"{encoder.name}, earlier", regressor, kernel / kernel.sum(), -life, False)
                            yield Candidate(block._replace(is_slow=is_slow), bar)


def _later(x: np.ndarray, size: int, lengths: np.ndarray) -> np.ndarray:
    """(size, lengths): x at each cell plus each length."""
    windows = sliding_window_view(x[1:], lengths[-1])[:size]
    return windows if len(lengths) == lengths[-1] else windows[:, lengths - 1]


def _times(numbering: Numbering) -> int:
    """How often a run must have been seen."""
    return 2 if numbering.period_days > 300 else 3


def _best(scores: np.ndarray, least: float) -> np.ndarray:
    """The places of the highest scores above `least`, best first."""
    above = np.flatnonzero(scores > least)
    return above[np.argsort(-scores[above], kind="stable")[:SHORTLIST]]


def _run_name(numbering: Numbering, first: int, last: int) -> str:
    assert numbering.name
    return numbering.name(first) if first == last else f"{numbering.name(first)} to {numbering.name(last)}"


def _beat(one: Block, other: Block, steps: int) -> bool:
    """Whether two waves are too near to tell apart. They could cancel in the history, and then part."""
    a, b = one.regressor, other.regressor
    return a.kind == b.kind == "wave" and abs(steps / a.period - steps / b.period) < 1.5


class Findings(NamedTuple):
    clear: list[Block]
    doubtful: Candidate | None = None  # the best wave that fell short: a level that follows it hides most of it


def standing_out(fit: Fit, residuals: Residuals, strictness: float = 1.0) -> Findings:
    """Forward selection among the best candidates, given the columns of `fit`."""
    taken, steps = {block.family for block in fit.blocks}, len(residuals.values)
    waves = [block for block in fit.blocks if block.regressor.kind == "wave"]
    candidates = [
        one._replace(block=residuals.sample.interned(one.block))
        for one in Search(residuals).candidates()
        if one.block.family not in taken
        and one.promise > PROMISING * strictness
        and not any(_beat(one.block, block, steps) for block in waves)
    ]
    candidates = sorted(candidates, key=lambda one: -one.promise)[
        : MOST_CANDIDATES + sum(one.promise == np.inf for one in candidates)
    ]
    if not candidates:
        return Findings([])
    blocks, equations = [one.block for one in candidates], residuals.equations
    n = len(equations.of(fit.blocks)[1])
    gram, moment = equations.of(fit.blocks + blocks)
    gram[np.diag_indices(n)] += np.repeat(1 / fit.variances, [block.width for block in fit.blocks])
    information = gram[n:, n:] - gram[n:, :n] @ np.linalg.solve(gram[:n, :n], gram[:n, n:])
    selection = _Selection(information, moment[n:], *equations.by_fold(blocks, residuals.folds, []))
    chosen: list[Block] = []
    widths = np.array([block.width for block in blocks])
    firsts, left = np.cumsum(widths) - widths, np.arange(len(candidates))
    for _ in range(MOST_AT_ONCE):
        gains, scores = np.zeros((2, len(left)))
        for width in np.unique(widths[left]):
            some = widths[left] == width
            gains[some], scores[some] = selection.scores(firsts[left[some], None] + np.arange(width))
        bars = strictness * np.array([candidates[at].bar for at in left])
        if not (scores > bars).any():
            margins = gains / bars * [candidates[at].block.regressor.kind == "wave" for at in left]
            return Findings(chosen, candidates[left[margins.argmax()]] if margins.max() > PROMISING / 2 else None)
        best = left[np.where(scores > bars, gains - bars, -np.inf).argmax()]
        left = left[gains > PROMISING * bars]
        left = left[[at == best or not _beat(candidates[at].block, candidates[best].block, steps) for at in left]]
        selection.take(firsts[best] + np.arange(widths[best]))
        chosen.append(candidates[best].block)
    return Findings(chosen)


@dataclass
class _Selection:
    information: np.ndarray  # what the candidates add to the columns taken
    moment: np.ndarray
    grams: np.ndarray  # by fold
    moments: np.ndarray

    def _inverses(self, at: np.ndarray) -> np.ndarray:
        """For candidates of one width, whose columns are the rows of `at`."""
        information, diagonal = self.information[at[:, :, None], at[:, None]], np.arange(at.shape[1])
        ridge = 1e-4 * self.grams[:, at, at].sum(0).mean(1, keepdims=True) + 1e-9
        information[:, diagonal, diagonal] = np.maximum(information[:, diagonal, diagonal], 0) + ridge
        return np.linalg.inv(information)

    def scores(self, at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The fall in chi-squared, and that over how many times more the folds differ than noise would make them."""
        beta = np.matvec(self._inverses(at), self.moment[at])
        gains, products = np.vecdot(beta, self.moment[at]), np.vecdot(self.moments[:, at], beta)
        energies = np.maximum(np.vecdot(np.matvec(self.grams[:, at[:, :, None], at[:, None]], beta), beta), 0) + 1e-12
        counted = energies > LEAST_SHARE * energies.sum(0)  # folds, candidates

        def departures() -> np.ndarray:
            usual = products.sum(0, where=counted) / energies.sum(0, where=counted)
            return np.asarray((products - energies * usual) / np.sqrt(energies))

        worst = np.where(counted, departures(), np.inf).argmin(0)
        counted[worst, np.arange(len(at))] = counted.sum(0) < FOLDS_TO_FORGIVE
        folds = energies.sum(0, where=counted) ** 2 / (energies**2).sum(0, where=counted)
        disagreement = (departures() ** 2 / (1 + USUAL_VARIATION**2 * energies)).sum(0, where=counted)
        return gains, gains / np.maximum((disagreement + 1) / folds, 1) * (folds > 1.3)

    def take(self, at: np.ndarray) -> None:
        inverse = self._inverses(at[None])[0]
        beta, column = inverse @ self.moment[at], self.information[:, at]
        self.moments = self.moments - self.grams[:, :, at] @ beta
        self.moment = self.moment - column @ beta
        self.information = self.information - column @ inverse @ column.T
