"""The coefficients that all series share: a robust Bayesian regression whose priors the data choose (MacKay, 1992).

A family of columns stays only if it raises the marginal likelihood clearly, and only as far as it forecasts stretches
of time that it was not fitted on.
"""

from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from tsrnn._forecast.effects.noise import FOLDS, Residuals
from tsrnn._forecast.effects.sample import Block, Fitted

PRIOR_ROUNDS = 4
LIKENESS = 2.0  # coefficients that a family's mean variance is worth, to each of its blocks
EVIDENCE_IF_GIVEN, EVIDENCE = 2.5, 6.0  # twice the log Bayes factor that keeps a family
EVIDENCE_IF_SLOW = 9.0  # the filter only approximates how a level wanders, and what it misses looks like evidence
EVIDENCE_PER_PRIOR = 0.35  # more for each further block, whose prior was also fitted to the noise
FEW_STEPS = 40  # at which twice the evidence is needed, since the noise itself is hardly known
STACKING_PRIOR = 0.4  # the standard deviation, around 1, of a family's worth on unseen rows
LEAST_WORTH = 0.35


class Fit(NamedTuple):
    blocks: list[Block]
    coefficients: list[np.ndarray]
    variances: np.ndarray  # of each block's prior; NaN until it has been fitted
    degrees: float = 0.0  # of freedom, that the coefficients use up

    @classmethod
    def of(cls, blocks: list[Block]) -> Fit:
        return cls([], [], np.zeros(0)).joined(blocks)

    @property
    def fitted(self) -> Fitted:
        return list(zip(self.blocks, self.coefficients, strict=True))

    def joined(self, blocks: list[Block]) -> Fit:
        zeros = [np.zeros(block.width) for block in blocks]
        return Fit(self.blocks + blocks, self.coefficients + zeros, np.append(self.variances, [np.nan] * len(blocks)))


