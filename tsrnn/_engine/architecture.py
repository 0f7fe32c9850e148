"""A network's shape, and its weights: one flat vector with named views."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tsrnn._engine.kernels import plan as codes
from tsrnn._engine.kernels.losses import MIDDLE
from tsrnn._engine.kernels.plan import Plan
from tsrnn._engine.kernels.pointers import aligned
from tsrnn._limits import check_weights

CELLS = {"lstm": codes.LSTM, "gru": codes.GRU, "tanh": codes.TANH, "sigmoid": codes.SIGMOID, "relu": codes.RELU}
LOSSES = {"quantile": codes.QUANTILE, "squared": codes.SQUARED, "absolute": codes.ABSOLUTE, "softmax": codes.SOFTMAX}


@dataclass(frozen=True)
class Architecture:
    """See `Plan` for the sizes. An Elman cell goes by the name of its activation."""

    cell: str
    inputs: int
    hidden: int
    steps: int
    horizon: int = 1
    outputs: int = 1
    loss: str = "squared"
    layers: int = 1
    directions: int = 1
    origins: int = 1
    truncation: int | None = None
    context_features: int = 0
    step_features: int = 0
    mixer: int = 0
    scratch: int = 0
    gathered: int | None = None
    sampled: int | None = None

    def __post_init__(self) -> None:
        check_weights(self.size)

    @cached_property
    def shapes(self) -> dict[str, tuple[int, int]]:
        """Inputs and outputs of each affine layer, in the order that the kernels expect."""
        gates, state = {"lstm": 4, "gru": 3}.get(self.cell, 1) * self.hidden, self.directions * self.hidden
        shapes = {}
        for layer in range(self.layers):
            for direction in range(self.directions):
                shapes[f"input_{layer}_{direction}"] = state if layer else self.inputs, gates
                shapes[f"state_{layer}_{direction}"] = self.hidden, gates
        if not self.mixer:
            return shapes | {"output": (state + self.context_features, self.horizon * self.outputs)}
        return shapes | {
            "context": (state + self.context_features, 2 * self.mixer),
            "shared": (2 * self.mixer, self.mixer),
            "step": (self.step_features, self.mixer),
            "output": (self.mixer, self.outputs + self.step_features),
        }

    @cached_property
    def layout(self) -> np.ndarray:
        """A row per layer: start, inputs, outputs, stride."""
        rows, start = [], 0
        for inputs, outputs in self.shapes.values():
            stride = -(-outputs // 16) * 16  # whole vectors on any processor
            stride += 16 * (stride % 128 == 0)  # a power of two would collide in the cache
            rows.append((start, inputs, outputs, stride))
            start += (inputs + 1) * stride
        return np.array(rows, np.int64)

    @property
    def size(self) -> int:
        start, inputs, _, stride = self.layout[-1]
        return int(start + (inputs + 1) * stride)

    @cached_property
    def products(self) -> int:
        """The rough cost of one window's forward pass, in multiplications."""
        uses = dict.fromkeys(self.shapes, self.steps) | {"context": self.origins, "shared": self.origins}
        uses |= dict.fromkeys(("step", "output"), self.origins * (self.sampled or self.horizon if self.mixer else 1))
        return sum(uses[name] * (inputs + 16) * outputs for name, (inputs, outputs) in self.shapes.items())

    @property
    def gathering_products(self) -> int:
        """The same for gathering a window."""
        return 100 * self.origins * self.scratch + self.steps * self.inputs

    def plan(self, width: int) -> Plan:
        return self._plan._replace(width=width)

    @cached_property
    def _plan(self) -> Plan:
        coded = {"cell": CELLS[self.cell], "loss": LOSSES[self.loss], "truncation": self.truncation or self.steps}
        coded |= {"gathered": self.gathered or self.sampled or self.horizon, "sampled": self.sampled or self.horizon}
        sizes = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return Plan(**sizes | coded, point=MIDDLE if self.loss == "quantile" else 0, width=1)

    def views(self, weights: np.ndarray) -> dict[str, np.ndarray]:
        """Each layer as a writable (inputs + 1, outputs) matrix whose last row is the bias."""
        return {
            name: weights[start : start + (inputs + 1) * stride].reshape(-1, stride)[:, :outputs]
            for name, (start, inputs, outputs, stride) in zip(self.shapes, self.layout, strict=True)
        }

    def initial_weights(self, rng: np.random.Generator) -> np.ndarray:
        """Orthogonal recurrence, open forget gates, and an output layer of zeros: training starts at the baseline."""
        weights, hidden = aligned(self.size), self.hidden
        for name, matrix in self.views(weights).items():
            inputs, outputs = self.shapes[name]
            if name.startswith("state"):
                blocks = np.linalg.qr(rng.standard_normal((outputs // hidden, hidden, hidden)))[0]
                matrix[:-1] = np.hstack(list(blocks)) * (0.7 if self.cell == "relu" else 1.0)
                matrix[-1, hidden : 2 * hidden] = 1  # the LSTM's forget gate, the GRU's update gate
            elif name != "output":
                matrix[:-1] = rng.uniform(-1, 1, (inputs, outputs)) * np.sqrt(3 / max(inputs, 8))
        return weights
