"""A muon scatters more as it slows, so the lower matter on its path counts for more.

The scale mixture has the mean effect, for energy that is lost in step with scattering. Here is the
rest, to first order. Matter counts as the two sheets that share its first four moments, and the
lower sheet gains on the upper. With the skewness γ, their shares a and b have 4ab = 4/(4 + γ²).
"""

import math

import numpy as np
from numpy import float32 as f32

from muonsight.physics.constants import HIGHLAND_LOG
from muonsight.physics.moments import Shape, Value
from muonsight.runtime.compiled import formula, inline
from muonsight.runtime.fastmath import exp, log2

_THINNING = f32(4 * HIGHLAND_LOG)  # the power of 2√ab: a variance has the bracket twice
_LEANING = f32(HIGHLAND_LOG)


@formula
def sinking(log_ratio: Value) -> tuple[Value, Value]:
    """How far the centre of even matter sinks, in standard deviations of t, for ln(pβ in / pβ out).

    It is Padé's form of the exact result, which begins as L/6 × the logarithm. Its slope follows.
    """
    damping = f32(1) / (f32(1) + log_ratio * log_ratio * f32(1 / 30))
    first = damping * f32(1 / math.sqrt(3))
    return first * log_ratio, first * (damping + damping - f32(1))


@inline
def _sheets(
    shape: Shape, third: Value, loss_centre: Value
) -> tuple[Value, Value, Value, Value, Value]:
    """The spread; γ; 2√ab; the lower share less the upper; and how far the loss lies above."""
    amount, centre, variance = shape
    spread = np.sqrt(variance)
    gamma = (third / amount - centre * (f32(3) * variance + centre * centre)) / (variance * spread)
    half_even = f32(1) / np.sqrt(f32(4) + gamma * gamma)
    return spread, gamma, half_even + half_even, gamma * half_even, (loss_centre - centre) / spread


@inline
def _narrowing(sink: Value, even: Value, skew: Value) -> Value:
    """Of the variance. The second-order term is that of even matter, which has no first.

    Where one sheet is much the thinner, it makes most of the variance, and does so with Highland's
    logarithm for its own thickness. That is a share ab of the whole.
    """
    own_logarithm = _THINNING * log2(even) * f32(math.log(2))
    return exp(own_logarithm - sink * (skew + skew + f32(0.5) * sink * even * even))


@inline
def _half_log_odds(even: Value, skew: Value) -> Value:
    """½ ln(a/b). Each sheet has its own logarithm, which moves the centre towards the thicker."""
    return f32(math.copysign(math.log(2), skew)) * log2((f32(1) + abs(skew)) / even)


@inline
def slowed(shape: Shape, third: Value, loss_centre: Value, sink: Value) -> Shape:
    """The scattering's shape, from the matter's, its ∫λt³ and the mean t of its energy loss."""
    spread, _, even, skew, lead = _sheets(shape, third, loss_centre)
    gain, narrowing = exp(sink * even * lead), _narrowing(sink, even, skew)
    down = sink + _LEANING * _half_log_odds(even, skew)
    return shape[0] * gain, shape[1] - down * even * spread, shape[2] * narrowing


@inline
def slowed_back(
    shape: Shape, third: Value, loss_centre: Value, sink: Value, slopes: Shape
) -> tuple[Shape, Value, Value, Value]:
    """Slopes in what `slowed` gives, as slopes in its four arguments."""
    amount, centre, variance = shape
    spread, gamma, even, skew, lead = _sheets(shape, third, loss_centre)
    by_amount = slopes[0] * exp(sink * even * lead)
    by_variance = slopes[2] * _narrowing(sink, even, skew)
    by_gain, by_narrowing = by_amount * amount, f32(-2) * by_variance * variance
    by_shift = (
        by_gain * lead - slopes[1] * spread + by_narrowing * sink * even * f32(0.5)
    )  # the slope in sink × even
    by_gamma = sink * even * f32(0.5) * even * (by_narrowing * even - by_shift * skew)
    by_gamma += by_narrowing * _THINNING * skew * even * f32(0.25)
    odds = _half_log_odds(even, skew)
    by_gamma -= slopes[1] * _LEANING * spread * even * even * f32(0.5) * (f32(1) - skew * odds)
    by_loss_centre, by_third = by_gain * sink * even / spread, by_gamma / (variance * spread)
    by_spread = (
        -slopes[1] * (sink + _LEANING * odds) * even
        - by_loss_centre * lead
        - f32(3) * by_gamma * gamma / spread
    )
    by_shape = (
        by_amount - by_third * third / (amount * amount),
        slopes[1] - by_loss_centre - f32(3) * by_third * (variance + centre * centre),
        by_variance + by_spread / (spread + spread) - f32(3) * by_third * centre,
    )
    return by_shape, by_third / amount, by_loss_centre, by_shift * even + by_narrowing * skew


@formula
def symmetric_third(shape: Shape) -> Value:
    """∫λt³ of matter that has no skew."""
    return shape[0] * shape[1] * (3 * shape[2] + shape[1] * shape[1])
