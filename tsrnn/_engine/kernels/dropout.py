"""Dropout without a stored mask: the same key drops the same entries, forward and backward."""

from typing import NamedTuple

from tsrnn._engine.kernels.compiling import inner
from tsrnn._engine.kernels.vectors import Vectors, uniform, where


class Dropout(NamedTuple):
    rate: float
    key: int


@inner
def drop(dropout: Dropout, site: int, source: Vectors, target: Vectors, count: int) -> None:
    key, gain = dropout.key + site * 1_000_003, 1 / (1 - dropout.rate)
    for j in range(count):
        target[j] = where(uniform(key + j) < dropout.rate, 0, source[j] * gain)
