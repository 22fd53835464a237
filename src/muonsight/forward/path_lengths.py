"""The length of each path in each voxel, as a sparse matrix. Our own fits store none."""

import math

import numpy as np
from scipy.sparse import csr_array, vstack

from muonsight.geometry.poses import Motion
from muonsight.runtime.compiled import kernel
from muonsight.runtime.memory import check_memory
from muonsight.scene.volume import Volume
from muonsight.tracking.curves import LANES, position

_STEPS = 8  # in the height of a voxel
_BLOCKS_AT_ONCE = 16
_BYTES_A_LAYER = 24  # for each muon: about one and a half entries, held twice


@kernel
def _sample(blocks: np.ndarray, heights: np.ndarray, points: np.ndarray) -> None:
    for block in range(len(blocks)):
        for i in range(LANES):
            path = points[block * LANES + i]
            for step in range(len(heights)):
                path[step, 0], path[step, 1] = position(blocks[block], i, heights[step])
                path[step, 2] = heights[step]


def path_lengths(blocks: np.ndarray, count: int, volume: Volume, to_volume: Motion) -> csr_array:
    """For the first `count` muons. `to_volume` leads from their frame to the volume's centre.

    A path is cut into short chords, and each counts in the voxel of its middle.
    """
    corner = -np.array(volume.size) / 2
    extent = np.array(volume.shape) * volume.voxel
    middle, reach = to_volume.inverse(corner + extent / 2)[2], abs(to_volume.turn[2]) @ extent / 2
    steps = round(_STEPS * 2 * reach / volume.voxel)
    heights = np.linspace(middle - reach, middle + reach, steps + 1, dtype=np.float32)
    advice = "Use fewer muons or a larger `voxel`."
    check_memory(count * steps // _STEPS * _BYTES_A_LAYER, f"the paths of {count:,} muons", advice)

    def rows_of(part: np.ndarray) -> csr_array:
        points = np.empty((len(part) * LANES, len(heights), 3))
        _sample(part, heights, points)
        points = to_volume(points)
        cells = np.floor(((points[:, 1:] + points[:, :-1]) / 2 - corner) / volume.voxel)
        inside = ((cells >= 0) & (cells < volume.shape)).all(axis=-1)
        lengths = np.linalg.norm(np.diff(points, axis=1)[inside], axis=-1).astype(np.float32)
        voxels = np.ravel_multi_index(tuple(cells[inside].astype(int).T), volume.shape)
        shape = len(points), math.prod(volume.shape)
        places = np.nonzero(inside)[0].astype(np.int32), voxels.astype(np.int32)
        return csr_array((lengths, places), shape)

    starts = range(0, len(blocks), _BLOCKS_AT_ONCE)
    return vstack([rows_of(blocks[at : at + _BLOCKS_AT_ONCE]) for at in starts], "csr")[:count]
