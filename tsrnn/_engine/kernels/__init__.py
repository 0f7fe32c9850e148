"""Compiled arithmetic: arrays in, arrays out. With `_features`, the only importer of Numba.

A *tile* is the group of sequences that goes through a pass together, one in each SIMD lane. Every activation is
stored as [feature, width], where `width` (1 or 2) counts the vectors across the tile. So no size needs padding,
and each cell reads like its scalar equations.

Axes: T time, F features, H hidden, D directions, K horizon, Q outputs, W width. `d_x` is the loss gradient for `x`.
"""
