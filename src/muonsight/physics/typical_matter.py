"""What can be said of matter when only its radiation length is known."""

from functools import cache

import numpy as np

from muonsight.compiled import inline
from muonsight.fastmath import table_cell, table_centres
from muonsight.physics.constants import MM_PER_M
from muonsight.physics.materials import material
from muonsight.physics.scattering import core_variance

_LADDER = ("U", "W", "Sn", "Cu", "Fe", "Ti", "Al", "water", "polyethylene")
_THICKNESSES, _LOSS_RATIOS = (-14, 16, 400), (2, 8, 40)  # as `table_cell` takes them


@inline
def loss_rate(root: np.float32) -> np.float32:
    """MeV/mm that a fast muon loses in matter whose 1/X0, in 1/m, is `root` squared.

    Solids from water to uranium follow the root to about 20%. Anything thinner is porous.
    """
    return np.float32(0.165) * root * min(root * np.float32(0.6), np.float32(1))


@cache
def variance_table() -> np.ndarray:
    """The core's variance per radiation length, by thickness and by MeV lost per radiation length.

    The loss per radiation length stands in for the atomic number, on which the variance depends.
    """
    thicknesses, matters = table_centres(*_THICKNESSES), [material(name) for name in _LADDER]
    lengths = np.array([matter.radiation_length for matter in matters])
    ratios = lengths * loss_rate_of(MM_PER_M / lengths)
    variances = [
        core_variance(matter, thicknesses * matter.radiation_length) / thicknesses
        for matter in matters
    ]
    wanted = np.log(table_centres(*_LOSS_RATIOS))
    table = [np.interp(wanted, np.log(ratios), row) for row in np.transpose(variances)]
    return np.array(table, np.float32)


def loss_rate_of(density: np.ndarray) -> np.ndarray:
    """`loss_rate` for an array of 1/X0 in 1/m."""
    return np.vectorize(loss_rate.py_func, [float])(np.sqrt(density))  # type: ignore[attr-defined]


@inline
def variance_per_radiation_length(table: np.ndarray, thickness: float, loss: float) -> np.float32:
    """MeV² of the kick, for a path of `thickness` radiation lengths that costs `loss` MeV."""
    ratio = loss / thickness
    return table[table_cell(thickness, *_THICKNESSES), table_cell(ratio, *_LOSS_RATIOS)]
