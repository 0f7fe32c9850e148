"""What the whole memory shows beyond the baseline's span: the long-run mean, rare large values, and spells of zeros."""

import numpy as np

from tsrnn._engine.kernels.compiling import inner
from tsrnn._engine.kernels.vectors import clamp, known, maximum, minimum, splat, sqrt, where
from tsrnn._features.smoothers import seen
from tsrnn._features.window import FINITE, LONG_RUN_ROWS, ZERO, ForecastSource, Scratch, read_values

# Rows of `Scratch.long_run`. The first three are in the window's scale, and the rest count rows or share them.
MEAN, TRIMMED_MEAN, SCATTER, ZEROS, IDLE, LONGEST_IDLE, AGE, SOLD = range(LONG_RUN_ROWS)


@inner
def scan_memory(source: ForecastSource, windows: np.ndarray, shift: int, s: Scratch) -> None:
    """Rows before the first sale do not count. The largest value may be a typo, so it is left out of the scatter."""
    g, x, found = source.geometry, s.memory, s.long_run
    n = 1
    for window in windows:
        n = max(n, min(window.origin + shift - window.begin, g.memory))
    read_values(source, windows, shift - n, n, shift, x)
    age = count = zeros = idle = longest = amount = squares = largest = next_largest = splat(0)
    first, highest = splat(np.nan), splat(-FINITE)
    for t in range(n):
        is_zero = where(x[t] == s.facts[ZERO], 1, 0)
        sold = seen(x[t]) - is_zero
        age += where(age + sold > (-1 if t == n - 1 else 0), 1, 0)
        x[t] = value = where(age > 0, clamp(x[t], -FINITE, FINITE), np.nan)
        first, is_zero = known(first, value), is_zero * seen(value)
        count, zeros, amount = count + seen(value), zeros + is_zero, amount + known(value, 0)
        highest = maximum(highest, value)
        longest, idle = maximum(longest, sold * idle), (1 - sold) * (idle + is_zero)
        change = known(value - where(age > g.short, x[max(t - g.short, 0)], first), 0)
        square = change * change
        squares += minimum(square, next_largest)  # what drops out of the two largest
        next_largest, largest = maximum(next_largest, minimum(square, largest)), maximum(largest, square)
    found[MEAN] = where(count > 1, clamp(amount / count, -1e6, 1e6), 0)
    found[TRIMMED_MEAN] = where(count > 1, clamp((amount - highest) / (count - 1), -1e6, 1e6), 0)
    found[SCATTER] = where(count > 1, minimum(sqrt(squares / (2 * count)), 1e6), 0)
    found[ZEROS] = (zeros - idle) / maximum(count - idle, 1)
    found[IDLE], found[LONGEST_IDLE] = idle, longest
    found[AGE], found[SOLD] = count, count - zeros
