import numpy as np
import pytest
from numba import njit

from tsrnn._engine.kernels import activations
from tsrnn._engine.kernels.pointers import aligned, as_vectors
from tsrnn._engine.kernels.vectors import LANES, uniform

WIDE, POSITIVE = np.linspace(-30, 30, 4096), np.geomspace(1e-30, 1e30, 4096)


def applied(function, values):
    @njit
    def apply(x):
        for j in range(len(x) // LANES):
            as_vectors(x)[j] = function(as_vectors(x)[j])

    x = aligned(len(values))
    x[:] = values
    apply(x)
    return x


@pytest.mark.parametrize(
    "name, witness, values, tolerances",
    [
        ("tanh", np.tanh, WIDE, {"atol": 5e-7}),
        ("sigmoid", lambda x: 1 / (1 + np.exp(-x)), WIDE, {"atol": 3e-7}),
        ("exp", np.exp, WIDE, {"rtol": 3e-6}),
        ("log", np.log, POSITIVE, {"rtol": 1e-6, "atol": 3e-7}),
    ],
)
def test_vector_functions_match_numpy(name, witness, values, tolerances):
    expected = witness(values.astype(np.float32).astype(float))
    np.testing.assert_allclose(applied(getattr(activations, name), values), expected, **tolerances)


def test_dropout_numbers_are_uniform_and_unrelated():
    @njit
    def draw(x):
        for j in range(len(x) // LANES):
            as_vectors(x)[j] = uniform(j * LANES)

    x = aligned(1 << 16)
    draw(x)
    assert abs(np.histogram(x, 10, (0, 1))[0] / len(x) - 0.1).max() < 0.005
    assert max(abs(np.corrcoef(x[:-lag], x[lag:])[0, 1]) for lag in (1, LANES)) < 0.02
