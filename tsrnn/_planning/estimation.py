"""Estimates the dependence from the normal scores of forecasts made at a bounded number of past origins.

Axes: S series, N origins, K steps. Moments are not centred: a bias that lasts adds up in a total too.
"""

from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import eigh
from scipy.optimize import nnls

from tsrnn._data.panel import Panel
from tsrnn._planning.dependence import Dependence, labels_of, lasting_correlation
from tsrnn._planning.forecaster import Forecaster, Windows

WINDOWS, CELLS = 12_000, 300_000  # that are forecast, at most
ORIGINS = (12, 48)  # of one series
STEPS = (6, 168)  # the horizon that is studied; the copula extends to any other
LARGEST_SCORE = 2.5  # a few outliers would otherwise decide every correlation
# What is taken for granted before any errors are seen, and the independent windows that it is worth.
USUAL_LASTING, USUAL_DECAY, USUAL_DELAY, USUAL_WINDOWS = 0.5, 0.5, 2.0, 4
USUAL_CORRELATION, USUAL_STEPS = 0.15, 4
POOLED_WINDOWS = 6  # of one series' own, that the lasting share of all series is worth
DECAYS, DELAYS = (0.0, 0.1, 0.2, 0.35, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0), (1.0, 2.0, 5.0, 15.0)
LEAST_SHARE = 0.005  # of a label: less is not worth drawing
MAX_FACTORS = 6
NOISE_MARGIN = 1.2  # over the largest eigenvalue that independent errors would give


class Errors(NamedTuple):
    """Both arrays are zero where there is no value."""

    scores: np.ndarray  # (S, N, K), scaled so that they vary as much as the model expects
    revealed: np.ndarray  # (S, N, K): two scores' product is expected to be their correlation times that of these
    sizes: np.ndarray  # (S,) the usual standard deviation of an error
    spans: np.ndarray  # (S,) the distinct steps that have a score

    def take(self, chosen: np.ndarray) -> Errors:
        return Errors(*(array[chosen] for array in self))


@dataclass(eq=False)
class Deferred:
    """A dependence that is estimated when it is first needed, so that a fit does not pay for it."""

    held: Dependence | Forecaster

    def get(self) -> Dependence:
        held = self.held
        if isinstance(held, Forecaster):
            held = self.held = estimate(held)
        return held


