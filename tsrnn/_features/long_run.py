"""What the whole memory shows beyond the baseline's span: the long-run mean, rare large values, and spells of zeros."""

import numpy as np

from tsrnn._engine.kernels.compiling import inner
from tsrnn._engine.kernels.pointers import as_floats, fill
from tsrnn._engine.kernels.vectors import LANES
from tsrnn._features.window import LONG_RUN_ROWS, ForecastSource, Scratch

# Rows of `Scratch.long_run`. The first three are in the window's scale, and the rest count rows or share them.
MEAN, TRIMMED_MEAN, SCATTER, ZEROS, IDLE, LONGEST_IDLE, AGE, SOLD = range(LONG_RUN_ROWS)


@inner
def scan_memory(source: ForecastSource, windows: np.ndarray, shift: int, s: Scratch) -> None:
    """Rows before the first sale do not count. The largest value may be a typo, so it is left out of the scatter."""
    g = source.geometry
    fill(s.long_run, LONG_RUN_ROWS, 0.0)
    for lane in range(len(windows)):
        window, found = windows[lane], as_floats(s.long_run) + lane
        stop = min(window.origin + shift, window.stop)
        first = max(window.begin, window.origin + shift - g.memory)
        while first < stop - 1 and not abs(source.values[np.uint64(first)]) > 0:
            first += 1
        count = zeros = idle = longest = 0
        amount = squares = largest = next_largest = 0.0
        highest = -np.inf
        for row in range(first, stop):
            value = source.values[np.uint64(row)]
            if value != value:
                continue
            count += 1
            amount += value - window.centre
            highest = max(highest, value)
            zeros += value == 0
            longest = longest if value == 0 else max(longest, idle)
            idle = idle + 1 if value == 0 else 0
            change = value - source.values[np.uint64(max(row - g.short, first))]
            square = change * change if change == change else 0.0
            squares += min(square, next_largest)  # what drops out of the two largest
            next_largest, largest = max(next_largest, min(square, largest)), max(largest, square)
        gain = 1 / window.scale if window.scale > 0 and count > 1 else 0.0
        found[MEAN * LANES] = min(max(gain * amount / max(count, 1), -1e6), 1e6)
        trimmed = gain * (amount - (highest - window.centre)) / (count - 1) if count > 1 else 0.0
        found[TRIMMED_MEAN * LANES] = min(max(trimmed, -1e6), 1e6)
        found[SCATTER * LANES] = min(gain * np.sqrt(squares / max(2 * count, 1)), 1e6)
        found[ZEROS * LANES] = (zeros - idle) / max(count - idle, 1)
        found[IDLE * LANES], found[LONGEST_IDLE * LANES] = idle, longest
        found[AGE * LANES], found[SOLD * LANES] = count, count - zeros
