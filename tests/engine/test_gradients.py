from dataclasses import replace

import naive
import numpy as np
import pytest
from cases import Case, assert_close
from hypothesis import given, settings
from hypothesis import strategies as st

from tsrnn._engine.architecture import CELLS, Architecture
from tsrnn._engine.learner import Learner, OptimizerSettings

OUTPUTS = {"squared": 1, "absolute": 1, "quantile": 7, "softmax": 5}


@pytest.mark.parametrize("truncation", [None, 2])
@pytest.mark.parametrize("directions", [1, 2])
@pytest.mark.parametrize("layers", [1, 3])
@pytest.mark.parametrize("cell", CELLS)
def test_outputs_and_every_gradient_match_the_witness(cell, layers, directions, truncation):
    net = Architecture(cell, 2, 3, steps=5, horizon=3, layers=layers, directions=directions, truncation=truncation)
    case = Case.random(net, batch=19, ragged=True)
    assert_close(case.outputs(), case.naive_outputs(case.matrices))
    assert_close(case.gradient(), naive.gradient(case.naive_loss, case.matrices))


@pytest.mark.parametrize("loss", OUTPUTS)
def test_each_loss_and_its_gradient_match_the_witness(loss):
    case = Case.random(Architecture("gru", 3, 4, steps=4, horizon=2, outputs=OUTPUTS[loss], loss=loss, origins=3), 33)
    assert case.train([0.0])[1][0] == pytest.approx(case.naive_loss(case.matrices), rel=1e-5)
    assert_close(case.outputs(), case.naive_outputs(case.matrices))
    assert_close(case.gradient(), naive.gradient(case.naive_loss, case.matrices))


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    st.sampled_from(["lstm", "gru", "tanh", "sigmoid"]),
    st.sampled_from([1, 7, 16, 33, 100]),
    st.sampled_from([1, 17, 33, 70, 300]),
    st.tuples(st.integers(1, 19), st.integers(1, 21), st.integers(1, 2), st.integers(1, 2), st.integers(1, 9)),
    st.booleans(),
)
def test_any_size_gives_the_witness_slope_for_each_matrix(cell, hidden, batch, sizes, read_all):
    inputs, steps, layers, directions, truncation = sizes
    origins = steps if read_all else 1
    net = Architecture(cell, inputs, hidden, steps, 2, 1, "squared", layers, directions, origins, truncation)
    case, rng = Case.random(net, batch, ragged=True), np.random.default_rng(1)
    gradient, matrices = case.gradient(), case.matrices
    assert_close(case.outputs(), case.naive_outputs(matrices))
    direction = {name: rng.standard_normal(matrix.shape) for name, matrix in matrices.items()}
    size = np.sqrt(sum((matrix.astype(float) ** 2).sum() for matrix in gradient.values()))
    along = sum((gradient[name] * direction[name]).sum() for name in matrices)
    assert along == pytest.approx(naive.slope(case.naive_loss, matrices, direction), abs=1e-5 * size)


@pytest.mark.parametrize("cell", CELLS)
def test_truncation_at_the_full_length_is_full_backpropagation(cell):
    full = Case.random(Architecture(cell, 3, 7, steps=9, layers=2), 5)
    same, shorter = (replace(full, net=replace(full.net, truncation=k)) for k in (9, 8))
    assert_close(same.gradient(), full.gradient(), tolerance=0)
    assert not np.array_equal(shorter.gradient()["input_0_0"], full.gradient()["input_0_0"])


def test_the_gradient_under_dropout_is_the_slope_of_the_dropped_loss():
    case = Case.random(Architecture("lstm", 3, 9, steps=4, layers=3, directions=2, origins=2), 20)
    learner, (loss,) = case.train([0.0], dropout=0.4)
    gradient = learner.gradients[0]
    length = np.linalg.norm(gradient)
    up, down = (
        replace(case, weights=case.weights + s * gradient / length).train([0.0], dropout=0.4)[1] for s in (0.02, -0.02)
    )
    assert (up - down)[0] / 0.04 == pytest.approx(length, rel=2e-3)
    assert loss != pytest.approx(case.naive_loss(case.matrices), rel=1e-3)


@pytest.mark.parametrize("cell", ["lstm", "gru", "tanh"])
def test_stateful_chunks_add_up_to_one_truncated_pass(cell):
    whole = Case.random(Architecture(cell, 2, 3, steps=12, layers=2, origins=12, truncation=4), 21)
    learner = Learner(replace(whole.net, steps=4, origins=4), whole.weights, OptimizerSettings(21, stateful=True))
    summed = np.zeros(whole.net.size)
    for chunk in [0, 1, 2] * 2:  # the second pass must forget the first
        windows = whole.windows
        windows["origin"], windows["resumes"] = windows["begin"] + 4 * (chunk + 1), chunk > 0
        learner.learn(whole.source, windows[None], np.zeros(1))
        summed += learner.gradients[0] / 6
    assert_close(whole.net.views(summed), naive.gradient(whole.naive_loss, whole.matrices))


def test_the_number_of_threads_changes_no_bit():
    case = Case.random(Architecture("lstm", 3, 11, steps=6), 300)
    one, two, five = (case.train([0.01] * 20, threads, dropout=0.1)[0].weights for threads in (1, 2, 5))
    assert np.array_equal(one, two) and np.array_equal(one, five)
    assert not np.array_equal(one, case.weights)


def test_training_leaves_the_floating_point_mode_as_it_was():
    Case.random(Architecture("gru", 1, 1, steps=1), 1).train([0.1])
    assert np.float32(1e-38) / np.float32(100) > 0
