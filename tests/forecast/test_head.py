"""The per-step head against the witness, on the inputs that real windows give it."""

from dataclasses import replace
from types import SimpleNamespace

import naive
import numpy as np
import pandas as pd
import pytest
from cases import assert_close, taped

from tsrnn import RNNForecaster
from tsrnn._engine.kernels.vectors import LANES
from tsrnn._engine.learner import Learner, OptimizerSettings, predict
from tsrnn._engine.sampling import Pool

SMALL, PRETRAINED = {"horizon": 5, "hidden_size": 5, "max_steps": 0}, {"horizon": 5, "max_steps": 1}
SCORED = "targets", "weights", "floors", "scatters"


def random_network(hyperparameters):
    """The architecture, random weights, a source and windows. The first large order is beyond the mean's limit."""
    rng = np.random.default_rng(0)
    sales = pd.DataFrame({"ds": pd.date_range("2024", periods=90), "price": rng.random(90)})
    sales["y"] = rng.poisson(4 * sales["price"] ** 2) + 100 * sales.index.isin([25, 50, 61])
    fitted = RNNForecaster(future_covariates=["price"], **hyperparameters).fit(sales)
    preprocessor, panel = fitted.model_.preprocessor, fitted.panel_
    net, prepared = preprocessor.network.training_architecture, preprocessor.prepare(panel, panel.lengths)
    windows = Pool(preprocessor.series_table(prepared), np.array([9]), np.array([80])).evenly(LANES)
    weights = np.zeros(net.size, np.float32)
    for matrix in net.views(weights).values():
        matrix[:] = 0.5 * rng.standard_normal(matrix.shape) / np.sqrt(len(matrix))
    return net, weights, prepared.source, windows


def learnt(net, weights, source, windows, steps=1):
    """The learner after steps that change no weight, and the last step's loss."""
    learner = Learner(net, weights, OptimizerSettings(LANES))
    losses, _ = learner.learn(source, np.tile(windows, (steps, 1)), np.zeros(steps))
    return learner, losses[-1]


def read_tape(net, learner):
    summary = taped(learner, "summary", net.origins, net.shapes["context"][0])
    leads = learner.workspace.plan.sampled
    return SimpleNamespace(
        x=taped(learner, "inputs", net.steps, net.inputs).swapaxes(1, 2),
        present=taped(learner, "present", net.steps) > 0,
        context=summary[:, -net.context_features :].swapaxes(1, 2),
        features=np.moveaxis(taped(learner, "step_features", net.origins, leads, net.step_features), -1, 1),
        **{name: taped(learner, name, net.origins, leads).swapaxes(1, 2) for name in SCORED},
    )


def assert_matches_the_witness(net, learner, loss, tape, steps):
    targets, weights, floors, scatters = (getattr(tape, name)[:, :, steps] for name in SCORED)

    def witness(matrices, with_mean=True):
        summary = np.concatenate([naive.summaries(net, matrices, tape.x, tape.present), tape.context], axis=2)
        raw = naive.head(net, matrices, summary, tape.features[:, :, steps])
        reported = naive.mean_loss(net.loss, naive.finish(net.loss, raw), targets, weights, floors)
        if not with_mean or net.outputs <= len(naive.LEVELS):
            return reported
        return reported + naive.loss_of_the_mean(raw, targets, weights, floors, scatters)

    rng = np.random.default_rng(1)
    matrices = {name: matrix.astype(float) for name, matrix in net.views(learner.weights).items()}
    assert loss == pytest.approx(witness(matrices, with_mean=False), rel=1e-5)
    for name, gradient in net.views(learner.gradients[0]).items():
        directions = [
            {key: rng.standard_normal(m.shape) * (key == name) for key, m in matrices.items()} for _ in range(4)
        ]
        expected = np.array([naive.slope(witness, matrices, direction) for direction in directions])
        assert_close([(gradient * direction[name]).sum() for direction in directions], expected, 1e-4)


@pytest.mark.parametrize(
    "hyperparameters",
    [
        SMALL,
        SMALL | {"bidirectional": True, "loss": "squared"},
        SMALL | {"stateful": True, "bptt_steps": 3, "cell": "gru"},
        PRETRAINED,
    ],
)
def test_the_gradient_of_every_layer_matches_the_witness(hyperparameters):
    net, *case = random_network(hyperparameters)
    learner, loss = learnt(net, *case)
    assert_matches_the_witness(net, learner, loss, read_tape(net, learner), np.arange(net.horizon))


def test_the_unit_of_the_mean_is_the_scatter_or_else_the_error_of_the_baseline():
    net, *case = random_network(PRETRAINED)
    learner, _ = learnt(net, *case)
    exports = predict(net, case[0][None], *case[1:], exports=2 * net.horizon + 1).exports.T
    units, scatter = exports[net.horizon : 2 * net.horizon], exports[2 * net.horizon]
    assert 0 < (scatter > units).mean() < 1
    assert_close(taped(learner, "scatters", net.horizon), np.maximum(scatter / units, 1))


def sampled_steps(net, whole, learner):
    """The horizon steps that a learner's head ran on, told by their lead."""
    found = read_tape(net, learner).features[0, 0, : net.sampled]
    return np.array([(whole.features[0, 0] == row).all(1).argmax() for row in found])


@pytest.mark.parametrize("training_steps, horizon", [(1, 37), (2, 37), (3, 37), (2, 61)])
def test_the_gradient_from_sampled_steps_is_that_of_those_steps_alone(training_steps, horizon):
    net, *case = random_network(PRETRAINED | {"horizon": horizon})
    whole = read_tape(net, learnt(replace(net, gathered=None, sampled=None), *case)[0])
    learner, loss = learnt(net, *case, training_steps)
    steps = sampled_steps(net, whole, learner)
    assert len(set(steps)) == net.sampled < net.horizon
    assert_matches_the_witness(net, learner, loss, whole, steps)
