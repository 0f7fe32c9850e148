"""The forecaster's part of the model file. Whatever comes back is checked before a kernel can see it.

The keys here are the schema. A change to any of them, or to what one means, needs a step in `_io/migrations.py`.
"""

from typing import Any

import numpy as np
import pandas as pd

from tsrnn._engine.ensemble import Ensemble, State, checked_array
from tsrnn._engine.kernels.losses import LEVELS
from tsrnn._forecast.effects import Effects
from tsrnn._forecast.encoders import encoders_from_json, encoders_to_json
from tsrnn._forecast.model import Model
from tsrnn._forecast.network import NamedWeights
from tsrnn._forecast.preprocessing import Preprocessor
from tsrnn._forecast.quantiles import Calibration
from tsrnn._forecast.settings import Settings
from tsrnn._io.archive import prefixed, under
from tsrnn._limits import check_weights

# Each is named as the public attribute that shows it, such as `horizon_`.
_SETTINGS = (
    "horizon", "point", "non_negative", "season_length", "long_season", "year_length", "step_days",
    "lookback", "patch_size", "memory", "scaling", "baseline",
    "cell", "activation", "hidden_size", "mixer_size", "n_layers", "bidirectional", "head", "n_models", "pretrained",
    "loss", "dropout", "optimizer", "momentum", "learning_rate", "weight_decay", "batch_size", "max_steps", "epochs",
    "early_stopping", "clip_norm", "bptt_steps", "stateful",
)  # fmt: skip


def model_to_state(model: Model) -> State:
    preprocessor = model.preprocessor
    weights = preprocessor.network.named(model.ensemble.weights)
    meta = {
        "settings": {name: getattr(model.settings, name) for name in _SETTINGS},
        "names": weights.names,
        "effects": _effects_to_json(preprocessor.effects),
        "past": encoders_to_json(preprocessor.past),
        "static": encoders_to_json(preprocessor.static),
        "effect_unit": preprocessor.effect_unit,
        "typical": preprocessor.typical,
    }
    calibration = {"stretch": model.calibration.stretch, "spreads": model.calibration.spreads}
    return meta, prefixed("layers", weights.layers) | calibration | {"history": model.ensemble.curve}


def model_from_state(meta: dict[str, Any], arrays: dict[str, np.ndarray]) -> Model:
    settings = Settings(**{name: meta["settings"][name] for name in _SETTINGS})
    preprocessor = Preprocessor(
        settings=settings,
        past=encoders_from_json(meta["past"]),
        static=encoders_from_json(meta["static"]),
        effects=_effects_from_json(meta["effects"]),
        effect_unit=float(meta["effect_unit"]),
        typical=float(meta["typical"]),
    )
    network = preprocessor.network
    if unknown := [name for part, ours in network.names.items() for name in {*meta["names"][part]} - {*ours}]:
        raise ValueError(f"it has weights for {unknown[0]!r}, which its network lacks")
    check_weights(settings.n_models * network.architecture.size)
    weights = network.matched(NamedWeights(meta["names"], under("layers", arrays)), settings.n_models)
    ensemble = Ensemble.from_arrays(arrays | {"weights": weights}, network.architecture, settings.n_models)
    calibration = Calibration(
        stretch=checked_array(arrays["stretch"], np.float64, len(LEVELS)),
        spreads=checked_array(arrays["spreads"], np.float64, settings.direct_horizon),
    )
    return Model(preprocessor, ensemble, calibration)


def _effects_to_json(effects: Effects) -> dict[str, Any]:
    events = effects.events
    return {
        "relative": effects.relative,
        "country": effects.country,
        "events": None if events is None else list(events.astype({"date": str}).to_dict("list").items()),
        "known": encoders_to_json(effects.encoders),
        "coefficients": {key: values.tolist() for key, values in effects.coefficients.items()},
    }


def _effects_from_json(saved: dict[str, Any]) -> Effects:
    events = saved["events"]
    if events is not None:
        events = pd.DataFrame(dict(events)).astype({"event": str, "date": "datetime64[s]"})
    coefficients = {str(key): np.array(values, float).ravel() for key, values in dict(saved["coefficients"]).items()}
    return Effects(bool(saved["relative"]), saved["country"], events, encoders_from_json(saved["known"]), coefficients)
