"""The peers' side of interfaces.py: an LSTM of default size, barely trained, since only forecasting is timed."""

import logging
import warnings
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import pandas as pd

LOOKBACK = 84
QUIET = {"enable_progress_bar": False, "enable_model_summary": False, "logger": False, "accelerator": "cpu"}


class Peer(NamedTuple):
    fit: Callable[[pd.DataFrame, int, Path], Callable[[], pd.DataFrame]]  # saves in the folder, returns `forecast`
    load_and_forecast: str  # a program to run in that folder


def fit_neuralforecast(frame: pd.DataFrame, horizon: int, folder: Path) -> Callable[[], pd.DataFrame]:
    from neuralforecast import NeuralForecast
    from neuralforecast.models import LSTM

    model = NeuralForecast([LSTM(h=horizon, input_size=LOOKBACK, max_steps=2, **QUIET)], freq="D")
    model.fit(frame)
    model.save(str(folder / "neuralforecast"))
    return model.predict


def fit_darts(frame: pd.DataFrame, horizon: int, folder: Path) -> Callable[[], pd.DataFrame]:
    from darts import TimeSeries
    from darts.models import BlockRNNModel

    model = BlockRNNModel(LOOKBACK, horizon, model="LSTM", n_epochs=1, pl_trainer_kwargs=QUIET)
    model.fit(TimeSeries.from_dataframe(frame, "ds", "y").astype("float32"))
    model.save(str(folder / "darts.pt"))
    return lambda: model.predict(horizon).to_dataframe()


PEERS = {
    "neuralforecast": Peer(
        fit_neuralforecast, "from neuralforecast import NeuralForecast; NeuralForecast.load('neuralforecast').predict()"
    ),
    "darts": Peer(
        fit_darts,
        "from darts.models import BlockRNNModel; model = BlockRNNModel.load('darts.pt'); "
        "model.predict(model.output_chunk_length).to_dataframe()",
    ),
}


def installed_peers() -> dict[str, Peer]:
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    return {name: peer for name, peer in PEERS.items() if find_spec(name)}
