"""The chance that a muon stays within the lower planes. Those that scatter most are lost."""

import math

from numpy import float32 as f32

from muonsight.forward.expectation import Edges, Rig
from muonsight.runtime.compiled import inline
from muonsight.runtime.fastmath import exp
from muonsight.tracking.curves import Block, incoming_at

LEAST_ACCEPTANCE = 0.02  # a muon that was recorded is taken to have had this much more chance


@inline
def _normal_cdf(u: f32) -> tuple[f32, f32]:
    """Φ(u) and uΦ′(u), from Bowling's logistic form, which is good to 1e-4."""
    u = min(max(u, f32(-4.5)), f32(4.5))
    linear, cubic = f32(1.5976) * u, f32(0.070566) * u * u * u
    share = f32(1) / (f32(1) + exp(-(linear + cubic)))
    return share, share * (f32(1) - share) * (linear + f32(3) * cubic)


@inline
def _between(low: f32, high: f32) -> tuple[f32, f32]:
    (above, above_slope), (below, below_slope) = _normal_cdf(low), _normal_cdf(high)
    return above + below - f32(1), f32(-0.5) * (above_slope + below_slope)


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
