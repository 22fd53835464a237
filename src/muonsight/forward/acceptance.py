"""The chance that a muon stays within the lower planes. Those that scatter most are lost."""

import math

import numpy as np
from numpy import float32 as f32

from muonsight.forward.expectation import Edges, Rig
from muonsight.runtime.compiled import inline
from muonsight.tracking.curves import Block, incoming_at

LEAST_ACCEPTANCE = 0.02  # a muon that was recorded is taken to have had this much more chance
# Φ − ½ as an odd polynomial in u over its reach: the closest that rises, and levels off there at ½.
_REACH = 3.4  # it is good to 4e-4
_ODD = np.array([1.358549, -2.616762, 4.296258, -4.697071, 2.929672, -0.770646], f32)


@inline
def _half_cdf(u: f32) -> tuple[f32, f32]:
    """Φ(u) − ½ and uΦ′(u)."""
    v = min(max(u * f32(1 / _REACH), f32(-1)), f32(1))
    value = slope = f32(0)
    for power in range(len(_ODD) - 1, -1, -1):
        value = value * (v * v) + _ODD[power]
        slope = slope * (v * v) + _ODD[power] * f32(2 * power + 1)
    return v * value, v * slope


@inline
def _between(low: f32, high: f32) -> tuple[f32, f32]:
    (above, above_slope), (below, below_slope) = _half_cdf(low), _half_cdf(high)
    return above + below, f32(-0.5) * (above_slope + below_slope)


@inline
def acceptance(margins: tuple[f32, f32, f32, f32], variance: f32) -> tuple[f32, f32]:
    """The chance and its slope in the variance, for a muon aimed so far within each edge."""
    per_mm = f32(1) / f32(math.sqrt(variance))
    in_x, slope_x = _between(margins[0] * per_mm, margins[1] * per_mm)
    in_y, slope_y = _between(margins[2] * per_mm, margins[3] * per_mm)
    return in_x * in_y, (slope_x * in_y + in_x * slope_y) * per_mm * per_mm


@inline
def _within(muons: Block, i: int, plane: Edges, gain: f32) -> tuple[f32, f32, f32, f32]:
    height, low_x, low_y, high_x, high_y = plane
    x, y = incoming_at(muons, i, height)
    return gain * (x - low_x), gain * (high_x - x), gain * (y - low_y), gain * (high_y - y)


@inline
def margins_of(muons: Block, rig: Rig, i: int) -> tuple[f32, f32, f32, f32]:
    """How far a muon may stray west, east, south and north of its aim, at the last plane.

    It strays about in proportion to its way from the volume's centre.
    """
    last = _within(muons, i, rig.last_plane, f32(1))
    first = _within(muons, i, rig.first_plane, rig.last_plane[0] / rig.first_plane[0])
    return (
        min(last[0], first[0]),
        min(last[1], first[1]),
        min(last[2], first[2]),
        min(last[3], first[3]),
    )
