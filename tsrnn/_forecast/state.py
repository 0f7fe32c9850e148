"""A model as JSON and arrays, and back. Whatever comes back is checked before a kernel can see it."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from tsrnn._engine.ensemble import Ensemble, State, checked_array
from tsrnn._engine.kernels.losses import LEVELS
from tsrnn._forecast.effects import Effects
from tsrnn._forecast.encoders import encoders_from_json, encoders_to_json
from tsrnn._forecast.inputs import Inputs
from tsrnn._forecast.model import Model
from tsrnn._forecast.network import architecture_of
from tsrnn._forecast.quantiles import Calibration
from tsrnn._forecast.settings import Settings
from tsrnn._limits import check_count


def model_to_state(model: Model) -> State:
    inputs, effects = model.inputs, model.inputs.effects
    events = None if effects.events is None else effects.events.astype({"date": str}).to_dict("list")
    meta = {
        "settings": model.settings.resolved,
        "known": encoders_to_json(effects.encoders),
        "past": encoders_to_json(inputs.past),
        "static": encoders_to_json(inputs.static),
        "relative": effects.relative,
        "country": effects.country,
        "events": events and list(events.items()),
        "coefficients": {key: values.tolist() for key, values in effects.coefficients.items()},
        "clock_width": inputs.clock_width,
        "effect_unit": inputs.effect_unit,
        "typical": inputs.typical,
    }
    return meta, model.ensemble.to_arrays() | asdict(model.calibration)


def model_from_state(meta: dict[str, Any], arrays: dict[str, np.ndarray]) -> Model:
    settings, events = Settings(**meta["settings"]), meta["events"]
    if events is not None:
        events = pd.DataFrame(dict(events)).astype({"event": str, "date": "datetime64[s]"})
    coefficients = {str(key): np.array(values, float).ravel() for key, values in dict(meta["coefficients"]).items()}
    effects = Effects(bool(meta["relative"]), meta["country"], events, encoders_from_json(meta["known"]), coefficients)
    numbers = check_count("clock_width", meta["clock_width"], 0, 64), float(meta["effect_unit"]), float(meta["typical"])
    inputs = Inputs(settings, encoders_from_json(meta["past"]), encoders_from_json(meta["static"]), effects, *numbers)
    calibration = Calibration(
        checked_array(arrays["stretch"], np.float64, len(LEVELS)),
        checked_array(arrays["spreads"], np.float64, settings.direct_horizon),
    )
    ensemble = Ensemble.from_arrays(arrays, architecture_of(settings, inputs.widths), settings.n_models)
    return Model(inputs, ensemble, calibration)
