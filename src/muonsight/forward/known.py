"""The matter that the user knows: the empty rig and the `known` objects."""

from collections.abc import Sequence

import numpy as np

from muonsight.forward.solids import Solids, solids_of
from muonsight.forward.sums import SUM_FIELDS, SUMS
from muonsight.geometry.packed import voxel_means
from muonsight.physics.constants import MM_PER_M
from muonsight.physics.materials import material
from muonsight.physics.moments import shape_of
from muonsight.physics.slowing import symmetric_third
from muonsight.physics.strength import root_strength, strength_table
from muonsight.physics.typical_matter import power_and_loss
from muonsight.runtime.compiled import kernel
from muonsight.scene.model import Scene
from muonsight.scene.solids import Solid
from muonsight.tracking.curves import LANES
from muonsight.tracking.deflection import rig_moments

BACKGROUND_FIELDS = (*SUM_FIELDS, "thickness")
_TRACE = np.float32(1e-9)  # in place of no matter at all
_SAMPLES = 8  # along each level edge of a voxel


def known_solids(scene: Scene, solids: Sequence[Solid]) -> Solids:
    matter = [power_and_loss(solid.matter) for solid in solids]
    return solids_of(solids, matter, scene.region.center, scene.gap)


def set_background(muons: np.ndarray, scene: Scene, fixed: np.ndarray | None = None) -> None:
    """Give blocks of muons the sums that no fit changes: the empty rig's, and `fixed` ones.

    Each part carries the square root of `strength` for its own thickness, and the likelihood
    supplies the other root from the whole path. Thin plates far from a thick object make most of
    a muon's offset, and on Geant4 hits they act with that mean of the two logarithms.
    """
    rig, moments = np.empty(1, SUMS), rig_moments(scene, scene.region.center[2])
    power, loss = power_and_loss(material("air"))
    values = *moments, symmetric_third(shape_of(moments)), *(moments[:2] * loss / power)
    for name, value in zip(SUM_FIELDS, values, strict=True):
        rig[name] = value
    for name in BACKGROUND_FIELDS:
        muons[name] = 0
    for part in (rig,) if fixed is None else (rig, fixed):
        _add_part(part, strength_table(), muons)


@kernel
def _add_part(part: np.ndarray, table: np.ndarray, blocks: np.ndarray) -> None:
    for block in range(len(blocks)):
        sums, muons = part[block % len(part)], blocks[block]
        for i in range(LANES):
            bracket = root_strength(table, max(sums.zeroth[i], _TRACE), max(sums.loss[i], _TRACE))[
                0
            ]
            muons.zeroth[i] += sums.zeroth[i] * bracket
            muons.first[i] += sums.first[i] * bracket
            muons.second[i] += sums.second[i] * bracket
            muons.third[i] += sums.third[i] * bracket
            muons.loss[i] += sums.loss[i]
            muons.loss_first[i] += sums.loss_first[i]
            muons.thickness[i] += sums.zeroth[i]


def known_core(scene: Scene) -> np.ndarray:
    """1/X0 in 1/m in the voxels that a known object fills, and 0 in the others."""
    solids = scene.known_objects
    densities = np.array([MM_PER_M / solid.matter.radiation_length for solid in solids])
    mean, square = (voxel_means(solids, densities**n, scene.region, _SAMPLES // 2) for n in (1, 2))
    return np.where(square < 1.01 * mean**2, mean, 0)


def known_image(scene: Scene) -> np.ndarray:
    """The mean 1/X0, in 1/m, of the known objects and the air in each voxel."""
    solids = scene.known_objects
    densities = np.array([1 / solid.matter.radiation_length for solid in solids])
    air = 1 / material("air").radiation_length
    return MM_PER_M * (air + voxel_means(solids, densities, scene.region, _SAMPLES))
