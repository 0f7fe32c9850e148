"""Series side by side on one stretch of time, on the scale where effects add up. Arrays are (T, S)."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tsrnn._data.panel import Panel
from tsrnn._forecast.effects.fitted import CLOSURE, Scales, closed_phases
from tsrnn._forecast.effects.regressors import Design, Influences, Regressor

LOWEST = 0.01  # of a series' mean: the logarithm takes a zero as this
# The latest steps that the regression reads: eight years, but at least 20 years of weeks, and two years of hours.
READ_DAYS, FEWEST_STEPS, MOST_STEPS = 8 * 366, 1_100, 18_000
LONG_RUN = 1.3  # times the longest run of zeros within a series' life
OUTAGE = 2.5  # times the next longest; a closure that comes back each year has its like
RAMP = 0.25  # of the median, which a series must once have reached
FEWEST_SERIES = 4  # in a sample, however long they are


class Block(NamedTuple):
    """Columns of one regressor, whose coefficients share a prior."""

    owner: str
    regressor: Regressor
    basis: np.ndarray  # (cells, n)
    family: str  # blocks of one family are kept or dropped together, and have like priors
    varies: bool = False  # whether each series may have coefficients of its own
    is_given: bool = False  # whether the user named it, so that it is believed on less evidence
    is_sudden: bool = False  # see `Term`
    is_slow: bool = False  # whether it could pass for a wandering level
    widest: float = 30.0  # the largest standard deviation of its prior

    @property
    def width(self) -> int:
        return int(self.basis.shape[1])


Fitted = list[tuple[Block, np.ndarray]]  # coefficients (n,) that series share, or (S, n) of their own


class Stack(NamedTuple):
    """The columns of several blocks side by side."""

    common: np.ndarray  # (T, n): those that are the same for every series
    own: np.ndarray  # (T, S, m)
    is_common: np.ndarray  # for each column, in the order of the blocks

    @property
    def places(self) -> np.ndarray:
        """Of each column, among the common ones followed by the others."""
        return np.argsort(np.argsort(~self.is_common, kind="stable"))


@dataclass(frozen=True, eq=False)
class Population:
    """The series of one regression, and the stretch of time that it reads."""

    influences: Influences
    panel: Panel
    scales: Scales
    relative: bool
    season: int
    threads: int = 1

    @cached_property
    def steps(self) -> range:
        """Without the tenth of the series that start earliest or end latest, which would only add empty cells."""
        most = min(max(int(READ_DAYS / self.panel.calendar.step_days), FEWEST_STEPS), MOST_STEPS)
        stop = int(np.quantile(self.panel.ends, 0.9, method="higher"))
        return range(max(int(np.quantile(self.panel.starts, 0.1, method="lower")), stop - most), stop)

    @cached_property
    def usable(self) -> np.ndarray:
        return np.flatnonzero((self.panel.starts < self.steps.stop) & (self.panel.ends > self.steps.start))

    def evenly(self, cells: int) -> Sample:
        count = min(len(self.usable), max(cells // len(self.steps), FEWEST_SERIES))
        return self.sample(self.usable[np.arange(count) * len(self.usable) // count])

    def sample(self, series: np.ndarray) -> Sample:
        starts, scales = self.panel.starts[series], self.scales.of(series)
        panel = self.panel.excerpt(series, self.steps.start - starts, self.steps.stop - starts)
        values = np.ascontiguousarray(panel.values.reshape(len(series), -1).T) / scales.unit
        seen = ~np.isnan(values) & ~_always_zero(values, self.season) & ~_out_of_business(values)
        if self.relative:
            seen &= ~_ramping_up(values)
        design = Design(self.influences, panel)
        closures = _closures(design) if self.relative else []
        for block, _ in closures:
            seen &= design.columns(block.regressor, block.basis).reshape(len(series), -1).T == 0
        levels = np.maximum(values + scales.cushion, LOWEST)
        response = np.where(seen, np.log(levels) if self.relative else values, 0)
        response = (response - response.sum(0) / np.maximum(seen.sum(0), 1)) * seen
        weights = panel.weights
        emphasis = 1.0 if weights is None else weights.reshape(len(series), -1).T / (weights.mean() or 1)
        return Sample(design, series, response, seen.astype(np.float32), emphasis, closures, levels, self.threads)


@dataclass(frozen=True, eq=False)
class Sample:
    design: Design
    series: np.ndarray  # of the population
    response: np.ndarray  # 0 where there is none
    seen: np.ndarray  # 1 or 0
    emphasis: np.ndarray | float  # the user's sample weights
    closures: Fitted  # their rows are not seen
    levels: np.ndarray  # what a relative response is the logarithm of
    threads: int
    _columns: dict[int, tuple[Block, np.ndarray]] = field(default_factory=dict)
    _interned: dict[str, Block] = field(default_factory=dict)
    _longest: dict[tuple[int, ...], Stack] = field(default_factory=dict)  # one stack, by the ids of its blocks

    def columns(self, block: Block) -> np.ndarray:
        """(T, n) if they are the same for every series, else (T, S, n)."""
        if id(block) not in self._columns:
            columns = np.asarray(self.design.columns(block.regressor, block.basis), np.float32)
            if len(self.series) > 1 and not self.design.is_common(block.regressor):
                columns = columns.reshape(len(self.series), len(self.seen), block.width).swapaxes(0, 1)
            self._columns[id(block)] = block, columns  # the block is kept so that its id stays its own
        return self._columns[id(block)][1]

    def interned(self, block: Block) -> Block:
        """The first block of this family that was passed, whose columns need not be made again."""
        return self._interned.setdefault(block.family, block)

    def stacked(self, blocks: list[Block]) -> Stack:
        """A fit grows at its end, and narrow columns are slow to copy. So the longest stack is kept to build on."""
        ids, empty = tuple(map(id, blocks)), np.zeros((*self.seen.shape, 0), np.float32)
        kept = next(iter(self._longest), ())
        done = len(kept) if ids[: len(kept)] == kept else 0
        stack = self._longest[kept] if done else Stack(empty[:, 0], empty, np.zeros(0, bool))
        if parts := [self.columns(block) for block in blocks[done:]]:
            stack = Stack(
                np.concatenate([stack.common, *(part for part in parts if part.ndim == 2)], -1),
                np.concatenate([stack.own, *(part for part in parts if part.ndim == 3)], -1),
                np.concatenate([stack.is_common, *(np.full(part.shape[-1], part.ndim == 2) for part in parts)]),
            )
        if done or len(ids) > len(kept):
            self._longest.clear()
            self._longest[ids] = stack
        return stack

    def stacked_effect(self, fitted: Fitted) -> Stack:
        """The effect as two columns: the part that is the same for every series, and the rest."""
        common, own = self._effects(fitted)
        return Stack(common.astype(np.float32), own[..., None].astype(np.float32), np.array([True, False]))

    def effect(self, fitted: Fitted) -> np.ndarray:
        return np.add(*self._effects(fitted))

    def _effects(self, fitted: Fitted) -> tuple[np.ndarray, np.ndarray]:
        common, own = np.zeros((len(self.seen), 1)), np.zeros(self.seen.shape)
        for block, beta in fitted:
            if not beta.any():
                continue
            columns, beta = self.columns(block), beta.astype(np.float32)
            if columns.ndim == 2 and beta.ndim == 1:
                common[:, 0] += columns @ beta
            elif columns.ndim == 2:
                own += columns @ beta.T
            else:
                own += np.einsum("tsn,sn->ts", columns, np.broadcast_to(beta, columns.shape[1:]))
        return common, own


def _always_zero(values: np.ndarray, season: int) -> np.ndarray:
    """The rows of closed phases, which cannot show an effect."""
    if season == 1 or not (values == 0).any():
        return np.zeros(values.shape, bool)
    phases = np.arange(len(values)) % season
    cells = np.arange(values.shape[1]) * season + phases[:, None]
    return np.asarray(closed_phases(values.ravel(), cells.ravel(), values.shape[1], season).T[phases])


def _out_of_business(values: np.ndarray) -> np.ndarray:
    """Zeros before a launch, after an end or in one long outage: a run of them that is far longer than the others."""
    if not (values == 0).any():
        return np.zeros(values.shape, bool)
    is_zero, sold = values == 0, np.nan_to_num(values) != 0
    runs = np.cumsum(sold, axis=0) + np.arange(values.shape[1]) * (len(values) + 1)  # a number for each run
    lengths = np.bincount(runs.ravel(), is_zero.ravel(), values.shape[1] * (len(values) + 1))
    by_series = lengths.reshape(values.shape[1], -1).copy()
    by_series[:, 0] = by_series[np.arange(values.shape[1]), sold.sum(0)] = 0
    second, longest = np.partition(by_series, -2, axis=1)[:, -2:].T
    is_edge = (runs == runs[-1]) | (runs % (len(values) + 1) == 0)
    usual = np.where(longest > OUTAGE * (second + 3), second, longest)
    return np.asarray(is_zero & (lengths[runs] > np.where(is_edge, LONG_RUN * usual + 2, usual)))


def _ramping_up(values: np.ndarray) -> np.ndarray:
    """The first rows of a series that grew from almost nothing. Their logarithms are steep, unlike all later ones."""
    sizes = np.abs(np.nan_to_num(values))
    middle = np.partition(sizes, len(sizes) // 2, axis=0)[len(sizes) // 2]
    return np.asarray(np.maximum.accumulate(sizes, axis=0) < RAMP * middle)


def _closures(design: Design) -> Fitted:
    """The states of a covariate in which series that are otherwise hardly ever zero always are."""
    panel, found = design.panel, []
    zero, seen = panel.values == 0, ~np.isnan(panel.values)
    for j, encoder in enumerate(design.influences.known if zero.any() else ()):
        states = encoder.states(panel.known[:, j])
        zeros, counts = states[zero].sum(0), states[seen].sum(0)
        others = seen.sum() - counts
        is_closed = (counts >= 5) & (zeros >= 0.98 * counts) & (others >= 3) & (zero.sum() - zeros < 0.3 * others)
        if is_closed.any():
            regressor = Regressor("covariate", encoder.name)
            basis = np.zeros((design.influences.size(regressor), 1))
            basis[-1 - len(is_closed) : -1, 0] = is_closed
            found.append((Block(encoder.name, regressor, basis, "closure"), np.array([CLOSURE])))
    return found