class Posterior:
    """The regression of the residuals plus the effect that was taken out of them."""

    def __init__(self, fit: Fit, residuals: Residuals) -> None:
        self.blocks, self.before, self.residuals = fit.blocks, fit.fitted, residuals
        self.steps = max(int(residuals.precision.any(1).sum()), 1)
        self.block_of = np.repeat(np.arange(len(fit.blocks)), [block.width for block in fit.blocks])
        self.family_of_block = np.unique([block.family for block in fit.blocks], return_inverse=True)[1]
        self.gram, self.moment = residuals.equations.of(fit.blocks)
        self.moment += self.gram @ np.concatenate(fit.coefficients)
        self._choose_priors(fit.variances)

    def _choose_priors(self, variances: np.ndarray) -> None:
        """`root.T @ root` is then the covariance of the coefficients, each in units of its prior."""
        information, families = self.gram.diagonal(), self.family_of_block
        first_guess = np.bincount(self.block_of, self.moment**2 + information) / (
            np.bincount(self.block_of, information**2) + 1e-9
        )
        widest = np.array([block.widest for block in self.blocks])
        # Rounding in float32 leaves a trace of columns that the filter removes, and of those that repeat others.
        highest = np.minimum(1e5 / (np.bincount(self.block_of, information) + 1e-9), widest**2)
        variances = np.where(np.isnan(variances), first_guess, np.maximum(variances, 0.02 * first_guess))
        for gram in [self.gram.astype(np.float32)] * (PRIOR_ROUNDS - 1) + [self.gram]:  # only the last must be exact
            self.variances: np.ndarray = np.minimum(variances, highest)
            roots = np.sqrt(self.variances[self.block_of])
            invert = lapack.get_lapack_funcs("trtri", [gram])
            self.root = invert(_factor(gram, roots.astype(gram.dtype)), lower=True, overwrite_c=True)[0]
            self.mean = roots * (self.root @ (roots * self.moment).astype(gram.dtype) @ self.root)
            self.determined = np.maximum(1 - np.einsum("ij,ij->j", self.root, self.root), 0)
            determined = np.bincount(self.block_of, self.determined)
            energy = np.bincount(self.block_of, self.mean**2)
            usual = (np.bincount(families, energy) / (np.bincount(families, determined) + 1e-12))[families]
            variances = (energy + LIKENESS * usual) / (determined + LIKENESS) + 1e-14

    def fit(self) -> Fit:
        return Fit(self.blocks, self.split(self.mean), self.variances, float(self.determined.sum()))

    def split(self, coefficients: np.ndarray) -> list[np.ndarray]:
        return np.split(coefficients, np.cumsum([block.width for block in self.blocks])[:-1], axis=-1)

    def believed(self) -> np.ndarray:
        """Which columns stay, when the family with the least evidence is dropped until all have enough."""
        family_of, variances = self.family_of_block[self.block_of], self.variances[self.block_of]
        needed = np.full(family_of.max() + 1, EVIDENCE)
        needed[self.family_of_block[[block.is_given for block in self.blocks]]] = EVIDENCE_IF_GIVEN
        needed[self.family_of_block[[block.is_slow for block in self.blocks]]] = EVIDENCE_IF_SLOW
        needed += EVIDENCE_PER_PRIOR * (np.bincount(self.family_of_block) - 1)
        needed *= 1 + FEW_STEPS / self.steps
        roots = np.sqrt(variances)
        covariance, mean = self.root.T @ self.root, self.mean / roots
        members = {family: np.flatnonzero(family_of == family) for family in range(len(needed))}
        while members:
            margins = {f: _evidence(covariance[at[:, None], at], mean[at]) - needed[f] for f, at in members.items()}
            if margins[weakest := min(margins, key=margins.__getitem__)] >= 0:
                break
            at = members.pop(weakest)
            gain = np.linalg.inv(covariance[at[:, None], at]) @ covariance[at]
            mean -= mean[at] @ gain
            covariance = blas.dgemm(-1, covariance[at].T, gain, 1, covariance.T, overwrite_c=True).T
        return np.flatnonzero(np.isin(family_of, list(members)))

    def _by_fold(self, kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The normal equations of the `kept` columns in each fold."""
        is_kept = np.isin(np.arange(len(self.blocks)), self.block_of[kept])
        blocks, coefficients = zip(*compress(self.before, is_kept), strict=True)
        others = list(compress(self.before, ~is_kept))
        grams, moments = self.residuals.equations.by_fold(list(blocks), self.residuals.folds, others)
        return grams, moments + grams @ np.concatenate(coefficients)

    def cross_validated(self) -> list[np.ndarray]:
        """For each block (1 + folds, n): the believed coefficients from all rows, then without each fold."""
        kept, result = self.believed(), np.zeros((1 + FOLDS, len(self.mean)))
        while len(kept):
            grams, moments = self._by_fold(kept)
            gram, moment, variances = grams.sum(0), moments.sum(0), self.variances[self.block_of[kept]]
            pairs = [(gram, moment), *((gram - g, moment - m) for g, m in zip(grams, moments, strict=True))]
            found = np.array([_solve(g, m, variances) for g, m in pairs])
            family_of = np.unique(self.family_of_block[self.block_of[kept]], return_inverse=True)[1]
            worth = _worth(found[1:], family_of, grams, moments)
            if worth.min() >= LEAST_WORTH:
                result[:, kept] = found * worth[family_of]
                break
            kept = kept[worth[family_of] >= LEAST_WORTH]
        return self.split(result)


def _worth(left_out: np.ndarray, family_of: np.ndarray, grams: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """The multiple of each family's effect that best forecasts the folds it has not seen (stacking)."""
    parts = left_out[:, :, None] * np.eye(family_of.max() + 1)[family_of]  # folds, p, families
    gram, moment = (parts.swapaxes(1, 2) @ grams @ parts).sum(0), np.einsum("fpg,fp->g", parts, moments)
    gram, moment = gram + np.eye(len(gram)) / STACKING_PRIOR**2, moment + 1 / STACKING_PRIOR**2
    # An effect is never enlarged. Where families offset each other, shrinking only one may be worse than neither.
    choices = np.minimum(np.linalg.solve(gram, moment), 1), np.ones(len(gram))
    return min(choices, key=lambda worth: worth @ gram @ worth - 2 * worth @ moment)


def _evidence(covariance: np.ndarray, mean: np.ndarray) -> float:
    """Twice the log Bayes factor against zero, of coefficients with a standard normal prior (Savage and Dickey)."""
    factor = lapack.dpotrf(covariance + 1e-12 * np.eye(len(mean)), lower=True)[0]
    return float(mean @ lapack.dpotrs(factor, mean, lower=True)[0] + 2 * np.log(np.abs(factor.diagonal())).sum())


def _factor(gram: np.ndarray, roots: np.ndarray) -> np.ndarray:
    precision = gram * roots
    precision *= roots[:, None]
    precision.flat[:: len(roots) + 1] += 1
    return lapack.get_lapack_funcs("potrf", [gram])(precision.T, lower=True, overwrite_a=True)[0]


def _solve(gram: np.ndarray, moment: np.ndarray, variances: np.ndarray) -> np.ndarray:
    roots = np.sqrt(variances)
    return roots * lapack.dpotrs(_factor(gram, roots), roots * moment, lower=True)[0]
