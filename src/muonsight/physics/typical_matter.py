"""What can be said of matter when only its radiation length is known."""

from functools import cache

import numpy as np
from numpy import float32 as f32

from muonsight.compiled import inline
from muonsight.fastmath import table_cell, table_centres
from muonsight.physics.constants import MM_PER_M
from muonsight.physics.materials import material
from muonsight.physics.scattering import core_variance

HIGHLAND_KICK = 13.6  # MeV: the core's variance is this squared × radiation lengths × `strength`
_TAIL_OVERLAP = 0.975  # core and tails, both drawn as Gaussians, together exceed Geant4 by this
_LADDER = ("W", "Sn", "Cu", "Fe", "Ti", "Al", "water", "polyethylene")
_THICKNESSES, _LOSS_RATIOS = (-14, 16, 400), (2, 8, 40)  # as `table_cell` takes them


@inline
def loss_rate(root: f32) -> f32:
    """MeV/mm that a fast muon loses in matter whose 1/X0, in 1/m, is `root` squared.

    Straight lines through water, Al, Fe and Cu, then Ag and Pb, then W and U: good to 8% for those.
    Anything thinner than water is porous, and loses in proportion to its density.
    """
    light = max(f32(0.19) * root - f32(0.1), f32(0.08) * root * min(root, f32(1.7)))
    return min(light, max(f32(1.63), min(f32(0.32) * root - f32(2.6), f32(0.16) * root)))


@cache
def strength_table() -> np.ndarray:
    """The square of Highland's bracket, by thickness and by MeV lost per radiation length.

    The loss per radiation length stands in for the atomic number, on which the variance depends.
    """
    thicknesses, matters = table_centres(*_THICKNESSES), [material(name) for name in _LADDER]
    lengths = [matter.radiation_length for matter in matters]
    ratios = [length * loss_rate.py_func((MM_PER_M / length) ** 0.5) for length in lengths]  # type: ignore[attr-defined]
    variances = [
        core_variance(matter, thicknesses * matter.radiation_length) / thicknesses
        for matter in matters
    ]
    wanted = np.log(table_centres(*_LOSS_RATIOS))
    table = [np.interp(wanted, np.log(ratios), row) for row in np.transpose(variances)]
    return np.array(table, f32) * _TAIL_OVERLAP / HIGHLAND_KICK**2


@inline
def strength(table: np.ndarray, thickness: float, loss: float) -> f32:
    """The bracket's square for a path of `thickness` radiation lengths that costs `loss` MeV."""
    ratio = loss / (thickness + 1e-12)
    return table[table_cell(thickness, *_THICKNESSES), table_cell(ratio, *_LOSS_RATIOS)]


def light_matter_strength(thickness: float) -> float:
    """`strength` for so many radiation lengths of air, gas or plastic."""
    air = material("air")
    return (
        float(core_variance(air, np.array(thickness * air.radiation_length)))
        / thickness
        / HIGHLAND_KICK**2
    )
