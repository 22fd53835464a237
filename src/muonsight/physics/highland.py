"""Highland's estimate of a path's scattering.

It is the yardstick against which a likelihood model learns its weights, so stored models depend on
it. Imaging learns nothing, and needs the closer figures of `strength`.
"""

import math

import numpy as np

from muonsight.physics.constants import HIGHLAND_KICK, HIGHLAND_LOG
from muonsight.physics.kinematics import p_beta
from muonsight.physics.moments import moments_of, shape_of
from muonsight.physics.slowing import sinking, slowed, symmetric_third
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
    its harmonic mean if the energy `loss` is spread evenly. `sag` multiplies `sinking`.
    """
    before, after = p_beta(kinetic), p_beta(max(kinetic - loss, _LEAST_KEPT * kinetic))
    scale = (HIGHLAND_KICK * (1 + HIGHLAND_LOG * _ln(moments[0]))) ** 2 / (before * after)
    shape, sink = shape_of(moments), sag * sinking(_ln(before / after))[0]
    angle, shared, offset = moments_of(slowed(shape, symmetric_third(shape), shape[1], sink))
    return scale * angle, scale * shared, scale * offset
