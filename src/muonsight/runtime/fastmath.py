"""Single-precision logarithm and exponential that vectorise, which the C library's do not."""

import math

import numpy as np
from numpy import float32 as f32

from muonsight.runtime.compiled import inline

_MANTISSA_BITS = 23
_SQRT_HALF_BITS = 0x3F3504F3
_ONE_BITS = 0x3F800000


@inline
def log2(value: f32) -> f32:
    """Base-2 logarithm of a positive normal number, to 1e-5."""
    bits = f32(value).view(np.int32)
    exponent = np.int32(np.int32(bits - _SQRT_HALF_BITS) >> _MANTISSA_BITS)
    mantissa = np.int32(bits - (exponent << _MANTISSA_BITS)).view(f32)
    # ln m = 2 artanh((m − 1)/(m + 1)), with m within a factor √2 of one.
    u = (mantissa - f32(1)) / (mantissa + f32(1))
    return f32(exponent) + u * (f32(2.885390) + u * u * (f32(0.961797) + u * u * f32(0.589)))


@inline
def exp2(power: f32) -> f32:
    """Two to a power, to 1 part in 10,000. Powers below −100 count as −100."""
    power = max(power, f32(-100))
    whole = np.floor(power)
    u = power - whole
    fraction = f32(1) + u * (f32(0.695117) + u * (f32(0.227645) + u * f32(0.077067)))
    return fraction * np.int32((np.int32(whole) << _MANTISSA_BITS) + _ONE_BITS).view(f32)


@inline
def exp(power: f32) -> f32:
    return exp2(f32(power) * f32(1 / math.log(2)))


@inline
def table_place(
    value: f32, lowest_octave: int, per_octave: int, points: int
) -> tuple[np.uint32, f32, f32]:
    """A value's place among `table_points`, held within them.

    Gives the point before it, the share of the way to the next, and its slope in ln(value).
    """
    free = (log2(value) - f32(lowest_octave)) * f32(per_octave)
    held = min(max(free, f32(0)), f32(points - 1.001))
    whole = np.floor(held)
    slope = f32(per_octave / math.log(2)) if free == held else f32(0)
    return np.uint32(np.int32(whole)), held - whole, slope


def table_points(lowest_octave: int, per_octave: int, points: int) -> np.ndarray:
    """Values that are even in their logarithm."""
    return 2.0 ** (lowest_octave + np.arange(points) / per_octave)


@inline
def table_cell(value: float, lowest_octave: int, per_octave: int, cells: int) -> int:
    """Index a table whose cells are about even in log(value), from the float's own bits."""
    bits = np.int64(f32(value).view(np.int32)) - _ONE_BITS - (lowest_octave << _MANTISSA_BITS)
    return min(max(int((bits * per_octave) >> _MANTISSA_BITS), 0), cells - 1)


def table_centres(lowest_octave: int, per_octave: int, cells: int) -> np.ndarray:
    """The value in the middle of each cell of `table_cell`."""
    whole, fraction = np.divmod((np.arange(cells) + 0.5) / per_octave, 1)
    return 2.0 ** (lowest_octave + whole) * (1 + fraction)
