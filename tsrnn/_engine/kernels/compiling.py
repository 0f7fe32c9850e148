"""Compiler flags and the cache, in one place."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache
from numba.core.compiler import Compiler

from tsrnn._engine.kernels.linking import FLAGS, EntryCompiler, declare
from tsrnn._engine.kernels.vectors import LANES


def _digest_of_sources() -> str:
    folders = Path(__file__).parent, Path(__file__).parents[2] / "_features"
    sources = (path.read_bytes() for folder in folders for path in sorted(folder.glob("*.py")))
    return hashlib.sha256(b"".join(sources)).hexdigest()[:12]


_VERSION = f"{_digest_of_sources()}x{LANES}"


def inner[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that only other kernels call."""
    declare(function, lambda *kinds: function, is_inlined=False)
    return function


def inline[F: Callable[..., Any]](function: F) -> F:
    declare(function, lambda *kinds: function, is_inlined=True)
    return function


class _RepairingCache(FunctionCache):
    """Numba's cache, in which a damaged file, as a crash or a full disk leaves it, is compiled and written again."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # unpickling raises every kind of error
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError, EOFError, UnpicklingError):  # the kernel runs all the same
            super().save_overload(sig, data)


def entry(function: Callable[..., Any], compiler: type = EntryCompiler) -> Any:
    """Compile a function that Python calls, without the GIL, and keep it on disk."""
    # Numba names its cache files after the function and watches only the function's own file. With every
    # kernel source in the name, a changed callee cannot leave stale code.
    function.__qualname__ += f"_{_VERSION}"
    kernel = njit(nogil=True, pipeline_class=compiler, **FLAGS)(function)
    with suppress(RuntimeError):  # no folder is writable
        kernel._cache = _RepairingCache(function)
    return kernel


def plain_entry(function: Callable[..., Any]) -> Any:
    """An entry that calls no kernel, and leaves it to LLVM to vectorise its loops."""
    return entry(function, Compiler)


def is_cold(kernel: Any) -> bool:
    """Whether the first call will have to compile."""
    folder = kernel.stats.cache_path
    return not kernel.signatures and not (folder and any(Path(folder).glob(f"*{kernel.py_func.__qualname__}*")))
