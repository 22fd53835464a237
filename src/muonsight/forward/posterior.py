"""Where a muon was at one height, given both of its tracks.

The incoming track predicts the state (x, slope) there with covariance Σ₁: its fit's error, plus the
scattering above. The outgoing track does so with Σ₂, from below. Together they give

    mean = in + Σ₁ (Σ₁ + Σ₂)⁻¹ (out − in)        covariance = Σ₁ − Σ₁ (Σ₁ + Σ₂)⁻¹ Σ₁

For even matter and perfect tracks this is MuTEA's result: the cubic of `tracking.curves`, with
variance T z³(L − z)³/(3L³).
"""

from typing import NamedTuple

import numpy as np

from muonsight.physics.moments import Matrix, Value, plus
from muonsight.runtime.compiled import formula


class State(NamedTuple):
    """Position and slope, less those of the incoming track, and their standard errors."""

    shift: Value
    turn: Value
    shift_error: Value
    turn_error: Value


@formula
def combine(above: Matrix, below: Matrix, gap: Value, kink: Value) -> State:
    """From Σ₁, Σ₂ and the outgoing track less the incoming one."""
    c, b, a = plus(above, 1.0, below)
    det = np.maximum(a * c - b * b, 1e-12 * a * c)
    u, v = (c * gap - b * kink) / det, (a * kink - b * gap) / det
    r, q, p = above
    shift_variance = p - (c * p * p - 2 * b * p * q + a * q * q) / det
    turn_variance = r - (c * q * q - 2 * b * q * r + a * r * r) / det
    errors = np.sqrt(np.maximum(shift_variance, 0)), np.sqrt(np.maximum(turn_variance, 0))
    return State(p * u + q * v, q * u + r * v, errors[0], errors[1])
