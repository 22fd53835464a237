"""The objects that the user knows: their moments along each path, and their image."""

import numpy as np

from muonsight.geometry import packed
from muonsight.physics.constants import MM_PER_M
from muonsight.physics.materials import material
from muonsight.physics.moments import carried, even_moments
from muonsight.physics.typical_matter import light_matter_strength, strength, strength_table
from muonsight.runtime.compiled import kernel
from muonsight.runtime.table_files import Columns
from muonsight.scene.model import Scene
from muonsight.tracking.curves import LANES, to_blocks
from muonsight.tracking.matter import BOTTOM, DENSITY, LOSS, TOP, Matter, matter_of, trace

_PIECES = 3  # straight pieces that stand for a curved path
_SAMPLES = 8  # along each level edge of a voxel


def known_matter(scene: Scene) -> Matter:
    heights = np.array([z for solid in scene.known_objects for z in solid.bounds[:, 2]] or [0.0])
    bottom, top = np.clip([heights.min(), heights.max()], *scene.gap[::-1])
    return matter_of(scene, scene.known_objects, np.linspace(top, bottom, _PIECES + 1))


@kernel
def _sum_moments(
    matter: Matter,
    blocks: np.ndarray,
    scratch: tuple[np.ndarray, np.ndarray],
    table: np.ndarray,
    out: np.ndarray,
) -> None:
    for muon in range(out.shape[1]):
        for segment in scratch[1][: trace(matter, blocks[muon // LANES], muon % LANES, *scratch)]:
            density, depth = segment[DENSITY], segment[TOP] - segment[BOTTOM]
            for power, moment in enumerate(even_moments(density, segment[TOP], segment[BOTTOM])):
                out[power, muon] += moment
            out[3, muon] += segment[LOSS] * depth
            out[4, muon] += density * np.sqrt(density * MM_PER_M) * depth
        own = np.sqrt(strength(table, out[0, muon], out[4, muon] / (out[0, muon] + 1e-12)))
        for row in (0, 1, 2, 4):
            out[row, muon] *= own


def fixed_moments(curves: Columns, matter: Matter, rig: np.ndarray) -> np.ndarray:
    """The projector's sums for the known objects and the empty rig: (sum, muon).

    Each part carries Highland's bracket for its own thickness, once; the likelihood supplies the
    other from the whole path. Thin plates far from a thick object make most of a muon's offset, and
    on Geant4 hits they act with that mean of the two logarithms.
    """
    out = np.zeros((5, len(curves["x"])), np.float32)
    top, bottom = matter.cuts[[0, -1]]
    if top > bottom:
        bent_there = {"middle": out[0] + (top + bottom) / 2, "width": out[0] + (top - bottom)}
        _sum_moments(
            matter, to_blocks(curves | bent_there), matter.scratch(), strength_table(), out
        )
        # Slowing moves the centre of scattering down, by ln(pβ in/pβ out)/√3 of its spread.
        zeroth, first, second = out[:3]
        spread = np.sqrt(np.maximum(zeroth * second - first**2, 0)) / np.maximum(zeroth, 1e-12)
        sunk = np.log1p(out[3] * curves["slowness"]).clip(max=1.5) / 3**0.5 * spread
        out[1:3] = carried(out[:3], -sunk)[1:]
    out[:3] += (rig * light_matter_strength(rig[0]) ** 0.5).astype(np.float32)[:, None]
    return out


def known_image(scene: Scene) -> np.ndarray:
    """The mean 1/X0, in 1/m, of the known objects and the air in each voxel."""
    solids = scene.known_objects
    densities = np.array([1 / solid.matter.radiation_length for solid in solids])
    air = 1 / material("air").radiation_length
    return MM_PER_M * (air + packed.voxel_means(solids, densities, scene.region, _SAMPLES))
