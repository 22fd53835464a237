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
def acceptance(margin_x: f32, margin_y: f32, variance: f32) -> tuple[f32, f32]:
    """The chance and its slope in the variance, for a muon aimed so far within the nearer edges.

    The few that would reach a far edge are mostly lost to a near one too.
    """
    per_mm = f32(1) / f32(math.sqrt(variance))
    (in_x, slope_x), (in_y, slope_y) = (
        _normal_cdf(margin_x * per_mm),
        _normal_cdf(margin_y * per_mm),
    )
    return in_x * in_y, f32(-0.5) * (slope_x * in_y + in_x * slope_y) * per_mm * per_mm
