"""Second opinions from the same network at a coarser frequency: on the weeks of days, or the quarters of months.

It forecasts the mean of each block of steps (temporal aggregation; Kourentzes, Petropoulos and Trapero, 2014) and, if
the block is the season, each phase, such as Mondays, as a series by itself. Such forecasts err differently
from that of the single steps, so a blend is better than any. Axes: W windows, K steps, N blocks, P phases.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tsrnn._forecast.network import NetworkSpec, Outputs
from tsrnn._forecast.quantiles import floors_of
from tsrnn._forecast.settings import PATCHES, Settings, patch_of

COARSER = {7: (7, 52), 5: (5, 52), 12: (3, 4)}  # by the season: the steps in a block, and the blocks in a season
SHARE_OF_MEANS = 0.4  # of the gap to each kind of forecast that is closed; anything from 0.2 to 0.5 does about as well
SHARE_OF_PHASES = 0.3
FEWEST_BLOCKS = 12  # with a value, for a view to count
LUMPY = 0.7, 0.85  # the median over the mean, below which rare large values make the blocks too erratic to count
WANDERING = 0.4, 0.62  # powers of the lead by which errors grow: a random walk has 0.5
LARGEST_GAP = 6.0  # expected errors
RECENT_BLOCKS, USUAL_BLOCKS = 5, 60
BREAK = 1.2, 2.0  # times the largest change in the usual blocks, at which a recent one is a break
LARGEST_CHANGE = 0.5  # of a forecast that cannot be negative


class _Opinions(NamedTuple):
    """Each is (W, 1 + P, N), with the means of the blocks before their phases."""

    medians: np.ndarray
    units: np.ndarray
    shares: np.ndarray  # how far each counts, from 0 to 1


@dataclass(frozen=True, eq=False)
class Coarse:
    block: int
    phases: int
    horizon: int  # in single steps
    span: int
    network: NetworkSpec
    weights: np.ndarray

    @classmethod
    def of(cls, fine: NetworkSpec, weights: np.ndarray) -> Self | None:
        settings = fine.settings
        block, season = COARSER.get(settings.season_length, (0, 0))
        if not (settings.enriched and settings.long_season == 1 and 0 < block <= settings.direct_horizon):
            return None
        network = NetworkSpec(_coarser(settings, block, season), has_clock=False)
        phases, weights = block * (block == settings.season_length), network.matched(fine.named(weights), len(weights))
        return cls(block, phases, settings.direct_horizon, settings.geometry.span, network, weights)

    def blended(self, fine: Outputs, values: np.ndarray, windows: np.ndarray, threads: int) -> Outputs:
        floor = floors_of(windows)
        medians, means = fine.median(floor).sum(1), fine.mean(floor).sum(1)
        evenness = np.divide(medians, means, out=np.ones(len(means)), where=(floor[:, 0] == 0) & (means > 0))
        # Where errors grow as in a random walk, the last value says it all, and a block is only older news.
        near, far = fine.widths[:, [0, min(self.block, self.horizon - 1)]].T
        growth = np.log(np.divide(far, near, out=np.ones(len(far)), where=near > 0)) / np.log(self.block + 1)
        shares = np.interp(evenness, LUMPY, (0, 1)) * np.interp(growth, WANDERING, (1, 0))
        opinions = self._ask(values, windows, shares, threads)
        blend = self._towards_means(fine, opinions, floor)
        return self._towards_phases(blend, opinions, floor) if self.phases else blend

    def _towards_means(self, fine: Outputs, opinions: _Opinions, floor: np.ndarray) -> Outputs:
        """By a factor above a floor of zero, so that a closed day stays closed, and otherwise by an amount."""
        whole = len(self._spreading)
        medians, units, shares = (each[:, 0, :whole] for each in opinions)
        own = fine.median(floor)[:, : whole * self.block].reshape(-1, whole, self.block).mean(2)
        units = np.minimum(units, fine.units[:, self.block - 1 :: self.block])
        gaps = SHARE_OF_MEANS * _believed(medians - own, units) * shares
        changes = np.clip(gaps / np.where((own > 0) & (floor == 0), own, np.inf), -LARGEST_CHANGE, LARGEST_CHANGE)
        factors, amounts = 1 + self._spread(changes), self._spread(gaps * (floor < 0))
        return Outputs(fine.outputs, fine.baselines * factors + amounts, fine.units * factors, fine.excess * factors)

    def _towards_phases(self, fine: Outputs, opinions: _Opinions, floor: np.ndarray) -> Outputs:
        blocks, phases = np.divmod(np.arange(self.horizon), self.block)
        gaps = _believed(opinions.medians[:, 1 + phases, blocks] - fine.median(floor), fine.units)
        shifts = SHARE_OF_PHASES * self._ramp * gaps * opinions.shares[:, 1 + phases, blocks]
        return fine._replace(baselines=fine.baselines + shifts)

    def _spread(self, by_block: np.ndarray) -> np.ndarray:
        return np.einsum("wn,nk->wk", by_block, self._spreading)

    @cached_property
    def _ramp(self) -> np.ndarray:
        """(K,): the first steps follow the last few values, which only the single steps show."""
        return np.minimum(np.arange(1, self.horizon + 1) / self.block, 1)

    @cached_property
    def _spreading(self) -> np.ndarray:
        """(N, K): straight lines between the middles of the blocks that the horizon holds whole."""
        middles = (np.arange(self.horizon // self.block) + 0.5) * self.block - 0.5
        lines = [np.interp(np.arange(self.horizon), middles, corner) for corner in np.eye(len(middles))]
        return np.array(lines) * self._ramp

    def _views(self, values: np.ndarray, windows: np.ndarray) -> np.ndarray:
        """(W, 1 + P, N): the means of the blocks before each origin, then each of their phases."""
        settings = self.network.settings
        longest = int((windows["origin"] - windows["begin"]).max())
        blocks = max(min(settings.geometry.span, settings.memory // self.block, -(-longest // self.block)), 1)
        length, first = blocks * self.block, int(windows["origin"].min())
        near = values[max(first - length, 0) : windows["origin"].max()]
        padded = np.concatenate([np.full(max(length - first, 0), np.nan), near])
        recent = sliding_window_view(padded, length)[windows["origin"] - first]
        recent[np.arange(-length, 0) < (windows["begin"] - windows["origin"])[:, None]] = np.nan
        spanned = recent[:, -self.span :]  # here only a lone outlier lies beyond the window's scale
        spanned[np.abs(spanned - windows["centre"][:, None]) > 1.001 * windows["scale"][:, None]] = np.nan
        phases = recent.reshape(len(windows), blocks, self.block).swapaxes(1, 2)
        means = sum(phases[:, phase : phase + 1] for phase in range(self.block)) / self.block  # faster than `mean`
        return np.hstack([means, phases[:, : self.phases]])

    def _ask(self, values: np.ndarray, windows: np.ndarray, shares: np.ndarray, threads: int) -> _Opinions:
        """Of the windows with a share."""
        opinions = _Opinions(*np.zeros((3, len(windows), 1 + self.phases, self.network.settings.horizon)))
        if not len(asked := np.flatnonzero(shares)):
            return opinions
        views = self._views(values, windows[asked])
        is_seen = ~np.isnan(views)
        counts = (is_seen.sum(2) >= FEWEST_BLOCKS) & is_seen[..., -1]
        opinions.shares[asked] = ((shares[asked] * _steadiness(views[:, 0]))[:, None] * counts)[..., None]
        which, view = np.nonzero(opinions.shares[asked, :, 0])
        if len(which):
            at = asked[which], view
            opinions.medians[at], opinions.units[at] = self._run(views[which, view], windows[at[0]], view, threads)
        return opinions

    def _run(self, views: np.ndarray, windows: np.ndarray, kinds: np.ndarray, threads: int) -> tuple[np.ndarray, ...]:
        """The medians and units for views (V, N) of those windows. A phase looks the same from several origins."""
        ends = np.where(kinds, windows["origin"] - self.block + kinds, -1 - np.arange(len(kinds)))
        _, firsts, same = np.unique(2 * ends + windows["non_negative"], return_index=True, return_inverse=True)
        bits = views.view(np.int64)
        twins = np.where((bits == bits[firsts[same]]).all(1), firsts[same], np.arange(len(views)))
        distinct, places = np.unique(twins, return_inverse=True)
        views, windows, length = views[distinct], windows[distinct], views.shape[1]
        windows["origin"] = windows["stop"] = windows["end"] = (1 + np.arange(len(windows))) * length
        windows["begin"] = windows["origin"] - length + np.isnan(views).argmin(1)
        none = np.zeros((views.size, 0), np.float32)
        source = self.network.source(views.ravel(), none.ravel(), none, none, none, none)
        found = self.network.run(self.weights, source, windows, threads)
        return found.median(floors_of(windows))[places], found.units[places]


def _steadiness(means: np.ndarray) -> np.ndarray:
    """(W,): 0 if the level broke within the last few blocks, which are then too few to show that it holds."""
    means = means[:, -USUAL_BLOCKS:]
    changes = np.nan_to_num(np.abs(means[:, 2:] - means[:, :-2]))
    recent, earlier = changes[:, -RECENT_BLOCKS:].max(1, initial=0), changes[:, :-RECENT_BLOCKS].max(1, initial=0)
    return np.interp(np.divide(recent, earlier, out=np.ones(len(means)), where=earlier > 0), BREAK, (1, 0))


def _believed(gaps: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Tukey's biweight: small gaps count in full, and those from LARGEST_GAP on not at all."""
    reach = np.divide(gaps, LARGEST_GAP * units, out=np.ones_like(gaps), where=np.abs(gaps) < LARGEST_GAP * units)
    return np.asarray(gaps * (1 - reach**2) ** 2)


def _coarser(settings: Settings, block: int, season: int) -> Settings:
    patch = patch_of(season)
    return replace(
        settings,
        horizon=-(-settings.direct_horizon // block),
        season_length=season,
        year_length=0,
        step_days=settings.step_days * block,
        patch_size=patch,
        lookback=PATCHES * patch,
    )
