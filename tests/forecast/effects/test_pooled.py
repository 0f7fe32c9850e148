"""The normal equations and the posterior of the shared coefficients, against direct solves."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from cases import assert_close
from patterns import fitted_effects, long_frame, ordinary, timeline
from scipy.stats import multivariate_normal

from tsrnn._forecast.effects.blocks import broad_blocks, fine_blocks, given_blocks
from tsrnn._forecast.effects.fitted import scales_of
from tsrnn._forecast.effects.noise import Noise, Residuals
from tsrnn._forecast.effects.pooled import Fit, Posterior, _evidence
from tsrnn._forecast.effects.sample import Population


@cache
def regression():
    """Three series with holes, in which an event and a price have effects and the weather has none."""
    rng, times = np.random.default_rng(0), timeline(200)
    price, weather, is_event = *rng.standard_normal((2, 3, 200)), rng.random(200) < 0.06
    y = ordinary(times) * np.exp(0.5 * is_event - 0.2 * price + rng.normal(0, 0.05, (3, 200)))
    y[:, 1:-1][rng.random((3, 198)) < 0.05] = np.nan
    effects, panel = fitted_effects(
        long_frame(times, y, price=price, weather=weather),
        future_covariates=["price", "weather"],
        events=pd.DataFrame({"event": "fair", "date": times[is_event]}),
    )
    sample = Population(effects.influences, panel, scales_of(panel, panel.lengths, 7), True, 7).evenly(10**6)
    tried = *given_blocks(sample.design), *broad_blocks(sample.design, 7), *fine_blocks(sample.design)
    blocks = [block for block in tried if sample.columns(block).any()]
    return Fit.of(blocks[::-1]), Residuals.of(sample, [], Noise(7))  # reversed, so that common columns do not lead


def weighted_rows(blocks, residuals, rows=slice(None)):
    """The filtered columns (cells, p) and errors (cells,), times the root of their precision."""
    parts = [residuals.filtered(residuals.sample.columns(block)).astype(float) for block in blocks]
    columns = np.concatenate([x if x.ndim == 3 else x[:, None].repeat(3, 1) for x in parts], 2)
    roots = np.sqrt(residuals.precision.astype(float))
    return (columns * roots[..., None])[rows].reshape(-1, columns.shape[2]), (residuals.values * roots)[rows].ravel()


def ridge(x, y, variances):
    return np.linalg.lstsq(np.vstack([x, np.diag(variances**-0.5)]), np.append(y, 0 * variances), rcond=1e-15)[0]


def test_the_folds_hold_the_normal_equations_of_consecutive_stretches():
    fit, residuals = regression()
    assert np.concatenate([np.arange(200)[rows] for rows in residuals.folds]).tolist() == list(range(200))
    for rows, gram, moment in zip(
        residuals.folds, *residuals.equations.by_fold(fit.blocks, residuals.folds, []), strict=True
    ):
        x, y = weighted_rows(fit.blocks, residuals, rows)
        assert_close(gram, x.T @ x)
        assert_close(moment, x.T @ y)


@pytest.mark.parametrize("shared_products", [0, np.inf])
def test_equations_that_grew_by_parts_are_those_of_any_blocks_in_any_order(shared_products, monkeypatch):
    monkeypatch.setattr("tsrnn._forecast.effects.equations.SHARED_PRODUCTS", shared_products)
    fit, residuals = regression()
    residuals = replace(residuals)  # without the equations that other tests have made
    for blocks in fit.blocks[::3], fit.blocks[1::2], fit.blocks[::-1], fit.blocks[2:7]:
        (gram, moment), (x, y) = residuals.equations.of(blocks), weighted_rows(blocks, residuals)
        assert_close(gram, x.T @ x)
        assert_close(moment, x.T @ y)


def test_a_second_fit_gives_the_coefficients_of_the_first_whatever_it_had_taken_out():
    fit, residuals = regression()
    first = Posterior(fit, residuals)
    sample = residuals.sample
    left = residuals.values - sum(
        np.reshape(residuals.filtered(sample.columns(block)) @ beta.astype(np.float32), (200, -1))
        for block, beta in first.fit().fitted
    )
    after = replace(residuals, values=left)
    vars(after)["precision"] = residuals.precision
    second = Posterior(fit._replace(coefficients=first.fit().coefficients), after)
    assert_close(np.hstack(second.cross_validated()), np.hstack(first.cross_validated()), 1e-3)


def test_the_posterior_is_that_of_a_direct_solve():
    posterior = Posterior(*regression())
    (x, y), variances = weighted_rows(posterior.blocks, regression()[1]), posterior.variances[posterior.block_of]
    assert_close(posterior.mean, ridge(x, y, variances), 1e-4)
    covariance = posterior.root.T @ posterior.root * np.sqrt(np.outer(variances, variances))
    assert_close(covariance, np.linalg.inv(x.T @ x + np.diag(1 / variances)), 1e-4)


def test_the_evidence_of_some_columns_is_the_ratio_of_marginal_likelihoods():
    rng = np.random.default_rng(0)
    x, y = rng.standard_normal((30, 5)), rng.standard_normal(30)
    covariance = np.linalg.inv(x.T @ x + np.eye(5))
    full, without = (multivariate_normal(cov=part @ part.T + np.eye(30)).logpdf(y) for part in (x, x[:, 2:]))
    assert _evidence(covariance[:2, :2], (covariance @ x.T @ y)[:2]) == pytest.approx(2 * (full - without))


def test_only_real_effects_stay_and_each_fold_has_coefficients_from_the_others():
    fit, residuals = regression()
    posterior = Posterior(fit, residuals)
    found = np.hstack(posterior.cross_validated())
    kept = found[0] != 0
    assert {fit.blocks[at].owner for at in posterior.block_of[kept]} == {"fair", "price"}
    variances = posterior.variances[posterior.block_of[kept]]
    direct = []
    for left_out in [slice(0), *residuals.folds]:
        x, y = weighted_rows(fit.blocks, residuals, np.delete(np.arange(200), left_out))
        direct.append(ridge(x[:, kept], y, variances))
    worth = found[0, kept] / direct[0]
    assert ((worth > 0.35) & (worth < 1.0001)).all()
    assert_close(found[:, kept], np.array(direct) * worth, 1e-4)
