"""The chance that a muon stays within the last plane. Those that scatter most are lost."""

import math

from numpy import float32 as f32

from muonsight.runtime.compiled import inline
from muonsight.runtime.fastmath import exp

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
