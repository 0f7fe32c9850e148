import numpy as np
import pytest
from cases import Case, assert_close
from engine.record_pytorch import BATCH, CELLS, CLIP, FILE, HIDDEN, HORIZON, INPUTS, OPTIMIZERS, RATE, STEPS

from tsrnn._engine.architecture import Architecture


def recorded(cell, group):
    with np.load(FILE) as arrays:
        return {key.split("/")[2]: arrays[key] for key in arrays if key.startswith(f"{cell}/{group}/")}


def case_of(cell):
    case = Case.random(Architecture(cell, INPUTS, HIDDEN, STEPS, HORIZON, layers=2, directions=2), BATCH)
    for name, matrix in recorded(cell, "start").items():
        case.net.views(case.weights)[name][:] = matrix
    batch = recorded(cell, "batch")
    case.x[:], case.y[:, -1] = batch["x"], batch["y"]
    return case


@pytest.mark.parametrize("cell", CELLS)
def test_outputs_and_gradients_match_pytorch(cell):
    case = case_of(cell)
    assert_close(case.outputs()[0, :, :, 0], recorded(cell, "batch")["outputs"])
    assert_close(case.gradient(), recorded(cell, "gradient"))


@pytest.mark.parametrize("rule", OPTIMIZERS)
@pytest.mark.parametrize("cell", CELLS)
def test_ten_clipped_steps_match_pytorch(cell, rule):
    case = case_of(cell)
    learner, _ = case.train([RATE] * 10, clip_norm=CLIP, **OPTIMIZERS[rule])
    assert_close(case.net.views(learner.weights), recorded(cell, rule))
    assert abs(learner.weights - case.weights).max() > 1e-2
