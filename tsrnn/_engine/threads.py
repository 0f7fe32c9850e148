"""How many threads to use, and running tasks on them."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from joblib import cpu_count


@cache
def _cores() -> int:
    return int(cpu_count())


def thread_count(n_jobs: int | None) -> int:
    """Follow scikit-learn for negative numbers. None means every core, or this worker's share of them."""
    if n_jobs is None:
        share = os.environ.get("NUMBA_NUM_THREADS") or os.environ.get("OMP_NUM_THREADS", "")
        return max(1, min(int(share), _cores())) if share.isdecimal() else _cores()
    return max(1, _cores() + 1 + n_jobs) if n_jobs < 0 else n_jobs


def run_together[T](tasks: Sequence[Callable[[], T]]) -> list[T]:
    """Run each task on a thread of its own. No thread outlives the call, so forking stays safe."""
    if len(tasks) == 1:
        return [tasks[0]()]
    with ThreadPoolExecutor(len(tasks) - 1) as pool:
        others = [pool.submit(task) for task in tasks[1:]]
        return [tasks[0](), *(other.result() for other in others)]
