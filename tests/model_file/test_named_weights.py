"""The model file and the starting weights record names and sizes, and weights find their inputs by name."""

import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from shops import by_store, shops, split

import tsrnn
from tsrnn import DataError
from tsrnn._forecast import settings
from tsrnn._forecast.network import PRETRAINED_SIZES, NetworkSpec, _pretrained
from tsrnn._io.archive import read_archive, write_archive

PAST, NEXT = split(shops(91), 7)
FUTURE = NEXT.drop(columns="sales")
HIDDEN, OUTPUTS = 8, 7
# The layer that reads each part's inputs, and the rows before them.
READERS = {"patch": ("input_0_0", 0), "context": ("context", HIDDEN), "step": ("step", 0)}


@pytest.fixture(scope="module")
def model():
    return by_store(future_covariates="price", n_models=2, early_stopping=False).fit(PAST)


@pytest.fixture
def edited(model, tmp_path):
    """Load the model after `edit(meta, arrays)` has changed its file."""

    def load(edit):
        model.save(path := tmp_path / "model.tsrnn")
        kind, meta, arrays = read_archive(path)
        edit(meta["model"], arrays)
        write_archive(path, kind, meta, arrays)
        return tsrnn.load(path)

    return load


def keep(part, places, meta, arrays):
    """As a version would have written the file that had only these inputs of a part, in this order."""
    layer, before = READERS[part]
    meta["names"][part] = [meta["names"][part][place] for place in places]
    arrays[f"model/layers/{layer}"] = arrays[f"model/layers/{layer}"][:, np.r_[:before, before + places, -1]]
    if part == "step":
        arrays["model/layers/output"] = arrays["model/layers/output"][..., np.r_[:OUTPUTS, OUTPUTS + places]]


@pytest.mark.parametrize("part", READERS)
def test_the_order_of_inputs_in_a_file_does_not_matter(model, edited, part):
    order = np.random.default_rng(0).permutation(len(model.model_.preprocessor.network.names[part]))
    loaded = edited(lambda meta, arrays: keep(part, order, meta, arrays))
    assert_frame_equal(loaded.forecast(future=FUTURE), model.forecast(future=FUTURE), check_exact=True)


@pytest.mark.parametrize("part", READERS)
def test_an_input_that_a_file_lacks_gets_zero_weights_and_a_zero_gate(model, edited, part):
    network, (layer, before) = model.model_.preprocessor.network, READERS[part]
    others = np.delete(np.arange(len(network.names[part])), 2)
    loaded = edited(lambda meta, arrays: keep(part, others, meta, arrays))
    expected = network.named(model.model_.ensemble.weights).layers
    assert expected[layer][:, before + 2].any()
    expected[layer][:, before + 2] = 0
    expected["output"][..., OUTPUTS + 2] *= part != "step"
    np.testing.assert_equal(network.named(loaded.model_.ensemble.weights).layers, expected)


def test_an_output_that_a_file_lacks_gets_zero_weights(model, edited):
    def without_first_output(meta, arrays):
        del meta["names"]["outputs"][0]
        arrays["model/layers/output"] = arrays["model/layers/output"][..., 1:]

    network = model.model_.preprocessor.network
    now, then = (
        network.named(m.model_.ensemble.weights).layers["output"] for m in (edited(without_first_output), model)
    )
    assert then[..., 0].any() and not now[..., 0].any()
    np.testing.assert_array_equal(now[..., 1:], then[..., 1:])


def test_weights_for_an_unknown_input_are_refused_by_name(edited):
    with pytest.raises(DataError, match=r"weights for 'moon\.phase'"):
        edited(lambda meta, arrays: meta["names"]["step"].__setitem__(0, "moon.phase"))


def test_a_file_keeps_its_own_sizes(model, edited):
    def with_wider_mixer(meta, arrays):
        """The new units have no weights, so they change nothing."""
        added = {"context": (0, 2), "shared": (2, 1), "step": (0, 1), "output": (1, 0)}
        meta["settings"]["mixer_size"] += 1
        for layer, (rows, columns) in added.items():
            stack = np.pad(arrays[f"model/layers/{layer}"], ((0, 0), (0, 0), (0, columns)))
            arrays[f"model/layers/{layer}"] = np.insert(stack, [-1] * rows, 0, axis=1) if rows else stack

    loaded = edited(with_wider_mixer)
    assert loaded.mixer_size_ == model.mixer_size_ + 1
    assert_frame_equal(loaded.forecast(future=FUTURE), model.forecast(future=FUTURE), rtol=1e-5)


def test_the_starting_weights_are_those_of_the_default_network():
    default = tsrnn.RNNForecaster(target_col="sales", id_col="store", max_steps=1).fit(PAST).model_.settings
    sizes, shipped = _pretrained()
    assert sizes == {name: getattr(default, name) for name in PRETRAINED_SIZES}
    assert shipped.names == NetworkSpec(default, known=["effects"], has_clock=False, keeps_years=True).names
    assert len(shipped.layers["output"]) == settings.MEMBERS
