"""Trained networks of one architecture: their weights, the record of their training, and their arrays in a file."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tsrnn._engine.architecture import Architecture
from tsrnn._engine.kernels.pointers import aligned
from tsrnn._engine.learner import state_gradient_norms

HISTORY_COLUMNS = ("step", "training_loss", "validation_loss", "gradient_norm", "clipped")
State = tuple[dict[str, Any], dict[str, np.ndarray]]  # a part of a model file: its JSON values and its arrays


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Networks whose outputs are averaged."""

    weights: np.ndarray  # members, weights
    curve: np.ndarray  # rows of HISTORY_COLUMNS

    @property
    def history(self) -> dict[str, np.ndarray]:
        """The columns of the frame that an estimator shows as `history_`."""
        return dict(zip(HISTORY_COLUMNS, self.curve.T, strict=True)) | {"step": self.curve[:, 0].astype(int)}

    def gradient_flow(self, architecture: Architecture, source: Any, windows: np.ndarray) -> np.ndarray:
        """The members' mean norm of the loss gradient at the state 0, 1, 2, ... recurrent steps before the last."""
        norms = [state_gradient_norms(architecture, member, source, windows) for member in self.weights]
        return np.mean(norms, axis=0)[::-1]

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {"weights": self.weights, "history": self.curve}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], architecture: Architecture, members: int) -> Self:
        """Refuses weights that do not suit the architecture, since kernels check nothing."""
        weights = checked_array(arrays["weights"], np.float32, members, architecture.size)
        return cls(stacked(weights), arrays["history"].astype(float).reshape(-1, len(HISTORY_COLUMNS)))


def stacked(networks: Any) -> np.ndarray:
    """A row of weights for each network, aligned for the kernels."""
    result = aligned(len(networks), len(networks[0]))
    result[:] = networks
    return result


def checked_array(array: np.ndarray, dtype: type, *shape: int) -> np.ndarray:
    """An array from a file, or a ValueError unless it is finite and of this dtype and shape."""
    if array.dtype != dtype or array.shape != shape or not np.isfinite(array).all():
        raise ValueError(
            f"expected finite {dtype.__name__} of shape {shape}, found {array.dtype} of shape {array.shape}"
        )
    return np.require(array, requirements=["C", "W"])
