"""Finds what stands out in a large dictionary: runs of days in any numbering or around any holiday, cycles and lags.

Every candidate is scored roughly against the residuals, and the best few exactly. One is taken only if it clears a bar
that rises with the number of its rivals, and comes back alike in separate stretches of time.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from tsrnn._forecast.effects.calendar import DAY_OFF, NUMBERINGS, OCCASION_CELLS, ON_WEEKDAY, REACH, Numbering
from tsrnn._forecast.effects.noise import Residuals
from tsrnn._forecast.effects.pooled import Fit
from tsrnn._forecast.effects.regressors import LONGEST_LAG, Regressor
from tsrnn._forecast.effects.sample import Block

BAR = 11.0  # squared standard scores, on top of twice the log of the number of rivals
SHORTLIST = 6  # from each regressor
MOST_AT_ONCE, MOST_CANDIDATES = 8, 60
PROMISING = 0.6  # of the bar, which a rough score must reach for the candidate to be scored exactly
SEEN_SHARE = 0.8  # of a run's days, on average, for it to count as seen so many times
LEAST_CYCLES = 5  # that a period must have been seen for
LONGEST_ROTA = 91  # steps; a longer cycle must be smooth
HALF_LIVES = (0.7, 2, 5, 12)  # steps, of the fading sums of a covariate
# The cells of a holiday on one axis of days: before it, its own days, after it.
_OFFSETS = np.zeros((OCCASION_CELLS, 2 * REACH + 1))
_OFFSETS[np.arange(ON_WEEKDAY), np.delete(np.arange(2 * REACH + 1), REACH)] = _OFFSETS[ON_WEEKDAY:DAY_OFF, REACH] = 1


class Candidate(NamedTuple):
    block: Block
    bar: float
    promise: float = np.inf  # its rough score over the bar


def _bar(rivals: float) -> float:
    return BAR + 2 * float(np.log(rivals))


def _found(owner: str, regressor: Regressor, basis: np.ndarray, label: object, is_sudden: bool) -> Block:
    return Block(owner, regressor, basis.reshape(len(basis), -1), f"{regressor} {label}", True, False, is_sudden)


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
        yield from self._cycles()
        yield from self._lags()
        design = self.residuals.sample.design
        if not design.panel.calendar.dated or (step_days := design.panel.calendar.step_days) > 15:
            return
        for kind, numbering in NUMBERINGS.items():
            if numbering.name and (step_days < 3.6 or kind in ("day of month", "day from month end", "day of year")):
                times = 2 if numbering.period_days > 300 else 3
                if len(design.steps) * step_days > (times - 1) * numbering.period_days:
                    yield from self._runs(
                        Regressor(kind), None, numbering.longest_run, times, partial(_run_name, numbering)
                    )
        for kind in ("holiday", "regional holiday", "event") if design.influences.country else ("event",):
            for name in design.marks(kind):
                yield from self._runs(Regressor(kind, name), _OFFSETS, REACH, 2, lambda *_, name=name: name)

    def _runs(
        self, regressor: Regressor, axis: np.ndarray | None, longest: int, times: int, name: Callable[[int, int], str]
    ) -> Iterator[Candidate]:
        """The runs of neighbouring cells that stand out most, of those that have been seen `times` times."""
        design = self.residuals.sample.design
        entries, cells = design.by_day(regressor), design.influences.size(regressor)
        sums = np.array([np.bincount(entries.cells, x[entries.days] * entries.values, cells) for x in self._by_day])
        sums = sums if axis is None else sums @ axis
        size, beyond = sums.shape[1], 1 if regressor.kind == "day of year" else np.nan  # only the year wraps round
        totals = np.cumsum(np.hstack([np.zeros((3, 1)), sums, sums[:, : longest - 1] * beyond]), axis=1)
        gradient, precision, days = sliding_window_view(totals[:, 1:], longest, axis=1) - totals[:, :size, None]
        scores = gradient**2 / (precision * self._energies[:longest] + 1e-9)  # by first cell and length
        scores = np.where(days > SEEN_SHARE * times * np.arange(1, longest + 1), scores, 0)
        bar = _bar(size * (1 + np.log(longest)) * (12 if axis is not None else 1))
        best = np.flatnonzero(scores.ravel() > PROMISING * bar)
        single = np.flatnonzero(scores[:, 0] > PROMISING * bar) * longest
        ranked = (some[np.argsort(-scores.ravel()[some])[:SHORTLIST]] for some in (best, single))
        for first, extra in zip(*np.divmod(np.unique(np.concatenate(list(ranked))), longest), strict=True):
            run = 1.0 * ((np.arange(size) - first) % size <= extra)
            basis, last = run if axis is None else axis @ run, (first + extra) % size
            yield Candidate(
                _found(name(first, last), regressor, basis, (first, last), True), bar, scores[first, extra] / bar
            )

    def _cycles(self) -> Iterator[Candidate]:
        """Peaks of the periodogram. Each may be a smooth wave, or a harmonic of a rota with a value for each phase."""
        residuals, count = self.residuals, int(self.residuals.sample.seen.any(1).sum())
        if count < 6 * LEAST_CYCLES:
            return
        scaled = (residuals.values * residuals.weights / residuals.deviations)[:, :16]
        size = fft.next_fast_len(4 * len(scaled))
        power = (np.abs(fft.rfft(scaled, size, axis=0)) ** 2).mean(1)
        width = max(len(power) // 24, 40)
        middles = np.arange(width // 2, len(power), width)
        floor = np.interp(
            np.arange(len(power)), middles, [np.median(power[max(m - width, 0) : m + width]) for m in middles]
        )
        ratios = power / (floor + 1e-12)
        ratios[: LEAST_CYCLES * size // count] = 0
        turns = np.arange(len(ratios)) / size * residuals.noise.season  # a drifting season has peaks beside its own
        ratios[(np.abs(turns - turns.round()) < 0.11) & (turns > 0.6)] = 0
        peak = int(ratios.argmax())
        if ratios[peak] < (np.log(count) + 5) / np.log(2) / np.sqrt(scaled.shape[1]) + 1:
            return
        period = size / (peak + _vertex(np.sqrt(power[peak - 1 : peak + 2])))
        if period > 2.1:
            yield Candidate(
                _found(f"cycle of {period:.3g} steps", Regressor("wave", "", period), np.eye(2), "", False),
                _bar(count) + 8,
            )
        for turns in range(1, 8):
            rota = round(turns * period)
            if abs(turns / rota - 1 / period) < 0.5 / count and rota <= min(LONGEST_ROTA, count // LEAST_CYCLES):
                yield Candidate(
                    _found(f"cycle of {rota} steps", Regressor("cycle", "", rota), np.eye(rota), "", False),
                    _bar(count) + 2 * rota,
                )
                break

    def _lags(self) -> Iterator[Candidate]:
        design = self.residuals.sample.design
        count = len(self.gradient)
        lags, longest = np.arange(LONGEST_LAG + 1), min(LONGEST_LAG, count // 5)
        for kind, encoders in ("lags", design.influences.known), ("past lags", design.influences.past):
            for encoder in encoders if longest else ():
                for logged in (False, True) if encoder.logged else (False,):
                    regressor = Regressor(kind, encoder.name, logged=logged)
                    x = design.covariate(regressor).reshape(-1, count).T.astype(np.float32)
                    energy = (self.residuals.filtered(x[..., None])[..., 0] ** 2 * self.residuals.precision).sum()
                    scores = (
                        np.array([np.einsum("ts,ts->", x[:-lag], self.gradient[lag:]) for lag in lags[1 : longest + 1]])
                        ** 2
                    )
                    for lag in 1 + np.argsort(-scores)[:3]:
                        if scores[lag - 1] > PROMISING * _bar(longest) * energy:
                            owner = f"{encoder.name}, {lag} step{'s' * int(lag > 1)} before"
                            yield Candidate(_found(owner, regressor, 1.0 * (lags == lag), lag, False), _bar(longest))
                    for life in HALF_LIVES:
                        if 3 * life <= longest:
                            kernel = 0.5 ** (lags / life) * (lags > 0)
                            block = _found(f"{encoder.name}, earlier", regressor, kernel / kernel.sum(), -life, False)
                            yield Candidate(block, _bar(longest))


def _vertex(heights: np.ndarray) -> float:
    """Where a parabola through three neighbours peaks, from the middle one."""
    if len(heights) < 3 or heights[1] < heights.max():
        return 0.0
    return float(0.5 * (heights[0] - heights[2]) / (heights[0] - 2 * heights[1] + heights[2] - 1e-12))


def _run_name(numbering: Numbering, first: int, last: int) -> str:
    assert numbering.name
    return numbering.name(first) if first == last else f"{numbering.name(first)} to {numbering.name(last)}"


def standing_out(fit: Fit, residuals: Residuals, strictness: float = 1.0) -> list[Block]:
    """Forward selection among the best candidates, given the columns of `fit`."""
    taken = {block.family for block in fit.blocks}
    candidates = [
        one
        for one in Search(residuals).candidates()
        if one.block.family not in taken and one.promise > PROMISING * strictness
    ]
    candidates = sorted(candidates, key=lambda one: -one.promise)[
        : MOST_CANDIDATES + sum(one.promise == np.inf for one in candidates)
    ]
    if not candidates:
        return []
    held = [at for at, beta in enumerate(fit.coefficients) if beta.any()]
    blocks = [*(fit.blocks[at] for at in held), *(one.block for one in candidates)]
    grams, moments = residuals.normal_equations(blocks)
    edges = np.cumsum([0, *(block.width for block in blocks)])[len(held) :]
    n, gram = edges[0], grams.sum(0, dtype=float)
    prior = np.diag(np.repeat(1 / fit.variances[held], [fit.blocks[at].width for at in held]))
    information = gram[n:, n:] - gram[n:, :n] @ np.linalg.solve(gram[:n, :n] + prior, gram[:n, n:])
    selection = _Selection(information, moments[:, n:].sum(0), grams[:, n:, n:], moments[:, n:])
    chosen, places = [], [slice(first - n, stop - n) for first, stop in pairwise(edges)]
    left = np.arange(len(candidates))
    for _ in range(MOST_AT_ONCE):
        gains, scores = np.array([selection.score(places[at]) for at in left]).T
        bars = strictness * np.array([candidates[at].bar for at in left])
        if not (scores > bars).any():
            break
        best = left[np.where(scores > bars, gains - bars, -np.inf).argmax()]
        left = left[gains > PROMISING * bars]
        selection.take(places[best])
        chosen.append(candidates[best].block)
    return chosen


@dataclass
class _Selection:
    information: np.ndarray  # what the candidates add to the columns taken
    moment: np.ndarray
    grams: np.ndarray  # by fold
    moments: np.ndarray

    def _inverse(self, at: slice) -> np.ndarray:
        ridge = 1e-4 * self.grams[:, at, at].sum(0).trace() / (at.stop - at.start) + 1e-9
        if at.stop - at.start == 1:
            return 1 / (np.maximum(self.information[at, at], 0) + ridge)
        return np.linalg.inv(self.information[at, at] + ridge * np.eye(at.stop - at.start))

    def score(self, at: slice) -> tuple[float, float]:
        """The fall in chi-squared, and that over how many times more the folds differ than noise would make them."""
        beta = self._inverse(at) @ self.moment[at]
        gain = float(beta @ self.moment[at])
        products, energies = self.moments[:, at] @ beta, self.grams[:, at, at] @ beta @ beta + 1e-12
        disagreement = ((products - energies * products.sum() / energies.sum()) ** 2 / energies).sum()
        folds = energies.sum() ** 2 / (energies**2).sum()
        return gain, gain / max((disagreement + 1) / folds, 1) * (folds > 1.3)

    def take(self, at: slice) -> None:
        inverse = self._inverse(at)
        beta, column = inverse @ self.moment[at], self.information[:, at].copy()
        self.moments = self.moments - self.grams[:, :, at] @ beta
        self.moment = self.moment - column @ beta
        self.information = self.information - column @ inverse @ column.T
