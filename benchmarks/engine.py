"""Time a training step beside PyTorch and JAX, each at its best thread count, and a whole fit beside a PyTorch loop.

    pip install torch jax
    MALLOC_MMAP_MAX_=0 MALLOC_TRIM_THRESHOLD_=4000000000 python benchmarks/engine.py [steps] [variants] [fit]

The malloc settings spare PyTorch its page faults. JAX has no thread setting, so it is also timed in a process held
to one core. A step is forward, backward, clipping and Adam; tsrnn's also gathers its batch.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from statistics import geometric_mean, median

import numpy as np

from tsrnn import RNNForecaster
from tsrnn._engine.architecture import Architecture
from tsrnn._engine.kernels.sources import WINDOW_INDEX, Sequences
from tsrnn._engine.learner import Learner, OptimizerSettings
from tsrnn._engine.threads import thread_count

SHAPES = [(32, 24, 16), (32, 48, 32), (128, 48, 64), (256, 96, 128), (256, 96, 256)]  # batch, steps, hidden
CELLS, INPUTS, CORES = ("lstm", "gru", "rnn"), 8, thread_count(None)


def seconds(call: Callable[[], object], budget: float = 0.5) -> float:
    time.sleep(0.2)  # the previous library's threads stop spinning
    call()
    times, end = [], time.perf_counter() + budget
    while time.perf_counter() < end or len(times) < 5:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return median(times)


def batch_of(batch: int, steps: int, inputs: int = INPUTS, outputs: int = 1) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    return rng.standard_normal((batch, steps, inputs), np.float32), rng.standard_normal((batch, outputs), np.float32)


def our_step(cell: str, batch: int, steps: int, hidden: int, threads: int, **more: int) -> tuple[float, float]:
    """Seconds for one step of a run of them, as training takes them, and the GFLOP/s of its matrix products."""
    net, (x, y) = Architecture("tanh" if cell == "rnn" else cell, INPUTS, hidden, steps, **more), batch_of(batch, steps)
    source = Sequences(x.reshape(-1, INPUTS), np.zeros((batch * steps, 0), np.int32), y.repeat(steps, axis=0))
    layers = {name: a * b for name, (a, b) in net.shapes.items() if name != "output"}
    flops = 2 * batch * steps * sum(size * (2 if name.startswith("input_0") else 3) for name, size in layers.items())
    windows = np.zeros((max(1, int(4e9 / flops)), batch), WINDOW_INDEX)
    windows["origin"] = windows["end"] = windows["stop"] = steps * np.arange(1, batch + 1)
    windows["weight"] = 1
    learner = Learner(net, net.initial_weights(np.random.default_rng(0)), OptimizerSettings(batch))
    taken = seconds(lambda: learner.learn(source, windows, np.full(len(windows), 1e-4), threads)) / len(windows)
    return taken, flops / taken / 1e9


def jax_seconds() -> list[float]:
    from peer_steps import jax_step

    return [seconds(jax_step(cell, *batch_of(b, t), h)) for cell in CELLS for b, t, h in SHAPES]


def steps_table() -> None:
    from peer_steps import torch_step

    square = np.ones((2048, 2048), np.float32)
    peak = 2 * 2048**3 / seconds(lambda: square @ square) / 1e9
    alone = subprocess.run([sys.executable, __file__, "jax-on-one-core"], capture_output=True, text=True, check=True)
    jax_times = iter(np.minimum(jax_seconds(), np.array(alone.stdout.split(), float)))
    print(
        f"numpy.matmul: {peak:.0f} GFLOP/s\ncell batch steps hidden | ms: tsrnn PyTorch JAX | ratio, of matmul, threads"
    )
    for cell in CELLS:
        ratios = []
        for b, t, h in SHAPES:
            one, every = our_step(cell, b, t, h, 1), our_step(cell, b, t, h, CORES)
            (ours, rate), xla = min(one, every), next(jax_times)
            pytorch = min(seconds(torch_step(cell, *batch_of(b, t), h, threads)) for threads in {1, CORES})
            ratios.append(min(pytorch, xla) / ours)
            gains = f"{ratios[-1]:5.1f}x {rate / peak:4.0%} {one[0] / every[0]:.2f}x"
            times = " ".join(f"{1e3 * each:8.3f}" for each in (ours, pytorch, xla))
            print(
                f"{cell:4} {b:3} {t:2} {h:3} | {times} | {gains}",
                flush=True,
            )
        print(f"{cell}: geometric mean {geometric_mean(ratios):.1f}x")


def variants_table() -> None:
    print("GFLOP/s: plain, bidirectional, two layers")
    for cell in CELLS:
        for shape in SHAPES:
            rates = [our_step(cell, *shape, CORES, **more)[1] for more in ({}, {"directions": 2}, {"layers": 2})]
            print(cell, shape, *(f"{rate:.0f}" for rate in rates), flush=True)


def fit_table() -> None:
    from peer_steps import torch_step

    y = np.sin(np.arange(2_000) / 5) + np.random.default_rng(0).standard_normal(2_000)
    shape = {"horizon": 12, "head": "linear", "hidden_size": 32, "lookback": 48, "patch_size": 1, "baseline": None}
    for cell in CELLS:
        model = RNNForecaster(cell=cell, n_models=1, batch_size=32, max_steps=2000, early_stopping=False, **shape)
        ours = seconds(lambda model=model: model.fit(y))
        bare = 2000 * min(seconds(torch_step(cell, *batch_of(32, 48, 1, 12), 32, n, clip=False)) for n in {1, CORES})
        print(f"{cell}: fit {ours:.2f} s, 2,000 bare PyTorch steps {bare:.2f} s, {bare / ours:.1f}x")


if __name__ == "__main__":
    if sys.argv[1:] == ["jax-on-one-core"]:
        if hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        print(*jax_seconds())
    else:
        tables = {"steps": steps_table, "variants": variants_table, "fit": fit_table}
        for name in sys.argv[1:] or tables:
            tables[name]()
