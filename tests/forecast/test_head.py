"""The per-step head against the witness, on the inputs that real windows give it."""

import naive
import numpy as np
import pandas as pd
import pytest
from cases import assert_close, taped

from tsrnn import RNNForecaster
from tsrnn._engine.kernels.vectors import LANES
from tsrnn._engine.learner import Learner, OptimizerSettings
from tsrnn._engine.sampling import Pool


@pytest.mark.parametrize(
    "hyperparameters",
    [{}, {"bidirectional": True, "loss": "squared"}, {"stateful": True, "bptt_steps": 3, "cell": "gru"}],
)
def test_the_gradient_of_every_layer_matches_the_witness(hyperparameters):
    rng = np.random.default_rng(0)
    sales = pd.DataFrame({"ds": pd.date_range("2024", periods=90), "y": rng.poisson(2, 90), "price": rng.random(90)})
    fitted = RNNForecaster(horizon=5, hidden_size=5, max_steps=0, future_covariates=["price"], **hyperparameters).fit(
        sales
    )
    preprocessor = fitted.model_.preprocessor
    net, prepared = (
        preprocessor.network.training_architecture,
        preprocessor.prepare(fitted.panel_, fitted.panel_.lengths),
    )
    windows = Pool(preprocessor.series_table(prepared), np.array([9]), np.array([80])).evenly(LANES)
    learner = Learner(net, np.zeros(net.size), OptimizerSettings(LANES))
    for matrix in net.views(learner.weights).values():
        matrix[:] = 0.5 * rng.standard_normal(matrix.shape) / np.sqrt(len(matrix))
    (loss,), _ = learner.learn(prepared.source, windows[None], np.zeros(1))

    x, present = (
        taped(learner, "inputs", net.steps, net.inputs).swapaxes(1, 2),
        taped(learner, "present", net.steps) > 0,
    )
    context_features = taped(learner, "summary", net.origins, net.shapes["context"][0])[
        :, -net.context_features :
    ].swapaxes(1, 2)
    features = np.moveaxis(taped(learner, "step_features", net.origins, net.horizon, net.step_features), -1, 1)
    scored = [
        taped(learner, name, net.origins, net.horizon).swapaxes(1, 2) for name in ("targets", "weights", "floors")
    ]

    def witness(matrices):
        summary = np.concatenate([naive.summaries(net, matrices, x, present), context_features], axis=2)
        return naive.mean_loss(net.loss, naive.finish(net.loss, naive.head(net, matrices, summary, features)), *scored)

    matrices = {name: matrix.astype(float) for name, matrix in net.views(learner.weights).items()}
    assert loss == pytest.approx(witness(matrices), rel=1e-5)
    for name, gradient in net.views(learner.gradients[0]).items():
        directions = [
            {key: rng.standard_normal(m.shape) * (key == name) for key, m in matrices.items()} for _ in range(4)
        ]
        expected = np.array([naive.slope(witness, matrices, direction) for direction in directions])
        assert_close([(gradient * direction[name]).sum() for direction in directions], expected, 1e-4)
