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


def _forecaster_to_2(model: Json, arrays: Arrays) -> None:
    model["settings"]["mixer_size"] = 64
    arrays["model/weights"] = arrays.pop("model/networks")


def _classifier_to_2(model: Json, arrays: Arrays) -> None:
    for network in model["committee"]["networks"]:
        _sequence_network_to_2(network)


def _imputer_to_2(model: Json, arrays: Arrays) -> None:
    for network in model["fillers"].values():
        _sequence_network_to_2(network)


def _sequence_network_to_2(network: Json) -> None:
    for name in _FORECASTING:
        del network[name]


# By the format that each reads. Each changes the manifest and the arrays in place.
MIGRATIONS = {1: _from_1_to_2}
