"""From each format of the model file to the next, so that a file of any released format opens.

A migration converts data: it renames, regroups and fills in. It imports nothing from the models, since those go on
changing while the old format stays as it was.
"""

from typing import Any

import numpy as np

Json = dict[str, Any]
Arrays = dict[str, np.ndarray]

# Format 1 gave the networks of a classifier or an imputer these settings, which only a forecaster has.
_FORECASTING = (
    "horizon",
    "country",
    "events",
    "point",
    "non_negative",
    "patch_size",
    "scaling",
    "baseline",
    "head",
    "loss",
)


def _from_1_to_2(manifest: Json, arrays: Arrays) -> None:
    migrate = {"RNNForecaster": _forecaster_to_2, "RNNClassifier": _classifier_to_2, "RNNImputer": _imputer_to_2}
    migrate[manifest["kind"]](manifest["meta"]["model"], arrays)
    if manifest["kind"] != "RNNForecaster":
        _drop_stand_in_columns(manifest["meta"]["history"]["layout"]["columns"])


def _forecaster_to_2(model: Json, arrays: Arrays) -> None:
    model["settings"]["mixer_size"] = 64
    arrays["model/weights"] = arrays.pop("model/networks")


def _classifier_to_2(model: Json, arrays: Arrays) -> None:
    model["encoders"] = model.pop("codings")
    model["networks"] = model.pop("committee")["networks"]
    arrays["model/ensemble_weights"] = arrays.pop("model/shares")
    for network in model["networks"]:
        _sequence_network_to_2(network)


def _imputer_to_2(model: Json, arrays: Arrays) -> None:
    model["encoders"] = model.pop("codings")
    if model["numeric"]:
        for old, new in (("partners", "related"), ("partner_slopes", "related_slopes"), ("spreads", "errors")):
            arrays[f"model/numbers/{new}"] = arrays.pop(f"model/numbers/{old}")
    for network in model["fillers"].values():
        _sequence_network_to_2(network)


def _drop_stand_in_columns(columns: Json) -> None:
    """Format 1 gave a classifier or an imputer a dummy target, and its undated rows a dummy time column."""
    columns["targets"] = {"tuple": []}
    if columns["time"] == "(step)":
        columns["time"] = None


def _sequence_network_to_2(network: Json) -> None:
    for name in _FORECASTING:
        del network[name]


# By the format that each reads. Each changes the manifest and the arrays in place.
MIGRATIONS = {1: _from_1_to_2}