def estimate(forecaster: Forecaster, levels: pd.DataFrame | None = None) -> Dependence:
    """`levels` has labels for each series, beside its ids and static covariates, by which errors may be shared."""
    history = forecaster.history
    panel, steps = history.panel, int(np.clip(forecaster.model.settings.horizon, *STEPS))
    windows = min(WINDOWS, CELLS // steps)
    series = history.series
    if len(series) > (most := windows // ORIGINS[0]):
        series = np.sort(np.random.default_rng(0).choice(series, most, replace=False))
    n_origins = int(np.clip(windows // len(series), *ORIGINS))
    origins, stride, in_step = _origins(panel, series, history.origins[series], steps, n_origins)
    errors = _errors(forecaster.of_the_past(), series, origins, stride, steps)
    decay, delay, lasting = _over_steps(errors)
    labels = labels_of(panel, levels)[series]
    keys = panel.keys.iloc[series].reset_index(drop=True)
    alone = Dependence(
        decay, delay, keys, lasting, np.zeros((len(series) + 1, 0)), np.zeros(labels.shape[1]), 0.0, levels
    )
    return _between_series(alone, errors, labels, in_step & (errors.spans > 0))


def _origins(
    panel: Panel, series: np.ndarray, lengths: np.ndarray, steps: int, count: int
) -> tuple[np.ndarray, int, np.ndarray]:
    """(S, N) rows, or -1; the steps between them; and which series have theirs at the same times."""
    ends = panel.starts[series] + lengths
    latest = int(np.quantile(ends, 0.5, method="higher"))
    in_step = np.abs(ends - latest) <= steps
    stride = int(np.clip(2 * np.median(lengths) / 3 // count, 1, steps))
    stride -= stride > 2 and stride % (*panel.calendar.seasons, stride + 1)[0] == 0  # not always the same weekday
    last = np.where(in_step, latest, ends) - panel.starts[series] - max(stride, steps // 2)
    origins = last[:, None] - stride * np.arange(count)
    return np.where(origins >= np.maximum(lengths // 4, 2)[:, None], origins, -1), stride, in_step


def _errors(forecaster: Forecaster, series: np.ndarray, origins: np.ndarray, stride: int, steps: int) -> Errors:
    history = forecaster.history
    scores, revealed, deviations = np.zeros((3, *origins.shape, steps))
    windows = Windows(history.panel, np.repeat(series, origins.shape[1]), origins.ravel())
    usable = (windows.origins > 0) & ~np.isnan(windows.values(-1 - np.arange(steps))).all(axis=1)
    if usable.any():
        windows, at = windows.take(usable), usable.reshape(origins.shape)
        marginals, actual = forecaster.marginals(windows, steps), windows.values(np.arange(steps))
        seen = ~np.isnan(actual) & (marginals.knots[..., -1] > marginals.knots[..., 0])
        found, shares = marginals.scores(np.nan_to_num(actual))
        scores[at], revealed[at] = found.clip(-LARGEST_SCORE, LARGEST_SCORE) * seen, shares * seen
        deviations[at] = marginals.deviation * seen
    counts = np.count_nonzero(revealed, axis=(1, 2))
    expected, observed = revealed.sum(axis=(1, 2)), np.square(scores).sum(axis=(1, 2))
    scores *= np.sqrt((expected + steps) / (observed + steps))[:, None, None]
    spans = np.minimum(counts, counts * min(stride / steps, 1) + steps / 2)
    return Errors(scores, revealed, deviations.sum(axis=(1, 2)) / np.maximum(counts, 1), spans)


def _over_steps(errors: Errors) -> tuple[float, float, np.ndarray]:
    """The decay and delay of all series, and each one's lasting share."""
    steps = errors.scores.shape[-1]
    scores, revealed = errors.scores.reshape(-1, steps), errors.revealed.reshape(-1, steps)
    products, exposure = scores.T @ scores, revealed.T @ revealed
    windows = errors.spans / steps
    shrinkage = windows.sum() / (windows.sum() + USUAL_WINDOWS)
    usual = USUAL_LASTING * lasting_correlation(steps, USUAL_DECAY, USUAL_DELAY)
    earlier, later = np.triu_indices(steps, 1)
    found = np.divide(products, exposure, out=usual.copy(), where=exposure > 0)
    wanted = (shrinkage * found + (1 - shrinkage) * usual)[earlier, later]
    weights = 1 / np.sqrt(later - earlier)  # short totals count as well as long ones

    def misfit(shape: tuple[float, float]) -> float:
        pairs = lasting_correlation(steps, *shape)[earlier, later]
        share = np.clip((weights * pairs) @ wanted / ((weights * pairs) @ pairs), 0, 1)
        return float(weights @ np.square(share * pairs - wanted))

    decay, delay = min(product(DECAYS, DELAYS), key=misfit)
    shape = lasting_correlation(steps, decay, delay)
    pooled = wanted.sum() / shape[earlier, later].sum()
    observed = np.square(errors.scores.sum(axis=2)).sum(axis=1) - np.square(errors.scores).sum(axis=(1, 2))
    possible = ((errors.revealed @ (shape - np.eye(steps))) * errors.revealed).sum(axis=(1, 2))
    own = np.divide(observed, possible, out=np.full(len(possible), pooled), where=possible > 0)
    evidence = possible / max(possible.max(), 1e-9) * windows.max()
    lasting = pooled + (own - pooled) * evidence / (evidence + POOLED_WINDOWS)
    return decay, delay, np.append(lasting, pooled).clip(0, 1)


def _between_series(alone: Dependence, errors: Errors, labels: np.ndarray, chosen: np.ndarray) -> Dependence:
    """Add the factors, from the `chosen` series. The others get the usual loading."""
    count = len(labels) + 1
    if chosen.sum() < 2:
        return replace(alone, loadings=np.full((count, 1), np.sqrt(USUAL_CORRELATION) * (count > 2)))
    errors, labels, lasting = errors.take(chosen), labels[chosen], alone.lasting[:-1][chosen]
    shape = lasting_correlation(errors.scores.shape[-1], alone.decay, alone.delay)
    scores, revealed = (array.reshape(len(labels), -1) for array in (errors.scores, errors.revealed))
    independent = float(np.median(errors.spans)) / (1 + lasting.mean() ** 2 * (np.square(shape).sum() / len(shape) - 1))
    correlations = _correlations(scores @ scores.T, revealed @ revealed.T, independent)
    alike = [(column[:, None] == column) & (column >= 0) for column in labels.T]
    label_shares = _label_shares(correlations, alike, independent)
    by_label = sum((share * same for share, same in zip(label_shares, alike, strict=True)), np.zeros_like(correlations))
    found = _factors(correlations - by_label, independent)
    loadings = np.zeros((count, found.shape[1]))
    loadings[:, 0], loadings[:-1][chosen] = found[:, 0].mean(), found
    drift = _drift(errors, lasting, shape, found @ found.T + by_label)
    return replace(alone, loadings=loadings, label_shares=label_shares, drift=drift)


def _correlations(products: np.ndarray, exposure: np.ndarray, independent: float) -> np.ndarray:
    """Drawn towards the usual correlation, or less than that where many series show that they share little."""
    pooled = (products.sum() - products.trace()) / max(exposure.sum() - exposure.trace(), 1e-9)
    usual = min(USUAL_CORRELATION, 2 * max(pooled, 0) + 0.5 / len(products))
    prior = np.quantile(exposure, 0.9) * USUAL_STEPS / independent + 1e-9
    return (products + usual * prior) / (exposure + prior)


def _label_shares(correlations: np.ndarray, alike: list[np.ndarray], independent: float) -> np.ndarray:
    """By how much more two series correlate if they have the same label, for each column."""
    pairs = np.triu(np.ones(correlations.shape, bool), 1)
    useful = [at for at, same in enumerate(alike) if 0 < same[pairs].sum() < pairs.sum()]
    shares = np.zeros(len(alike))
    if useful:
        design = np.column_stack([np.ones(pairs.sum()), *(alike[at][pairs] for at in useful)])
        shares[useful] = nnls(design, correlations[pairs])[0][1:]
        noise = 4 / (independent * design[:, 1:].var(axis=0) * len(design))  # the square of two standard errors
        shares[useful] *= np.maximum(1 - noise / np.maximum(np.square(shares[useful]), 1e-12), 0)
    shares[shares < LEAST_SHARE] = 0
    return shares / max(shares.sum(), 1)


def _factors(correlations: np.ndarray, independent: float) -> np.ndarray:
    """(S, R) loadings: on what all series share, however faintly, then on each pattern that stands out from noise."""
    count, others = len(correlations), 1 - np.eye(len(correlations))
    with_others = (correlations * others).sum(axis=1) / (count - 1)
    usual = max(with_others.mean(), 0)
    noise = (usual + 1 / (count - 1)) / independent
    own = max(1 - noise / max(with_others.var(), 1e-12), 0) * (with_others - with_others.mean())
    first = np.clip((usual + own) / np.sqrt(usual), -1, 1) if usual > 0 else np.zeros(count)
    rest = (correlations - np.outer(first, first)) * others
    values, vectors = eigh(rest, subset_by_index=(max(count - MAX_FACTORS + 1, 0), count - 1))
    ratio, unshared = count / independent, max(1 - np.square(first).mean(), 1e-3)
    strong = values > NOISE_MARGIN * unshared * (ratio + 2 * np.sqrt(ratio))
    further = vectors[:, strong] * np.sqrt((values[strong] - unshared * ratio) * count / (count - 1))
    loadings = np.column_stack([first, further - further.mean(axis=0) * (usual > 0)])
    return loadings / np.maximum(np.linalg.norm(loadings, axis=1, keepdims=True), 1 + 1e-9)


def _drift(errors: Errors, lasting: np.ndarray, shape: np.ndarray, correlations: np.ndarray) -> float:
    """The value under which the total over all series and steps varies as it did."""
    steps = len(shape)
    weights = errors.sizes / max(errors.sizes.max(), 1e-300)
    sums = weights[:, None] * errors.scores.sum(axis=2)
    observed = np.square(sums.sum(axis=0)).sum() - np.square(sums).sum()
    others = 1 - np.eye(len(weights))
    revealed = weights[:, None, None] * errors.revealed
    lasts, passes = ((np.sqrt(share)[:, None, None] * revealed) for share in (lasting, 1 - lasting))
    lasting_pairs = (lasts @ shape).reshape(len(weights), -1) @ lasts.reshape(len(weights), -1).T * others
    passing_pairs = passes.reshape(len(weights), -1) @ passes.reshape(len(weights), -1).T * others
    expected = (lasting_pairs * correlations).sum()
    excess = observed - expected - (passing_pairs * correlations).sum()
    room = lasting_pairs.sum() - expected if excess > 0 else expected
    windows = float(np.median(errors.spans)) / steps
    return float(np.clip(excess / room, -1, 1) * windows / (windows + 1)) if room > 0 else 0.0
