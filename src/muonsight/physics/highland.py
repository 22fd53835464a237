"""Highland's estimate of a path's scattering.

It is the yardstick against which a likelihood model learns its weights, so stored models depend on
it. Imaging learns nothing, and needs the closer figures of `typical_matter`.
"""

import math

import numpy as np

from muonsight.physics.constants import HIGHLAND_KICK
from muonsight.physics.kinematics import p_beta
from muonsight.physics.moments import carried
from muonsight.runtime.compiled import inline
from muonsight.runtime.fastmath import log2

_LEAST_KEPT = 0.1  # share of its energy that a muon which was seen to leave is taken to keep


@inline
def _ln(value: float) -> float:
    return np.float64(log2(np.float32(value))) * math.log(2)


@inline
def path_covariance(
    moments: tuple[float, float, float], kinetic: float, loss: float, sag: float
) -> tuple[float, float, float]:
    """The covariance of (angle, offset) from ∫λ, ∫λt and ∫λt², with t measured upwards.

    It is PDG eq. 34.16 with (pβ)² replaced by the product of pβ on the way in and out, which is
    its harmonic mean if the energy `loss` is spread evenly. A slowing muon also scatters more
    lower down: to first order the centroid sinks by ln(pβ in / pβ out) × L/6, here times `sag`.
    """
    lengths, first, second = moments
    before, after = p_beta(kinetic), p_beta(max(kinetic - loss, _LEAST_KEPT * kinetic))
    scale = (HIGHLAND_KICK * (1 + 0.038 * _ln(lengths))) ** 2 / (before * after)
    length = math.sqrt(12 * max(second * lengths - first**2, 0.0)) / lengths
    sunk = min(sag * _ln(before / after) / 6, 0.4) * length
    angle, shared, offset = carried(moments, -sunk)
    return scale * angle, scale * shared, scale * offset
