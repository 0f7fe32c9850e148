"""The progress bar, for those who ask for it."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tsrnn._engine.kernels.compiling import is_cold
from tsrnn._engine.kernels.passes import work


@contextmanager
def progress(total: int, verbose: bool) -> Iterator[Callable[[int], object]]:
    if not verbose:
        yield lambda steps: None
        return
    from tqdm import tqdm

    if is_cold(work):
        print(
            "First run: compiling the network for this processor, about 20 s. It is kept for later runs.",
            file=sys.stderr,
        )
    with tqdm(total=total, desc="Training", unit="step", leave=False) as bar:
        yield bar.update
