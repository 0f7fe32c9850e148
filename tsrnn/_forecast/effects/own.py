"""How far each series departs from the shared coefficients, as far as its own evidence goes.

The departures of a family have a prior that the panel itself chooses: a mixture of zero and of normals of every width
(adaptive shrinkage; Stephens, 2017). So two shops in a hundred can differ widely while the rest share one value.
"""

from typing import NamedTuple

import numpy as np

from tsrnn._forecast.effects.noise import Noise, Residuals
from tsrnn._forecast.effects.sample import Block, Fitted, Population, Sample

WIDTHS = np.append(0, 4.0 ** np.arange(-1, 11))  # the mixture's variances, in typical sampling variances
EVIDENCE = 6.0  # the log likelihood ratio for any departures in a family
ROUNDS, SWEEPS, MIXTURE_ROUNDS = 2, 2, 15
CHUNK_CELLS = 400_000  # fitted at once, which bounds the memory
TELLING_SAMPLE = 200  # series; where so many show no departure in a block, the rest are not asked
NO_INFORMATION, UNKNOWN = 1e-6, 1e30  # of a column that a series never meets, and the variance there
MOST_SCORES = 4_000  # that a mixture is fitted on


def own_coefficients(population: Population, shared: Fitted, pooled: Residuals) -> Fitted:
    """Blocks that vary get coefficients for each series, and each wide block a multiple of its shared effect."""
    blocks = [
        block._replace(basis=block.basis @ beta[:, None], family=f"multiple of {block.family}")
        for block, beta in shared
        if beta.any() and block.width > 1
    ]
    blocks += [block for block, _ in shared if block.varies]
    usable = population.usable
    if len(usable) < 2 or not blocks:
        return []
    found = _departures(pooled.sample, shared, pooled.noise, blocks)
    result = [(block, np.zeros((len(population.panel.starts), block.width), np.float32)) for block, _ in found]
    is_whole = len(pooled.sample.series) == len(usable)
    chunks = min(-(-len(usable) * len(population.steps) // CHUNK_CELLS), len(usable))
    if not is_whole and len(pooled.sample.series) < TELLING_SAMPLE:
        result = [(block, np.zeros((len(population.panel.starts), block.width), np.float32)) for block in blocks]
    for series in [usable] if is_whole else (usable[at::chunks] for at in range(chunks if result else 0)):
        if not is_whole:
            found = _departures(population.sample(series), shared, pooled.noise, [block for block, _ in result])
        by_block = {id(block): beta for block, beta in found}
        for block, own in result:
            own[series] = by_block.get(id(block), 0)
    return result


def _departures(sample: Sample, shared: Fitted, noise: Noise, blocks: list[Block]) -> Fitted:
    """The blocks in which any series departs. Each round has the outliers and the noise of the round before."""
    own = [(block, np.zeros((len(sample.series), block.width))) for block in blocks]
    for _ in range(ROUNDS):
        blocks = [block for block, _ in own]
        equations = _Columns(Residuals.of(sample, shared + own, noise, for_own=True), blocks)
        found = equations.departures(np.hstack([beta for _, beta in own]))
        parts = np.split(found, np.cumsum([block.width for block in blocks])[:-1], 1)
        if not (own := [(block, beta) for block, beta in zip(blocks, parts, strict=True) if beta.any()]):
            break
    return own


class _Sums(NamedTuple):
    """Weighted sums over the rows of each series, for columns x and errors r. Each is (S, p), or (folds, S, p)."""

    xr: np.ndarray  # by fold
    xx: np.ndarray  # by fold
    xxrr: np.ndarray
    xxxr: np.ndarray
    xxxx: np.ndarray

    @classmethod
    def of(cls, residuals: Residuals, x: np.ndarray) -> _Sums:
        def total(weights: np.ndarray, columns: np.ndarray) -> np.ndarray:
            return weights.T @ columns if columns.ndim == 2 else np.einsum("ts,tsn->sn", weights, columns)

        w = (residuals.weights * residuals.sample.emphasis).astype(np.float32)
        wr, xx = w * residuals.values, x * x
        xr, by_fold = (np.array([total(a[rows], b[rows]) for rows in residuals.folds]) for a, b in ((wr, x), (w, xx)))
        return cls(xr, by_fold, total(wr * residuals.values, xx), total(wr, xx * x), total(w, xx * xx))


class _Columns:
    """Each series' normal equations, with the correlations between columns taken as the same for all. (S, p)."""

    def __init__(self, residuals: Residuals, blocks: list[Block]) -> None:
        widths = [block.width for block in blocks]
        parts = [_Sums.of(residuals, residuals.filtered(residuals.sample.columns(block))) for block in blocks]
        self.sums = _Sums(*(np.concatenate(each, axis=-1, dtype=float) for each in zip(*parts, strict=True)))
        self.information = self.sums.xx.sum(0) + 1e-12
        self.estimates = self.sums.xr.sum(0) / self.information
        self.noise = residuals.deviations[:, None] ** 2
        gram = residuals.equations.of(blocks)[0]
        sizes = np.sqrt(gram.diagonal()) + 1e-12
        self.correlation = gram / sizes / sizes[:, None]
        family_of = np.repeat(np.unique([block.family for block in blocks], return_inverse=True)[1], widths)
        self.families = [np.flatnonzero(family_of == family) for family in range(family_of.max() + 1)]
        self.is_named_day = np.repeat([block.is_given and block.is_sudden for block in blocks], widths)

    def _disagreement(self) -> np.ndarray:
        """(p,): how many times more the folds differ than noise would make them, as it does where levels wander."""
        xr, xx = self.sums.xr, self.sums.xx + 1e-12
        squares = ((xr - xx * self.estimates) ** 2 / xx).sum(0) / self.noise
        degrees = ((xx > 0.02 * self.information).sum(0) - 1) * (self.information > NO_INFORMATION)
        return np.maximum((np.minimum(squares, 20 * degrees).sum(0) + 3) / (degrees.sum(0) + 3), 1)

    def _variances(self, is_fitted: np.ndarray) -> np.ndarray:
        """A column's rows may be noisier than the others, and one row alone cannot tell an effect from an outlier."""
        sums, beta = self.sums, self.estimates
        rows = self.information**2 / (sums.xxxx + 1e-30)
        scatter = (sums.xxrr - 2 * beta * sums.xxxr + beta**2 * sums.xxxx) / self.information
        least = self.noise * np.where(is_fitted, self._disagreement(), 1)
        noise = np.maximum((scatter * rows + self.noise) / np.maximum(rows, 1), least)
        is_known = ((rows > 1.5) | self.is_named_day) & (self.information > NO_INFORMATION)
        return np.where(is_known, noise / self.information, UNKNOWN)

    def departures(self, before: np.ndarray) -> np.ndarray:
        """Coordinate descent from `before`, whose effect is out of the residuals. The clearest families go first."""
        variances, roots, own = self._variances(np.asarray(before.any(0))), np.sqrt(self.information), before.copy()
        left, is_seen = self.estimates * roots, self.information > NO_INFORMATION  # in units of each column's size
        families = sorted(self.families, key=lambda at: -np.mean(self.estimates[:, at] ** 2 / variances[:, at]))
        for at in families * SWEEPS:
            prior = _mixture(own[:, at] + left[:, at] / roots[:, at], variances[:, at])
            for j in at if prior or own[:, at].any() else ():
                new = _posterior_mean(own[:, j] + left[:, j] / roots[:, j], variances[:, j], *prior) if prior else 0
                left -= ((new - own[:, j]) * roots[:, j])[:, None] * self.correlation[j] * is_seen
                own[:, j] = new
        return own


def _log_likelihoods(estimates: np.ndarray, variances: np.ndarray, widths: np.ndarray) -> np.ndarray:
    total = variances[:, None] + widths
    logs = -0.5 * (estimates[:, None] ** 2 / total + np.log(total))
    return logs - logs.max(1, keepdims=True)


def _mixture(estimates: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The variances and shares of the prior, or None if the estimates look like noise around zero."""
    usable = variances < UNKNOWN
    estimates, variances = estimates[usable], variances[usable]
    squares = estimates**2 / variances
    if not len(squares) or (
        squares.max() < 9 + 2 * np.log(len(squares)) and squares.mean() < 1 + 3 / np.sqrt(len(squares))
    ):
        return None
    some = np.s_[:: max(1, len(estimates) // MOST_SCORES) | 1]
    widths = WIDTHS * np.quantile(variances, 0.25)
    logs = _log_likelihoods(estimates[some], variances[some], widths)
    likelihoods, shares = np.exp(logs), np.append(0.5, np.full(len(WIDTHS) - 1, 0.5 / (len(WIDTHS) - 1)))
    for _ in range(MIXTURE_ROUNDS):
        shares = shares * (likelihoods.T @ (1 / (likelihoods @ shares))) + (WIDTHS == 0) + 1e-3
        shares /= shares.sum()
    return (widths, shares) if (np.log(likelihoods @ shares) - logs[:, 0]).sum() > EVIDENCE else None


def _posterior_mean(estimates: np.ndarray, variances: np.ndarray, widths: np.ndarray, shares: np.ndarray) -> np.ndarray:
    weights = np.exp(_log_likelihoods(estimates, variances, widths)) * shares
    return np.asarray(estimates * (weights * widths / (widths + variances[:, None])).sum(1) / weights.sum(1))
