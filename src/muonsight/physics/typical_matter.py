"""What can be said of matter when only its radiation length is known."""

from functools import cache

import numpy as np
from numpy import float32 as f32

from muonsight.physics.constants import HIGHLAND_KICK, MM_PER_M
from muonsight.physics.materials import material
from muonsight.physics.scattering import core_variance
from muonsight.runtime.compiled import inline
from muonsight.runtime.fastmath import table_cell, table_centres

# Core and tails, both drawn as Gaussians, together exceed Geant4's scattering in heavy matter.
# These are values of √(1/X0) in √(1/m), and the factors that make up for it there.
_TAIL_OVERLAP = (3.0, 7.5, 17.0), (1.0, 0.975, 0.95)
_LADDER = ("polyethylene", "water", "Al", "Ti", "Fe", "Cu", "Ag", "Pb", "W", "U")
_THICKNESSES, _ROOTS = (-14, 16, 400), (0, 8, 36)  # as `table_cell` takes them


@inline
def loss_rate(root: f32) -> f32:
    """MeV/mm that a fast muon loses in matter whose 1/X0, in 1/m, is `root` squared.

    A line through water, Al, Fe and Cu, a plateau for Ag and Pb, and one for W and U: good to 8%
    for those. A slope on the plateaus would feed a fit's error in density back into its spectrum.
    Anything thinner than water is porous, and loses in proportion to its density.
    """
    light = max(f32(0.19) * root - f32(0.1), f32(0.08) * root * min(root, f32(1.7)))
    return min(light, f32(1.65) + min(max(f32(0.75) * (root - f32(14.8)), f32(0)), f32(1.1)))


@inline
def heaviness(root: f32) -> f32:
    """Scattering per radiation length, relative to the lightest matter. It rises with Z."""
    return f32(1) + f32(0.0125) * root


@cache
def strength_table() -> np.ndarray:
    """The square of Highland's bracket, by thickness and by √(1/X0), which stands in for Z."""
    thicknesses, matters = table_centres(*_THICKNESSES), [material(name) for name in _LADDER]
    roots = [(MM_PER_M / matter.radiation_length) ** 0.5 for matter in matters]
    variances = [
        core_variance(matter, thicknesses * matter.radiation_length) / thicknesses
        for matter in matters
    ]
    table = [np.interp(table_centres(*_ROOTS), roots, row) for row in np.transpose(variances)]
    overlap = np.interp(table_centres(*_ROOTS), *_TAIL_OVERLAP)
    return np.array(table * overlap / HIGHLAND_KICK**2, f32)


@inline
def strength(table: np.ndarray, thickness: float, root: float) -> f32:
    """For so many radiation lengths whose √(1/X0), averaged over them, is `root` in √(1/m)."""
    return table[table_cell(thickness, *_THICKNESSES), table_cell(root, *_ROOTS)]


def light_matter_strength(thickness: float) -> float:
    """`strength` for so many radiation lengths of air, gas or plastic."""
    air = material("air")
    variance = float(core_variance(air, np.array(thickness * air.radiation_length)))
    return variance / thickness / HIGHLAND_KICK**2
