"""Shortens a first run. Numba compiles on one core, so a second process compiles the network into the cache."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tsrnn._engine.kernels.compiling import is_cold
from tsrnn._engine.kernels.passes import work
from tsrnn._engine.kernels.sources import gather_tiles

_SCRIPT = "import sys; sys.path[:] = sys.argv[1:]; import tsrnn._engine.learner as learner; learner.compile_network()"


@contextmanager
def compiling_aside(threads: int) -> Iterator[None]:
    """Around the first gathering, which is compiled here. So is the network later, if the helper fails."""
    is_python = Path(sys.executable or "").name.startswith("python")  # not a program that embeds it
    if gather_tiles.signatures or not (threads > 1 and is_python and work.stats.cache_path and is_cold(work)):
        yield
        return
    quiet = subprocess.DEVNULL
    command = [sys.executable, "-c", _SCRIPT, *map(str, sys.path)]
    with subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet) as helper:
        try:
            yield
            helper.wait()
        finally:
            helper.kill()
