"""The matter along a muon's path: known solids, plus an image of whatever else is there."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from muonsight.geometry import packed
from muonsight.physics.constants import MM_PER_M
from muonsight.physics.energy_loss import FAST_MUON, stopping_power
from muonsight.physics.typical_matter import loss_rate
from muonsight.runtime.compiled import inline
from muonsight.scene.model import Scene
from muonsight.scene.solids import Solid
from muonsight.tracking.curves import Block, position

# Columns of a segment: its ends' heights above the origin, 1/X0 in 1/mm, and MeV lost per mm.
TOP, BOTTOM, DENSITY, LOSS = range(4)


class Matter(NamedTuple):
    origin: np.ndarray  # the volume's centre
    cuts: np.ndarray  # falling heights above the origin, between which a path counts as straight
    solids: np.ndarray
    properties: np.ndarray  # each solid's DENSITY and LOSS
    roots: np.ndarray  # the image: √(1/X0) in √(1/m), indexed (x, y, z)
    corner: np.ndarray  # of the image, from the origin
    voxel: float

    def scratch(self) -> tuple[np.ndarray, np.ndarray]:
        """Room for `trace`: a list of solids, and a muon's segments."""
        segments = (len(self.cuts) - 1) * (2 * len(self.solids) + 1)
        return np.empty(len(self.solids), np.int64), np.empty((segments, 4))


def matter_of(
    scene: Scene, solids: Sequence[Solid], cuts: np.ndarray, density: np.ndarray | None = None
) -> Matter:
    """`cuts` are heights in the scene, and `density` is 1/X0 in 1/m on the scene's volume."""
    volume, origin = scene.region, np.array(scene.region.center)
    properties = [
        (1 / solid.matter.radiation_length, stopping_power(solid.matter, np.array(FAST_MUON)))
        for solid in solids
    ]
    image = np.zeros((0, 0, 0)) if density is None else density
    return Matter(
        origin,
        np.unique(np.clip(cuts, *scene.gap[::-1]))[::-1] - origin[2],
        packed.pack(solids),
        np.array(properties).reshape(-1, 2),
        np.ascontiguousarray(np.sqrt(image), np.float32),
        volume.bounds[0] - origin,
        volume.voxel,
    )


@inline
def _image_at(matter: Matter, x: float, y: float, z: float) -> np.float32:
    u = (x - matter.corner[0]) / matter.voxel
    v = (y - matter.corner[1]) / matter.voxel
    w = (z - matter.corner[2]) / matter.voxel
    columns, rows, layers = matter.roots.shape
    if 0 <= u < columns and 0 <= v < rows and 0 <= w < layers:
        return matter.roots[int(u), int(v), int(w)]
    return np.float32(0)


@inline
def trace(matter: Matter, curves: Block, i: int, near: np.ndarray, segments: np.ndarray) -> int:
    """Fill `segments` with one muon's stretches of even matter, from the top down; count them."""
    count, origin = 0, matter.origin
    for piece in range(len(matter.cuts) - 1):
        top, bottom = matter.cuts[piece], matter.cuts[piece + 1]
        x, y = position(curves, i, np.float32(top))
        end_x, end_y = position(curves, i, np.float32(bottom))
        root = _image_at(matter, float(x + end_x) / 2, float(y + end_y) / 2, (top + bottom) / 2)
        sx, sy = (end_x - x) / (top - bottom), (end_y - y) / (top - bottom)
        line = (x + origin[0], y + origin[1], top + origin[2], sx, sy)
        listed = packed.shortlist(matter.solids, line, 0.0, near)
        while top > bottom:
            owner, depth = packed.locate(matter.solids, near, listed, line)
            below, segment = max(top - depth, bottom), segments[count]
            segment[TOP], segment[BOTTOM] = top, below
            segment[DENSITY], segment[LOSS] = root * root / MM_PER_M, loss_rate(root)
            if owner != packed.AIR:
                segment[DENSITY] += matter.properties[owner, 0]
                segment[LOSS] += matter.properties[owner, 1]
            fall = top - below
            line = (line[0] + sx * fall, line[1] + sy * fall, below + origin[2], sx, sy)
            top, count = below, count + 1
    return count
