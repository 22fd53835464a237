"""What can be said of matter when only its radiation length is known."""

from functools import cache

import numpy as np

from muonsight.compiled import inline
from muonsight.fastmath import table_cell, table_centres
from muonsight.physics.constants import MM_PER_M
from muonsight.physics.materials import material
from muonsight.physics.scattering import core_variance

HIGHLAND_KICK = 13.6  # MeV: the core's variance is this squared × radiation lengths × `strength`
_LADDER = ("U", "W", "Sn", "Cu", "Fe", "Ti", "Al", "water", "polyethylene")
_THICKNESSES, _LOSS_RATIOS = (-14, 16, 400), (2, 8, 40)  # as `table_cell` takes them


@inline
def loss_rate(root: np.float32) -> np.float32:
    """MeV/mm that a fast muon loses in matter whose 1/X0, in 1/m, is `root` squared.

    Solids from water to uranium follow the root to about 20%. Anything thinner is porous.
    """
    return np.float32(0.165) * root * min(root * np.float32(0.6), np.float32(1))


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
    return np.array(table, np.float32) / HIGHLAND_KICK**2


@inline
def strength(table: np.ndarray, thickness: float, loss: float) -> np.float32:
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
