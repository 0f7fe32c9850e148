"""Record small results from PyTorch for test_pytorch.py: `python tests/engine/record_pytorch.py` (needs torch)."""

from pathlib import Path

import numpy as np

CELLS = ["lstm", "gru", "tanh", "relu"]
OPTIMIZERS = {
    "sgd": {"optimizer": "sgd"},
    "momentum": {"optimizer": "sgd", "momentum": 0.9},
    "adamw": {"optimizer": "adam", "weight_decay": 0.1},
}
BATCH, STEPS, INPUTS, HIDDEN, HORIZON, RATE, CLIP = 5, 6, 3, 4, 2, 0.02, 0.3
FILE = Path(__file__).with_name("pytorch.npz")


def matrices(layer, head, part):
    """Each layer as (inputs + 1, outputs) with the bias last, from `part` of each parameter."""
    pairs = {"output": (head.weight, head.bias)}
    for depth in range(2):
        for direction, suffix in enumerate(["", "_reverse"]):
            for ours, theirs in ("input", "ih"), ("state", "hh"):
                names = (f"{kind}_{theirs}_l{depth}{suffix}" for kind in ("weight", "bias"))
                pairs[f"{ours}_{depth}_{direction}"] = [getattr(layer, name) for name in names]
    return {name: np.vstack([part(w).numpy().T, part(b).numpy()]) for name, (w, b) in pairs.items()}


def record(cell, rule):
    import torch

    torch.manual_seed(0)
    kind, more = {"lstm": (torch.nn.LSTM, {}), "gru": (torch.nn.GRU, {})}.get(
        cell, (torch.nn.RNN, {"nonlinearity": cell})
    )
    layer = kind(INPUTS, HIDDEN, 2, bidirectional=True, batch_first=True, **more).double()
    head = torch.nn.Linear(2 * HIDDEN, HORIZON).double()
    x, y, weights = (
        torch.randn(BATCH, STEPS, INPUTS).double(),
        torch.randn(BATCH, HORIZON).double(),
        [*layer.parameters(), *head.parameters()],
    )
    options = {name: value for name, value in OPTIMIZERS[rule].items() if name != "optimizer"}
    optimizer = (torch.optim.AdamW if rule == "adamw" else torch.optim.SGD)(weights, RATE, **options)
    found = {"start": matrices(layer, head, lambda p: p.detach())}
    for step in range(10):
        optimizer.zero_grad()
        last = layer(x)[1]
        outputs = head(torch.hstack(list((last[0] if cell == "lstm" else last)[-2:])))
        torch.nn.functional.mse_loss(outputs, y).backward()
        if step == 0:
            found["gradient"] = matrices(layer, head, lambda p: p.grad)
            found["batch"] = {"x": x.numpy(), "y": y.numpy(), "outputs": outputs.detach().numpy()}
        torch.nn.utils.clip_grad_norm_(weights, CLIP)
        optimizer.step()
    found[rule] = matrices(layer, head, lambda p: p.detach())
    return {
        f"{cell}/{group}/{name}": array.astype(np.float32) for group in found for name, array in found[group].items()
    }


if __name__ == "__main__":
    np.savez_compressed(FILE, **{k: v for cell in CELLS for rule in OPTIMIZERS for k, v in record(cell, rule).items()})
