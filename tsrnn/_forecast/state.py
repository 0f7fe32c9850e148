"""The forecaster's part of the model file. Whatever comes back is checked before a kernel can see it.

The keys here are the schema. A change to any of them, or to what one means, needs a step in `_io/migrations.py`.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from tsrnn._engine.ensemble import Ensemble, State, checked_array
from tsrnn._engine.kernels.losses import LEVELS
from tsrnn._forecast.effects.state import effects_from_state, effects_to_state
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
    "enriched", "loss", "dropout", "optimizer", "momentum", "learning_rate", "weight_decay", "batch_size",
    "max_steps", "epochs", "early_stopping", "clip_norm", "bptt_steps", "stateful",
)  # fmt: skip


def model_to_state(model: Model) -> State:
    preprocessor = model.preprocessor
    weights = preprocessor.network.named(model.ensemble.weights)
    effects, effect_arrays = effects_to_state(preprocessor.effects)
    meta = {
        "settings": {name: getattr(model.settings, name) for name in _SETTINGS},
        "names": weights.names,
        "effects": effects,
        "unused": list(preprocessor.unused),
        "static": encoders_to_json(preprocessor.static),
        "effect_unit": preprocessor.effect_unit,
        "typical": preprocessor.typical,
        "sparse_factor": model.calibration.sparse_factor,
        "wall_clock": model.wall_clock,
    }
    calibration = {"stretch": model.calibration.stretch, "spreads": model.calibration.spreads}
    arrays = prefixed("layers", weights.layers) | prefixed("effects", effect_arrays)
    return meta, arrays | calibration | {"history": model.ensemble.curve}


def model_from_state(meta: dict[str, Any], arrays: dict[str, np.ndarray]) -> Model:
    settings = Settings(**{name: meta["settings"][name] for name in _SETTINGS})
    preprocessor = Preprocessor(
        settings=settings,
        static=encoders_from_json(meta["static"]),
        effects=effects_from_state(meta["effects"], under("effects", arrays)),
        unused=tuple(map(str, meta["unused"])),
        effect_unit=float(meta["effect_unit"]),
        typical=float(meta["typical"]),
    )
    network = preprocessor.network
    allowed = replace(network, keeps_years=True).names
    if unknown := [name for part, ours in allowed.items() for name in {*meta["names"][part]} - {*ours}]:
        raise ValueError(f"it has weights for {unknown[0]!r}, which its network lacks")
    check_weights(settings.n_models * network.architecture.size)
    weights = network.matched(NamedWeights(meta["names"], under("layers", arrays)), settings.n_models)
    ensemble = Ensemble.from_arrays(arrays | {"weights": weights}, network.architecture, settings.n_models)
    calibration = Calibration(
        stretch=checked_array(arrays["stretch"], np.float64, len(LEVELS)),
        spreads=checked_array(arrays["spreads"], np.float64, settings.direct_horizon),
        sparse_factor=float(meta["sparse_factor"]),
    )
    return Model(preprocessor, ensemble, calibration, bool(meta["wall_clock"]))
