"""Shortens a first run. Numba compiles on one core, so a second process compiles the network into the cache."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Lock

from tsrnn._engine.kernels.compiling import is_cold
from tsrnn._engine.kernels.passes import work

LONGEST_WAIT = 30  # seconds, after this process has done its own part
_SCRIPT = "import sys; sys.path[:] = sys.argv[1:]; import tsrnn._engine.learner as learner; learner.compile_network()"
_FIRST_CALL = Lock()  # is taken once, and never released


@contextmanager
def compiling_in_parallel(threads: int) -> Iterator[None]:
    """Around a gathering, the first of which is compiled here. So is the network later, if the other process fails."""
    if not (_FIRST_CALL.acquire(blocking=False) and threads > 1 and (helper := _start())):
        yield
        return
    with helper:
        try:
            yield
            with suppress(subprocess.TimeoutExpired):
                helper.wait(LONGEST_WAIT)
        finally:
            helper.kill()


def _start() -> subprocess.Popen[bytes] | None:
    is_python = Path(sys.executable or "").name.startswith("python")  # and not a program that embeds it
    if is_python and work.stats.cache_path and is_cold(work):
        command, quiet = [sys.executable, "-c", _SCRIPT, *map(str, sys.path)], subprocess.DEVNULL
        with suppress(OSError):
            return subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet)
    return None
