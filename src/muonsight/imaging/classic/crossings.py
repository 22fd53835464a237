"""Counting the muons whose paths pass through each voxel."""

import math

import numpy as np
from numpy import float32 as f32

from muonsight.forward.lattice import Lattice, cell_number, in_cells
from muonsight.runtime.compiled import inline, kernel
from muonsight.tracking.curves import LANES, Block, block_type, position

COUNT = np.uint32
_MOST_STEPS = 8  # in a layer; a flatter path may skip a voxel that it clips
_WALK = np.dtype(
    block_type(["u", "v"]).descr + block_type(["first", "corner", "last"], np.uint32).descr
)


@inline
def _steps_per_layer(curves: Block) -> int:
    """Enough that no path moves more than one voxel sideways in a step."""
    steps = np.int32(1)
    for i in range(LANES):
        sx, sy = curves.slope_x[i], curves.slope_y[i]
        steepest = max(abs(sx), abs(sy), abs(sx + curves.kink_x[i]), abs(sy + curves.kink_y[i]))
        steps = max(steps, np.int32(math.ceil(min(steepest, f32(_MOST_STEPS)))))
    return int(steps)


@inline
def _step_to(curves: Block, lattice: Lattice, height: f32, walk: Block) -> None:
    """Move every path to a height. Note the cells that it starts in, cuts across and ends in."""
    for i in range(LANES):
        u0, v0 = walk.u[i], walk.v[i]
        u1, v1 = in_cells(lattice, *position(curves, i, height))
        to_column = abs(np.floor(max(u0, u1)) - u0) * abs(v1 - v0)
        to_row = abs(np.floor(max(v0, v1)) - v0) * abs(u1 - u0)
        column_first = to_column < to_row
        walk.first[i] = cell_number(lattice, u0, v0)
        walk.corner[i] = cell_number(
            lattice, u1 if column_first else u0, v0 if column_first else v1
        )
        walk.last[i] = cell_number(lattice, u1, v1)
        walk.u[i], walk.v[i] = u1, v1


@kernel
def _count(blocks: np.ndarray, lattice: Lattice, scratch: np.ndarray, counts: np.ndarray) -> None:
    walk, faces = scratch[0], lattice.faces
    for curves in blocks:
        steps = _steps_per_layer(curves)
        _step_to(curves, lattice, faces[0], walk)
        for layer in range(len(faces) - 1):
            cells, stride = counts[layer], (faces[layer + 1] - faces[layer]) / f32(steps)
            for step in range(steps):
                _step_to(curves, lattice, faces[layer] + stride * f32(step + 1), walk)
                for i in range(LANES):
                    first, corner, last = walk.first[i], walk.corner[i], walk.last[i]
                    cells[first] += step == 0
                    cells[last] += last != first
                    if (corner != first) & (corner != last):
                        cells[corner] += 1


def add_crossings(blocks: np.ndarray, lattice: Lattice, counts: np.ndarray) -> None:
    """Add the muons through each cell of a lattice whose cells, but for the rim, are cubes."""
    _count(blocks, lattice, np.zeros(1, _WALK), counts.reshape(len(counts), -1))


def count_crossings(blocks: np.ndarray, lattice: Lattice) -> np.ndarray:
    counts = np.zeros(lattice.shape, COUNT)
    add_crossings(blocks, lattice, counts)
    return counts
