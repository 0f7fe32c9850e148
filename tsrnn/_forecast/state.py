"""A model as JSON and arrays, and back. Whatever comes back is checked before a kernel can see it."""

from dataclasses import asdict, fields
from typing import Any

import numpy as np
import pandas as pd

from tsrnn._engine.kernels.losses import LEVELS
from tsrnn._engine.training import HISTORY_COLUMNS
from tsrnn._forecast.covariates import Coding
from tsrnn._forecast.effects import Effects
from tsrnn._forecast.inputs import Inputs
from tsrnn._forecast.model import Model
from tsrnn._forecast.quantiles import Calibration
from tsrnn._forecast.settings import Settings
from tsrnn._limits import check_count

State = tuple[dict[str, Any], dict[str, np.ndarray]]


def codings_to_json(codings: tuple[Coding, ...]) -> list[dict[str, Any]]:
    return [asdict(coding) | {"usual": None if np.isnan(coding.usual) else coding.usual} for coding in codings]


def codings_from_json(stored: list[dict[str, Any]]) -> tuple[Coding, ...]:
    def read(entry: dict[str, Any]) -> Coding:
        lists: dict[str, Any] = {name: tuple(map(float, entry[name])) for name in ("levels", "shares", "knots")}
        numbers: dict[str, Any] = {name: float(entry[name]) for name in ("mean", "deviation", "lowest", "highest")}
        numbers["logged"] = bool(entry["logged"])
        if len(lists["levels"]) != len(lists["shares"]):
            raise ValueError("a covariate's levels and shares differ in number")
        return Coding(
            str(entry["name"]), np.nan if entry["usual"] is None else float(entry["usual"]), **lists, **numbers
        )

    return tuple(map(read, stored))


def checked_array(array: np.ndarray, dtype: type, *shape: int) -> np.ndarray:
    if array.dtype != dtype or array.shape != shape or not np.isfinite(array).all():
        raise ValueError(
            f"expected finite {dtype.__name__} of shape {shape}, found {array.dtype} of shape {array.shape}"
        )
    return np.require(array, requirements=["C", "W"])


def model_to_state(model: Model) -> State:
    inputs, effects = model.inputs, model.inputs.effects
    events = None if effects.events is None else effects.events.astype({"date": str}).to_dict("list")
    meta = {
        "settings": {field.name: getattr(model.settings, field.name) for field in fields(Settings)},
        "known": codings_to_json(effects.codings),
        "past": codings_to_json(inputs.past),
        "static": codings_to_json(inputs.static),
        "relative": effects.relative,
        "country": effects.country,
        "events": events and list(events.items()),
        "coefficients": {key: values.tolist() for key, values in effects.coefficients.items()},
        "clock_width": inputs.clock_width,
        "effect_unit": inputs.effect_unit,
        "typical": inputs.typical,
    }
    return meta, {"networks": model.networks, "history": model.curve, **asdict(model.calibration)}


def model_from_state(meta: dict[str, Any], arrays: dict[str, np.ndarray]) -> Model:
    settings, events = Settings(**meta["settings"]), meta["events"]
    if events is not None:
        events = pd.DataFrame(dict(events)).astype({"event": str, "date": "datetime64[s]"})
    coefficients = {str(key): np.array(values, float).ravel() for key, values in dict(meta["coefficients"]).items()}
    effects = Effects(bool(meta["relative"]), meta["country"], events, codings_from_json(meta["known"]), coefficients)
    numbers = check_count("clock_width", meta["clock_width"], 0, 64), float(meta["effect_unit"]), float(meta["typical"])
    inputs = Inputs(settings, codings_from_json(meta["past"]), codings_from_json(meta["static"]), effects, *numbers)
    calibration = Calibration(
        checked_array(arrays["stretch"], np.float64, len(LEVELS)),
        checked_array(arrays["spreads"], np.float64, settings.slots),
    )
    model = Model(
        inputs,
        np.require(arrays["networks"], requirements=["C", "W"]),
        calibration,
        arrays["history"].astype(float).reshape(-1, len(HISTORY_COLUMNS)),
    )
    checked_array(model.networks, np.float32, settings.n_models, model.architecture.size)
    return model
