"""The objects that the user knows: their moments along each path, and their image."""

import numpy as np

from muonsight.compiled import kernel
from muonsight.physics.constants import MM_PER_M
from muonsight.physics.materials import material
from muonsight.scene import geometry
from muonsight.scene.model import Scene
from muonsight.table_files import Columns
from muonsight.tracking.curves import LANES, to_blocks
from muonsight.tracking.matter import (
    BOTTOM,
    DENSITY,
    LOSS,
    TOP,
    Matter,
    matter_of,
    moments_between,
    trace,
)

_PIECES = 3  # straight pieces that stand for a curved path
_SAMPLES = 8  # along each level edge of a voxel


def known_matter(scene: Scene) -> Matter:
    heights = np.array([z for solid in scene.known_objects for z in solid.bounds[:, 2]] or [0.0])
    bottom, top = np.clip([heights.min(), heights.max()], *scene.gap[::-1])
    return matter_of(scene, scene.known_objects, np.linspace(top, bottom, _PIECES + 1))


@kernel
def _sum_moments(
    matter: Matter, blocks: np.ndarray, scratch: tuple[np.ndarray, np.ndarray], out: np.ndarray
) -> None:
    for muon in range(out.shape[1]):
        for segment in scratch[1][: trace(matter, blocks[muon // LANES], muon % LANES, *scratch)]:
            for power, moment in enumerate(
                moments_between(segment[DENSITY], segment[TOP], segment[BOTTOM])
            ):
                out[power, muon] += moment
            out[3, muon] += segment[LOSS] * (segment[TOP] - segment[BOTTOM])


def known_moments(curves: Columns, matter: Matter) -> np.ndarray:
    """The projector's four sums for the known objects between the inner planes: (4, muon)."""
    out = np.zeros((4, len(curves["x"])), np.float32)
    top, bottom = matter.cuts[[0, -1]]
    if top > bottom:
        bent_there = {"middle": out[0] + (top + bottom) / 2, "width": out[0] + (top - bottom)}
        _sum_moments(matter, to_blocks(curves | bent_there), matter.scratch(), out)
    return out


def known_image(scene: Scene) -> np.ndarray:
    """The mean 1/X0, in 1/m, of the known objects and the air in each voxel."""
    solids = scene.known_objects
    densities = np.array([1 / solid.matter.radiation_length for solid in solids])
    air = 1 / material("air").radiation_length
    return MM_PER_M * (air + geometry.voxel_means(solids, densities, scene.region, _SAMPLES))
