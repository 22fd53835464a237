"""What a muon meets in matter: scattering power and energy loss, each per mm.

*Power* is 1/X0 times a factor near 1 that rises with Z, so that it adds up along a mixed path.
Where only 1/X0 is known, both follow from it as for common solids. `root` is √(1/X0) in √(1/m).
"""

from functools import cache

import numpy as np
from numpy import float32 as f32

from muonsight.physics.constants import MM_PER_M
from muonsight.physics.energy_loss import FAST_MUON, stopping_power
from muonsight.physics.materials import Material, material
from muonsight.physics.moments import Value
from muonsight.runtime.compiled import formula

LADDER = ("polyethylene", "water", "Al", "Ti", "Fe", "Cu", "Ag", "Pb", "U")
_HEAVINESS, _HEAVIEST = f32(0.016), f32(13.3)  # per √(1/m), up to lead


@formula
def power(root: Value) -> tuple[Value, Value]:
    """In 1/mm, and its derivative in root²."""
    extra = _HEAVINESS * np.minimum(root, _HEAVIEST)
    slope = f32(1) + extra + (root < _HEAVIEST) * extra * f32(0.5)
    return root * root * (f32(1) + extra) / f32(MM_PER_M), slope / f32(MM_PER_M)


@formula
def loss_rate(root: Value) -> tuple[Value, Value]:
    """MeV/mm that a fast muon loses, and its derivative in root².

    A line through water, Al, Fe and Cu, a plateau for Ag and Pb, and one for W and U: good to 8%
    for those. Anything thinner than water is porous, and loses in proportion to its density.
    """
    porous = np.minimum(root, f32(1.6))
    light = np.minimum(root - porous, f32(7.6))
    heavy = np.minimum(np.maximum(root - f32(14.8), f32(0)), f32(1.5))
    rising = f32(0.19) * ((light > 0) & (light < f32(7.6)))
    rising += f32(0.73) * ((heavy > 0) & (heavy < f32(1.5)))
    slope = f32(0.08) * (root <= porous) + rising / (root + root + f32(1e-6))
    return f32(0.08) * porous * porous + f32(0.19) * light + f32(0.73) * heavy, slope


@cache
def power_and_loss(matter: Material) -> tuple[float, float]:
    """Of a material that is known, whatever its density."""
    ladder = [material(name) for name in LADDER]
    factors = [power(root_of(each))[0] * each.radiation_length for each in ladder]
    # The radiation length in g/cm² falls with Z, and does not depend on the density.
    per_gram = [1 / (each.radiation_length * each.density) for each in (matter, *ladder)]
    factor = np.interp(per_gram[0], per_gram[1:], factors)
    loss = stopping_power(matter, np.array(FAST_MUON))
    return float(factor / matter.radiation_length), float(loss)


def root_of(matter: Material) -> float:
    return (MM_PER_M / matter.radiation_length) ** 0.5
